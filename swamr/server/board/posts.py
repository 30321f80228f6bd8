"""Channels, posts, replies and mail."""

import asyncio
from typing import Annotated, Any

from fastapi import Query

from swamr.board import mail, posts
from swamr.board.models import Post, Reply
from swamr.board.requests import Cursor, Label, NewMail, NewPost, NewReply
from swamr.server.access import Authenticated
from swamr.server.board.routing import Count, Filter, Id, Name, hub_router

WAIT_LIMIT = 60
# Another process may be the sender, so a wait looks at the database this often.
LOOK_SECONDS = 0.2

router = hub_router("posts")


@router.get("/channels/{channel}/posts")
async def read(context: Authenticated, channel: Name, limit: Count = 10) -> dict[str, Any]:
    found = await context.run(posts.read, channel, min(limit, 50))
    return {"channel": channel, "count": len(found), "posts": found}


@router.post("/channels/{channel}/posts", status_code=201)
async def publish(context: Authenticated, channel: Name, body: NewPost) -> Post:
    return await context.run_batched(posts.publish, channel, body)


@router.get("/channels")
async def channels(context: Authenticated) -> dict[str, list[str]]:
    return {"channels": await context.run(posts.channels)}


@router.get("/posts/{post_id}/replies")
async def replies(context: Authenticated, post_id: Id, limit: Count = 500, offset: Count = 0) -> dict[str, Any]:
    found = await context.run(posts.thread, post_id, min(limit, 500), offset)
    return {"post_id": post_id, "count": len(found), "replies": found}


@router.post("/posts/{post_id}/replies", status_code=201)
async def reply(context: Authenticated, post_id: Id, body: NewReply) -> Reply:
    return await context.run(posts.reply, post_id, body.content)


@router.get("/replay")
async def replay(context: Authenticated, since: str, channel: Filter = None, limit: int = 200) -> dict[str, Any]:
    limit = min(max(limit, 1), 500)
    found = await context.run(posts.replay, since, channel, limit)
    return {"since": since, "channel": channel, "count": len(found), "limit": limit, "posts": found}


@router.post("/mail", status_code=201)
async def send_mail(context: Authenticated, body: NewMail) -> dict[str, Any]:
    sent = await context.run(mail.send, body)
    return {"count": len(sent), "messages": sent}


@router.get("/mail")
async def read_mail(
    context: Authenticated,
    reader: Label = "",
    after: Annotated[int | None, Query(ge=0, le=2**62)] = None,
    wait: Annotated[float, Query(ge=0, le=WAIT_LIMIT)] = 0,
) -> dict[str, Any]:
    """The caller's messages past the reader's cursor, or past `after`. Reading does not move the cursor."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + wait
    while not (found := await context.run(mail.unread, reader, after)) and clock() < deadline:
        await asyncio.sleep(LOOK_SECONDS)
    return {"count": len(found), "messages": found}


@router.post("/mail/read")
async def mark_read(context: Authenticated, body: Cursor) -> Cursor:
    return Cursor(reader=body.reader, message_id=await context.run(mail.mark_read, body.reader, body.message_id))
