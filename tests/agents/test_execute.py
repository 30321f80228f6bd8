import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from swamr.agents.execute import execute
from swamr.agents.failures import classify
from swamr.agents.launch import prepare
from swamr.agents.presets import presets
from tests.agents.jobs import NOON, agent, job, replaying, script
from tests.support import wait_for

BYPASSES = {"--dangerously-skip-permissions", "--dangerously-bypass-approvals-and-sandbox", "yolo", "--auto", "--force"}


def claude_result(**fields):
    usage = {"input_tokens": 100, "output_tokens": 10, "cache_read_input_tokens": 5}
    return {"type": "result", "subtype": "success", "session_id": "s-1", "usage": usage, "result": "Done", **fields}


def test_placeholders_are_filled_once_and_other_braces_are_left_alone(tmp_path):
    words = ["printf", "%s|", "{task_id}", "{worktree}", "{branch}", "{model} {prompt} ${HOME} {}", "{prompt_file}"]
    given = job(tmp_path, task_id="{branch}; $(id)", branch="task/x")
    reply = execute(agent(tmp_path, f"command = {json.dumps(words)}"), given)
    assert reply.summary == f"{{branch}}; $(id)|{given.worktree}|task/x|{words[5]}|{given.prompt_file}|"


def test_the_prompt_is_on_stdin_unless_the_command_takes_its_file(tmp_path):
    assert execute(script(tmp_path, "cat"), job(tmp_path, "/usr/x 世界")).summary == "/usr/x 世界"
    assert execute(script(tmp_path, "cat # {prompt_file}"), job(tmp_path)).summary == ""


def test_the_environment_has_both_families_of_variables_and_can_be_limited(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "x")
    monkeypatch.setenv("KEEP_THIS", "y")
    given = job(tmp_path, env={"SWAMR_ATTEMPT": "2"}, model="task's")
    execute(script(tmp_path, "env", 'inherit_env = ["KEEP_*"]\nenv.SET = "z"\nmodel = "own"'), given)
    env = dict(line.split("=", 1) for line in given.log.read_text().splitlines())
    assert "SECRET" not in env
    assert [env[name] for name in ("KEEP_THIS", "SET", "SWAMR_ATTEMPT", "SWAMR_MODEL")] == ["y", "z", "2", "task's"]
    assert env["SWAMR_AGENT_DIR"] == env["ALLUVIUM_AGENT_DIR"] == str(given.agent_dir)
    assert env["PWD"] == str(given.worktree)


def test_a_bridge_gets_the_prompt_and_the_worktree_and_a_huge_prompt_by_its_file(tmp_path):
    (tmp_path / "bridge.sh").write_text('printf "%s|" "$@"')
    bridge = agent(tmp_path, 'bridge = "bridge.sh"')
    given = job(tmp_path, 'Say "$HOME"')
    assert execute(bridge, given).summary == f'Say "$HOME"|{given.worktree}|'
    assert str(given.prompt_file) in execute(bridge, job(tmp_path, "x" * 200_000)).summary


