"""Having an executor draft a plan, and handing it the findings until there are none."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from swamr.agents.execute import execute
from swamr.agents.executor import Executor
from swamr.agents.job import Job, Reply
from swamr.config import Config
from swamr.errors import SwamrError
from swamr.files import read_text, write_atomic
from swamr.layout import Layout
from swamr.onboarding.original import Original
from swamr.plan import MAX_BYTES, Plan, PlanError, lint, read_plan
from swamr.processes import Sandbox, probe
from swamr.resources import render
from swamr.workspace.scratch import copy_project

_PLAN = "swamr/plan.md"
_MOST_FINDINGS = 50


@dataclass
class Round:
    """What one call of the executor left. `plan` is None unless `text` can be used."""

    number: int
    reply: Reply
    text: str = ""
    plan: Plan | None = None
    findings: list[str] = field(default_factory=list)

    @property
    def clean(self) -> bool:
        return self.plan is not None and not self.findings


class Drafting:
    """Everything happens under `scratch`, which is outside the project and is the caller's to delete."""

    def __init__(
        self,
        layout: Layout,
        config: Config,
        executor: Executor,
        scratch: Path,
        *,
        trust: bool,
        original: Original | None = None,
    ) -> None:
        self._layout, self._config, self._executor = layout, config, executor
        self._scratch, self._trust, self._original = scratch, trust, original
        self.log, self.kept = scratch / "agent.log", scratch / "draft.md"
        self._sandbox = Sandbox.of(config.sandbox, layout)

    def rounds(self, goal: str, most: int) -> Iterator[Round]:
        """Yield each round. The last is clean, or ended by a fault that another would not fix, or the `most`th."""
        layout = self._layout
        if self._sandbox:
            probe(self._sandbox)
        progress = [*layout.records, layout.dir / "plan.md", self._scratch]
        place = copy_project(layout.root, self._scratch / "project", without=progress)
        (place / _PLAN).parent.mkdir(exist_ok=True)
        for name, text in self._original.texts.items() if self._original else ():
            copy = place / self._original_copy() / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(copy, text.encode())
        last, own = None, [self._scratch / "task", self._scratch / "task" / ".agent"]
        for number in range(1, most + 1):
            job = self._job(place, goal, number, last)
            with job.control.inside(self._sandbox, self._scratch / "project", *own, handed_back=own) as inside:
                last = Round(number, execute(self._executor, replace(job, control=inside)))
            self._check(last, place / _PLAN)
            yield last
            if last.clean or (last.reply.failure and last.reply.failure.fault != "work"):
                return

    def _original_copy(self) -> Path:
        """The original may be outside the project, ignored by git, or the very file that is to be written."""
        return Path("swamr/original", self._original.path.resolve().name if self._original else "")

    def _about_original(self) -> dict[str, object] | None:
        if not self._original:
            return None
        path, root = self._original.path.resolve(), self._layout.root
        home = path.relative_to(root) if path.is_relative_to(root) and path != root / _PLAN else None
        return {"path": self._original_copy(), "home": home, "tasks": self._original.listing()}

    def _job(self, place: Path, goal: str, number: int, last: Round | None) -> Job:
        findings = last.findings[:_MOST_FINDINGS] if last else []
        checks = self._config.qa.commands
        prompt = render(
            "prompts/draft.md",
            goal=goal,
            path=_PLAN,
            checks=checks,
            round=number,
            findings=findings,
            original=self._about_original(),
        )
        task_dir = self._scratch / "task"
        (task_dir / ".agent").mkdir(parents=True, exist_ok=True)
        (task_dir / "prompt.md").write_bytes(prompt.encode(errors="replace"))
        return Job(
            task_id="plan",
            prompt=prompt,
            prompt_file=task_dir / "prompt.md",
            worktree=place,
            task_dir=task_dir,
            agent_dir=task_dir / ".agent",
            log=self.log,
            # A swamr command that the agent runs must find the copy, not the user's project.
            env={"SWAMR_ATTEMPT": str(number), **Layout((place / _PLAN).parent).variables},
            session=last.reply.session if last else None,
            trust=self._trust,
        )

    def _check(self, draft: Round, path: Path) -> None:
        if not path.is_file():
            draft.findings = [f"{_PLAN} was not written; the plan must be in that file, not in a reply"]
            return
        try:
            draft.text = read_text(path, MAX_BYTES)
            draft.plan = read_plan(draft.text, _PLAN, words=self._config.plan.words)
            problems = (*draft.plan.diagnostics, *lint(draft.plan, _PLAN))
            draft.findings = [str(found) for found in problems if found.severity != "note"]
            if self._original and (losses := self._original.losses(draft.plan)):
                draft.plan, draft.findings = None, [*losses, *draft.findings]
        except PlanError as error:
            draft.findings = [str(found) for found in error.diagnostics]
        except SwamrError as error:
            draft.findings = [str(error)]


def gaps(plan: Plan) -> dict[str, list[str]]:
    """What a draft was asked for and `swamr check` does not demand, with the tasks that lack it."""
    asked = {"size": "size", "files": "files", "criteria": "criteria", "verify": "Verify command"}
    lacking = {word: [task.id for task in plan.tasks if not getattr(task, key)] for key, word in asked.items()}
    return {word: ids for word, ids in lacking.items() if ids}
