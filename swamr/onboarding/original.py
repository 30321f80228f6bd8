"""The document that a plan is rewritten from, and whether a draft has kept all of its tasks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from swamr.config import Config
from swamr.errors import SwamrError
from swamr.pipeline import plan_file
from swamr.pipeline.matching import pair
from swamr.pipeline.state import FINISHED, State
from swamr.plan import Plan, PlanError, PlanTask

_COVERS = re.compile(r"(?im)^\W*covers\W*:(.*)")
_MARKS = {"completed": "done", "skipped": "cancelled"}


@dataclass
class Original:
    """`plan` is None if swamr cannot read the document."""

    path: Path
    texts: dict[str, str]
    plan: Plan | None

    @classmethod
    def read(cls, path: Path, config: Config, state: State | None) -> "Original":
        """`state` is the project's, if it was made from this document. What it has finished counts as finished."""
        texts, source = plan_file.read_texts(path), state.plan if state else None
        if not any(text.strip() for text in texts.values()):
            raise SwamrError(f"{path} is empty; name a document that says what to build")
        try:
            plan = plan_file.parse(path, texts, config, source.order if source else "auto")
        except PlanError:
            return cls(path, texts, None)
        if state:
            sections = plan_file.parse(path, texts, config, grain=source.grain if source else "task")
            finished = {
                step.id: status
                for planned, task_id in pair(state, sections)
                for step in planned.steps or [planned]
                if (status := state.tasks[task_id].status) in FINISHED and step.status == "pending"
            }
            for planned in (planned for planned in plan.tasks if planned.id in finished):
                planned.status = "completed" if finished[planned.id] == "completed" else "skipped"
        return cls(path, texts, plan)

    def listing(self) -> list[str]:
        """Its tasks, for the prompt."""
        tasks = self.plan.tasks if self.plan else []
        return [f"{task.id} ({_MARKS.get(task.status, 'open')}): {task.description[:200]}" for task in tasks]

    def losses(self, draft: Plan) -> list[str]:
        """What the draft has dropped, finished or reopened, each with the fix."""
        if not self.plan:
            return []
        successors = _successors(self.plan.tasks, draft.tasks)
        return [
            f'{self.path / task.source}:{task.line}: {task.id} "{task.description[:80]}" {loss}'
            for task in self.plan.tasks
            for loss in _losses(task, successors[task.id])
        ]


def _losses(task: PlanTask, successors: list[PlanTask]) -> Iterator[str]:
    statuses = {successor.status for successor in successors}
    if not successors and task.status != "skipped":
        done = ", with the Status done" * (task.status == "completed")
        yield f"is lost; give it a row with this id and title{done}, or name it under Covers in the row that does it"
    elif task.status == "pending" and "pending" not in statuses:
        yield "is open in the original, but finished in the draft; leave its Status empty"
    elif task.status != "pending" and (
        "pending" in statuses or (task.status == "completed" and task.status not in statuses)
    ):
        yield f"is {_MARKS[task.status]} in the original, but not in the draft; give it its own row with that Status"
    elif task.status == "pending":
        if task.run and all(successor.run != task.run for successor in successors):
            yield f"has lost its Run command; keep `{task.run}` in a Run column"
        for command in task.verify:
            if not any(command in kept for successor in successors for kept in successor.verify):
                yield f"has lost its Verify command; keep `{command}`"


def _successors(originals: list[PlanTask], drafted: list[PlanTask]) -> dict[str, list[PlanTask]]:
    """The rows that stand for each task. An id alone proves little: numbering moves up when a task is dropped."""
    found: dict[str, list[PlanTask]] = {task.id: [] for task in originals}
    rows = {row.id: row for row in drafted}
    for row in drafted:
        names = [name.strip(" `*") for cell in _COVERS.findall(row.body) for name in re.split("[,;]", cell)]
        for name in filter(found.__contains__, names):
            found[name].append(row)
    for task in originals:
        if task.id in rows and _words(rows[task.id].description) == _words(task.description):
            found[task.id].append(rows.pop(task.id))
    titled: dict[tuple[str, ...], list[str]] = {}
    for row in rows.values():
        titled.setdefault(_words(row.description), []).append(row.id)
    for task in originals:
        if not found[task.id] and (same := titled.get(_words(task.description))):
            found[task.id].append(rows.pop(same.pop(0)))
    for task in originals:
        if not found[task.id] and task.id in rows and _is_alike(task, rows[task.id]):
            found[task.id].append(rows[task.id])
    return found


def _is_alike(task: PlanTask, row: PlanTask) -> bool:
    """Whether half of the shorter title's words, leaving out the very short ones, are in the other's text."""
    titles = [{word for word in _words(each.description) if len(word) > 3} for each in (task, row)]
    texts = [set(_words(" ".join([each.description, each.body, *each.files]))) for each in (row, task)]
    return any(title and 2 * len(title & text) >= len(title) for title, text in zip(titles, texts, strict=True))


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.casefold()))
