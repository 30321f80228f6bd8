"""Nothing is handed out that beads or Task Master would hold back, and `sync` follows cancellations."""

import json
from datetime import UTC, datetime

import pytest

from swamr import Pipeline
from swamr.plan import width, write_back
from tests.plan.reading import needs, read, tasks, warnings
from tests.support import table


def issue(name, *links, **fields):
    dependencies = [dict(zip(("type", "depends_on_id", "metadata"), link.split(), strict=False)) for link in links]
    record = {"id": name, "title": name, "status": "open", "issue_type": "task", "dependencies": dependencies}
    return json.dumps(record | fields) + "\n"


def master(*records):
    return json.dumps({"master": {"tasks": [{"title": "Work", "dependencies": [], **each} for each in records]}})


class Tracked:
    def __init__(self, folder, text):
        self.path, self.now = folder / "plan", datetime(2030, 1, 1, tzinfo=UTC)
        self.path.write_text(text)
        self.pipeline = Pipeline(Pipeline.init(self.path, folder / "swamr").layout.dir, clock=lambda: self.now)

    def ready(self):
        return [task.id for task in self.pipeline.next(limit=99).tasks]

    def sync(self, text=None):
        self.path.write_text(text or self.path.read_text())
        return self.pipeline.sync().difference.lines()


@pytest.mark.parametrize(
    "fields",
    [
        *({"status": status} for status in ("deferred", "blocked", "hooked", "in_progress", "awaiting_legal")),
        *({"issue_type": kind} for kind in ("gate", "molecule", "message")),
        *({flag: True} for flag in ("pinned", "is_template", "ephemeral")),
        {"defer_until": "2099-01-01T00:00:00.123456789-08:00"},
        {"defer_until": "some day"},
    ],
    ids=str,
)
def test_beads_holds_back_an_issue_and_so_what_it_blocks(tmp_path, fields):
    project = Tracked(tmp_path, issue("a", **fields) + issue("b", "blocks a") + issue("c"))
    assert (project.ready(), project.pipeline.show("a").blocked_on) == (["c"], "held")
    assert project.sync(issue("a") + issue("b", "blocks a") + issue("c")) == ["no longer held back: a"]
    assert project.ready() == ["a", "c"]


def test_what_is_not_work_is_skipped_with_a_note():
    text = issue("pin", status="pinned") + issue("a", "blocks pin") + issue("mail", issue_type="message")
    assert [task.status for task in read(text).tasks] == ["skipped", "pending", "skipped"]
    assert "plan.md:3: note: mail is skipped: it is of the type message" in warnings(text)


@pytest.mark.parametrize(
    "epic",
    [
        issue("epic", status="deferred"),
        issue("epic", status="blocked"),
        issue("epic", defer_until="2099-01-01T00:00:00Z"),
        issue("epic", "blocks first"),
        issue("epic", "conditional-blocks first"),
    ],
)
def test_all_under_a_held_or_waiting_epic_waits(tmp_path, epic):
    below = issue("leaf", "parent-child story") + issue("story", "parent-child epic")
    assert Tracked(tmp_path, below + epic + issue("first")).ready() == ["first"]


def test_an_epic_that_is_claimed_closed_or_blocked_by_its_own_children_frees_them(tmp_path):
    text = issue("e1", status="in_progress") + issue("e2", "blocks e1", status="closed")
    text += issue("e3", "blocks c", "blocks d") + issue("a", "parent-child e1") + issue("b", "parent-child e2")
    text += issue("c", "parent-child e3") + issue("d", parent="e3")
    assert Tracked(tmp_path, text).ready() == ["a", "b", "c", "d"]


def test_waits_for_and_conditional_blocks(tmp_path):
    def text(**first):
        links = issue("all", "waits-for spawner") + issue("any", 'waits-for spawner {"gate":"any-children"}')
        children = issue("a", "parent-child spawner", **first) + issue("b", "parent-child spawner")
        return links + issue("rescue", "conditional-blocks a") + issue("spawner", status="closed") + children

    project = Tracked(tmp_path, text())
    assert project.ready() == ["a", "b"]
    project.sync(text(status="closed", close_reason="Done"))
    assert project.ready() == ["any", "b"]
    project.sync(text(status="closed", close_reason="The build FAILED"))
    assert project.ready() == ["any", "rescue", "b"]


def test_a_deferral_ends_with_its_date_and_retry_overrides_a_hold(tmp_path):
    text = issue("dated", defer_until="2099-01-01T00:00:00Z") + issue("past", defer_until="2001-01-01T00:00:00Z")
    project = Tracked(tmp_path, text + issue("iced", status="deferred"))
    project.pipeline.retry("iced")
    assert (project.sync(), project.ready()) == ([], ["past", "iced"])
    project.now = datetime(2099, 1, 2, tzinfo=UTC)
    assert project.sync() == ["no longer held back: dated"]


