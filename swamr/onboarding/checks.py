"""Whether an executor could work now. Only `check_live` calls a model."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from swamr import processes
from swamr.agents import own_sandbox
from swamr.agents.execute import execute
from swamr.agents.executor import Executor
from swamr.agents.failures import last_words
from swamr.agents.job import Job
from swamr.agents.registry import warnings
from swamr.config.sandbox import SandboxConfig
from swamr.errors import SwamrError
from swamr.layout import Layout
from swamr.processes.redirect import SEARCH_PATHS, Redirect
from swamr.routing.breaker import Breaker

VERSION_SECONDS = 60
LIVE_SECONDS = 120
_LIVE_PROMPT = "This only checks that you can be reached. Use no tool, change nothing, and answer with the word OK."

_VERSION = re.compile(r"\d+(?:\.\d+)+")


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Literal["ok", "warning", "error"]
    message: str


def check_sandbox(config: SandboxConfig, layout: Layout) -> Iterator[Finding]:
    """Start it, if it is enabled."""
    found = config.warnings()
    if sandbox := processes.Sandbox.of(config, layout):
        found = processes.probe(sandbox)
        yield Finding("sandbox", "ok", f"{sandbox.program} started, and ran a command")
        found += ["the sandbox is untested on macOS"] * (sandbox.program == "sandbox-exec")
    elif not found:
        yield Finding("sandbox", "ok", "off, so agents and checks run as you; [sandbox] enabled = true confines them")
    yield from (Finding("sandbox", "warning", warning) for warning in found)


def check_environment(checkout: Path, workspace: Path, *, installs: bool) -> Iterator[Finding]:
    """What in this shell leads into the checkout, and what a run does about it."""
    redirect, found = Redirect(checkout, workspace), []
    fix = "; give each workspace its own with [workspace] install, which `swamr init --auto-config` sets"
    sites = {site: place for place, site in redirect.editable_installs(os.environ).items() if redirect.is_source(place)}
    for site, place in sites.items():
        message = f"{site} has an editable install of {place}; in a run, Python imports the workspace's files instead"
        if not installs:
            message += f". That environment lacks what a task adds or builds{fix}"
        found.append(Finding("environment", "ok" if installs else "warning", message))
    for name in SEARCH_PATHS:
        for place in dict.fromkeys(redirect.entries(os.environ.get(name, ""))):
            message = f"{name} has {place}, inside the checkout; in a run, the workspace's folder "
            if redirect.is_source(place):
                found.append(Finding("environment", "ok", f"{message}takes its place"))
            else:
                message += "comes first, and yours supplies what that lacks" + ("" if installs else fix)
                found.append(Finding("environment", "ok" if installs else "warning", message))
    yield from found or [Finding("environment", "ok", "no search path or Python environment leads into the checkout")]


def check_executor(
    executor: Executor, breaker: Breaker, now: datetime, sandbox: processes.Sandbox | None = None
) -> Iterator[Finding]:
    name = executor.name
    if missing := executor.missing():
        yield Finding(name, "error", missing)
    else:
        yield _program(executor)
        yield from _limits(executor, sandbox)
    yield from (Finding(name, "warning", warning) for warning in warnings({name: executor}))
    if breaker.state == "CLOSED" or not breaker.cause:
        yield Finding(name, "ok", "breaker CLOSED")
        return
    when = f"until {breaker.until:%Y-%m-%d %H:%M:%S %Z}" if breaker.cooling(now) else "and due a probe"
    fix = "; `swamr doctor --reset-breakers` closes it" if breaker.cooling(now) else ""
    cause = " ".join(breaker.cause.message.split())
    yield Finding(name, "warning", f"breaker {breaker.state} {when} ({breaker.cause.category}): {cause}{fix}")


def _program(executor: Executor) -> Finding:
    """A user's own command is not run: there is no telling what it would do with `--version`."""
    name, known, program = executor.name, executor.preset_spec, executor.launcher[0]
    place = executor.bridge or shutil.which(program, path=executor.environment().get("PATH"))
    update = f"; run `{executor.install}`" if executor.install else ""
    if executor.transport == "acp":
        from swamr.agents.acp.session import handshake

        try:
            title, version = handshake(executor)
        except SwamrError as error:
            return Finding(name, "error", f"{place or program} failed the ACP handshake: {error}{update}")
        found = f"{place or program}, ACP handshake with {title} {version}".rstrip()
        tested = known and ((known.acp and known.acp.tested) or known.tested)
    elif known:
        if not (version := _version(executor)):
            return Finding(name, "error", f"{place or program} does not answer --version{update}")
        found, tested = f"{place or program}, version {version}", known.tested
    elif place:
        return Finding(name, "ok", f"found {place}")
    else:
        return Finding(name, "warning", f"{program} is not here; it will be looked for in each task's worktree")
    if tested and version and _numbers(version) < _numbers(tested):
        return Finding(name, "warning", f"found {found}, which is older than the tested {tested}{update}")
    if tested and version and _numbers(version) > _numbers(tested):
        advice = "it is likely to work, and `swamr doctor --live` tries it"
        return Finding(name, "warning", f"found {found}, which is newer than the tested {tested}; {advice}")
    return Finding(name, "ok", f"found {found}")


