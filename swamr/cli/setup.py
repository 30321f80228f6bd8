"""The commands that put swamr inside an agent: instructions, setup and mcp."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from swamr.cli.common import Dir, Holder, plan_option, say, show
from swamr.errors import SwamrError
from swamr.layout import Layout
from swamr.resources import render


def instructions(folder: Dir = None) -> None:
    """Print the short instructions to paste into an agent's prompt or AGENTS.md."""
    _, options, state = _place(folder)
    # `show` puts a --plan that was typed into each command.
    show(
        _instructions(
            state, ["swamr", *(options[:-2] if options[-2:] == ["--plan", plan_option()] else options)]
        ).rstrip()
    )


def _instructions(state: str, command: list[str]) -> str:
    text = render("instructions.md", state=state)
    if command != ["swamr"]:
        text += f"- In this project, write `{shlex.join(command)}` wherever a command begins with `swamr`.\n"
    return text


def _agent_names() -> list[str]:
    from swamr.onboarding.setup import HOSTS

    return list(HOSTS)


def setup(
    agents: Annotated[
        list[str],
        typer.Argument(metavar="AGENT", help="claude, codex, gemini, cursor or opencode.", autocompletion=_agent_names),
    ],
    remove: Annotated[bool, typer.Option("--remove", help="Take out what was added.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the changes, and make none.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    folder: Dir = None,
) -> None:
    """Add swamr's instructions, MCP server and slash commands to an agent's files in this project."""
    from swamr.onboarding.setup import Setup, find_host

    hosts = list({host.name: host for host in map(find_host, agents)}.values())
    root, options, state = _place(folder, must_exist=not remove)
    program = "swamr" if shutil.which("swamr") else str(Path(sys.executable).with_name("swamr"))
    changes = Setup(root, [program, "mcp", *options], _instructions(state, [program, *options]))
    (changes.remove if remove else changes.add)(hosts)
    for edit in changes.edits:
        show(f"{edit.verb} {os.path.relpath(root / edit.name)}")
        for line in edit.diff() if edit.shared else ():
            show(f"    {line}")
    for note in changes.notes:
        say(f"note: {note}")
    if not changes.edits:
        show("Nothing to remove." if remove else "Already set up; nothing to change.")
    elif dry_run:
        show("\nThis was a dry run: nothing was changed.")
    elif yes or not (sys.stdin.isatty() and sys.stdout.isatty()) or typer.confirm("Make these changes?", default=True):
        changes.apply()
        show("\nRemoved." if remove else "\n".join(["", *(host.afterwards for host in hosts)]))
        if program != "swamr" and not remove:
            say(f"note: swamr is not on PATH, so these files name {program}, which suits only this machine")
    else:
        show("Nothing was changed.")


def _place(folder: Path | None, *, must_exist: bool = True) -> tuple[Path, list[str], str]:
    """Where the agent will be started and, from there, the options that find the plan and the path of its state."""
    try:
        layout = Layout.find(folder)
    except SwamrError:
        if plan_option():
            raise
        return Path.cwd(), [], "swamr/state.json"
    if must_exist and plan_option() and layout.name:
        from swamr.pipeline.api import Pipeline

        Pipeline(layout).state()  # This refuses a name that no plan has.
    root = layout.callers_root()
    options = ["--dir", os.path.relpath(layout.home, root)] if folder and layout.home != root / "swamr" else []
    return root, [*options, *(["--plan", layout.name] if layout.name else [])], os.path.relpath(layout.state, root)


def mcp(
    holder: Holder = None,
    cwd: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="Work as if started there.", show_default=False)
    ] = None,
    folder: Dir = None,
) -> None:
    """Serve the tasks and the board to an agent, over MCP on stdin and stdout."""
    from swamr.server.mcp import serve

    if cwd:
        os.chdir(cwd)
    if sys.stdin.isatty():
        say("Waiting for an MCP client on stdin. An agent starts this command itself, after `swamr setup`.")
    serve(folder, holder)
