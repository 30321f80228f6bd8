"""`run --pr` with a pull request for each task."""

import signal
from pathlib import Path

import pytest

from tests.forge.team import only_gitea, only_github

pytestmark = [pytest.mark.external, pytest.mark.slow]
PER_TASK = 'per = "task"\n'


def shape(forge):
    return [
        (pull["head"]["ref"], pull["base"]["ref"], pull["draft"]) for pull in forge.pulls() if pull["state"] == "open"
    ]


def test_tasks_are_stacked_as_deep_as_review_depth_and_completed_by_their_merges(team, forge):
    project = team.begin({"A": [], "B": ["A"], "C": ["B"]}, config=PER_TASK + "[run]\nreview_depth = 1")
    before = project.git("rev-parse", "main")

    team.run(code=1)
    assert shape(forge) == [("swamr/test-a", "main", False), ("swamr/test-b", "swamr/test-a", True)]
    assert project.statuses() == {"A": "blocked", "B": "blocked", "C": "pending"}
    assert forge.pulls()[0]["html_url"] in project.swamr("status").stdout
    assert "merging its pull request" in project.swamr("approve", "A", code=2).stderr

    forge.review(1, "reviewer", "Again, please.", [("A.txt", 1, "Say more.")])
    team.run(code=1)
    assert "At A.txt:1:" in team.prompt("A", 2)
    assert len(forge.comments(1)) == 1
    assert team.files("swamr/test-b") == {"A": "A 1\nA 2", "B": "B 1"}

    run = project.start("run", "--pr", "--stay")
    forge.merge(1)
    team.wait(run, lambda: shape(forge) == [("swamr/test-b", "main", False), ("swamr/test-c", "swamr/test-b", True)])
    assert project.task("A")["commit"] == team.tip("main")
    assert team.colleague.git("diff", "--name-only", f"origin/main...{team.tip('swamr/test-b')}") == "B.txt"
    forge.merge(2, "merge")
    team.wait(run, lambda: shape(forge) == [("swamr/test-c", "main", False)])
    forge.merge(3)

    assert run.wait(240) == 0, run.output.read_text()
    assert project.statuses() == dict.fromkeys("ABC", "completed")
    assert team.files("main") == {"A": "A 1\nA 2", "B": "B 1", "C": "C 1"}
    assert project.git("rev-parse", "main") == before


@only_github
def test_a_task_is_sent_back_by_a_check_and_a_conflict_and_keeps_what_people_pushed(team, forge):
    project, branch = team.begin({"A": []}, config=PER_TASK), "swamr/test-a"
    team.run(code=1)
    theirs = team.push(branch, "theirs.txt", "by a colleague\n")
    forge.check(theirs, "AssertionError: 1 != 2")

    team.run(code=1)
    assert "AssertionError: 1 != 2" in team.prompt("A", 2)
    assert team.files(branch) == {"A": "A 1\nA 2", "theirs": "by a colleague"}

    team.move_main("A.txt", "on main\n")
    team.run(code=1)
    assert {*team.files(branch)["A"].split("\n")} == {"A 1", "A 2", "on main"}
    assert theirs in team.colleague.git("rev-list", f"origin/{branch}")
    assert len(forge.comments(1)) == 2

    forge.merge(1)
    team.run()
    assert project.statuses() == {"A": "completed"}


@only_github
def test_a_closed_pull_request_blocks_its_task_until_it_is_reopened(team, forge):
    project = team.begin({"A": []}, config=PER_TASK)
    team.run(code=1)
    forge.set_state(1, "closed")
    assert "its pull request was closed" in team.run(code=1)

    forge.set_state(1, "open")
    team.run(code=1)
    assert (project.task("A")["blocked_on"], project.task("A")["attempts"], len(forge.pulls())) == ("approval", 1, 1)


@only_gitea
@pytest.mark.parametrize("when", ["after", "before"])
def test_a_kill_at_each_step_leaves_one_pull_request_for_each_task(team, forge, tmp_path, when):
    project = team.begin({"A": [], "B": ["A"]}, config=PER_TASK + "[run]\nreview_depth = 1")
    options = {"script": Path(__file__).with_name("stopper.py"), "env": {"STEPS": str(tmp_path / "steps")}}

    def run_until_it_survives():
        codes = (project.swamr(when, "run", "--pr", code=None, **options).returncode for _ in range(20))
        return next(code for code in codes if code != -signal.SIGKILL)

    assert run_until_it_survives() == 1
    forge.review(2, "reviewer", "More, please.")
    assert run_until_it_survives() == 1
    forge.merge(1)
    assert run_until_it_survives() == 1
    forge.merge(2)
    assert run_until_it_survives() == 0

    assert (len(forge.pulls()), len(forge.comments(2))) == (2, 1)
    assert list(team.files("main")) == ["A", "B"]
    assert team.files("main")["B"].count("B") >= 2
