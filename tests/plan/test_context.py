"""Which parts of a plan's prose each task is told."""

import textwrap

import pytest

from swamr.plan import read_plan
from swamr.plan.context import BUDGET, PlanContext

PLAN = """\
# Kettle timer

All durations are whole seconds. See docs/design.md.

<!-- A template's hint. -->

## Phase 1: Core

**Goal:** a countdown that survives a restart.

- [ ] T001 Write the store
  Keep it atomic.
- [ ] T002 Write the countdown

The store is `timers.json`.

## Checkpoint: core

A timer outlives a reboot.

## Phase 2: Bell

Ring three times.

### Sounds

Use the system's beep.

### Steps

- [ ] T003 Ring, as [the sketch](ui/bell.md) shows

## Notes on Phase 2

The bell must be mutable.

## Data model

A timer has `ends_at`.

## Dependencies

Only the standard library.

## Execution order

T001-T002 come before Phase 2.
"""


def context_of(text, **options):
    plan = read_plan(textwrap.dedent(text), "plan.md", **options)
    return plan, PlanContext(textwrap.dedent(text), plan)


def told(text, task_id, **options):
    plan, context = context_of(text, **options)
    task = next(task for task in plan.tasks if task.id == task_id)
    return context.excerpt([step.line for step in task.steps or [task]])


def texts(excerpt):
    return [passage.text for passage in excerpt.passages]


OPENING = "All durations are whole seconds. See docs/design.md."
SHARED = ["A timer has `ends_at`.", "Only the standard library."]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_task_is_told_the_shared_prose_and_its_own_phases_and_nothing_else(line_end):
    text = PLAN.replace("\n", line_end)
    core = "**Goal:** a countdown that survives a restart.\n\nThe store is `timers.json`."
    assert texts(told(text, "T001")) == [OPENING, core, "A timer outlives a reboot.", *SHARED]
    bell = told(text, "T003")
    assert texts(bell) == [OPENING, "Ring three times.", "Use the system's beep.", "The bell must be mutable.", *SHARED]
    assert bell.place == "Phase 2: Bell > Steps"
    assert bell.references == ["docs/design.md", "ui/bell.md"]
    assert [(each.heading, each.line, each.last_line) for each in bell.on_order] == [("Execution order", 45, 47)]


def test_a_section_is_told_what_each_of_its_steps_would_be():
    assert texts(told(PLAN, "bell", grain="section")) == texts(told(PLAN, "T003"))


def test_the_account_covers_every_section():
    account = [(each.heading, each.use, each.tasks, each.shared) for each in context_of(PLAN)[1].sections()]
    assert account == [
        ("Kettle timer", "context", 0, True),
        ("Phase 1: Core", "tasks", 2, False),
        ("Checkpoint: core", "context", 0, False),
        ("Phase 2: Bell", "context", 0, False),
        ("Sounds", "context", 0, False),
        ("Steps", "tasks", 1, False),
        ("Notes on Phase 2", "context", 0, False),
        ("Data model", "context", 0, True),
        ("Dependencies", "context", 0, True),
        ("Execution order", "left out", 0, False),
    ]


def test_a_tasks_own_text_is_no_context_for_another():
    headings = "# P\n\n**Goal:** Snooze.\n\n### Task 1: A\n\nOne.\n\n#### Hints\n\nTwo.\n\n"
    headings += "### Task 2: B\n\n## Summary\n\nEnd.\n"
    assert texts(told(headings, "2")) == ["**Goal:** Snooze.", "End."]
    details = "Top.\n\n| ID | Task |\n|-|-|\n| F1 | A |\n| F2 | B |\n\n## Details\n\n### F1: A\n\nOf one.\n"
    assert texts(told(details, "F2")) == ["Top."]
    groups = "Top.\n\n- [ ] 1. Store\n- [ ] 1.1 Read\n- [ ] 2. Bell\n  - Loud\n  - [ ] 2.1 Ring\n"
    assert texts(told(groups, "1.1")) == ["Top."]
    task = "<task>\n<name>Task {0}: A{0}</name>\n\n<action>Act.</action>\n</task>\n"
    elements = f"<objective>Keep time.</objective>\n{task.format(1)}{task.format(2)}Run the tests.\n"
    assert texts(told(elements, "2")) == ["<objective>Keep time.</objective>\n\nRun the tests."]


def test_a_phase_that_lists_tasks_by_id_is_told_to_those():
    text = """
        | ID | Task | Depends On |
        |-|-|-|
        | F1 | A | - |
        | F2 | B | F1 |

        ## Phase 1: Store

        It is durable after F1.

        ## Phase 2: Bell

        It rings after F2.
    """
    assert texts(told(text, "F2")) == ["It rings after F2."]


def test_past_the_budget_the_longest_shared_sections_become_pointers():
    def filler(word, size):
        return f"{word} and so on.\n" * (size // (len(word) + 12))

    opening, design = filler("Opening", BUDGET), filler("Design", BUDGET // 2)
    text = f"# P\n\n{opening}\n## Design\n\n{design}\n## Phase 1\n\nOwn.\n\n- [ ] A\n\n"
    text += "## Phase 2\n\n- [ ] B\n\n## Rules\n\nNo tabs.\n"
    excerpt = told(text, "a")
    beginning, *rest = texts(excerpt)
    assert rest == ["Own.", "No tabs."]
    assert beginning.endswith("Opening and so on.\n…")
    assert sum(map(len, texts(excerpt))) <= BUDGET
    lines = text.split("\n")
    assert [(lines[each.line - 1], lines[each.last_line - 1], each.text) for each in excerpt.pointers] == [
        ("# P", "Opening and so on.", ""),
        ("## Design", "Design and so on.", ""),
    ]


def test_pointers_are_bounded_too():
    excerpt = told("# P\n\n- [ ] A\n" + "".join(f"\n## Topic x{n}\n\n{'word ' * 100}\n" for n in range(200)), "a")
    assert len(excerpt.pointers) == 30
    assert excerpt.pointers[-1].heading == f"{200 - 29 - len(excerpt.passages)} more sections"


def test_goals_and_rules_come_before_shorter_sections():
    parts = "".join(f"## Part {name}\n\n{'word ' * (BUDGET // 25)}\n\n" for name in "abcdef")
    text = f"# P\n\nHello.\n\n{parts}## 1. Product Goal\n\n{'goal ' * (BUDGET // 15)}\n\n## Tasks\n\n- [ ] A\n"
    assert [each.heading for each in told(text, "a").pointers] == ["Part d", "Part e", "Part f"]
