"""The lock that keeps a project to one runner."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from swamr.errors import ConflictError
from swamr.files import locked
from swamr.layout import Layout

# A killed runner takes a moment to die, and a child of it shares its lock from `fork` until `exec`.
_LINGER_SECONDS = 1


@contextmanager
def sole_runner(layout: Layout, say: Callable[[str], None]) -> Iterator[int]:
    """Be the project's one runner. Yield a descriptor for git processes to inherit.

    Git is not killed with its runner, so that no step of it is torn. The next runner waits here until it has ended.
    """
    layout.make_local()
    record = layout.local / "runner.pid"
    with ExitStack() as stack:
        with locked(_gate(layout)):
            if not _take(stack.enter_context(_lock(layout)), fcntl.LOCK_EX, _LINGER_SECONDS):
                other = record.read_text().strip() if record.exists() else "unknown"
                raise ConflictError(
                    f"another runner (process {other}) has this project; wait for it, or stop it with `swamr stop`"
                )
            layout.stop_request.unlink(missing_ok=True)
            record.write_text(f"{os.getpid()}\n")
        lock_fd = layout.local / "git.lock"
        try:
            descriptor = stack.enter_context(locked(lock_fd, wait=False))
        except BlockingIOError:
            say(f"Waiting for the git commands of an earlier run to end; they have {lock_fd} open.")
            descriptor = stack.enter_context(locked(lock_fd))
        yield descriptor


def is_running(layout: Layout, *, patient: bool = False) -> bool:
    """With `patient`, a runner that was killed just now does not count. A yes then takes a second."""
    if not layout.dir.is_dir():
        return False
    gate = _gate(layout)
    with locked(gate) if gate.exists() else nullcontext(), _lock(layout) as lock:
        return not _take(lock, fcntl.LOCK_SH, _LINGER_SECONDS if patient else 0)


def end_orphans(layout: Layout) -> int:
    """If no run is under way, stop the processes that a killed one left, and return how many there were."""
    from swamr.processes import end_recorded

    layout.make_local()
    with locked(_gate(layout)), _lock(layout) as lock:
        return end_recorded(layout.processes) if _take(lock, fcntl.LOCK_SH, 0) else 0


def wait_for_runner(layout: Layout) -> None:
    with _lock(layout) as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)


@contextmanager
def _lock(layout: Layout) -> Iterator[int]:
    """Open what a runner locks alone, and those who only ask or wait share.

    It is the swamr folder itself, since `git clean` would remove an ignored file.
    """
    descriptor = os.open(layout.dir, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        # Closing alone would leave the lock with a child that has been forked.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _take(lock: int, mode: int, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(lock, mode | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.01)


def _gate(layout: Layout) -> Path:
    """Held while trying the lock, so that one who only asks is never taken for a runner."""
    return layout.local / "runner.gate"
