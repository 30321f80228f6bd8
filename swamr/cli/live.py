"""What a run shows: a line for each thing that happens, and on a terminal a live view of the slots under those."""

import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from swamr.attempt.spending import Spending
from swamr.cli.common import printable, say, with_plan
from swamr.errors import listed
from swamr.outcome import total
from swamr.pipeline.events import Event
from swamr.pipeline.picking import headline, waits_for
from swamr.pipeline.state import FINISHED, NEEDS_PERSON, State, Task
from swamr.report.labels import short_ids
from swamr.runner.hooks import RunHook, Running
from swamr.runner.run import Run
from swamr.runner.schedule import lower_bound, reachable
from swamr.wording import dollars, duration

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_MOST_SLOTS = 24
_MOST_LINES = 12
"""With more attempts than this, their last lines would fill the screen."""
_TAIL_BYTES = 4096
_STYLES = {"completed": "green", "failed": "yellow", "escalated": "red", "blocked": "magenta", "skipped": "dim"}
_VERBS = {"release": "released", "delegate": "delegated to", "add": "added", "answer": "answered", "retry": "retried"}
_VERBS |= {"steer": "has words from a person", "revert": "is to be reverted", "keep": "was not reverted"}
_VERBS |= {"reopen": "reopened"}


def seconds_per_size(state: State) -> float | None:
    """How long one unit of size has taken in this project, once an attempt in a run has shown it."""
    passed = [
        ((last.ended_at - last.started_at).total_seconds(), task.weight)
        for task in state.tasks.values()
        if (last := task.last_attempt) and last.ended_at and last.executor and last.outcome == "passed"
    ]
    return sum(seconds for seconds, _ in passed) / sum(weight for _, weight in passed) if passed else None


class Progress(RunHook):
    """Use it as a context manager around the run. `note` may be called from any thread."""

    def __init__(self) -> None:
        self.run: Run | None = None
        self._live: Live | None = None
        self._lock = threading.Lock()
        self._running: Sequence[Running] = ()
        self._labels: dict[str, str] = {}
        self._counts = (0, 0)
        self._facts: list[str] = []
        self._began = time.monotonic()
        self._pace: float | None = None
        self._ended_cost: float | None = None

    def __enter__(self) -> "Progress":
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            console = Console(stderr=True, highlight=False)
            self._live = Live(console=console, get_renderable=self._render, transient=True, refresh_per_second=2)
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            with suppress(OSError):
                self._live.stop()

    def note(self, text: str, style: str = "") -> None:
        # A closed terminal, or a `tee` that Ctrl-C has killed, must not keep the run from recording its attempts.
        with self._lock, suppress(OSError):
            if self._live:
                shown = printable(with_plan(text))
                self._live.console.print(shown, style=style, markup=False, emoji=False, soft_wrap=True)
            else:
                say(text)

    def after_save(self, state: State, events: Sequence[Event], running: Sequence[Running]) -> None:
        for event in events:
            if told := _tell(event, state, running):
                self.note(f"{datetime.fromisoformat(event.at).astimezone():%H:%M:%S} {told[0]}", told[1])
        if self._live and self.run:
            self._running, self._pace = sorted(running, key=lambda each: each.spec.slot), seconds_per_size(state)
            self._labels = short_ids(state.tasks)
            self._ended_cost = self.run.budget.cost_usd
            tasks = list(filter(wanted := self.run.context.wanted(state), state.tasks.values()))
            self._counts = sum(task.status in FINISHED for task in tasks), len(tasks)
            queued = sum(task.status == "integrating" for task in tasks)
            stuck = sum(task.status in NEEDS_PERSON for task in tasks)
            left = self._seconds_left(state, reachable(state, wanted), self.run.context.slots)
            facts = [f"{queued} landing" * bool(queued), f"{stuck} waiting for you" * bool(stuck)]
            self._facts = [*facts, f"about {duration(left)} left" if left else ""]

    def _seconds_left(self, state: State, tasks: list[Task], slots: int) -> float:
        if not self._pace:
            return 0
        now = datetime.now(UTC)
        done = {each.spec.task.id: (now - each.started).total_seconds() / self._pace for each in self._running}
        done |= {task.id: task.weight for task in tasks if task.status == "integrating"}
        return self._pace * lower_bound(state, tasks, slots, done)

    def _cost_so_far(self) -> list[str]:
        """That of the attempts that have ended, and what the running ones have reported."""
        running = {each.spec.attempt_id for each in self._running}
        spending = Spending.left_in(self.run.context.layout) if self.run else []
        calls = [call for each in spending if each.attempt_id in running for call in each.calls]
        cost = total([self._ended_cost, *(call.cost_usd for call in calls)])
        return [] if cost is None else [dollars(cost)]

    def _render(self) -> "RenderableType":
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        shown = self._running[:_MOST_SLOTS]
        names = [Text(printable(self._labels.get(each.spec.task.id, each.spec.task.id)), "bold") for each in shown]
        name_width = max((name.cell_len for name in names), default=0)
        executor_width = max((len(each.spec.executor) for each in shown), default=0)
        stage_width = max((len(each.stage) for each in shown), default=0)
        slots: list[RenderableType] = []
        for each, name in zip(shown, names, strict=True):
            task, seconds = each.spec.task, (datetime.now(UTC) - each.started).total_seconds()
            expected = self._pace and self._pace * task.weight
            name.align("left", name_width)
            # A table for each slot, so that the last line under it has the whole width.
            slots.append(row := Table.grid(padding=(0, 2), expand=True))
            for ratio in (None, None, 1, None, None, None, None):  # The title takes the room that is left.
                row.add_column(no_wrap=True, ratio=ratio)
            row.add_row(
                Text(f"{each.spec.slot:>2}", "dim"),
                name,
                Text(printable(headline(task.description))),
                Text(each.spec.executor.ljust(executor_width), "cyan"),
                Text(each.stage.ljust(stage_width)),
                ProgressBar(expected or None, min(seconds, (expected or 0) * 0.95), width=10),
                Text(f"{_clock(seconds):>5}", "dim"),
            )
            if self.run and len(self._running) <= _MOST_LINES:
                said = last_line(self.run.context.layout.log(task.id, task.attempts))
                slots.append(Text(f"    {said}", "dim", no_wrap=True, overflow="ellipsis"))
        done, wanted = self._counts
        footer = Table.grid(padding=(0, 2))
        facts = [_clock(time.monotonic() - self._began), *self._cost_so_far(), *self._facts]
        count = Text(f"{done}/{wanted}" if wanted else "")
        footer.add_row(ProgressBar(max(wanted, 1), done, width=24), count, Text(", ".join(filter(None, facts)), "dim"))
        doing = "; ".join(self.run.activities()) if self.run else "reading the project"
        status = [Text(printable(doing[0].upper() + doing[1:]), no_wrap=True, overflow="ellipsis")] if doing else []
        return Group(Text(), *slots, *status, footer)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=int(seconds))).removeprefix("0:").removeprefix("0")


