"""A task's branch is its own, and is deleted only when its work has landed."""

import json
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import pytest
from sqlalchemy import Engine, event

import swamr
from swamr.landing.branches import Branches
from swamr.landing.project import Project
from swamr.landing.submit import submit_commit
from swamr.pipeline.store import Store
from swamr.runner import cleanup
from swamr.runner.dispatch import Dispatcher
from swamr.runner.loop import Loop
from tests.support import table
from tests.swarm.harness import ONE_FILE, independent, landed, prepare

APPROVAL = "[integration]\nrequire_approval = true\n"


def branches(project):
    return project.git("branch", "--format=%(refname:short)").split()


def owner_of(project, folder="swamr"):
    pipeline = swamr.Pipeline(project.path / folder)
    return Branches(Project(pipeline)), pipeline


@pytest.mark.slow
def test_a_ticked_task_keeps_its_unlanded_branch_and_can_still_land(project):
    project.init("# Plan\n\n- [ ] A1 Write it\n", APPROVAL, ONE_FILE).commit()
    project.swamr("run", code=1)
    (task_id,) = project.state["tasks"]
    branch = project.task(task_id)["branch"]
    project.write("plan.md", project.read("plan.md").replace("[ ]", "[x]"))
    assert f"its work has not landed and stays on {branch}" in project.swamr("sync").stdout
    assert f"Kept {branch}" in project.swamr("run").stderr
    assert "has not landed" in project.swamr("clean").stdout
    assert (branches(project), landed(project)) == (["main", branch], [])
    project.configure(agent=ONE_FILE)
    project.swamr("reopen", task_id)
    project.swamr("land", task_id)
    assert (branches(project), landed(project)) == (["main"], [task_id])


@pytest.mark.slow
def test_a_branch_stays_when_the_target_has_lost_its_commit(project):
    prepare(project, independent("A"), config=APPROVAL)
    project.swamr("run", code=1)
    owner, pipeline = owner_of(project)
    project.git("switch", "-qc", "side")
    project.git("merge", "-q", "--squash", "task/A")
    project.git("commit", "-qm", "A, on a branch that is not the target")
    with pipeline._edit() as transaction:
        task = transaction.state.task("A")
        transaction.landed_late(task, project.git("rev-parse", "HEAD"), "main", task.head)
    assert [each.fate for each in owner.delete(pipeline.state(), [task])] == ["unlanded"]
    project.git("branch", "-f", "main", "side")
    assert [each.fate for each in owner.delete(pipeline.state(), [task])] == ["deleted"]


@pytest.fixture
def two_projects(project):
    project.write("plan.md", table("T1 | Write it | -"))
    for name in ("one", "two"):
        swamr.Pipeline.init(project.path / "plan.md", project.path / name / "swamr")
        agent = json.dumps(["sh", "-c", f"echo $SWAMR_ATTEMPT > {name}.txt"])
        project.write(f"{name}/swamr/config.toml", f"[agent]\ncommand = {agent}\n{APPROVAL}")
    project.commit()
    return project


def test_projects_that_reserve_one_name_together_get_a_branch_each(two_projects, monkeypatch):
    owners = [owner_of(two_projects, f"{name}/swamr") for name in ("one", "two")]
    both_have_looked, tip = threading.Barrier(2), two_projects.git("rev-parse", "main")

    def reserve(owner, pipeline):
        looks, look = iter([both_have_looked.wait]), owner._repository.branches
        monkeypatch.setattr(owner._repository, "branches", lambda: (look(), next(looks, lambda: None)())[0])
        return owner.reserve(pipeline.state(), {"T1": tip})["T1"].branch

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(reserve, *zip(*owners, strict=True))) == ["task/T1", "task/T1-2"]


@pytest.mark.slow
@pytest.mark.parametrize("maker", ["another project", "the user", "a fetch"])
def test_a_task_does_not_reuse_a_branch_that_another_has_made_under_its_name(two_projects, maker):
    project = two_projects
    project.swamr("run", "--dir", "one/swamr", code=1)
    project.git("branch", "-D", "task/T1")
    if maker == "the user":
        project.git("branch", "task/T1", project.git("commit-tree", "main^{tree}", "-p", "main", "-m", "Mine"))
    elif maker == "a fetch":
        project.git("branch", "theirs", project.git("commit-tree", "main^{tree}", "-p", "main", "-m", "Theirs"))
        project.git("fetch", "-q", ".", "theirs:task/T1")
    else:
        project.swamr("run", "--dir", "two/swamr", code=1)
    theirs = project.git("rev-parse", "task/T1")
    project.swamr("retry", "T1", "--dir", "one/swamr")
    project.swamr("run", "--dir", "one/swamr", code=1)
    project.swamr("approve", "T1", "--dir", "one/swamr")
    project.swamr("run", "--dir", "one/swamr")
    project.swamr("clean", "--force", "--dir", "one/swamr")
    assert project.git("show", "--name-only", "--format=") == "one/one.txt"
    assert project.git("rev-parse", "task/T1") == theirs


