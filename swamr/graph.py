"""Dependency graphs, as a mapping from each id to the ids that it depends on. Ids that are not keys are ignored.

Nothing here recurses, and all of it takes about linear time, so a chain of any length is safe.

When each of n tasks waits for each of m others, as one phase does for the one before, a barrier stands between them:
a node that depends on the m, and that the n depend on. That takes n + m edges. A barrier is no work, so it has no
weight, adds no wave and is left out of paths.
"""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

Graph = Mapping[str, Sequence[str]]

MOST_DIRECT = 16
"""A barrier is used only where both n and m are above this."""


class Dependent(Protocol):
    id: str
    depends_on: list[str]
    after: dict[str, str]


def barrier_node(name: str) -> str:
    """A barrier's key in a graph. A task's id is printable, so it cannot be one."""
    return f"\0{name}"


def is_barrier(node: str) -> bool:
    return node.startswith("\0")


def graph_of(tasks: Iterable[Dependent], barriers: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """The graph of these tasks, with the barriers that they wait at."""
    graph = {}
    for task in tasks:
        for name in task.after:
            graph[barrier_node(name)] = barriers[name]
        graph[task.id] = [*task.depends_on, *map(barrier_node, task.after)] if task.after else task.depends_on
    return graph


def dependents(graph: Graph) -> dict[str, list[str]]:
    """Turn the edges round: each id, and the ids that depend on it."""
    reverse: dict[str, list[str]] = {node: [] for node in graph}
    for node, needs in graph.items():
        for need in needs:
            if need in reverse:
                reverse[need].append(node)
    return reverse


def ordered(graph: Graph) -> list[str]:
    """The order, dependencies first, that is nearest to the graph's own. Ids on or behind a cycle are left out."""
    later = set(graph)
    for node, needs in graph.items():
        if not later.isdisjoint(needs):
            break
        later.remove(node)
    else:
        return list(graph)  # Most plans are written in such an order.
    nodes, reverse = list(graph), dependents(graph)
    position = {node: at for at, node in enumerate(nodes)}
    unmet = {node: sum(need in graph for need in needs) for node, needs in graph.items()}
    ready = [position[node] for node in nodes if not unmet[node]]
    order = []
    while ready:
        order.append(nodes[heapq.heappop(ready)])
        for follower in reverse[order[-1]]:
            unmet[follower] -= 1
            if not unmet[follower]:
                heapq.heappush(ready, position[follower])
    return order


def ancestry(graph: Graph) -> Iterator[tuple[str, int, int]]:
    """Yield each id, dependencies first, with two sets: what it waits for through others, and all that it waits for.

    A set is an integer whose bits are positions in the graph. It is kept only until its last dependent has used it.
    """
    position = {node: at for at, node in enumerate(graph)}
    users = {node: len(followers) for node, followers in dependents(graph).items()}
    above: dict[str, int] = {}
    for node in ordered(graph):
        indirect = direct = 0
        for need in filter(position.__contains__, graph[node]):
            indirect |= above[need]
            direct |= 1 << position[need]
            users[need] -= 1
            if not users[need]:
                del above[need]
        if users[node]:
            above[node] = indirect | direct
        yield node, indirect, indirect | direct


def components(graph: Graph) -> dict[str, str]:
    """Name each id's strongly connected component, by Kosaraju's two passes."""
    finished: list[str] = []
    seen: set[str] = set()
    stack: list[tuple[str | None, Iterator[str]]] = [(None, iter(graph))]
    while stack:
        need = next((need for need in stack[-1][1] if need in graph and need not in seen), None)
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


def cycles(graph: Graph) -> list[list[str]]:
    """Return cycles that share no id, each as a closed path such as `[A, B, A]`; at least one if there is any."""
    found = []
    done: set[str] = set()
    for start in graph:
        if start in done:
            continue
        stack, depth = [(start, iter(graph[start]))], {start: 0}
        while stack:
            need = next((need for need in stack[-1][1] if need in graph and need not in done), None)
            if need is not None and need not in depth:
                depth[need] = len(stack)
                stack.append((need, iter(graph[need])))
                continue
            cut = len(stack) - 1 if need is None else depth[need]
            left = [node for node, _ in stack[cut:]]
            del stack[cut:]
            done.update(left)
            if need is not None:
                found.append([*left, need])
    return found


def levels(graph: Graph) -> dict[str, int]:
    """Give each id its wave: 0 with no dependency, else one more than its latest dependency."""
    level: dict[str, int] = {}
    for node in ordered(graph):
        latest = max([-1, *[level[need] for need in graph[node] if need in graph]])
        level[node] = latest if is_barrier(node) else latest + 1
    return level


def remaining(graph: Graph, weights: Mapping[str, float]) -> dict[str, float]:
    """Give each id the weight of the heaviest path from it, inclusive, to the end."""
    reverse = dependents(graph)
    length: dict[str, float] = {}
    for node in reversed(ordered(graph)):
        weight = 0 if is_barrier(node) else weights[node]
        length[node] = weight + max([0, *[length.get(follower, 0) for follower in reverse[node]]])
    return length


def critical_path(graph: Graph, weights: Mapping[str, float]) -> list[str]:
    """Return the heaviest chain, first task first."""
    length, reverse = remaining(graph, weights), dependents(graph)
    path: list[str] = []
    choices = [node for node in graph if node in length]
    while choices:
        path.append(max(choices, key=length.__getitem__))
        choices = [node for node in reverse[path[-1]] if node in length]
    return [node for node in path if not is_barrier(node)]
