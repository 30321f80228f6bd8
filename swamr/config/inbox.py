"""The [inbox] table: the drop folder, and the daemon that serves it."""

from pydantic import Field

from swamr.config.run import YEAR
from swamr.config.section import Section


class Inbox(Section):
    tasks_path: str | None = Field(None, description="The folder that holds inbox/ and the rest, if not swamr/tasks.")
    inbox_settle_seconds: float = Field(5, ge=0, le=YEAR, description="How long an item must be unchanged to be taken.")
    ignore_name_suffixes: list[str] = Field(
        [".tmp", ".part", ".partial", ".filepart", ".crdownload", ".download", ".opdownload"],
        description="The endings of half-finished downloads, which are left alone.",
    )
    dead_letter_after: int = Field(3, ge=1, description="Escalations before an item goes to dead_letter/.")
    grace_seconds: float = Field(60, ge=0, le=YEAR, description="How long attempts may go on after SIGTERM.")
    archive_after_seconds: float = Field(86400, ge=0, description="How long a finished item stays in state.json.")
    keep_finished: int = Field(100, ge=0, description="The most finished items that stay there.")
