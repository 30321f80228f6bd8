"""Failures that are not the agent's fault: flaky tests, and outages of what the tests need."""

import json

import pytest

from swamr.pipeline.excerpts import brief, excerpt
from tests.support import wait_for
from tests.swarm.harness import ONE_FILE, assert_sound, independent, landed, prepare


@pytest.fixture
def start(project, tmp_path):
    def start(agent=ONE_FILE, needs=None, **tables):
        config = "".join(
            f"[{table}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
            for table, keys in tables.items()
        )
        agent = f"echo >> HERE/calls; {agent}".replace("HERE", str(tmp_path))
        prepare(project, needs or independent("A"), agent, config.replace("HERE", str(tmp_path)))
        return lambda: len((tmp_path / "calls").read_text())

    return start


def fails_once(number):
    return f'echo >> HERE/tests; test "$(wc -l < HERE/tests)" != {number}'


@pytest.mark.parametrize(
    "tables",
    [
        {"integration": {"commands": [fails_once(1)]}},
        {"integration": {"commands": [fails_once(2)]}},
        {"qa": {"commands": [fails_once(1)], "retries": 1}},
    ],
    ids=["the first test of the target", "the merge test", "QA"],
)
def test_a_flake_costs_no_agent_call_and_is_reported(project, start, tables):
    calls = start(**tables)
    done = project.swamr("run")
    assert_sound(project)
    assert calls() == 1 and "warning: flaky" in done.stderr and "1 flaky failure" in done.stdout
    assert "flake" in project.swamr("log").stdout


def test_with_no_retries_the_first_failure_counts(project, start):
    calls = start(integration={"commands": [fails_once(2)], "retries": 0})
    project.swamr("run")
    assert calls() == 2 and project.task("A")["history"][0]["note"].startswith("It fails when merged")


DATABASE = ["test ! -e HERE/down"]
TAKES_IT_DOWN = f"test -e HERE/was-down || touch HERE/down HERE/was-down; {ONE_FILE}"


@pytest.mark.slow
@pytest.mark.parametrize(("qa", "most_calls"), [([], 2), (DATABASE, 3)])
def test_a_run_waits_out_an_outage_and_blames_nobody(project, start, tmp_path, qa, most_calls):
    tables = {"run": {"max_attempts": 2}, "qa": {"commands": qa}, "integration": {"commands": DATABASE}}
    calls = start(TAKES_IT_DOWN, {"A": [], "B": ["A"]}, **tables)
    runner = project.start("run")
    wait_for(lambda: "no task is blamed" in runner.output.read_text())
    (tmp_path / "down").unlink()
    assert runner.wait() == 0 and "main passes its tests again" in runner.output.read_text()
    assert (landed(project), calls()) == (["A", "B"], most_calls)


def test_an_outage_that_lasts_ends_the_run_and_the_work_lands_later(project, start, tmp_path):
    calls = start(TAKES_IT_DOWN, integration={"commands": DATABASE, "outage_seconds": 0.2})
    assert "something that the tests need may be down" in project.swamr("run", code=1).stdout
    assert project.swamr("status").stdout.count("exited with 1") == 1
    assert "is red before any task" in project.swamr("run", code=1).stdout
    (tmp_path / "down").unlink()
    project.swamr("run")
    assert_sound(project)
    assert calls() == 1


def test_a_task_that_keeps_failing_a_green_targets_tests_is_still_escalated(project, start):
    calls = start(qa={"commands": ["test ! -e A.txt"]}, integration={"commands": ["test ! -e A.txt"]})
    project.swamr("run", code=1)
    assert (project.statuses(), calls()) == ({"A": "escalated"}, 3)


def test_feedback_and_notes_show_a_failure_that_passing_tests_surround(project, start):
    failure = "echo 'not ok 3001 - adds'; echo '  expected: 4'"
    project.write("tests.sh", f"seq -f 'ok %g' 3000; {failure}; seq -f 'ok %g' 9000; echo '# fail 1'; false")
    start(run={"max_attempts": 1}, qa={"commands": ["sh tests.sh"]})
    project.swamr("run", code=1)
    task = project.task("A")
    for text in (task["qa_feedback"], task["history"][0]["note"], project.read("swamr/.local/events.jsonl")):
        assert "not ok 3001 - adds" in text and "expected: 4" in text and "# fail 1" in text


@pytest.mark.parametrize(
    "line",
    [
        "E   assert 1 == 2",
        "--- FAIL: TestAdd",
        "  ● adds",
        "error[E0308]: mismatched",
        "\x1b[31mFAIL\x1b[0m a.js",
        "  1) adds",
    ],
)
def test_an_excerpt_finds_the_failure_of_each_runner(line):
    output = "passed\n" * 200 + f"{line}\nthe reason\n" + "passed\n" * 200
    assert "the reason" in excerpt(output, 200) and len(excerpt(output, 200)) <= 200
    assert len(brief(f"verdict\n{output}")) <= 500
