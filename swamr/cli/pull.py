"""The commands that agents call: next, update and touch. They import as little as they can."""

import shlex
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from swamr.cli.common import Dir, Holder, Json, TaskId, plan_option, say, show, show_json
from swamr.errors import SwamrError, listed
from swamr.pipeline.api import Pipeline
from swamr.pipeline.results import Brief
from swamr.pipeline.updates import words_for_holder

if TYPE_CHECKING:
    from swamr.board.remote import Remote

FINISHED, NOTHING_NOW = 3, 4
_STATUSES = ["in_progress", "completed", "failed", "blocked", "pending", "skipped"]

Server = Annotated[
    str | None, typer.Option(metavar="URL", help="Work through a `swamr serve` there.", show_default=False)
]


def open_project(folder: Path | None, server: str | None, holder: str | None) -> "Pipeline | Remote":
    if not server:
        return Pipeline(folder)
    if plan_option():
        raise SwamrError("a server works on the plan that it was started with, so leave out --plan")
    from swamr.board.remote import Remote

    return Remote(server, holder)


def _mirror(project: "Pipeline | Remote") -> None:
    """Pass a change on to beads, if the config asks for that. A server does so itself."""
    if isinstance(project, Pipeline) and project.config.board.mirror_beads:
        from swamr.board.beads import mirror

        for warning in mirror(project):
            say(f"warning: {warning}")


def next_task(
    claim: Annotated[bool, typer.Option("--claim", help="Start the task and lease it, in one step.")] = False,
    holder: Holder = None,
    agent: Annotated[str | None, typer.Option(metavar="ROLE", help="Only tasks with this role or no role.")] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="Give up to N tasks.")] = None,
    as_json: Json = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only the id.")] = False,
    server: Server = None,
    folder: Dir = None,
) -> None:
    """Print the next task to do. Exit 3 when the plan is finished, and 4 when nothing can start now."""
    if as_json and quiet:
        raise SwamrError("--json and --quiet exclude each other; give one")
    project = open_project(folder, server, holder)
    pick = project.next(claim=claim, holder=holder, agent=agent, limit=limit or 1)
    if claim:
        _mirror(project)
    for warning in pick.warnings:
        say(f"warning: {warning}")
    options = {"--as": holder, "--server": server, "--dir": str(folder.absolute()) if folder else None}
    options["--plan"] = project.layout.name or plan_option() if isinstance(project, Pipeline) else None
    reports = [_report_command(brief.id, options) for brief in pick.tasks]
    if as_json:
        tasks = [
            {**brief.model_dump(mode="json"), "report": how} for brief, how in zip(pick.tasks, reports, strict=True)
        ]
        answer = {"task": tasks[0]} if tasks else {"task": None, "reason": pick.reason}
        show_json({**answer, "tasks": tasks} if limit else answer)
    elif not pick.tasks:
        (say if quiet else show)(pick.reason)
    elif quiet:
        show("\n".join(brief.id for brief in pick.tasks))
    else:
        show("\n\n".join(map(_describe, pick.tasks, reports)))
    if not pick.tasks:
        raise typer.Exit(FINISHED if pick.finished else NOTHING_NOW)


def _report_command(task_id: str, options: dict[str, str | None]) -> str:
    words = ["--status", "completed", *(word for flag, value in options.items() if value for word in (flag, value))]
    return shlex.join(["swamr", "update", *([*words, "--", task_id] if task_id.startswith("-") else [task_id, *words])])


