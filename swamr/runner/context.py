"""What a run was asked to do, and where. Making one checks all that can be checked before any agent starts."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from swamr.config import Config
from swamr.config.run import Mode
from swamr.errors import SwamrError, listed
from swamr.layout import Layout
from swamr.pipeline.api import Pipeline, find_phase
from swamr.pipeline.state import FINISHED, State, Task
from swamr.workspace.pool import WorktreePool
from swamr.workspace.repository import Repository


@dataclass(frozen=True, kw_only=True)
class Options:
    """None means as the config says."""

    concurrency: int | None = None
    mode: Mode | None = None
    strategy: str | None = None
    executor: str | None = None
    trust: bool = False
    in_place: bool = False
    onto: str | None = None
    phase: str | None = None
    only: Sequence[str] = ()
    timeout_seconds: float | None = None
    budget_dollars: float | None = None
    budget_tokens: int | None = None
    wait: bool = True
    """Whether to wait for a provider's reset, and for outside holders, when nothing else is left."""
    stay: bool = False
    """Whether to wait for a person too, for as long as a task is unfinished."""
    allow_red: bool = False
    agents: bool = True
    """False only checks and lands the work that exists already."""
    forever: bool = False
    """Stay, and wait for more work."""


@dataclass
class Context:
    pipeline: Pipeline
    options: Options
    say: Callable[[str], None]
    root: Path = field(init=False)
    repository: Repository | None = None
    target: str | None = None
    """The branch that work lands on. None when the run works in place."""

    def __post_init__(self) -> None:
        named = self.config.workspace.repository
        self.root = (self.layout.root / os.path.expanduser(named or ".")).resolve()  # noqa: PTH111
        if not self.root.is_dir():
            raise SwamrError(f"workspace.repository: {self.root} is not a folder; correct it in {self.layout.config}")
        state = self.pipeline.state()
        self._phase = find_phase(state, self.options.phase).id if self.options.phase else None
        names = (
            name for given in self.options.only for name in ([given] if given in state.tasks else given.split(","))
        )
        self._only = {state.task(name.strip()).id for name in names}
        self.repository = Repository.discover(self.root)
        if self.options.stay and not self.options.wait:
            raise SwamrError("--stay and --no-wait ask for opposite things; give one of them")
        if self.options.onto and self.in_place:
            raise SwamrError("--onto needs a git repository, and no --in-place")

    @property
    def layout(self) -> Layout:
        return self.pipeline.layout

    @property
    def config(self) -> Config:
        return self.pipeline.config

    @property
    def in_place(self) -> bool:
        return self.options.in_place or not self.repository

    @property
    def slots(self) -> int:
        return 1 if self.in_place else self.options.concurrency or self.config.run.concurrency

    @property
    def mode(self) -> Mode:
        return self.options.mode or self.config.run.mode

    def wanted(self, state: State) -> Callable[[Task], bool]:
        """Whether a task is among those that this run is to do. Children go with their parents."""
        members = {task_id for phase in state.phases if phase.id == self._phase for task_id in phase.tasks}
        if not self._phase and not self._only:
            return lambda task: True
        chosen = members | self._only
        return lambda task: task.id in chosen or task.parent in chosen

    def unfinished(self, state: State) -> list[Task]:
        return [task for task in filter(self.wanted(state), state.in_order()) if task.status not in FINISHED]

    def in_repository(self, path: Path) -> list[str]:
        """The repository's name for a path, in a list that is empty if the path lies outside it."""
        inside = self.repository and path.is_relative_to(self.repository.root)
        return [str(path.relative_to(self.repository.root))] if inside and self.repository else []

    def require_repository(self) -> Repository:
        if not self.repository:
            raise SwamrError(f"{self.root} is not in a git repository, so tasks have no branches; run `git init`")
        return self.repository

    def worktrees(self, repository: Repository, private: Sequence[Path] = ()) -> WorktreePool:
        """`private` are further paths that, like swamr's own, never ride along in a task's commit."""
        layout = self.layout
        paths = (layout.state, layout.local, layout.dir / "tasks", *private)
        names = [name for path in paths for name in self.in_repository(path)]
        copy_files = self.config.workspace.copy_files
        return WorktreePool(repository, layout.local / "worktrees", private=names, copy_files=copy_files)

    def choose_target(self) -> str:
        if target := self.options.onto or self.require_repository().current_branch():
            return target
        raise SwamrError("no branch is checked out; switch to one, or name the one to land on with --onto")

    def take_repository(self, lock_fd: int) -> None:
        """Settle the branch to land on. From here on, git processes inherit `lock_fd`."""
        repository = self.repository = Repository.discover(self.root, lock_fd=lock_fd)
        if self.in_place or not repository:
            return
        repository.check()
        self.target = self.choose_target()
        if not repository.tip(self.target):
            repository.create_branch(self.target)
            self.say(f"Created the branch {self.target}.")

    def warnings(self, state: State) -> list[str]:
        """What a user should hear before the first agent starts."""
        found = self.pipeline.warnings()
        unchecked = [task.id for task in self.unfinished(state) if not task.verify]
        config = self.config
        if unchecked and not (
            config.qa.commands or config.qa.reviewer or (self.target and config.integration.commands)
        ):
            found.append(f"no QA is configured, so nothing will check {listed(unchecked, 4)}; set [qa] commands")
        if self.target and self.repository and self.options.agents:
            ours = [f"{name}/" for name in self.in_repository(self.layout.dir)]
            ours += self.in_repository((self.layout.root / state.plan.path).resolve()) if state.plan else []
            # An executor's own program runs from the checkout.
            programs = [each.command[0] for each in (config.agent, *config.executors.values()) if each and each.command]
            ours += [name for path in programs if "/" in path for name in self.in_repository(self.layout.root / path)]
            if unseen := [name for name in self.repository.uncommitted() if not name.startswith(tuple(ours))]:
                found.append(f"agents will not see these uncommitted files: {listed(unseen)}")
        elif self.in_place and (self.options.concurrency or 1) > 1:
            found.append("working in place, so one task at a time; tasks run side by side only in git worktrees")
        return found
