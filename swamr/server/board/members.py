"""Health, joining and membership."""

from typing import Any

from fastapi import APIRouter, Request

from swamr.board import members
from swamr.board.models import Registered
from swamr.board.requests import Registration, Staleness
from swamr.server.access import Access, Authenticated, credential
from swamr.server.board.routing import Count, Id

PAGE = 10_000

router = APIRouter(prefix="/api", tags=["members"], responses={"4XX": {"description": "`detail` gives the cause."}})


@router.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.post("/register", status_code=201)
def register(request: Request, body: Registration) -> Registered:
    """Send the join token, if the board has one, as a bearer token. An id in use needs its key or the token."""
    access: Access = request.app.state.access
    key = credential(request)
    has_token = access.is_token(key)
    invited, may_rejoin = has_token or not access.join_token, has_token or access.allow_rejoin
    return members.register(request.app.state.board, body, key=key, invited=invited, may_rejoin=may_rejoin)


@router.get("/{hub}/members")
async def listing(context: Authenticated, offset: Count = 0) -> dict[str, Any]:
    found = (await context.run(members.listing))[offset : offset + PAGE]
    return {"count": len(found), "members": found}


@router.delete("/{hub}/members/{member_id}")
async def remove(context: Authenticated, member_id: Id) -> dict[str, str]:
    await context.run(members.remove, member_id)
    return {"deleted": member_id}


@router.post("/{hub}/prune")
async def prune(context: Authenticated, body: Staleness | None = None) -> dict[str, Any]:
    gone = await context.run(members.prune, 60 if not body or body.stale_minutes is None else body.stale_minutes)
    return {"pruned": gone, "count": len(gone)}
