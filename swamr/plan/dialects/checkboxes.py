"""Plans made of checkboxes: Spec Kit, Kiro, OpenSpec and plain checklists."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from swamr.plan import inline
from swamr.plan.dialects.fields import read_fields, read_title, split_title
from swamr.plan.dialects.outline import Page
from swamr.plan.inline import BOX, MARKS, Lead, stem
from swamr.plan.markdown import Block
from swamr.plan.parsed import Draft, Group, Mark

_T_NUMBER = re.compile(r"T-?\d", re.IGNORECASE)
_BEFORE_ID = re.compile(rf"(?:[{MARKS}\s]|\[(?:[A-Za-z]{{1,12}}|US\d{{1,3}})\](?!\()|\(P\)|\\?\*\s){{0,12}}+")


@dataclass(eq=False)
class Box:
    block: Block
    inside: str
    text: str
    lines: int
    """How many lines of the item the title takes."""
    lead: Lead | None
    parent: "Box | None"

    @property
    def id(self) -> str:
        return self.lead.id if self.lead else ""


class Checkboxes:
    """The checkboxes of a page: which dialect they make, and which of them are tasks."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self._word = re.compile(rf"[*_~]{{0,4}}{page.words.any_of('task')}(?: #?|#|(?=\d))(?=\S{{0,12}}\d)")
        self.all = self._gather()
        self._groups: dict[Box, list[Box]] = {}
        self.dialect, self.tasks = self._classify()

    def _gather(self) -> list[Box]:
        boxes = []
        holder: dict[Block | None, Box | None] = {None: None}
        for block in self.page.blocks:
            if block.kind != "item":
                continue
            holder[block] = holder[block.parent]
            if (found := BOX.match(block.text)) and block.text[found.end() :]:
                text, lines = split_title(self.page, block.text[found.end() :])
                holder[block] = box = Box(block, found[1], text, lines, self._lead(text), holder[block.parent])
                boxes.append(box)
        return boxes

    def _lead(self, text: str) -> Lead | None:
        before = _BEFORE_ID.match(text)
        tags, text = (before[0], text[before.end() :]) if before else ("", text)
        word = self._word.match(text)
        found = inline.lead(text[word.end() :] if word else text)
        if not found:
            return None
        return Lead(
            found.id,
            "".join(f"{tag} " for tag in re.findall(r"[\[(]\w+[\])]", tags)) + found.rest,
            found.set_off or bool(word),
        )

    def _classify(self) -> tuple[str, list[Box]]:
        top = [box for box in self.all if box.parent is None]
        coded = self._first_mentions([box for box in self.all if _T_NUMBER.match(box.id)])
        numbered = self._first_mentions(self._numbered())
        listed = [box for box in top if not self._in_aside(box)]
        is_spec_kit = any(re.match(r"(?i)T\d{3}", box.id) or "[P]" in box.text for box in coded)
        if is_spec_kit and 4 * len(coded) >= len(listed) and len(coded) >= len(numbered):
            return "speckit", coded
        outer = [box for box in numbered if box.parent is None]
        are_usual = 3 * len(outer) >= len(listed) and (len(outer) > 1 or len(listed) <= 1)
        if outer and (are_usual or all(map(self._continues_heading, outer))):
            leaves = self._leaves(numbered)
            return "kiro" if any(box.id.isdigit() for box in outer) else "openspec", leaves
        self._drop_false_ids(top)
        return "checklist", self._first_mentions(top)

    def _numbered(self) -> list[Box]:
        """A number with nothing to set it off, as in `404 page`, is an id only as part of a count."""
        boxes = [box for box in self.all if box.lead and box.id[0].isdecimal()]
        firsts = {box.id.partition(".")[0] for box in boxes if "." in box.id}
        for box in boxes:
            is_bare = box.lead and box.id.isdecimal() and not box.lead.set_off
            if is_bare and box.id not in firsts and (box.parent or str(int(box.id) - 1) not in firsts):
                box.lead = None
            elif box.lead and box.id.isdecimal() and box.parent and box.parent.id[:1].isdecimal():
                box.lead = replace(box.lead, id=f"{box.parent.id}.{box.id}")  # a count that restarts under a parent
            else:
                firsts.add(box.id.partition(".")[0])
        return [box for box in boxes if box.lead]

    def _continues_heading(self, box: Box) -> bool:
        """Whether it is numbered as 2.1 is under `2. Parser`."""
        section = self.page.section_of[box.block.index]
        return section is not None and box.id.startswith(f"{section.group.number}.")

    def _in_aside(self, box: Box) -> bool:
        section = self.page.section_of[box.block.index]
        return section is not None and section.is_aside

    def _in_phase(self, box: Box) -> bool:
        section = self.page.section_of[box.block.index]
        return section is not None and any(above.group.word for above in section.chain() if above.level > 1)

    def _first_mentions(self, boxes: list[Box]) -> list[Box]:
        """Leave out the boxes that only point back at tasks: `T001-T004 pass`, or an id again in a summary."""
        ids = {box.id for box in boxes}
        main = {box.id for box in boxes if box.id and not self._in_aside(box)}
        phased = {_opening(box) for box in boxes if box.id and self._in_phase(box)}
        return [
            box
            for box in boxes
            if not (box.id in main and self._in_aside(box))
            and not (_opening(box) in phased and not self._in_phase(box))
            and not ((span := re.fullmatch(r"(T\d+)-T?\d{3}", box.id)) and span[1] in ids)
        ]

    def _drop_false_ids(self, boxes: list[Box]) -> None:
        """`S3 upload` and `P1: crash` start with something like an id. A real one is set off or has siblings."""
        ids = Counter(box.id for box in boxes if box.id)
        series = Counter(stem(task_id) for task_id in ids)
        is_usual = 2 * sum(bool(re.search(r"\d", box.id)) for box in boxes) > len(boxes)
        priorities = any(count > 1 for task_id, count in ids.items() if re.fullmatch(r"P\d", task_id))
        for box in boxes:
            if not box.lead:
                continue
            has_digit, has_siblings = bool(re.search(r"\d", box.id)), series[stem(box.id)] > 1
            is_code = bool(re.fullmatch(r"[A-Z]{1,8}(?:-[A-Z]{1,8})*[-.]?\d[\w.-]*", box.id))
            if box.lead.set_off:
                is_file = bool(re.search(r"\.[a-z]{2,5}$|_", box.id))
                real = (
                    is_code
                    or (has_digit and is_usual)
                    or (has_siblings and not is_file and 2 * series[stem(box.id)] > len(boxes))
                )
            else:
                real = has_digit and has_siblings and (is_usual or (is_code and "-" in box.id))
            if not real or (priorities and re.fullmatch(r"P\d", box.id)):
                box.lead = None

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

    def read(self) -> list[Draft]:
        phases: dict[Box, Group] = {}
        shared: dict[Box, Draft] = {}
        has_groups = any(self._groups.values())
        tasks = {box.block for box in self.tasks} | {box.block for box in self._groups}
        drafts = []
        for box in self.tasks:
            draft = self._read_box(box, tasks)
            groups = self._groups.get(box, [])
            for group in reversed(groups):
                _inherit(draft, shared.get(group) or shared.setdefault(group, self._read_box(group, tasks)))
            top = groups[0] if groups else box
            is_top = top.id.isdigit() or self.dialect == "kiro"
            if has_groups and is_top and not (draft.phase.word or draft.phase.number or draft.track):
                name = inline.unmarked((shared[top] if groups else draft).task.description)
                draft.phase = phases.setdefault(top, Group(name, number=top.id))
            drafts.append(draft)
        return drafts

    def _read_box(self, box: Box, tasks: set[Block]) -> Draft:
        page, block = self.page, box.block
        draft = page.draft(box.id, block.line, page.section_of[block.index])
        text, shown = page.statuses.split(box.lead.rest if box.lead else box.text)
        read_title(page, draft, text)
        draft.alias = "" if box.id else block.info
        draft.marks.append(Mark("box", block.line))
        draft.task.status = page.statuses.of_box(box.inside)
        if draft.task.status == "pending" and (
            inline.is_struck(box.text) or inline.is_struck(text) or shown == "skipped"
        ):
            draft.task.status = "skipped"
        inside = page.blocks[block.index + 1 : block.end]
        child = next((inner for inner in inside if inner in tasks), None)
        inside = inside[: child.index - block.index - 1] if child else inside
        draft.task.body = page.document.source(block.line + box.lines, child.line - 1 if child else block.last_line)
        rest = "\n".join(block.text.split("\n")[box.lines :])
        opening = (
            [replace(block, kind="paragraph", text=rest, line=block.line + box.lines, parent=block)] if rest else []
        )
        read_fields(page, draft, opening + inside)
        return draft

    def lend_marks(self, drafts: list[Draft]) -> None:
        """Where the tasks are rows or headings, a list that tracks them by id shows which are done."""
        trackers = {box.id: box for box in self.all if box.id and box.parent is None}
        by_id = {draft.task.id: draft for draft in drafts}
        if not trackers.keys() <= by_id.keys() or len(trackers) < sum(box.id in trackers for box in self.all):
            return
        for task_id, box in trackers.items():
            draft = by_id[task_id]
            draft.marks.append(Mark("box", box.block.line))
            if self.page.statuses.of_box(box.inside) == "completed":
                draft.task.status = "completed"

    def report_unread(self) -> None:
        """Among numbered tasks, a box with no number is not one. Say so where it sits right beside them."""
        read = {*self.tasks, *self._groups}
        sections = {self.page.section_of[box.block.index] for box in read}
        for box in self.all:
            before = self.page.blocks[box.block.index - 1]
            beside = before.kind == "item" and self.page.section_of[box.block.index] in sections
            if box.parent is None and box not in read and beside and not self._in_aside(box):
                self.page.problems.warn(
                    box.block.line, "this checkbox is not a task, as it has no id like the others; give it one"
                )


def _opening(box: Box) -> tuple[str, str]:
    """What a box shares with one that repeats it: its id, and the first word of its title."""
    word = re.search(r"\w+", re.sub(r"\[\w{1,6}\]", "", box.lead.rest[:100])) if box.lead else None
    return box.id, word[0].casefold() if word else ""


def _inherit(draft: Draft, group: Draft) -> None:
    """A group is no task, so what it says goes to the tasks that it holds."""
    draft.parents.append(group.task.id)
    draft.task.agent = draft.task.agent or group.task.agent
    draft.inherited += group.needs[:20]
    context = f"Part of {group.task.id}: {group.task.description[:500]}\n{group.task.body[:4000]}".strip()
    draft.task.body = f"{draft.task.body}\n\n{context}".strip()
