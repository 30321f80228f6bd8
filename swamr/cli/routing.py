"""Why a task goes where it goes, and what past runs did: `route`, `history` and `status RUN_ID`."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any

import typer

from swamr.agents.registry import load_executors
from swamr.cli.common import Dir, Json, TaskId, show, show_json
from swamr.errors import listed
from swamr.layout import Layout
from swamr.pipeline.activities import needs_a_run
from swamr.pipeline.api import Pipeline
from swamr.pipeline.picking import headline
from swamr.report.times import Share, all_spans, between, in_words, split
from swamr.routing.history import History
from swamr.routing.router import Choice, Router
from swamr.routing.scoring import SIGNALS, WEIGHTS
from swamr.routing.statistics import Row, breaker_facts, by_category, next_start, recent_runs, run_report
from swamr.routing.traits import traits
from swamr.runner.heartbeat import last_alive
from swamr.runner.lock import is_running
from swamr.wording import dollars, duration


def route(
    task_id: TaskId,
    strategy: Annotated[str | None, typer.Option(metavar="NAME", help="fast, reliable, balanced or explore.")] = None,
    as_json: Json = False,
    folder: Dir = None,
) -> None:
    """Show which executor a task would go to now, with each one's scores and the reasons."""
    pipeline = Pipeline(folder)
    report = _route_report(pipeline, task_id, strategy or pipeline.config.routing.strategy)
    if as_json:
        show_json(report)
        return
    verdict = f"goes to {report['executor']}" if report["executor"] else "has no executor now"
    show(f"{report['task']} {verdict}: {report['reason']}")
    if not (scores := report["scores"]):
        return
    show(f"Category {report['category']}, tier {report['tier']}, strategy {report['strategy']}.")
    rows = [[row["executor"], f"{row['score']:.3f}", *(f"{row['signals'][s]:.2f}" for s in SIGNALS)] for row in scores]
    _table(
        ["executor", "score", *SIGNALS], [*rows, ["(weight)", "", *map("{:.2f}".format, report["weights"].values())]]
    )
    for row in scores:
        show(f"\n{row['executor']}" + (f" is passed over: {row['obstacle']}" if row["obstacle"] else ""))
        for signal, why in row["why"].items():
            show(f"  {signal:11}{why}")


def _route_report(pipeline: Pipeline, task_id: str, strategy: str) -> Row:
    task, now = pipeline.show(task_id), pipeline.clock()
    busy: dict[str, int] = {}
    for other in pipeline.state().tasks.values():
        if other.id != task.id and other.attempt and (name := other.attempt.executor):
            busy[name] = busy.get(name, 0) + 1
    with History(pipeline.layout) as past:
        router = Router(load_executors(pipeline.config, pipeline.layout), past, strategy)
        choice = router.choose(task, busy, now)
        scores = []
        for name, executor in () if task.run else router.executors.items():
            score, wait = router.score(task, executor, now), router.obstacle(executor, busy, now)
            unrouted = None if executor.routed or name == task.executor else "it takes only the tasks that name it"
            scores.append(
                {
                    "executor": name,
                    "score": round(score.total, 4),
                    "signals": {signal: round(found.value, 4) for signal, found in score.signals.items()},
                    "why": {signal: found.why for signal, found in score.signals.items()},
                    "obstacle": wait.reason if wait else unrouted,
                    **breaker_facts(router.breakers[name]),
                }
            )
    return {
        "task": task.id,
        "executor": "shell" if task.run else choice.executor.name if isinstance(choice, Choice) else None,
        "reason": "its own Run command does it" if task.run else choice.reason,
        "category": traits(task).category,
        "tier": traits(task).tier,
        "strategy": router.strategy,
        "weights": dict(zip(SIGNALS, WEIGHTS[router.strategy], strict=True)),
        "scores": sorted(scores, key=lambda row: -row["score"]),
    }


def history(
    most: Annotated[int, typer.Argument(metavar="N", min=1, max=100_000, help="The most rows in each table.")] = 20,
    as_json: Json = False,
    folder: Dir = None,
) -> None:
    """Show how each executor has done in each category of task, and list the latest runs."""
    with History(layout := Layout.find(folder)) as past:
        records, runs, live = by_category(past, most), recent_runs(past, most), _live_run(layout, past)
    if as_json:
        show_json({"executors": records, "runs": runs})
        return
    if not runs:
        show("No history yet: `swamr run` records it.")
        return
    rows = [
        [row["executor"], row["category"], row["attempts"], _rate(row["success_rate"]), _tokens(row), _cost(row)]
        for row in records
    ]
    _table(["executor", "category", "attempts", "success", "tokens", "cost"], rows, "Attempts")
    rows = [
        [
            *(row[key] for key in ("executor", "category", "delegated_attempts")),
            *(_rate(row[key]) for key in ("delegated_success_rate", "child_success_rate")),
            f"{row['mean_children']:.1f}",
            _duration(row["mean_child_seconds"]),
        ]
        for row in records
        if row["delegated_attempts"]
    ]
    heads = ["executor", "category", "delegated", "success", "child success", "mean children", "mean child time"]
    _table(heads, rows, "Delegation")
    rows = [[run["id"], _time(run["started"]), headline(_outcome(run, live), 100)] for run in runs]
    _table(["run", "started", "outcome"], rows, "Runs (`swamr status RUN_ID` shows one)")


