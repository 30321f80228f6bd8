"""Summaries, briefings, liveness and the score."""

from typing import Any

from swamr.board import activity, briefing, members, score, work
from swamr.board.caller import Seat
from swamr.board.models import Briefing, Idleness, Liveness, Ping, Score, Suggestions, Work
from swamr.board.requests import BriefingQuery, Minutes
from swamr.server.access import Calling
from swamr.server.board.routing import Count, Id, hub_router

router = hub_router("coordination")


def _meant(seat: Seat, member_id: str) -> str:
    """Without --member-id, swarlo's command asks about `unknown`, and means its own member."""
    unnamed = member_id == "unknown" and all(member.member_id != member_id for member in members.listing(seat))
    return seat.who.member_id if unnamed else member_id


@router.post("/briefing")
async def brief(caller: Calling, body: BriefingQuery) -> Briefing:
    return await caller.run(briefing.brief, body.task, body.limit)


@router.get("/summary")
async def summary(caller: Calling, limit: Count = 10) -> dict[str, str]:
    return {"summary": await caller.run(activity.summary, min(limit, 50))}


@router.get("/mine/{member_id}")
async def mine(caller: Calling, member_id: Id) -> Work:
    return await caller.run(lambda seat: work.mine(seat, _meant(seat, member_id)))


@router.get("/ping/{member_id}")
async def ping(caller: Calling, member_id: Id, since: str | None = None) -> Ping:
    return await caller.run(lambda seat: activity.ping(seat, _meant(seat, member_id), since))


@router.get("/idle")
async def idle(caller: Calling, idle_minutes: Minutes = 15) -> Idleness:
    return await caller.run(activity.idle, idle_minutes)


@router.get("/liveness")
async def liveness(caller: Calling, stale_minutes: Minutes = 30) -> Liveness:
    return await caller.run(activity.liveness, stale_minutes)


@router.post("/suggest")
async def suggest(caller: Calling) -> Suggestions:
    return await caller.run(activity.suggest)


@router.post("/score")
async def compute_score(caller: Calling) -> Score:
    return await caller.run(score.compute)


@router.get("/scores")
async def scores(caller: Calling, limit: Count = 50) -> dict[str, Any]:
    found = await caller.run(score.history, limit)
    return {"count": len(found), "scores": found}
