"""The whole project, as the page draws it. It is sent on each change, so long texts wait until a task is opened."""

from datetime import datetime
from functools import cache, lru_cache
from typing import Any

from swamr.graph import critical_path, levels
from swamr.pipeline import picking
from swamr.pipeline.api import Pipeline
from swamr.pipeline.events import since
from swamr.pipeline.excerpts import opened_at_error
from swamr.pipeline.lifecycle import TABLE
from swamr.pipeline.state import FINISHED, NEEDS_PERSON, UNDER_WAY, State, Status, Task
from swamr.report.labels import holds_up, short_ids
from swamr.report.prose import prose
from swamr.runner.alerts import alerts
from swamr.runner.lock import is_running
from swamr.runner.plans import list_plans
from swamr.wording import cost_so_far

EVENTS = 40
_EVENT_BYTES = 32 * 1024
_ATTEMPT = ("number", "started_at", "ended_at", "outcome", "holder", "executor", "slot")
_prose = lru_cache(1000)(prose)


def overview(pipeline: Pipeline) -> dict[str, Any]:
    state, now = pipeline.state(), pipeline.clock()
    level, running = levels(state.ordering()), is_running(pipeline.layout)
    ready = {task.id for task in picking.eligible(state, now) if task.status in ("pending", "failed")}
    rows = {task.id: _row(task, now, running, level[task.id], task.id in ready) for task in state.in_order()}
    for name, values in (("label", short_ids(rows)), ("holds_up", holds_up(state))):
        for task_id, value in values.items():
            rows[task_id][name] = value
    return {
        "project": state.project.model_dump(mode="json", include={"name", "description", "status"}),
        "metrics": state.metrics.model_dump(mode="json"),
        "cost": cost_so_far(state.metrics.cost_usd, state.metrics.unpriced_attempts),
        "phases": [{"id": phase.id, "name": phase.name or phase.id, "tasks": phase.tasks} for phase in state.phases],
        "tasks": [row | {"actions": []} if pipeline.layout.is_archived else row for row in rows.values()],
        "barriers": state.barriers,
        "critical_path": _critical_path(state),
        "events": _latest_events(pipeline),
        "running": running,
        "alerts": [alert.as_json() for alert in alerts(pipeline.layout, state, now, running)],
        "warnings": pipeline.warnings(),
        "plans": list_plans(pipeline.layout) if any(plan.name for plan in pipeline.layout.plans()) else [],
    }


def _row(task: Task, now: datetime, running: bool, level: int, ready: bool) -> dict[str, Any]:
    row: dict[str, Any] = {
        "id": task.id,
        "title": picking.headline(task.description),
        "status": task.status,
        "agent": task.agent,
        "attempts": task.attempts,
        "depends_on": task.depends_on,
        "after": task.after,
        "cost_usd": task.cost_usd,
        "history": [{name: getattr(attempt, name) for name in _ATTEMPT} for attempt in task.history],
        "stalled": picking.why_stalled(task, now, running=running),
        "version": task.version,
        "actions": _actions(task),
        "level": level,
        "ready": ready,
    }
    if task.cost_usd is not None:
        row["cost"] = cost_so_far(task.cost_usd, task.unpriced)
    if task.flags:
        row["flags"] = [str(flag) for flag in task.flags]
    if task.reviewed:
        row["revised"] = True
    if task.revert and task.status == "completed":
        row["revert"] = {"refused": task.revert.refused}
    if task.status in NEEDS_PERSON:
        escalated = task.status == "escalated"
        kind = "escalation" if escalated else task.blocked_on or "question"
        text = task.qa_feedback if escalated else task.summary if kind == "approval" else task.blocked_reason
        row["need"] = {"kind": kind, "text": text}
        if text and kind in ("escalation", "setup"):
            row["need"]["failure"] = opened_at_error(text)._asdict()
        elif text:
            row["need"]["prose"] = _prose(text)
    return row


def _actions(task: Task) -> list[str]:
    """The moves that the lifecycle's table allows a person now. Only work that has passed QA can be approved."""
    moves = _moves(task.status, has_work=bool(task.head))
    if task.status == "pending" or task.status in UNDER_WAY:
        return [*(["answer"] if task.can_be_steered else []), *(move for move in moves if move != "answer")]
    if task.status == "completed" and task.commit and not task.parent:
        return [] if task.is_being_reverted else [*moves, "revert"]
    return moves


@cache
def _moves(status: Status, *, has_work: bool) -> list[str]:
    offered = {"answer", "retry", "skip", "reopen"} | ({"approve"} if has_work else set())
    return [row.trigger for row in TABLE if row.trigger in offered and status in row.sources]


def _critical_path(state: State) -> list[str]:
    """The heaviest chain of what is left to do or, once all is done, of the whole plan."""
    tasks = [task for task in state.in_order() if task.status not in FINISHED] or state.in_order()
    return critical_path(state.ordering(tasks), {task.id: task.weight for task in tasks})


def _latest_events(pipeline: Pipeline) -> list[dict[str, Any]]:
    """Newest first. Reading starts near the end of the log; the line that this cuts in two is no event."""
    log = pipeline.layout.events
    start = max(0, log.stat().st_size - _EVENT_BYTES) if log.exists() else 0
    return [event._asdict() for event in reversed(since(pipeline.events(start), "archive")[-EVENTS:])]
