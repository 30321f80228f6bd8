"""`swamr run`."""

import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from swamr.cli.common import Dir, Json, show, show_json
from swamr.config.run import YEAR
from swamr.errors import SwamrError
from swamr.layout import Layout
from swamr.pipeline.api import Pipeline

if TYPE_CHECKING:
    from swamr.runner.context import Options
    from swamr.runner.run import Run, RunResult
    from swamr.runner.stop import Stop

Concurrency = Annotated[int | None, typer.Option("--concurrency", "-j", min=1, max=1000, help="Parallel attempts.")]
ExecutorName = Annotated[
    str | None, typer.Option("--executor", metavar="NAME", help="A preset, such as claude-code, or a configured name.")
]
Trust = Annotated[bool, typer.Option("--trust", help="Let agents bypass their own permission checks and sandbox.")]
Onto = Annotated[str | None, typer.Option(metavar="BRANCH", help="Land on this branch instead of the current one.")]
Temporal = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="The Temporal server that workers use.")]
Remote = Annotated[str | None, typer.Option(metavar="GIT_URL", help="The git remote shared with the workers.")]
AllowRed = Annotated[bool, typer.Option("--allow-red", help="Start although the target fails its integration tests.")]


def run(
    tasks_file: Annotated[Path | None, typer.Argument(help="A plan or task list to `init` first.")] = None,
    concurrency: Concurrency = None,
    mode: Annotated[
        Literal["streaming", "waves"] | None, typer.Option(help="Start each task when it can, or go level by level.")
    ] = None,
    executor: ExecutorName = None,
    strategy: Annotated[str | None, typer.Option(metavar="NAME", help="fast, reliable, balanced or explore.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Forecast the run, and start nothing.")] = False,
    phase: Annotated[str | None, typer.Option(help="Only this phase, by id, name or number.")] = None,
    only: Annotated[list[str] | None, typer.Option("--only", "--task", metavar="ID", help="Only these tasks.")] = None,
    in_place: Annotated[bool, typer.Option("--in-place", help="One task at a time, here, with no commits.")] = False,
    onto: Onto = None,
    pr: Annotated[
        bool, typer.Option("--pr", help="Push the work, open a pull request, and fix what it is told.")
    ] = False,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0.001, max=YEAR, help="The limit for each attempt.")
    ] = None,
    budget_dollars: Annotated[float | None, typer.Option(min=0, help="Start nothing once this is spent.")] = None,
    budget_tokens: Annotated[int | None, typer.Option(min=0, help="Start nothing once these are used.")] = None,
    max_time: Annotated[
        str | None, typer.Option(metavar="TIME", help="Start nothing after this long, such as 8h or 1h30m.")
    ] = None,
    no_wait: Annotated[
        bool, typer.Option("--no-wait", help="Exit instead of waiting for a rate limit or another agent's lease.")
    ] = False,
    stay: Annotated[
        bool, typer.Option("--stay", help="Keep running to wait for answers, approvals and merges.")
    ] = False,
    allow_red: AllowRed = False,
    trust: Trust = False,
    temporal: Temporal = None,
    remote: Remote = None,
    as_json: Json = False,
    folder: Dir = None,
) -> None:
    """Hand tasks to the configured agents, check their work, and land it. Running it again resumes."""
    from swamr.runner.context import Options

    options = Options(
        concurrency=concurrency,
        mode=mode,
        strategy=strategy,
        executor=executor,
        trust=trust,
        in_place=in_place,
        onto=onto,
        pr=pr,
        phase=phase,
        only=only or (),
        timeout_seconds=timeout,
        budget_dollars=budget_dollars,
        budget_tokens=budget_tokens,
        max_seconds=None if max_time is None else _seconds(max_time),
        wait=not no_wait,
        stay=stay,
        allow_red=allow_red,
        temporal=temporal,
        remote=remote,
    )
    if dry_run:
        from swamr.cli.forecast import show_forecast

        show_forecast(tasks_file, folder, options, as_json)
        return
    if tasks_file:
        from swamr.cli.init import initialise

        with redirect_stdout(sys.stderr):
            initialise(tasks_file, None, False, folder)
    pipeline = Pipeline(Layout.at(folder) if tasks_file else folder)
    result, _ = perform(pipeline, options)
    finish(result, as_json)


def _seconds(max_time: str) -> float:
    from swamr.plan.values import seconds

    if (length := seconds(max_time)) and length <= YEAR:
        return length
    raise SwamrError(f"--max-time needs a length of time of up to a year, such as 8h, 45m or 1h30m, not {max_time!r}")


def perform(pipeline: Pipeline, options: "Options", *, grace: float = 0) -> tuple["RunResult", "Stop"]:
    """Run with progress on stderr. Ctrl-C stops at once; SIGTERM lets attempts go on for `grace` seconds."""
    from swamr.cli.live import Progress
    from swamr.runner.context import Context
    from swamr.wiring import build_run

    with Progress() as progress:
        runner = progress.run = build_run(Context(pipeline, options, progress.note), [progress])
        _heed_signals(runner, grace)
        return runner.execute(), runner.stop


def _heed_signals(runner: "Run", grace: float) -> None:
    def interrupt(*_: object) -> None:
        if not runner.has_project:
            raise KeyboardInterrupt
        runner.stop.ask("it was interrupted", grace=0)

    signal.signal(signal.SIGTERM, lambda *_: runner.stop.ask("it was told to stop", grace=grace))
    signal.signal(signal.SIGINT, interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup, carry on.
        signal.signal(signal.SIGHUP, interrupt)


def finish(result: "RunResult", as_json: bool = False) -> None:
    """Print how a run ended, and exit 1 if it left tasks unfinished."""
    if as_json:
        tasks = {task_id: task.model_dump(mode="json") for task_id, task in result.tasks.items()}
        show_json({**vars(result), "tasks": tasks})
    else:
        show(result.summary)
    if not result.ok:
        raise typer.Exit(1)
