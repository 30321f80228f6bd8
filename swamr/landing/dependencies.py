"""Whether the work that a task depends on is really on the branch that the task would start from."""

from datetime import datetime

from swamr.errors import listed
from swamr.landing.project import Project
from swamr.pipeline.state import State, Task


class Dependencies:
    """What has landed since `began`, the start of the run, is known to be there. Git is asked about the rest once."""

    def __init__(self, project: Project, target: str, began: datetime) -> None:
        self._root, self._repository = project.root, project.require_repository()
        self._target, self._began = target, began
        self._present: set[str] = set()

    def missing(self, state: State, task: Task) -> str | None:
        """Why the task must wait, as words that follow its id."""
        for need in (state.tasks[need] for need in state.needs(task) if need not in self._present):
            if reason := self._uncommitted(need) or self._landed_elsewhere(need):
                return reason
            if need.status == "completed":
                self._present.add(need.id)
        return None

    def _uncommitted(self, need: Task) -> str | None:
        """swamr commits nothing for a task that was completed outside a run."""
        if need.status != "completed" or need.commit or not need.output_files:
            return None
        paths = {str(self._root / name): name for name in need.output_files}
        absent = [paths[path] for path in self._repository.not_committed_to(self._target, paths)]
        return f"waits until what {need.id} made is on {self._target}; commit {listed(absent)}" if absent else None

    def _landed_elsewhere(self, need: Task) -> str | None:
        earlier = need.last_attempt and need.last_attempt.started_at < self._began
        if not (need.commit and earlier) or need.parent or not self._repository.missing_from(self._target, need.commit):
            return None
        elsewhere = f"run with `--onto {need.target}`, " * (need.target != self._target)
        return (
            f"needs {need.id}, which landed on {need.target} as {need.commit[:8]} but is not on "
            f"{self._target}; {elsewhere}merge that commit, or `swamr reopen {need.id}`"
        )
