"""The installed executable, which starts with nothing imported, and the forks that stand in for it in other tests."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import table

PLAN = table("A | First | —", "B | Second | A")


@pytest.mark.slow
def test_the_main_commands_import_all_that_they_need(project):
    def swamr(*args):
        return project.swamr(*args, executable=True).stdout

    project.write("plan.md", PLAN)
    swamr("init", "plan.md")
    project.configure(agent="touch $SWAMR_TASK_ID.txt")
    project.commit()
    assert swamr("next", "--claim", "--quiet") == "A\n"
    swamr("update", "A", "--status", "completed")
    swamr("board", "join", "--as", "ann")
    swamr("run")
    assert "2 of 2" in swamr("status")
    assert "Second" in swamr("report")


@pytest.mark.slow
def test_every_command_can_be_the_first_thing_imported(project):
    asking = {"_SWAMR_COMPLETE": "complete_bash", "COMP_WORDS": "swamr ", "COMP_CWORD": "1"}
    names = project.swamr(env=asking).stdout.split()
    assert len(names) > 30
    for name in names:
        assert f"swamr {name}" in project.swamr(name, "--help", executable=True).stdout


@pytest.mark.parametrize("args", [["show", "Größe"], ["no-such-command"], ["graph"]])
def test_a_fork_prints_and_exits_as_the_executable_does(project, args):
    project.init(PLAN)
    fork, executable = (vars(project.swamr(*args, code=None, executable=choice)) for choice in (False, True))
    assert fork == executable


@pytest.mark.parametrize("source", ["1 / 0", "threading.Timer(0.05, lambda: 1 / 0).start(); sys.exit()"])
def test_a_traceback_fails_the_test_even_from_a_thread_that_outlives_main(project, source):
    with pytest.raises(AssertionError, match=r"(?s)Traceback.*ZeroDivisionError"):
        project.swamr(script=project.write("broken.py", f"import sys, threading; {source}"), code=None)


def test_nothing_passes_between_commands_even_when_threads_start_them(project):
    project.write("plan.md", PLAN)
    project.swamr("--dir", "elsewhere", "init", "plan.md")
    project.swamr("init", "plan.md")
    project.swamr("skip", "A")

    def offered(folder):
        return project.swamr(*folder, "next", "--quiet").stdout.strip()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(offered, [["--dir", "elsewhere"], []] * 2)) == ["A", "B"] * 2


def test_a_command_in_the_background_can_be_waited_for_and_killed(project):
    run = project.start(script=project.write("idle.py", "import signal; signal.pause()"))
    with pytest.raises(subprocess.TimeoutExpired):
        run.wait(0.01)
    run.kill()
    assert run.wait() == run.poll() == -signal.SIGKILL
