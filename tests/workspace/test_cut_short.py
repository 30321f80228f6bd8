"""Landings that fail or are killed while git writes the user's files."""

import os
import signal
import subprocess
import sys
from itertools import count

import pytest

from swamr.landing.queue import Candidate
from tests.support import ROOT, wait_for

OLD = """
    seq 3000 > big; echo a > gone; echo r > renamed; echo t > tool; echo f > to-folder; ln -s big link
    mkdir to-file to-link; echo x > to-file/x; echo big > to-link/big; echo c > crlf; echo old > y.dat; echo z > z
    printf '*.dat filter=stop\\ncrlf eol=crlf\\n' > .gitattributes
"""
NEW = """
    seq 9000 > big; rm gone; mv renamed 'r é*'; chmod +x tool; rm to-folder
    mkdir -p to-folder/in; echo i > to-folder/in/i
    ln -sf gone link; rm -r to-file to-link; echo f > to-file; ln -s . to-link; seq 3000 > crlf; echo n > added
    echo new > y.dat; echo zz >> z
"""
# Lands a commit in a process that kills itself before its Nth durable step. Given `undo`, it undoes one.
LAND = """
import os, sys
from pathlib import Path
from swamr.landing.queue import Candidate, MergeQueue
from swamr.workspace.repository import Repository
from tests.swarm.stopper import stop_at
repository = Repository.discover(Path.cwd())
stop_at(int(sys.argv[1]))
if sys.argv[2] == "undo":
    repository.undo_unfinished_moves()
else:
    list(MergeQueue(repository, None).land("main", [Candidate("A", "attempt-A", "Do A", "", sys.argv[2])]))
"""


class Torn:
    """A task that changes files in every way. `y.dat` has a filter, which runs the script that `at_filter` sets."""

    def __init__(self, site, tmp_path):
        self.site, self.sh, self.tmp, self.path = site, site.sh, tmp_path, site.path
        self.at_filter("")
        site.git("config", "filter.stop.smudge", f". {tmp_path}/filter; tr a-z A-Z")
        site.git("config", "filter.stop.clean", "tr A-Z a-z")
        site.git("config", "filter.stop.required", "true")
        site.sh(f"{OLD}\ngit add -A; git commit -qm Old; git switch -qc work\n{NEW}\ngit add -A; git commit -qm New")
        self.candidate = Candidate("A", "attempt-A", "Do A", "", site.git("rev-parse", "HEAD"))
        site.git("switch", "main")

    def at_filter(self, script):
        (self.tmp / "filter").write_text(script)

    def files(self):
        """All that lies in the checkout, and what the index holds."""
        found = {"index": self.sh("git ls-files -s -t", self.path)}
        for folder, folders, names in os.walk(self.path):
            folders[:] = [name for name in folders if name != ".git"]
            for path in (self.path / folder / name for name in (*folders, *names) if name != ".git"):
                content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
                found[str(path.relative_to(self.path))] = path.lstat().st_mode, content
        return found

    def run(self, what, step=0):
        """Return whether the process was killed."""
        command = ["-c", LAND, str(step), what]
        env = {**os.environ, "STEPS": str(self.tmp / "steps"), "PYTHONPATH": str(ROOT)}
        code = subprocess.run([sys.executable, *command], cwd=self.site.path, env=env, check=False).returncode
        assert code in (0, -signal.SIGKILL)
        return bool(code)

    def kill(self, monkeypatch, after_files=False):
        """Kill the gits of a landing at the filter or before the branch moves, with nobody left to undo anything."""
        shell = "$(cut -d' ' -f4 /proc/$PPID/stat)"
        transaction = f"$(cat {self.tmp}/transaction)"
        self.at_filter(f"kill -9 {transaction} {shell} {'' if after_files else '$PPID; exit'}")
        start = subprocess.Popen

        def noting(command, **options):
            process = start(command, **options)
            if "update-ref" in command:
                (self.tmp / "transaction").write_text(str(process.pid))
            return process

        def die(*args):
            raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(subprocess, "Popen", noting)
            patch.setattr("swamr.workspace.git.Git._failure", die)
            self.site.land(self.candidate)
        if after_files:
            wait_for(lambda: "added" in self.sh("git ls-files", self.path))
        self.at_filter("")

    def undo(self):
        self.site.restart()
        return "\n".join(self.site.repository.undo_unfinished_moves())

    def litter(self):
        return sorted(path.name for kind in ("*.lock", "swamr*") for path in (self.site.path / ".git").rglob(kind))

    def assert_lands(self):
        assert self.site.land(self.candidate)["A"].kind == "landed"
        assert (self.site.landed(), self.litter()) == (["A"], [])


