"""Telling the page when to look again, whichever process made the change."""

import time
from collections.abc import AsyncIterator
from pathlib import Path

from watchfiles import Change, awatch

from swamr.layout import Layout

PULSE_SECONDS = 5
# A wait cannot be cancelled, so a long one would hold up the server's exit while a page is open.
_WAIT_MS = 200


async def changes(layout: Layout) -> AsyncIterator[str]:
    """Yield once at the start, after each change, and at a slow pulse.

    The pulse covers what no file here announces: a lease that runs out, a board in PostgreSQL, a network disk.
    The watch is not recursive, because the tasks' logs are under the same folder.
    """

    def matters(change: Change, path: str) -> bool:
        # SQLite's readers make and delete its log, so only a write to it counts, or each look would cause another.
        written = change == Change.modified and path.endswith("-wal")
        return written or Path(path) in (layout.state, layout.config)

    yield "look"
    folders = [folder for folder in (layout.dir, layout.local / "board") if folder.is_dir()] or [layout.dir.parent]
    looked = time.monotonic()
    async for changed in awatch(
        *folders, watch_filter=matters, recursive=False, debounce=300, rust_timeout=_WAIT_MS, yield_on_timeout=True
    ):
        if changed or time.monotonic() - looked > PULSE_SECONDS:
            looked = time.monotonic()
            yield "look"
