"""`swamr land`: a commit that was made elsewhere becomes a task's work."""

from swamr.errors import ConflictError, SwamrError, listed
from swamr.landing.branches import Branches
from swamr.landing.project import Project
from swamr.pipeline.state import FINISHED, State, Task
from swamr.pipeline.updates import check_holder


def submit_commit(project: Project, task_id: str, revision: str | None, holder: str | None, onto: str | None) -> Task:
    """Mark a commit as the task's work, for a run to check and land. Return the task as it then is.

    The run works on a branch of its own, so the named one is never moved or deleted. Repeating this changes nothing.
    """
    repository, branches = project.require_repository(), Branches(project)
    repository.check()
    seen, target = project.pipeline.state().task(task_id), project.choose_target(onto)
    own_tip = branches.tips([seen]).get(task_id)
    if not (name := revision or (own_tip and seen.branch)):
        raise SwamrError(f"{task_id} has no branch of its own; name one with --branch")
    commit, tip = repository.resolve(name), repository.tip(target) or repository.resolve("HEAD")
    if seen.status in FINISHED:
        if seen.commit and branches.adds_nothing(commit, tip):
            return seen
        raise SwamrError(f"{task_id} is {seen.status} already; to land more for it, `swamr reopen {task_id}`")
    if commit == seen.offered or (seen.head and repository.contains(seen.head, commit)):
        return seen
    has_changes = bool(repository.changed(tip, commit))
    with project.pipeline._edit(holder) as transaction:
        task = transaction.state.task(task_id)
        if unchanged := task == seen:
            check_holder(transaction, task)
            _check_submission(transaction.state, task)
            if not has_changes:
                raise SwamrError(
                    f"{name} has nothing that {target} lacks; commit the work there, "
                    "and check out the target branch or name it with --onto"
                )
            if own_tip != commit:
                transaction.forget_branch(task)
            transaction.offer(task, commit, name)
    if not unchanged:
        return submit_commit(project, task_id, revision, holder, onto)
    if own_tip != commit:
        branches.delete_if_copy(seen)
    return project.pipeline.show(task_id)


def _check_submission(state: State, task: Task) -> None:
    if task.in_a_run:
        raise ConflictError(f"{task.id} is with a run, which lands its work by itself")
    if task.status == "integrating":
        raise SwamrError(f"other work for {task.id} is in the merge queue; `swamr run` lands that")
    if unmet := state.unmet(task):
        raise SwamrError(f"cannot land {task.id}: it waits for {listed(unmet)}")
