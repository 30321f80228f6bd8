import shutil
import subprocess

import pytest

from tests.support import Project, wait_for
from tests.swarm.harness import ONE_FILE, assert_sound, gated, independent, landed, prepare

NOT_BOTH = '[integration]\ncommands = ["if [ -e A.txt -a -e B.txt ]; then echo A and B clash; exit 1; fi"]\n'


def test_of_two_tasks_that_fail_together_one_is_sent_back_with_the_output(project):
    agent = f'if grep -q "A and B clash" "$SWAMR_PROMPT_FILE"; then mv $SWAMR_TASK_ID.txt fixed; else {ONE_FILE}; fi'
    prepare(project, independent("AB"), agent, NOT_BOTH + "[run]\nmax_attempts = 1")
    project.swamr("run")
    assert sorted(landed(project)) == ["A", "B"]
    assert project.read("fixed") == f"{landed(project)[1]}\n"
    for tip in project.git("reflog", "--format=%H", "main").split():
        assert not {"A.txt", "B.txt"} <= set(project.git("ls-tree", "--name-only", tip).split())


def test_a_task_that_stays_red_is_escalated_and_its_branch_kept(project):
    prepare(project, independent("AB"), config=NOT_BOTH + "max_revision_rounds = 1")
    assert "swamr retry B" in project.swamr("run", "--concurrency", 1, code=1).stdout
    assert (project.statuses(), project.task("B")["attempts"]) == ({"A": "completed", "B": "escalated"}, 2)
    assert project.git("show", "task/B:B.txt") == "B"


def test_a_conflict_goes_back_to_the_agent_with_its_files(project):
    agent = """
        if grep -q '<<<<<<<' notes.md; then
            grep -q notes.md "$SWAMR_PROMPT_FILE" && [ $SWAMR_ATTEMPT = 3 ] && echo both > notes.md; exit 0
        fi
        echo $SWAMR_TASK_ID > notes.md
    """
    project.write("notes.md", "old\n")
    prepare(project, independent("AB"), agent)
    assert "Conflict markers remain in notes.md" in project.swamr("run").stderr
    assert (project.read("notes.md"), sorted(landed(project))) == ("both\n", ["A", "B"])


def test_a_red_target_uses_no_attempt_and_tasks_may_fix_it_together(project):
    prepare(project, independent("AB"), config='[integration]\ncommands = ["cat A.txt B.txt"]')
    assert "main is red before any task" in project.swamr("run", code=1).stdout
    assert project.state["metrics"]["total_attempts"] == 0
    assert (
        "fails the integration commands by itself" in project.swamr("run", "--allow-red", "--only", "A", code=1).stdout
    )
    project.swamr("run", "--allow-red")
    assert_sound(project)


def test_the_users_edit_holds_one_task_up_by_name_and_no_other(project):
    prepare(project, {"A": [], "B": ["A"], "C": []})
    project.write("A.txt", "mine\n")
    done = project.swamr("run", "--concurrency", 1, code=1)
    assert "agents will not see these uncommitted files: A.txt" in done.stderr
    assert "no QA is configured" in done.stderr
    assert "in the way: A.txt" in done.stdout
    assert project.statuses() == {"A": "integrating", "B": "integrating", "C": "completed"}
    assert landed(project) == ["C"]
    assert project.read("A.txt") == "mine\n"
    (project.path / "A.txt").unlink()
    project.swamr("run")
    assert_sound(project)


@pytest.mark.slow
def test_a_waiting_task_lands_once_the_user_has_made_way(project, gates):
    prepare(project, independent("AB"), gated(gates))
    project.write("A.txt", "mine\n")
    gates.open("A")
    runner = project.start("run")
    wait_for(lambda: "in the way: A.txt" in runner.output.read_text())
    (project.path / "A.txt").unlink()
    wait_for(lambda: landed(project))
    gates.open("B")
    assert runner.wait() == 0


def test_the_user_may_commit_switch_branch_and_edit_during_a_run(project, gates):
    prepare(project, independent("A"), gated(gates))
    runner = project.start("run")
    gates.reached("A")
    project.write("mine.txt", "committed\n")
    project.commit("Mine")
    project.git("switch", "-c", "side")
    project.write("mine.txt", "edited\n")
    gates.open("A")
    assert runner.wait() == 0
    assert project.git("log", "--format=%s", "main").splitlines() == ["A: Do A", "Mine", "Start"]
    assert (landed(project, "side"), project.read("mine.txt")) == ([], "edited\n")


def test_a_stash_that_winds_the_state_back_pauses_the_run_until_it_is_popped(project, gates):
    prepare(project, independent("A"), gated(gates))
    runner = project.start("run")
    # This is the run's last write until the agent ends. One that came just after the stash would undo it.
    wait_for(
        lambda: any("agent" in each.get("activities", {}).values() for each in project.task("A").get("history", []))
    )
    project.git("stash")
    gates.open("A")
    wait_for(lambda: "Paused" in runner.output.read_text())
    project.git("stash", "pop")
    assert runner.wait() == 0, runner.output.read_text()
    assert_sound(project)


