"""What a task was doing, and when. An attempt notes each change, from its start until the next attempt's. No I/O."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from swamr.pipeline.state import Activity, Attempt, Task

WORK: frozenset[Activity] = frozenset({"setup", "agent", "checks"})
"""The activities of the attempt itself, while it has a slot."""

BY_STATUS: dict[str, Activity] = {
    "in_progress": "agent",
    "verifying": "checks",
    "integrating": "queue",
    "blocked": "person",
    "escalated": "person",
}


class Span(NamedTuple):
    task: Task
    attempt: Attempt
    activity: Activity
    start: datetime
    end: datetime
    is_open: bool

    @property
    def seconds(self) -> float:
        return (self.end - self.start).total_seconds()


def changes(attempt: Attempt) -> list[tuple[datetime, Activity]]:
    """In order. Unless it notes otherwise, an agent works from the attempt's start to its end."""
    implied: dict[datetime, Activity] = {attempt.started_at: "agent"}
    if attempt.ended_at:
        implied[max(attempt.started_at, attempt.ended_at)] = "idle"
    return sorted((implied | attempt.activities).items())


def needs_a_run(attempt: Attempt, activity: Activity) -> bool:
    return activity == "queue" or (activity in WORK and bool(attempt.executor))


def without_downtime(attempt: Attempt, alive: datetime | None) -> list[tuple[datetime, Activity]]:
    """Its changes, given that a run was last seen at `alive`: what that run was doing then went no further."""
    noted, found = changes(attempt), {}
    for (start, activity), end in zip(noted, [*(at for at, _ in noted[1:]), None], strict=True):
        found[start] = activity
        if needs_a_run(attempt, activity) and (not end or (alive and start <= alive < end)):
            found[max(start, alive or start)] = "idle"
    return sorted(found.items())


def spans(task: Task, now: datetime, alive: datetime | None) -> Iterator[Span]:
    """`alive` is when a run was last seen, if that is known."""
    for attempt in task.history:
        noted = without_downtime(attempt, alive)
        since, current = changes(attempt)[-1]
        is_current = attempt is task.last_attempt and task.status in BY_STATUS
        until = min(now, task.lease.expires_at) if task.lease else now
        ends = [*(at for at, _ in noted[1:]), until if is_current else since]
        for (start, activity), end in zip(noted, ends, strict=True):
            if activity != "idle" and end > start:
                yield Span(task, attempt, activity, start, end, is_current and (start, activity) == (since, current))
