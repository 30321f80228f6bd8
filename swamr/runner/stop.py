"""Asking a run to stop."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from swamr.files import write_atomic
from swamr.layout import Layout
from swamr.runner.lock import wait_for_runner


class Stop:
    """A request to stop a run. With a `reason` it starts nothing more; with `now` it also kills what is running."""

    def __init__(self, layout: Layout, wake: Callable[[], None]) -> None:
        self._request, self._wake = layout.stop_request, wake
        self.reason: str | None = None
        self.now = False
        self.by_request = False
        """Whether a person or a signal asked, as opposed to the run itself."""
        self.deadline: datetime | None = None

    def ask(self, reason: str, *, grace: float | None = None) -> None:
        """Drain; or, with `grace`, kill what still runs after that many seconds. This is safe in a signal handler."""
        before = self.reason
        self.reason = self.reason or reason
        if grace is not None:
            self.by_request = True
            deadline = datetime.now(UTC) + timedelta(seconds=grace)
            self.deadline = min(self.deadline or deadline, deadline)
        if grace == 0:
            self.now = True
        if not before or grace is not None:
            self._wake()

    def look(self, now: datetime) -> None:
        """Take notice of `swamr stop`, and of the end of a grace period."""
        with suppress(FileNotFoundError):
            how = self._request.read_text()
            self._request.unlink()
            self.by_request = True
            self.ask("it was asked to stop", grace=0 if how == "now" else None)
        self.now |= bool(self.deadline and self.deadline <= now)


def request_stop(layout: Layout, *, now: bool, wait: bool) -> None:
    layout.make_local()
    write_atomic(layout.stop_request, b"now" if now else b"drain")
    if wait:
        wait_for_runner(layout)
