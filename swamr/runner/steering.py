"""Bringing a person's words to the attempts of a run, and recording when they arrived. No I/O."""

from swamr.pipeline.state import Task
from swamr.pipeline.transaction import Transaction
from swamr.runner.hooks import Running


def steer(transaction: Transaction, task: Task, attempt: Running) -> None:
    """For an attempt that still holds its task: pass on what is new, or else interrupt it."""
    record_deliveries(transaction, task, attempt)
    if not task.run and not attempt.steering.tell(task.answers):
        attempt.control.cancel.set()


def record_deliveries(transaction: Transaction, task: Task, attempt: Running) -> None:
    executor = attempt.spec.executor
    transaction.deliver(task, f"to {executor}, in its prompt", attempt.steering.prompted)
    transaction.deliver(task, f"to {executor}, in mid-turn", attempt.steering.heard)
