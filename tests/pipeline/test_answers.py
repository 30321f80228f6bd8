"""A person's words to a task that is not stuck, and how an agent that pulls its tasks gets them."""

import sys

import pytest

from swamr import SwamrError
from tests.support import table


def deliveries(pipeline):
    return [event.note for event in pipeline.events() if event.event == "deliver"]


def test_a_pending_task_gives_its_words_to_whoever_claims_it(pipeline, clock):
    assert pipeline.answer("A", "Use SQLite").status == "pending"
    assert pipeline.next().task.answers[0].waiting
    clock.turn(60)
    assert pipeline.next(claim=True, holder="ann").task.answers[0].text == "Use SQLite"
    assert deliveries(pipeline) == ["to ann, as it claimed the task: Use SQLite"]
    assert pipeline.show("A").answers[0].delivered_at == clock.now
    assert pipeline.update("A", "completed", holder="ann").ok


@pytest.mark.parametrize("holder", ["ann", None])
def test_a_holder_cannot_complete_its_task_before_it_has_had_the_words(pipeline, holder):
    pipeline.next(claim=True, holder=holder)
    pipeline.answer("A", "Use SQLite")
    # A renewal may come from a loop that nobody reads, so it shows the words and does not count as delivery.
    assert pipeline.update("A", "in_progress", holder=holder).warnings == ["A person says: Use SQLite"]
    assert deliveries(pipeline) == []
    held = pipeline.update("A", "completed", holder=holder)
    assert (held.ok, held.task.status, held.warnings) == (False, "in_progress", ["A person says: Use SQLite"])
    done = pipeline.update("A", "completed", holder=holder)
    assert (done.ok, done.task.attempts, len(deliveries(pipeline))) == (True, 1, 1)


@pytest.mark.parametrize(("verdict", "status"), [("true", "in_progress"), ("false", "pending")])
def test_words_that_come_during_a_holders_last_check_are_not_dropped(start, verdict, status):
    answer = f"{sys.executable} -m swamr answer A Wait && {verdict}"
    pipeline = start(config=f'[run]\nmax_attempts = 1\n[qa]\ncommands = ["{answer}"]')
    result = pipeline.update("A", "completed", holder="ann")
    assert (result.ok, result.task.status) == (False, status)
    assert pipeline.next(claim=True, holder="ann").task.answers[0].text == "Wait"
    assert pipeline.show("A").attempts - pipeline.show("A").excused == 1


@pytest.mark.parametrize("status", ["blocked", "escalated"])
def test_a_holder_that_gives_up_without_the_words_leaves_the_task_ready_to_go_on(pipeline, status):
    pipeline.next(claim=True, holder="ann")
    pipeline.answer("A", "Use SQLite")
    assert pipeline.update("A", status, holder="ann").task.status == "pending"


def test_an_answer_to_a_stuck_task_holds_no_report_back(pipeline):
    pipeline.update("A", "blocked", qa_feedback="Which?")
    pipeline.answer("A", "SQLite")
    assert pipeline.update("A", "completed").ok


def test_words_that_nobody_could_read_are_refused_with_a_command_that_works(start, project):
    pipeline = start(table("A | First | — | `true`", "B | Second | — | ", columns="ID | Task | Depends On | Run"))
    with pytest.raises(SwamrError, match="done by its Run command"):
        pipeline.answer("A", "Hurry")
    pipeline.update("B", "completed")
    with pytest.raises(SwamrError, match="swamr reopen B TEXT"):
        pipeline.answer("B", "In blue")
    assert pipeline.show("A").answers == pipeline.show("B").answers == []
    project.swamr("reopen", "B", "In blue")
    assert "A person says: In blue" in project.swamr("next", "--limit", 2).stdout


def test_the_commands_show_the_words_to_the_holder_and_their_fate_to_the_person(pipeline, project):
    pipeline.next(claim=True, holder="ann")
    assert "ann gets your words" in project.swamr("answer", "A", "Use SQLite").stdout
    assert "A person says: Use SQLite" in project.swamr("touch", "A", "--as", "ann").stdout
    assert "Use SQLite (not delivered yet)" in project.swamr("show", "A").stdout
    refused = project.swamr("update", "A", "--status", "completed", "--as", "ann", code=1).stderr
    assert "A person says: Use SQLite" in refused and "report again" in refused
    assert "Use SQLite (delivered 20" in project.swamr("show", "A").stdout
