"""What tasks have changed, as a person reviews it: all that has landed, and a revision beside the work before it."""

from swamr.errors import SwamrError
from swamr.landing.branches import Branches
from swamr.landing.project import Project
from swamr.pipeline.state import State, Task
from swamr.report.review import Size
from swamr.workspace.diffs import files_of
from swamr.workspace.repository import HASH, Repository
from swamr.workspace.reverts import last_changes


def landed_commits(repository: Repository, state: State) -> dict[str, Task]:
    """Each commit that the plan has landed and that was not reverted, oldest first.

    A task that was reopened has several, and a rebase gives them other hashes, so the target's trailers come first.
    """
    tasks = [task for task in state.in_order() if task.history and not task.parent]
    found: dict[str, Task] = {}
    for target in sorted({task.target for task in tasks if task.target}):
        if not (tip := repository.tip(target)):
            continue
        by_attempt = {attempt.id: task for task in tasks if task.target == target for attempt in task.history}
        own = {commit: each for each, commit in reversed(repository.landings(tip).items()) if each in by_attempt}
        reverts = last_changes(repository.git, tip, own, next(iter(own))) if own else {}
        found |= {commit: by_attempt[each] for commit, each in own.items() if reverts.get(each, ("", True))[1]}
    known = {task.id for task in found.values()}
    rest = [task for task in tasks if task.status == "completed" and task.id not in known]
    rest.sort(key=lambda task: task.completed_at or task.history[-1].started_at)
    return found | {task.commit: task for task in rest if task.commit and HASH.fullmatch(task.commit)}


def landed_sizes(repository: Repository, state: State) -> dict[str, Size]:
    commits = landed_commits(repository, state)
    sizes: dict[str, Size] = {}
    paths: dict[str, set[str]] = {}
    for commit, files in files_of(repository.git, commits).items():
        size = sizes.setdefault(task_id := commits[commit].id, Size())
        size.add(files)
        paths.setdefault(task_id, set()).update(file.path for file in files)
        size.files = len(paths[task_id])
    return sizes


def work_range(project: Project, task: Task) -> tuple[str, str]:
    """The commit that a task's work starts from, and the one that it ends at."""
    base, head = Branches(project).diff_range(task)
    return project.require_repository().fork(base, head), head


def revision_range(project: Project, task: Task) -> tuple[str, str]:
    """The work that a person last sent back, and the work now. Both have one base, so no other task's work shows."""
    repository = project.require_repository()
    if not task.reviewed:
        raise SwamrError(f"nobody has sent {task.id} back; `swamr diff {task.id}` prints all of its work")
    if not repository.has_commit(task.reviewed.head):
        raise SwamrError(f"git no longer has the work that was reviewed; `swamr diff {task.id}` prints all of its work")
    (base, head), before = work_range(project, task), repository.resolve(task.reviewed.head)
    old_base = repository.stack_under(before, base) or repository.fork(base, before)
    return repository.replay(old_base, before, base)[0], head


def asked_since_review(task: Task) -> list[str]:
    return [answer.text for answer in task.answers[task.reviewed.answers :]] if task.reviewed else []
