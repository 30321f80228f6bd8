"""Teams of agents on this machine, and their mail."""

import shlex
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from swamr.cli.board import Member, Server, open_board
from swamr.cli.common import Dir, Json, say, show, show_json
from swamr.errors import SwamrError, listed

if TYPE_CHECKING:
    from swamr.board.caller import Board
    from swamr.board.client import BoardClient
    from swamr.board.models import Message
    from swamr.board.teams import Team

app = typer.Typer(help="Teams of agents: a leader, a member limit, and mail.", no_args_is_help=True)

TeamName = Annotated[str, typer.Argument(metavar="TEAM", show_default=False)]
SomeTeam = Annotated[
    str | None, typer.Argument(metavar="[TEAM]", envvar="SWAMR_TEAM", help="Needed only if there are several.")
]
Name = Annotated[str, typer.Option("--as", envvar="SWAMR_AS", metavar="NAME", help="The member's name.")]

NO_MAIL = 4


def _which(board: "Board", name: str | None, member: str | None = None) -> "Team":
    from swamr.board import teams

    if name:
        return teams.find(board, name)
    every = teams.listing(board)
    fitting = [team for team in every if member in (team.leader, *team.members)] or every
    if len(fitting) != 1:
        fix = f"name one of {listed(team.name for team in fitting)}" if every else "`swamr team create` makes one"
        raise SwamrError(f"there are {len(fitting) or 'no'} teams; {fix}")
    return fitting[0]


@app.command()
def create(
    name: TeamName,
    max_members: Annotated[int, typer.Option(min=1, max=1000, help="The member limit, not counting the leader.")] = 5,
    leader: Annotated[str, typer.Option(metavar="NAME", help="The leader's name.")] = "leader",
    as_json: Json = False,
    folder: Dir = None,
) -> None:
    """Make a team."""
    from swamr.board import teams

    with closing(open_board(folder, make=True)) as board:
        team = teams.create(board, name, max_members, leader)
        inbox = board.locations.inbox(name, leader)
    if as_json:
        show_json({**asdict(team), "mailbox": inbox})
    else:
        show(f"Made {name}, for up to {max_members} members, led by {leader}.\nMailbox: {inbox}")
        show(f"Next: swamr team join {name} --as NAME")


@app.command("list")
def list_teams(as_json: Json = False, folder: Dir = None) -> None:
    """List the teams."""
    from swamr.board import teams
    from swamr.board.locations import BoardPaths

    found = []
    if BoardPaths.find(folder).has_board():
        with closing(open_board(folder)) as board:
            found = teams.listing(board)
    if as_json:
        show_json({"teams": [asdict(team) for team in found]})
        return
    for team in found:
        size = f"{len(team.members)} of {team.max_members} members"
        show(f"{team.name}: {size}, led by {team.leader}" + (f": {listed(team.members, 20)}" if team.members else ""))
    if not found:
        say("No teams yet; `swamr team create NAME` makes one.")


@app.command()
def join(
    team: TeamName,
    name: Name,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="The agent, if not the configured one.")
    ] = None,
    executor: Annotated[str | None, typer.Option(metavar="NAME", help="The executor or preset to start.")] = None,
    trust: Annotated[bool, typer.Option("--trust", help="Let the executor act without approvals.")] = False,
    spawn: Annotated[bool, typer.Option("--spawn/--no-spawn", help="Start an agent, or only join.")] = True,
    as_json: Json = False,
    folder: Dir = None,
) -> None:
    """Join a team, start an agent as the new member, and tell the leader."""
    from swamr.board import teams
    from swamr.board.locations import BoardPaths
    from swamr.board.sessions import Launch, Session

    if not BoardPaths.find(folder).has_board():
        raise teams.unknown(team, [])
    with closing(open_board(folder)) as board:
        teams.find(board, team)
        launch = Launch.choose(board.locations, command or [], executor, trust) if spawn else None
        started = teams.join(board, team, name, launch)
    session, inbox = Session(board.locations, team, name), board.locations.inbox(team, name)
    own = f"swamr mail --team {team} --as {name}"
    commands = {
        "Read its mail": f"{own} --wait",
        "Write to the leader": f"{own} --to leader --msg TEXT",
        "Give it work": f"swamr mail --team {team} --to {name} --type task --msg TEXT",
        "See the team": f"swamr team status {team}",
        "Leave": f"swamr team leave {team} --as {name}",
    }
    if started:
        watch = f"tmux attach -t {started}" if started == session.name else f"tail -f {shlex.quote(str(session.log))}"
        commands = {"Watch it": watch, **commands}
    if as_json:
        show_json({"team": team, "name": name, "session": started, "mailbox": inbox, "commands": [*commands.values()]})
        return
    show(f"{name} joined {team}.\nSession: {started or 'none (--no-spawn)'}\nMailbox: {inbox}")
    show("\n".join(f"  {purpose + ':':21}{line}" for purpose, line in commands.items()))


