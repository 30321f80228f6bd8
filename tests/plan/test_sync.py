"""Merging edits of the plan into the state."""

import random
from datetime import UTC, datetime

import pytest

from swamr import Pipeline
from swamr.config import Config
from swamr.errors import SwamrError
from swamr.pipeline.sync import merge
from swamr.pipeline.transaction import Transaction
from tests.plan.reading import read
from tests.support import table


@pytest.fixture
def start(tmp_path):
    """Make a project from a plan, and return it with a function that replaces the plan and syncs."""

    def make(text):
        path = tmp_path / "plan.md"
        path.write_text(text)
        pipeline = Pipeline.init(path, tmp_path / "swamr")

        def edit(new, **options):
            path.write_text(new)
            return pipeline.sync(**options).difference

        return pipeline, edit

    return make


def by_title(pipeline):
    return {task.description: (task.id, task.status) for task in pipeline.state().in_order()}


def test_added_reworded_reordered_removed_and_ticked(start):
    def plan(*rows):
        return table(*rows, columns="ID | Task | Depends On | Status")

    pipeline, edit = start(plan("A | Parse | — |", "B | Print | A |", "C | Pack | — |", "D | Drop | — |"))
    pipeline.update("A", "in_progress")
    pipeline.update("A", "failed", qa_feedback="too slow")
    edited = plan("C | Pack | — | done", "A | Parse dates | — |", "B | Print | A |", "E | Ship | B |")
    assert edit(edited).lines() == ["added: E", "changed: A (description)", "ticked: C", "removed: D", "reordered"]
    task = pipeline.show("A")
    assert (task.description, task.attempts, task.qa_feedback) == ("Parse dates", 1, "too slow")
    before = pipeline.layout.state.read_bytes()
    assert (edit(edited).lines(), pipeline.layout.state.read_bytes()) == ([], before)


def test_finished_running_and_added_tasks_outlive_their_rows(start):
    pipeline, edit = start(table("A | Parse | —", "B | Print | —", "C | Pack | —"))
    pipeline.update("A", "completed")
    pipeline.update("B", "in_progress")
    pipeline.add("Extra", id="X", depends_on=["A"])
    assert edit(table("C | Pack | —")).kept == ["A", "B"]
    assert {t.id: t.status for t in pipeline.state().tasks.values()} == {
        "A": "completed",
        "B": "in_progress",
        "C": "pending",
        "X": "pending",
    }


def test_progress_follows_a_task_that_is_renumbered(start):
    pipeline, edit = start("- [ ] T001 Parse\n- [ ] T002 Print\n")
    pipeline.update("T001", "completed")
    pipeline.add("Extra", id="X", depends_on=["T002"])
    difference = edit("- [ ] T001 Design\n- [ ] T002 Parse\n- [ ] T003 Print\n")
    assert (difference.added, difference.renumbered) == (["T001"], {"T001": "T002", "T002": "T003"})
    assert by_title(pipeline)["Design"] == ("T001", "pending")
    assert by_title(pipeline)["Parse"] == ("T002", "completed")
    assert pipeline.show("X").depends_on == ["T003"]


def test_finished_work_whose_number_is_taken_is_kept_under_another(start):
    pipeline, edit = start("- [x] T001 Parse\n- [ ] T002 Print\n")
    edit("- [ ] T001 Print\n")
    assert by_title(pipeline) == {"Print": ("T001", "pending"), "Parse": ("T001-old", "completed")}


def test_a_task_under_way_is_not_renumbered(start):
    pipeline, edit = start("- [ ] T001 Parse\n- [ ] T002 Print\n")
    pipeline.update("T001", "in_progress")
    with pytest.raises(SwamrError, match="renumbers T001, which has work under way"):
        edit("- [ ] T001 Design\n- [ ] T002 Parse\n- [ ] T003 Print\n")
    assert pipeline.show("T001").description == "Parse"


def test_a_task_with_no_id_keeps_its_progress_when_reworded_and_is_still_ticked(start):
    pipeline, edit = start("- [ ] Parse dates\n- [ ] Print them\n")
    pipeline.update("parse-dates", "completed")
    edit("- [ ] Parse ISO dates\n- [ ] Print them\n", write_back=True)
    assert by_title(pipeline)["Parse ISO dates"] == ("parse-dates", "completed")
    assert (pipeline.layout.root / "plan.md").read_text() == "- [x] Parse ISO dates\n- [ ] Print them\n"


def test_other_work_never_inherits_a_tick(start):
    pipeline, edit = start("## A\n- [ ] Parse\n## B\n- [ ] Write tests\n- [ ] Document the authors\n")
    for task_id in ("parse", "write-tests", "document-the-authors"):
        pipeline.update(task_id, "completed")
    edit("## A\n- [ ] Parse\n- [ ] Write tests\n## B\n- [ ] Write tests\n- [ ] Document the books\n")
    assert [(task.id, task.status) for task in pipeline.state().in_order()][1:4] == [
        ("write-tests-2", "pending"),
        ("write-tests", "completed"),
        ("document-the-books", "pending"),
    ]


