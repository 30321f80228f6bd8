"""Undoing the edits of state.json by which an agent could finish a task, or spare it its checks. No I/O."""

from collections.abc import Collection, Sequence

from swamr.pipeline.events import Event
from swamr.pipeline.state import FINISHED, Flag, State, Task
from swamr.pipeline.transaction import Transaction

_PAST_THE_CHECKS = FINISHED | {"integrating"}
# What decides how a task is judged. Only `sync` changes the first, and only a transition the second.
_FROM_THE_PLAN = ("verify", "run", "red")
_FROM_ATTEMPTS = ("head", "deferred_checks", "flags")
# What tells the guards that a change was asked for.
_REQUEST = ("description", "body", "criteria", "files", "parent", "added_by")
_TEXT = "was edited in state.json while agents were at work, and swamr undid the edit"


def undo_edits(transaction: Transaction, known: State, events: Sequence[Event], held: Collection[str]) -> list[str]:
    """Put back what differs from `known` although no event since explains it, and return those tasks' ids.

    `held` are the tasks of the run's attempts. Other edits, such as of another task's description, stand.
    """
    state, edited = transaction.state, []
    if any(event.event in ("init", "recover") for event in events):
        return []
    synced = any(event.event == "sync" for event in events)
    statuses = {event.task: event.status for event in events if event.status}
    for task_id, was in known.tasks.items():
        task = state.tasks.get(task_id)
        watched: tuple[str, ...] = () if synced else _FROM_THE_PLAN + _REQUEST * (task_id in held)
        if task_id not in statuses:
            watched += _FROM_ATTEMPTS + ("answers",) * (task_id in held and not events)
        if not task:
            # The drop folder archives its own tasks, with no event.
            if synced or not (task_id in held or (was.origin == "plan" and was.status not in FINISHED)):
                continue
            for phase, as_known in zip(state.phases, known.phases, strict=False):
                if task_id in as_known.tasks:
                    phase.tasks.insert(as_known.tasks.index(task_id), task_id)
            state.tasks[task_id] = task = was.model_copy(deep=True)
        elif task_id in statuses and _jumped(task, statuses[task_id]):
            as_it_was = was.model_dump(include=set(watched)) | {"status": statuses[task_id]}
            state.tasks[task_id] = task = Task.model_validate(task.model_dump(exclude=set(watched)) | as_it_was)
        elif task_id not in statuses and _jumped(task, was.status):
            state.tasks[task_id] = task = was.model_copy(deep=True)
        elif fields := _differing(was, task, watched):
            for name in fields:
                setattr(task, name, getattr(was, name))
        else:
            continue
        task.flags = [flag for flag in task.flags if flag.kind != "state_edited"]
        task.flags.append(Flag(kind="state_edited", text=_TEXT))
        transaction.log("update", task, _TEXT)
        edited.append(task_id)
    state._unfinished.clear()
    return edited


def _jumped(task: Task, status: str | None) -> bool:
    return task.status != status and task.status in _PAST_THE_CHECKS


def _differing(was: Task, task: Task, names: Sequence[str]) -> list[str]:
    return [] if task.status in FINISHED else [name for name in names if getattr(was, name) != getattr(task, name)]
