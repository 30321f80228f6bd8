"""Who is in a hub: joining, keys, leaving."""

import hashlib
import re
import secrets
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, insert, select, update

from swamr.board import claims, leases
from swamr.board.caller import OPERATOR, Board, Caller, Identity, Transaction
from swamr.board.errors import ForbiddenError, NotFoundError, UnauthorizedError
from swamr.board.models import Member, Registered
from swamr.board.requests import DEFAULT_HUB, Registration, checked_name
from swamr.board.schema import hubs, members
from swamr.errors import ConflictError, SwamrError, did_you_mean, listed

SEEN_WITHIN_MINUTES = 1 / 60
"""`last_seen` is this exact, so that a busy member's reads do not each cost a write to the disk."""

_STANDING = [members.c[name] for name in (*Identity._fields, "hub_id", "last_seen")]
_BY_KEY = select(*_STANDING).where(members.c.key_hash == bindparam("key_hash"))


def _hashed(key: str) -> str:
    # A key is 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()


def _is(hub: str, member_id: str) -> ColumnElement[bool]:
    return (members.c.hub_id == hub) & (members.c.member_id == member_id)


def authenticate(board: Board, hub: str, key: str) -> Caller:
    with board.backend.reading() as db:
        row = db.execute(_BY_KEY, {"key_hash": _hashed(key)}).first()
    if row is None:
        raise UnauthorizedError("the board does not know that key; join again for a new one")
    if row.hub_id != hub:
        raise ForbiddenError(f"that key is for the hub {row.hub_id}; join {hub} for a key of its own")
    return _caller_of(board, row, operator=False)


def caller_for(board: Board, hub: str, member_id: str | None) -> Caller:
    """The operator as a caller, in its own name or a member's. In the project's own hub, a new name joins."""
    if member_id is None:
        if hub != DEFAULT_HUB:
            _check_hub(board, hub)
        return Caller(board, hub, OPERATOR, operator=True)
    query = select(*_STANDING).where(_is(hub, checked_name(member_id)))
    with board.backend.reading() as db:
        row = db.execute(query).first()
    if row is None and hub == DEFAULT_HUB:
        with Caller(board, hub, OPERATOR).writing() as write:
            if not write.db.execute(query).first():
                enroll(write, Registration(member_id=member_id))
            row = write.db.execute(query).one()
    if row is None:
        raise UnauthorizedError(f"{member_id} is not a member of {hub}; join it first")
    return _caller_of(board, row, operator=True)


def _check_hub(board: Board, hub: str) -> None:
    with board.backend.reading() as db:
        known = [DEFAULT_HUB, *db.scalars(select(hubs.c.hub_id))]
    if hub not in known:
        raise NotFoundError(f"there is no hub {hub}{did_you_mean(hub, known) or '; its first member to join makes it'}")


def _caller_of(board: Board, row: Row[*tuple[Any, ...]], *, operator: bool) -> Caller:
    member_id, name, kind, hub, last_seen = row
    caller = Caller(board, hub, Identity(member_id, name, kind), operator)
    if (last_seen or "") < board.ago(SEEN_WITHIN_MINUTES):
        with caller.writing() as write:
            note_seen(write, member_id)
    return caller


def note_seen(write: Transaction, member_id: str) -> None:
    write.db.execute(update(members).where(_is(write.hub, member_id)).values(last_seen=write.now))


def register(board: Board, request: Registration, *, key: str = "", invited: bool, may_rejoin: bool) -> Registered:
    """Give a member a new key. A newcomer must be `invited`; an id in use needs its `key`, or `may_rejoin`."""
    with Caller(board, request.hub_id, OPERATOR).writing() as write:
        this = _is(write.hub, request.member_id)
        held = write.db.scalar(select(members.c.key_hash).where(this))
        own = held == _hashed(key)
        if not (invited or own):
            raise UnauthorizedError("this board needs its join token; send it as `Authorization: Bearer TOKEN`")
        if request.webhook_url:
            board.webhooks.check(request.webhook_url)
        if held is None:
            return enroll(write, request)
        if not (own or may_rejoin):
            raise ConflictError(
                f"{request.member_id} is already a member of {write.hub}; send that member's key or the token,"
                " choose another id, or start the server with --allow-rejoin"
            )
        registered, values = _issue(request)
        write.db.execute(update(members).where(this).values(values))
        return registered


