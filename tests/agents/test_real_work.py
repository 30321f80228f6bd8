"""What a task commonly asks of each real program, and the places where a program does not do as one would expect."""

import json
import os
import shutil
import signal
import subprocess

import psutil
import pytest

from swamr.agents.presets import presets
from tests.agents.real import AGENTS, requests
from tests.support import BIN, TOOLS, require, wait_for

pytestmark = [pytest.mark.external, pytest.mark.timeout(600)]

SUITE = """
import os, pathlib, socket
with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
    pass
cache = pathlib.Path.home() / ".cache/pip"
cache.mkdir(parents=True, exist_ok=True)
(cache / "entry").write_text("cached")
print("the suite", "passed")
"""
SERVER = "python3 -m http.server --bind 127.0.0.1 0 --directory $SWAMR_WORKTREE"


def call(tool, **arguments):
    return f"CALL: {tool} {json.dumps(arguments)}"


def read(name, path):
    return {
        "claude-code": call("Read", file_path=path),
        "codex": f"RUN: cat {path}",
        "gemini": call("read_file", file_path=path),
        "opencode": call("read", filePath=path),
    }[name]


def write(name, path):
    return {
        "claude-code": call("Write", file_path=path, content="{}\n"),
        "codex": rf"RUN: printf '*** Begin Patch\n*** Add File: {path}\n+{{}}\n*** End Patch\n' | apply_patch",
        "gemini": call("write_file", file_path=path, content="{}\n"),
        "opencode": call("write", filePath=path, content="{}\n"),
    }[name]


def plan(real, config, text="Do it.", tasks=1, **files):
    project = real.project
    for name, content in files.items():
        project.write(name, content)
    project.write("tasks.json", json.dumps([{"id": f"T{n + 1}", "task": f"Work.\n{text}\n"} for n in range(tasks)]))
    project.swamr("init", "tasks.json")
    project.configure(f"{config}\n[run]\nmax_attempts = 1\n")
    project.commit()
    return project


def run(real, *args, code=0):
    done = real.project.swamr("run", *args, env=real.env, code=None)
    assert done.returncode == code, done.stdout + done.stderr + log(real)
    return done.stdout


def log(real):
    return "".join(path.read_text() for path in sorted(real.project.path.glob("swamr/.local/tasks/T1/*.log")))


def landed(real):
    return set(real.project.git("show", "--name-only", "--format=", "main").split())


def sandbox_table(real, enabled):
    """This also gives Claude Code what it needs to start its own sandbox."""
    real.env["PATH"] += f"{os.pathsep}{TOOLS / 'socat' / 'bin'}"
    require(all(shutil.which(name, path=real.env["PATH"]) for name in ("bwrap", "socat")), "bwrap or socat is missing")
    return f"[sandbox]\nenabled = {json.dumps(enabled)}\n"


