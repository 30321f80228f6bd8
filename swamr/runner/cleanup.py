"""`swamr clean`. It takes the runner's lock, so nothing that it removes is in use."""

from collections.abc import Callable, Iterator

from swamr import processes
from swamr.landing.branches import Branches
from swamr.landing.project import Project
from swamr.pipeline.state import FINISHED, State, Task
from swamr.runner.lock import sole_runner
from swamr.wording import counted
from swamr.workspace import locations


def clean(project: Project, say: Callable[[str], None], *, force: bool) -> Iterator[str]:
    """Remove workspaces, and the branches and logs of what has landed. Yield a line for each thing done or left."""
    layout = project.layout
    with sole_runner(layout, say) as lock_fd:
        with project.pipeline._edit() as transaction:  # Unlike a reader, a writer refuses a stale state.
            state = transaction.state
        if orphans := processes.end_recorded(layout.processes):
            yield f"Stopped {counted(orphans, 'process')} that a run left behind."
        project.inherit_lock(lock_fd)
        if project.repository:
            workspaces = project.workspaces()
            yield from project.repository.undo_unfinished_moves()
            project.repository.clear_stale_locks()
            yield from (f"Saved half-done work to {branch}." for branch in project.salvage(workspaces))
            if count := workspaces.remove_all():
                yield f"Removed {counted(count, 'workspace')}."
            yield from locations.remove_abandoned(workspaces.folder.parent)
            yield from _clean_branches(project, state, force)
        done = [task for task in state.tasks.values() if force or task.commit]
        logs = [log for task in done for log in layout.task_dir(task.id).glob("attempt-*.log")]
        logs += layout.local.glob("integration/*.log") if force else []
        for log in logs:
            log.unlink()
        if logs:
            yield f"Removed {counted(len(logs), 'log')}."


def _clean_branches(project: Project, state: State, force: bool) -> Iterator[str]:
    branches = Branches(project)
    branches.delete_unused(state)
    present = [state.tasks[task_id] for task_id in branches.tips(state.tasks.values())]
    for task in present:
        if _is_needed(state, task):
            yield f"Kept {task.branch}: {task.id} is {task.status}, and goes on from there."
    for each in branches.delete(state, [task for task in present if not _is_needed(state, task)], force=force):
        yield {
            "deleted": f"Removed {each.branch} (was {each.tip[:12]}).",
            "unlanded": f"Kept {each.branch}: its work has not landed; --force removes it.",
            "checked out": f"Kept {each.branch}: it is checked out.",
        }[each.fate]
    left = branches.tips(present)
    with project.pipeline._edit() as transaction:
        for task in transaction.state.tasks.values():
            if task.branch and task.id not in left and not task.commit:
                transaction.forget_branch(task)


def _is_needed(state: State, task: Task) -> bool:
    return task.status not in FINISHED and bool(task.head or task.offered or task.in_a_run or state.children(task))
