"""Whether the sandbox that an agent program brings with it can start on this machine."""

import shutil
import subprocess
import sys
from functools import cache

from swamr.agents.executor import Executor

_PROBE = ("--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "true")
_PROBE_SECONDS = 30


def missing_packages(executor: Executor) -> list[str]:
    """Without these, its commands run outside its sandbox."""
    path = executor.environment().get("PATH")
    return [package for program, package in _needs(executor).items() if not shutil.which(program, path=path)]


def broken(executor: Executor) -> str | None:
    """Why each of its commands would fail. Finding bubblewrap does not show that the kernel lets it start."""
    if "bwrap" not in _needs(executor) or missing_packages(executor):
        return None
    if not (error := _start(shutil.which("bwrap", path=executor.environment().get("PATH")))):
        return None
    return (
        f"{executor.name} could run no command, because bubblewrap, which its sandbox uses, cannot start: {error}; "
        "allow user namespaces (on Ubuntu, with an AppArmor profile for bwrap), or pass --trust"
    )


def _needs(executor: Executor) -> dict[str, str]:
    return executor.preset_spec.linux_sandbox if executor.preset_spec and sys.platform == "linux" else {}


@cache
def _start(bwrap: str) -> str | None:
    try:
        done = subprocess.run(
            [bwrap, *_PROBE], capture_output=True, text=True, errors="replace", timeout=_PROBE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (done.stderr.strip()[-300:] or f"exit code {done.returncode}") if done.returncode else None
