"""Plans in which each task is a heading, such as `### Task 3: Parser` or `### T003 - Parser`, over its fields."""

import re
from collections import Counter
from dataclasses import dataclass

from swamr.plan import inline
from swamr.plan.dialects.fields import find_fields, read_fields, read_title
from swamr.plan.dialects.outline import Outline, Section
from swamr.plan.inline import BOX, MARKS, id_prefix
from swamr.plan.markdown import Block
from swamr.plan.parsed import Mark, ParsedTask

_TASK_FIELDS = {"depends_on", "status", "agent", "size", "criteria", "files", "verify", "run"}
_TASK_PREFIXES = {"t", "task", "us", "story"}


@dataclass
class Heading:
    section: Section
    id: str
    title: str
    kind: str
    """`task` or `step` after such a word, else `id`. In an unmarked plan: `phase`, `unit`, `plain`."""
    set_off: bool = True


class Headings:
    def __init__(self, page: Outline) -> None:
        self.page = page
        task, step = page.words.any_of("task"), page.words.any_of("step")
        self._word = re.compile(rf"(?:\d{{1,3}}\. )?(?:(?P<task>{task})|(?i:user )?{step})(?: #?|#|(?=\d))")
        self.all = [found for section in page.sections if (found := self._parse(section))]

    def _parse(self, section: Section) -> Heading | None:
        if section.group.word or section.is_track:
            return None
        text = re.sub(rf"^[{MARKS}\s-]*+(?:\[[^\[\]\d]{{1,12}}\](?!\() ?)?", "", section.block.text)
        bare = text.lstrip("*_~[")
        if word := self._word.match(bare):
            rest, kind = bare[word.end() :], "task" if word["task"] else "step"
            if letter := re.match(r"([A-Z])(?:[:：.)]| [-–—]|$)(?!\w)", rest):
                return Heading(section, letter[1], rest[letter.end() :], kind)
            found = inline.leading_id(rest)
            is_id = found and (re.search(r"\d", found.id) or found.set_off) and not re.match(r"[-–&] ?\d", found.rest)
            return Heading(section, found.id, found.rest, kind, found.set_off) if found and is_id else None
        found = inline.leading_id(text)
        if found and (re.search(r"\d", found.id) or (found.set_off and found.id[:2].isupper())):
            return Heading(section, found.id, found.rest, "id")
        return None

    def tasks(self, *, has_boxes: bool) -> list[Heading]:
        """The headings that are tasks. `Task 3` always is; a bare id or number needs more to show for it."""
        series: dict[tuple[str, str, int], list[Heading]] = {}
        for heading in self.all:
            numbered = heading.kind == "id" and not id_prefix(heading.id)
            series.setdefault((heading.kind, id_prefix(heading.id), heading.section.level * numbered), []).append(
                heading
            )
        named = [heading for heading in self.all if heading.kind == "task"]
        id_prefixes = {id_prefix(heading.id) for heading in named} - {""}
        if len(named) > 1 or (named and named[0].section.level > 1):
            found = named + [
                heading for heading in self.all if heading.kind == "id" and id_prefix(heading.id) in id_prefixes
            ]
        else:
            found = [
                heading for members in series.values() if self._are_tasks(members, has_boxes) for heading in members
            ]
        return self._leaves(sorted(found, key=lambda heading: heading.section.block.index))

    def _are_tasks(self, members: list[Heading], has_boxes: bool) -> bool:
        first = members[0]
        members = [heading for heading in members if not _in_non_task_section(heading)]
        if not members or (first.section.level == 1 and len(members) == 1):
            return False
        if first.kind == "id" and id_prefix(first.id) in _TASK_PREFIXES:
            return True
        if has_boxes and re.fullmatch(r"[PM]\d", first.id):
            return False
        if 2 * sum(bool(self.fields(heading) & _TASK_FIELDS) for heading in members) >= len(members):
            return True
        in_phase = all(any(above.group.word for above in heading.section.chain()) for heading in members)
        return not has_boxes and (
            in_phase or (len(members) > 1 and (first.kind == "step" or bool(id_prefix(first.id))))
        )

    def fields(self, heading: Heading) -> set[str]:
        blocks = self.page.blocks[heading.section.block.index + 1 : heading.section.end]
        own = [block for block in blocks if block.level or self.page.section_of[block.index] is heading.section]
        return {found.meaning for found in find_fields(self.page, own)[0]}

    def _leaves(self, headings: list[Heading]) -> list[Heading]:
        """Drop groups (`Task 2` over `Task 2.1`), the steps inside a task, and repeats such as `Task 2 notes`."""
        by_section = {heading.section: heading for heading in headings}
        dropped: set[Section] = set()
        first: dict[str, Heading] = {}
        series = Counter(id_prefix(heading.id) for heading in headings if heading.kind == "id")
        steps = Counter(heading.section.parent for heading in headings if heading.kind == "step")
        for heading in headings:
            above = next((by_section[s] for s in heading.section.chain()[-2::-1] if s in by_section), None)
            # `v2: Offline mode`, with no `v3` beside it, names the plan that its steps make up.
            is_lone = above and above.kind == "id" and series[id_prefix(above.id)] == 1 < steps[above.section]
            if above and (is_lone or (above.section.level == 1 and above is headings[0])):
                dropped.add(above.section)
            elif above:
                is_step = heading.kind == "step" or (heading.kind == "id" and heading.id.isdigit())
                is_step |= heading.id == above.id
                dropped.add(heading.section if is_step else above.section)
            earlier = first.setdefault(heading.id, heading)
            if earlier is not heading and (_in_non_task_section(heading) or (earlier.set_off and not heading.set_off)):
                dropped.add(heading.section)
        return [heading for heading in headings if heading.section not in dropped]

    def read(self, headings: list[Heading]) -> list[ParsedTask]:
        groups = {heading.section: heading.id for heading in self.all}
        parsed_tasks = []
        for heading in headings:
            parsed = self.page.parsed(heading.id, heading.section.block.line, heading.section.parent)
            parsed.parents = [groups[above] for above in heading.section.chain()[:-1] if above in groups]
            parsed.stands_for = heading.section.group if heading.kind == "phase" else None
            box = BOX.match(heading.title)
            read_title(self.page, parsed, self.page.statuses.split(heading.title[box.end() if box else 0 :])[0])
            self.add_details(parsed, heading)
            parsed_tasks.append(parsed)
        return parsed_tasks

    def add_details(self, parsed: ParsedTask, heading: Heading) -> None:
        """Give a task the text, the fields and the status that a heading has for it."""
        page, section = self.page, heading.section
        blocks = page.blocks[section.block.index + 1 : section.end]
        last = page.blocks[section.end].line - 1 if section.end < len(page.blocks) else len(page.document.lines)
        body = page.document.source(section.block.last_line + 1, last)
        parsed.task.body = "\n\n".join(filter(None, [parsed.task.body, body]))
        had_mark = bool(parsed.marks)
        read_fields(page, parsed, blocks)
        if not had_mark:
            self._read_status(parsed, heading, blocks)
            page.report_ending(parsed, section.block.text)

    def _read_status(self, parsed: ParsedTask, found: Heading, blocks: list[Block]) -> None:
        """The heading's own mark, else a Status field, else whether every box under it is ticked."""
        statuses, task, heading = self.page.statuses, parsed.task, found.section.block
        boxes = [(block, box) for block in blocks if block.kind == "item" and (box := BOX.match(block.text))]
        tag = re.match(r"\[([^\[\]\d]{1,12})\]", heading.text.removeprefix("- ")) or BOX.match(found.title)
        shown = (tag and statuses.read(tag[0])) or statuses.split(heading.text)[1]
        if tag and BOX.match(tag[0]):
            parsed.marks.append(Mark("box", heading.line))
        elif not parsed.marks:
            parsed.marks += [Mark("box", block.line) for block, _ in boxes]
            if boxes and all(statuses.of_box(box[1]) == "completed" for _, box in boxes):
                task.status = "completed"
        if task.status == "pending":
            task.status = shown or (
                "skipped"
                if inline.is_struck(heading.text) or inline.is_struck(heading.text.partition(": ")[2])
                else "pending"
            )


def _in_non_task_section(heading: Heading) -> bool:
    return heading.section.parent is not None and heading.section.parent.is_non_task
