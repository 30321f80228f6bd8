"""The order in which a run takes tasks, and a forecast made by the same rules. No I/O."""

import heapq
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from swamr import graph
from swamr.config.run import Mode
from swamr.pipeline.state import FINISHED, NEEDS_PERSON, State, Task
from swamr.scopes import overlap

_MEDIUM = 2

Rank = Callable[[Task], tuple[int, float, int]]


def ranking(state: State, *, by_path: bool = True) -> Rank:
    """A sort key for unfinished tasks: priority, then the longest remaining path by size, then plan order."""
    left = [task for task in state.in_order() if task.status not in FINISHED]
    place = {task.id: index for index, task in enumerate(left)}
    length = graph.remaining(*_graph(state, left)) if by_path else {}
    return lambda task: (_MEDIUM if task.priority is None else task.priority, -length.get(task.id, 0), place[task.id])


def file_conflict(task: Task, others: Iterable[Task]) -> str | None:
    """Why the task may not run beside the others, if it declares a file that one of them does."""
    for other in others if task.files else ():
        may_wait_for_it = other.status == "integrating" and task.id in other.depends_on
        if other is not task and not may_wait_for_it and (shared := overlap(task.files, other.files)):
            return f"shares {shared} with {other.id}"
    return None


def reachable(state: State, wanted: Callable[[Task], bool]) -> list[Task]:
    """The unfinished tasks that a run could finish with no help from a person, dependencies first."""
    found: dict[str, Task | None] = {}
    left = state.ordering(task for task in state.in_order() if task.status not in FINISHED)
    for node in graph.ordered(left):
        task = state.tasks.get(node)
        can_run = not task or (wanted(task) and task.status not in NEEDS_PERSON)
        if can_run and all(need in found or need not in left for need in left[node]):
            found[node] = task
    return [task for task in found.values() if task]


def critical_path(state: State, tasks: Collection[Task]) -> list[str]:
    return graph.critical_path(*_graph(state, tasks))


def lower_bound(state: State, tasks: Collection[Task], slots: int, done: Mapping[str, float]) -> float:
    """No schedule is shorter than the critical path, or than the work shared among the slots.

    That is in units of size, as is how much has been `done` of the tasks under way.
    """
    needs, weights = _graph(state, tasks)
    left = {task_id: max(weight - done.get(task_id, 0), 0) for task_id, weight in weights.items()}
    return max([sum(left.values()) / slots, *graph.remaining(needs, left).values()])


@dataclass(frozen=True)
class Forecast:
    starts: list[tuple[float, Task]]
    length: float
    most_at_once: int


def forecast(state: State, tasks: Collection[Task], slots: int, mode: Mode, rank: Rank) -> Forecast:
    """Play the run through, as if each task passed at once and took as long as its size says."""
    needs, _ = _graph(state, tasks)
    followers = graph.dependents(needs)
    level = graph.levels(state.ordering()) if mode == "waves" else dict.fromkeys(needs, 0)
    unmet = {node: sum(need in needs for need in needs[node]) for node in needs}
    for barrier in [node for node, count in unmet.items() if not count and graph.is_barrier(node)]:
        for follower in followers[barrier]:
            unmet[follower] -= 1
    ready = sorted((level[task.id], rank(task), task.id) for task in tasks if not unmet[task.id])
    running: list[tuple[float, str]] = []
    starts, now, most = [], 0.0, 0
    while ready or running:
        passed_over = []
        while ready and len(running) < slots and not (running and ready[0][0] > level[running[0][1]]):
            entry = heapq.heappop(ready)
            task = state.tasks[entry[-1]]
            if file_conflict(task, (state.tasks[other] for _, other in running)):
                passed_over.append(entry)
            else:
                starts.append((now, task))
                heapq.heappush(running, (now + task.weight, task.id))
        for entry in passed_over:
            heapq.heappush(ready, entry)
        now, most = running[0][0], max(most, len(running))
        while running and running[0][0] == now:
            freed = list(followers[heapq.heappop(running)[1]])
            for follower in freed:
                unmet[follower] -= 1
                if not unmet[follower] and graph.is_barrier(follower):
                    freed += followers[follower]
                elif not unmet[follower]:
                    heapq.heappush(ready, (level[follower], rank(state.tasks[follower]), follower))
    return Forecast(starts, now, most)


def _graph(state: State, tasks: Collection[Task]) -> tuple[dict[str, list[str]], dict[str, float]]:
    return state.ordering(tasks), {task.id: task.weight for task in tasks}
