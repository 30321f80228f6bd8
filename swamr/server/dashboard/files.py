"""A task's diff, file by file. A file's patch may be folded or cut; the list of files is always whole."""

from typing import Any

from swamr.errors import SwamrError
from swamr.landing.changes import asked_since_review, revision_range, work_range
from swamr.landing.project import Project
from swamr.pipeline.api import Pipeline
from swamr.report.review import Size
from swamr.workspace.diffs import FileChange, files_between

FILE_LIMIT = 200_000
_LARGE_LINES, _LARGE_CHARACTERS = 500, 40_000
_UNFOLDED_LIMIT = 400_000


def changed_files(pipeline: Pipeline, task_id: str, *, since_review: bool, path: str | None) -> dict[str, Any]:
    """With a `path`, only that file, and unfolded."""
    task = pipeline.show(task_id)
    changes = []
    if task.commit or task.head or task.offered or task.branch:
        project = Project(pipeline)
        old, new = (revision_range if since_review else work_range)(project, task)
        changes = files_between(project.require_repository().git, old, new)
    if path is not None:
        if not (found := [_as_json(change, None) for change in changes if change.path == path]):
            raise SwamrError(f"{task.id} no longer changes {path}; load the page again")
        return found[0]
    listed, room = [], _UNFOLDED_LIMIT
    for change in sorted(changes, key=lambda change: change.generated):
        folded = _why_folded(change, room)
        room -= 0 if folded else len(change.patch)
        listed.append(_as_json(change, folded))
    return {"files": listed, "size": str(Size().add(changes)), "asked": asked_since_review(task)}


def _why_folded(change: FileChange, room: int) -> str | None:
    if change.generated:
        return "generated"
    if change.added + change.removed > _LARGE_LINES or len(change.patch) > _LARGE_CHARACTERS:
        return "large"
    return "folded" if len(change.patch) > room else None


def _as_json(change: FileChange, folded: str | None) -> dict[str, Any]:
    patch = None if folded else change.patch[:FILE_LIMIT]
    return vars(change) | {"patch": patch, "folded": folded, "cut": len(change.patch) > FILE_LIMIT}
