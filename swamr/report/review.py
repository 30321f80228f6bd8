"""What has landed, with the work that most deserves a person's look first. No I/O."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Protocol

from pydantic import BaseModel, computed_field

from swamr.pipeline.state import Check, Flag, State, Task
from swamr.wording import cost_so_far, counted

_CHECKS: dict[Check, str] = {
    "qa": "QA commands",
    "verify": "its Verify",
    "reviewer": "the reviewer",
    "person": "your approval",
    "integration": "integration tests",
}
# Points of risk. A change gains one for each 100 lines, and one for each failed attempt, up to these limits.
_GRAVE, _UNCHECKED, _FLAG, _MOST_FOR_SIZE, _MOST_FOR_FAILURES = 20, 10, 4, 6, 3


class Counted(Protocol):
    @property
    def added(self) -> int: ...
    @property
    def removed(self) -> int: ...
    @property
    def generated(self) -> bool: ...


class Size(BaseModel):
    files: int = 0
    added: int = 0
    removed: int = 0
    generated_lines: int = 0
    """They are not among the added and the removed."""

    def add(self, files: Iterable[Counted]) -> "Size":
        for file in files:
            self.files += 1
            if file.generated:
                self.generated_lines += file.added + file.removed
            else:
                self.added, self.removed = self.added + file.added, self.removed + file.removed
        return self

    def __str__(self) -> str:
        generated = f", and {counted(self.generated_lines, 'generated line')}" * bool(self.generated_lines)
        return f"{counted(self.files, 'file')}, +{self.added:,} −{self.removed:,}{generated}"


class Landed(BaseModel):
    id: str
    description: str
    summary: str | None
    commit: str | None
    completed_at: datetime | None
    size: Size | None
    """None without the repository, and for work that swamr did not land itself."""
    change: str
    checks: str
    flags: list[Flag]
    failed_attempts: int
    forced: bool
    revised: bool
    cost: str | None
    risk: float

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cautions(self) -> list[str]:
        """The reasons for its risk, apart from its size."""
        found = ["was completed with --force"] * self.forced + [str(flag) for flag in self.flags]
        found += [f"had {counted(self.failed_attempts, 'failed attempt')}"] * bool(self.failed_attempts)
        return found + ["was revised after a review"] * self.revised


def landed(state: State, sizes: Mapping[str, Size]) -> list[Landed]:
    """Tasks that were done beforehand are left out. So are delegated ones, whose work is in their parent's commit."""
    done = (task for task in state.in_order() if task.status == "completed" and not task.parent)
    found = (_landed(task, sizes.get(task.id)) for task in done if task.commit or _has_passed(task))
    return sorted(found, key=lambda each: -each.risk)


def _has_passed(task: Task) -> bool:
    return bool(task.history) and task.history[-1].outcome == "passed"


def _landed(task: Task, size: Size | None) -> Landed:
    last = task.last_attempt
    checks, forced = last.checks if last else None, bool(last and last.forced)
    failures = sum(attempt.outcome == "failed" for attempt in task.history)
    flags = [flag for flag in task.flags if flag.kind != "unchecked"]
    unchecked = not checks if checks is not None else len(flags) < len(task.flags)
    risk = _GRAVE * (forced + sum(flag.holds or flag.kind == "state_edited" for flag in flags))
    risk += _UNCHECKED * unchecked + _FLAG * len(flags) + min(failures, _MOST_FOR_FAILURES)
    lines = size.added + size.removed if size else len(task.output_files)
    passed = f"passed {', '.join(_CHECKS[check] for check in checks)}" if checks else "its checks were not recorded"
    return Landed(
        **{name: getattr(task, name) for name in ("id", "description", "summary", "commit", "completed_at")},
        size=size,
        change=str(size) if size else counted(len(task.output_files), "file") if task.output_files else "",
        checks="nothing checked it" if unchecked else passed,
        flags=flags,
        failed_attempts=failures,
        forced=forced,
        revised=bool(task.reviewed),
        cost=cost_so_far(task.cost_usd, task.unpriced),
        risk=round(risk + min(lines / 100, _MOST_FOR_SIZE), 2),
    )
