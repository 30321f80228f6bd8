"""Whatever the order of operations, the promises about the state and about branches hold."""

import json
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from jsonschema import Draft202012Validator

from swamr import ConflictError, Pipeline, SwamrError
from swamr.pipeline.lifecycle import TABLE
from swamr.pipeline.validation import load_checked
from swamr.resources import SCHEMAS
from swamr.runner import cleanup
from swamr.runner.context import Context, Options
from swamr.wiring import build_run
from tests.pipeline.conftest import Clock
from tests.support import Project, table

SCHEMA = Draft202012Validator(json.loads((SCHEMAS / "state.schema.json").read_bytes()))
LEGAL = {(row.trigger, source, row.dest) for row in TABLE for source in row.sources}
ROWS = ["A | One | —", "B | Two | A", "C | Three | —", "D | Four | B, C"]
# Each attempt leaves a piece of work, and notes it outside the repository. C's work never passes QA.
CONFIG = """
    [agent]
    command = ["sh", "-c", "p=piece-$SWAMR_TASK_ID-$SWAMR_ATTEMPT; touch $p $SWAMR_DIR/../../pieces/$p"]
    [run]
    max_attempts = 2
    lease_seconds = 100
    review_depth = 2
    [qa]
    commands = ['test "$SWAMR_TASK_ID" != C -o -z "$SWAMR_BRANCH"']
    [integration]
    require_approval = true
"""
FINISHED = ("completed", "skipped")
UNDER_WAY = ("in_progress", "verifying", "integrating")

ids = st.sampled_from(["A", "B", "C", "D", "E"])
holders = st.sampled_from([None, "one", "two"])
statuses = st.sampled_from(["completed", "failed", "in_progress", "verifying", "pending", "blocked", "escalated"])


