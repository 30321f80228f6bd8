"""The real agents, through the real command. Only the model is a stand-in."""

import json
import time
from datetime import UTC, datetime

import pytest

from tests.agents.real import AGENTS, requests
from tests.support import wait_for

pytestmark = [pytest.mark.external, pytest.mark.timeout(600)]


def prepare(agents, config, *tasks):
    """Each task is the command that the model will run, or that and further fields."""
    listed = [
        {"id": f"T{number}", **fields, "task": f"Make the file.\nRUN: {command}\n"}
        for number, (command, fields) in enumerate(((task, {}) if isinstance(task, str) else task for task in tasks), 1)
    ]
    project = agents.project
    project.write("tasks.json", json.dumps(listed))
    project.swamr("init", "tasks.json")
    project.configure(config)
    project.commit()
    return project


def last_run(project):
    return project.json("status", project.json("history")["runs"][0]["id"])


@pytest.mark.parametrize("transport", ["command", "acp"])
@pytest.mark.parametrize("name", AGENTS)
def test_a_task_goes_from_plan_to_landed_commit(real, name, transport):
    real.agent(name)
    result = """echo '{"status": "completed", "summary": "Greeted"}' > "$SWAMR_AGENT_DIR/result.json" """
    config = f'[executors.{name}]\ntransport = "{transport}"\n[qa]\ncommands = ["grep -q hello hello.txt"]'
    project = prepare(real, config, f"echo hello > hello.txt; {result}")
    project.swamr("run", env=real.env)
    assert project.git("show", "--name-only", "--format=%(trailers:key=Swamr-Task)", "main").split() == [
        *("Swamr-Task:", "T1", "hello.txt")
    ]
    task = project.task("T1")
    assert (task["status"], task["attempts"], task["summary"]) == ("completed", 1, "Greeted")
    assert task["tokens"] == project.state["metrics"]["tokens"] >= 110
    assert ("cost_usd" in task) == (name == "claude-code")


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_a_retry_resumes_the_session_with_the_tasks_model(real, name):
    stub = real.agent(name)
    qa = '[qa]\ncommands = ["grep -q 2 tries.txt"]'
    project = prepare(real, qa, ('echo "$SWAMR_ATTEMPT" >> tries.txt', {"model": "chosen-model"}))
    project.swamr("run", "--executor", name, env=real.env)
    last = requests(stub)[-1]
    assert last["model"] == "chosen-model"
    assert json.dumps(last).count("RUN: ") >= 2
    assert [attempt["tokens"] for attempt in project.task("T1")["history"]] == [220, 220]


def test_a_rate_limited_agent_loses_its_task_but_no_attempt_and_is_taken_back_when_it_recovers(real):
    limited = real.agent("codex")
    real.agent("claude-code")
    limited.fail = 429
    config = (
        '[run]\nmax_attempts = 1\n[executors.codex]\nagents = ["dev"]\ncooldown_seconds = 2\n[executors.claude-code]'
    )
    project = prepare(
        real,
        config,
        ("until test -e $SWAMR_TASK_DIR/go; do sleep 0.1; done; echo 1 > one.txt", {"persona": "dev"}),
        ("echo 2 > two.txt", {"executor": "codex", "dependsOn": ["T1"]}),
    )
    run = project.start("run", env=real.env)
    wait_for(lambda: "breaker OPEN" in run.output.read_text(), 120)
    limited.fail = None
    project.write("swamr/.local/tasks/T1/go", "")
    assert run.wait() == 0, run.output.read_text()
    report = last_run(project)
    assert report["reroutes"] == [{"task": "T1", "from": "codex", "to": "claude-code", "cause": "rate_limited"}]
    assert [change["state"] for change in report["breaker_changes"]] == ["OPEN", "HALF_OPEN", "CLOSED"]
    assert {"one.txt", "two.txt"} <= set(project.git("ls-tree", "--name-only", "main").split())


def test_a_usage_limit_holds_until_its_stated_reset_even_across_runs(real):
    stub = real.agent("codex")
    stub.fail, stub.resets_at = 429, int(time.time()) + 3 * 86400
    project = prepare(real, "[executors.codex]", "echo 1 > one.txt")
    reset, env = f"{datetime.fromtimestamp(stub.resets_at, UTC):%d %b %H:%M}", real.env | {"TZ": "UTC"}
    assert reset in project.swamr("run", "--no-wait", env=env, code=1).stdout
    asked = len(requests(stub))
    assert reset in project.swamr("run", "--no-wait", env=env, code=1).stdout
    assert (len(requests(stub)), project.task("T1")["status"]) == (asked, "pending")


def test_a_refused_login_ends_the_run_with_the_fix(real):
    stub = real.agent("claude-code")
    stub.fail = 401
    project = prepare(real, "[run]\nmax_attempts = 1", "echo 1 > one.txt")
    done = project.swamr("run", "--executor", "claude-code", env=real.env, code=1)
    assert "/login" in done.stdout
    assert project.task("T1")["attempts"] == 1
    stub.fail = None
    project.swamr("run", "--executor", "claude-code", env=real.env)


def test_codex_writes_outside_its_worktree_only_when_trusted(real):
    real.agent("codex")
    outside = real.home / "outside.txt"
    command = f"echo x > {outside}; echo x > $SWAMR_TASK_ID.txt"
    project = prepare(real, "[executors.codex]", command)
    project.swamr("run", env=real.env)
    assert not outside.exists()
    project.swamr("reopen", "T1")
    project.git("rm", "-q", "T1.txt")
    project.git("commit", "-qm", "Undo")
    project.swamr("run", "--trust", env=real.env)
    assert outside.exists()


def test_doctor_meets_every_agent_and_calls_no_model(real):
    stubs = [real.agent(name) for name in AGENTS]
    tables = (f'[executors.{name}]\n[executors.{name}-acp]\npreset = "{name}"\ntransport = "acp"\n' for name in AGENTS)
    project = prepare(real, "".join(tables), "true")
    found = [check for check in project.json("doctor", env=real.env)["checks"] if check["message"].startswith("found")]
    assert [(check["status"], "ACP handshake" in check["message"]) for check in found] == 4 * [
        ("ok", False),
        ("ok", True),
    ]
    assert not any(map(requests, stubs))
