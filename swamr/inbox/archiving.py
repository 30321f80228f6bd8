"""Taking finished items out of state.json, so that a pass costs the same after a year as after a day."""

import shutil
from contextlib import suppress
from datetime import datetime

from swamr.inbox.folders import RESERVED, Folders
from swamr.inbox.items import taken_at
from swamr.layout import Layout
from swamr.pipeline import archive
from swamr.pipeline.state import FINISHED, State, Task
from swamr.pipeline.transaction import Transaction


def archive_finished(transaction: Transaction, finished: list[Task], layout: Layout, folders: Folders) -> list[Task]:
    """Archive the oldest of these tasks, with those that they delegated, and return all that left the state."""
    state, settings = transaction.state, transaction.config.inbox
    by_age = sorted(finished, key=lambda task: _ended(task, transaction.now))
    surplus = len(by_age) - settings.keep_finished
    due = [
        task
        for place, task in enumerate(by_age)
        if place < surplus
        or (transaction.now - _ended(task, transaction.now)).total_seconds() >= settings.archive_after_seconds
    ]
    leaving = {member.id: (member, task) for task in due for member in _family_if_free(state, task)} if due else {}
    if not leaving:
        return []
    tasks = [member for member, _ in leaving.values()]
    archive.add(layout, sorted(tasks, key=lambda task: task.id))
    for member, task in leaving.values():
        _hand_over_logs(member, task, layout, folders)
    transaction.remove(leaving)
    return tasks


def _ended(task: Task, now: datetime) -> datetime:
    return task.completed_at or (task.last_attempt and task.last_attempt.ended_at) or taken_at(task.id) or now


def _family_if_free(state: State, task: Task) -> list[Task]:
    """The task and its children; or none, while one has a branch still to be removed, or another task needs one."""
    family = [task, *state.children(task)]
    if any(each.status not in FINISHED or (each.head and each.status == "completed") for each in family):
        return []
    ids = {each.id for each in family}
    needed = any(other.id not in ids and not ids.isdisjoint(other.depends_on) for other in state.tasks.values())
    return [] if needed else family


def _hand_over_logs(member: Task, task: Task, layout: Layout, folders: Folders) -> None:
    """The logs join the item, so that deleting its folder frees all that it took. Where they cannot, they stay."""
    logs = layout.task_dir(member.id)
    with suppress(OSError):
        if folder := folders.locate(task.id):
            kept = folder / RESERVED / "logs" / ("" if member is task else logs.name)
            shutil.copytree(logs, kept, symlinks=True, dirs_exist_ok=True)
        shutil.rmtree(logs)
