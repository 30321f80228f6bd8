"""Finding the tasks that are on the target though this state never saw them land, as when another clone did them.

A commit is a task's if its trailers name this plan and the task's title. Its id alone says little: every plan has a
T1, and `sync` renumbers tasks.
"""

import threading
from collections import Counter
from collections.abc import Callable
from functools import cache

from swamr.files import digest
from swamr.landing.project import Project
from swamr.landing.reverts import notice_reverts
from swamr.pipeline.state import FINISHED, State, Task
from swamr.workspace.messages import one_line
from swamr.workspace.repository import Landing


def plan_trailer(plan_id: str, task: Task) -> str:
    title = " ".join(task.description.casefold().split())
    return f"{one_line(plan_id)}/{digest(title.encode(errors='replace'))}"


class LandedElsewhere:
    """For the loop's thread and the merge queue's. History is read again only when someone else moves the target."""

    def __init__(self, project: Project, target: str) -> None:
        repository = self._repository = project.require_repository()
        self._project, self._target = project, target
        self._lock = threading.Lock()
        self._tip: str | None = None
        self._landings: list[Landing] = []
        self._follows = cache(repository.still_contains)

    def notice(self, state: State, say: Callable[[str], None]) -> bool:
        """Make the state follow those commits, and any reverts of them. Return whether there were any."""
        if not (found := self._find(state)):
            return False
        with self._project.pipeline._edit() as transaction:
            for task_id, landing in reversed(found.items()):
                task, seen = transaction.state.tasks.get(task_id), state.tasks[task_id]
                if task and task.status not in FINISHED and task.description == seen.description:
                    commit, attempt_id = landing.commit, landing.attempt_id
                    transaction.landed_elsewhere(task, commit, self._target, attempt_id, landing.committed)
        for line in notice_reverts(self._project.pipeline, self._project):
            say(line)
        return True

    def reason_to_hold(self, state: State, task_id: str) -> str | None:
        """Why work in the merge queue must not land, as words that follow the task's id."""
        landing = self._find(state).get(task_id)
        return f"is already on {self._target} as {landing.commit[:8]}" if landing else None

    def _unexplained(self, state: State) -> list[Landing]:
        """The landings that may be this plan's, and that no finished task has. Usually there are none."""
        with self._lock:
            before, self._tip = self._tip, self._repository.tip(self._target)
            if self._tip and not self._repository.only_landed_between(before, self._tip):
                started = state.project.started_at
                self._landings = [
                    landing
                    for landing in self._repository.task_landings(self._tip)
                    # An older swamr named no plan. What it landed before this state was made is an earlier plan's.
                    if landing.plan.startswith(f"{state.plan_id}/")
                    or (not landing.plan and started and landing.authored >= started)
                ]
            landings = self._landings
        known = {task.last_attempt_id for task in state.tasks.values() if task.status in FINISHED} if landings else ()
        return [landing for landing in landings if landing.attempt_id not in known]

    def _find(self, state: State) -> dict[str, Landing]:
        """The latest commit of each unfinished task. The same item may be dropped twice, and is then done twice."""
        if not (landings := self._unexplained(state)):
            return {}
        tasks = [task for task in state.tasks.values() if not task.parent and task.origin != "drop"]
        trailers = {task.id: plan_trailer(state.plan_id, task) for task in tasks}
        counts, owners = Counter(trailers.values()), {each.id: task.id for task in tasks for each in task.history}
        by_id = {one_line(task.id): task for task in tasks}
        renumbered = {trailers[task.id]: task for task in tasks if task.origin in ("plan", None)}
        found: dict[str, Landing] = {}
        for landing in landings:
            task = by_id.get(landing.task_id)
            if not landing.plan:
                task = task if task and landing.subject == one_line(f"{task.id}: {task.description}")[:200] else None
            elif not task or trailers[task.id] != landing.plan:
                task = renumbered.get(landing.plan) if counts[landing.plan] == 1 else None
            if not task or task.status in FINISHED or task.id in found:
                continue
            if owners.get(landing.attempt_id, task.id) == task.id and self._still_counts(task, landing):
                found[task.id] = landing
        return found

    def _still_counts(self, task: Task, landing: Landing) -> bool:
        """Whoever reopened the task wants it done again. A revert is noticed late, so its place in history decides."""
        known = next((attempt for attempt in task.history if attempt.id == landing.attempt_id), None)
        if task.revert and task.revert.commit and self._follows(landing.commit, task.revert.commit):
            return True
        if known and known.outcome in ("passed", "failed"):  # This state knew of that work, and has moved on.
            return False
        return not task.reopened_at or landing.authored > task.reopened_at
