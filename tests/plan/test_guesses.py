"""What is left out, finished or run without an agent, and what is said about it."""

import pytest

from swamr.plan import write_back
from tests.plan.reading import needs, read, refusal, statuses, tasks, warnings

WORK = "## Phase 1: Bed\n- [ ] Dig\n## Phase 2: Crop\n- [ ] Sow\n"


@pytest.mark.parametrize(
    ("over", "said"),
    [
        ("## Success Criteria", 'note: 2 checkboxes under "Success Criteria" are taken for criteria'),
        ("**Acceptance criteria:**", 'note: 2 checkboxes under "Acceptance criteria" are taken for criteria'),
        ("### Verification", 'warning: 2 checkboxes under "Verification" are taken for criteria'),
        ("## Future work", 'warning: 2 checkboxes under "Future work" are taken for ideas for later'),
        ("## Next steps", 'warning: 2 checkboxes under "Next steps" are taken for remarks'),
        ("## Launch checklist", 'warning: 2 checkboxes under "Launch checklist" are taken for remarks'),
    ],
)
def test_boxes_that_are_not_work_are_left_out_and_reported(over, said):
    text = f"{WORK}\n{over}\n- [ ] Green\n- [ ] Tall\n"
    assert list(tasks(text)) == ["dig", "sow"]
    assert f"plan.md:7: {said}" in warnings(text)


@pytest.mark.parametrize("heading", ["Input validation", "Email verification", "Testing", "Phase 3: Verification"])
def test_a_feature_may_be_named_like_a_check(heading):
    text = f"## Bed\n- [ ] Dig\n## {heading}\n- [ ] Weed\n"
    assert (list(tasks(text)), warnings(text)) == (["dig", "weed"], "")


def test_other_boxes_beside_the_phases_stay_tasks():
    assert list(tasks(f"{WORK}## Fence\n- [ ] Paint\n")) == ["dig", "sow", "paint"]
    assert "plan.md:6: warning: these checkboxes are outside" in warnings(f"{WORK}## Fence\n- [ ] Paint\n")
    assert warnings(f"{WORK}## Backlog\n- [ ] Paint\n") == ""


def test_an_id_in_the_series_keeps_its_box_a_task():
    assert list(tasks("## Bed\n- [ ] G-1: Dig\n## Verification\n- [ ] G-2: Measure\n")) == ["G-1", "G-2"]


def test_criteria_are_the_tasks_only_where_there_is_nothing_else():
    checks = "## Verification checklist\n- [ ] Green\n"
    assert list(tasks(f"### Step 1: Dig\n### Step 2: Sow\n{checks}")) == ["1", "2"]
    assert list(tasks(f"## Phase 1: Dig\n## Phase 2: Sow\n{checks}")) == ["1", "2"]
    assert list(tasks(checks)) == ["green"]
    assert "plan.md:2: warning: these checkboxes look like criteria" in warnings(checks)


def test_tests_beside_a_phases_numbered_steps_are_its_checks():
    phase = "## Phase {0}: P{0}\n### Tasks\n1. Do {0}\n### Tests\n- [ ] Works {0}\n"
    assert [task.description for task in read(phase.format(1) + phase.format(2)).tasks] == ["Do 1", "Do 2"]


def test_a_phase_without_boxes_does_not_vanish():
    text = "## Phase 1: Bed\n1. **[x] Dig**: deep\n## Phase 2: Crop\n1. Sow\n2. Water\n## Phase 3: Harvest\nPick it.\n"
    assert statuses(text) == {"dig-deep": "completed", "sow": "pending", "water": "pending"}
    assert "plan.md:3: warning: this phase has no checkboxes" in warnings(text)
    assert 'plan.md:6: warning: "Phase 3: Harvest" gives no task' in warnings(text)
    assert write_back(text.replace("[x]", "[ ]"), "plan.md", ["dig-deep"]) == text


def test_a_finished_phase_or_a_schedule_needs_no_tasks():
    assert warnings(f"## Phase 0: Plot (done)\nBought.\n{WORK}## Dates\n### Phase 1\nMay\n") == ""


