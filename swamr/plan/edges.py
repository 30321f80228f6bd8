"""Adding inferred dependencies to a graph, so that they form no cycle and none is implied by others."""

import heapq
from collections.abc import Iterator

from swamr.graph import Graph, dependents, ordered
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
    component = _components(combined) if len(ordered(combined)) < len(graph) else {}
    rank = {node: at for at, node in enumerate(in_order(graph))} if component else {}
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


def ancestry(graph: Graph) -> Iterator[tuple[str, int, int]]:
    """Yield each id, dependencies first, with two sets: what it waits for through others, and all that it waits for.

    A set is an integer whose bits are positions in the graph. It is kept only until its last dependent has used it.
    """
    position = {node: at for at, node in enumerate(graph)}
    users = {node: len(followers) for node, followers in dependents(graph).items()}
    above: dict[str, int] = {}
    for node in in_order(graph):
        indirect = direct = 0
        for need in graph[node]:
            indirect |= above[need]
            direct |= 1 << position[need]
            users[need] -= 1
            if not users[need]:
                del above[need]
        if users[node]:
            above[node] = indirect | direct
        yield node, indirect, indirect | direct


def in_order(graph: Graph) -> list[str]:
    """The valid order that is nearest to the graph's own."""
    nodes, reverse = list(graph), dependents(graph)
    position = {node: at for at, node in enumerate(nodes)}
    unmet = {node: len(needs) for node, needs in graph.items()}
    ready = [position[node] for node in nodes if not unmet[node]]
    order = []
    while ready:
        order.append(nodes[heapq.heappop(ready)])
        for follower in reverse[order[-1]]:
            unmet[follower] -= 1
            if not unmet[follower]:
                heapq.heappush(ready, position[follower])
    return order


def _components(graph: Graph) -> dict[str, str]:
    """Name each id's strongly connected component, by Kosaraju's two passes."""
    finished: list[str] = []
    seen: set[str] = set()
    stack: list[tuple[str | None, Iterator[str]]] = [(None, iter(graph))]
    while stack:
        need = next((need for need in stack[-1][1] if need not in seen), None)
        if need is not None:
            seen.add(need)
            stack.append((need, iter(graph[need])))
        elif (left := stack.pop()[0]) is not None:
            finished.append(left)
    reverse = dependents(graph)
    component: dict[str, str] = {}
    for root in reversed(finished):
        reached = [root]
        while reached:
            if (node := reached.pop()) not in component:
                component[node] = root
                reached += reverse[node]
    return component
