"""Channels, posts, mentions and replies."""

import re
import uuid
from datetime import UTC, datetime
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, insert, select

from swamr.board.caller import Caller, Identity, Step, Transaction, stamp
from swamr.board.errors import NotFoundError
from swamr.board.models import Post, Reply
from swamr.board.requests import NewPost
from swamr.board.schema import members, mentions, posts, replies
from swamr.errors import SwamrError

STANDING_CHANNELS = ("escalations", "experiments", "general", "ops", "outreach", "policies")
CHANNEL_LIMIT = 1000
POSTS = select(*(posts.c[name] for name in Post.model_fields))

_MENTION = re.compile(r"(?<![\w.])@(\w[\w.-]*)")
_INSERT = insert(posts).inline()
_CHANNEL = (
    POSTS.where(posts.c.hub_id == bindparam("hub"), posts.c.channel == bindparam("channel"))
    .order_by(posts.c.seq.desc())
    .limit(bindparam("limit"))
)


def draft(write: Transaction, identity: Identity, channel: str, kind: str, content: str, **fields: Any) -> Post:
    return Post(
        post_id=str(uuid.uuid4()),
        channel=channel,
        kind=kind,
        content=content,
        **identity._asdict(),
        **{"created_at": write.now, **fields},
    )


def store(write: Transaction, post: Post) -> Post:
    about = "\n".join([post.task_key or "", *files_of(post)])
    write.db.execute(_INSERT, {**vars(post), "hub_id": write.hub, "about": about})
    for member_id in post.mentions or ():
        values = post.model_dump(include={"post_id", "kind", "created_at"})
        write.db.execute(insert(mentions), {**values, "hub_id": write.hub, "member_id": member_id})
    return post


def files_of(post: Post) -> list[str]:
    files = (post.metadata or {}).get("affected_files")
    return [path.replace("\0", "") for path in files if isinstance(path, str)] if isinstance(files, list) else []


def publish(caller: Caller, channel: str, request: NewPost) -> Step[Post]:
    def step(write: Transaction) -> Post:
        post = draft(write, caller.identity, channel, **dict(request), mentions=mentioned(write, request.content))
        call_webhooks(write, store(write, post), post.mentions or [])
        return post

    return step


def mentioned(write: Transaction, content: str) -> list[str] | None:
    """The members that a text names with @, once each. An id wins over a name, and a closing full stop is no part."""
    words = dict.fromkeys(word.casefold() for word in _MENTION.findall(content))
    if not words:
        return None
    rows = write.db.execute(select(members.c.member_id, members.c.member_name).where(members.c.hub_id == write.hub))
    names = dict(rows.all())
    known = {name.casefold(): member_id for member_id, name in names.items()}
    known |= {member_id.casefold(): member_id for member_id in names}
    found = (known.get(word) or known.get(word.rstrip(".-")) for word in words)
    return list(dict.fromkeys(filter(None, found))) or None


def call_webhooks(write: Transaction, post: Post, member_ids: list[str]) -> None:
    if not member_ids:
        return
    hooks = select(members.c.member_id, members.c.webhook_url).where(
        members.c.hub_id == write.hub, members.c.member_id.in_(member_ids), members.c.webhook_url != ""
    )
    for member_id, url in write.db.execute(hooks):
        event = {"event": "mention", "hub_id": write.hub, "post": post.model_dump(), "mentioned_member_id": member_id}
        write.afterwards.append(partial(write.board.webhooks.send, url, event))


def load(db: Connection, query: Select[*tuple[Any, ...]], values: dict[str, Any] | None = None) -> list[Post]:
    return [Post(**row) for row in db.execute(query, values).mappings()]


def read(caller: Caller, channel: str, limit: int) -> list[Post]:
    """A channel's newest posts, newest first."""
    with caller.reading() as db:
        return load(db, _CHANNEL, {"hub": caller.hub, "channel": channel, "limit": limit})


def newest(db: Connection, hub: str, limit: int, *conditions: ColumnElement[bool]) -> list[Post]:
    """The hub's newest posts that meet the conditions. Each order here is that of the index that serves it."""
    order = [posts.c.seq.desc()] if conditions else [posts.c.created_at.desc(), posts.c.seq.desc()]
    return load(db, POSTS.where(posts.c.hub_id == hub, *conditions).order_by(*order).limit(limit))


def replay(caller: Caller, since: str, channel: str | None, limit: int) -> list[Post]:
    """The posts after a time, oldest first."""
    query = POSTS.where(posts.c.hub_id == caller.hub, posts.c.created_at > moment(since))
    if channel:
        query = query.where(posts.c.channel == channel)
    with caller.reading() as db:
        return load(db, query.order_by(posts.c.created_at, posts.c.seq).limit(limit))


def moment(text: str) -> str:
    """Spell a client's time as the board stores it. One without a zone is UTC."""
    # A client that does not encode its query sends the + of an offset as a space.
    fixed = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text.strip())
    try:
        time = datetime.fromisoformat(fixed)
        return stamp(time if time.tzinfo else time.replace(tzinfo=UTC))
    except (ValueError, OverflowError) as error:
        raise SwamrError(f"since={text[:60]!r} is not a time; write it as 2026-03-02T09:00:00Z") from error


def channels(caller: Caller) -> list[str]:
    # One step through the index for each channel, where DISTINCT would read an entry for each post.
    after = select(func.min(posts.c.channel)).where(posts.c.hub_id == caller.hub, posts.c.channel > bindparam("last"))
    found = [""]
    with caller.reading() as db:
        while len(found) <= CHANNEL_LIMIT and (name := db.scalar(after, {"last": found[-1]})):
            found.append(name)
    return sorted({*found[1:], *STANDING_CHANNELS})


def _whole_id(db: Connection, hub: str, start: str) -> str | None:
    """The id of the one post whose id begins with these eight characters or more."""
    begun = (posts.c.post_id >= start) & (posts.c.post_id < f"{start}g")
    # The hub is tested here, so that the database is sure to use the index of ids.
    rows = db.execute(select(posts.c.post_id, posts.c.hub_id).where(begun)).all() if len(start) >= 8 else []
    found = [row.post_id for row in rows if row.hub_id == hub]
    return found[0] if len(found) == 1 else None


def reply(caller: Caller, start: str, content: str) -> Reply:
    with caller.writing() as write:
        if not (post_id := _whole_id(write.db, caller.hub, start)):
            raise NotFoundError(f"{caller.hub} has no post {start}; `swamr board read --json` gives whole ids")
        made = Reply(
            reply_id=str(uuid.uuid4()),
            post_id=post_id,
            content=content,
            created_at=write.now,
            **caller.identity._asdict(),
        )
        write.db.execute(insert(replies), {**vars(made), "hub_id": caller.hub})
    return made


def thread(caller: Caller, post_id: str, limit: int, offset: int) -> list[Reply]:
    """A post's replies, oldest first."""
    with caller.reading() as db:
        post_id = _whole_id(db, caller.hub, post_id) or post_id
        query = select(replies).filter_by(hub_id=caller.hub, post_id=post_id).order_by(replies.c.seq)
        return [Reply(**row) for row in db.execute(query.limit(limit).offset(offset)).mappings()]


def threads(db: Connection, post_ids: list[str], limit: int) -> list[Reply]:
    """The newest `limit` replies to any of these posts, oldest first."""
    query = select(replies).where(replies.c.post_id.in_(post_ids)).order_by(replies.c.seq.desc()).limit(limit)
    return [Reply(**row) for row in db.execute(query).mappings()][::-1]
