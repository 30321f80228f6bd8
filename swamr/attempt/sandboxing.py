"""An attempt in the sandbox: which folders are its own, and how its agent reports although it cannot write the state.

The agent's `swamr` passes the command line out through a channel, and `swamr.cli.relay` checks it and runs it out here.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from swamr import processes
from swamr.agents.executor import Executor
from swamr.agents.job import Job
from swamr.attempt.model import AttemptHost, AttemptSpec
from swamr.attempt.prompt import PATCHES
from swamr.processes import channel


@contextmanager
def confined(spec: AttemptSpec, host: AttemptHost, control: processes.Control) -> Iterator[processes.Control]:
    """The control for all commands of an attempt, from its install to its teardown."""
    workspace = host.workspaces.slot_path(spec.slot) if spec.branch and host.workspaces else host.root
    task_dir = Path(spec.task_dir or host.layout.task_dir(spec.task.id))
    agent_dir = task_dir / ".agent"
    # Other links in a dropped item's folder are the user's.
    handed_back = [] if spec.task_dir else [task_dir]
    handed_back += [agent_dir, *(agent_dir / name for name in ("review", "effects", "logs", PATCHES))]
    if host.repository and workspace != host.root:
        control = control.away_from(host.repository.root, workspace)
    with control.inside(host.sandbox, workspace, task_dir, agent_dir, handed_back=handed_back) as inside:
        yield inside


@contextmanager
def reporting(job: Job, executor: Executor) -> Iterator[Job]:
    """The job, with a channel if it is a holder's and runs in a sandbox, swamr's or its program's own."""
    sandboxed = job.control.sandbox or executor.grant(executor.level(job.trust, None)).sandbox_denies
    if not (sandboxed and "SWAMR_AS" in job.env):
        yield job
        return

    def answer(request: bytes, cancel: processes.Cancel) -> bytes:
        lines: list[str] = []

        def keep(line: str) -> str:
            lines.append(f"{line}\n")
            return ""

        try:
            with tempfile.TemporaryDirectory() as scratch:
                # It does not start in the workspace, where Python could import what the agent wrote.
                done = processes.run(
                    [sys.executable, "-P", "-m", "swamr.cli.relay"],
                    cwd=Path(scratch),
                    log=Path(scratch, "log"),
                    env={
                        **processes.inherited_environment(),
                        **job.env,
                        "SWAMR_TASK_ID": job.task_id,
                        "SWAMR_WORKTREE": str(job.worktree),
                    },
                    stdin=request.decode(errors="replace"),
                    on_line=keep,
                    control=processes.Control(cancel, job.control.records),
                )
        except OSError as error:
            done = processes.Finished(2, None, f"error: the run could not pass the command on: {error}\n")
        return json.dumps([done.exit_code, "".join(lines), done.tail]).encode()

    folder = job.agent_dir / "requests"
    with channel.serving(folder, answer):
        yield replace(job, env={**job.env, "SWAMR_CHANNEL": str(folder)})
