"""Claim, assign, touch and report. Each key goes to its one owner: a plan's task to `leases`, the rest to `claims`."""

from sqlalchemy import delete, func, insert, select

from swamr.board import claims, leases, mail, members, paths
from swamr.board.caller import Caller, Step
from swamr.board.errors import FailedQaError
from swamr.board.models import Assigned, ClaimedFile, ClaimResult, Post, Work
from swamr.board.posts import call_webhooks, draft, newest, store
from swamr.board.requests import Assignment, NewMail, Report
from swamr.board.schema import posts, retries

PAGE = 10_000

_REPORT_KINDS = {"done": "result", "failed": "failed", "blocked": "blocked"}


def claim(caller: Caller, channel: str, key: str, content: str) -> Step[ClaimResult]:
    key = paths.normal_key(key, caller.board.root)
    if key.startswith(paths.FILE):
        content = content or f"Editing {key.removeprefix(paths.FILE)}"
    if plan := leases.plan_with(caller, key):
        leases.take(caller, plan, caller.identity, key)
    record = claims.claim_post if plan else claims.take
    return lambda write: ClaimResult.won(record(write, caller.identity, channel, key, content, None))


def assign(caller: Caller, channel: str, request: Assignment) -> ClaimResult:
    """Claim a key in another's name, and tell them by a post, by mail and by their webhook."""
    key = paths.normal_key(request.task_key, caller.board.root)
    with caller.reading() as db:
        assignee = members.named(db, caller.hub, request.assignee_id)
    if request.take_over:
        caller.must_lead("take a claim from its holder")
    if plan := leases.plan_with(caller, key):
        if request.take_over:
            leases.revoke(caller, key=key)
        leases.take(caller, plan, assignee, key)
    with caller.writing() as write:
        if request.take_over:
            claims.revoke(write, key)
        record = claims.claim_post if plan else claims.take
        won = record(write, assignee, channel, key, request.content, caller.identity.member_id)
        text = f"Assigned {key} to @{assignee.member_name}: {request.content}"
        metadata = {"assignee_id": assignee.member_id, "claim_post_id": won.post_id}
        told = [assignee.member_id]
        store(
            write,
            draft(write, caller.identity, channel, "assign", text, task_key=key, metadata=metadata, mentions=told),
        )
        mail.deliver(
            write, caller.identity, NewMail(to=assignee.member_id, content=request.content, type="task", task_key=key)
        )
        call_webhooks(write, won.model_copy(update={"mentions": told}), told)
    return ClaimResult.won(won)


def touch(caller: Caller, key: str) -> str:
    key = paths.normal_key(key, caller.board.root)
    if plan := leases.plan_with(caller, key):
        leases.touch(caller, plan, key)
    else:
        claims.touch(caller, key := claims.meant(caller, key))
    return key


def report(caller: Caller, channel: str, request: Report) -> Post:
    """End a claim. When QA refuses a plan's task, the failure is posted, and the caller must not hear `done`."""
    key = paths.normal_key(request.task_key, caller.board.root)
    if plan := leases.plan_with(caller, key):
        update = leases.report(caller, plan, key, request)
        if update.held_back:
            raise FailedQaError("\n".join([f"{update.held_back}.", *update.warnings]))
        if not update.ok:
            raise FailedQaError(f"QA failed, so {key} is {update.task.status}: {update.task.qa_feedback}")
    else:
        key = claims.meant(caller, key)
    metadata = (request.metadata or {}) | ({"affected_files": request.files} if request.files else {})
    with caller.writing() as write:
        claims.release(write, caller.identity, key, request.status)
        fields = {"task_key": key, "status": request.status, "metadata": metadata or None}
        return store(
            write, draft(write, caller.identity, channel, _REPORT_KINDS[request.status], request.content, **fields)
        )


def open_claims(caller: Caller, channel: str | None = None) -> list[Post]:
    found = sorted([*claims.held(caller), *leases.held(caller)], key=lambda post: post.created_at, reverse=True)
    return [post for post in found if channel in (None, post.channel)]


def claimed_files(caller: Caller) -> list[ClaimedFile]:
    return [
        ClaimedFile(
            file_path=(post.task_key or "").removeprefix(paths.FILE),
            claimed_by=post.member_name,
            member_id=post.member_id,
            channel=post.channel,
            claimed_at=post.created_at,
        )
        for post in claims.held(caller, files_only=True)
    ]


def expire(caller: Caller, minutes: float | None) -> list[str]:
    """End the claims not touched for `minutes`. Anyone may release those that have already expired."""
    lifetime = caller.board.locations.config.claim_minutes
    if minutes is None or minutes >= lifetime:
        return claims.expire(caller, minutes or lifetime)
    caller.must_lead(f"end claims that are less than {lifetime:g} minutes old")
    return sorted([*claims.expire(caller, minutes), *leases.revoke(caller, minutes=minutes)])


def retry(caller: Caller, most: int) -> list[str]:
    """Offer again, in their channels, the free keys whose last report is a failure; each at most `most` times."""
    plan = leases.plan_of(caller)
    tasks = plan.state().tasks if plan else {}
    steps = (posts.c.hub_id == caller.hub) & posts.c.kind.in_([*_REPORT_KINDS.values(), "claim"])
    last = select(func.max(posts.c.seq)).where(steps, posts.c.task_key != "").group_by(posts.c.task_key)
    retried = []
    with caller.writing() as write:
        for post in newest(write.db, caller.hub, PAGE, posts.c.kind == "failed", posts.c.seq.in_(last)):
            key = post.task_key or ""
            which = {"hub_id": caller.hub, "task_key": key}
            times = (write.db.scalar(select(retries.c.times).filter_by(**which)) or 0) + 1
            if times <= most and key not in tasks:
                write.db.execute(delete(retries).filter_by(**which))
                write.db.execute(insert(retries).values(**which, times=times))
                text = f"Retry {times} of {most}: {key} failed, and is free to claim. {post.content[:300]}"
                store(write, draft(write, caller.identity, post.channel, "message", text, task_key=key))
                retried.append(key)
    return retried


def mine(caller: Caller, member_id: str) -> Work:
    """A member's open claims, and the assignments behind them."""
    own = [post for post in open_claims(caller) if post.member_id == member_id]
    assigners = {post.post_id: (post.metadata or {}).get("assigned_by") for post in own}
    given = [post for post in own if assigners[post.post_id]]
    with caller.reading() as db:
        assigns = [
            found
            for post in given
            for found in newest(db, caller.hub, 1, posts.c.task_key == post.task_key, posts.c.kind == "assign")
        ]
    tasks = sorted([*own, *assigns], key=lambda post: post.created_at, reverse=True)
    assignments = [
        Assigned(task_key=post.task_key or "", content=post.content, assigned_by=str(assigners[post.post_id]))
        for post in given
    ]
    return Work(
        member_id=member_id, count=len(tasks), tasks=tasks, has_work=bool(own), claims=own, assignments=assignments
    )
