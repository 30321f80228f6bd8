"""An attempt's input and output. Both are serialisable and complete, so an attempt can run on any machine."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from swamr.agents.executor import Executor
from swamr.agents.job import Reply
from swamr.attempt.task_context import TaskContext
from swamr.config.commits import Commits
from swamr.config.run import Qa, Workspace
from swamr.layout import Layout
from swamr.outcome import Outcome, Step
from swamr.pipeline.results import Produced
from swamr.pipeline.state import Flag, Project, Task
from swamr.processes import Sandbox
from swamr.workspace.pool import WorkspacePool
from swamr.workspace.repository import Repository

# Built-in executors: one runs a task's Run command, and one only checks work that exists already.
SHELL = "shell"
EXTERNAL_BRANCH = "branch"

Stage = Literal["queued", "set-up", "working", "checking"]


class AttemptSpec(BaseModel):
    attempt_id: str
    holder: str
    slot: int
    executor: str
    """A name. What it stands for is up to the machine that makes the attempt."""
    task: Task
    project: Project
    dependencies: list[Produced]
    workspace: Workspace
    qa: Qa
    commits: Commits = Commits()
    phase: str = ""
    persona: str | None = None
    session: str | None = None
    branch: str | None = None
    """None for an attempt in place."""
    base: str = ""
    """The commit that the branch starts from, or is brought up to."""
    subfolder: str = "."
    """The project's root, within the repository."""
    settings_files: list[str] = []
    """The repository's paths that the branch may not change."""
    plan_file: str | None = None
    """The repository's path of the plan, whose commands the branch may not change."""
    plan_words: dict[str, list[str]] = {}
    plan_grain: Literal["task", "section"] = "task"
    """With `plan_words`, how the plan is read."""
    context: TaskContext = TaskContext()
    failing_checks: list[str] = []
    """The checks that already fail, on tests that were written first, in the unlanded work under the task."""
    later_checks: list[str] = []
    """The merge queue's commands, which will judge the work too."""
    red_tests: list[str] = []
    """The files of that work, relative to the project's root."""
    joining: bool = False
    """Its delegated children are done, and their work is on its branch."""
    template: str = "prompts/task.md"
    notes: list[str] = []
    """Further paragraphs for the prompt."""
    task_dir: str | None = None
    """The task's own folder, if it has one elsewhere than under `.local/`."""

    @property
    def calls_model(self) -> bool:
        return self.executor not in (SHELL, EXTERNAL_BRANCH)


@dataclass(frozen=True)
class AttemptHost:
    """What the machine that makes an attempt supplies. None of it travels."""

    layout: Layout
    root: Path
    executors: dict[str, Executor]
    trust: bool = False
    repository: Repository | None = None
    workspaces: WorkspacePool | None = None
    sandbox: Sandbox | None = None


class Child(BaseModel):
    id: str
    description: str
    body: str = ""
    scope: list[str]


class AttemptResult(BaseModel):
    kind: Outcome
    message: str = ""
    """The feedback, the question, or what broke."""
    summary: str = ""
    did_work: bool = False
    """Its agent changed files and ended by itself, so its summary is of work that stays even if a check failed."""
    proposed_message: str | None = None
    commit_message: str | None = None
    """The message that the repository's hooks passed."""
    reply: Reply = Reply()
    head: str | None = None
    files: list[str] = []
    """What the work changed, relative to the project's root."""
    children: list[Child] = []
    notes: list[str] = []
    """What the agent leaves for later tasks."""
    unpriced: list[str] = []
    """The executor, the reviewer or both, if they did work and reported no cost."""
    uncounted: bool = False
    """One of them reported no tokens."""
    early_words: str = ""
    """What the executor's program said, if it failed before it had done any work."""
    deferred_checks: list[str] = []
    """The checks that failed and were allowed to. They must pass before the work lands."""
    flakes: list[str] = []
    """The output of each check that failed, and passed when it was run again."""
    flags: list[Flag] | None = None
    """None if the work was not looked at."""
    warned: bool = False
    """It failed only because the guards send it back."""
    setup_seconds: float = 0
    """The time that the `setup` commands took."""
    timings: dict[Step, float] = {}
    """The seconds of the steps that ran to their end."""
    warnings: list[str] = []
