"""Races, kills and full disks, with real processes."""

import errno
import os
import resource
import signal
import subprocess
import sys
from itertools import count

import psutil
import pytest

from swamr import Pipeline
from swamr.files import locked
from swamr.pipeline import events
from tests.support import BIN, table, wait_for

RACERS = 16
WIDE = table(*(f"T{n} | Task {n} | —" for n in range(RACERS)), "Z | Last | T0")

# Forks once for each step that a write takes, and kills the child with SIGKILL just before that step.
KILLER = """
import os, shutil, signal, sys
from itertools import count
from swamr import Pipeline

Pipeline("swamr").validate()
for stop in count():
    shutil.copytree("swamr", f"{stop}/swamr")
    if not os.fork():
        steps = count()

        def watch(frame, event, function):
            if event == "c_call" and function.__name__ in ("write", "flush", "fsync", "truncate", "replace", "open"):
                if function.__qualname__.split(".")[0] not in ("str", "datetime") and next(steps) == stop:
                    os.kill(os.getpid(), signal.SIGKILL)

        sys.setprofile(watch)
        Pipeline(f"{stop}/swamr").update("A", "completed")
        os._exit(0)
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""


def race(project, commands):
    """Hold the lock until every process has started, so that they truly contend for it."""

    def waiting(process):
        return any(file.path.endswith("state.lock") for file in psutil.Process(process.pid).open_files())

    with locked(project.path / "swamr/.local/state.lock"):
        processes = [project.start(*command) for command in commands]
        for process in processes:
            wait_for(lambda process=process: waiting(process), 240)
    assert [process.wait() for process in processes] == [0] * len(commands)
    return [process.output.read_text() for process in processes]


@pytest.mark.slow
def test_16_racing_claims_get_16_tasks_and_16_racing_updates_all_count(start, project):
    pipeline = start(WIDE)
    names = [f"agent-{n}" for n in range(RACERS)]
    won = [said.strip() for said in race(project, [["next", "--claim", "--quiet", "--as", name] for name in names])]
    assert sorted(won) == sorted(f"T{n}" for n in range(RACERS))
    assert [project.task(task_id)["lease"]["holder"] for task_id in won] == names
    pairs = zip(won, names, strict=True)
    race(project, [["update", id_, "--status", "done", "--as", name, "--output-file", name] for id_, name in pairs])
    assert [project.task(task_id)["output_files"] for task_id in won] == [[name] for name in names]
    metrics = pipeline.validate().metrics
    assert (metrics.tasks_completed, metrics.total_attempts) == (RACERS, RACERS)
    assert sum(event.event == "pass" for event in pipeline.events()) == RACERS


@pytest.mark.slow
def test_a_kill_before_any_step_of_a_write_leaves_the_old_state_or_the_new(pipeline, project):
    subprocess.run([sys.executable, "-c", KILLER], cwd=project.path, check=True)
    seen = []
    for stop in count():
        if not (project.path / str(stop)).exists():
            break
        killed = Pipeline(project.path / str(stop))
        status = killed.show("A").status
        moves = ["start", "submit", "pass"] if status == "completed" else []
        assert [event.event for event in killed.events() if event.task] == moves
        killed.skip("B")
        assert [event.event for event in killed.events() if event.task] == [*moves, "skip"]
        assert killed.warnings() == [] and not list(killed.layout.dir.rglob("*.tmp"))
        seen.append(status)
    assert seen == sorted(seen, reverse=True) and seen.count("pending") > 8 and seen.count("completed") > 2


def test_a_killed_holder_of_the_lock_holds_nobody_up(pipeline, project):
    hold = "import pathlib, signal, swamr.files as f\nwith f.locked(pathlib.Path('swamr/.local/state.lock')):\n"
    done = subprocess.run([sys.executable, "-c", f"{hold} signal.raise_signal(9)"], cwd=project.path)
    assert done.returncode == -signal.SIGKILL
    with locked(pipeline.layout.local / "state.lock", wait=False):
        pass
    assert pipeline.update("A", "completed").ok


@pytest.mark.parametrize("full", ["state", "events"])
def test_a_write_that_does_not_fit_changes_nothing(pipeline, project, full):
    if full == "events":
        for _ in range(20):
            pipeline.skip("B")
            pipeline.reopen("B")
    room = (pipeline.layout.events.stat().st_size + 30) if full == "events" else 100
    before, logged = project.read("swamr/state.json"), list(pipeline.events())
    done = subprocess.run(
        [BIN / "swamr", "update", "A", "--status", "completed"],
        cwd=project.path,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and os.strerror(errno.EFBIG) in done.stderr and "Traceback" not in done.stderr
    assert "state.json" in done.stderr and "nothing was changed" in done.stderr
    assert (project.read("swamr/state.json"), list(pipeline.events())) == (before, logged)
    assert not list(project.path.rglob("*.tmp"))
    assert pipeline.update("A", "completed").ok
    assert [event.event for event in pipeline.events()][len(logged) :] == ["start", "submit", "pass"]


def test_a_log_cut_at_any_byte_gives_its_whole_events_and_takes_more(pipeline):
    pipeline.update("A", "failed", qa_feedback="Größe\nzwei", holder="one")
    path, revision = pipeline.layout.events, pipeline.state().revision
    data, whole = path.read_bytes(), list(pipeline.events())
    for size in range(len(data) + 1):
        path.write_bytes(data[:size])
        kept = [event for event in whole if event.offset <= size]
        assert list(pipeline.events()) == kept
        events.append(path, [events.Event("now", "sync")], revision + 1)
        assert [event.event for event in events.read(path, 0, revision + 1)] == [*(e.event for e in kept), "sync"]


def test_the_log_can_be_followed_and_outlives_a_deleted_state(pipeline):
    pipeline.skip("A")
    pipeline.skip("B")
    offset = list(pipeline.events())[-1].offset
    pipeline.layout.state.unlink()
    (pipeline.layout.local / "last-good-state.json").unlink()
    pipeline.load()
    assert [event.event for event in pipeline.events(offset)] == ["init"]
    assert [event.event for event in pipeline.events()] == ["init", "skip", "skip", "init"]
