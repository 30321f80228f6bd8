"""Where an attempt works: in a private clone on a branch of its own, or in place."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from swamr.attempt import guards
from swamr.attempt.commit_hooks import CommitHooks
from swamr.attempt.model import SHELL, AttemptHost, AttemptSpec
from swamr.attempt.preparation import Preparation, Shell, git_ceilings
from swamr.attempt.prompt import PATCHES
from swamr.errors import listed
from swamr.layout import Layout
from swamr.pipeline.checkout_flags import head_of, in_checkout
from swamr.pipeline.picking import headline
from swamr.pipeline.state import Flag
from swamr.workspace.commit_rules import hook_commands
from swamr.workspace.ignored import IgnoredFiles, SetAside
from swamr.workspace.leftovers import remove_leftovers
from swamr.workspace.messages import squash_message, without_records
from swamr.workspace.repository import Repository
from swamr.workspace.work import Snapshot, Work


@dataclass(frozen=True)
class Changes:
    """What an attempt left. `files` is None where there is no git to tell, and `violation` is feedback."""

    files: list[str] | None
    head: str | None = None
    violation: str | None = None
    untouched: bool = False
    """This attempt is known to have changed nothing, whatever earlier ones did."""
    flags: list[Flag] = field(default_factory=list)
    message: str | None = None
    """The commit message, once the hooks have passed it."""


class Workdir(Protocol):
    path: Path
    conflicts: list[str]
    preparation: Preparation | None

    def environment(self, *, for_agent: bool) -> dict[str, str]:
        """The variables that keep git to this folder."""

    def prepare(self, shell: Shell) -> str | None:
        """Install and set up, and return the failure. What that makes is no part of the work."""

    def collect(self) -> Changes:
        """Take stock of the work, and commit it if there is a branch."""

    def check(self, changes: Changes, run_checks: Callable[[], str | None]) -> str | None:
        """Run the checks on the collected work, and return their failure."""

    def run_hooks(self, changes: Changes, shell: Shell, message: str) -> Changes:
        """The work as the repository's commit hooks leave it. A complaint of theirs is its `violation`."""

    def diff(self, changes: Changes) -> str:
        """The work, for a reviewer to read."""


@contextmanager
def open_workdir(spec: AttemptSpec, host: AttemptHost) -> Iterator[Workdir]:
    if not (spec.branch and host.repository and host.workspaces):
        yield _InPlaceDir(spec, host)
        return
    task_dir = Path(spec.task_dir or host.layout.task_dir(spec.task.id))
    host.layout.keep_git_out_of_tasks()
    work = host.workspaces.open(
        spec.slot,
        spec.branch,
        spec.base,
        patches=task_dir / ".agent" / PATCHES,
        old_base=spec.task.base,
        target=spec.task.target,
        shared=spec.executor == SHELL,
    )
    workdir = _CloneDir(spec, host.repository, work, task_dir, host.layout)
    try:
        yield workdir
    finally:
        try:
            work.close()
        finally:
            if workdir.preparation:
                workdir.preparation.tear_down()


