"""A person's words reach a task wherever it is in a run, and a retry goes on with its agent's conversation."""

import json
from datetime import UTC, datetime

import pytest

from swamr import Pipeline
from swamr.agents.job import Failure, Reply
from swamr.attempt.model import AttemptResult, AttemptSpec
from swamr.config import Config
from swamr.config.run import Qa
from swamr.landing.queue import Verdict
from swamr.landing.verdicts import Judged, apply_landing, candidate_of
from swamr.pipeline.state import State, Task
from swamr.pipeline.transaction import Transaction
from swamr.runner.results import apply_result
from tests.support import wait_for
from tests.swarm.harness import independent, landed, prepare

# It notes its session, does half of its work, and then needs to be told a colour.
NEEDS_WORDS = """
    echo '{"session_id": "talk-1"}' > "$SWAMR_AGENT_DIR/usage.json"
    echo "session=$SWAMR_SESSION={session}" >> half.txt
    if grep -o 'Use blue' > colour.txt; then exit; fi
"""


def waits(gates, name):
    return f"test -s colour.txt || {{ touch {gates.path}/{name}.reached; sleep 600; }}"


def events(project, name):
    return [event.note for event in Pipeline(project.path / "swamr").events() if event.event == name]


@pytest.mark.parametrize("stage", ["agent", "qa", "integration"])
def test_words_stop_what_is_under_way_and_the_agent_goes_on_with_its_work_and_its_session(project, gates, stage):
    config = f"[{stage}]\ncommands = [{json.dumps('test ! -e half.txt || ' + waits(gates, 'A'))}]"
    agent = NEEDS_WORDS + waits(gates, "A") * (stage == "agent")
    prepare(project, {"A": []}, agent, "[run]\nmax_attempts = 1\n" + config * (stage != "agent"))
    run = project.start("run")
    gates.reached("A")
    Pipeline(project.path / "swamr").answer("A", "Use blue")
    assert run.wait() == 0, run.output.read_text()
    assert (landed(project), project.read("colour.txt")) == (["A"], "Use blue\n")
    assert project.read("half.txt").split() == ["session==", "session=talk-1=talk-1"]
    assert events(project, "deliver") == ["to agent, in its prompt: Use blue"]
    assert "A: words delivered to agent" in run.output.read_text()


def test_words_during_the_set_up_go_into_the_prompt_and_stop_nothing(project, gates):
    setup = f"touch {gates.path}/A.reached; until [ -e {gates.path}/A.open ]; do sleep 0.05; done"
    prepare(project, {"A": []}, NEEDS_WORDS, f'[workspace]\nsetup = ["{setup}"]')
    run = project.start("run")
    gates.reached("A")
    Pipeline(project.path / "swamr").answer("A", "Use blue")
    wait_for(lambda: "has words from a person" in run.output.read_text())
    gates.open("A")
    assert run.wait() == 0, run.output.read_text()
    assert (project.read("colour.txt"), project.task("A")["attempts"]) == ("Use blue\n", 1)


@pytest.mark.slow
def test_words_and_the_session_outlive_a_killed_run(project, gates):
    prepare(project, {"A": []}, NEEDS_WORDS + waits(gates, "A"), "[run]\nmax_attempts = 1")
    run = project.start("run")
    gates.reached("A")
    run.kill()
    run.wait()
    project.swamr("answer", "A", "Use blue")
    project.swamr("run")
    assert project.read("colour.txt") == "Use blue\n"
    assert project.read("half.txt").split() == ["session==", "session=talk-1=talk-1"]
    assert events(project, "deliver") == ["to agent, in its prompt: Use blue"]


@pytest.mark.slow
def test_a_retry_keeps_its_workspace_although_a_more_urgent_task_starts_with_it(project):
    agent = """
        echo "$SWAMR_SESSION" > "$SWAMR_TASK_ID.txt"
        echo '{"session_id": "talk-1"}' > "$SWAMR_AGENT_DIR/usage.json"
        test "$SWAMR_TASK_ID$SWAMR_ATTEMPT" != A1 || echo 'Which?' > "$SWAMR_AGENT_DIR/needs_human.md"
    """
    prepare(project, independent("A"), agent)
    project.swamr("run", code=1)
    pipeline = Pipeline(project.path / "swamr")
    pipeline.add("Urgent", id="B", priority=0)
    pipeline.answer("A", "That one")
    project.swamr("run", "--concurrency", 2)
    assert project.read("A.txt") == "talk-1\n"


class Attempting:
    """A state in which a run is making A's last attempt."""

    def __init__(self):
        self.task = Task(id="A", description="First", status="pending")
        config = Config.model_validate({"run": {"max_attempts": 1, "max_setup_failures": 1}})
        self.transaction = Transaction(State(tasks={"A": self.task}), datetime.now(UTC), config)
        self.start()

    def start(self):
        attempt = self.transaction.start(self.task, "run-1", executor="agent")
        copy = self.task.model_copy(deep=True)
        self.spec = AttemptSpec.model_construct(
            attempt_id=attempt.id, executor="agent", task=copy, base="base", qa=Qa()
        )

    def end(self, kind, **fields):
        apply_result(
            self.transaction, self.spec, AttemptResult(kind=kind, message="So", head="h", files=["a"], **fields)
        )


@pytest.mark.parametrize("kind", ["passed", "failed", "question", "delegated", "provider", "setup", "interrupted"])
def test_words_that_come_as_an_attempt_ends_get_a_further_one_for_nothing(kind):
    run = Attempting()
    run.transaction.answer(run.task, "Use blue")
    run.end(kind)
    assert (run.task.status, run.task.attempts - run.task.excused, len(run.task.unheard)) == ("pending", 0, 1)


def test_words_that_a_broken_set_up_never_reaches_do_not_repeat_it_for_ever():
    run = Attempting()
    run.transaction.answer(run.task, "Use blue")
    run.end("setup")
    run.start()
    run.end("setup")
    assert (run.task.status, len(run.task.unheard)) == ("blocked", 1)


def test_a_task_that_lands_as_the_words_come_is_reopened_for_them():
    run = Attempting()
    run.end("passed")
    verdict = Verdict(candidate_of(run.transaction.state, run.task), "landed", "c0ffee")
    run.transaction.answer(run.task, "Use blue")
    apply_landing(run.transaction, Judged(verdict, "main"))
    assert (run.task.status, run.task.commit, len(run.task.unheard)) == ("pending", "c0ffee", 1)


def test_a_conversation_that_has_overflowed_is_not_taken_from_an_earlier_attempt():
    run = Attempting()
    run.end("interrupted", reply=Reply(session="talk-1"))
    run.start()
    assert run.task.last_session("agent").session == "talk-1"
    run.end("failed", reply=Reply(failure=Failure(category="context_overflow", message="Too long")))
    assert run.task.last_session("agent") is None
