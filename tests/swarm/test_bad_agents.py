import os
import sys

import pytest

from tests.swarm.harness import ONE_FILE, independent, landed, prepare, processes_of

ONE_TRY = "[run]\nmax_attempts = 1\n"


def peak_mib(project):
    """Run, and return the most memory that the runner had."""
    runner = project.start("run", executable=True)
    _, status, usage = os.wait4(runner.pid, 0)
    assert status == 0, runner.output.read_text()
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def test_exit_0_with_nothing_done_is_a_failure_whatever_was_printed(project):
    prepare(project, independent("A"), "echo All done and tested; git commit --allow-empty -m Done")
    project.swamr("run", code=1)
    task = project.task("A")
    assert (task["status"], task["attempts"], landed(project)) == ("escalated", 3, [])
    assert "changed no file" in task["qa_feedback"]


@pytest.mark.parametrize(
    ("limit", "loop"),
    [("timeout_seconds", "while :; do echo busy; sleep 0.05; done"), ("idle_timeout_seconds", "sleep 600")],
)
def test_an_agent_that_hangs_is_ended_with_all_its_processes(project, limit, loop):
    prepare(project, independent("A"), f"setsid sleep 600 & {loop}", f"{limit} = 0.5\n{ONE_TRY}")
    project.swamr("run", code=1)
    assert (project.statuses(), processes_of(project)) == ({"A": "escalated"}, [])
    assert "0.5 s" in project.task("A")["qa_feedback"]


@pytest.mark.slow
def test_a_gigabyte_of_output_leaves_memory_flat(project):
    flood = "if [ $SWAMR_TASK_ID = loud ]; then head -c 1073741824 /dev/zero; echo the end; fi"
    prepare(project, independent(["quiet"]), f"{flood}; {ONE_FILE}")
    quiet = peak_mib(project)
    project.swamr("add", "Shout", "--id", "loud")
    assert peak_mib(project) < quiet + 30
    log = project.path / "swamr/.local/tasks/loud/attempt-1.log"
    assert log.stat().st_size < 100 * 2**20
    assert b"the end" in log.read_bytes()[-1000:]


@pytest.mark.slow
def test_five_megabytes_of_qa_output_become_short_feedback_for_the_same_branch(project):
    qa = "test -e fixed || { yes noise | head -c 5000000; echo the real cause; exit 1; }"
    agent = f'if [ -e A.txt ]; then cp "$SWAMR_PROMPT_FILE" fixed; fi; {ONE_FILE}'
    prepare(project, independent("A"), agent, f'[qa]\ncommands = ["{qa}"]')
    project.swamr("run")
    log = project.path / "swamr/.local/tasks/A/attempt-1.log"
    assert "the real cause" in project.read("fixed")
    assert str(log) in project.read("fixed")
    assert max(len(project.read("fixed")), len(project.read("swamr/state.json"))) < 20_000 < 5e6 < log.stat().st_size


@pytest.mark.slow
def test_an_agents_own_word_only_submits_and_the_state_never_rides_along(project):
    agent = f"""
        {ONE_FILE}; echo '{{}}' > swamr/state.json; git commit -qam Mine
        env -u SWAMR_DIR swamr update $SWAMR_TASK_ID --status completed && swamr show $SWAMR_TASK_ID --json > seen.json
    """
    prepare(project, independent("AB"), agent, ONE_TRY, verify={"B": "`false`"})
    project.swamr("run", code=1)
    assert project.statuses() == {"A": "completed", "B": "escalated"}
    assert '"verifying"' in project.read("seen.json")
    assert project.git("show", "--name-only", "--format=").split() == ["A.txt", "seen.json"]


def test_a_branch_may_edit_the_plan_but_not_its_commands_or_the_config(project):
    agent = """
        case $SWAMR_TASK_ID in
            A) echo >> swamr/config.toml;;
            B) sed 's/test -d/echo/' plan.md > new && mv new plan.md;;
            C) echo 'A note.' >> plan.md;;
        esac
    """
    prepare(project, independent("ABC"), agent, ONE_TRY, verify={"B": "`test -d .`"})
    project.swamr("run", code=1)
    assert project.statuses() == {"A": "escalated", "B": "escalated", "C": "completed"}
    assert "swamr/config.toml" in project.task("A")["qa_feedback"]
    assert "commands in plan.md" in project.task("B")["qa_feedback"]


@pytest.mark.slow
def test_setup_and_copied_files_serve_the_agent_and_the_tests_and_never_land(project):
    config = """
        [workspace]
        setup = ["cp .env prepared"]
        copy_files = [".env"]
        [integration]
        commands = ["grep secret prepared"]
    """
    prepare(project, independent("A"), f"grep secret prepared && {ONE_FILE}", config)
    project.write(".env", "secret\n")
    project.swamr("run")
    assert project.git("show", "--name-only", "--format=") == "A.txt"
