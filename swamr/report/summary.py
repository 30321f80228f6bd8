"""The facts that every format of the report shows."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel, Field

from swamr.graph import critical_path
from swamr.pipeline.activities import Span
from swamr.pipeline.derived import attempts_per_completion
from swamr.pipeline.excerpts import opened_at_error
from swamr.pipeline.picking import waits_for
from swamr.pipeline.state import (
    FINISHED,
    NEEDS_PERSON,
    UNDER_WAY,
    Flag,
    Metrics,
    Project,
    PullRequest,
    State,
    Status,
    Task,
    sparse,
)
from swamr.report.review import Landed, Size, landed
from swamr.report.times import Times, all_spans, times, worked
from swamr.wording import counted, dollars

# In the order in which a reader needs them.
Group = Literal["blocked", "under_way", "next", "waiting", "done"]
HEADINGS: dict[Group, str] = {
    "blocked": "Blocked",
    "under_way": "Under way",
    "next": "Next",
    "waiting": "Waiting",
    "done": "Done",
}


class Link(BaseModel):
    """A pull request that has been opened."""

    number: int
    url: str
    status: str


def link_to(pull: PullRequest | None) -> Link | None:
    """Anyone who can commit can write the state, so only a plain web address becomes a link."""
    if pull and pull.number and pull.url and re.fullmatch(r"https?://[\w.~%:/-]+", pull.url):
        return Link(number=pull.number, url=pull.url, status=pull.status)
    return None


class Row(BaseModel):
    id: str
    description: str
    status: Status
    group: Group = Field(exclude=True)
    depends_on: list[str]
    after: dict[str, str] = sparse("The barriers that it also waits at.", dict)
    attempts: int
    by: str | None
    """The executor or the holder of its last attempt."""
    seconds: float | None
    tokens: int | None
    cost_usd: float | None
    forced: bool
    commit: str | None
    completed_at: datetime | None
    summary: str | None
    qa_feedback: str | None
    flags: list[Flag] = sparse("What the guards noticed in its latest work.", list)
    pull_request: Link | None = sparse("Its own pull request.")
    note: str | None
    """What it waits for, with the command that would help."""
    error: str | None = sparse("The line of its failure that says what went wrong.")


class Stuck(BaseModel):
    """Why the plan as a whole does not move."""

    kind: str
    title: str
    cause: str
    next_step: str


class Observed(NamedTuple):
    """What is known beyond the state, on the machine that has the runs and the repository."""

    alerts: list[Stuck]
    sizes: Mapping[str, Size]
    alive: datetime | None
    """When a run was last seen."""


class PhaseProgress(BaseModel):
    id: str
    name: str
    status: str
    finished: int
    tasks: list[str]


class Summary(BaseModel):
    project: Project
    revision: int
    metrics: Metrics
    attempts_per_completion: float | None
    times: Times | None
    alerts: list[Stuck]
    landed: list[Landed]
    """Riskiest first."""
    counts: dict[Status, int]
    phases: list[PhaseProgress]
    groups: dict[Group, list[str]]
    critical_path: list[str]
    """The heaviest chain of the work that is left."""
    tasks: list[Row]
    barriers: dict[str, list[str]] = sparse("The tasks of each barrier.", dict)
    pull_request: Link | None = sparse("The plan's pull request.")
    state: State = Field(exclude=True)
    made_at: datetime = Field(exclude=True)

    @property
    def title(self) -> str:
        return self.project.name or "Project"

    @property
    def progress_line(self) -> str:
        return f"{len(self.groups['done'])} of {len(self.tasks)} tasks finished"

    @property
    def cost(self) -> str:
        """Never $0.00 for a cost that is unknown."""
        unpriced = self.metrics.unpriced_attempts
        if self.metrics.cost_usd is None:
            return "unknown"
        return dollars(self.metrics.cost_usd) + (f" + {unpriced} unpriced" if unpriced else "")

    @property
    def change(self) -> str | None:
        """The lines of all that has landed, where git has told them."""
        sizes = [each.size for each in self.landed if each.size]
        return f"+{sum(size.added for size in sizes):,} −{sum(size.removed for size in sizes):,}" if sizes else None

    @property
    def not_landed(self) -> str:
        """The finished tasks that `landed` leaves out, as a sentence."""
        tasks, own = self.state.tasks.values(), {each.id for each in self.landed}
        before = sum(task.status == "completed" and not task.parent and task.id not in own for task in tasks)
        counts = {"marked as done, with no work through swamr": before, "skipped": self.counts.get("skipped", 0)}
        parts = [f"{counted(count, 'task')} {what}" for what, count in counts.items() if count]
        return f"Also finished: {'; '.join(parts)}." if parts else ""

    def rows(self, group: Group) -> list[Row]:
        return [row for row in self.tasks if row.group == group]


def summarise(state: State, now: datetime, observed: Observed | None = None) -> Summary:
    """With nothing `observed`, only time that has ended counts, so the same state always gives the same figures."""
    alerts, sizes, alive = observed or Observed([], {}, None)
    spans = [span for span in all_spans(state, now, alive) if observed or not span.is_open]
    by_task: dict[str, list[Span]] = {}
    for span in spans:
        by_task.setdefault(span.task.id, []).append(span)
    rows = [_row(state, task, now, worked(by_task.get(task.id, ()))) for task in state.in_order()]
    left = [task for task in state.in_order() if task.status not in FINISHED]
    counts = Counter(row.status for row in rows)
    return Summary(
        project=state.project,
        revision=state.revision,
        metrics=state.metrics,
        attempts_per_completion=attempts_per_completion(state),
        times=times(spans),
        alerts=alerts,
        landed=landed(state, sizes),
        made_at=now,
        counts={status: counts[status] for status in get_args(Status) if counts[status]},
        phases=_phases(state),
        groups={group: [row.id for row in rows if row.group == group] for group in HEADINGS},
        critical_path=critical_path(state.ordering(left), {task.id: task.weight for task in left}),
        tasks=rows,
        barriers=state.barriers,
        pull_request=link_to(state.pull_request),
        state=state,
    )


def _phases(state: State) -> list[PhaseProgress]:
    """Tasks that are in no phase make one more, so that each task is in exactly one."""
    unplaced, phases = dict(state.tasks), []
    named = [(phase.id, phase.name or phase.id, phase.status, phase.tasks) for phase in state.phases]
    for phase_id, name, status, members in [*named, ("", "Other tasks" if named else "Tasks", "", list(state.tasks))]:
        if ids := [task_id for task_id in members if unplaced.pop(task_id, None)]:
            finished = sum(state.tasks[task_id].status in FINISHED for task_id in ids)
            status = status or ("completed" if finished == len(ids) else "in_progress" if finished else "pending")
            phases.append(PhaseProgress(id=phase_id, name=name, status=status, finished=finished, tasks=ids))
    return phases


def _row(state: State, task: Task, now: datetime, seconds: float | None) -> Row:
    last = task.last_attempt
    failure = task.qa_feedback if task.status in ("failed", "escalated") else None
    return Row(
        **{
            name: getattr(task, name)
            for name in (Row.model_fields.keys() & Task.model_fields.keys()) - {"pull_request"}
        },
        group=_group(state, task),
        pull_request=link_to(task.pull_request),
        by=last and (last.executor or last.holder),
        seconds=seconds,
        error=(opened_at_error(failure).error.strip()[:500] or None) if failure else None,
        forced=bool(last and last.forced and task.status == "completed"),
        note=None if task.status in FINISHED else waits_for(state, task, now),
    )


def _group(state: State, task: Task) -> Group:
    if task.status in FINISHED:
        return "done"
    if task.status in NEEDS_PERSON:
        return "blocked"
    return "under_way" if task.status in UNDER_WAY else "waiting" if state.is_waiting(task) else "next"
