"""The long texts of one task: its record, the log of an attempt, and its diff as one patch."""

import codecs
import os
from typing import Any

from swamr.errors import SwamrError
from swamr.landing.branches import Branches
from swamr.landing.project import Project
from swamr.pipeline.activities import spans
from swamr.pipeline.api import Pipeline
from swamr.pipeline.excerpts import opened_at_error
from swamr.report.prose import prose
from swamr.report.times import worked
from swamr.runner.heartbeat import last_alive
from swamr.wording import cost_so_far, duration

LOG_LIMIT = 200_000
DIFF_LIMIT = 500_000


def task(pipeline: Pipeline, task_id: str) -> dict[str, Any]:
    """The task as it is stored, with its figures in words and its texts ready to draw."""
    found = pipeline.show(task_id)
    whole, times = found.model_dump(mode="json"), list(spans(found, pipeline.clock(), last_alive(pipeline.layout)))
    for attempt, row in zip(found.history, whole.get("history", ()), strict=True):
        seconds = worked(span for span in times if span.attempt is attempt)
        row["took"], row["cost"] = seconds and duration(seconds), cost_so_far(attempt.cost_usd, attempt.unpriced)
        row["output"] = attempt.note and opened_at_error(attempt.note)._asdict()
    return whole | {
        "failure": found.qa_feedback and opened_at_error(found.qa_feedback)._asdict(),
        "questions": [answer.question and prose(answer.question) for answer in found.answers],
        "prose": found.summary and prose(found.summary),
    }


def log(pipeline: Pipeline, task_id: str, attempt: int, offset: int) -> dict[str, Any]:
    """What the log has gained since `offset`, or its last `LOG_LIMIT` bytes. `start` and `end` say which bytes."""
    task = pipeline.state().task(task_id)
    if attempt > task.attempts:
        raise SwamrError(f"{task_id} has had {task.attempts} attempts; ask for one of those")
    path = pipeline.layout.log(task_id, attempt)
    start, data = 0, b""
    if path.exists():
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            start = file.seek(max(offset if offset <= size else 0, size - LOG_LIMIT))
            data = file.read(LOG_LIMIT)
    # A character that is still half written is left for the next call.
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(data)
    end = start + len(data) - len(decoder.getstate()[0])
    return {"text": text, "start": start, "end": end, "file": os.path.relpath(path, pipeline.layout.root)}


def diff(pipeline: Pipeline, task_id: str) -> dict[str, Any]:
    """What `swamr diff` prints, up to `DIFF_LIMIT` characters; nothing for a task that has no branch."""
    task = pipeline.state().task(task_id)
    patch = ""
    if task.commit or task.head or task.offered or task.branch:
        project = Project(pipeline)
        patch = project.require_repository().diff(*Branches(project).diff_range(task))
    return {"patch": patch[:DIFF_LIMIT], "cut": len(patch) > DIFF_LIMIT}
