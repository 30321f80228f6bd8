"""When a run was last alive, so that the time after a kill does not count as work."""

import os
from contextlib import suppress
from datetime import UTC, datetime

from swamr.layout import Layout


def beat(layout: Layout, now: datetime) -> None:
    """Only figures depend on it, so a full disk does not stop the run."""
    with suppress(OSError):
        if not layout.heartbeat.exists():
            layout.heartbeat.parent.mkdir(exist_ok=True)
            layout.heartbeat.touch()
        os.utime(layout.heartbeat, (now.timestamp(), now.timestamp()))


def last_alive(layout: Layout) -> datetime | None:
    with suppress(OSError):
        return datetime.fromtimestamp(layout.heartbeat.stat().st_mtime, UTC)
    return None
