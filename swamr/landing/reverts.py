"""Taking landed work out again, by `swamr revert` or by a plain `git revert`.

`swamr revert` first records a request, the merge queue lands it, and its verdict reopens the task. After a kill between
the last two, the commit's message shows what happened, as it does for a revert that a person has made.
"""

import os
from collections.abc import Iterable
from contextlib import suppress

from swamr.errors import SwamrError, listed
from swamr.graph import dependents, is_barrier
from swamr.landing.project import Project
from swamr.landing.queue import Candidate, Verdict
from swamr.pipeline.api import Pipeline
from swamr.pipeline.state import State, Task
from swamr.pipeline.transaction import Transaction
from swamr.workspace.repository import Repository
from swamr.workspace.reverts import last_changes


def request_revert(project: Project, task_id: str, reason: str | None) -> Task:
    """Ask the merge queue to revert a task's commit. Repeating this while it waits changes nothing."""
    repository, seen = project.require_repository(), project.pipeline.state().task(task_id)
    repository.check()
    if seen.revert and seen.revert.commit:
        raise SwamrError(f"{task_id} was already reverted by {seen.revert.commit[:8]}, and is {seen.status}")
    if seen.status != "completed":
        raise SwamrError(f"{task_id} is {seen.status}, so it has not landed; `swamr skip {task_id}` drops it")
    if seen.parent:
        raise SwamrError(f"{task_id} landed as a part of {seen.parent}; use `swamr revert {seen.parent}`")
    again = f"`swamr reopen {task_id}` has it done again"
    if not (seen.commit and seen.target):
        raise SwamrError(f"swamr landed no commit for {task_id}, so there is none to revert; {again}")
    tip = repository.tip(seen.target)
    # After a rebase, the commit on the target is a copy.
    commit = repository.landed(seen.target, [seen.last_attempt_id]).get(seen.last_attempt_id, seen.commit)
    if not (tip and repository.has_commit(commit)) or repository.lacks(tip, [commit]):
        raise SwamrError(f"{seen.target} does not have the work of {task_id} ({seen.commit[:8]}); {again}")
    if commit != seen.commit and repository.has_commit(seen.commit):
        commit = seen.commit  # The copy may be a squash of several tasks.
    return project.pipeline._request_revert(task_id, seen.last_attempt_id, commit, reason)


def affected(state: State, task: Task) -> list[Task]:
    """The tasks that depend on this one, directly or through others, in the plan's order."""
    after, found = dependents(state.ordering()), [task.id]
    seen = {task.id}
    for node in found:  # The list grows by the dependents of each.
        further = [each for each in after.get(node, ()) if each not in seen]
        seen.update(further)
        found += further
    ids = {node for node in found[1:] if not is_barrier(node)}
    return [each for each in state.in_order() if each.id in ids and each.status != "skipped"]


def requested(state: State) -> list[Task]:
    return [task for task in state.tasks.values() if task.is_being_reverted]


def revert_candidate(task: Task) -> Candidate:
    assert task.revert
    revert = task.revert
    return Candidate(task.id, revert.id, task.description, revert.reason or "", revert.of, revert.of, reverts=True)


def apply_revert(transaction: Transaction, verdict: Verdict, collided_with: list[str]) -> None:
    """Nobody is there to fix a revert, so any verdict but `landed` ends the request."""
    task = transaction.state.tasks.get(verdict.candidate.task_id)
    if not (task and task.revert and task.revert.id == verdict.candidate.attempt_id and not task.revert.commit):
        return
    if verdict.kind == "landed":
        transaction.reverted(task, verdict.commit)
    elif verdict.kind == "conflict":
        fix = f"revert {listed(collided_with)} first, or" if collided_with else "resolve that with `git revert`, or"
        transaction.refuse_revert(
            task,
            f"Later work has changed the same lines of {listed(verdict.files, 20)}; {fix} have an agent take it out "
            "with `swamr add`.",
        )
    elif verdict.kind == "red":
        built_on = [each.id for each in affected(transaction.state, task) if each.commit and each.status == "completed"]
        fix = f" These tasks were built on it, so revert them first, from the last: {listed(built_on, 20)}." * bool(
            built_on
        )
        transaction.refuse_revert(task, f"The integration tests fail without its work.{fix} {verdict.output}")
    elif verdict.kind == "target_red":
        transaction.refuse_revert(task, f"The integration tests fail with or without its work. {verdict.output}")
    else:
        transaction.refuse_revert(task, f"The revert could not land: {verdict.output}")


def notice_reverts(pipeline: Pipeline, project: Project | None = None) -> list[str]:
    """Make the state follow the reverts that git has, and the reverts of those. Return what changed, as sentences."""
    if pipeline.layout.is_archived or not pipeline._exists():
        return []
    tasks = [task for task in pipeline.state().tasks.values() if task.commit and task.target and not task.parent]
    tasks = [task for task in tasks if task.status == "completed" or (task.revert and task.revert.commit)]
    found: dict[str, str] = {}
    with suppress(SwamrError):  # A state is still worth reading where its repository is not.
        if tasks and (repository := (project or Project(pipeline)).repository):
            found = _changes(repository, tasks)
    if not found:
        return []
    lines = []
    # A read-only clone, as in CI, must still not call a reverted task completed.
    with pipeline._edit() if os.access(pipeline.layout.dir, os.W_OK) else pipeline._edit_in_memory() as transaction:
        for seen in (task for task in tasks if task.id in found):
            task, commit = transaction.state.tasks.get(seen.id), found[seen.id]
            if not task or (task.status, task.commit) != (seen.status, seen.commit):
                continue
            if task.status == "completed":
                transaction.reverted(task, commit)
                lines.append(f"{task.id} was reverted by {commit[:8]} on {task.target}, so it is {task.status} now.")
            else:
                transaction.landed_late(task, seen.commit or "", seen.target or "", "", f"{commit[:8]} brought it back")
                lines.append(f"The work of {task.id} is back on {task.target} with {commit[:8]}, so it is completed.")
    return lines


def _changes(repository: Repository, tasks: list[Task]) -> dict[str, str]:
    """For each task whose status disagrees with git, the commit that took its work out or brought it back."""
    found = {}
    for target in {task.target or "" for task in tasks}:
        group = [task for task in tasks if task.target == target]
        # CI often checks out a commit and no branch.
        tip = repository.tip(target) or (None if repository.current_branch() else "HEAD")
        if not tip:
            continue
        landed = {task.commit or "": task.last_attempt_id for task in group}
        last = last_changes(repository.git, tip, landed, since=_first(group).commit or "")
        for task in group:
            commit, is_there = last.get(task.last_attempt_id, ("", task.status == "completed"))
            if is_there != (task.status == "completed") and task.status != "skipped":
                found[task.id] = commit
    return found


def _first(tasks: Iterable[Task]) -> Task:
    return min(tasks, key=lambda task: [attempt.ended_at or attempt.started_at for attempt in task.history[-1:]])


class RevertWatch:
    """During a run, git is asked again only when someone else has moved the target."""

    def __init__(self, project: Project, target: str) -> None:
        self._project, self._repository, self._target = project, project.require_repository(), target
        self._tip = self._repository.tip(target)

    def news(self) -> list[str]:
        before, self._tip = self._tip, self._repository.tip(self._target)
        is_ours = self._repository.only_landed_between(before, self._tip)
        return [] if is_ours else notice_reverts(self._project.pipeline, self._project)
