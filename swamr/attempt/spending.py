"""An attempt's usage and session so far, kept on the disk until the state has them, so that a killed run loses neither.

The order is: write the record, save the usage in the state, delete the record. The state takes an attempt's usage once.
"""

from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, ValidationError

from swamr.agents.execute import USAGE_FILE, from_usage_file
from swamr.agents.job import Job, Reply
from swamr.attempt.model import AttemptResult, AttemptSpec
from swamr.files import delete
from swamr.layout import Layout
from swamr.outcome import total


class Call(BaseModel):
    """One call of the task's agent or of its reviewer."""

    executor: str
    tokens: int | None = None
    cost_usd: float | None = None
    session: str | None = None
    running_in: str | None = None
    """Until it ends, its agent folder, where a script may have reported its usage."""
    worktree: str = ""

    def take(self, reply: Reply) -> None:
        self.tokens, self.cost_usd, self.session = reply.tokens, reply.cost_usd, reply.session


class Spending(BaseModel):
    attempt_id: str
    calls: list[Call] = []
    file: Path | None = Field(None, exclude=True)

    @classmethod
    def open(cls, spec: AttemptSpec, layout: Layout) -> Self:
        spending = cls(attempt_id=spec.attempt_id, file=layout.spending / spec.attempt_id)
        spending._save()
        return spending

    @classmethod
    def left_in(cls, layout: Layout) -> list[Self]:
        """The records of a killed run. A power cut may have emptied one."""
        found = []
        for path in layout.spending.glob("*"):
            with suppress(ValidationError, OSError):
                found += [] if path.suffix else [cls.model_validate_json(path.read_bytes())]
        for call in (call for spending in found for call in spending.calls):
            if call.running_in and (call.tokens, call.cost_usd, call.session) == (None, None, None):
                call.take(from_usage_file(Path(call.running_in), Path(call.worktree)))
        return found

    def begin(self, executor: str, job: Job) -> None:
        delete(job.agent_dir / USAGE_FILE)  # It would be an earlier attempt's.
        self.calls.append(Call(executor=executor, running_in=str(job.agent_dir), worktree=str(job.worktree)))
        self._save()

    def update(self, so_far: Reply) -> None:
        self.calls[-1].take(so_far)
        self._save()

    def end(self, reply: Reply) -> None:
        self.calls[-1].take(reply)
        self.calls[-1].running_in = None
        if reply.failure and reply.failure.fault != "work" and not (reply.tokens or reply.cost_usd):
            self.calls.pop()  # It never reached its model, so there is nothing to be unknown.
        self._save()

    def added_to(self, result: AttemptResult) -> AttemptResult:
        result.reply.tokens = total(call.tokens for call in self.calls)
        result.reply.cost_usd = total(call.cost_usd for call in self.calls)
        result.unpriced = [call.executor for call in self.calls if call.cost_usd is None]
        result.uncounted = any(call.tokens is None for call in self.calls)
        return result

    def _save(self) -> None:
        """It only has to outlive this process, so it is not synced, and a full disk does not stop the agent."""
        if self.file:
            with suppress(OSError, ValueError):
                self.file.parent.mkdir(parents=True, exist_ok=True)
                (scratch := self.file.with_suffix(".tmp")).write_text(self.model_dump_json(), encoding="utf-8")
                scratch.replace(self.file)
