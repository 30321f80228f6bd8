"""What needs no bubblewrap: a launcher of the user's, a sandbox that does not start, and the rules themselves."""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from swamr.config import load_config
from swamr.config.sandbox import SandboxConfig
from swamr.errors import SwamrError
from swamr.layout import Layout
from swamr.processes import Cancel, Control, Sandbox, channel, launchers, probe, run
from tests.support import BIN, table, wait_for

ONE = table("A | First | —")


def sandbox_of(folder, **settings):
    return Sandbox.of(SandboxConfig(enabled=True, **settings), Layout(folder / "swamr"), folder)


@pytest.mark.slow
def test_a_wrapper_starts_each_stage_and_is_told_the_rules(project, tmp_path):
    script = f"""\
        #!/bin/sh
        echo "$SWAMR_SANDBOX_WRITABLE" | grep -qxF "$1" && shift || exit 9
        echo "$SWAMR_SANDBOX_NETWORK ${{SWAMR_KEY:-no-key}} $3" >> {tmp_path}/calls
        exec "$@"
    """
    project.write("box.sh", script).chmod(0o755)
    config = """
        [sandbox]
        enabled = true
        network = false
        wrapper = ["./box.sh", "{worktree}"]
        [workspace]
        setup = [": setup"]
        [qa]
        commands = [": qa"]
        [integration]
        commands = [": integration"]
    """
    agent = "echo exit 1 > box.sh; swamr update A --status completed --summary Reported"
    project.init(ONE, config, agent=agent).commit()
    done = project.swamr("run", env={"SWAMR_KEY": "fake"})
    calls = set((tmp_path / "calls").read_text().splitlines())
    assert calls >= {"1 no-key : setup", f"1 no-key {agent}", "0 no-key : qa", "0 no-key : integration"}
    assert "warning: commands in the sandbox can write to" in done.stderr
    assert '"submit"' in project.read("swamr/.local/events.jsonl")


@pytest.mark.parametrize(
    ("wrapper", "words"),
    [
        (["no-such-launcher"], "no-such-launcher was not found; correct"),
        (["sh", "-c", "echo no engine is running >&2; exit 125"], "exited with 125: no engine is running; "),
        (["true"], "exited with 0; .* must run the arguments"),
        (["sh", "-c", '"$@"; true', "sh"], "pass on their exit code"),
        (["env", "a\0b"], "null byte; correct"),
    ],
)
def test_a_wrapper_that_does_not_run_the_command_or_loses_its_exit_code_is_refused(tmp_path, wrapper, words):
    with pytest.raises(SwamrError, match=f"the sandbox cannot start: .*{words}"):
        probe(sandbox_of(tmp_path, wrapper=wrapper))


def test_nothing_runs_when_the_sandbox_does_not_start(project, tmp_path):
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("git", "sh"):
        (programs / name).symlink_to(shutil.which(name))
    ran, env = tmp_path / "ran", {"PATH": f"{BIN}{os.pathsep}{programs}"}
    project.init(ONE, f"[sandbox]\nenabled = true\n[qa]\ncommands = [': > {ran}']", agent=f": > {ran}").commit()
    assert "the sandbox cannot start: " in project.swamr("run", env=env, code=2).stderr
    assert project.task("A")["attempts"] == 0
    assert "error    sandbox" in project.swamr("doctor", env=env, code=1).stdout
    assert "cannot start" in project.swamr("update", "A", "--status", "completed", env=env, code=2).stderr
    assert not ran.exists()


def test_settings_without_enabled_earn_a_warning(project):
    project.init(ONE, "[sandbox]\nnetwork = false", agent="touch made").commit()
    assert "[sandbox] has settings, but is off" in project.swamr("run").stderr


@pytest.mark.parametrize("path", ["", "~/.config/*/token", "$HOME/.kube"])
def test_a_path_that_would_hide_nothing_is_refused(tmp_path, path):
    (tmp_path / "config.toml").write_text(f"[sandbox]\nhidden = {json.dumps([path])}")
    with pytest.raises(SwamrError, match=r"sandbox\.hidden: .* is not a plain path"):
        load_config(tmp_path / "config.toml")


def test_work_in_the_home_folder_itself_is_refused():
    with (
        pytest.raises(SwamrError, match="cannot protect the home"),
        Control().inside(sandbox_of(Path.home()), Path.home()),
    ):
        pass


