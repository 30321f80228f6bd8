"""The one table of legal changes of status."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, get_args

from transitions import Machine, MachineError

from swamr.errors import SwamrError
from swamr.pipeline.state import FINISHED, Status, Task

_UNFINISHED: list[Status] = [status for status in get_args(Status) if status not in FINISHED]


class Row(NamedTuple):
    trigger: str
    sources: list[Status]
    dest: Status
    condition: str | None = None


# Of the rows for one trigger, the first whose condition holds is taken. Conditions are fields of `Facts`.
TABLE = [
    Row("start", ["pending", "failed"], "in_progress"),
    Row("submit", ["in_progress"], "verifying"),
    Row("pass", ["verifying"], "blocked", "needs_approval"),
    Row("pass", ["verifying"], "integrating", "has_branch"),
    Row("pass", ["verifying"], "completed"),
    Row("land", ["integrating"], "completed"),
    Row("landed_late", ["pending", "failed", "escalated", "blocked", "skipped"], "completed"),
    Row("restack", ["integrating", "blocked", "failed", "escalated"], "pending"),
    Row("fail", ["in_progress", "verifying", "integrating", "completed"], "escalated", "reached_max_attempts"),
    Row("fail", ["in_progress", "verifying", "integrating", "completed"], "failed"),
    Row("escalate", ["failed"], "escalated"),
    Row("release", ["in_progress", "verifying"], "pending"),
    Row("delegate", ["in_progress"], "pending"),
    Row("block", _UNFINISHED, "blocked"),
    Row("approve", ["blocked"], "integrating"),
    Row("answer", ["blocked", "escalated", "failed", "integrating"], "pending"),
    Row("retry", ["blocked", "escalated", "failed"], "pending"),
    Row("skip", _UNFINISHED, "skipped"),
    Row("reopen", ["completed", "skipped"], "pending"),
    Row("tick", ["pending", "failed", "escalated", "blocked"], "completed"),
]

_ADVICE = {
    "pending": "`swamr next --claim` starts it",
    "in_progress": "`swamr update {id} --status pending` gives it up",
    "verifying": "`swamr update {id} --status completed` runs its QA again",
    "integrating": "`swamr run` lands it",
    "completed": "`swamr reopen {id}` makes it pending again",
    "skipped": "`swamr reopen {id}` makes it pending again",
    "failed": "`swamr next --claim` tries it again",
    "escalated": "`swamr retry {id}` lets it start again",
    "blocked": "`swamr answer {id} TEXT` or `swamr retry {id}` unblocks it",
}


@dataclass
class Facts:
    """What the machine moves: a task's status, and the answers to the table's conditions."""

    status: Status
    has_branch: bool = False
    needs_approval: bool = False
    reached_max_attempts: bool = False


def destination(task: Task, trigger: str, **conditions: bool) -> Status:
    """Where the trigger leads from the task's status. A move that the table lacks is refused."""
    facts = Facts(task.status, **conditions)
    try:
        _machine().events[trigger].trigger(facts)
    except MachineError as error:
        advice = _ADVICE[task.status].format(id=task.id)
        if trigger == "answer":
            advice = f"`swamr reopen {task.id} TEXT` has it done again, with your words"
        raise SwamrError(f"cannot {trigger} {task.id}: it is {task.status}; {advice}") from error
    return facts.status


@cache
def _machine() -> Machine:
    """One machine serves every task: it is attached to none, so it holds no state and costs nothing for each."""
    machine = Machine(
        model=None, states=list(get_args(Status)), initial=None, model_attribute="status", auto_transitions=False
    )
    for row in TABLE:
        machine.add_transition(row.trigger, list(row.sources), row.dest, conditions=row.condition)
    return machine