def last_line(log: Path) -> str:
    """The last line with words in it, or its last state if a progress bar has rewritten it."""
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        lines = (" ".join(printable(line).split()) for line in file.read().decode(errors="replace").splitlines()[::-1])
        return next((line for line in lines if any(map(str.isalnum, line))), "")
    return ""


def _tell(event: Event, state: State, running: Sequence[Running]) -> tuple[str, str] | None:
    """The line for an event and its style, if it is worth one."""
    task, note = state.tasks.get(event.task or ""), headline(event.note or "")
    if event.event in ("breaker", "leaf", "sync"):
        return (note, "yellow") if note else None
    if event.event == "pull_request":
        return f"{task.id}: {event.note}" if task else event.note or "", "cyan"
    if not task or event.event in ("submit", "update", "force"):
        return None
    if event.event == "start":
        reason = next((each.reason for each in running if each.spec.task.id == task.id), "")
        again = f", attempt {task.attempts}" if task.attempts > 1 else ""
        by = f"{note or event.holder or 'an outside agent'}{again}{f': {reason}' if reason else ''}"
        by += f", stacked on {listed(task.stacked_on, 3)}" if task.stacked_on else ""
        return f"{task.id} started ({by}) {headline(task.description, 70)}", ""
    if event.event == "deliver":
        return f"{task.id}: words delivered {note}", "dim"
    if event.event == "restack":
        return f"{task.id} will be checked again: {note}", "yellow"
    if event.event == "land" and note:
        return f"{task.id} landed on {task.target} as {note[:8]}", "green"
    if event.status == "blocked" and event.source and task.blocked_on == "approval":
        return f"{task.id} {waits_for(state, task, datetime.now(UTC))}", _STYLES["blocked"]
    detail = f": {note}" if note else ""
    if event.status in _STYLES and event.source:
        return f"{task.id} {event.status}{detail}", _STYLES[event.status]
    return (f"{task.id} {_VERBS[event.event]}{detail}", "dim") if event.event in _VERBS else None
