import random
import subprocess
import threading
from dataclasses import replace

import pytest

from swamr.errors import SwamrError
from swamr.landing.queue import Candidate, MergeQueue


class Check:
    """Fails while all of the `bad` files are there, and records what it was shown."""

    def __init__(self, *bad, meanwhile=None):
        self.bad, self.seen, self.meanwhile = {f"{name}.txt" for name in bad}, [], meanwhile

    def __call__(self, path, further=None):
        self.seen.append({file.name for file in path.iterdir()})
        (path / "litter.log").touch(exist_ok=False)
        if self.meanwhile and len(self.seen) == 1:
            self.meanwhile()
        return "it broke" if self.bad and self.bad <= self.seen[-1] else None


def kinds(verdicts):
    return {task: verdict.kind for task, verdict in verdicts.items()}


def test_a_batch_is_tested_once_and_lands_as_one_commit_for_each_task(site):
    check = Check()
    twice = "echo 1 > A.txt; git add .; git commit -qm One; echo 2 > A.txt"
    verdicts = site.land(site.candidate("A", twice), site.candidate("B"), site.candidate("C"), check=check)
    assert len(check.seen) == 1
    assert site.git("log", "--format=%s").splitlines() == ["C: Do C", "B: Do B", "A: Do A", "Start"]
    assert (verdicts["C"].commit, verdicts["C"].files) == (site.git("rev-parse", "main"), ("C.txt",))
    assert (site.project.read("A.txt"), site.git("status", "--porcelain")) == ("2\n", "")


@pytest.mark.parametrize("culprit", "ADH")
def test_a_red_batch_is_bisected(site, culprit):
    check = Check(culprit)
    verdicts = site.land(*map(site.candidate, "ABCDEFGH"), check=check)
    assert (verdicts[culprit].kind, verdicts[culprit].output) == ("red", "it broke")
    assert site.landed() == [task for task in "ABCDEFGH" if task != culprit]
    assert len(check.seen) <= 6
    for tip in site.git("reflog", "--format=%H", "main").split():
        assert f"{culprit}.txt" not in site.git("ls-tree", tip)


def test_of_two_tasks_that_fail_only_together_the_later_goes_back(site):
    verdicts = site.land(*map(site.candidate, "ABC"), check=Check("A", "B"))
    assert kinds(verdicts) == {"A": "landed", "B": "red", "C": "landed"}


def test_a_conflict_names_its_files_and_holds_nobody_up(site):
    first, second = (site.candidate(task, f"echo {task} > shared.txt") for task in "AB")
    verdicts = site.land(first, second, site.candidate("C"))
    assert (verdicts["B"].kind, verdicts["B"].files) == ("conflict", ("shared.txt",))
    assert site.landed() == ["A", "C"]


def test_a_conflict_with_a_task_that_does_not_land_is_none(site):
    first, second = (site.candidate(task, f"echo {task} | tee {task}.txt > shared.txt") for task in "AB")
    assert kinds(site.land(first, second, check=Check("A"))) == {"A": "red", "B": "landed"}


def test_a_red_target_is_nobodys_fault_and_a_task_may_fix_it(site):
    verdicts = site.land(site.candidate("A"), site.candidate("B"), check=Check("shared"))
    assert kinds(verdicts) == {"A": "target_red", "B": "target_red"}
    harmful, fixing = site.candidate("D"), site.candidate("C", "rm shared.txt")
    verdicts = site.land(
        harmful, fixing, check=lambda path, _: Check("shared")(path) or ((path / "D.txt").exists() or None)
    )
    assert kinds(verdicts) == {"C": "landed", "D": "red"}


def test_a_green_tree_is_tested_again_only_when_the_target_is_in_doubt(site):
    queue = MergeQueue(site.repository, site.workspaces, check=(check := Check()))
    list(queue.land("main", [candidate := site.candidate("A")]))
    site.sh("git reset -q --hard HEAD~")
    assert [verdict.kind for verdict in queue.land("main", [candidate])] == ["landed"] and len(check.seen) == 1
    assert (queue.check_target("main"), len(check.seen)) == (None, 2)


def test_an_attempt_lands_only_once(site):
    candidate = site.candidate("A")
    commit = site.land(candidate)["A"].commit
    site.sh("git commit -q --allow-empty -m Later")
    assert site.land(candidate, site.candidate("B"))["A"].commit == commit
    assert site.landed() == ["A", "B"]
    assert site.repository.landed("main", ["attempt-A", "attempt-Z"], None) == {"attempt-A": commit}
    assert site.repository.landed("main", ["attempt-A"], commit) == {}


