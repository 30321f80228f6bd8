from pathlib import Path

import pytest

import swamr
from swamr import NewTask
from swamr.errors import ConflictError
from swamr.layout import Layout
from swamr.runner.lock import sole_runner

TASKS = [
    NewTask("a", "Make a", run="echo a > a.txt"),
    NewTask("b", "Make b", depends_on=["a"], verify=["grep a b.txt"], prompt="Copy it", priority="high"),
]


def test_tasks_built_in_code_run_and_give_typed_results(project):
    project.configure(agent="grep -q 'Copy it' && cp a.txt b.txt")
    project.commit()
    options = {"concurrency": 2, "timeout_seconds": 60, "strategy": "fast", "mode": "waves"}
    result = swamr.run(TASKS, project.path / "swamr", **options)
    assert result.ok and isinstance(result, swamr.RunResult)
    assert result.tasks["b"].output_files == ["b.txt"]
    assert result.tasks["b"].commit == project.git("rev-parse", "main")
    assert swamr.run(TASKS, project.path / "swamr").tasks["b"].attempts == 1


def test_the_timeout_applies_to_each_attempt(project):
    project.configure("[run]\nmax_attempts = 1", agent="sleep 600")
    result = swamr.run([NewTask("slow", "Hang")], project.path / "swamr", timeout_seconds=0.2)
    assert (result.outcome, result.tasks["slow"].status) == ("unfinished", "escalated")


def test_a_cycle_is_refused_and_nothing_is_left(project):
    with pytest.raises(swamr.SwamrError, match="cycle"):
        swamr.run([NewTask("a", "A", depends_on=["b"]), NewTask("b", "B", depends_on=["a"])], project.path / "swamr")
    assert not list(project.path.glob("swamr/*.json"))


@pytest.mark.parametrize(
    ("tasks", "options", "why"),
    [
        ([], {}, "one or more NewTask"),
        (TASKS[0], {}, "one or more NewTask"),
        ([{"id": "a", "task": "A"}], {}, "one or more NewTask"),
        (TASKS, {"strategy": "fsat"}, "did you mean fast"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(project, tasks, options, why):
    with pytest.raises(swamr.SwamrError, match=why):
        swamr.run(tasks, project.path / "swamr", **options)
    assert not list(project.path.iterdir())


def test_files_may_be_paths(project):
    result = swamr.run([NewTask("a", "A", run="true", files=[Path("src/a.py")])], project.path / "swamr")
    assert result.tasks["a"].files == ["src/a.py"]


def test_the_plan_of_another_runner_is_left_alone(project):
    layout = Layout(project.path / "swamr")
    with sole_runner(layout, print), pytest.raises(ConflictError, match="another runner"):
        swamr.run(TASKS, layout.dir, force=True)
    assert not list(project.path.glob("swamr/*.json"))
