"""The short notes that an agent leaves for all later tasks, such as "the tests need PORT set"."""

from collections.abc import Iterable

from swamr.pipeline.state import State

MOST_FOR_A_TASK = 3
LENGTH = 300


def bounded(notes: Iterable[str]) -> list[str]:
    """Each becomes one line, so that it cannot pass for another part of a prompt."""
    lines = ("".join(filter(str.isprintable, " ".join(note[: 10 * LENGTH].split()))) for note in notes)
    cut = (line if len(line) <= LENGTH else line[: LENGTH - 1] + "…" for line in lines if line)
    return list(dict.fromkeys(cut))[:MOST_FOR_A_TASK]


def latest(state: State, most: int) -> list[str]:
    """The newest notes of work that has passed, oldest first, each after the id of the task that left it."""
    tasks = [task for task in state.tasks.values() if task.agent_notes and task.status in ("integrating", "completed")]
    tasks.sort(
        key=lambda task: (task.history[-1].ended_at or task.history[-1].started_at).timestamp() if task.history else 0
    )
    authors = {note: task.id for task in tasks for note in task.agent_notes}
    return [f"{task_id}: {note}" for note, task_id in list(authors.items())[-most:]]
