"""The review page: the facts of `swamr report`. It asks git, so it stays out of the overview."""

from typing import Any

from swamr.layout import Layout
from swamr.pipeline.api import Pipeline
from swamr.report.prose import prose
from swamr.report.review import Size
from swamr.report.summary import summarise
from swamr.runner.observed import observe, sizes_in_git


class Reviews:
    def __init__(self) -> None:
        self._sizes: dict[Layout, tuple[list[str], dict[str, Size]]] = {}
        """For each plan, with the commits that they were counted for. The page asks again every few seconds."""

    def of(self, pipeline: Pipeline) -> dict[str, Any]:
        state, now = pipeline.state(), pipeline.clock()
        commits = [task.commit for task in state.tasks.values() if task.commit and task.status == "completed"]
        counted, sizes = self._sizes.get(pipeline.layout, ([], {}))
        if commits != counted:
            self._sizes[pipeline.layout] = commits, (sizes := sizes_in_git(pipeline, state))
        summary = summarise(state, now, observe(pipeline, state, now, sizes))
        pulls = {row.id: row.pull_request.model_dump() for row in summary.tasks if row.pull_request}
        return summary.model_dump(mode="json", include={"alerts", "times", "pull_request"}) | {
            "landed": [
                each.model_dump(mode="json", exclude={"summary"})
                | {"prose": each.summary and prose(each.summary), "pull_request": pulls.get(each.id)}
                for each in summary.landed
            ],
            "cost": summary.cost,
            "change": summary.change,
            "not_landed": summary.not_landed,
            "attempts_per_completion": summary.attempts_per_completion,
            "blocked": [
                row.model_dump(mode="json", include={"id", "note", "error", "pull_request"})
                for row in summary.rows("blocked")
            ],
        }
