"""The report as Markdown, short enough for a pull request's comment whatever the size of the plan."""

import html
import re

from swamr.graph import is_barrier
from swamr.pipeline.picking import headline
from swamr.pipeline.state import State
from swamr.report.diagram import mermaid
from swamr.report.summary import HEADINGS, Group, Link, Row, Stuck, Summary
from swamr.report.times import in_words
from swamr.wording import dollars, duration

# GitHub refuses a comment of more than 65,536 characters, and Mermaid a graph of more than 500 edges.
_MOST_CHARACTERS = 65_000
_MOST_EDGES = 450
_MOST_TASKS = 80
_BAR = 10
_MARKUP = re.compile(r"[\\`*_\[\]|~$]|:(?=//)|(?<=www)\.|#(?=\W|$)", re.IGNORECASE)


def as_markdown(summary: Summary, limit: int = _MOST_CHARACTERS) -> str:
    most = _MOST_TASKS
    while len(text := _document(summary, most)) > limit and most:
        most //= 2
    return text


def _document(summary: Summary, most: int) -> str:
    metrics, times, each = summary.metrics, summary.times, summary.attempts_per_completion
    counts = ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in summary.counts.items())
    totals = [f"Attempts: {metrics.total_attempts}"]
    totals[0] += f" ({each:g} for each completed task)" if each else ""
    totals += (
        [f"Tokens: {metrics.tokens:,}{'+' * bool(metrics.uncounted_attempts)}"] if metrics.tokens is not None else []
    )
    phases = [
        [plain(phase.name), f"{_bar(phase.finished, len(phase.tasks))} {phase.finished}/{len(phase.tasks)}"]
        for phase in summary.phases
    ]
    parts = [
        f"## {plain(summary.title)}: {summary.project.status}",
        f"**{summary.progress_line}**" + (f": {counts}." if counts else ""),
        " · ".join([*totals, f"Cost: {summary.cost}"]),
        f"Pull request: {_link(summary.pull_request)}" if summary.pull_request else "",
        f"At work for {times.text}, from {times.dates}. Summed over tasks: {in_words(times.split)}." if times else "",
        *map(_alert, summary.alerts[:most]),
        _section(summary, "blocked", most),
        _landed(summary, most),
        _table(["Phase", "Progress"], phases, most),
        *(_section(summary, group, most) for group in HEADINGS if group != "blocked"),
        _graph(summary, most),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _alert(alert: Stuck) -> str:
    words = (plain(" ".join(text.replace("`", "").split()), 400) for text in (alert.cause, alert.next_step))
    return f"**{plain(alert.title)}.** " + "\n\n".join(words)


def _landed(summary: Summary, most: int) -> str:
    if not summary.landed:
        return ""
    lines = [f"### Landed ({len(summary.landed)}), riskiest first", ""]
    for each in summary.landed[:most]:
        facts = [each.change, each.checks, each.cost, (each.commit or "")[:10]]
        lines.append(f"- **{plain(each.id)}** {plain(each.description)}")
        lines += [f"  - Summary: {plain(' '.join(each.summary.split()), 400)}"] if each.summary else []
        lines.append(f"  - {' · '.join(plain(fact) for fact in facts if fact)}")
        lines += [f"  - ⚠ It {plain(caution.replace('`', ''), 320)}" for caution in each.cautions]
    return "\n".join(lines) + _more(len(summary.landed) - most)


def _more(hidden: int) -> str:
    return f"\n\nAnd {hidden} more; the HTML and JSON reports have them all." if hidden > 0 else ""


def _section(summary: Summary, group: Group, most: int) -> str:
    if not (rows := summary.rows(group)):
        return ""
    cells = [_cells(row) for row in rows[:most]]
    names = [name for name in cells[0] if any(row[name] for row in cells)] if cells else []
    table = _table(names, [[row[name] for name in names] for row in cells], most, len(rows))
    heading = f"{HEADINGS[group]} ({len(rows)})"
    if (group in ("waiting", "done") and len(rows) > 10) or (group == "done" and summary.landed):
        return f"<details><summary>{heading}</summary>\n\n{table}\n\n</details>"
    return f"### {heading}\n\n{table}"


def _cells(row: Row) -> dict[str, str]:
    note = row.note or (row.qa_feedback if row.status == "failed" else None)
    return {
        "ID": plain(row.id),
        "Task": plain(row.description),
        "Status": row.status.replace("_", " ") + " (forced)" * row.forced,
        "Attempts": str(row.attempts or ""),
        "By": plain(row.by or ""),
        "Time": "" if row.seconds is None else duration(row.seconds),
        "Cost": "" if row.cost_usd is None else dollars(row.cost_usd),
        "Commit": plain((row.commit or "")[:10]),
        "Pull request": _link(row.pull_request) if row.pull_request else "",
        "Flags": plain("; ".join(map(str, row.flags)).replace("`", ""), 320),
        "Error": plain(row.error or "", 200),
        "Note": plain((note or "").replace("`", ""), 320),
    }


def _table(names: list[str], rows: list[list[str]], most: int, total: int = 0) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (names, ["---"] * len(names), *rows[:most])] if rows else []
    return "\n".join(lines) + _more(max(total, len(rows)) - most)


def _graph(summary: Summary, most: int) -> str:
    """The whole graph if it can be drawn, and otherwise the part where the work now is."""
    urgent_first = [task_id for group in HEADINGS for task_id in summary.groups[group]]
    kept = urgent_first[:most]
    while len(kept) > 1 and _edges(summary.state, set(kept)) > _MOST_EDGES:
        kept.pop()
    if not kept:
        return ""
    whole = len(kept) == len(urgent_first)
    part = "" if whole else f"The {len(kept)} tasks nearest to the work, of {len(urgent_first)}.\n\n"
    drawn = mermaid(summary.state if whole else _only(summary.state, set(kept)))
    return f"### Dependencies\n\n{part}```mermaid\n{drawn.strip()}\n```"


def _edges(state: State, kept: set[str]) -> int:
    graph = state.ordering(state.tasks[task_id] for task_id in kept)
    return sum(len(kept.intersection(needs)) + sum(map(is_barrier, needs)) for needs in graph.values())


def _only(state: State, kept: set[str]) -> State:
    tasks = {
        task.id: task.model_copy(update={"depends_on": [need for need in task.depends_on if need in kept]})
        for task in state.tasks.values()
        if task.id in kept
    }
    phases = [phase.model_copy(update={"tasks": [id for id in phase.tasks if id in kept]}) for phase in state.phases]
    barriers = {name: [need for need in needs if need in kept] for name, needs in state.barriers.items()}
    return state.model_copy(
        update={"tasks": tasks, "barriers": barriers, "phases": [phase for phase in phases if phase.tasks]}
    )


def _link(pull: Link) -> str:
    return f"[#{pull.number}]({pull.url}) ({pull.status})"


def _bar(done: int, total: int) -> str:
    return ("█" * (_BAR * done // total)).ljust(_BAR, "░")


def plain(text: str, width: int = 120) -> str:
    """One line that makes no markup or link. GitHub finds @name and #12 even when escaped, so they are split."""
    line = "".join(char if char.isprintable() or not char.isspace() else " " for char in headline(text, width))
    escaped = html.escape(_MARKUP.sub(r"\\\g<0>", line), quote=False)
    return re.sub(r"[@#](?=\w)", r"\g<0>&#8203;", escaped)
