"""What a plan says around its tasks, and which tasks are told each part of it.

Prose belongs to the tasks under the nearest heading that has any. Prose under no such heading is for every task.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from swamr.plan.dialects.json_plans import is_json
from swamr.plan.dialects.outline import Outline, Section
from swamr.plan.inline import BOX, plain
from swamr.plan.markdown import Block
from swamr.plan.model import Plan, PlanTask
from swamr.plan.parsed import Problems
from swamr.plan.words import Extension, Words, fold

BUDGET = 16_000
"""The most characters of a plan's prose that one prompt holds."""
_MOST_POINTERS = 30
_HEADING_COST = 30
_ABOUT_ORDER = re.compile(
    r"(?i)\b(?:dependenc|order\b|parallel|sequenc|waves?\b|critical path|implementation strategy|progress|status)"
    r"|依赖|依存|顺序|順序|并行|並列|实施策略|进度|進捗"
)
_CHECKPOINT = re.compile(r"(?i)\W*(?:checkpoint|检查点|チェックポイント)")
_ORDER = "it is about the order or the progress of tasks"
# Documents are named in links and, in a plan's opening, also as `Spec: docs/design.md`.
_LINKED = re.compile(r"\]\(<?([^\s()<>#:]{1,300}\.md)[#>)]")
_MENTIONED = re.compile(r"(?<![\w./:@~-])@?([\w./-]{1,300}\.md)\b")
_TOKEN = re.compile(r"\w+(?:[.-]\w+)*")


@dataclass(frozen=True)
class Passage:
    """The prose directly under one heading. With no text, it only points to its lines."""

    heading: str
    line: int
    last_line: int
    text: str = ""


@dataclass(frozen=True)
class Excerpt:
    """What one task is told. `place` is the headings above it, and `pointers` are what did not fit."""

    place: str
    passages: list[Passage]
    pointers: list[Passage]
    on_order: list[Passage]
    """Pointers to the sections that were left out for being about the order of tasks."""
    references: list[str]
    """The Markdown files that the plan's opening names, or that the task and its prose link to, as they are spelled."""


@dataclass(frozen=True)
class SectionUse:
    """What became of one section. A subsection is listed only if it was used otherwise than its parent."""

    heading: str
    line: int
    last_line: int
    use: Literal["tasks", "context", "left out"]
    tasks: int = 0
    """How many tasks stand directly in it."""
    shared: bool = False
    """Whether its prose goes to every task."""
    reason: str = ""
    """Why it was left out."""


@dataclass(frozen=True)
class _Audience:
    """Who is told a section: the tasks under the heading at `line`, or the task there. Line 0 is every task."""

    line: int = 0
    left_out: str = ""
    in_task: bool = False
    """It is part of a task's own text already."""
    named: frozenset[int] = frozenset()
    """The lines of the tasks that it names, if it is for them in place of those at `line`."""

    @property
    def lines(self) -> Iterable[int]:
        return self.named or [self.line]


