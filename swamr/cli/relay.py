"""The program that a run starts for each command that an agent forwards from the sandbox. It checks it, and runs it.

The check is made on what the command's own parser understood, so no spelling of an option gets round it. The task, the
holder and the project come from the run's variables, never from the request.
"""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from swamr.cli.forwarding import ALLOWED, OPTION_VARIABLES
from swamr.errors import SwamrError
from swamr.layout import Layout


class _Relay:
    def __init__(self) -> None:
        self._holder, self._task_id, self._layout = os.environ["SWAMR_AS"], os.environ["SWAMR_TASK_ID"], Layout.find()

    def __call__(self, prog_name: str) -> None:
        from swamr.cli.app import app

        args = self._read(sys.stdin.read())
        words = tuple(args[: 2 if args[:1] == ["board"] else 1])
        if words not in ALLOWED:
            raise SwamrError(f"an agent in the sandbox may not use `swamr {' '.join(words)}`; ask a person to")
        command: Any = typer.main.get_group(app)
        for word in words:
            command = command.get_command(typer.Context(command), word)
        callback = command.callback

        def checked(**given: Any) -> None:
            if refusal := self._refusal(given):
                raise SwamrError(f"an agent in the sandbox may not {refusal}")
            os.environ.update(self._layout.variables)
            callback(**given | {"folder": self._layout.home})

        command.callback = checked
        command.main(args[len(words) :], prog_name=" ".join([prog_name, *words]))

    def _read(self, request: str) -> list[str]:
        """Return the arguments, and take on the agent's folder and the variables that stand for options."""
        from pydantic import TypeAdapter

        try:
            args, cwd, variables = TypeAdapter(tuple[list[str], str, dict[str, str]]).validate_python(
                json.loads(request)
            )
            os.environ.update({name: variables[name] for name in OPTION_VARIABLES if name in variables})
        except (ValueError, RecursionError) as error:
            raise SwamrError("the request cannot be read; use the run's version of swamr in the sandbox") from error
        with suppress(OSError, ValueError):
            if Path(cwd).resolve().is_relative_to(Path(os.environ["SWAMR_WORKTREE"]).resolve()):
                os.chdir(cwd)
        return args

    def _refusal(self, given: dict[str, Any]) -> str | None:
        from swamr.pipeline.api import Pipeline

        if Layout.find(given["folder"]) != self._layout:
            return "act on another project or plan; leave out --dir and --plan"
        if any(given.get(name, self._holder) != self._holder for name in ("holder", "member")):
            return f"act as anyone but {self._holder}; leave out --as"
        if given.get("server") not in (None, os.environ.get("SWAMR_SERVER")):
            return "choose a server; leave out --server"
        if option := next((name for name in ("force", "webhook") if given.get(name)), None):
            return f"use --{option}; leave it out"
        # A key on the board is free for anyone, unless it is the id of a task.
        key = given.get("key", "").strip()
        is_task = key and self._layout.state.exists() and key in Pipeline(self._layout).state().tasks
        if given.get("task_id", key if is_task else self._task_id) != self._task_id:
            return f"claim or report on any task but its own, {self._task_id}"
        return None


if __name__ == "__main__":
    from swamr.cli import main

    main(_Relay())
