"""When the target is tested by itself, and what follows if it fails.

A commit that passed and now fails has not changed, so something outside it has: a database is down, or the network.
That is an outage. Nothing starts or lands during one, and no task is blamed for it.
"""

from collections.abc import Callable
from datetime import datetime, timedelta

from swamr.landing.project import Project
from swamr.pipeline.stacks import failed_its_checks
from swamr.pipeline.state import Task
from swamr.pipeline.transaction import Transaction

_LONGEST_PAUSE = timedelta(seconds=60)


class TargetHealth:
    """`give_up` ends the run with a reason. `patience` is how many seconds it waits out an outage; None is for ever."""

    def __init__(
        self,
        project: Project,
        target: str,
        *,
        patience: float | None,
        say: Callable[[str], None],
        give_up: Callable[[str], None],
    ) -> None:
        self._config, self._clock = project.config, project.pipeline.clock
        self._target, self._patience, self._say, self._give_up = target, patience, say, give_up
        self.test_at: datetime | None = None
        """When the target is to be tested. Until it has been, nothing starts."""
        self.outage = ""
        """While there is one, its cause and the tests' failure."""
        self._must_be_green = False
        self._outage_began: datetime | None = None
        self._suspects: list[tuple[str, str]] = []
        """The tasks and attempts that have failed their checks since anything last passed."""

    def require_green(self) -> None:
        """Test the target before any task starts, and end the run if it fails."""
        self.test_at, self._must_be_green = self._clock(), True

    def note_attempt(self, task: Task, now: datetime) -> None:
        """When QA fails twice running, and has a command that the target once passed, the target is tested again."""
        if failed_its_checks(task):
            self._suspects.append((task.id, task.last_attempt_id))
            if len(self._suspects) > 1 and {*self._config.qa.commands} & {*self._config.integration.commands}:
                self.test_at = self.test_at or now
        elif task.head and not self.test_at:
            self._suspects.clear()

    def note_test(self, transaction: Transaction, failure: str | None, *, is_outage: bool) -> None:
        """Take in the result of a test of the target alone."""
        if failure and self._must_be_green:
            self._give_up(
                f"{self._target} is red before any task: it fails the [integration] commands by itself. "
                f"Fix it, or pass --allow-red if the tasks will. {failure}"
            )
        self._must_be_green, self.test_at = False, None
        if is_outage or self._outage_began:
            self._excuse_suspects(transaction)
        if failure and is_outage:
            self._wait(failure, transaction.now)
        else:
            if self._outage_began and not failure:
                self._say(f"{self._target} passes its tests again.")
            self._outage_began, self.outage = None, ""
        self._suspects.clear()

    def _wait(self, failure: str, now: datetime) -> None:
        cause = f"{self._target} fails the [integration] commands at a commit that passed them before"
        if not self._outage_began:
            self._outage_began, self.outage = now, f"{cause}; something that the tests need may be down. {failure}"
            self._say(f"Waiting: {cause}, so no task is blamed. It is tested again until it passes. {failure}")
        lasted = now - self._outage_began
        self.test_at = now + min(max(lasted, timedelta(seconds=1)), _LONGEST_PAUSE)
        if self._patience is not None:
            end = self._outage_began + timedelta(seconds=self._patience)
            self.test_at = min(self.test_at, end) if now < end else None
            if not self.test_at:
                self._give_up(
                    f"{cause}; something that the tests need may be down. Fix that and run again, or wait longer with "
                    f"--stay or [integration] outage_seconds. {failure}"
                )

    def _excuse_suspects(self, transaction: Transaction) -> None:
        for task_id, attempt_id in self._suspects:
            task = transaction.state.tasks.get(task_id)
            if task and task.last_attempt_id == attempt_id and failed_its_checks(task):
                transaction.restack(task, f"{self._target} was failing the same tests by itself")
