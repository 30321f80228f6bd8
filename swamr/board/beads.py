"""Mirroring claims and completions to beads, for a plan that was read from it. This loads no database.

Pending calls are saved before any is made, and each is removed once it succeeds. So a failure of `bd`, or a
kill, loses nothing, and one task that `bd` refuses holds up no other. A kill can repeat a call, which does no harm.
"""

import shlex
import subprocess
from pathlib import Path

from pydantic import BaseModel

from swamr.files import locked, write_atomic
from swamr.pipeline.api import Pipeline
from swamr.pipeline.picking import headline

BD_SECONDS = 30


class _Ledger(BaseModel):
    offset: int = 0
    owed: dict[str, list[list[str]]] = {}


def mirror(pipeline: Pipeline) -> list[str]:
    """Send `bd` the pending updates, if the config asks for that, and return a warning for each failure."""
    source = pipeline.state().plan if pipeline.config.board.mirror_beads else None
    if not source or source.dialect != "beads":
        return []
    pipeline.layout.make_local()
    path = pipeline.layout.local / "beads.json"
    warnings: list[str] = []
    with locked(path.with_suffix(".lock")):
        ledger = _Ledger.model_validate_json(path.read_bytes()) if path.exists() else _Ledger()
        if _note_events(pipeline, ledger):
            write_atomic(path, ledger.model_dump_json().encode())
        for task_id, calls in list(ledger.owed.items()):
            try:
                while calls and not (failure := _call(calls[0], pipeline.layout.root)):
                    del calls[0]
            except (OSError, subprocess.TimeoutExpired) as error:
                return [*warnings, f"bd could not be run ({error}); `swamr board sync` tries again"]
            if calls:
                warnings.append(f"`bd {shlex.join(calls[0])}` failed: {failure}; `swamr board sync` tries again")
            else:
                del ledger.owed[task_id]
            write_atomic(path, ledger.model_dump_json().encode())
    return warnings


def _note_events(pipeline: Pipeline, ledger: _Ledger) -> bool:
    events = list(pipeline.events(ledger.offset))
    tasks = pipeline.state().tasks
    for event in events:
        ledger.offset = event.offset
        task = tasks.get(event.task or "")
        # An id that begins with a hyphen would reach bd as an option; beads makes none.
        if not task or task.origin != "plan" or task.id.startswith("-"):
            continue
        if event.event == "start":
            ledger.owed[task.id] = [
                ["update", task.id, "--assignee", event.holder or "swamr", "--status", "in_progress"]
            ]
        elif event.source and event.status == "completed" and event.event != "tick":
            reason = headline((task.summary or "Completed").replace("\0", ""))
            ledger.owed.setdefault(task.id, []).append(["close", task.id, "--reason", reason])
    return bool(events)


def _call(arguments: list[str], root: Path) -> str | None:
    done = subprocess.run(
        ["bd", *arguments], cwd=root, stdin=subprocess.DEVNULL, capture_output=True, timeout=BD_SECONDS
    )
    output = headline((done.stderr or done.stdout).decode(errors="replace"))
    return (output or f"exit {done.returncode}") if done.returncode else None
