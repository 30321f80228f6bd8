import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swamr.errors import SwamrError
from swamr.files import locked
from swamr.landing.branches import free_name
from swamr.workspace.repository import Repository
from tests.support import wait_for


def test_a_repository_is_found_from_a_folder_inside_it(site, tmp_path):
    assert Repository.discover(site.path / "swamr").root == site.path
    assert Repository.discover(tmp_path) is None


def test_a_repository_with_no_commit_is_refused(project):
    project.git("init")
    with pytest.raises(SwamrError, match="no commit on main"):
        Repository.discover(project.path).check()


def test_a_repository_with_no_identity_is_refused(site):
    site.repository.check()
    (Path.home() / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    with pytest.raises(SwamrError, match=r"git config user\.name"):
        site.repository.check()


def wrap_git(folder, monkeypatch, line):
    (folder / "git").write_text(f'#!/bin/sh\n{line}\nexec {shutil.which("git")} "$@"\n')
    (folder / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def test_an_old_git_is_refused(site, tmp_path, monkeypatch):
    wrap_git(tmp_path, monkeypatch, 'case "$*" in *version) echo git version 2.34.1; exit;; esac')
    with pytest.raises(SwamrError, match=r"2\.34\.1 is too old"):
        Repository.discover(site.path).check()


def test_a_landing_outlives_its_killed_runner_and_the_next_one_waits_for_it(site, tmp_path, monkeypatch):
    head = site.candidate("A").head
    pause = f"touch {tmp_path}/begun; while [ ! -e {tmp_path}/go ]; do sleep 0.02; done"
    wrap_git(tmp_path, monkeypatch, f'case "$*" in *read-tree*) {pause};; esac')
    script = f"""if True:
        from pathlib import Path
        from swamr.files import locked
        from swamr.landing.queue import Candidate, MergeQueue, Repository
        with locked(Path("{tmp_path}/hold")) as hold:
            repository = Repository.discover(Path.cwd(), lock_fd=hold)
            queue = MergeQueue(repository, None)
            list(queue.land("main", [Candidate("A", "1", "", "", "{head}")]))
    """
    with subprocess.Popen([sys.executable, "-c", script], cwd=site.path) as runner:
        wait_for((tmp_path / "begun").exists)
        runner.kill()
    try:
        with pytest.raises(BlockingIOError), locked(tmp_path / "hold", wait=False):
            pass
    finally:
        (tmp_path / "go").touch()
    with locked(tmp_path / "hold"):
        assert (site.landed(), site.project.read("A.txt"), site.git("status", "--porcelain")) == (["A"], "A\n", "")


def test_only_locks_that_no_living_git_can_hold_are_cleared(site):
    site.sh("touch -t 200101010000 .git/packed-refs.lock; touch .git/index.lock .git/refs/heads/main.lock")
    site.repository.clear_stale_locks()
    assert {lock.name for lock in (site.path / ".git").rglob("*.lock")} == {"index.lock", "main.lock"}


@pytest.mark.parametrize("text", ["--all", "--output=x", "", "main..main", "^main", "main:shared.txt", "@{9}", "mian"])
def test_text_that_names_no_commit_is_refused(site, text):
    with pytest.raises(SwamrError, match="no branch or commit"):
        site.repository.resolve(text)


def test_a_tip_is_found_packed_or_loose_and_only_for_a_branch(site):
    commit = site.git("rev-parse", "HEAD")
    site.sh("git branch packed; git tag v1; git pack-refs --all; git branch loose/x; git reset -q HEAD")
    names = ["packed", "loose/x", "loose", "v1", "main~0", "../../ORIG_HEAD"]
    assert [site.repository.tip(name) for name in names] == [commit, commit, None, None, None, None]


@pytest.mark.parametrize(
    ("taken", "name"),
    [
        ([], "task/A"),
        (["task/A", "task/A-2"], "task/A-3"),
        (["task/a"], "task/A-2"),
        (["task/A/mine"], "task/A-2"),
        (["task"], "task-A"),
        (["task", "task-A/x"], "task-A-2"),
    ],
)
def test_a_task_never_takes_over_a_branch(taken, name):
    assert free_name("A", taken) == name


@settings(max_examples=60)
@given(st.text("a./@{}~^:?*[\\ -é\n", max_size=6) | st.sampled_from(["a.lock", "a.lock.lock", "a..lock", "x" * 500]))
def test_any_id_gives_a_valid_branch(task_id):
    subprocess.run(["git", "check-ref-format", f"refs/heads/{free_name(task_id, [])}"], check=True)


def test_reported_files_are_absent_until_they_are_on_the_branch(site):
    site.sh("mkdir src; echo a > src/a.py; echo edit >> shared.txt; echo x > x.log; rm swamr/state.json")
    missing = ["./src/a.py", "src/", str(site.path / "shared.txt"), "swamr/state.json"]
    paths = [*missing, ".gitignore", "x.log", "never-made", "../outside", "*"]
    assert site.repository.not_committed_to("main", paths) == missing
    site.sh("git switch -qc mine; git add -A; git commit -qm Mine")
    assert (site.repository.not_committed_to("main", paths), site.repository.not_committed_to("mine", paths)) == (
        missing,
        [],
    )


def test_only_branches_that_are_as_expected_and_unused_are_deleted(site):
    heads = {f"task/{task}": site.candidate(task).head for task in "ABC"}
    site.attempt("echo more > more.txt", "B")
    site.git("switch", "task/C")
    assert site.repository.delete_branches({**heads, "task/gone": heads["task/A"]}) == ["task/A"]
    assert site.repository.branches() == {"main", "task/B", "task/C"}


def test_committing_one_file_leaves_the_users_index_and_edits(site):
    site.sh("echo staged > new.txt; git add new.txt; echo edit >> shared.txt; echo '[]' > swamr/state.json")
    assert site.repository.commit_file("main", "swamr/state.json", "Record the run") == site.git("rev-parse", "main")
    assert site.repository.changed("main~", "main") == ["swamr/state.json"]
    assert site.git("status", "--porcelain") == "A  new.txt\n M shared.txt"
    assert site.repository.commit_file("main", site.path / "swamr/state.json", "Again") is None
    assert site.repository.read("main", "swamr/state.json") == "[]\n"
    assert site.repository.read("main", "missing") is None
