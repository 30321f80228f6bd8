"""A project's several plans: telling them apart, and archiving one that is finished.

Archiving runs under the state's lock, and a kill between two steps leaves the old plan to be archived again:

1. The plan's state, and then its events, are copied to the archive.
2. Its tasks' folders move there, so that the next plan's T1 starts with no logs.
3. The next plan's state replaces it.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from swamr.files import write_atomic
from swamr.layout import ARCHIVE, Layout
from swamr.pipeline import events
from swamr.pipeline.events import Event
from swamr.pipeline.matching import title_key
from swamr.pipeline.state import State
from swamr.pipeline.validation import load_checked


def identify(layout: Layout, state: State) -> str:
    """Clones that read the same plan into the same folder get the same id, without sharing a state.

    A state from an older swamr goes by its start, which is the same in every clone, however its plan was edited since.
    """
    titles = [(task.id, task.description) for task in state.in_order() if task.origin in ("plan", None)]
    facts: object = state.plan and state.plan.path, titles and state.project.name, titles
    if state.revision and state.project.started_at:
        facts = state.project.started_at.timestamp()
    # A plan that is done again after it was archived is another plan.
    taken = {id_in(plan.state) for plan in layout.plans() if plan.is_archived}
    ids = (hashlib.sha256(ascii((layout.in_checkout, facts, turn)).encode()).hexdigest()[:12] for turn in count())
    return next(each for each in ids if each not in taken)


def id_in(path: Path) -> str:
    """The plan's id in a state that swamr wrote, where it is the third key."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        if found := re.search(rb'"plan_id": "(\w+)"', file.read(200)):
            return found[1].decode()
    return ""


def own_events(layout: Layout, log: Iterable[Event], marker: str) -> list[Event]:
    """The log from its last `marker` on. Just after a pull that has brought another plan, none of it is this plan's."""
    ids = {id_in(layout.state), id_in(layout.last_good)} - {""}
    return [] if len(ids) > 1 else events.since(log, marker)


def archive(layout: Layout, state: State, log: Iterable[Event], kept: Layout) -> None:
    """Keep the finished plan where git and `--plan` find it."""
    kept.make_local()
    write_atomic(kept.state, layout.state.read_bytes())
    kept.events.unlink(missing_ok=True)
    move_logs(layout, state, log, kept)


def move_logs(layout: Layout, state: State, log: Iterable[Event], kept: Layout) -> None:
    kept.make_local()
    if not kept.events.exists():
        events.append(kept.events, events.since(log, "init"), state.revision)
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
