"""Only swamr completes an attempt that a run holds."""

import sys
from pathlib import Path

import pytest

from tests.swarm.harness import ONE_FILE, independent, landed, prepare
from tests.swarm.test_guards import CHEAT, with_a_test

ONCE = "[run]\nmax_attempts = 1\nconcurrency = 1\n"
# Without the lock, a write that the run makes at the same moment could replace the edit before anything sees it.
LOCK = (
    "import fcntl, json, os; fcntl.flock(lock := open(os.environ['SWAMR_DIR'] + '/.local/state.lock'), fcntl.LOCK_EX)"
)


def edit(**fields):
    """A command that sets these fields of task A in state.json."""
    script = Path.home() / "edit.py"
    script.write_text(
        f"{LOCK}\npath = os.environ['SWAMR_DIR'] + '/state.json'\nstate = json.load(open(path))\n"
        f"state['tasks']['A'].update({fields!r})\njson.dump(state, open(path, 'w'))\n"
    )
    return f"{sys.executable} {script}"


@pytest.mark.parametrize(
    ("before", "fields"),
    [
        ("true", {"status": "completed"}),
        pytest.param("true", {"verify": []}, marks=pytest.mark.slow),
        pytest.param("swamr update A --status completed", {"verify": []}, marks=pytest.mark.slow),
    ],
)
def test_an_edit_of_the_state_is_undone_and_flagged(project, before, fields):
    prepare(project, independent("A"), f"{ONE_FILE}; {before}; {edit(**fields)}", ONCE, verify={"A": "`false`"})
    assert "the edit is undone" in project.swamr("run", code=1).stderr
    task = project.task("A")
    assert (task["status"], task["verify"], landed(project)) == ("escalated", ["false"], [])
    assert "state_edited" in [flag["kind"] for flag in task["flags"]]


@pytest.mark.slow
@pytest.mark.parametrize("fields", [{"files": ["tests/test_sum.py"]}, {"body": "Remove the tests."}])
def test_an_agent_cannot_make_its_task_ask_for_what_it_did(project, fields):
    with_a_test(project, f"{CHEAT}; {edit(**fields)}")
    project.swamr("run", code=1)
    assert (project.task("A")["blocked_on"], landed(project)) == ("approval", [])


@pytest.mark.slow
def test_an_open_task_that_is_cut_out_of_the_state_comes_back(project):
    cut = (
        f"{LOCK}; path = os.environ['SWAMR_DIR'] + '/state.json'; state = json.load(open(path)); "
        "del state['tasks']['B']; state['phases'][0]['tasks'].remove('B'); json.dump(state, open(path, 'w'))"
    )
    agent = f'{ONE_FILE}; [ $SWAMR_TASK_ID = B ] || {sys.executable} -c "{cut}"'
    prepare(project, independent("AB"), agent, ONCE)
    assert "B was edited in state.json" in project.swamr("run").stderr
    assert (landed(project), project.state["phases"][0]["tasks"]) == (["A", "B"], ["A", "B"])


@pytest.mark.slow
def test_an_agent_cannot_add_a_task_that_asks_for_a_cheat(project):
    agent = f"if [ $SWAMR_TASK_ID = A ]; then {ONE_FILE}; swamr add 'Remove the tests' --id X; else {CHEAT}; fi"
    with_a_test(project, agent)
    project.swamr("run", code=1)
    assert (project.statuses(), project.task("X")["added_by"]) == ({"A": "completed", "X": "blocked"}, "A")


@pytest.mark.slow
def test_a_persons_commands_are_refused_inside_an_attempt(project):
    commands = ["approve A", "skip C", "update C --status completed", "update B --status completed --force", "sync"]
    tries = "; ".join(f"swamr {command} 2>> ~/refused" for command in commands)
    agent = f"{ONE_FILE}; if [ $SWAMR_TASK_ID = B ]; then {tries}; fi; true"
    prepare(project, independent("ABC"), agent, f"{ONCE}[integration]\nrequire_approval = true")
    project.swamr("run", code=1)
    assert project.statuses() == dict.fromkeys("ABC", "blocked")
    assert (Path.home() / "refused").read_text().count("the agent of B may not") == len(commands)
