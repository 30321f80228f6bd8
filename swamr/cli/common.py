"""The options and the ways of printing that commands share."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

Dir = Annotated[
    Path | None,
    typer.Option("--dir", envvar="SWAMR_DIR", help="The project's swamr folder.", show_default=False),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Holder = Annotated[
    str | None, typer.Option("--as", envvar="SWAMR_AS", metavar="NAME", help="Who holds the task.", show_default=False)
]
GrainOption = Annotated[
    Literal["task", "section"] | None,
    typer.Option(help="With section, each phase or numbered group is one task.", show_default="as before, or task"),
]
TaskId = Annotated[str, typer.Argument(metavar="ID", help="The task's id.", show_default=False)]

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Drop control characters, so that a title or a log cannot drive the terminal."""
    return _CONTROL.sub("", text)


def show(text: str = "") -> None:
    """Print a result, to stdout."""
    print(printable(text), flush=True)


def show_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False, default=str), flush=True)


def say(text: str) -> None:
    """Print progress, a warning or an error, to stderr."""
    print(printable(text), file=sys.stderr, flush=True)
