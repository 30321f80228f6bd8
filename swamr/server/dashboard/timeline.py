"""One period of the timeline: each span of work or waiting, and the totals."""

from datetime import datetime, timedelta
from typing import Any

from swamr.pipeline.activities import Span
from swamr.pipeline.api import Pipeline
from swamr.report.times import all_spans, times
from swamr.runner.heartbeat import last_alive
from swamr.runner.lock import is_running
from swamr.wording import duration

# A night between two runs would squeeze both into slivers, so a pause this long starts another period.
_PAUSE = timedelta(minutes=15)
_MOST_SPANS = 8000


def timeline(pipeline: Pipeline, period: str) -> dict[str, Any]:
    """`period` is one of the `periods` that an earlier call gave. Any other text means the latest."""
    state, now, running = pipeline.state(), pipeline.clock(), is_running(pipeline.layout)
    periods = _periods(all_spans(state, now, now if running else last_alive(pipeline.layout)))
    if not periods:
        return {"periods": []}
    chosen = periods.get(period) or [*periods.values()][-1]
    totals = times(chosen)
    return {
        "periods": list(periods),
        "times": totals and totals.model_dump(mode="json"),
        "spans": [_as_json(span, now) for span in chosen],
    }


def _periods(spans: list[Span]) -> dict[str, list[Span]]:
    """A wait for a person belongs to the period in which it began, and does not lengthen it."""
    periods: dict[str, list[Span]] = {}
    current: list[Span] = []
    reached: datetime | None = None
    for span in spans:
        if span.activity != "person":
            if not reached or span.start > reached + _PAUSE or len(current) >= _MOST_SPANS:
                current = periods.setdefault(span.start.isoformat(), [])
            reached = max(reached or span.end, span.end)
        current.append(span)
    return periods


def _as_json(span: Span, now: datetime) -> dict[str, Any]:
    attempt = span.attempt
    return {
        "task": span.task.id,
        "attempt": attempt.number,
        "by": attempt.executor,
        "lane": attempt.holder or "No holder" if attempt.slot is None else f"Slot {attempt.slot}",
        "outcome": attempt.outcome or ("running" if span.is_open and span.end == now else None),
        "activity": span.activity,
        "start": span.start.timestamp() * 1000,
        "end": span.end.timestamp() * 1000,
        "took": duration(span.seconds),
        "goes_on": span.is_open and span.end == now,
    }
