import json
import random
import re
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swamr.graph import ordered
from swamr.plan import PlanError, lint, read_plan, write_back
from tests.plan.test_examples import EXAMPLES, example


@st.composite
def graphs(draw):
    """Each task's dependencies and whether it is done. Dependencies may point forwards."""
    order = draw(st.permutations(range(draw(st.integers(2, 10)))))
    needs = {n: draw(st.lists(st.sampled_from(order[:at]), unique=True)) if at else [] for at, n in enumerate(order)}
    return [(n + 1, [need + 1 for need in needs[n]], draw(st.booleans())) for n in sorted(needs)]


def boxes(rows, indent=""):
    return "".join(
        f"{indent}- [{'x' if done else ' '}] {name} Work (depends on {', '.join(needs) or 'none'})\n"
        for name, needs, done in rows
    )


def records(rows, needs_key, done_key, marks):
    return [
        {"id": name, "title": f"Work {name}", needs_key: needs, done_key: marks[done]} for name, needs, done in rows
    ]


def beads(rows):
    linked = [(name, [{"depends_on_id": need, "type": "blocks"} for need in needs], done) for name, needs, done in rows]
    issues = records(linked, "dependencies", "status", ["open", "closed"])
    return "\n".join(json.dumps({**issue, "issue_type": "task"}) for issue in issues)


DIALECTS = {
    "table": (
        "F{}",
        lambda rows: (
            "| ID | Task | Depends On | Status |\n|-|-|-|-|\n"
            + "".join(
                f"| {n} | Work | {', '.join(needs)} | {'done' if done else 'todo'} |\n" for n, needs, done in rows
            )
        ),
    ),
    "speckit": ("T{:03}", boxes),
    "kiro": ("1.{}", lambda rows: "- [ ] 1. All\n" + boxes(rows, "  ")),
    "openspec": ("1.{}", lambda rows: "## 1. All\n" + boxes(rows)),
    "checklist": ("AB-{}", boxes),
    "headings": (
        "{}",
        lambda rows: "".join(
            f"## Task {n}: Work\n**Depends on:** {', '.join(needs) or 'None'}\n"
            f"**Status:** {'done' if done else 'todo'}\n"
            for n, needs, done in rows
        ),
    ),
    "array": ("t{}", lambda rows: json.dumps(records(rows, "dependsOn", "status", ["todo", "done"]))),
    "taskmaster": ("{}", lambda rows: json.dumps({"tasks": records(rows, "dependencies", "status", ["todo", "done"])})),
    "ralph": ("US-{}", lambda rows: json.dumps({"userStories": records(rows, "dependsOn", "passes", [False, True])})),
    "beads": ("x-{}", beads),
}


def named(graph, dialect):
    spell = DIALECTS[dialect][0].format
    return [(spell(n), [spell(need) for need in needs], done) for n, needs, done in graph]


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=15)
@given(graphs())
def test_a_graph_rendered_in_a_dialect_reads_back_as_itself(dialect, graph):
    rows = named(graph, dialect)
    plan = read_plan(DIALECTS[dialect][1](rows), "plan")
    found = [(t.id, [n for n in t.depends_on if n not in t.inferred], t.status == "completed") for t in plan.tasks]
    assert (plan.dialect, found, plan.diagnostics) == (dialect, rows, [])


@pytest.mark.parametrize("dialect", [name for name in DIALECTS if name != "beads"])
@settings(max_examples=10)
@given(graphs(), st.sets(st.integers(0, 9)))
def test_write_back_changes_only_the_marks_of_completed_tasks(dialect, graph, chosen):
    rows, render = named(graph, dialect), DIALECTS[dialect][1]
    completed = [name for at, (name, _, _) in enumerate(rows) if at in chosen]
    expected = [(name, needs, done or name in completed) for name, needs, done in rows]
    assert write_back(render(rows), "plan", completed) == render(expected)


