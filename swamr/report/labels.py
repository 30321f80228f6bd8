"""What the drawings of a plan write on a task's box, in the report and the dashboard alike. No I/O."""

import os
import re
from collections.abc import Collection

from swamr.graph import ancestry, dependents, is_barrier
from swamr.pipeline.state import FINISHED, NEEDS_PERSON, State

WIDTH = 14
_WORD_START = re.compile(r"(?<=[\W_])[^\W_]|(?<=[a-z])[A-Z0-9]")


def short_ids(ids: Collection[str]) -> dict[str, str]:
    """A label for each id wider than `WIDTH`. They lose the words that all begin with, and then their middle."""
    long = [each for each in ids if len(each) > WIDTH]
    shared = len(os.path.commonprefix(long)) if long[1:] else 0  # noqa: RUF071 (these are not paths)
    starts = [word.start() for word in _WORD_START.finditer(min(long, default=""))]
    cut = max((start for start in starts if start <= shared), default=0)
    rests = {each: f"…{each[cut:]}" if cut else each for each in long}
    return {each: rest if len(rest) <= WIDTH else f"{rest[:5]}…{rest[6 - WIDTH :]}" for each, rest in rests.items()}


def holds_up(state: State) -> dict[str, int]:
    """For each task that needs a person, how many unfinished tasks wait for it, directly or not."""
    left = [task for task in state.in_order() if task.status not in FINISHED]
    if not (stuck := {task.id for task in left if task.status in NEEDS_PERSON}):
        return {}
    graph = dependents(state.ordering(left))
    tasks = sum(1 << at for at, node in enumerate(graph) if not is_barrier(node))
    return {node: (behind & tasks).bit_count() for node, _, behind in ancestry(graph) if node in stuck}
