"""Feeding the merge queue from the state, in a thread, so that attempts go on while integration tests run."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Literal

from swamr.errors import SwamrError, listed
from swamr.landing.dependencies import Dependencies
from swamr.landing.elsewhere import LandedElsewhere
from swamr.landing.integration import IntegrationTests, WithdrawnError
from swamr.landing.project import Project
from swamr.landing.queue import WAITS_FOR_GREEN, Candidate, MergeQueue, TargetTest, Verdict
from swamr.landing.reverts import requested, revert_candidate
from swamr.landing.target_health import TargetHealth
from swamr.landing.target_lock import target_lock
from swamr.landing.verdicts import Judged, apply_landing, awaits_landing, candidate_of, has_changes, queued
from swamr.outcome import Step
from swamr.pipeline.stacks import last_of_ended_section
from swamr.pipeline.state import State, Task
from swamr.pipeline.transaction import Transaction
from swamr.workspace.pool import WorkspacePool

_LOOK_AGAIN_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 60.0
_PACK_SECONDS = 600


@dataclass(frozen=True)
class BatchFinished:
    """The lander's thread has ended."""

    target_test: TargetTest | None = None
    """Set if the target was tested by itself."""
    flakes: Sequence[str] = ()
    """The output of each failure that did not recur."""


class Lander:
    """Its methods are for the loop's thread. What its own thread learns comes back to the loop through `send`."""

    def __init__(
        self,
        project: Project,
        workspaces: WorkspacePool,
        target: str,
        *,
        dependencies: Dependencies,
        health: TargetHealth,
        redirect: bool,
        say: Callable[[str], None],
        spawn: Callable[[Callable[[], None]], None],
        send: Callable[[Judged | BatchFinished], None],
        note_timings: Callable[[Mapping[Step, float]], None],
    ) -> None:
        """With `redirect`, work that was made for another branch lands on `target` too."""
        self._project, self._repository = project, project.require_repository()
        self._default_target, self._redirect, self._spawn, self._send = target, redirect, spawn, send
        self.health, self._say, self._tests = health, say, IntegrationTests(project, workspaces, say, note_timings)
        settings = project.config.integration
        self._queue = MergeQueue(
            self._repository, workspaces, check=self._tests, has_tests=bool(settings.commands), retries=settings.retries
        )
        if (tip := self._repository.tip(target)) and project.is_known_green(target):
            self._queue.passed.add(tip)
        # Parts of a task need not pass the integration tests; the parent's joined work must.
        self._into_parents = MergeQueue(self._repository, workspaces)
        self._stalled: dict[str, tuple[Judged, float]] = {}
        self._dependencies, self.elsewhere = dependencies, LandedElsewhere(project, target)
        self._cut_short: dict[str, int] = {}
        """How many times in a row each attempt's landing has been cut short."""
        self._had_last_chance = False
        self._undo_at = time.monotonic() + _LOOK_AGAIN_SECONDS if self._repository.has_unfinished_move() else None
        """When to try again to undo a landing that was cut short. Its task may have left the queue."""
        self._pack_at = time.monotonic()
        self._batch: dict[str, Candidate] = {}
        """The candidates, by task id, that have no verdict yet."""
        self.activity = ""
        """What its thread is doing, if it has one."""

    @property
    def busy(self) -> bool:
        return bool(self.activity)

    def check_target(self) -> None:
        """Have the target tested before any task starts, unless this commit has passed before."""
        if self._project.config.integration.commands and not self._queue.passed:
            self.health.require_green()

    def moving(self, state: State) -> set[str]:
        """The ids of the tasks whose verdict is on its way."""
        waiting = queued(state)
        stalled = {task.id for task in waiting if task.last_attempt_id in self._stalled}
        free = {task.id for task in waiting} - stalled
        return {*self._batch, *(task.id for task in waiting if task.id in free and free.issuperset(task.stacked_on))}

    def waiting_for_green(self, state: State) -> set[str]:
        """The queued tasks that cannot land until more work is built on them."""
        return {task.id for task in queued(state) if self._waits_for_green(task)}

    def return_unfixed_tests(self, transaction: Transaction) -> bool:
        """Where a section has ended and the tests written first for it still fail, send its last task back."""
        state = transaction.state
        waiting = [] if self.busy else [task for task in queued(state) if has_changes(task)]
        for red in (task for task in waiting if task.red):
            above = [task for task in waiting if task is red or red.id in task.stacked_on]
            stalls = [self._stalled.get(task.last_attempt_id) for task in above]
            verdicts = [stall[0].verdict for stall in stalls if stall and stall[0].verdict.kind == "tests_red"]
            if len(verdicts) == len(above) and (last := last_of_ended_section(state, red)):
                transaction.send_back(
                    last,
                    f"The tests that were written first, by {red.id}, still fail, and no later task is to make them "
                    f"pass. Do that now. {verdicts[-1].output}",
                )
                return True
        return False

    def start_batch(self, state: State, *, last_chance: bool) -> None:
        """Land all that waits as one batch, unless one is under way. `last_chance` looks at obstructed ones at once."""
        if self.busy:
            if not self._is_wanted(state):
                self.cancel()
            return
        if task := next(iter(requested(state)), None):  # Also on a red target, which it may be meant to fix.
            self._batch = {task.id: revert_candidate(task)}
            work = partial(self._land, self._queue, task.target or "", dict(self._batch), state)
            self._begin(f"testing the revert of {task.id}", work)
            return
        if self.health.test_at:
            if self.health.test_at <= self._project.pipeline.clock():
                self._begin(f"testing {self._default_target} by itself", self._check_target)
            return
        waiting = queued(state)
        attempts = {task.last_attempt_id for task in waiting}
        self._stalled = {attempt: stall for attempt, stall in self._stalled.items() if attempt in attempts}
        waiting = [task for task in waiting if has_changes(task)]
        due = [task for task in waiting if self._is_due(task, last_chance)]
        # Tasks that cannot make the tests pass one by one may do so together.
        able = {task.id for task in (*due, *filter(self._waits_for_green, waiting))}
        candidates = {task.id: candidate_of(state, task) for task in waiting if task.id in able}
        candidates = {task_id: each for task_id, each in candidates.items() if each.after <= able}
        due = [task for task in due if task.id in candidates]
        if not due:
            if self._undo_at and time.monotonic() >= self._undo_at:
                self._begin("undoing a landing that was cut short", self._undo)
            return
        self._had_last_chance = last_chance
        latest = max(due, key=_arrival)
        target = self._target(latest)
        queue = self._into_parents if latest.parent else self._queue
        tasks = sorted((task for task in waiting if task.id in candidates), key=_arrival)
        self._batch = {task.id: candidates[task.id] for task in tasks if self._target(task) == target}
        what = "testing and landing" if self._project.config.integration.commands else "landing"
        self._begin(f"{what} {listed(self._batch, 3)}", partial(self._land, queue, target, dict(self._batch), state))

    def _begin(self, activity: str, work: Callable[[], None]) -> None:
        self.activity = activity
        self._tests.begin_batch(self._is_wanted)
        self._spawn(work)

    def _is_wanted(self, state: State) -> bool:
        """In either thread. A verdict leaves the batch before it reaches the state."""
        return all(awaits_landing(state.tasks.get(each.task_id), each.attempt_id) for each in [*self._batch.values()])

    def apply_verdict(self, transaction: Transaction, judged: Judged) -> None:
        candidate = judged.verdict.candidate
        self._batch.pop(candidate.task_id, None)
        self._stalled.pop(candidate.attempt_id, None)
        cut_short = self._cut_short.pop(candidate.attempt_id, 0)
        if judged.verdict.cut_short:
            self._cut_short[candidate.attempt_id] = cut_short + 1
            self._undo_at = time.monotonic() + _LOOK_AGAIN_SECONDS
        if judged.verdict.kind in ("obstructed", *WAITS_FOR_GREEN) and not candidate.reverts:
            self._stalled[candidate.attempt_id] = judged, time.monotonic()
        apply_landing(transaction, judged)

    def finish_batch(self, transaction: Transaction, finished: BatchFinished) -> None:
        self._batch, self.activity = {}, ""
        if test := finished.target_test:
            self.health.note_test(transaction, test.failure, is_outage=test.is_outage)
            if not test.failure:
                self._stalled = {
                    at: stall for at, stall in self._stalled.items() if stall[0].verdict.kind != "target_red"
                }

    def cancel(self) -> None:
        self._tests.cancel()

    def reasons(self) -> dict[str, str]:
        """Why tasks sit in the queue."""
        verdicts = [judged.verdict for judged, _ in self._stalled.values()]
        return {each.candidate.task_id: _why_stalled(each, is_outage=bool(self.health.outage)) for each in verdicts}

    def held(self) -> dict[str, Literal["landing", "target"]]:
        """Those of them that no other task will set free. An outage is reported once, and not for each task."""
        quiet = ("tests_red", "target_red") if self.health.outage else ("tests_red",)
        verdicts = [judged.verdict for judged, _ in self._stalled.values() if judged.verdict.kind not in quiet]
        return {each.candidate.task_id: "target" if each.kind == "target_red" else "landing" for each in verdicts}

    def _target(self, task: Task) -> str:
        return self._default_target if not task.target or (self._redirect and not task.parent) else task.target

    def _is_due(self, task: Task, last_chance: bool) -> bool:
        if task.last_attempt_id not in self._stalled:
            return True
        judged, when = self._stalled[task.last_attempt_id]
        if self._repository.tip(self._target(task)) != judged.tip:
            return True
        pause = 0.5 if last_chance else _LOOK_AGAIN_SECONDS
        if judged.verdict.cut_short and (self._had_last_chance or not last_chance):
            # Each try rewrites the user's files.
            pause = min(2 ** self._cut_short[task.last_attempt_id], _LONGEST_PAUSE_SECONDS)
        return judged.verdict.kind == "obstructed" and time.monotonic() - when > pause

    def _waits_for_green(self, task: Task) -> bool:
        stall = self._stalled.get(task.last_attempt_id)
        return bool(stall and stall[0].verdict.kind in WAITS_FOR_GREEN)

    @contextmanager
    def _turn(self, target: str) -> Iterator[None]:
        """In the thread."""
        activity = self.activity

        def on_wait() -> None:
            if self._tests.is_cancelled():
                raise WithdrawnError
            self.activity = f"waiting for another plan's merge queue to finish with {target}"

        with target_lock(self._project.layout, target, on_wait):
            self.activity = activity
            yield

    def _check_target(self) -> None:
        """In the thread."""
        with suppress(WithdrawnError), self._turn(self._default_target):
            self._queue.check_target(self._default_target)
        self._finish()

    def _undo(self) -> None:
        """In the thread."""
        if self._repository.has_unfinished_move():
            for line in self._repository.undo_unfinished_moves(warn=False):
                self._say(line)
        self._undo_at = time.monotonic() + _LOOK_AGAIN_SECONDS if self._repository.has_unfinished_move() else None
        self._send(BatchFinished())

    def _land(self, queue: MergeQueue, target: str, left: dict[str, Candidate], state: State) -> None:
        """In the thread."""

        def hold(task_id: str) -> str | None:
            if target != self._default_target or left[task_id].reverts:
                return None
            return self.elsewhere.reason_to_hold(state, task_id) or self._dependencies.lost(state, state.tasks[task_id])

        try:
            with self._turn(target) if queue is self._queue else nullcontext():
                for verdict in queue.land(target, list(left.values()), hold):
                    del left[verdict.candidate.task_id]
                    tip, base = self._repository.tip(target), verdict.candidate.base
                    since = self._repository.landings(tip, base) if verdict.kind == "conflict" and tip and base else {}
                    self._send(Judged(verdict, target, tip, set(since)))
        except WithdrawnError:
            pass
        except (SwamrError, OSError) as error:
            # A missing branch or a full disk is for the user to fix, and no reason to stop the agents.
            tip = self._repository.tip(target)
            for candidate in left.values():
                self._send(Judged(Verdict(candidate, "obstructed", output=str(error)), target, tip))
        if time.monotonic() >= self._pack_at:
            self._repository.pack()
            self._pack_at = time.monotonic() + _PACK_SECONDS
        self._finish()

    def _finish(self) -> None:
        """In the thread."""
        queue, tip = self._queue, self._repository.tip(self._default_target)
        finished = BatchFinished(queue.target_test, queue.flakes)
        if self._project.config.integration.commands:
            is_red = queue.target_test and queue.target_test.failure and queue.target_test.commit == tip
            self._project.record_green(tip if tip in queue.passed and not is_red else None)
        queue.target_test, queue.flakes = None, []
        self._send(finished)


def _arrival(task: Task) -> tuple[datetime, int]:
    """An attempt starts after those that it is built on, so this order has bases first."""
    return task.history[-1].started_at, len(task.stacked_on)


def _why_stalled(verdict: Verdict, *, is_outage: bool) -> str:
    if verdict.kind == "tests_red":
        return "will land together with the work that makes the tests pass which were written first"
    if verdict.kind == "target_red":
        waits = "cannot land while the target fails the integration commands by itself."
        return waits if is_outage else f"{waits} {verdict.output}"
    return f"cannot land yet: {verdict.output}"
