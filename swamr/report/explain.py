"""Why a task can or cannot start, and where each of its dependencies came from. No I/O."""

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from pathlib import PurePath

from swamr.config import Config
from swamr.errors import listed
from swamr.graph import MOST_DIRECT
from swamr.pipeline.picking import headline, waits_for
from swamr.pipeline.stacking import Stacking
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
    stacked_on: list[str]
    """The unlanded tasks that its work is built on."""

    def lines(self) -> list[str]:
        lines = [f"{self.id}: {headline(self.description, 100)}", f"It {self.verdict}."]
        lines += ["", "Depends on:"] if self.depends_on or self.missing else ["It depends on nothing."]
        for (inferred, source), run in groupby(self.depends_on, lambda edge: (edge.inferred, edge.source)):
            edges = list(run)
            named = [f"{edge.id} ({edge.status}) {headline(edge.description, 60)}" for edge in edges]
            if inferred and len(edges) > MOST_DIRECT:
                left = sum(edge.status not in FINISHED for edge in edges)
                named = [f"{len(edges):,} tasks, {edges[0].id} to {edges[-1].id} ({left:,} unfinished)"]
            for name in named:
                lines += [f"  {name}", f"    {'inferred: ' if inferred else ''}{source}"]
        lines += [f"  {name}, which is not in the plan" for name in self.missing]
        if self.roots:
            lines += ["", "First in the way:", *(f"  {root} {hold}" for root, hold in list(self.roots.items())[:8])]
            lines += [f"  and {len(self.roots) - 8} more"] if len(self.roots) > 8 else []
        return lines + (["", f"Needed by: {listed(self.dependents, 20)}"] if self.dependents else [])


def explain(state: State, config: Config, task_id: str, now: datetime) -> Explanation:
    task = state.task(task_id)
    own = set(task.depends_on)
    inferred = {need: why for name, why in task.after.items() for need in state.barriers[name] if need not in own}
    inferred |= {need: task.inferred_from.get(need, "from the plan's order") for need in task.inferred}
    stated = (
        f"stated at {PurePath(state.plan.path, task.source)}:{task.line}"
        if state.plan and task.line
        else "stated with the task"
    )
    edges = [
        Edge(
            need,
            state.tasks[need].description,
            state.tasks[need].status,
            need in inferred,
            inferred.get(need, stated),
        )
        for need in state.needs(task)
    ]
    roots = {root.id: _verdict(state, root, now) for root in _roots(state, task)}
    dependents = [other.id for other in state.needing(task)]
    verdict = _verdict(state, task, now)
    target = next((state.tasks[need].target for need in state.unmet(task)), None)
    if task.status in ("pending", "failed") and target and (limit := Stacking(state, config, target).why_not(task)):
        verdict += f"; {limit}"
    return Explanation(
        task.id, task.description, task.status, verdict, edges, task.missing, roots, dependents, list(task.stacked_on)
    )


def _verdict(state: State, task: Task, now: datetime) -> str:
    if task.status in FINISHED:
        return f"is {task.status}"
    if task.recheck and task.status == "pending":
        return "has finished work, which `swamr run` checks again once the work under it is ready"
    return waits_for(state, task, now) or ("is under way" if task.status in UNDER_WAY else "can start now")


def _roots(state: State, task: Task) -> list[Task]:
    left = state.ordering(other for other in state.tasks.values() if other.status not in FINISHED)
    behind = [need for need in left.get(task.id, ()) if need in left]
    seen, roots = set(behind), set()
    for node in behind:
        other = state.tasks.get(node)
        if other and (other.status in UNDER_WAY | NEEDS_PERSON or not state.is_waiting(other)):
            roots.add(node)
        if not other or other.status not in UNDER_WAY:
            behind += [need for need in left[node] if need in left and need not in seen]
            seen.update(left[node])
    return [other for other in state.in_order() if other.id in roots]
