"""What the drawings of a plan write on a task's box, in the report and the dashboard alike. No I/O."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import pairwise

from swamr.graph import ancestry, dependents, is_barrier
from swamr.pipeline.state import FINISHED, NEEDS_PERSON, State

WIDTH = 14
_WORD_START = re.compile(r"(?<=[\W_])[^\W_]|(?<=[a-z])[A-Z0-9]")


def short_ids(ids: Collection[str]) -> dict[str, str]:
    """A label for each id wider than `WIDTH`, and never the same for two."""
    return dict(_shortened(tuple(each for each in ids if len(each) > WIDTH)))


@lru_cache(maxsize=4)  # The views ask at each change of the state, and the ids seldom change.
def _shortened(ids: tuple[str, ...]) -> dict[str, str]:
    long = sorted(ids)
    shared = [0, *(len(os.path.commonprefix(pair)) for pair in pairwise(long)), 0]  # noqa: RUF071 (these are not paths)
    by_all = min(shared[1:-1], default=0)
    choices = {each: _labels(each, by_all, max(shared[at : at + 2])) for at, each in enumerate(long)}
    labels = {each: next(choices[each]) for each in ids}
    while len(uses := Counter(labels.values())) < len(labels):
        labels |= {each: next(choices[each], each) for each, label in labels.items() if uses[label] > 1}
    return labels


def _labels(task_id: str, by_all: int, by_some: int) -> Iterator[str]:
    """The best first. It loses the words that all ids begin with and, until it fits, those that some others do."""
    starts = [0, *(word.start() for word in _WORD_START.finditer(task_id, 0, by_some + 1))]
    least = max(start for start in starts if start <= by_all)
    cut = next((start for start in starts if start >= least and len(task_id) - start < WIDTH), starts[-1])
    for start in dict.fromkeys([cut, least]):
        rest = f"…{task_id[start:]}" if start else task_id
        yield rest if len(rest) <= WIDTH else f"{rest[:5]}…{rest[6 - WIDTH :]}"
        if len(rest) > WIDTH:
            yield f"{rest[: WIDTH - 1]}…"


def holds_up(state: State) -> dict[str, int]:
    """For each task that needs a person, how many unfinished tasks wait for it, directly or not."""
    left = [task for task in state.in_order() if task.status not in FINISHED]
    if not (stuck := {task.id for task in left if task.status in NEEDS_PERSON}):
        return {}
    graph = dependents(state.ordering(left))
    tasks = sum(1 << at for at, node in enumerate(graph) if not is_barrier(node))
    return {node: (behind & tasks).bit_count() for node, _, behind in ancestry(graph) if node in stuck}