def _version(executor: Executor) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            finished = processes.run(
                [*executor.launcher, "--version"],
                cwd=Path(scratch),
                log=Path(scratch, "log"),
                env=executor.environment(),
                timeout=VERSION_SECONDS,
            )
        except (OSError, ValueError):
            return ""
    found = _VERSION.search(finished.tail)
    return found[0] if found and finished.ok else ""


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)]


def _limits(executor: Executor, sandbox: processes.Sandbox | None) -> Iterator[Finding]:
    level = executor.level(False, sandbox)
    denies = executor.grant(level).sandbox_denies
    if denies and (absent := own_sandbox.missing_packages(executor)):
        fix = f"install {' and '.join(absent)}, as with `sudo apt install {' '.join(absent)}`"
        yield Finding(executor.name, "warning", f"its commands run outside its sandbox; {fix}")
    elif denies and (broken := own_sandbox.broken(executor)):
        yield Finding(executor.name, "error", broken)
    elif limits := executor.limits(level):
        fix = " If its tests need that, set [sandbox] enabled = true, and swamr's sandbox takes its place."
        status: Literal["ok", "warning"] = "warning" if denies else "ok"
        yield Finding(executor.name, status, " ".join(limits) + (fix if denies and not sandbox else ""))


def check_live(executor: Executor, sandbox: processes.Sandbox | None) -> Finding:
    """Give it one tiny prompt in an empty folder, as a run would."""
    with tempfile.TemporaryDirectory() as scratch:
        worktree, task_dir = Path(scratch).resolve() / "work", Path(scratch).resolve() / "task"
        agent_dir = task_dir / ".agent"
        worktree.mkdir()
        agent_dir.mkdir(parents=True)
        (prompt_file := agent_dir / "prompt.md").write_text(_LIVE_PROMPT)
        known = executor.preset_spec
        if known and executor.transport != "acp" and executor.permissions not in known.levels:
            return Finding(executor.name, "warning", "not called, because headless it only runs with --trust")
        with processes.Control().inside(sandbox, worktree, task_dir, agent_dir) as control:
            paths = (prompt_file, worktree, task_dir, agent_dir, task_dir / "log")
            seconds = min(LIVE_SECONDS, executor.timeout_seconds)
            reply = execute(executor, Job("doctor", _LIVE_PROMPT, *paths, timeout_seconds=seconds, control=control))
    if failure := reply.failure:
        return Finding(executor.name, "error", f"the live call failed: {' '.join(failure.message.split())}")
    spent = f" ({reply.tokens:,} tokens)" if reply.tokens else ""
    return Finding(executor.name, "ok", f"the live call worked{spent}: {last_words(reply.summary)[:80] or 'no output'}")
