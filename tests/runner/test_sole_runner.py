"""One runner has a project for as long as it lives, and no longer."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from swamr.errors import ConflictError
from swamr.layout import Layout
from swamr.runner import lock
from swamr.runner.lock import is_running, sole_runner
from swamr.workspace.git import Git

# A child shares its parent's locks from `fork` until `exec`.
KILLED_WHILE_FORKING = """
import os, pathlib, sys, time
from swamr.layout import Layout
from swamr.runner.lock import sole_runner

with sole_runner(Layout(pathlib.Path(sys.argv[1])), print):
    if not os.fork():
        time.sleep(0.5)
        os._exit(0)
    print(flush=True)
    time.sleep(60)
"""


@pytest.fixture(params=["dying", "reaped"])
def just_killed(request, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "_LINGER_SECONDS", 60)
    with subprocess.Popen([sys.executable, "-c", KILLED_WHILE_FORKING, tmp_path], stdout=subprocess.PIPE) as runner:
        assert runner.stdout.readline()
        runner.kill()
        if request.param == "reaped":
            runner.wait()
        yield Layout(tmp_path)


def test_the_next_runner_starts_right_after_a_kill(just_killed):
    with sole_runner(just_killed, print):
        assert (just_killed.local / "runner.pid").read_text() == f"{os.getpid()}\n"


def test_a_killed_runner_is_not_running(just_killed):
    assert not is_running(just_killed, patient=True)


def test_a_child_does_not_keep_the_project_after_the_run(tmp_path):
    layout = Layout(tmp_path)
    with sole_runner(layout, print):
        shared = [int(fd.name) for fd in Path("/dev/fd").iterdir() if fd.resolve() == tmp_path]
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=shared)
    with child:
        assert shared and not is_running(layout)


def test_git_clean_lets_no_second_runner_in(tmp_path):
    Git(tmp_path)("init", "-q")
    layout = Layout(tmp_path / "swamr")
    with sole_runner(layout, print):
        (layout.dir / "plan.md").touch()
        Git(tmp_path)("clean", "-fdX")
        assert not list(layout.local.glob("runner.*"))
        assert is_running(layout)
        with pytest.raises(ConflictError, match="another runner"), sole_runner(layout, print):
            pass


def test_those_who_only_ask_do_not_take_each_other_for_a_runner(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert not any(pool.map(is_running, [Layout(tmp_path)] * 2000))
