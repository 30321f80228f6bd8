import json
import shutil
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from swamr import Pipeline, SwamrError
from swamr.pipeline.merging import merge_states
from swamr.pipeline.state import Feedback, PullRequest
from tests.support import table

PLAN = table("A | Parse dates | -", "B | Print money | -", "C | Sort names | -")


@pytest.fixture
def sides(project, tmp_path):
    """Two copies of one project, with a clock that moves on at each look."""
    times = (datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=n) for n in count())
    Pipeline.init(project.write("plan.md", PLAN), project.path / "swamr", order="explicit")
    other = shutil.copytree(project.path, tmp_path / "other")
    return [Pipeline(place / "swamr", clock=lambda: next(times)) for place in (project.path, other)]


def complete(side, task_id):
    side.update(task_id, "in_progress")
    side.update(task_id, "completed")


def both_ways(sides, base):
    ours, theirs = (side.state() for side in sides)
    return [merge_states(*pair, known) for pair in ((ours, theirs), (theirs, ours)) for known in (base, None)]


def statuses(merged):
    return {task.description: task.status for task in merged.state.tasks.values()}


def test_each_task_comes_from_the_side_that_got_further_and_no_attempt_is_lost(sides):
    (ours, theirs), base = sides, sides[0].state()
    complete(ours, "A"), complete(theirs, "B"), complete(theirs, "C")
    ours.update("B", "in_progress")
    ours.update("B", "failed", qa_feedback="No")
    ours.skip("C")
    for merged in both_ways(sides, base):
        assert set(statuses(merged).values()) == {"completed"}
        task = merged.state.tasks["B"]
        assert ([attempt.outcome for attempt in task.history], task.attempts) == (["failed", "passed"], 2)
        assert merge_states(merged.state, ours.state()).state.tasks == merged.state.tasks


def test_a_reopening_beats_the_completion_that_it_followed(sides):
    ours, theirs = sides
    complete(ours, "A")
    shutil.copy(ours.layout.state, theirs.layout.state)
    base = ours.state()
    theirs.reopen("A")
    complete(ours, "B")
    for merged in both_ways(sides, base):
        assert list(statuses(merged).values()) == ["pending", "completed", "pending"]


def test_tasks_that_both_sides_added_under_one_id_are_both_kept(sides):
    base = sides[0].state()
    for side, title in zip(sides, ["Fix the lint", "Update the logo"], strict=True):
        side.add(title)
    for merged in both_ways(sides, base):
        assert {"Fix the lint", "Update the logo"} < statuses(merged).keys()
        assert "Each side has its own" in merged.notes[0]


def test_progress_follows_a_task_that_the_other_side_has_renumbered(sides):
    (ours, theirs), base = sides, sides[0].state()
    complete(ours, "A")
    edited = table("A | Add a licence | -", "B | Parse dates | -", "C | Print money | -", "D | Sort names | -")
    (theirs.layout.root / "plan.md").write_text(edited)
    theirs.sync()
    merged = merge_states(ours.state(), theirs.state(), base).state
    assert {task.id: task.status for task in merged.tasks.values() if task.status != "pending"} == {"B": "completed"}
    assert merged.tasks["A"].description == "Add a licence"


def test_different_plans_are_not_merged(sides):
    ours, theirs = sides
    (other := theirs.layout.root / "other.md").write_text(table("A | Something else | -"))
    theirs.load(other, force=True)
    with pytest.raises(SwamrError, match="different plans"):
        merge_states(ours.state(), theirs.state())


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_recover_reads_a_conflict_that_was_committed_with_its_markers(project, sides, ending):
    ours, theirs = sides
    complete(ours, "A"), complete(theirs, "B")
    one, other = (side.layout.state.read_text().removeprefix("{\n") for side in sides)
    ours.layout.state.write_text(f"{{\n<<<<<<< HEAD\n{one}=======\n{other}>>>>>>> origin/main\n", newline=ending)
    with pytest.raises(SwamrError, match="merges the two sides"):
        ours.state()
    assert "From their side: B (completed)" in ours.recover()
    assert project.statuses() == {"A": "completed", "B": "completed", "C": "pending"}


