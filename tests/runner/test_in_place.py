import json
import signal

import psutil
import pytest

from tests.support import CORPUS, table, wait_for

TWO = table("A | First | —", "B | Second | A")


def gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.slow
@pytest.mark.skipif(not CORPUS.exists(), reason="the corpus of real plans is not beside this checkout")
def test_a_real_plan_is_completed_in_dependency_order(project):
    project.swamr("init", CORPUS / "table" / "cavekit-monitor.md")
    project.configure(agent="echo $SWAMR_TASK_ID >> order.txt")
    project.swamr("run")
    order, tasks = project.read("order.txt").split(), project.state["tasks"]
    assert sorted(order) == sorted(tasks) and len(order) == 56
    edges = [(need, task_id) for task_id, task in tasks.items() for need in task["depends_on"]]
    assert len(edges) == 109
    assert all(order.index(need) < order.index(task_id) for need, task_id in edges)
    assert project.state["project"]["status"] == "completed"


def test_the_prompt_has_the_project_role_task_criteria_and_results(project):
    rows = ["A | Make the {{ 7*7 }} lexer | @backend | — | It lexes", "B | Make the parser | @compiler | A | It parses"]
    agent = """
        cat > "prompt-$SWAMR_TASK_ID.txt"
        echo '{"status": "done", "summary": "tokens are in lex.py"}' > "$SWAMR_AGENT_DIR/result.json"
    """
    project.write("swamr/agents/compiler.md", "Think in grammars.")
    project.init(table(*rows, columns="ID | Task | Agent | Depends On | Criteria"), agent=agent).swamr("run")
    prompt = project.read("prompt-B.txt")
    for part in ('"Test"', "compiler", "Think in grammars.", "Make the parser", "It parses", "tokens are in lex.py"):
        assert part in prompt
    assert "{{ 7*7 }}" in project.read("prompt-A.txt")


def test_a_retry_gets_the_feedback(project):
    config = '[qa]\ncommands = ["test -f $SWAMR_TASK_ID.ok || { echo the widget is missing; exit 1; }"]'
    project.init(TWO, config, agent='! grep -q "^the widget is missing" || touch $SWAMR_TASK_ID.ok').swamr("run")
    assert [(task["status"], task["attempts"]) for task in project.state["tasks"].values()] == [("completed", 2)] * 2


def test_an_escalation_holds_up_only_its_dependents(project):
    plan = table("A | Breaks | —", "B | Follows | A", "C | Apart | —")
    done = project.init(plan, "[run]\nmax_attempts = 2", agent='test "$SWAMR_TASK_ID" != A').swamr("run", code=1)
    assert project.statuses() == {"A": "escalated", "B": "pending", "C": "completed"}
    assert project.task("A")["attempts"] == 2
    assert "swamr retry A" in done.stdout and "waiting for it: B" in done.stdout
    assert "\x1b" not in done.stderr


def test_without_an_executor_it_says_how_to_set_one(project):
    done = project.init(TWO).swamr("run", code=2)
    assert "--executor" in done.stderr and "[agent]" in done.stderr
    assert project.task("A")["attempts"] == 0


def test_run_commands_need_no_agent_and_the_rest_waits_for_one(project):
    plan = table(
        "A | Fixed | — | `echo hi > a` | `grep hi a`", "B | Free | A | |", columns="ID | Task | Deps | Run | Verify"
    )
    done = project.init(plan).swamr("run", code=1)
    assert project.statuses() == {"A": "completed", "B": "pending"}
    assert "B cannot start: no executor is configured" in done.stdout


def test_a_missing_program_uses_no_attempt(project):
    done = project.init(TWO, '[agent]\ncommand = ["no-such-agent"]').swamr("run", code=None)
    assert done.returncode and "no-such-agent" in done.stdout + done.stderr
    assert project.task("A")["status"] == "pending"


