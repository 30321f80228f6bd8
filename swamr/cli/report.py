"""`swamr report`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from swamr.cli.common import Dir, printable, say, up_to_date
from swamr.errors import SwamrError

_SUFFIXES = {".json": "json", ".xml": "junit", ".html": "html", ".htm": "html"}


def report(
    form: Annotated[
        Literal["markdown", "json", "junit", "html"] | None,
        typer.Option("--format", case_sensitive=False, help="By default what --output's name suggests, or markdown."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", dir_okay=False, help="Write it there, not to stdout.")
    ] = None,
    folder: Dir = None,
) -> None:
    """Report what landed, riskiest first, what is stuck, and the time and cost. It needs only state.json."""
    from swamr.report.formats import FORMATS, summarise
    from swamr.runner.observed import observe, sizes_in_git

    pipeline = up_to_date(folder)
    state = pipeline.state()
    inputs = [pipeline.layout.state, pipeline.layout.config]
    inputs += [pipeline.layout.root / state.plan.path] if state.plan else []
    if output and output.resolve() in [path.resolve() for path in inputs]:
        raise SwamrError(f"{output} is one of the project's own files; give --output another name")
    for warning in pipeline.warnings():
        say(f"warning: {warning}")
    write = FORMATS[form or _SUFFIXES.get(output.suffix.lower() if output else "", "markdown")]
    now = pipeline.clock()
    summary = summarise(state, now, observe(pipeline, state, now, sizes_in_git(pipeline, state)))
    # The XML and the page say that they are UTF-8, whatever the locale.
    data = printable(write(summary)).encode()
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(data)
    else:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
