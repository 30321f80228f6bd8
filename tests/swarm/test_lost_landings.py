"""Whole runs in which a landing is cut short, or the user rewrites the target."""

import subprocess

import pytest

from swamr.landing.dependencies import Dependencies
from swamr.landing.project import Project
from swamr.landing.queue import Candidate, MergeQueue
from swamr.pipeline.api import Pipeline
from tests.support import wait_for
from tests.swarm.harness import ONE_FILE, gated, landed, prepare
from tests.workspace.test_repository import wrap_git


def sh(project, script):
    subprocess.run(["sh", "-ec", script], cwd=project.path, check=True)


def said(runner, text):
    wait_for(lambda: text in runner.output.read_text())


def drop_last(project):
    commit = project.git("rev-parse", "main")
    project.git("reset", "--keep", "HEAD~")
    return commit


def test_a_dropped_commit_is_reported_once_and_holds_its_dependents_until_it_is_back(project, gates):
    prepare(project, {"A": [], "B": ["A"], "C": [], "D": ["A", "C"]}, gated(gates))
    gates.open("A", "D")
    runner = project.start("run", "--stay")
    gates.reached("B", "C")
    wait_for(lambda: project.task("A")["status"] == "completed")
    commit = drop_last(project)
    gates.open("B", "C")
    said(runner, "B cannot land yet: it needs A")
    said(runner, "D needs A")
    assert (landed(project), project.task("D")["attempts"]) == (["C"], 0)
    assert f"`git cherry-pick {commit[:12]}`" in runner.output.read_text()
    project.git("cherry-pick", commit)
    assert runner.wait() == 0
    assert sorted(landed(project)) == list("ABCD")
    assert runner.output.read_text().count("has lost") == runner.output.read_text().count("A is back on main") == 1


@pytest.mark.slow
def test_a_commit_dropped_during_the_integration_tests_holds_the_task_until_it_is_done_again(project, gates):
    test = f"test ! -e B.txt || {{ SWAMR_TASK_ID=test; {gated(gates, 'true')}; }}"
    prepare(project, {"A": [], "B": ["A"]}, config=f"[integration]\ncommands = ['{test}']", files={"A": "x", "B": "x"})
    project.swamr("run", "--only", "A")
    runner = project.start("run")
    gates.reached("test")
    drop_last(project)
    gates.open("test")
    assert (runner.wait(), landed(project)) == (1, [])
    assert runner.output.read_text().count("main has lost the landed work of A") == 1
    assert "B cannot land yet" in project.swamr("run", code=1).stdout
    project.swamr("reopen", "A")
    project.swamr("run")
    assert landed(project) == ["A", "B"]


PRUNE = "git reflog expire --expire=now --all; git gc -q --prune=now"


@pytest.mark.slow
def test_a_dropped_commit_that_git_has_pruned_still_holds_its_dependents(project, gates):
    prepare(project, {"A": [], "B": ["A"], "C": [], "D": ["A", "C"]}, gated(gates))
    gates.open("A", "D")
    runner = project.start("run", "--only", "A", "--only", "C", "--only", "D")
    gates.reached("C")
    wait_for(lambda: project.task("A")["status"] == "completed")
    sh(project, f"git reset -q --keep HEAD~; {PRUNE}")
    gates.open("B", "C")
    assert (runner.wait(), landed(project)) == (1, ["C"])
    assert "main has lost the landed work of A" in runner.output.read_text()
    assert "needs A, which landed" in project.swamr("run", code=1).stdout
    project.swamr("reopen", "A")
    project.swamr("run")
    assert sorted(landed(project)) == list("ABCD")


@pytest.mark.slow
@pytest.mark.parametrize("step", ["merge-base", "--name-only", "--full-history", "-U0"])
def test_a_dropped_commit_may_be_pruned_while_it_is_looked_for(project, tmp_path, monkeypatch, step):
    prepare(project, {"A": []}).swamr("run")
    pipeline, mark = Pipeline(project.path / "swamr"), tmp_path / "pruned"
    wrap_git(tmp_path, monkeypatch, f'case "$*" in *{step}*) test -e {mark} || {{ touch {mark}; {PRUNE}; }};; esac')
    dependencies = Dependencies(Project(pipeline), "main")
    assert dependencies.news(pipeline.state()) == [] and not mark.exists()
    sh(project, "git reset -q --keep HEAD~")
    assert "main has lost the landed work of A" in dependencies.news(pipeline.state())[0] and mark.exists()


