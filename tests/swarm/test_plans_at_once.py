"""Runs of several plans in one checkout."""

import pytest

from swamr import Pipeline
from tests.support import wait_for
from tests.swarm.harness import gated, independent, landed, prepare

PER_PLAN = 'echo "$SWAMR_TASK_ID" > "$SWAMR_PLAN-$SWAMR_TASK_ID.txt"'


def add_plan(project, name):
    """It has the very ids and titles of the default plan."""
    Pipeline.init(project.path / "plan.md", project.path / "swamr", name=name, order="explicit")
    project.commit()


def test_one_plans_commit_does_not_stand_for_another_plans_task(project):
    add_plan(prepare(project, independent("A"), PER_PLAN), "docs")
    project.swamr("run")
    project.swamr("run", "--plan", "docs")
    assert project.git("ls-files", "*.txt").split() == ["default-A.txt", "docs-A.txt"]


@pytest.mark.slow
def test_plans_run_at_once_and_take_turns_to_test_and_land(project, tmp_path):
    test = f"mkdir {tmp_path}/testing && git rev-parse HEAD >> {tmp_path}/tested && sleep 0.2; rmdir {tmp_path}/testing"
    config = f'[run]\ncommit_state = true\n[integration]\nretries = 0\ncommands = ["{test}"]'
    both_started = (
        f"touch {tmp_path}/$SWAMR_PLAN; until [ -e {tmp_path}/docs -a -e {tmp_path}/default ]; do sleep 0.05; done"
    )
    add_plan(prepare(project, {"A": [], "B": ["A"], "C": []}, f"{both_started}; {PER_PLAN}", config), "docs")
    for run in [project.start("run", "--plan", name) for name in ("default", "docs")]:
        assert run.wait() == 0, run.output.read_text()
        assert "warning" not in run.output.read_text() and "failed" not in run.output.read_text()
    assert sorted(landed(project)) == list("AABBCC")
    assert project.git("log", "-1", "--format=%H", "--grep=^Swamr-Task") in (tmp_path / "tested").read_text()
    assert (project.git("status", "--porcelain"), project.git("branch", "--format=%(refname:short)")) == ("", "main")


@pytest.mark.slow
def test_a_run_that_waits_for_its_turn_can_be_stopped(project, gates):
    test = project.write("../test.sh", f"ls default-* || exit 0; SWAMR_TASK_ID=T; {gated(gates, 'true')}")
    agent = f"test $SWAMR_PLAN = default || {{ {gated(gates, 'true')}; }}; {PER_PLAN}"
    add_plan(prepare(project, independent("A"), agent, f'[integration]\ncommands = ["sh {test}"]'), "docs")
    docs = project.start("run", "--plan", "docs")
    gates.reached("A")
    default = project.start("run")
    gates.reached("T")
    gates.open("A")
    wait_for(lambda: Pipeline(project.path / "swamr", plan="docs").show("A").status == "integrating")
    project.swamr("stop", "--now", "--plan", "docs")
    docs.wait(60)
    assert default.poll() is None and landed(project) == []
    gates.open("T")
    assert default.wait() == 0
    project.swamr("run", "--plan", "docs")
    assert landed(project) == ["A", "A"]


@pytest.mark.slow
def test_an_agent_cannot_change_another_plan(project):
    agent = f"swamr skip A --plan docs 2> said.txt; {PER_PLAN}"
    add_plan(prepare(project, independent("A"), agent), "docs")
    project.swamr("run")
    assert "may not change another plan" in project.read("said.txt")
    assert Pipeline(project.path / "swamr", plan="docs").show("A").status == "pending"


@pytest.mark.slow
def test_commit_state_commits_the_archive_which_a_later_revert_leaves_readable(project):
    prepare(project, independent("A"), config="[run]\ncommit_state = true").swamr("run")
    first = project.task("A")["commit"]
    project.swamr("init", project.write("../next.md", "# Next\n\n- [ ] Write the guide\n"))
    project.swamr("run")
    assert project.git("status", "--porcelain") == "" and len(landed(project)) == 2
    project.git("revert", "--no-edit", first)
    assert "Do A" in project.swamr("report", "--plan", project.state["previous"]).stdout