def test_a_target_that_vanishes_stops_no_agent_and_loses_no_work(project, gates):
    prepare(project, independent("AB"), gated(gates))
    runner = project.start("run", "--onto", "night")
    gates.reached("A", "B")
    project.git("branch", "-m", "night", "morning")
    gates.open("A")
    wait_for(lambda: "night does not exist" in runner.output.read_text())
    gates.open("B")
    assert (runner.wait(), set(project.statuses().values())) == (1, {"integrating"})
    project.swamr("run", "--onto", "morning")
    assert (sorted(landed(project, "morning")), landed(project), project.task("A")["target"]) == (
        ["A", "B"],
        [],
        "morning",
    )


def test_approval_holds_a_task_until_its_diff_has_been_read(project):
    prepare(project, independent("A"), config="[integration]\nrequire_approval = true\n[run]\ncommit_state = true")
    assert "has no branch" in project.swamr("diff", "A", code=2).stderr
    assert "swamr approve A" in project.swamr("run", code=1).stdout
    assert landed(project) == []
    assert "+++ b/A.txt\n@@ -0,0 +1 @@\n+A\n" in project.swamr("diff", "A").stdout
    assert "Kept task/A" in project.swamr("clean", "--force").stdout
    project.swamr("approve", "A")
    project.swamr("run")
    assert project.swamr("diff", "A", "--name-only").stdout == "A.txt\n"
    assert (landed(project), project.git("status", "--porcelain")) == (["A"], "")


def test_queued_work_that_a_fresh_clone_lacks_is_done_again(project, tmp_path):
    prepare(project, independent("A"), config="[run]\ncommit_state = true")
    project.write("A.txt", "mine\n")
    project.swamr("run", code=1)
    project.git("clone", "--no-local", "--single-branch", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    assert clone.statuses() == {"A": "integrating"}
    clone.swamr("run")
    assert landed(clone) == ["A"]


def test_a_project_in_a_subfolder_with_any_ids_lands_there(project):
    inner = Project(project.path / "apps" / "my web")
    project.git("init")
    inner.write("plan.md", "# Plan\n\n- [ ] First\n")
    inner.swamr("init", "plan.md")
    inner.configure(agent='touch "made-$SWAMR_SLOT"')
    inner.swamr("add", "Odd $(touch owned)", "--id", "../a b..lock")
    project.commit()
    inner.swamr("run")
    assert sorted(path.name for path in inner.path.glob("made-*")) == ["made-1", "made-2"]
    assert "Swamr-Task: ../a b..lock" in project.git("log")


@pytest.mark.parametrize(
    ("spoil", "flags", "message"),
    [
        (lambda project: (shutil.rmtree(project.path / ".git"), project.git("init")), [], "no commit"),
        (lambda project: project.git("config", "user.name", ""), [], "no identity"),
        (lambda project: project.git("switch", "--detach"), [], "no branch is checked out"),
        (lambda project: project.git("tag", "v1"), ["--onto", "v1"], "not a local branch"),
    ],
)
def test_a_repository_in_which_nothing_could_land_is_refused_before_any_agent_starts(project, spoil, flags, message):
    spoil(prepare(project, independent("A")))
    assert message in project.swamr("run", *flags, code=2).stderr
    assert project.task("A")["attempts"] == 0


def test_a_run_lets_git_pack_its_objects(project):
    prepare(project, independent("A"))
    project.git("repack", "--quiet")
    project.git("commit", "--allow-empty", "-m", "Mine")
    project.git("repack", "--quiet")
    project.git("config", "gc.autoPackLimit", "1")
    project.git("config", "gc.autoDetach", "false")
    project.swamr("run")
    assert "packs: 1" in project.git("count-objects", "-v")
    assert_sound(project)


def test_a_summary_given_by_update_beats_the_agents_last_output(project):
    update = "swamr update A --status completed --summary 'Wrote it'"
    prepare(project, independent("A"), f"{ONE_FILE}; {update}; echo chatter")
    project.swamr("run")
    assert project.task("A")["summary"] == "Wrote it"


@pytest.mark.parametrize("retried", [False, True])
@pytest.mark.parametrize("rewrite", ["git reset -q --keep HEAD~", "git rm -q secret; git commit -q --amend -m Better"])
def test_a_commit_that_the_user_drops_does_not_come_back_with_a_task(project, gates, rewrite, retried):
    first = f"[ $SWAMR_ATTEMPT = 2 ] || {{ {ONE_FILE}; exit {int(retried)}; }}"
    prepare(project, independent("A"), gated(gates, first))
    project.write("secret", "key\n")
    project.write("other", "text\n")
    project.commit("Oops")
    runner = project.start("run")
    gates.reached("A")
    subprocess.run(["sh", "-ec", rewrite], cwd=project.path, check=True)
    gates.open("A")
    assert runner.wait() == 0
    assert project.git("show", "--name-only", "--format=", "main") == "A.txt"
    assert project.task("A")["output_files"] == ["A.txt"]


def test_the_agents_own_uncommitted_program_is_no_cause_for_a_warning(project):
    prepare(project, independent("A"))
    project.write("my-agent.sh", f"#!/bin/sh\n{ONE_FILE}\n").chmod(0o755)
    project.write("swamr/config.toml", '[agent]\ncommand = ["./my-agent.sh"]\n')
    project.write("notes.md", "Mine\n")
    assert "will not see these uncommitted files: notes.md\n" in project.swamr("run").stderr
