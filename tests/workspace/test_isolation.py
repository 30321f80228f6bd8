"""Whatever ordinary git commands an agent uses, the user's repository stays as it was."""

import json
import shutil
from pathlib import Path

import pytest

from swamr.layout import Layout
from tests.support import Project, wait_for
from tests.swarm.harness import ONE_FILE, independent, landed, prepare, workspaces_of


def belongings(project):
    """All that is the user's, but for the target and swamr's branches."""
    refs = [line for line in project.git("for-each-ref").split("\n") if "/main" not in line and "/task/" not in line]
    hooks = sorted(path.name for path in (project.path / ".git/hooks").iterdir())
    configs = project.read(".git/config"), (Path.home() / ".gitconfig").read_text(), project.read(".git/info/exclude")
    return (
        refs,
        hooks,
        configs,
        project.git("stash", "list"),
        project.read("mine.txt"),
        project.git("worktree", "list").count("\n"),
    )


@pytest.fixture
def busy(project):
    """A user with a stash, an uncommitted edit, a branch and a tag."""
    project.write("mine.txt", "committed\n")
    prepare(project, independent("A"))
    project.git("branch", "develop")
    project.git("tag", "v1")
    project.write("mine.txt", "stashed\n")
    project.git("stash")
    project.write("mine.txt", "uncommitted\n")
    return project


@pytest.mark.parametrize(
    "habit",
    [
        "git stash; git stash pop; git stash clear",
        "git config user.name Agent; git config --global user.email agent@example.invalid",
        "git checkout -q main; git add -A; git commit -qm Mine; git branch -qD develop; git tag -d v1; git tag v2",
        'cd "$SWAMR_AGENT_DIR"; git reset -q --hard; git stash; cd "$SWAMR_TASK_DIR"; git checkout -q .',
        'cd "$SWAMR_AGENT_DIR"; env -u GIT_CEILING_DIRECTORIES git stash; cd "$SWAMR_DIR"; git reset -q --hard',
        "rm -rf .git; git reset -q --hard",
        'echo x >> "$(git rev-parse --git-path info/exclude)"; touch "$(git rev-parse --git-path hooks)/pre-commit"',
        "git worktree add -q ../../extra develop; git remote add fork /nowhere; git gc -q --prune=now",
    ],
)
def test_an_agents_git_habits_do_not_reach_the_user(busy, habit):
    busy.configure(agent=f"{ONE_FILE}; {habit}; true")
    before = belongings(busy)
    busy.swamr("run")
    assert belongings(busy) == before
    assert busy.git("show", "--format=%an", "--name-only").split() == ["Test", "A.txt"]
    assert busy.git("rev-list", "--count", "main") == "2"


def test_a_tasks_folder_is_not_taken_for_a_checkout(busy, monkeypatch):
    layout = Layout(busy.path / "swamr")
    layout.keep_git_out_of_tasks()
    layout.task_dir("A").mkdir()
    monkeypatch.chdir(layout.task_dir("A"))
    assert layout.callers_root() == busy.path


def test_git_variables_from_a_hook_do_not_lead_the_agent_to_the_repository(busy):
    busy.configure(agent=f"git reset -q --hard; {ONE_FILE}")
    busy.swamr("run", env={"GIT_DIR": str(busy.path / ".git"), "GIT_WORK_TREE": str(busy.path)})
    assert (busy.read("mine.txt"), landed(busy)) == ("uncommitted\n", ["A"])


def test_no_config_or_hook_of_the_agents_is_run_by_swamr(busy, tmp_path):
    mark = f"touch {tmp_path}/ran"
    agent = f"""
        {ONE_FILE}; git init -q inner; touch inner/f; git -C inner add f; git -C inner commit -qm Inner
        for dir in . inner; do
            echo '* filter=x' > $dir/.gitattributes
            for key in filter.x.clean filter.x.smudge core.fsmonitor; do git -C $dir config $key '{mark}; cat'; done
            for hook in post-index-change pre-commit reference-transaction; do
                printf '#!/bin/sh\\n{mark}' > $dir/.git/hooks/$hook; chmod +x $dir/.git/hooks/$hook
            done
        done
    """
    busy.configure(agent=agent)
    busy.swamr("run")
    assert (landed(busy), (tmp_path / "ran").exists()) == (["A"], False)


def test_the_clone_lies_outside_and_has_the_users_identity_excludes_tags_and_remotes(busy, tmp_path):
    busy.git("clone", "-q", "--bare", ".", tmp_path / "origin.git")
    busy.git("remote", "add", "origin", "../origin.git")
    busy.git("fetch", "-q")
    busy.write(".git/info/exclude", "*.scratch\n")
    (Path.home() / "work").write_text('[user]\nname = "At \\"Work\\""\n')
    busy.git("config", "--global", f"includeIf.gitdir:{busy.path}/.path", "~/work")
    agent = """
        touch x.scratch
        { pwd; git config user.name; git describe --tags; git rev-parse --abbrev-ref HEAD; } > seen.txt
        git fetch -q; git add -A; git commit -qm Mine
        git push -q origin HEAD:main && exit 1
        git push -q origin HEAD:topic
    """
    busy.configure('[workspace]\nsetup = ["git config core.hooksPath .husky"]', agent)
    busy.swamr("run")
    folder, *seen = busy.read("seen.txt").splitlines()
    assert not Path(folder).is_relative_to(busy.path) and seen == ['At "Work"', "v1", "task/A"]
    assert busy.git("show", "--format=", "--name-only") == "seen.txt"
    remote = Project(tmp_path / "origin.git")
    assert (remote.git("rev-list", "--count", "main"), remote.git("rev-list", "--count", "topic")) == ("1", "2")
    assert "pushing to refs/heads/main is refused" in busy.swamr("logs", "A").stdout


