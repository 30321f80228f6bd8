"""The shape of state.json."""

import operator
import zlib
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PrivateAttr

from swamr.errors import UnknownTaskError, did_you_mean
from swamr.graph import graph_of

SCHEMA_VERSION = 1
MAX_TASKS = 50_000

Status = Literal[
    "pending", "in_progress", "verifying", "integrating", "completed", "failed", "escalated", "blocked", "skipped"
]
FINISHED = frozenset({"completed", "skipped"})
HELD = frozenset({"in_progress", "verifying"})
UNDER_WAY = HELD | {"integrating"}
NEEDS_PERSON = frozenset({"blocked", "escalated"})

BlockedOn = Literal["question", "approval", "dependency", "setup", "held"]
# The trigger that ended an attempt, as a past participle.
Ending = Literal["passed", "failed", "released", "delegated", "blocked", "skipped"]
Activity = Literal["setup", "agent", "checks", "queue", "person", "idle"]
Check = Literal["qa", "verify", "reviewer", "person", "integration"]
FlagKind = Literal[
    "removed_tests",
    "skipped_tests",
    "check_config",
    "protected",
    "junk",
    "fewer_assertions",
    "outside_files",
    "ignored_files",
    "no_change",
    "unchecked",
    "state_edited",
]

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
    unpriced: bool = sparse("Its agent or its reviewer reported no cost.", False)
    note: str | None = sparse("Why it ended that way.")
    cut_off: bool = sparse("Its agent timed out or was killed, so it may have stopped in mid-step.", False)
    failed_checks: bool = sparse("It failed in QA, and not before.", False)
    stack: str | None = sparse("The commit of unlanded work that it started from.")
    checkout: str | None = sparse("In pull mode, the commit that was checked out when it was claimed.")
    revoked: bool = sparse("Someone other than its holder ended it, so a late report is refused.", False)
    elsewhere: bool = sparse("It is known only from its commit, as when another clone made it.", False)
    forced: bool = sparse("--force overrode a lease or QA.", False)
    checks: list[Check] | None = sparse("What its work has passed. Absent when that was not recorded.")
    activities: dict[Time, Activity] = sparse("What its task did from each moment on, until the next attempt.", dict)


class Answer(Record):
    question: str | None = None
    text: str
    steers: bool = sparse("The task was not stuck, and so does not finish until an agent has had these words.", False)
    during: str | None = sparse("The id of the attempt that was under way.")
    waiting: bool = sparse("No agent has been given it yet.", False)
    delivered_at: Time | None = sparse("When an agent was first given it.")


class Flag(Record):
    """Something about a task's work that a person may want to look at."""

    kind: FlagKind
    text: str = Field(description="What was seen, as words that follow the task's id.")
    paths: list[str] = sparse("The files concerned, or the first of them.", list)
    holds: bool = sparse("The work does not land without approval.", False)
    approved: bool = sparse("A person has approved the work with this flag on it.", False)

    def __str__(self) -> str:
        return self.text + " (approved)" * self.approved


class Reviewed(Record):
    """Work that a person looked at, and sent back."""

    head: str = Field(description="Its commit.")
    answers: int = Field(description="How many answers the task had before. The later ones say what was asked.")


class Revert(Record):
    """A request to take a task's landed commit out again, or the fact that it was."""

    id: str = Field(description="The Swamr-Attempt trailer of the reverting commit, if swamr makes it.")
    of: str = Field(description="The commit to take out.")
    reason: str | None = sparse("The person's words.")
    commit: str | None = sparse("The commit that took it out.")
    refused: str | None = sparse("Why the merge queue did not land it.")

    def __str__(self) -> str:
        if self.commit:
            return f"done by {self.commit}"
        return f"refused. {self.refused}" if self.refused else "asked for; the merge queue of a run lands it"


FeedbackKind = Literal["checks", "review", "conflict"]


class Feedback(Record):
    """Something on a pull request that has been given to an agent."""

    kind: FeedbackKind
    keys: list[str] = Field(description="What the forge has of it, so that it is taken only once.")
    about: str = Field(description="Its name in the answer.")
    task: str
    commit: str = Field(description="Where the pull request was at the time.")
    attempt: str = sparse("With a pull request for each task, the attempt that it is about.", "")
    answered: bool = sparse("The pull request has a comment that says what was done.", False)


