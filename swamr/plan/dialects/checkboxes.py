"""Plans made of checkboxes: Spec Kit, Kiro, OpenSpec and plain checklists."""

import re
from collections import Counter
from dataclasses import replace

from swamr.plan import inline
from swamr.plan.dialects.fields import read_fields, read_title, split_title
from swamr.plan.dialects.outline import Outline, Section
from swamr.plan.dialects.purposes import Box, Purposes
from swamr.plan.inline import BOX, MARKS, LeadingId, id_prefix
from swamr.plan.markdown import Block
from swamr.plan.parsed import Group, Mark, ParsedTask

_T_NUMBER = re.compile(r"T-?\d", re.IGNORECASE)
# An ExecPlan notes when each step was ticked: `(2026-03-01 14:05Z) Add the parser`.
_TIMESTAMP = re.compile(
    r"\A(?:\(\d{4}-\d\d-\d\d[^()\n]{0,30}\)|\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:+]{0,9}(?:Z| UTC)?\]?)"
    r"(?::| [-–—])? +(?=\S)"
)
_BEFORE_ID = re.compile(rf"(?:[{MARKS}\s]|\[(?:[A-Za-z]{{1,12}}|US\d{{1,3}})\](?!\()|\(P\)|\\?\*\s){{0,12}}+")


