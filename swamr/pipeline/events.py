"""The event log: one JSON line for each transition, which views such as the board follow.

Lines are written just before the state that they describe, and carry its revision. A kill between the two leaves lines
for a revision that never was: readers stop short of them, and the next writer cuts them off.
"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

NOTE_LIMIT = 500
_LONGER_THAN_A_LINE = 32 * 1024


class Event(NamedTuple):
    at: str
    event: str
    """A trigger of the lifecycle table, or init, archive, sync, add, update, steer, deliver, force or recover."""
    task: str | None = None
    source: str | None = None
    status: str | None = None
    holder: str | None = None
    note: str | None = None
    revision: int = 0
    offset: int = 0
    """Where the next event starts, for a reader to go on from. It is not stored."""


def append(path: Path, events: Sequence[Event], revision: int) -> None:
    """Add the events of one write. The caller holds the state's lock."""
    stored = ({**event._asdict(), "revision": revision, "offset": None} for event in events)
    lines = (json.dumps({key: value for key, value in fields.items() if value is not None}) for fields in stored)
    with path.open("a+b") as file:
        end = file.seek(0, os.SEEK_END)
        while end:
            start = file.seek(max(0, end - _LONGER_THAN_A_LINE))
            tail = file.read(end - start)
            last = tail[tail.rfind(b"\n", 0, -1) + 1 :]
            if (event := _parse(last)) and event.revision != revision:
                break
            end -= len(last)
        file.truncate(end)
        file.write("".join(f"{line}\n" for line in lines).encode())


def read(path: Path, offset: int, revision: int) -> Iterator[Event]:
    """Yield the events from `offset` on, up to those of `revision`."""
    ahead: list[Event] = []
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(offset)
        for line in file:
            offset += len(line)
            if event := _parse(line):
                # Higher revisions in the middle of the log are real: they are from a state that was since deleted.
                ahead.append(event._replace(offset=offset))
                if event.revision <= revision:
                    yield from ahead
                    ahead.clear()


def since(log: Iterable[Event], marker: str) -> list[Event]:
    """The events from the last `marker` on. A log outlives the plan that it began with."""
    found: list[Event] = []
    for event in log:
        if event.event == marker:
            found.clear()
        found.append(event)
    return found


def _parse(line: bytes) -> Event | None:
    """A line that a kill or a full disk cut short is no event."""
    try:
        return Event(**json.loads(line)) if line.endswith(b"\n") else None
    except (ValueError, TypeError):
        return None