def test_a_list_of_the_phases_is_not_more_tasks():
    text = f"## Status\n- [ ] Phase 1: Bed\n- [ ] Phase 2: Crop\n{WORK}"
    assert list(tasks(text)) == ["dig", "sow"]
    assert 'plan.md:2: note: 2 checkboxes under "Status" are taken for a summary' in warnings(text)


def test_boxes_that_win_over_steps_say_so():
    text = "## Step 1: Dig\nDeep.\n## Step 2: Sow\nThinly.\n## Todo\n- [ ] Garden\n"
    assert list(tasks(text)) == ["garden"]
    assert "plan.md:1: warning: this heading and 1 more like it give no task" in warnings(text)


def test_boxes_outside_the_task_headings_are_reported():
    text = "## Task 1: Dig\n- [ ] deep\n## Also\n- [ ] Paint\n"
    assert 'plan.md:4: warning: the checkbox under "Also" is left out' in warnings(text)


def test_numbered_headings_give_way_where_they_would_lose_a_phase():
    text = "## Phase 1\n- [ ] Dig\n## Phase 2\n### 2.1 Seeds\n**File**: `a.py`\n- [ ] Sow\n"
    assert list(tasks(text)) == ["dig", "sow"]


def test_a_task_heading_over_nothing_but_its_numbered_boxes_is_a_group():
    text = "## Task 1: Bed\n- [ ] 1. Dig\n## Task 2: Crop\n- [ ] 2.1 Sow\n- [ ] 2.2 Water\n  - _Depends: 1_\n"
    assert needs(text) == {"1": [], "2.1": ["1"], "2.2": ["1"]}
    assert list(tasks(text.replace("Crop\n", "Crop\nBeans only.\n"))) == ["1", "2"]


@pytest.mark.parametrize("heading", ["Order history", "Audit log", "Progress bar", "Release notes", "Risk engine"])
def test_a_task_table_is_read_under_any_heading(heading):
    table = "| ID | Task | Depends On |\n|-|-|-|\n| {} | Do it | {} |\n"
    assert needs(f"## Cart\n{table.format('C1', '-')}## {heading}\n{table.format('H1', 'C1')}") == {
        "C1": [],
        "H1": ["C1"],
    }


def test_a_table_that_is_left_out_for_its_heading_is_reported():
    text = "| ID | Task |\n|-|-|\n| C1 | Cart |\n## Order summary\n"
    text += "| ID | Title | Depends On |\n|-|-|-|\n| S1 | Sum | C1 |\n"
    assert 'plan.md:5: warning: this table looks like tasks, but it is left out for being under "Order' in warnings(
        text
    )


@pytest.mark.parametrize(
    ("ending", "status", "said"),
    [
        (" - Shipped", "pending", '"Shipped" is read as part of the title'),
        (" - cancelled", "pending", '"cancelled" is read as part of the title'),
        (" (shipped)", "completed", 'starts completed, because its title ends in "shipped"'),
        (" - SHIPPED", "completed", 'starts completed, because its title ends in "SHIPPED"'),
        (" - Done", "completed", 'starts completed, because its title ends in "Done"'),
    ],
)
@pytest.mark.parametrize("form", ["\n\n## Task 1: Mail{}\n", "| ID | Task |\n|-|-|\n| 1 | Mail{} |\n"])
def test_a_status_word_at_the_end_of_a_title(form, ending, status, said):
    [task] = (plan := read(form.format(ending))).tasks
    assert (task.status, task.description) == (status, f"Mail{ending}" if status == "pending" else "Mail")
    assert [(note.severity, note.line, said in note.message) for note in plan.diagnostics] == [("note", 3, True)]


@pytest.mark.parametrize("over", ["## Completed", "## Phase 1: Bed ✅", "## Phase 1: Bed\n**Status:** done"])
def test_a_task_with_no_mark_is_as_finished_as_the_heading_over_it(over):
    text = f"{over}\n### Task 1: Dig\n### Task 2: Rake\n- [ ] twice\n## X\n### Task 3: Post\n"
    assert statuses(text) == {"1": "completed", "2": "pending", "3": "pending"}
    assert warnings(text).count("start completed, because the heading says so") == 1


