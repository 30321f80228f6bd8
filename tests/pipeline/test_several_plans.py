import json
import shutil

import pytest

from swamr import Pipeline, SwamrError
from swamr.pipeline import plans
from tests.support import table

FIRST = table("T1 | Parse the dates | -", "T2 | Print the dates | T1")
SECOND = table("T1 | Write the guide | -").replace("Plan: Test", "Plan: Docs")


@pytest.fixture
def first(project, monkeypatch):
    monkeypatch.chdir(project.path)
    project.write("docs.md", SECOND)
    return Pipeline.init(project.write("plan.md", FIRST))


def finish(pipeline):
    for task_id in pipeline.state().tasks:
        pipeline.update(task_id, "completed", force=True)


@pytest.mark.slow
def test_a_named_plan_shares_the_config_and_only_the_chosen_plan_changes(project, first):
    project.configure('[qa]\ncommands = ["echo $SWAMR_PLAN > checked"]')
    assert "swamr next --plan docs" in project.swamr("init", "docs.md", "--name", "docs").stdout
    taken = project.swamr("next", "--claim", "--plan", "docs").stdout
    assert "Write the guide" in taken and "--plan docs" in taken
    project.swamr("update", "T1", "--status", "completed", env={"SWAMR_PLAN": "docs"})
    assert project.read("checked") == "docs\n"
    assert project.statuses() == {"T1": "pending", "T2": "pending"}
    listed = [(plan["name"], plan["finished"], plan["current"]) for plan in project.json("status")["plans"]]
    assert listed == [("default", 0, True), ("docs", 1, False)]
    assert "* docs     Docs: 1 of 1 finished" in project.swamr("--plan", "docs", "status").stdout


def test_a_project_may_have_only_named_plans(project):
    project.swamr("init", project.write("docs.md", SECOND), "--name", "docs")
    assert "docs  Docs: 0 of 1 finished" in project.swamr("status").stdout
    assert "choose docs with --plan" in project.swamr("next", code=2).stderr


@pytest.mark.parametrize(
    ("name", "why"),
    [("dosc", "did you mean docs"), ("../x", "cannot be a plan's name"), ("zz", "one of default, docs")],
)
def test_a_plan_that_is_not_there_is_refused_and_leaves_nothing(project, first, name, why):
    Pipeline.init("docs.md", name="docs")
    with pytest.raises(SwamrError, match=why):
        Pipeline(plan=name).skip("T1")
    assert [path.name for path in (project.path / "swamr/plans").iterdir()] == ["docs"]


def test_an_unfinished_plan_is_not_replaced_and_the_refusal_offers_a_name(first):
    with pytest.raises(SwamrError, match="--name NAME"):
        Pipeline.init("docs.md")
    assert list(first.state().tasks) == ["T1", "T2"]


def test_the_next_plan_archives_a_finished_one_which_can_be_committed_and_read(project, first):
    finish(first)
    project.write("swamr/.local/tasks/T1/attempt-1.log", "of the dates")
    assert "archived in swamr/archive/" in project.swamr("init", "docs.md").stdout
    name = project.state["previous"]
    project.commit()
    assert project.git("ls-files", "swamr/archive") == f"swamr/archive/{name}/state.json"
    assert "completed" not in project.swamr("log", "T1").stdout
    assert "completed" in project.swamr("log", "T1", "--plan", name).stdout
    assert "Parse the dates" in project.swamr("report", "--plan", name).stdout
    assert project.read(f"swamr/archive/{name}/.local/tasks/T1/attempt-1.log") == "of the dates"
    assert not first.layout.task_dir("T1").exists()
    with pytest.raises(SwamrError, match="is archived"):
        Pipeline(plan=name).reopen("T1")


def test_a_finished_plan_is_not_archived_by_an_edit_or_by_a_plan_with_errors(project, first):
    finish(first)
    with pytest.raises(SwamrError):
        Pipeline.init(project.write("bad.md", table("X | Other | Y", "Y | Things | X")))
    Pipeline.init(project.write("plan.md", FIRST + "| T3 | Sort the dates | T2 |\n"))
    assert project.statuses() == {"T1": "completed", "T2": "completed", "T3": "pending"}
    assert not (project.path / "swamr/archive").exists()


def test_archiving_that_is_cut_short_is_repeated_in_the_same_place(project, first, monkeypatch):
    finish(first)
    archive = plans.archive
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(plans, "archive", lambda *args: archive(*args) or (_ for _ in ()).throw(KeyboardInterrupt))
        Pipeline.init("docs.md")
    assert project.state["project"]["status"] == "completed"
    Pipeline.init("docs.md")
    (kept,) = (project.path / "swamr/archive").iterdir()
    assert [event.task for event in Pipeline(plan=kept.name).events() if event.status == "completed"] == ["T1", "T2"]


def test_a_plan_that_is_done_again_after_archiving_is_another_plan(project, first):
    ids = []
    for path in ("docs.md", "plan.md", "docs.md"):
        finish(first)
        Pipeline.init(path)
        ids.append(first.state().plan_id)
    assert len({*ids, *(plans.id_in(plan.state) for plan in first.layout.plans())}) == 4


def test_a_clone_that_pulls_the_next_plan_does_not_mix_its_logs(project, first, tmp_path):
    finish(first)
    project.write("swamr/.local/tasks/T1/attempt-1.log", "of the dates")
    other = shutil.copytree(project.path, tmp_path / "other")
    Pipeline.init(other / "docs.md", other / "swamr")
    shutil.copytree(other, project.path, ignore=shutil.ignore_patterns(".local"), dirs_exist_ok=True)
    assert "completed" not in project.swamr("log", "T1").stdout
    first.skip("T1")
    assert [json.loads(line)["event"] for line in project.swamr("log", "T1", "--json").stdout.splitlines()] == ["skip"]
    assert Pipeline(plan=project.state["previous"]).layout.log("T1", 1).read_text() == "of the dates"