def test_a_hold_that_comes_too_late_is_reported_and_applied_once_it_can_be(tmp_path):
    project = Tracked(tmp_path, issue("a") + issue("b"))
    project.pipeline.update("a", "in_progress")
    [line] = project.sync(issue("a", status="deferred") + issue("b"))
    assert line.startswith("a is not held back, as it is in_progress here")
    project.pipeline.update("a", "failed")
    assert (project.sync(), project.ready()) == (["held back: a"], ["b"])


def test_a_list_that_only_looks_like_a_tracker_keeps_its_own_words():
    listed = [{"id": "a", "task": "x", "status": "todo", "created_at": "2025"}]
    assert not tasks(json.dumps(listed))["a"].held
    assert not tasks('[{"id": "a", "task": "x", "status": "blocked"}]')["a"].held
    assert tasks('[{"id": "a", "task": "x", "status": "Deferred"}]')["a"].held


def test_task_master_holds_back_by_status(project):
    statuses = ["deferred", "review", "blocked", "in-progress", "pending"]
    project.write("tasks.json", master(*({"id": at, "status": status} for at, status in enumerate(statuses, 1))))
    assert '2: it has the status "review" in Task Master' in project.swamr("init", "tasks.json").stdout
    assert project.swamr("next", "--limit", "9", "--quiet").stdout.split() == ["4", "5"]


def test_subtasks_that_are_not_to_be_done_are_no_steps():
    steps = [
        {"id": at, "title": status, "status": status} for at, status in enumerate(["done", "cancelled", "pending"])
    ]
    body = tasks(master({"id": 1, "subtasks": steps}))["1"].body
    assert body == "Steps:\n- [x] done\n- [ ] pending\n\nDo not do these steps:\n- cancelled (cancelled)"


def test_a_task_waits_for_the_tasks_that_its_open_subtasks_need():
    def task(name, *wanted, **fields):
        return {"id": name, "subtasks": [{"id": 1, "dependencies": list(wanted), **fields}, {"id": 2}]}

    text = master(task(1, "2.1", 2, "3.1"), task(2), task(3, "1.2", status="done"), task(4, 3.2, "9.9"))
    assert needs(text) == {"1": ["2"], "2": [], "3": [], "4": ["3"]}
    assert "a subtask of 4 depends on '9.9', which is not in the plan" in warnings(text)
    mutual = master(task(1, "2.2"), task(2, "1.2"))
    assert needs(mutual) == {"1": [], "2": ["1"]} and "1 does not wait for 2" in warnings(mutual)


@pytest.mark.parametrize("priorities", [[1, 2, 1], ["low", "high", "medium"]])
def test_priorities_that_repeat_or_are_words_are_no_sequence(priorities):
    features = [{"id": f"F{n}", "description": "x", "priority": p, "passes": False} for n, p in enumerate(priorities)]
    assert needs(json.dumps({"features": features})) == {"F0": [], "F1": ["F0"], "F2": ["F1"]}


def test_a_list_with_done_flags_is_in_order_and_is_ticked():
    text = json.dumps([{"description": name, "complete": False} for name in "abc"])
    assert width(read(text)) == 1
    assert [task["complete"] for task in json.loads(write_back(text, "list.json", ["b"]))] == [False, True, False]


@pytest.mark.parametrize("row", ["~~A~~ | ~~Do it~~ | —", "C | Other | —"], ids=["struck-out", "removed"])
def test_work_that_only_waits_to_land_is_cancelled_and_keeps_its_branch(project, row):
    project.commit()
    plan = table("A | Do it | —", "B | Stay | A")
    project.init(plan, "[integration]\nrequire_approval = true", agent="echo x > $SWAMR_TASK_ID.txt")
    project.swamr("run", code=None)
    project.swamr("approve", "A")
    project.write("plan.md", table(row, "B | Stay | —"))
    assert "cancelled: A" in project.swamr("sync").stdout
    assert project.task("A")["status"] == "skipped"
    assert project.git("show", f"{project.task('A')['branch']}:A.txt") == "x"


def test_sync_says_when_it_does_not_apply_a_cancellation(tmp_path):
    project = Tracked(tmp_path, table("A | Parse | —", "B | Print | —", "C | Pack | —"))
    project.pipeline.update("A", "in_progress")
    project.pipeline.update("B", "completed")
    running, finished = project.sync(table("~~A~~ | ~~Parse~~ | —", "~~B~~ | ~~Print~~ | —", "C | Pack | —"))
    assert running.endswith("carries on and may land; `swamr skip A` stops it") and "already completed" in finished
    project.pipeline.update("A", "failed")
    assert project.sync() == ["cancelled: A"]
