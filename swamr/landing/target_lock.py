"""The lock by which the merge queues of a project's plans take turns on one target.

Landing is safe without it, since the target moves only from the tip that was tested. But each move would void the other
queue's test, and a plan with slow tests might never land.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from swamr.files import digest, locked
from swamr.layout import Layout

_RETRY_SECONDS = 0.05  # A thread that waits in `flock` cannot be cancelled.


@contextmanager
def target_lock(layout: Layout, target: str, on_wait: Callable[[], None]) -> Iterator[None]:
    """`on_wait` is called again and again while another has the lock, and may raise to give up.

    A waiter holds the gate, so a queue that has just had its turn cannot go again before it.
    """
    layout.make_local()
    name = f"target-{digest(target.encode(errors='replace'))}"

    def take(stack: ExitStack, path: Path) -> None:
        while True:
            try:
                stack.enter_context(locked(path, wait=False))
                return
            except BlockingIOError:
                on_wait()
                time.sleep(_RETRY_SECONDS)

    with ExitStack() as turn:
        with ExitStack() as gate:
            take(gate, layout.shared / f"{name}.gate")
            take(turn, layout.shared / f"{name}.lock")
        yield
