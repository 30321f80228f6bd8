"""Wide phases wait at barriers, which keep the order and take a number of edges that is linear."""

import json
import random

import pytest

from swamr import Pipeline, SwamrError
from swamr.config import Config
from swamr.graph import ancestry, graph_of, is_barrier
from swamr.plan import edges, order, width
from swamr.report.diagram import dot, mermaid
from swamr.report.explain import explain
from swamr.report.html import as_html
from swamr.report.summary import summarise
from swamr.runner import schedule
from swamr.server.dashboard.overview import overview
from tests.plan.reading import needs, read


def phased(wide, phases=3, row="- [ ] T{p}{n:04} [P] do\n", head=""):
    return "".join(
        f"## Phase {p}: Part {p}\n\n{head}"
        + "".join(row.format(p=p, n=n, before=f"Phase {p - 1}" if p > 1 else "—") for n in range(wide))
        + "\n"
        for p in range(1, phases + 1)
    )


def waits(plan):
    """Each open task, and all the open tasks that keep it from starting, however far back."""
    graph = graph_of([task for task in plan.tasks if task.status == "pending"], plan.barriers)
    return {
        node: {other for at, other in enumerate(graph) if above >> at & 1 and not is_barrier(other)}
        for node, _, above in ancestry(graph)
        if not is_barrier(node)
    }


@pytest.fixture
def pipeline(tmp_path):
    (tmp_path / "plan.md").write_text(phased(20))
    return Pipeline.init(tmp_path / "plan.md", tmp_path / "swamr")


TABLE = {"head": "| ID | Task | Depends On |\n|-|-|-|\n", "row": "| T{p}{n:04} | do | {before} |\n"}


@pytest.mark.parametrize(
    ("form", "chosen"),
    [
        ({}, "auto"),
        ({"row": "- [ ] T{p}{n:04} do\n"}, "phases"),
        (TABLE, "auto"),
        (TABLE | {"row": "| T{p}{n:04} | do | All previous phases |\n"}, "auto"),
    ],
    ids=["p-marks", "by-phase", "names-a-phase", "all-previous-phases"],
)
def test_phases_too_wide_for_plain_edges_are_read(form, chosen):
    plan = read(phased(520, **form), order=chosen)
    assert sum(len(task.depends_on) + len(task.after) for task in plan.tasks) < 4 * len(plan.tasks)
    assert sum(map(len, plan.barriers.values())) < 2 * len(plan.tasks)
    last = plan.tasks[-1]
    assert {need for name in last.after for need in plan.barriers[name]} >= {f"T2{n:04}" for n in range(520)}
    assert width(plan) == 520


@pytest.mark.parametrize("seed", range(30))
def test_barriers_give_the_order_that_plain_edges_do(seed, monkeypatch):
    chance, text = random.Random(seed), ""
    for n in range(24):
        stated = f" (depends on T{chance.randrange(n):03})" if n and chance.random() < 0.2 else ""
        text += f"## Phase {n}\n" * (n % 6 == 0)
        text += f"- [{chance.choice('   x')}] T{n:03} {'[P] ' * (chance.random() < 0.85)}work{stated}\n"
    chosen = chance.choice(["auto", "phases", "sequential"])
    plain = read(text, order=chosen)
    for module in (edges, order):
        monkeypatch.setattr(module, "MOST_DIRECT", 2)
    gathered = read(text, order=chosen)
    assert not plain.barriers and (waits(gathered), width(gathered)) == (waits(plain), width(plain))


def test_a_stated_edge_stays_and_only_what_closes_a_cycle_gives_way():
    text = phased(20).replace("T10000 [P] do", "T10000 [P] do (depends on T20005)")
    plan = read(text.replace("T20001 [P] do", "T20001 [P] do (depends on T10003)"))
    tasks, waited = {task.id: task for task in plan.tasks}, waits(plan)
    stated = {name: found for name, task in tasks.items() if (found := {*task.depends_on} - task.inferred.keys())}
    assert stated == {"T10000": {"T20005"}, "T20001": {"T10003"}}
    assert waited["T20005"] == {f"T1{n:04}" for n in range(1, 20)}
    assert "T10000" in waited["T20006"]