def enroll(write: Transaction, request: Registration) -> Registered:
    """Add a new member. The first one makes the hub and leads it."""
    hub = write.db.execute(select(hubs).where(hubs.c.hub_id == write.hub)).first()
    if hub is None:
        write.db.execute(insert(hubs).values(hub_id=write.hub, created_at=write.now, leader=request.member_id))
    elif hub.max_members == 0:
        raise ConflictError(f"the team {write.hub} was shut down; `swamr team create` opens it again")
    elif hub.leader is None:
        write.db.execute(update(hubs).where(hubs.c.hub_id == write.hub).values(leader=request.member_id))
    elif hub.max_members is not None:
        _check_member_limit(write, request.member_id, hub.leader, hub.max_members)
    registered, values = _issue(request)
    write.db.execute(insert(members).values(**values, created_at=write.now))
    return registered


def check_plain(name: str) -> None:
    """Teams and their members give their names to files and tmux sessions."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name):
        raise SwamrError(f"{name[:60]!r} cannot name a team or its member; use up to 40 letters, digits, - and _")


def _check_member_limit(write: Transaction, name: str, leader: str, limit: int) -> None:
    check_plain(name)
    others = [member.member_id for member in roster(write.db, write.hub) if member.member_id != leader]
    if name.lower() in {taken.lower() for taken in (*others, leader, "leader", "all")}:
        raise ConflictError(f"the name {name} is in use in {write.hub}; choose another")
    if len(others) >= limit:
        raise ConflictError(f"{write.hub} is full ({len(others)} of {limit}: {listed(others)}); one must leave first")


def _issue(request: Registration) -> tuple[Registered, dict[str, Any]]:
    key = secrets.token_hex(32)
    values = request.model_dump() | {"member_name": request.member_name or request.member_id, "key_hash": _hashed(key)}
    return Registered(member_id=request.member_id, api_key=key, hub_id=request.hub_id), values


def roster(db: Connection, hub: str) -> list[Member]:
    """The hub's members, in the order they joined."""
    query = select(members).where(members.c.hub_id == hub).order_by(members.c.created_at, members.c.member_id)
    return [Member(**row) for row in db.execute(query).mappings()]


def listing(caller: Caller) -> list[Member]:
    with caller.reading() as db:
        return roster(db, caller.hub)


def named(db: Connection, hub: str, member_id: str) -> Identity:
    row = db.execute(select(*_STANDING[:3]).where(_is(hub, member_id))).first()
    if row is None:
        known = [member.member_id for member in roster(db, hub)]
        hint = did_you_mean(member_id, known) or f"; its members are {listed(known) or 'none yet'}"
        raise SwamrError(f"{member_id} is not a member of {hub}{hint}")
    return Identity(*row)


def remove(caller: Caller, member_id: str) -> None:
    if member_id != caller.identity.member_id:
        caller.must_lead("remove another member")
    with caller.writing() as write:
        expel(write, member_id)


def prune(caller: Caller, minutes: float) -> list[str]:
    """Remove the agents that were once seen, and not for `minutes`. People, the caller and the leader stay."""
    caller.must_lead("prune members")
    with caller.writing() as write:
        spared = (caller.identity.member_id, write.db.scalar(select(hubs.c.leader).where(hubs.c.hub_id == caller.hub)))
        cutoff = caller.board.ago(minutes)
        gone = [
            member.member_id
            for member in roster(write.db, caller.hub)
            if member.last_seen
            and member.last_seen < cutoff
            and member.member_type != "human"
            and member.member_id not in spared
        ]
        for member_id in gone:
            expel(write, member_id)
    return gone


def expel(write: Transaction, member_id: str) -> None:
    """End a membership, with its key and its claims. A hub's lead passes to its longest-serving member."""
    if not write.db.execute(delete(members).where(_is(write.hub, member_id))).rowcount:
        raise NotFoundError(f"{member_id} is not a member of {write.hub}")
    claims.release_all(write, member_id)
    write.afterwards.append(partial(leases.revoke, Caller(write.board, write.hub, OPERATOR), holder=member_id))
    led = (hubs.c.hub_id == write.hub) & (hubs.c.leader == member_id)
    if hub := write.db.execute(select(hubs).where(led)).first():
        if hub.max_members is not None:
            raise ConflictError(f"{member_id} leads {write.hub}; close the team with `swamr team shutdown {write.hub}`")
        heir = next((member.member_id for member in roster(write.db, write.hub)), None)
        write.db.execute(update(hubs).where(led).values(leader=heir))
