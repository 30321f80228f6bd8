"""From a task in the state to all that its attempt needs."""

from swamr.attempt.model import AttemptSpec
from swamr.errors import SwamrError, listed
from swamr.pipeline.results import Brief
from swamr.pipeline.stacks import can_stack, red_bases
from swamr.pipeline.state import State, Task
from swamr.processes import Control
from swamr.runner.context import Context
from swamr.runner.hooks import Running


def base_of(context: Context, task: Task, target: str) -> str:
    """The commit that the task's branch starts from, or is brought up to."""
    if base := context.require_repository().tip(target):
        return base
    raise SwamrError(f"{task.id} is to land on {target}, which no longer exists; restore that branch")


def attempt_of(context: Context, state: State, task: Task, base: str = "", reason: str = "") -> Running:
    """The attempt that the state shows under way."""
    attempt = task.history[-1]
    earlier = task.last_session(attempt.executor)
    timeout = task.timeout_seconds or context.options.timeout_seconds
    # A remote attempt that is taken up again after a crash has not had what was said since it began.
    answers = [answer.model_copy() for answer in task.answers if answer.during != attempt.id]
    spec = AttemptSpec(
        attempt_id=attempt.id,
        holder=attempt.holder or "",
        slot=attempt.slot or 1,
        executor=attempt.executor or "",
        task=task.model_copy(deep=True, update={"timeout_seconds": timeout, "answers": answers}),
        project=state.project.model_copy(),
        dependencies=Brief.of(state, task).dependencies,
        workspace=context.config.workspace,
        qa=context.config.qa,
        session=earlier.session if earlier else None,
        joining=bool(state.children(task)),
    )
    if context.target:
        spec.branch, spec.base = (
            task.branch,
            base or attempt.stack or base_of(context, task, task.target or context.target),
        )
        _add_tests_first(spec, state)
        if context.options.allow_red:
            _excuse_red_target(context, spec, state)
        spec.commits, spec.phase = context.config.commits, state.phase_name(task)
        spec.later_checks = context.config.integration.commands
        spec.subfolder = context.in_repository(context.root)[0]
        settings = (context.layout.config, context.layout.home / "executors.json")
        spec.settings_files = [name for path in settings for name in context.in_repository(path)]
        spec.plan_file = next(iter(context.plan_in_repository(state)), None)
        spec.plan_words = {str(meaning): words for meaning, words in context.config.plan.words.items()}
        spec.plan_grain = state.plan.grain if state.plan else "task"
    if spec.calls_model or (spec.qa.reviewer and not task.run):
        spec.context = context.task_contexts.of(state, spec)
    return Running(spec, attempt.started_at, Control(records=context.layout.processes), reason)


def _excuse_red_target(context: Context, spec: AttemptSpec, state: State) -> None:
    """Tests that the target may fail by itself do not bind a task in QA while a later task could make them pass."""
    shared = [command for command in spec.qa.commands if command in context.config.integration.commands]
    if not shared or spec.task.parent or context.is_known_green(context.target or ""):
        return
    later = (task for task in context.unfinished(state) if can_stack(task))
    if any(spec.task.id in state.unmet(task) for task in later):
        spec.failing_checks = list(dict.fromkeys([*spec.failing_checks, *shared]))


def _add_tests_first(spec: AttemptSpec, state: State) -> None:
    bases = red_bases(state, spec.task)
    spec.failing_checks = list(dict.fromkeys(command for base in bases for command in base.deferred_checks))
    spec.red_tests = list(dict.fromkeys(path for base in bases for path in base.output_files))
    if spec.task.red:
        spec.notes.append(
            "This task writes tests before the code that they test, so they are expected to fail, and a check that "
            "fails because of them is not held against you. Leave them failing: do not skip them, mark them as "
            "expected failures, or write the code that later tasks are to write."
        )
    if bases:
        spec.notes.append(
            f"The tests in {listed(spec.red_tests, 20)} were written first, by {listed(base.id for base in bases)}. "
            "Those that need a later task may still fail, and are not held against you, but all must pass by the end "
            "of this part of the plan. Do not change, remove or skip them; if one is wrong, ask a person."
        )
