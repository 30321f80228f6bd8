"""Teams: hubs with a leader and a member limit, whose members are agents that run on this machine."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select, update

from swamr.board import mail, members, schema, work
from swamr.board.activity import liveness
from swamr.board.caller import OPERATOR, Board, Caller, Identity
from swamr.board.errors import NotFoundError
from swamr.board.requests import DEFAULT_HUB, NewMail, Registration
from swamr.board.schema import hubs
from swamr.board.sessions import Launch, Session
from swamr.errors import ConflictError, SwamrError, listed


@dataclass(frozen=True)
class Team:
    name: str
    leader: str
    max_members: int
    members: list[str]
    """Without the leader, who does not count towards the limit."""


@dataclass(frozen=True)
class MemberStatus:
    """One member, as `swamr team status` shows it."""

    name: str
    role: str
    liveness: str
    session: str | None
    unread: int
    claims: list[str]
    last_report: str | None
    mailbox: str


def _teams(db: Connection) -> list[Team]:
    rows = db.execute(select(hubs).where(hubs.c.max_members > 0).order_by(hubs.c.hub_id)).all()
    return [
        Team(
            row.hub_id,
            row.leader,
            row.max_members,
            [member.member_id for member in members.roster(db, row.hub_id) if member.member_id != row.leader],
        )
        for row in rows
    ]


def listing(board: Board) -> list[Team]:
    with board.backend.reading() as db:
        return _teams(db)


def unknown(name: str, teams: list[Team]) -> NotFoundError:
    known = f"the teams are {listed((team.name for team in teams), 50)}" if teams else "there are none yet"
    return NotFoundError(f"there is no team {name}; {known}. `swamr team create` makes one")


def find(board: Board, name: str) -> Team:
    return _named(listing(board), name)


def _named(teams: list[Team], name: str) -> Team:
    if team := next((team for team in teams if team.name == name), None):
        return team
    raise unknown(name, teams)


def create(board: Board, name: str, max_members: int, leader: str) -> Team:
    members.check_plain(name)
    members.check_plain(leader)
    if name == DEFAULT_HUB:
        raise SwamrError(f"{DEFAULT_HUB} is the project's own hub; choose another name")
    with Caller(board, name, OPERATOR).writing() as write:
        this = hubs.c.hub_id == name
        write.db.execute(delete(hubs).where(this, hubs.c.max_members == 0))
        if write.db.execute(select(hubs).where(this)).first():
            raise ConflictError(f"there is already a team or hub {name}; choose another name")
        write.db.execute(insert(hubs).values(hub_id=name, created_at=write.now, max_members=max_members))
        members.enroll(write, Registration(member_id=leader, hub_id=name, member_type="leader"))
        members.note_seen(write, leader)
    mail.refresh_inbox(board, name, leader)
    return Team(name, leader, max_members, [])


def join(board: Board, team: str, name: str, launch: Launch | None) -> str | None:
    """Add the member, start the agent, tell the leader, and return what the session is called.

    All the refusals are in one transaction. If the agent cannot then be started, the member is removed again.
    """
    members.check_plain(team)
    members.check_plain(name)
    session, caller = Session(board.locations, team, name), Caller(board, team, Identity(name, name, "agent"))
    # tmux is asked first, to keep it out of the transaction. Only the winner of the name can start a session.
    running = session.running()
    with caller.writing() as write:
        _named(_teams(write.db), team)
        members.enroll(write, Registration(member_id=name, hub_id=team))
        members.note_seen(write, name)
        if running:
            raise ConflictError(f"the session {running} is still running; stop it, or choose another name")
    mail.refresh_inbox(board, team, name)
    try:
        started = session.start(launch) if launch else None
    except BaseException:
        members.remove(caller, name)
        raise
    where = f", in the session {started}" if started else ""
    mail.send(caller, NewMail(to="leader", type="joined", content=f"{name} joined {team}{where}"))
    return started


def leave(board: Board, team: str, name: str) -> None:
    """Remove the member and its claims, and tell the leader. Stop the session last: it may be the caller's own."""
    find(board, team)
    with Caller(board, team, OPERATOR).writing() as write:
        identity = members.named(write.db, team, name)
        members.expel(write, name)
        mail.deliver(write, identity, NewMail(to="leader", type="left", content=f"{name} left {team}"))
    Session(board.locations, team, name).end()


def shut_down(board: Board, name: str) -> Team:
    """Stop every session and remove every member. Posts, mail and commits stay, for a new team of that name."""
    find(board, name)
    # Sessions go first: after a kill part way, the team is still there to be shut down again.
    _end_sessions(board, name)
    with Caller(board, name, OPERATOR).writing() as write:
        team = _named(_teams(write.db), name)
        write.db.execute(update(hubs).where(hubs.c.hub_id == name).values(max_members=0, leader=None))
        for member_id in (*team.members, team.leader):
            members.expel(write, member_id)
    _end_sessions(board, name)
    return team


def _end_sessions(board: Board, team: str) -> None:
    for folder in board.locations.team(team).glob("members/*"):
        Session(board.locations, team, folder.name).end()


def status(board: Board, team: Team) -> list[MemberStatus]:
    caller = Caller(board, team.name, OPERATOR)
    health, held = liveness(caller), work.open_claims(caller)
    words = {member.member_id: word for word in ("alive", "dying", "dead") for member in getattr(health, word)}
    sent = schema.mail.c
    reports = select(sent.type, sent.content).where(
        sent.hub_id == team.name, sent.type.in_(["ready", "progress", "completion"])
    )
    statuses = []
    with caller.reading() as db:
        for name in (team.leader, *team.members):
            last = db.execute(reports.where(sent.sender == name).order_by(sent.message_id.desc()).limit(1)).first()
            statuses.append(
                MemberStatus(
                    name=name,
                    role="leader" if name == team.leader else "member",
                    liveness=words.get(name, "dead"),
                    session=Session(board.locations, team.name, name).running(),
                    unread=mail.count_unread(db, team.name, name),
                    claims=[post.task_key or "" for post in held if post.member_id == name],
                    last_report=f"{last.type}: {last.content}" if last else None,
                    mailbox=str(board.locations.inbox(team.name, name)),
                )
            )
    return statuses
