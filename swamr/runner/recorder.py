"""Telling routing how a run's attempts went. Only `assign_fault` and `note_verdict` are for under the lock."""

from collections import deque
from collections.abc import Mapping
from datetime import datetime

from swamr.agents.job import Failure
from swamr.attempt.model import EXTERNAL_BRANCH
from swamr.landing.queue import Verdict
from swamr.outcome import Step
from swamr.pipeline.state import State
from swamr.pipeline.transaction import Transaction
from swamr.routing.history import AttemptRecord, Hold
from swamr.routing.repeats import EarlyFailure, Repeats
from swamr.routing.router import Router
from swamr.runner.messages import AttemptEnded


class HistoryRecorder:
    def __init__(self, router: Router, run_id: str) -> None:
        self._router, self._run_id = router, run_id
        self._to_land: dict[str, str] = {}
        """The task of each attempt that has passed, until the merge queue has judged it."""
        self._returned: list[tuple[str, str, bool]] = []
        """An attempt and its task, and whether the integration tests failed, until the history has that."""
        self._timings: deque[tuple[Step, float]] = deque()
        self._repeats = Repeats()
        self._excused: list[str] = []
        """The attempts that the history still has as failures of the work."""
        self._holds: list[Hold] = []

    def record_holds(self, holds: list[Hold]) -> None:
        if holds != self._holds:
            self._router.history.save_holds(self._run_id, holds)
            self._holds = holds

    def note_timings(self, timings: Mapping[Step, float]) -> None:
        """Any thread may call this. They are written by `record_timings`."""
        self._timings.extend(timings.items())

    def record_timings(self) -> None:
        while self._timings:
            self._router.history.add_timing(*self._timings.popleft())

    def assign_fault(self, transaction: Transaction, ended: AttemptEnded) -> None:
        """If an attempt failed as others have, before any work, make it and those the executor's fault."""
        spec, result, name = ended.attempt.spec, ended.result, ended.attempt.spec.executor
        if not result.early_words:
            if result.kind not in ("provider", "setup", "interrupted"):
                self._repeats.worked(name, ended.attempt.started)
            return
        early = EarlyFailure(spec.task.id, spec.attempt_id, result.early_words, transaction.now, spec.task.qa_feedback)
        if (earlier := self._repeats.failed(name, early, self._router.breakers[name].cause)) is None:
            return
        result.kind, result.message = "provider", f"{name} fails alike on several tasks: {early.words}"
        result.reply.failure = Failure(
            category="runtime_error", fault="provider", message=result.message, words=early.likeness, repeated=True
        )
        for each in reversed(earlier):
            self._excused.append(each.attempt_id)
            if task := transaction.state.tasks.get(each.task_id):
                transaction.excuse(task, each.attempt_id, each.feedback, result.message)

    def add(self, ended: AttemptEnded, now: datetime) -> list[str]:
        """Record an attempt, and return any news of circuit breakers."""
        spec, started, result, reply = ended.attempt.spec, ended.attempt.started, ended.result, ended.result.reply
        record = AttemptRecord(
            run_id=self._run_id,
            task=spec.task,
            attempt_id=spec.attempt_id,
            executor=spec.executor,
            started=started,
            ended=now,
            outcome=result.kind,
            failure=reply.failure,
            tokens=reply.tokens,
            cost_usd=reply.cost_usd,
            artifacts=result.files,
            summary=result.summary,
            children=len(result.children),
            parent_id=spec.task.parent,
            reviewed=bool(reply.review),
        )
        news = [self._router.finished(record, now)]
        if spec.qa.reviewer and reply.review and not reply.review.cancelled:
            news.append(self._router.reviewed(spec.qa.reviewer, reply.review.failure, started, now))
        units = {"agent": spec.task.weight}
        self.note_timings({step: seconds / units.get(step, 1) for step, seconds in result.timings.items()})
        if result.kind == "passed":
            self._to_land[spec.attempt_id] = spec.task.id
        return list(filter(None, news))

    def note_verdict(self, state: State, verdict: Verdict) -> None:
        """Before it is applied. The work may be an earlier run's, or have been checked again since an agent did it."""
        task = state.tasks.get(verdict.candidate.task_id)
        if (
            task
            and task.is_queued
            and verdict.kind in ("red", "conflict")
            and task.last_attempt_id == verdict.candidate.attempt_id
        ):
            for attempt in reversed(task.history):
                self._returned.append((attempt.id, task.id, verdict.kind == "red"))
                if attempt.executor != EXTERNAL_BRANCH:
                    break

    def record_returns(self, state: State) -> None:
        """Take back excused failures, and passes that the merge queue has returned. Call this before any start."""
        while self._excused:
            self._router.history.excused(self._run_id, self._excused.pop())
        while self._returned:
            attempt_id, task_id, is_red = self._returned.pop()
            self._router.history.returned(attempt_id, task_id, failed_integration=is_red)
        for attempt_id, task_id in list(self._to_land.items()):
            task = state.tasks.get(task_id)
            if task and task.status in ("failed", "escalated") and task.last_attempt_id == attempt_id:
                self._router.history.returned(attempt_id, task_id)
            if not task or task.status not in ("integrating", "blocked"):
                del self._to_land[attempt_id]
