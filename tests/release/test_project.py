"""A project that a release left in mid-run is opened and finished by today's code. `make_project.py` made it."""

import json
import subprocess
import sys
import tarfile

import pytest

from swamr import Pipeline
from tests.release.stored import HERE, lost, releases

MADE_AT = "/tmp/swamr-release/project"
# These depend on when and where the question is asked.
CHANGING = ("liveness", "mailbox")


@pytest.fixture(params=releases("project.tar.xz"), ids=lambda folder: folder.name)
def release(request, project):
    with tarfile.open(request.param / "project.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(project.path)
    # Git links a worktree and its repository to each other by absolute paths.
    for link in [*project.path.glob(".git/worktrees/*/gitdir"), *project.path.glob("swamr/**/.git")]:
        if link.is_file():
            link.write_text(link.read_text().replace(MADE_AT, str(project.path.resolve())))
    return request.param


def show(project, lines):
    command = [sys.executable, HERE / "command.py", json.dumps(list(lines))]
    done = subprocess.run(command, cwd=project.path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def lasting(shown):
    """Members go quiet and a dead run's leases run out as the stored project grows older."""
    members = [member for group in ("alive", "dying", "dead") for member in shown["board members"][group]]
    return shown | {
        "board members": {member["member_id"]: member for member in members},
        "board claims": [claim for claim in shown["board claims"]["claims"] if claim["channel"] != "plan"],
    }


def item(project, folder, name):
    (found,) = (path for path in project.path.glob(f"swamr/tasks/{folder}/*-{name}-*") if path.is_dir())
    assert (found / f"{name}.txt").read_text() == f"The request called {name}.\n"
    return found


def test_all_that_the_release_showed_is_still_shown(project, release):
    shown, stored = json.loads((release / "shown.json").read_text()), project.state
    pipeline = Pipeline(project.path / "swamr")
    assert lost(stored["tasks"], pipeline.validate().model_dump(mode="json")["tasks"]) == []
    assert lost(lasting(shown), lasting(show(project, shown)), ignore=CHANGING) == []


def test_the_killed_run_is_finished_with_nothing_lost_or_done_twice(project, release):
    pipeline = Pipeline(project.path / "swamr")
    events, tip = list(pipeline.events()), project.git("rev-parse", "main")
    pipeline.approve("approval")
    pipeline.answer("question", "In euros")
    pipeline.answer("escalated", "Use the mirror")
    pipeline.answer(item(project, "needs_human", "unclear").name, "The blue one")

    project.swamr("daemon", "--once", "--ignore-settle", code=1)

    # The killed attempt's new file and its edit were in no commit, and the escalated task's draft only on its branch.
    assert project.git("show", "main:draft.txt") == "half done"
    assert project.git("show", "main:notes.txt") == "notes\nedited"
    assert project.git("show", "main:escalated-draft.txt") == "first\nfirst"
    assert project.git("show", "main:left/done.txt") == project.git("show", "main:right/done.txt") == "half"

    # The agent adds a line to a task's file each time that it does the task.
    tasks = ["landed", "split", "escalated", "question", "answered", "approval", "killed", "failed", "pending", "added"]
    tasks += [item(project, "done", name).name for name in ("archived", "finished", "unclear", "waiting")]
    assert {task: project.git("show", f"main:{task}.txt") for task in tasks} == {task: task for task in tasks}
    assert sorted(project.git("log", "--format=%(trailers:key=Swamr-Task,valueonly)", "main").split()) == sorted(tasks)
    assert project.git("merge-base", tip, "main") == tip
    assert pipeline.show("approval").attempts == 1

    held = [item(project, "needs_human", name) for name in ("timed-out", "cut-off")]
    for folder in held:
        assert (folder / ".agent/effects/ledger.jsonl").read_text() == '{"sent": "an invoice"}\n'
        assert pipeline.show(folder.name).attempts == 1
    unfinished = {task: status for task, status in project.statuses().items() if status != "completed"}
    assert unfinished == {folder.name: "blocked" for folder in held}

    assert list(pipeline.events())[: len(events)] == events
    assert [(each.question, each.text) for each in pipeline.show("answered").answers] == [("Which port?", "Port 8123")]
    assert pipeline.show(item(project, "done", "archived").name).status == "completed"
    before = json.loads((release / "shown.json").read_text())
    after = show(project, ["history 100", "board read general"])
    assert lost(before["board read general"], after["board read general"]) == []
    assert {run["id"] for run in before["history 100"]["runs"]} < {run["id"] for run in after["history 100"]["runs"]}
