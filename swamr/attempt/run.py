"""One attempt, from a spec to a result: set-up, the agent, the commit, QA. It never sees the state."""

import os
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from swamr.agents.execute import execute
from swamr.agents.job import Job, Reply
from swamr.agents.registry import unknown_executor
from swamr.attempt import delegation, result_file
from swamr.attempt.model import OFFERED, SHELL, Result, Spec, Stage
from swamr.attempt.workdir import Bench, Site, Work, open_bench
from swamr.errors import SwamrError
from swamr.pipeline.qa import FEEDBACK_LIMIT, first_failure
from swamr.processes import Control, Log
from swamr.resources import render

_DIFF_LIMIT = 200_000
_SHELL_SECONDS = 3600
_NOTHING_DONE = (
    "The agent exited 0, but changed no file and left no result. Do the task; if it truly needs no change, say why "
    "in result.json."
)


def run_attempt(spec: Spec, site: Site, control: Control, on_stage: Callable[[Stage], None]) -> Result:
    """Make the attempt. Whatever happens, its processes have ended and its work is on its branch when this returns."""
    try:
        with open_bench(spec, site) as bench:
            result = _Attempt(spec, site, bench, control, on_stage).run()
    except (SwamrError, OSError) as error:
        return Result(kind="setup", message=str(error).encode(errors="replace").decode())
    if control.cancel.is_set() and result.kind not in ("passed", "question", "delegated"):
        return Result(
            kind="interrupted", message="interrupted", reply=result.reply.model_copy(update={"failure": None})
        )
    return result


