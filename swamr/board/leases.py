"""Claims on a plan's tasks. Each is a lease in state.json, made and judged by Pipeline; the board only shows it."""

import uuid
from datetime import timedelta

from swamr.board import event_posts
from swamr.board.caller import Caller, Identity, stamp
from swamr.board.errors import NotFoundError
from swamr.board.models import ClaimedError, Post
from swamr.board.posts import newest
from swamr.board.requests import DEFAULT_HUB, Report
from swamr.board.schema import posts
from swamr.errors import SwamrError, UnknownTaskError
from swamr.pipeline.api import Pipeline
from swamr.pipeline.results import Update
from swamr.pipeline.state import Lease, Task


def plan_of(caller: Caller) -> Pipeline | None:
    return caller.board.pipeline() if caller.hub == DEFAULT_HUB else None


def plan_with(caller: Caller, key: str) -> Pipeline | None:
    """The pipeline, if the key is the id of one of its tasks. An id in the wrong case would keep nobody out."""
    if not (plan := plan_of(caller)):
        return None
    tasks, folded = plan.state().tasks, key.lower()
    if key in tasks:
        return plan
    if meant := next((task_id for task_id in tasks if task_id.lower() == folded), None):
        raise UnknownTaskError(f"there is no task {key}; did you mean {meant}?")
    return None


def held(caller: Caller) -> list[Post]:
    """Every lease that has not run out, whether it was taken here, by `swamr next` or by a run."""
    if not (plan := plan_of(caller)):
        return []
    now = caller.board.clock()
    tasks = plan.state().tasks.values()
    return [_as_claim(caller, plan, task, task.lease) for task in tasks if task.lease and task.holder_at(now)]


def _heartbeat(plan: Pipeline, lease: Lease) -> str:
    return stamp(lease.expires_at - timedelta(seconds=plan.config.run.lease_seconds))


def _as_claim(caller: Caller, plan: Pipeline, task: Task, lease: Lease) -> Post:
    own = (posts.c.task_key == task.id, posts.c.status == "open", posts.c.member_id == lease.holder)
    with caller.reading() as db:
        posted = newest(db, caller.hub, 1, *own)
    post = next(iter(posted), None) or Post(
        post_id=str(uuid.uuid5(uuid.NAMESPACE_OID, f"{task.id!r} {task.attempts}")),
        content=task.description,
        kind="claim",
        channel=event_posts.CHANNEL,
        task_key=task.id,
        status="open",
        created_at=stamp(task.attempt.started_at) if task.attempt else _heartbeat(plan, lease),
        **Identity(lease.holder, lease.holder, "agent")._asdict(),
    )
    post.metadata = {**(post.metadata or {}), "heartbeat_at": _heartbeat(plan, lease)}
    return post


def take(caller: Caller, plan: Pipeline, identity: Identity, key: str) -> None:
    """Start a task for a member, or raise ClaimedError. As with any key, its own holder is refused a second claim."""
    _refuse_if_held(caller, plan, key)
    try:
        plan.update(key, "in_progress", holder=identity.member_id)
    except SwamrError as error:
        _refuse_if_held(caller, plan, key)
        raise ClaimedError(str(error)) from error
    event_posts.catch_up(caller.board)


def _refuse_if_held(caller: Caller, plan: Pipeline, key: str) -> None:
    task = plan.state().task(key)
    if task.lease and task.holder_at(caller.board.clock()):
        rival = _as_claim(caller, plan, task, task.lease)
        raise ClaimedError(f"Already claimed by {rival.member_name}", rival)


def touch(caller: Caller, plan: Pipeline, key: str) -> None:
    lease = plan.state().task(key).lease
    if not lease or lease.holder != caller.identity.member_id:
        raise NotFoundError(f"{caller.identity.member_id} has no open claim on {key}; claim it again")
    plan.touch(key, caller.identity.member_id)


def report(caller: Caller, plan: Pipeline, key: str, request: Report) -> Update:
    """`done` runs the project's QA, here and in the project's root."""
    words, done = request.content.strip() or None, request.status == "done"
    update = plan.update(
        key,
        "completed" if done else request.status,
        output_files=request.files,
        summary=words if done else None,
        qa_feedback=None if done else words,
        holder=caller.identity.member_id,
        cwd=caller.board.root,
    )
    event_posts.catch_up(caller.board)
    return update


def revoke(caller: Caller, *, holder: str | None = None, key: str | None = None, minutes: float = 0) -> list[str]:
    """Take back the leases that match and were not touched for `minutes`. A run's own attempts are left to it."""
    if not (plan := plan_of(caller)):
        return []
    cutoff = caller.board.ago(minutes)
    with plan._edit() as transaction:
        tasks = [
            task
            for task in transaction.state.tasks.values()
            if task.lease
            and task.holder_at(transaction.now)
            and not task.in_a_run
            and holder in (None, task.lease.holder)
            and key in (None, task.id)
            and (not minutes or _heartbeat(plan, task.lease) <= cutoff)
        ]
        for task in tasks:
            transaction.release(task, f"{caller.identity.member_name} ended the claim on the board")
    event_posts.catch_up(caller.board)
    return [task.id for task in tasks]
