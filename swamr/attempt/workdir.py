"""Where an attempt works: in a worktree on a branch of its own, or in place."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from swamr.attempt import guards
from swamr.attempt.model import AttemptHost, AttemptSpec
from swamr.errors import listed
from swamr.pipeline.picking import headline
from swamr.workspace.repository import Repository
from swamr.workspace.worktree import Worktree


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
        unresolved = self._in_project(snapshot.unresolved)
        violation = (
            guards.conflicts(self._spec, self.conflicts, unresolved)
            or guards.config(self._spec, snapshot.files)
            or guards.plan_commands(self._spec, self._repository, snapshot)
            or guards.scope(self._spec, files)
        )
        return Changes(files, snapshot.head, violation)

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
