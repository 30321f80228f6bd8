import json
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest

from tests.support import Project, wait_for
from tests.swarm.harness import ONE_FILE, assert_sound, independent, landed, prepare, processes_of, soak

STOPPER = Path(__file__).with_name("stopper.py")
CHECKS = """
    [workspace]
    setup = ["touch setup-litter"]
    [qa]
    commands = ["touch qa-litter"]
    [integration]
    commands = ["touch test-litter"]
"""
SHARES = 8


def run_until(project, step):
    """Return the steps that the run came to, or None if it finished first."""
    steps = project.path.with_suffix(".steps")
    runner = project.start(step, "run", script=STOPPER, env={"STEPS": str(steps)})
    code = runner.wait()
    assert code in (0, -signal.SIGKILL), runner.output.read_text()
    return steps.read_text().splitlines() if code else None


def stop_at_each(project, steps):
    """In a fresh copy of the project for each step, stop there and run again. Return the number of stops."""
    for stops, step in enumerate(steps):
        copy = Project(shutil.copytree(project.path, project.path.with_name(f"step-{step}")))
        if not (taken := run_until(copy, step)):
            return stops
        print(f"stopped before step {step}: {taken[-1]}")
        copy.swamr("run")
        assert_sound(copy)
        shutil.rmtree(copy.path)
    raise AssertionError("the steps must go on until a run finishes")


@pytest.fixture
def chain(project):
    return prepare(project, {"A": [], "B": ["A"]}, f"test $SWAMR_TASK_ID = A -o -e A.txt && {ONE_FILE}", CHECKS)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(1, SHARES + 1))
def test_a_stop_between_any_two_durable_steps_is_recovered(chain, first):
    assert stop_at_each(chain, count(first, SHARES)) >= 6


@pytest.mark.slow
def test_a_stop_at_a_sample_of_the_durable_steps_is_recovered(chain):
    assert stop_at_each(chain, count(12, 25)) >= 3


@pytest.fixture
def stack(project):
    """A's first work fails the merge test, and is held there until B has been built on it and has passed QA."""
    agent = f"""
        {ONE_FILE}
        if [ $SWAMR_TASK_ID = B ]; then test -e A.txt
        elif grep -q 'Why the last attempt failed'; then rm -f bad-litter
        else touch bad-litter; fi
    """
    both_queued = """[ "$(grep -c '"status": "integrating"' $SWAMR_DIR/state.json)" = 2 ]"""
    test = f"test ! -e bad-litter || {{ until {both_queued}; do sleep 0.05; done; false; }}"
    return prepare(project, {"A": [], "B": ["A"]}, agent, f"[integration]\ncommands = [{json.dumps(test)}]")


@pytest.mark.slow
@pytest.mark.parametrize("first", range(1, SHARES + 1))
def test_a_stop_at_any_step_of_a_stack_whose_base_is_sent_back_is_recovered(stack, first):
    assert stop_at_each(stack, count(first, SHARES)) >= 10


@pytest.mark.slow
def test_stops_during_recovery_are_recovered_too(chain):
    stops = next(number for number in count() if not run_until(chain, 14 + 5 * number))
    assert stops >= 4
    assert_sound(chain)


@pytest.mark.slow
def test_random_kills_lose_nothing_and_land_nothing_twice(tmp_path):
    assert soak(tmp_path, seed=1, tasks=12, kills=4) >= 1


def test_the_next_run_stops_the_orphans_and_carries_on_their_work(project, tmp_path):
    agent = f"""
        if [ -e half.txt ]; then {ONE_FILE}; exit; fi
        echo half > half.txt; setsid sleep 600 & touch {tmp_path}/working; sleep 600
    """
    prepare(project, independent("A"), agent, "[run]\nmax_attempts = 1")
    runner = project.start("run")
    wait_for((tmp_path / "working").exists)
    runner.kill()
    runner.wait()
    assert len(processes_of(project)) >= 2
    project.swamr("run")
    assert_sound(project)
    assert project.read("half.txt") == "half\n"


def test_work_that_was_in_the_queue_lands_without_another_attempt(project, tmp_path):
    test = f"test ! -e A.txt || test -e {tmp_path}/testing || (touch {tmp_path}/testing; sleep 600)"
    prepare(project, independent("A"), config=f'[integration]\ncommands = ["{test}"]')
    runner = project.start("run")
    wait_for((tmp_path / "testing").exists)
    runner.kill()
    runner.wait()
    assert (project.statuses(), landed(project)) == ({"A": "integrating"}, [])
    project.swamr("run")
    assert_sound(project)
    assert project.task("A")["attempts"] == 1
