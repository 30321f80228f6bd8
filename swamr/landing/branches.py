"""The one owner of tasks' branches: nothing else creates or deletes one.

A name is reserved by creating the branch, which git does atomically. The first entry of its reflog names the project
and a random mark, and the state then records the name with that mark. After a kill between the two, the reflog shows
whose the unused branch is. Nothing here may be called under the state's lock.
"""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from itertools import count
from typing import Literal, NamedTuple

from swamr.config.commits import DEFAULT_PREFIX
from swamr.errors import SwamrError
from swamr.files import digest, safe_name
from swamr.landing.project import Project
from swamr.pipeline.state import FINISHED, State, Task
from swamr.workspace.git import GitError

_RESERVED = "swamr: reserved"
# What `git branch`, `git switch` and `git fetch` write in the reflog of a branch that they create.
_CREATED_BY_GIT = re.compile(r"branch: Created from .*|(fetch|pull)\b.*: storing (head|ref)")

Fate = Literal["deleted", "unlanded", "checked out"]


class Reservation(NamedTuple):
    branch: str
    mark: str


class Deletion(NamedTuple):
    task_id: str
    branch: str
    tip: str
    fate: Fate


class Branches:
    def __init__(self, project: Project) -> None:
        self._project, self._repository = project, project.require_repository()
        self._prefix = project.config.commits.branch_prefix
        self._reason = f"{_RESERVED} by project {digest(bytes(project.layout.dir))} with mark"

    def tips(self, tasks: Iterable[Task]) -> dict[str, str]:
        """The commit of each task's branch, by task id. One that is gone, or is now another's, is left out."""
        named = [(task, task.branch) for task in tasks if task.branch]
        tips = self._repository.tips() if named else {}
        reflogs = self._repository.reflogs({branch for _, branch in named if branch in tips})
        return {task.id: tips[branch] for task, branch in named if branch in tips and _is_own(task, reflogs[branch])}

    def reserve(self, state: State, commits: Mapping[str, str]) -> dict[str, Reservation]:
        """Create a branch for each of these task ids at its commit. The caller records what is returned."""
        if not commits:
            return {}
        others = (task for task in state.tasks.values() if task.id not in commits and task.status not in FINISHED)
        recorded, mark = {task.branch for task in others if task.branch}, os.urandom(6).hex()
        existing, plan = self._repository.branches(), (name := self._project.layout.name) and f"{name}-"
        while True:
            names: dict[str, str] = {}
            for task_id in commits:
                names[task_id] = free_name(f"{plan}{task_id}", {*existing, *recorded, *names.values()}, self._prefix)
            try:
                wanted = {names[task_id]: commit for task_id, commit in commits.items()}
                self._repository.create_branches(wanted, f"{self._reason} {mark}")
            except GitError:
                before, existing = existing, self._repository.branches()
                if existing <= before:  # Nobody took a name meanwhile, so another name would fail too.
                    raise
            else:
                return {task_id: Reservation(name, mark) for task_id, name in names.items()}

    def delete_unused(self, state: State) -> None:
        """Delete the branches that this project reserved, but that no task records and that hold no work."""
        recorded = {task.branch for task in state.tasks.values()}
        stems = tuple(prefix.partition("/")[0] for prefix in (DEFAULT_PREFIX, self._prefix))
        tips = {name: tip for name, tip in self._repository.tips().items() if name.startswith(stems)}
        reflogs = self._repository.reflogs(tips.keys() - recorded)
        unused = [name for name, log in reflogs.items() if len(log) == 1 and log[0].startswith(self._reason)]
        self._delete_copies({name: tips[name] for name in unused})

    def delete_if_copy(self, task: Task) -> None:
        """Delete the task's branch if other branches have all of its work."""
        if task.branch and (tip := self.tips([task]).get(task.id)):
            self._delete_copies({task.branch: tip})

    def _delete_copies(self, tips: Mapping[str, str]) -> None:
        """A reflog is no proof that a branch holds no work: it may have begun at a submitted commit, or been pruned."""
        if not tips:
            return
        others = [tip for name, tip in self._repository.tips().items() if name not in tips]
        unique = {tip for tip in set(tips.values()) if self._repository.has_own_work(tip, others)}
        # The commit that a stacked task starts from only repeats what its dependencies' branches have.
        unique = {tip for tip in unique if self._repository.stack_under(tip, f"{tip}^") != tip}
        self._repository.delete_branches({name: tip for name, tip in tips.items() if tip not in unique})

    def delete(self, state: State, tasks: Collection[Task], *, force: bool = False) -> list[Deletion]:
        """Delete the branches whose work is proven to have landed. With `force`, delete the others too."""
        tips = self.tips(tasks)
        present = [task for task in tasks if task.id in tips]
        landed = {task.id for task in present} if force else self._landed(state, present, tips)
        branches = {task.id: task.branch or "" for task in present}
        deleted = self._repository.delete_branches({branches[task_id]: tips[task_id] for task_id in landed})
        return [
            Deletion(
                id_, name, tips[id_], "deleted" if name in deleted else "checked out" if id_ in landed else "unlanded"
            )
            for id_, name in branches.items()
        ]

    def _landed(self, state: State, tasks: list[Task], tips: Mapping[str, str]) -> set[str]:
        """The tasks whose branch became a commit on the target, or adds nothing to it. Status is no proof."""
        repository, landed = self._repository, set()
        for target in {task.target for task in tasks if task.target}:
            group = [task for task in tasks if task.target == target]
            squashed = {task.id: task.commit for task in group if task.commit and tips[task.id] == task.head}
            if not (tip := repository.tip(target)):
                # A delegated task lands on its parent's branch, which is deleted once the parent has landed.
                parents = {task.id: state.tasks.get(task.parent or "") for task in group if task.id in squashed}
                landed |= {task_id for task_id, parent in parents.items() if parent and parent.commit}
                continue
            outside = repository.outside(tip, squashed.values()) if squashed else set()
            # A rebase gives a commit another hash, but keeps its trailers.
            rebased = repository.landings(tip) if outside else {}
            for task in group:
                commit = squashed.get(task.id)
                is_there = commit and (commit not in outside or task.last_attempt_id in rebased)
                if is_there or tips[task.id] == task.base or self.adds_nothing(tips[task.id], tip):
                    landed.add(task.id)
        return landed

    def adds_nothing(self, commit: str, tip: str) -> bool:
        """Whether merging the commit would bring nothing new. A squash leaves no ancestry to go by."""
        tree, conflicts = self._repository.merge(tip, commit)
        news = self._repository.git.fields("diff-tree", "-r", "-z", "--name-only", tip, tree, "--")
        return {*news, *conflicts} <= {*self._project.in_repository(self._project.layout.state)}

    def diff_range(self, task: Task) -> tuple[str, str]:
        """The two commits between which a task's work lies: as it landed, as it passed QA, or as its branch stands."""
        repository = self._repository
        if task.commit:
            commit, attempt = task.commit, task.last_attempt_id
            if not repository.has_commit(commit):  # The clone that landed it has rebased it before pushing.
                commit = repository.landings(repository.resolve("HEAD")).get(attempt, commit)
            return repository.resolve(f"{commit}^"), commit
        head = task.head or task.offered or self.tips([task]).get(task.id)
        if not head:
            raise SwamrError(
                f"{task.id} is {task.status} and has no branch; only `swamr run` and `swamr land` make one"
            )
        tip, head = repository.tip(task.target or "") or repository.resolve("HEAD"), repository.resolve(head)
        if stack := repository.stack_under(head, tip):
            return stack, head
        return task.base if task.base and repository.base_was_rewritten(task.base, head, tip) else tip, head


def free_name(task_id: str, taken: Collection[str], prefix: str = DEFAULT_PREFIX) -> str:
    """A name for a task's branch that clashes with none of `taken`, even on a disk that ignores case."""
    folded = {name.casefold() for name in taken}
    first, *folders = f"{prefix}{safe_name(task_id)}".split("/")
    # A branch cannot lie in a folder that has another branch's name.
    stem = reduce(lambda path, part: f"{path}{'-' if path.casefold() in folded else '/'}{part}", folders, first)
    folded |= {"/".join(name.split("/")[: stem.count("/") + 1]) for name in folded}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name.casefold() not in folded)


def _is_own(task: Task, reflog: list[str]) -> bool:
    """Git expires old entries, so only an entry that shows another's creation of the branch speaks against the state.

    A task from before there were reservations has no mark, and its branch was created by plain git. Once it has landed
    and its head is forgotten, that branch has been deleted.
    """
    first = reflog[0] if reflog else ""
    if first.startswith(_RESERVED):
        return first.endswith(f" {task.reservation}")
    if task.reservation:
        return not _CREATED_BY_GIT.fullmatch(first)
    return bool(task.head or not task.commit)
