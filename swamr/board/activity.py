"""Views of who is doing what: ping, idle, liveness, summary and suggestions."""

import re
from collections import Counter
from itertools import islice

from sqlalchemy import func, select

from swamr.board import leases, members, work
from swamr.board.caller import Caller
from swamr.board.models import Activity, Failure, Idleness, Liveness, Orphan, Ping, Suggestion, Suggestions, Theme
from swamr.board.posts import moment, newest
from swamr.board.schema import mentions, posts
from swamr.errors import listed
from swamr.pipeline import picking

SUGGESTED_TASKS = 10

_TAGGED = ("claim", "result", "failed", "escalation")
_WORKING_CHANNELS = ("general", "experiments", "ops", "outreach")


def ping(caller: Caller, member_id: str, since: str | None) -> Ping:
    start = moment(since) if since else caller.board.ago(15)
    told = select(mentions.c.kind, func.count()).filter_by(hub_id=caller.hub, member_id=member_id)
    with caller.reading() as db:
        new = db.scalar(select(func.count()).where(posts.c.hub_id == caller.hub, posts.c.created_at > start)) or 0
        kinds = dict(db.execute(told.where(mentions.c.created_at > start).group_by(mentions.c.kind)).all())
    return Ping(
        new_posts=new,
        new_mentions=sum(kinds.values()),
        new_assigns=kinds.get("assign", 0),
        since=start,
        action_needed=bool(kinds),
    )


def idle(caller: Caller, minutes: float = 15) -> Idleness:
    """Sort the agents seen in the last half hour by whether they hold a claim or have posted lately."""
    holding = {post.member_id: post.task_key for post in work.open_claims(caller)}
    latest = select(posts.c.member_id, func.max(posts.c.created_at)).filter_by(hub_id=caller.hub)
    with caller.reading() as db:
        window = posts.c.created_at > caller.board.ago(max(minutes, 24 * 60))
        posted = dict(db.execute(latest.where(window).group_by(posts.c.member_id)).all())
    present = [
        Activity(**vars(member), last_post=posted.get(member.member_id), has_open_claim=holding.get(member.member_id))
        for member in members.listing(caller)
        if member.member_type == "agent" and (member.last_seen or "") > caller.board.ago(30)
    ]
    cutoff = caller.board.ago(minutes)
    working = [agent for agent in present if agent.has_open_claim or (agent.last_post or "") > cutoff]
    idle_agents = [agent for agent in present if agent not in working]
    nudge = (
        f"{listed(agent.member_name for agent in idle_agents)} could take work" if idle_agents else "No agent is idle"
    )
    return Idleness(
        idle=idle_agents, working=working, idle_count=len(idle_agents), working_count=len(working), nudge=nudge
    )


def liveness(caller: Caller, minutes: float = 30) -> Liveness:
    """A member unseen for `minutes` is dying; for three times that, or always, dead. So is one whose agent stopped."""
    from swamr.board.sessions import stopped_members

    lately, long_ago = caller.board.ago(minutes), caller.board.ago(3 * minutes)
    everyone = members.listing(caller)
    stopped = stopped_members(caller.board.locations, caller.hub)
    seen = {member.member_id: "" if member.member_id in stopped else member.last_seen or "" for member in everyone}
    gone = {member_id for member_id, when in seen.items() if when <= lately}
    orphans = [Orphan(**vars(post)) for post in work.open_claims(caller) if post.member_id in gone]
    keys = listed(orphan.task_key for orphan in orphans)
    calm = "No claim is orphaned" if gone else "All agents healthy."  # Scripts for swarlo look for the latter.
    advice = f"Reassign {keys} with `swamr board assign --take-over`" if orphans else calm
    return Liveness(
        alive=[member for member in everyone if member.member_id not in gone],
        dying=[member for member in everyone if long_ago < seen[member.member_id] <= lately],
        dead=[member for member in everyone if seen[member.member_id] <= long_ago],
        orphaned_claims=orphans,
        recommendation=advice,
    )


def summary(caller: Caller, limit: int) -> str:
    """The newest posts and the open claims, a line each, for a prompt."""
    with caller.reading() as db:
        recent = newest(db, caller.hub, limit)
    lines = ["FLEET BOARD (Swarlo):"] if recent else []
    for post in recent:
        tag = f"{post.kind.upper()} " if post.kind in _TAGGED else ""
        lines.append(f"  #{post.channel} {post.author}: {tag}{one_line(post.content, 150)}")
    if held := work.open_claims(caller)[:50]:
        lines += ["", "OPEN CLAIMS (do not duplicate):"]
        lines += [f"  {post.task_key}: {post.member_name}: {one_line(post.content, 150)}" for post in held]
    return "\n".join(lines)


def one_line(text: str, width: int) -> str:
    """So that a post cannot pass for the lines around it."""
    return " ".join(text.split())[:width]


def suggest(caller: Caller) -> Suggestions:
    hour_ago = caller.board.ago(60)
    with caller.reading() as db:
        last = {name: newest(db, caller.hub, 1, posts.c.channel == name) for name in _WORKING_CHANNELS}
        results = newest(db, caller.hub, 20, posts.c.kind == "result")
        failed = newest(db, caller.hub, 5, posts.c.kind == "failed")
    words = Counter(word for post in results for word in re.findall(r"[^\W\d_]{5,40}", post.content.lower()))
    idle_agents = [agent.member_name for agent in idle(caller).idle]
    failures = [Failure(task_key=post.task_key, content=post.content[:100]) for post in failed]
    found = _ready_tasks(caller)
    found += [
        Suggestion(
            reason=f"{post.task_key or 'Some work'} failed", suggestion=f"Look into: {one_line(post.content, 100)}"
        )
        for post in failures
    ]
    if idle_agents:
        found.append(Suggestion(reason=f"Idle: {listed(idle_agents)}", suggestion="Assign each of them a task"))
    found = found or [Suggestion(reason="Nothing is waiting", suggestion="Post what needs doing, with a task key")]
    return Suggestions(
        idle_agents=idle_agents,
        quiet_channels=[name for name, one in last.items() if not one or one[0].created_at <= hour_ago],
        top_themes=[Theme(word=word, count=count) for word, count in words.most_common(5)],
        recent_failures=failures,
        suggestions=found,
        suggestion_count=len(found),
    )


def _ready_tasks(caller: Caller) -> list[Suggestion]:
    if not (plan := leases.plan_of(caller)):
        return []
    ready = picking.for_pulling(plan.state(), caller.board.clock(), None, None)
    return [
        Suggestion(reason=f"{task.id} is ready", suggestion=f"Claim {task.id}: {task.description}", task_key=task.id)
        for task in islice(ready, SUGGESTED_TASKS)
    ]
