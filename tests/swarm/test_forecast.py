"""`run --dry-run`, with the times of earlier runs."""

import sqlite3
from contextlib import closing

import pytest

from swamr import Pipeline
from swamr.layout import Layout
from swamr.routing.history import History
from swamr.runner.schedule import Costs, forecast, ranking
from tests.swarm.harness import independent, prepare

CHAIN = {"A": [], "B": ["A"], "C": ["B"]}
STEPS = """
    [workspace]
    install = ["sleep 0.1"]
    setup = ["sleep 0.1"]
    [qa]
    commands = ["sleep 0.1"]
    [integration]
    commands = ["sleep 0.1"]
"""


def play(project, needs, slots=4, mode="streaming", cells=None, **costs):
    """Each agent takes 20, QA 10 and a batch of the merge queue 10, unless told otherwise."""
    state = Pipeline(prepare(project, needs, **(cells or {})).path / "swamr").state()
    costs = Costs(**{"agent": 10, "qa": 10, "integration": 10, "max_stacked": 8} | costs)
    played = forecast(state, state.in_order(), slots, mode, ranking(state), costs)
    return [start for start, _ in played.starts], played.length


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"start_after": "landed"}, ([0, 40, 80], 120)),
        ({"start_after": "checked"}, ([0, 30, 60], 100)),
        ({"start_after": "submitted"}, ([0, 20, 40], 80)),
        ({"start_after": "submitted", "slots": 1}, ([0, 30, 60], 100)),
        ({"start_after": "checked", "mode": "waves"}, ([0, 40, 80], 120)),
        ({"start_after": "checked", "start_up": 7, "setup": 1}, ([7, 38, 69], 110)),
        ({"start_after": "checked", "cells": {"run": {"B": "`true`"}}}, ([0, 40, 70], 110)),
        ({"start_after": "checked", "cells": {"files": dict.fromkeys("ABC", "`a.py`")}}, ([0, 30, 60], 100)),
        ({"start_after": "checked", "integration": 100}, ([0, 30, 60], 230)),
        ({"start_after": "checked", "integration": 100, "max_stacked": 1}, ([0, 30, 130], 330)),
    ],
)
def test_a_chain_overlaps_what_start_after_allows(project, options, expected):
    assert play(project, CHAIN, **options) == expected


def test_tasks_that_pass_together_share_one_merge_test(project):
    assert play(project, independent("ABCDE"), start_after="checked") == ([0, 0, 0, 0, 30], 70)


@pytest.mark.slow
def test_a_run_times_its_steps_and_the_next_forecast_uses_them(project):
    prepare(project, CHAIN, config=STEPS)
    before = project.json("run", "--dry-run")
    assert (before["seconds"], before["step_seconds"], before["order"][0]["start_seconds"]) == (None, {}, None)
    assert not (project.path / "swamr/.local/history.db").exists()
    project.swamr("run", "--only", "A")
    after = project.json("run", "--dry-run")
    times = after["step_seconds"]
    assert list(times) == ["install", "setup", "agent", "qa", "integration"]
    assert all(times[step] >= 0.1 for step in times if step != "agent")
    # The workspaces are warm and the target has passed, so nothing comes before B.
    attempt = times["setup"] + 2 * times["agent"] + times["qa"]
    assert [each["start_seconds"] for each in after["order"]] == pytest.approx([0, attempt], abs=0.01)
    assert (after["lengths"]["4"], [each["start"] for each in after["order"]]) == (4, [0, 2])
    assert project.json("run", project.state["plan"]["path"], "--dry-run")["seconds"] == after["seconds"]
    assert 'with start_after = "checked"' in project.swamr("run", "--dry-run").stdout


def test_the_forecast_counts_the_start_and_only_the_steps_that_are_configured(project):
    prepare(project, CHAIN, config=STEPS)
    with History(Layout(project.path / "swamr")) as history:
        for step, seconds in {"install": 300, "setup": 5, "agent": 60, "qa": 30, "integration": 55}.items():
            history.add_timing(step, seconds)
    assert project.json("run", "--dry-run")["seconds"]["4"] == 300 + 60 + 3 * 155 + 60
    assert project.json("run", "--dry-run", "--allow-red")["seconds"]["4"] == 300 + 3 * 155 + 60
    assert project.json("run", "--dry-run", "--in-place")["seconds"]["1"] == 3 * 150
    assert "about 15 min  <- this run" in project.swamr("run", "--dry-run").stdout
    project.configure()
    assert project.json("run", "--dry-run")["seconds"]["4"] == 3 * 120


def test_a_history_that_cannot_be_read_costs_only_the_estimate(project):
    prepare(project, CHAIN)
    with closing(sqlite3.connect(project.path / "swamr/.local/history.db")) as database:
        database.execute("PRAGMA user_version = 99")
    shown = project.swamr("run", "--dry-run")
    assert "written by a newer swamr" in shown.stderr
    assert "Critical path: A -> B -> C" in shown.stdout
