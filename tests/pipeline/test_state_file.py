"""States that swamr did not write, or that something else has changed."""

import json
import shutil

import pytest

from swamr import Pipeline, SwamrError
from swamr.pipeline.state import MAX_TASKS
from swamr.pipeline.validation import MAX_BYTES
from tests.pipeline.conftest import snapshot

BY_HAND = {
    "owner": "ops",
    "project": {"name": "Ledger", "ticket": 7},
    "phases": [{"id": "one", "tasks": ["2.1"], "note": "first"}],
    "tasks": {
        "2.10": {"description": "Größe", "status": "pending", "depends_on": ["2.1"], "labels": ["x"]},
        "2.1": {"description": "Model", "status": "in_progress", "attempts": 1},
    },
    "current_task": "2.10",
    "metrics": {"tasks_total": 99},
}


def with_task(**fields):
    return json.dumps({"tasks": {"A": {"description": "a", "status": "pending", **fields}}})


def by_hand(project, text):
    path = project.write("swamr/state.json", "")
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return Pipeline(path.parent)


@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_hand_written_state_opens_and_keeps_unknown_keys(project, start, line_end):
    pipeline = by_hand(project, start + json.dumps(BY_HAND, indent=1, ensure_ascii=False).replace("\n", line_end))
    assert (pipeline.next().task.id, pipeline.state().metrics.tasks_total) == ("2.1", 2)
    pipeline.validate()
    pipeline.update("2.1", "completed")
    state = project.state
    assert (state["schema_version"], state["current_task"], state["metrics"]["total_attempts"]) == (1, "2.10", 1)
    kept = state["owner"], state["project"]["ticket"], state["phases"][0]["note"], state["tasks"]["2.10"]["labels"]
    assert kept == ("ops", 7, "first", ["x"])
    assert "Größe" in project.read("swamr/state.json")


def test_a_hand_edit_is_taken_up(pipeline, project):
    state = project.state
    state["tasks"]["A"]["status"] = "completed"
    project.write("swamr/state.json", json.dumps(state, sort_keys=True))
    pipeline.update("B", "completed")
    assert project.state["current_task"] == "C"


def test_an_update_changes_only_the_lines_that_it_must(pipeline, project):
    project.commit()
    pipeline.skip("C")
    assert project.git("diff", "--numstat").split() == ["2", "2", "swamr/state.json"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1, column 1: not JSON: the file is empty"),
        ('{"tasks": {\n"A": ', "line 2, .*ends too soon"),
        ('{"tasks": {},\n}', "a comma before }"),
        ('{// mine\n"tasks": {}}', "a comment"),
        ("{“tasks”: {}}", "the quote “"),
        ('{\n\xa0"tasks": {}}', "line 2, .*no-break"),
        ('{\n<<<<<<< HEAD\n"tasks": {}}', "merge conflict"),
        ('{"tasks": {}}'.encode("utf-16"), "not UTF-8"),
        ("[]", "must be an object"),
        ("{}", "tasks: Field required"),
        ('{"tasks": {"A": {}, "A": {}}}', "A appears twice"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        (with_task(status="finished"), "tasks.A.status: .*'completed'"),
        (with_task(attempts=-1), "tasks.A.attempts"),
        (with_task(depends_on=["AA"]), "tasks.A.depends_on: there is no task AA; did you mean A"),
        (with_task(depends_on=["A"]), "a cycle: A -> A"),
        ('{"tasks": {}, "phases": [{"id": "p", "tasks": ["Z"]}]}', "phases.p.tasks: there is no task Z"),
        ('{"schema_version": 2, "tasks": []}', "from a newer swamr"),
    ],
)
def test_a_damaged_state_is_reported_and_never_overwritten(project, text, message):
    pipeline = by_hand(project, text)
    before = snapshot(project.path)
    for operation in (pipeline.next, lambda: pipeline.add("More"), lambda: pipeline.next(claim=True)):
        with pytest.raises(SwamrError, match=f"state.json.*{message}"):
            operation()
    with pytest.raises(SwamrError):
        pipeline.validate()
    assert snapshot(project.path) == before


def test_validate_holds_a_file_to_the_schema_and_then_its_references(project):
    project.write("bad.json", with_task(attempts="2", lease={"holder": 5}))
    said = project.swamr("validate", "bad.json", code=2).stderr
    assert "tasks.A.attempts: '2' is not of type 'integer'" in said and "tasks.A.lease" in said
    with pytest.raises(SwamrError, match="current_task: there is no task Z"):
        by_hand(project, json.dumps(BY_HAND | {"current_task": "Z"})).validate()


