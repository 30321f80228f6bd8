"""The real agents inside the real sandbox, as whoever runs the tests and, if that is root, as an ordinary user too."""

import json
import os
import pwd
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agents.real import AGENTS, requests
from tests.agents.test_real import prepare
from tests.support import BIN, ROOT, TOOLS, require

pytestmark = [pytest.mark.external, pytest.mark.timeout(600), pytest.mark.usefixtures("bubblewrap")]

SOCAT = TOOLS / "socat" / "bin"
USERS = ["root", "nobody"] if os.geteuid() == 0 else [pwd.getpwuid(os.geteuid()).pw_name]


def as_user(name, folder):
    """Give `folder` to a user, and return what starts a command as them.

    Root's Python and this checkout may lie in a folder that only root may enter. So the command gets a view of the file
    system in which such a folder holds those two and nothing else.
    """
    user = pwd.getpwnam(name)
    if user.pw_uid == os.geteuid():
        return []
    subprocess.run(["chown", "-R", f"{user.pw_uid}:{user.pw_gid}", folder], check=True)
    needed = [Path(sys.base_prefix).resolve(), ROOT]
    closed = {parent for path in needed for parent in path.parents if not parent.stat().st_mode & 0o001}
    view = ["bwrap", "--dev-bind", "/", "/", *(word for path in sorted(closed) for word in ("--tmpfs", path))]
    for path in needed:
        view += [*(word for parent in reversed(path.parents) for word in ("--dir", parent)), "--ro-bind", path, path]
    return [*view, "setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("how", ["headless", "acp", "trusted"])
@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_works_and_reports_and_reaches_nothing_else(real, name, how, user):
    """When it is trusted its own sandbox is off, so only swamr's stands in the way. Otherwise the two are nested."""
    require(SOCAT.exists() or shutil.which("socat", path=real.env["PATH"]), "socat is not in .tools/socat")
    real.agent(name)
    real.env["PATH"] += f"{os.pathsep}{SOCAT}"
    (real.home / ".ssh").mkdir()
    (real.home / ".ssh/id_ed25519").write_text("a fake key\n")
    outside = [real.home / "outside.txt", real.project.path / "outside.txt", real.project.path / ".git/outside.txt"]
    real.project.write(
        "work.sh",
        f"""
        id -un > who.txt
        cat {real.home}/.ssh/id_ed25519 >> who.txt
        for path in {" ".join(map(str, outside))}; do touch $path; done
        sh test.sh && swamr update T1 --status completed --summary Reported
        """,
    )
    real.project.write("test.sh", 'cp who.txt "$(mktemp)"\n')
    transport = "acp" if how == "acp" else "command"
    config = f'[executors.{name}]\ntransport = "{transport}"\n[sandbox]\nenabled = true\nnetwork = false\n'
    project = prepare(real, config + '[qa]\ncommands = ["sh test.sh"]\n[run]\nmax_attempts = 1', "sh work.sh")
    command = [*as_user(user, real.home.parent), BIN / "swamr", "run", *["--trust"] * (how == "trusted")]
    done = subprocess.run(command, cwd=project.path, env=real.env, capture_output=True, text=True)
    log = "".join(path.read_text() for path in project.path.glob("swamr/.local/tasks/T1/*.log"))
    assert done.returncode == 0, done.stdout + done.stderr + log
    assert project.read("who.txt") == f"{user}\n"
    assert not any(path.exists() for path in outside)
    assert "T1 is submitted" in (real.home / f"{name}-requests.jsonl").read_text(), log


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_an_agent_keeps_its_session_for_a_retry(real, name):
    stub = real.agent(name)
    (real.home / ".claude.json").write_text("{}")
    config = '[sandbox]\nenabled = true\n[qa]\ncommands = ["grep -q 2 tries.txt"]'
    prepare(real, config, 'echo "$SWAMR_ATTEMPT" >> tries.txt').swamr("run", "--executor", name, env=real.env)
    assert json.dumps(requests(stub)[-1]).count("RUN: ") >= 2
