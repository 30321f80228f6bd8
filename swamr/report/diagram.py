"""The task graph as Mermaid or DOT: coloured by status, inferred edges dashed, the critical path in bold. No I/O.

Nodes are named by position, so an id or a title is only ever a quoted label.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from swamr.graph import barrier_node, critical_path, is_barrier
from swamr.pipeline.picking import headline
from swamr.pipeline.state import FINISHED, State, Task

_FILLS = {
    "pending": "#f1f5f9",
    "in_progress": "#bfdbfe",
    "verifying": "#c7d2fe",
    "integrating": "#a5f3fc",
    "completed": "#bbf7d0",
    "failed": "#fed7aa",
    "escalated": "#fca5a5",
    "blocked": "#fef08a",
    "skipped": "#d4d4d8",
}
_INK, _CRITICAL = "#0f172a", "#dc2626"


def mermaid(state: State) -> str:
    drawing = _Drawing(state)
    lines = ["flowchart TD"]
    for number, (name, tasks) in enumerate(drawing.groups()):
        nodes = [f'    {drawing.node[t.id]}["{_entities(_label(t))}"]:::{t.status}' for t in tasks]
        lines += [f'  subgraph p{number}["{_entities(name)}"]', *nodes, "  end"] if name else nodes
    lines += [f'  {node}{{{{"{label}"}}}}' for node, label in drawing.barriers()]
    bold = []
    for number, (tail, head, inferred, critical) in enumerate(drawing.edges()):
        lines.append(f"  {tail} {'-.->' if inferred else '==>' if critical else '-->'} {head}")
        bold += [str(number)] if critical else []
    lines += [f"  classDef {status} fill:{_FILLS[status]},color:{_INK}" for status in drawing.statuses()]
    if drawing.path:
        lines.append(f"  classDef critical stroke:{_CRITICAL},stroke-width:3px")
        lines.append(f"  class {','.join(drawing.node[task_id] for task_id in drawing.path)} critical")
    if bold:
        lines.append(f"  linkStyle {','.join(bold)} stroke:{_CRITICAL},stroke-width:3px")
    return "\n".join(lines)


def dot(state: State) -> str:
    drawing = _Drawing(state)
    bold = f'color="{_CRITICAL}", penwidth=3, class="critical"'
    lines = ["digraph plan {", '  node [shape=box, style="filled,rounded", fontname="sans-serif"];']
    for number, (name, tasks) in enumerate(drawing.groups()):
        nodes = [
            f'    {drawing.node[task.id]} [label="{_quoted(_label(task))}", tooltip="{task.status}", '
            f'fillcolor="{_FILLS[task.status]}"{f", {bold}" if task.id in drawing.path else ""}];'
            for task in tasks
        ]
        lines += [f"  subgraph cluster_{number} {{", f'    label="{_quoted(name)}";', *nodes, "  }"] if name else nodes
    lines += [f'  {node} [label="{label}", shape=hexagon, style=dashed];' for node, label in drawing.barriers()]
    for tail, head, inferred, critical in drawing.edges():
        looks = ", ".join(["style=dashed"] * inferred + [bold] * critical)
        lines.append(f"  {tail} -> {head}{f' [{looks}]' if looks else ''};")
    return "\n".join([*lines, "}"])


class _Drawing:
    def __init__(self, state: State) -> None:
        self.state = state
        self.tasks = state.in_order()
        self.graph = state.ordering()
        self.node = {task.id: f"n{number}" for number, task in enumerate(self.tasks)}
        self.node |= {node: f"b{number}" for number, node in enumerate(filter(is_barrier, self.graph))}
        # The critical path is that of the work that is left, or of the whole plan once none is.
        left = [task for task in self.tasks if task.status not in FINISHED] or self.tasks
        self.path = dict.fromkeys(critical_path(state.ordering(left), {task.id: task.weight for task in left}))

    def barriers(self) -> list[tuple[str, str]]:
        """Each one's node and label."""
        return [(self.node[node], "all finished") for node in self.graph if is_barrier(node)]

    def groups(self) -> list[tuple[str, list[Task]]]:
        """Each phase's name and tasks. Tasks in no phase, or in the only one, have no name and get no frame."""
        phase_of = {task_id: at for at, phase in enumerate(self.state.phases) for task_id in phase.tasks}
        members: dict[int | None, list[Task]] = {}
        for task in self.tasks:
            members.setdefault(phase_of.get(task.id) if len(self.state.phases) > 1 else None, []).append(task)
        names = {at: headline(phase.name or phase.id, 60) for at, phase in enumerate(self.state.phases)}
        return [("" if at is None else names[at], tasks) for at, tasks in members.items()]

    def edges(self) -> Iterator[tuple[str, str, bool, bool]]:
        """From, to, whether it was inferred, and whether it is on the critical path."""
        critical = set(pairwise(self.path))
        for need, task_id in pairwise(self.path):
            task = self.state.tasks[task_id]
            for node in map(barrier_node, () if need in task.depends_on else task.after):
                critical |= {(need, node), (node, task_id)} if need in self.graph[node] else set()
        for node, needs in self.graph.items():
            inferred = set(needs if is_barrier(node) else self.state.tasks[node].inferred)
            for need in needs:
                yield self.node[need], self.node[node], need in inferred or is_barrier(need), (need, node) in critical

    def statuses(self) -> list[str]:
        return list(dict.fromkeys(task.status for task in self.tasks))


def _label(task: Task) -> str:
    return f"{task.id}: {headline(task.description.replace('`', ''), 48)}"


def _entities(text: str) -> str:
    """Mermaid reads HTML, Markdown and its own directives inside a label, so only plain characters stay as they are."""
    return re.sub(r"[^\w .,:/()'?!…-]|:(?! )", lambda found: f"#{ord(found[0])};", " ".join(text.split()))


def _quoted(text: str) -> str:
    return " ".join(text.split()).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
