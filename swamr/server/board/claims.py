"""Claims, assignments and reports."""

from typing import Any

from swamr.board import paths, work
from swamr.board.models import ClaimResult, Post
from swamr.board.requests import Assignment, Claim, FileClaim, Report, Retry, Staleness, Touch
from swamr.server.access import Authenticated
from swamr.server.board.routing import Count, Filter, Name, hub_router

router = hub_router("claims")


@router.post("/channels/{channel}/claim", status_code=201)
async def claim(context: Authenticated, channel: Name, body: Claim) -> ClaimResult:
    return await context.run_batched(work.claim, channel, body.task_key, body.content)


@router.post("/channels/{channel}/claim-file", status_code=201)
async def claim_file(context: Authenticated, channel: Name, body: FileClaim) -> ClaimResult:
    return await context.run_batched(work.claim, channel, paths.FILE + body.file_path, body.content)


@router.post("/channels/{channel}/assign", status_code=201)
async def assign(context: Authenticated, channel: Name, body: Assignment) -> ClaimResult:
    return await context.run(work.assign, channel, body)


@router.post("/channels/{channel}/report", status_code=201)
async def report(context: Authenticated, channel: Name, body: Report) -> Post:
    return await context.run_long(work.report, channel, body)


@router.post("/channels/{channel}/touch")
async def touch(context: Authenticated, channel: Name, body: Touch) -> dict[str, Any]:
    return {"touched": True, "task_key": await context.run(work.touch, body.task_key)}


@router.get("/claims")
async def claims(context: Authenticated, channel: Filter = None, offset: Count = 0) -> dict[str, Any]:
    found = (await context.run(work.open_claims, channel or None))[offset : offset + work.PAGE]
    return {"count": len(found), "claims": found}


@router.get("/file-claims")
async def file_claims(context: Authenticated, offset: Count = 0) -> dict[str, Any]:
    found = (await context.run(work.claimed_files))[offset : offset + work.PAGE]
    return {"count": len(found), "files": found}


@router.post("/claims/expire")
async def expire(context: Authenticated, body: Staleness | None = None) -> dict[str, Any]:
    keys = await context.run(work.expire, body.stale_minutes if body else None)
    return {"expired": keys, "count": len(keys)}


@router.post("/claims/retry")
async def retry(context: Authenticated, body: Retry | None = None) -> dict[str, Any]:
    keys = await context.run(work.retry, (body or Retry()).max_retries)
    return {"retried": keys, "count": len(keys)}
