"""What the history says, as plain data for the command line and the dashboard. An unknown figure is None."""

import json
from datetime import UTC, datetime
from typing import Any

from swamr.agents.registry import BUILT_IN, load_executors
from swamr.config import Config
from swamr.errors import SwamrError, did_you_mean
from swamr.layout import Layout
from swamr.routing.breaker import Breaker
from swamr.routing.history import GOOD, History
from swamr.wording import cost_so_far

Row = dict[str, Any]

_RUNS = "SELECT runs.*, reason FROM runs LEFT JOIN run_reasons ON run = id"
_WORKED = ("passed", "failed", "returned", "delegated", "question", "unreviewed")

# A provider's failure or an interrupt says nothing of the work, so the rate leaves those out.
# An attempt that never reached a model has no cost to be unknown.
_TOTALS = f"""
    count(*) AS attempts,
    count(*) FILTER (WHERE outcome = 'passed') AS passed,
    avg({GOOD}) AS success_rate,
    count(*) FILTER (WHERE failure = 'integration') AS integration_failures,
    count(*) FILTER (WHERE outcome = 'provider') AS provider_failures,
    sum(tokens) AS tokens,
    round(sum(cost), 6) AS cost_usd,
    count(*) FILTER (
        WHERE cost IS NULL AND outcome NOT IN ('provider', 'setup', 'unprepared') AND executor NOT IN {tuple(BUILT_IN)}
    ) AS attempts_of_unknown_cost
"""


def executor_overview(layout: Layout, config: Config) -> list[Row]:
    """Each executor that is configured or has been used, with its breaker and its totals."""
    executors = load_executors(config, layout)
    with History(layout) as history:
        breakers = history.breakers()
        rows = history.query(f"SELECT executor, {_TOTALS} FROM attempts GROUP BY executor")
    totals = {row["executor"]: dict(row) for row in rows if row["executor"] not in BUILT_IN}
    counts = ("attempts", "passed", "integration_failures", "provider_failures", "attempts_of_unknown_cost")
    nothing = dict.fromkeys(counts, 0) | dict.fromkeys(("success_rate", "tokens", "cost_usd"))
    records = {name: totals.get(name, nothing) for name in [*executors, *totals]}
    return [
        {
            "executor": name,
            **record,
            "cost": cost_so_far(record["cost_usd"], record["attempts_of_unknown_cost"]),
            **breaker_facts(breakers.get(name, Breaker())),
        }
        for name, record in records.items()
    ]


def breaker_facts(breaker: Breaker) -> Row:
    until = breaker.until if breaker.cooling(datetime.now(UTC)) else None
    return {
        "breaker": breaker.state,
        "until": until.isoformat(timespec="seconds") if until else None,
        "cause": breaker.cause.category if breaker.cause else None,
    }


def by_category(history: History, most: int) -> list[Row]:
    """Each executor's record in each category, the most used first. Children count for the one that delegated."""
    rows = history.query(
        f"""
        WITH child AS (
            SELECT parent, max({GOOD}) AS good, sum(seconds) AS took
            FROM attempts WHERE parent IS NOT NULL GROUP BY parent, task
        ), children AS (
            SELECT parent, sum(good) AS good, count(good) AS judged, sum(took) AS child_seconds, count(*) AS begun
            FROM child GROUP BY parent
        )
        SELECT executor, category, {_TOTALS},
               sum(children > 0) AS delegated_attempts,
               avg(CASE WHEN children > 0 THEN joined END) AS delegated_success_rate,
               1.0 * sum(good) / sum(judged) AS child_success_rate,
               avg(nullif(children, 0)) AS mean_children,
               sum(child_seconds) / sum(begun) AS mean_child_seconds
        FROM attempts LEFT JOIN children ON children.parent = attempts.seq
        GROUP BY executor, category ORDER BY count(*) DESC, executor, category LIMIT ?
        """,
        most,
    )
    return [dict(row) for row in rows]


def recent_runs(history: History, most: int) -> list[Row]:
    return [dict(row) for row in history.query(f"{_RUNS} ORDER BY runs.rowid DESC LIMIT ?", most)]


def next_start(history: History, run_id: str) -> datetime | None:
    later = history.query("SELECT min(started) FROM runs WHERE rowid > (SELECT rowid FROM runs WHERE id = ?)", run_id)
    return datetime.fromisoformat(later[0][0]) if later and later[0][0] else None


def run_report(history: History, run_id: str) -> Row:
    """One run. Its outcome and end are None while it lasts, and if it was killed."""
    found = history.query(f"{_RUNS} WHERE id = ?", run_id)
    if not found:
        hint = did_you_mean(run_id, (run["id"] for run in recent_runs(history, 100)))
        raise SwamrError(f"no run has the id {run_id}{hint or '; `swamr history` lists them'}")
    run = dict(found[0])
    attempts = history.query("SELECT * FROM attempts WHERE run = ? ORDER BY seq", run_id)
    end = run["ended"] or max((attempt["ended"] for attempt in attempts), default=run["started"])
    last: dict[str, Any] = {}
    reroutes = []
    for attempt in attempts:
        if (before := last.get(attempt["task"])) and before["executor"] != attempt["executor"]:
            cause = before["failure"] or before["outcome"]
            move = {"task": attempt["task"], "from": before["executor"], "to": attempt["executor"], "cause": cause}
            reroutes += [move] if before["outcome"] != "delegated" else []
        last[attempt["task"]] = attempt
    changes = history.query(
        "SELECT * FROM breaker_changes WHERE at BETWEEN ? AND ? ORDER BY rowid", run["started"], end
    )
    totals = dict(history.query(f"SELECT {_TOTALS} FROM attempts WHERE run = ?", run_id)[0])
    tasks = [_task(attempt) for attempt in last.values()]
    return {
        **run,
        "seconds": (datetime.fromisoformat(end) - datetime.fromisoformat(run["started"])).total_seconds(),
        **totals,
        "tasks": tasks,
        "delegations": [_delegation(history, attempt) for attempt in attempts if attempt["children"]],
        "artifacts": sorted({path for task in tasks if task["outcome"] == "passed" for path in task["artifacts"]}),
        "reroutes": reroutes,
        "effective_executors": sorted({task["executor"] for task in tasks if task["outcome"] in _WORKED}),
        "breaker_changes": [dict(change) for change in changes],
    }


def _task(attempt: Any) -> Row:
    keys = ("executor", "outcome", "seconds", "summary")
    return {"id": attempt["task"], **{key: attempt[key] for key in keys}, "artifacts": json.loads(attempt["artifacts"])}


def _delegation(history: History, parent: Any) -> Row:
    attempts = history.query("SELECT * FROM attempts WHERE parent = ? ORDER BY seq", parent["seq"])
    return {
        "parent": parent["task"],
        "executor": parent["executor"],
        "joined": bool(parent["joined"]),
        "child_count": parent["children"],
        "children": list({attempt["task"]: _task(attempt) for attempt in attempts}.values()),
    }
