"""Seeing a revert through for the page, which cannot wait for the tests and follows the state instead."""

import logging
import threading
from contextlib import suppress

from swamr.errors import ConflictError
from swamr.landing.project import Project
from swamr.landing.reverts import request_revert
from swamr.pipeline.api import Pipeline
from swamr.pipeline.state import Task
from swamr.runner.context import Context, Options
from swamr.runner.run import Run
from swamr.wiring import build_run


class Reverts:
    def __init__(self) -> None:
        self._runs: dict[threading.Thread, Run] = {}

    def start(self, pipeline: Pipeline, task_id: str, reason: str) -> Task:
        task = request_revert(Project(pipeline), task_id, reason)
        run = build_run(Context(pipeline, Options.for_revert(task), logging.getLogger("swamr").warning))
        thread = threading.Thread(target=_execute, args=[run])
        self._runs = {each: self._runs[each] for each in self._runs if each.is_alive()} | {thread: run}
        thread.start()
        return task

    def close(self) -> None:
        """A request that is cut short stays in the state, for the next run."""
        for thread, run in self._runs.items():
            run.stop.ask("the dashboard was closed", grace=0)
            thread.join()


def _execute(run: Run) -> None:
    with suppress(ConflictError):  # The run that is under way lands it.
        run.execute()
