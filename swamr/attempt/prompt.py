"""What an agent is told. An attempt and `swamr show --prompt` both come through here."""

from collections.abc import Sequence
from pathlib import Path

from swamr.attempt import delegation
from swamr.attempt.model import AttemptHost, AttemptSpec
from swamr.resources import render

_DIFF_LIMIT = 200_000


class Prompts:
    """The prompts of one attempt, which works in `worktree` and begins with `conflicts` there."""

    def __init__(self, spec: AttemptSpec, host: AttemptHost, worktree: Path, conflicts: Sequence[str]) -> None:
        self._spec, self._worktree, self._conflicts = spec, worktree, conflicts
        self.task_dir = Path(spec.task_dir or host.layout.task_dir(spec.task.id))
        self.agent_dir = self.task_dir / ".agent"
        executor = host.executors.get(spec.executor)
        limit = executor.max_children if executor and not spec.joining else 0
        self.allowance = delegation.allowance(spec.task, spec.executor, limit, has_branch=bool(spec.branch))

    def task(self, notes: Sequence[str] = ()) -> str:
        return self._render(self._spec.template, self.agent_dir, notes=[*self._spec.notes, *notes])

    def review(self, folder: Path, diff: str) -> str:
        """`folder` is where the reviewer leaves its verdict."""
        return self._render("prompts/review.md", folder, diff=diff[:_DIFF_LIMIT], cut=len(diff) > _DIFF_LIMIT)

    def _render(self, template: str, agent_dir: Path, **values: object) -> str:
        return render(
            template,
            spec=self._spec,
            task=self._spec.task,
            persona=self._spec.persona,
            conflicts=self._conflicts,
            allowance=self.allowance,
            worktree=self._worktree,
            task_dir=self.task_dir,
            agent_dir=agent_dir,
            **values,
        )