class _CloneDir:
    def __init__(self, spec: AttemptSpec, repository: Repository, work: Work, task_dir: Path, layout: Layout) -> None:
        self._spec, self._repository, self._work = spec, repository, work
        self._task_dir, self._layout = task_dir, layout
        self.path = work.path / spec.subfolder
        self.path.mkdir(parents=True, exist_ok=True)
        self.conflicts = self._in_project(work.conflicts)
        self.preparation: Preparation | None = None
        self._ignored: IgnoredFiles | None = None
        self._snapshot: Snapshot | None = None
        self._set_aside, self._saved_in = SetAside(), task_dir / ".agent" / PATCHES / "ignored"

    def environment(self, *, for_agent: bool) -> dict[str, str]:
        if self._spec.executor == SHELL:
            return {}
        folders = self._work.path, self._task_dir.resolve()
        if not for_agent:  # The user's own commands may look for the checkout from SWAMR_DIR.
            return git_ceilings(*folders)
        return (
            git_ceilings(*folders, *{self._layout.dir, self._layout.home})
            | self._work.workspace.clone.agent_git.environment()
        )

    def prepare(self, shell: Shell) -> str | None:
        self.preparation = Preparation(self._work.workspace, shell)
        changes_files = self._spec.workspace.setup or self._work.workspace.rules.stays_warm
        with self._work.preparing() if changes_files else nullcontext():
            failure = self.preparation.prepare()
        # What a Run command builds is there for its Verify to look at.
        self._ignored = IgnoredFiles(self._work.workspace) if self._spec.calls_model else None
        return failure

    def check(self, changes: Changes, run_checks: Callable[[], str | None]) -> str | None:
        assert self.preparation and changes.head
        self._work.show_commit(changes.head)
        # A task that has failed before has had its rebuild, which for a large project costs minutes.
        may_rebuild = not self._spec.task.qa_feedback
        failure = self.preparation.check(run_checks, may_rebuild=may_rebuild, ignored=self._set_aside)
        return failure and failure + guards.ignored_files(self._set_aside, self._saved_in)

    def collect(self) -> Changes:
        task = self._spec.task
        snapshot = self._work.commit(f"{task.id}, attempt {task.attempts}: {headline(task.description, 60)}")
        if self.preparation:
            self.preparation.warnings += map(_printable_name, snapshot.warnings)
        if self._ignored:
            self._set_aside = self._ignored.set_aside(self._saved_in)
        return self._judge(snapshot)

    def run_hooks(self, changes: Changes, shell: Shell, message: str) -> Changes:
        spec, repository = self._spec, self._repository
        assert self._snapshot
        message = squash_message(spec.task.id, spec.attempt_id, message)
        message = repository.signed_off(message) if spec.commits.signoff else message
        hooks = CommitHooks(
            hook_commands(repository), self._work, shell, spec.qa.timeout_seconds, self._snapshot, message
        )
        complaint = hooks.run()
        if hooks.snapshot.head != changes.head:
            changes = self._judge(hooks.snapshot)
        violation = complaint or changes.violation
        return replace(changes, violation=violation, message=None if violation else without_records(hooks.message))

    def _judge(self, snapshot: Snapshot) -> Changes:
        spec, task, self._snapshot = self._spec, self._spec.task, snapshot
        if task.merges:  # What it only brings in from the other side is not the task's work, nor for a guard to judge.
            spec = spec.model_copy(update={"base": self._repository.begin_merge(spec.base, task.merges)})
            raw_diff = self._repository.git("diff-tree", "-r", "-z", spec.base, snapshot.head, "--")
            files = self._repository.changed(spec.base, snapshot.head)
            snapshot = replace(snapshot, files=tuple(files), raw_diff=raw_diff)
        files = self._in_project(snapshot.files) or (task.files if task.merges else [])
        unresolved = self._in_project(snapshot.unresolved)
        violation = (
            guards.conflicts(spec, self.conflicts, unresolved)
            or guards.submodules(snapshot)
            or guards.config(spec, snapshot.files)
            or guards.plan_commands(spec, self._repository, snapshot)
            or guards.tests_written_first(spec, self._repository, snapshot)
            or guards.scope(spec, files)
        )
        untouched = not files or (bool(task.output_files) and self._work.is_as_given(snapshot.head))
        flags = guards.flags_of(spec, self._repository, snapshot, self._set_aside)
        return Changes(files, snapshot.head, violation, untouched, flags)

    def diff(self, changes: Changes) -> str:
        return self._repository.diff(self._spec.base, changes.head or self._spec.base)

    def _in_project(self, paths: Iterable[str]) -> list[str]:
        return [_printable_name(os.path.relpath(f"/{path}", f"/{self._spec.subfolder}")) for path in paths]


@dataclass
class _InPlaceDir:
    """The user's own folder. Nothing is committed; git, if it is there, only lists the files to compare."""

    spec: AttemptSpec
    host: AttemptHost
    conflicts: list[str] = field(default_factory=list)
    preparation: Preparation | None = None

    def __post_init__(self) -> None:
        self.path = self.host.root
        self._before, self._start = self._stamps(), head_of(self.path)

    def environment(self, *, for_agent: bool) -> dict[str, str]:
        return {}

    def prepare(self, shell: Shell) -> str | None:
        return None

    def check(self, changes: Changes, run_checks: Callable[[], str | None]) -> str | None:
        return run_checks()

    def run_hooks(self, changes: Changes, shell: Shell, message: str) -> Changes:
        return changes

    def collect(self) -> Changes:
        if not self.host.repository:
            return Changes(None)
        after, root = self._stamps(), self.host.repository.root
        for name in remove_leftovers(
            root, (str(path.relative_to(root)) for path in after.keys() - self._before.keys())
        ):
            del after[root / name]
        changed = {path for path, _ in self._before.items() ^ after.items()}
        names = (_printable_name(os.path.relpath(path, self.path)) for path in changed)
        files = {*self.spec.task.output_files, *names}
        found = in_checkout(self.spec.task, self.path, self.spec.qa, self._start, is_its_own=files.__contains__)
        return Changes(sorted(files), untouched=not changed, flags=found or [])

    def diff(self, changes: Changes) -> str:
        return f"The work was done in place, so there is no diff. Read the files: {listed(changes.files or [], 200)}"

    def _stamps(self) -> dict[Path, tuple[int, int]]:
        stamps = {}
        if repository := self.host.repository:
            for name in repository.git.fields("ls-files", "-z", "--cached", "--others", "--exclude-standard"):
                path = repository.root / name
                if path != self.host.layout.state:
                    with suppress(FileNotFoundError, NotADirectoryError):
                        status = path.lstat()
                        stamps[path] = status.st_mtime_ns, status.st_size
        return stamps


def _printable_name(path: str) -> str:
    """A file's name need not be valid Unicode, but state.json must be."""
    return os.fsencode(path).decode(errors="replace")
