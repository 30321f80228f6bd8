"""What an attempt's result, or the merge queue's verdict, does to the state. No I/O."""

from swamr.attempt.model import EXTERNAL_BRANCH, SHELL, AttemptResult, AttemptSpec, Child
from swamr.errors import listed
from swamr.landing.queue import Verdict
from swamr.pipeline.state import FINISHED, NEEDS_PERSON, Task
from swamr.pipeline.transaction import Transaction

_MOST_FILES = 200


def still_held(task: Task | None, spec: AttemptSpec) -> bool:
    return bool(task and task.attempt and task.attempt.id == spec.attempt_id)


def apply_result(transaction: Transaction, spec: AttemptSpec, result: AttemptResult) -> None:
    """Record what was spent in any case, and act on the result if the attempt still has its task."""
    task = transaction.state.tasks.get(spec.task.id)
    if not task:
        return
    _record_usage(task, spec, result)
    task.base = spec.base if result.head else task.base
    transaction.dirty = True
    if not still_held(task, spec):
        return
    if result.head or result.files:
        task.output_files = result.files[:_MOST_FILES]
    limits = transaction.config.run
    match result.kind:
        case "passed":
            _accept(transaction, task, spec, result)
        case "failed":
            transaction.fail(task, result.message)
        case "question":
            transaction.block(task, "question", result.message)
        case "delegated":
            _delegate(transaction, task, result.children)
        case "provider":
            transaction.fault(task, result.message, limits.max_provider_failures)
        case "setup":
            transaction.fault(task, result.message, limits.max_setup_failures)
        case "interrupted":
            transaction.release(task, result.message)


def _record_usage(task: Task, spec: AttemptSpec, result: AttemptResult) -> None:
    reply = result.reply
    for attempt in task.history:
        if attempt.id == spec.attempt_id:
            attempt.tokens, attempt.cost_usd, attempt.session = reply.tokens, reply.cost_usd, reply.session
    if reply.tokens is not None:
        task.tokens = (task.tokens or 0) + reply.tokens
    if reply.cost_usd is not None:
        task.cost_usd = round((task.cost_usd or 0) + reply.cost_usd, 6)
    elif spec.executor not in (SHELL, EXTERNAL_BRANCH) and result.kind not in ("provider", "setup"):
        task.unpriced += 1


def _accept(transaction: Transaction, task: Task, spec: AttemptSpec, result: AttemptResult) -> None:
    if task.status == "in_progress":
        transaction.submit(task)
    if task.summary == spec.task.summary:  # Else the agent has given one with `swamr update`.
        task.summary = result.summary or task.summary
    transaction.accept(task, head=result.head if result.files else None)
    task.head = result.head


def _delegate(transaction: Transaction, task: Task, children: list[Child]) -> None:
    if task.status != "in_progress":
        transaction.fail(task, "It reported the task as completed, and also proposed children. Do one or the other.")
    elif taken := [child.id for child in children if child.id in transaction.state.tasks]:
        transaction.fail(task, f"Other tasks already have the ids {listed(taken)}. Do this task yourself.")
    else:
        inherited = task.model_dump(include={"agent", "priority", "executor", "model", "timeout_seconds"})
        inherited |= {"status": "pending", "origin": "delegation", "parent": task.id}
        transaction.delegate(task, [Task(**child.model_dump(), files=child.scope, **inherited) for child in children])


def awaits_landing(task: Task | None, attempt_id: str) -> bool:
    return bool(task and task.status == "integrating" and task.history and task.history[-1].id == attempt_id)


def apply_landing(transaction: Transaction, verdict: Verdict, target: str) -> None:
    candidate = verdict.candidate
    task = transaction.state.tasks.get(candidate.task_id)
    if not task:
        return
    if verdict.kind == "landed":
        task.target = target
    if not awaits_landing(task, candidate.attempt_id):
        if verdict.kind == "landed":
            _landed_anyway(transaction, task, verdict)
    elif verdict.kind == "landed":
        transaction.land(task, verdict.commit)
    elif verdict.kind == "conflict":
        transaction.send_back(task, f"It conflicts with work that landed meanwhile, in: {listed(verdict.files, 50)}")
    elif verdict.kind == "red":
        transaction.send_back(task, f"It passed alone, but fails when merged with what has landed. {verdict.output}")


def _landed_anyway(transaction: Transaction, task: Task, verdict: Verdict) -> None:
    """A person withdrew the task a moment too late. Git owns what has landed, so the state follows it."""
    if task.status == "skipped":
        transaction.reopen(task, "it had already landed")
    if task.status in NEEDS_PERSON | {"pending", "failed"}:
        transaction.tick(task, "it had already landed")
    if task.status in FINISHED:
        task.commit, task.head = verdict.commit, verdict.candidate.head
        transaction.dirty = True