@pytest.fixture
def torn(site, tmp_path_factory):
    if not os.path.exists("/proc/self/stat"):  # noqa: PTH110
        pytest.skip("the filter finds the processes to kill in /proc")
    return Torn(site, tmp_path_factory.mktemp("torn"))


@pytest.mark.parametrize("after_files", [False, True])
@pytest.mark.parametrize("checkout", ["own", "sparse", pytest.param("linked", marks=pytest.mark.slow)])
def test_a_killed_landing_is_undone_and_the_users_other_edits_stay(torn, monkeypatch, checkout, after_files):
    if checkout == "linked":
        torn.path = torn.tmp / "linked"
        torn.sh(f"git switch -qc mine; git worktree add -q {torn.path} main")
    elif checkout == "sparse":
        torn.sh("git sparse-checkout set --no-cone '/*' '!/gone' '!/big' '!/to-file/'")
    torn.sh("echo staged > mine; git add mine; echo edit >> shared.txt; echo draft > draft", torn.path)
    torn.sh("echo n > added; git add added" if not after_files else "true", torn.path)
    before = torn.files()
    torn.kill(monkeypatch, after_files)
    assert torn.files() != before
    assert "The landing of A was cut short: swamr put back" in torn.undo()
    assert (torn.files(), torn.litter(), torn.undo()) == (before, [], "")
    torn.assert_lands()


def test_files_that_end_in_mid_write_are_put_back(torn, monkeypatch):
    before = torn.files()
    torn.kill(monkeypatch)
    torn.sh("truncate -s 8192 big; truncate -s 4096 crlf; : > added; : > y.dat")
    assert "changed after" not in torn.undo()
    assert torn.files() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("after_files", "edit", "files"),
    [
        (False, "echo mine | tee -a big added gone y.dat z", ["added", "big", "gone", "y.dat", "z"]),
        (False, "seq 2000 > big; chmod +x added; ln -sf z link", ["added", "big", "link"]),
        (False, "echo mine > to-folder/in/mine; echo mine > to-file", ["to-folder/in/mine", "to-file"]),
        (False, "rm .git/*.lock; echo mine > big; git add big; seq 9000 > big", ["big"]),
        (True, "echo mine >> big; rm z; : > crlf", ["big", "crlf", "z"]),
    ],
)
def test_what_the_user_changes_after_the_kill_is_kept_and_named(torn, monkeypatch, after_files, edit, files):
    before = torn.files()
    torn.kill(monkeypatch, after_files)
    torn.sh(edit)
    edited, said = torn.files(), torn.undo()
    now = torn.files()
    assert [now.get(file) for file in files] == [edited.get(file) for file in files]
    assert (now["tool"], now["renamed"]) == (before["tool"], before["renamed"])
    verdict = torn.site.land(torn.candidate)["A"]
    assert verdict.kind == "obstructed"
    for message in (said, verdict.output):
        assert "changed after the landing of A was cut short" in message
        assert "commit" not in message
    assert torn.site.land(torn.site.candidate("B"))["B"].kind == "landed"
    torn.sh("git stash push -q --all -- . ':!swamr'")
    assert torn.site.land(torn.candidate)["A"].kind == "landed"
    assert torn.litter() == []


def test_a_file_that_git_had_not_come_to_stays_deleted(torn, monkeypatch):
    torn.sh("echo 'big filter=stop' > .git/info/attributes")
    torn.kill(monkeypatch)
    torn.sh("rm z")
    assert "z in" in torn.undo()
    assert torn.sh("git status --porcelain") == "D z"


def test_half_written_files_that_the_user_has_committed_are_named(torn, monkeypatch):
    torn.kill(monkeypatch)
    torn.sh("find .git -name '*.lock' -delete; git add -A; git commit -qm Oops")
    before = torn.files()
    assert "y.dat" in torn.undo()
    assert torn.files() == before


def test_a_commit_that_git_has_pruned_leaves_a_warning_and_the_files(torn, monkeypatch):
    torn.kill(monkeypatch)
    torn.sh("find .git -name '*.lock' -delete; git prune")
    before = torn.files()
    assert "may hold half-written work" in torn.undo()
    assert torn.files() == before


def test_the_lock_of_the_users_living_git_is_left(torn, monkeypatch):
    torn.kill(monkeypatch)
    torn.sh("rm .git/index.lock")
    with subprocess.Popen(["git", "update-index", "--stdin"], cwd=torn.path, stdin=subprocess.PIPE):
        wait_for((torn.path / ".git/index.lock").exists)
        torn.undo()
        assert torn.litter() == ["index.lock"]
    torn.assert_lands()


