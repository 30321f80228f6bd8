"""Why a task can or cannot start, and where each of its dependencies came from. No I/O."""

from dataclasses import dataclass
from datetime import datetime

from swamr.errors import listed
from swamr.pipeline.picking import headline, waits_for
from swamr.pipeline.state import FINISHED, NEEDS_PERSON, UNDER_WAY, State, Task


@dataclass(frozen=True)
class Edge:
    id: str
    description: str
    status: str
    inferred: bool
    source: str


@dataclass(frozen=True)
class Explanation:
    id: str
    description: str
    status: str
    verdict: str
    depends_on: list[Edge]
    missing: list[str]
    roots: dict[str, str]
    """The unfinished tasks that it ultimately waits for, each with what would unblock it."""
    dependents: list[str]

    def lines(self) -> list[str]:
        lines = [f"{self.id}: {headline(self.description, 100)}", f"It {self.verdict}."]
        lines += ["", "Depends on:"] if self.depends_on or self.missing else ["It depends on nothing."]
        for edge in self.depends_on:
            lines.append(f"  {edge.id} ({edge.status}) {headline(edge.description, 60)}")
            lines.append(f"    {'inferred: ' if edge.inferred else ''}{edge.source}")
        lines += [f"  {name}, which is not in the plan" for name in self.missing]
        if self.roots:
            lines += ["", "First in the way:", *(f"  {root} {hold}" for root, hold in list(self.roots.items())[:8])]
            lines += [f"  and {len(self.roots) - 8} more"] if len(self.roots) > 8 else []
        return lines + (["", f"Needed by: {listed(self.dependents, 20)}"] if self.dependents else [])


def explain(state: State, task_id: str, now: datetime) -> Explanation:
    task = state.task(task_id)
    inferred = set(task.inferred)
    stated = f"stated at {state.plan.path}:{task.line}" if state.plan and task.line else "stated with the task"
    edges = [
        Edge(
            need,
            state.tasks[need].description,
            state.tasks[need].status,
            need in inferred,
            task.inferred_from.get(need, "from the plan's order") if need in inferred else stated,
        )
        for need in task.depends_on
    ]
    roots = {root.id: _verdict(state, root, now) for root in _roots(state, task)}
    dependents = [other.id for other in state.in_order() if task.id in other.depends_on]
    verdict = _verdict(state, task, now)
    return Explanation(task.id, task.description, task.status, verdict, edges, task.missing, roots, dependents)


def _verdict(state: State, task: Task, now: datetime) -> str:
    if task.status in FINISHED:
        return f"is {task.status}"
    return waits_for(state, task, now) or ("is under way" if task.status in UNDER_WAY else "can start now")


def _roots(state: State, task: Task) -> list[Task]:
    behind = [] if task.status in FINISHED else state.unmet(task)
    seen, roots = set(behind), set()
    for task_id in behind:
        other = state.tasks[task_id]
        unmet = [] if other.status in UNDER_WAY else state.unmet(other)
        if not unmet or other.status in NEEDS_PERSON:
            roots.add(task_id)
        behind += [need for need in unmet if need not in seen]
        seen.update(unmet)
    return [other for other in state.in_order() if other.id in roots]
