"""`swamr init`."""

import os
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from swamr.cli.choosing import choose_plan, rewrite_hint
from swamr.cli.common import Dir, GrainOption, plan_option, say, show, use_plan
from swamr.errors import SwamrError, listed
from swamr.layout import Layout
from swamr.pipeline.api import Pipeline
from swamr.pipeline.picking import headline
from swamr.pipeline.state import FINISHED
from swamr.wording import counted

if TYPE_CHECKING:
    from swamr.pipeline.plan_file import Loaded
    from swamr.plan.model import Grain, Order, Plan

_MOST_HELD = 8


def init(
    plan: Annotated[
        Path | None, typer.Argument(help="A plan, or a folder that holds one. By default swamr/plan.md, then plan.md.")
    ] = None,
    order: Annotated[
        Literal["auto", "explicit", "phases", "sequential"] | None,
        typer.Option(help="How to order tasks that state no dependencies.", show_default="auto"),
    ] = None,
    grain: GrainOption = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Take the forge's open issues that have this label.")
    ] = None,
    milestone: Annotated[
        str | None, typer.Option(metavar="TITLE", help="Take the forge's open issues in this milestone.")
    ] = None,
    auto_config: Annotated[
        bool | None,
        typer.Option(
            "--auto-config/--no-auto-config",
            help="Find the install and test commands, try them, and write a config that uses them.",
            show_default="ask on a terminal",
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Add it beside the default plan, for --plan NAME.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Start over, and keep the old state as a backup.")] = False,
    inbox: Annotated[bool, typer.Option("--inbox", help="Set up the drop folder; no plan is needed.")] = False,
    folder: Dir = None,
) -> None:
    """Read a plan into swamr/state.json. Running it again on the same plan keeps your progress.

    If the plan that is there is finished and this is another, the finished one moves to swamr/archive/.
    """
    if name and plan_option() not in (None, name):
        raise SwamrError("--name and --plan name different plans; give only --name")
    use_plan(name)
    if plan or label or milestone or not inbox:
        layout = Layout.at(folder)
        is_new = not layout.config.exists()
        with _plan_or_issues(layout, plan, label or [], milestone) as plan:
            show("\n".join(_load(plan, order, force, folder, grain)))
        if auto_config or (auto_config is None and is_new and _wants_auto_config()):
            _auto_config(folder)
        elif is_new:
            show("\n".join(_config(layout)))
        show("\n".join(["", *_next_steps(Pipeline(layout))]))
    if inbox:
        init_inbox(folder, force=force and not plan)
        if auto_config and not plan:
            _auto_config(folder)


@contextmanager
def _plan_or_issues(
    layout: Layout, plan: Path | None, labels: list[str], milestone: str | None
) -> Iterator[Path | None]:
    if not labels and milestone is None:
        yield plan
        return
    from swamr.forge.issues import Query, fetched

    if plan:
        raise SwamrError(
            f"--label and --milestone take the forge's issues as the plan; give those or {plan}, and not both"
        )
    names = [name.strip() for label in labels for name in label.split(",")]
    if not all(names):
        raise SwamrError("--label needs a label's name, as in --label swamr")
    path = Path(os.path.relpath(layout.dir / "issues.json"))
    with fetched(Pipeline(layout), Query(labels=names, milestone=milestone), path):
        yield path


def _wants_auto_config() -> bool:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    show("\nswamr can find this project's install and test commands, run them in a clone, and turn on those that pass.")
    print("Do that now? [Y/n] ", end="", flush=True)
    answer = sys.stdin.buffer.readline()
    return bool(answer) and answer.strip().lower() in (b"", b"y", b"yes")


def _auto_config(folder: Path | None) -> None:
    from swamr.onboarding.auto_config import AutoConfig

    show()
    AutoConfig(Pipeline(Layout.at(folder)), show).write()


def init_inbox(folder: Path | None, *, force: bool) -> None:
    """Give a project a drop folder. Where there is no project yet, make one with no plan."""
    from swamr.inbox.folders import Folders

    pipeline = Pipeline(Layout.at(folder))
    if backup := pipeline._load_empty(force=force):
        show(f"The old state is kept as {os.path.relpath(backup)}.")
    folders = Folders.of(pipeline.layout, pipeline.config)
    folders.make()
    show(f"The drop folder is {os.path.relpath(folders.inbox)}/. Put any file or folder there.")
    show("  swamr drop -m TEXT   puts a request there")
    show(f"  swamr daemon         gets each item done, by the [agent] of {os.path.relpath(pipeline.layout.config)}")


def initialise(plan: Path | None, order: "Order | None", force: bool, folder: Path | None) -> None:
    """Run `init` as part of another command: its report goes to stderr, and lists no next steps."""
    layout = Layout.at(folder)
    is_new = not layout.config.exists()
    say("\n".join(_load(plan, order, force, folder) + (_config(layout) if is_new else [])))


def _load(
    plan: Path | None, order: "Order | None", force: bool, folder: Path | None, grain: "Grain | None" = None
) -> list[str]:
    from swamr.plan import PlanError
    from swamr.plan.advice import chain_advice

    pipeline = Pipeline(Layout.at(folder))
    plan = choose_plan(pipeline.layout, plan, "init")
    try:
        loaded = pipeline.load(plan, order=order, force=force, grain=grain)
    except PlanError as error:
        raise SwamrError(f"{error}\n{rewrite_hint(plan)}") from error
    for diagnostic in loaded.plan.diagnostics:
        say(str(diagnostic))
    advice = chain_advice(loaded.plan, str(plan)) if order != "sequential" else None
    return [*_reading(loaded.plan), *filter(None, [advice]), *_commands(loaded.plan), "", *_state(pipeline, loaded)]


def _reading(plan: "Plan") -> list[str]:
    from swamr.plan import width

    marks = Counter(task.status for task in plan.tasks)
    marked = "".join(f", {marks[status]} marked {status}" for status in ("completed", "skipped") if marks[status])
    return [
        f"{plan.name}: {counted(len(plan.tasks), 'task')} in {counted(len(plan.phases), 'phase')}{marked}",
        f"  Dialect: {plan.dialect}",
        f"  Order:   {plan.order_rule}",
        f"  At once: up to {counted(width(plan), 'task')}",
    ]


def _commands(plan: "Plan") -> list[str]:
    """Every command, whole: the user is deciding whether to trust the plan."""
    lines = [
        f"  {task.id} {label}: {textwrap.indent(command.strip(), ' ' * 6).lstrip()}"
        for task in plan.tasks
        for label, command in [("run", task.run), *(("verify", command) for command in task.verify)]
        if command
    ]
    return ["", "The plan would run these commands:", *lines] if lines else []


def _state(pipeline: Pipeline, loaded: "Loaded") -> list[str]:
    path, tasks = os.path.relpath(pipeline.layout.state), pipeline.state().tasks.values()
    held = [f"  {task.id}: {task.blocked_reason}" for task in tasks if task.blocked_on == "held"]
    if loaded.difference is None:
        more = [f"  and {len(held) - _MOST_HELD} more; see `swamr status`"] * (len(held) > _MOST_HELD)
        held = ["Held back:", *held[:_MOST_HELD], *more, ""] if held else []
        backup = [f"The old state is kept as {os.path.relpath(loaded.backup)}."] if loaded.backup else []
        if kept := loaded.archived:
            folder = os.path.relpath(kept.dir)
            backup = [f"The finished plan is archived in {folder}; `swamr report --plan {kept.name}` reports on it."]
        return [*held, f"Wrote {path}.", *backup]
    progress = f"{sum(task.status in FINISHED for task in tasks)} of {len(tasks)} finished"
    if changes := loaded.difference.lines():
        return [f"Merged the plan into {path}, and kept its progress ({progress}):", *(f"  {c}" for c in changes)]
    return [f"{path} already has this plan, and keeps its progress ({progress})."]


def _config(layout: Layout) -> list[str]:
    from swamr.config.kinds import kinds

    lines = [f"Wrote {os.path.relpath(layout.config)}. Its suggestions are commented out until you choose them."]
    found = kinds(layout.root)
    for kind in found:
        parts = {"QA": kind.qa, "install": kind.install}
        suggested = [f"{label} `{' && '.join(commands)}`" for label, commands in parts.items() if commands]
        lines.append(f"  Found {kind.file} ({kind.name})" + (f": {', '.join(suggested)}" if suggested else ""))
    if not found:
        return [*lines, "  Found no pyproject.toml, package.json or the like to suggest QA from."]
    return [*lines, "  With --auto-config, `swamr init` tries them and turns on those that pass."]


def _next_steps(pipeline: Pipeline) -> list[str]:
    state, config, file = pipeline.state(), pipeline.config, os.path.relpath(pipeline.layout.config)
    pick = pipeline.next()
    if not pick.task:
        return [pick.reason]
    left = [task for task in state.tasks.values() if task.status not in FINISHED]
    lines = []
    if not config.qa.commands and (unchecked := [task.id for task in left if not task.verify]):
        lines.append(f"Nothing checks {listed(unchecked, 3)} yet: set [qa] commands in {file}.")
    ready = config.agent or config.executors or all(task.run for task in left)
    choose = "" if ready else f'; first choose one in {file}, as [agent] preset = "claude-code"'
    plan = f" --plan {plan_option()}" if plan_option() else ""
    return [
        *lines,
        f"Next is {pick.task.id}: {headline(pick.task.description, 80)}",
        f"  swamr next{plan}   gives it to you or your agent; `swamr instructions` tells an agent how",
        f"  swamr run{plan}    does every task with an agent{choose}",
    ]
