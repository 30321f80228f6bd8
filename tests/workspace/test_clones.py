import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from swamr.errors import SwamrError


def test_no_file_leaks_into_the_next_task_of_a_slot(site):
    first = site.open("A")
    site.sh("echo a > a.txt; echo x > build.log; mkdir -p cache/ro; echo x > cache/ro/x.log", first.path)
    first.commit("Work")
    site.sh("echo qa > report.txt; echo qa >> shared.txt; git init -q inner; chmod 500 cache/ro", first.path)
    first.close()
    second = site.open("B")
    assert second.path == first.path
    assert {path.name for path in second.path.iterdir()} == {".git", ".gitignore", "shared.txt", "swamr"}
    assert second.commit("Work").files == ()
    assert site.repository.changed("main", "task/A") == ["a.txt"]


@pytest.mark.parametrize(
    "script",
    [
        "echo a > a.txt; echo b > b.txt",
        "echo a > a.txt; git add .; git commit -qm mine; echo b > b.txt",
        "git switch -qc mine; echo a > a.txt; git add .; git commit -qm mine; echo b > b.txt",
        "git switch -q develop; echo a > a.txt; echo b > b.txt",
        "echo a > a.txt; git add .; git commit -qm mine; git checkout -q HEAD~; echo b > b.txt",
        "git switch -q --detach; git branch -qD task/A; echo a > a.txt; echo b > b.txt",
        "git checkout -q --orphan fresh; echo a > a.txt; echo b > b.txt",
        "echo a > a.txt; git add .; git commit -q --amend -m mine; echo b > b.txt",
        "git reset -q --hard HEAD~; echo a > a.txt; echo b > b.txt",
        "rm -rf .git; echo a > a.txt; echo b > b.txt",
        "rm -rf .git; git init -q; echo a > a.txt; echo b > b.txt",
        'echo a > a.txt; echo b > b.txt; touch "$(git rev-parse --git-dir)/index.lock"',
        "git switch -q wip; echo a > a.txt; git add .; git commit -qm mine; echo b > b.txt",
        "echo a > a.txt; git add .; git commit -qm mine; git switch -qc fix wip; echo b > b.txt",
        "git reset -q --hard wip; echo a > a.txt; git stash -qu; git stash pop -q; echo b > b.txt",
        "echo a > a.txt; git reset -q --soft wip; echo b > b.txt",
        "git switch -q --orphan pages; echo a > a.txt; git add a.txt; git commit -qm mine; echo b > b.txt",
        "git sparse-checkout set --no-cone /later.txt; echo a > a.txt; echo b > b.txt",
        "git worktree add -q .worktrees/wip wip; echo a > a.txt; echo b > b.txt",
        "echo junk >> .git/info/exclude; touch junk; echo a > a.txt; echo b > b.txt",
        "git bisect start; echo a > a.txt; echo b > b.txt",
        "echo a > a.txt; echo b > b.txt; echo '[]' > swamr/state.json; git add .; git commit -qm mine",
        "echo a > a.txt; echo b > b.txt; rm swamr/state.json; mkdir swamr/.local; echo x > swamr/.local/x",
    ],
)
def test_the_work_is_committed_whatever_the_agent_did_with_git(site, script):
    site.sh("echo later > later.txt; git add .; git commit -qm Later; git branch develop")
    site.sh("git switch -qc wip; touch wip.txt; git add .; git commit -qm Wip; git switch -q main; touch draft.txt")
    before = site.git("rev-parse", "main", "develop")
    snapshot = site.attempt(script)
    assert (snapshot.files, snapshot.unresolved) == (("a.txt", "b.txt"), ())
    assert site.git("rev-parse", "task/A") == snapshot.head
    assert site.repository.changed("main", snapshot.head) == ["a.txt", "b.txt"]
    assert site.git("rev-parse", "main", "develop") == before
    assert site.git("status", "--porcelain") == "?? draft.txt"
    assert set(site.repository.checkouts()) == {"main"}
    assert site.attempt("echo c > c.txt", "B").files == ("c.txt",)


def test_only_a_merge_makes_another_branch_part_of_the_work(site):
    site.sh("git switch -qc wip; touch wip.txt; git add .; git commit -qm Wip; git switch -q main")
    merged = site.attempt("git merge -q wip; git switch -q main; git switch -q -")
    assert (merged.files, merged.warnings) == (("wip.txt",), ())
    (warning,) = site.attempt("git switch -q wip", "B").warnings
    assert site.git("rev-parse", "--short=12", "wip") in warning


