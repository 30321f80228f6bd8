"""How tasks are run, checked and landed."""

import operator
from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from swamr.config.section import Section

YEAR = 366 * 24 * 3600
Mode = Literal["streaming", "waves"]


class Run(Section):
    concurrency: int = Field(4, ge=1, le=1000, description="How many attempts run in parallel.")
    mode: Mode = Field("streaming", description="Start each task as soon as it can, or go level by level.")
    start_after: Literal["checked", "landed", "submitted"] = Field(
        "checked", description="Start a task when its dependencies have passed QA, have landed, or have entered QA."
    )
    max_stacked: int = Field(8, ge=1, description="How many tasks may be built on one that has not landed.")
    review_depth: int = Field(0, ge=0, description="How many tasks deep to build on work that waits for approval.")
    max_attempts: int = Field(3, ge=1, description="Counted attempts before a task is escalated.")
    max_setup_failures: int = Field(3, ge=1, description="Set-up failures in a row before a task is blocked.")
    max_provider_failures: int = Field(20, ge=1, description="Provider failures in a row before a task is blocked.")
    lease_seconds: float = Field(1800, gt=0, le=YEAR, description="How long a claim lasts unless it is renewed.")
    worker_timeout_seconds: float = Field(
        60, ge=3, le=YEAR, description="With Temporal: how long a worker may be silent before its attempt is given up."
    )
    commit_state: bool = Field(False, description="Commit state.json when a run ends, for CI to read.")
    notify: list[str] = Field([], description="A command, as arguments, run when a task needs a person or a run ends.")


class Workspace(Section):
    repository: str | None = Field(None, description="The git repository, if it is not the folder that holds swamr/.")
    root: str | None = Field(None, description="Where workspaces go; by default ~/.local/state/swamr/workspaces.")
    install: list[str] = Field([], description="Shell commands run once for each workspace, whose files are kept.")
    install_inputs: list[str] | None = Field(
        None, description="Globs of the files whose change repeats install; by default, manifests and lock files."
    )
    keep: list[str] = Field([], description="Further ignored paths that stay from task to task, such as target/.")
    setup: list[str] = Field([], description="Shell commands run before each attempt and each integration test.")
    teardown: list[str] = Field([], description="Shell commands run after each attempt and each integration test.")
    copy_files: list[str] = Field([], description="Ignored files to copy into each workspace, as globs, such as .env.")
    timeout_seconds: float = Field(1800, gt=0, le=YEAR, description="The limit for each of these commands.")

    @field_validator("install_inputs", "keep")
    @classmethod
    def _inside(cls, patterns: list[str] | None, info: ValidationInfo) -> list[str] | None:
        for pattern in patterns or ():
            anchored = pattern.startswith("/") and info.field_name != "keep"
            if not pattern.strip("./ ") or anchored or pattern.startswith(("~", "!")) or ".." in pattern.split("/"):
                raise ValueError(f"{pattern!r} is not a path inside the repository; name one from its root")
        return patterns


class Qa(Section):
    commands: list[str] = Field([], description="Shell commands that judge each attempt, before the task's Verify.")
    retries: int = Field(0, ge=0, le=10, description="How often a command that fails is run again before that counts.")
    reviewer: str | None = Field(None, description="An executor that judges each diff against the task's criteria.")
    # A worker of an older release refuses a key that it does not know, so these are sent only when they are set.
    guards: bool = Field(
        True, exclude_if=bool, description="Hold work that removes or skips tests, edits the checks, or adds junk."
    )
    protect: list[str] = Field([], exclude_if=operator.not_, description="Globs that no task may change unasked.")
    timeout_seconds: float = Field(1800, gt=0, le=YEAR, description="The limit for each command.")

    @field_validator("protect")
    @classmethod
    def _inside(cls, globs: list[str]) -> list[str]:
        for glob in globs:
            if not glob.strip("./ ") or glob.startswith(("~", "!")) or ".." in glob.split("/"):
                raise ValueError(f"{glob!r} is not a path inside the repository; name one from its root, without !")
        return globs


class Integration(Section):
    commands: list[str] = Field([], description="Shell commands that judge the merged result before it lands.")
    retries: int = Field(1, ge=0, le=10, description="How often tests that fail are run again before that counts.")
    outage_seconds: float = Field(
        45, ge=0, le=YEAR, description="How long a run waits when a commit of the target that passed begins to fail."
    )
    max_revision_rounds: int = Field(3, ge=0, description="How often the merge queue may send a task back.")
    require_approval: bool = Field(False, description="Hold each task for `swamr approve` before it lands.")
    timeout_seconds: float = Field(1800, gt=0, le=YEAR, description="The limit for each command.")
