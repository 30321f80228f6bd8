import subprocess
import sys
import threading
from types import SimpleNamespace

import psutil
import pytest

from swamr import processes
from swamr.processes import command, log, tree
from tests.support import wait_for


def sh(tmp_path, script, **options):
    return processes.run(["sh", "-c", script], cwd=tmp_path, log=tmp_path / "log", **options)


def alive(pid_file):
    pid = int(pid_file.read_text())
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("escape", ["", "setsid", "env -i"])
def test_what_a_command_leaves_running_is_ended(tmp_path, escape):
    assert sh(tmp_path, f"{escape} sleep 600 & echo $! > pid").ok
    assert not alive(tmp_path / "pid")


def test_a_child_with_neither_our_session_nor_our_mark_is_ended_too(tmp_path):
    assert sh(tmp_path, "env -i setsid sleep 600 & echo $! > pid; sleep 600", timeout=0.5).stopped == "timeout"
    assert not alive(tmp_path / "pid")


@pytest.mark.slow
def test_a_process_that_ignores_sigterm_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "GRACE_SECONDS", 0.3)
    done = sh(tmp_path, "trap '' TERM; echo $$ > pid; echo up; while :; do sleep 1; done", idle_timeout=1)
    assert (done.stopped, done.exit_code) == ("idle", -9)


@pytest.mark.parametrize(("limits", "why"), [((3, None), "timeout"), ((None, 3), "idle")])
def test_time_in_which_swamr_was_suspended_counts_towards_no_limit(monkeypatch, limits, why):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(command, "time", clock)
    watch, found = command.Limits(processes.Control().cancel, *limits), []
    for clock.now in (0, 100, 101, 102):
        found.append(watch.check(heard=0)[0])
    assert found == [None, None, None, why]


def test_cancelling_spares_a_process_that_is_not_ours(tmp_path):
    control, results = processes.Control(), []
    worker = threading.Thread(target=lambda: results.append(sh(tmp_path, "touch up; sleep 600", control=control)))
    worker.start()
    wait_for((tmp_path / "up").exists)
    with subprocess.Popen(["sleep", "600"]) as stranger:
        control.cancel.set()
        worker.join()
        assert stranger.poll() is None
        stranger.kill()
    assert results[0].stopped == "cancelled"


def test_orphans_of_a_killed_owner_are_ended_from_the_records(tmp_path):
    owner = """
import pathlib, swamr.processes as p
here = pathlib.Path.cwd()
script = "setsid sleep 600 & echo $! > new; mv new pid; sleep 600"
p.run(["sh", "-c", script], cwd=here, log=here / "log", control=p.Control(records=here / "records"))
"""
    with subprocess.Popen([sys.executable, "-c", owner], cwd=tmp_path) as process:
        wait_for((tmp_path / "pid").exists)
        process.kill()
    assert alive(tmp_path / "pid")
    assert processes.end_recorded(tmp_path / "records") >= 2
    assert not alive(tmp_path / "pid")
    assert not list((tmp_path / "records").iterdir())


def test_a_recorded_id_that_now_belongs_to_another_process_is_left_alone(tmp_path):
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as stranger:
        (tmp_path / "SWAMR_TREE_OLD").write_text(f"[{stranger.pid}, 1.0]\n[12")
        assert processes.end_recorded(tmp_path) == 0
        assert stranger.poll() is None
        stranger.kill()


def test_a_huge_log_keeps_its_start_and_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "HEAD_LIMIT", 1000)
    done = sh(tmp_path, "echo first; head -c 3000000 /dev/zero | tr '\\0' x; echo last")
    text = (tmp_path / "log").read_text()
    assert text.startswith("first") and text.endswith("last\n") and "left out" in text
    assert len(text) < 20_000 and done.tail.endswith("last\n")


def test_lines_are_passed_whole_and_unread_input_blocks_nothing(tmp_path):
    done = sh(
        tmp_path, "printf 'a'; sleep 0.1; printf 'b\\nc'", stdin="x" * 5_000_000, on_line=lambda line: f"<{line}>"
    )
    assert done.tail == "<ab><c>"
