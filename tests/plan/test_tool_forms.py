"""The plans of Cursor, Codex, GSD, BMAD and Backlog.md."""

import pytest

from swamr.plan import read_plan, write_back
from tests.plan.reading import needs, read, refusal, statuses, tasks, warnings
from tests.plan.test_examples import example


def changed_lines(name, completed):
    before = example(name)
    after = write_back(before, name, completed)
    done = {task.id for task in read_plan(after, name).tasks if task.status == "completed"}
    assert done >= set(completed)
    return [new.strip() for old, new in zip(before.split("\n"), after.split("\n"), strict=True) if old != new]


def test_cursors_todos_are_the_tasks_and_the_body_is_not():
    plan = read(example("cursor.plan.md") + "## Task 1: Other\n- [ ] box\n")
    assert [found.severity for found in plan.diagnostics] == ["note"]
    assert (plan.name, plan.description) == ("Book covers", "Show each book's cover in the list.")
    assert [(task.id, task.status, task.line) for task in plan.tasks] == [
        ("store-covers", "completed", 5),
        ("thumbnails", "pending", 8),
        ("show-covers", "pending", 11),
    ]
    assert (plan.tasks[2].depends_on, plan.tasks[2].inferred) == (["thumbnails"], {})
    assert changed_lines("cursor.plan.md", ["thumbnails"]) == ["status: completed"]


def test_yaml_values_stay_text_in_any_style():
    text = "---\ntodos: [{id: 2.10, content: pending mail, status: '%s'}, {id: no, content: b, status: %s}]\n---\n"
    assert statuses(text % ("pending", "cancelled")) == {"2.10": "pending", "no": "skipped"}
    assert write_back(text % ("pending", "pending"), "plan.md", ["2.10", "no"]) == text % ("completed", "completed")


def test_long_front_matter_is_read_whole():
    todos = "".join(f"  - id: t{n}\n    content: Do {n}\n" for n in range(200))
    assert len(tasks(f"---\ntodos:\n{todos}---\n")) == 200


@pytest.mark.parametrize("front", ["todos: []", "id: plan-1\ntitle: Garden\nstatus: draft", "a: b: c"])
def test_other_front_matter_leaves_the_plan_to_its_body(front):
    text = f"---\n{front}\n---\n- [ ] Dig\n"
    assert (list(tasks(text)), warnings(text)) == (["dig"], "")


@pytest.mark.parametrize("todo", ["content: a: b", "- " * 1000], ids=["colon", "nested"])
def test_broken_todos_are_reported(todo):
    assert "not valid YAML" in refusal(f"---\ntodos:\n  - {todo}\n---\n")


def test_a_backlog_file_is_one_task():
    [task] = read(example("backlog-task.md")).tasks
    assert (task.id, task.description, task.priority) == ("task-12", "Export the shelf as CSV", 1)
    assert task.criteria == ["A title with a comma stays in one column", "An empty shelf prints only the header"]
    assert "shelf export" in task.body
    assert changed_lines("backlog-task.md", ["task-12"]) == ["status: Done"]
    waiting = example("backlog-task.md").replace("dependencies: []", "dependencies: [task-3]")
    assert tasks(waiting)["task-12"].missing == ["task-3"]


def test_an_execplans_tasks_are_its_progress():
    text = example("execplan.md") + "\n- [ ] It works\n## Milestone 1: a\nDo.\n## Milestone 2: b\nDo.\n"
    assert len(tasks(text)) == 4
    assert [found.severity for found in read(text).diagnostics] == ["note"]


def test_a_bmad_storys_subtasks_are_steps_and_its_findings_are_reported():
    text = example("bmad-story.md") + "### Review Findings\n- [ ] Rename it\n"
    assert statuses(text) == {"1": "completed", "2": "pending", "3": "pending"}
    assert "Round to one decimal" in tasks(text)["2"].body
    assert 'warning: the checkbox under "Review Findings"' in warnings(text)


def test_a_gsd_roadmaps_tasks_are_its_phases():
    text = example("gsd-roadmap.md")
    assert needs(text) == {"1": [], "2": ["1"], "3": ["1"]}
    assert changed_lines("gsd-roadmap.md", ["2"]) == [
        "- [x] **Phase 2: Reading lists** - a club picks its books",
        "- [x] 02-01: Store the list",
        "- [x] 02-02: Reorder it",
        "| 2. Reading lists | Complete |",
    ]


def test_a_roadmap_keeps_the_phases_whose_details_were_archived():
    text = "- [x] Phase 1: Dig\n- [x] Phase 2: Rake\n- [ ] Phase 3: Sow\n- [ ] Phase 4: Pick\n"
    text += "### Phase 3: Sow\n**Depends on**: Phases 1-2\n### Phase 4: Pick\n**Depends on**: Phase 3\n"
    assert list(statuses(text).values()) == ["completed", "completed", "pending", "pending"]
    assert needs(text)["3"] == ["1", "2"]


def test_gsd_task_elements():
    plan = read(example("gsd-plan.md").replace("Add a table", "If a < b && c, add a table"))
    first, second = plan.tasks
    assert (plan.description, first.id, first.description) == ("Store each club's reading list.", "1", "Add the table")
    assert "a < b && c" in first.body
    assert (second.files, second.verify) == (["shelf/cli.py", "tests/test_lists.py"], ["pytest tests/test_lists.py"])
    assert (second.criteria, second.depends_on) == (["A book that was added is shown."], ["1"])


def test_a_gsd_check_in_prose_is_not_run_and_a_checkpoint_is_noted():
    text = "<task>\n<name>Dig</name>\n<verify>make is green</verify>\n</task>\n"
    text += '<task type="checkpoint:human-verify">\n<what-built>A bed</what-built>\n</task>\n'
    assert [(t.description, t.verify, t.criteria) for t in read(text).tasks] == [
        ("Dig", [], ["make is green"]),
        ("A bed", [], []),
    ]
    assert "plan.md:5: note: this checkpoint is meant for a person" in warnings(text)


def test_a_task_element_in_a_sample_is_no_task():
    assert list(tasks("- [ ] Parse this\n\n```xml\n<task>\n<name>Dig</name>\n</task>\n```\n")) == ["parse-this"]
