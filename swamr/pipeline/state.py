"""The shape of state.json."""

import operator
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from swamr.errors import UnknownTaskError, did_you_mean

SCHEMA_VERSION = 1
MAX_TASKS = 50_000

Status = Literal[
    "pending", "in_progress", "verifying", "integrating", "completed", "failed", "escalated", "blocked", "skipped"
]
FINISHED = frozenset({"completed", "skipped"})
HELD = frozenset({"in_progress", "verifying"})
UNDER_WAY = HELD | {"integrating"}
NEEDS_PERSON = frozenset({"blocked", "escalated"})

BlockedOn = Literal["question", "approval", "dependency", "setup"]
# The trigger that ended an attempt, as a past participle.
Ending = Literal["passed", "failed", "released", "delegated", "blocked", "skipped"]

# How long a task of each size takes, relative to the others.
_WEIGHTS = {"XS": 0.5, "S": 1.0, "M": 2.0, "L": 4.0, "XL": 8.0}


def _in_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Time = Annotated[datetime, AfterValidator(_in_utc)]


def sparse(description: str, default: Any = None, **limits: Any) -> Any:
    """A field that is left out of the file while it has its default. A type as the default means an empty one."""
    if isinstance(default, type):
        return Field(default_factory=default, description=description, exclude_if=operator.not_, **limits)
    return Field(default, description=description, exclude_if=partial(operator.eq, default), **limits)


class Record(BaseModel):
    """Keys that swamr does not know survive a rewrite."""

    model_config = ConfigDict(extra="allow", defer_build=True)


class Lease(Record):
    holder: str
    expires_at: Time


class Attempt(Record):
    number: int
    id: str = Field(description="Unique among all plans; the Swamr-Attempt trailer of the commit that it lands.")
    started_at: Time
    ended_at: Time | None = sparse("When it ended.")
    outcome: Ending | None = sparse("How it ended.")
    holder: str | None = sparse("Who made it.")
    executor: str | None = sparse("The executor, if a run made it.")
    slot: int | None = sparse("The run's slot.")
    session: str | None = sparse("The agent program's session, for a retry to resume.")
    tokens: int | None = sparse("Absent when unknown.")
    cost_usd: float | None = sparse("Absent when unknown.")
    note: str | None = sparse("Why it ended that way.")
    cut_off: bool = sparse("Its agent timed out or was killed, so it may have stopped in mid-step.", False)
    revoked: bool = sparse("Someone other than its holder ended it, so a late report is refused.", False)
    forced: bool = sparse("--force overrode a lease or QA.", False)


class Answer(Record):
    question: str | None = None
    text: str


class Task(Record):
    id: str = Field("", description="A copy of the task's key.")
    description: str
    agent: str | None = None
    status: Status
    attempts: int = Field(0, ge=0)
    depends_on: list[str] = Field(default_factory=list)
    output_files: list[str] = Field(default_factory=list)
    qa_feedback: str | None = None
    completed_at: Time | None = None

    origin: Literal["plan", "added", "drop", "delegation"] | None = sparse("Where the task came from.")
    line: int = sparse("Its line in the plan.", 0)
    marked: Literal["pending", "completed", "skipped", "removed"] = sparse("What the plan last said of it.", "pending")
    inferred: list[str] = sparse("The dependencies that its own text does not name by id.", list)
    inferred_from: dict[str, str] = sparse("Where each of those came from.", dict)
    missing: list[str] = sparse("Dependencies that it names and the plan does not have.", list)
    body: str = sparse("Its whole text.", "")
    criteria: list[str] = sparse("What done means.", list)
    files: list[str] = sparse("The files that it says it will change.", list)
    size: str | None = sparse("XS, S, M, L or XL.")
    priority: int | None = sparse("Lower goes first: critical 0, high 1, medium 2, low 3.")
    executor: str | None = sparse("The executor that must do it.")
    model: str | None = sparse("The model that its executor should use.")
    run: str | None = sparse("A shell command that does it, in place of an agent.")
    verify: list[str] = sparse("Shell commands that must pass.", list)
    timeout_seconds: float | None = sparse("Its own limit for an attempt.")
    delegation: dict[str, Any] | None = sparse("How it may split itself.")
    parent: str | None = sparse("The task that delegated it.")
    scope: list[str] = sparse("The paths that a delegated task may change.", list)

    summary: str | None = sparse("What its agent says that it did.")
    lease: Lease | None = sparse("Who holds it, and until when.")
    blocked_on: BlockedOn | None = sparse("The kind of thing that it waits for.")
    blocked_reason: str | None = sparse("What it waits for.")
    answers: list[Answer] = sparse("What people have told it.", list)
    excused: int = sparse("Attempts that do not count towards max_attempts.", 0, ge=0)
    rounds: int = sparse("How often the merge queue has sent it back.", 0)
    faults: int = sparse("Provider or set-up failures in a row.", 0)
    branch: str | None = sparse("The branch that holds its work.")
    reservation: str | None = sparse("The mark in the reflog of its branch that shows the branch to be its own.")
    base: str | None = sparse("The target's commit that its branch was last updated to.")
    target: str | None = sparse("The branch that it lands on.")
    offered: str | None = sparse("A commit made elsewhere, which `swamr land` asks a run to check and land.")
    head: str | None = sparse("The commit that passed QA. It is noted until its branch has landed and been removed.")
    commit: str | None = sparse("The commit that landed it.")
    tokens: int | None = sparse("The sum over its attempts, where known.")
    cost_usd: float | None = sparse("The sum over its attempts, where known.")
    unpriced: int = sparse("Attempts by an agent that reported no cost.", 0)
    history: list[Attempt] = sparse("Its latest attempts.", list)

    @property
    def last_attempt(self) -> Attempt | None:
        return self.history[-1] if self.history else None

    @property
    def last_attempt_id(self) -> str:
        return self.history[-1].id if self.history else ""

    @property
    def attempt(self) -> Attempt | None:
        """The attempt that a holder is making now."""
        last = self.last_attempt
        return last if last and self.status in HELD and not last.ended_at else None

    @property
    def in_a_run(self) -> bool:
        """Whether `swamr run` is making its attempt, and so judges and lands it too."""
        return bool(self.attempt and self.attempt.executor)

    @property
    def weight(self) -> float:
        return _WEIGHTS.get(self.size or "M", _WEIGHTS["M"])

    def holder_at(self, now: datetime) -> str | None:
        """Who has a lease that has not run out."""
        return self.lease.holder if self.lease and self.status in HELD and self.lease.expires_at > now else None


