"""Plans in which no checkbox, id or table marks the tasks."""

import pytest

from swamr.plan import write_back
from tests.plan.reading import read, refusal, statuses, tasks, warnings


def titles(text):
    return [task.description for task in read(text).tasks]


@pytest.mark.parametrize("word", ["Phase", "Milestone", "Stage", "Feature", "Этап"])
def test_phases_with_no_boxes_are_the_tasks(word):
    text = f"# Garden\n## Overview\nBeans.\n## {word} 1 - Dig\n- deep\n- Acceptance: soft\n## {word} 2: Sow\n- thinly\n"
    first, second = read(text).tasks
    assert (first.id, first.description, first.criteria, second.depends_on) == ("1", "Dig", ["soft"], ["1"])
    assert "deep" in first.body
    assert warnings(text) == ""


def test_a_schedule_that_repeats_the_phases_is_not_more_tasks():
    text = "## Dates\n### Phase 1\n### Phase 2\n## Work\n### Phase 1: Dig\nDeep.\n### Phase 2: Sow\nThinly.\n"
    assert titles(text) == ["Dig", "Sow"]


def test_phases_that_are_all_divided_alike_give_their_parts():
    assert titles("## Phase 1: Bed\n### Dig\n### Rake\n## Phase 2: Crop\n### Sow\n") == ["Dig", "Rake", "Sow"]
    assert titles("## Phase 1: Bed\n1. Dig\n2. Rake\n## Phase 2: Crop\n1. Sow\n") == ["Dig", "Rake", "Sow"]
    assert titles("## Phase 1: Bed\n### How\n## Phase 2: Crop\n### How\n") == ["Bed", "Crop"]
    assert titles("## Phase 1: Bed\n1. Dig\n## Phase 2: Crop\nSow.\n") == ["Bed", "Crop"]


def test_a_phase_with_a_status_is_written_back():
    text = "## Stage 1: Dig\n**Status**: {}\n## Stage 2: Sow\n**Status**: Not Started\n"
    assert statuses(text.format("Complete")) == {"1": "completed", "2": "pending"}
    assert write_back(text.format("Not Started"), "plan.md", ["1"]) == text.format("Done")


@pytest.mark.parametrize("over", ["", "# Garden\n", "# Garden\n## Tasks\n", "## Implementation order\n"])
def test_a_numbered_list(over):
    text = f"{over}1. ✅ Dig\n2. **Sow** the beans\n   - thinly\n3. Water (depends on 1)\n"
    assert [(t.id, t.description, t.status, t.depends_on) for t in read(text).tasks][1:] == [
        ("2", "Sow the beans", "pending", ["1"]),
        ("3", "Water", "pending", ["1"]),
    ]
    assert (statuses(text)["1"], tasks(text)["2"].body, warnings(text)) == ("completed", "- thinly", "")


def test_numbers_that_repeat_are_not_ids():
    assert list(tasks("1. Dig\n1. Sow\n")) == ["dig", "sow"]


def test_of_several_numberings_the_one_about_work_is_taken_with_a_warning():
    text = (
        "## Life cycle\n1. Seed\n2. Leaf\n3. Pod\n## Acceptance criteria\n1. Tall\n2. Green\n## Steps\n1. Dig\n2. Sow\n"
    )
    assert titles(text) == ["Dig", "Sow"]
    assert "numbered items on lines 9 to 10 (2 in all), and not the numbering on line 2" in warnings(text)


def test_numbered_headings_are_tasks_unless_they_are_chapters():
    assert list(tasks("# Garden\n## 1. Dig\nDeep.\n## 2. Sow\nThinly.\n")) == ["1", "2"]
    assert "no tasks found" in refusal("# Garden\n## 1. Overview\nBeans.\n## 2. Soil\nClay.\n")


def test_no_numbered_heading_is_dropped_in_silence_for_its_name():
    assert titles("## Feature 1: Cart\n## Feature 2: Progress bar\n") == ["Cart", "Progress bar"]
    assert "not the numbering on line 2" in warnings("## 1. Dig\n## 2. Release notes\n## 3. Sow\n")


def test_the_plain_headings_of_a_to_do_list():
    text = "# To do\n## Soon\n### Dig\nDeep.\n### Sow\n## Completed\n### Fence\n## Ideas\n### Pond\n## Notes\nWet.\n"
    assert statuses(text) == {"dig": "pending", "sow": "pending", "fence": "completed"}
    assert "plan.md:3: warning: nothing marks the tasks" in warnings(text)


def test_the_bullets_of_a_to_do_list():
    assert titles("# TODO\n## Bed\n- Dig\n  - deep\n## Crop\n- Sow\n") == ["Dig", "Sow"]


def test_boxes_need_no_bullets():
    assert statuses("[x] Dig\n[] Sow\n") == {"dig": "completed", "sow": "pending"}
    assert write_back("[x] Dig\n[] Sow\n", "plan.md", ["sow"]) == "[x] Dig\n[x] Sow\n"


def test_a_manual_is_no_plan():
    assert "no tasks found" in refusal("# Tool\n## Install\n1. Download it\n2. Run it\n## Features\n- Fast\n")


def test_a_table_in_unknown_words_is_not_passed_over_for_its_phases():
    table = "| Code | Klus | Vereist |\n|-|-|-|\n| {0}1 | Spit | - |\n| {0}2 | Zaai | {0}1 |\n"
    assert "[plan.words]" in refusal(f"## Fase 1\n{table.format('A')}## Fase 2\n{table.format('B')}")


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("## Phase One: Dig\nDeep.\n## Phase Two - Sow\nThin.\n## Batch one-off jobs\nNone.\n", ["One", "Two"]),
        ("## Week 1-2: Dig\nDeep.\n## Week 3–4: Sow\nThin.\n", ["1", "3"]),
        ("**Step 1: Dig**\n\nDeep.\n\n**Step 2: Sow**\n\nThin.\n## Success criteria\n- [ ] Green\n", ["1", "2"]),
        ("## Phase 4: Dig\n**Step 1: Mark**\n\nA line.\n## Phase 5: Sow\n**Step 1: Rake**\n", ["4", "5"]),
    ],
)
def test_other_ways_to_number_the_work(text, ids):
    assert [(task.id, task.description) for task in read(text).tasks] == list(zip(ids, ["Dig", "Sow"], strict=True))


def test_a_status_may_come_before_the_title():
    text = "# TODO\n- DONE: Dig\n- [done] Rake\n- **CANCELLED:** Pond\n- Done: button\n- [Done](log.md) list\n"
    assert [task.status for task in read(text).tasks] == ["completed", "completed", "skipped", "pending", "pending"]
