"""The options and the ways of printing that commands share."""

import json
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

import typer

from swamr.errors import SwamrError

if TYPE_CHECKING:
    from swamr.pipeline.api import Pipeline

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
Reason = Annotated[str | None, typer.Argument(help="Why; it goes into the task's next prompt.")]
ReasonOption = Annotated[str | None, typer.Option("--reason", metavar="TEXT", help="The same, by name.")]

_typed: dict[str, str] = {}
_SUGGESTED = re.compile(r"`swamr (?=[a-z])(?![^`\n]{0,400}--(?:plan|name) )")
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def up_to_date(folder: Path | None) -> "Pipeline":
    """The project, once its state follows any `git revert` of a task's commit."""
    from swamr.landing.reverts import notice_reverts
    from swamr.pipeline.api import Pipeline

    for line in notice_reverts(pipeline := Pipeline(folder)):
        say(line)
    return pipeline


def one_reason(argument: str | None, option: str | None) -> str | None:
    if argument and option:
        raise SwamrError("there are two reasons; give one, in quotes")
    return argument or option


def use_plan(name: str | None) -> None:
    """For `--plan`, which every command that has `--dir` takes."""
    if name is not None:
        if not name.strip():
            raise typer.BadParameter("the plan's name is empty; `swamr status` lists the plans")
        if (os.environ.get("SWAMR_PLAN") or "default") != name:
            _typed["plan"] = name.strip()
        os.environ["SWAMR_PLAN"] = name


def plan_option() -> str | None:
    """The `--plan` that a further command needs, to act on the same plan as this one."""
    return _typed.get("plan")


def with_plan(text: str) -> str:
    """Every plan has a T1, so the commands that a message suggests must name the plan if this one did."""
    return _SUGGESTED.sub(lambda found: f"{found[0]}--plan {plan_option()} ", text) if plan_option() else text


def printable(text: str) -> str:
    """Drop control characters, so that a title or a log cannot drive the terminal."""
    return _CONTROL.sub("", text)


def show(text: str = "") -> None:
    """Print a result, to stdout."""
    _print(printable(with_plan(text)), sys.stdout)


def show_json(value: object) -> None:
    _print(json.dumps(value, ensure_ascii=False, default=str), sys.stdout)


def say(text: str) -> None:
    """Print progress, a warning or an error, to stderr."""
    _print(printable(with_plan(text)), sys.stderr)


def _print(text: str, stream: TextIO) -> None:
    """A reader that has seen enough, such as `head`, changes neither what a command does nor its exit code."""
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
