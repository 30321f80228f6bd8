"""What a plan says, whichever dialect it was written in."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from swamr.errors import SwamrError

Order = Literal["auto", "explicit", "phases", "sequential"]
Grain = Literal["task", "section"]


@dataclass(frozen=True)
class Diagnostic:
    severity: Literal["error", "warning", "note"]
    """A warning is a guess that may well be wrong. A note tells what a rule did, and does not fail `--strict`."""
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {'' if self.severity == 'error' else f'{self.severity}: '}{self.message}"


class PlanError(SwamrError):
    """A plan that cannot be used. It carries every problem that was found, warnings too."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__("\n".join(map(str, diagnostics)))
        self.diagnostics = diagnostics


@dataclass
class PlanTask:
    id: str
    description: str
    phase: str
    line: int = 0
    source: str = field(default="", kw_only=True)
    """In a plan that is a folder, the path there of the file that has this line."""
    agent: str | None = None
    status: Literal["pending", "completed", "skipped"] = "pending"
    depends_on: list[str] = field(default_factory=list)
    inferred: dict[str, str] = field(default_factory=dict)
    """The dependencies that the task's own text does not name by id, each with a few words on where it came from."""
    after: dict[str, str] = field(default_factory=dict)
    """The plan's barriers that it waits at, each with a few words on why. Their members are not in `depends_on`."""
    missing: list[str] = field(default_factory=list)
    """Dependencies that it names and the plan does not have. They are not in `depends_on`."""
    body: str = ""
    criteria: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    size: str | None = None
    """One of XS, S, M, L and XL."""
    priority: int | None = None
    """Lower goes first: critical 0, high 1, medium 2, low 3."""
    executor: str | None = None
    model: str | None = None
    run: str | None = None
    verify: list[str] = field(default_factory=list)
    timeout_seconds: float | None = None
    delegation: dict[str, Any] | None = None
    red: bool = field(default=False, kw_only=True)
    """Whether it writes tests ahead of the code, and so may leave the checks failing."""
    red_reason: str = field(default="", kw_only=True)
    held: str = ""
    """Why its tracker would not hand it out, in words that start with "it"."""
    held_until: datetime | None = None
    """When that ends by itself."""
    made_id: bool = False
    """Whether swamr made the id. Then it is the title, not the id, that tells which task this is."""
    steps: list["PlanTask"] = field(default_factory=list)
    """Under the section grain, the tasks that it was made of."""


@dataclass
class PlanPhase:
    id: str
    name: str


@dataclass
class Plan:
    name: str
    dialect: str
    tasks: list[PlanTask]
    phases: list[PlanPhase]
    description: str = ""
    tech_stack: dict[str, str] = field(default_factory=dict)
    order_rule: str = ""
    """The rule that gave the dependencies, in words for `init` to print."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    barriers: dict[str, list[str]] = field(default_factory=dict)
    """Sets of tasks that many others wait for."""
