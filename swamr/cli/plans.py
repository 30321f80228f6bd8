"""`swamr check`, `sync`, `why` and `graph`."""

import os
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from swamr.cli.choosing import choose_plan, rewrite_hint
from swamr.cli.common import Dir, GrainOption, Json, TaskId, say, show, show_json, up_to_date
from swamr.errors import SwamrError, listed
from swamr.layout import Layout
from swamr.pipeline.api import Pipeline
from swamr.pipeline.picking import headline
from swamr.report import diagram
from swamr.report.explain import explain

if TYPE_CHECKING:
    from swamr.plan import PlanTask
    from swamr.plan.context import SectionUse

OrderOption = Annotated[
    Literal["auto", "explicit", "phases", "sequential"] | None,
    typer.Option(help="How to order tasks that state no dependencies.", show_default="as before, or auto"),
]


def check(
    plan: Annotated[
        Path | None, typer.Argument(help="A plan, or its folder. By default the project's.", show_default=False)
    ] = None,
    order: OrderOption = None,
    grain: GrainOption = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    as_json: Json = False,
    folder: Dir = None,
) -> None:
    """Check a plan file for mistakes, and print each with its line number.

    Nothing is written, and none of the plan's commands are run.

    To check state.json, use `swamr validate`. To check that git and the agents work here, use `swamr doctor`.
    """
    from swamr.files import read_text
    from swamr.pipeline import companions, plan_file
    from swamr.plan import MAX_BYTES, Diagnostic, PlanError, lint, width
    from swamr.plan.advice import chain_advice
    from swamr.plan.context import PlanContext
    from swamr.plan.grain import suggestion

    layout = Layout.find_or_new(folder)
    pipeline = Pipeline(layout)
    known = pipeline.state().plan if plan is None and pipeline._exists() else None
    path = plan_file.plan_path(layout, pipeline.state()) if known else choose_plan(layout, plan, "check")
    settings, grain = pipeline.config.plan, grain or (known.grain if known else "task")
    account: list[str] = []
    try:
        read, _ = plan_file.read_file(path, pipeline.config, order or (known.order if known else "auto"), grain)
    except PlanError as error:
        found, facts = error.diagnostics, {}
    else:
        found = sorted([*read.diagnostics, *lint(read, str(path))], key=lambda problem: problem.line)
        facts = {"dialect": read.dialect, "tasks": len(read.tasks), "width": width(read), "order": read.order_rule}
        config_name = os.path.relpath(layout.config)
        found += [
            Diagnostic("warning", config_name, 1, each) for each in companions.problems(layout.root, settings.context)
        ]
        context = PlanContext("" if path.is_dir() else read_text(path, MAX_BYTES), read, settings.words)
        paths = companions.companions(layout.root, path.resolve(), settings.context)
        paths += companions.referred_to(layout.root, path.resolve(), context.references)
        files = [os.path.relpath(each) for each in dict.fromkeys(paths)]
        sections, advice = context.sections(), suggestion(read, str(path)) if grain == "task" else None
        facts |= {"grain": grain, "sections": list(map(asdict, sections)), "context_files": files, "suggestion": advice}
        facts["chain"] = chain = chain_advice(read, str(path)) if order != "sequential" else None
        account = [*_account(sections, context.shared_size, files), *filter(None, [advice, chain])]
        red = [task for task in read.tasks if task.red]
        facts["red"] = [{"id": task.id, "line": task.line, "reason": task.red_reason} for task in red]
        account += _red_lines(red)
    warnings = sum(problem.severity == "warning" for problem in found)
    ok = bool(facts) and not (strict and warnings)
    if as_json:
        show_json({"ok": ok, "plan": str(path), **facts, "diagnostics": [asdict(problem) for problem in found]})
    else:
        for problem in found:
            say(str(problem))
        if facts:
            counts = f"tasks: {facts['tasks']}, at once: {facts['width']}, warnings: {warnings}"
            show(f"{path}: {facts['dialect']} plan; {counts}")
            show("\n".join([f"Order: {facts['order']}.", *account]))
        else:
            say(rewrite_hint(path))
    raise typer.Exit(0 if ok else SwamrError.exit_code)