@pytest.mark.slow
def test_a_timeout_stops_the_whole_tree(project):
    agent = "setsid sleep 600 & echo $! > child.pid; sleep 600"
    project.init(table("A | Hangs | —"), "timeout_seconds = 1\n[run]\nmax_attempts = 1", agent).swamr("run", code=1)
    assert project.task("A")["status"] == "escalated"
    assert gone(int(project.read("child.pid")))


@pytest.mark.slow
def test_ctrl_c_stops_the_tree_and_running_again_resumes(project):
    agent = "test -f child.pid || { setsid sleep 600 & echo $! > pid; mv pid child.pid; sleep 600; }"
    runner = project.init(TWO, "[run]\nmax_attempts = 1", agent).start("run")
    wait_for((project.path / "child.pid").exists)
    assert "another runner" in project.swamr("run", code=5).stderr
    runner.send_signal(signal.SIGINT)
    assert runner.wait() == 1
    assert gone(int(project.read("child.pid")))
    assert project.statuses() == {"A": "pending", "B": "pending"}
    project.swamr("run")
    assert set(project.statuses().values()) == {"completed"}


@pytest.mark.slow
def test_a_question_blocks_and_the_answer_reaches_the_next_attempt(project):
    agent = 'grep -q "They say: blue" || echo "Which colour?" > "$SWAMR_AGENT_DIR/needs_human.md"'
    notify = json.dumps(["sh", "-c", 'echo "$SWAMR_EVENT $SWAMR_TASK_ID $(cat)" >> told.txt'])
    project.init(table("A | Paint | —"), f"[run]\nnotify = {notify}", agent).swamr("run", code=1)
    assert project.task("A")["blocked_reason"] == "Which colour?"
    told = project.read("told.txt")
    assert "needs_person A A is blocked: Which colour?" in told and "run_ended  0 of 1" in told
    project.swamr("answer", "A", "blue")
    project.swamr("run")


@pytest.mark.parametrize(
    ("result", "feedback"),
    [
        ('{"status": "failed", "summary": "no disk"}', "no disk"),
        ('{"status": "failed", "reason": "no disk"}', "no disk"),
        ("{oops", "result.json cannot be read"),
    ],
)
def test_a_result_file_can_fail_an_attempt_that_exits_0(project, result, feedback):
    agent = f"echo '{result}' > $SWAMR_AGENT_DIR/result.json"
    project.init(table("A | Try | —"), "[run]\nmax_attempts = 1", agent).swamr("run", code=1)
    assert feedback in project.task("A")["qa_feedback"]


def test_in_a_repository_it_commits_nothing_and_still_notices_idleness(project):
    agent = 'test "$SWAMR_TASK_ID" = B || echo work > a.txt'
    project.init(TWO, "[run]\nmax_attempts = 1", agent).commit()
    project.swamr("run", "--in-place", code=1)
    assert project.task("A")["output_files"] == ["a.txt"]
    assert "changed no file" in project.task("B")["qa_feedback"]
    assert project.git("rev-list", "--count", "--all") == "1"


def test_a_task_list_is_initialised_and_run_in_one(project):
    tasks = [{"id": "b", "task": "Second", "dependsOn": ["a"]}, {"id": "a", "task": "First; $(touch hacked)"}]
    project.write("tasks.json", json.dumps(tasks))
    project.configure(agent="echo $SWAMR_TASK_ID >> order.txt")
    assert project.json("run", "tasks.json", "--dry-run")["critical_path"] == ["a", "b"]
    assert not (project.path / "swamr/state.json").exists()
    assert project.json("run", "tasks.json")["outcome"] == "completed"
    assert project.read("order.txt") == "a\nb\n"
    assert not (project.path / "hacked").exists()


@pytest.mark.slow
def test_the_demo_lands_a_program_that_works(project):
    done = project.swamr("demo", "built", env={"HOME": str(project.path)})
    assert "15 words in 3 sentences" in done.stdout
    assert project.git("-C", "built", "log", "--format=%B").count("Swamr-Task: ") == 6
    assert "is not empty" in project.swamr("demo", "built", code=2).stderr