def test_a_missing_dependency_blocks_until_the_plan_has_it(start):
    pipeline, edit = start(table("A1 | Parse | A2"))
    assert pipeline.show("A1").status == "blocked"
    edit(table("A1 | Parse | A2", "A2 | Lex | —"))
    assert (pipeline.show("A1").status, pipeline.show("A1").depends_on) == ("pending", ["A2"])


def test_a_box_left_ticked_does_not_undo_reopen_and_an_unticked_one_drops_nothing(start):
    pipeline, edit = start("- [x] T001 Parse\n- [x] T002 Print\n")
    pipeline.reopen("T001")
    assert edit("- [x] T001 Parse\n- [ ] T002 Print\n").unticked == ["T002"]
    assert [task.status for task in pipeline.state().in_order()] == ["pending", "completed"]


def test_another_plan_in_the_same_file_is_neither_merged_nor_ticked(start):
    def plan(*titles):
        return "# Implementation Plan\n" + "".join(f"- [ ] {n}. {title}\n" for n, title in enumerate(titles, 1))

    pipeline, edit = start(plan("Parse", "Print", "Pack", "Ship", "Checkpoint"))
    (pipeline.layout.config).write_text("[plan]\nwrite_back = true\n")
    other = plan("Log in", "Log out", "Reset", "Audit", "Checkpoint")
    with pytest.raises(SwamrError, match="a different plan"):
        edit(other)
    assert "not ticked" in Pipeline(pipeline.layout.dir).update("1", "completed").warnings[-1]
    assert (pipeline.layout.root / "plan.md").read_text() == other


def test_write_back_leaves_nothing_to_sync(start):
    pipeline, _ = start("## Task 1: a\nStatus: todo\n## Task 2: b\n")
    pipeline.update("1", "completed")
    pipeline.update("2", "completed")
    pipeline.sync(write_back=True)
    assert (pipeline.warnings(), pipeline.sync().difference.lines()) == ([], [])


STYLES = {
    "fixed ids": lambda at, key: f"T{key:03} ",
    "renumbered": lambda at, key: f"T{at + 1:03} ",
    "no ids": lambda at, key: "",
}


def edit_at_random(chance, rows, fresh):
    row = chance.choice(rows)
    match chance.choice(["add", "remove", "move", "tick", "reword"]):
        case "add":
            rows.insert(chance.randrange(len(rows)), fresh())
        case "remove" if len(rows) > 3:
            rows.remove(row)
        case "move":
            rows.remove(row)
            rows.insert(chance.randrange(len(rows) + 1), row)
        case "tick":
            row["box"] = "x"
        case "reword":
            row["title"] += " well"


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("seed", range(4))
def test_random_edits_lose_no_progress(start, style, seed):
    chance, keys = random.Random(seed), iter(range(1, 1000))

    def fresh():
        return {"key": next(keys), "title": "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=12)), "box": " "}

    def render():
        return "".join(f"- [{r['box']}] {STYLES[style](at, r['key'])}{r['title']}\n" for at, r in enumerate(rows))

    def progress():
        tasks = pipeline.state().tasks.values()
        return {t.description[:12]: (t.status == "completed", t.attempts, t.qa_feedback) for t in tasks}

    rows = [fresh() for _ in range(8)]
    pipeline, edit = start(render())
    pipeline.add("added by hand")
    for _ in range(10):
        if task := pipeline.next(claim=True, holder="me").task:
            pipeline.update(task.id, chance.choice(["completed", "failed"]), qa_feedback="a note", holder="me")
        before = progress()
        edit_at_random(chance, rows, fresh)
        edit(render())
        after, ticked = progress(), {row["title"][:12] for row in rows if row["box"] == "x"}
        for key, (done, attempts, feedback) in before.items():
            if done or attempts or key in after or key == "added by han":
                assert after[key] == (done or key in ticked, attempts, feedback)
        assert not any(after[key][0] for key in after.keys() - before.keys())
        assert edit(render()).lines() == []
        pipeline.validate()


def test_the_headings_inside_a_finished_task_are_finished_when_they_come_to_be_read_as_tasks(start):
    steps = "### Step 1: Dig\n### Step 2: Sow\n"
    pipeline, _ = start(f"# Garden\n## Task 7: Bed\n{steps}")
    pipeline.update("7", "in_progress")
    pipeline.update("7", "completed")
    transaction = Transaction(pipeline.state(), datetime.now(UTC), Config())
    assert merge(transaction, read(f"# Garden\n## Bed\n{steps}### Step 3: Weed\n"), "reader").credited == ["1", "2"]
