"""The order in which a run takes tasks, and a forecast made by the same rules. No I/O."""

import heapq
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from swamr import graph
from swamr.config.run import Mode
from swamr.pipeline.stacks import can_stack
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
class Costs:
    """How long each step takes, and what a task waits for. With the defaults, time is in units of size."""

    agent: float = 1
    """For each unit of size."""
    setup: float = 0
    qa: float = 0
    integration: float = 0
    """For one batch of the merge queue, with its set-up."""
    start_up: float = 0
    """Before the first task: the install, and the test of the target."""
    start_after: str = "landed"
    max_stacked: int = 0


@dataclass(frozen=True)
class Forecast:
    starts: list[tuple[float, Task]]
    length: float
    most_at_once: int


def forecast(
    state: State, tasks: Collection[Task], slots: int, mode: Mode, rank: Rank, costs: Costs | None = None
) -> Forecast:
    """Play the run through, as if each task passed at once and its agent took as long as its size says."""
    return _Simulation(state, tasks, slots, mode, rank, costs or Costs()).play()


class _Countdown:
    """Which tasks have had all their dependencies reach one stage."""

    def __init__(self, needs: dict[str, list[str]]) -> None:
        self._followers = graph.dependents(needs)
        self._unmet = {node: sum(need in needs for need in needs[node]) for node in needs}

    def free_at_first(self) -> list[str]:
        return self._past_barriers([node for node, count in self._unmet.items() if not count])

    def reach(self, task_id: str) -> list[str]:
        """The tasks that this one was the last to hold back."""
        return self._past_barriers(self._release(task_id))

    def _past_barriers(self, nodes: list[str]) -> list[str]:
        for node in nodes:
            nodes += self._release(node) if graph.is_barrier(node) else []
        return [node for node in nodes if not graph.is_barrier(node)]

    def _release(self, node: str) -> list[str]:
        for follower in self._followers[node]:
            self._unmet[follower] -= 1
        return [follower for follower in self._followers[node] if not self._unmet[follower]]


class _Simulation:
    """A task is submitted, checked and landed, in that order. The merge queue takes all that waits as one batch."""

    def __init__(self, state: State, tasks: Collection[Task], slots: int, mode: Mode, rank: Rank, costs: Costs) -> None:
        self._tasks, self._slots, self._rank, self._costs = state.tasks, slots, rank, costs
        self._needs, _ = _graph(state, tasks)
        self._level = graph.levels(state.ordering()) if mode == "waves" else dict.fromkeys(self._needs, 0)
        self._countdowns = {stage: _Countdown(self._needs) for stage in {costs.start_after, "landed"}}
        self._ready: list[tuple[int, tuple[int, float, int], str]] = []
        self._events: list[tuple[float, str, str]] = []
        self._running: set[str] = set()
        self._queue: list[str] = []
        self._in_batch = 0
        self._bases: dict[str, set[str]] = {}
        """Each task that has started and not landed, with the unlanded tasks that it is built on."""
        self._now = costs.start_up if tasks else 0.0
        self._starts: list[tuple[float, Task]] = []

    def play(self) -> Forecast:
        most = 0
        for stage, countdown in self._countdowns.items():
            self._make_ready(countdown.free_at_first(), stage)
        while True:
            self._start_tasks()
            if not self._events:
                return Forecast(self._starts, self._now, most)
            self._now, most = self._events[0][0], max(most, len(self._running))
            while self._events and self._events[0][0] == self._now:
                self._reach(*heapq.heappop(self._events)[1:])
                if not (self._events and self._events[0][0] == self._now):
                    self._start_batch()

    def _make_ready(self, task_ids: list[str], stage: str) -> None:
        for task in map(self._tasks.__getitem__, task_ids):
            if stage == (self._costs.start_after if can_stack(task) else "landed"):
                heapq.heappush(self._ready, (self._level[task.id], self._rank(task), task.id))

    def _start_tasks(self) -> None:
        passed_over, costs = [], self._costs
        while self._ready and len(self._running) < self._slots:
            if any(self._level[other] < self._ready[0][0] for other in self._bases):
                break
            entry = heapq.heappop(self._ready)
            task, bases = self._tasks[entry[-1]], self._unlanded_under(entry[-1])
            is_full = any(sum(base in each for each in self._bases.values()) >= costs.max_stacked for base in bases)
            if is_full or file_conflict(task, (self._tasks[other] for other in self._bases if other not in bases)):
                passed_over.append(entry)
                continue
            self._starts.append((self._now, task))
            self._running.add(task.id)
            self._bases[task.id] = bases
            heapq.heappush(self._events, (self._now + costs.setup + costs.agent * task.weight, "submitted", task.id))
        for entry in passed_over:
            heapq.heappush(self._ready, entry)

    def _unlanded_under(self, node: str) -> set[str]:
        found: set[str] = set()
        for need in self._needs[node] if self._costs.start_after != "landed" else ():
            if need in self._bases:
                found |= {need, *self._bases[need]}
            elif graph.is_barrier(need) and need in self._needs:
                found |= self._unlanded_under(need)
        return found & self._bases.keys()

    def _reach(self, stage: str, task_id: str) -> None:
        if stage == "submitted":
            heapq.heappush(self._events, (self._now + self._costs.qa, "checked", task_id))
        elif stage == "checked":
            self._running.remove(task_id)
            self._queue.append(task_id)
        else:
            del self._bases[task_id]
            self._in_batch -= 1
        if stage in self._countdowns:
            self._make_ready(self._countdowns[stage].reach(task_id), stage)

    def _start_batch(self) -> None:
        if self._in_batch:
            return
        batch = [task_id for task_id in self._queue if self._running.isdisjoint(self._bases[task_id])]
        self._queue, self._in_batch = [task_id for task_id in self._queue if task_id not in batch], len(batch)
        for task_id in batch:
            heapq.heappush(self._events, (self._now + self._costs.integration, "landed", task_id))


def _graph(state: State, tasks: Collection[Task]) -> tuple[dict[str, list[str]], dict[str, float]]:
    return state.ordering(tasks), {task.id: task.weight for task in tasks}
