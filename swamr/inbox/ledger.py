"""An agent's record of what it did in the world outside, which no retry may do again."""

import os
from contextlib import suppress
from pathlib import Path

from swamr.files import write_atomic
from swamr.inbox.folders import RESERVED
from swamr.pipeline.state import Task

_LEDGER = f"{RESERVED}/effects/ledger.jsonl"
_AWAY = f"{RESERVED}/ledger-is-on-a-worker"
_SHOWN = 20_000


def needs_review_reason(task: Task, folder: Path) -> str | None:
    """Why a person must look before the task starts again: an attempt was cut off, and may have had effects."""
    last = task.last_attempt
    # An agent that timed out or was killed had no more chance to finish its ledger than in a crash.
    cut_off = task.status == "failed" and last and last.cut_off
    if not last or not (last.outcome == "released" or task.blocked_on == "setup" or cut_off):
        return None
    if os.path.lexists(folder / _AWAY):
        advice = "check for outside effects before it is tried again"
        return f"its ledger never came back from a worker; {advice} ({last.note or 'interrupted'})"
    if _start(folder):
        return f"it was interrupted after it had logged outside effects; check {_LEDGER} before it is tried again"
    return None


def mark_away(folder: Path) -> None:
    """A worker is about to get a copy of the item. Until that comes back, the ledger here proves nothing."""
    write_atomic(folder / _AWAY, b"")


def mark_home(folder: Path) -> None:
    with suppress(OSError):
        (folder / _AWAY).unlink()


def reminder(folder: Path) -> list[str]:
    """A paragraph for the prompt, if the ledger has entries."""
    if not (text := _start(folder)):
        return []
    entries = "".join(f"\n    {line}" for line in text[:_SHOWN].splitlines())
    more = f"\n\nThat is only its start: read all of {_LEDGER} in the item's folder." if len(text) > _SHOWN else ""
    return [f"Earlier attempts logged these outside effects. Repeat none of them.\n{entries}{more}"]


def _start(folder: Path) -> str:
    path = folder / _LEDGER
    try:
        if not path.is_file():
            return ""
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.read(2 * _SHOWN).strip()
    except OSError:
        return "(The ledger cannot be read, so any effect may have happened.)"
