"""Where an attempt works: in a worktree on a branch of its own, or in place."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from swamr.agents.registry import Executor
from swamr.attempt.model import AttemptSpec
from swamr.errors import listed
from swamr.layout import Layout
from swamr.pipeline.picking import headline
from swamr.scopes import covers
from swamr.workspace.pool import WorktreePool
from swamr.workspace.repository import Repository
from swamr.workspace.worktree import Worktree


@dataclass(frozen=True)
class AttemptHost:
    """What the machine that makes an attempt supplies. None of it travels."""

    layout: Layout
    root: Path
    executors: dict[str, Executor]
    trust: bool = False
    repository: Repository | None = None
    worktrees: WorktreePool | None = None


@dataclass(frozen=True)
class Changes:
    """What an attempt left. `files` is None where there is no git to tell, and `violation` is feedback."""

    files: list[str] | None
    head: str | None = None
    violation: str | None = None


class Workdir(Protocol):
    path: Path
    conflicts: list[str]

    def preparing(self) -> AbstractContextManager[None]:
        """What is made within this block is set-up's, and no part of the work."""

    def collect(self) -> Changes:
        """Take stock of the work, and commit it if there is a branch."""

    def diff(self, changes: Changes) -> str:
        """The work, for a reviewer to read."""


@contextmanager
def open_workdir(spec: AttemptSpec, host: AttemptHost) -> Iterator[Workdir]:
    if not (spec.branch and host.repository and host.worktrees):
        yield _InPlaceDir(spec, host)
        return
    if spec.task.offered and not host.repository.tip(spec.branch):
        host.repository.git("update-ref", f"refs/heads/{spec.branch}", spec.task.offered, "")
    worktree = host.worktrees.open(spec.slot, spec.branch, spec.base, spec.task.base)
    try:
        yield _WorktreeDir(spec, host.repository, worktree)
    finally:
        worktree.close()


class _WorktreeDir:
    def __init__(self, spec: AttemptSpec, repository: Repository, worktree: Worktree) -> None:
        self._spec, self._repository, self._worktree = spec, repository, worktree
        self.path = worktree.path / spec.subfolder
        self.path.mkdir(parents=True, exist_ok=True)
        self.conflicts = self._in_project(worktree.conflicts)

    def preparing(self) -> AbstractContextManager[None]:
        return self._worktree.preparing()

    def collect(self) -> Changes:
        task = self._spec.task
        snapshot = self._worktree.commit(f"{task.id}, attempt {task.attempts}: {headline(task.description, 60)}")
        files = self._in_project(snapshot.files)
        undo = f"Undo that; `git show {self._spec.base[:12]}:PATH` prints a file as it was."
        violation = None
        if task.offered and self.conflicts:
            violation = f"The branch conflicts with {task.target} in {listed(self.conflicts)}. Merge that into it."
        elif snapshot.unresolved:
            violation = f"Conflict markers remain in {listed(self._in_project(snapshot.unresolved))}. Resolve them."
        elif settings := [path for path in snapshot.files if path in self._spec.settings_files]:
            violation = f"The work changes {listed(settings)}, swamr's config, which no task may do. {undo}"
        elif self._spec.plan_file in snapshot.files and self._commands(snapshot.head) != self._commands(
            self._spec.base
        ):
            violation = f"The work changes the commands in {self._spec.plan_file}, which no task may do. {undo}"
        elif task.parent and (strays := [path for path in files if not any(covers(s, path) for s in task.scope)]):
            violation = f"The work changes {listed(strays)}, outside its scope ({listed(task.scope) or 'none'}). {undo}"
        return Changes(files, snapshot.head, violation)

    def diff(self, changes: Changes) -> str:
        return self._repository.diff(self._spec.base, changes.head or self._spec.base)

    def _commands(self, commit: str) -> set[tuple[str, str | None, tuple[str, ...]]]:
        from swamr.plan import read_plan
        from swamr.plan.model import PlanError

        name = self._spec.plan_file or ""
        with suppress(PlanError):
            tasks = read_plan(self._repository.read(commit, name) or "", name).tasks
            return {(task.id, task.run, tuple(task.verify)) for task in tasks if task.run or task.verify}
        return set()

    def _in_project(self, paths: Iterable[str]) -> list[str]:
        return [_printable_name(os.path.relpath(f"/{path}", f"/{self._spec.subfolder}")) for path in paths]


@dataclass
class _InPlaceDir:
    """The user's own folder. Nothing is committed; git, if it is there, only lists the files to compare."""

    spec: AttemptSpec
    host: AttemptHost
    conflicts: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.path = self.host.root
        self._before = self._stamps()

    def preparing(self) -> AbstractContextManager[None]:
        return nullcontext()

    def collect(self) -> Changes:
        if not self.host.repository:
            return Changes(None)
        changed = {path for path, _ in self._before.items() ^ self._stamps().items()}
        names = (_printable_name(os.path.relpath(path, self.path)) for path in changed)
        return Changes(sorted({*self.spec.task.output_files, *names}))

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
