import pytest

from tests.plan.reading import needs, read, refusal, statuses, tasks, warnings
from tests.support import table

NATIVE = """
    # Project Plan: Ledger

    ## Summary

    Keeps accounts.

    ## Tech Stack

    | Layer | Choice |
    |---|---|
    | **Backend** | FastAPI |

    ## Phase 1: Foundation

    | ID | Task | Agent | Size | Depends On | Criteria | Files | Priority | Executor | Run | Verify | Notes |
    |---|---|---|---|---|---|---|---|---|---|---|---|
    | F1 |Create it|@devops|S|—|Installs<br>Imports|`a.py`, `b/`|High|codex|`make a`|`test -f a`|Be quick|

    ## Phase 2: Back end

    | Depends | Title | # | Run | Verify |
    |---|---|---|---|---|
    | F1 | Serve it | B1 | run `make` twice | Open the page |

    ## Risks

    | ID | Description | Owner | Status |
    |---|---|---|---|
    | R1 | It may rain | @ops | open |
"""


def test_the_native_dialect_is_read_in_full():
    plan = read(NATIVE)
    first, second = plan.tasks
    assert (plan.name, plan.description, plan.tech_stack) == ("Ledger", "Keeps accounts.", {"backend": "FastAPI"})
    assert [(phase.id, phase.name) for phase in plan.phases] == [("foundation", "Foundation"), ("back-end", "Back end")]
    assert (first.id, first.description, first.agent, first.size, first.line) == ("F1", "Create it", "devops", "S", 18)
    assert (first.criteria, first.files, first.priority) == (["Installs", "Imports"], ["a.py", "b/"], 1)
    assert (first.executor, first.run, first.verify, first.body) == (
        "codex",
        "make a",
        ["test -f a"],
        "Notes: Be quick",
    )
    assert (second.id, second.phase, second.depends_on) == ("B1", "back-end", ["F1"])
    assert not plan.diagnostics


def test_prose_under_run_or_verify_is_criteria_and_never_a_command():
    task = tasks(NATIVE)["B1"]
    assert (task.run, task.verify, task.criteria) == (None, [], ["run `make` twice", "Open the page"])


@pytest.mark.parametrize("cell", ["`a` and `b`", "`a`.", "``", "`a`, then look"])
def test_only_a_single_code_span_is_a_command(cell):
    assert tasks(table(f"A | x | {cell}", columns="ID | Task | Run"))["A"].run is None


@pytest.mark.parametrize("pipe", ["|", "\\|"])
def test_a_pipe_inside_a_command_stays_in_it(pipe):
    plan = table("A | x | — | —", f"B | y | `ls {pipe} wc` | A", columns="ID | Task | Run | Depends On")
    assert (tasks(plan)["B"].run, needs(plan)["B"]) == ("ls | wc", ["A"])


def test_a_tech_stack_may_be_a_list():
    plan = read("# P\n## Tech stack\n- **Backend**: Go\n- Store - SQLite\n\n" + table("A | x | —").partition("\n")[2])
    assert plan.tech_stack == {"backend": "Go", "store": "SQLite"}


IDS = ["7", "0", "2.10", "1.2.3", "3.4a", "T007", "T-007", "T1.2", "S12-003", "P0-1", "app-x7k", "TASK-add-login"]


@pytest.mark.parametrize("task_id", IDS)
@pytest.mark.parametrize("dress", ["{}", "**{}**", "`{}`", "[{}](#there)"])
def test_ids_are_kept_as_spelled_whatever_their_markup(task_id, dress):
    shown = dress.format(task_id)
    assert needs(table(f"{shown} | x | —", f"Z9 | y | {shown}")) == {task_id: [], "Z9": [task_id]}


@pytest.mark.parametrize(
    "columns",
    [
        "Task ID | Description | Dependencies",
        "# | Task | blockedBy",
        "Task | Title | Blocked By",
        "id | TASK | depends-on",
        "**ID** | **Task** | **Depends On (ids)**",
        "步骤 | 任务 | 前置",
        "Task | 内容 | 依存",
        "ID | Deliverable | Hard dependencies",
    ],
)
def test_columns_are_found_by_their_usual_names(columns):
    assert needs(table("1 | x | -", "2 | y | 1", "3 | z | -", columns=columns)) == {"1": [], "2": ["1"], "3": []}


def test_a_row_counter_gives_way_to_a_column_of_ids():
    assert list(tasks(table("1 | A1 | x", "2 | A2 | y", columns="# | Task | Title"))) == ["A1", "A2"]


def test_ids_may_lead_the_titles_or_be_absent():
    assert needs(table("A1: x | -", "A2: y | A1", columns="Task | Depends On | Size")) == {"A1": [], "A2": ["A1"]}
    plan = table("Build it | - | S", "Ship it | Build it | S", columns="Task | Depends On | Size")
    assert needs(plan) == {"build-it": [], "ship-it": ["build-it"]}


DONE = [
    "done",
    "DONE",
    "**Done**",
    "✅",
    "🟢 Completed",
    "cc:done [abc123]",
    "完了",
    "cc:完了",
    "closed",
    "[x]",
    "已完成",
]
OPEN = ["", "Todo", "Ready", "WIP", "defer", "Not done", "incomplete", "未完了", "🟢 Ready", "[ ]", "partially done"]