@pytest.mark.parametrize(
    "script",
    [
        "git switch -q --detach; echo kept > a; git add a; git commit -qm Mine; git switch -q -",
        "git worktree add -q -b side ../side; echo kept > ../side/a",
        "git worktree add -q --detach side; cd side; echo kept > a; git add a; git commit -qm Mine",
        "echo kept > a; git stash -qu",
    ],
)
def test_work_outside_the_files_is_kept_as_a_patch_with_a_warning(site, script):
    snapshot = site.attempt(script)
    (patch,) = site.patches.iterdir()
    site.git("apply", patch)
    assert (snapshot.files, site.project.read("a")) == ((), "kept\n") and str(patch) in snapshot.warnings[0]
    assert not list(site.workspaces.folder.rglob("side/a"))


def test_a_repository_made_in_a_tracked_folder_does_not_reach_the_next_task(site):
    assert site.attempt("cd swamr; git init -q; touch a").files == ("swamr/a",)
    site.attempt("test ! -e swamr/.git", "B")


def test_what_the_user_ignores_everywhere_is_no_work(site):
    site.sh("mkdir -p ~/.config/git; echo '*.swp' > ~/.config/git/ignore")
    assert site.attempt("touch a a.swp").files == ("a",)


@pytest.mark.parametrize("then", ["true", "git add .; git commit -qm inner"])
def test_a_nested_repository_lands_as_its_files(site, then):
    assert site.attempt(f"git init -q app; cd app; echo x > main.rs; {then}").files == ("app/main.rs",)


def test_a_declared_submodule_stays_one(site, tmp_path):
    site.sh(f"git clone -q . {tmp_path}/library")
    snapshot = site.attempt(f"git -c protocol.file.allow=always submodule add -q {tmp_path}/library lib")
    assert snapshot.files == (".gitmodules", "lib")
    assert site.attempt("test ! -e lib", "B").files == ()


def test_an_agent_that_removes_its_worktree_has_done_nothing(site):
    assert site.attempt('rm -rf "$PWD"').files == ()


def test_odd_file_names_come_back_as_they_are(site):
    names = ["-rf", "a b\nc", "naïve 日本.txt", '"q"', ":(glob)*", "caf\udce9"]
    work = site.open()
    for name in names:
        (work.path / name).write_text("x")
    assert sorted(work.commit("Work").files) == sorted(names)


def test_a_retry_keeps_its_work_and_gains_what_landed(site):
    site.attempt("echo a > a.txt")
    site.land(site.candidate("B"))
    assert site.attempt("test -e B.txt; echo more >> a.txt", slot=2).files == ("a.txt",)
    assert site.git("show", "task/A:a.txt") == "a\nmore"


def test_conflict_markers_are_reported_until_an_attempt_removes_them(site):
    site.attempt("echo mine > shared.txt")
    site.land(site.candidate("B", "echo theirs > shared.txt"))
    for _ in range(2):
        work = site.open()
        assert work.conflicts == ("shared.txt",)
        site.sh("grep -q mine shared.txt; grep -q theirs shared.txt; git commit -q --allow-empty -m Tried", work.path)
        assert work.commit("Work").unresolved == ("shared.txt",)
        work.close()
    assert site.attempt("echo both > shared.txt").unresolved == ()
    assert site.open().conflicts == ()


@pytest.mark.parametrize("operation", ["merge other", "rebase other", "cherry-pick other"])
def test_a_conflict_of_the_agents_own_making_is_reported(site, operation):
    site.sh("git switch -qc other; echo other > shared.txt; git commit -qam Other; git switch -q main")
    snapshot = site.attempt(f"echo mine > shared.txt; git commit -qam Mine; ! git {operation}")
    assert snapshot.unresolved == ("shared.txt",)
    assert site.open(slot=2).conflicts == ("shared.txt",)
    assert site.attempt("! git status | grep -E 'rebas|merg|cherry'", "B").files == ()


def test_a_file_that_is_about_conflict_markers_is_no_conflict(site):
    assert site.attempt("printf '<<<<<<< a\\n=======\\n>>>>>>> b\\n' > guide.md").unresolved == ()


