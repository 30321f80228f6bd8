"""Pushes or fetches that are asked for at about the same time share one git process, and so one connection."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from swamr.workspace.git import GitError

T = TypeVar("T")

_PAUSES = (0.5, 2.0, 8.0)
# A large or hung batch holds the next one up no longer than this. Its own members share its delay.
_WAIT_SECONDS = 1.0


def retried(transfer: Callable[[], T]) -> T:
    """A network drops now and then, and giving up would lose an agent's whole attempt."""
    for pause in _PAUSES:
        try:
            return transfer()
        except GitError:
            time.sleep(pause)
    return transfer()


@dataclass
class _Batch:
    refspecs: list[str] = field(default_factory=list)
    over: threading.Event = field(default_factory=threading.Event)
    succeeded: bool = False


class Batched:
    """Call it with one refspec, from any thread. Those that come during a transfer go together in the next."""

    def __init__(self, transfer: Callable[[list[str]], object]) -> None:
        self._transfer = transfer
        self._lock = threading.Lock()
        self._filling = _Batch()
        self._previous: _Batch | None = None

    def __call__(self, refspec: str) -> None:
        with self._lock:
            batch = self._filling
            batch.refspecs.append(refspec)
            first = len(batch.refspecs) == 1
        if first:
            self._carry(batch)
        batch.over.wait()
        if not batch.succeeded:
            # One bad ref fails a whole batch. Alone, each gets its own outcome.
            retried(lambda: self._transfer([refspec]))

    def _carry(self, batch: _Batch) -> None:
        if self._previous:
            self._previous.over.wait(_WAIT_SECONDS)
        with self._lock:
            self._previous, self._filling = batch, _Batch()
        try:
            with suppress(GitError):
                self._transfer(batch.refspecs)
                batch.succeeded = True
        finally:
            batch.over.set()
