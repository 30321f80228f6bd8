import json
import sqlite3

import pytest

from swamr.agents.job import Failure
from swamr.config import load_config
from swamr.errors import SwamrError
from swamr.layout import Layout
from swamr.routing.history import History
from swamr.routing.router import Router
from swamr.routing.statistics import by_category, executor_overview, run_report
from tests.agents.jobs import NOON, at, attempt, task
from tests.agents.test_acp import COMMAND
from tests.support import table


def record_a_run(layout):
    """P delegates to two children, one of which needs a second try; R is rerouted after a rate limit."""
    with History(layout) as history:
        run_id, router = history.start_run(NOON), Router({}, history, "balanced")
        parent, moved = task("Fix it", id="P"), task("Document it", id="R")
        for name, passed, of, fields in [
            ("a", None, parent, {"children": 2}),
            ("b", True, task(id="P/1"), {"parent_id": "P", "seconds": 2, "artifacts": ["one.py"]}),
            ("b", False, task(id="P/2"), {"parent_id": "P", "seconds": 4}),
            ("b", True, task(id="P/2"), {"parent_id": "P", "seconds": 6}),
            ("a", True, parent, {"artifacts": ["one.py", "all.py"], "cost_usd": 0.5, "tokens": 10}),
            ("a", None, moved, {"failure": Failure(category="rate_limited", fault="provider", message="429")}),
            ("b", True, moved, {}),
        ]:
            router.finished(attempt(name, passed, of, run_id=run_id, **fields), at(5))
        history.end_run(run_id, "completed", at(30))
    return run_id


def test_the_history_has_the_figures_of_delegation(tmp_path):
    record_a_run(Layout(tmp_path))
    with History(Layout(tmp_path)) as history:
        rows = {(row["executor"], row["category"]): row for row in by_category(history, 20)}
        assert len(by_category(history, 1)) == 1
    expected = {"success_rate": 1, "delegated_attempts": 1, "delegated_success_rate": 1, "child_success_rate": 1}
    assert rows["a", "debugging"].items() >= {**expected, "mean_children": 2, "mean_child_seconds": 6}.items()
    assert rows["a", "documentation"]["success_rate"] is None
    assert (rows["b", "general"]["success_rate"], rows["b", "general"]["cost_usd"]) == (2 / 3, None)


def test_a_child_that_never_passes_counts_once_and_one_that_was_never_judged_not_at_all(tmp_path):
    with History(Layout(tmp_path)) as history:
        history.add(attempt("a", of=task("Fix it", id="P"), children=3))
        for child, passed in [("1", True), ("2", False), ("2", False), ("2", False), ("3", None)]:
            history.add(attempt("b", passed, task(id=f"P/{child}"), parent_id="P"))
        row = by_category(history, 20)[1]
    assert (row["delegated_success_rate"], row["child_success_rate"], row["mean_children"]) == (0, 0.5, 3)


def test_a_past_run_shows_its_delegations_artifacts_and_reroutes(tmp_path):
    run_id = record_a_run(Layout(tmp_path))
    with History(Layout(tmp_path)) as history:
        run = run_report(history, run_id)
        with pytest.raises(SwamrError, match=f"did you mean {run_id}"):
            run_report(history, run_id[:-1])
    assert (run["outcome"], run["seconds"], run["artifacts"]) == ("completed", 30, ["all.py", "one.py"])
    assert run["reroutes"] == [{"task": "R", "from": "a", "to": "b", "cause": "rate_limited"}]
    assert [child["id"] for child in run["delegations"][0]["children"]] == ["P/1", "P/2"]
    assert run["effective_executors"] == ["a", "b"]