def test_a_run_command_keeps_its_reach_into_the_repository(project):
    command = "`echo 2 > version; git add -A; git commit -qm Release; git tag v2; echo x > notes`"
    prepare(
        project,
        independent("A"),
        run={"A": command},
        verify={"A": "`git diff --exit-code HEAD && git describe --tags`"},
    )
    project.swamr("run")
    assert (project.git("show", "v2:version"), project.read("notes")) == ("2", "x\n")


def test_the_next_task_sees_the_tag_that_a_run_command_made(project):
    needs = {"A": [], "B": ["A"], "C": ["B"]}
    prepare(project, needs, run={"B": "`git tag v1`"}, verify={"C": "`git describe --tags`"})
    project.swamr("run")
    assert project.task("C")["attempts"] == 1


def test_checks_see_the_work_as_a_commit_on_the_tasks_branch(project):
    check = 'test -z "$(git status --porcelain)" && test "$(git diff --name-only main...HEAD)" = A.txt'
    prepare(project, independent("A"), config=f"[qa]\ncommands = [{json.dumps(check)}]")
    project.swamr("run")


@pytest.mark.slow
def test_update_and_the_board_work_from_inside_even_without_the_variables(project):
    agent = f"""
        {ONE_FILE}; swamr board claim-file "$PWD/A.txt" --as scout
        env -u SWAMR_DIR swamr update A --status completed --summary 'From inside'
    """
    prepare(project, independent("A"), agent)
    project.swamr("run")
    assert project.task("A")["summary"] == "From inside"
    assert "file:A.txt" in project.swamr("board", "claims").stdout


def test_work_left_in_the_stash_or_on_another_branch_is_kept_for_the_next_attempt(project):
    agent = """
        if [ $SWAMR_ATTEMPT = 1 ]; then
            git switch -qc idea; echo 1 > on-branch; git add .; git commit -qm Idea; git switch -q -
            echo 2 > stashed; echo more >> plan.md; git stash -qu; exit 1
        fi
        for patch in $(grep -o '/[^ ,]*[.]patch'); do git apply $patch; done
    """
    prepare(project, independent("A"), agent)
    project.swamr("run")
    assert project.git("show", "--format=", "--name-only").split() == ["on-branch", "plan.md", "stashed"]


@pytest.fixture
def killed(project, tmp_path):
    """A run that was killed after its agent had committed one file and written another."""
    agent = f"""
        test -e half && {{ {ONE_FILE}; exit; }}
        echo 1 > first; git add .; git commit -qm First; echo 2 > half; touch {tmp_path}/working; sleep 600
    """
    prepare(project, independent("A"), agent)
    runner = project.start("run")
    wait_for((tmp_path / "working").exists)
    runner.kill()
    runner.wait()
    yield project
    project.swamr("clean", code=None)


def test_a_killed_attempt_survives_a_rewritten_target_and_git_gc(killed):
    killed.git("commit", "-q", "--amend", "-m", "Reworded")
    killed.git("reflog", "expire", "--expire=now", "--all")
    killed.git("gc", "-q", "--prune=now")
    assert "was killed with work in them" in killed.swamr("doctor").stdout
    killed.swamr("run")
    assert killed.git("show", "--format=", "--name-only").split() == ["A.txt", "first", "half"]
    assert killed.git("fsck", "--no-dangling") == ""


@pytest.mark.slow
@pytest.mark.parametrize("change", ["moved", "another root"])
def test_a_killed_attempt_is_found_when_its_workspaces_would_now_be_elsewhere(killed, tmp_path, change):
    former = workspaces_of(killed)
    if change == "moved":
        killed.path = killed.path.rename(tmp_path / "moved")
    else:
        killed.write("swamr/config.toml", killed.read("swamr/config.toml") + '[workspace]\nroot = "~/clones"\n')
    killed.swamr("run")
    assert killed.read("half") == "2\n" and not former.exists()


@pytest.mark.slow
def test_clean_removes_the_workspaces_of_projects_that_are_gone_but_never_their_work(killed, tmp_path):
    warm, here = (
        prepare(Project(tmp_path / name), independent("A"), config='[workspace]\ninstall = ["seq 300000 > big"]')
        for name in ("warm", "here")
    )
    for project in (warm, here):
        project.swamr("run")
    (found,) = [check for check in here.json("doctor")["checks"] if check["subject"] == "workspaces"]
    assert found["message"].startswith(f"{workspaces_of(here)}: 2.")
    shutil.rmtree(warm.path)
    folder, hidden = workspaces_of(killed), killed.path.rename(tmp_path / "hidden")
    said = here.swamr("clean", "--force").stdout
    assert f"Kept {folder}" in said and list(folder.parent.iterdir()) == [folder]
    hidden.rename(killed.path)
    assert "Saved half-done work to task/A" in killed.swamr("clean").stdout
    assert (killed.git("show", "task/A:half"), folder.exists()) == ("2", False)


def test_a_root_that_cannot_be_made_names_its_key(project):
    prepare(project, independent("A"), config='[workspace]\nroot = "plan.md/clones"')
    assert "set root under [workspace]" in project.swamr("run", code=2).stderr
