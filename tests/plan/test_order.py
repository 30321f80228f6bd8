import pytest

from swamr.plan import lint, width
from tests.plan.reading import needs, read, refusal, tasks
from tests.support import table

SPEC_KIT = """
    ## Phase 1: Setup
    - [ ] T001 a
    - [ ] T002 [P] b
    - [ ] T003 [P] c
    ## Phase 2: Core
    - [ ] T004 [P] d
    - [ ] T005 [P] e (depends on T001)
    - [ ] T006 f
    - [ ] T007 g
"""


def test_spec_kit_runs_p_tasks_side_by_side_within_a_phase():
    assert needs(SPEC_KIT) == {
        "T001": [],
        "T002": ["T001"],
        "T003": ["T001"],
        "T004": ["T002", "T003"],
        "T005": ["T001", "T002", "T003"],
        "T006": ["T004", "T005"],
        "T007": ["T006"],
    }
    assert list(tasks(SPEC_KIT)["T005"].inferred) == ["T002", "T003"]
    assert width(read(SPEC_KIT)) == 2


@pytest.mark.parametrize(
    ("order", "fifth", "widest"),
    [("explicit", ["T001"], 6), ("phases", ["T001", "T002", "T003"], 4), ("sequential", ["T001", "T004"], 1)],
)
def test_the_order_can_be_chosen(order, fifth, widest):
    assert (needs(SPEC_KIT, order=order)["T005"], width(read(SPEC_KIT, order=order))) == (fifth, widest)


def test_a_silent_task_follows_the_one_before_and_none_means_none():
    plan = "## Task 1: a\n## Task 2: b\n## Task 3: c\nDepends on: None\n## Task 4: d\nDepends on: 1\n## Task 5: e\n"
    assert needs(plan) == {"1": [], "2": ["1"], "3": [], "4": ["1"], "5": ["4"]}


def test_a_dependency_column_is_all_there_is():
    first = "| ID | Task |\n|-|-|\n| A | a |\n| B | b |\n\n"
    assert needs(first) == {"A": [], "B": ["A"]}
    assert needs(first + table("C | c | A", "D | d | ")) == {"A": [], "B": [], "C": ["A"], "D": []}


@pytest.mark.parametrize("form", ["### Track {}: Work", "**Track {}**"])
def test_tracks_go_side_by_side(form):
    plan = (
        f"## Phase 1\n- [ ] a\n## Phase 2\n{form.format('A')}\n- [ ] b\n- [ ] c\n\n"
        f"{form.format('B')}\n- [ ] d\n## Phase 3\n- [ ] e\n"
    )
    assert needs(plan) == {"a": [], "b": ["a"], "c": ["b"], "d": ["a"], "e": ["c", "d"]}


def test_waves_replace_the_order_and_a_checkpoint_waits_for_them():
    plan = """
        - [ ] 1. Core
          - [ ] 1.1 a
          - [ ] 1.2 b
          - [ ] 1.10 c
        - [ ] 2. Checkpoint
        ```json
        {"waves": [{"id": 0, "tasks": ["1.1"]}, {"id": 1, "tasks": ["1.2", 1.10]}]}
        ```
    """
    assert needs(plan) == {"1.1": [], "1.2": ["1.1"], "1.10": ["1.1"], "2": ["1.2", "1.10"]}
    assert "waves" in read(plan).order_rule


@pytest.mark.parametrize(
    "graph",
    [
        "T1 --> T2\nT1 --> T3",
        "T1 --> T2 & T3",
        'A["Task 1: a (first)"] -->|then| B[Task 2]; A -.-> C(Task 3)',
        "T2 --> T1\nT3 --> T1",
    ],
)
def test_a_mermaid_graph_replaces_the_order(graph):
    plan = f"## Task 1: a\n## Task 2: b\n## Task 3: c\n## Graph\n```mermaid\ngraph TD\n{graph}\n```\n"
    assert needs(plan) == {"1": [], "2": ["1"], "3": ["1"]}
    assert list(tasks(plan)["3"].inferred) == ["1"]


def test_a_graph_yields_to_what_a_task_states_and_one_of_other_things_is_ignored():
    plan = "## Task 1: a\n## Task 2: b\n## Task 3: c\n{}\n## Graph\n```mermaid\ngraph TD\n{}\n```\n"
    assert needs(plan.format("Depends on: 2", "T1 --> T2 & T3"))["3"] == ["2"]
    assert needs(plan.format("", "T1[Phase 1] --> T3[Phase 3]\nAPI --> DB"))["3"] == ["2"]


def test_an_inferred_edge_gives_way_rather_than_form_a_cycle():
    plan = "## Task 1: a\n## Task 2: b\nDepends on: 4\n## Task 3: c\n## Task 4: d\n## Task 5: e\n"
    assert needs(plan) == {"1": [], "2": ["4"], "3": ["1"], "4": ["3"], "5": ["4"]}


@pytest.mark.slow
def test_a_chain_of_twenty_thousand_is_read():
    plan = read("".join(f"- [ ] T{n:05} work\n" for n in range(20_000)))
    assert (len(plan.tasks), plan.tasks[-1].depends_on, width(plan)) == (20_000, ["T19998"], 1)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("- [ ] x\n" * 50_001, "50,000 tasks"),
        ("[" + "{}," * 50_000 + "{}]", "50,000 tasks"),
        (
            table(*(f"A{n} | x | B*" for n in range(800)), *(f"B{n} | x | —" for n in range(800))),
            "500,000 dependencies",
        ),
        ("x" * (16 * 1024 * 1024 + 1), "bytes"),
        ("x\n" * 500_001, "lines"),
        ("- " * 40 + "[ ] deep", "nested more than 30"),
    ],
    ids=["boxes", "records", "edges", "bytes", "lines", "nesting"],
)
def test_past_a_limit_the_plan_is_refused(text, limit):
    assert limit in refusal(text)


def test_lint_warns_of_a_shared_file_only_between_tasks_that_can_run_together():
    rows = ["A | a | — | x.py", "B | b | A | y.py", "C | c | B | x.py", "D | d | A | y.py"]
    [warning] = lint(read(table(*rows, columns="ID | Task | Depends On | Files")), "plan.md")
    assert str(warning).startswith("plan.md:10: warning: B and D can run together and both name y.py")


def test_lint_warns_of_a_late_task_that_depends_on_nothing():
    plan = (
        table("A | a | —", "B | b | —")
        + "## Phase 2: Ship\n| ID | Task | Deps |\n|-|-|-|\n| C | c | A |\n| D | d | — |\n"
    )
    [warning] = lint(read(plan), "plan.md")
    assert 'D is in the later phase "Ship" but depends on nothing' in warning.message