@pytest.mark.parametrize(
    ("cell", "status"),
    [
        *((c, "completed") for c in DONE),
        *((c, "pending") for c in OPEN),
        ("Cancelled", "skipped"),
        ("❌ won't do", "skipped"),
    ],
)
def test_statuses(cell, status):
    assert statuses(table(f"A | x | {cell}", columns="ID | Task | Status")) == {"A": status}


def test_a_legend_says_what_a_bare_mark_means():
    legend = "| Mark | Meaning |\n|-|-|\n| 🟢 | Ready |\n| 🔵 | Completed |\n\n"
    plan = legend + table("A | x | 🟢", "B | y | 🔵", columns="ID | Task | Status")
    assert statuses(plan) == {"A": "pending", "B": "completed"}


def test_a_struck_row_is_cancelled():
    assert statuses(table("~~A~~ | ~~x~~ | —")) == {"A": "skipped"}


@pytest.mark.parametrize(
    "other",
    [
        "## Coverage\n| Task | Description | Requirement |\n|-|-|-|\n| A1 | x | R1 |",
        "## Choices\n| ID | Decision | Status |\n|-|-|-|\n| D1 | Use Go | done |",
        "## Needs\n| ID | Description | Priority |\n|-|-|-|\n| FR-1 | Fast | High |",
        "## Totals\n| Phase | Tasks | Description |\n|-|-|-|\n| 1 | 2 | Build |",
        "## Order\n| Phase | Tasks | Depends On |\n|-|-|-|\n| 1 | A1-A2 | - |",
        "## Where we are\n| Task | Title | Notes |\n|-|-|-|\n| A1 | x | slow |\n| A2 | y | |",
        "## Done when\n- [ ] It works\n- [ ] It is fast\n- [ ] It is small",
        "```\n| ID | Task |\n|-|-|\n| A3 | sample |\n```",
        "<!--\n| ID | Task |\n|-|-|\n| A3 | dropped |\n\n-->",
    ],
)
def test_other_tables_are_not_tasks(other):
    plan = read(table("A1 | x | —", "A2 | y | A1") + "\n" + other)
    assert [task.id for task in plan.tasks] == ["A1", "A2"]
    assert [each.severity for each in plan.diagnostics] == ["note"] * other.startswith("## Done when")


def test_a_detail_heading_adds_to_its_row():
    task = tasks(table("T1 | x | —") + "\n## Details\n### T1 — x\nMind the gap.\n\n**Verify:** `true`\n")["T1"]
    assert "Mind the gap." in task.body
    assert task.verify == ["true"]


def test_a_blank_line_or_a_wrong_rule_loses_no_row():
    assert list(tasks(table("A1 | x | —") + "\n| A2 | y | A1 |\n")) == ["A1", "A2"]
    assert list(tasks("| ID | Task | Depends On |\n|---|---|\n| A1 | x | — |\n")) == ["A1"]


def test_phases_may_be_a_column_or_a_dividing_row():
    by_column = read(table("A | x | Build", "B | y | Ship", "C | z | Build", columns="ID | Task | Phase"))
    assert [(task.id, task.phase) for task in by_column.tasks] == [("A", "build"), ("C", "build"), ("B", "ship")]
    by_row = read(table("A | x | —", "**Phase 2: Ship** | | ", "B | y | A"))
    assert [(task.id, task.phase) for task in by_row.tasks] == [("A", "build"), ("B", "ship")]


DUTCH = table("A1 | x | geen | klaar", "A2 | y | A1 | ", columns="Code | Klus | Vereist | Stand")


def test_a_table_that_is_not_understood_is_reported():
    message = refusal(DUTCH)
    assert "plan.md:5: warning: this table looks like tasks" in message
    assert "[plan.words]" in message
    assert 'the column "Vereist" holds task ids' in warnings(DUTCH.replace("Code | Klus", "ID | Task"))


def test_the_config_extends_the_words():
    words = {"id": ["code"], "task": ["klus"], "depends_on": ["vereist"], "status": ["stand"], "done": ["klaar"]}
    assert needs(DUTCH, words=words) == {"A1": [], "A2": ["A1"]}
    assert statuses(DUTCH, words=words) == {"A1": "completed", "A2": "pending"}


def test_all_problems_are_reported_at_once_with_their_lines():
    message = refusal(table("A | a | C", "B | b | A", "C | c | B", "A | again | —", "D | d | D", "E1 | e | E2"))
    assert "plan.md:7: dependency cycle: A -> C -> B -> A" in message
    assert "plan.md:10: duplicate id A, first used on line 7" in message
    assert "plan.md:11: dependency cycle: D -> D" in message
    assert "plan.md:12: warning: E1 depends on E2" in message


def test_an_id_that_recurs_in_a_later_phase_is_a_duplicate():
    later = "\n## Phase 2: Ship\n| ID | Task |\n|-|-|\n| F1 | other work |\n"
    assert "duplicate id F1" in refusal(table("F1 | a | —", "F2 | b | —") + later)


@pytest.mark.parametrize("text", ["", "# Notes\n\n## 1. Intro\n\nProse.\n\n- a bullet\n", "[]", "{}"])
def test_a_file_with_no_tasks_shows_an_example_that_works(text):
    first, *example = refusal(text).split("\n")
    assert "no tasks" in first
    assert len(example) == 3
    assert list(tasks("\n".join(example))) == ["F1"]