class PullRequest(Record):
    branch: str
    base: str = Field(description="The branch that it is to be merged into.")
    mark: str = Field(description="A random word in its text, by which it is found if a kill lost its number.")
    status: Literal["unopened", "draft", "open", "merged", "closed"] = "unopened"
    number: int | None = sparse("Absent until it is opened.")
    url: str | None = sparse("Its page.")
    held_as_draft: bool = sparse("swamr made it a draft, and has yet to mark it as ready.", False)
    attempt: str = sparse("With a pull request for each task, the attempt whose work it has.", "")
    feedback: list[Feedback] = sparse("The reviews, failed checks and conflicts that became work.", list)

    def __str__(self) -> str:
        return f"{self.url} ({self.status})" if self.url else "not opened yet"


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

    origin: Literal["plan", "added", "drop", "delegation", "forge"] | None = sparse("Where the task came from.")
    added_by: str | None = sparse(
        "The task whose agent added it, or CI. Its text then excuses nothing from the guards."
    )
    line: int = sparse("Its line in the plan.", 0)
    source: str = sparse("In a plan that is a folder, its file there.", "")
    detached: bool = sparse("The plan's text is no longer read as having it, and `sync` leaves it alone.", False)
    marked: Literal["pending", "completed", "skipped", "removed"] = sparse("What the plan last said of it.", "pending")
    inferred: list[str] = sparse("The dependencies that its own text does not name by id.", list)
    inferred_from: dict[str, str] = sparse("Where each of those came from.", dict)
    after: dict[str, str] = sparse("The barriers whose tasks it also waits for, each with the reason.", dict)
    held: str = sparse("Why the plan's tracker would not hand it out, as the plan last said.", "")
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
    red: bool = sparse("It writes tests ahead of the code, and so may leave the checks failing.", False)
    parent: str | None = sparse("The task that delegated it.")
    scope: list[str] = sparse("The paths that a delegated task may change.", list)

    summary: str | None = sparse("What its agent says that it did.")
    summaries: list[str] = sparse("What its agents said of each attempt, for the body of its commit.", list)
    proposed_message: str | None = sparse("The commit message that its agent last proposed.")
    commit_message: str | None = sparse("The message that the repository's hooks passed, with their changes.")
    agent_notes: list[str] = sparse("What its agent left for all later tasks, once its work had passed.", list)
    lease: Lease | None = sparse("Who holds it, and until when.")
    blocked_on: BlockedOn | None = sparse("The kind of thing that it waits for.")
    blocked_reason: str | None = sparse("What it waits for.")
    answers: list[Answer] = sparse("What people have told it.", list)
    reopened_at: Time | None = sparse("When it last ceased to be finished. What landed before that does not count.")
    excused: int = sparse("Attempts that do not count towards max_attempts.", 0, ge=0)
    rounds: int = sparse("How often the merge queue has sent it back.", 0)
    faults: int = sparse("Provider or set-up failures in a row.", 0)
    branch: str | None = sparse("The branch that holds its work.")
    reservation: str | None = sparse("The mark in the reflog of its branch that shows the branch to be its own.")
    base: str | None = sparse("The target's commit that its branch was last updated to.")
    target: str | None = sparse("The branch that it lands on.")
    offered: str | None = sparse("A commit made elsewhere, which `swamr land` asks a run to check and land.")
    merges: str | None = sparse("A commit that it merges into the target, resolving the conflicts.")
    head: str | None = sparse("The commit that passed QA. It is noted until its branch has landed and been removed.")
    stacked_on: dict[str, str] = sparse(
        "The unlanded tasks that its work is built on, each with its attempt's id.", dict
    )
    recheck: bool = sparse("Its work is finished, and only has to be moved to a new base and checked again.", False)
    deferred_checks: list[str] = sparse("Checks that fail on tests written first, and must pass before it lands.", list)
    flags: list[Flag] = sparse("What the guards noticed in its latest work.", list)
    warned: bool = sparse("The guards have sent it back, so work that they hold now waits for approval.", False)
    commit: str | None = sparse("The commit that landed it.")
    reviewed: Reviewed | None = sparse("The work that a person last sent back.")
    revert: Revert | None = sparse("The latest revert of its work. It is dropped when the task finishes again.")
    pull_request: PullRequest | None = sparse('Its own pull request, under `per = "task"`.')
    tokens: int | None = sparse("The sum over its attempts, where known.")
    cost_usd: float | None = sparse("The sum over its attempts, where known.")
    unpriced: int = sparse("Attempts by an agent that reported no cost.", 0)
    uncounted: int = sparse("Attempts by an agent that reported no tokens.", 0)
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
    def unheard(self) -> list[Answer]:
        """The words that an agent must be given before the task may finish."""
        return [answer for answer in self.answers if answer.waiting and answer.steers]

    @property
    def can_be_steered(self) -> bool:
        """A Run command reads no words, but an outside agent that holds its task does."""
        return not self.run or (self.status in HELD and not self.in_a_run)

    @property
    def is_queued(self) -> bool:
        """Whether its work has passed QA and is waiting to land, or to be approved."""
        return bool(self.head) and (self.status == "integrating" or self.blocked_on == "approval")

    @property
    def is_being_reverted(self) -> bool:
        return bool(self.revert and not (self.revert.commit or self.revert.refused) and self.status == "completed")

    @property
    def in_a_run(self) -> bool:
        """Whether `swamr run` is making its attempt, and so judges and lands it too."""
        return bool(self.attempt and self.attempt.executor)

    @property
    def version(self) -> str:
        """It differs after any change that could alter what a person decides about the task."""
        revert = self.revert and (self.revert.id, self.revert.refused)
        facts = (self.last_attempt_id, self.attempts, self.excused, self.blocked_reason, self.head, self.commit, revert)
        return f"{self.status}-{zlib.crc32(repr((facts, len(self.answers), self.description)).encode()):08x}"

    @property
    def weight(self) -> float:
        return _WEIGHTS.get(self.size or "M", _WEIGHTS["M"])

    def last_session(self, executor: str | None) -> Attempt | None:
        """The attempt whose conversation this executor would go on with."""
        return next((each for each in reversed(self.history) if each.executor == executor and each.session), None)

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
    reader: int = sparse("The version of the rules that it was read by.", 1)
    order: Literal["auto", "explicit", "phases", "sequential"] = "auto"
    grain: Literal["task", "section"] = sparse("Whether each section of the plan is one task.", "task")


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
    uncounted_attempts: int = sparse("Attempts whose tokens are unknown, and so are not in tokens.", 0)


