"""Forms that stray from each dialect's template."""

import json
import random
from itertools import combinations

import pytest

from swamr.plan import width, write_back
from tests.plan.reading import needs, read, refusal, statuses, tasks


def stated(text):
    return {id_: [need for need in task.depends_on if need not in task.inferred] for id_, task in tasks(text).items()}


@pytest.mark.parametrize(
    "said",
    [
        " · FR-2 · Depends: T001",
        " Depends: T001",
        " `depends: T001`",
        " 依赖：T001",
        "\n  - Depends on T001",
        "\n  - **Depends on** T001",
        "\n  - Draws the map. Depends on T001.",
        "\n  - Size: S | Depends on: `T001`",
        "\n  - Depends on tasks: T001",
        "\n  - Depends on: T001, which exports what T004 uses",
        "\n  - Depends on: T001. T004 builds on this.",
        "\n  - Depends on: T001 for the types that are later widened again by T004",
    ],
)
def test_a_dependency_is_told_from_the_talk_around_it(said):
    text = f"- [ ] T001 a\n- [ ] T002 b\n- [ ] T003 c{said}\n- [ ] T004 d (depends on T003)\n"
    assert stated(text)["T003"] == ["T001"]


def test_emphasis_goes_with_the_bracket_that_it_wraps():
    assert tasks("- [ ] T001 a\n- [ ] T002 Draw _(depends on T001)_\n")["T002"].description == "Draw"


def test_a_box_may_hold_a_word_and_an_id_may_have_tags():
    text = """
        - [B] T001 a
        - [SKIP] T002 b
        - [ ] T003[P] c
        - [ ] [API] T004 d
        - [ ] T005 e (SKIPPED - no printer)
        - [P] T003 and T004 go together
    """
    assert statuses(text) == {
        "T001": "pending",
        "T002": "skipped",
        "T003": "pending",
        "T004": "pending",
        "T005": "skipped",
    }


def test_tasks_repeated_outside_the_phases_are_not_new():
    text = "## Phase 1\n- [x] T001 Dig\n- [ ] T002 Sow\n## Parallel example\n- [ ] T001 [P] Dig\n- [ ] T002 [P] Sow\n"
    assert statuses(text) == {"T001": "completed", "T002": "pending"}


def test_odd_numbers_keep_their_ids_and_their_order():
    text = "- [ ] 1. a\n- [ ] 2. b\n  - [ ] 1. c\n  - [ ] 2. d\n- [ ] 2b.1 e\n- [ ] 3. f\n- [ ] 3.1 g\n- [ ] 4a. h\n"
    assert list(tasks(text)) == ["1", "2.1", "2.2", "2b.1", "3.1", "4a"]


def test_an_id_stands_for_its_parts_and_for_a_span_that_holds_it():
    split = "## Task 2a: a\n## Task 2b: b\nDepends on: none\n## Task 3: c\nDepends on: Task 2\n"
    assert needs(split)["3"] == ["2a", "2b"]
    last = tasks("- [ ] T001-T003 a\n- [ ] T004 b (depends on T002)\n")["T004"]
    assert (last.depends_on, last.missing) == (["T001-T003"], [])


def test_a_heading_answers_to_its_id_field():
    text = "### 1. Dig\n- **Task ID**: dig-bed\n- **Size**: S\n### 2. Sow\n- **Depends On**: dig-bed\n"
    assert stated(text) == {"1": [], "2": ["1"]}


@pytest.mark.parametrize(
    "template",
    [
        "### T001 - [{}] Dig\n### T002 - [ ] Sow\n",
        "### - [{}] T001 Dig\n### - [ ] T002 Sow\n",
        "### T001: Dig\n### T002: Sow\n## Progress\n| Task | Status |\n|-|-|\n| T001 | [{}] |\n| T002 | [ ] |\n",
    ],
)
def test_a_heading_is_ticked_where_the_plan_tracks_it(template):
    assert statuses(template.format("x")) == {"T001": "completed", "T002": "pending"}
    assert write_back(template.format(" "), "plan.md", ["T001"]) == template.format("x")


@pytest.mark.parametrize(
    ("cell", "status"),
    [
        ("100%", "completed"),
        ("完成度 50%", "pending"),
        ("~~Todo~~ Done", "completed"),
        (":white_check_mark:", "completed"),
    ],
)
def test_status_cells(cell, status):
    assert statuses(f"| ID | Task | Task state |\n|-|-|-|\n| A1 | a | {cell} |\n") == {"A1": status}


