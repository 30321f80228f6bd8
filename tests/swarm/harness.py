"""Scratch projects for whole runs, and what must be true after one. The benchmarks use these too."""

import json
import os
import random
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import psutil

from swamr.layout import Layout
from swamr.pipeline.api import Pipeline
from swamr.workspace.locations import folder_of
from tests.support import Project, table

ONE_FILE = 'echo "$SWAMR_TASK_ID" > "$SWAMR_TASK_ID.txt"'


@contextmanager
def scratch():
    """A folder to work in, with an environment that has nothing of this machine's."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / ".gitconfig").write_text(
            "[user]\nname = Bench\nemail = bench@example.invalid\n[init]\ndefaultBranch = main\n"
        )
        environment = {"HOME": str(folder), "PATH": Project.PATH, "GIT_CONFIG_NOSYSTEM": "1"}
        with mock.patch.dict(os.environ, environment, clear=True):
            yield folder


def prepare(project, needs, agent=ONE_FILE, config="", **fields):
    """A committed project. `needs` maps each task to its dependencies; `fields` map tasks to further cells."""
    columns = " | ".join(["ID", "Task", "Depends On", *(name.title() for name in fields)])
    rows = [
        " | ".join(
            [task, f"Do {task}", ", ".join(needs[task]) or "-", *(cells.get(task, "") for cells in fields.values())]
        )
        for task in needs
    ]
    project.write("plan.md", table(*rows, columns=columns))
    Pipeline.init(project.path / "plan.md", project.path / "swamr", order="explicit")
    project.configure(config, agent)
    project.commit()
    return project


def gated(gates, then=ONE_FILE):
    """An agent that waits at its gate."""
    gate = f"{gates.path}/$SWAMR_TASK_ID"
    return f"touch {gate}.reached; until [ -e {gate}.open ]; do sleep 0.05; done; {then}"


def independent(tasks):
    return {task: [] for task in tasks}


def random_graph(chance, count):
    """Each task depends on up to two earlier ones."""
    ids = [f"T{number}" for number in range(1, count + 1)]
    return {task: chance.sample(ids[:place], min(place, chance.randint(0, 2))) for place, task in enumerate(ids)}


def landed(project, target="main"):
    """The tasks on a branch, oldest first."""
    return project.git("log", "--reverse", "--format=%(trailers:key=Swamr-Task,valueonly)", target).split()


def processes_in(folder):
    """The living processes whose working folder is under `folder`."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if Path(process.cwd()).is_relative_to(folder) and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def workspaces_of(project):
    return folder_of(Layout((project.path / "swamr").resolve()), None)


def processes_of(project):
    return processes_in(project.path) + processes_in(workspaces_of(project))


def assert_sound(project):
    """Every task has landed exactly once with no failed attempt, and the run has left nothing behind."""
    tasks = project.state["tasks"]
    assert {task["status"] for task in tasks.values()} == {"completed"}, project.statuses()
    assert Counter(landed(project)) == Counter(list(tasks))
    assert all(project.read(f"{task}.txt") == f"{task}\n" for task in tasks)
    assert {task["attempts"] - task.get("excused", 0) for task in tasks.values()} == {1}, json.dumps(tasks)
    assert {task["commit"] for task in tasks.values()} <= set(project.git("rev-list", "main").split())
    assert [process.cmdline() for process in processes_of(project)] == []
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert not workspaces_of(project).exists()
    assert project.git("branch", "--format=%(refname:short)") == "main"
    assert project.git("status", "--porcelain") == "M swamr/state.json"
    assert not [name for name in project.git("ls-files").split() if "litter" in name]
    assert not list((project.path / ".git").rglob("*.lock"))
    fsck = subprocess.run(
        ["git", "fsck", "--strict", "--no-dangling"], cwd=project.path, capture_output=True, text=True
    )
    assert (fsck.returncode, fsck.stdout, fsck.stderr) == (0, "", "")


# One task in five fails its first merge test, which the work that is stacked on it must survive.
# Each agent checks that it has its dependencies' work, leaves a child outside its group, and notes outside the project
# each piece of work that it has done, so that a piece lost in a crash shows.
_SOAK_AGENT = """
    for need in $(cat "$SWAMR_DIR/../../needs/$SWAMR_TASK_ID"); do test -e "$need.txt" || exit 1; done
    setsid sleep 600 &
    touch "$SWAMR_TASK_ID.piece-$SWAMR_ATTEMPT"
    touch "$SWAMR_DIR/../../pieces/$SWAMR_TASK_ID.piece-$SWAMR_ATTEMPT"
    sleep 0.1
    echo "$SWAMR_TASK_ID" > "$SWAMR_TASK_ID.txt"
    case $SWAMR_TASK_ID in *[37])
        if grep -q 'Why the last attempt failed'; then rm -f $SWAMR_TASK_ID.litter; else touch $SWAMR_TASK_ID.litter; fi
    esac
    case $SWAMR_TASK_ID in *[13579]) git add -A && git commit -qm Mine;; esac
"""
_SOAK_CONFIG = """
    [qa]
    commands = ["touch qa-litter; test -s $SWAMR_TASK_ID.txt"]
    [integration]
    commands = ["touch test-litter; sleep 0.15; ! ls *.litter"]
"""


def soak(folder, seed, tasks, kills):
    """Run a random plan, killing the runner at random moments, at most `kills` times. Return how often it was."""
    chance = random.Random(seed)
    needs = random_graph(chance, tasks)
    notes = Project(folder)
    (folder / "pieces").mkdir()
    for task in needs:
        notes.write(f"needs/{task}", " ".join(needs[task]))
    project = prepare(Project(folder / "project"), needs, _SOAK_AGENT, _SOAK_CONFIG)
    killed = 0
    while killed < kills and _run_and_kill(project, chance.randint(1, 8), chance.uniform(0, 0.2)):
        killed += 1
    project.swamr("run", "--concurrency", 4)
    assert_sound(project)
    assert {piece.name for piece in (folder / "pieces").iterdir()} <= set(project.git("ls-files").split())
    return killed


def _run_and_kill(project, lines, delay):
    """The delay counts from a line of the runner's output, so that kills spread over a run on any machine."""
    runner = project.start("run", "--concurrency", 4)
    while runner.output.read_text().count("\n") < lines and runner.poll() is None:
        time.sleep(0.01)
    with suppress(subprocess.TimeoutExpired):
        assert runner.wait(delay) == 0, runner.output.read_text()
        return False
    runner.kill()
    runner.wait()
    return True
