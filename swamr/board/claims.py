"""Claims on what is not a plan's task: free keys, files and folders. These live in the database alone."""

from contextlib import suppress
from functools import partial

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from swamr.board import paths
from swamr.board.caller import Board, Seat, Who, Write
from swamr.board.errors import NotFoundError
from swamr.board.models import ClaimedError, Post
from swamr.board.posts import POSTS, draft, store
from swamr.board.schema import claims, posts
from swamr.errors import ConflictError, SwamrError

_TAKE = insert(claims)
_HELD = select(claims.c.member_id).where(claims.c.hub_id == bindparam("hub"), claims.c.task_key == bindparam("key"))
_OPEN = POSTS.add_columns(claims.c.heartbeat_at).join_from(claims, posts, claims.c.post_id == posts.c.post_id)


def _cutoff(board: Board) -> str:
    return board.ago(board.place.config.claim_minutes)


def _open(db: Connection, hub: str, *conditions: ColumnElement[bool]) -> list[Post]:
    query = _OPEN.where(claims.c.hub_id == hub, *conditions).order_by(posts.c.seq.desc())
    return [
        Post(**{**row, "metadata": {**(row["metadata"] or {}), "heartbeat_at": row["heartbeat_at"]}})
        for row in db.execute(query).mappings()
    ]


def held(seat: Seat, *, files_only: bool = False) -> list[Post]:
    """The open claims, newest first. Any that have run out are marked stale on the way."""
    low, high = paths.inside(f"{paths.FILE}.")
    conditions = [claims.c.task_key >= low, claims.c.task_key < high] if files_only else []
    with seat.reading() as db:
        found = _open(db, seat.hub, *conditions)
    cutoff = _cutoff(seat.board)
    live = [post for post in found if heartbeat(post) > cutoff]
    if len(live) < len(found):
        expire(seat, seat.board.place.config.claim_minutes)
    return live


def heartbeat(claim: Post) -> str:
    return str((claim.metadata or {})["heartbeat_at"])


def take(write: Write, who: Who, channel: str, key: str, content: str, assigned_by: str | None = None) -> Post:
    """Claim a key, or raise ClaimedError with the claim that is in the way."""
    if key.startswith(paths.FILE) or write.db.scalar(_HELD, {"hub": write.hub, "key": key}):
        _refuse_rivals(write, who, key)
    post = claim_post(write, who, channel, key, content, assigned_by)
    values = {"hub_id": write.hub, "task_key": key, "post_id": post.post_id, "member_id": who.member_id}
    write.db.execute(_TAKE, {**values, "heartbeat_at": write.now})
    return post


def claim_post(write: Write, who: Who, channel: str, key: str, content: str, assigned_by: str | None) -> Post:
    metadata = {"heartbeat_at": write.now} | ({"assigned_by": assigned_by} if assigned_by else {})
    return store(write, draft(write, who, channel, "claim", content, task_key=key, status="open", metadata=metadata))


def _rivals(who: Who, key: str) -> ColumnElement[bool]:
    """The key itself, whoever has it; and for a path, others' claims on what is above or inside it."""
    same = claims.c.task_key == key
    if not key.startswith(paths.FILE):
        return same
    low, high = paths.inside(key)
    overlaps = claims.c.task_key.in_(paths.covering(key)) | (claims.c.task_key >= low) & (claims.c.task_key < high)
    return same | overlaps & (claims.c.member_id != who.member_id)


def _refuse_rivals(write: Write, who: Who, key: str) -> None:
    cutoff = _cutoff(write.board)
    for rival in _open(write.db, write.hub, _rivals(who, key)):
        if heartbeat(rival) > cutoff:
            through = "" if rival.task_key == key else f", who holds {rival.task_key}"
            raise ClaimedError(f"Already claimed by {rival.member_name}{through}", rival)
        _close(write, claims.c.post_id == rival.post_id, "stale")


def _close(write: Write, which: ColumnElement[bool], status: str) -> list[str]:
    ended = delete(claims).where(claims.c.hub_id == write.hub, which).returning(claims.c.task_key, claims.c.post_id)
    closed = dict(write.db.execute(ended).all())
    if closed:
        mark = update(posts).where(posts.c.post_id == bindparam("closed")).values(status=status)
        write.db.execute(mark, [{"closed": post_id} for post_id in closed.values()])
    if any(key.startswith(paths.FILE) for key in closed):
        write.afterwards.append(partial(write.board.place.releases.write_text, write.now))
    return sorted(closed)


def meant(seat: Seat, key: str) -> str:
    """The key or, where nobody holds that and the caller holds a file of that path, the file's."""
    with seat.reading() as db:
        if not db.scalar(_HELD, {"hub": seat.hub, "key": key}):
            with suppress(SwamrError):
                as_file = paths.normal_key(paths.FILE + key, seat.board.root)
                return as_file if db.scalar(_HELD, {"hub": seat.hub, "key": as_file}) == seat.who.member_id else key
    return key


def release(write: Write, who: Who, key: str, status: str) -> None:
    """End the caller's claim with a report's status. No claim is needed, but another's must not be in the way."""
    for claim in _open(write.db, write.hub, claims.c.task_key == key):
        own = claim.member_id == who.member_id
        if not own and heartbeat(claim) > _cutoff(write.board):
            raise ConflictError(f"{key} is claimed by {claim.member_name}; only its holder may report on it")
        _close(write, claims.c.task_key == key, status if own else "stale")


def revoke(write: Write, key: str) -> None:
    _close(write, claims.c.task_key == key, "stale")


def release_all(write: Write, member_id: str) -> None:
    _close(write, claims.c.member_id == member_id, "stale")


def touch(seat: Seat, key: str) -> None:
    own = (claims.c.hub_id == seat.hub) & (claims.c.task_key == key) & (claims.c.member_id == seat.who.member_id)
    with seat.writing() as write:
        # One that has run out is not revived: the runner may have started on its files since.
        renewed = update(claims).where(own, claims.c.heartbeat_at > _cutoff(seat.board)).values(heartbeat_at=write.now)
        if not write.db.execute(renewed).rowcount:
            raise NotFoundError(f"{seat.who.member_id} has no open claim on {key}; claim it again")


def expire(seat: Seat, minutes: float) -> list[str]:
    with seat.writing() as write:
        return _close(write, claims.c.heartbeat_at <= seat.board.ago(minutes), "stale")
