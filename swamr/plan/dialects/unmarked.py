"""Plans in which nothing marks a task: phases with no checkboxes, a numbered list, plain headings or bullets.

These are tried only when a plan has no task table, no task heading and no checkbox that is work.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePath

from swamr.plan.dialects.headings import Heading, Headings
from swamr.plan.dialects.outline import Outline, Section
from swamr.plan.inline import id_prefix
from swamr.plan.markdown import Block
from swamr.plan.words import fold


@dataclass
class Choice:
    """The headings, or else the list items, that are taken for the tasks."""

    what: str
    headings: list[Heading] = field(default_factory=list)
    items: list[Block] = field(default_factory=list)
    is_clear: bool = True
    """Whether numbers, and a heading or the lack of other text, show that these are the steps of the plan."""

    @property
    def blocks(self) -> list[Block]:
        return self.items or [heading.section.block for heading in self.headings]


class Unmarked:
    def __init__(self, page: Outline, headings: Headings) -> None:
        self.page = page
        self._numbered = {each.section: each for each in headings.all if not id_prefix(each.id)}
        self._unit = re.compile(rf"({page.words.any_of('unit')}) ?#?(\d{{1,3}}|[A-Z])(?: ?[:：.)]| [-–—]) ?(?!\d)(.+)")
        self._sections = [section for section in page.sections if self._may_be_work(section)]
        self._children: dict[Section | None, list[Section]] = {}
        for section in self._sections:
            self._children.setdefault(section.parent, []).append(section)

    def _may_be_work(self, section: Section) -> bool:
        """`Feature 3: Progress bar` is work whatever its name says, unless the heading above it says otherwise."""
        judged = section.parent if self._unit.match(section.group.name) else section
        return section is not self.page.title_section and not (judged and (judged.purpose or judged.is_non_task))

    def phases(self) -> list[Heading]:
        """The series of headings such as `Phase 2` or `Feature 2` that holds the most text."""
        runs: dict[tuple[str, Section | None], list[Heading]] = {}
        for section in self._sections:
            group, unit = section.group, self._unit.match(section.group.name)
            if group.word and not any(above.group.word == group.word for above in section.chain()[:-1]):
                runs.setdefault((group.word, section.parent), []).append(
                    Heading(section, group.number, group.name, "phase")
                )
            elif unit:
                runs.setdefault((fold(unit[1]), section.parent), []).append(Heading(section, unit[2], unit[3], "unit"))
        # A series may go on under another heading. Where its numbers come again, that is a schedule or a summary.
        series: dict[str, list[Heading]] = {}
        taken: set[tuple[str, str]] = set()
        for (word, _), run in sorted(runs.items(), key=lambda entry: -_size(entry[1])):
            if taken.isdisjoint(numbers := [(word, heading.id) for heading in run]):
                taken.update(numbers)
                series.setdefault(word, []).extend(run)
        longest = max((run for run in series.values() if len(run) > 1), key=_size, default=[])
        return sorted(longest, key=lambda heading: heading.section.block.index)

    def of_work(self) -> Choice | None:
        """Phases; else what a heading such as `Steps` or `Implementation` holds; else the numbering of the page."""
        if phases := self.phases():
            parts = phases[0].kind == "phase" and self._parts([heading.section for heading in phases])
            return parts or Choice("headings", phases)
        words = self.page.words

        def rank(section: Section) -> tuple[bool, bool, int]:
            name = section.group.name
            is_list = words.pattern("task_list").search(name) or re.search(r"(?i)\b(?:order|sequence)\b", name)
            return bool(words.pattern("recap").search(name)), not is_list, section.block.index - section.end

        for section in sorted((s for s in self._sections if words.pattern("work").search(s.group.name)), key=rank):
            inside = (self.page.section_of[at] for at in range(section.block.index + 1, section.end))
            found = self._by_number(list(dict.fromkeys(s for s in inside if s and s is not section)))
            if found := found or self._in_work_section(section):
                return found
        opening = [
            b
            for b in self._items(None, numbered=True)
            if self.page.section_of[b.index] in (None, self.page.title_section)
        ]
        is_alone = sum(block.kind == "paragraph" and not block.parent for block in self.page.blocks) <= 1
        listed = Choice("numbered items", items=opening, is_clear=is_alone) if len(opening) > 1 else None
        return self._by_number(self._sections) or listed

    def of_to_do_list(self) -> Choice | None:
        """In a file that calls itself a to-do list or a roadmap, the plain headings, or else the bullets."""
        title = self.page.title_section
        if not self.page.words.pattern("to_do").search(
            f"{title.group.name if title else ''} {PurePath(self.page.problems.file).stem}"
        ):
            return None
        tops = [s for s in self._children.get(title, []) if not self.page.describes(s)]
        described = [leaf for top in tops for leaf in self._children.get(top, [top] if self._has_prose(top) else [])]
        items = [item for item in self._items(None) if not self.page.describes(self.page.section_of[item.index])]
        inside = {at for section in described for at in range(section.block.index, section.end)}
        if len(described) > 1 and 2 * sum(item.index in inside for item in items) >= len(items):
            return self._plain([leaf for top in tops for leaf in self._children.get(top, [top])])
        return Choice("list items", items=items, is_clear=False) if items else None

    def report(self, choice: Choice) -> None:
        """Warn of the choice, unless it is the only numbering that the plan has."""
        chosen = set(choice.blocks)
        sections = {self.page.section_of[block.index] for block in chosen}
        holders = {above for section in sections if section for above in section.chain()}
        rivals = [
            s.block for s in self._sections if (s.group.number or self._unit.match(s.group.name)) and s not in holders
        ]
        parents = {heading.section.parent for heading in choice.headings}
        rivals += [s.block for s in self.page.sections if s.parent in parents and s.group.number and s not in holders]
        rivals += [item for item in self._items(None, numbered=True) if item not in chosen]
        if rivals or not choice.is_clear:
            first, last = choice.blocks[0].line, choice.blocks[-1].line
            others = f", and not the numbering on line {min(block.line for block in rivals)}" if rivals else ""
            self.page.problems.warn(
                first,
                f"nothing marks the tasks, so swamr took the {choice.what} on lines {first} to {last} "
                f"({len(chosen)} in all){others}; if that is wrong, give each task a checkbox",
            )

    def _in_work_section(self, section: Section) -> Choice | None:
        children = [child for child in self._children.get(section, []) if not self.page.describes(child)]
        own = [item for item in self._items(section) if self.page.section_of[item.index] is section]
        if len(numbered := [item for item in own if item.info]) > 1:
            return Choice("numbered items", items=numbered)
        if len(children) > 1:
            return self._parts(children) or self._plain(children)
        is_list = self.page.words.says("task_list", section.group.name)
        return Choice("list items", items=own, is_clear=False) if own and is_list else None

    def _by_number(self, sections: list[Section]) -> Choice | None:
        """Numbered headings, unless they are the chapters of a document, as `1. Overview` shows."""
        found = [self._numbered[section] for section in sections if section in self._numbered]
        outer = {heading.section for heading in found}
        chapters = {h.section.parent for h in found if self.page.describes(h.section)}
        found = [h for h in found if not any(s.parent in chapters and s in outer for s in h.section.chain())]
        # `2` over `2.1` is a group, and a count that starts afresh under it is its steps.
        groups = {h.section.parent for h in found if "." in h.id}
        found = [h for h in found if h.section not in groups and (h.section.parent not in outer or "." in h.id)]
        return Choice("numbered headings", found) if len(found) > 1 else None

    def _parts(self, sections: list[Section]) -> Choice | None:
        """What these sections are divided into, if all are divided alike: by headings, or by a numbered list."""
        children = [[c for c in self._children.get(section, []) if not self.page.describes(c)] for section in sections]
        names = Counter(fold(child.group.name) for run in children for child in run)
        if all(children) and max(names.values()) == 1:
            return self._plain([child for run in children for child in run])
        lists = [self.page.steps(section) for section in sections]
        return Choice("numbered items", items=[item for run in lists for item in run]) if all(lists) else None

    def _plain(self, sections: list[Section]) -> Choice:
        headings = [self._numbered.get(s) or Heading(s, "", s.block.text, "plain") for s in sections]
        return Choice("headings", headings, is_clear=all(heading.id for heading in headings))

    def _items(self, section: Section | None, *, numbered: bool = False) -> list[Block]:
        blocks = self.page.blocks[section.block.index : section.end] if section else self.page.blocks
        return [block for block in blocks if self.page.may_be_work(block) and (block.info or not numbered)]

    def _has_prose(self, section: Section) -> bool:
        return any(
            b.kind == "paragraph" and not b.parent for b in self.page.blocks[section.block.index + 1 : section.end]
        )


def _size(headings: list[Heading]) -> int:
    return sum(heading.section.end - heading.section.block.index for heading in headings)
