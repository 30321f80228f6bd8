"""Which checkboxes of a checklist are work, and which are criteria, ideas or a summary."""

from dataclasses import dataclass

from swamr.plan.dialects.outline import Outline, Section
from swamr.plan.inline import LeadingId, id_prefix
from swamr.plan.markdown import Block
from swamr.plan.parsed import Group
from swamr.plan.words import fold


@dataclass(eq=False)
class Box:
    block: Block
    inside: str | None
    """None for a list item that is read as a task though it has no checkbox."""
    text: str
    lines: int
    """How many lines of the item the title takes."""
    leading_id: LeadingId | None
    parent: "Box | None"

    @property
    def id(self) -> str:
        return self.leading_id.id if self.leading_id else ""


class Purposes:
    def __init__(self, page: Outline, boxes: list[Box]) -> None:
        self.page = page
        self.phases = {
            section.group.key: section for section in page.sections if section.group.word and not section.purpose
        }
        self.of_phases = {box: group for box in boxes if box.parent is None and (group := self._phase_named(box))}
        """The boxes that each name a whole phase."""
        self._purposes = {box: page.purpose_of(box.block) for box in boxes if box.parent is None}
        self._keep_work_on_legends()
        self.home = self._home(boxes)

    def _keep_work_on_legends(self) -> None:
        """A legend names some status, so what stands under `Chart legend` is work."""
        page = self.page
        entries = {box: page.section_of[box.block.index] for box, said in self._purposes.items() if said == "legend"}
        legends = {
            section
            for box, section in entries.items()
            if page.words.pattern("open", "done", "cancelled").search(box.text)
        }
        self._purposes |= {box: "" for box, section in entries.items() if section not in legends}

    def _phase_named(self, box: Box) -> Group | None:
        group = self.page.group(box.text) if self.phases and self.page.names_phase(box.text) else None
        section = self.page.section_of[box.block.index]
        chain = section.chain() if section else []
        return group if group and not any(above.group.word == group.word for above in chain) else None

    def of(self, box: Box) -> str:
        """Why a box is not work to do now: `checks`, `later`, `legend`, `recap`, or `summary` of a phase."""
        return self._purposes.get(box, "")

    def _home(self, boxes: list[Box]) -> Section | None:
        """The one section in which a tool's template keeps the tasks: that of a BMAD story, or of an ExecPlan."""
        named = {fold(section.group.name): section for section in self.page.sections}
        home = named.get("taskssubtasks") or (named.get("progress") if "decisionlog" in named else None)
        return home if home and any(home.block.index < box.block.index < home.end for box in boxes) else None

    def work(self, boxes: list[Box]) -> list[Box]:
        """Leave out what its heading shows to be no task, unless it has an id in the same series as the tasks."""
        if home := self.home:
            for box in boxes:
                is_inside = home.block.index < box.block.index < home.end
                self._purposes[box] = "" if is_inside else self.of(box) or "recap"
        else:
            self._find_recaps([box for box in boxes if not self.of(box)])
        series = {id_prefix(box.id) for box in boxes if box.id and not self.of(box) and not home}
        return [box for box in boxes if not self.of(box) or (box.id and id_prefix(box.id) in series)]

    def _find_recaps(self, boxes: list[Box]) -> None:
        """In a plan of phases or steps, a list beside them such as `Next steps` or `Testing` is not the plan."""
        page = self.page
        parts = {section for section in page.sections if page.is_part(section)}
        if len(parts) < 2:
            return
        held = page.holders({box.block.line for box in boxes})
        outside = [box for box in boxes if parts.isdisjoint(self._chain(box))]
        for box, group in self.of_phases.items():
            if self.phases.get(group.key) in held:
                self._purposes[box] = "summary"
        # `Tests` beside a phase's numbered steps check those steps.
        stepped = {part for part in parts & held if page.steps(part)}
        for box in boxes if stepped else []:
            chain = self._chain(box)
            name = page.label_of(box.block) or (chain[-1].group.name if chain and chain[-1] not in parts else "")
            if not stepped.isdisjoint(chain) and page.words.pattern("recap").match(name):
                self._purposes[box] = "checks"
        boxes = [box for box in boxes if self.of(box) != "checks"]
        has_own = len(outside) < len(boxes)
        recaps = [box for box in outside if not self.of(box) and self._is_recap(box, has_own)]
        if has_own or len(recaps) == len(boxes):
            self._purposes |= dict.fromkeys(recaps, "recap")

    def _is_recap(self, box: Box, parts_have_boxes: bool) -> bool:
        words, names = self.page.words, [section.group.name for section in self._chain(box)]
        if parts_have_boxes and any(section.is_non_task for section in self._chain(box)[-1:]):
            return True
        is_the_list = any(words.pattern("work").match(name) or words.says("task_list", name) for name in names[-1:])
        return any(map(words.pattern("recap").search, names)) and (parts_have_boxes or not is_the_list)

    def _chain(self, box: Box) -> list[Section]:
        section = self.page.section_of[box.block.index]
        return [above for above in (section.chain() if section else []) if above is not self.page.title_section]

    def report_doubts(self, tasks: list[Box]) -> None:
        """Warn where a checklist and the plan's phases or steps do not go together."""
        page = self.page
        parts = [section for section in page.sections if page.is_part(section)]
        inside = set(parts)
        outside = [box for box in tasks if inside.isdisjoint(self._chain(box))]
        if len(parts) < 2 or not outside or self.home or self.of_phases:
            return
        if len(outside) == len(tasks):
            page.problems.warn(
                parts[0].block.line,
                f"this heading and {len(parts) - 1} more like it give no task, since the checkboxes from line "
                f"{outside[0].block.line} are read as the tasks; if that is wrong, put checkboxes under the headings",
            )
            return
        firsts = {page.section_of[box.block.index]: box for box in reversed(outside)}
        for box in firsts.values():
            if not any(page.words.pattern("work", "done").search(above.group.name) for above in self._chain(box)):
                page.problems.warn(
                    box.block.line,
                    "these checkboxes are outside the plan's phases, and are read as tasks all the same; "
                    "move them into a phase, or make them plain bullets",
                )
