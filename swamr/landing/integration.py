"""Running the integration commands in the merge queue's workspace."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from swamr.attempt.preparation import Preparation, Shell
from swamr.landing.project import Project
from swamr.outcome import Step
from swamr.pipeline.state import State
from swamr.processes import Control
from swamr.workspace.pool import INTEGRATION, WorkspacePool


class WithdrawnError(Exception):
    """The batch is no longer wanted as it is."""


class IntegrationTests:
    """The merge queue's `Check`."""

    def __init__(
        self,
        project: Project,
        workspaces: WorkspacePool,
        say: Callable[[str], None],
        note_timings: Callable[[Mapping[Step, float]], None],
    ) -> None:
        self._project, self._workspaces, self._say, self._note_timings = project, workspaces, say, note_timings
        self.begin_batch()

    def begin_batch(self, is_wanted: Callable[[State], bool] = lambda state: True) -> None:
        """`is_wanted` is asked after each test, since the scheduler may not have seen a `swamr skip` yet."""
        self._is_wanted = is_wanted
        self._control = Control(records=self._project.layout.processes)
        self._has_failed = False  # Bisecting a batch does not rebuild the workspace again.

    def is_cancelled(self) -> bool:
        return self._control.cancel.is_set()

    def cancel(self) -> None:
        self._control.cancel.set()

    def __call__(self, _: Path, further: Mapping[str, str]) -> str | None:
        layout, settings, control = self._project.layout, self._project.config.integration, self._control
        workspace, log = self._workspaces.workspace(INTEGRATION), layout.local / "integration" / f"{time.time_ns()}.log"

        def run_tests(shell: Shell) -> str | None:
            began = time.monotonic()
            failure = shell.check(settings.commands, settings.timeout_seconds)
            if settings.commands and not failure:
                self._note_timings({"integration": time.monotonic() - began})
            for command, task_id in further.items():
                if not failure and command not in settings.commands:
                    as_task = replace(shell, env=shell.env | {"SWAMR_TASK_ID": task_id})
                    failure = as_task.check([command], self._project.config.qa.timeout_seconds)
            return failure

        with self._project.control_in(workspace, control) as inside:
            shell = Shell.without_task(layout, workspace, INTEGRATION, log, inside)
            preparation, tests = Preparation(workspace, shell), partial(run_tests, shell)
            try:
                failure = preparation.prepare() or preparation.check(tests, may_rebuild=not self._has_failed)
            finally:
                preparation.tear_down()
        self._note_timings(preparation.timings)
        self._has_failed |= bool(failure)
        for warning in preparation.warnings:
            self._say(f"warning: {warning}")
        if not (failure or preparation.warnings) or control.cancel.is_set():
            log.unlink(missing_ok=True)
        if control.cancel.is_set() or not self._is_wanted(self._project.pipeline.state()):
            raise WithdrawnError
        return failure
