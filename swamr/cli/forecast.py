"""`swamr run --dry-run`."""

import shutil
import tempfile
from pathlib import Path

from swamr.cli.common import say, show, show_json
from swamr.cli.live import seconds_per_size
from swamr.errors import listed
from swamr.layout import Layout
from swamr.pipeline.api import Pipeline
from swamr.pipeline.picking import headline
from swamr.runner.context import Context, Options
from swamr.runner.schedule import critical_path, forecast, ranking, reachable
from swamr.wording import counted, duration
from swamr.workspace.repository import Repository

_COMPARED = (1, 2, 4, 8, 16)


def show_forecast(tasks_file: Path | None, folder: Path | None, options: Options, as_json: bool) -> None:
    if not tasks_file:
        _show(Context(Pipeline(folder), options, say), as_json)
        return
    # A forecast writes nothing in the project, so the plan is read into a copy of it.
    real = Layout.at(folder)
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "swamr")
        copy.mkdir()
        for path in filter(Path.exists, (real.state, real.config)):
            shutil.copy(path, copy)
        context = Context(Pipeline.init(tasks_file, copy), options, say)
        context.repository = context.repository or Repository.discover(Path.cwd())
        _show(context, as_json)


def _show(context: Context, as_json: bool) -> None:
    state, slots = context.pipeline.state(), context.slots
    tasks, rank = reachable(state, context.wanted(state)), ranking(state, by_path=not context.in_place)
    plans = {count: forecast(state, tasks, count, context.mode, rank) for count in sorted({*_COMPARED, slots})}
    path, included = critical_path(state, tasks), {task.id for task in tasks}
    left_out = [task.id for task in context.unfinished(state) if task.id not in included]
    pace = seconds_per_size(state)
    if as_json:
        show_json(
            {
                "concurrency": slots,
                "mode": context.mode,
                "order": [{"id": task.id, "start": start} for start, task in plans[slots].starts],
                "critical_path": path,
                "lengths": {count: plan.length for count, plan in plans.items()},
                "seconds_per_unit": pace,
                "left_out": left_out,
            }
        )
        return
    how = "in place, one at a time" if context.in_place else f"{slots} at a time, {context.mode}"
    show(f"{counted(len(tasks), 'task')} would run, {how}. Times are in units of size: S is 1, M is 2 and L is 4.")
    if tasks:
        width = max(len(task.id) for task in tasks)
        show("\nOrder:")
        for start, task in plans[slots].starts:
            show(f"  {start:>6g}  {task.id:{width}}  {headline(task.description, 70)}")
        show(f"\nCritical path: {' -> '.join(path)}\n\nLength by concurrency:")
        for count, plan in plans.items():
            estimate = f"  about {duration(plan.length * pace)}" if pace else ""
            show(f"  {count:>6}  {plan.length:>6g}{estimate}{'  <- this run' if count == slots else ''}")
    if left_out:
        show(f"\nLeft out, as they wait for a person or for tasks that are not chosen: {listed(left_out)}")
