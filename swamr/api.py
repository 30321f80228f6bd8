"""Running tasks from Python."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from swamr.config.run import Mode
from swamr.errors import ConflictError, SwamrError
from swamr.files import write_atomic
from swamr.layout import Layout
from swamr.pipeline.api import Pipeline
from swamr.routing.router import known_strategy
from swamr.runner.context import Context, Options
from swamr.runner.lock import is_running
from swamr.runner.run import RunResult
from swamr.wiring import build_run


@dataclass(frozen=True)
class NewTask:
    """A task for `run`. The fields are those of a JSON task list."""

    id: str
    description: str
    _: KW_ONLY
    prompt: str | None = None
    agent: str | None = None
    depends_on: Sequence[str] = ()
    priority: Literal["critical", "high", "medium", "low"] | None = None
    size: Literal["XS", "S", "M", "L", "XL"] | None = None
    criteria: Sequence[str] = ()
    files: Sequence[str | Path] = ()
    executor: str | None = None
    model: str | None = None
    run: str | None = None
    verify: Sequence[str] = ()
    timeout_seconds: float | None = None
    delegation: dict[str, Any] | None = None


def run(
    tasks: Sequence[NewTask] | None = None,
    folder: str | Path | None = None,
    *,
    concurrency: int | None = None,
    timeout_seconds: float | None = None,
    strategy: str | None = None,
    mode: Mode | None = None,
    executor: str | None = None,
    in_place: bool = False,
    force: bool = False,
    plan: str | None = None,
    pr: bool = False,
) -> RunResult:
    """Do what `swamr run` does, and return when it ends. Warnings go to the `swamr` logger.

    `tasks` become the project's plan, as `swamr/tasks.json`, so calling again with the same ones resumes. Other tasks
    than the project has need `force`, as another plan does. Without `tasks`, the project's own are run.

    `folder` is the project's `swamr/` folder, as for `--dir`, and not the folder that holds it. `plan` is as for
    `--plan`. `timeout_seconds` is for each attempt. A task that fails is no exception: see the result's `ok`. Bad input
    raises `SwamrError`.
    """
    if concurrency is not None and not 1 <= concurrency <= 1000:
        raise SwamrError(f"concurrency must be from 1 to 1000, not {concurrency}")
    if timeout_seconds is not None and not timeout_seconds > 0:
        raise SwamrError(f"timeout_seconds must be more than 0, not {timeout_seconds}")
    if mode not in (None, "streaming", "waves"):
        raise SwamrError(f"there is no mode {mode}; use streaming or waves")
    if strategy is not None:
        known_strategy(strategy)
    pipeline = Pipeline(folder, plan=plan) if tasks is None else _adopt(tasks, Layout.at(folder, plan), force)
    options = Options(
        concurrency=concurrency,
        timeout_seconds=timeout_seconds,
        strategy=strategy,
        mode=mode,
        executor=executor,
        in_place=in_place,
        pr=pr,
    )
    return build_run(Context(pipeline, options, logging.getLogger("swamr").warning)).execute()


def _adopt(tasks: Sequence[NewTask], layout: Layout, force: bool) -> Pipeline:
    if not isinstance(tasks, Sequence) or not tasks or not all(isinstance(task, NewTask) for task in tasks):
        raise SwamrError('tasks must be a list of one or more NewTask, such as [swamr.NewTask("a", "Write the guide")]')
    if is_running(layout, patient=True):
        raise ConflictError("another runner has this project; wait for it, or stop it with `swamr stop`")
    path = layout.dir / "tasks.json"
    layout.dir.mkdir(parents=True, exist_ok=True)
    before = path.read_bytes() if path.exists() else None
    records = [{name: value for name, value in asdict(task).items() if value} for task in tasks]
    write_atomic(path, json.dumps(records, indent=2, default=os.fspath).encode() + b"\n")
    try:
        return Pipeline.init(path, layout, force=force)
    except SwamrError:
        if before is None:
            path.unlink()
        else:
            write_atomic(path, before)
        raise
