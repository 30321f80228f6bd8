"""Refusing a person's commands when they come from the agent of a run's attempt.

This stops an agent that reaches for a command. One that is set on getting round it needs the sandbox.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from swamr.errors import SwamrError
from swamr.layout import ATTEMPT_IN, PLANS, Layout
from swamr.pipeline.transaction import Transaction

_OWN_REPORTS = ("submit", "fail", "block", "release", "update")


def refuse(layout: Layout, what: str) -> None:
    if task_id := _callers_task(layout):
        raise _refusal(task_id, what)


def check(layout: Layout, transaction: Transaction) -> None:
    """An agent may report on its own task, and add tasks that have no commands. Those are marked as its own."""
    if not (transaction.events and (task_id := _callers_task(layout))):
        return
    if any(event.event == "force" for event in transaction.events):
        raise _refusal(task_id, "use --force")
    for event in transaction.events:
        if event.event == "add" and event.task:
            if (task := transaction.state.tasks[event.task]).run or task.verify:
                raise _refusal(task_id, "add a task that has commands")
            task.added_by = task_id
        elif event.task != task_id or event.event not in _OWN_REPORTS:
            raise _refusal(task_id, f"{event.event} {event.task or 'the plan'}")


def _refusal(task_id: str, what: str) -> SwamrError:
    return SwamrError(
        f"the agent of {task_id} may not {what}, so nothing was changed; if a person should, ask with "
        f"`swamr update {task_id} --status blocked --qa-feedback QUESTION`"
    )


def _callers_task(layout: Layout) -> str | None:
    for environment in _environments():
        if place := environment.get(ATTEMPT_IN):
            task_id = environment.get("SWAMR_TASK_ID", "a task")
            if place == str(layout.dir):
                return task_id
            if Path(place) == layout.home or Path(place).parent == layout.home / PLANS:
                raise SwamrError(f"the agent of {task_id} may not change another plan; leave out --plan")
    return None


def _environments() -> Iterator[Mapping[str, str]]:
    """Ours, and on Linux our ancestors': some agent programs start an MCP server with few of their own variables."""
    yield os.environ
    pid = os.getppid()
    with suppress(OSError):
        while pid > 1:
            entries = os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()).split("\0")
            yield dict(entry.partition("=")[::2] for entry in entries if entry.startswith("SWAMR_"))
            pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
