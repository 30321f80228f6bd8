"""One attempt, from a spec to a result: set-up, the agent, the commit, QA. It never sees the state."""

import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from swamr.agents.execute import execute
from swamr.agents.failures import last_words
from swamr.agents.job import Job, Reply
from swamr.agents.registry import unknown_executor
from swamr.agents.steering import Steering
from swamr.attempt import delegation, guards, result_file
from swamr.attempt.model import EXTERNAL_BRANCH, SHELL, AttemptHost, AttemptResult, AttemptSpec, Stage
from swamr.attempt.preparation import Shell
from swamr.attempt.prompt import Prompts
from swamr.attempt.sandboxing import confined, reporting
from swamr.attempt.spending import Spending
from swamr.attempt.workdir import Changes, Workdir, open_workdir
from swamr.errors import SwamrError
from swamr.layout import ATTEMPT_IN
from swamr.pipeline.qa import FEEDBACK_LIMIT
from swamr.processes import Control, Log
from swamr.workspace.messages import joined, task_message

_SHELL_SECONDS = 3600
_NOTHING_DONE = (
    "The agent exited 0, but changed no file and left no result. Do the task; if it truly needs no change, say why "
    "in result.json."
)


def run_attempt(
    spec: AttemptSpec, host: AttemptHost, control: Control, on_stage: Callable[[Stage], None], steering: Steering
) -> AttemptResult:
    """Make the attempt. Whatever happens, its processes have ended and its work is on its branch when this returns."""
    spending = Spending.open(spec, host.layout)
    try:
        with confined(spec, host, control) as inside, open_workdir(spec, host) as workdir:
            result = _Attempt(spec, host, workdir, inside, on_stage, steering, spending).run()
    except (SwamrError, OSError) as error:
        return spending.added_to(AttemptResult(kind="setup", message=str(error).encode(errors="replace").decode()))
    if preparation := workdir.preparation:
        result.setup_seconds, result.warnings = preparation.setup_seconds, preparation.warnings
        result.timings |= preparation.timings
    if control.cancel.is_set() and result.kind not in ("passed", "question", "delegated"):
        reply = result.reply.model_copy(update={"failure": None})
        # In place, no branch tells the next attempt which files this one changed.
        kept = result.model_dump(include={"warnings", *(() if spec.branch else ["files"])})
        result = AttemptResult(kind="interrupted", message="interrupted", reply=reply, **kept)
    return spending.added_to(result)