@app.command()
def status(team: SomeTeam = None, as_json: Json = False, folder: Dir = None) -> None:
    """Show each member's session, claims, unread mail and last report."""
    from swamr.board import teams
    from swamr.board.activity import one_line

    with closing(open_board(folder)) as board:
        found = _which(board, team)
        statuses = teams.status(board, found)
    if as_json:
        show_json({**asdict(found), "members": [asdict(each) for each in statuses]})
        return
    show(f"{found.name}: {len(found.members)} of {found.max_members} members")
    for one in statuses:
        facts = [
            one.liveness,
            "leads" if one.role == "leader" else f"session {one.session}" if one.session else "no session",
            f"{one.unread} unread" if one.unread else "",
            f"holds {listed(one.claims)}" if one.claims else "",
            one_line(one.last_report or "", 100),
        ]
        show(f"  {one.name}: {'; '.join(filter(None, facts))}")


@app.command()
def leave(name: Name, team: SomeTeam = None, folder: Dir = None) -> None:
    """Remove a member from its team, release its claims and stop its session."""
    from swamr.board import teams

    with closing(open_board(folder)) as board:
        found = _which(board, team, name)
        teams.leave(board, found.name, name)
    show(f"{name} left {found.name}.")


@app.command()
def shutdown(team: TeamName, folder: Dir = None) -> None:
    """Stop every member's session, and close the team. Its posts and mail are kept."""
    from swamr.board import teams

    with closing(open_board(folder)) as board:
        ended = teams.shut_down(board, team)
    show(f"{team} is shut down" + (f"; {listed(ended.members, 20)} left." if ended.members else "."))


def mail(
    to: Annotated[str | None, typer.Option(metavar="NAME", help="Send to a member, `leader` or `all`.")] = None,
    msg: Annotated[str | None, typer.Option(metavar="TEXT", help="What to send.")] = None,
    kind: Annotated[
        Literal["message", "task", "ready", "progress", "completion"], typer.Option("--type", help="What it is.")
    ] = "message",
    task_key: Annotated[str | None, typer.Option(metavar="KEY", help="The task that it is about.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until there is mail.")] = False,
    timeout: Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="Then give up, with exit 4.")] = None,
    reader: Annotated[str, typer.Option(metavar="NAME", help="Keep a separate read position by this name.")] = "",
    everything: Annotated[bool, typer.Option("--all", help="Show what was read before too; move no cursor.")] = False,
    team: Annotated[
        str | None, typer.Option(envvar="SWAMR_TEAM", help="The team or hub, if there are several.")
    ] = None,
    member: Member = None,
    server: Server = None,
    as_json: Json = False,
    folder: Dir = None,
) -> None:
    """Send a message, or read the new ones. Without --as, you are the team's leader."""
    if (to is None) != (msg is None):
        raise SwamrError("to send, give both --to and --msg; to read, give neither")
    with _mailbox(folder, server, team, member) as client:
        if to is not None and msg is not None:
            sent = client.send_mail(to, msg, type=kind, task_key=task_key)
            if as_json:
                show_json({"messages": [message.model_dump() for message in sent]})
            else:
                show(f"Sent to {listed(message.recipient for message in sent) or 'nobody: you are alone'}.")
            return
        found = _collect(client, reader, everything, (float("inf") if wait else 0) if timeout is None else timeout)
        _print(found, as_json)
        # Only once they are printed: a reader that is killed sees a message again, and never misses one.
        if found and not everything:
            client.mark_read(found[-1].message_id, reader)
    if not found and (wait or timeout is not None):
        raise typer.Exit(NO_MAIL)


@contextmanager
def _mailbox(folder: Path | None, server: str | None, team: str | None, member: str | None) -> Iterator["BoardClient"]:
    from swamr.board.remote import connect
    from swamr.board.requests import DEFAULT_HUB

    if server:
        with connect(server, team or DEFAULT_HUB, member) as client:
            yield client
        return
    from swamr.board import teams
    from swamr.server.local import local_client

    with closing(open_board(folder)) as board:
        if team == DEFAULT_HUB or (not team and member and not teams.listing(board)):
            if not member:
                raise SwamrError("say whose mail this is, with --as NAME or SWAMR_AS")
            yield local_client(board, DEFAULT_HUB, member)
        else:
            found = _which(board, team, member)
            yield local_client(board, found.name, member or found.leader)


def _collect(client: "BoardClient", reader: str, everything: bool, seconds: float) -> list["Message"]:
    deadline = time.monotonic() + seconds
    found: list[Message] = []
    start = 0 if everything else None
    while True:
        patience = 0 if found else min(max(0, deadline - time.monotonic()), 30)
        page = client.mail(reader, after=found[-1].message_id if found else start, wait=patience)
        found += page
        if not page and not patience:
            return found


def _print(messages: list["Message"], as_json: bool) -> None:
    if as_json:
        show_json({"messages": [message.model_dump() for message in messages]})
        return
    for message in messages:
        about = f" {message.task_key}" if message.task_key else ""
        text = message.content.replace("\n", "\n    ")
        show(f"{message.created_at[11:19]} {message.sender} [{message.type}{about}]: {text}")
    if not messages:
        say("No new mail.")
