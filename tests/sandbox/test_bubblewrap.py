"""Runs in the real sandbox. The project and HOME lie under the temporary folder, and every key is a fake."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.inbox.harness import COPY, Box
from tests.support import BIN, table, wait_for

pytestmark = [pytest.mark.external, pytest.mark.usefixtures("bubblewrap")]

ONE = table("A | First | —")
ON = "[sandbox]\nenabled = true\n"
WHERE = 'echo "${SWAMR_SANDBOX:-outside}"'


def log_of(project, task="A"):
    return project.read(f"swamr/.local/tasks/{task}/attempt-1.log")


def put(path, text="a fake key\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def sleepers(project):
    """The `sleep` processes that this test's runs have started."""
    return [
        process
        for process in psutil.process_iter(["name", "environ"])
        if process.info["name"] == "sleep"
        and (process.info["environ"] or {}).get("SWAMR_DIR") == str(project.path / "swamr")
    ]


def test_every_stage_writes_only_where_it_should_and_reads_no_key(project):
    home, swamr = Path.home(), project.path / "swamr"
    names = [".ssh/id_rsa", ".aws/credentials", ".git-credentials", ".config/gh/hosts.yml", ".local/state/swamr/keys/k"]
    keys = [put(home / name) for name in [*names, "diary/today"]]
    closed = [project.path / "plan.md", project.path / "new", project.path / ".git/config", swamr / "state.json"]
    closed += [swamr / "config.toml", swamr / ".local/new", home / ".gitconfig", home / "new", home / ".ssh/new"]
    closed += [home / ".git-credentials", home / "diary/new"]
    keys.append(swamr / ".local/board/operator-token")
    project.write(
        "probe.sh",
        f"""
        set -e
        for path in {" ".join(map(str, closed))} ../beside $PWD.swamr/HEAD; do
            if touch $path; then echo "wrote $path"; exit 1; fi
        done
        if cat {" ".join(map(str, keys))} /proc/[0-9]*/environ | grep -a "a fake"; then exit 1; fi
        test "$KEPT_TOKEN $GH_TOKEN" = "kept kept"
        touch ~/diary/open/a here.log "$(mktemp)" /tmp/fixed ~/.cache/pip/wheel
        test "$(wc -c < ~/.git-credentials)" = 0
        git log -1 --oneline > /dev/null
        echo $1 >> ~/extra/stages
        """,
    )
    project.write(".gitignore", "*.log\n")
    config = f"""
        {ON}writable = ["~/extra", "~/diary/open"]
        hidden = ["~/diary"]
        keep_env = ["GH_*"]
        [workspace]
        install = ["sh probe.sh install"]
        setup = ["sh probe.sh setup"]
        teardown = ["sh probe.sh teardown"]
        [qa]
        commands = ["sh probe.sh qa"]
        reviewer = "critic"
        [executors.critic]
        command = ["sh", "-ec", '''sh probe.sh review; echo '{{"status": "ok"}}' > $SWAMR_AGENT_DIR/result.json''']
        [integration]
        commands = ["sh probe.sh integration"]
    """
    project.init(ONE, config, agent='sh probe.sh agent && touch made "$SWAMR_TASK_DIR/a" "$SWAMR_AGENT_DIR/b"').commit()
    put(keys[-1])
    secrets = ["SWAMR_OPERATOR_TOKEN", "SWAMR_FORGE_TOKEN", "SWAMR_KEY", "AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN"]
    env = dict.fromkeys(secrets, "a fake token") | {"KEPT_TOKEN": "kept", "GH_TOKEN": "kept", "KUBECONFIG": os.devnull}
    done = project.swamr("run", env=env)
    stages = {"install", "setup", "agent", "qa", "review", "teardown", "integration"}
    assert set((home / "extra/stages").read_text().split()) == stages
    assert not (home / "new").exists() and "warning" not in done.stderr
    assert project.git("show", "--name-only", "--format=", "main") == "made"