@pytest.mark.parametrize(
    "text",
    [
        "| Task | Depends on | Status |\n|-|-|-|\n| A1 Dig | - | |\n| A2 Sow | A1 | |\n",
        "| Pri | Story ID | Title | Depends on task IDs |\n|-|-|-|-|\n| P0 | A1 | Dig | |\n| P0 | A2 | Sow | A1 |\n",
        "| Task ID | Chore | Status |\n|-|-|-|\n| A1 | Dig | |\n| A2 | Sow | |\n",
        "| Phase | Title | Depends on |\n|-|-|-|\n| A1 | Dig | |\n| A2 | Sow | Phase A1 |\n",
        "| ID | Task | Depends on |\n|-|-|-|\n| A1 | Dig | |\n| A2 | Sow | A1 |\n"
        "## Dates\n| ID | Milestone | Depends on | When |\n|-|-|-|-|\n| M1 | Sown | A2 | May |\n"
        "## Risks\n| ID | Description | Depends on |\n|-|-|-|\n| R1 | Frost | A2 |\n",
        json.dumps(
            {"phases": [{"tasks": [{"id": "A1", "title": "Dig"}]}, {"tasks": [{"id": "A2", "title": "Sow"}]}]}
        ).replace('"Sow"', '"Sow", "dependencies": [{"taskId": "A1"}]'),
    ],
)
def test_tasks_are_found_in_other_shapes(text):
    assert [(t.id, t.description, t.depends_on) for t in read(text).tasks] == [("A1", "Dig", []), ("A2", "Sow", ["A1"])]


def test_a_table_of_phases_gives_way_to_their_checklists():
    text = (
        "| # | Phase | Depends on | Steps |\n|-|-|-|-|\n| 1 | Bed | - | 0/2 |\n## Phase 1: Bed\n- [ ] Dig\n- [ ] Sow\n"
    )
    assert list(tasks(text)) == ["dig", "sow"]


@pytest.mark.parametrize(
    "part",
    [
        "## Phase 1\n" + "- [ ] x\n" * 100,
        "## Phase 1\n" + "### Task 1\n" * 100,
        "## P\n| ID | Task |\n|-|-|\n" + "| 1 | x |\n" * 100,
    ],
    ids=["boxes", "headings", "rows"],
)
def test_too_many_tasks_under_headings_are_refused_before_parsing(part, monkeypatch):
    monkeypatch.setattr("swamr.plan.markdown._parser", lambda: pytest.fail("parsed"))
    assert "50,000 tasks" in refusal(part * 501)


@pytest.mark.parametrize("seed", range(25))
def test_width_is_the_most_tasks_of_which_none_waits_for_another(seed):
    chance = random.Random(seed)
    above = {}
    records = []
    for node in "abcdefghij":
        direct = [other for other in above if chance.random() < 0.25]
        above[node] = set(direct).union(*(above[other] for other in direct))
        records.append({"id": node, "task": node, "depends_on": direct})
    groups = (set(group) for size in range(1, 11) for group in combinations(above, size))
    most = max(len(group) for group in groups if not any(above[node] & group for node in group))
    assert width(read(json.dumps(records))) == most


@pytest.mark.parametrize("indent", ["    ", "\t", "        "])
def test_an_indented_list_keeps_its_items_apart(indent):
    text = f"## Bed\n{indent}- [x] Dig\n{indent}- [ ] Sow\n"
    assert [(task.description, task.status) for task in read(text).tasks] == [("Dig", "completed"), ("Sow", "pending")]


@pytest.mark.parametrize("indent", ["      ", "\t\t"])
def test_a_deeply_indented_item_is_nested(indent):
    text = f"- [ ] 1. Bed\n  by the wall\n{indent}- [x] 1.1 Dig\n{indent}- [ ] 1.2 Sow\n- [ ] 2. Fence\n"
    assert [task.id for task in read(text).tasks] == ["1.1", "1.2", "2"]


@pytest.mark.parametrize(
    "time", ["(2026-03-01 14:05Z)", "2026-03-01T14:05Z -", "2026-03-01 14:05 UTC:", "[2026-03-01 14:05:09+01:00]"]
)
def test_the_time_of_a_tick_is_no_part_of_the_title(time):
    plan = read(f"- [x] {time} Dig\n- [ ] 2026-03-01 is the day to sow\n")
    assert [task.description for task in plan.tasks] == ["Dig", "2026-03-01 is the day to sow"]


def test_mistyped_headings_and_numbers_are_read_but_code_is_left_alone():
    plan = read("##Steps\n1.) Dig\n    deep\n\n2.) Sow\n##Ideas\n1.) Pond\n")
    assert [(task.id, task.description.split()[0]) for task in plan.tasks] == [("1", "Dig"), ("2", "Sow")]
    script = "cat <<E\n##Bed\n1.) Dig\nE"
    assert read(f"## Task 1: Dig\n**Run:**\n```sh\n{script}\n```\n").tasks[0].run == script
