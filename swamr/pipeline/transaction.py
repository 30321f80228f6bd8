"""Moves on a state: each trigger of the lifecycle with its bookkeeping. No I/O; the store saves a change whole."""

import os
from datetime import datetime, timedelta

from swamr.config import Config
from swamr.errors import SwamrError, listed
from swamr.pipeline.events import NOTE_LIMIT, Event
from swamr.pipeline.lifecycle import destination
from swamr.pipeline.state import MAX_TASKS, Answer, Attempt, BlockedOn, Lease, Outcome, Phase, State, Task

HISTORY_LIMIT = 10
NAME_LIMIT = 200

_OUTCOMES: dict[str, Outcome] = {
    "pass": "passed",
    "fail": "failed",
    "release": "released",
    "delegate": "delegated",
    "block": "blocked",
    "skip": "skipped",
}


def check_name(kind: str, name: str) -> None:
    if not name.strip() or not name.isprintable() or len(name) > NAME_LIMIT:
        raise SwamrError(f"{kind} must be one line of 1 to {NAME_LIMIT} printable characters, not {name[:60]!r}")


class Transaction:
    """One write's worth of moves. `actor` is who asks for them; whoever edits a field directly sets `dirty`."""

    def __init__(self, state: State, now: datetime, config: Config, actor: str | None = None) -> None:
        self.state = state
        self.now = now
        self.config = config
        self.actor = actor
        self.events: list[Event] = []
        self.dirty = False

    def log(self, event: str, task: Task | None = None, note: str | None = None, source: str | None = None) -> None:
        task_id, status = (task.id, task.status) if task else (None, None)
        holder = self.actor or (task.lease.holder if task and task.lease else None)
        at = self.now.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        self.events.append(Event(at, event, task_id, source, status, holder, note[:NOTE_LIMIT] if note else None))
        self.dirty = True

    def _fire(self, task: Task, trigger: str, note: str | None = None, **conditions: bool) -> None:
        source, attempt = task.status, task.attempt
        task.status = destination(task, trigger, **conditions)
        self.log(trigger, task, note, source)
        task.blocked_on = task.blocked_reason = None
        task.completed_at = self.now.replace(microsecond=0) if task.status == "completed" else None
        if trigger in _OUTCOMES:
            if attempt:
                attempt.ended_at, attempt.outcome = self.now, _OUTCOMES[trigger]
                attempt.note = note[:NOTE_LIMIT] if note else None
                attempt.revoked = attempt.holder not in (None, self.actor) and not attempt.executor
            task.lease = None

    def add(self, task: Task, phase: Phase) -> None:
        """Put a new task at the end of a phase, which joins the state if it is new."""
        check_name("a task's id", task.id)
        if task.id in self.state.tasks:
            raise SwamrError(f"there is already a task {task.id}; choose another id")
        if len(self.state.tasks) >= MAX_TASKS:
            raise SwamrError(f"a project holds at most {MAX_TASKS} tasks; start another for further work")
        for need in task.depends_on:
            self.state.task(need)
        known = next((known for known in self.state.phases if known.id == phase.id), None)
        if known is None:
            self.state.phases.append(known := phase.model_copy(update={"tasks": []}))
        known.tasks.append(task.id)
        self.state.tasks[task.id] = task
        self.log("add", task, task.description)

    def start(self, task: Task, holder: str | None, *, executor: str | None = None, slot: int | None = None) -> Attempt:
        destination(task, "start")
        if unmet := self.state.unmet(task):
            raise SwamrError(f"cannot start {task.id}: it waits for {listed(unmet)}; `swamr next` says what can start")
        task.attempts += 1
        task.head = task.commit = None
        attempt = self._note_attempt(task)
        attempt.holder, attempt.executor, attempt.slot = holder, executor, slot
        self.lease(task, holder)
        self._fire(task, "start", executor)
        return attempt

    def adopt_attempt(self, task: Task, holder: str) -> None:
        """Hold the attempt under way. One begun by hand gains a record, by which a late report can be refused."""
        if not task.lease:
            self.log("update", task, "took up the attempt")
        (task.attempt or self._note_attempt(task)).holder = holder
        self.lease(task, holder)

    def _note_attempt(self, task: Task) -> Attempt:
        attempt = Attempt(number=task.attempts, id=os.urandom(8).hex(), started_at=self.now)
        task.history = [*task.history[1 - HISTORY_LIMIT :], attempt]
        return attempt

    def lease(self, task: Task, holder: str | None) -> None:
        """Give or renew the lease."""
        expires_at = self.now + timedelta(seconds=self.config.run.lease_seconds)
        task.lease = Lease(holder=holder, expires_at=expires_at) if holder else None
        self.dirty = True

    def submit(self, task: Task) -> None:
        self._fire(task, "submit")

    def accept(self, task: Task, *, head: str | None = None, note: str | None = None) -> None:
        """QA passed. With `head`, that commit is still to land. A delegated task lands only in its parent's branch."""
        approval = bool(head) and self.config.integration.require_approval and not task.parent
        self._fire(task, "pass", note, has_branch=bool(head), needs_approval=approval)
        task.head, task.offered, task.qa_feedback, task.faults = head, None, None, 0
        if approval:
            task.blocked_on, task.blocked_reason = "approval", "approval before it lands"

    def land(self, task: Task, commit: str | None) -> None:
        self._fire(task, "land", commit)
        task.commit = commit

    def fail(self, task: Task, feedback: str | None, *, final: bool = False) -> None:
        """The agent's work fell short, which uses up a try."""
        spent = task.attempts - task.excused >= self.config.run.max_attempts
        if task.status == "completed":
            task.branch = None
        self._fire(task, "fail", feedback, out_of_tries=final or spent)
        task.offered = None
        task.qa_feedback, task.head, task.faults = feedback or task.qa_feedback, None, 0
        if task.history:
            task.history[-1].outcome, task.history[-1].note = "failed", feedback[:NOTE_LIMIT] if feedback else None

    def send_back(self, task: Task, feedback: str) -> None:
        """The merge queue returns a task. That may be another task's doing, so it uses up a round and not a try."""
        task.rounds += 1
        task.excused += 1
        self.fail(task, feedback, final=task.rounds > self.config.integration.max_revision_rounds)

    def escalate(self, task: Task) -> None:
        self._fire(task, "escalate")

    def release(self, task: Task, note: str) -> None:
        self._fire(task, "release", note)
        task.excused += 1

    def fault(self, task: Task, note: str, limit: int) -> None:
        """The provider or the set-up failed. No try is spent, but after `limit` in a row a person must look."""
        task.faults += 1
        if task.faults < limit:
            self.release(task, note)
        else:
            self.block(task, "setup", note)

    def delegate(self, task: Task, children: list[Task]) -> None:
        self._fire(task, "delegate", listed(child.id for child in children))
        task.excused += 1
        phase = next((phase for phase in self.state.phases if task.id in phase.tasks), Phase(id="delegated"))
        for child in children:
            self.add(child, phase)
            task.depends_on.append(child.id)
            task.inferred.append(child.id)
            task.inferred_from[child.id] = "it delegated that task"

    def block(self, task: Task, kind: BlockedOn, reason: str) -> None:
        self._fire(task, "block", reason)
        task.blocked_on, task.blocked_reason = kind, reason

    def approve(self, task: Task) -> None:
        if task.status == "blocked" and not task.head:
            raise SwamrError(f"{task.id} waits for no approval, but for: {task.blocked_reason}; use `swamr answer`")
        self._fire(task, "approve")

    def answer(self, task: Task, text: str) -> None:
        question = task.blocked_reason if task.blocked_on == "question" else None
        self._reset_retries(task, "answer", text)
        task.answers.append(Answer(question=question, text=text))

    def retry(self, task: Task, note: str | None = None) -> None:
        self._reset_retries(task, "retry", note)

    def resume(self, task: Task) -> None:
        """A new run tries a broken set-up again, since the user may have fixed it. The tries stay as they were."""
        self._fire(task, "retry", "a new run tries its set-up again")
        task.excused, task.faults = min(task.excused + 1, task.attempts), 0

    def reopen(self, task: Task, note: str | None = None) -> None:
        if task.status == "completed":
            task.branch = None
        self._reset_retries(task, "reopen", note)

    def _reset_retries(self, task: Task, trigger: str, note: str | None) -> None:
        self._fire(task, trigger, note)
        task.excused, task.rounds, task.faults, task.head = task.attempts, 0, 0, None

    def skip(self, task: Task, note: str | None = None) -> None:
        self._fire(task, "skip", note)
        for child in self.state.children(task):
            if child.status not in ("completed", "skipped"):
                self._fire(child, "skip", f"its parent {task.id} was skipped")

    def tick(self, task: Task, note: str = "ticked in the plan") -> None:
        self._fire(task, "tick", note)
