"""Settling which plan `init` and `check` are to read."""

import shlex
import sys
from pathlib import Path

import typer

from swamr.cli.common import say
from swamr.errors import SwamrError
from swamr.layout import Layout


def choose_plan(layout: Layout, given: Path | None, command: str) -> Path:
    """Where there is a choice, ask on a terminal, and otherwise refuse with the commands to choose from."""
    from swamr.pipeline.plan_search import WhichPlanError, find_plan

    try:
        path = find_plan(layout, given)
    except WhichPlanError as error:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise SwamrError(error.offer(command)) from error
        plans = {str(number): plan for number, plan in enumerate(error.plans, 1)}
        say("\n".join([f"{error.problem}:", *(f"  {number}. {plan}" for number, plan in plans.items())]))
        say(
            f"Which one? Type its number, or nothing to stop.{f' {error.more} older are not shown.' * bool(error.more)}"
        )
        if (answer := sys.stdin.readline().strip().rstrip(".")) not in plans:
            say(f"No plan was chosen, so nothing was done; `swamr {command} PLAN` names one.")
            raise typer.Exit(SwamrError.exit_code) from error
        return plans[answer]
    if given and path != given:
        say(f"The plan in {given} is {path}.")
    return path


def rewrite_hint(path: Path) -> str:
    return f"Or let an agent rewrite it as a plan that swamr reads: `swamr plan --from {shlex.quote(str(path))}`"
