"""In pull mode the flags are warnings from `update`."""

from swamr import Pipeline
from tests.support import table

A_TEST = "def test_sum():\n    assert 1 + 1 == 2\n"


def claimed(project):
    project.write("tests/test_sum.py", A_TEST)
    project.init(table("A | One | -", "B | Two | -"), '[qa]\ncommands = ["true"]')
    project.commit()
    pipeline = Pipeline(project.path / "swamr")
    pipeline.update("A", "in_progress", cwd=project.path)
    return pipeline


def test_update_warns_of_work_that_was_committed_since_the_claim_and_completes_it(project):
    claimed(project)
    project.git("rm", "-q", "tests/test_sum.py")
    project.commit("Tidy")
    project.write(".env", "TOKEN=1")
    said = project.swamr("update", "A", "--status", "completed").stderr
    assert "A removes tests: tests/test_sum.py (test_sum)" in said
    assert ".env (a file for secrets)" in said
    assert project.task("A")["status"] == "completed"
    assert [flag["kind"] for flag in project.task("A")["flags"]] == ["removed_tests", "junk"]


def test_the_next_task_is_not_blamed_for_what_an_earlier_one_left_uncommitted(project):
    pipeline = claimed(project)
    (project.path / "tests/test_sum.py").unlink()
    assert len(pipeline.update("A", "completed", cwd=project.path).warnings) == 1
    pipeline.update("B", "in_progress", cwd=project.path)
    assert pipeline.update("B", "completed", cwd=project.path).warnings == ["B changed no file"]
