"""Counting what the attempts of a killed run had used, and keeping their sessions for the retries."""

from datetime import datetime

from swamr.attempt.model import EXTERNAL_BRANCH, SHELL, AttemptResult
from swamr.attempt.spending import Call, Spending
from swamr.files import delete
from swamr.pipeline.transaction import Transaction
from swamr.routing.history import AttemptRecord, History
from swamr.runner.context import Context
from swamr.runner.heartbeat import last_alive
from swamr.runner.results import record_usage


def count_usage(context: Context, history: History, *, reattach: bool) -> None:
    """Call this once their processes have ended, and before their tasks are released."""
    left, run_id = Spending.left_in(context.layout), killed.id if (killed := history.latest()) else ""
    with context.pipeline._edit() as transaction:
        rows = _record(transaction, left, run_id, last_alive(context.layout), reattach=reattach)
    delete(context.layout.spending)
    for row in rows:
        history.add(row)


def _record(
    transaction: Transaction, left: list[Spending], run_id: str, alive: datetime | None, *, reattach: bool
) -> list[AttemptRecord]:
    """Add it to the state, and return the rows for the history. Where a record is lost, the usage is unknown."""
    by_attempt, rows = {spending.attempt_id: spending for spending in left}, []
    for task in transaction.state.tasks.values():
        for attempt in task.history:
            spending, was_running = by_attempt.get(attempt.id), attempt is task.attempt
            if not attempt.executor or attempt.cost_usd is not None or attempt.unpriced or (was_running and reattach):
                continue
            if not spending and was_running and attempt.executor not in (SHELL, EXTERNAL_BRANCH):
                spending = Spending(attempt_id=attempt.id, calls=[Call(executor=attempt.executor)])
            if not (spending and spending.calls):
                continue
            result = spending.added_to(AttemptResult(kind="interrupted"))
            if spending.calls[0].executor == attempt.executor:  # Else it is the reviewer of a Run command's work.
                result.reply.session = spending.calls[0].session
            record_usage(transaction, task, attempt.id, result)
            rows.append(
                AttemptRecord(
                    run_id=run_id,
                    task=task,
                    attempt_id=attempt.id,
                    executor=attempt.executor,
                    started=attempt.started_at,
                    ended=max(attempt.started_at, alive or attempt.started_at),
                    outcome="interrupted",
                    tokens=result.reply.tokens,
                    cost_usd=result.reply.cost_usd,
                    parent_id=task.parent,
                )
            )
    return rows
