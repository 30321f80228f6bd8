"""Finding the plan in a folder, and a Backlog.md folder as one plan."""

import os
import pty
import subprocess
from pathlib import Path

import pytest

from swamr import Pipeline, SwamrError
from swamr.layout import Layout
from swamr.pipeline.plan_search import WhichPlanError, find_plan
from tests.support import BIN

LIST = "- [ ] Parse\n"


@pytest.fixture
def here(project, monkeypatch):
    monkeypatch.chdir(project.path)
    return project


@pytest.mark.parametrize(
    ("plan", "beside"),
    [
        ("specs/001-login/tasks.md", ["specs/001-login/plan.md", "specs/001-login/spec.md"]),
        (".kiro/specs/login/tasks.md", [".kiro/specs/login/design.md", ".kiro/steering/tech.md"]),
        ("openspec/changes/login/tasks.md", ["openspec/changes/archive/old/tasks.md", "openspec/project.md"]),
        (".taskmaster/tasks/tasks.json", [".taskmaster/config.json"]),
        (".beads/issues.jsonl", [".beads/metadata.json", ".beads/interactions.jsonl"]),
        (".planning/ROADMAP.md", [".planning/STATE.md", ".planning/phases/01-base/01-01-PLAN.md"]),
        (".cursor/plans/login_1a2b.plan.md", []),
        ("docs/plans/2025-01-01-login.md", ["docs/plans/README.md"]),
        ("_bmad-output/planning-artifacts/epics.md", ["_bmad-output/planning-artifacts/prd.md"]),
        (".agent/plans/001-login.md", []),
        ("IMPLEMENTATION_PLAN.md", ["NOTES.md"]),
    ],
)
def test_a_plan_is_found_from_each_folder_above_it_and_offered_when_none_is_named(here, plan, beside):
    for name in (plan, *beside):
        here.write(name, LIST)
    assert {find_plan(Layout.at(), folder) for folder in Path(plan).parents} == {Path(plan)}
    with pytest.raises(WhichPlanError) as caught:
        find_plan(Layout.at(), None)
    assert caught.value.plans == [Path(plan)]


@pytest.mark.slow
def test_with_several_plans_or_none_nothing_is_guessed(here):
    for name in ("specs/a b/tasks.md", "specs/c/tasks.md", "empty/picture.png", "empty/AGENTS.md", "one/anything.md"):
        here.write(name, LIST)
    assert "  swamr init 'specs/a b/tasks.md'" in here.swamr("init", code=2).stderr
    assert "  swamr check specs/c/tasks.md" in here.swamr("check", "specs", code=2).stderr
    assert "found no plan in the folder empty" in here.swamr("init", "empty", code=2).stderr
    assert not (here.path / "swamr").exists()
    assert "The plan in one is one/anything.md" in here.swamr("init", "one").stderr
    assert here.state["plan"]["path"] == "one/anything.md"


@pytest.mark.parametrize(("typed", "code"), [(b"1\n", 0), (b"\n", 2)])
def test_on_a_terminal_init_asks(here, typed, code):
    here.write("specs/a/tasks.md", LIST)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    done = subprocess.run([BIN / "swamr", "init"], stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, check=False)
    assert (done.returncode, (here.path / "swamr/state.json").exists()) == (code, not code)
    assert b"1. specs/a/tasks.md" in os.read(keyboard, 4096)
    os.close(keyboard)
    os.close(terminal)


def task(project, number, status="To Do", needs="", more="", folder="tasks"):
    front = f"id: TASK-{number}\ntitle: Work {number}\nstatus: {status}\ndependencies: [{needs}]\n{more}"
    return project.write(f"backlog/{folder}/task-{number} - Work.md", f"---\n{front}---\n\nAbout {number}.\n")