def test_a_ticked_task_does_not_cut_an_inferred_chain():
    assert needs("- [ ] a\n- [x] b\n- [x] c\n- [ ] d\n- [ ] e\n") == {
        "a": [],
        "b": ["a"],
        "c": ["b"],
        "d": ["c", "a"],
        "e": ["d"],
    }
    assert needs("- [x] a\n- [x] b\n- [ ] c\n")["c"] == ["b"]
    plan = read(phased(20).replace("[ ] T2", "[x] T2"))
    assert waits(plan)["T30000"] == {f"T1{n:04}" for n in range(20)}


def test_a_barrier_opens_with_its_last_task_and_closes_on_reopen(pipeline):
    first = [task.id for task in pipeline.next(limit=99).tasks]
    assert first == [f"T1{n:04}" for n in range(20)]
    for task_id in first[1:]:
        pipeline.skip(task_id)
    with pytest.raises(SwamrError, match="waits for T10000"):
        pipeline.update("T20000", "in_progress")
    pipeline.update("T10000", "completed", summary="The base")
    brief = pipeline.next(claim=True, holder="me").task
    assert (brief.id, brief.after, brief.dependencies[0].summary) == (
        "T20000",
        ["20 tasks, T10000 to T10019"],
        "The base",
    )
    pipeline.reopen("T10003")
    assert [task.id for task in pipeline.next(claim=True, holder="you", limit=9).tasks] == ["T10003"]


def test_every_view_shows_the_order_of_wide_phases(pipeline):
    state, now = pipeline.state(), pipeline.clock()
    why = "\n".join(explain(state, Config(), "T30000", now).lines())
    assert "20 tasks, T20000 to T20019 (20 unfinished)\n    inferred: it ends the phase before" in why
    assert "First in the way:\n  T10000 can start now" in why
    assert len(explain(state, Config(), "T10007", now).dependents) == len(state.graph()["T20000"]) == 20
    assert (mermaid(state).count("-.->"), dot(state).count(" -> ")) == (80, 80)
    assert "n0 -.-> b0" in mermaid(state) and "b0 -.-> n20" in mermaid(state)
    summary = summarise(state, now)
    assert summary.critical_path == ["T10000", "T20000", "T30000"]
    assert "20 tasks, T20000 to T20019" in as_html(summary)
    assert [task["level"] for task in overview(pipeline)["tasks"]] == [0] * 20 + [1] * 20 + [2] * 20
    tasks = schedule.reachable(state, lambda task: task.id != "T20003")
    assert len(tasks) == 39
    forecast = schedule.forecast(state, state.in_order(), 64, "waves", schedule.ranking(state))
    assert [start for start, _ in forecast.starts] == [0] * 20 + [2] * 20 + [4] * 20


def test_sync_keeps_barriers_true_and_a_hand_edit_of_one_is_checked(pipeline, tmp_path):
    assert pipeline.sync().difference.lines() == []
    (tmp_path / "plan.md").write_text(phased(20).replace("- [ ] T10019", "- [ ] T10500 [P] more\n- [ ] T10019"))
    assert pipeline.sync().difference.lines() == ["added: T10500", "other tasks are now waited for in: part-1"]
    assert "T10500" in pipeline.state().unmet(pipeline.show("T20000"))
    state = json.loads(pipeline.layout.state.read_text())
    state["barriers"]["part-1"] += ["T30000", "nope"]
    pipeline.layout.state.write_text(json.dumps(state))
    with pytest.raises(SwamrError, match=r"(?s)barriers.part-1: there is no task nope.*a cycle"):
        pipeline.validate()


@pytest.mark.slow
def test_a_run_takes_wide_phases_in_turn(project):
    project.init(phased(17, phases=2), agent='echo "$SWAMR_TASK_ID" >> order.txt')
    assert project.task("T20000")["after"] == {"part-1": "it ends the phase before"}
    project.swamr("run", "--only", "T20000", code=None)
    assert project.task("T20000")["attempts"] == 0
    project.swamr("run")
    assert [name[:2] for name in project.read("order.txt").split()] == ["T1"] * 17 + ["T2"] * 17
