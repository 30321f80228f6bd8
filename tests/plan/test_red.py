"""Which tasks are taken as tests written first."""

import json

import pytest

from swamr.plan import read_plan

STORIES = """\
# Tasks: Kettle

Tests are written first, and must fail before implementation (TDD).

## Phase 1: Setup

- [ ] T001 Write tests for the existing clock in tests/test_clock.py

## Phase 2: User Story 1

### Tests for User Story 1

> **NOTE: Write these tests FIRST, ensure they FAIL before implementation**

- [ ] T002 [P] [US1] Contract test for /boil in tests/contract/test_boil.py
- [ ] T003 [P] [US1] Create `tests/test_pour.py`

### Implementation for User Story 1

- [ ] T004 [US1] Implement boiling in src/boil.py
- [ ] T005 [US1] Verify the tests now pass

## Phase 3: User Story 2

### Tests for User Story 2 (OPTIONAL)

- [ ] T006 [US2] Unit and integration tests for the bell

### Implementation for User Story 2

- [ ] T007 [US2] Add the bell in src/bell.py

## Phase 4: Polish

- [ ] T008 Unit tests for rounding in tests/unit/test_round.py
"""


def red(text, **options):
    return [task.id for task in read_plan(text, "plan.md", **options).tasks if task.red]


def first_is_red(title, body="", **options):
    return red(f"# Plan\n\n### Task 1: {title}\n\n{body}\n\n### Task 2: Build the parser\n", **options) == ["1"]


def test_a_section_marks_its_tests_and_the_whole_plan_marks_none():
    assert red(STORIES) == ["T002", "T003", "T006"]


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("Write a failing test for empty input", ""),
        ("Parser: add failing unit tests", ""),
        ("RED: empty input is refused", ""),
        ("Empty input is refused (RED)", ""),
        ("Tests for the parser (TDD)", ""),
        ("Write parser tests", "- All tests should FAIL initially"),
        ("Write parser tests", "Run them, and confirm they fail before implementing."),
        ("在 `parser_test.go` 写可失败测试", ""),
        ("Sketch the interface", "**Red:** yes"),
    ],
)
def test_a_task_that_says_so_is_red(title, body):
    assert first_is_red(title, body)


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("Parser", "- [ ] Write the failing test\n- [ ] Run it to verify it fails\n- [ ] Implement\n- [ ] Commit"),
        ("Parser tests", "- [ ] **Step 1: Write the failing test**\n- [ ] **Step 2: Write minimal implementation**"),
        ("Parser tests", "**RED:** write a failing test\n\n**GREEN:** add the rule"),
        ("Write a failing test, then make it pass", ""),
        ("Write a failing test and fix the bug", ""),
        ("Fix the failing test", ""),
        ("Delete the failing tests", ""),
        ("Add a parser with tests (TDD)", ""),
        ("Parser (tests first)", ""),
        ("Write login tests", "The test should fail when the password is wrong."),
        ("Write parser tests", "```\n# these tests must fail\n```"),
        ("Adapt the test-driven-development guide", ""),
        ("Add RED metrics", ""),
        ("Paint the button", "Red: #ff0000"),
        ("Write a failing test", "Red: no"),
    ],
)
def test_a_task_that_ends_green_is_not(title, body):
    assert not first_is_red(title, body)


def test_tdd_in_a_heading_marks_tests_only_with_code_to_follow():
    plan = "## Phase 1: {}\n\n- [ ] A1 {}\n- [ ] A2 {}\n\n## Phase 2: Rest\n\n- [ ] B1 Ship it\n"
    assert red(plan.format("Parser (TDD)", "Write parser tests", "Add the parser")) == ["A1"]
    assert red(plan.format("Parser (TDD)", "Add the parser", "Write parser tests")) == []
    assert red(plan.format("RED", "Empty input", "Long input")) == ["A1", "A2"]


def test_a_remark_or_a_group_can_mark_a_task():
    plan = "- [ ] T001 Write unit tests\n- [ ] T002 Add the sum\n\n## Notes\n\n- T001 comes before T002 (tests first)\n"
    assert red(plan) == ["T001"]
    assert red("- [ ] 1. Write failing tests\n  - [ ] 1.1 Test the sum\n- [ ] 2. Add the sum\n") == ["1.1"]


def test_a_column_or_a_key_overrules_the_wording():
    rows = "| A | Sketch it | yes |\n| B | Write a failing test | no |\n| C | Write a failing test | |\n"
    assert red(f"| ID | Task | Red |\n|---|---|---|\n{rows}") == ["A", "C"]
    tasks = [{"id": "A", "task": "Sketch it", "red": True}, {"id": "B", "task": "Write a failing test", "red": False}]
    tasks += [{"id": "C", "task": "Write a failing test"}, {"id": "D", "task": "Paint it", "red": "#f00"}]
    assert red(json.dumps(tasks)) == ["A", "C"]
    assert "neither true nor false" in read_plan(json.dumps(tasks), "plan.json").diagnostics[0].message


def test_the_config_adds_words():
    assert not first_is_red("Skriv tester", "Testerna först.")
    assert first_is_red(
        "Skriv tester", "Testerna först.", words={"tests": ["tester"], "tests_first": ["testerna först"]}
    )


def test_a_section_is_red_only_if_all_its_steps_are():
    assert red(STORIES, grain="section") == []
    plan = "## Phase 1: Tests First\n\n- [ ] Test A\n- [ ] Test B\n\n## Phase 2: Core\n\n- [ ] Add A\n- [ ] Add B\n"
    assert [task.red for task in read_plan(plan, "plan.md", grain="section").tasks] == [True, False]


def test_check_lists_them_and_sync_follows_the_plan(project):
    project.init(STORIES)
    assert 'T002, T003: its section, at line 11, says "Write these tests FIRST"' in project.swamr("check").stdout
    assert [(each["id"], each["line"]) for each in project.json("check")["red"]] == [
        ("T002", 15),
        ("T003", 16),
        ("T006", 27),
    ]
    assert project.task("T002")["red"]
    project.write("plan.md", STORIES.replace("test_boil.py\n", "test_boil.py\n  Red: no\n"))
    assert project.json("sync")["changed"]["T002"] == ["body", "red"]
    assert "red" not in project.task("T002")


def test_parallel_code_waits_for_the_parallel_tests_that_are_written_first():
    plan = read_plan(STORIES.replace("T004 [US1]", "T004 [P] [US1]"), "tasks.md")
    needs = {task.id: task.depends_on for task in plan.tasks}
    assert (needs["T003"], needs["T004"]) == (["T001"], ["T002", "T003"])
