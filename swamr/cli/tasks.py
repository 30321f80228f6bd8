"""The commands by which a person steers tasks."""

from typing import Annotated, Literal

import typer

from swamr.cli.common import Dir, Json, Reason, ReasonOption, TaskId, one_reason, say, show, show_json
from swamr.cli.pull import Server, open_project
from swamr.errors import SwamrError
from swamr.pipeline.api import Pipeline
from swamr.pipeline.state import HELD, Task
from swamr.wording import counted

_PRIORITIES = {"critical": 0, "high": 1, "medium": 2, "low": 3}


def _tell(task: Task, as_json: bool) -> None:
    if as_json:
        show_json({"task": task.model_dump(mode="json")})
    else:
        show(f"{task.id} is {task.status}")


def add(
    description: Annotated[str, typer.Argument(help="What to do, in one line.")],
    task_id: Annotated[str | None, typer.Option("--id", metavar="ID", help="By default added-1, added-2…")] = None,
    phase: Annotated[str | None, typer.Option(help="The phase to put it at the end of.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="ROLE", help="The role that should do it.")] = None,
    depends_on: Annotated[list[str] | None, typer.Option(metavar="ID", help="Repeat it, or use commas.")] = None,
    body: Annotated[str, typer.Option(metavar="TEXT", help="The rest of its text.")] = "",
    criteria: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="What done means; repeatable.")] = None,
    file: Annotated[list[str] | None, typer.Option(metavar="PATH", help="A file it will change; repeatable.")] = None,
    size: Annotated[Literal["XS", "S", "M", "L", "XL"] | None, typer.Option(case_sensitive=False)] = None,
    priority: Annotated[str | None, typer.Option(help="critical, high, medium, low, or a number from 0.")] = None,
    executor: Annotated[str | None, typer.Option(metavar="NAME", help="The executor that must do it.")] = None,
    run: Annotated[str | None, typer.Option(metavar="COMMAND", help="A shell command that does it.")] = None,
    verify: Annotated[list[str] | None, typer.Option(metavar="COMMAND", help="A check; repeatable.")] = None,
    as_json: Json = False,
    folder: Dir = None,
) -> None:
    """Add a task that is not in the plan."""
    if priority and not priority.isdecimal() and priority.lower() not in _PRIORITIES:
        raise SwamrError(f"there is no priority {priority}; use {', '.join(_PRIORITIES)} or a number")
    pipeline = Pipeline(folder)
    known = pipeline.state().tasks
    needs = [need for given in depends_on or () for need in ([given] if given in known else given.split(","))]
    task = pipeline.add(
        description,
        id=task_id,
        phase=phase,
        agent=agent,
        depends_on=[need.strip() for need in needs if need.strip()],
        body=body,
        criteria=criteria or (),
        files=file or (),
        size=size,
        priority=int(_PRIORITIES.get(priority.lower(), priority[:9])) if priority else None,
        executor=executor,
        run=run,
        verify=verify or (),
    )
    _tell(task, as_json)


def answer(
    task_id: TaskId,
    text: Annotated[str, typer.Argument(help="What to tell the task's agent.")],
    as_json: Json = False,
    server: Server = None,
    folder: Dir = None,
) -> None:
    """Say something to the agent of any unfinished task: answer its question, or steer it while it works.

    A running agent gets your words in mid-turn, or is interrupted and goes on with them. No attempt is used up.

    For a task that is blocked, failed or escalated, this is `swamr retry` with a message for its next prompt.

    For a task that is completed or skipped, use `swamr reopen`.
    """
    task = open_project(folder, server, None).answer(task_id, text)
    _tell(task, as_json)
    if task.answers[-1].steers and not as_json:
        show(_way_of_words(task))


def _way_of_words(task: Task) -> str:
    if task.in_a_run:
        return f"A run passes your words on to its agent; `swamr show {task.id}` says when they have arrived."
    if task.status in HELD:
        holder = task.lease.holder if task.lease else "Its holder"
        return f"{holder} gets your words with its next swamr command, and cannot complete the task before that."
    return "Your words go into its next prompt."


def retry(task_id: TaskId, as_json: Json = False, folder: Dir = None) -> None:
    """Let a failed, escalated or blocked task run again, with a new set of attempts.

    The task becomes pending, and its earlier attempts no longer count towards max_attempts.

    To send it a message as well, use `swamr answer`. For a task that is completed or skipped, use `swamr reopen`.
    """
    _tell(Pipeline(folder).retry(task_id), as_json)


def skip(task_id: TaskId, as_json: Json = False, folder: Dir = None) -> None:
    """Drop a task, so that its dependents go ahead. A running attempt is stopped."""
    from swamr.runner.lock import end_orphans

    pipeline = Pipeline(folder)
    was_in_a_run = pipeline.show(task_id).in_a_run
    _tell(pipeline.skip(task_id), as_json)
    if was_in_a_run and (orphans := end_orphans(pipeline.layout)):
        say(f"Stopped {counted(orphans, 'process')} that a killed run left behind.")


def reopen(
    task_id: TaskId,
    reason: Reason = None,
    reason_option: ReasonOption = None,
    as_json: Json = False,
    folder: Dir = None,
) -> None:
    """Make a completed or skipped task pending, so that it is done again.

    The task gets a new set of attempts. What it has landed stays, unless you use `swamr revert` instead.

    For a task that is failed, escalated or blocked, use `swamr retry` or `swamr answer`.
    """
    _tell(Pipeline(folder).reopen(task_id, one_reason(reason, reason_option)), as_json)


def approve(task_id: TaskId, as_json: Json = False, folder: Dir = None) -> None:
    """Approve a task's work, so that it can land."""
    _tell(Pipeline(folder).approve(task_id), as_json)