@pytest.mark.slow
def test_a_task_keeps_its_branch_when_git_has_expired_the_reflog(project):
    prepare(project, independent("A"), "touch piece-$SWAMR_ATTEMPT", APPROVAL)
    project.swamr("run", code=1)
    project.git("reflog", "expire", "--expire=now", "--all")
    project.swamr("retry", "A")
    project.swamr("run", code=1)
    assert project.swamr("diff", "A", "--name-only").stdout.split() == ["piece-1", "piece-2"]


def test_only_a_projects_own_unused_reservations_are_deleted(two_projects):
    project, tip = two_projects, two_projects.git("rev-parse", "main")
    project.git("branch", "task/mine")
    for name in ("one", "two"):
        owner, pipeline = owner_of(project, f"{name}/swamr")
        owner.reserve(pipeline.state(), {"T1": tip})
    owner.delete_unused(pipeline.state())
    assert branches(project) == ["main", "task/T1", "task/mine"]


def commit_on(project, branch, name):
    project.git("switch", "-q", *([] if branch in branches(project) else ["-c"]), branch)
    project.write(name, name)
    project.git("add", name)
    project.git("commit", "-qm", name)
    project.git("switch", "-q", "main")
    return project.git("rev-parse", branch)


def test_a_reservation_that_is_the_last_copy_of_a_submitted_commit_is_kept(project):
    prepare(project, independent("A"))
    work, (owner, pipeline) = commit_on(project, "mine", "work.txt"), owner_of(project)
    owner.reserve(pipeline.state(), {"A": work})
    project.git("branch", "-D", "mine")
    project.swamr("clean")
    assert project.git("rev-parse", "task/A") == work


def test_submitting_another_branch_keeps_what_a_person_committed_on_the_tasks_own(project):
    prepare(project, independent("A"), config='[qa]\ncommands = ["test -e second.txt"]')
    commit_on(project, "first", "first.txt")
    project.swamr("land", "A", "--branch", "first", code=1)
    by_hand = commit_on(project, "task/A", "fix.txt")
    commit_on(project, "second", "second.txt")
    project.swamr("land", "A", "--branch", "second")
    assert project.git("rev-parse", "task/A") == by_hand


@pytest.mark.parametrize(("rebased", "fate"), [(True, "deleted"), (False, "unlanded")])
def test_only_its_trailer_proves_that_a_rewritten_target_still_has_a_task(project, rebased, fate):
    prepare(project, independent("A"), config=APPROVAL)
    project.swamr("run", code=1)
    head = project.task("A")["head"]
    project.swamr("approve", "A")
    with mock.patch.object(Loop, "_delete_landed_branches"):
        assert swamr.run(folder=project.path / "swamr").ok
    project.write("A.txt", "Something else")
    project.git("commit", "-q", "--amend", "--no-edit" if rebased else "--message=Mine", "A.txt")
    owner, pipeline = owner_of(project)
    assert [each[2:] for each in owner.delete(pipeline.state(), [pipeline.show("A")])] == [(head, fate)]


def test_a_task_that_landed_before_there_were_reservations_does_not_own_a_later_branch(project):
    prepare(project, independent("A"))
    project.swamr("run")
    state = project.state
    del state["tasks"]["A"]["reservation"]
    project.write("swamr/state.json", json.dumps(state))
    mine = commit_on(project, "task/A", "mine.txt")
    project.swamr("clean", "--force")
    assert project.git("rev-parse", "task/A") == mine