def test_nothing_replaces_a_newer_state(pipeline, project):
    text = project.write("swamr/state.json", '{"schema_version": 2}').read_text()
    for operation in (pipeline.recover, pipeline.load, lambda: pipeline.load(force=True)):
        with pytest.raises(SwamrError, match="newer swamr"):
            operation()
    assert project.read("swamr/state.json") == text


@pytest.mark.parametrize("damage", ["{ torn", None])
def test_recover_restores_the_last_good_state(pipeline, project, damage):
    pipeline.update("A", "completed")
    path = project.write("swamr/state.json", damage or "")
    if not damage:
        path.unlink()
    with pytest.raises(SwamrError, match="swamr recover"):
        pipeline.load()
    pipeline.recover()
    assert pipeline.show("A").status == "completed"
    assert [path.read_text() for path in pipeline.layout.local.glob("backups/*")] == [damage] * bool(damage)
    assert "Nothing to recover" in pipeline.recover()


@pytest.mark.parametrize(("flags", "status"), [([], "completed"), (["--accept"], "pending")])
def test_a_state_that_git_replaced_with_an_older_one_stops_writers_until_recovered(pipeline, project, flags, status):
    project.commit()
    pipeline.update("A", "completed")
    project.git("stash")
    assert "went back from revision 2 to 1" in pipeline.next().warnings[0]
    with pytest.raises(SwamrError, match="swamr recover"):
        pipeline.update("B", "completed")
    project.swamr("recover", *flags)
    pipeline.update("B", "completed")
    assert project.statuses() == {"A": status, "B": "completed", "C": "pending"}


def test_winding_back_to_the_hand_written_original_is_noticed(project):
    pipeline = by_hand(project, json.dumps(BY_HAND))
    pipeline.update("2.1", "completed")
    with pytest.raises(SwamrError, match="went back"):
        by_hand(project, json.dumps(BY_HAND)).skip("2.10")


def test_a_plan_that_changed_is_pointed_out(pipeline, project):
    project.write("plan.md", project.read("plan.md") + "| D | Fourth | — |\n")
    assert "swamr sync" in pipeline.next().warnings[0]


def test_a_project_can_be_moved(pipeline, project, tmp_path):
    shutil.copytree(project.path, tmp_path / "moved")
    moved = Pipeline(tmp_path / "moved")
    assert moved.update("A", "completed").ok and moved.warnings() == []
    assert project.statuses()["A"] == "pending"


def test_a_state_past_the_limits_is_refused(project):
    pipeline = by_hand(project, json.dumps({"tasks": dict.fromkeys(range(MAX_TASKS + 1), 0)}))
    with pytest.raises(SwamrError, match=f"over the limit of {MAX_TASKS}"):
        pipeline.validate()
    with pipeline.layout.state.open("ab") as file:
        file.truncate(64 * MAX_BYTES)
    with pytest.raises(SwamrError, match="larger than the limit of 128 MiB"):
        pipeline.next()


@pytest.mark.slow
def test_a_chain_of_20000_tasks_opens_and_moves(project):
    tasks = {f"T{n}": {"description": "x", "status": "pending", "depends_on": [f"T{n + 1}"]} for n in range(20_000)}
    tasks["T19999"]["depends_on"] = []
    pipeline = by_hand(project, json.dumps({"tasks": tasks}))
    pipeline.update("T19999", "completed")
    assert project.state["current_task"] == "T19998"


@pytest.mark.slow
def test_a_plan_with_a_chain_of_20000_tasks_works_through_the_command(project):
    rows = "".join(f"| T{n} | Step {n} | T{n - 1} |\n" for n in range(2, 20_001))
    project.init(f"| ID | Task | Depends On |\n|-|-|-|\n| T1 | Step 1 | — |\n{rows}")
    project.swamr("update", "T1", "--status", "completed")
    assert project.swamr("next", "--quiet").stdout == "T2\n"
    assert "1 of 20000" in project.swamr("status").stdout
    project.swamr("validate")


def test_a_stated_revision_of_zero_is_lower_than_the_copy(pipeline, project):
    project.write("swamr/state.json", json.dumps(project.state | {"revision": 0}))
    with pytest.raises(SwamrError, match="went back from revision 1 to 0"):
        pipeline.skip("A")


def test_the_state_that_a_hand_written_file_replaced_is_kept(pipeline, project):
    pipeline.update("A", "completed")
    replaced = project.read("swamr/state.json")
    project.write("swamr/state.json", '{"tasks": {"X": {"description": "Other", "status": "pending"}}}')
    pipeline.skip("X")
    assert [path.read_text() for path in (pipeline.layout.local / "backups").iterdir()] == [replaced]