class AnyOrder(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.project, self.pieces = Project(Path(self.scratch.name, "project")), Path(self.scratch.name, "pieces")
        self.pieces.mkdir()
        self.ticked = set()
        self.write_plan()
        self.project.write("swamr/config.toml", CONFIG)
        self.project.write(".gitignore", "swamr/\n")
        self.project.commit()
        folder = self.project.path / "swamr"
        self.clock = Clock()
        self.pipeline = Pipeline(folder, clock=self.clock)
        self.pipeline.load()

    def write_plan(self):
        rows = (f"{row} | {'done' if row[0] in self.ticked else 'todo'}" for row in ROWS)
        self.project.write("swamr/plan.md", table(*rows, columns="ID | Task | Depends On | Status"))

    def teardown(self):
        self.scratch.cleanup()

    def files(self):
        return self.pipeline.layout.state.read_bytes(), self.pipeline.layout.events.read_bytes()

    def attempt(self, operation, *args, **options):
        """Return the result or the refusal, which must have changed nothing."""
        before = self.files()
        try:
            result = operation(*args, **options)
        except SwamrError as error:
            assert self.files() == before
            return error
        if self.files() != before:
            self.check_what_was_written()
        return result

    def holder_of(self, task_id):
        task = self.pipeline.state().tasks.get(task_id)
        return task.lease.holder if task and task.lease and task.lease.expires_at > self.clock.now else None

    @rule(holder=holders)
    def claim(self, holder):
        held = {task_id: self.holder_of(task_id) for task_id in self.pipeline.state().tasks}
        foreseen, pick = self.pipeline.next(holder=holder), self.attempt(self.pipeline.next, claim=True, holder=holder)
        assert [task.id for task in pick.tasks] == [task.id for task in foreseen.tasks]
        if pick.task:
            assert held[pick.task.id] in (None, holder) and self.holder_of(pick.task.id) == holder
        else:
            assert pick.finished == all(task.status in FINISHED for task in self.pipeline.state().tasks.values())

    @rule(task_id=ids, status=statuses, holder=holders, force=st.booleans(), files=st.lists(ids, max_size=1))
    def update(self, task_id, status, holder, force, files):
        owner = self.holder_of(task_id)
        words = (task := self.pipeline.state().tasks.get(task_id)) and task.unheard
        result = self.attempt(self.pipeline.update, task_id, status, holder=holder, force=force, output_files=files)
        if owner not in (None, holder) and not force:
            assert isinstance(result, ConflictError)
        elif not isinstance(result, SwamrError) and not words:
            assert result.task.status == status or (status, result.task.status) == ("failed", "escalated")
        elif not isinstance(result, SwamrError) and not force:
            assert result.task.status != "completed" or task.status == "completed"

    @rule(task_id=ids, operation=st.sampled_from(["retry", "skip", "reopen", "approve"]))
    def steer(self, task_id, operation):
        self.attempt(getattr(self.pipeline, operation), task_id)

    @rule(task_id=ids, operation=st.sampled_from(["touch", "answer"]), word=st.sampled_from(["one", "two", ""]))
    def touch_or_answer(self, task_id, operation, word):
        self.attempt(getattr(self.pipeline, operation), task_id, word)

    @rule(task_id=ids, needs=st.lists(ids, max_size=2))
    def add(self, task_id, needs):
        self.attempt(self.pipeline.add, "Extra", id=task_id, depends_on=needs)

    @rule(seconds=st.sampled_from([60, 101]))
    def wait(self, seconds):
        self.clock.turn(seconds)

    @rule()
    def sync(self):
        difference = self.attempt(self.pipeline.sync).difference
        assert set(difference.ticked) <= self.ticked and not (difference.added or difference.changed)

    @rule(task_id=st.sampled_from("ABCD"))
    def tick(self, task_id):
        self.ticked.add(task_id)
        self.write_plan()
        self.sync()

    @rule()
    def run(self):
        build_run(self.context()).execute()
        self.check_what_was_written()
        self.check_that_no_work_is_lost()

    @precondition(lambda self: self.awaiting_approval())
    @rule(data=st.data(), verdict=st.sampled_from(["approve", "approve", "tick", "retry", "skip"]))
    def judge_finished_work(self, data, verdict):
        task_id = data.draw(st.sampled_from(self.awaiting_approval()))
        self.tick(task_id) if verdict == "tick" else self.steer(task_id, verdict)
        self.run()

    @rule()
    def clean(self):
        list(cleanup.clean(self.context(), print, force=False))
        self.check_that_no_work_is_lost()

    def awaiting_approval(self):
        return [
            task.id for task in self.pipeline.state().tasks.values() if task.blocked_on == "approval" and task.id != "E"
        ]

    def context(self):
        return Context(Pipeline(self.pipeline.layout.dir, clock=self.clock), Options(wait=False), lambda _: None)

    def check_that_no_work_is_lost(self):
        """Unlanded work is never deleted: each piece that an agent made is on the target or on a branch."""
        kept = self.project.git("log", "--branches", "--format=", "--name-only").split()
        assert {piece.name for piece in self.pieces.iterdir()} <= set(kept)
        # A task lands only its own pieces, whatever became of the work that it was stacked on.
        log = self.project.git(
            "log", "--grep=Swamr-Task", "--format=%x00%(trailers:key=Swamr-Task,valueonly)", "--name-only"
        )
        for task_id, *pieces in map(str.split, log.split("\0")[1:]):
            assert all(piece.startswith(f"piece-{task_id}-") for piece in pieces)

    def check_what_was_written(self):
        state = json.loads(self.files()[0])
        SCHEMA.validate(state)
        load_checked(self.pipeline.layout.state)
        tasks = state["tasks"].values()
        counts, attempts = Counter(task["status"] for task in tasks), sum(task["attempts"] for task in tasks)
        assert state["metrics"] == {
            "tasks_total": len(tasks),
            "tasks_completed": counts["completed"],
            "tasks_failed": counts["failed"] + counts["escalated"],
            "tasks_in_progress": sum(counts[status] for status in UNDER_WAY),
            "total_attempts": attempts,
            "avg_attempts_per_task": round(attempts / counts["completed"], 2) if counts["completed"] else 0,
        }
        offered = self.pipeline.next().task
        under_way = [task["id"] for task in tasks if task["status"] in UNDER_WAY]
        assert state["current_task"] == next(iter(under_way), offered and offered.id)
        for task in tasks:
            assert bool(task["completed_at"]) == (task["status"] == "completed")
            assert "lease" not in task or task["status"] in UNDER_WAY

    @invariant()
    def the_log_replays_to_the_state_by_legal_moves_in_dependency_order(self):
        tasks = self.pipeline.state().tasks
        status, starts = dict.fromkeys(tasks, "pending"), Counter()
        for event in self.pipeline.events():
            if event.source:
                assert event.source == status[event.task] and (event.event, event.source, event.status) in LEGAL
                status[event.task] = event.status
            if event.event == "start":
                # Only a run, which names its executor, may build on work that is queued or waits for approval.
                ready = (*FINISHED, "integrating", "blocked") if event.note else FINISHED
                assert all(status[need] in ready for need in tasks[event.task].depends_on)
                starts[event.task] += 1
        assert {id_: (task.status, task.attempts) for id_, task in tasks.items()} == {
            id_: (status[id_], starts[id_]) for id_ in tasks
        }


TestAnyOrder = AnyOrder.TestCase
TestAnyOrder.settings = settings(max_examples=15, stateful_step_count=40)