def _describe(brief: Brief, report: str) -> str:
    lines = [f"{brief.id}: {brief.description}"]
    lines += [f"Role: {brief.agent}"] if brief.agent else []
    lines += [brief.body] if brief.body else []
    lines += [f"Done when: {criterion}" for criterion in brief.criteria if criterion not in brief.body]
    lines += [f"Files: {', '.join(brief.files)}"] if brief.files else []
    lines += [f"Run: {brief.run}"] if brief.run else []
    lines += [f"Checked by: {command}" for command in brief.verify]
    lines += [f"After: {words}" for words in brief.after]
    if brief.plan:
        lines.append(f"Plan: {brief.plan}{f':{brief.line}' if brief.line else ''} (read its goal and rules)")
    lines += [f"Read with it: {', '.join(brief.context)}"] if brief.context else []
    lines += [f"Another agent's note, from {note}" for note in brief.notes]
    for need in brief.dependencies:
        if produced := "; ".join(filter(None, [need.summary, listed(need.output_files, 20)])):
            lines.append(f"{need.id} produced: {produced}")
    for answer in brief.answers:
        lines += [*([f"Asked: {answer.question}"] if answer.question else []), f"A person says: {answer.text}"]
    if brief.qa_feedback and all(brief.qa_feedback != answer.question for answer in brief.answers):
        lines.append(f"Last QA feedback: {brief.qa_feedback}")
    lines += [f"Held until {brief.lease.expires_at:%H:%M} UTC; `swamr touch` renews it."] if brief.lease else []
    return "\n".join([*lines, f"When done: {report}", "Add --output-file PATH for each file that you changed."])


def update(
    task_id: TaskId,
    status: Annotated[
        str,
        typer.Option("--status", metavar="STATUS", help=f"{', '.join(_STATUSES)}.", autocompletion=lambda: _STATUSES),
    ],
    attempts: Annotated[int | None, typer.Option(metavar="N", help="Set the count of attempts.")] = None,
    output_file: Annotated[list[str] | None, typer.Option(metavar="PATH", help="A file it made; repeatable.")] = None,
    qa_feedback: Annotated[str | None, typer.Option(metavar="TEXT", help="What is wrong, or the question.")] = None,
    summary: Annotated[str | None, typer.Option(metavar="TEXT", help="What was done, for dependents.")] = None,
    note: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A line for all later tasks, kept if QA passes; up to 3.")
    ] = None,
    completed_at: Annotated[str | None, typer.Option(metavar="ISO", help="When it was completed.")] = None,
    holder: Holder = None,
    force: Annotated[bool, typer.Option("--force", help="Override a lease or QA. This is recorded.")] = False,
    as_json: Json = False,
    server: Server = None,
    folder: Dir = None,
) -> None:
    """Report on a task. `--status completed` runs QA first, and exits 1 if that fails."""
    project = open_project(folder, server, holder)
    if output_file and isinstance(project, Pipeline):
        output_file = [project.layout.from_root(name) for name in output_file]
    result = project.update(
        task_id,
        status,
        attempts=attempts,
        output_files=output_file or (),
        qa_feedback=qa_feedback,
        summary=summary,
        completed_at=_time(completed_at) if completed_at else None,
        holder=holder,
        force=force,
        notes=note or (),
    )
    _mirror(project)
    task = result.task
    for warning in result.warnings:
        say(f"note: {warning}")
    if as_json:
        show_json({"task": task.model_dump(mode="json"), "ok": result.ok})
    else:
        show(f"{task.id} is {task.status} (attempts: {task.attempts})")
    if not result.ok:
        say(result.held_back or f"QA failed: {task.qa_feedback}")
        raise typer.Exit(1)


def _time(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        moment = datetime.min
    if not 1970 <= moment.year < 9999:
        raise SwamrError(f"--completed-at {text!r} is not an ISO 8601 time; write it as 2026-03-02T09:20:00Z")
    return moment


def touch(task_id: TaskId, holder: Holder = None, server: Server = None, folder: Dir = None) -> None:
    """Renew your lease on a task."""
    if not holder:
        raise SwamrError("say whose lease to renew, with --as NAME or SWAMR_AS")
    task = open_project(folder, server, holder).touch(task_id, holder)
    if task.lease:
        show(f"{task.id} is held by {holder} until {task.lease.expires_at:%Y-%m-%d %H:%M:%S} UTC")
    for words in [] if task.in_a_run else words_for_holder(task):
        show(words)