class _Attempt:
    def __init__(self, spec: Spec, site: Site, bench: Bench, control: Control, on_stage: Callable[[Stage], None]):
        self.spec, self.site, self.bench, self.control, self.on_stage = spec, site, bench, control, on_stage
        self.task = spec.task
        self.task_dir = Path(spec.task_dir or site.layout.task_dir(self.task.id))
        self.agent_dir = self.task_dir / ".agent"
        self.log = site.layout.log(self.task.id, self.task.attempts)
        self.reply = Reply()
        self.env = {
            "SWAMR_ATTEMPT": str(self.task.attempts),
            "SWAMR_SLOT": str(spec.slot),
            "SWAMR_DIR": str(site.layout.dir),
        }
        executor = site.executors.get(spec.executor)
        limit = executor.max_children if executor and not spec.joining else 0
        self.allowance = delegation.allowance(self.task, spec.executor, limit, has_branch=bool(spec.branch))

    def run(self) -> Result:
        if self.task.attempts == 1:
            # What is there is from another plan's task of the same id.
            shutil.rmtree(self.site.layout.task_dir(self.task.id), ignore_errors=True)
        result_file.clear(self.agent_dir)
        broken = self._set_up()
        # Once the branch has work on it, a broken set-up may be that work's doing, and so the agent's to mend.
        if broken and not self.task.output_files:
            return Result(kind="setup", message=f"The set-up failed: {broken}")
        self.on_stage("working")
        failure = self._work([f"The set-up fails on your branch; mend that first. {broken}"] if broken else [])
        work = self.bench.collect()
        said = result_file.read(self.agent_dir)
        result = self._before_qa(failure, said, work) or self._qa(work)
        result.summary = (said.summary if said.status in (None, "completed") else "") or self.reply.summary[-500:]
        result.reply, result.head, result.files = self.reply, work.head, work.files or []
        return result

    def _set_up(self) -> str | None:
        workspace = self.spec.workspace
        if not (workspace.setup and self.spec.branch):
            return None
        self.on_stage("set-up")
        with self.bench.preparing():
            return self._shell(workspace.setup, workspace.timeout_seconds)

    def _work(self, notes: list[str]) -> str | None:
        """Have the executor do the task, and return how it failed, if it did."""
        if self.spec.executor == OFFERED:
            return None
        if self.spec.executor == SHELL and self.task.run:
            return self._shell([self.task.run], self.task.timeout_seconds or _SHELL_SECONDS)
        job = self._job(self.spec.template, self.agent_dir, notes=[*self.spec.notes, *notes])
        job = replace(job, env={**job.env, "SWAMR_AS": self.spec.holder}, session=self.spec.session)
        job = replace(job, model=self.task.model, timeout_seconds=self.task.timeout_seconds)
        self.reply = self._execute(self.spec.executor, job)
        if self.reply.cancelled:
            return "interrupted"
        failure = self.reply.failure
        return f"{failure.message[:FEEDBACK_LIMIT]}\nFull log: {self.log}" if failure else None

    def _before_qa(self, failure: str | None, said: result_file.Said, work: Work) -> Result | None:
        """The result, if it is plain without running any check."""
        if self.reply.failure and (fault := self.reply.failure.fault) != "work":
            return Result(kind=fault, message=self.reply.failure.message)
        if said.status == "blocked":
            return Result(kind="question", message=said.summary or "its agent needs a person, and did not say for what")
        if said.status in ("failed", "unreadable"):
            return Result(kind="failed", message=said.summary or failure or "The agent reported that it had failed.")
        if objection := failure or work.objection:
            return Result(kind="failed", message=objection)
        if said.children and not self.spec.joining:
            try:
                return Result(
                    kind="delegated", children=delegation.children(self.task, self.allowance, [*said.children])
                )
            except delegation.ProposalError as error:
                return Result(kind="failed", message=str(error))
        if work.files == [] and self.spec.executor != SHELL and not result_file.left_something(self.agent_dir):
            offered = self.spec.executor == OFFERED
            return Result(
                kind="failed", message="The branch does not differ from the target." if offered else _NOTHING_DONE
            )
        return None

    def _qa(self, work: Work) -> Result:
        qa = self.spec.qa
        commands = [*qa.commands, *self.task.verify]
        if commands or qa.reviewer:
            self.on_stage("checking")
        if failure := self._shell(commands, qa.timeout_seconds):
            return Result(kind="failed", message=failure)
        return self._review(qa.reviewer, work) if qa.reviewer and self.spec.executor != SHELL else Result(kind="passed")

    def _review(self, reviewer: str, work: Work) -> Result:
        """The work is already committed, so nothing that a reviewer edits can land."""
        folder = self.agent_dir / "review"
        result_file.clear(folder)
        diff = self.bench.diff(work)
        with Log(self.log) as log:
            log.write(f"[swamr] review by {reviewer}\n")
        job = self._job("prompts/review.md", folder, diff=diff[:_DIFF_LIMIT], cut=len(diff) > _DIFF_LIMIT)
        reply = self.reply.review = self._execute(reviewer, job)
        if reply.tokens is not None:
            self.reply.tokens = (self.reply.tokens or 0) + reply.tokens
        if reply.cost_usd is not None:
            self.reply.cost_usd = (self.reply.cost_usd or 0) + reply.cost_usd
        said = result_file.read(folder)
        if said.status == "completed":
            return Result(kind="passed")
        if said.status == "failed":
            return Result(kind="failed", message=f"The reviewer rejected the work: {said.summary or 'no reason given'}")
        if said.status == "blocked":
            return Result(kind="question", message=f"The reviewer asks: {said.summary}")
        cause = (
            reply.failure.message if reply.failure else said.summary or f"it wrote no status to {folder}/result.json"
        )
        message = f"The reviewer {reviewer} gave no verdict: {cause}"
        if reply.failure and reply.failure.fault == "provider":
            return Result(kind="provider", message=message)
        return Result(kind="setup", message=message)

    def _job(self, template: str, agent_dir: Path, **values: object) -> Job:
        prompt = render(
            template,
            spec=self.spec,
            task=self.task,
            persona=self.spec.persona,
            conflicts=self.bench.conflicts,
            allowance=self.allowance,
            worktree=self.bench.path,
            task_dir=self.task_dir,
            agent_dir=agent_dir,
            **values,
        )
        prompt_file = agent_dir / "prompt.md"
        prompt_file.write_text(prompt, encoding="utf-8", errors="replace")
        return Job(
            task_id=self.task.id,
            prompt=prompt,
            prompt_file=prompt_file,
            worktree=self.bench.path,
            task_dir=self.task_dir,
            agent_dir=agent_dir,
            log=self.log,
            branch=self.spec.branch or "",
            env=self.env,
            trust=self.site.trust,
            control=self.control,
        )

    def _execute(self, name: str, job: Job) -> Reply:
        if name not in self.site.executors:
            raise SwamrError(unknown_executor(name, self.site.executors))
        return execute(self.site.executors[name], job)

    def _shell(self, commands: list[str], timeout: float) -> str | None:
        if not commands:
            return None
        places = {
            "SWAMR_TASK_ID": self.task.id,
            "SWAMR_TASK_DIR": str(self.task_dir),
            "SWAMR_AGENT_DIR": str(self.agent_dir),
            "SWAMR_WORKTREE": str(self.bench.path),
            "SWAMR_BRANCH": self.spec.branch or "",
        }
        env = {**os.environ, **self.env, **places}
        return first_failure(
            commands, cwd=self.bench.path, log=self.log, timeout=timeout, env=env, control=self.control
        )
