"""The hooks of an ordinary run: personas, the board, the notify command, and ticking the plan."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from swamr import processes
from swamr.agents.personas import persona
from swamr.attempt.model import AttemptSpec
from swamr.errors import SwamrError
from swamr.pipeline.events import Event
from swamr.pipeline.picking import waits_for
from swamr.pipeline.state import NEEDS_PERSON, State
from swamr.runner.board_hook import BoardHook
from swamr.runner.context import Context
from swamr.runner.hooks import RunHook, Running

_NOTIFY_SECONDS = 30


class Personas(RunHook):
    """A persona is read from the user's checkout, which a worker does not have, and which no task's branch changes."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def extend_spec(self, spec: AttemptSpec) -> None:
        try:
            spec.persona = persona(self._context.root, self._context.layout.home, spec.task.agent)
        except SwamrError as error:
            self._context.say(f"warning: {spec.task.id} goes without its persona: {error}")


class Notifier(RunHook):
    """Runs `run.notify`, one call at a time and never in the loop's way. The message is on stdin and in a variable."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._calls = ThreadPoolExecutor(1)

    def after_save(self, state: State, events: Sequence[Event], running: Sequence[Running]) -> None:
        for task_id in dict.fromkeys(event.task for event in events if event.source and event.status in NEEDS_PERSON):
            task = state.tasks.get(task_id or "")
            if task and task.status in NEEDS_PERSON:
                message = f"{task.id} {waits_for(state, task, self._context.pipeline.clock())}"
                self._calls.submit(self._notify, "needs_person", task.id, message)

    def close(self, summary: str, *, crashed: bool) -> None:
        self._calls.submit(self._notify, "run_ended", "", summary)
        self._calls.shutdown()

    def _notify(self, event: str, task_id: str, message: str) -> None:
        context, message = self._context, message.replace("\0", "")[:10_000]
        log = context.layout.local / "notify.log"
        env = {"SWAMR_EVENT": event, "SWAMR_TASK_ID": task_id, "SWAMR_MESSAGE": message} | context.layout.variables
        command = [message if word == "{message}" else word for word in context.config.run.notify]
        try:
            done = processes.run(
                command, cwd=context.root, log=log, env=os.environ | env, stdin=message, timeout=_NOTIFY_SECONDS
            )
        except OSError as error:
            context.say(f"warning: run.notify cannot start: {error}")
        else:
            if not done.ok:
                context.say(f"warning: run.notify failed; see {log}")


class WriteBack(RunHook):
    """Ticks the plan when the run ends. Any sooner, and the edit could stand in the way of a landing."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def close(self, summary: str, *, crashed: bool) -> None:
        for warning in self._context.pipeline._write_back_if_asked():
            self._context.say(f"warning: {warning}")


def builtin_hooks(context: Context) -> list[RunHook]:
    found: list[RunHook] = [Personas(context), BoardHook(context)]
    found += [WriteBack(context)] if context.config.plan.write_back else []
    return found + ([Notifier(context)] if context.config.run.notify else [])