@pytest.mark.parametrize(
    ("shell", "settings", "category", "fault"),
    [
        ("echo 429 rate limit exceeded; exit 1", "", "runtime_error", "work"),
        ("kill -9 $$", "", "runtime_error", "work"),
        ("exit 75", "", "rate_limited", "provider"),
        ("exit 77", "", "permission_denied", "provider"),
        ("while echo busy; do sleep 0.02; done", "timeout_seconds = 0.2", "timeout", "work"),
        ("sleep 100", "idle_timeout_seconds = 0.1", "timeout", "work"),
    ],
)
def test_a_scripts_failure_is_sorted_by_its_exit_and_never_by_its_words(tmp_path, shell, settings, category, fault):
    failure = execute(script(tmp_path, shell, settings), job(tmp_path)).failure
    assert (failure.category, failure.fault) == (category, fault)


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ('command = ["no-such-agent"]', "no-such-agent was not found"),
        ('command = ["my-agent --fast"]', "each argument as a string of its own"),
        ('command = ["./swamr/config.toml"]', "chmod +x"),
        ('bridge = "gone.sh"', "gone.sh, does not exist"),
        ('preset = "codex"\nprogram = ["no-such-codex"]', "npm install -g @openai/codex"),
        ('preset = "hermes"\nprogram = ["true"]', "pass --trust"),
        ('preset = "codex"\nprogram = ["true"]\nmodel = "--yolo"', "not the name of a model"),
        ('preset = "codex"\nprogram = ["sh", "-c", "echo unknown flag >&2; exit 2"]', "unknown flag"),
    ],
)
def test_a_program_that_cannot_start_uses_no_attempt_and_names_the_fix(tmp_path, settings, fix):
    failure = execute(agent(tmp_path, settings), job(tmp_path)).failure
    assert failure.fault == "setup"
    assert fix in failure.message


def test_cancelling_stops_the_program_and_is_no_failure(tmp_path):
    given = job(tmp_path)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(execute, script(tmp_path, "touch began; sleep 100"), given)
        wait_for((given.worktree / "began").exists)
        given.control.cancel.set()
    assert (running.result().cancelled, running.result().failure) == (True, None)


def test_a_script_reports_usage_in_a_file_that_never_outlives_its_attempt(tmp_path):
    reporting = script(tmp_path, """echo '{"tokens": 12, "cost_usd": 0.5}' > "$SWAMR_AGENT_DIR/usage.json" """)
    reply = execute(reporting, job(tmp_path))
    assert (reply.tokens, reply.cost_usd) == (12, 0.5)
    reply = execute(script(tmp_path, "true"), job(tmp_path))
    assert (reply.tokens, reply.cost_usd) == (None, None)


@pytest.mark.parametrize("preset", presets())
def test_no_preset_has_a_bypass_flag_without_trust(tmp_path, monkeypatch, preset):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    executor = agent(tmp_path, f'preset = "{preset}"')
    assert not BYPASSES & set(prepare(executor, job(tmp_path)).command)
    trusted = BYPASSES & set(prepare(executor, job(tmp_path, trust=True)).command)
    assert bool(trusted) == (preset not in ("hermes", "aider"))


def test_a_preset_never_gets_a_prompt_that_reads_as_a_slash_command(tmp_path):
    assert prepare(agent(tmp_path, 'preset = "claude-code"'), job(tmp_path, "/clear")).stdin == "Task: /clear"


def test_permissions_are_laid_over_the_users_own_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENCODE_PERMISSION", '{"bash": "allow", "task": "deny"}')
    launch = prepare(agent(tmp_path, 'preset = "opencode"\npermissions = "edit"'), job(tmp_path))
    assert json.loads(launch.env["OPENCODE_PERMISSION"]).items() >= {"bash": "deny", "task": "deny"}.items()


def test_a_retry_resumes_the_session_and_counts_only_its_own_cost(tmp_path):
    first = execute(replaying(tmp_path, "claude-code", [claude_result(total_cost_usd=0.25)]), job(tmp_path))
    assert (first.summary, first.tokens, first.cost_usd) == ("Done", 115, 0.25)
    again = job(tmp_path, session=first.session)
    second = execute(replaying(tmp_path, "claude-code", [claude_result(total_cost_usd=1.0)]), again)
    assert json.loads((again.worktree / "argv.json").read_text())[-2:] == ["--resume", "s-1"]
    assert second.cost_usd == 0.75


@pytest.mark.parametrize("trust", [False, True])
def test_a_session_moves_to_another_worktree_only_if_its_agent_cannot_write_to_the_old_one(tmp_path, trust):
    claude = replaying(tmp_path, "claude-code", [claude_result()])
    session = execute(claude, job(tmp_path)).session
    execute(claude, replace(job(tmp_path, session=session, trust=trust), worktree=tmp_path))
    assert ("--resume" in json.loads((tmp_path / "argv.json").read_text())) != trust


