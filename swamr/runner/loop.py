"""The scheduler. Each pass settles what has ended, starts what can start, and saves all that in one write.

Then it waits for a message: from an attempt, the merge queue, a signal, or another process's change to the state.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime, timedelta
from functools import partial

from swamr.attempt.model import Result, Stage
from swamr.errors import SwamrError
from swamr.landing.lander import Lander
from swamr.pipeline.state import State
from swamr.pipeline.store import Store
from swamr.pipeline.transaction import Change
from swamr.runner.budget import Accounts
from swamr.runner.context import Context
from swamr.runner.dispatch import Dispatch, Dispatcher, explain, what_waits
from swamr.runner.hooks import Companion, Placement, Running
from swamr.runner.mailbox import RESCAN_SECONDS, Mailbox, Message
from swamr.runner.results import settle_result, still_held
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
        placement: Placement,
        lander: Lander | None,
        accounts: Accounts,
        companions: Sequence[Companion],
    ) -> None:
        self._context, self._store, self._mailbox, self._stop = context, store, mailbox, stop
        self._dispatcher, self._placement, self._lander = dispatcher, placement, lander
        self._accounts, self._companions = accounts, companions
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
                change, plan = self._pass(messages)
                state = change.state
                self._launch(plan.starts)
                if self._lander and not self._stop.now:
                    self._lander.offer(state, last_chance=not self._running)
                self._report(state, plan)
                if self._is_idle() and not self._should_wait(state, plan):
                    return
                messages = self._mailbox.receive(self._seconds_until(plan.wake_times, change.now))
        finally:
            # After an error, remote attempts are left to run on, for the next run to re-attach to.
            if not self._placement.remote:
                self._cancel_all()
                self._mailbox.join()

    def _pass(self, messages: list[Message]) -> tuple[Change, Dispatch]:
        with ExitStack() as stack:
            change = self._begin(stack, messages)
            for message in messages:
                message(change)
            self._accounts.follow_up(change.state)
            self._stop.look(change.now)
            if self._stop.now:
                self._cancel_all()
            self._keep_leases(change)
            for companion in self._companions:
                companion.before(change)
            if (spent := self._accounts.reason_to_stop()) and self._context.unfinished(change.state):
                self._stop.ask(spent)
            plan = Dispatch()
            if not self._stop.reason and not (self._lander and self._lander.vetting):
                landing = self._lander.moving(change.state) if self._lander else set()
                plan = self._dispatcher.dispatch(change, self._running.values(), landing)
            if self._lander:
                queued = any(task.status == "integrating" for task in change.state.tasks.values())
                self._lander.sweep(change, now=self._is_idle() and not plan.starts and not queued)
        return change, plan

    def _begin(self, stack: ExitStack, messages: list[Message]) -> Change:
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

    def _keep_leases(self, change: Change) -> None:
        """Renew ours, and stop the attempts whose task was skipped, taken over or reported on meanwhile."""
        for attempt in self._running.values():
            task = change.state.tasks.get(attempt.spec.task.id)
            if not task or not still_held(task, attempt.spec):
                attempt.control.cancel.set()
            elif not task.lease or (task.lease.expires_at - change.now).total_seconds() < self._lease_seconds * 2 / 3:
                change.lease(task, attempt.spec.holder)

    def _launch(self, attempts: Sequence[Running]) -> None:
        for attempt in attempts:
            for companion in self._companions:
                companion.prepare(attempt.spec)
            self._running[attempt.spec.attempt_id] = attempt
            self._mailbox.spawn(partial(self._make, attempt))

    def _make(self, attempt: Running) -> None:
        """In the attempt's own thread."""

        def on_stage(stage: Stage) -> None:
            attempt.stage = stage
            if stage == "checking":
                self._mailbox.send(lambda change: self._submit(change, attempt))

        result = self._placement.attempt(attempt.spec, attempt.control, on_stage)
        self._mailbox.send(lambda change: self._settle(change, attempt, result))

    def _submit(self, change: Change, attempt: Running) -> None:
        task = change.state.tasks.get(attempt.spec.task.id)
        if task and still_held(task, attempt.spec) and task.status == "in_progress":
            change.submit(task)

    def _settle(self, change: Change, attempt: Running, result: Result) -> None:
        del self._running[attempt.spec.attempt_id]
        settle_result(change, attempt.spec, result)
        self._accounts.add(change, attempt, result)

    def _report(self, state: State, plan: Dispatch) -> None:
        events = list(self._store.events(self._offset))
        self._offset = events[-1].offset if events else self._offset
        for companion in self._companions:
            companion.after(state, events, list(self._running.values()))
        stalled = self._lander.reasons() if self._lander else {}
        self.reasons = plan.reasons | stalled
        if not (self._is_idle() and self._should_wait(state, plan)):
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

    def _should_wait(self, state: State, plan: Dispatch) -> bool:
        """With nothing running: is there a reason to stay?"""
        options = self._context.options
        expecting = options.forever or any(companion.expects_work for companion in self._companions)
        expecting |= options.stay and bool(self._context.unfinished(state))
        return not self._stop.reason and (expecting or (options.wait and plan.will_clear))

    def _seconds_until(self, wake_times: list[datetime], since: datetime) -> float:
        """How long to wait at most. Times before `since`, the start of the last pass, have been dealt with."""
        times = [*wake_times, self._stop.deadline, *(companion.wake_at for companion in self._companions)]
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
