import json
import shutil
import signal
from itertools import count

import pytest

from swamr import Pipeline
from swamr.landing.reverts import notice_reverts
from tests.support import Project, wait_for
from tests.swarm.harness import ONE_FILE, gated, independent, landed, prepare
from tests.swarm.test_crashes import STOPPER

CHAIN = {"A": [], "B": ["A"], "C": ["B"]}
KEEPS_PROMPT = f'{ONE_FILE}; cp "$SWAMR_PROMPT_FILE" "$SWAMR_DIR/../../prompt-$SWAMR_TASK_ID"'


def git_revert(project, commit):
    project.git("revert", "--no-edit", commit)
    return project.git("rev-parse", "HEAD")


@pytest.mark.slow
def test_a_revert_lands_names_the_dependents_and_the_task_is_done_again_with_the_reason(project):
    prepare(project, CHAIN, KEEPS_PROMPT).swamr("run", "--only", "A,B")
    first = project.task("A")["commit"]
    told = project.swamr("revert", "A", "Use tabs.\nThis reverts commit 1234567.").stdout
    assert "still landed: B\nWaiting for it: C\n" in told
    assert project.git("ls-files", "*.txt") == "B.txt"
    message = project.git("log", "-1", "--format=%B")
    assert message.startswith(f'Revert "A: Do A"\n\nThis reverts commit {first}.\n\nUse tabs.\n This reverts')
    assert project.statuses() == {"A": "pending", "B": "completed", "C": "pending"}
    assert "already reverted" in project.swamr("revert", "A", code=2).stderr

    project.swamr("run")
    assert "Use tabs." in (project.path.parent / "prompt-A").read_text()
    assert sorted(landed(project)) == ["A", "A", "B", "C"]
    project.swamr("status", "--require-complete")
    assert json.loads(project.swamr("revert", "A", "--json").stdout)["dependents"] == ["B", "C"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "tests", "why"),
    [
        ("echo $SWAMR_TASK_ID > notes", "true", "the same lines of notes; revert B first"),
        (ONE_FILE, "test -e A.txt -o ! -e B.txt", "fail without its work. These tasks were built on it"),
    ],
)
def test_a_revert_that_later_work_stands_in_the_way_of_changes_nothing(project, agent, tests, why):
    prepare(project, {"A": [], "B": ["A"]}, agent, f'[integration]\ncommands = ["{tests}"]').swamr("run")
    tip = project.git("rev-parse", "main")
    assert why in project.swamr("revert", "A", code=1).stdout
    assert (project.git("rev-parse", "main"), project.task("A")["status"]) == (tip, "completed")
    assert why in project.swamr("show", "A").stdout
    project.swamr("revert", "B")
    project.swamr("revert", "A")
    assert project.git("diff", "--name-only", f"{tip}~2", "main") == ""


def test_only_landed_work_can_be_reverted(project):
    prepare(project, independent("AB")).swamr("update", "A", "--status", "completed", "--force")
    assert "landed no commit" in project.swamr("revert", "A", code=2).stderr
    assert "has not landed" in project.swamr("revert", "B", code=2).stderr


@pytest.mark.slow
def test_a_live_run_lands_the_revert_and_holds_what_was_built_on_the_task(project, gates):
    prepare(project, {"A": [], "B": ["A"]}, gated(gates, f"test $SWAMR_TASK_ID = A -o -e A.txt && {ONE_FILE}"))
    gates.open("A")
    run = project.start("run")
    gates.reached("B")
    wait_for(lambda: project.task("A")["status"] == "completed")
    (gates.path / "A.open").unlink()
    assert "held until it is done again: B" in project.swamr("revert", "A", "Again").stdout
    gates.open("B")
    wait_for(lambda: project.task("B")["status"] == "integrating")
    gates.open("A")
    assert run.wait() == 0, run.output.read_text()
    assert landed(project) == ["A", "A", "B"]


@pytest.mark.slow
def test_work_that_needs_a_reverted_task_through_a_landed_one_waits_for_it_too(project):
    prepare(project, {"A": [], "B": ["A"], "C": ["B"]}, config="[integration]\nrequire_approval = true")
    for task in "AB":
        project.swamr("run", code=1)
        project.swamr("approve", task)
    project.swamr("run", code=1)
    project.swamr("revert", "A")
    project.swamr("approve", "C")
    assert "needs A, whose work is no longer on main" in project.swamr("run", code=1).stdout
    project.swamr("approve", "A")
    project.swamr("run")
    assert landed(project) == ["A", "B", "A", "C"]


@pytest.mark.slow
def test_a_plain_git_revert_is_noticed_and_so_is_its_own_revert(project):
    prepare(project, CHAIN, KEEPS_PROMPT).swamr("run", "--only", "A")
    revert = git_revert(project, project.task("A")["commit"])
    assert f"A was reverted by {revert[:8]}" in project.swamr("status", "--require-complete", code=1).stderr
    assert "What should be different" in project.swamr("run", code=1).stdout
    git_revert(project, revert)
    project.swamr("run")
    assert landed(project) == ["A", "B", "C"]

    git_revert(project, project.task("C")["commit"])
    project.swamr("run", code=1)
    project.swamr("answer", "C", "Shorter, please.")
    project.swamr("run")
    assert "Shorter, please." in (project.path.parent / "prompt-C").read_text()
    project.swamr("status", "--require-complete")


@pytest.mark.slow
def test_a_clone_that_cannot_be_written_still_shows_a_revert(project, monkeypatch):
    prepare(project, independent("A")).swamr("run")
    git_revert(project, project.task("A")["commit"])
    pipeline = Pipeline(project.path / "swamr")
    monkeypatch.setattr("os.access", lambda *_, **__: False)  # No file's mode would stop root.
    assert "A was reverted" in notice_reverts(pipeline)[0]
    assert pipeline.state().project.status == "blocked"
    assert project.statuses() == {"A": "completed"}


def test_a_revert_of_a_rebased_commit_is_noticed(project):
    prepare(project, independent("A")).swamr("run")
    project.git("commit", "--amend", "--no-edit", "--date=2020-01-01T00:00:00")
    git_revert(project, "HEAD")
    project.swamr("status", "--require-complete", code=1)


@pytest.mark.slow
def test_a_revert_that_is_killed_at_any_step_happens_once(project):
    prepare(project, independent("A"), KEEPS_PROMPT, '[integration]\ncommands = ["true"]').swamr("run")
    for step in count(1):
        copy = Project(shutil.copytree(project.path, project.path.with_name(f"step-{step}")))
        steps = {"STEPS": str(copy.path.with_suffix(".steps"))}
        if copy.start(step, "revert", "A", "Use tabs.", script=STOPPER, env=steps).wait() != -signal.SIGKILL:
            break
        was_asked = "revert" in copy.task("A")
        copy.swamr("run")
        assert landed(copy) == ["A", "A"][: 1 + was_asked], step
        assert copy.git("log", "--format=%s", "--grep=^Revert") == 'Revert "A: Do A"' * was_asked
        assert ("Use tabs." in (project.path.parent / "prompt-A").read_text()) == was_asked
    assert step > 8