class PlanContext:
    """`plan` is what `text` was read as."""

    def __init__(self, text: str, plan: Plan, words: Extension | None = None) -> None:
        self._words = Words(words)
        self._dialect = plan.dialect
        has_prose = plan.dialect != "backlog" and not is_json(text.removeprefix("\ufeff"))
        self._page = Outline(text if has_prose else "", self._words, Problems(""))
        self._tasks = {step.id: step for task in plan.tasks for step in task.steps or [task]}
        self._starts = [block.line for block in self._page.blocks]
        self._bodies = {task.line: task.body for task in self._tasks.values()}
        self._lines = set(self._bodies)
        self._held = Counter(section for line in self._lines for section in self._above(line))
        self._phase = re.compile(rf"({self._words.any_of('phase')}) ?#?(\w+(?:\.\d+)*)")
        self._phases = {key: section for section in self._held if (key := self._phase_in(section))}
        self._phase_words = {word for word, _ in self._phases}
        self._audiences: dict[Section | None, _Audience] = {None: _Audience()}
        self._assign_audiences()
        self._passages: dict[int, list[Passage]] = {}
        self._gather_passages()
        self._on_order = [
            Passage(_title(section), section.block.line, self._last_line(section))
            for section in self._page.sections
            if self._audiences[section].left_out == _ORDER and not self._audiences[section.parent].left_out
        ]
        opening = "".join(passage.text for passage in self._passages.get(0, [])[:1])
        self.references: list[str] = list(dict.fromkeys(_MENTIONED.findall(opening)))
        """The Markdown files that the plan's opening names."""

    def excerpt(self, lines: Sequence[int], budget: int = BUDGET) -> Excerpt:
        """For the task whose steps are at `lines`. The opening and its own prose come first, then goals and rules."""
        chains = [self._above(line) for line in lines]
        owners = dict.fromkeys([*lines, *(section.block.line for chain in chains for section in reversed(chain))])
        own = [passage for owner in owners if owner for passage in self._passages.get(owner, [])]
        shared = self._passages.get(0, [])
        summaries = [passage for passage in shared[1:] if self._words.says("summary", passage.heading)]
        first = dict.fromkeys([*shared[:1], *own, *summaries[:2]])
        rules = self._words.pattern("summary", "rules")
        rest = sorted(
            (each for each in shared if each not in first),
            key=lambda each: (not rules.search(each.heading), _cost(each)),
        )
        passages, pointers, left = [], [], budget
        for passage in [*first, *rest]:
            room = min(left, budget // 2) if passage in first else left
            told = passage if _cost(passage) <= room else _beginning(passage, room) if passage in first else None
            if told:
                passages.append(told)
                left -= _cost(told)
            if told is not passage:
                pointers.append(replace(passage, text=""))
        if len(pointers) > _MOST_POINTERS:
            rest = pointers[_MOST_POINTERS - 1 :]
            span = min(each.line for each in rest), max(each.last_line for each in rest)
            pointers[_MOST_POINTERS - 1 :] = [Passage(f"{len(rest)} more sections", *span)]
        common = [each for each in chains[0] if all(each in chain for chain in chains)] if chains else []
        place = self._path(each for each in common if each.block.line not in self._lines)
        own_text = [text for line in lines for text in self._page.document.lines[line - 1 : line]]
        own_text += [*(self._bodies.get(line, "") for line in lines), *(passage.text for passage in own)]
        references = [*self.references, *_LINKED.findall("\n".join(own_text))]
        passages.sort(key=_first_line)
        pointers.sort(key=_first_line)
        return Excerpt(place, passages, pointers, self._on_order[:_MOST_POINTERS], list(dict.fromkeys(references)))

    def sections(self) -> list[SectionUse]:
        """An account of the whole file."""
        direct = Counter(
            next((each for each in reversed(self._above(line)) if each.block.line not in self._lines), None)
            for line in self._lines
        )
        prose = {passage.line for passages in self._passages.values() for passage in passages}
        found = []
        first = self._page.sections[0].block.line if self._page.sections else len(self._page.document.lines) + 1
        if self._page.blocks and (direct[None] or min(prose, default=first) < first):
            use: Literal["tasks", "context"] = "tasks" if direct[None] else "context"
            found.append(SectionUse("(top of the file)", 1, max(1, first - 1), use, direct[None], shared=True))
        for section in self._page.sections:
            audience, parent = self._audiences[section], section.parent
            same = (
                parent and not self._held[parent] and not self._is_title(parent) and self._audiences[parent] == audience
            )
            if same or (audience.in_task and (self._held[section] or (parent and self._audiences[parent].in_task))):
                continue
            where = _title(section), section.block.line, self._last_line(section)
            if audience.left_out:
                found.append(SectionUse(*where, "left out", reason=audience.left_out))
            elif audience.in_task or direct[section]:
                found.append(SectionUse(*where, "tasks", direct[section], shared=audience == _Audience()))
            elif not self._held[section] or section.block.line in prose:
                found.append(SectionUse(*where, "context", shared=audience == _Audience()))
        return found

    @property
    def shared_size(self) -> int:
        """How much of the budget the prose for every task would take."""
        return sum(map(_cost, self._passages.get(0, [])))

    def _block_at(self, line: int) -> Block | None:
        at = bisect_right(self._starts, line)
        return self._page.blocks[at - 1] if at else None

    def _above(self, line: int) -> list[Section]:
        block = self._block_at(line)
        section = self._page.section_of[block.index] if block else None
        return section.chain() if section else []

    def _last_line(self, section: Section) -> int:
        return self._page.blocks[section.end - 1].last_line

    def _is_title(self, section: Section) -> bool:
        return section is self._page.sections[0] and section.level == 1 and not section.group.word

    def _path(self, sections: Iterable[Section]) -> str:
        return " > ".join(_title(section) for section in sections if not self._is_title(section))

    def _phase_in(self, section: Section) -> tuple[str, str] | None:
        return (section.group.word, fold(section.group.number)) if section.group.word else None

    def _assign_audiences(self) -> None:
        latest: dict[Section | None, Section] = {}
        for section in self._page.sections:
            inherited = self._audiences[section.parent]
            if section.block.line in self._lines:
                audience = _Audience(in_task=True)
            elif self._is_title(section) or self._held[section] == len(self._lines):
                audience = _Audience()
            elif self._held[section]:
                audience = _Audience(section.block.line)
            elif inherited.in_task or inherited.left_out:
                audience = inherited
            else:
                audience = self._named_audience(section, latest.get(section.parent)) or inherited
            self._audiences[section] = audience
            if self._held[section]:
                latest[section.parent] = section

    def _named_audience(self, section: Section, before: Section | None) -> _Audience | None:
        """Who a section with no tasks is for, if its heading says. `before` is the last one beside it with tasks."""
        heading = _title(section)
        text = self._page.document.source(section.block.last_line + 1, self._last_line(section))
        for task in filter(None, map(self._tasks.get, _TOKEN.findall(heading)[:2])):
            if text and text[:200] in task.body:
                return _Audience(in_task=True)
            if _is_coded(task):
                return _Audience(named=frozenset([task.line]))
        if _ABOUT_ORDER.search(heading) and not section.group.word and self._names_several(text):
            return _Audience(left_out=_ORDER)
        if _CHECKPOINT.match(heading) and before:
            return _Audience(before.block.line)
        if self._audiences[section.parent] != _Audience():
            return None
        keys = {self._phase_in(section)} if section.group.word else self._phases.keys() & self._phases_named(heading)
        if len(keys) == 1 and (key := keys.pop()) in self._phases:
            return self._phase_audience(self._phases[key])
        if section.group.word and (listed := self._coded_in(text)) and not self._phases:
            return _Audience(named=frozenset(self._tasks[name].line for name in listed))
        if section.group.word in self._phase_words:
            return _Audience(left_out="it is a phase with no tasks")
        return None

    def _phase_audience(self, phase: Section) -> _Audience:
        return _Audience(0 if self._held[phase] == len(self._lines) else phase.block.line)

    def _phases_named(self, text: str) -> set[tuple[str, str] | None]:
        return {(fold(word), fold(number)) for word, number in self._phase.findall(text)}

    def _names_several(self, text: str) -> bool:
        """Whether it names two of the plan's tasks or phases. A number counts only as `Task 3` or in quotes."""
        numbers = re.findall(rf'(?:{self._words.any_of("task")} ?|")(\d[\d.]*\b)', text)
        named = (self._tasks.keys() & numbers) | self._coded_in(text)
        return len(named) + len(self._phases.keys() & self._phases_named(text)) > 1

    def _coded_in(self, text: str) -> set[str]:
        """The ids in a text, also those at the ends of a range such as `T004-T007`."""
        names = {part for token in _TOKEN.findall(text) for part in (token, *token.split("-"))}
        return {name for name in self._tasks.keys() & names if _is_coded(self._tasks[name])}

    def _gather_passages(self) -> None:
        taken = self._task_lines()
        prose: dict[Section | None, list[str]] = {}
        last_lines: dict[Section | None, int] = {}
        for block in self._page.blocks:
            section = self._page.section_of[block.index]
            if block.parent or (section and section.block is block):
                continue
            numbers = [number for number in range(block.line, block.last_line + 1) if number not in taken]
            lines = [self._page.document.lines[number - 1].rstrip() for number in numbers]
            if any(lines):
                gap = [""] if last_lines.get(section, block.line) < block.line - 1 else []
                prose.setdefault(section, []).extend(gap + lines)
                last_lines[section] = numbers[-1]
        for section, lines in prose.items():
            audience = self._audiences[section]
            if not (audience.in_task or audience.left_out):
                heading = (self._path(section.chain()[-2:]) or _title(section)) if section else ""
                heading += ", which is not work for now" if section and section.purpose == "later" else ""
                text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")
                passage = Passage(heading, section.block.line if section else 1, last_lines[section], text)
                for line in audience.lines:
                    self._passages.setdefault(line, []).append(passage)

    def _task_lines(self) -> set[int]:
        """The lines that tasks were read from, and those of the numbered groups whose text their tasks inherit."""
        blocks = {block for line in self._lines if (block := self._block_at(line)) and line <= block.last_line}
        groups = {task_id.rsplit(".", cut)[0] for task_id in self._tasks for cut in range(1, task_id.count(".") + 1)}
        for block in self._page.blocks:
            box = BOX.match(block.text) if block.kind == "item" else None
            first = _TOKEN.search(block.text, box.end()) if box else None
            if first and first[0] in groups:
                blocks.add(block)
        spans = [(block.line, block.last_line) for block in blocks] if self._dialect != "gsd" else self._elements()
        return {number for first, last in spans for number in range(first, last + 1)}

    def _elements(self) -> list[tuple[int, int]]:
        """Where each `<task>` element starts and ends, which need not be where blocks do."""
        lines, starts = self._page.document.lines, sorted(self._lines)
        return [
            (first, next((at for at in range(first, limit) if "</task>" in lines[at - 1]), limit - 1))
            for first, limit in zip(starts, [*starts[1:], len(lines) + 1], strict=True)
        ]


def _is_coded(task: PlanTask) -> bool:
    """Whether its id, as `T3` is and `3` or `setup` is not, could be nothing else in a sentence."""
    return not task.made_id and bool(re.match(r"[^\W\d].*[\d-]", task.id))


def _title(section: Section) -> str:
    return plain(section.block.text[:200])


def _first_line(passage: Passage) -> int:
    return passage.line


def _cost(passage: Passage) -> int:
    return len(passage.heading) + len(passage.text) + _HEADING_COST


def _beginning(passage: Passage, room: int) -> Passage | None:
    """The whole lines that fit, short of any code fence that they would leave open."""
    text = passage.text[: max(0, room - _cost(replace(passage, text="")) - len("\n…"))]
    text = text.rpartition("\n")[0] or text
    fences = list(re.finditer(r"(?m)^ *(?:```|~~~)", text))
    text = text[: fences[-1].start()] if len(fences) % 2 else text
    return replace(passage, text=f"{text.rstrip()}\n…") if text.strip() else None
