"""What a dialect's reader hands on: tasks whose ids may still repeat, and whose dependencies are still words."""

from dataclasses import dataclass, field
from typing import Literal

from swamr.plan.model import Diagnostic, PlanTask


@dataclass(eq=False)
class Group:
    """A heading, a parent or a value that gathers tasks. Two groups of one name are still two groups."""

    name: str
    word: str = ""
    """The `phase` of `Phase 2`, folded."""
    number: str = ""

    @property
    def key(self) -> tuple[str, str]:
        """What all mentions of one phase share."""
        return self.word, self.number


@dataclass(frozen=True)
class DependencyText:
    """Words that name other tasks.

    An `id` is one id, exactly. A `cell` should hold ids, so a word that is none is missing. A `field` may also
    hold packages or outside work. A `phrase` was met in a sentence, and may be about anything. A `remark` stands
    in brackets beside one of those, and counts only if it starts with a task.
    """

    text: str
    line: int
    kind: Literal["id", "cell", "field", "phrase", "remark"]

    @property
    def is_casual(self) -> bool:
        return self.kind in ("phrase", "remark")


@dataclass(frozen=True)
class Mark:
    """A place in the file that shows whether a task is done."""

    kind: Literal["box", "cell", "field", "json", "yaml"]
    line: int
    column: int = 0
    """For a cell, which one; for JSON, where the value starts in the text; for YAML, where in its line."""
    text: str = ""
    """What it says now."""
    done: str = ""
    """For JSON and YAML, the value that means done."""


@dataclass(eq=False)
class ParsedTask:
    task: PlanTask
    phase: Group
    section: Group | None = None
    """The nearest heading, under which numbering may restart."""
    track: str = ""
    parallel: bool = False
    red: bool | None = field(default=None, kw_only=True)
    """What its Red field says, if it has one."""
    needs: list[DependencyText] = field(default_factory=list)
    blocks: list[DependencyText] = field(default_factory=list)
    inherited: list[DependencyText] = field(default_factory=list)
    """What the groups that hold it depend on."""
    parents: list[str] = field(default_factory=list)
    """The ids of the groups that hold it. To depend on one is to depend on all that it holds."""
    children: list[str] = field(default_factory=list)
    implied: dict[str, str] = field(default_factory=dict)
    """Ids that its tracker makes it wait for, though it does not depend on them itself, each with the reason."""
    alias: str = ""
    """What the plan calls it, where that is not its id: a list number, a number that restarts, or an ID field."""
    marks: list[Mark] = field(default_factory=list)
    stands_for: Group | None = None
    """The phase that it is, in a plan whose phases are its tasks."""


@dataclass
class OrderHint:
    """An order that is drawn apart from the tasks. Each task in `after` waits for each one in `before`."""

    source: str
    line: int
    links: list[tuple[list[str], list[str]]]
    """Pairs of `before` and `after`, as the hint spells the ids."""


@dataclass
class Reading:
    dialect: str
    parsed_tasks: list[ParsedTask]
    rule: Literal["stated", "speckit", "document"]
    name: str = ""
    description: str = ""
    tech_stack: dict[str, str] = field(default_factory=dict)
    order_hints: list[OrderHint] = field(default_factory=list)
    barriers: dict[str, list[str]] = field(default_factory=dict)
    """Filled in when the tasks are linked."""
    done_mark: str = ""
    """The emoji that the plan's legend gives for done."""
    seen: str = ""
    """With no tasks, what the file holds instead."""


@dataclass
class Problems:
    file: str
    found: list[Diagnostic] = field(default_factory=list)
    _said: set[str] = field(default_factory=set)

    def error(self, line: int, message: str) -> None:
        self.found.append(Diagnostic("error", self.file, line, message))

    def warn(self, line: int, message: str) -> None:
        self.found.append(Diagnostic("warning", self.file, line, message))

    def note(self, line: int, message: str) -> None:
        self.found.append(Diagnostic("note", self.file, line, message))

    def note_once(self, line: int, message: str) -> None:
        """Note a rule only at the first place where it applies."""
        if message not in self._said:
            self._said.add(message)
            self.note(line, message)

    @property
    def fatal(self) -> bool:
        return any(problem.severity == "error" for problem in self.found)
