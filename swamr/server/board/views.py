"""Summaries, briefings, liveness and the score."""

from typing import Any

from swamr.board import activity, briefing, members, score, work
from swamr.board.caller import Caller
from swamr.board.models import Briefing, Idleness, Liveness, Ping, Score, Suggestions, Work
from swamr.board.requests import BriefingQuery, Minutes
from swamr.server.access import Authenticated
from swamr.server.board.routing import Count, Id, hub_router

router = hub_router("coordination")


def _meant(caller: Caller, member_id: str) -> str:
    """Without --member-id, swarlo's command asks about `unknown`, and means its own member."""
    unnamed = member_id == "unknown" and all(member.member_id != member_id for member in members.listing(caller))
    return caller.identity.member_id if unnamed else member_id


@router.post("/briefing")
async def brief(context: Authenticated, body: BriefingQuery) -> Briefing:
    return await context.run(briefing.brief, body.task, body.limit)


@router.get("/summary")
async def summary(context: Authenticated, limit: Count = 10) -> dict[str, str]:
    return {"summary": await context.run(activity.summary, min(limit, 50))}


@router.get("/mine/{member_id}")
async def mine(context: Authenticated, member_id: Id) -> Work:
    return await context.run(lambda caller: work.mine(caller, _meant(caller, member_id)))


@router.get("/ping/{member_id}")
async def ping(context: Authenticated, member_id: Id, since: str | None = None) -> Ping:
    return await context.run(lambda caller: activity.ping(caller, _meant(caller, member_id), since))


@router.get("/idle")
async def idle(context: Authenticated, idle_minutes: Minutes = 15) -> Idleness:
    return await context.run(activity.idle, idle_minutes)


@router.get("/liveness")
async def liveness(context: Authenticated, stale_minutes: Minutes = 30) -> Liveness:
    return await context.run(activity.liveness, stale_minutes)


@router.post("/suggest")
async def suggest(context: Authenticated) -> Suggestions:
    return await context.run(activity.suggest)


@router.post("/score")
async def compute_score(context: Authenticated) -> Score:
    return await context.run(score.compute)


@router.get("/scores")
async def scores(context: Authenticated, limit: Count = 50) -> dict[str, Any]:
    found = await context.run(score.history, limit)
    return {"count": len(found), "scores": found}
