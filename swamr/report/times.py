"""Where the time went, for the terminal, the dashboard and the reports alike. No I/O."""

from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel

from swamr.pipeline.activities import WORK, Span, spans
from swamr.pipeline.state import Activity, State
from swamr.wording import duration

LABELS: dict[Activity, str] = {
    "setup": "set-up",
    "agent": "agent",
    "checks": "checks",
    "queue": "merge queue",
    "person": "waiting for a person",
}


class Share(BaseModel):
    activity: Activity
    label: str
    seconds: float
    """The sum over all tasks, so tasks that ran side by side add up to more than the clock shows."""
    text: str


class Times(BaseModel):
    began: datetime
    ended: datetime
    seconds: float
    """For how long anything was at work, without the pauses."""
    text: str
    split: list[Share]

    @property
    def dates(self) -> str:
        began, ended = self.began.astimezone(), self.ended.astimezone()
        day = "" if began.date() == ended.date() else f"{ended:%Y-%m-%d} "
        return f"{began:%Y-%m-%d %H:%M} to {day}{ended:%H:%M %Z}"


def all_spans(state: State, now: datetime, alive: datetime | None) -> list[Span]:
    """By their start."""
    found = (span for task in state.tasks.values() for span in spans(task, now, alive))
    return sorted(found, key=lambda span: span.start)


def between(found: Iterable[Span], start: datetime, end: datetime) -> list[Span]:
    clipped = (span._replace(start=max(span.start, start), end=min(span.end, end)) for span in found)
    return [span for span in clipped if span.start < span.end]


def worked(found: Iterable[Span]) -> float | None:
    """The seconds of the attempts themselves, if any are known."""
    seconds = [span.seconds for span in found if span.activity in WORK]
    return round(sum(seconds), 3) if seconds else None


def times(found: list[Span]) -> Times | None:
    """`found` is in order of start."""
    if not (busy := [span for span in found if span.activity != "person"]):
        return None
    seconds, reached = 0.0, busy[0].start
    for span in busy:
        seconds += max(0, (span.end - max(reached, span.start)).total_seconds())
        reached = max(reached, span.end)
    return Times(
        began=busy[0].start, ended=reached, seconds=round(seconds, 3), text=duration(seconds), split=split(found)
    )


def split(found: Iterable[Span]) -> list[Share]:
    sums = dict.fromkeys(LABELS, 0.0)
    for span in found:
        sums[span.activity] += span.seconds
    return [
        Share(activity=activity, label=LABELS[activity], seconds=round(seconds, 3), text=duration(seconds))
        for activity, seconds in sums.items()
    ]


def in_words(shares: Iterable[Share]) -> str:
    return ", ".join(f"{share.label} {share.text}" for share in shares)
