"""The parts of the state that follow from its tasks."""

from collections import Counter
from datetime import datetime

from swamr.outcome import total
from swamr.pipeline.picking import eligible
from swamr.pipeline.state import FINISHED, UNDER_WAY, State


def derive(state: State, now: datetime) -> None:
    """Bring the metrics, the current task, and the statuses of phases and project up to date."""
    tasks = state.in_order()
    counts = Counter(task.status for task in tasks)
    metrics = state.metrics
    metrics.tasks_total = len(tasks)
    metrics.tasks_completed = counts["completed"]
    metrics.tasks_failed = counts["failed"] + counts["escalated"]
    metrics.tasks_in_progress = sum(count for status, count in counts.items() if status in UNDER_WAY)
    metrics.total_attempts = sum(task.attempts for task in tasks)
    metrics.avg_attempts_per_task = round(metrics.total_attempts / counts["completed"], 2) if counts["completed"] else 0
    metrics.tokens = total(task.tokens for task in tasks)
    metrics.cost_usd = total(task.cost_usd for task in tasks)
    metrics.unpriced_attempts = 0 if metrics.cost_usd is None else sum(task.unpriced for task in tasks)
    metrics.uncounted_attempts = 0 if metrics.tokens is None else sum(task.uncounted for task in tasks)

    for phase in state.phases:
        members = [state.tasks[task_id] for task_id in phase.tasks]
        begun = any(task.attempts or task.status not in ("pending", "blocked", "skipped") for task in members)
        done = all(task.status in FINISHED for task in members)
        phase.status = "completed" if done else "in_progress" if begun else "pending"

    current = next((task for task in tasks if task.status in UNDER_WAY), None) or next(eligible(state, now), None)
    state.current_task = current.id if current else None
    finished = counts["completed"] + counts["skipped"] == len(tasks)
    state.project.status = "completed" if finished else "building" if current else "blocked"


def attempts_per_completion(state: State) -> float | None:
    """The mean for the tasks that an attempt completed. `avg_attempts_per_task` also counts tasks done beforehand."""
    completed = (task for task in state.tasks.values() if task.status == "completed" and task.attempts)
    attempts = [task.attempts for task in completed if not task.history or task.history[-1].outcome == "passed"]
    return round(sum(attempts) / len(attempts), 2) if attempts else None
