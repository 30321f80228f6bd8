"""The scheduler. Each pass settles what has ended, starts what can start, and saves all that in one write.

Then it waits for a message: from an attempt, the merge queue, a signal, or another process's change to the state.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime, timedelta
from functools import partial

from swamr.attempt.model import AttemptResult, Stage
from swamr.errors import SwamrError
from swamr.landing.lander import Lander
from swamr.pipeline.state import State
from swamr.pipeline.store import Store
from swamr.pipeline.transaction import Transaction
from swamr.runner.budget import RunBudget
from swamr.runner.context import Context
from swamr.runner.dispatch import Decisions, Dispatcher, explain, what_waits
from swamr.runner.hooks import AttemptBackend, RunHook, Running
from swamr.runner.mailbox import RESCAN_SECONDS, Mailbox, Message
from swamr.runner.results import apply_result, still_held
from swamr.runner.stop import Stop

# `git stash` or a half-saved edit makes state.json unusable for a moment. That should not cost a night's run.
_PATIENCE = timedelta(seconds=20)


class Loop:
    def __init__(
        self,
        context: Context,
        *,
        store: Store,
        mailbox: Mailbox,
        stop: Stop,
        dispatcher: Dispatcher,
        backend: AttemptBackend,
        lander: Lander | None,
        budget: RunBudget,
        hooks: Sequence[RunHook],
    ) -> None:
        self._context, self._store, self._mailbox, self._stop = context, store, mailbox, stop
        self._dispatcher, self._backend, self._lander = dispatcher, backend, lander
        self._budget, self._hooks = budget, hooks
        self._running: dict[str, Running] = {}
        self._offset = context.layout.events.stat().st_size if context.layout.events.exists() else 0
        self._said: set[str] = set()
        self.reasons: dict[str, str] = {}
        """Why tasks that are ready, or in the merge queue, do not move."""

    def run(self, resumed: Sequence[Running]) -> None:
        messages: list[Message] = []
        try:
            self._launch(resumed)
            while True:
                transaction, decisions = self._pass(messages)
                state = transaction.state
                self._launch(decisions.starts)
                if self._lander and not self._stop.now:
                    self._lander.start_batch(state, last_chance=not self._running)
                self._report(state, decisions)
                if self._is_idle() and not self._should_wait(state, decisions):
                    return
                messages = self._mailbox.receive(self._seconds_until(decisions.wake_times, transaction.now))
        finally:
            # After an error, remote attempts are left to run on, for the next run to re-attach to.
            if not self._backend.remote:
                self._cancel_all()
                self._mailbox.join()

    def _pass(self, messages: list[Message]) -> tuple[Transaction, Decisions]:
        with ExitStack() as stack:
            transaction = self._begin(stack, messages)
            for message in messages:
                message(transaction)
            self._budget.follow_up(transaction.state)
            self._stop.look(transaction.now)
            if self._stop.now:
                self._cancel_all()
            self._keep_leases(transaction)
            for hook in self._hooks:
                hook.before_dispatch(transaction)
            if (spent := self._budget.reason_to_stop()) and self._context.unfinished(transaction.state):
                self._stop.ask(spent)
            decisions = Decisions()
            if not self._stop.reason and not (self._lander and self._lander.checking_target):
                landing = self._lander.moving(transaction.state) if self._lander else set()
                decisions = self._dispatcher.dispatch(transaction, self._running.values(), landing)
            if self._lander:
                queued = any(task.status == "integrating" for task in transaction.state.tasks.values())
                self._lander.delete_landed_branches(
                    transaction, now=self._is_idle() and not decisions.starts and not queued
                )
        return transaction, decisions

    def _begin(self, stack: ExitStack, messages: list[Message]) -> Transaction:
        """Take the lock and read the state. While that is refused, attempts go on and their messages are kept."""
        clock, said = self._store.clock, ""
        deadline = clock() + _PATIENCE
        while True:
            try:
                return stack.enter_context(self._store.edit(self._context.config))
            except SwamrError as error:
                self._stop.look(clock())
                if self._stop.reason or (clock() > deadline and not self._mailbox.has_threads()):
                    raise
                if str(error) != said:
                    self._context.say(f"Paused: {(said := str(error))}")
                messages += self._mailbox.receive(RESCAN_SECONDS)

    def _keep_leases(self, transaction: Transaction) -> None:
        """Renew ours, and stop the attempts whose task was skipped, taken over or reported on meanwhile."""
        for attempt in self._running.values():
            task = transaction.state.tasks.get(attempt.spec.task.id)
            if not task or not still_held(task, attempt.spec):
                attempt.control.cancel.set()
            elif (
                not task.lease
                or (task.lease.expires_at - transaction.now).total_seconds() < self._lease_seconds * 2 / 3
            ):
                transaction.lease(task, attempt.spec.holder)

    def _launch(self, attempts: Sequence[Running]) -> None:
        for attempt in attempts:
            for hook in self._hooks:
                hook.extend_spec(attempt.spec)
            self._running[attempt.spec.attempt_id] = attempt
            self._mailbox.spawn(partial(self._make, attempt))

    def _make(self, attempt: Running) -> None:
        """In the attempt's own thread."""

        def on_stage(stage: Stage) -> None:
            attempt.stage = stage
            if stage == "checking":
                self._mailbox.send(lambda transaction: self._submit(transaction, attempt))

        result = self._backend.attempt(attempt.spec, attempt.control, on_stage)
        self._mailbox.send(lambda transaction: self._settle(transaction, attempt, result))

    def _submit(self, transaction: Transaction, attempt: Running) -> None:
        task = transaction.state.tasks.get(attempt.spec.task.id)
        if task and still_held(task, attempt.spec) and task.status == "in_progress":
            transaction.submit(task)

    def _settle(self, transaction: Transaction, attempt: Running, result: AttemptResult) -> None:
        del self._running[attempt.spec.attempt_id]
        apply_result(transaction, attempt.spec, result)
        self._budget.add(transaction, attempt, result)

    def _report(self, state: State, decisions: Decisions) -> None:
        events = list(self._store.events(self._offset))
        self._offset = events[-1].offset if events else self._offset
        for hook in self._hooks:
            hook.after_save(state, events, list(self._running.values()))
        stalled = self._lander.reasons() if self._lander else {}
        self.reasons = decisions.reasons | stalled
        if not (self._is_idle() and self._should_wait(state, decisions)):
            lines = explain(stalled)
        elif self._context.options.stay:
            asked = dict.fromkeys(task.id for task in self._context.unfinished(state))
            lines = what_waits(state, asked, self.reasons, self._store.clock())
        else:
            lines = explain(self.reasons)
        for line in lines:
            if line not in self._said:
                self._context.say(f"Waiting: {line}")
        # Looking again at a held task leaves the run busy for a pass, which is no reason to say it all again.
        self._said = {*lines} if events else {*lines, *self._said}

    def _is_idle(self) -> bool:
        return not self._running and not (self._lander and self._lander.busy)

    def _should_wait(self, state: State, decisions: Decisions) -> bool:
        """With nothing running: is there a reason to stay?"""
        options = self._context.options
        expecting = options.forever or any(hook.expects_work for hook in self._hooks)
        expecting |= options.stay and bool(self._context.unfinished(state))
        return not self._stop.reason and (expecting or (options.wait and decisions.will_clear))

    def _seconds_until(self, wake_times: list[datetime], since: datetime) -> float:
        """How long to wait at most. Times before `since`, the start of the last pass, have been dealt with."""
        times = [*wake_times, self._stop.deadline, *(hook.wake_at for hook in self._hooks)]
        now = self._store.clock()
        return min(
            [self._lease_seconds / 3, *((time - now).total_seconds() for time in times if time and time > since)]
        )

    @property
    def _lease_seconds(self) -> float:
        return self._context.config.run.lease_seconds

    def _cancel_all(self) -> None:
        for attempt in self._running.values():
            attempt.control.cancel.set()
        if self._lander:
            self._lander.cancel()
