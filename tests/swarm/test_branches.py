import pytest

from tests.support import Project, wait_for
from tests.swarm.harness import ONE_FILE, gated, independent, landed, prepare

QA = '[qa]\ncommands = ["! grep bad *.txt"]\n'


@pytest.fixture
def outside(project, tmp_path):
    """Commit files on a branch `mine`, in an outside agent's own worktree."""

    def commit(**files):
        worktree = Project(tmp_path / "outside")
        if not (worktree.path / ".git").exists():
            project.git("worktree", "add", "-b", "mine", worktree.path)
        for name, text in files.items():
            worktree.write(f"{name}.txt", text)
        worktree.commit("Mine")
        return worktree

    return commit


@pytest.mark.slow
def test_an_outside_branch_goes_through_qa_and_the_queue(project, outside):
    prepare(project, independent("AB"), None, QA)
    project.swamr("next", "--claim", "--as", "ada")
    worktree = outside(A="bad\n")
    project.swamr("land", "A", "--branch", "mine", "--as", "bob", code=5)
    assert "grep bad" in worktree.swamr("land", "A", "--branch", "mine", "--as", "ada", code=1).stdout
    assert (project.task("A")["status"], landed(project)) == ("failed", [])
    worktree.write("swamr/state.json", "{}")
    head = outside(A="good\n").git("rev-parse", "HEAD")
    for _ in range(2):
        assert "A has landed on main" in worktree.swamr("land", "A", "--branch", "mine", "--as", "ada").stdout
    assert (landed(project), project.task("A")["output_files"], project.read("A.txt")) == (["A"], ["A.txt"], "good\n")
    assert project.git("branch", "--format=%(refname:short) %(objectname)").splitlines()[1:] == [f"mine {head}"]
    assert project.task("B")["attempts"] == 0


@pytest.mark.slow
def test_a_submitted_branch_that_cannot_land_is_refused_and_changes_nothing(project, outside):
    prepare(project, {"A": [], "B": ["A"]})
    outside(A="a")
    before = project.read("swamr/state.json")
    for args, message in [
        (["A", "--branch", "mien"], "did you mean mine?"),
        (["A", "--branch", "main"], "has nothing that main lacks"),
        (["A"], "name one with --branch"),
        (["B", "--branch", "mine"], "waits for A"),
    ]:
        assert message in project.swamr("land", *args, code=2).stderr
    assert project.read("swamr/state.json") == before


def test_an_outside_branch_that_conflicts_is_told_where(project, outside):
    project.write("notes.txt", "old\n")
    prepare(project, independent("A"))
    outside(notes="edited\n")
    project.git("rm", "notes.txt")
    project.commit("Remove")
    assert "conflicts with main in notes.txt" in project.swamr("land", "A", "--branch", "mine", code=1).stdout


@pytest.mark.slow
def test_a_live_run_lands_a_submitted_branch(project, outside, gates):
    prepare(project, independent("AB"), gated(gates), QA)
    project.swamr("next", "--claim", "--as", "ada")
    runner = project.start("run")
    gates.reached("B")
    outside(A="good\n").swamr("land", "A", "--branch", "mine", "--as", "ada")
    assert landed(project) == ["A"]
    gates.open("B")
    assert runner.wait() == 0


@pytest.mark.slow
def test_a_person_may_fix_an_escalated_branch_and_land_it(project):
    prepare(project, independent("A"), "echo bad > A.txt", QA + "[run]\nmax_attempts = 1")
    project.swamr("run", code=1)
    project.git("switch", "task/A")
    project.write("A.txt", "good\n")
    project.git("commit", "-m", "Fix", "A.txt")
    project.git("switch", "main")
    project.swamr("land", "A")
    assert (project.read("A.txt"), project.git("branch", "--format=%(refname:short)")) == ("good\n", "main")


@pytest.mark.slow
def test_clean_removes_only_what_has_landed_unless_forced(project, gates):
    agent = f"echo said; {ONE_FILE}; [ $SWAMR_TASK_ID != B ] || echo bad > B.txt; {gated(gates, then='true')}"
    prepare(project, independent("ABC"), agent, QA + "[run]\nmax_attempts = 1")
    project.git("branch", "task/mine")
    gates.open("A", "B")
    runner = project.start("run")
    gates.reached("C")
    wait_for(lambda: project.statuses() == {"A": "completed", "B": "escalated", "C": "in_progress"})
    project.swamr("clean", code=5)
    runner.kill()
    runner.wait()
    said = project.swamr("clean").stdout
    assert "Kept task/B: its work has not landed" in said
    assert project.git("branch", "--format=%(refname:short)").split() == ["main", "task/B", "task/C", "task/mine"]
    assert (project.git("show", "task/C:C.txt"), len(project.git("worktree", "list").splitlines())) == ("C", 1)
    assert sorted(log.parent.name for log in project.path.glob("swamr/.local/tasks/*/*.log")) == ["B", "C"]
    tip = project.git("rev-parse", "task/B")
    assert f"Removed task/B (was {tip[:12]})" in project.swamr("clean", "--force").stdout
    assert project.git("branch", "--format=%(refname:short)").split() == ["main", "task/C", "task/mine"]
