import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from swamr.agents.acp.session import handshake
from swamr.agents.execute import execute
from tests.agents.jobs import agent, job, script
from tests.support import wait_for

COMMAND = json.dumps([sys.executable, str(Path(__file__).with_name("acp_agent.py"))])


def scripted(folder, settings=""):
    return agent(folder, f'command = {COMMAND}\ntransport = "acp"\n{settings}')


def steps(folder, *steps, **fields):
    return job(folder, json.dumps(steps), **fields)


def received(given):
    return [json.loads(line) for line in (given.worktree / "received.jsonl").read_text().splitlines()]


def cost(amount):
    return [
        "update",
        {"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": {"amount": amount, "currency": "USD"}},
    ]


def is_gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_turn_gives_its_text_and_usage_and_an_unknown_update_is_passed_over(tmp_path, capfd):
    given = steps(tmp_path, ["say", "All "], ["update", {"sessionUpdate": "novel"}], ["say", "done"], cost(0.5))
    reply = execute(scripted(tmp_path), given)
    assert (reply.failure, reply.summary, reply.tokens, reply.cost_usd) == (None, "All done", 3, 0.5)
    assert given.log.read_text().startswith("All done\n")
    assert capfd.readouterr().err == ""


def test_a_retry_loads_the_session_without_its_replay_or_its_cost(tmp_path):
    session = execute(scripted(tmp_path), steps(tmp_path, cost(0.5))).session
    given = steps(tmp_path, ["say", "new"], cost(0.75), session=session)
    reply = execute(scripted(tmp_path), given)
    assert (reply.summary, reply.cost_usd) == ("new", 0.25)
    assert received(given)[-2]["method"] == "session/load"


@pytest.mark.parametrize(
    ("level", "kind", "path", "answer"),
    [
        ("edit", "edit", "src/a.py", "allow_once"),
        ("edit", "edit", "../task/.agent/result.json", "allow_once"),
        ("edit", "execute", ".", "reject_once"),
        ("workspace", "execute", ".", "allow_once"),
        ("workspace", "delete", "../work tree 2/a.py", "reject_once"),
        ("workspace", "edit", "link/a.py", "reject_once"),
        ("workspace", "switch_mode", ".", "reject_once"),
        ("trust", "edit", "../a.py", "allow_once"),
    ],
)
def test_permission_is_answered_by_policy_and_by_the_options_kind(tmp_path, level, kind, path, answer):
    given = steps(tmp_path, ["ask", kind, path], trust=level == "trust")
    (given.worktree / "link").symlink_to(tmp_path)
    settings = "" if level == "trust" else f'permissions = "{level}"'
    assert execute(scripted(tmp_path, settings), given).summary == f"id-{answer}"


def as_codex(folder, **env):
    settings = "".join(f'env.{name} = "{value}"\n' for name, value in env.items())
    return agent(folder, f'preset = "codex"\nprogram = {COMMAND}\ntransport = "acp"\n{settings}')


def test_a_sandboxed_agent_is_put_in_its_safe_mode_and_kept_in_its_sandbox(tmp_path):
    given = steps(tmp_path, ["ask", "execute", "."])
    assert execute(as_codex(tmp_path, MODES="full-access auto"), given).summary == "id-reject_once"
    assert received(given)[2]["params"]["modeId"] == "auto"
    failure = execute(as_codex(tmp_path, MODES="full-access"), given).failure
    assert (failure.fault, "has no mode workspace-write" in failure.message) == ("setup", True)


def test_a_logged_out_agent_is_logged_in_only_if_it_has_a_key(tmp_path):
    assert "codex login" in execute(as_codex(tmp_path, MODES="auto", LOGGED_OUT=1), steps(tmp_path)).failure.message
    assert execute(as_codex(tmp_path, MODES="auto", LOGGED_OUT=1, CODEX_API_KEY="k"), steps(tmp_path)).failure is None


def test_the_tasks_model_is_set_for_the_session(tmp_path):
    given = steps(tmp_path, model="large")
    execute(scripted(tmp_path), given)
    assert received(given)[-2]["params"]["value"] == "large"


@pytest.mark.slow
def test_cancelling_tells_the_agent_and_then_stops_its_children(tmp_path):
    given = steps(tmp_path, ["hang"])
    with ThreadPoolExecutor() as pool:
        running = pool.submit(execute, scripted(tmp_path), given)
        wait_for(lambda: given.log.exists() and "hanging" in given.log.read_text())
        given.control.cancel.set()
    assert (running.result().cancelled, running.result().failure) == (True, None)
    assert received(given)[-1]["method"] == "session/cancel"
    assert is_gone(int((given.worktree / "child").read_text()))


@pytest.mark.slow
@pytest.mark.parametrize("key", ["timeout_seconds", "idle_timeout_seconds"])
def test_a_hanging_agent_times_out(tmp_path, key):
    failure = execute(scripted(tmp_path, f"{key} = 0.5"), steps(tmp_path, ["hang"])).failure
    assert failure.category == "timeout"
    assert f"({key})" in failure.message


@pytest.mark.parametrize(
    ("script_", "category", "fault"),
    [
        ([["error", {"code": -32000, "message": "No"}]], "permission_denied", "provider"),
        ([["error", {"code": 429, "message": "No"}]], "rate_limited", "provider"),
        ([["error", {"code": -32603, "message": "", "data": {"errorKind": "rate_limit"}}]], "rate_limited", "provider"),
        (
            [
                ["say", "last status: 429"],
                [
                    "update",
                    {
                        "sessionUpdate": "session_info_update",
                        "_meta": {"codex": {"threadStatus": {"type": "systemError"}}},
                    },
                ],
            ],
            "rate_limited",
            "provider",
        ),
        ([["exit", 3]], "runtime_error", "work"),
    ],
)
def test_each_way_of_failing_is_sorted(tmp_path, script_, category, fault):
    failure = execute(scripted(tmp_path), steps(tmp_path, *script_)).failure
    assert (failure.category, failure.fault) == (category, fault)


def test_a_program_that_does_not_speak_acp_is_a_broken_setup(tmp_path):
    failure = execute(script(tmp_path, "echo hello; echo usage: x >&2", 'transport = "acp"'), job(tmp_path)).failure
    assert failure.fault == "setup"
    assert "handshake" in failure.message and "usage: x" in failure.message


def test_the_handshake_gives_the_agents_name_and_version(tmp_path):
    assert handshake(scripted(tmp_path)) == ("scripted", "1.2")
