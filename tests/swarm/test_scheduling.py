import json
import signal
import subprocess

import pytest

from swamr.files import locked
from tests.support import table, wait_for
from tests.swarm.harness import ONE_FILE, assert_sound, gated, independent, landed, prepare, processes_of


def moves(project):
    """The starts and landings, in the order in which they happened."""
    events = map(json.loads, project.read("swamr/.local/events.jsonl").splitlines())
    return [f"{event['event']} {event['task']}" for event in events if event["event"] in ("start", "land")]


@pytest.mark.slow
def test_agents_work_side_by_side_each_on_its_own_branch_and_slot(project, gates):
    agent = f'echo "$SWAMR_SLOT $(git branch --show-current)" > {gates.path}/$SWAMR_TASK_ID.seen; {gated(gates)}'
    prepare(project, {**independent("ABC"), "D": ["A", "B", "C"]}, f"{agent}; ls [ABC].txt > $SWAMR_TASK_ID.saw")
    project.git("branch", "task/B")
    runner = project.start("run", "--concurrency", 2)
    gates.reached("A", "B")
    assert project.statuses() == {"A": "in_progress", "B": "in_progress", "C": "pending", "D": "pending"}
    assert [(gates.path / f"{task}.seen").read_text() for task in "AB"] == ["1 task/A\n", "2 task/B-2\n"]
    assert "another runner" in project.swamr("run", code=5).stderr
    gates.open(*"ABCD")
    assert runner.wait() == 0
    assert project.read("D.saw").split() == ["A.txt", "B.txt", "C.txt"]
    assert project.task("A")["output_files"] == ["A.saw", "A.txt"]
    project.git("branch", "-d", "task/B")
    assert_sound(project)


def test_the_order_is_priority_then_longest_path_then_plan_and_a_dry_run_foretells_it(project):
    needs = {**independent(["small", "also", "head", "urgent"]), "tail": ["head"]}
    prepare(project, needs, size={"small": "S", "also": "S", "head": "S", "tail": "L"}, priority={"urgent": "high"})
    before = project.read("swamr/state.json")
    forecast = project.json("run", "--dry-run", "--concurrency", 1)
    assert [each["id"] for each in forecast["order"]] == ["urgent", "head", "tail", "small", "also"]
    assert (forecast["critical_path"], forecast["lengths"]["1"], forecast["lengths"]["4"]) == (["head", "tail"], 9, 5)
    assert "Critical path: head -> tail" in project.swamr("run", "--dry-run").stdout
    assert project.read("swamr/state.json") == before
    project.swamr("run", "--concurrency", 1)
    # Whether the slot is kept for `tail` depends on how quickly `head` lands.
    assert [task for task in landed(project) if task != "tail"] == ["urgent", "head", "small", "also"]


@pytest.mark.parametrize("mode", ["streaming", "waves"])
def test_streaming_starts_a_task_at_once_and_waves_waits_for_the_level(project, gates, mode):
    prepare(project, {"A": [], "slow": [], "B": ["A"]}, gated(gates))
    gates.open("A", "B")
    runner = project.start("run", "--mode", mode)
    wait_for(lambda: project.task("B" if mode == "streaming" else "A")["status"] == "completed")
    gates.open("slow")
    assert runner.wait() == 0
    assert (moves(project).index("start B") < moves(project).index("land slow")) == (mode == "streaming")


def test_tasks_that_declare_the_same_files_take_turns(project):
    prepare(project, independent("ABC"), files={"A": "`src/`", "B": "`src/b.py`", "C": "`docs/c.md`"})
    project.swamr("run")
    assert moves(project)[:2] == ["start A", "start C"]
    assert moves(project).index("land A") < moves(project).index("start B")


@pytest.mark.slow
def test_a_task_in_the_queue_holds_no_slot(project, gates):
    test = f"test ! -e A.txt || until test -e {gates.path}/test.open; do sleep 0.02; done"
    prepare(project, independent("AB"), config=f'[integration]\ncommands = ["{test}"]')
    runner = project.start("run", "--concurrency", 1)
    wait_for(lambda: project.statuses() == {"A": "integrating", "B": "integrating"})
    gates.open("test")
    assert runner.wait() == 0


def test_a_run_may_be_limited_to_a_phase_or_some_tasks(project):
    second = (
        "\n## Phase 2: Polish\n\n| ID | Task | Depends On |\n|---|---|---|\n| C | Third | - |\n| D | Fourth | C |\n"
    )
    project.init(table("A | First | -", "B | Second | -") + second, agent=ONE_FILE).commit()
    assert "waits for C" in project.swamr("run", "--only", "B,D", code=1).stdout
    assert landed(project) == ["B"]
    project.swamr("run", "--phase", 1)
    assert landed(project) == ["B", "A"]


