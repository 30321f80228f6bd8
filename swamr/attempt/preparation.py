"""Getting a workspace ready, and clearing up after its use: for an attempt, and for the merge queue's tests alike."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from swamr.layout import Layout
from swamr.outcome import Step
from swamr.pipeline.qa import first_failure
from swamr.processes import Cancel, Control, Log, inherited_environment
from swamr.workspace.ignored import SetAside
from swamr.workspace.workspace import Workspace


class _InstallError(Exception):
    """Its message is the failure."""


@dataclass(frozen=True)
class Shell:
    """Runs the user's commands in one folder. `env` is added to ours."""

    folder: Path
    log: Path
    control: Control
    env: dict[str, str] = field(default_factory=dict)

    @classmethod
    def without_task(cls, layout: Layout, workspace: Workspace, slot: int, log: Path, control: Control) -> "Shell":
        folder = workspace.path / workspace.rules.subfolder
        env = {**layout.variables, "SWAMR_SLOT": str(slot), "SWAMR_WORKTREE": str(folder)}
        return cls(folder, log, control, env | git_ceilings(workspace.path))

    def __call__(self, commands: list[str], timeout: float) -> str | None:
        """Describe the first command that fails."""
        if not commands:
            return None
        self.folder.mkdir(parents=True, exist_ok=True)
        env = inherited_environment() | self.env
        return first_failure(commands, cwd=self.folder, log=self.log, timeout=timeout, env=env, control=self.control)

    def check(self, commands: list[str], timeout: float) -> str | None:
        """The same for QA and integration commands, which the sandbox may keep off the network."""
        return replace(self, control=self.control.for_checks())(commands, timeout)


def git_ceilings(*folders: Path) -> dict[str, str]:
    """The variable that keeps git, when it is started in one of these folders, from finding a repository above it."""
    inherited = os.environ.get("GIT_CEILING_DIRECTORIES")
    return {"GIT_CEILING_DIRECTORIES": os.pathsep.join(filter(None, [*(str(f.parent) for f in folders), inherited]))}


class Preparation:
    """A warm workspace that fails is rebuilt once, so that nobody is blamed for what an earlier use left in it."""

    def __init__(self, workspace: Workspace, shell: Shell) -> None:
        self._workspace, self._config, self._shell = workspace, workspace.rules.config, shell
        self._is_set_up = False
        self.setup_seconds = 0.0
        self.timings: dict[Step, float] = {}
        """How long the install and the set-up took when they last passed."""
        self.warnings: list[str] = []

    def prepare(self) -> str | None:
        """Install if need be, and set up. Return the failure."""
        failure = self.install() or self._set_up()
        return self._rebuild() if failure and self._workspace.is_warm and not self._stopped else failure

    def install(self) -> str | None:
        if not self._workspace.needs_install():
            return None
        began = time.monotonic()
        try:
            with self._workspace.installing():
                if failure := self._shell(self._config.install, self._config.timeout_seconds):
                    raise _InstallError(failure)
        except _InstallError as error:
            return str(error)
        self.timings["install"] = time.monotonic() - began
        return None

    def check(
        self, run_checks: Callable[[], str | None], *, may_rebuild: bool = True, ignored: SetAside | None = None
    ) -> str | None:
        """Run checks on committed work, which may have changed what is to be installed. Return the failure."""
        failure, ignored = None, ignored or SetAside()
        if damaged := self._workspace.damaged():
            self._note(
                f"{damaged} is not as `install` left it, so that runs again; if it may change, list it in `keep`"
            )
        if ignored.changed:
            self._note(f"{ignored.changed[0]} has changed and cannot land, so the workspace is set up again")
        if is_fresh := bool(damaged or ignored.changed or self._workspace.needs_install()):
            failure = self._prepare_again()
        failure = failure or run_checks()
        if failure and ignored.made and self._config.setup and not (is_fresh or self._stopped):
            self._note("the set-up runs again, in case it makes the ignored files that were set aside")
            failure = self._prepare_again() or run_checks()
        if failure and may_rebuild and not self._stopped and self._workspace.is_warm and self._config.keep:
            return self._rebuild() or run_checks()
        return failure

    def tear_down(self) -> None:
        """This runs also when the attempt has been stopped, and its failure fails nothing."""
        if self._is_set_up:
            self._is_set_up = False
            shell = replace(self._shell, control=replace(self._shell.control, cancel=Cancel()))
            try:
                failure = shell(self._config.teardown, self._config.timeout_seconds)
            except OSError as error:
                failure = str(error)
            self.warnings += [f"the teardown failed: {failure}"] if failure else []

    @property
    def _stopped(self) -> bool:
        return self._shell.control.cancel.is_set()

    def _prepare_again(self) -> str | None:
        self.tear_down()
        self._workspace.reset(self._workspace.position)
        return self.prepare()

    def _set_up(self) -> str | None:
        began, self._is_set_up = time.monotonic(), True
        failure = self._shell(self._config.setup, self._config.timeout_seconds)
        self.setup_seconds += (took := time.monotonic() - began)
        if self._config.setup and not failure:
            self.timings["setup"] = took
        return failure

    def _note(self, text: str) -> None:
        with Log(self._shell.log) as log:
            log.write(f"[swamr] {text}\n")

    def _rebuild(self) -> str | None:
        self._note("this workspace has been used before, so it is rebuilt in case that is the cause")
        self.tear_down()
        self._workspace.rebuild()
        return self.install() or self._set_up()
