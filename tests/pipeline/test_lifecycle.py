from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

import pytest

from swamr import ConflictError, SwamrError, Task
from swamr.pipeline.lifecycle import destination
from swamr.pipeline.state import Status
from tests.support import table

STATUSES = get_args(Status)
UNFINISHED = "pending in_progress verifying integrating failed escalated blocked"
# The published contract, written out apart from the table that it checks.
CONTRACT = {
    "start": ("pending failed", "in_progress"),
    "submit": ("in_progress", "verifying"),
    "pass": ("verifying", "completed"),
    "land": ("integrating", "completed"),
    "fail": ("in_progress verifying integrating completed", "failed"),
    "release": ("in_progress verifying", "pending"),
    "delegate": ("in_progress", "pending"),
    "block": (UNFINISHED, "blocked"),
    "approve": ("blocked", "integrating"),
    "answer": ("blocked escalated failed integrating", "pending"),
    "retry": ("blocked escalated failed", "pending"),
    "skip": (UNFINISHED, "skipped"),
    "reopen": ("completed skipped", "pending"),
}


def moves(pipeline, task_id):
    return [event.event for event in pipeline.events() if event.task == task_id]


@pytest.mark.parametrize("trigger", CONTRACT)
def test_a_trigger_works_from_its_statuses_and_no_others(trigger):
    sources, dest = CONTRACT[trigger]
    for status in STATUSES:
        task = Task(id="A", description="A", status=status)
        if status in sources.split():
            assert destination(task, trigger) == dest
        else:
            with pytest.raises(SwamrError, match=f"cannot {trigger} A: it is {status}; `swamr "):
                destination(task, trigger)


def test_completion_straight_from_pending_is_one_attempt(pipeline, clock):
    result = pipeline.update("A", "done", output_files=["a.py", "a.py"])
    task = result.task
    assert (task.status, task.attempts, task.output_files, task.completed_at) == ("completed", 1, ["a.py"], clock.now)
    assert moves(pipeline, "A") == ["start", "submit", "pass"]
    assert "nothing checked A" in result.warnings[0]


@pytest.mark.parametrize("word", ["in-progress", "In Progress", " IN_PROGRESS ", "started"])
def test_sloppy_statuses_are_understood(pipeline, word):
    assert pipeline.update("A", word).task.status == "in_progress"


