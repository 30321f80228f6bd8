"""`swamr run --dry-run`."""

import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from swamr.cli.common import say, show, show_json
from swamr.cli.live import seconds_per_size
from swamr.errors import SwamrError, listed
from swamr.landing.project import Project
from swamr.layout import Layout
from swamr.outcome import Step
from swamr.pipeline.api import Pipeline
from swamr.pipeline.picking import headline
from swamr.pipeline.state import Task
from swamr.routing.history import History
from swamr.runner.context import Context, Options
from swamr.runner.schedule import Costs, critical_path, forecast, ranking, reachable
from swamr.wording import counted, duration
from swamr.workspace.repository import Repository

_COMPARED = (1, 2, 4, 8, 16)
_STEPS = {
    "install": "the install",
    "setup": "set-up",
    "agent": "the agent, for each unit of size,",
    "qa": "QA",
    "integration": "the integration commands",
}


def show_forecast(tasks_file: Path | None, folder: Path | None, options: Options, as_json: bool) -> None:
    if not tasks_file:
        context = Context(Pipeline(folder), options, say)
        _show(context, context.layout, as_json)
        return
    # A forecast writes nothing in the project, so the plan is read into a copy of it.
    real = Layout.at(folder)
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "swamr")
        copy.mkdir()
        for path in filter(Path.exists, (real.state, real.config)):
            shutil.copy(path, copy)
        context = Context(Pipeline.init(tasks_file, Layout(copy.resolve())), options, say)
        context.repository = context.repository or Repository.discover(Path.cwd())
        _show(context, real, as_json)


def _show(context: Context, earlier: Layout, as_json: bool) -> None:
    """`earlier` is the project whose runs have been timed."""
    state, slots = context.pipeline.state(), context.slots
    tasks, rank = reachable(state, context.wanted(state)), ranking(state, by_path=not context.in_place)
    counts, pace, times = sorted({*_COMPARED, slots}), seconds_per_size(state), _times(context, earlier, tasks)
    plans = {count: forecast(state, tasks, count, context.mode, rank) for count in counts}
    start_after = "landed" if context.in_place else context.config.run.start_after
    costs = _costs(context, earlier, times, start_after) if "agent" in times else Costs(agent=pace) if pace else None
    timed = {count: forecast(state, tasks, count, context.mode, rank, costs) for count in counts} if costs else {}
    path, included = critical_path(state, tasks), {task.id for task in tasks}
    left_out = [task.id for task in context.unfinished(state) if task.id not in included]
    if as_json:
        starts = {task.id: round(start, 3) for start, task in timed[slots].starts} if timed else {}
        order = [{"id": t.id, "start": start, "start_seconds": starts.get(t.id)} for start, t in plans[slots].starts]
        show_json(
            {
                "concurrency": slots,
                "mode": context.mode,
                "order": order,
                "critical_path": path,
                "lengths": {count: plan.length for count, plan in plans.items()},
                "seconds_per_unit": pace,
                "left_out": left_out,
                "start_after": start_after,
                "step_seconds": {step: round(seconds, 3) for step, seconds in times.items()},
                "seconds": {count: round(plan.length, 3) for count, plan in timed.items()} or None,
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
            estimate = f"  about {duration(timed[count].length)}" if timed else ""
            show(f"  {count:>6}  {plan.length:>6g}{estimate}{'  <- this run' if count == slots else ''}")
        if "agent" in times:
            steps = ", ".join(f"{_STEPS[step]} {_brief(seconds)}" for step, seconds in times.items())
            show(f"\nFrom earlier runs: {steps}.")
            show(f'The estimates take it that every task passes at once, with start_after = "{start_after}".')
    if left_out:
        show(f"\nLeft out, as they wait for a person or for tasks that are not chosen: {listed(left_out)}")


def _times(context: Context, earlier: Layout, tasks: Collection[Task]) -> dict[Step, float]:
    """What earlier runs took for the steps that this one has."""
    config, has_workspaces = context.config, not context.in_place
    has_step = {
        "install": has_workspaces and config.workspace.install,
        "setup": has_workspaces and config.workspace.setup,
        "agent": True,
        "qa": config.qa.commands or config.qa.reviewer or any(task.verify for task in tasks),
        "integration": has_workspaces and config.integration.commands,
    }
    try:
        with History(earlier) as history:
            return {step: seconds for step, seconds in history.timings().items() if has_step[step]}
    except SwamrError as error:
        say(f"warning: {error}")
        return {}


def _costs(context: Context, earlier: Layout, times: dict[Step, float], start_after: str) -> Costs:
    project = Project(Pipeline(earlier))  # `context` may be a copy, which has no workspaces and no passed target.
    setup = times.get("setup", 0)
    integration = setup + times["integration"] if "integration" in times else 0
    install = times["install"] if "install" in times and not project.workspaces().workspace(1).was_installed else 0
    target = context.options.onto or (context.repository and context.repository.current_branch())
    checks_target = integration and not context.options.allow_red and not project.is_known_green(target or "")
    start_up = install + (integration if checks_target else 0)
    return Costs(
        times["agent"], setup, times.get("qa", 0), integration, start_up, start_after, context.config.run.max_stacked
    )


def _brief(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 10 else duration(seconds)