@pytest.mark.slow
@pytest.mark.parametrize("remade", [False, True])
def test_a_child_waits_when_its_parents_branch_is_gone_or_anothers(project, remade):
    wish = {"mode": "auto", "writeScopes": [{"childId": name, "paths": [name]} for name in "ab"]}
    project.write("tasks.json", json.dumps([{"id": "P", "task": "Build it", "delegation": wish}]))
    children = json.dumps({"children": [{"id": name, "task": name} for name in "ab"]})
    agent = f"""
        if [ $SWAMR_TASK_ID != P ]; then test -e "$SWAMR_DIR/go" && touch ${{SWAMR_TASK_ID#P/}}
        elif [ $SWAMR_ATTEMPT = 1 ]; then echo '{children}' > "$SWAMR_AGENT_DIR/result.json"
        else touch joined; fi
    """
    project.configure("max_children = 2\n[run]\nmax_attempts = 1", agent)
    project.commit()
    project.swamr("run", "tasks.json", code=1)
    project.git("branch", "-D", "task/P")
    mine = commit_on(project, "task/P" if remade else "mine", "mine.txt")
    project.write("swamr/go", "")
    project.swamr("retry", "P/a")
    assert "P/a is a part of P, whose branch is gone" in project.swamr("run", code=1).stdout
    for child in ("P/a", "P/b"):
        project.swamr("skip", child)
    project.swamr("run")
    assert (landed(project), project.git("rev-parse", "task/P" if remade else "mine")) == (["P"], mine)


def test_a_task_that_is_skipped_between_the_decision_and_the_claim_does_not_start(project, monkeypatch):
    prepare(project, {"A": [], "B": ["A"]})
    decide = Dispatcher.decide

    def decide_and_skip(*args):
        decisions = decide(*args)
        swamr.Pipeline(project.path / "swamr").skip("A")
        return decisions

    monkeypatch.setattr(Dispatcher, "decide", decide_and_skip)
    assert swamr.run(folder=project.path / "swamr").ok
    assert (project.task("A")["attempts"], landed(project), branches(project)) == (0, ["B"], ["main"])


def test_neither_git_nor_a_database_is_called_under_the_lock(project, monkeypatch):
    prepare(project, {"A": [], "B": ["A"], "C": [], "D": []}, files={"A": "A.txt", "B": "B.txt"})
    project.swamr("board", "post", "general", "Hello", "--as", "scout")
    project.swamr("update", "C", "--status", "completed", "--output-file", "plan.md")
    project.swamr("add", "After C", "--id", "E", "--depends-on", "C")
    project.git("switch", "-qc", "mine")
    project.write("D.txt", "D")
    project.git("add", "D.txt")
    project.git("commit", "-qm", "D")
    project.git("switch", "-q", "main")
    holders, calls, lock, connect = set(), [], Store._lock, sqlite3.connect

    @contextmanager
    def watched_lock(store):
        with lock(store):
            holders.add(threading.get_ident())
            try:
                yield
            finally:
                holders.remove(threading.get_ident())

    def note(kind):
        calls.append((kind, threading.get_ident() in holders))

    def watched_connect(*args, **options):
        connection = connect(*args, **options)
        connection.set_trace_callback(lambda _: note("history"))
        return connection

    class WatchedPopen(subprocess.Popen):
        def __init__(self, *args, **options):
            note("process")
            super().__init__(*args, **options)

    def on_board_query(*_):
        note("board")

    monkeypatch.setattr(Store, "_lock", watched_lock)
    monkeypatch.setattr(sqlite3, "connect", watched_connect)
    monkeypatch.setattr(subprocess, "Popen", WatchedPopen)
    event.listen(Engine, "before_cursor_execute", on_board_query)
    try:
        submit_commit(Project(swamr.Pipeline(project.path / "swamr")), "D", "mine", None, None)
        assert swamr.run(folder=project.path / "swamr").ok
        assert list(cleanup.clean(Project(swamr.Pipeline(project.path / "swamr")), print, force=True))
    finally:
        event.remove(Engine, "before_cursor_execute", on_board_query)
    assert set(calls) == {("process", False), ("history", False), ("board", False)}


def test_a_run_that_ends_in_an_exception_says_so_to_notify(project, tmp_path, monkeypatch):
    notify = json.dumps(["sh", "-c", f'echo "$SWAMR_EVENT: $SWAMR_MESSAGE" >> {tmp_path}/heard'])
    prepare(project, independent("A"), config=f"[run]\nnotify = {notify}")

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Dispatcher, "claim", full_disk)
    with pytest.raises(OSError, match="No space"):
        swamr.run(folder=project.path / "swamr")
    heard = (tmp_path / "heard").read_text()
    assert heard == "run_ended: The run ended with an error: [Errno 28] No space left on device\n"


@pytest.mark.parametrize("asked", ["backend-architect", "@Backend_Architect", "backend architect"])
def test_a_role_is_found_however_it_is_spelled(project, asked):
    project.init(table("A | Style it | Designer", "B | Serve it | Backend Architect", columns="ID | Task | Agent"))
    project.swamr("update", "A", "--status", "skipped")
    assert project.json("next", "--agent", asked)["task"]["id"] == "B"