@pytest.mark.parametrize(
    ("body", "run", "said"),
    [
        ("Write it.\n\nRun: `ls`", None, "plan.md:4: note: this command is advice"),
        ("Write it.\nRun: `ls`", None, "plan.md:3: note: this command is advice"),
        ("Description: Write it.\n\nRun: `ls`", None, "plan.md:4: note: this command is advice"),
        ("Write it.\n\n### Run\n```sh\nls\n```", None, "plan.md:4: note: this command is advice"),
        ("Run: `ls`\nSize: S", "ls", "plan.md:2: note: this command does the task"),
        ("List it.\n\n**Run:** `ls`", "ls", "plan.md:4: note: this command does the task"),
    ],
)
def test_run_beside_prose_does_the_task_only_in_bold(body, run, said):
    assert tasks(f"## Task 1: a\n{body}\n")["1"].run == run
    assert warnings(f"## Task 1: a\n{body}\n").startswith(said)


def test_a_role_never_comes_from_code():
    plan = read("- [ ] `remove @row`\n- [ ] Use `@media`\n- [ ] Call `add(role: admin)`\n- [ ] Style it @designer\n")
    assert [task.agent for task in plan.tasks] == [None, None, None, "designer"]
    assert [(note.severity, note.line) for note in plan.diagnostics] == [("note", 4)]


@pytest.mark.parametrize(
    "legend",
    [
        "## Legend\n- [ ] Open\n- [~] Out of scope\n## Work\n",
        "Legend: `[ ]` open, `[~]` = won't do\n\n",
        "| Mark | Meaning |\n|-|-|\n| `[~]` | Skipped |\n\n",
    ],
)
def test_a_legend_gives_a_box_its_meaning(legend):
    assert statuses(f"{legend}- [ ] Dig\n- [~] Pave\n") == {"dig": "pending", "pave": "skipped"}


def test_a_fence_that_swallows_a_task_is_reported():
    text = "## Task 1: a\n```sh\nls\n## Task 2: b\n```sh\npwd\n```\n"
    assert 'plan.md:2: warning: this code fence is not closed, so "Task 2: b"' in warnings(text)


def test_a_refusal_says_what_the_file_holds():
    said = refusal("# Tool\n\nIt sorts.\n\n| Code | Meaning |\n|-|-|\n| 0 | Fine |\n\n```\n- [ ] sample\n```\n")
    assert '1 heading ("Tool"), 1 paragraph, 1 table (columns "Code | Meaning" on line 5)' in said
    assert "the one on line 9 holds checkboxes" in said
    assert "`swamr plan --from plan.md`" in said
    assert "warning" not in said


def test_a_note_does_not_fail_a_strict_check(project):
    project.write("plan.md", "- [ ] Dig\n## Success criteria\n- [ ] Green\n")
    report = project.json("check", "plan.md", "--strict")
    assert (report["ok"], [found["severity"] for found in report["diagnostics"]]) == (True, ["note"])


def test_the_steps_under_a_lone_version_are_the_tasks():
    steps = "### Step 1: Dig\n### Step 2: Sow\n"
    assert list(tasks(f"# Garden\n## v2: Second bed\n### Status\n{steps}")) == ["1", "2"]
    assert list(tasks(f"# Garden\n## G1: First bed\n{steps}## G2: Second bed\n{steps}")) == ["G1", "G2"]


def test_the_phases_are_the_tasks_where_most_have_no_steps():
    text = "## Phase 1: Bed\n### Step 1: Dig\n### Step 2: Rake\n## Phase 2: Crop\nSow it.\n"
    assert [task.description for task in read(text).tasks] == ["Dig", "Rake"]
    assert [task.description for task in read(f"{text}## Phase 3: Fence\nPaint it.\n").tasks] == [
        "Bed",
        "Crop",
        "Fence",
    ]


def test_a_table_of_phases_is_the_plan_unless_each_has_a_heading():
    table = "| # | Status | Stage |\n|-|-|-|\n| 1 | done | Bed |\n| 2 | done | Crop |\n| 3 | | Fence |\n"
    two = "## Stage 1 review\nDry.\n## Stage 2 review\nWet.\n"
    assert statuses(table + two) == {"1": "completed", "2": "completed", "3": "pending"}
    assert read(f"{table}{two}## Stage 3: Fence\nPaint it.\n").dialect == "sections"