def test_text_cannot_forge_or_hide_a_trailer(site):
    forged = "x\n\nSwamr-Task: Z\nswamr-attempt : attempt-Z\r\nSwamr-Attempt: attempt-Z\n---\n\0\x1b[2J"
    site.land(replace(site.candidate("A"), title=forged, summary=forged))
    site.land(replace(site.candidate("B"), task_id="Swamr-Attempt", title="attempt-Z"))
    site.land(replace(site.candidate("C"), task_id="C\nSwamr-Attempt: attempt-Z"))
    assert set(site.repository.landings(site.repository.tip("main"))) == {"attempt-A", "attempt-B", "attempt-C"}
    trailers = site.sh("git log -1 --format=%B main~2 | git interpret-trailers --parse")
    assert trailers == "Swamr-Task: A\nSwamr-Attempt: attempt-A"


def test_the_users_other_edits_survive_a_landing_uncommitted(site):
    candidate = site.candidate("A")
    site.sh("echo staged > new.txt; git add new.txt; echo edit >> shared.txt; echo draft > draft.txt")
    before = site.git("status", "--porcelain")
    site.land(candidate)
    assert (site.git("status", "--porcelain"), site.repository.changed("main~", "main")) == (before, ["A.txt"])


@pytest.mark.parametrize(
    ("task", "user", "file"),
    [
        ("echo a > shared.txt", "echo mine >> shared.txt", "shared.txt"),
        ("echo a > shared.txt", "echo mine >> shared.txt; git add .", "shared.txt"),
        ("echo a > shared.txt", "rm shared.txt", "shared.txt"),
        ("rm shared.txt", "echo mine >> shared.txt", "shared.txt"),
        ("echo a > new.txt", "echo mine > new.txt", "new.txt"),
        ("echo a > new.txt", "ln -s nowhere new.txt", "new.txt"),
        ("echo a > a.log; git add -f a.log", "echo mine > a.log", "a.log"),
        ("mkdir a.log; echo a > a.log/x; git add -f a.log", "echo mine > a.log", "a.log"),
        ("echo a > out", "mkdir out; echo mine > out/x.log", "out/x.log"),
    ],
)
@pytest.mark.parametrize("during_the_tests", [False, True])
def test_a_task_waits_for_the_users_files_while_others_land(site, task, user, file, during_the_tests):
    candidates = site.candidate("A", task), site.candidate("B")
    check = Check(meanwhile=lambda: site.sh(user)) if during_the_tests else None
    if not check:
        site.sh(user)
    verdicts = site.land(*candidates, check=check)
    assert (verdicts["A"].kind, verdicts["A"].files, site.landed()) == ("obstructed", (file,), ["B"])
    assert "mine" not in user or "mine" in site.project.read(file)
    site.sh("git reset -q --hard; git clean -qfdx -e swamr")
    assert kinds(site.land(candidates[0])) == {"A": "landed"}


def test_files_and_folders_may_trade_places(site):
    site.land(site.candidate("A", "rm shared.txt; mkdir shared.txt; echo a > shared.txt/a"))
    site.land(site.candidate("B", "rm -r shared.txt; echo b > shared.txt"))
    assert (site.landed(), site.project.read("shared.txt")) == (["A", "B"], "b\n")


def test_a_file_that_was_saved_unchanged_is_not_in_the_way(site):
    candidate = site.candidate("A", "echo a > shared.txt")
    site.sh("touch -t 200101010000 shared.txt")
    assert kinds(site.land(candidate)) == {"A": "landed"}


@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
def test_nothing_lands_during_the_users_own_operation(site, operation):
    site.sh("git switch -qc other; echo x > shared.txt; git commit -qam X; git switch -q main")
    site.sh(f"echo y > shared.txt; git commit -qam Y; ! git {operation} other")
    verdict = site.land(site.candidate("A"))["A"]
    assert (verdict.kind, site.landed()) == ("obstructed", [])
    assert f"a {operation} is in progress" in verdict.output


def test_a_locked_index_makes_the_task_wait_and_says_why(site):
    (site.path / ".git/index.lock").touch()
    verdict = site.land(site.candidate("A"))["A"]
    assert (verdict.kind, site.landed()) == ("obstructed", [])
    assert "index.lock" in verdict.output


def test_a_commit_made_during_the_tests_is_kept_and_tested_with_the_task(site):
    check = Check(meanwhile=lambda: site.sh("echo mine > mine.txt; git add .; git commit -qm Mine"))
    site.land(site.candidate("A"), check=check)
    assert site.git("log", "--format=%s").splitlines() == ["A: Do A", "Mine", "Start"]
    assert {"A.txt", "mine.txt"} <= check.seen[-1]


