"""Watching and stopping a run from another terminal."""

import codecs
from typing import Annotated

import typer

from swamr.cli.common import Dir, TaskId, printable, say, show
from swamr.errors import SwamrError
from swamr.files import MIB
from swamr.layout import Layout
from swamr.pipeline.api import Pipeline
from swamr.pipeline.state import FINISHED, NEEDS_PERSON, Task
from swamr.runner.lock import is_running
from swamr.runner.stop import request_stop
from swamr.wording import counted


def stop(
    now: Annotated[bool, typer.Option("--now", help="Stop running attempts too. Their work is kept.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Return only once the run has ended.")] = False,
    folder: Dir = None,
) -> None:
    """Stop the run once its running attempts have landed. No new attempt starts."""
    layout = Layout.find(folder)
    if not is_running(layout):
        show("No run is under way.")
        return
    request_stop(layout, now=now, wait=wait or now)
    show("The run has ended." if wait or now else "The run will end after its attempts; `swamr stop --now` stops them.")


def logs(
    task_id: TaskId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Follow it until the task is done or stuck.")] = False,
    attempt: Annotated[int | None, typer.Option(metavar="N", min=1, help="By default, the latest.")] = None,
    folder: Dir = None,
) -> None:
    """Print the output of one task's attempt: its set-up, its agent and its QA.

    For the history of status changes, use `swamr log`.
    """
    pipeline = Pipeline(folder)
    task = pipeline.show(task_id)
    tail = _Tail(pipeline.layout, task.id, attempt or max(task.attempts, 1))
    if not follow:
        if not tail.print_new():
            raise SwamrError(f"{task.id} has no log of attempt {tail.attempt}: {_why_no_log(task, tail.attempt)}")
        return
    if task.status not in FINISHED | NEEDS_PERSON and not is_running(pipeline.layout):
        say(f"No run is under way; waiting for `swamr run` to take {task.id}.")
    import watchfiles

    changes = watchfiles.watch(
        pipeline.layout.dir, recursive=False, watch_filter=None, debounce=100, rust_timeout=250, yield_on_timeout=True
    )
    while True:
        task = pipeline.show(task_id)
        tail.print_new()
        if task.attempts > tail.attempt and not attempt:
            tail = _Tail(pipeline.layout, task.id, tail.attempt + 1)
            say(f"--- attempt {tail.attempt}")
        elif task.status in FINISHED | NEEDS_PERSON or task.attempts > tail.attempt:
            say(f"{task.id} is {task.status}")
            return
        else:
            next(changes)


def _why_no_log(task: Task, attempt: int) -> str:
    if attempt > task.attempts:
        return f"it has had {counted(task.attempts, 'attempt')}"
    return "no command was run in it, or `swamr clean` has removed the log"


class _Tail:
    def __init__(self, layout: Layout, task_id: str, attempt: int) -> None:
        self.attempt = attempt
        self._path = layout.log(task_id, attempt)
        self._offset = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def print_new(self) -> bool:
        """Print what has been added since the last call, and say whether there is a log at all."""
        if not self._path.exists():
            return False
        with self._path.open("rb") as file:
            file.seek(self._offset)
            while chunk := file.read(MIB):
                print(printable(self._decoder.decode(chunk)), end="", flush=True)
            self._offset = file.tell()
        return True
