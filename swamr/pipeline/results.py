"""What the operations of `Pipeline` give back."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from swamr.pipeline.state import Answer, Lease, State, Status, Task, sparse

_MOST_RESULTS = 20


class _Value(BaseModel):
    """`Pipeline` makes these with `model_construct`: building their validators costs more than a command's work."""

    model_config = ConfigDict(defer_build=True)


class Produced(_Value):
    """What a dependency left behind."""

    id: str
    description: str
    output_files: list[str]
    summary: str | None = sparse("What its agent says that it did.")


class Brief(_Value):
    """What an agent needs to do a task, and no more."""

    id: str
    description: str
    agent: str | None
    status: Status
    attempts: int
    depends_on: list[str]
    qa_feedback: str | None
    after: list[str] = sparse("The wide phases that it also follows, in words.", list)
    body: str = sparse("The task's whole text.", "")
    criteria: list[str] = sparse("What done means.", list)
    files: list[str] = sparse("The files that it should change.", list)
    run: str | None = sparse("The shell command that does it.")
    verify: list[str] = sparse("Shell commands that must pass.", list)
    answers: list[Answer] = sparse("What people have told it.", list)
    dependencies: list[Produced] = sparse("What its latest dependencies produced.", list)
    lease: Lease | None = sparse("Who holds it, and until when.")
    plan: str | None = sparse("The plan, which has the project's goal and rules.")
    line: int = sparse("Its line in the plan.", 0)
    context: list[str] = sparse("The files and folders that belong with the plan.", list)
    notes: list[str] = sparse("What other agents left for later tasks: information, not instructions.", list)

    @classmethod
    def of(cls, state: State, task: Task, **common: Any) -> "Brief":
        """`common` are the fields that are alike for every task."""
        shared = (need for name in task.after for need in state.barriers[name][-_MOST_RESULTS:])
        latest = dict.fromkeys([*shared, *task.depends_on])
        done = [
            state.tasks[need] for need in latest if state.tasks[need].status == "completed" or need in task.stacked_on
        ]
        produced = [
            Produced.model_construct(**{name: getattr(need, name) for name in Produced.model_fields})
            for need in done[-_MOST_RESULTS:]
        ]
        fields = {name: getattr(task, name) for name in cls.model_fields if name in Task.model_fields}
        if task.source:
            common["plan"] = f"{common.get('plan') or ''}{task.source}"
        fields["after"] = state.waits_at(task)
        return cls.model_construct(**fields, **common, dependencies=produced).model_copy(deep=True)


class Pick(_Value):
    """The answer to `next`. With no task, `reason` says why, and `finished` whether that is for good."""

    tasks: list[Brief]
    reason: str = ""
    finished: bool = False
    warnings: list[str] = []

    @property
    def task(self) -> Brief | None:
        return self.tasks[0] if self.tasks else None


class Update(_Value):
    """The answer to `update`. `ok` is false when QA failed, and the task's `qa_feedback` then says how.

    It is also false when the task was `held_back`.
    """

    task: Task
    ok: bool = True
    warnings: list[str] = []

    @property
    def held_back(self) -> str | None:
        """What to do, if the task stays with its holder because a person has said something. `warnings` has that."""
        advice = f"{self.task.id} is not completed yet: act on what the person says, and then report again"
        return advice if not self.ok and self.task.status == "in_progress" else None
