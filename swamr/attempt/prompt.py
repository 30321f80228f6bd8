"""What an agent is told. An attempt and `swamr show --prompt` both come through here."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from swamr.attempt import delegation
from swamr.attempt.model import AttemptHost, AttemptSpec
from swamr.pipeline.notes import MOST_FOR_A_TASK
from swamr.resources import render

PATCHES = "set-aside"
"""The folder, in the agent's own, for work that a commit could not hold."""
_DIFF_LIMIT = 200_000
_DESCRIPTION_LIMIT = 4_000
_COPIES = "context"


class Prompts:
    """The prompts of one attempt, which works in `worktree` and begins with `conflicts` there."""

    def __init__(self, spec: AttemptSpec, host: AttemptHost, worktree: Path, conflicts: Sequence[str]) -> None:
        self._spec, self._worktree, self._conflicts = spec, worktree, conflicts
        self._host = host
        self.task_dir = Path(spec.task_dir or host.layout.task_dir(spec.task.id))
        self.agent_dir = self.task_dir / ".agent"
        self.answers = spec.task.answers
        """What people have told the task, which may be more by the time that a prompt is written."""
        executor = host.executors.get(spec.executor)
        limit = executor.max_children if executor and not spec.joining else 0
        self.allowance = delegation.allowance(spec.task, spec.executor, limit, has_branch=bool(spec.branch))

    def task(self, notes: Sequence[str] = ()) -> str:
        text = self._render(self._spec.template, self.agent_dir, notes=[*self._spec.notes, *self._patches(), *notes])
        return text + self._limits(self._spec.executor)

    def review(self, folder: Path, diff: str) -> str:
        """`folder` is where the reviewer leaves its verdict."""
        text = self._render("prompts/review.md", folder, diff=diff[:_DIFF_LIMIT], cut=len(diff) > _DIFF_LIMIT)
        return text + self._limits(self._spec.qa.reviewer or "")

    @contextmanager
    def copies_in(self, agent_dir: Path) -> Iterator[None]:
        """Lay out the copies that a prompt names, for as long as its agent runs. It may reach no other folder."""
        folder = agent_dir / _COPIES
        copies = self._spec.context.copies
        if copies:
            _remove(folder)
        try:
            for name, content in copies.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
            yield
        finally:
            if copies:
                _remove(folder)

    def _limits(self, name: str) -> str:
        """What the program will be refused, so that it neither fights that nor gives the task up."""
        if not (executor := self._host.executors.get(name)):
            return ""
        limits = executor.limits(executor.level(self._host.trust, self._host.sandbox))
        in_reply = executor.known_program and executor.known_program.result_in_reply
        return "\n" + render("prompts/limits.md", limits=limits, in_reply=in_reply) if limits or in_reply else ""

    def _patches(self) -> list[str]:
        patches = sorted(map(str, (self.agent_dir / PATCHES).glob("*.patch"))) if self._spec.task.attempts > 1 else []
        where = "An earlier attempt left work in git's stash, on another branch or in a submodule"
        return [f"{where}. It is not in your folder, and is kept for `git apply` in: {', '.join(patches)}"] * bool(
            patches
        )

    def _render(self, template: str, agent_dir: Path, **values: object) -> str:
        spec, context, copies_dir = self._spec, self._spec.context, agent_dir / _COPIES
        told = _words(" ".join(passage.text for passage in context.passages))
        description, stack = spec.project.description[:_DESCRIPTION_LIMIT], spec.project.tech_stack
        collisions = {
            title: [name for name in self._conflicts if name in files] for title, files in context.landed.items()
        }
        return render(
            template,
            spec=spec,
            task=spec.task.model_copy(update={"answers": self.answers}),
            persona=spec.persona,
            context=context,
            description="" if _words(description) in told else description,
            tech_stack={layer: choice for layer, choice in stack.items() if _words(str(choice)) not in told},
            path=lambda document: f"{copies_dir}/{document.name}" if document.copies else document.name,
            copies_dir=copies_dir,
            conflicts=self._conflicts,
            collisions={title: files for title, files in collisions.items() if files},
            most_notes=MOST_FOR_A_TASK,
            allowance=self.allowance,
            worktree=self._worktree,
            task_dir=self.task_dir,
            agent_dir=agent_dir,
            **values,
        )


def _words(text: str) -> str:
    """Text without its markup, to tell whether the plan's passages already say it."""
    return " ".join(["", *re.findall(r"[^\W_]+", text), ""])


def _remove(path: Path) -> None:
    """An agent may have left anything there, and a link must not lead a write elsewhere."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
