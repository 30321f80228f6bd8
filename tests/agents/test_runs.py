"""Routing, breakers and budgets in real runs of scripted agents."""

import json
import os

import pytest

from tests.support import Project, table

WORK = 'echo "$SWAMR_TASK_ID" > "$SWAMR_TASK_ID.txt"'


def executor(name, shell, settings=""):
    return f"[executors.{name}]\ncommand = {json.dumps(['sh', '-c', shell])}\n{settings}\n"


@pytest.mark.slow
def test_the_only_executor_is_waited_for_and_its_limit_uses_no_attempt(project, tmp_path):
    limited_once = f"mkdir {tmp_path}/limited && exit 75; {WORK}"
    config = "[run]\nmax_attempts = 1\n" + executor("only", limited_once, "cooldown_seconds = 0.5")
    project.init(table("A | One |"), config).commit()
    assert "breaker OPEN until" in project.swamr("run").stderr
    run = project.json("status", project.json("history")["runs"][0]["id"])
    assert [change["state"] for change in run["breaker_changes"]] == ["OPEN", "HALF_OPEN", "CLOSED"]
    assert (run["provider_failures"], run["passed"], run["artifacts"], run["cost_usd"]) == (1, 1, ["A.txt"], None)


@pytest.mark.slow
def test_an_executor_never_has_more_attempts_than_slots(project, tmp_path):
    alone = f"mkdir {tmp_path}/busy || exit 1; sleep 0.1; {WORK}; rmdir {tmp_path}/busy"
    config = "[run]\nmax_attempts = 1\n" + executor("narrow", alone, "slots = 1")
    project.init(table("A | One | -", "B | Two | -", "C | Three | -"), config).commit()
    project.swamr("run", "--concurrency", 3)
    assert set(project.statuses().values()) == {"completed"}


@pytest.mark.slow
def test_a_run_command_costs_nothing_and_teaches_routing_nothing(project):
    project.write("tasks.json", json.dumps([{"id": "A", "task": "One", "run": WORK}, {"id": "B", "task": "Two"}]))
    project.configure(executor("only", WORK))
    project.commit()
    project.swamr("run", "tasks.json", "--only", "A")
    assert "shell general 1 100% none none" in " ".join(project.swamr("history").stdout.split())
    assert project.swamr("route", "A").stdout == "A goes to shell: its own Run command does it\n"
    assert project.json("route", "B")["scores"][0]["why"]["temporal"].endswith("no attempts")


@pytest.mark.slow
def test_failed_integration_tests_count_against_the_executor_and_a_question_does_not(project):
    shell = f'{WORK}; test $SWAMR_TASK_ID = Red || echo Why > "$SWAMR_AGENT_DIR/needs_human.md"'
    config = '[integration]\ncommands = ["! test -f Red.txt"]\nmax_revision_rounds = 1\n' + executor("only", shell)
    project.init(table("Red | One | -", "Ask | Two | -"), config).commit()
    project.swamr("run", code=1)
    run = project.json("status", project.json("history")["runs"][0]["id"])
    assert {task["id"]: task["outcome"] for task in run["tasks"]} == {"Red": "returned", "Ask": "question"}
    assert (run["passed"], run["success_rate"], run["artifacts"]) == (0, 0, [])
    assert project.json("route", "Red")["scores"][0]["why"]["history"] == "general: 0 of 2 passed"


@pytest.mark.slow
def test_a_conflict_is_no_failure_and_approved_work_is_judged_by_a_later_run(project):
    config = '[integration]\ncommands = ["! test -f Red.txt"]\nrequire_approval = true\n' + executor("only", WORK)
    project.init(table("Red | One | -", "Clash | Two | -"), config).commit()
    project.swamr("run", code=1)
    project.write("Clash.txt", "the user's\n")
    project.git("add", "Clash.txt")
    project.git("commit", "-qm", "Mine")
    for task_id in ("Red", "Clash"):
        project.swamr("approve", task_id)
    project.swamr("run", code=1)
    first = project.json("status", project.json("history")["runs"][-1]["id"])
    assert [task["outcome"] for task in first["tasks"]] == ["returned", "returned"]
    assert (first["integration_failures"], first["success_rate"]) == (1, 0)


@pytest.mark.slow
def test_a_folder_in_place_of_the_result_does_not_block_the_retries(project):
    shell = f'test $SWAMR_ATTEMPT = 3 || {{ mkdir -p "$SWAMR_AGENT_DIR/result.json/x"; exit 1; }}; {WORK}'
    project.init(table("A | One |"), executor("only", shell)).commit()
    project.swamr("run")
    assert project.task("A")["attempts"] == 3


def test_a_task_may_name_a_preset_that_is_not_configured(project, tmp_path):
    events = [{"type": "thread.started", "thread_id": "t"}, {"type": "turn.completed", "usage": {"input_tokens": 9}}]
    program = Project(tmp_path / "bin").write("codex", f"#!/bin/sh\n{WORK}\n")
    program.write_text(program.read_text() + "".join(f"echo '{json.dumps(event)}'\n" for event in events))
    program.chmod(0o755)
    project.write("tasks.json", json.dumps([{"id": "A", "task": "One", "executor": "codex"}]))
    project.swamr("init", "tasks.json")
    project.commit()
    project.swamr("run", env={"PATH": f"{program.parent}{os.pathsep}{Project.PATH}"})
    assert (project.task("A")["status"], project.task("A")["tokens"]) == ("completed", 9)
