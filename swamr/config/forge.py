"""The [forge] table."""

from typing import Literal

from pydantic import Field

from swamr.config.section import Section


class ForgeConfig(Section):
    """Where `swamr run --pr` opens pull requests, and `swamr init --label` finds issues."""

    kind: Literal["github", "gitea"] | None = Field(
        None, description="Forgejo is `gitea`. It is needed unless the remote is on github.com, gitea.com or Codeberg."
    )
    url: str | None = Field(None, description="The forge's web address; by default the remote's host.")
    remote: str = Field("origin", min_length=1, description="The git remote to push to, which names the repository.")
    per: Literal["plan", "task"] = Field(
        "plan", description="Open one pull request for the plan, or one for each task."
    )
    base: str | None = Field(
        None, description="The branch to merge into; by default the current one, or else the forge's default branch."
    )
    max_rounds: int = Field(
        5, ge=0, description="How many reviews, failed checks and conflicts, each, a pull request gets fixed unasked."
    )
    poll_seconds: float = Field(30, ge=0.1, le=3600, description="How often a run looks at its pull requests.")
