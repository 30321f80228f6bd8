"""What a run was asked to do, and where. Making one checks all that can be checked before any agent starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from swamr.config.run import Mode
from swamr.errors import SwamrError, listed
from swamr.landing.project import Project
from swamr.pipeline.api import Pipeline, find_phase
from swamr.pipeline.companions import companions, plan_of
from swamr.pipeline.state import FINISHED, State, Task
from swamr.processes import probe
from swamr.runner.task_context import TaskContexts
from swamr.workspace import commit_rules


@dataclass(frozen=True, kw_only=True)
class Options:
    """Unless a field says otherwise, None means as the config says."""

    concurrency: int | None = None
    mode: Mode | None = None
    strategy: str | None = None
    executor: str | None = None
    trust: bool = False
    in_place: bool = False
    onto: str | None = None
    pr: bool = False
    """Publish the work as pull requests."""
    phase: str | None = None
    only: Sequence[str] = ()
    timeout_seconds: float | None = None
    budget_dollars: float | None = None
    budget_tokens: int | None = None
    max_seconds: float | None = None
    """Start nothing after this long. None is no limit."""
    wait: bool = True
    """Whether to wait for a provider's reset, and for outside holders, when nothing else is left."""
    stay: bool = False
    """Whether to wait for a person too, for as long as a task is unfinished."""
    allow_red: bool = False
    agents: bool = True
    """False only checks and lands the work that exists already."""
    forever: bool = False
    """Stay, and wait for more work."""
    inbox_settle_seconds: float | None = None
    """Take items from the drop folder, once they have not changed for this long. None takes none."""
    temporal: str | None = None
    remote: str | None = None

    @classmethod
    def for_revert(cls, task: Task) -> "Options":
        return cls(only=[task.id], onto=task.target, agents=False, wait=False)


class Context(Project):
    def __init__(self, pipeline: Pipeline, options: Options, say: Callable[[str], None]) -> None:
        super().__init__(pipeline)
        self.options, self.say = options, say
        self.task_contexts = TaskContexts(self, say)
        self.target: str | None = None
        """The branch that work lands on. None when the run works in place."""
        state = pipeline.state()
        self._phase = find_phase(state, options.phase).id if options.phase else None
        names = (name for given in options.only for name in ([given] if given in state.tasks else given.split(",")))
        self._only = {state.task(name.strip()).id for name in names}
        if options.stay and not options.wait:
            raise SwamrError("--stay and --no-wait ask for opposite things; give one of them")
        if options.onto and self.in_place:
            raise SwamrError("--onto needs a git repository, and no --in-place")
        if options.pr and self.in_place:
            raise SwamrError("--pr needs a git repository, and no --in-place")
        if bool(options.temporal) != bool(options.remote):
            raise SwamrError("--temporal and --remote go together: one sends attempts to workers, the other the code")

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

    def take_repository(self, lock_fd: int) -> None:
        """Choose the branch to land on. From here on, git processes inherit `lock_fd`."""
        self.inherit_lock(lock_fd)
        repository = self.repository
        if self.in_place or not repository:
            return
        repository.check()
        if self.config.commits.sign:
            repository.check_signer()
        if self.options.pr:  # The forge's hook chooses.
            return
        self.target = self.choose_target(self.options.onto)
        if (pull := self.pipeline.state().pull_request) and pull.branch == self.target:
            self.say(f"Work lands on {self.target}, the branch of the plan's pull request; `swamr run --pr` pushes it.")
        if not repository.tip(self.target):
            repository.create_branch(self.target)
            self.say(f"Created the branch {self.target}.")

    def check_sandbox(self) -> None:
        """Refuse to run if the sandbox is enabled and does not start."""
        for warning in probe(self.sandbox) if self.sandbox else self.config.sandbox.warnings():
            self.say(f"warning: {warning}")

    def warnings(self, state: State) -> list[str]:
        """The warnings to show before the first agent starts."""
        found = self.pipeline.warnings()
        unchecked = [task.id for task in self.unfinished(state) if not task.verify]
        config = self.config
        if unchecked and not (
            config.qa.commands or config.qa.reviewer or (self.target and config.integration.commands)
        ):
            found.append(f"no QA is configured, so nothing will check {listed(unchecked, 4)}; set [qa] commands")
        if self.target and self.repository:
            found += commit_rules.warnings(self.repository, config.commits)
        if self.target and self.repository and self.options.agents:
            ours = [f"{name}/" for name in self.in_repository(self.layout.home)]
            ours += self.plan_in_repository(state)
            copied = companions(self.layout.root, plan_of(self.layout.root, state), config.plan.context)
            ours += [name for path in copied for name in self.in_repository(path)]
            # A new folder that holds the plan or one of its files, such as specs/, is one entry.
            above = {f"{folder}/" for name in ours for folder in PurePath(name).parents}
            # An executor's own program runs from the checkout.
            programs = [each.command[0] for each in (config.agent, *config.executors.values()) if each and each.command]
            ours += [name for path in programs if "/" in path for name in self.in_repository(self.layout.root / path)]
            changed = [name for name in self.repository.uncommitted() if name not in above]
            if unseen := [name for name in changed if not name.startswith(tuple(ours))]:
                found.append(f"agents will not see these uncommitted files: {listed(unseen)}")
        elif self.in_place and (self.options.concurrency or 1) > 1:
            found.append("working in place, so one task at a time; tasks run side by side only in a git repository")
        return found
