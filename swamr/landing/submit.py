"""What a person does with a task's branch: read it, offer another in its place, or clear it away."""

from collections.abc import Iterator

from swamr import processes
from swamr.attempt.model import EXTERNAL_BRANCH
from swamr.errors import ConflictError, SwamrError, listed
from swamr.pipeline.state import FINISHED, HELD, NEEDS_PERSON, State, Task
from swamr.pipeline.store import Store
from swamr.pipeline.updates import check_holder
from swamr.runner.context import Context
from swamr.runner.lock import sole_runner
from swamr.wording import counted
from swamr.workspace.repository import Repository


def diff_range(context: Context, task: Task) -> tuple[str, str]:
    """The two commits between which a task's work lies: as it landed, as it passed QA, or as its branch stands."""
    repository = context.require_repository()
    if task.commit:
        return repository.resolve(f"{task.commit}^"), task.commit
    head = task.head or task.offered or (task.branch and repository.tip(task.branch))
    if not head:
        raise SwamrError(f"{task.id} is {task.status} and has no branch; only `swamr run` and `swamr land` make one")
    tip, head = repository.tip(task.target or "") or repository.resolve("HEAD"), repository.resolve(head)
    return task.base if task.base and repository.base_was_rewritten(task.base, head, tip) else tip, head


def submit_commit(context: Context, task_id: str, revision: str | None, holder: str | None) -> Task:
    """Mark a commit as the task's work, for a run to check and land. Return the task as it then is.

    The run works on a branch of its own, so the offered one is never moved or deleted. Offering again changes nothing.
    """
    repository = context.require_repository()
    repository.check()
    with Store(context.layout).edit(context.config, holder) as transaction:
        task = transaction.state.task(task_id)
        if not (revision := revision or task.branch):
            raise SwamrError(f"{task.id} has no branch of its own; name one with --branch")
        commit = repository.resolve(revision)
        tip = repository.tip(context.choose_target()) or repository.resolve("HEAD")
        if task.status in FINISHED:
            if not (task.commit and _is_merged(context, commit, tip)):
                raise SwamrError(f"{task.id} is {task.status} already; to land more for it, `swamr reopen {task.id}`")
        elif commit != task.offered and not (task.head and repository.contains(task.head, commit)):
            check_holder(transaction, task)
            _check_submission(transaction.state, task)
            if not repository.changed(tip, commit):
                raise SwamrError(
                    f"{revision} has nothing that {context.choose_target()} lacks; commit the work there, "
                    "and stand on the target branch or name it with --onto"
                )
            if task.status in HELD:
                transaction.release(task, f"its holder offered {revision}")
            elif task.status in NEEDS_PERSON:
                transaction.retry(task, f"{revision} was offered")
            _set_aside(repository, task, commit)
            task.offered = commit
            transaction.log("update", task, f"offered {revision}")
        return task.model_copy(deep=True)


def _set_aside(repository: Repository, task: Task, commit: str) -> None:
    """Free the task of a branch that is not the offer. One that only holds an earlier offer is not worth keeping."""
    tip = task.branch and repository.tip(task.branch)
    if task.branch and tip != commit:
        if tip and all(attempt.executor in (None, EXTERNAL_BRANCH) for attempt in task.history):
            repository.delete_branches({task.branch: tip})
        task.branch = None


def _check_submission(state: State, task: Task) -> None:
    if task.in_a_run:
        raise ConflictError(f"{task.id} is with a run, which lands its work by itself")
    if task.status == "integrating":
        raise SwamrError(f"other work for {task.id} is in the merge queue; `swamr run` lands that")
    if unmet := state.unmet(task):
        raise SwamrError(f"cannot land {task.id}: it waits for {listed(unmet)}")


def _is_merged(context: Context, commit: str, tip: str) -> bool:
    """Whether merging the commit would bring nothing new. A squash leaves no ancestry to go by."""
    repository = context.require_repository()
    tree, conflicts = repository.merge(tip, commit)
    news = repository.git.fields("diff-tree", "-r", "-z", "--name-only", tip, tree, "--")
    return {*news, *conflicts} <= {*context.in_repository(context.layout.state)}


def clean(context: Context, *, force: bool) -> Iterator[str]:
    """Remove worktrees, and the branches and logs of what has landed. Yield a line for each thing done or left."""
    layout = context.layout
    with sole_runner(layout, context.say) as lock_fd, Store(layout).edit(context.config) as transaction:
        if orphans := processes.end_recorded(layout.processes):
            yield f"Ended {counted(orphans, 'process')} that a run left behind."
        if repository := Repository.discover(context.root, lock_fd=lock_fd):
            worktrees = context.worktrees(repository)
            repository.clear_stale_locks()
            yield from (f"Saved half-done work to {branch}." for branch in worktrees.salvage())
            if count := worktrees.remove_all():
                yield f"Removed {counted(count, 'worktree')}."
            yield from _clean_branches(context, repository, transaction.state, force)
            transaction.dirty = _forget_deleted(repository, transaction.state)
        done = [task for task in transaction.state.tasks.values() if force or task.commit]
        logs = [log for task in done for log in layout.task_dir(task.id).glob("attempt-*.log")]
        logs += layout.local.glob("integration/*.log") if force else []
        for log in logs:
            log.unlink()
        if logs:
            yield f"Removed {counted(len(logs), 'log')}."


def _clean_branches(context: Context, repository: Repository, state: State, force: bool) -> Iterator[str]:
    """Only branches that the state names are ours: `task/x` may as well be the user's, or another plan's."""
    tips = repository.tips()
    doomed = {}
    for task in state.tasks.values():
        if not task.branch or task.branch not in tips:
            continue
        tip, target = tips[task.branch], tips.get(task.target or "")
        if task.status not in FINISHED and (task.head or task.offered or task.in_a_run or state.children(task)):
            yield f"Kept {task.branch}: {task.id} is {task.status}, and goes on from there."
        elif (
            force or (task.status == "completed" and tip == task.head) or (target and _is_merged(context, tip, target))
        ):
            doomed[task.branch] = tip
        else:
            yield f"Kept {task.branch}: its work has not landed; --force removes it."
    deleted = repository.delete_branches(doomed)
    for branch, tip in doomed.items():
        yield f"Removed {branch} (was {tip[:12]})." if branch in deleted else f"Kept {branch}: it is checked out."


def _forget_deleted(repository: Repository, state: State) -> bool:
    """So that a branch which somebody makes later under the same name is not taken for the task's."""
    present = repository.branches()
    gone = [task for task in state.tasks.values() if task.branch and task.branch not in present and not task.commit]
    for task in gone:
        task.branch = None
    return bool(gone)
