"""Running the user's shell commands on a piece of work, and turning the first failure into feedback."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from swamr import processes
from swamr.config.sandbox import SandboxConfig
from swamr.files import MIB
from swamr.layout import Layout, git_top, main_checkout
from swamr.pipeline.excerpts import excerpt

FEEDBACK_LIMIT = 4000


def first_failure(
    commands: Sequence[str],
    *,
    cwd: Path,
    log: Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
    control: processes.Control | None = None,
) -> str | None:
    """Run the commands in turn with `sh -e`, and describe the first that fails. Their output goes to `log`."""
    for command in commands:
        with processes.Log(log) as output:
            output.write(f"$ {command}\n")
        start = log.stat().st_size
        done = processes.run(["sh", "-ec", command], cwd=cwd, log=log, env=env, timeout=timeout, control=control)
        if not done.ok:
            ending = {"timeout": f"did not end within {timeout:g} s", "cancelled": "was stopped"}
            verdict = ending.get(done.stopped or "", f"exited with {done.exit_code}")
            return feedback(f"`{command[:500]}` {verdict}.", _output(log, start) or done.tail, log)
    return None


def _output(log: Path, start: int) -> str:
    """The last megabytes that a command printed. A failure is often followed by thousands of passing tests."""
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(start, file.seek(0, os.SEEK_END) - 4 * MIB))
        return file.read().decode(errors="replace")
    return ""


@contextmanager
def in_callers_checkout(config: SandboxConfig, layout: Layout, cwd: Path) -> Iterator[processes.Control]:
    """The control for the QA of `swamr update`. A sandbox that does not start is an error, and no failure of QA."""
    if sandbox := processes.Sandbox.of(config, layout, cwd / ".git"):
        processes.probe(sandbox)
    control = processes.Control()
    if (callers := git_top(cwd)) and (checkout := main_checkout(callers)):
        control = control.away_from(checkout, callers)
    with control.inside(sandbox, cwd) as inside:
        yield inside.for_checks()


def feedback(verdict: str, output: str, log: Path) -> str:
    """A verdict with an excerpt of the output, short enough for the state and for a prompt."""
    return "\n".join(filter(None, [verdict, excerpt(output, FEEDBACK_LIMIT), f"Full log: {log}"]))
