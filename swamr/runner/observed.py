"""Gathering what a report says beyond state.json. A clone that has only that file still gets its report."""

from contextlib import suppress
from datetime import datetime

from swamr.errors import SwamrError
from swamr.landing.changes import landed_sizes
from swamr.landing.project import Project
from swamr.pipeline.api import Pipeline
from swamr.pipeline.state import State
from swamr.report.review import Size
from swamr.report.summary import Observed, Stuck
from swamr.runner.alerts import alerts
from swamr.runner.heartbeat import last_alive


def observe(pipeline: Pipeline, state: State, now: datetime, sizes: dict[str, Size]) -> Observed:
    layout = pipeline.layout
    # Elsewhere than on the run's machine, a run that is under way would look as if it had been killed.
    found = alerts(layout, state, now) if layout.local.is_dir() else []
    stuck = [Stuck.model_validate(alert.as_json()) for alert in found if alert.kind != "idle" or alert.tasks]
    return Observed(stuck, sizes, last_alive(layout))


def sizes_in_git(pipeline: Pipeline, state: State) -> dict[str, Size]:
    with suppress(SwamrError):
        if any(task.commit for task in state.tasks.values()) and (repository := Project(pipeline).repository):
            return landed_sizes(repository, state)
    return {}