def test_a_landing_of_the_released_version_is_undone_by_its_lock(torn, monkeypatch):
    before = torn.files()
    torn.kill(monkeypatch)
    (torn.path / ".git/swamr-landing").unlink()
    assert "A landing was cut short" in torn.undo()
    assert (torn.files(), torn.litter()) == (before, [])


@pytest.mark.parametrize("failure", ["exit 1", "kill -9 $PPID"])
def test_a_failure_of_git_is_undone_at_once(torn, failure):
    before = torn.files()
    torn.at_filter(f"rm {torn.tmp}/filter; touch {torn.tmp}/filter; {failure}")
    verdict = torn.site.land(torn.candidate)["A"]
    assert (verdict.kind, torn.files(), torn.litter()) == ("obstructed", before, [])
    assert "swamr put back" in verdict.output
    torn.assert_lands()


def test_an_edit_that_makes_git_refuse_is_not_taken_for_half_a_file(torn, monkeypatch):
    fast_forward = torn.site.repository.fast_forward

    def edit_first(checkout, move):
        torn.sh(": > big")
        fast_forward(checkout, move)

    monkeypatch.setattr(torn.site.repository, "fast_forward", edit_first)
    assert "in the way: big" in torn.site.land(torn.candidate)["A"].output
    assert (torn.sh("git status --porcelain; cat big"), torn.litter()) == ("M big", [])


def test_a_filter_that_fails_for_the_old_file_too_delays_only_that_file(torn):
    before = torn.files()
    torn.at_filter("exit 1")
    for _ in range(2):
        assert "cannot be undone yet" in torn.site.land(torn.candidate)["A"].output
    assert torn.files() == {path: file for path, file in before.items() if path != "y.dat"}
    torn.at_filter("")
    torn.assert_lands()


def test_a_landing_that_git_finished_alone_is_left_as_the_user_has_it(torn):
    torn.at_filter("kill -9 $(cut -d' ' -f4 /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/stat)")
    assert torn.run(torn.candidate.head)
    wait_for(torn.site.landed)
    wait_for(lambda: torn.litter() == ["swamr-landing"])
    torn.sh("git reset -q HEAD~; : > big")
    before = torn.files()
    assert (torn.undo(), torn.files(), torn.litter()) == ("", before, [])


@pytest.mark.slow
@pytest.mark.parametrize("after_files", [False, True])
def test_a_stop_between_any_two_steps_of_the_undoing_is_recovered(torn, monkeypatch, after_files):
    before = torn.files()
    for step in count(1):
        torn.kill(monkeypatch, after_files)
        was_killed = torn.run("undo", step)
        assert "changed after" not in torn.undo()
        assert (torn.files(), torn.litter()) == (before, []), step
        if not was_killed:
            break
    assert step > 10
    torn.assert_lands()


def test_a_kill_of_git_during_the_undoing_is_recovered(torn):
    before = torn.files()
    torn.at_filter("kill -9 $PPID")
    torn.site.land(torn.candidate)
    torn.at_filter("")
    torn.sh("truncate -s 4096 big; echo mine > z")
    assert "z in" in torn.undo()
    assert torn.files() == {**before, "z": (before["z"][0], b"mine\n")}


@pytest.mark.slow
def test_a_stop_between_any_two_steps_of_a_landing_is_recovered(torn):
    for step in count(1):
        was_killed = torn.run(torn.candidate.head, step)
        torn.undo()
        torn.assert_lands()
        assert torn.sh("git status --porcelain") == ""
        torn.sh("git reset -q --hard HEAD~; git reflog expire --expire=now --all")
        if not was_killed:
            break
    assert step > 5


@pytest.mark.parametrize("branch", ["main", "work"])
def test_a_killed_commit_of_the_state_leaves_no_lock_and_the_state_alone(torn, monkeypatch, branch):
    torn.sh("echo '[]' > swamr/state.json")
    before, repository = torn.files(), torn.site.repository

    def cut_short(git, *args, along_with=(), **options):
        """Leave what a kill just before the branch moves leaves."""
        if along_with:
            git(*along_with)
            torn.sh("touch .git/HEAD.lock")
        elif args[0] != "update-ref":
            return git.run(*args, **options)[1].strip()
        torn.sh(f"echo {args[-1 if along_with else -2]} > .git/refs/heads/{branch}.lock")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("swamr.workspace.git.Git.fast_forward_checkout", cut_short)
        patch.setattr("swamr.workspace.git.Git.__call__", cut_short)
        repository.commit_file(branch, "swamr/state.json", "Record")
    torn.undo()
    assert (torn.files(), torn.litter()) == (before, [])
    assert repository.commit_file(branch, "swamr/state.json", "Record")
