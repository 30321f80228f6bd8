"""From what the tasks say, and from where they stand, to the dependencies of each."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from swamr.errors import did_you_mean
from swamr.graph import MOST_DIRECT, cycles, is_barrier, ordered
from swamr.plan.edges import Edges, Proposals
from swamr.plan.index import Index
from swamr.plan.limits import MAX_EDGES, within
from swamr.plan.model import Order, PlanTask
from swamr.plan.parsed import DependencyText, OrderHint, ParsedTask, Problems, Reading
from swamr.plan.references import References, Referred
from swamr.plan.words import Words

_RULES = {
    "stated": "only the dependencies that the plan states",
    "speckit": "phases in turn, [P] tasks side by side, and stated dependencies on top",
    "document": "a task that states no dependency follows the one before it",
    "phases": "phases in turn, the tasks of a phase side by side, and stated dependencies on top",
    "sequential": "one task at a time, in the plan's order",
}
_BEFORE = "it comes before in the plan"
# Each suggestion compares a word with every id.
_SUGGESTIONS = 20


class Linker:
    """Gives the tasks their dependencies. The surer kind of edge goes in first, and the less sure gives way to it."""

    def __init__(self, reading: Reading, words: Words, problems: Problems) -> None:
        self.reading, self.problems = reading, problems
        self.parsed_tasks = reading.parsed_tasks
        self.tasks = [parsed.task for parsed in self.parsed_tasks]
        self.index = Index(self.parsed_tasks)
        self.references = References(self.index, words)
        self._implied: Proposals = {task.id: {} for task in self.tasks}
        self._spoke: set[str] = set()
        self._sketched: set[str] = set()
        self._edges = 0
        self._suggestions = _SUGGESTIONS
        self.edges = Edges(self.tasks, self._count)
        self._shared: dict[tuple[object, ...], Referred] = {}

    def link(self, order: Order) -> str:
        """Return the rule that was used, in words."""
        rule = self.reading.rule if order == "auto" else "stated" if order == "explicit" else order
        for parsed in self.parsed_tasks:
            self._read_stated(parsed)
        for task in self.tasks:
            task.depends_on, task.missing = list(dict.fromkeys(task.depends_on)), list(dict.fromkeys(task.missing))
        if self._report_cycles():
            return _RULES[rule]
        used = [hint.source for hint in self.reading.order_hints if rule == "document" and self._read_hint(hint)]
        for task in self.edges.add(self._implied):
            self._report_given_way(self.parsed_tasks[self.index.position[task.id]])
        if rule == "sequential":
            self._chain(self.tasks)
        elif rule != "stated":
            self._follow(dict(self._by_phase() if rule == "phases" else self._by_position(rule)))
        if rule != "stated":
            self.edges.pass_over_finished()
        self.reading.barriers = self.edges.settle()
        return f"the plan's {used[0]}; outside it, {_RULES[rule]}" if used else _RULES[rule]

    def _count(self, edges: int) -> None:
        self._edges += edges
        within(self._edges, MAX_EDGES, "dependencies")

    def _read_stated(self, parsed: ParsedTask) -> None:
        task, implied = parsed.task, self._implied[parsed.task.id]
        for dependency_text in parsed.needs:
            found = self._read_needs(dependency_text, parsed)
            task.depends_on += found.named
            task.missing += found.missing
            implied |= found.implied
            self._spoke.update([task.id] if found.size or found.says_none else [])
            self._report(parsed, dependency_text, found)
        for dependency_text in parsed.inherited:
            found = self._read_needs(dependency_text, parsed)
            implied |= dict.fromkeys([*found.named, *found.implied], "its parent depends on it")
        for dependency_text in parsed.blocks:
            found = self._read(dependency_text, parsed)
            for other in found.named:
                self.tasks[self.index.position[other]].depends_on += [task.id] if other != task.id else []
            for other in found.implied:
                if self.index.position[other] > self.index.position[task.id]:
                    self._implied[other][task.id] = f"{task.id} blocks its phase"
        implied |= {
            child: "an epic waits for its children" for child in parsed.children if child in self.index.position
        }
        implied |= self._gathered(parsed.implied)

    def _read_needs(self, dependency_text: DependencyText, parsed: ParsedTask) -> Referred:
        """Words for many tasks, such as `Phase 1`, are read once for all the tasks of a section that say them."""
        key = (dependency_text.text, dependency_text.kind, parsed.phase, parsed.section)
        if shared := self._shared.get(key):
            self._count(shared.size)
            return shared
        found = self._read(dependency_text, parsed)
        if len(found.implied) > MOST_DIRECT:
            # What reaches up to the task itself, as `all previous` does, means something else for the next one.
            is_relative = self.index.ids[self.index.position[parsed.task.id] - 1] in found.implied
            if not is_relative and not found.named:
                found.implied = self._gathered(found.implied)
                self._shared[key] = found
        return found

    def _gathered(self, needs: dict[str, str]) -> dict[str, str]:
        by_reason: dict[str, list[str]] = {}
        for need, why in needs.items():
            by_reason.setdefault(why, []).extend([need] if need in self.index.position else [])
        return {need: why for why, members in by_reason.items() for need in self.edges.gather(members)}

    def _report_given_way(self, parsed: ParsedTask) -> None:
        task = parsed.task
        for need, why in parsed.implied.items() if task.status == "pending" else ():
            if need in self._implied[task.id] and need not in task.depends_on:
                self.problems.warn(task.line, f"{task.id} does not wait for {need}, though {why}: that is a cycle")

    def _read(self, dependency_text: DependencyText, parsed: ParsedTask | None) -> Referred:
        found = self.references.read(dependency_text, parsed)
        self._count(found.size)
        return found

    def _report(self, parsed: ParsedTask, dependency_text: DependencyText, found: Referred) -> None:
        for name in dict.fromkeys(found.missing):
            self._suggestions -= 1
            others = (task_id for task_id in self.index.ids if task_id != parsed.task.id)
            hint = did_you_mean(name, others) if self._suggestions >= 0 else ""
            self.problems.warn(
                dependency_text.line, f"{parsed.task.id} depends on {name}, which is not in the plan{hint}"
            )
        if found.unread and parsed.task.status == "pending":
            said = found.unread[0]
            self.problems.warn(
                dependency_text.line,
                f'{parsed.task.id} depends on "{said}", which names no task, so it is not waited for; write an id',
            )

    def _report_cycles(self) -> bool:
        found = cycles(self.edges.graph())
        for path in found:
            line = self.tasks[self.index.position[path[0]]].line
            self.problems.error(line, f"dependency cycle: {' -> '.join(path)}; remove one of these dependencies")
        return bool(found)

    def _read_hint(self, hint: OrderHint) -> bool:
        links = [(self._members(before), self._members(after)) for before, after in hint.links]
        links = [(before, after) for before, after in links if after and (before or hint.source != "Mermaid graph")]
        position = self.index.position
        backward = sum(position[before[0]] > position[after[0]] for before, after in links if before)
        if hint.source == "Mermaid graph" and 2 * backward > len(links):
            links = [(after, before) for before, after in links]  # its arrows mean "depends on"
        for before, after in links:
            self._sketched.update(before, after)
            needs = self.edges.gather(before)
            self._count(len(needs) * len(after))
            for task_id in after:
                if task_id not in self._spoke:
                    self._implied[task_id] |= dict.fromkeys(needs, f"the {hint.source} on line {hint.line}")
        return bool(links)

    def _members(self, names: list[str]) -> list[str]:
        found = [self._read(DependencyText(name, 0, "field"), None) for name in names]
        return [task_id for referred in found for task_id in (*referred.named, *referred.implied)]

    def _by_phase(self) -> Iterator[tuple[str, dict[str, str]]]:
        for earlier, later in pairwise(self.index.members.values()):
            needs = self.edges.gather(earlier)
            self._count(len(needs) * len(later))
            for task_id in later:
                yield task_id, dict.fromkeys(needs, "phases run in turn")

    def _by_position(self, rule: str) -> Iterator[tuple[str, dict[str, str]]]:
        """Walk the plan with `front`, the tasks that end what has come so far. Each track has a front of its own."""
        front: list[str] = []
        for _, run in groupby(self.parsed_tasks, lambda d: (d.phase, bool(d.track))):
            lanes: dict[str, list[ParsedTask]] = {}
            for parsed in run:
                lanes.setdefault(parsed.track, []).append(parsed)
            ends: list[str] = []
            front = self.edges.gather(front)
            for lane in lanes.values():
                self._count(len(front))
                lane_front = list(front)
                yield from self._walk(lane, lane_front, rule)
                ends += lane_front
            front = list(dict.fromkeys(ends))

    def _walk(self, lane: list[ParsedTask], front: list[str], rule: str) -> Iterator[tuple[str, dict[str, str]]]:
        def step_of(parsed: ParsedTask) -> object:
            """Tests that are written first come before the code, though both are marked as parallel."""
            return parsed.task.red if parsed.parallel else parsed

        for _, run in groupby(lane, step_of):
            step = [parsed.task.id for parsed in run]
            front[:] = self.edges.gather(front)
            for task_id in step:
                if rule != "document" or not (task_id in self._spoke or task_id in self._sketched):
                    self._count(len(front))
                    yield task_id, {need: self._reason(task_id, need) for need in front}
            if not self._sketched.issuperset(step):
                front.clear()
            front += step

    def _reason(self, task_id: str, need: str) -> str:
        while is_barrier(need):
            need = self.edges.nodes[need].depends_on[-1]
        task, other = self.edges.nodes[task_id], self.edges.nodes[need]
        return _BEFORE if task.phase == other.phase else "it ends the phase before"

    def _follow(self, proposals: Proposals) -> None:
        """A task that loses its place to a stated dependency follows the task that can now come before it."""
        adrift = [task for task in self.edges.add(proposals) if not task.inferred]
        if adrift:
            self._chain(adrift)

    def _chain(self, tasks: list[PlanTask]) -> None:
        """Make each of these tasks follow the one before it in a valid order, which can form no cycle."""
        in_order = (node for node in ordered(self.edges.graph()) if not is_barrier(node))
        before = {later: earlier for earlier, later in pairwise(in_order)}
        self.edges.add({task.id: {before[task.id]: _BEFORE} for task in tasks if task.id in before})