@settings(max_examples=60)
@given(graphs(), st.sets(st.integers(0, 9)), st.sampled_from(["auto", "phases", "sequential"]))
def test_inferred_edges_form_no_cycle_and_none_is_implied(graph, marked, order):
    text = "".join(
        f"{f'## Phase {at}' if at % 4 == 0 else ''}\n- [ ] {name} {'[P] ' * (at in marked)}Work"
        f"{f' (depends on {needs[0]})' if needs and states else ''}\n"
        for at, (name, needs, states) in enumerate(named(graph, "speckit"))
    )
    tasks = {task.id: task for task in read_plan(text, "plan", order=order).tasks}
    above = {}
    for name in ordered({task.id: task.depends_on for task in tasks.values()}):
        indirect = set().union(*(above[need] for need in tasks[name].depends_on))
        above[name] = indirect | set(tasks[name].depends_on)
        assert not indirect & set(tasks[name].inferred)
    assert len(above) == len(tasks)
    if order == "sequential":
        assert sorted(map(len, above.values())) == list(range(len(tasks)))


PIECES = [
    *"\n|`*_~#-:[](){}<>\"',.\\ \t\r1²٣\0\u2028✅依",
    *[
        "\n- [ ] ",
        "\n## ",
        "```",
        "T001",
        "1.1",
        "Task ",
        "Phase 1",
        "depends on ",
        "**Run:** ",
        "null",
        "-->",
        "\\ud800",
    ],
]


def mangled(chance):
    text = example(chance.choice(list(EXAMPLES)))
    for _ in range(chance.randint(1, 6)):
        at = chance.randrange(len(text) + 1)
        other = chance.randrange(len(text) + 1)
        new = chance.choice([*chance.sample(PIECES, 4), "", text[other : other + 60]])
        text = text[:at] + new + text[at + chance.choice([0, 0, 1, 5, 40]) :]
    return text


def use(text):
    with suppress(PlanError):
        plan = read_plan(text, "plan")
        ids = [task.id for task in plan.tasks]
        assert len(ordered({task.id: task.depends_on for task in plan.tasks})) == len(ids)
        lint(plan, "plan")
        assert [task.id for task in read_plan(write_back(text, "plan", ids), "plan").tasks] == ids


@pytest.mark.slow
@settings(max_examples=80)
@given(st.one_of(st.text(), st.lists(st.sampled_from(PIECES), max_size=60).map("".join)))
def test_no_text_raises_anything_but_a_plan_error(text):
    use(text)


@pytest.mark.slow
def test_no_damage_to_a_plan_raises_anything_but_a_plan_error():
    for seed in range(100):
        use(mangled(random.Random(seed)))


REPEATED = {
    "rows": lambda n: "| ID | Task | Depends On |\n|-|-|-|\n" + "".join(f"| A{i} | x | A{i + 1} |\n" for i in range(n)),
    "missing ids": lambda n: "| ID | Task | Deps |\n|-|-|-|\n" + "".join(f"| A{i} | x | Q{i} |\n" for i in range(n)),
    "tables": lambda n: "".join(f"## Phase {i}\n| ID | Task |\n|-|-|\n| A{i} | x |\n\n" for i in range(n)),
    "one title": lambda n: "- [ ] same\n" * n,
    "headings": lambda n: "".join(f"## Task {i}: x\nFiles: a.py\n" for i in range(n)),
    "groups": lambda n: "".join(f"- [ ] {i}. x\n  - [ ] {i}.1 y\n" for i in range(n)),
    "quotes": lambda n: "> # h\nx\n" * n,
    "fences": lambda n: "- [ ] a\n" + "- ~~~\n" * n,
    "records": lambda n: json.dumps([{"id": i, "task": "x", "dependsOn": [i + 1]} for i in range(n)]),
}


def calls(text):
    """The work done, as the number of function calls: unlike time, it is the same on a busy machine."""
    count = 0

    def note(*_):
        nonlocal count
        count += 1

    sys.setprofile(note)
    try:
        with suppress(PlanError):
            lint(read_plan(text, "plan"), "plan")
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("shape", REPEATED)
def test_the_work_grows_in_step_with_the_plan(shape):
    calls(REPEATED[shape](2))
    assert calls(REPEATED[shape](200)) < 4.6 * calls(REPEATED[shape](50))


@pytest.mark.parametrize("filler", ["[", "(", "`a", "* ", " ", "a-", "<!--", "depends on ", "1.", "a/"])
def test_one_huge_line_does_not_make_a_pattern_backtrack(filler):
    """Quadratic matching of lines this long would outlast the suite's limit for a test."""
    line = filler * (60_000 // len(filler))
    text = f"## Task 1: a {line}.\nFiles: {line}.\nDepends on: {line}.\n- [ ] {line}.\n"
    assert re.match(r"a\b", read_plan(text, "plan").tasks[0].description)
