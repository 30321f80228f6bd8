"""The scheduler. Each pass records what has ended, starts what can start, and gives what has passed to the merge queue.

Then it waits for a message: from an attempt, the merge queue, a signal, or another process's change to the state. The
state's lock is held only in `_record` and `_claim`, which call neither git nor a database.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial

from swamr.agents.steering import Steering
from swamr.attempt.model import Stage
from swamr.errors import SwamrError
from swamr.landing.branches import Branches
from swamr.landing.lander import BatchFinished, Lander
from swamr.landing.reverts import RevertWatch
from swamr.landing.verdicts import Judged, queued
from swamr.pipeline.excerpts import brief
from swamr.pipeline.stacks import update_stacks
from swamr.pipeline.state import State
from swamr.pipeline.transaction import Transaction
from swamr.routing.history import Hold
from swamr.runner.budget import RunBudget
from swamr.runner.context import Context
from swamr.runner.dispatch import Decisions, Dispatcher
from swamr.runner.heartbeat import beat
from swamr.runner.hooks import LocalBackend, RunHook, Running
from swamr.runner.mailbox import RESCAN_SECONDS, Mailbox
from swamr.runner.messages import AttemptEnded, ChecksStarted, Message
from swamr.runner.no_change import explain_no_change
from swamr.runner.recorder import HistoryRecorder
from swamr.runner.results import apply_checks_started, apply_result, still_held
from swamr.runner.specs import attempt_of
from swamr.runner.state_edits import StateEdits
from swamr.runner.steering import record_deliveries, steer
from swamr.runner.stop import Stop
from swamr.runner.waiting import grouped, holds, what_waits

# `git stash` or a half-saved edit makes state.json unusable for a moment. That should not cost a night's run.
_PATIENCE = timedelta(seconds=20)
# Deleting many branches at once costs no more than deleting one.
_DELETE_AT = 50


class Loop:
    def __init__(
        self,
        context: Context,
        *,
        mailbox: Mailbox,
        stop: Stop,
        dispatcher: Dispatcher,
        backend: LocalBackend,
        lander: Lander | None,
        budget: RunBudget,
        recorder: HistoryRecorder,
        hooks: Sequence[RunHook],
    ) -> None:
        self._context, self._clock, self._mailbox, self._stop = context, context.pipeline.clock, mailbox, stop
        self._dispatcher, self._backend, self._lander = dispatcher, backend, lander
        self._budget, self._recorder, self._hooks = budget, recorder, hooks
        self._reverts = RevertWatch(context, context.target) if context.target else None
        self._running: dict[str, Running] = {}
        self._messages: list[Message] = []
        self._offset = context.layout.events.stat().st_size if context.layout.events.exists() else 0
        self._edits = StateEdits(context)
        self._said: set[str] = set()
        self._holds: list[Hold] = []
        self.flakes = 0
        self.reasons: dict[str, str] = {}
        """Why tasks that are ready, or in the merge queue, do not move."""

    def run(self, resumed: Sequence[Running]) -> None:
        try:
            for attempt in resumed:
                self._launch(attempt)
            while True:
                for line in self._reverts.news() if self._reverts else ():
                    self._context.say(line)
                state, now, ended = self._record()
                if self._lander and self._lander.elsewhere.notice(state, self._context.say):
                    state, now, more = self._record()
                    ended += more
                decisions = self._decide(state, now, ended)
                state = self._claim(state, decisions)
                if self._lander and not self._stop.now:
                    self._lander.start_batch(state, last_chance=not self._running)
                if self._target_test_at:
                    self._context.task_contexts.read_ahead(state)
                self._delete_landed_branches(state)
                self._report(state, decisions)
                if self._is_idle() and not self._should_wait(state, decisions):
                    return
                self._messages += self._mailbox.receive(self._seconds_until(decisions.wake_times, now))
        finally:
            # After an error, remote attempts are left to run on, for the next run to re-attach to.
            if not self._backend.remote:
                self._cancel_all()
                self._mailbox.join()

    def activity(self) -> str:
        if self._lander and not self._lander.busy and self._target_test_at:
            return f"waiting for {self._context.target} to pass its tests"
        return self._lander.activity if self._lander else ""

    def record_holds(self) -> None:
        self._recorder.record_holds([*self._holds, *(hold for hook in self._hooks for hold in hook.holds())])

    def _record(self) -> tuple[State, datetime, list[AttemptEnded]]:
        """Apply the messages to the state, in one write."""
        with self._transaction() as transaction:
            messages, self._messages = self._messages, []
            self._record_set_ups(transaction)
            for message in messages:
                self._apply(transaction, message)
            update_stacks(transaction)
            if self._lander and self._lander.return_unfixed_tests(transaction):
                update_stacks(transaction)
            self._stop.look(transaction.now)
            if self._stop.now:
                self._cancel_all()
            self._keep_leases(transaction)
            for hook in self._hooks:
                hook.before_dispatch(transaction)
        beat(self._context.layout, transaction.now)
        return transaction.state, transaction.now, [each for each in messages if isinstance(each, AttemptEnded)]

    def _record_set_ups(self, transaction: Transaction) -> None:
        for attempt in self._running.values():
            task = transaction.state.tasks.get(attempt.spec.task.id)
            if attempt.set_up_at and task and still_held(task, attempt.spec):
                transaction.record_set_up(task, attempt.set_up_at)

    def _apply(self, transaction: Transaction, message: Message) -> None:
        match message:
            case ChecksStarted(attempt):
                apply_checks_started(transaction, attempt.spec)
            case AttemptEnded(attempt, result):
                del self._running[attempt.spec.attempt_id]
                if task := transaction.state.tasks.get(attempt.spec.task.id):
                    record_deliveries(transaction, task, attempt)
                self._recorder.assign_fault(transaction, message)
                apply_result(transaction, attempt.spec, result)
                self._budget.add(message, transaction.now)
                self._report_flakes(transaction, f"The checks of {attempt.spec.task.id}", result.flakes)
                if self._lander and (task := transaction.state.tasks.get(attempt.spec.task.id)):
                    self._lander.health.note_attempt(task, transaction.now)
            case Judged() if self._lander:
                self._recorder.note_verdict(transaction.state, message.verdict)
                self._lander.apply_verdict(transaction, message)
            case BatchFinished() if self._lander:
                self._lander.finish_batch(transaction, message)
                self._report_flakes(transaction, "The integration tests", message.flakes)

    def _report_flakes(self, transaction: Transaction, what: str, failures: Sequence[str]) -> None:
        for failure in failures:
            self.flakes += 1
            transaction.log("flake", note=f"{what} failed, and passed when run again: {failure}")
            self._context.say(f"warning: flaky. {what} failed, and passed when run again: {brief(failure)}")

    def _decide(self, state: State, now: datetime, ended: list[AttemptEnded]) -> Decisions:
        """Let routing learn from the attempts that have ended, and then choose what starts."""
        news = [line for each in ended for line in self._recorder.add(each, now)]
        self._recorder.record_returns(state)
        self._recorder.record_timings()
        for each in ended:
            (self._context.layout.spending / each.attempt.spec.attempt_id).unlink(missing_ok=True)
        if spent := self._budget.reason_to_stop(state, now):
            self._stop.ask(spent)
        decisions = Decisions()
        if not self._stop.reason and not self._target_test_at:
            landing = self._lander.moving(state) if self._lander else set()
            red = self._lander.waiting_for_green(state) if self._lander else set()
            decisions = self._dispatcher.decide(state, now, self._running.values(), landing, red)
        decisions.breaker_news[:0] = news
        return decisions

    def _claim(self, state: State, decisions: Decisions) -> State:
        """Save the starts in one write, and then launch them."""
        if not (decisions.starts or decisions.breaker_news):
            return state
        with self._transaction() as transaction:
            for news in decisions.breaker_news:
                transaction.log("breaker", note=news)
            claimed = [(self._dispatcher.claim(transaction, start), start) for start in decisions.starts]
        for task, start in claimed:
            if task:
                self._launch(attempt_of(self._context, transaction.state, task, start.base, start.reason))
            else:
                decisions.outdated = True
        if decisions.outdated and self._context.target:
            Branches(self._context).delete_unused(transaction.state)
        return transaction.state

    def _launch(self, attempt: Running) -> None:
        for hook in self._hooks:
            hook.extend_spec(attempt.spec)
        with suppress(OSError):  # Here, and so one task at a time: see `Layout.task_dir`.
            self._context.layout.task_dir(attempt.spec.task.id).mkdir(parents=True, exist_ok=True)
        attempt.steering = Steering(attempt.spec.task.answers, self._mailbox.send)
        if self._backend.remote or not attempt.spec.calls_model:
            attempt.steering.close()
        self._running[attempt.spec.attempt_id] = attempt
        self._mailbox.spawn(partial(self._make, attempt))

    def _make(self, attempt: Running) -> None:
        """In the attempt's own thread."""

        def on_stage(stage: Stage) -> None:
            attempt.stage = stage
            if stage in ("working", "checking"):  # A worker's report of the first may never arrive.
                attempt.set_up_at = attempt.set_up_at or self._clock()
            if stage == "checking":
                attempt.submitted = self._backend.submitted(attempt.spec)
                self._mailbox.send(ChecksStarted(attempt))

        result = self._backend.attempt(attempt.spec, attempt.control, on_stage, attempt.steering)
        explain_no_change(self._context, attempt, result)
        self._mailbox.send(AttemptEnded(attempt, result))

    def _delete_landed_branches(self, state: State) -> None:
        done = [task for task in state.tasks.values() if task.head and task.status == "completed"]
        if not (self._lander and done and (len(done) >= _DELETE_AT or (self._is_idle() and not queued(state)))):
            return
        heads = {task.id: task.head for task in done}
        try:
            for each in Branches(self._context).delete(state, done):
                if each.fate == "unlanded":
                    self._context.say(f"Kept {each.branch}: {each.task_id} is completed, but that work has not landed.")
        except SwamrError as error:
            self._context.say(f"warning: {error}; `swamr clean` removes the branches that have landed")
        with self._transaction() as transaction:
            for task in transaction.state.tasks.values():
                if task.status == "completed" and task.head and task.head == heads.get(task.id):
                    transaction.forget_head(task)

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        """Take the lock and read the state. While that is refused, attempts go on and their messages are kept."""
        deadline, said = self._clock() + _PATIENCE, ""
        with ExitStack() as stack:
            while True:
                try:
                    transaction = stack.enter_context(self._context.pipeline._edit())
                    break
                except SwamrError as error:
                    self._stop.look(self._clock())
                    if self._stop.reason or (self._clock() > deadline and not self._mailbox.has_threads()):
                        raise
                    if str(error) != said:
                        self._context.say(f"Paused: {(said := str(error))}")
                    self._messages += self._mailbox.receive(RESCAN_SECONDS)
            self._edits.look(transaction, [attempt.spec.task.id for attempt in self._running.values()])
            yield transaction

    def _keep_leases(self, transaction: Transaction) -> None:
        """Renew ours, steer them, and stop the attempts whose task was skipped, taken over or reported on meanwhile."""
        renew_by = transaction.now + timedelta(seconds=self._context.config.run.lease_seconds * 2 / 3)
        for attempt in self._running.values():
            task = transaction.state.tasks.get(attempt.spec.task.id)
            if not task or not still_held(task, attempt.spec):
                attempt.control.cancel.set()
                continue
            steer(transaction, task, attempt)
            if not task.lease or task.lease.expires_at < renew_by:
                transaction.lease(task, attempt.spec.holder)

    def _report(self, state: State, decisions: Decisions) -> None:
        events = list(self._context.pipeline.events(self._offset))
        self._offset = events[-1].offset if events else self._offset
        for hook in self._hooks:
            hook.after_save(state, events, list(self._running.values()))
        stalled = self._lander.reasons() if self._lander else {}
        self.reasons = decisions.reasons | stalled
        held = {**decisions.held, **(self._lander.held() if self._lander else {})}
        # An outage that the run has given up on is already its reason for ending.
        outage = self._lander.health.outage if self._lander and self._target_test_at else ""
        self._holds = holds(held, self.reasons, outage)
        self.record_holds()
        if not (self._is_idle() and self._should_wait(state, decisions)):
            lines = grouped(stalled)
        elif self._context.options.stay:
            asked = dict.fromkeys(task.id for task in self._context.unfinished(state))
            lines = what_waits(state, asked, self.reasons, self._clock())
        else:
            lines = grouped(self.reasons)
        for line in lines:
            if line not in self._said:
                self._context.say(f"Waiting: {line}")
        # Looking again at a held task leaves the run busy for a pass, which is no reason to say it all again.
        self._said = {*lines} if events else {*lines, *self._said}

    @property
    def _target_test_at(self) -> datetime | None:
        return self._lander.health.test_at if self._lander else None

    def _is_idle(self) -> bool:
        return not self._running and not (self._lander and self._lander.busy)

    def _should_wait(self, state: State, decisions: Decisions) -> bool:
        """With nothing running: is there a reason to stay?"""
        options = self._context.options
        expecting = options.forever or decisions.outdated or any(hook.expects_work for hook in self._hooks)
        expecting |= bool(self._target_test_at)
        expecting |= options.stay and bool(self._context.unfinished(state))
        return not self._stop.reason and (expecting or (options.wait and decisions.will_clear))

    def _seconds_until(self, wake_times: list[datetime], since: datetime) -> float:
        """How long to wait at most. Times before `since`, the start of the last pass, have been dealt with."""
        if self._messages:
            return 0
        times = [*wake_times, self._stop.deadline, self._budget.deadline, self._target_test_at]
        times += [hook.wake_at for hook in self._hooks]
        now = self._clock()
        renewal = self._context.config.run.lease_seconds / 3
        return min([renewal, *((time - now).total_seconds() for time in times if time and time > since)])

    def _cancel_all(self) -> None:
        for attempt in self._running.values():
            attempt.control.cancel.set()
        for hook in self._hooks:
            hook.cancel()
        if self._lander:
            self._lander.cancel()