def test_commands_take_effect_during_a_run(project, gates):
    ask = 'if [ $SWAMR_TASK_ID = Q ] && ! grep -q blue "$SWAMR_PROMPT_FILE"; then echo Colour? > "$SWAMR_AGENT_DIR/needs_human.md"; exit; fi'  # noqa: E501
    prepare(project, {**independent(["A", "Q", "drop"]), "R": ["Q"]}, f"{ask}; {gated(gates)}")
    gates.open("Q", "R", "added", "synced")
    runner = project.start("run")
    gates.reached("A", "drop")
    wait_for(lambda: project.task("Q")["status"] == "blocked")
    assert (project.task("Q")["blocked_reason"], project.task("R")["status"]) == ("Colour?", "pending")
    project.swamr("answer", "Q", "blue")
    project.swamr("skip", "drop")
    project.swamr("add", "One more", "--id", "added")
    project.write("plan.md", project.read("plan.md") + "| synced | Do synced | - |\n")
    project.swamr("sync")
    wait_for(lambda: len(landed(project)) == 4)
    gates.open("A")
    assert runner.wait() == 0
    assert (sorted(landed(project)), processes_of(project)) == (["A", "Q", "R", "added", "synced"], [])


def test_an_outside_agent_works_beside_the_run_and_its_dependents_wait_for_its_commit(project, gates):
    prepare(project, {**independent("AX"), "B": ["X"]}, gated(gates))
    runner = project.start("run", "--concurrency", 2, "--only", "A,B")
    gates.reached("A")
    assert project.swamr("next", "--claim", "--as", "outsider", "--quiet").stdout == "X\n"
    project.write("X.txt", "X\n")
    project.swamr("update", "X", "--status", "completed", "--as", "outsider", "--output-file", "X.txt")
    gates.open("A", "B")
    assert runner.wait() == 1
    assert "B waits until what X made is on main; commit X.txt" in runner.output.read_text()
    project.commit("Mine")
    project.swamr("run")
    assert landed(project) == ["A", "B"]


def test_stop_drains_and_logs_follows_a_task_to_its_end(project, gates):
    prepare(project, independent("AB"), f"echo before; {gated(gates)}; echo after")
    runner = project.start("run", "--concurrency", 1)
    gates.reached("A")
    follower = project.start("logs", "A", "--follow")
    wait_for(lambda: "before" in follower.output.read_text())
    project.swamr("stop")
    gates.open("A")
    assert (runner.wait(), follower.wait()) == (1, 0)
    assert project.statuses() == {"A": "completed", "B": "pending"}
    assert "after" in follower.output.read_text()
    assert "after" in project.swamr("logs", "A").stdout
    assert "no log" in project.swamr("logs", "B", code=2).stderr


def test_stop_now_keeps_the_work_and_uses_no_attempt(project, gates):
    prepare(project, independent("A"), f"touch half-$SWAMR_ATTEMPT; {gated(gates)}")
    runner = project.start("run")
    gates.reached("A")
    project.swamr("stop", "--now")
    assert (runner.wait(), project.statuses(), processes_of(project)) == (1, {"A": "pending"}, [])
    gates.open("A")
    project.swamr("run")
    assert_sound(project)
    assert (project.path / "half-1").exists()


def test_stop_now_ends_the_first_test_of_the_target(project, gates):
    prepare(
        project, independent("A"), config=f'[integration]\ncommands = ["touch {gates.path}/test.reached; sleep 600"]'
    )
    runner = project.start("run")
    gates.reached("test")
    project.swamr("stop", "--now")
    assert (runner.wait(), project.task("A")["attempts"], processes_of(project)) == (1, 0, [])


def test_a_run_that_stays_waits_for_each_answer_and_approval(project):
    ask = 'grep -q blue "$SWAMR_PROMPT_FILE" || { echo Colour? > "$SWAMR_AGENT_DIR/needs_human.md"; exit; }'
    prepare(project, independent("A"), f"{ask}; {ONE_FILE}", "[integration]\nrequire_approval = true")
    assert "swamr run --stay" in project.swamr("run", code=1).stdout
    runner = project.start("run", "--stay")
    wait_for(lambda: "Waiting: A is blocked: Colour? (`swamr answer A TEXT`)" in runner.output.read_text())
    project.swamr("answer", "A", "blue")
    wait_for(lambda: "Waiting: A is blocked: approval" in runner.output.read_text())
    project.swamr("approve", "A")
    assert (runner.wait(), landed(project)) == (0, ["A"])


@pytest.mark.slow
@pytest.mark.parametrize("fix", ["merge --quiet other", "cherry-pick other", "checkout other -- A.txt"])
def test_a_dependent_waits_for_work_that_landed_on_another_branch(project, fix):
    prepare(project, {"A": [], "B": ["A"]}, f"{ONE_FILE}; cat A.txt")
    project.swamr("run", "--only", "A", "--onto", "other")
    project.git("commit", "--allow-empty", "-m", "Mine")
    assert "B needs A, which landed on other" in project.swamr("run", code=1).stdout
    assert project.task("B")["attempts"] == 0
    project.git(*fix.split())
    project.commit("Take A")
    project.swamr("run")


def test_ctrl_c_ends_a_run_that_waits_for_an_earlier_runs_git(project):
    prepare(project, independent("A"))
    with locked(project.path / "swamr/.local/git.lock"):
        runner = project.start("run")
        wait_for(lambda: "Waiting for the git commands" in runner.output.read_text())
        runner.send_signal(signal.SIGINT)
        assert runner.wait(30) == 130


@pytest.mark.slow
def test_a_run_goes_on_when_its_output_is_closed(project):
    prepare(project, {"A": [], "B": ["A"]})
    subprocess.run("swamr run 2>&1 | true", shell=True, cwd=project.path, check=True)
    assert_sound(project)
