"""Where other features join the loop: as a hook, or as the backend that makes the attempts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from swamr.agents.steering import Steering
from swamr.attempt.model import AttemptHost, AttemptResult, AttemptSpec, Stage
from swamr.attempt.run import run_attempt
from swamr.pipeline.events import Event
from swamr.pipeline.state import State, Task
from swamr.pipeline.transaction import Transaction
from swamr.processes import Control
from swamr.routing.history import Hold


@dataclass
class Running:
    """An attempt that has a slot."""

    spec: AttemptSpec
    started: datetime
    control: Control
    reason: str = ""
    """Why it went to its executor."""
    stage: Stage = "working"
    set_up_at: datetime | None = None
    """When its set-up ended."""
    submitted: str | None = None
    """The commit of its work, once that is in QA."""
    steering: Steering = field(default_factory=Steering)


class RunHook:
    """Takes part in each pass of the loop: a source of tasks, the board, a view. Override what you need."""

    watched: Sequence[Path] = ()
    """Folders in which a change wakes the loop."""
    private: Sequence[Path] = ()
    """Paths of its own, which are never included in a task's commit."""
    wake_at: datetime | None = None
    waits_will_clear = True
    """Whether a `blocked_reason` ends by itself, so that a run with nothing else to do should wait for that."""
    expects_work = False
    """Keeps a run that has nothing to do from ending."""

    def activity(self) -> str:
        """What it is busy with, if anything, for the terminal's display. This is called from another thread."""
        return ""

    def holds(self) -> list[Hold]:
        """What keeps it from its part, for `status` and the dashboard to show."""
        return []

    def begin(self) -> None:
        """Once the run has the project, and before it repairs or starts anything."""

    def before_dispatch(self, transaction: Transaction) -> None:
        """After results are applied and before anything starts. This is under the lock: call no git or database."""

    def blocked_reason(self, task: Task) -> str | None:
        """Why a ready task must wait, as words that follow its id."""
        return None

    def extend_spec(self, spec: AttemptSpec) -> None:
        """Add to a spec, once its start is saved."""

    def after_save(self, state: State, events: Sequence[Event], running: Sequence[Running]) -> None:
        """Once the pass is saved. `events` are all that are new, whichever process made them."""

    def cancel(self) -> None:
        """Stop whatever the hook has started: the run is ending."""

    def conclusion(self) -> tuple[list[str], bool]:
        """After the last pass: lines for the run's summary, and whether the hook has done its part."""
        return [], True

    def close(self, summary: str, *, crashed: bool) -> None:
        """The run has ended. If it `crashed`, the summary is the error."""

    def after_commit(self) -> None:
        """The run has ended, and has committed the state to the target."""


class LocalBackend(RunHook):
    """Makes attempts on this machine. Another backend overrides `attempt`."""

    remote = False
    """Remote attempts outlive the runner: after a crash, `attempt` is called again for each, and must re-attach."""

    def __init__(self, host: AttemptHost) -> None:
        self.host = host

    def attempt(
        self, spec: AttemptSpec, control: Control, on_stage: Callable[[Stage], None], steering: Steering
    ) -> AttemptResult:
        """Block until the attempt has ended, and its branch is in our repository. Each call has a thread of its own."""
        return run_attempt(spec, self.host, control, on_stage, steering)

    def submitted(self, spec: AttemptSpec) -> str | None:
        """The commit of an attempt's work in QA, if our repository has it. Asked at each stage "checking"."""
        return self.host.repository.tip(spec.branch) if self.host.repository and spec.branch else None