def test_goals_and_findings_beside_the_phases_are_not_tasks():
    text = f"## Goal and constraints\n- [ ] Green\n## Findings\n- [x] The soil is dry\n{WORK}"
    assert list(tasks(text)) == ["dig", "sow"] and warnings(text).count("taken for remarks") == 2


def test_the_time_of_a_step_is_no_part_of_its_title():
    assert list(tasks("- [x] (2026-03-01 14:05Z) Dig\n- [ ] (optional) Sow\n")) == ["dig", "optional-sow"]


def test_a_phase_that_the_list_lacks_stays_after_the_heading_before_it():
    listed = "## Phases\n- [x] Phase 1: Bed\n- [ ] Phase 2: Crop\n- [ ] Phase 3: Fence\n## Details\n"
    headings = "".join(f"### Phase {name}\n**Depends on**: Phase 1\n" for name in ("2: Crop", "2.1: Weed", "3: Fence"))
    assert list(tasks(listed + headings)) == ["1", "2", "2.1", "3"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("## Built\n- [x] Dig\n## Next steps\n1. Sow\n", '4: warning: the list under "Next steps" gives no task'),
        ("## Bed\n- [ ] Dig\n## Next steps\n1. Sow\n", '4: note: the list under "Next steps" gives no task'),
        ("## Bed\n- [ ] Dig\n## Remaining work\n- Sow\n", '4: warning: the list under "Remaining work" gives no task'),
        ("## Bed\n- [ ] Dig\n## Next.js set-up\n- Version 15\n", ""),
        ("## Task 1: Dig\n### Remaining\n- Rake\n## Task 2: Sow\n", ""),
        ("- **Phase 1**: Bed\n  - [ ] Dig\n- **Phase 2**: Crop\n", '3: warning: "Phase 2: Crop" gives no task'),
        (f"## Outline\n- Phase 1: Bed\n- Phase 2: Crop\n{WORK}", ""),
        ("## Task 1: Dig\n## Task 2: Rake\n## Tasks 3-5: Sow\n", '3: warning: "Tasks 3-5: Sow" gives no task'),
        ("## Phase 1\n### 1.1 Dig\n### 1.2 Rake\n### 1.3~1.5 Sow\n", '4: warning: "1.3~1.5 Sow" gives no task'),
        ("## Task 1: Dig\n## Task 2: Rake\n## Tasks 1-2 together\n", ""),
        (
            f"{WORK}\n```\n## Phase 3: Fence\n- [ ] Paint\n```\n",
            '6: warning: "Phase 3: Fence" is inside this code fence',
        ),
        (f"{WORK}\n```\n## Phase 2: Crop\n# Phase 3\n```\n", ""),
    ],
)
def test_work_that_gives_no_task_is_reported(text, said):
    assert said in warnings(text) if said else not warnings(text)


@pytest.mark.parametrize("number", ["Step {}:", "{}.", "1.{}"])
def test_a_numbered_heading_with_no_checkboxes_does_not_vanish_among_those_that_have_some(number):
    bodies = ["Bed\n- [ ] Dig", "Crop\nSow in rows.", "Fence\n- [ ] Paint", "Risks\nFrost."]
    text = "".join(f"## {number.format(at)} {body}\n" for at, body in enumerate(bodies, 1))
    assert [(each.severity, each.line) for each in read(text).diagnostics] == [("warning", 3)]


def test_the_chapters_of_a_document_are_not_missed():
    assert warnings("## 1. Soil\nClay.\n## 2. Light\nShade.\n## 3. Work\n- [ ] Dig\n") == ""


@pytest.mark.parametrize("heading", ["Won't do", "Cancelled", "Phase 2: Pond (skipped)"])
def test_an_open_box_under_a_cancelled_heading_is_not_handed_out(heading):
    text = f"## Phase 1: Bed\n- [ ] Dig\n## {heading}\n- [ ] Line\n- [x] Measure\n"
    assert statuses(text) == {"dig": "pending", "line": "skipped", "measure": "completed"}
    assert f'plan.md:3: warning: the tasks under "{heading}" start skipped' in warnings(text)