@pytest.mark.slow
def test_a_squash_whose_commits_git_has_pruned_is_no_loss(project):
    prepare(project, {"A": [], "B": ["A"]})
    project.swamr("run", "--only", "A")
    sh(project, f"git commit -q --amend -m Squashed; {PRUNE}")
    project.swamr("run")
    assert landed(project) == ["B"]


@pytest.mark.slow
def test_a_squash_during_a_run_is_no_loss(project, gates):
    prepare(project, {"A": [], "B": ["A"], "C": ["B"]}, gated(gates, f"{ONE_FILE}; echo $SWAMR_TASK_ID > last"))
    gates.open("A", "B")
    runner = project.start("run")
    gates.reached("C")
    wait_for(lambda: project.task("B")["status"] == "completed")  # C starts on top of it, before it lands.
    sh(project, "git update-ref HEAD $(git commit-tree -p HEAD~2 -m Both HEAD^{tree})")
    gates.open("C")
    assert runner.wait() == 0
    assert "has lost" not in runner.output.read_text()


@pytest.mark.parametrize(("fault", "reason"), [("uncommitted", "commit made.txt"), ("lost", "is not on main")])
def test_work_behind_a_barrier_must_be_on_the_target_too(project, fault, reason):
    prepare(project, {"A": [], "B": []})
    if fault == "lost":
        project.swamr("run", "--only", "A", "--onto", "side")
    else:
        project.write("made.txt", "by hand")
        project.swamr("update", "A", "--status", "completed", "--output-file", "made.txt")
    opened = Project(Pipeline(project.path / "swamr"))
    state = opened.pipeline.state()
    state.barriers["first"], state.tasks["B"].after = ["A"], {"first": "it is in the next phase"}
    assert reason in Dependencies(opened, "main").missing(state, state.tasks["B"])


@pytest.mark.parametrize("packed", [False, True])
def test_git_is_not_asked_while_only_swamr_moves_the_target(project, monkeypatch, packed):
    prepare(project, {"A": [], "B": ["A"]})
    project.swamr("run", "--only", "A")
    opened = Project(Pipeline(project.path / "swamr"))
    state, dependencies = opened.pipeline.state(), Dependencies(opened, "main")
    if packed:
        project.git("pack-refs", "--all")
    assert (dependencies.news(state), dependencies.missing(state, state.tasks["B"])) == ([], None)
    if not packed:
        candidate = Candidate("B", "b", "Do B", "", project.git("rev-parse", "main"))
        (verdict,) = MergeQueue(opened.repository, None).land("main", [candidate])
        state.tasks["B"] = state.tasks["A"].model_copy(update={"id": "B", "commit": verdict.commit})
    monkeypatch.setattr(subprocess, "Popen", None)
    assert (dependencies.news(state), dependencies.missing(state, state.tasks["B"])) == ([], None)


@pytest.fixture
def failing_filter(project, tmp_path_factory):
    """A project whose landing of A loses `z.dat`, which cannot be put back while the returned file exists."""
    broken = tmp_path_factory.mktemp("filter") / "broken"
    project.write("z.dat", "old\n")
    project.write(".gitattributes", "z.dat filter=f\n")
    prepare(project, {"A": []}, f"{ONE_FILE}; echo new > z.dat")
    project.git("config", "filter.f.smudge", f'test ! -e {broken} -o "$PWD" != "{project.path}" && cat')
    sh(project, f"git config filter.f.clean cat; git config filter.f.required true; touch {broken}")
    return broken


@pytest.mark.parametrize("command", [["clean"], ["run"], pytest.param(["run", "--in-place"], marks=pytest.mark.slow)])
def test_the_next_command_undoes_the_landing_of_a_task_that_was_skipped(project, failing_filter, command):
    assert "cannot be undone yet" in project.swamr("run", code=1).stdout
    project.swamr("skip", "A")
    failing_filter.unlink()
    done = project.swamr(*command)
    assert "swamr put back z.dat" in done.stdout + done.stderr
    assert (project.git("status", "--porcelain"), landed(project)) == ("M swamr/state.json", [])


@pytest.mark.slow
def test_a_run_undoes_a_landing_as_soon_as_it_can_though_its_task_has_left_the_queue(project, failing_filter):
    runner = project.start("run", "--stay")
    said(runner, "cannot be undone yet")
    project.swamr("update", "A", "--status", "blocked", "--note", "Later")
    failing_filter.unlink()
    said(runner, "swamr put back z.dat")
    assert project.git("status", "--porcelain") == "M swamr/state.json"
    assert (runner.poll(), landed(project)) == (None, [])
