"""The table of commands. A command's module is imported only when it is used, which keeps `next` and `update` quick."""

import gc
import os
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from swamr.cli.common import Dir, use_plan
from swamr.errors import did_you_mean

# Help panel -> command -> "module:attribute", a function or a Typer group.
_PANELS = {
    "Start here": {
        "init": "init:init",
        "run": "run:run",
        "status": "inspect:status",
        "next": "pull:next_task",
        "update": "pull:update",
    },
    "Plans": {
        "new": "draft:new",
        "plan": "draft:plan",
        "check": "plans:check",
        "sync": "plans:sync",
        "why": "plans:why",
        "graph": "plans:graph",
    },
    "Tasks": {
        "show": "inspect:show_task",
        "add": "tasks:add",
        "touch": "pull:touch",
        "answer": "tasks:answer",
        "retry": "tasks:retry",
        "skip": "tasks:skip",
        "reopen": "tasks:reopen",
    },
    "Runs": {
        "demo": "demo:demo",
        "logs": "control:logs",
        "stop": "control:stop",
        "diff": "branches:diff",
        "approve": "tasks:approve",
        "land": "branches:land",
        "revert": "branches:revert",
        "clean": "branches:clean",
        "daemon": "daemon:daemon",
        "drop": "daemon:drop",
        "worker": "worker:worker",
    },
    "Agents": {
        "doctor": "doctor:doctor",
        "setup": "setup:setup",
        "instructions": "setup:instructions",
        "mcp": "setup:mcp",
        "route": "routing:route",
        "history": "routing:history",
    },
    "Dashboard, board and teams": {
        "ui": "serve:ui",
        "serve": "serve:serve",
        "board": "board:app",
        "team": "team:app",
        "mail": "team:mail",
    },
    "Records": {
        "report": "report:report",
        "log": "inspect:log",
        "validate": "records:validate",
        "recover": "records:recover",
    },
}
_COMMANDS = {name: (panel, target) for panel, commands in _PANELS.items() for name, target in commands.items()}


def _hide_flag_types(command: Any) -> None:
    """Typer prints the type of every option that has no metavar, even of a flag, which takes no value."""
    for param in command.get_params(typer.Context(command)):
        if getattr(param, "is_flag", False):
            param.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_flag_types(subcommand)


PlanName = Annotated[
    str | None,
    typer.Option(
        "--plan",
        metavar="NAME",
        callback=use_plan,
        expose_value=False,
        help="Which of the project's plans. By default SWAMR_PLAN, else swamr/state.json.",
    ),
]


def _offer_plan(command: Any, option: Any) -> None:
    """Whatever finds a project with --dir can choose one of its plans."""
    if any(param.name == "folder" for param in command.params):
        command.params.append(option)
    for subcommand in getattr(command, "commands", {}).values():
        _offer_plan(subcommand, option)


class _Commands(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_flag_types(self)
        super().format_help(ctx, formatter)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _COMMANDS:
            return None
        panel, target = _COMMANDS[cmd_name]
        module, _, attribute = target.partition(":")
        found = getattr(import_module(f"swamr.cli.{module}"), attribute)
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()
        parent = typer.Typer(add_completion=False)
        if isinstance(found, typer.Typer):
            parent.add_typer(found, name=cmd_name, rich_help_panel=panel)
        else:
            parent.command(cmd_name, rich_help_panel=panel)(found)
        command = typer.main.get_group(parent).commands[cmd_name]
        _offer_plan(command, next(param for param in self.params if param.name == "plan_name"))
        _hide_flag_types(command)
        return command

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in _COMMANDS and not ctx.resilient_parsing:
            ctx.fail(f"no such command: {args[0]}{did_you_mean(args[0], _COMMANDS)}")
        if (channel := os.environ.get("SWAMR_CHANNEL")) and not ctx.resilient_parsing:
            from swamr.cli.forwarding import forward

            forward(args, ctx.params["folder"], Path(channel))
        return super().resolve_command(ctx, args)


app = typer.Typer(cls=_Commands, no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"swamr {version('swamr')}")
        raise typer.Exit


@app.callback()
def _root(
    folder: Dir = None,
    plan_name: PlanName = None,
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Turn a plan into finished, checked, merged work by coding agents. New here? Try `swamr demo`."""
    if folder:
        os.environ["SWAMR_DIR"] = str(folder)
