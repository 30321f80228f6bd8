"""Checking and restoring state.json."""

from pathlib import Path
from typing import Annotated

import typer

from swamr.cli.common import Dir, say, show
from swamr.pipeline.api import Pipeline
from swamr.pipeline.validation import load_checked


def validate(
    state: Annotated[Path | None, typer.Argument(help="A state file. By default, the project's.")] = None,
    folder: Dir = None,
) -> None:
    """Check state.json and config.toml for errors, as after an edit by hand.

    It checks the state against its schema, then looks for unknown ids and dependency cycles. Nothing is written.

    To check a plan, use `swamr check`. To check that git and the agents work here, use `swamr doctor`.
    """
    if state:
        checked = load_checked(state, against_schema=True)
    else:
        pipeline = Pipeline(folder)
        state, checked = pipeline.layout.state, pipeline.validate()
        for warning in pipeline.warnings():
            say(f"warning: {warning}")
    show(f"{state} is valid: {len(checked.tasks)} tasks")


def recover(
    accept: Annotated[bool, typer.Option("--accept", help="Keep the older state.json instead.")] = False,
    folder: Dir = None,
) -> None:
    """Restore state.json after it was damaged, or replaced by an older version.

    That can happen with git stash, git reset or a change of branch. The replaced file is kept as a backup.

    It does not restart tasks. For a stuck task, use `swamr retry`. After a crash, just repeat `swamr run`.
    """
    show(Pipeline(folder).recover(accept=accept))