class Phase(Record):
    id: str
    name: str = ""
    status: str = Field("pending", description="Derived: pending, in_progress or completed.")
    tasks: list[str] = Field(default_factory=list)


class Project(Record):
    name: str = ""
    description: str = ""
    tech_stack: dict[str, Any] = Field(default_factory=dict)
    started_at: Time | None = None
    status: str = Field("building", description="Derived: building, blocked or completed.")


class Source(Record):
    path: str = Field(description="The plan, relative to the project's root.")
    digest: str = Field(description="Of the plan as it was last read, to notice edits.")
    dialect: str = ""
    order: Literal["auto", "explicit", "phases", "sequential"] = "auto"


class Metrics(Record):
    tasks_total: int = 0
    tasks_completed: int = 0
    tasks_failed: int = 0
    tasks_in_progress: int = 0
    total_attempts: int = 0
    avg_attempts_per_task: float = 0
    tokens: int | None = sparse("Absent when no attempt reported any.")
    cost_usd: float | None = sparse("Absent when no attempt reported any.")
    unpriced_attempts: int = sparse("Attempts whose cost is unknown, and so is not in cost_usd.", 0)


class State(Record):
    """A swamr project's state.json."""

    schema_version: int = Field(SCHEMA_VERSION, ge=1, le=SCHEMA_VERSION)
    revision: int = Field(0, ge=0, description="Raised by each write.")
    project: Project = Field(default_factory=Project)
    plan: Source | None = sparse("The plan that the tasks were read from.")
    phases: list[Phase] = Field(default_factory=list)
    tasks: dict[str, Task] = Field(max_length=MAX_TASKS)
    current_task: str | None = None
    metrics: Metrics = Field(default_factory=Metrics)

    def task(self, task_id: str) -> Task:
        if not isinstance(task_id, str):
            raise UnknownTaskError(f"a task's id is a string, so write {str(task_id)!r}")
        if task_id not in self.tasks:
            hint = did_you_mean(task_id, self.tasks) or "; `swamr status` lists the tasks"
            raise UnknownTaskError(f"there is no task {task_id}{hint}")
        return self.tasks[task_id]

    def in_order(self) -> list[Task]:
        """The tasks in phase order and then task order; those in no phase come last."""
        ids = dict.fromkeys(task_id for phase in self.phases for task_id in phase.tasks)
        if len(ids) < len(self.tasks):
            ids.update(dict.fromkeys(self.tasks))
        return [self.tasks[task_id] for task_id in ids]

    def graph(self) -> dict[str, list[str]]:
        return {task.id: task.depends_on for task in self.in_order()}

    def unmet(self, task: Task) -> list[str]:
        """The task's dependencies that are not finished."""
        return [need for need in task.depends_on if self.tasks[need].status not in FINISHED]

    def children(self, task: Task) -> list[Task]:
        """The tasks that it delegated."""
        return [self.tasks[need] for need in task.depends_on if self.tasks[need].parent == task.id]
