"""The prompt that a run would hand a task's agent now, made by the run's own code. No state or branch changes."""

import os
from collections.abc import Callable, Sequence

from swamr.agents.executor import Executor
from swamr.attempt.model import AttemptHost, AttemptSpec
from swamr.attempt.prompt import Prompts
from swamr.errors import SwamrError
from swamr.pipeline.stacking import Stacking
from swamr.pipeline.state import Attempt, State, Task
from swamr.routing.history import History
from swamr.routing.router import Choice, Router
from swamr.runner.context import Context
from swamr.runner.specs import attempt_of


def next_prompt(
    context: Context, task_id: str, executors: dict[str, Executor], extenders: Sequence[Callable[[AttemptSpec], None]]
) -> str:
    """A task that cannot start yet, or has finished, is shown as if it started now."""
    state = context.pipeline.state()
    task = state.task(task_id)
    if task.run:
        raise SwamrError(f"{task.id} is done by its Run command, so it has no prompt; leave out --prompt to see that")
    if not context.in_place:
        context.target = context.choose_target(task.target if task.branch and not task.parent else None)
    spec = attempt_of(context, state, task if task.in_a_run else _as_started(context, state, task, executors)).spec
    for extend in extenders:
        extend(spec)
    host = AttemptHost(context.layout, context.root, executors, sandbox=context.sandbox)
    if not spec.branch:
        return Prompts(spec, host, context.root, []).task()
    pool = context.workspaces()
    conflicts = pool.conflicts_ahead(spec.branch, spec.base, task.base) if task.branch else []
    conflicts = [os.path.relpath(f"/{path}", f"/{spec.subfolder}") for path in conflicts]
    return Prompts(spec, host, pool.slot_path(spec.slot) / spec.subfolder, conflicts).task()


def _as_started(context: Context, state: State, task: Task, executors: dict[str, Executor]) -> Task:
    now, number = context.pipeline.clock(), task.attempts + 1
    with History(context.layout) as history:
        choice = Router(executors, history, context.config.routing.strategy).choose(task, {}, now)
    executor = choice.executor.name if isinstance(choice, Choice) else task.executor or next(iter(executors), "")
    last = task.last_attempt.slot if task.last_attempt else None
    slot = last if last and last <= context.slots else 1
    attempt = Attempt(number=number, id="", started_at=now, executor=executor, slot=slot)
    parent = state.tasks[task.parent] if task.parent else None
    choices = Stacking(state, context.config, context.target or "", (), ()).choices(task)
    bases = [layer.task_id for layer in choices[0]] if choices else []
    started = {
        "attempts": number,
        "stacked_on": dict.fromkeys(bases, ""),
        "history": [*task.history, attempt],
        "branch": task.branch or "its new branch",
        "target": parent.branch if parent and task.status != "completed" else None,
    }
    return task.model_copy(update=started)