def test_a_command_gets_its_session_in_the_same_worktree_and_keeps_its_own_variable_of_that_name(tmp_path):
    usage = """echo '{"session_id": "s-1"}' > "$SWAMR_AGENT_DIR/usage.json" """
    command = script(tmp_path, f"{usage}; session=own; echo [{{session}}] ${{session}}")
    first = execute(command, job(tmp_path))
    again = job(tmp_path, session=first.session)
    assert (first.summary, execute(command, again).summary) == ("[] own", "[s-1] own")
    assert execute(command, replace(again, worktree=tmp_path)).summary == "[] own"


def test_a_session_that_overflowed_is_dropped(tmp_path):
    events = [claude_result(is_error=True, result="Prompt is too long")]
    reply = execute(replaying(tmp_path, "claude-code", events, code=1), job(tmp_path))
    assert (reply.failure.category, reply.session) == ("context_overflow", None)


def test_words_about_rate_limits_and_lines_of_any_shape_are_only_logged(tmp_path):
    said = {"type": "assistant", "message": {"content": [{"type": "text", "text": "429 rate limit handled"}]}}
    events = ["plain text", "[1]", "null", '{"type": "result", "usage": 3}', said, claude_result()]
    given = job(tmp_path)
    assert execute(replaying(tmp_path, "claude-code", events), given).failure is None
    assert "plain text\n" in given.log.read_text()
    assert "\n429 rate limit handled\n" in given.log.read_text()


def test_exit_zero_without_the_last_event_is_a_failure(tmp_path):
    events = [{"type": "thread.started", "thread_id": "t"}]
    assert "before it had finished" in execute(replaying(tmp_path, "codex", events), job(tmp_path)).failure.message


@pytest.mark.parametrize(("reason", "fails"), [("tool-calls", True), ("stop", False)])
def test_opencode_has_finished_only_if_its_last_step_stopped(tmp_path, reason, fails):
    steps = [{"reason": each, "tokens": {"input": 5}} for each in ("stop", reason)]
    events = [{"type": "step_finish", "sessionID": "s", "part": step} for step in steps]
    assert bool(execute(replaying(tmp_path, "opencode", events), job(tmp_path)).failure) == fails


def test_cursors_calls_tokens_and_result_are_read_as_its_documentation_has_them(tmp_path):
    call = {"shellToolCall": {"args": {"command": "ls"}, "result": {"success": {"stdout": "one.txt"}}}}
    events = [{"type": "tool_call", "subtype": step, "tool_call": call} for step in ("started", "completed")]
    result = '{"status": "completed", "summary": "Listed"}'
    events.append(claude_result(usage={"inputTokens": 7, "outputTokens": 2}, result=f"Done.\n{result}"))
    given = job(tmp_path)
    assert execute(replaying(tmp_path, "cursor", events), given).tokens == 9
    assert "> shell ls\n  one.txt\n" in given.log.read_text()
    assert (given.agent_dir / "result.json").read_text() == result


@pytest.mark.parametrize("preset", ["cursor", "hermes"])
def test_a_presets_error_on_stderr_is_classified(tmp_path, preset):
    program = json.dumps(["sh", "-c", "echo 'Error: Authentication required' >&2; exit 1"])
    failure = execute(agent(tmp_path, f'preset = "{preset}"\nprogram = {program}'), job(tmp_path, trust=True)).failure
    assert (failure.category, failure.fault) == ("permission_denied", "provider")
    assert presets()[preset].login in failure.message


def test_tokens_count_even_if_the_program_is_cut_short(tmp_path):
    events = [
        {"type": "assistant", "session_id": "s", "message": {"id": name, "content": [], "usage": {"input_tokens": 7}}}
        for name in ("first", "first", "second")
    ]
    assert execute(replaying(tmp_path, "claude-code", events, code=1), job(tmp_path)).tokens == 14
    assert execute(replaying(tmp_path, "claude-code", [*events, claude_result()]), job(tmp_path)).tokens == 115


