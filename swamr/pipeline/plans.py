"""A project's several plans: telling them apart, and archiving one that is finished.

Archiving runs under the state's lock, and a kill between two steps leaves the old plan to be archived again:

1. The plan's events, and then its state, are copied to the archive.
2. Its tasks' folders move there, so that the next plan's T1 starts with no logs.
3. The next plan's state replaces it.
"""

import hashlib
import os
from collections.abc import Iterable
from itertools import count

from swamr.files import write_atomic
from swamr.layout import ARCHIVE, Layout
from swamr.pipeline import events
from swamr.pipeline.events import Event
from swamr.pipeline.matching import title_key
from swamr.pipeline.state import State
from swamr.pipeline.validation import load_checked


def identify(layout: Layout, state: State) -> str:
    """Clones that read the same plan into the same folder get the same id, without sharing a state."""
    titles = [(task.id, task.description) for task in state.in_order() if task.origin in ("plan", None)]
    facts = layout.in_checkout, state.plan and state.plan.path, titles and state.project.name, titles
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]


def archive(layout: Layout, state: State, log: Iterable[Event], kept: Layout) -> None:
    """Keep the finished plan where git and `--plan` find it."""
    kept.make_local()
    kept.events.unlink(missing_ok=True)
    events.append(kept.events, events.since(log, "init"), state.revision)
    write_atomic(kept.state, layout.state.read_bytes())
    for task in state.tasks.values():
        old, new = layout.task_dir(task.id), kept.task_dir(task.id)
        if old.exists() and not new.exists():
            new.parent.mkdir(exist_ok=True)
            old.rename(new)


def place_in_archive(layout: Layout, state: State) -> Layout:
    """Named for its first day and its title, so that every clone archives it in the same place."""
    day = f"{state.project.started_at:%Y-%m-%d}" if state.project.started_at else ""
    words = [word for word in title_key(state.project.name).split() if word.isascii()]
    stem = "-".join(filter(None, [day, *(words or [layout.name or "plan"])]))[:56].rstrip("-")
    for name in (stem if number == 1 else f"{stem}-{number}" for number in count(1)):
        place = Layout(layout.home / ARCHIVE / name, name)
        if not layout.of_plan(name).state.exists():
            return place
        if os.path.lexists(place.state) and load_checked(place.state).is_same_plan(state):
            return place
    raise AssertionError
