"""The commands that write a first plan: new, from a template, and plan, with an agent."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from swamr.cli.choosing import choose_plan
from swamr.cli.common import Dir, say, show
from swamr.config import Config, load_config
from swamr.errors import SwamrError, listed
from swamr.files import digest, write_atomic
from swamr.layout import Layout
from swamr.pipeline.api import Pipeline
from swamr.resources import render
from swamr.wording import counted, dollars

if TYPE_CHECKING:
    from swamr.agents.executor import Executor
    from swamr.onboarding.drafting import Drafting, Round
    from swamr.onboarding.original import Original
    from swamr.plan import Plan

GOAL_LIMIT = 50_000

Output = Annotated[
    Path | None, typer.Option("--output", "-o", dir_okay=False, help="Where to write it.", show_default="swamr/plan.md")
]
Force = Annotated[bool, typer.Option("--force", help="Replace the plan that is there, and keep it as a backup.")]


def new(
    name: Annotated[str | None, typer.Argument(help="The project's name.", show_default="the folder's")] = None,
    output: Output = None,
    force: Force = False,
    folder: Dir = None,
) -> None:
    """Write a starter plan to fill in. No model is used."""
    layout = Layout.find_or_new(folder)
    path = _target(layout, output, force)
    _save(layout, path, render("plan.md", name=" ".join((name or layout.root.name).split())), force)
    show(f"Wrote {path}. Put your own tasks in it, then: {_next_steps(layout, path, folder)}")


def plan(
    goal: Annotated[
        str, typer.Argument(metavar="WHAT", help="What to build, in a sentence or a page.", show_default=False)
    ] = "",
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Rewrite this document or plan. WHAT then adds your wishes."),
    ] = None,
    executor: Annotated[
        str | None, typer.Option(metavar="NAME", help="An executor or a preset.", show_default="the first configured")
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, max=20, help="Call the agent at most this many times.")] = 3,
    trust: Annotated[bool, typer.Option("--trust", help="Let the agent skip its approvals and sandbox.")] = False,
    output: Output = None,
    force: Force = False,
    folder: Dir = None,
) -> None:
    """Have an agent study a copy of the project and draft a plan, for you to read. Nothing is built."""
    from swamr.onboarding.drafting import Drafting

    if not (goal.strip() or source) or len(goal) > GOAL_LIMIT:
        raise SwamrError(f"say what to build in 1 to {GOAL_LIMIT} characters, or name a document with --from FILE")
    layout = Layout.find_or_new(folder)
    path, config = _target(layout, output, force), load_config(layout.config)
    original = _original(layout, config, source) if source else None
    drafter = _executor(config, layout, executor)
    scratch = Path(tempfile.mkdtemp(prefix="swamr-plan-")).resolve()
    drafting = Drafting(layout, config, drafter, scratch, trust=trust, original=original)
    say(f"{drafter.name} is studying a copy of {layout.root}. Its log: {drafting.log}")
    try:
        best = _best_round(drafting, goal, rounds)
        if best.plan:
            if path.exists() and not force:
                raise SwamrError(f"{path} appeared meanwhile, and stays as it is")
            _save(layout, path, best.text, force)
    except BaseException:
        if drafting.kept.exists():
            say(f"The draft is kept as {drafting.kept}")
        raise
    finally:
        shutil.rmtree(scratch / "project", ignore_errors=True)
    kept = f"the draft and the log are in {scratch}" if drafting.kept.exists() else f"the log is {drafting.log}"
    if not best.plan:
        say(f"The agent produced no usable plan, so {path} was not written; {kept}")
        raise typer.Exit(2 if best.reply.failure and best.reply.failure.fault == "setup" else 1)
    _describe(best.plan, path)
    if original:
        _compare(original, best.plan)
    replaces = bool(original) and layout.state.exists()
    show(f"\nRead it and edit it, then: {_next_steps(layout, path, folder, replaces=replaces)}")
    if not best.clean:
        say(f"The findings of round {best.number} remain for you to fix; {kept}")
        raise typer.Exit(1)
    shutil.rmtree(scratch, ignore_errors=True)


def _original(layout: Layout, config: Config, source: Path) -> "Original":
    from swamr.onboarding.original import Original

    path, pipeline = choose_plan(layout, source, "plan --from"), Pipeline(layout)
    state = pipeline.state() if layout.state.exists() else None
    is_its_plan = state and state.plan and (layout.root / state.plan.path).resolve() == path.resolve()
    return Original.read(path, config, state if is_its_plan else None)


def _compare(original: "Original", drafted: "Plan") -> None:
    from swamr.plan.advice import longest_chain

    def chain(plan: "Plan") -> str:
        ids = longest_chain(plan)
        return counted(len(ids), "task") + (f" ({listed(ids, 6)})" if ids else "")

    if not original.plan:
        say(f"note: swamr cannot read {original.path}, so it has not checked that nothing was lost; compare the two")
        show(f"\nCritical path: {chain(drafted)}")
        return
    tasks = [task for task in original.plan.tasks if task.status != "skipped"]
    done = sum(task.status == "completed" for task in tasks)
    finished = f", with the {done} finished still finished" if done else ""
    show(f"\nNo task was lost: it has all {len(tasks)} of {original.path}{finished}.")
    show(f"Critical path before: {chain(original.plan)}\nCritical path after:  {chain(drafted)}")
    if held := [task.id for task in tasks if task.held and task.status == "pending"]:
        say(f"warning: the new plan does not hold back {listed(held)}, as the original may; take them out if need be")


def _executor(config: Config, layout: Layout, chosen: str | None) -> "Executor":
    from swamr.agents.registry import load_executors, warnings

    executor = next((found for found in load_executors(config, layout, chosen).values() if found.routed), None)
    if not executor:
        raise SwamrError(
            "no executor is configured to draft the plan; add `--executor claude-code` (or codex, gemini, opencode), "
            f"set [agent] in {os.path.relpath(layout.config)}, or write the plan yourself with `swamr new`"
        )
    if missing := executor.missing():
        raise SwamrError(missing)
    for warning in warnings({executor.name: executor}):
        say(f"warning: {warning}")
    return executor


def _best_round(drafting: "Drafting", goal: str, most: int) -> "Round":
    """Report each round as it ends, and return the last that gave a usable plan, or else the very last."""
    rounds: list[Round] = []
    for draft in drafting.rounds(goal, most):
        if draft.plan or not rounds or not rounds[-1].plan:
            rounds.append(draft)
            # The draft was paid for, so it outlives anything that goes wrong from here.
            if draft.text:
                drafting.kept.write_bytes(draft.text.encode())
        cost = "" if draft.reply.cost_usd is None else f" ({dollars(draft.reply.cost_usd)})"
        say(f"Round {draft.number} of at most {most}{cost}: {'clean' if draft.clean else 'not clean'}")
        failure = draft.reply.failure
        for line in [*([failure.message] if failure else []), *(draft.findings if draft.text or not failure else [])]:
            say(f"  {line}")
    return rounds[-1]


def _describe(drafted: "Plan", path: Path) -> None:
    from swamr.onboarding.drafting import gaps
    from swamr.plan import width

    show(f"Wrote {path}: {drafted.name}. Tasks: {len(drafted.tasks)}, up to {width(drafted)} at once.")
    if commands := [(task.id, command) for task in drafted.tasks for command in (task.run, *task.verify) if command]:
        show("\nThe agent wrote these commands, which swamr would run:")
        show("\n".join(f"  {task_id}: {command}" for task_id, command in commands))
    for lacking, ids in gaps(drafted).items():
        say(f"note: no {lacking} for {listed(ids)}")


def _target(layout: Layout, output: Path | None, force: bool) -> Path:
    path = Path(os.path.relpath(output or layout.dir / "plan.md"))
    if path.exists() and not force:
        raise SwamrError(f"{path} already exists; write another with --output FILE, or replace it with --force")
    if not output and not path.exists() and Path("plan.md").exists():
        say(f"note: there is a plan.md here too; a bare `swamr init` will now read {path} instead")
    return path


def _save(layout: Layout, path: Path, text: str, force: bool) -> None:
    if force and path.exists():
        layout.make_local()
        old = path.read_bytes()
        backup = layout.local / "backups" / f"plan-{digest(old)}.md"
        backup.parent.mkdir(exist_ok=True)
        write_atomic(backup, old)
        say(f"The old plan is kept as {os.path.relpath(backup)}")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(path, text.encode(errors="replace"))


def _next_steps(layout: Layout, path: Path, folder: Path | None, *, replaces: bool = False) -> str:
    """`init` makes a project where it is called, so from a subfolder it must be told which one is meant."""
    elsewhere = ["--dir", os.path.relpath(layout.home)] if folder or layout.home != Layout.at().home else []
    init = shlex.join(["swamr", "init", str(path), *["--force"] * replaces, *elsewhere])
    return f"`swamr check {shlex.quote(str(path))}`, and `{init}`" + ", which starts a new state" * replaces
