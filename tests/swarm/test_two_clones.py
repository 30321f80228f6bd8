"""Two people work on one plan, each in a clone."""

import subprocess

import pytest

from swamr import Pipeline
from tests.support import Project, table, wait_for
from tests.swarm.harness import ONE_FILE, gated, independent, landed, prepare

COMMIT_STATE = "[run]\ncommit_state = true"
slow = pytest.mark.slow


@pytest.fixture
def clone(project):
    def make():
        project.git("clone", "-q", ".", "../other")
        return Project(project.path.parent / "other")

    return make


def pull(project, source, *how):
    command = ["git", "pull", "-q", "--no-edit", *(how or ["--no-rebase"]), source.path, "main"]
    return subprocess.run(command, cwd=project.path, capture_output=True, text=True).returncode


def untracked_state(project, needs, agent=ONE_FILE, config=""):
    project.write(".gitignore", "state.json\n")
    project.commit()
    return prepare(project, needs, agent, config)


def own_state(other):
    Pipeline.init(other.path / "plan.md", other.path / "swamr", order="explicit")
    return other


@slow
@pytest.mark.parametrize("how", ["--no-rebase", "--rebase"])
def test_recover_merges_the_conflict_and_no_task_lands_twice(project, clone, how):
    prepare(project, {"A": [], "B": [], "C": ["A", "B"]}, config=COMMIT_STATE)
    other = clone()
    project.swamr("run", "--only", "A")
    other.swamr("answer", "C", "Use tabs")
    other.swamr("run", "--only", "B")
    assert pull(other, project, how) != 0
    assert "`swamr recover` merges" in other.swamr("run", code=2).stderr
    other.swamr("recover")
    assert other.statuses() == {"A": "completed", "B": "completed", "C": "pending"}
    assert other.task("C")["answers"][0]["text"] == "Use tabs"
    other.git("add", "swamr/state.json")
    other.git("-c", "core.editor=true", "rebase" if how == "--rebase" else "merge", "--continue")
    assert pull(project, other, "--ff-only") == 0
    project.swamr("run")
    assert sorted(landed(project)) == ["A", "B", "C"]
    assert "+++ b/B.txt" in project.swamr("diff", "B").stdout


@slow
@pytest.mark.parametrize("how", ["--no-rebase", "--rebase"])
def test_the_merge_driver_leaves_no_conflict(project, clone, how):
    prepare(project, independent("ABCD"), config=COMMIT_STATE).swamr("recover", "--install-driver")
    project.commit()
    other = clone()
    other.swamr("recover", "--install-driver")
    project.swamr("run", "--only", "A")
    for task in "BC":
        other.swamr("run", "--only", task)
    assert pull(other, project, how) == 0
    assert other.state["metrics"]["tasks_completed"] == 3 and other.git("status", "--porcelain") == ""
    other.swamr("run")
    assert sorted(landed(other)) == list("ABCD")


def test_a_run_does_not_repeat_what_another_clone_landed_though_they_share_no_state(project, clone):
    untracked_state(project, {"A": [], "B": ["A"]}).swamr("run", "--only", "A")
    other = own_state(clone())
    assert "A completed: it is already on main as" in other.swamr("run").stderr
    assert landed(other) == ["A", "B"]
    assert other.task("A")["commit"] == project.task("A")["commit"]


@slow
def test_a_task_that_is_reopened_or_started_over_is_done_again(project, clone):
    untracked_state(project, independent("A"), "echo more >> A.txt").swamr("run")
    other = own_state(clone())
    other.swamr("run")
    other.swamr("reopen", "A")
    other.swamr("run")
    other.swamr("init", "plan.md", "--force")
    other.swamr("run")
    assert landed(other) == ["A", "A", "A"]


@slow
@pytest.mark.parametrize("rebased", [False, True])
def test_a_commit_that_was_reverted_does_not_complete_its_task(project, clone, rebased):
    untracked_state(project, independent("A"))
    other = own_state(clone())
    project.swamr("run")
    project.git("revert", "--no-edit", "HEAD")
    if rebased:
        other.commit("Meanwhile")
        assert pull(project, other, "--rebase") == 0
    assert pull(other, project) == 0
    assert "A was reverted by" in other.swamr("run", code=1).stderr
    assert other.statuses() == {"A": "blocked"} and landed(other) == ["A"]


@slow
def test_a_task_that_was_reverted_and_done_again_elsewhere_is_not_done_a_third_time(project, clone):
    untracked_state(project, independent("A")).swamr("run")
    other = own_state(clone())
    other.swamr("run")
    project.swamr("revert", "A", "Again")
    project.swamr("run")
    assert pull(other, project) == 0
    other.swamr("run")
    assert landed(other) == ["A", "A"] and other.task("A")["commit"] == project.task("A")["commit"]


@slow
def test_a_renumbered_task_is_known_by_its_title_and_the_one_that_took_its_id_is_done(project, clone):
    untracked_state(project, independent("A"))
    other = own_state(clone())
    project.swamr("run")
    assert pull(other, project) == 0
    other.write("plan.md", table("A | Write the licence | -", "B | Do A | -"))
    other.configure(agent="touch LICENCE")
    other.swamr("sync")
    other.swamr("run")
    assert other.task("B")["commit"] == project.task("A")["commit"] and (other.path / "LICENCE").exists()


@slow
@pytest.mark.parametrize("stage", ["agent", "merge test"])
def test_a_pull_during_a_run_stops_the_second_landing_and_keeps_the_work(project, clone, gates, stage):
    untracked_state(project, independent("A"))
    other = own_state(clone())
    if stage == "agent":
        other.configure(agent=f"touch mine; {gated(gates)}")
    else:
        other.write("../test.sh", f"test -e mine || exit 0; SWAMR_TASK_ID=A; {gated(gates, 'true')}")
        other.configure(f'[integration]\ncommands = ["sh {other.path.parent}/test.sh"]', "touch mine")
    run = other.start("run")
    try:
        gates.reached("A")
        project.swamr("run")
        assert pull(other, project) == 0
    finally:
        gates.open("A")
    wait_for(lambda: run.poll() is not None)
    assert run.wait() == 0, run.output.read_text()
    assert landed(other) == ["A"] and other.task("A")["commit"] == project.task("A")["commit"]
    other.swamr("clean")
    assert "mine" in other.git("ls-tree", "--name-only", "task/A")


@slow
def test_a_commit_of_an_older_swamr_counts_only_if_it_is_newer_than_the_state(project):
    def land(task, date):
        message = f"{task}: Do {task}\n\nSwamr-Task: {task}\nSwamr-Attempt: old-{task}"
        project.git("commit", "-q", "--allow-empty", "-m", message, *date)

    prepare(project, independent("AB"))
    land("A", ["--date", "2020-01-01T00:00:00Z"])
    land("B", [])
    project.swamr("run")
    assert landed(project) == ["A", "B", "A"]