def test_the_temporary_folder_lasts_for_one_attempt_and_a_run_command_is_outside(project, tmp_path):
    plan = table("A | First | — |", f"B | Second | A | `{WHERE} > b`", columns="ID | Task | Depends On | Run")
    config = f'{ON}[workspace]\nsetup = ["mkdir /tmp/database"]\n[qa]\ncommands = ["test -d /tmp/database"]'
    project.init(plan, config, agent=f"test -d /tmp/database && {WHERE} > a").commit()
    (tmp_path / "tmp").mkdir()
    project.swamr("run", env={"TMPDIR": str(tmp_path / "tmp")})
    assert (project.read("a"), project.read("b")) == ("1\n", "outside\n")
    assert not any((tmp_path / "tmp").iterdir())


def test_a_project_in_a_subfolder_may_write_to_all_of_its_clone(project):
    project.write("README", "").parent.joinpath("app").mkdir()
    project.commit()
    inner = type(project)(project.path / "app").init(ONE, ON, agent="echo new > ../README && git commit -qam Mine")
    project.commit()
    inner.swamr("run")
    assert project.read("README") == "new\n"


def test_without_a_network_checks_have_only_a_loopback_of_their_own(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = "import socket as s; s.create_connection({})"
        reach = shlex.join([sys.executable, "-c", connect.format(listener.getsockname())])
        own = shlex.join(
            [sys.executable, "-c", connect.format("(own := s.create_server(('127.0.0.1', 0))).getsockname()")]
        )
        checks = json.dumps([own, f"! {reach}"])
        config = f"{ON}network = false\n[workspace]\nsetup = {json.dumps([reach])}\n"
        config += f"[qa]\ncommands = {checks}\n[integration]\ncommands = {checks}"
        project.init(ONE, config, agent=f"{reach} && touch made").commit()
        project.swamr("run")
    assert "ConnectionRefusedError" in log_of(project)


def test_an_agent_reports_on_its_own_task_and_uses_the_board(project):
    agent = """
        set -e
        mkdir deep; cd deep; touch made
        swamr touch A
        swamr board claim-file deep/made
        swamr board post general "Größe: it's \\$HOME"
        swamr status --json > status.json
        swamr show B
        swamr update --help > /dev/null
        swamr update A --status blocked --qa-feedback "Which colour?" --output-file made
    """
    project.init(table("A | First | —", "B | Second | A"), ON, agent=agent).commit()
    project.swamr("run", code=1)
    task = project.task("A")
    assert (task["status"], task["blocked_reason"]) == ("blocked", "Which colour?"), log_of(project)
    assert project.json("board", "read")["posts"][0]["content"] == "Größe: it's $HOME"
    assert [claim["task_key"] for claim in project.json("board", "claims")["claims"]] == ["file:deep/made"]


def test_an_agent_cannot_report_on_anything_else(project, tmp_path):
    other = type(project)(tmp_path / "other").init(ONE)
    refused = {
        "swamr update B --status skipped": "any task but its own, A",
        "swamr update --status=skipped -- B": "any task but its own, A",
        "swamr touch B": "any task but its own, A",
        "swamr board claim ' B'": "any task but its own, A",
        "swamr board report B done": "any task but its own, A",
        "swamr update A --status completed --force": "--force",
        "swamr update A --status completed --as ann": "anyone but",
        "SWAMR_AS=ann swamr board post general hello": "anyone but",
        f"swamr update A --status skipped --dir {other.path}": "another project",
        f"swamr --dir {other.path} update A --status skipped": "another project",
        "swamr update A --status skipped --server nowhere": "--server",
        "swamr board assign B ann": "may not use `swamr board assign`",
        "swamr update A": "Missing option",
        "swamr skip B": "in the sandbox, an agent can change the project only with",
    }
    agent = "".join(f"{command} 2> said-{n}; echo $? >> said-{n}\n" for n, command in enumerate(refused))
    project.init(table("A | First | —", "B | Second | —"), ON, agent=agent).commit()
    project.swamr("run", "--only", "A")
    for number, (command, words) in enumerate(refused.items()):
        said = project.read(f"said-{number}")
        assert words in said and said.endswith("\n2\n") and "Traceback" not in said, (command, said)
    assert (project.statuses()["B"], other.statuses()["A"]) == ("pending", "pending")


def test_a_link_in_the_tasks_folder_does_not_lead_swamr_outside(project):
    key, profile = put(Path.home() / ".ssh/id_rsa"), put(Path.home() / ".profile", "mine\n")
    agent = f"""
        touch made
        ln -sf {key} $SWAMR_AGENT_DIR/needs_human.md
        ln -sf {profile} $SWAMR_TASK_DIR/attempt-1.log
    """
    project.init(ONE, f'{ON}[qa]\ncommands = ["echo checked"]', agent=agent).commit()
    project.swamr("run")
    assert profile.read_text() == "mine\n"
    assert "a fake key" not in project.read("swamr/state.json")


def test_in_place_the_checkout_is_writable_but_not_git_the_plan_or_swamrs_folder(project):
    closed = ".git/config plan.md swamr/state.json swamr/config.toml ~/new ../new"
    agent = f"for path in made {closed}; do touch $path && echo $path >> wrote; done; swamr update A --status completed"
    project.init(ONE, ON, agent=agent).commit()
    project.swamr("run", "--in-place")
    assert project.read("wrote") == "made\n"


def test_the_qa_of_update_is_inside_too(project):
    project.init(ONE, f"{ON}[qa]\ncommands = ['{WHERE} > where', '! touch swamr/config.toml']").commit()
    project.swamr("update", "A", "--status", "completed")
    assert project.read("where") == "1\n"


def test_a_dropped_item_is_worked_on_inside(project):
    box = Box(project).set_up(f'{COPY}{WHERE} > "$SWAMR_TASK_DIR/where"', ON)
    box.put("note.md")
    assert box.drain().ok
    assert (box.only("done") / "where").read_text() == "1\n"


def test_a_plan_is_drafted_inside(project):
    project.write("draft.md", ONE)
    project.configure(ON, agent=f"touch {project.path}/new; cp draft.md swamr/plan.md")
    project.commit()
    project.swamr("plan", "Build it", "--rounds", 1, code=None)
    assert (project.read("swamr/plan.md"), (project.path / "new").exists()) == (ONE, False)


def test_a_missing_program_is_a_broken_set_up_and_no_failure_of_the_work(project):
    project.init(ONE, f'[agent]\ncommand = ["bin/{{task_id}}"]\n{ON}').commit()
    project.swamr("run", code=1)
    assert (project.task("A")["blocked_on"], "bin/A" in project.task("A")["blocked_reason"]) == ("setup", True)


def test_a_timeout_gives_the_agent_time_to_tidy_up_and_leaves_nothing(project):
    agent = "trap 'sleep 0.3; echo tidied; exit' TERM; setsid sleep 600 & sleep 600 & wait"
    project.init(ONE, f"timeout_seconds = 1.5\n{ON}[run]\nmax_attempts = 1", agent=agent).commit()
    project.swamr("run", code=1)
    assert "tidied" in log_of(project)
    assert not sleepers(project)


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_nothing_outlives_a_stop_or_the_run_after_a_kill(project, how):
    agent = "test $SWAMR_ATTEMPT = 1 || exit 0; touch half; setsid sleep 600 & sleep 600"
    project.init(ONE, ON, agent=agent).commit()
    run = project.start("run")
    wait_for(lambda: len(sleepers(project)) == 2)
    if how == "stop":
        project.swamr("stop", "--now")
    else:
        os.kill(run.pid, signal.SIGKILL)
    run.wait()
    assert len(sleepers(project)) == (2 if how == "kill" else 0)
    project.swamr("run")
    assert not sleepers(project)
    assert (project.path / "half").exists()


def test_a_system_that_forbids_namespaces_is_refused_with_bubblewraps_own_words(project):
    project.init(ONE, ON, agent="touch made").commit()
    forbidding = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns"]
    done = subprocess.run([*forbidding, BIN / "swamr", "run"], cwd=project.path, capture_output=True, text=True)
    assert done.returncode == 2 and "cannot start: bwrap exited with 1: bwrap: " in done.stderr, done.stderr
    assert project.task("A")["attempts"] == 0


def test_doctor_starts_it(project):
    project.init(ONE, ON).commit()
    found = [check for check in project.json("doctor")["checks"] if check["subject"] == "sandbox"]
    assert [(check["status"], check["message"]) for check in found] == [("ok", "bwrap started, and ran a command")]
