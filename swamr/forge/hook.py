"""`swamr run --pr`: when to bring the forge up to date, and when the run may end.

Each `sync` has a thread, so no request holds up the loop or the state's lock. One is due when a task's status has
changed, when `poll_seconds` have passed, and after a failure, with a pause that grows.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from swamr.attempt.model import AttemptSpec
from swamr.errors import SwamrError
from swamr.forge.connect import connect
from swamr.forge.errors import TokenError, UnavailableError
from swamr.forge.per_plan import PerPlan
from swamr.forge.per_task import PerTask
from swamr.forge.publisher import Publisher
from swamr.forge.remote import Remote
from swamr.pipeline.events import Event
from swamr.pipeline.state import UNDER_WAY, State, Task
from swamr.pipeline.transaction import Transaction
from swamr.processes import FORGE_TOKEN, Control
from swamr.routing.history import Hold
from swamr.runner.context import Context
from swamr.runner.hooks import RunHook, Running
from swamr.runner.stop import Stop

# While tasks land in quick succession, they are pushed together.
_GAP_SECONDS = 5
_LONGEST_PAUSE_SECONDS = 300


@dataclass
class _Trouble:
    error: SwamrError
    since: datetime
    retry_at: datetime
    count: int


class PullRequests(RunHook):
    _publisher: Publisher

    def __init__(self, context: Context, stop: Stop, wake: Callable[[], None]) -> None:
        self._context, self._stop, self._wake, self._clock = context, stop, wake, context.pipeline.clock
        self._settings, self._forge = context.config.forge, connect(context)
        self.waits_will_clear = self._settings.per == "task"  # The plan's tasks wait for a conflict, which may stay.
        self._control = Control(records=context.layout.processes)
        self._thread: threading.Thread | None = None
        self._is_syncing = False
        self._crash: BaseException | None = None
        self._trouble: _Trouble | None = None
        self._synced: object = None
        """How the tasks stood when the last `sync` began."""
        self._synced_at = self._clock()
        self._has_ended = threading.Event()

    def begin(self) -> None:
        context = self._context
        remote = Remote(context.require_repository(), self._settings.remote, self._forge.location, self._control)
        self._publisher = (PerPlan if self._settings.per == "plan" else PerTask)(context, self._forge, remote)
        context.target = self._publisher.prepare()
        # It is not removed, as an agent program or a check may have its own use for it.
        name, sandbox = self._forge.location.token_name, context.sandbox
        if name != FORGE_TOKEN and (not sandbox or sandbox.passes(name)):
            context.say(
                f"warning: agents and checks inherit {name}, and could push or merge with it; "
                f"to keep the token from them, move it to {FORGE_TOKEN}"
            )
        self._sync()

    def holds(self) -> list[Hold]:
        """Losing a race to push is no trouble to report."""
        error = self._trouble and self._trouble.error
        return [Hold("forge", str(error), [])] if error and getattr(error, "seconds", None) != 0 else []

    def before_dispatch(self, transaction: Transaction) -> None:
        # Looked at under the lock, so that the state of this pass has all that a finished `sync` wrote.
        self._is_syncing = bool(self._thread and not self._has_ended.is_set())
        if self._crash:
            raise self._crash
        self._publisher.before_dispatch(transaction)

    def blocked_reason(self, task: Task) -> str | None:
        return self._publisher.blocked_reason(task, can_sync=self._is_syncing or not self._trouble)

    def extend_spec(self, spec: AttemptSpec) -> None:
        """A task with a pull request of its own never meets the merge queue, so QA does that testing too."""
        if self._settings.per == "task" and not spec.task.parent:
            commands = dict.fromkeys([*spec.qa.commands, *self._context.config.integration.commands])
            spec.qa = spec.qa.model_copy(update={"commands": list(commands)})

    def after_save(self, state: State, events: Sequence[Event], running: Sequence[Running]) -> None:
        self.expects_work, self.wake_at = True, None
        if self._is_syncing or self._stop.now:
            return
        now, is_behind, trouble = self._clock(), _standing(state) != self._synced, self._trouble
        if trouble:
            self.wake_at, self.expects_work = trouble.retry_at, self._is_worth_waiting(trouble)
        else:
            is_busy = any(task.status in UNDER_WAY for task in state.tasks.values())
            pause = (
                min(_GAP_SECONDS * is_busy, self._settings.poll_seconds) if is_behind else self._settings.poll_seconds
            )
            self.wake_at = self._synced_at + timedelta(seconds=pause)
            self.expects_work = is_behind or (self._context.options.stay and self._publisher.is_open(state))
        # A run that would end now must not begin a `sync`, or with a short `poll_seconds` it never would.
        if self.wake_at <= now and (self.expects_work or running or self._context.options.stay):
            self.expects_work = True
            self._has_ended.clear()
            self._thread = threading.Thread(target=self._sync_in_thread, daemon=True)
            self._thread.start()

    def _is_worth_waiting(self, trouble: _Trouble) -> bool:
        options, error = self._context.options, trouble.error
        if isinstance(error, TokenError):
            return False
        if options.stay or not isinstance(error, UnavailableError):
            return options.stay
        if error.seconds == 0 and trouble.count < 5:
            return True
        patience = timedelta(seconds=self._context.config.integration.outage_seconds)
        return options.wait and (bool(error.seconds) or trouble.retry_at <= trouble.since + patience)

    def conclusion(self) -> tuple[list[str], bool]:
        """A run that was asked to stop, or that failed to reach the forge a while ago, has one more try."""
        if self._thread and not self._stop.now:
            self._thread.join()
        is_limited = self._trouble and getattr(self._trouble.error, "seconds", None)
        is_behind = _standing(self._context.pipeline.state()) != self._synced
        if not (self._stop.now or is_limited) and (self._trouble or is_behind):
            self._sync()
        lines, is_done = self._publisher.conclusion(self._context.pipeline.state())
        if self._trouble and not self._stop.now:
            return [*lines, f"The forge is not up to date: {self._trouble.error}"], False
        return lines, is_done

    def after_commit(self) -> None:
        if not (self._stop.now or self._trouble):
            self._sync()

    def cancel(self) -> None:
        if self._stop.now:
            self._control.cancel.set()

    def close(self, summary: str, *, crashed: bool) -> None:
        if crashed:
            self._control.cancel.set()
        if self._thread:
            self._thread.join(2)  # A request may hang. Whatever the thread leaves undone, the next run does.

    def _sync_in_thread(self) -> None:
        try:
            self._sync()
        except BaseException as error:
            self._crash = error
        finally:
            self._has_ended.set()
            self._wake()

    def _sync(self) -> None:
        standing = _standing(self._context.pipeline.state())
        try:
            with self._forge.client.connection():
                self._publisher.sync()
        except SwamrError as error:
            self._note_trouble(error)
        else:
            if self._trouble and getattr(self._trouble.error, "seconds", None) != 0:
                self._context.say(f"{self._forge.location.host} is up to date again.")
            self._trouble, self._synced = None, standing
        self._synced_at = self._clock()
        if self._publisher.reason_to_stop:
            self._stop.ask(self._publisher.reason_to_stop)

    def _note_trouble(self, error: SwamrError) -> None:
        now, before = self._clock(), self._trouble
        count, seconds = before.count + 1 if before else 1, getattr(error, "seconds", None)
        pause = self._settings.poll_seconds
        if isinstance(error, UnavailableError):
            pause = min(min(pause, 1) * 2 ** min(count - 1, 20), _LONGEST_PAUSE_SECONDS)
        pause = _LONGEST_PAUSE_SECONDS if isinstance(error, TokenError) else max(pause, seconds or 0)
        self._trouble = _Trouble(error, before.since if before else now, now + timedelta(seconds=pause), count)
        if seconds != 0 and not self._stop.now and str(error) != str(before and before.error):
            until = f", until {self._trouble.retry_at.astimezone():%H:%M:%S}" if seconds else ""
            self._context.say(f"warning: {error}{until}. Work goes on here, and is pushed later.")


def _standing(state: State) -> object:
    return [
        (task.id, task.status, task.attempts, task.blocked_on, task.pull_request and task.pull_request.mark)
        for task in state.tasks.values()
    ]
