"""Adding inferred dependencies to a graph, so that they form no cycle, none is implied by others, and they are few.

While a plan is linked, a barrier is a node like any task, whose inferred dependencies are its members.
"""

from collections import Counter
from collections.abc import Callable, Iterable

from swamr.graph import MOST_DIRECT, ancestry, barrier_node, components, is_barrier, ordered
from swamr.plan.model import PlanTask

Proposals = dict[str, dict[str, str]]
"""For each task, the tasks and barriers that it should wait for, and why."""


class Edges:
    """The graph of a plan's tasks. `count` is told of the edges that are added here, and may refuse them."""

    def __init__(self, tasks: list[PlanTask], count: Callable[[int], None]) -> None:
        self._tasks, self._count = tasks, count
        self.nodes = {task.id: task for task in tasks}
        self._place = {task.id: at for at, task in enumerate(tasks)}
        self._barriers: dict[tuple[str, ...], str] = {}

    def graph(self) -> dict[str, list[str]]:
        """In the plan's order, with each barrier after its last member."""
        return {node: self.nodes[node].depends_on for node in sorted(self.nodes, key=self._place.__getitem__)}

    def gather(self, needs: Iterable[str]) -> list[str]:
        """What to depend on in order to wait for all of these: themselves or, if they are many, one barrier."""
        members = tuple(needs)
        if len(members) <= MOST_DIRECT:
            return list(members)
        if members not in self._barriers:
            self._count(len(members))
            node = self._barriers[members] = barrier_node(str(len(self._barriers)))
            self.nodes[node] = PlanTask(node, "", "", depends_on=list(members), inferred=dict.fromkeys(members, ""))
            self.nodes[node].status = "pending" if any(map(self._is_open, members)) else "completed"
            self._place[node] = max(self._place[member] for member in members)
        return [self._barriers[members]]

    def _is_open(self, node: str) -> bool:
        return self.nodes[node].status == "pending"

    def add(self, proposals: Proposals) -> list[PlanTask]:
        """Add what can be added to an acyclic graph, and return the tasks of which a proposal gave way.

        Only an edge inside a strongly connected component can be on a cycle. There, those stay that agree with one
        valid order of the graph as it was, and so the result has a valid order too.
        """
        graph = self.graph()
        combined = {node: [*needs, *proposals.get(node, ())] for node, needs in graph.items()}
        component = components(combined) if len(ordered(combined)) < len(graph) else {}
        rank = {node: at for at, node in enumerate(ordered(graph))} if component else {}
        parts: dict[str, list[str]] = {}

        def is_safe(need: str, node: str) -> bool:
            return component.get(need) != component[node] or rank[need] < rank[node]

        def split(barrier: str) -> list[str]:
            """A barrier on a cycle is taken apart, so that only the members that close the cycle give way."""
            if barrier not in parts:
                inside = dict.fromkeys(n for n in graph[barrier] if component[n] == component[barrier])
                parts[barrier] = [*inside, *self.gather(n for n in graph[barrier] if n not in inside)]
            self._count(len(parts[barrier]))
            return parts[barrier]

        gave_way = []
        for task in self._tasks:
            stated = {task.id, *task.depends_on}
            wanted = proposals.get(task.id, {})
            if component:
                wanted = {
                    part: why
                    for need, why in wanted.items()
                    for part in (split(need) if is_barrier(need) and not is_safe(need, task.id) else [need])
                }
            wanted = {need: why for need, why in wanted.items() if need not in stated}
            safe = {need: why for need, why in wanted.items() if is_safe(need, task.id)} if component else wanted
            task.depends_on += safe
            task.inferred |= safe
            gave_way += [task] if len(safe) < len(wanted) else []
        return gave_way

    def pass_over_finished(self) -> None:
        """An open task that is inferred to follow a finished one also waits for the open tasks behind that."""
        if all(map(self._is_open, self.nodes)):
            return
        behind: dict[str, list[str]] = {}
        for node in (self.nodes[name] for name in ordered(self.graph())):
            if node.status != "pending":
                found = [far for need in node.depends_on for far in behind.get(need, [need])]
                behind[node.id] = self.gather(dict.fromkeys(found))
                continue
            known = set(node.depends_on)
            reason = f"it comes before a finished task that {node.id} follows"
            further = {far: reason for need in node.inferred for far in behind.get(need, ()) if far not in known}
            self._count(len(further))
            node.depends_on += further
            node.inferred |= further

    def settle(self) -> dict[str, list[str]]:
        """Leave the tasks with their final `depends_on` and `after`, and return the members of each barrier."""
        self._drop_implied()
        if not self._barriers:
            return {}
        for node in filter(is_barrier, ordered(self.graph())):
            self._dissolve(self.nodes[node], is_barrier)
        users = Counter(need for task in self._tasks for need in task.inferred if is_barrier(need))
        kept = {node for node, count in users.items() if min(count, len(self.nodes[node].depends_on)) > MOST_DIRECT}
        for task in self._tasks:
            self._dissolve(task, lambda need: is_barrier(need) and need not in kept)
        self._drop_implied()
        names: dict[str, str] = {}
        uses: Counter[str] = Counter()
        for task in self._tasks:
            for node in [need for need in task.inferred if need in kept]:
                if node not in names:
                    # Named for a phase, so that an edit elsewhere in the plan does not rename it.
                    phase = self._tasks[self._place[node]].phase
                    uses[phase] += 1
                    names[node] = phase if uses[phase] == 1 else f"{phase}#{uses[phase]}"
                task.after[names[node]] = task.inferred.pop(node)
                task.depends_on.remove(node)
        return {name: self.nodes[node].depends_on for node, name in names.items()}

    def _dissolve(self, node: PlanTask, chosen: Callable[[str], bool]) -> None:
        """Replace the chosen barriers among a node's dependencies with their members."""
        if not any(map(chosen, node.inferred)):
            return
        stated = dict.fromkeys(need for need in node.depends_on if need not in node.inferred)
        node.inferred = {
            member: why
            for need, why in node.inferred.items()
            for member in (self.nodes[need].depends_on if chosen(need) else [need])
            if member not in stated
        }
        node.depends_on = [*stated, *node.inferred]

    def _drop_implied(self) -> None:
        """Remove each inferred edge that has a longer way round. Between open tasks, that way must be open too."""
        if not any(node.inferred and len(node.depends_on) > 1 for node in self.nodes.values()):
            return
        graph = self.graph()
        implied = self._implied(graph)
        if len(left := {name: needs for name, needs in graph.items() if self._is_open(name)}) < len(graph):
            for name, among_open in self._implied(left).items():
                implied[name] = among_open | {need for need in implied[name] if need not in left}
        for name, needless in implied.items():
            if needless:
                node = self.nodes[name]
                node.inferred = {need: why for need, why in node.inferred.items() if need not in needless}
                node.depends_on = [need for need in node.depends_on if need not in needless]

    def _implied(self, graph: dict[str, list[str]]) -> dict[str, set[str]]:
        position = {name: at for at, name in enumerate(graph)}
        return {
            name: {need for need in self.nodes[name].inferred if need in graph and indirect >> position[need] & 1}
            for name, indirect, _ in ancestry(graph)
        }
