import json
import re
import tomllib

import pytest

from swamr import Pipeline, SwamrError
from swamr.agents.presets import presets
from swamr.config import Config
from tests.pipeline.conftest import PLAN, snapshot
from tests.support import table

NATIVE = """\
# Project Plan: Ledger

## Summary

Keeps accounts.

## Tech Stack

| Layer | Choice |
|---|---|
| Backend | FastAPI |

## Phase 1: Foundation

| ID | Task | Agent | Size | Depends On | Criteria | Run | Verify |
|---|---|---|---|---|---|---|---|
| F1 | Create the package | @devops-automator | S | — | It imports | `touch ran` | `test -f ran` |
| F2 | Model accounts | @backend-architect | M | F1 | Sums are zero | | Look it over by eye |
| F3 | Model prices | @backend-architect | M | F1 | | | |

## Phase 2: Release

| ID | Task | Depends On |
|---|---|---|
| R1 | Publish | all F* |
"""
OTHER = table("X | Bake bread | —", "Y | Eat it | X").replace("Test", "Bakery")


def test_init_writes_the_state_and_says_what_it_read(project):
    project.write("plan.md", NATIVE)
    project.write("pyproject.toml", "")
    said = project.swamr("init").stdout
    state = project.state
    assert (state["project"]["name"], state["project"]["description"]) == ("Ledger", "Keeps accounts.")
    assert list(state["project"]["tech_stack"].values()) == ["FastAPI"]
    assert state["current_task"] == "F1"
    assert [(phase["id"], phase["tasks"]) for phase in state["phases"]] == [
        ("foundation", ["F1", "F2", "F3"]),
        ("release", ["R1"]),
    ]
    always = {"agent": None, "status": "pending", "attempts": 0, "depends_on": ["F1", "F2", "F3"]}
    assert (always | {"output_files": [], "qa_feedback": None, "completed_at": None}).items() <= project.task(
        "R1"
    ).items()
    for expected in ("4 tasks in 2 phases", "Dialect: table", "Order: ", "up to 2 tasks", "Found pyproject.toml"):
        assert expected in said
    assert re.findall(r"(?m)^  F\d \w+: .*", said) == ["  F1 run: touch ran", "  F1 verify: test -f ran"]
    assert "Next is F1" in said and 'preset = "claude-code"' in said
    assert not (project.path / "ran").exists()
    project.swamr("validate")


def test_the_first_config_chooses_nothing_and_is_valid_once_uncommented(project, monkeypatch):
    monkeypatch.chdir(project.path)
    project.write("plan.md", PLAN)
    project.write("package.json", '{"scripts": {"test": "jest"}}')
    Pipeline.init()
    text = project.read("swamr/config.toml")
    assert tomllib.loads(text) == {}
    config = Config.model_validate(tomllib.loads(re.sub(r"(?m)^# (?=\[|\w+ = )", "", text)))
    assert (config.qa.commands, config.workspace.install) == (["npm test"], ["npm install --no-package-lock"])
    assert config.run == Config().run
    assert [name for name in presets() if name not in text] == []


def test_a_config_is_never_overwritten(start, project):
    start(config="[run]\nmax_attempts = 7\n").load(force=True)
    assert project.read("swamr/config.toml") == "[run]\nmax_attempts = 7\n"


def test_the_plan_in_the_swamr_folder_comes_first(project, monkeypatch):
    monkeypatch.chdir(project.path)
    with pytest.raises(SwamrError, match=r"no swamr/plan\.md or plan\.md"):
        Pipeline.init()
    project.write("plan.md", PLAN)
    project.write("swamr/plan.md", OTHER)
    assert list(Pipeline.init().state().tasks) == ["X", "Y"]


def test_a_bad_plan_is_refused_with_every_problem_and_nothing_is_written(project):
    project.write("plan.md", table("A1 | One | A2", "A2 | Two | A1", "A3 | Three | —", "A3 | Again | —"))
    said = project.swamr("init", code=2).stderr
    assert re.search(r"plan\.md:\d+: .*(A1 . A2 . A1|A2 . A1 . A2)", said.replace("->", "→"))
    assert re.search(r"plan\.md:10: .*A3", said)
    assert [path.name for path in project.path.iterdir()] == ["plan.md"]


def test_a_file_without_tasks_gets_an_example(start):
    with pytest.raises(SwamrError, match=r"no tasks.*\n\| ID "):
        start("# Notes\n\nNothing here.\n")


def test_an_unknown_dependency_warns_and_blocks(project):
    project.write("plan.md", table("F6 | One | —", "F7 | Two | F66"))
    assert re.search(r"plan\.md:8: warning: .*F66.*did you mean F", project.swamr("init").stderr)
    assert project.statuses() == {"F6": "pending", "F7": "blocked"}


def test_init_again_keeps_progress_and_shows_the_difference(pipeline, project):
    pipeline.update("A", "completed")
    before = project.read("swamr/state.json")
    pipeline.load()
    assert project.read("swamr/state.json") == before
    project.write("plan.md", PLAN + "| D | Fourth | C |\n")
    said = project.swamr("init").stdout
    assert "added: D" in said and "1 of 4 finished" in said
    assert project.statuses() == {"A": "completed", "B": "pending", "C": "pending", "D": "pending"}


def test_another_plan_needs_force_which_keeps_a_backup(pipeline, project):
    pipeline.update("A", "completed")
    project.write("other.md", OTHER)
    before = snapshot(project.path)
    with pytest.raises(SwamrError, match="--force"):
        pipeline.load("other.md")
    assert snapshot(project.path) == before
    backup = re.search(r"kept as (\S+)\.", project.swamr("init", "other.md", "--force").stdout)[1]
    assert json.loads(project.read(backup))["tasks"]["A"]["status"] == "completed"
    assert project.statuses() == {"X": "pending", "Y": "pending"}


def test_git_sees_only_the_state_and_the_config(pipeline, project):
    pipeline.update("A", "completed")
    project.commit()
    assert project.git("ls-files").split() == ["plan.md", "swamr/config.toml", "swamr/state.json"]