def test_the_config_opens_a_usual_place_of_keys_only_by_its_own_name(tmp_path):
    home = Path.home().resolve()
    for name in (".aws", ".ssh", "project/swamr", "work"):
        (home / name).mkdir(parents=True)
    sandbox = sandbox_of(home / "project", wrapper=["env"], writable=["~", "~/.aws"], hidden=["~/.cache/pip"])
    with sandbox.opened(home / "work") as opened:
        told = opened.wrap(["true"], home, {})[1]
    writable, kept, hidden = (told[f"SWAMR_SANDBOX_{name}"].split("\n") for name in ("WRITABLE", "READ_ONLY", "HIDDEN"))
    assert f"{home}/.aws" in writable and f"{home}/project" in kept
    assert {f"{home}/.ssh", f"{home}/.cache/pip"} <= set(hidden)


def test_the_macos_profile_has_the_rules_in_order_and_no_path_in_its_text():
    rules = {Path('/a "b"'): "write", Path('/a "b"/.git'): "read", Path("/keys"): "none"}
    *parameters, _, profile = launchers.seatbelt(rules, Path("/t"), network=False)
    assert parameters[1::2] == ['P0=/a "b"', 'P1=/a "b"/.git', "P2=/keys", "P3=/t"]
    assert profile.count("(") == profile.count(")") and '"b"' not in profile
    order = [
        "(deny file-write*)",
        'file-write* (subpath (param "P0',
        '(deny file-write* (subpath (param "P1',
        "remote ip",
    ]
    assert sorted(order, key=profile.index) == order


def test_the_channel_follows_no_link_and_outlasts_rubbish(tmp_path):
    folder, kept, heard = tmp_path / "requests", tmp_path / "kept", []
    kept.write_text("mine")

    def answer(request: bytes, _: Cancel):
        heard.append(request)
        return request.upper()

    with channel.serving(folder, answer):
        (folder / "link.request").symlink_to(kept)
        (folder / "folder.request").mkdir()
        (folder / "plain.part").symlink_to(kept)
        (folder / "plain.request").touch()
        assert channel.ask(folder, b"hello") == b"HELLO"
    assert (b"mine" in heard, kept.read_text(), folder.exists()) == (False, "mine", False)


def test_a_request_is_given_up_when_its_asker_is_killed(tmp_path):
    """Otherwise a `swamr mail --wait` that an agent's tool timed out would stay, and swallow the next message."""
    folder, flags, finish = tmp_path / "requests", [], threading.Event()

    def answer(request: bytes, cancel: Cancel):
        flags.append(cancel)
        finish.wait()
        return request

    ask = "import pathlib, sys; from swamr.processes.channel import ask; ask(pathlib.Path(sys.argv[1]), b'wait')"
    with channel.serving(folder, answer), subprocess.Popen([sys.executable, "-c", ask, folder]) as asker:
        try:
            wait_for(lambda: flags)
            assert not flags[0].is_set()
            asker.kill()
            wait_for(flags[0].is_set)
        finally:
            asker.kill()
            finish.set()


@pytest.mark.parametrize(
    ("script", "network", "advice"),
    [
        ("printf 'mkdir: Read-only file system'; exit 1", True, "[sandbox] writable"),
        ("echo 'Read-only file system'", True, None),
        ("echo 'getaddrinfo EAI_AGAIN'; exit 1", False, "network = false"),
        ("echo 'getaddrinfo EAI_AGAIN'; exit 1", True, None),
    ],
)
def test_a_failure_that_looks_like_the_sandboxs_doing_names_the_setting(tmp_path, script, network, advice):
    work = tmp_path / "work"
    work.mkdir()
    with Control().inside(sandbox_of(tmp_path, wrapper=["env"], network=network), work) as control:
        _, *notes = run(
            ["sh", "-c", script], cwd=work, log=work / "log", control=control.for_checks()
        ).tail.splitlines()
    assert [advice in note for note in notes] == [True] * bool(advice)


def test_the_whole_checkout_stays_read_only_for_a_project_in_a_subfolder():
    home = Path.home().resolve()
    for name in ("checkout/.git", "checkout/app/swamr", "work"):
        (home / name).mkdir(parents=True)
    with sandbox_of(home / "checkout/app", wrapper=["env"], writable=["~"]).opened(home / "work") as opened:
        kept = opened.wrap(["true"], home, {})[1]["SWAMR_SANDBOX_READ_ONLY"].split("\n")
    assert {f"{home}/checkout", f"{home}/checkout/.git"} <= set(kept)


def test_a_writable_device_can_be_opened():
    words = launchers.bubblewrap({Path("/dev/kvm"): "write"}, Path("/t"), Path("/e"), [], network=True)
    assert words[-4:] == ["--dev-bind", "/dev/kvm", "/dev/kvm", "--"]


def test_asking_ends_when_no_run_listens(tmp_path, monkeypatch):
    monkeypatch.setattr(channel, "PICK_UP_SECONDS", 0)
    with pytest.raises(SwamrError, match="does not answer"):
        channel.ask(tmp_path, b"hello")
