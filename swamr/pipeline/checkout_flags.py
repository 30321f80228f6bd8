"""The flags of work that is done in the user's own checkout: by an agent that pulls its tasks, or by a run in place.

Other hands may be at work there, and nothing is held back from landing. So these flags only warn.
"""

import os
import subprocess
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from pathlib import Path

from swamr.config.run import Qa
from swamr.layout import Layout, git_top
from swamr.pipeline.state import Flag, State, Task

_SECONDS = 60
# The clock that stamps files lags the real one by up to a tick.
_TICK = 0.01


def head_of(folder: Path) -> str | None:
    """The commit that is checked out, if the folder is in a repository that has one."""
    if not git_top(folder.resolve()):
        return None
    try:
        return _git(folder, "rev-parse", "--verify", "--quiet", "HEAD").strip()
    except (OSError, subprocess.SubprocessError):
        return None


class PulledWork:
    """What tells one task's work from the rest of a checkout. Make it under the state's lock, and use it outside.

    Agents that pull need not commit. So a file is left out if it was last written before the task before this one
    ended, or if it is gone and another task has been flagged for that.
    """

    def __init__(self, state: State, task: Task, layout: Layout) -> None:
        self._task = task.model_copy(deep=True)
        earlier = [*takewhile(lambda each: each.outcome != "passed", reversed(task.history))][::-1]
        self._start = next((each.checkout for each in earlier if each.checkout), None)
        others = [other for other in state.tasks.values() if other.attempts and other is not task]
        ends = (last.ended_at for other in others if (last := other.last_attempt) and last.ended_at)
        before = (end for end in ends if not earlier or end <= earlier[0].started_at)
        self._since = max(before, default=state.project.started_at)
        self._blamed = {path for other in others for flag in other.flags for path in flag.paths}
        ours = [os.path.relpath(layout.home, layout.root), *([state.plan.path] if state.plan else [])]
        self._ours = tuple(f"{path.rstrip('/')}/" for path in ours)

    def flags(self, folder: Path, qa: Qa) -> list[Flag]:
        from swamr.pipeline import flags

        task, is_its_own = self._task, partial(self._is_its_own, folder)
        found = in_checkout(task, folder, qa, self._start, is_its_own=is_its_own) if qa.guards or qa.protect else []
        if found is None:
            found = [flags.no_change("")] * bool(self._start and not task.run)
        return found + [flags.unchecked()] * (not (qa.commands or task.verify))

    def _is_its_own(self, folder: Path, name: str) -> bool:
        if f"{name}/".startswith(self._ours):
            return False
        try:
            return (folder / name).lstat().st_ctime + _TICK >= (self._since.timestamp() if self._since else 0)
        except OSError:
            return os.path.relpath(folder.resolve() / name, git_top(folder.resolve())) not in self._blamed


def in_checkout(
    task: Task, folder: Path, qa: Qa, start: str | None, *, is_its_own: Callable[[str], bool]
) -> list[Flag] | None:
    """The flags of what differs from the commit `start`, or None. `is_its_own` takes paths from `folder`."""
    from swamr.guards.changes import in_folder
    from swamr.pipeline import flags

    if not (top := git_top(folder.resolve())):
        return []
    subfolder = os.path.relpath(folder.resolve(), top)
    try:
        changes = in_folder(
            partial(_git, top),
            top,
            start or "HEAD",
            lambda path: is_its_own(os.path.relpath(f"/{path}", f"/{subfolder}")),
        )
    except (OSError, subprocess.SubprocessError):  # There is no git, or no such commit, to compare with.
        return []
    if not changes:
        return None
    found = flags.of_changes(task, changes, qa, [*qa.commands, *task.verify], subfolder)
    return [flag.model_copy(update={"holds": False}) for flag in found]


def _git(folder: Path, *args: str, stdin: str = "") -> str:
    env = os.environ | {"GIT_OPTIONAL_LOCKS": "0"}
    run = subprocess.run(
        ["git", *args], cwd=folder, env=env, input=os.fsencode(stdin), capture_output=True, check=True, timeout=_SECONDS
    )
    return os.fsdecode(run.stdout)
