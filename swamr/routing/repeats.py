"""Telling an executor's own fault by repetition, whatever its error says. No I/O.

A program that fails in the same words on one task after another, before it has done any work, is not failing at those
tasks. The first such failures cannot be told from the work's, so they are counted, and taken back once that is known.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from swamr.agents.job import Failure

LEAST_ATTEMPTS, LEAST_TASKS = 3, 2
# Request ids, times, counts and paths differ from one failure to the next.
_VARYING = re.compile(r"\S*[\d/]\S*")


@dataclass(frozen=True)
class EarlyFailure:
    """An attempt that failed before any work."""

    task_id: str
    attempt_id: str
    words: str
    ended: datetime
    feedback: str | None = None
    """What the task had been told before, which this failure has replaced."""

    @property
    def likeness(self) -> str:
        words = re.sub(rf"(?<!\w){re.escape(self.task_id)}(?!\w)", "0", self.words)
        return " ".join(_VARYING.sub("#", words).split())


@dataclass
class _Streak:
    failures: list[EarlyFailure] = field(default_factory=list)
    proven: bool = False


class Repeats:
    def __init__(self) -> None:
        self._streaks: defaultdict[str, defaultdict[str, _Streak]] = defaultdict(lambda: defaultdict(_Streak))
        self._their_own: set[tuple[str, str, str]] = set()
        """Each executor, task and likeness where the executor has since done other work, so the task may be why."""

    def failed(self, executor: str, failure: EarlyFailure, paused_for: Failure | None) -> list[EarlyFailure] | None:
        """If this is the executor's fault, return the earlier failures that are to be taken back.

        `paused_for` is its breaker's cause, which may be from an earlier run.
        """
        if (executor, failure.task_id, failure.likeness) in self._their_own:
            return None
        streak = self._streaks[executor][failure.likeness]
        counted = [] if streak.proven else [*streak.failures]
        streak.failures.append(failure)
        streak.proven |= bool(paused_for and paused_for.repeated and paused_for.words == failure.likeness)
        tasks = {each.task_id for each in streak.failures}
        streak.proven |= len(streak.failures) >= LEAST_ATTEMPTS and len(tasks) >= LEAST_TASKS
        return counted if streak.proven else None

    def worked(self, executor: str, started: datetime) -> None:
        """An attempt got as far as working. That says nothing of the failures that came after its start."""
        for likeness, streak in list(self._streaks[executor].items()):
            if streak.failures[0].ended <= started:
                del self._streaks[executor][likeness]
                self._their_own |= {(executor, each.task_id, likeness) for each in streak.failures if streak.proven}
