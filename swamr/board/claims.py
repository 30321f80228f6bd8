"""Claims on what is not a plan's task: free keys, files and folders. These live in the database alone."""

from contextlib import suppress
from functools import partial

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from swamr.board import paths
from swamr.board.caller import Board, Caller, Identity, Transaction
from swamr.board.errors import NotFoundError
from swamr.board.models import ClaimedError, Post
from swamr.board.posts import POSTS, draft, store
from swamr.board.schema import claims, posts
from swamr.errors import ConflictError, SwamrError

_TAKE = insert(claims)
_HELD = select(claims.c.member_id).where(claims.c.hub_id == bindparam("hub"), claims.c.task_key == bindparam("key"))
_OPEN = POSTS.add_columns(claims.c.heartbeat_at).join_from(claims, posts, claims.c.post_id == posts.c.post_id)


def _cutoff(board: Board) -> str:
    return board.ago(board.locations.config.claim_minutes)


def _open(db: Connection, hub: str, *conditions: ColumnElement[bool]) -> list[Post]:
    query = _OPEN.where(claims.c.hub_id == hub, *conditions).order_by(posts.c.seq.desc())
    return [
        Post(**{**row, "metadata": {**(row["metadata"] or {}), "heartbeat_at": row["heartbeat_at"]}})
        for row in db.execute(query).mappings()
    ]


def held(caller: Caller, *, files_only: bool = False) -> list[Post]:
    """The open claims, newest first. Any that have run out are marked stale on the way."""
    low, high = paths.inside(f"{paths.FILE}.")
    conditions = [claims.c.task_key >= low, claims.c.task_key < high] if files_only else []
    with caller.reading() as db:
        found = _open(db, caller.hub, *conditions)
    cutoff = _cutoff(caller.board)
    live = [post for post in found if heartbeat(post) > cutoff]
    if len(live) < len(found):
        expire(caller, caller.board.locations.config.claim_minutes)
    return live


def heartbeat(claim: Post) -> str:
    return str((claim.metadata or {})["heartbeat_at"])


def take(
    write: Transaction, identity: Identity, channel: str, key: str, content: str, assigned_by: str | None = None
) -> Post:
    """Claim a key, or raise ClaimedError with the claim that is in the way."""
    if key.startswith(paths.FILE) or write.db.scalar(_HELD, {"hub": write.hub, "key": key}):
        _refuse_rivals(write, identity, key)
    post = claim_post(write, identity, channel, key, content, assigned_by)
    values = {"hub_id": write.hub, "task_key": key, "post_id": post.post_id, "member_id": identity.member_id}
    write.db.execute(_TAKE, {**values, "heartbeat_at": write.now})
    return post


def claim_post(
    write: Transaction, identity: Identity, channel: str, key: str, content: str, assigned_by: str | None
) -> Post:
    metadata = {"heartbeat_at": write.now} | ({"assigned_by": assigned_by} if assigned_by else {})
    return store(
        write, draft(write, identity, channel, "claim", content, task_key=key, status="open", metadata=metadata)
    )


def _rivals(identity: Identity, key: str) -> ColumnElement[bool]:
    """The key itself, whoever has it; and for a path, others' claims on what is above or inside it."""
    same = claims.c.task_key == key
    if not key.startswith(paths.FILE):
        return same
    low, high = paths.inside(key)
    overlaps = claims.c.task_key.in_(paths.covering(key)) | (claims.c.task_key >= low) & (claims.c.task_key < high)
    return same | overlaps & (claims.c.member_id != identity.member_id)


def _refuse_rivals(write: Transaction, identity: Identity, key: str) -> None:
    cutoff = _cutoff(write.board)
    for rival in _open(write.db, write.hub, _rivals(identity, key)):
        if heartbeat(rival) > cutoff:
            through = "" if rival.task_key == key else f", who holds {rival.task_key}"
            raise ClaimedError(f"Already claimed by {rival.member_name}{through}", rival)
        _close(write, claims.c.post_id == rival.post_id, "stale")


def _close(write: Transaction, which: ColumnElement[bool], status: str) -> list[str]:
    ended = delete(claims).where(claims.c.hub_id == write.hub, which).returning(claims.c.task_key, claims.c.post_id)
    closed = dict(write.db.execute(ended).all())
    if closed:
        mark = update(posts).where(posts.c.post_id == bindparam("closed")).values(status=status)
        write.db.execute(mark, [{"closed": post_id} for post_id in closed.values()])
    if any(key.startswith(paths.FILE) for key in closed):
        write.afterwards.append(partial(write.board.locations.releases.write_text, write.now))
    return sorted(closed)


def meant(caller: Caller, key: str) -> str:
    """The key or, where nobody holds that and the caller holds a file of that path, the file's."""
    with caller.reading() as db:
        if not db.scalar(_HELD, {"hub": caller.hub, "key": key}):
            with suppress(SwamrError):
                as_file = paths.normal_key(paths.FILE + key, caller.board.root)
                return (
                    as_file
                    if db.scalar(_HELD, {"hub": caller.hub, "key": as_file}) == caller.identity.member_id
                    else key
                )
    return key


def release(write: Transaction, identity: Identity, key: str, status: str) -> None:
    """End the caller's claim with a report's status. No claim is needed, but another's must not be in the way."""
    for claim in _open(write.db, write.hub, claims.c.task_key == key):
        own = claim.member_id == identity.member_id
        if not own and heartbeat(claim) > _cutoff(write.board):
            raise ConflictError(f"{key} is claimed by {claim.member_name}; only its holder may report on it")
        _close(write, claims.c.task_key == key, status if own else "stale")


def revoke(write: Transaction, key: str) -> None:
    _close(write, claims.c.task_key == key, "stale")


def release_all(write: Transaction, member_id: str) -> None:
    _close(write, claims.c.member_id == member_id, "stale")


def touch(caller: Caller, key: str) -> None:
    own = (
        (claims.c.hub_id == caller.hub) & (claims.c.task_key == key) & (claims.c.member_id == caller.identity.member_id)
    )
    with caller.writing() as write:
        # One that has run out is not revived: the runner may have started on its files since.
        renewed = (
            update(claims).where(own, claims.c.heartbeat_at > _cutoff(caller.board)).values(heartbeat_at=write.now)
        )
        if not write.db.execute(renewed).rowcount:
            raise NotFoundError(f"{caller.identity.member_id} has no open claim on {key}; claim it again")


def expire(caller: Caller, minutes: float) -> list[str]:
    with caller.writing() as write:
        return _close(write, claims.c.heartbeat_at <= caller.board.ago(minutes), "stale")