def test_the_overview_has_unused_executors_and_unknown_costs_and_creates_nothing(tmp_path):
    layout = Layout(tmp_path)
    layout.config.write_text("[executors.codex]")
    assert executor_overview(layout, load_config(layout.config))[0]["attempts"] == 0
    assert not layout.local.exists()
    record_a_run(layout)
    with History(layout) as history:
        history.add(attempt("shell", True))
    rows = json.loads(json.dumps(executor_overview(layout, load_config(layout.config))))
    assert [(row["executor"], row["breaker"], row["cost_usd"]) for row in rows] == [
        ("codex", "CLOSED", None),
        ("a", "OPEN", 0.5),
        ("b", "CLOSED", None),
    ]


def test_a_damaged_or_newer_history_is_reported_and_left_alone(tmp_path):
    layout = Layout(tmp_path)
    record_a_run(layout)
    connection = sqlite3.connect(layout.local / "history.db")
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    with pytest.raises(SwamrError, match="newer swamr"):
        History(layout).breakers()
    (layout.local / "history.db").write_text("not a database" * 100)
    with pytest.raises(SwamrError, match="delete it"):
        History(layout).breakers()


def test_route_history_and_status_print_what_was_recorded(project):
    config = '[executors.b]\ncommand = ["true"]\n[executors.c]\ncommand = ["true"]\nexpertise = ["docs", "guides"]'
    project.init(table("A | Write the guide |"), config)
    assert "No history yet" in project.swamr("history").stdout
    run_id = record_a_run(Layout(project.path / "swamr"))
    assert "A goes to c: it has the best balanced score" in project.swamr("route", "A").stdout
    assert project.json("route", "A", "--strategy", "fast")["scores"][0]["why"]["history"].endswith("1 of 1 passed")
    printed = project.swamr("history", 5).stdout
    assert run_id in printed and "$0.50 + 1 unknown" in printed and "67%" in printed
    assert "Delegated: parents 1, children 2" in project.swamr("status", run_id).stdout


def test_doctor_checks_each_executor_without_running_a_users_command(project):
    project.init(
        table("A | One |"),
        f"""
        [executors.speaker]
        command = {COMMAND}
        transport = "acp"
        [executors.gemini]
        program = ["sh", "-c", "echo 0.1.0"]
        [executors.codex]
        program = ["no-such-codex"]
        """,
        agent=f"touch {project.path}/ran",
    ).commit()
    checks = project.json("doctor", code=1)["checks"]
    first = {check["subject"]: (check["status"], check["message"]) for check in reversed(checks)}
    assert [first[subject][0] for subject in ("config", "git", "state", "agent", "speaker")] == ["ok"] * 5
    assert "ACP handshake with scripted 1.2" in first["speaker"][1]
    assert first["gemini"][0] == "warning" and "npm install -g @google/gemini-cli" in first["gemini"][1]
    assert first["codex"][0] == "error" and "npm install -g @openai/codex" in first["codex"][1]
    assert not (project.path / "ran").exists()


def test_doctor_warns_of_a_newer_program_and_not_of_the_key_that_gemini_needs(project):
    project.init(table("A | One |"), '[executors.gemini]\nprogram = ["sh", "-c", "echo 100.0.0"]').commit()
    printed = project.swamr("doctor", env={"GEMINI_API_KEY": "test"}).stdout
    assert "version 100.0.0, which is newer than the tested" in printed and "GEMINI_API_KEY" not in printed


def test_doctor_shows_an_open_breaker_and_closes_it_when_asked(project):
    project.init(table("A | One |"), '[executors.a]\ncommand = ["true"]')
    record_a_run(Layout(project.path / "swamr"))
    assert "breaker OPEN" in project.swamr("doctor").stdout
    assert "breaker CLOSED" in project.swamr("doctor", "--reset-breakers").stdout


def test_doctor_works_before_init_and_reports_every_broken_part(project):
    assert "swamr init" in project.swamr("doctor").stdout
    assert not list(project.path.iterdir())
    project.git("init", "-q")
    project.write("swamr/state.json", "{")
    project.write("swamr/config.toml", "[agnt]")
    checks = project.json("doctor", code=1)["checks"]
    assert [check["subject"] for check in checks if check["status"] == "error"] == ["config", "git", "state"]
