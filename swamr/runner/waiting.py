"""Saying why tasks do not move. No I/O."""

from collections.abc import Collection, Mapping
from datetime import datetime

from swamr.errors import listed
from swamr.pipeline.picking import blockers
from swamr.pipeline.state import FINISHED, State
from swamr.routing.history import Hold, HoldKind


def what_waits(state: State, asked: Collection[str], reasons: dict[str, str], now: datetime) -> list[str]:
    """Why the tasks that a run was `asked` to do are unfinished. `reasons` are those that only the run knows."""
    reasons = dict(reasons)
    unasked = {task.id for task in state.tasks.values() if task.status not in FINISHED} - {*asked}
    outside = {name: [need for need in needs if need in unasked] for name, needs in state.barriers.items()}
    for task in (state.tasks[task_id] for task_id in asked):
        own = [need for need in task.depends_on if need in unasked]
        if task.status not in FINISHED and (others := max([own, *(outside[name] for name in task.after)], key=len)):
            reasons[task.id] = f"waits for {listed(others)}, which this run was not asked to do"
    return grouped(reasons) + blockers(state, now, among={*asked} - reasons.keys())


def grouped(reasons: dict[str, str]) -> list[str]:
    """One line for each distinct reason, led by the first task that it holds up."""
    holding: dict[str, list[str]] = {}
    for task_id, reason in reasons.items():
        holding.setdefault(reason, []).append(task_id)
    return [f"{ids[0]}{f' (and {len(ids) - 1} more)' if ids[1:] else ''} {reason}" for reason, ids in holding.items()]


def holds(kinds: Mapping[str, HoldKind], reasons: dict[str, str], outage: str) -> list[Hold]:
    """One for each distinct reason of the tasks in `kinds`."""
    holding: dict[tuple[HoldKind, str], list[str]] = {}
    for task_id, kind in kinds.items():
        holding.setdefault((kind, reasons[task_id]), []).append(task_id)
    found = [Hold(kind, reason, ids) for (kind, reason), ids in holding.items()]
    return [Hold("target", outage, []), *found] if outage else found