def test_after_a_switch_of_branch_only_the_target_moves(site):
    site.land(site.candidate("A"), check=Check(meanwhile=lambda: site.git("switch", "-c", "mine")))
    assert (site.landed(), site.landed("mine"), site.git("status", "--porcelain")) == (["A"], [], "")
    assert not (site.path / "A.txt").exists()


def test_the_target_is_brought_forward_in_whichever_checkout_has_it(site, tmp_path):
    site.sh(f"git switch -qc mine; git worktree add -q {tmp_path}/other main")
    site.land(site.candidate("A"))
    assert site.sh("cat A.txt; git status --porcelain", tmp_path / "other") == "A"


def test_a_child_lands_on_its_parents_branch(site):
    site.attempt("echo parent > parent.txt", "P")
    child = site.workspaces.open(1, "task/C", site.repository.tip("task/P"), patches=site.patches)
    site.sh("echo child > child.txt", child.path)
    head = child.commit("Work").head
    child.close()
    site.land(Candidate("C", "1", "Child", "", head), target="task/P")
    assert site.attempt("true", "P").files == ("child.txt", "parent.txt")


@pytest.mark.slow
def test_a_user_who_commits_all_the_while_loses_no_commit_and_undoes_no_task(site):
    candidates = [site.candidate(f"T{number}") for number in range(12)]
    done, made = threading.Event(), []

    def keep_committing():
        pauses = random.Random(1)
        for _ in range(40):
            if done.wait(pauses.uniform(0, 0.08)):
                break
            command = ["git", "commit", "-q", "--allow-empty", "-m", f"Mine {len(made)}"]
            if subprocess.run(command, cwd=site.path, capture_output=True).returncode == 0:
                made.append(command[-1])

    user = threading.Thread(target=keep_committing)
    user.start()
    try:
        for candidate in candidates:
            while site.land(candidate)[candidate.task_id].kind != "landed":
                pass
    finally:
        done.set()
        user.join()
    assert site.git("log", "--reverse", "--grep=^Mine", "--name-only", "--format=%s").splitlines() == made
    assert (len(site.landed()), len(list(site.path.glob("T*.txt"))), site.git("status", "-s")) == (12, 12, "")


def test_a_landing_torn_by_a_power_cut_is_finished(site):
    candidate = site.candidate("A", "echo a | tee A.txt > shared.txt")
    commit = site.land(candidate)["A"].commit
    site.sh(f"git reset -q --soft HEAD~; echo {commit} > .git/refs/heads/main.lock; touch .git/HEAD.lock")
    site.repository.undo_unfinished_moves()
    assert kinds(site.land(candidate)) == {"A": "landed"}
    assert (site.landed(), site.git("status", "--porcelain")) == (["A"], "")


def test_a_missing_target_is_named(site):
    with pytest.raises(SwamrError, match="target branch gone does not exist"):
        site.land(site.candidate("A"), target="gone")


def test_the_users_git_settings_and_hooks_change_nothing(site, tmp_path, monkeypatch):
    hooks = "pre-commit commit-msg post-commit post-checkout post-merge reference-transaction post-index-change"
    site.sh(f"for h in {hooks}; do printf '#!/bin/sh\\ntouch {tmp_path}/ran; exit 1\\n' > .git/hooks/$h; done")
    with (site.path / ".git/config").open("a") as config:
        config.write(
            "[core]\nautocrlf = true\nsafecrlf = true\ncommentChar = S\nsplitIndex = true\nabbrev = 5\n"
            "[commit]\ngpgsign = true\ncleanup = strip\n[gpg]\nprogram = false\n[color]\nui = always\n"
            "[diff]\nexternal = false\nnoprefix = true\nrenames = copies\n[merge]\nff = false\nautoStash = true\n"
            "[status]\nshowUntrackedFiles = no\nbranch = true\nshort = true\n[log]\nshowSignature = true\n"
            "[grep]\npatternType = fixed\n[trailer]\nseparators = =\n[i18n]\nlogOutputEncoding = UTF-16\n"
        )
    site.sh("chmod +x .git/hooks/*")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(tmp_path))
        patch.setenv("GIT_INDEX_FILE", str(tmp_path / "index"))
        site.restart()
    verdicts = site.land(site.candidate("A", "echo é > é.txt"), site.candidate("B", "true"), check=Check())
    assert verdicts["A"].files == ("é.txt",)
    assert set(site.repository.landed("main", ["attempt-A", "attempt-B"])) == {"attempt-A", "attempt-B"}
    assert "+++ b/é.txt\n@@ -0,0 +1 @@\n+é\n" in site.repository.diff("main~2", "main")
    assert (site.repository.uncommitted(), (tmp_path / "ran").exists()) == ([], False)
