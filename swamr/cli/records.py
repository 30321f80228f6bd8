"""Checking and restoring state.json."""

import os
from pathlib import Path
from typing import Annotated

import typer

from swamr.cli.common import Dir, say, show
from swamr.errors import SwamrError
from swamr.layout import Layout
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
    install_driver: Annotated[
        bool, typer.Option("--install-driver", help="Have git merge state.json with swamr from now on.")
    ] = False,
    merge: Annotated[
        tuple[Path, Path, Path] | None,
        typer.Option(metavar="BASE OURS THEIRS", help="Merge three files into OURS, as git's merge driver."),
    ] = None,
    folder: Dir = None,
) -> None:
    """Restore state.json after it was damaged, replaced by an older version, or left in conflict by git.

    The two sides of a conflict are merged task by task. The replaced file is kept as a backup.

    It does not restart tasks. For a stuck task, use `swamr retry`. After a crash, just repeat `swamr run`.
    """
    from swamr.pipeline import conflicts, recovery

    if accept + install_driver + bool(merge) > 1:
        raise SwamrError("--accept, --install-driver and --merge exclude each other; give one")
    if merge:
        for note in recovery.merge_files(*merge):
            say(f"swamr: {note}")
    elif install_driver:
        attributes = os.path.relpath(conflicts.install_driver(Layout.find(folder)))
        show(f"Git now merges state.json with swamr in this clone. Commit {attributes}, and repeat this in each clone.")
    else:
        show(Pipeline(folder).recover(accept=accept))
