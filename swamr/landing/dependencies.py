"""Whether the work that a task depends on is really on the target, which the user may rewrite at any time."""

import threading
from contextlib import suppress

from swamr.errors import listed
from swamr.landing.branches import Branches
from swamr.landing.project import Project
from swamr.pipeline.state import FINISHED, State, Task


class Dependencies:
    """For the loop's thread and the merge queue's. Git is asked again only when someone else has moved the target."""

    def __init__(self, project: Project, target: str) -> None:
        self._root, self._repository, self._target = project.root, project.require_repository(), target
        self._branches = Branches(project)
        self._lock = threading.Lock()
        self._stamp: tuple[int, int] | None = None
        self._tip = ""
        self._on_target: dict[str, bool] = {}
        """For each landed commit that has been looked for, whether `_tip` has its work."""
        self._committed: set[str] = set()
        """The tasks that were completed outside a run, and whose files `_tip` has."""
        self._earlier_tips: list[str] = []
        """Where the target was before each rewrite."""
        self._known: set[str] | None = None
        """The commits that had landed before this run. They are looked for only when that matters."""
        self._lost: dict[str, str] = {}
        """The commit of each task that the target lacks. A reopened task stays here until it is finished again."""
        self._said: dict[str, str] = {}

    def news(self, state: State) -> list[str]:
        """What the target has lost, or got back, since the last call."""
        with self._lock:
            self._look(state)
            for task_id, commit in list(self._lost.items()):
                task = state.tasks.get(task_id)
                is_redone = not task or task.status == "skipped" or (task.status in FINISHED and task.commit != commit)
                if is_redone or self._on_target.get(commit):
                    del self._lost[task_id]
            back = [task_id for task_id, commit in self._said.items() if self._on_target.get(commit)]
            self._said = {task_id: commit for task_id, commit in self._said.items() if task_id in self._lost}
            lost = [task for task in self._landed(state) if task.id in self._lost and task.id not in self._said]
            lost = [task for task in lost if self._earlier_tips or task.commit not in (self._known or ())]
            self._said |= {task.id: task.commit or "" for task in lost}
        lines = [f"The work of {listed(back)} is back on {self._target}."] if back else []
        return [*lines, self._warning(lost)] if lost else lines

    def missing(self, state: State, task: Task) -> str | None:
        """Why the task must not start, as words that follow its id."""
        if (parent := task.parent) and not self._branches.tips([state.task(parent)]):
            return f"is a part of {parent}, whose branch is gone; `swamr skip {task.id}` leaves it to {parent}"
        if reason := self.lost(state, task):
            return reason
        with self._lock:
            return next(filter(None, (self._uncommitted(state.tasks[need]) for need in state.needs(task))), None)

    def lost(self, state: State, task: Task) -> str | None:
        """Why the task must neither start nor land: it rests on landed work that the target lacks."""
        if not (need := self._lost_need(state, task)):
            return None
        if need.status not in FINISHED:
            return f"needs {need.id}, whose work is no longer on {self._target} and is to be done again"
        elsewhere = f"run with `--onto {need.target}`, " * (need.target != self._target)
        return (
            f"needs {need.id}, which landed on {need.target} as {(need.commit or '')[:8]} but is not on "
            f"{self._target}; {elsewhere}merge that commit, or `swamr reopen {need.id}`"
        )

    def waits_for_redo(self, state: State, task: Task) -> bool:
        """Whether the work that it lacks is to be done again, which needs no person."""
        return bool((need := self._lost_need(state, task)) and need.status not in FINISHED)

    def _lost_need(self, state: State, task: Task) -> Task | None:
        with self._lock:
            self._follow_tip(state)
            needs = [state.tasks[need] for need in state.needs(task)]
            self._look_for(state, [need for need in needs if need.commit and not need.parent])
            if not (self._lost or any(map(_is_reverted, state.tasks.values()))):
                return None
            seen = set(state.needs(task))
            for need in needs:  # The list grows by what each one needs in turn.
                may_be_lost = need.status not in FINISHED or (need.status == "completed" and need.commit)
                if _is_reverted(need) or (may_be_lost and self._is_lost(need)):
                    return need
                further = [state.tasks[each] for each in state.needs(need) if each not in seen]
                seen.update(state.needs(need))
                needs += further
        return None

    def _is_lost(self, task: Task) -> bool:
        commit = self._lost.get(task.id)
        return bool(commit and task.commit in (commit, None) and not self._on_target.get(commit))

    def _landed(self, state: State) -> list[Task]:
        tasks = (task for task in state.tasks.values() if task.commit and task.status == "completed")
        return [task for task in tasks if task.target == self._target and not task.parent]

    def _look(self, state: State) -> None:
        """Look for what has landed in this run, and for what was reopened before a task in the queue could land."""
        self._follow_tip(state)
        landed = self._landed(state)
        if self._known is None:
            self._known = {task.commit for task in landed if task.commit}
            queued = (task for task in state.tasks.values() if task.status == "integrating")
            needs = [state.tasks[need] for task in queued for need in state.needs(task)]
            self._look_for(state, [need for need in needs if not need.parent])
        self._look_for(state, [task for task in landed if task.commit not in self._known])

    def _follow_tip(self, state: State) -> None:
        tip = self._read_tip()
        if not tip or tip == self._tip:
            return
        commit, ours = tip, {}
        while commit != self._tip and commit in self._repository.parents:
            ours[commit], commit = True, self._repository.parents[commit]
        before, self._tip = self._tip, tip
        if not before or commit == before:
            self._on_target |= ours
            return
        if self._repository.still_contains(tip, before):
            self._on_target = {commit: True for commit, is_there in self._on_target.items() if is_there}
            tasks = []
        else:
            self._earlier_tips.append(before)
            self._on_target, self._committed, tasks = {}, set(), self._landed(state)
        self._look_for(state, [*tasks, *(state.tasks[task_id] for task_id in self._lost if task_id in state.tasks)])

    def _read_tip(self) -> str | None:
        """A branch that has no file of its own takes a git process to read, so that is done only after a change."""
        folder, stamp = self._repository.common_dir, None
        if not (folder / "refs" / "heads" / self._target).is_file():
            for name in ("packed-refs", "reftable/tables.list"):
                with suppress(OSError):
                    status = (folder / name).stat()
                    stamp = status.st_ino, status.st_ctime_ns
        unchanged, self._stamp = stamp and stamp == self._stamp, stamp
        return self._tip if unchanged else self._repository.tip(self._target)

    def _look_for(self, state: State, tasks: list[Task]) -> None:
        commits = {commit: task for task in tasks if (commit := task.commit or self._lost.get(task.id))}
        unknown = {commit: task for commit, task in commits.items() if commit not in self._on_target}
        if not (unknown and self._tip):
            return
        later = [*self._earlier_tips, *(task.commit for task in state.tasks.values() if task.commit)]
        lacking = self._repository.lacks(self._tip, unknown, later)
        lacking |= {commit for commit in self._repository.absent(unknown) if self._left_no_trace(unknown[commit])}
        self._on_target |= {commit: commit not in lacking for commit in unknown}
        self._lost |= {unknown[commit].id: commit for commit in lacking}

    def _left_no_trace(self, task: Task) -> bool:
        """Whether all of a task's files are as it found them, which is all there is to go by once `git gc` has run."""
        if not (task.base and task.output_files and self._repository.has_commit(task.base)):
            return False
        changed = {self._repository.root / name for name in self._repository.changed(task.base, self._tip)}
        return changed.isdisjoint(self._root / name for name in task.output_files)

    def _warning(self, lost: list[Task]) -> str:
        lost.sort(key=lambda task: self._repository.depth(task.commit or ""))
        ids, commits = [task.id for task in lost], " ".join((task.commit or "")[:12] for task in lost)
        way_back = f"`git cherry-pick {commits}` on {self._target} brings it back, or"
        if self._repository.absent([task.commit or "" for task in lost]):
            way_back = "The repository no longer has the commit, but"
        return (
            f"warning: {self._target} has lost the landed work of {listed(ids)}, and what depends on that waits. "
            f"{way_back} `swamr reopen {'ID' if ids[1:] else ids[0]}` has it done again."
        )

    def _uncommitted(self, need: Task) -> str | None:
        """swamr commits nothing for a task that was completed outside a run."""
        if need.status != "completed" or need.commit or not need.output_files:
            self._committed.discard(need.id)
            return None
        if need.id in self._committed:
            return None
        paths = {str(self._root / name): name for name in need.output_files}
        if absent := [paths[path] for path in self._repository.not_committed_to(self._target, paths)]:
            return f"waits until what {need.id} made is on {self._target}; commit {listed(absent)}"
        self._committed.add(need.id)
        return None


def _is_reverted(task: Task) -> bool:
    return bool(task.revert and task.revert.commit) and task.status not in FINISHED
