"""Making a run from the scheduler and the features that join it: the drop folder, the board, Temporal, a forge."""

from collections.abc import Callable, Sequence
from functools import partial

from swamr.agents.registry import load_executors
from swamr.attempt.model import AttemptHost, AttemptSpec
from swamr.inbox import folder_sync
from swamr.inbox.intake import Intake
from swamr.runner.builtin_hooks import builtin_hooks
from swamr.runner.context import Context
from swamr.runner.hooks import LocalBackend, RunHook
from swamr.runner.mailbox import Mailbox
from swamr.runner.preview import next_prompt
from swamr.runner.run import Run
from swamr.runner.stop import Stop


def build_run(
    context: Context, views: Sequence[RunHook] = (), backend: Callable[[AttemptHost], LocalBackend] = LocalBackend
) -> Run:
    options, mailbox = context.options, Mailbox()
    stop = Stop(context.layout, mailbox.send)
    if options.temporal and options.remote:
        from swamr.temporal.backend import TemporalBackend
        from swamr.temporal.executors import named_executors

        executors = named_executors(context.config, context.layout, options.executor)
        backend = partial(TemporalBackend, context, options.temporal, options.remote)
    else:
        executors = load_executors(context.config, context.layout, options.executor)
    hooks: list[RunHook] = []
    if folder_sync.is_in_use(context):
        has_agent = any(executor.routed for executor in executors.values())
        executors |= {} if has_agent else folder_sync.inventory_executor()
        hooks.append(folders := folder_sync.FolderSync(context, has_agent=has_agent))
        if options.inbox_settle_seconds is not None:
            hooks.append(Intake(context, stop, folders, options.inbox_settle_seconds))
    if options.pr:
        from swamr.forge.hook import PullRequests

        hooks.append(PullRequests(context, stop, mailbox.send))
    return Run(context, executors, [*hooks, *builtin_hooks(context), *views], backend, mailbox, stop)


def prompt_of(context: Context, task_id: str) -> str:
    """The prompt that a run with no options would hand the task's agent now."""
    extenders: list[Callable[[AttemptSpec], None]] = [partial(folder_sync.preview_spec, context)]
    extenders += [hook.extend_spec for hook in builtin_hooks(context)]
    return next_prompt(context, task_id, load_executors(context.config, context.layout, None), extenders)