@pytest.mark.parametrize(
    ("name", "transport", "confined"),
    [(name, "command", confined) for name in AGENTS for confined in (False, True)]
    + [("claude-code", "acp", True), ("codex", "acp", True)],
)
def test_an_ordinary_day(real, name, transport, confined):
    stub = real.agent(name)
    (real.home / ".cache").mkdir()
    stub.steps = [
        write(name, "package.json"),
        read(name, "notes.txt"),
        # OpenCode asks about this one, and Claude Code would wait for this server.
        *([read(name, ".env")] if name == "opencode" else []),
        *([call("Bash", command=SERVER, run_in_background=True, timeout=3000)] if name == "claude-code" else []),
        write(name, ".editorconfig"),
        "RUN: $(command -v python3) suite.py",
        f"RUN: nohup {SERVER} >/dev/null 2>&1 &",
        "RUN: swamr update T1 --status completed --summary Reported",
    ]
    config = f'[executors.{name}]\ntransport = "{transport}"\ntimeout_seconds = 400\n{sandbox_table(real, confined)}'
    files = {"notes.txt": "a line to be read\n", ".env": "A=1\n", "suite.py": SUITE}
    project = plan(real, config + '[qa]\ncommands = ["python3 suite.py"]', stub.steps[0], **files)
    run(real)
    told = json.dumps(requests(stub)[-1])
    assert landed(real) == {"package.json", ".editorconfig"}, log(real)
    assert project.task("T1")["summary"] == "Reported", log(real)
    assert "a line to be read" in told
    # Where the program's own sandbox forbids the tests, the prompt has said so.
    forbidden = name in ("claude-code", "codex") and not confined
    assert ("the suite passed" in told, "package caches included" in told) == (not forbidden, forbidden), log(real)
    lines = (" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
    assert not [line for line in lines if "http.server" in line and str(real.home.parent) in line]


@pytest.mark.parametrize("confined", [False, True])
def test_aiders_day_leaves_only_its_work_and_opts_in_to_nothing(real, confined):
    stub = real.agent("aider")
    edits = "".join(f"{name}\n```\n{{}}\n```\n\n" for name in ("package.json", ".editorconfig"))
    stub.says = edits + '{"status": "completed", "summary": "Reported"}'
    text = f"Follow notes.txt and http://127.0.0.1:{stub.server_port}/page"
    files = {"notes.txt": "a line to be read\n", "library.py": "def only_in_the_map():\n    pass\n"}
    project = plan(real, f"[executors.aider]\n{sandbox_table(real, confined)}", text, **files)
    run(real)
    told, task = json.dumps(requests(stub)[0]), project.task("T1")
    assert landed(real) == {"package.json", ".editorconfig"}, log(real)
    assert (task["summary"], task["tokens"] > 0, task["cost_usd"] > 0) == ("Reported", True, True)
    assert all(words in told for words in ("a line to be read", "only_in_the_map", "No command can be run"))
    assert '"/page"' not in stub.log.read_text()
    assert not any(json.loads(path.read_text())["asked_opt_in"] for path in real.home.glob(".aider/analytics.json"))


def test_aiders_refused_login_uses_no_attempt_although_it_exits_zero(real):
    real.agent("aider").fail = 401
    project = plan(real, "[executors.aider]")
    assert "set the API key of its model" in run(real, code=1)
    assert project.statuses() == {"T1": "pending"}


def test_the_placeholders_of_a_killed_claude_code_do_not_land(real):
    sandbox_table(real, False)
    stub = real.agent("claude-code")
    stub.steps = ["RUN: touch .keep $SWAMR_AGENT_DIR/began; sleep 1000"]
    project = plan(real, "[executors.claude-code]")
    runner = project.start("run", env=real.env)
    wait_for((project.path / "swamr/.local/tasks/T1/.agent/began").exists, 200)
    (claude,) = psutil.Process(runner.pid).children()
    workspace = claude.cwd()
    os.kill(runner.pid, signal.SIGKILL)
    claude.kill()
    runner.wait()
    assert ".bashrc" in os.listdir(workspace)  # noqa: PTH208
    # The conversation goes on, and has the first step in it if Claude Code saved that before the kill.
    stub.steps = ["RUN: echo x > work.txt"] * 2
    run(real)
    assert landed(real) == {".keep", "work.txt"}
    task = project.task("T1")
    assert [attempt["tokens"] for attempt in task["history"]] == [110, 220]
    assert project.state["metrics"]["unpriced_attempts"] == 1


def test_where_bubblewrap_cannot_start_doctor_says_so_and_claude_code_uses_no_attempt(real):
    stub = real.agent("claude-code")
    project = plan(real, f"[executors.claude-code]\n{sandbox_table(real, False)}")
    forbidding = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", BIN / "swamr"]
    for command in ("doctor", "run"):
        done = subprocess.run([*forbidding, command], cwd=project.path, env=real.env, capture_output=True, text=True)
        assert done.returncode == 1 and "which its sandbox uses, cannot start" in done.stdout, done.stdout + done.stderr
    assert not requests(stub)
    # With max_attempts = 1, a spent attempt would have escalated the task.
    stub.steps = ["RUN: echo x > work.txt"]
    run(real)
    assert landed(real) == {"work.txt"}


def test_claude_codes_subagents_are_counted_once_also_in_a_resumed_session(real):
    stub = real.agent("claude-code")
    step = call(
        "Agent", description="Help", prompt="RUN: echo $SWAMR_ATTEMPT >> tries.txt", subagent_type="general-purpose"
    )
    project = plan(real, "", step)
    project.configure('[executors.claude-code]\n[qa]\ncommands = ["grep -q 2 tries.txt"]')
    run(real)
    assert [attempt["tokens"] for attempt in project.task("T1")["history"]] == [440, 440]
    assert len(requests(stub)) == 8


def test_over_acp_a_sandboxed_command_is_refused_the_network(real):
    stub = real.agent("claude-code")
    fetch = f"curl -sS -m 20 --noproxy '' http://127.0.0.1:{stub.server_port}/page"
    plan(
        real,
        f'[executors.claude-code]\ntransport = "acp"\n{sandbox_table(real, False)}',
        f"RUN: {fetch}; touch tried.txt",
    )
    run(real)
    assert "permission denied: 127.0.0.1" in log(real)
    assert '"/page"' not in stub.log.read_text()


def test_codex_can_read_its_workspace_and_no_more_when_it_may_only_edit(real):
    stub = real.agent("codex")
    stub.steps = [
        call("mcp__files.list_files"),
        call("mcp__files.read_file", path="notes.txt"),
        call("mcp__files.search", text="needle"),
        call("mcp__files.read_file", path=str(real.home / ".gitconfig")),
        "RUN: touch ran.txt",
    ]
    files = {"notes.txt": "a line to be read\n", "src/deep.txt": "hay\na needle\n"}
    plan(real, '[executors.codex]\npermissions = "edit"', **files)
    assert "changed no file" in run(real, code=1)
    told = json.dumps(requests(stub)[-1])
    for words in ("tasks.json", "a line to be read", "src/deep.txt:2: a needle", "is outside the workspace"):
        assert words in told, log(real)


@pytest.mark.parametrize(
    ("status", "error", "said"),
    [
        (503, {"code": "server_is_overloaded", "message": "x"}, "at capacity"),
        (429, {"type": "usage_not_included", "message": "x"}, "upgrade to Plus"),
        (400, {"message": "Wording from the future"}, "Wording from the future"),
    ],
)
def test_a_provider_that_refuses_codex_uses_up_no_attempt(real, status, error, said):
    stub = real.agent("codex")
    stub.fail, stub.error = status, error
    with (real.home / ".codex/config.toml").open("a") as settings:
        settings.write("request_max_retries = 0\nstream_max_retries = 0\n")
    project = plan(real, "[executors.codex]\nslots = 1", tasks=4)
    output = run(real, "--no-wait", code=1)
    assert said in output
    assert ("is paused until" in output) == (status != 429)
    assert set(project.statuses().values()) == {"pending"}


def test_a_wrapper_script_loses_nothing_and_doctor_finds_its_bad_login(real):
    stub = real.agent("claude-code")
    wrapper = ["sh", "-c", "claude -p --output-format stream-json --verbose --allowedTools Bash | cat"]
    project = plan(real, f'[agent]\ncommand = {json.dumps(wrapper)}\noutput = "claude-code"', "RUN: echo 1 > one.txt")
    stub.fail = 401
    assert "/login" in project.swamr("doctor", "--live", env=real.env, code=1).stdout
    stub.fail, before = None, len(requests(stub))
    assert "the live call worked (110 tokens)" in project.swamr("doctor", "--live", env=real.env).stdout
    assert len(requests(stub)) == before + 1
    run(real)
    assert (project.task("T1")["tokens"], project.task("T1")["cost_usd"] > 0) == (220, True)
    assert "> Bash echo 1 > one.txt\n" in log(real)


@pytest.mark.parametrize("name", [*AGENTS, "aider"])
def test_a_live_call_tells_a_bad_login_from_a_good_one(real, name):
    stub = real.agent(name)
    project = plan(real, f"[executors.{name}]")
    stub.fail = 401
    refused = project.json("doctor", "--live", env=real.env, code=1)["checks"][-1]["message"]
    assert refused.startswith("the live call failed") and refused.endswith(presets()[name].login)
    stub.fail = None
    assert "the live call worked (" in project.swamr("doctor", "--live", env=real.env).stdout
