"""In the sandbox, the commands that write go to the run, where `relay.py` carries them out."""

import json
import os
import sys
from pathlib import Path

import typer

from swamr.processes.channel import ask

_BOARD = (
    *("join", "read", "post", "reply", "claim", "claim-file", "touch", "report", "claims", "members", "channels"),
    *("summary", "briefing", "suggest", "score"),
)
ALLOWED = {("update",), ("touch",), ("status",), ("mail",), *(("board", name) for name in _BOARD)}
OPTION_VARIABLES = ("SWAMR_AS", "SWAMR_DIR", "SWAMR_PLAN", "SWAMR_TEAM")


def forward(args: list[str], folder: str | Path | None, channel: Path) -> None:
    """If the command is one that the run must carry out, print its answer and exit.

    `folder` is the --dir that was given before the command's name.
    """
    if args[0] not in {words[0] for words in ALLOWED} or args[-1] == "--help" or args == ["board"]:
        return
    variables = {name: os.environ[name] for name in OPTION_VARIABLES if os.environ.get(name)}
    variables |= {"SWAMR_DIR": str(folder)} if folder else {}
    code, output, errors = json.loads(ask(channel, json.dumps([args, str(Path.cwd()), variables]).encode()))
    sys.stdout.write(output)
    sys.stderr.write(errors)
    raise typer.Exit(code)