def test_an_open_box_outranks_a_heading_that_says_done():
    text = "## Phase 1: Bed ✅\n- [ ] Dig\n- [ ] Rake\n"
    assert set(statuses(text).values()) == {"pending"}
    assert warnings(text).count("stay open, though the heading says done") == 1


def test_a_phase_of_later_work_is_pointed_out():
    assert 'plan.md:5: warning: "Phase 3: Future ideas" sounds' in warnings(
        f"{WORK}## Phase 3: Future ideas\n- [ ] Pond\n"
    )
    assert warnings(f"{WORK}## Phase 3: Future ideas\n- [x] Pond\n") == ""


def test_work_that_a_checklist_passes_over_is_named():
    said = warnings("- [x] Dig\n  - [ ] Edge\n- Weed\n- [ ] Sow\n- Water\n\n## Bugs\n- Slugs\n")
    assert "plan.md:1: note: a ticked task is completed though it has open steps (line 1)" in said
    assert "plan.md:3: note: a plain bullet among the checkboxes is not a task (lines 3, 5)" in said
    assert 'plan.md:8: warning: the list under "Bugs" gives no task' in said


def test_a_feature_named_like_a_legend_or_criteria_is_not_dropped_in_silence():
    assert list(tasks("## Bed\n- [ ] Dig\n## Map legend\n- [ ] Draw the symbols\n")) == ["dig", "draw-the-symbols"]
    assert "plan.md:4: warning" in warnings("## Bed\n- [ ] Dig\n## Search criteria\n- [ ] By colour\n")
    assert "plan.md:4: note" in warnings("- [ ] T001 Dig\n- [ ] T002 Sow\n## Search criteria\n- [ ] By colour\n")


@pytest.mark.parametrize(
    "work", ["| ID | Task |\n|-|-|\n| 1 | Dig |\n| 2 | Sow |\n", "### Task 1: Dig\n### Task 2: Sow\n"]
)
@pytest.mark.parametrize(
    ("heading", "status"),
    [
        ("✅ Implementation steps", "pending"),
        ("✅ Tasks", "pending"),
        ("✅ Completed tasks", "completed"),
        ("✅ Phase 1: Implementation", "completed"),
        ("Tasks ✅", "completed"),
        ("Phase 1: Pond (skipped)", "skipped"),
    ],
)
def test_tasks_with_no_mark_follow_their_heading_but_not_its_icon(work, heading, status):
    assert statuses(f"# Garden\n## {heading}\n{work}") == {"1": status, "2": status}


@pytest.mark.parametrize("again", ["### Phase 1 Verification", "## Phase 1 (Future): Pond"])
def test_a_second_heading_for_a_phase_is_judged_by_its_name(again):
    text = f"## Phase 1: Bed\n- [ ] Dig\n{again}\n- [ ] Level\n## Phase 2: Verification\n- [ ] Measure\n"
    assert list(tasks(text)) == ["dig", "measure"]
    assert [each.line for each in read(text).diagnostics] == [4]


def test_a_phase_called_verification_is_work_though_an_overview_names_it_first():
    overview = "## Overview\n### Phase 1: Bed\n### Phase 2: Verification\n"
    text = f"{overview}## Phase 1: Bed\n- [ ] Dig\n## Phase 2: Verification\n- [ ] Measure\n"
    assert list(tasks(text)) == ["dig", "measure"]


@pytest.mark.parametrize(("name", "lines"), [("Pond", [7]), ("(Future) Pond", [7]), ("Bed", [])])
def test_a_phase_with_no_checkboxes_does_not_vanish_where_the_count_starts_afresh(name, lines):
    spring = "## Spring\n### Phase 1: Bed\n- [ ] Dig\n### Phase 2: Crop\n- [ ] Sow\n"
    text = f"{spring}## Autumn\n### Phase 1: {name}\n- Line\n"
    assert [each.line for each in read(text).diagnostics] == lines
