"""What an executor is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from swamr.agents.steering import Steering
from swamr.processes import Control

Category = Literal[
    "rate_limited",
    "permission_denied",
    "timeout",
    "context_overflow",
    "mutation_failed",
    "syntax_error",
    "runtime_error",
    "unknown",
]


@dataclass(frozen=True)
class Job:
    """One call of an executor. `prompt_file` already holds `prompt`, and `agent_dir` exists."""

    task_id: str
    prompt: str
    prompt_file: Path
    worktree: Path
    task_dir: Path
    agent_dir: Path
    log: Path
    branch: str = ""
    env: dict[str, str] = field(default_factory=dict)
    """Variables beyond the placeholders' own, such as SWAMR_ATTEMPT, SWAMR_AS and SWAMR_DIR."""
    model: str | None = None
    session: str | None = None
    """The session of this executor's last attempt at the task, to resume where the program can."""
    timeout_seconds: float | None = None
    """The task's own limit, which overrides the executor's."""
    trust: bool = False
    control: Control = field(default_factory=Control)
    on_progress: Callable[["Reply"], None] = lambda so_far: None
    """Told the call's session, tokens and cost so far, whenever the program reports one of them."""
    steering: Steering = field(default_factory=Steering)


class Failure(BaseModel):
    category: Category
    message: str
    fault: Literal["work", "provider", "setup"] = "work"
    """Only `work` counts towards `max_attempts`. `setup` is a program that is missing or cannot start."""
    cut_off: bool = False
    """The program did not exit by itself: it timed out, was killed, or dropped its connection."""
    retry_at: datetime | None = None
    """When the provider says that its limit resets."""
    words: str = ""
    """What the program itself said of it, by which one failure is known to be like another."""
    repeated: bool = False
    """It is the executor's, because several tasks failed in this way before any work was done."""


class Reply(BaseModel):
    """How the program ended. Whether the task is done is for the diff and QA to say. Unknown usage is None."""

    failure: Failure | None = None
    cancelled: bool = False
    summary: str = ""
    session: str | None = None
    tokens: int | None = None
    cost_usd: float | None = None
    if_no_work: Failure | None = Field(None, exclude=True)
    """What `failure` is, going by a command's stderr, provided that the command turns out to have changed nothing."""
    review: "Reply | None" = None
    """The reviewer's own reply, if one was asked. Its usage is counted in this one's."""
