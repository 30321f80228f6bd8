"""A project together with the git repository that its tasks work in."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path

from swamr.errors import SwamrError
from swamr.files import digest
from swamr.pipeline.api import Pipeline
from swamr.pipeline.state import State
from swamr.processes import Control, Sandbox
from swamr.workspace import linked_worktrees, locations
from swamr.workspace.checkout import read_record
from swamr.workspace.pool import WorkspacePool
from swamr.workspace.repository import Repository
from swamr.workspace.source import Source
from swamr.workspace.workspace import Rules, Workspace


class Project:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self.layout, self.config = pipeline, pipeline.layout, pipeline.config
        self.root = (self.layout.root / os.path.expanduser(self.config.workspace.repository or ".")).resolve()  # noqa: PTH111
        if not self.root.is_dir():
            raise SwamrError(f"workspace.repository: {self.root} is not a folder; correct it in {self.layout.config}")
        self.repository = self._discover()

    def require_repository(self) -> Repository:
        if not self.repository:
            raise SwamrError(f"{self.root} is not in a git repository, so tasks have no branches; run `git init`")
        return self.repository

    def inherit_lock(self, lock_fd: int) -> None:
        """From here on, git processes inherit the runner's lock."""
        self.repository = self._discover(lock_fd)

    def _discover(self, lock_fd: int | None = None) -> Repository | None:
        if repository := Repository.discover(self.root, lock_fd=lock_fd):
            repository.commits = self.config.commits
        return repository

    def in_repository(self, path: Path) -> list[str]:
        """The repository's name for a path, in a list that is empty if the path lies outside it."""
        inside = self.repository and path.is_relative_to(self.repository.root)
        return [str(path.relative_to(self.repository.root))] if inside and self.repository else []

    def plan_in_repository(self, state: State) -> list[str]:
        return self.in_repository((self.layout.root / state.plan.path).resolve()) if state.plan else []

    @cached_property
    def sandbox(self) -> Sandbox | None:
        kept = [self.root]
        if self.repository:
            kept += [self.repository.root, self.repository.root / ".git", self.repository.common_dir]
        if plan := self.pipeline.state().plan:
            kept.append(self.layout.root / plan.path)
        return Sandbox.of(self.config.sandbox, self.layout, *kept)

    def control_in(self, workspace: Workspace, control: Control) -> AbstractContextManager[Control]:
        """The control for commands that run in a workspace outside any attempt."""
        return control.away_from(self.require_repository().root, workspace.path).inside(self.sandbox, workspace.path)

    def is_known_green(self, target: str) -> bool:
        """Whether the target's tip has passed the integration commands, as they are now configured."""
        return read_record(self._green_record) == self._green_mark(self.require_repository().tip(target) or "")

    def record_green(self, commit: str | None) -> None:
        """None forgets it. This only spares the next run a test, so it need not survive a power cut or a full disk."""
        with suppress(OSError):
            self._green_record.write_text(self._green_mark(commit) if commit else "")

    @property
    def _green_record(self) -> Path:
        return self.layout.local / "green-target"

    def _green_mark(self, commit: str) -> str:
        return f"{commit} {digest(repr((self.config.integration.commands, self.config.workspace)).encode())}"

    def choose_target(self, onto: str | None) -> str:
        """Until the plan's pull request is merged, work that landed anywhere else would be parted from the rest."""
        pull = self.pipeline.state().pull_request
        if pull and not onto and pull.status != "merged" and self.require_repository().tip(pull.branch):
            return pull.branch
        if target := onto or self.require_repository().current_branch():
            return target
        raise SwamrError("no branch is checked out; switch to one, or name the one to land on with --onto")

    def workspaces(self, private: Sequence[Path] = ()) -> WorkspacePool:
        """`private` are further paths that, like swamr's own, are never part of a task's commit."""
        layout = self.layout
        paths = (*layout.records, *private)
        names = [name for path in paths for name in self.in_repository(path)]
        rules = Rules(self.config.workspace, tuple(names), self.in_repository(self.root)[0])
        folder = locations.folder_of(layout, self.config.workspace.root)
        return WorkspacePool(Source(self.require_repository()), folder, rules)

    def salvage(self, workspaces: WorkspacePool) -> list[str]:
        """Commit the work that a killed run left, wherever that run had its workspaces. Return the branches."""
        source, rules = workspaces.source, workspaces.rules
        branches = linked_worktrees.salvage_and_remove(source, self.layout.local / "worktrees", rules)
        if folder := locations.former_folder(self.layout, workspaces.folder):
            former = WorkspacePool(source, folder, rules)
            branches += former.salvage()
            former.remove_all()
        return branches + workspaces.salvage()