def _account(sections: list["SectionUse"], shared_size: int, files: list[str]) -> list[str]:
    """What became of each section. Those that were left out are all named."""
    from swamr.plan.context import BUDGET

    groups: dict[str, list[str]] = {"Tasks": [], "Context for every task": [], "Context for some tasks": []}
    for section in sections:
        if section.use != "left out":
            label = (
                "Tasks" if section.use == "tasks" else f"Context for {'every task' if section.shared else 'some tasks'}"
            )
            groups[label].append(f'"{headline(section.heading, 50)}" (line {section.line})')
    lines = [f"{label}: {listed(names, 12)}" for label, names in groups.items() if names]
    lines += [
        f'Left out: "{headline(section.heading, 50)}" (lines {section.line}-{section.last_line}), as {section.reason}'
        for section in sections
        if section.use == "left out"
    ]
    if shared_size > BUDGET:
        lines.append(f"The context is over a prompt's {BUDGET:,} characters, so prompts point to its longest sections.")
    return lines + ([f"Files that agents are given: {listed(files, 30)}"] if files else [])


def _red_lines(tasks: list["PlanTask"]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for task in tasks:
        by_reason.setdefault(task.red_reason, []).append(task.id)
    lead = "Red tasks, whose tests may fail until later work makes them pass (`Red: no` on a task overrules this):"
    return [lead, *(f"  {', '.join(ids)}: {reason}" for reason, ids in by_reason.items())] if tasks else []


def sync(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the difference, and change nothing.")] = False,
    write_back: Annotated[bool, typer.Option("--write-back", help="Also tick completed tasks in the plan.")] = False,
    order: OrderOption = None,
    as_json: Json = False,
    folder: Dir = None,
) -> None:
    """Merge the edited plan into the state. Attempts, feedback, and finished or running work all stay."""
    from swamr.pipeline import plan_file

    pipeline = Pipeline(folder) if dry_run else up_to_date(folder)
    with ExitStack() as stack:
        if (source := pipeline.state().plan) and source.dialect == "issues":
            from swamr.forge.issues import refreshed

            stack.enter_context(refreshed(pipeline, keep=not dry_run))
        loaded = pipeline.sync(dry_run=dry_run, write_back=write_back, order=order)
    written = loaded.written_back
    for problem in loaded.plan.diagnostics:
        say(str(problem))
    if as_json:
        show_json(
            {**(asdict(loaded.difference) if loaded.difference else {}), "written_back": written, "dry_run": dry_run}
        )
        return
    lines = loaded.difference.lines() if loaded.difference else []
    show("\n".join(lines) or "The state already agrees with the plan.")
    if lines and dry_run:
        show("This was a dry run, so nothing changed.")
    if written:
        show(f"ticked in {plan_file.plan_path(pipeline.layout, pipeline.state())}: {listed(written, 40)}")
    elif write_back and not dry_run:
        show("No completed task has a box or a status left to tick.")


def why(task_id: TaskId, as_json: Json = False, folder: Dir = None) -> None:
    """Explain what a task waits for, and where each of its dependencies came from."""
    pipeline = up_to_date(folder)
    explanation = explain(pipeline.state(), pipeline.config, task_id, pipeline.clock())
    if as_json:
        show_json(asdict(explanation))
    else:
        show("\n".join(explanation.lines()))


def graph(
    notation: Annotated[Literal["mermaid", "dot"], typer.Option("--format", help="What to print.")] = "mermaid",
    folder: Dir = None,
) -> None:
    """Print the task graph, coloured by status, with the critical path marked and inferred edges dashed."""
    state = Pipeline(folder).state()
    show(diagram.dot(state) if notation == "dot" else diagram.mermaid(state))