@pytest.mark.parametrize(
    ("task_id", "status", "message"),
    [
        ("C", "completed", "it waits for A, B"),
        ("C", "in_progress", "it waits for A, B"),
        ("C", "failed", "it waits for A, B"),
        ("a", "completed", "did you mean A"),
        ("A", "compleetd", "did you mean completed"),
        ("A", "integrating", "only a branch"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(pipeline, project, task_id, status, message):
    before = project.read("swamr/state.json")
    with pytest.raises(SwamrError, match=message):
        pipeline.update(task_id, status, output_files=["x"], force=True)
    assert project.read("swamr/state.json") == before
    assert pipeline.show("C").output_files == []


@pytest.mark.parametrize("status", ["in_progress", "completed", "failed", "blocked", "skipped", "pending"])
def test_the_same_status_again_records_fields_and_counts_no_attempt(pipeline, project, status):
    attempts = pipeline.update("A", status).task.attempts
    before = project.read("swamr/state.json")
    pipeline.update("A", status)
    assert project.read("swamr/state.json") == before
    task = pipeline.update("A", status, output_files="late.py", qa_feedback="Noted").task
    assert (task.status, task.attempts, task.output_files, task.qa_feedback) == (status, attempts, ["late.py"], "Noted")


def test_three_failures_escalate_and_retry_gives_three_more(pipeline):
    def fail():
        pipeline.update("A", "in_progress")
        return pipeline.update("A", "failed", qa_feedback="Red").task.status

    assert [fail(), fail(), fail()] == ["failed", "failed", "escalated"]
    assert pipeline.next().task.id == "B"
    pipeline.retry("A")
    assert [fail(), fail(), fail()] == ["failed", "failed", "escalated"]
    assert pipeline.show("A").attempts == 6


def test_giving_up_uses_no_attempt(start):
    pipeline = start(config="[run]\nmax_attempts = 2")
    for _ in range(3):
        pipeline.update("A", "in_progress")
        pipeline.update("A", "pending")
    assert pipeline.update("A", "failed").task.status == "failed"


def test_a_stated_count_of_attempts_settles_escalation(pipeline):
    assert pipeline.update("A", "failed", attempts=3).task.status == "escalated"
    assert pipeline.update("B", "failed", attempts=2).task.status == "failed"


def test_a_later_review_may_reject_completed_work(pipeline):
    pipeline.update("A", "completed")
    task = pipeline.update("A", "failed", qa_feedback="It leaks").task
    assert (task.status, task.completed_at, task.attempts) == ("failed", None, 1)
    assert pipeline.next().task.qa_feedback == "It leaks"


def test_a_question_waits_for_its_answer(pipeline):
    pipeline.update("A", "blocked", qa_feedback="Which port?")
    assert pipeline.update("A", "blocked", qa_feedback="Which host?").task.blocked_reason == "Which host?"
    pipeline.skip("B")
    pick = pipeline.next()
    assert (pick.task, pick.finished, pipeline.state().project.status) == (None, False, "blocked")
    assert "Which host?" in pick.reason and "swamr answer A" in pick.reason and "waiting for it: C" in pick.reason
    pipeline.answer("A", "Loopback")
    assert [(answer.question, answer.text) for answer in pipeline.next().task.answers] == [("Which host?", "Loopback")]


def test_skipped_tasks_satisfy_dependents_until_reopened(pipeline):
    pipeline.skip("A")
    pipeline.skip("B")
    assert pipeline.next().task.id == "C"
    pipeline.reopen("B")
    assert [task.id for task in pipeline.next(limit=10**30).tasks] == ["B"]


def test_metrics_and_statuses_are_derived(pipeline, project):
    moment = datetime(2026, 1, 2, 3, tzinfo=UTC)
    assert pipeline.update("A", "completed", attempts=2, completed_at=moment).task.completed_at == moment
    pipeline.update("B", "in_progress")
    state = project.state
    assert (state["current_task"], state["phases"][0]["status"]) == ("B", "in_progress")
    assert state["metrics"] == {
        "tasks_total": 3,
        "tasks_completed": 1,
        "tasks_failed": 0,
        "tasks_in_progress": 1,
        "total_attempts": 3,
        "avg_attempts_per_task": 3.0,
    }
    pipeline.update("B", "completed")
    pipeline.update("C", "completed")
    state = project.state
    assert state["metrics"]["avg_attempts_per_task"] == 1.33
    assert (state["current_task"], state["project"]["status"]) == (None, "completed")
    assert pipeline.next().finished


def test_next_follows_the_role(start):
    pipeline = start(table("A | One | @back", "B | Two | @front", "C | Three | ", columns="ID | Task | Agent"))
    pipeline.load(order="explicit")
    assert [task.id for task in pipeline.next(agent="@Front", limit=5).tasks] == ["B", "C"]


def test_added_tasks_join_the_order_and_survive_a_sync(pipeline):
    assert pipeline.add("Extra", depends_on=["C"]).id == "added-1"
    pipeline.add("Early", id="2.10", phase="1")
    pipeline.sync()
    assert [task.id for task in pipeline.state().in_order()] == ["A", "B", "C", "2.10", "added-1"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": "A"}, "already a task A"),
        ({"id": "two\nlines"}, "one line"),
        ({"id": "Z", "depends_on": ["Z"]}, "no task Z"),
        ({"phase": "biuld"}, "did you mean build"),
        ({"body": "x" * 100_001}, "100000 characters"),
        ({"agent": "\udcff"}, "not valid Unicode"),
    ],
)
def test_a_bad_addition_is_refused(pipeline, options, message):
    with pytest.raises(SwamrError, match=message):
        pipeline.add("Extra", **options)
    assert list(pipeline.state().tasks) == ["A", "B", "C"]


class TestLeases:
    def test_a_holder_gets_its_own_task_again_and_another_the_next(self, pipeline):
        picks = [pipeline.next(claim=True, holder=name).task.id for name in ("one", "two", "two", "one")]
        assert picks == ["A", "B", "B", "A"]
        assert pipeline.state().metrics.total_attempts == 2
        assert "A is held by one" in pipeline.next(claim=True, holder="three").reason

    def test_a_task_started_without_a_holder_is_how_a_lone_agent_resumes(self, pipeline):
        assert [pipeline.next(claim=True).task.id, pipeline.next().task.id] == ["A", "A"]
        assert (pipeline.show("A").attempts, pipeline.show("A").lease) == (1, None)

    @pytest.mark.parametrize("caller", ["two", None])
    def test_only_the_holder_may_report(self, pipeline, caller):
        pipeline.next(claim=True, holder="one")
        with pytest.raises(ConflictError, match="held by one"):
            pipeline.update("A", "completed", holder=caller)

    def test_a_late_report_counts_until_another_claims(self, pipeline, clock):
        pipeline.next(claim=True, holder="one")
        clock.turn(1801)
        assert pipeline.update("A", "completed", holder="one").task.attempts == 1

    @pytest.mark.parametrize("then", ["in_progress", "completed", "failed", "pending"])
    def test_once_another_has_claimed_it_a_late_report_is_refused(self, pipeline, clock, then):
        pipeline.next(claim=True, holder="one")
        clock.turn(1801)
        assert pipeline.next(claim=True, holder="two").task.id == "A"
        pipeline.update("A", then, holder="two")
        with pytest.raises(ConflictError):
            pipeline.update("A", "completed", holder="one")
        with pytest.raises(ConflictError):
            pipeline.touch("A", "one")

    def test_a_touch_renews(self, pipeline, clock):
        pipeline.next(claim=True, holder="one")
        clock.turn(1700)
        pipeline.touch("A", "one")
        clock.turn(1700)
        assert pipeline.next(claim=True, holder="two").task.id == "B"

    def test_a_skip_takes_the_task_from_its_holder(self, pipeline):
        pipeline.next(claim=True, holder="one")
        pipeline.skip("A")
        with pytest.raises(ConflictError, match="no longer holds"):
            pipeline.update("A", "completed", holder="one")

    def test_force_overrides_a_lease_and_qa_and_is_recorded(self, start):
        pipeline = start(config='[qa]\ncommands = ["false"]')
        pipeline.next(claim=True, holder="one")
        task = pipeline.update("A", "completed", force=True).task
        assert (task.status, task.attempts, task.history[-1].forced) == ("completed", 1, True)
        assert "force" in moves(pipeline, "A")
        with pytest.raises(ConflictError):
            pipeline.update("A", "failed", holder="one")


def test_a_late_report_is_refused_when_the_attempt_was_begun_by_hand(pipeline, project, clock):
    project.write("swamr/state.json", '{"tasks": {"A": {"description": "x", "status": "in_progress", "attempts": 1}}}')
    assert pipeline.next(claim=True, holder="slow").task.attempts == 1
    clock.turn(1801)
    pipeline.next(claim=True, holder="quick")
    pipeline.update("A", "completed", holder="quick")
    with pytest.raises(ConflictError, match="slow no longer holds A"):
        pipeline.update("A", "failed", holder="slow")


def test_going_back_to_work_withdraws_a_task_from_qa_and_uses_no_attempt(start):
    pipeline = start(config="[run]\nmax_attempts = 2")
    pipeline.update("A", "verifying", holder="one")
    task = pipeline.update("A", "in_progress", holder="one").task
    assert (task.status, task.lease.holder) == ("in_progress", "one")
    assert pipeline.update("A", "failed", holder="one").task.status == "failed"


@pytest.mark.parametrize("blank", ["", " \n"])
def test_blank_feedback_counts_as_none_given(pipeline, blank):
    pipeline.update("A", "blocked", qa_feedback="Which port?")
    task = pipeline.update("A", "blocked", qa_feedback=blank, summary=blank).task
    assert (task.blocked_reason, task.qa_feedback, task.summary) == ("Which port?", "Which port?", None)


def test_a_rejected_attempt_keeps_the_reason(pipeline):
    pipeline.update("A", "completed")
    attempt = pipeline.update("A", "failed", qa_feedback="It leaks").task.history[-1]
    assert (attempt.outcome, attempt.note) == ("failed", "It leaks")


@pytest.mark.parametrize("given", [{"attempts": 1.5}, {"attempts": True}, {"attempts": "2"}, {"completed_at": "noon"}])
def test_a_value_of_the_wrong_type_never_reaches_the_state(pipeline, given):
    with pytest.raises(SwamrError, match=f"{next(iter(given))} must be a"):
        pipeline.update("A", "completed", **given)
    assert pipeline.validate().revision == 1


def test_output_files_may_be_paths(pipeline):
    assert pipeline.update("A", "completed", output_files=[Path("src/a.py")]).task.output_files == ["src/a.py"]


def test_a_number_for_an_id_and_an_unknown_order_are_refused_by_name(pipeline):
    for call in (pipeline.show, pipeline.skip):
        with pytest.raises(SwamrError, match="is a string, so write '1'"):
            call(1)
    with pytest.raises(SwamrError, match="no order random; use auto"):
        pipeline.load(order="random")
