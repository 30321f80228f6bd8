"""Adding inferred dependencies to a graph, so that they form no cycle and none is implied by others."""

from swamr.graph import ancestry, components, ordered
from swamr.plan.model import PlanTask

Proposals = dict[str, dict[str, str]]
"""For each task, the tasks that it should wait for, and why."""


def graph_of(tasks: list[PlanTask]) -> dict[str, list[str]]:
    return {task.id: task.depends_on for task in tasks}


def add_inferred(tasks: list[PlanTask], proposals: Proposals) -> list[PlanTask]:
    """Add what can be added to an acyclic graph, and return the tasks of which a proposal gave way.

    Only an edge inside a strongly connected component can be on a cycle. There, those stay that agree with one valid
    order of the graph as it was, and so the result has a valid order too.
    """
    graph = graph_of(tasks)
    combined = {node: [*needs, *proposals.get(node, ())] for node, needs in graph.items()}
    component = components(combined) if len(ordered(combined)) < len(graph) else {}
    rank = {node: at for at, node in enumerate(ordered(graph))} if component else {}
    gave_way = []
    for task in tasks:
        stated = {task.id, *task.depends_on}
        wanted = {need: why for need, why in proposals.get(task.id, {}).items() if need not in stated}
        safe = {
            n: why
            for n, why in wanted.items()
            if not component or component[n] != component[task.id] or rank[n] < rank[task.id]
        }
        task.depends_on += safe
        task.inferred |= safe
        gave_way += [task] if len(safe) < len(wanted) else []
    return gave_way


def drop_implied(tasks: list[PlanTask]) -> None:
    """Remove each inferred edge for which there is a longer way round."""
    if not any(task.inferred and len(task.depends_on) > 1 for task in tasks):
        return
    by_id = {task.id: task for task in tasks}
    position = {task.id: at for at, task in enumerate(tasks)}
    for node, indirect, _ in ancestry({task.id: list(task.depends_on) for task in tasks}):
        task = by_id[node]
        implied = {need for need in task.inferred if indirect >> position[need] & 1}
        task.inferred = {need: why for need, why in task.inferred.items() if need not in implied}
        task.depends_on = [need for need in task.depends_on if need not in implied]
