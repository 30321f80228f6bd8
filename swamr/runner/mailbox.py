"""How threads, signals and other processes reach the loop, which is the only one to touch the state."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from swamr.runner.messages import Message

# Some file systems give no events, and nothing tells us when the user commits.
RESCAN_SECONDS = 3.0


class Mailbox:
    def __init__(self) -> None:
        self._queue: SimpleQueue[Message | BaseException | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []

    def send(self, message: Message | None = None) -> None:
        """Wake the loop, with or without a message. This is safe in a signal handler."""
        self._queue.put(message)

    def receive(self, seconds: float) -> list[Message]:
        """Wait for a message, and return all that have come. What a thread raised is raised here."""
        arrived = []
        with suppress(Empty):
            arrived.append(self._queue.get(timeout=max(0, min(seconds, RESCAN_SECONDS))))
            while True:
                arrived.append(self._queue.get_nowait())
        for item in arrived:
            if isinstance(item, BaseException):
                raise item
        return [item for item in arrived if item and not isinstance(item, BaseException)]

    def spawn(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                self._queue.put(error)

        self._threads = [
            *filter(threading.Thread.is_alive, self._threads),
            threading.Thread(target=guarded, daemon=True),
        ]
        self._threads[-1].start()

    def has_threads(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    @contextmanager
    def watching(self, folders: Iterable[Path]) -> Iterator[None]:
        """Wake the loop whenever an entry of one of these folders changes."""
        stop = _Stop(self.send)

        def watch() -> None:
            import watchfiles

            # Where the system has no watches to spare, the rescan still finds every change.
            with suppress(OSError):
                while not stop.asked:
                    # An event whose file name is not UTF-8 stops the watcher with this error. It is a change too.
                    with suppress(RuntimeError):
                        for _ in watchfiles.watch(
                            *folders, watch_filter=None, debounce=100, step=25, stop_event=stop, recursive=False
                        ):
                            self.send()
                    self.send()
                    time.sleep(0 if stop.asked else 0.1)

        thread = threading.Thread(target=watch)
        thread.start()
        try:
            yield
        finally:
            stop.asked = True
            thread.join()


class _Stop:
    """The watcher first asks this once its watches are in place. A wake-up then covers the time before."""

    def __init__(self, on_ready: Callable[[], None]) -> None:
        self._on_ready: Callable[[], None] | None = on_ready
        self.asked = False

    def is_set(self) -> bool:
        if self._on_ready:
            self._on_ready()
            self._on_ready = None
        return self.asked