class _Attempt:
    def __init__(
        self,
        spec: AttemptSpec,
        host: AttemptHost,
        workdir: Workdir,
        control: Control,
        on_stage: Callable[[Stage], None],
        steering: Steering,
        spending: Spending,
    ):
        self.spec, self.host, self.workdir, self.control, self.on_stage = spec, host, workdir, control, on_stage
        self.task, self.steering, self.spending = spec.task, steering, spending
        self.prompts = Prompts(spec, host, workdir.path, workdir.conflicts)
        self.task_dir, self.agent_dir = self.prompts.task_dir, self.prompts.agent_dir
        self.log = host.layout.log(self.task.id, self.task.attempts)
        self.reply = Reply()
        self.changes = Changes(None)
        """The work, once it is collected. A hook may then add to it."""
        self.deferred_checks: list[str] = []
        self.flakes: list[str] = []
        self.env = {
            "SWAMR_ATTEMPT": str(self.task.attempts),
            "SWAMR_SLOT": str(spec.slot),
            **host.layout.variables,
        }

    def run(self) -> AttemptResult:
        if self.task.attempts == 1:
            # What is there is from another plan's task of the same id.
            shutil.rmtree(self.host.layout.task_dir(self.task.id), ignore_errors=True)
        if not self.task.recheck:  # Else the agent's result still stands.
            result_file.clear(self.agent_dir)
        broken = self._set_up()
        # Once the branch has work on it, a broken set-up may be that work's doing, and so the agent's to fix.
        if broken and not self.task.output_files:
            return AttemptResult(kind="setup", message=f"The set-up failed: {broken}")
        self.on_stage("working")
        began = time.monotonic()
        failure = self._work([f"The set-up fails on your branch; fix that first. {broken}"] if broken else [])
        changes = self.workdir.collect()
        reported = result_file.read(self.agent_dir)
        submitted = time.monotonic()
        untouched = not self.reply.tokens if changes.files is None else changes.untouched
        did_nothing = untouched and not (reported.outcome or result_file.left_something(self.agent_dir))
        if did_nothing and self.reply.if_no_work:
            self.reply.failure = self.reply.if_no_work
        is_told = reported.outcome in (None, "passed") and not reported.unreadable
        summary = (reported.summary if is_told else "") or self.reply.summary[-500:]
        did_work, self.changes = is_told and not (untouched or failure), changes
        result = self._before_qa(failure, reported, changes) or self._qa(self._message(summary, reported))
        changes = self.changes
        if result.kind == "passed" and self.spec.executor != EXTERNAL_BRANCH:
            result.timings = {"agent": submitted - began, "qa": time.monotonic() - submitted}
        result.summary, result.did_work = summary, did_work
        result.proposed_message, result.commit_message = reported.commit_message, changes.message
        result.reply, result.head, result.files = self.reply, changes.head, changes.files or []
        result.deferred_checks, result.flakes = self.deferred_checks, self.flakes
        result.flags = changes.flags
        if result.kind == "passed":
            words = self.task.summary if self.task.recheck else result.summary or result_file.prose(self.agent_dir)
            result.flags = [*changes.flags, *guards.soft_flags(self.spec, changes.files, words or "")]
        result.notes = [*reported.notes]
        result.early_words = self._early_words(result) if did_nothing else ""
        return result

    def _early_words(self, result: AttemptResult) -> str:
        if failure := self.reply.failure:
            return failure.words if failure.fault == "work" and failure.category != "context_overflow" else ""
        # Some programs exit 0 after an error. One that has used tokens did reach its model.
        return last_words(self.reply.summary) if result.message == _NOTHING_DONE and not self.reply.tokens else ""

    def _set_up(self) -> str | None:
        if self.spec.branch and (self.spec.workspace.setup or self.spec.workspace.install):
            self.on_stage("set-up")
        return self.workdir.prepare(self._shell)

    def _work(self, notes: list[str]) -> str | None:
        """Have the executor do the task, and return how it failed, if it did."""
        if self.spec.executor == EXTERNAL_BRANCH:
            return None
        if self.spec.executor == SHELL and self.task.run:
            shell = replace(self._shell, control=replace(self.control, sandbox=None))  # The command is the user's own.
            return shell([self.task.run], self.task.timeout_seconds or _SHELL_SECONDS)
        self.prompts.answers = self.steering.for_prompt()
        for answer in (answer for answer in self.prompts.answers if answer.waiting):
            with Log(self.log) as log:
                log.write(f"[swamr] delivered in its prompt: {answer.text}\n")
        job = replace(self._job(self.prompts.task(notes), self.agent_dir), steering=self.steering)
        job = replace(job, env={**job.env, "SWAMR_AS": self.spec.holder}, session=self.spec.session)
        job = replace(job, model=self.task.model, timeout_seconds=self.task.timeout_seconds)
        self.reply = self._execute(self.spec.executor, job)
        self.steering.close()
        self.prompts.answers = self.steering.known()  # For the reviewer.
        if self.reply.cancelled:
            return "interrupted"
        failure = self.reply.failure
        return f"{failure.message[:FEEDBACK_LIMIT]}\nFull log: {self.log}" if failure else None

    def _before_qa(
        self, failure: str | None, reported: result_file.ResultFile, changes: Changes
    ) -> AttemptResult | None:
        """The result, if it is plain without running any check."""
        if self.reply.failure and (fault := self.reply.failure.fault) != "work":
            return AttemptResult(kind=fault, message=self.reply.failure.message)
        if reported.outcome == "question":
            return AttemptResult(
                kind="question", message=reported.summary or "its agent needs a person, and did not say for what"
            )
        if reported.outcome == "failed" or reported.unreadable:
            return AttemptResult(
                kind="failed", message=reported.summary or failure or "The agent reported that it had failed."
            )
        if violation := failure or changes.violation:
            return AttemptResult(kind="failed", message=violation)
        if reported.children and not self.spec.joining:
            try:
                return AttemptResult(
                    kind="delegated",
                    children=delegation.children(self.task, self.prompts.allowance, [*reported.children]),
                )
            except delegation.ProposalError as error:
                return AttemptResult(kind="failed", message=str(error))
        if (
            changes.files == []
            and self.spec.executor != SHELL
            and not self.task.recheck
            and not result_file.left_something(self.agent_dir)
        ):
            offered = self.spec.executor == EXTERNAL_BRANCH
            return AttemptResult(
                kind="failed", message="The branch does not differ from the target." if offered else _NOTHING_DONE
            )
        if reason := guards.held(self.spec, changes.flags):
            return AttemptResult(kind="failed", message=reason, warned=True)
        return None

    def _message(self, summary: str, reported: result_file.ResultFile) -> str | None:
        """The commit message, if the hooks are to see the work. They see a delegated part with its parent's."""
        spec, task = self.spec, self.task
        if not (spec.commits.hooks and self.changes.files) or task.parent:
            return None
        body = joined([*task.summaries, summary * (not task.recheck)])
        proposal = reported.commit_message or task.proposed_message
        return task_message(spec.commits.subject, task.id, task.description, spec.phase, body, proposal)

    def _run_hooks(self, message: str | None) -> str | None:
        if message is not None:
            self.changes = self.workdir.run_hooks(self.changes, self._shell, message)
        return self.changes.violation

    def _qa(self, message: str | None) -> AttemptResult:
        qa = self.spec.qa
        commands = [*qa.commands, *self.task.verify]
        if not (commands or qa.reviewer or message):
            return AttemptResult(kind="passed")
        self.on_stage("checking")
        if failure := self.workdir.check(
            self.changes, lambda: self._run_hooks(message) or self._run_checks(commands, self.changes)
        ):
            return AttemptResult(kind="failed", message=failure)
        return (
            self._review(qa.reviewer, self.changes)
            if qa.reviewer and self.spec.executor != SHELL and not self._was_reviewed
            else AttemptResult(kind="passed")
        )

    def _run_checks(self, commands: list[str], changes: Changes) -> str | None:
        """Tests that were written first may fail for now. The merge queue runs those checks again."""
        all_may_fail, self.deferred_checks = (
            self.task.red and changes.head and changes.files and not self.task.parent,
            [],
        )
        for command in commands:
            may_fail = all_may_fail or command in self.spec.failing_checks
            if failure := self._run_check(command, 0 if may_fail else self.spec.qa.retries):
                if self.control.cancel.is_set() or not may_fail:
                    return failure
                self.deferred_checks.append(command)
        return None

    def _run_check(self, command: str, retries: int) -> str | None:
        failures: list[str] = []
        while failure := self._shell.check([command], self.spec.qa.timeout_seconds):
            if len(failures) == retries or self.control.cancel.is_set():
                return failure
            failures.append(failure)
        self.flakes += failures[:1]
        return None

    @property
    def _was_reviewed(self) -> bool:
        return self.task.recheck and [each.outcome for each in self.task.history[-2:-1]] == ["passed"]

    def _review(self, reviewer: str, changes: Changes) -> AttemptResult:
        """The work is already committed, so nothing that a reviewer edits can land."""
        folder = self.agent_dir / "review"
        result_file.clear(folder)
        diff = self.workdir.diff(changes)
        with Log(self.log) as log:
            log.write(f"[swamr] review by {reviewer}\n")
        job = self._job(self.prompts.review(folder, diff), folder)
        reply = self.reply.review = self._execute(reviewer, job)
        reported = result_file.read(folder)
        if reported.outcome == "passed":
            return AttemptResult(kind="passed")
        if reported.outcome == "failed":
            return AttemptResult(
                kind="failed", message=f"The reviewer rejected the work: {reported.summary or 'no reason given'}"
            )
        if reported.outcome == "question":
            return AttemptResult(kind="question", message=f"The reviewer asks: {reported.summary}")
        cause = (
            reply.failure.message
            if reply.failure
            else reported.summary or f"it wrote no status to {folder}/result.json"
        )
        message = f"The reviewer {reviewer} gave no verdict: {cause}"
        if reply.failure and reply.failure.fault == "provider":
            return AttemptResult(kind="provider", message=message)
        return AttemptResult(kind="setup", message=message)

    def _job(self, prompt: str, agent_dir: Path) -> Job:
        prompt_file = agent_dir / "prompt.md"
        prompt_file.write_text(prompt, encoding="utf-8", errors="replace")
        return Job(
            task_id=self.task.id,
            prompt=prompt,
            prompt_file=prompt_file,
            worktree=self.workdir.path,
            task_dir=self.task_dir,
            agent_dir=agent_dir,
            log=self.log,
            branch=self.spec.branch or "",
            env=self.env | self.workdir.environment(for_agent=True) | {ATTEMPT_IN: str(self.host.layout.dir)},
            trust=self.host.trust,
            control=self.control,
        )

    def _execute(self, name: str, job: Job) -> Reply:
        if name not in self.host.executors:
            raise SwamrError(unknown_executor(name, self.host.executors))
        self.spending.begin(name, job)
        job = replace(job, on_progress=self.spending.update)
        with self.prompts.copies_in(job.agent_dir), reporting(job, self.host.executors[name]) as connected:
            reply = execute(self.host.executors[name], connected)
        self.spending.end(reply)
        return reply

    @property
    def _shell(self) -> Shell:
        places = {
            "SWAMR_TASK_ID": self.task.id,
            "SWAMR_TASK_DIR": str(self.task_dir),
            "SWAMR_AGENT_DIR": str(self.agent_dir),
            "SWAMR_WORKTREE": str(self.workdir.path),
            "SWAMR_BRANCH": self.spec.branch or "",
        }
        env = self.env | places | self.workdir.environment(for_agent=False)
        return Shell(self.workdir.path, self.log, self.control, env)