def test_a_stated_reset_is_passed_on(tmp_path):
    reset = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=3)
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": int(reset.timestamp())}}
    events = [limit, claude_result(is_error=True, result="You've hit your limit")]
    assert execute(replaying(tmp_path, "claude-code", events, code=1), job(tmp_path)).failure.retry_at == reset


def test_codex_is_not_left_waiting_for_the_network(tmp_path):
    event = json.dumps({"type": "error", "message": "Reconnecting... waiting for network"})
    program = json.dumps(["sh", "-c", f"echo '{event}'; sleep 1000"])
    assert execute(agent(tmp_path, f'preset = "codex"\nprogram = {program}'), job(tmp_path)).failure.fault == "provider"


@pytest.mark.parametrize(
    ("message", "status", "category", "fault"),
    [
        ("Not logged in · Please run /login", None, "permission_denied", "provider"),
        ("Missing environment variable: `KEY`.", None, "permission_denied", "provider"),
        ("insufficient_quota", 429, "permission_denied", "provider"),
        ("exceeded retry limit, last status: 429", None, "rate_limited", "provider"),
        ("API Error: Repeated 529 Overloaded errors", None, "runtime_error", "provider"),
        ("We're currently experiencing high demand", None, "runtime_error", "provider"),
        ("authentication service unavailable", 503, "runtime_error", "provider"),
        ("There's an issue with the selected model", 404, "runtime_error", "setup"),
        ("Your input exceeds the context window", 400, "context_overflow", "work"),
        ("Context limit reached", None, "context_overflow", "work"),
        ("Reached the maximum of 429 turns", None, "unknown", "work"),
        ("Selected model is at capacity. Please try a different model.", None, "runtime_error", "provider"),
        ("To use Codex with your ChatGPT plan, upgrade to Plus", None, "permission_denied", "provider"),
        ("Your access token could not be refreshed.", None, "permission_denied", "provider"),
        ("Your workspace is out of credits.", None, "permission_denied", "provider"),
        ("You hit your spend cap set in your workspace.", None, "permission_denied", "provider"),
        ("This organization has been disabled.", 400, "permission_denied", "provider"),
    ],
)
def test_errors_are_sorted_by_category_and_fault(message, status, category, fault):
    failure = classify(message, status)
    assert (failure.category, failure.fault) == (category, fault)


@pytest.mark.parametrize(
    ("words", "reset"),
    [
        (f"reached|{int(NOON.timestamp()) + 60}", "06-01 12:01:00"),
        ("· resets 8pm (Europe/Oslo)", "06-01 18:00:59"),
        ("· resets 1:30am (Asia/Dhaka)", "06-01 19:30:59"),
        ("· resets Jun 3, 12am (UTC)", "06-03 00:00:59"),
        ("or try again at Jun 4th, 2030 3:05 PM (UTC).", "06-04 15:05:59"),
        ("Try again in 1 day 2 hours 5 minutes.", "06-02 14:05:00"),
        ("Your quota will reset after 1h2m3s.", "06-01 13:02:03"),
        ("Please retry in 20.5s", "06-01 12:00:20"),
        ("· resets Mon 12:00am (UTC)", "06-03 00:00:59"),
        ("· resets Sat 9am (UTC)", "06-08 09:00:59"),
        ("You will regain access on 2030-07-01 at 00:00 UTC.", "07-01 00:00:59"),
        ("resets 8pm (Not/AZone)", None),
        ("try again in 9999999999999999 days", None),
    ],
)
def test_the_time_at_which_a_limit_resets_is_read(words, reset):
    found = classify(f"usage limit {words}", now=NOON).retry_at
    assert (found and f"{found:%m-%d %H:%M:%S}") == reset
