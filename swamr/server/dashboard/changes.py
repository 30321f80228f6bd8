"""Telling the page when to look again, whichever process made the change."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from watchfiles import Change, awatch

from swamr.errors import SwamrError
from swamr.landing.reverts import notice_reverts
from swamr.pipeline.api import Pipeline

PULSE_SECONDS = 5
# A wait cannot be cancelled, so a long one would hold up the server's exit while a page is open.
_WAIT_MS = 200


async def changes(pipeline: Pipeline) -> AsyncIterator[str]:
    """Yield once at the start, after each change, and at a slow pulse.

    The pulse covers what no file here announces: a lease that runs out, a killed run, a `git revert`, a board in
    PostgreSQL, a network disk. The watch is not recursive, because the tasks' logs are under the same folder.
    """
    layout = pipeline.layout

    def follow_git() -> None:
        with suppress(SwamrError, OSError):  # The overview reports a state that cannot be read.
            notice_reverts(pipeline)

    def matters(change: Change, path: str) -> bool:
        # SQLite's readers make and delete its log, so only a write to it counts, or each look would cause another.
        written = change == Change.modified and path.endswith("-wal")
        return written or Path(path) in (layout.state, layout.config)

    await asyncio.to_thread(follow_git)
    yield "look"
    watched = {layout.dir, layout.local, layout.home, layout.shared / "board"}
    folders = [folder for folder in watched if folder.is_dir()] or [layout.home.parent]
    looked = time.monotonic()
    async for changed in awatch(
        *folders, watch_filter=matters, recursive=False, debounce=300, rust_timeout=_WAIT_MS, yield_on_timeout=True
    ):
        if changed or time.monotonic() - looked > PULSE_SECONDS:
            if not changed:
                await asyncio.to_thread(follow_git)
            looked = time.monotonic()
            yield "look"