def test_copied_files_reach_the_agent_and_never_the_branch(site):
    site.sh("echo example > .env.example; git add .; git commit -qm Example; echo edited > .env.example")
    site.sh("echo secret > .env; mkdir -p api keys; echo secret > api/.env; echo key > keys/a.pem")
    site.restart(copy_files=["**/.env*", "keys"])
    site.attempt("true", "B", slot=2)
    script = (
        "grep secret .env; grep secret api/.env; grep example .env.example; test ! -e swamr/.local; cat keys/a.pem > a"
    )
    assert site.attempt(f"{script}; git add -f .; git commit -qm All").files == ("a",)


@pytest.mark.parametrize("pattern", ["../.env", "/etc/hosts", "~/.npmrc", ""])
def test_files_are_copied_only_from_inside_the_repository(site, pattern):
    with pytest.raises(SwamrError, match="copy_files"):
        site.restart(copy_files=[pattern])


def test_what_setup_left_is_committed_only_if_the_agent_changed_it(site):
    work = site.open()
    with work.preparing():
        site.sh("mkdir deps; echo x > deps/x; echo v1 > lock; echo setup >> shared.txt; git init -q vendor", work.path)
    site.sh("echo version2 > lock; echo a > a.txt", work.path)
    assert work.commit("Work").files == ("a.txt", "lock")
    assert (work.path / "deps/x").exists()


def test_closing_without_a_commit_keeps_the_work(site):
    work = site.open()
    site.sh("echo half > a.txt", work.path)
    work.close()
    assert site.git("show", "task/A:a.txt") == "half"


def test_a_crash_keeps_the_agents_work_but_not_that_of_setup_or_qa(site):
    working, judged, preparing = (site.open(task, slot) for slot, task in enumerate("ABC", 1))
    site.sh("echo half > a.txt", working.path)
    site.sh("echo b > b.txt", judged.path)
    judged.commit("Work")
    site.sh("echo qa > coverage.xml", judged.path)
    with preparing.preparing():
        site.sh("echo x > half-installed", preparing.path)
        site.restart()
        assert site.workspaces.salvage() == ["task/A"]
        assert site.repository.changed("main", "task/C") == []
    assert [site.attempt("true", task, slot=5).files for task in "AB"] == [("a.txt",), ("b.txt",)]


@pytest.mark.parametrize("next_step", [lambda site: site.workspaces.remove_all(), lambda site: site.open("B")])
def test_work_is_never_wiped_before_it_is_salvaged(site, next_step):
    site.sh("echo half > a.txt", site.open().path)
    site.restart()
    next_step(site)
    assert site.git("show", "task/A:a.txt") == "half"


def test_work_is_salvaged_with_a_torn_index_in_a_project_that_has_moved(site):
    site.sh('echo half > a.txt; : > "$(git rev-parse --git-dir)/index"', site.open().path)
    site.path = site.project.path = site.path.rename(site.path.with_name("moved"))
    site.restart()
    site.workspaces.remove_all()
    assert site.repository.changed("main", "task/A") == ["a.txt"]
    assert len(site.git("worktree", "list").splitlines()) == 1


def test_work_that_cannot_be_salvaged_is_left_in_place(site):
    path = site.open().path
    site.sh("echo half > a.txt", path)
    site.sh("git config filter.broken.clean false; git config filter.broken.required true")
    site.sh("echo 'a.txt filter=broken' > .gitattributes", path)
    site.restart()
    with pytest.raises(SwamrError, match="holds work for task/A"):
        site.workspaces.remove_all()
    assert (path / "a.txt").exists()


def test_removing_all_leaves_the_users_worktrees_even_one_on_an_absent_disk(site, tmp_path):
    site.sh(f"git worktree add -q {tmp_path}/slot-0; git worktree add -q {tmp_path}/usb; rm -r {tmp_path}/usb")
    before = site.git("worktree", "list")
    site.attempt("echo a > a.txt")
    shutil.rmtree(site.open("B", 2).path)
    site.workspaces.remove_all()
    assert site.git("worktree", "list") == before
    assert not site.workspaces.folder.exists()


def test_a_branch_that_the_user_has_checked_out_is_not_moved_under_them(site):
    site.attempt("echo a > a.txt")
    site.git("switch", "task/A")
    with pytest.raises(SwamrError, match="task/A is checked out in"):
        site.open()


def test_slots_work_side_by_side(site):
    def work(slot):
        return [site.attempt(f"echo x > {slot}-{n}", f"{slot}-{n}", slot).files for n in range(3)]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(1, 9))) == [[(f"{slot}-{n}",) for n in range(3)] for slot in range(1, 9)]