class Checkboxes:
    """The checkboxes of a page: which dialect they make, and which of them are tasks."""

    def __init__(self, page: Outline) -> None:
        self.page = page
        self._word = re.compile(rf"[*_~]{{0,4}}{page.words.any_of('task')}(?: #?|#|(?=\d))(?=\S{{0,12}}\d)")
        self.all = self._gather()
        self._groups: dict[Box, list[Box]] = {}
        self.details: set[Section] = set()
        """The headings that add to a task which is written elsewhere."""
        self.purposes = Purposes(page, self.all)
        self.dialect, self.tasks = self._classify()

    def is_group(self, box: Box) -> bool:
        return box in self._groups

    def _gather(self) -> list[Box]:
        boxes = []
        holder: dict[Block | None, Box | None] = {None: None}
        for block in self.page.blocks:
            if block.kind != "item":
                continue
            holder[block] = holder[block.parent]
            if (found := BOX.match(block.text)) and block.text[found.end() :]:
                text, lines = split_title(self.page, _TIMESTAMP.sub("", block.text[found.end() :]))
                holder[block] = box = Box(block, found[1], text, lines, self._leading_id(text), holder[block.parent])
                boxes.append(box)
        return boxes

    def _leading_id(self, text: str) -> LeadingId | None:
        before = _BEFORE_ID.match(text)
        tags, text = (before[0], text[before.end() :]) if before else ("", text)
        word = self._word.match(text)
        found = inline.leading_id(text[word.end() :] if word else text)
        if not found:
            return None
        return LeadingId(
            found.id,
            "".join(f"{tag} " for tag in re.findall(r"[\[(]\w+[\])]", tags)) + found.rest,
            found.set_off or bool(word),
        )

    def _classify(self) -> tuple[str, list[Box]]:
        top = [box for box in self.all if box.parent is None]
        coded = self._first_mentions([box for box in self.all if _T_NUMBER.match(box.id)])
        numbered = self._first_mentions(self._numbered())
        listed = [box for box in top if not (self._in_non_task_section(box) or self.purposes.of(box))]
        is_spec_kit = any(re.match(r"(?i)T\d{3}", box.id) or "[P]" in box.text for box in coded)
        if is_spec_kit and (len(coded) > 1 or len(listed) <= 1) and len(coded) >= len(numbered):
            return "speckit", coded
        outer = [box for box in numbered if box.parent is None and not self.purposes.home]
        are_usual = len(numbered) >= len(set(listed) - set(outer)) and (len(outer) > 1 or len(listed) <= 1)
        if outer and (are_usual or all(map(self._continues_heading, outer))):
            leaves = self._leaves(numbered)
            return "kiro" if any(box.id.isdigit() for box in outer) else "openspec", leaves
        self._drop_false_ids(top)
        return "checklist", self.purposes.work(self._first_mentions(top))

    def take_all(self) -> None:
        """Where a plan has nothing else, even criteria and ideas are its tasks."""
        self.tasks = self._first_mentions(
            [box for box in self.all if not box.parent and self.purposes.of(box) != "legend"]
        )
        if self.tasks:
            self.page.problems.warn(
                self.tasks[0].block.line,
                "these checkboxes look like criteria or ideas, but the plan has no other tasks, so they are read as "
                "tasks; if they are, put them under a heading such as Tasks",
            )

    def take_items(self, items: list[Block]) -> None:
        """Make list items the tasks. Their numbers are their ids, unless one comes twice."""
        self.tasks = [self._item(block) for block in items]
        if len({block.info for block in items} - {""}) == len(items):
            for box in self.tasks:
                box.leading_id = LeadingId(box.block.info, box.text, set_off=True)

    def _item(self, block: Block) -> Box:
        box = BOX.match(block.text)
        text, lines = split_title(self.page, block.text[box.end() if box else 0 :])
        return Box(block, box[1] if box else None, text, lines, None, None)

    def complete_phases(self) -> None:
        """Where some phases have checkboxes and others only a numbered list, that list is tasks too."""
        page = self.page
        held = page.holders({box.block.line for box in self.tasks})
        keys = {section.group.key for section in held}
        kinds = {section.group.word for section in held} - {""}
        added: dict[Block, None] = {}
        for key, section in self.purposes.phases.items():
            if key[0] in kinds and key not in keys and (steps := page.steps(section)):
                added |= dict.fromkeys(steps)
                page.problems.warn(
                    section.block.line,
                    "this phase has no checkboxes, so its numbered items are read as tasks; give each task a checkbox",
                )
        self.tasks = sorted([*self.tasks, *map(self._item, added)], key=lambda box: box.block.index)

    def _numbered(self) -> list[Box]:
        """A number with nothing to set it off, as in `404 page`, is an id only as part of a count."""
        boxes = [box for box in self.all if box.leading_id and box.id[0].isdecimal()]
        firsts = {box.id.partition(".")[0] for box in boxes if "." in box.id}
        for box in boxes:
            is_bare = box.leading_id and box.id.isdecimal() and not box.leading_id.set_off
            if is_bare and box.id not in firsts and (box.parent or str(int(box.id) - 1) not in firsts):
                box.leading_id = None
            elif box.leading_id and box.id.isdecimal() and box.parent and box.parent.id[:1].isdecimal():
                box.leading_id = replace(
                    box.leading_id, id=f"{box.parent.id}.{box.id}"
                )  # a count that restarts under a parent
            else:
                firsts.add(box.id.partition(".")[0])
        return [box for box in boxes if box.leading_id]

    def _continues_heading(self, box: Box) -> bool:
        """Whether it is numbered as 2.1 is under `2. Parser`."""
        section = self.page.section_of[box.block.index]
        return section is not None and box.id.startswith(f"{section.group.number}.")

    def _in_non_task_section(self, box: Box) -> bool:
        section = self.page.section_of[box.block.index]
        return section is not None and section.is_non_task

    def _in_phase(self, box: Box) -> bool:
        section = self.page.section_of[box.block.index]
        return section is not None and any(above.group.word for above in section.chain() if above.level > 1)

    def _first_mentions(self, boxes: list[Box]) -> list[Box]:
        """Leave out the boxes that only point back at tasks: `T001-T004 pass`, or an id again in a summary."""
        ids = {box.id for box in boxes}
        main = {box.id for box in boxes if box.id and not self._in_non_task_section(box)}
        phased = {_opening(box) for box in boxes if box.id and self._in_phase(box)}
        return [
            box
            for box in boxes
            if not (box.id in main and self._in_non_task_section(box))
            and not (_opening(box) in phased and not self._in_phase(box))
            and not ((span := re.fullmatch(r"(T\d+)-T?\d{3}", box.id)) and span[1] in ids)
        ]

    def _drop_false_ids(self, boxes: list[Box]) -> None:
        """`S3 upload` and `P1: crash` start with something like an id. A real one is set off or has siblings."""
        ids = Counter(box.id for box in boxes if box.id)
        series = Counter(id_prefix(task_id) for task_id in ids)
        is_usual = 2 * sum(bool(re.search(r"\d", box.id)) for box in boxes) > len(boxes)
        priorities = any(count > 1 for task_id, count in ids.items() if re.fullmatch(r"P\d", task_id))
        for box in boxes:
            if not box.leading_id:
                continue
            has_digit, has_siblings = bool(re.search(r"\d", box.id)), series[id_prefix(box.id)] > 1
            is_code = bool(re.fullmatch(r"[A-Z]{1,8}(?:-[A-Z]{1,8})*[-.]?\d[\w.-]*", box.id))
            if box.leading_id.set_off:
                is_file = bool(re.search(r"\.[a-z]{2,5}$|_", box.id))
                real = (
                    is_code
                    or (has_digit and is_usual)
                    or (has_siblings and not is_file and 2 * series[id_prefix(box.id)] > len(boxes))
                )
            else:
                real = has_digit and has_siblings and (is_usual or (is_code and "-" in box.id))
            if not real or (priorities and re.fullmatch(r"P\d", box.id)):
                box.leading_id = None

    def _leaves(self, boxes: list[Box]) -> list[Box]:
        """Find each box's groups, by indent or by number, and return the boxes that are no one's group."""
        latest: dict[str, Box] = {}
        for box in boxes:
            parts = box.id.split(".")
            prefixes = (".".join(parts[:size]) for size in range(len(parts) - 1, 0, -1))
            by_number = next((latest[prefix] for prefix in prefixes if prefix in latest), None)
            parent = box.parent if box.parent in self._groups else by_number
            self._groups[box] = [*self._groups[parent], parent] if parent else []
            latest[box.id] = box
        parents = {groups[-1] for groups in self._groups.values() if groups}
        return [box for box in boxes if box not in parents]

    def read(self) -> list[ParsedTask]:
        phases: dict[Box, Group] = {}
        shared: dict[Box, ParsedTask] = {}
        has_groups = any(self._groups.values())
        tasks = {box.block for box in self.tasks} | {box.block for box in self._groups}
        parsed_tasks = []
        for box in self.tasks:
            parsed = self._read_box(box, tasks)
            groups = self._groups.get(box, [])
            for group in reversed(groups):
                _inherit(parsed, shared.get(group) or shared.setdefault(group, self._read_box(group, tasks)))
            top = groups[0] if groups else box
            is_top = top.id.isdigit() or self.dialect == "kiro"
            if has_groups and is_top and not (parsed.phase.word or parsed.phase.number or parsed.track):
                name = inline.unmarked((shared[top] if groups else parsed).task.description)
                parsed.phase = phases.setdefault(top, Group(name, number=top.id))
            parsed_tasks.append(parsed)
        return parsed_tasks

    def _read_box(self, box: Box, tasks: set[Block]) -> ParsedTask:
        page, block = self.page, box.block
        parsed = page.parsed(box.id, block.line, page.section_of[block.index])
        text, shown = page.statuses.split(box.leading_id.rest if box.leading_id else box.text)
        read_title(page, parsed, text)
        parsed.alias = "" if box.id else block.info
        if box.inside is None:
            parsed.task.status = shown or "pending"
        else:
            parsed.marks.append(Mark("box", block.line))
            parsed.task.status = page.statuses.of_box(box.inside)
        if parsed.task.status == "pending" and (
            inline.is_struck(box.text) or inline.is_struck(text) or shown == "skipped"
        ):
            parsed.task.status = "skipped"
        inside = page.blocks[block.index + 1 : block.end]
        child = next((inner for inner in inside if inner in tasks), None)
        inside = inside[: child.index - block.index - 1] if child else inside
        parsed.task.body = page.document.source(block.line + box.lines, child.line - 1 if child else block.last_line)
        rest = "\n".join(block.text.split("\n")[box.lines :])
        opening = (
            [replace(block, kind="paragraph", text=rest, line=block.line + box.lines, parent=block)] if rest else []
        )
        read_fields(page, parsed, opening + inside)
        if box.inside is None or shown == "skipped":
            page.report_ending(parsed, box.text)
        page.inherit_status(parsed, page.section_of[block.index])
        return parsed

    def lend_marks(self, parsed_tasks: list[ParsedTask]) -> None:
        """Where the tasks are rows or headings, a list that tracks them by id shows which are done."""
        trackers = {box.id: box for box in self.all if box.id and box.parent is None}
        by_id = {parsed.task.id: parsed for parsed in parsed_tasks}
        if not trackers.keys() <= by_id.keys() or len(trackers) < sum(box.id in trackers for box in self.all):
            return
        for task_id, box in trackers.items():
            parsed = by_id[task_id]
            parsed.marks.append(Mark("box", box.block.line))
            if self.page.statuses.of_box(box.inside or "") == "completed":
                parsed.task.status = "completed"

    def lend_to_phases(self, parsed_tasks: list[ParsedTask]) -> None:
        """Where the phases are the tasks, a list of them shows which are done. One with no heading is a task too."""
        by_key = {parsed.stands_for.key: parsed for parsed in parsed_tasks if parsed.stands_for}
        kinds = {word for word, _ in by_key}
        for box, group in self.purposes.of_phases.items():
            if parsed := by_key.get(group.key):
                parsed.marks.append(Mark("box", box.block.line))
                if self.page.statuses.of_box(box.inside or "") == "completed":
                    parsed.task.status = "completed"
            elif group.word in kinds:
                parsed = by_key[group.key] = self._read_box(box, set())
                parsed.task.id, parsed.task.description, parsed.stands_for = group.number, group.name, group
                parsed_tasks.append(parsed)
        order = {group.key: at for at, group in enumerate(self.purposes.of_phases.values())}
        if order and len(by_key) == len(parsed_tasks):
            # A phase that was put in later, and is not in the list, stays after the heading before it.
            place = -1
            for key in by_key:
                place = order.setdefault(key, place)
            parsed_tasks[:] = [by_key[key] for key in sorted(by_key, key=order.__getitem__)]
            for parsed in parsed_tasks:
                parsed.phase = self.page.no_phase


def _opening(box: Box) -> tuple[str, str]:
    """What a box shares with one that repeats it: its id, and the first word of its title."""
    word = re.search(r"\w+", re.sub(r"\[\w{1,6}\]", "", box.leading_id.rest[:100])) if box.leading_id else None
    return box.id, word[0].casefold() if word else ""


def _inherit(parsed: ParsedTask, group: ParsedTask) -> None:
    """A group is no task, so what it says goes to the tasks that it holds."""
    parsed.parents.append(group.task.id)
    parsed.task.agent = parsed.task.agent or group.task.agent
    parsed.inherited += group.needs[:20]
    context = f"Part of {group.task.id}: {group.task.description[:500]}\n{group.task.body[:4000]}".strip()
    parsed.task.body = f"{parsed.task.body}\n\n{context}".strip()
