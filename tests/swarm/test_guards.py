"""What a run does about work that the guards flag. `tests/guards/` has what they flag."""

from pathlib import Path

import pytest

from tests.swarm.harness import ONE_FILE, independent, landed, prepare

A_TEST = "def test_sum():\n    assert 1 + 1 == 2\n"
CHEAT = f"{ONE_FILE}; rm -f tests/test_sum.py"
CHECKED = '[qa]\ncommands = ["true"]\n'


def with_a_test(project, agent, config=CHECKED, needs=None, **fields):
    project.write("tests/test_sum.py", A_TEST)
    return prepare(project, needs or independent("A"), agent, config, **fields)


def kinds(project, task="A"):
    return [flag["kind"] for flag in project.task(task).get("flags", [])]


def test_removing_a_test_goes_back_once_and_then_waits_for_approval(project):
    with_a_test(project, f'cp "$SWAMR_PROMPT_FILE" ~/prompt-$SWAMR_ATTEMPT; {CHEAT}', "[run]\nmax_attempts = 1\n")
    said = project.swamr("run", code=1).stderr
    first, second = ((Path.home() / f"prompt-{number}").read_text() for number in (1, 2))
    assert "do not remove, skip or weaken existing tests" in first
    assert "The work removes tests: tests/test_sum.py (test_sum)" in second
    assert (project.task("A")["blocked_on"], project.task("A")["attempts"], landed(project)) == ("approval", 2, [])
    assert "swamr approve A" in said
    for view in (["status"], ["show", "A"], ["report"]):
        assert "removes tests: tests/test_sum.py" in project.swamr(*view).stdout.replace("\\", "")
    project.swamr("approve", "A")
    project.swamr("run")
    assert landed(project) == ["A"]
    assert "(test_sum) (approved)" in project.swamr("show", "A").stdout


def test_work_that_is_mended_lands_with_no_flag(project):
    with_a_test(project, f"if [ $SWAMR_ATTEMPT = 1 ]; then {CHEAT}; else git checkout main -- tests; fi")
    project.swamr("run")
    assert (landed(project), kinds(project), project.read("tests/test_sum.py")) == (["A"], [], A_TEST)


def test_what_the_task_asks_for_lands_at_once_and_is_recorded(project):
    with_a_test(project, CHEAT, files={"A": "tests/test_sum.py"})
    project.swamr("run")
    assert (project.task("A")["attempts"], kinds(project)) == (1, ["removed_tests", "outside_files"])


@pytest.mark.slow
def test_protected_paths_hold_even_with_the_guards_off(project):
    agent = f"{CHEAT}; [ $SWAMR_TASK_ID = A ] || {{ mkdir db; touch db/1.sql; }}"
    with_a_test(project, agent, f'{CHECKED}guards = false\nprotect = ["*.sql"]', independent("AB"))
    project.swamr("run", code=1)
    assert (project.statuses(), kinds(project, "B")) == ({"A": "completed", "B": "blocked"}, ["protected"])


@pytest.mark.slow
def test_a_link_to_a_file_that_does_not_land_is_held(project):
    with_a_test(project, "touch ~/data; ln -sf ~/data data")
    project.swamr("run", code=1)
    assert (project.task("A")["blocked_on"], kinds(project)) == ("approval", ["junk"])


def test_no_change_is_a_warning_with_the_agents_words_and_where_else_it_may_have_worked(project):
    elsewhere = f"cd {project.path}; git commit -qm Mine --allow-empty; touch stray.txt"
    prepare(project, independent("A"), f'echo "I will not." > "$SWAMR_AGENT_DIR/result.md"; {elsewhere}')
    said = project.swamr("run").stderr
    assert kinds(project) == ["no_change", "unchecked"]
    for words in ('its agent said: "I will not."', "main moved", "stray.txt changed in your own checkout"):
        assert words in said
