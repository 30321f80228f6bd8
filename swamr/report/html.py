"""The report as one HTML page, with no script and nothing to fetch."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from unicodedata import east_asian_width

from swamr.graph import Graph, is_barrier, levels
from swamr.pipeline.excerpts import opened_at_error
from swamr.report.labels import holds_up, short_ids
from swamr.report.prose import prose
from swamr.report.summary import HEADINGS, Row, Summary
from swamr.resources import render
from swamr.wording import dollars, duration

_MOST_TITLED = 60
_MOST_DRAWN = 2000
_MOST_EDGES = 8000


@dataclass(frozen=True)
class _Grid:
    width: int
    height: int
    across: int
    down: int
    titled: bool


@dataclass(frozen=True)
class _Drawing:
    grid: _Grid
    width: int
    height: int
    nodes: list[tuple[Row, int, int]]
    edges: str
    critical_edges: str


def as_html(summary: Summary) -> str:
    rows = {row.id: row for row in summary.tasks}
    # In a large plan, finished work would push what matters out of sight.
    left = {row.id: row for row in summary.tasks if row.group != "done"}
    drawn = left if left and len(rows) > _MOST_TITLED else rows
    state = summary.state
    ordering = state.ordering(state.tasks[task_id] for task_id in drawn)
    graph = {node: [need for need in needs if need in ordering] for node, needs in ordering.items()}
    labels = {task_id: task_id for task_id in drawn} | short_ids(rows)
    drawable = 0 < len(drawn) <= _MOST_DRAWN and sum(map(len, graph.values())) <= _MOST_EDGES
    return render(
        "report/page.html",
        summary=summary,
        rows=rows,
        headings=HEADINGS,
        anchors={task_id: f"task-{number}" for number, task_id in enumerate(rows, 1)},
        critical=set(summary.critical_path),
        drawing=_draw(graph, drawn, summary.critical_path, labels) if drawable else None,
        duration=duration,
        dollars=dollars,
        opened_at_error=opened_at_error,
        prose=prose,
        fit=_fit,
        labels=labels,
        holds_up=holds_up(state),
    )


def _draw(graph: Graph, rows: dict[str, Row], critical: list[str], labels: dict[str, str]) -> _Drawing:
    """A column for each wave. A task stands as near as it can to the mean height of its dependencies."""
    width = max(60, 12 + 7 * max(len(labels[task_id]) for task_id in rows))
    grid = _Grid(164, 44, 200, 56, True) if len(rows) <= _MOST_TITLED else _Grid(width, 18, width + 24, 23, False)
    columns: dict[int, list[str]] = defaultdict(list)
    wave = levels(graph)
    for task_id in rows:
        columns[wave[task_id]].append(task_id)
    tallest = max(map(len, columns.values()))
    line: dict[str, int] = {}
    for _, column in sorted(columns.items()):
        wanted = {task_id: _mean([line[need] for need in graph[task_id] if need in line]) for task_id in column}
        free = 0
        for done, task_id in enumerate(sorted(column, key=wanted.__getitem__)):
            line[task_id] = min(max(free, round(wanted[task_id])), tallest - len(column) + done)
            free = line[task_id] + 1
    at = {task_id: (wave[task_id] * grid.across + 2, line[task_id] * grid.down + 2) for task_id in rows}
    # A barrier is a point between two columns, where its edges meet. Its place is that of a box of no width.
    points = {
        node: ((wave[node] + 1) * grid.across - (grid.across - grid.width) // 2 + 2, (tallest - 1) * grid.down // 2 + 2)
        for node, needs in graph.items()
        if needs and is_barrier(node)
    }
    starts, ends = at | {node: (x - grid.width, y) for node, (x, y) in points.items()}, at | points
    edges = [(need, node) for node, needs in graph.items() for need in needs if need in starts]
    return _Drawing(
        grid,
        width=(len(columns) - 1) * grid.across + grid.width + 4,
        height=(tallest - 1) * grid.down + grid.height + 4,
        nodes=[(row, *at[row.id]) for row in rows.values()],
        edges="".join(_curve(grid, starts[need], ends[node]) for need, node in edges),
        critical_edges="".join(_curve(grid, at[need], at[task_id]) for need, task_id in pairwise(critical)),
    )


def _mean(numbers: list[int]) -> float:
    return sum(numbers) / len(numbers) if numbers else 0


def _curve(grid: _Grid, source: tuple[int, int], target: tuple[int, int]) -> str:
    left, right, bend = source[0] + grid.width, target[0], (grid.across - grid.width) * 2 // 3
    start, end = source[1] + grid.height // 2, target[1] + grid.height // 2
    return f"M{left} {start}C{left + bend} {start} {right - bend} {end} {right} {end}"


def _fit(text: str, columns: int) -> str:
    """Cut a label to fit its box: SVG does not do that by itself."""
    used = 0
    for at, char in enumerate(text):
        used += 2 if east_asian_width(char) in "WF" else 1
        if used > columns:
            return f"{text[: at - 1]}…"
    return text
