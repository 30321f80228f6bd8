"""Changes to a state: each trigger of the lifecycle with its bookkeeping. No I/O; the store saves them atomically."""

import os
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from swamr.config import Config
from swamr.errors import SwamrError, listed
from swamr.outcome import total
from swamr.pipeline import activities
from swamr.pipeline.events import Event
from swamr.pipeline.excerpts import brief
from swamr.pipeline.lifecycle import destination
from swamr.pipeline.notes import bounded
from swamr.pipeline.state import (
    FINISHED,
    HELD,
    MAX_TASKS,
    NEEDS_PERSON,
    UNDER_WAY,
    Activity,
    Answer,
    Attempt,
    BlockedOn,
    Check,
    Ending,
    Flag,
    Lease,
    Phase,
    PullRequest,
    Revert,
    Reviewed,
    State,
    Task,
)

HISTORY_LIMIT = 10
NAME_LIMIT = 200

_ENDINGS: dict[str, Ending] = {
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
    """The changes that `actor` makes in one write. Outside this package, nothing else changes a task."""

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
        self.events.append(Event(at, event, task_id, source, status, holder, brief(note) if note else None))
        self.dirty = True

    def _fire(self, task: Task, trigger: str, note: str | None = None, **conditions: bool) -> None:
        source, attempt = task.status, task.attempt
        task.status = destination(task, trigger, **conditions)
        if self.state.barriers and (source in FINISHED) != (task.status in FINISHED):
            self.state._unfinished.clear()
        self.log(trigger, task, note, source)
        task.blocked_on = task.blocked_reason = None
        if source in FINISHED and task.status not in FINISHED:
            task.reopened_at = self.now
        if task.status in FINISHED:
            task.stacked_on, task.recheck, task.deferred_checks, task.revert = {}, False, [], None
            task.warned, task.summaries, task.proposed_message, task.commit_message = False, [], None, None
        task.completed_at = self.now.replace(microsecond=0) if task.status == "completed" else None
        if trigger in _ENDINGS:
            if attempt:
                attempt.revoked = attempt.holder not in (None, self.actor) and not attempt.executor
                if attempt.revoked and task.lease and task.lease.expires_at < self.now:
                    self.record_activity(task, "idle", task.lease.expires_at)
                attempt.ended_at, attempt.outcome = self.now, _ENDINGS[trigger]
                attempt.note = brief(note) if note else None
            task.lease = None
        starts_a_run = trigger == "start" and task.in_a_run
        self.record_activity(task, "setup" if starts_a_run else activities.BY_STATUS.get(task.status, "idle"))

    def record_activity(self, task: Task, activity: Activity, since: datetime | None = None) -> None:
        if attempt := task.last_attempt:
            latest, current = activities.changes(attempt)[-1]
            if activity != current:
                attempt.activities[max(since or self.now, latest)], self.dirty = activity, True

    def record_set_up(self, task: Task, ended: datetime) -> None:
        """Its agent may have reported something since."""
        if (attempt := task.attempt) and "agent" not in attempt.activities.values():
            later = [at for at in attempt.activities if at > attempt.started_at]
            if not later or ended < min(later):
                attempt.activities[max(ended, attempt.started_at)], self.dirty = "agent", True

    def record_downtime(self, task: Task, alive: datetime | None) -> None:
        """A run begins. Since the one before was last `alive`, nothing that needs a run has been done."""
        if attempt := task.last_attempt:
            if stops := set(activities.without_downtime(attempt, alive)) - set(activities.changes(attempt)):
                attempt.activities, self.dirty = attempt.activities | dict(stops), True
            if task.status == "integrating":
                self.record_activity(task, "queue")

    def record_checks(self, task: Task, *passed: Check) -> None:
        if attempt := task.last_attempt:
            attempt.checks, self.dirty = list(dict.fromkeys([*(attempt.checks or ()), *passed])), True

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

    def remove(self, task_ids: Collection[str]) -> None:
        """Take tasks out of the state. The caller has archived them, and no other task depends on them."""
        for task_id in task_ids:
            del self.state.tasks[task_id]
        for phase in self.state.phases:
            phase.tasks = [task_id for task_id in phase.tasks if task_id not in task_ids]
        self.dirty = True

    def assign_executor(self, task: Task, executor: str | None) -> None:
        self.dirty |= task.executor != executor
        task.executor = executor

    def assign_branch(self, task: Task, branch: str, reservation: str) -> None:
        task.branch, task.reservation, task.base, self.dirty = branch, reservation, None, True

    def record_base(self, task: Task, base: str, target: str | None = None) -> None:
        """Note the commit that the task's branch is based on and, if it is given, the branch that it is to land on."""
        task.base, task.target, self.dirty = base, target or task.target, True

    def forget_branch(self, task: Task) -> None:
        """The task's next attempt gets a new branch. The old one, if it still exists, is not touched."""
        task.branch, task.reservation, self.dirty = None, None, True

    def forget_head(self, task: Task) -> None:
        """A completed task's branch has been deleted, or is kept for good."""
        task.head, self.dirty = None, True

    def offer(self, task: Task, commit: str, revision: str) -> None:
        """Ask a run to check and land a commit that was made elsewhere, in place of an agent's work."""
        if task.status in HELD:
            self.release(task, f"its holder offered {revision}")
        elif task.status in NEEDS_PERSON:
            self.retry(task, f"{revision} was offered")
        task.offered = commit
        self.log("update", task, f"offered {revision}")

    def start(
        self,
        task: Task,
        holder: str | None,
        *,
        executor: str | None = None,
        slot: int | None = None,
        stacked_on: Collection[str] = (),
        stack: str | None = None,
        recheck: bool = False,
    ) -> Attempt:
        """Only a run starts a task on unlanded ones. `stack` is then the commit that holds their work."""
        destination(task, "start")
        if unmet := [need for need in self.state.unmet(task) if need not in stacked_on]:
            raise SwamrError(f"cannot start {task.id}: it waits for {listed(unmet)}; `swamr next` says what can start")
        task.stacked_on = {base: self.state.tasks[base].last_attempt_id for base in stacked_on}
        task.recheck, task.deferred_checks = recheck, []
        task.attempts += 1
        task.head = task.commit = None
        attempt = self._note_attempt(task)
        attempt.holder, attempt.executor, attempt.slot, attempt.stack = holder, executor, slot, stack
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

    def record_usage(
        self,
        task: Task,
        attempt_id: str,
        *,
        tokens: int | None,
        cost_usd: float | None,
        session: str | None,
        unpriced: bool,
        uncounted: bool,
    ) -> None:
        """Add what an attempt used, also if it no longer holds the task."""
        for attempt in task.history:
            if attempt.id == attempt_id:
                attempt.tokens, attempt.cost_usd, attempt.session = tokens, cost_usd, session
                attempt.unpriced = unpriced
        task.tokens, task.cost_usd = total([task.tokens, tokens]), total([task.cost_usd, cost_usd])
        task.unpriced += unpriced
        task.uncounted += uncounted
        self.dirty = True

    def forget_sessions(self, task: Task, executor: str) -> None:
        """The executor's next attempt starts a new conversation."""
        for attempt in task.history:
            if attempt.executor == executor:
                attempt.session, self.dirty = None, True

    def record_files(self, task: Task, files: list[str]) -> None:
        task.output_files, self.dirty = files, True

    def record_flags(self, task: Task, flags: Sequence[Flag]) -> None:
        """Replace the flags of the task's earlier work. What a person has approved once stays approved."""
        approved = {(flag.text, *flag.paths) for flag in task.flags if flag.approved}
        edits = [flag for flag in task.flags if flag.kind == "state_edited" and flag not in flags]
        flags = [flag.model_copy(update={"approved": (flag.text, *flag.paths) in approved}) for flag in flags]
        task.flags, self.dirty = [*edits, *flags], True

    def record_checkout(self, task: Task, commit: str | None) -> None:
        if commit and task.attempt and not (task.attempt.checkout or task.in_a_run):
            task.attempt.checkout, self.dirty = commit, True

    def record_notes(self, task: Task, notes: Sequence[str]) -> None:
        """Keep what the attempt that has just passed leaves for later tasks."""
        task.agent_notes, self.dirty = bounded(notes), True

    def record_message(self, task: Task, summary: str, proposed: str | None, checked: str | None) -> None:
        """Keep what an attempt adds to the task's commit message. The first summary says the most, so it stays."""
        said = [*dict.fromkeys(filter(None, [*task.summaries, summary]))]
        task.summaries, task.proposed_message = said[:1] + said[1:][-4:], proposed or task.proposed_message
        task.commit_message, self.dirty = checked, True

    def submit(self, task: Task) -> None:
        self._fire(task, "submit")

    def accept(
        self,
        task: Task,
        *,
        head: str | None = None,
        lands: bool = False,
        summary: str = "",
        note: str | None = None,
        checks: Sequence[Check] = (),
    ) -> None:
        """QA passed on `head`, which `lands` if it changes anything. A delegated task lands in its parent's branch."""
        held = "; ".join(flag.text for flag in task.flags if flag.holds and not flag.approved)
        asks = bool(held) or self.config.integration.require_approval
        approval = lands and bool(task.output_files) and asks and not task.parent
        self._fire(task, "pass", note, has_branch=lands, needs_approval=approval)
        task.head, task.offered, task.qa_feedback, task.faults = head, None, None, 0
        task.summary, task.recheck = summary or task.summary, False
        self.record_checks(task, *checks)
        if approval:
            task.blocked_on, task.blocked_reason = (
                "approval",
                "approval before it lands" + f", since it {held}" * bool(held),
            )

    def defer_checks(self, task: Task, commands: list[str]) -> None:
        task.deferred_checks, self.dirty = commands, True

    def record_stack(self, task: Task, stacked_on: dict[str, str]) -> None:
        self.dirty |= stacked_on != task.stacked_on
        task.stacked_on = stacked_on

    def restack(self, task: Task, note: str) -> None:
        """The task's base was withdrawn, or was failing by itself. The attempt is excused, and its work is kept."""
        self._fire(task, "restack", note)
        task.excused = min(task.excused + 1, task.attempts)
        task.recheck, task.head, task.stacked_on, task.deferred_checks = True, None, {}, []

    def land(self, task: Task, commit: str | None, target: str | None) -> None:
        self._fire(task, "land", commit)
        if commit and self.config.integration.commands and not task.parent:
            self.record_checks(task, "integration")
        task.commit, task.target = commit, target

    def landed_late(self, task: Task, commit: str, target: str, head: str, note: str = "it had already landed") -> None:
        """A person withdrew the task a moment too late. Git owns what has landed, so the state follows it."""
        steered = task.status == "pending" and task.unheard
        if task.status != "completed":
            self._fire(task, "landed_late", note)
        task.commit, task.target, task.head, self.dirty = commit, target, head or None, True
        if steered:
            self.reopen(task, "a person's words came as it landed")

    def landed_elsewhere(self, task: Task, commit: str, target: str, attempt_id: str, at: datetime) -> None:
        """The target has the task's commit, of an attempt that this state did not see land. Our own branch is kept."""
        note = f"it is already on {target} as {commit[:8]}"
        if task.status in HELD:
            self.release(task, note)
        if task.status == "integrating":
            self.restack(task, note)
        for child in self.state.children(task):
            if child.status not in FINISHED:
                self._fire(child, "skip", f"its parent {task.id} has landed")
        attempt = next((each for each in task.history if each.id == attempt_id), None)
        if not attempt:
            task.attempts, task.excused = task.attempts + 1, task.attempts
            attempt = Attempt(number=task.attempts, id=attempt_id, started_at=at, ended_at=at, elsewhere=True)
        attempt.outcome, attempt.note = "passed", None
        task.history = [*(each for each in task.history if each is not attempt), attempt][-HISTORY_LIMIT:]
        task.offered = task.qa_feedback = None
        kept = f"; what was begun here stays on {task.branch}" if task.branch and attempt.elsewhere else ""
        self.landed_late(task, commit, target, "", note + kept)

    def fail(self, task: Task, feedback: str | None, *, final: bool = False, cut_off: bool = False) -> None:
        """The agent's work failed, which counts towards `max_attempts`."""
        reached = task.attempts - task.excused >= self.config.run.max_attempts
        self._forget_finished_branch(task)
        in_checks, task.recheck = task.status == "verifying", False
        self._fire(task, "fail", feedback, reached_max_attempts=final or reached)
        task.offered, task.agent_notes = None, []
        task.qa_feedback, task.head, task.faults = feedback or task.qa_feedback, None, 0
        if last := task.last_attempt:
            last.outcome, last.note, last.cut_off = "failed", brief(feedback) if feedback else None, cut_off
            last.failed_checks = in_checks

    def _forget_finished_branch(self, task: Task) -> None:
        """A task that was completed without landing, as by a tick, keeps the branch that holds its work."""
        if task.status == "completed" and (task.commit or not task.output_files):
            self.forget_branch(task)

    def send_back(self, task: Task, feedback: str) -> None:
        """The merge queue returns a task. Another task may be the cause, so it counts as a revision round only."""
        task.rounds += 1
        task.excused += 1
        self.fail(task, feedback, final=task.rounds > self.config.integration.max_revision_rounds)

    def warn(self, task: Task, feedback: str) -> None:
        """The guards return a task. They do so only once, so it does not count towards `max_attempts`."""
        task.warned = True
        task.excused += 1
        self.fail(task, feedback)

    def escalate(self, task: Task) -> None:
        self._fire(task, "escalate")

    def release(self, task: Task, note: str) -> None:
        self._fire(task, "release", note)
        task.excused += 1

    def fault(self, task: Task, note: str, limit: int) -> None:
        """The provider or the set-up failed. The attempt is excused, but after `limit` in a row a person must look."""
        task.faults += 1
        if task.faults < limit:
            self.release(task, note)
        else:
            self.block(task, "setup", note)

    def excuse(self, task: Task, attempt_id: str, feedback: str | None, note: str) -> None:
        """A failure has turned out to be the executor's. `feedback` is what the task had been told before it."""
        attempt = next((each for each in task.history if each.id == attempt_id and each.outcome == "failed"), None)
        if not attempt or task.status in FINISHED:
            return
        attempt.outcome, attempt.cut_off, self.dirty = "released", False, True
        task.excused = min(task.excused + 1, task.attempts - bool(task.attempt))
        if all(each.outcome in (None, "released") for each in task.history if each.number > attempt.number):
            task.qa_feedback = feedback
        if task.status == "escalated" or (task.status == "failed" and task.qa_feedback == feedback):
            self._fire(task, "retry", note)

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

    def block_for_review(self, task: Task, reason: str) -> None:
        """Have a person look at what the last attempt did. That deals with it, so their retry is not held again."""
        if task.status == "blocked":
            task.blocked_on, task.blocked_reason, self.dirty = "question", reason, True
        else:
            self.block(task, "question", reason)
        if task.last_attempt:
            task.last_attempt.outcome = "blocked"

    def approve(self, task: Task) -> None:
        if task.status == "blocked" and not task.head:
            raise SwamrError(f"{task.id} waits for no approval, but for: {task.blocked_reason}; use `swamr answer`")
        if task.blocked_on == "approval" and task.pull_request:
            raise SwamrError(f"{task.id} is approved by merging its pull request: {task.pull_request}")
        self._fire(task, "approve")
        self.record_checks(task, "person")
        for flag in task.flags:
            flag.approved = flag.holds

    def record_pull_request(self, task: Task | None, record: PullRequest, news: str | None = None) -> None:
        """Keep the task's pull request or, with no task, the plan's."""
        (task or self.state).pull_request, self.dirty = record.model_copy(deep=True), True
        if news:
            self.log("pull_request", task, news)

    def revise(self, task: Task, review: str | None, failure: str | None) -> None:
        """A pull request sends its task back. A review is kept for all later attempts, as a person's words are."""
        self._reset_retries(task, "answer", (review or failure or "").partition("\n")[0])
        task.qa_feedback = failure
        if review:
            task.answers.append(Answer(text=review, waiting=not task.run))

    def merged(self, task: Task, commit: str, note: str) -> None:
        """Its pull request was merged, whatever the task was doing. Work that came later stays on its branch."""
        is_whole = task.pull_request and task.pull_request.attempt == task.last_attempt_id
        if task.status in HELD:
            self.release(task, note)
        self._fire(task, "land" if task.status == "integrating" else "landed_late", note)
        self.record_checks(task, "person")
        task.commit, task.head, task.qa_feedback = commit, task.head if is_whole else None, None

    def answer(self, task: Task, text: str) -> None:
        """Keep a person's words for the task's agent. A task that is stuck, or about to land, goes back to work."""
        steers = task.status == "pending" or task.status in UNDER_WAY
        if steers and not task.can_be_steered:
            raise SwamrError(
                f"{task.id} is done by its Run command, so no agent would read that; "
                f"change the command in the plan and run `swamr sync`, or drop it with `swamr skip {task.id}`"
            )
        question = task.blocked_reason if task.blocked_on == "question" else None
        during = task.attempt.id if task.attempt else None
        if task.status == "pending" or task.status in HELD:
            self.log("steer", task, text)
            self.events[-1] = self.events[-1]._replace(holder=self.actor)  # The words are not the holder's.
            task.recheck &= task.status != "pending"  # Its work is no longer finished.
        else:
            self._reset_retries(task, "answer", text)
        task.answers.append(
            Answer(question=question, text=text, steers=steers, during=during, waiting=not task.run or steers)
        )

    def deliver(self, task: Task, how: str, count: int | None = None) -> None:
        """An agent has been given the task's first `count` answers, or all. Every later prompt has them too."""
        for answer in task.answers[:count]:
            if answer.waiting:
                answer.waiting, answer.delivered_at = False, self.now.replace(microsecond=0)
                self.log("deliver", task, f"{how}: {answer.text}")

    def heed(self, task: Task) -> None:
        """An attempt has ended without hearing some words. They act as if they had come a moment later."""
        if task.unheard and task.status in ("failed", *NEEDS_PERSON):
            self._reset_retries(task, "answer", task.unheard[-1].text)

    def release_for_words(self, task: Task) -> None:
        """End the attempt, and keep its work, so that an agent goes on from there with a person's words."""
        self.release(task, "to go on with a person's words")
        task.recheck, task.offered = False, None

    def retry(self, task: Task, note: str | None = None) -> None:
        self._reset_retries(task, "retry", note)

    def resume(self, task: Task) -> None:
        """A new run repeats a broken set-up, since the user may have fixed it. No attempt is gained."""
        self._fire(task, "retry", "a new run tries its set-up again")
        task.excused, task.faults = min(task.excused + 1, task.attempts), 0

    def reopen(self, task: Task, note: str | None = None, *, reason: str | None = None) -> None:
        """A `reason` is for the next attempt's prompt."""
        self._forget_finished_branch(task)
        self._reset_retries(task, "reopen", reason or note)
        if reason:
            task.answers.append(Answer(text=reason, waiting=not task.run))
        task.flags, task.reviewed = [], None

    def request_revert(self, task: Task, commit: str, reason: str | None) -> None:
        if not task.is_being_reverted:
            task.revert = Revert(id=os.urandom(8).hex(), of=commit, reason=reason)
            self.log("revert", task, reason or "a person asked for it")

    def refuse_revert(self, task: Task, why: str) -> None:
        if task.revert:
            task.revert.refused = why
            self.log("keep", task, why)

    def reverted(self, task: Task, commit: str) -> None:
        """Its work is off the target. With no word from the person, doing it again would only land the same again."""
        asked = task.revert if task.revert and not task.revert.refused else None
        task.revert = (asked or Revert(id="", of=task.commit or "")).model_copy(update={"commit": commit})
        if task.status != "completed":
            self.dirty = True
            return
        told = f"The earlier work on this task, commit {task.revert.of[:12]}, was reverted by {commit[:12]}."
        if asked:
            self.reopen(task, reason=f"{told} {asked.reason or ''}".strip())
        else:
            self.reopen(task, f"reverted by {commit[:8]}")
            self.block(task, "question", f"{told} What should be different when it is done again?")

    def _reset_retries(self, task: Task, trigger: str, note: str | None) -> None:
        reviewed = Reviewed(head=task.head, answers=len(task.answers)) if task.head and task.is_queued else None
        self._fire(task, trigger, note)
        task.reviewed = reviewed or task.reviewed
        task.excused, task.rounds, task.faults, task.head = task.attempts, 0, 0, None
        task.recheck = False

    def skip(self, task: Task, note: str | None = None, *, feedback: str | None = None) -> None:
        self._fire(task, "skip", note or feedback)
        task.qa_feedback = feedback or task.qa_feedback
        for child in self.state.children(task):
            if child.status not in ("completed", "skipped"):
                self._fire(child, "skip", f"its parent {task.id} was skipped")

    def tick(self, task: Task, note: str = "ticked in the plan") -> None:
        self._fire(task, "tick", note)