def test_recover_brings_back_what_taking_the_other_side_whole_has_dropped(project, sides):
    ours, theirs = sides
    complete(ours, "A"), complete(theirs, "B"), complete(theirs, "C")
    shutil.copy(theirs.layout.state, ours.layout.state)
    ours.recover()
    assert set(project.statuses().values()) == {"completed"}
    assert ours.recover().startswith("Nothing to recover")


def test_recover_corrects_the_totals_after_git_has_merged_the_lines_cleanly(project, sides):
    ours, theirs = sides
    complete(ours, "A"), complete(theirs, "C")
    state = project.state
    state["tasks"]["C"] = json.loads(theirs.layout.state.read_text())["tasks"]["C"]
    project.write("swamr/state.json", json.dumps(state))
    ours.recover()
    assert project.state["metrics"]["tasks_completed"] == 2


def test_a_task_that_both_sides_landed_is_reported_with_both_commits(sides):
    base = sides[0].state()
    for side, commit in zip(sides, ["a" * 40, "b" * 40], strict=True):
        complete(side, "A")
        with side._edit() as transaction:
            transaction.landed_late(transaction.state.task("A"), commit, "main", "")
    for merged in both_ways(sides, base):
        (note,) = merged.notes
        assert "Both sides landed A" in note and "aaaaaaaa" in note and "bbbbbbbb" in note


def test_the_side_that_went_on_to_the_next_plan_is_kept(sides):
    (ours, theirs), base = sides, sides[0].state()
    ours.skip("A")
    for task_id in "ABC":
        complete(theirs, task_id)
    (following := theirs.layout.root / "next.md").write_text("# Next\n\n- [ ] Write the guide\n")
    theirs.load(following)
    assert statuses(merge_states(ours.state(), theirs.state(), base)) == {"Write the guide": "pending"}


def with_pull_request(side, number, status="open", reviews=()):
    feedback = [Feedback(kind="review", keys=[key], about=key, task="A", commit="0" * 40) for key in reviews]
    fields = {"number": number, "status": status, "url": f"/pulls/{number}", "feedback": feedback}
    record = PullRequest(branch=f"plan-{number}", base="main", mark=str(number), **fields)
    return side.state().model_copy(update={"pull_request": record})


def test_of_one_pull_request_the_later_status_and_the_feedback_of_both_sides_are_kept(sides):
    one, other = with_pull_request(sides[0], 1, "draft", "ab"), with_pull_request(sides[1], 1, "open", "bc")
    for pair in ((one, other), (other, one)):
        record = merge_states(*pair, sides[0].state()).state.pull_request
        assert (record.status, sorted(each.about for each in record.feedback)) == ("open", ["a", "b", "c"])


@pytest.mark.parametrize(("status", "followed", "named"), [("open", 2, ["/pulls/1"]), ("merged", 1, [])])
def test_of_two_pull_requests_the_later_open_one_is_followed_and_the_other_is_named(sides, status, followed, named):
    one, other = with_pull_request(sides[0], 1), with_pull_request(sides[1], 2, status)
    for pair in ((one, other), (other, one)):
        merged = merge_states(*pair, sides[0].state())
        assert (merged.state.pull_request.number, [note.split()[-1] for note in merged.notes]) == (followed, named)


def test_recover_goes_on_with_this_clones_pull_request(sides):
    ours, theirs = sides
    for side, number in ((ours, 1), (theirs, 2)):
        record = with_pull_request(side, number).pull_request
        with side._edit() as transaction:
            transaction.record_pull_request(None, record)
    complete(ours, "A"), complete(theirs, "B")
    texts = [side.layout.state.read_text() for side in (theirs, ours)]
    ours.layout.state.write_text("\n<<<<<<< pulled\n{}=======\n{}>>>>>>> own\n".format(*texts))
    ours.recover()
    assert (ours.state().pull_request.number, ours.state().tasks["B"].status) == (1, "completed")
