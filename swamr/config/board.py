"""The [board] table."""

from pydantic import Field

from swamr.config.section import Section


class BoardConfig(Section):
    database: str | None = Field(None, description="A SQLite file or a postgresql:// URL; by default, under .local/.")
    claim_minutes: float = Field(30, gt=0, le=525_600, description="How long a claim lasts unless it is renewed.")
    allowed_hosts: list[str] = Field([], description="Further names by which clients may address `swamr serve`.")
    webhook_hosts: list[str] = Field([], description="Hosts that webhooks may go to, besides loopback.")
    team_command: list[str] = Field([], description="What `swamr team join` starts; by default, the [agent] executor.")
    mirror_beads: bool = Field(False, description="Pass claims and completions of a beads plan on to `bd`.")
