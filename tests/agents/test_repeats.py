"""An executor that fails alike on several tasks, in words that no pattern knows."""

import pytest

from swamr.routing.repeats import EarlyFailure, Repeats
from tests.agents.jobs import at
from tests.agents.test_runs import WORK, executor
from tests.support import table

ODD = 'echo "Flux capacitor $$ refused $SWAMR_TASK_ID" >&2'


def tasks(count):
    return table(*(f"T{number} | Work | -" for number in range(1, count + 1)))


def fail(repeats, task_id, words="Flux refused", second=0, name="one"):
    earlier = repeats.failed(name, EarlyFailure(task_id, f"{task_id}@{second}", words, at(second)), None)
    return None if earlier is None else [each.attempt_id for each in earlier]


def test_the_third_like_failure_takes_back_the_first_two_once():
    repeats = Repeats()
    found = [fail(repeats, task, f"req_{n}f for {task} refused at 10:0{n}") for n, task in enumerate("ABCD")]
    assert found == [None, None, ["A@0", "B@0"], []]


@pytest.mark.parametrize(
    "failures",
    [
        [{"task_id": "A"}] * 5,
        [{"task_id": task, "words": words} for task, words in zip("ABC", ("No flux", "No oil", "No air"), strict=True)],
        [{"task_id": task, "name": task} for task in "ABC"],
    ],
    ids=["one task", "other words", "other executors"],
)
def test_failures_that_are_not_alike_stay_the_tasks(failures):
    repeats = Repeats()
    assert {fail(repeats, **failure) for failure in failures} == {None}


def test_only_work_that_began_after_the_failures_clears_the_executor():
    repeats = Repeats()
    fail(repeats, "A", second=5), fail(repeats, "B", second=6)
    repeats.worked("one", started=at(1))
    assert fail(repeats, "C", second=7) == ["A@5", "B@6"]
    repeats.worked("one", started=at(8))
    assert [fail(repeats, task, second=9) for task in "ABC"] == [None] * 3


@pytest.mark.slow
@pytest.mark.parametrize("code", [1, pytest.param(0, marks=pytest.mark.slow)])
def test_it_is_paused_with_its_words_and_no_attempt_is_used_up(project, tmp_path, code):
    shell = f"test -e {tmp_path}/mended || {{ {ODD}; exit {code}; }}; {WORK}"
    config = "[run]\nmax_attempts = 1\n" + executor("odd", shell, "slots = 1")
    project.init(tasks(4), config).commit()
    output = project.swamr("run", "--no-wait", code=1).stdout
    assert "odd is paused until" in output and "fails alike on several tasks: Flux capacitor" in output
    assert [
        (task["status"], task["attempts"] - task.get("excused", 0), task["qa_feedback"])
        for task in project.state["tasks"].values()
    ] == [("pending", 0, None)] * 4
    run = project.json("status", project.json("history")["runs"][0]["id"])
    assert (run["attempts"], run["provider_failures"]) == (3, 3)
    (tmp_path / "mended").touch()
    project.swamr("doctor", "--reset-breakers")
    project.swamr("run")


@pytest.mark.slow
def test_another_executor_takes_the_tasks(project):
    config = (
        "[run]\nmax_attempts = 1\n" + executor("odd", f"{ODD}; exit 1", 'agents = ["dev"]') + executor("sound", WORK)
    )
    project.init(table(*(f"T{n} | Work | - | dev" for n in range(5)), columns="ID | Task | Depends On | Agent"), config)
    project.commit()
    project.swamr("run")


@pytest.mark.slow
def test_a_run_gives_up_after_some_probes_and_the_next_one_probes_once(project):
    config = "[run]\nmax_attempts = 1\n" + executor("odd", f"{ODD}; exit 1", "cooldown_seconds = 0.05\nslots = 1")
    project.init(tasks(3), config).commit()
    for attempts in (8, 9):
        assert "odd cannot work: fails alike on several tasks" in project.swamr("run", code=1).stdout
        assert project.state["metrics"]["total_attempts"] == attempts
    assert all(task["attempts"] == task["excused"] for task in project.state["tasks"].values())


@pytest.mark.slow
def test_tasks_that_are_themselves_the_cause_hold_up_no_other_and_are_escalated(project):
    shell = f"case $SWAMR_TASK_ID in T[123]) {ODD}; exit 1;; esac; {WORK}"
    config = "[run]\nmax_attempts = 1\n" + executor("odd", shell, "cooldown_seconds = 0.05\nslots = 1")
    project.init(tasks(5), config).commit()
    project.swamr("run", code=1)
    assert list(project.statuses().values()) == ["escalated"] * 3 + ["completed"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("shell", [f"echo $$ >> $SWAMR_TASK_ID.txt; {ODD}; exit 1", "exit 1"], ids=["worked", "silent"])
def test_a_failure_after_work_or_without_words_is_the_tasks(project, shell):
    project.init(tasks(3), "[run]\nmax_attempts = 2\n" + executor("odd", shell)).commit()
    project.swamr("run", code=1)
    assert set(project.statuses().values()) == {"escalated"}


@pytest.mark.slow
@pytest.mark.parametrize(("work", "status"), [("true", "pending"), (WORK, "escalated")])
def test_a_scripts_stderr_is_the_providers_only_if_it_changed_nothing(project, work, status):
    shell = f"{work}; echo 'Error: 429 Too Many Requests' >&2; exit 1"
    project.init(tasks(1), "[run]\nmax_attempts = 1\n" + executor("odd", shell)).commit()
    project.swamr("run", "--no-wait", code=1)
    assert project.statuses() == {"T1": status}