class State(Record):
    """A swamr project's state.json."""

    schema_version: int = Field(SCHEMA_VERSION, ge=1, le=SCHEMA_VERSION)
    revision: int = Field(0, ge=0, description="Raised by each write.")
    plan_id: str = sparse("Tells this plan from others, in every clone and in the commits that it lands.", "")
    previous: str = sparse("The name under which the plan before this one was archived.", "")
    project: Project = Field(default_factory=Project)
    plan: Source | None = sparse("The plan that the tasks were read from.")
    phases: list[Phase] = Field(default_factory=list)
    tasks: dict[str, Task] = Field(max_length=MAX_TASKS)
    barriers: dict[str, list[str]] = sparse("Sets of tasks that many others wait for, such as a wide phase.", dict)
    pull_request: PullRequest | None = sparse("The plan's pull request, from `swamr run --pr`.")
    current_task: str | None = None
    metrics: Metrics = Field(default_factory=Metrics)
    _unfinished: dict[str, list[str]] = PrivateAttr(default_factory=dict)
    """Of each barrier that was asked about. A transaction empties this when a task finishes or is reopened."""

    def is_same_plan(self, other: "State") -> bool:
        """Whether both are versions of one plan's state. An older swamr gave a plan no id."""
        if self.plan_id and other.plan_id:
            return self.plan_id == other.plan_id
        return self.project.started_at == other.project.started_at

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
        """Each task, and all that it waits for. With barriers that is quadratic, and `ordering` is not."""
        return {task.id: self.needs(task) for task in self.in_order()}

    def ordering(self, tasks: Iterable[Task] | None = None) -> dict[str, list[str]]:
        """The graph of these tasks, or of all, with a node for each barrier. `swamr.graph` knows what those are."""
        return graph_of(self.in_order() if tasks is None else tasks, self.barriers)

    def needs(self, task: Task) -> list[str]:
        """All the tasks that it waits for: its `depends_on`, and those of its barriers."""
        return _joined(task.depends_on, [self.barriers[name] for name in task.after])

    def needing(self, task: Task) -> list[Task]:
        """The tasks that wait for it."""
        names = {name for name, members in self.barriers.items() if task.id in members}
        return [other for other in self.in_order() if task.id in other.depends_on or not names.isdisjoint(other.after)]

    def unmet(self, task: Task) -> list[str]:
        """Those of its `needs` that are not finished. Tasks may share the list, so do not change it."""
        own = self._not_finished(task.depends_on)
        return _joined(own, [self._open_at(name) for name in task.after]) if task.after else own

    def is_waiting(self, task: Task) -> bool:
        """Whether it has `unmet` needs, at a cost that does not grow with its barriers."""
        return bool(self._not_finished(task.depends_on)) or any(map(self._open_at, task.after))

    def _open_at(self, barrier: str) -> list[str]:
        known = self._unfinished
        if barrier not in known:
            known[barrier] = self._not_finished(self.barriers[barrier])
        return known[barrier]

    def _not_finished(self, ids: list[str]) -> list[str]:
        return [task_id for task_id in ids if self.tasks[task_id].status not in FINISHED]

    def waits_at(self, task: Task) -> list[str]:
        """Its barriers in words, such as `200 tasks, T001 to T200`."""
        return [f"{len(ids):,} tasks, {ids[0]} to {ids[-1]}" for name in task.after if (ids := self.barriers[name])]

    def phase_name(self, task: Task) -> str:
        return next((phase.name or phase.id for phase in self.phases if task.id in phase.tasks), "")

    def closing_line(self, task: Task) -> str:
        """For a task that is a forge's issue, the words by which its commit or pull request closes that."""
        is_issue = self.plan and self.plan.dialect == "issues" and task.origin == "plan" and task.id.isdecimal()
        return f"Closes: #{task.id}" if is_issue else ""

    def children(self, task: Task) -> list[Task]:
        """The tasks that it delegated."""
        return [self.tasks[need] for need in task.depends_on if self.tasks[need].parent == task.id]


def _joined(own: list[str], shared: list[list[str]]) -> list[str]:
    """Copy a barrier's list only where there is more to add to it."""
    shared = [members for members in shared if members]
    if len(shared) != 1:
        return list(dict.fromkeys(chain(own, *shared)))
    further = [need for need in own if need not in shared[0]]
    return further + shared[0] if further else shared[0]