@pytest.fixture
def backlog(here):
    done = task(here, 1, "Done", folder="completed")
    done.rename(done.with_suffix(".MD"))
    task(here, 2, needs="task-1")
    task(here, 10, "'In Progress'", needs="TASK-2")
    child = task(here, "10.1", more="parent_task_id: task-10\nreporter: @ann\nassignee:\n  - @bo\n", needs="task-2")
    child.write_bytes(child.read_bytes().replace(b"\n", b"\r"))
    task(here, 11, "Blocked")
    task(here, 12, folder="drafts")
    task(here, 13, folder="archive/tasks")
    here.write("backlog/tasks/readme.md", "# About these\n- [ ] Not work\n")
    return here


@pytest.mark.parametrize("given", ["backlog", "backlog/tasks", "."])
def test_a_backlog_folder_is_one_plan(backlog, given):
    loaded = Pipeline(Layout.at().dir).load(given)
    assert {name: (task["status"], task["depends_on"]) for name, task in backlog.state["tasks"].items()} == {
        "TASK-1": ("completed", []),
        "TASK-2": ("pending", ["TASK-1"]),
        "TASK-10": ("pending", ["TASK-2", "TASK-10.1"]),
        "TASK-10.1": ("pending", ["TASK-2"]),
        "TASK-11": ("blocked", []),
    }
    assert str(*loaded.plan.diagnostics).startswith("backlog/tasks/readme.md:1: note: this file is left out")


def test_a_backlog_folder_is_watched_merged_and_ticked(backlog):
    pipeline = Pipeline.init("backlog")
    assert pipeline.next().task.plan == "backlog/tasks/task-2 - Work.md"
    path = backlog.path / "backlog/tasks/task-2 - Work.md"
    path.write_bytes(before := b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    pipeline.update("TASK-2", "completed")
    assert pipeline.sync(write_back=True).written_back == ["TASK-2"]
    assert path.read_bytes() == before.replace(b"To Do", b"Done")
    assert (pipeline.warnings(), pipeline.sync().difference.lines()) == ([], [])
    path.rename(backlog.path / "backlog/completed" / path.name)
    task(backlog, 11, "Done")
    task(backlog, 14, needs="task-99")
    (backlog.path / "backlog/tasks/task-10.1 - Work.md").unlink()
    assert "backlog has changed" in pipeline.warnings()[0]
    loaded = pipeline.sync()
    difference = loaded.difference
    assert (difference.added, difference.ticked, difference.removed) == (["TASK-14"], ["TASK-11"], ["TASK-10.1"])
    assert "backlog/tasks/task-14 - Work.md:5: warning: TASK-14 depends on task-99" in str(loaded.plan.diagnostics[-1])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("task-2 - Work.md", "Emptied by mistake", "task-2 - Work.md:1: this is no Backlog.md task"),
        ("task-3.md", "---\nid: task-2\ntitle: x\nstatus: To Do\ndependencies: []\n---\n", "duplicate id task-2"),
        ("task-2 - Work.md", "---\nid: TASK-2\ntitle: x\nstatus: To Do\ndependencies: [task-10]\n---\n", "cycle"),
    ],
)
def test_a_broken_backlog_file_changes_nothing(backlog, name, text, message):
    pipeline = Pipeline.init("backlog")
    before = backlog.state
    backlog.write(f"backlog/tasks/{name}", text)
    with pytest.raises(SwamrError, match=message):
        pipeline.sync()
    assert backlog.state == before


@pytest.mark.slow
def test_a_run_does_a_backlog_and_names_each_tasks_own_file(backlog):
    backlog.commit()
    assert "tasks: 5" in backlog.swamr("check", "backlog").stdout
    backlog.swamr("init", "backlog")
    backlog.configure("[plan]\nwrite_back = true", agent='cat > "$SWAMR_TASK_ID.txt"')
    backlog.swamr("run", "--only", "TASK-2")
    assert "backlog/tasks/task-2 - Work.md" in backlog.read("TASK-2.txt")
    assert "status: Done" in backlog.read("backlog/tasks/task-2 - Work.md")
