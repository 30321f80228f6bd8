"""What needs a person besides the tasks that say so themselves: a run that has ended, and what holds up a live one.

A run writes down what only it knows, in the history. `alerts` reads that for `status`, the dashboard and the reports.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from swamr.errors import SwamrError, listed
from swamr.layout import Layout
from swamr.pipeline.picking import eligible, why_stalled
from swamr.pipeline.state import FINISHED, UNDER_WAY, State
from swamr.routing.history import History, Hold, LastRun
from swamr.runner.lock import is_running

Kind = Literal["killed", "ended", "idle", "landing", "target", "executor", "dependency", "forge", "history"]

_TITLES: dict[Kind, str] = {
    "killed": "The run was cut off",
    "ended": "The run has ended",
    "idle": "No run is under way",
    "landing": "Cannot land",
    "target": "The target fails its tests",
    "executor": "An executor cannot work",
    "dependency": "Missing work",
    "forge": "The forge is not up to date",
    "history": "The history cannot be read",
}
_RUN_AGAIN = "`swamr run` goes on from here. With `--stay`, it also waits for you."
_PUSH_LATER = "Work goes on here. `swamr run --pr` pushes it once that is put right."
_STEPS: dict[Kind, str] = {
    "landing": "The run lands it by itself once that is put right.",
    "target": "The run goes on by itself once the tests pass.",
    "executor": "The run tries again by itself. `swamr doctor --live` checks the program and its login.",
    "dependency": "The run goes on by itself once that is put right.",
}


@dataclass(frozen=True)
class Alert:
    kind: Kind
    cause: str
    next_step: str
    tasks: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return _TITLES[self.kind]

    def as_json(self) -> dict[str, object]:
        return {"title": self.title, **vars(self)}


def alerts(layout: Layout, state: State, now: datetime, running: bool | None = None) -> list[Alert]:
    is_finished = all(task.status in FINISHED for task in state.tasks.values())
    if is_finished and not state.pull_request:
        return []
    running = is_running(layout) if running is None else running
    try:
        with History(layout) as history:
            run, breakers = history.latest(), history.breakers()
    except SwamrError as error:
        return [Alert("history", str(error), "Until then, swamr cannot say why a run ended.")]
    holds = _still_held(run.holds, state) if run and not (running and run.ended) else []
    found = [Alert("forge", hold.reason, _PUSH_LATER) for hold in holds if hold.kind == "forge"]
    if is_finished:
        return found
    holds = [hold for hold in holds if hold.kind != "forge"]
    found += [] if running else _without_a_run(run, state, now, explained=bool(holds))
    for hold in holds:
        more = f" (and {len(hold.tasks) - 1} more)" if hold.tasks[1:] else ""
        cause = f"{hold.tasks[0]}{more} {hold.reason}" if hold.tasks else hold.reason
        found.append(
            Alert(
                hold.kind, cause, _STEPS[hold.kind] if running else f"Once that is put right, {_RUN_AGAIN}", hold.tasks
            )
        )
    if not any(hold.kind == "executor" for hold in holds):
        for name, breaker in breakers.items():
            if breaker.cooling(now) and breaker.cause and breaker.until and breaker.cause.fault != "work":
                cause = f"{name} is paused until {breaker.until.astimezone():%a %H:%M %Z}: {breaker.cause.message}"
                step = "`swamr doctor --live` checks it, and `swamr doctor --reset-breakers` ends the pause."
                found.append(Alert("executor", cause, step))
    return found


def _still_held(holds: list[Hold], state: State) -> list[Hold]:
    """Tasks may have been finished, or removed, since the run looked."""
    left = {task.id for task in state.tasks.values() if task.status not in FINISHED}
    narrowed = [hold._replace(tasks=[task_id for task_id in hold.tasks if task_id in left]) for hold in holds]
    return [now for now, before in zip(narrowed, holds, strict=True) if now.tasks or not before.tasks]


def _without_a_run(run: LastRun | None, state: State, now: datetime, *, explained: bool) -> list[Alert]:
    under_way = [task for task in state.in_order() if task.status in UNDER_WAY]
    cut_off = [task.id for task in under_way if task.in_a_run]
    queued = [task.id for task in under_way if task.status == "integrating"]
    stalled = {task.id: why for task in under_way if (why := why_stalled(task, now, running=False))}
    if not cut_off and not queued and len(stalled) < len(under_way):
        return []  # Outside agents are at work, and will take what is ready.
    if cut_off or (run and not run.ended):
        attempts = f" Its attempts at {listed(cut_off)} were cut off; their work is kept." if cut_off else ""
        cause = f"{run.id if run else 'A run'} was killed, or its machine went down.{attempts}"
        return [Alert("killed", cause, _RUN_AGAIN, cut_off)]
    if run and run.reason:
        return [Alert("ended", f"{run.id} ended because {run.reason}", _RUN_AGAIN)]
    ready = [task.id for task in eligible(state, now) if task.status not in UNDER_WAY]
    causes = [f"In the merge queue: {listed(queued)}."] * bool(queued) + [f"Ready: {listed(ready)}."] * bool(ready)
    causes += [f"{task_id} has stopped: {why}." for task_id, why in list(stalled.items())[:3]]
    return [Alert("idle", " ".join(causes), _RUN_AGAIN, [*queued, *stalled])] if causes and not explained else []
