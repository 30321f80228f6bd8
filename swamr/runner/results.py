"""What an attempt's result does to the state. No I/O."""

from swamr.attempt.model import SHELL, AttemptResult, AttemptSpec, Child
from swamr.errors import listed
from swamr.pipeline.state import Task
from swamr.pipeline.transaction import Transaction
from swamr.pipeline.updates import kinds_of_check

_MOST_FILES = 200


def still_held(task: Task | None, spec: AttemptSpec) -> bool:
    return bool(task and task.attempt and task.attempt.id == spec.attempt_id)


def apply_result(transaction: Transaction, spec: AttemptSpec, result: AttemptResult) -> None:
    """Record what was spent in any case, and act on the result if the attempt still has its task."""
    task = transaction.state.tasks.get(spec.task.id)
    if not task:
        return
    reply = result.reply
    record_usage(transaction, task, spec.attempt_id, result)
    if reply.failure and reply.failure.category == "context_overflow":
        transaction.forget_sessions(task, spec.executor)
    if result.head:
        transaction.record_base(task, spec.base)
    if not still_held(task, spec):
        return
    if result.head or result.files:
        transaction.record_files(task, result.files[:_MOST_FILES])
    if result.flags is not None:
        transaction.record_flags(task, result.flags)
    if result.head:
        said = result.summary if task.summary == spec.task.summary else task.summary or ""
        counts = not spec.task.recheck and (result.kind == "passed" or result.did_work)
        transaction.record_message(task, said * counts, result.proposed_message, result.commit_message)
    unheard = [] if task.run else task.unheard
    came_late = any(answer.during == spec.attempt_id for answer in unheard)
    if (unheard and result.kind in ("passed", "delegated")) or (came_late and result.kind == "interrupted"):
        transaction.release_for_words(task)
    else:
        _end(transaction, task, spec, result)
    if came_late:
        transaction.heed(task)


def record_usage(transaction: Transaction, task: Task, attempt_id: str, result: AttemptResult) -> None:
    transaction.record_usage(
        task,
        attempt_id,
        tokens=result.reply.tokens,
        cost_usd=result.reply.cost_usd,
        session=result.reply.session,
        unpriced=bool(result.unpriced),
        uncounted=result.uncounted,
    )


def _end(transaction: Transaction, task: Task, spec: AttemptSpec, result: AttemptResult) -> None:
    limits = transaction.config.run
    match result.kind:
        case "passed":
            _accept(transaction, task, spec, result)
        case "failed":
            _fail(transaction, task, result)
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


def apply_checks_started(transaction: Transaction, spec: AttemptSpec) -> None:
    task = transaction.state.tasks.get(spec.task.id)
    if task and still_held(task, spec) and task.status == "in_progress":
        transaction.submit(task)


def _accept(transaction: Transaction, task: Task, spec: AttemptSpec, result: AttemptResult) -> None:
    apply_checks_started(transaction, spec)
    # A summary that differs from the spec's is one that the agent gave with `swamr update`.
    summary = result.summary if task.summary == spec.task.summary else ""
    summary = "" if spec.task.recheck and task.summary else summary
    # With no change of its own, a stacked task still is not done before the work under it has landed.
    lands = bool(result.head and (result.files or task.stacked_on or task.merges))
    checks = kinds_of_check(task, spec.qa, reviewed=bool(spec.qa.reviewer) and spec.executor != SHELL)
    transaction.accept(task, head=result.head, lands=lands, summary=summary, checks=checks)
    transaction.defer_checks(task, result.deferred_checks if lands else [])
    transaction.record_notes(task, result.notes)


def _fail(transaction: Transaction, task: Task, result: AttemptResult) -> None:
    if task.recheck and task.status == "in_progress":  # Its work conflicts with its new base.
        transaction.send_back(task, result.message)
    elif result.warned:
        transaction.warn(task, result.message)
    else:
        transaction.fail(task, result.message, cut_off=bool(result.reply.failure and result.reply.failure.cut_off))


def _delegate(transaction: Transaction, task: Task, children: list[Child]) -> None:
    if task.status != "in_progress":
        transaction.fail(task, "It reported the task as completed, and also proposed children. Do one or the other.")
    elif taken := [child.id for child in children if child.id in transaction.state.tasks]:
        transaction.fail(task, f"Other tasks already have the ids {listed(taken)}. Do this task yourself.")
    else:
        inherited = task.model_dump(include={"agent", "priority", "executor", "model", "timeout_seconds"})
        inherited |= {"status": "pending", "origin": "delegation", "parent": task.id}
        transaction.delegate(task, [Task(**child.model_dump(), files=child.scope, **inherited) for child in children])