def show_run(pipeline: Pipeline, run_id: str, as_json: bool) -> None:
    with History(pipeline.layout) as past:
        run, live = run_report(past, run_id), _live_run(pipeline.layout, past)
        run["seconds"], shares = _time_of(_plan_of(pipeline, past, run_id), run, next_start(past, run_id))
    if as_json:
        show_json(run | {"split": [share.model_dump() for share in shares]})
        return
    passed = sum(task["outcome"] == "passed" for task in run["tasks"])
    children = sum(delegation["child_count"] for delegation in run["delegations"])
    facts = {
        "Outcome": _outcome(run, live),
        "Tasks": f"{passed} of {len(run['tasks'])} passed; attempts: {run['attempts']}",
        "Started": _time(run["started"]),
        "Duration": _duration(run["seconds"]),
        "Time": in_words(shares),
        "Usage": f"tokens {_tokens(run)}, cost {_cost(run)}",
        "Delegated": f"parents {len(run['delegations'])}, children {children}",
        "Artifacts": f"{len(run['artifacts'])}  {listed(run['artifacts'])}".strip(),
        "Reroutes": len(run["reroutes"]),
        "Executors": ", ".join(run["effective_executors"]) or "none",
    }
    show(run["id"])
    for label, value in facts.items():
        show(f"  {label + ':':11}{value}")
    rows = [[task["id"], task["executor"], task["outcome"], _duration(task["seconds"])] for task in run["tasks"]]
    _table(["task", "executor", "last attempt", "took"], rows, "Tasks")
    rows = [[row["parent"], "yes" if row["joined"] else "no", _children(row)] for row in run["delegations"]]
    _table(["parent", "joined", "children"], rows, "Delegation")
    _table(["task", "from", "to", "after"], [list(move.values()) for move in run["reroutes"]], "Reroutes")
    rows = [[_time(change["at"]), change["executor"], change["state"]] for change in run["breaker_changes"]]
    _table(["time", "executor", "became"], rows, "Breakers")


def _plan_of(chosen: Pipeline, past: History, run_id: str) -> Pipeline:
    """The plans of a project share their history."""
    made = {row["attempt"] for row in past.query("SELECT attempt FROM attempts WHERE run = ?", run_id)}
    for plan in map(Pipeline, chosen.layout.plans()):
        if any(attempt.id in made for task in plan.state().tasks.values() for attempt in task.history):
            return plan
    return chosen


def _time_of(pipeline: Pipeline, run: Row, next_run: datetime | None) -> tuple[float, list[Share]]:
    """Its seconds, and what its tasks did in them. A run that was killed lasted until the last work that was seen."""
    now, began = pipeline.clock(), datetime.fromisoformat(run["started"])
    found = all_spans(pipeline.state(), now, last_alive(pipeline.layout)) if pipeline.layout.state.exists() else []
    ended = began + timedelta(seconds=run["seconds"])
    if not run["ended"]:
        own = (span for span in between(found, began, next_run or now) if needs_a_run(span.attempt, span.activity))
        ended = max([ended, *(span.end for span in own)])
    return (ended - began).total_seconds(), split(between(found, began, ended))


def _live_run(layout: Layout, past: History) -> str | None:
    return latest.id if (latest := past.latest()) and is_running(layout) else None


def _outcome(run: Row, live: str | None) -> str:
    if not run["outcome"]:
        return "running" if run["id"] == live else "killed"
    return f"{run['outcome']}, because {run['reason']}" if run["reason"] else str(run["outcome"])


def _children(delegation: Row) -> str:
    begun = [f"{child['id']} ({child['outcome']})" for child in delegation["children"]]
    waiting = delegation["child_count"] - len(begun)
    return ", ".join([*begun, *([f"{waiting} not begun"] if waiting else [])])


def _table(heads: Sequence[str], rows: Sequence[Sequence[Any]], title: str = "") -> None:
    """Columns as wide as their content, so that a pipe gets whole ids."""
    if not rows:
        return
    lines = [[" ".join(str(cell).split()) for cell in row] for row in (heads, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    show(f"\n{title}:" if title else "")
    for line in lines:
        show("  " + "  ".join(map(str.ljust, line, widths)).rstrip())


def _rate(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.0%}"


def _tokens(totals: Row) -> str:
    if totals["tokens"] is None:
        return "none" if _cost(totals) == "none" else "unknown"
    return f"{totals['tokens']:,}"


def _cost(totals: Row) -> str:
    cost, unknown = totals["cost_usd"], totals["attempts_of_unknown_cost"]
    if cost is None:
        return "unknown" if unknown or totals["tokens"] else "none"
    return dollars(cost) + (f" + {unknown} unknown" if unknown else "")


def _duration(seconds: float | None) -> str:
    return "-" if seconds is None else duration(seconds)


def _time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}"
