"""A Markdown plan as its readers see it: the blocks, the headings over each, and what the plan says of itself."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import takewhile

from swamr.plan.inline import BOX, MARKS, plain, title, unmarked
from swamr.plan.markdown import Block, Document
from swamr.plan.model import PlanTask
from swamr.plan.parsed import Group, ParsedTask, Problems
from swamr.plan.values import MARK, Status, Statuses
from swamr.plan.words import Words, fold

PHASE_NUMBER = (
    r"\d{1,4}(?:\.\d{1,3}){0,3}[a-z]?|[A-Z]\d{0,3}|[IVX]{2,4}|[一二三四五六七八九十]{1,3}"
    r"|(?i:one|two|three|four|five|six|seven|eight|nine|ten)(?=[:：.,*]| [-–—(]|$)"
)
_BOLD_LEVEL = 7
_ABOUT_A_TASK = ("details", "depends_on", "criteria", "files", "verify", "size")


@dataclass(eq=False)
class Section:
    """A heading, and the blocks up to `end` that lie under it."""

    block: Block
    level: int
    parent: "Section | None"
    group: Group
    is_track: bool
    is_non_task: bool
    """Whether it is about risks, decisions, a summary or the like, where ids do not make tasks."""
    end: int
    purpose: str = ""
    """`checks`, `later` or `legend`, if it or a heading above it says that what it lists is not work to do now."""

    def chain(self) -> list["Section"]:
        """From the outermost heading down to this one."""
        return [*(self.parent.chain() if self.parent else []), self]


class Outline:
    def __init__(self, text: str, words: Words, problems: Problems) -> None:
        self.document = Document(text)
        self.blocks = self.document.blocks
        self.words = words
        self.problems = problems
        self.statuses = Statuses(words)
        self.no_phase = Group("Tasks")
        self._phase = re.compile(
            rf"(?:\d{{1,3}}[.)] )?第?({words.any_of('phase')}) ?#?({PHASE_NUMBER})(?![A-Za-z0-9])"
            rf"|第({PHASE_NUMBER})(阶段|階段)"
        )
        self._track = re.compile(rf"(?i:parallel )?{words.any_of('track')} ?(?:(?i:{PHASE_NUMBER})\b|[:：])")
        self.sections: list[Section] = []
        self.section_of: list[Section | None] = []
        self._step = re.compile(rf"\W{{0,8}}{words.any_of('task', 'step')} ?\w{{0,4}}-?\d")
        self._labels: dict[Block, str] = {}
        self._purpose = cache(self._purpose_of_name)
        self._statuses: dict[Section, Status | None] = {}
        self._followed: set[tuple[Section, bool]] = set()
        self._outline()
        self.title_section = self._title_section()
        self._read_labels()
        self._read_legend()

    def parsed(self, task_id: str, line: int, section: Section | None) -> ParsedTask:
        """Start a task under a heading."""
        chain = [above for above in (section.chain() if section else []) if above is not self.title_section]
        track = next((above.block.text for above in chain if above.is_track), "")
        task = PlanTask(task_id, "", "", line)
        return ParsedTask(task, self._phase_of(chain), section.group if section else None, track)

    def group(self, heading: str) -> Group:
        """Split `🚀 Phase 2: API (done)` into its word, number and name."""
        text = unmarked(self.statuses.split(plain(heading[:300]))[0])
        if found := self._phase.match(text):
            # `Week 1-2` goes by its first number.
            name = re.sub(r"^[-–~]\d{1,3}\b", "", text[found.end() :]).lstrip(" :：.-–—)、")
            name = text if not name or name.startswith(("(", "（")) else name
            return Group(name, fold(found[1] or found[4]), found[2] or found[3])
        if found := re.match(r"(\d{1,3}(?:\.\d{1,3}){0,3})[.):]? (.+)", text):
            return Group(found[2], number=found[1])
        return Group(text.rstrip(":：") or "Tasks")

    def names_phase(self, text: str) -> bool:
        return bool(self._phase.match(text[:60].lstrip("*_~")) or (MARK.match(text) and self.group(text).word))

    def names_part(self, heading: str) -> bool:
        return self.names_phase(heading) or bool(self._step.match(heading))

    def is_part(self, section: Section) -> bool:
        """Whether it is a phase or a step of the plan."""
        is_named = section.group.word or self._step.match(section.block.text)
        return bool(is_named) and not section.purpose and section is not self.title_section

    def _phase_of(self, chain: list[Section]) -> Group:
        groups = [s.group for s in chain if not s.is_track and not self.words.says("task_list", s.group.name)]
        if named := [s.group for s in chain if s.group.word]:
            first = min(named, key=lambda group: self.words.rank("phase", group.word) > 0)
            return [group for group in named if group.word == first.word][-1]
        return next((group for group in groups if group.number), groups[-1] if groups else self.no_phase)

    def _outline(self) -> None:
        current: Section | None = None
        bold_tasks = self._bold_tasks()
        names: dict[tuple[str, str], str] = {}
        for block in self.blocks:
            if level := block.level or self._bold_level(block, bold_tasks):
                while current and current.level >= level:
                    current.end, current = block.index, current.parent
                group = self.group(block.text)
                track = bool(self._track.match(unmarked(block.text[:300])))
                aside = not group.word and bool(self.words.pattern("aside").search(group.name))
                inherited = current is not None and current.level > 1 and current.is_non_task and not group.word
                purpose = current.purpose if current else ""
                # After `Phase 1: Store`, `Phase 1 Verification` is about that phase, and is not another.
                is_phase = group.word and names.setdefault(group.key, fold(group.name)) == fold(group.name)
                if not (purpose or is_phase or level == 1 or self._step.match(block.text)):
                    purpose = self._purpose(group.name)
                is_non_task = level > 1 and (aside or inherited)
                current = Section(block, level, current, group, track, is_non_task, len(self.blocks), purpose)
                self.sections.append(current)
            self.section_of.append(current)

    def _purpose_of_name(self, name: str) -> str:
        """A lone `Validation` is about checks, but `Input validation` is a feature."""
        if self.words.label(name) in ("criteria", "verify") and fold(name) not in ("test", "requirements"):
            return "checks"
        return next(
            (purpose for purpose in ("legend", "checks", "later") if self.words.pattern(purpose).search(name)), ""
        )

    def _read_labels(self) -> None:
        """Note the short line, such as `**Success criteria:**`, that stands over each list item."""
        label = ""
        for block in self.blocks:
            if block.kind != "item":
                label = label if block.parent else _label(block.text) if block.kind == "paragraph" else ""
            elif over := (self._labels.get(block.parent) or _label(block.parent.text)) if block.parent else label:
                self._labels[block] = over

    def label_of(self, item: Block) -> str:
        return self._labels.get(item, "")

    def purpose_of(self, item: Block) -> str:
        """What the heading or the label over a list item says that it is, if that is not work to do now."""
        section, label = self.section_of[item.index], self.label_of(item)
        return (section.purpose if section else "") or (label and self._purpose(label))

    def may_be_work(self, block: Block) -> bool:
        """Whether it is an item of an outer list that nothing shows to be criteria, ideas, notes or the like."""
        section = self.section_of[block.index]
        is_item = block.kind == "item" and not block.parent and bool(block.text)
        return is_item and not (self.purpose_of(block) or (section and section.is_non_task))

    def describes(self, section: Section | None) -> bool:
        """Whether a heading such as `Overview`, `Files` or `Goal:` tells about the work, and is no piece of it."""
        if section is None or section is self.title_section:
            return False
        words, name = self.words, section.group.name
        is_label = words.label(name) in _ABOUT_A_TASK or section.block.text.rstrip("*").endswith(":")
        return is_label or any(words.says(meaning, name) for meaning in ("summary", "tech_stack", "background"))

    def steps(self, section: Section) -> list[Block]:
        """The numbered items that stand directly in a section, or there under a word such as `Tasks`."""

        def is_direct(item: Block) -> bool:
            own = self.section_of[item.index]
            names = [self.label_of(item), own.group.name if own and own is not section else ""]
            return all(self.words.says("task_list", name) for name in names if name)

        inside = self.blocks[section.block.index + 1 : section.end]
        return [block for block in inside if block.info and self.may_be_work(block) and is_direct(block)]

    def holders(self, lines: set[int]) -> set[Section]:
        """The sections in which, at any depth, a block or a row starts on one of these lines."""
        found = (b for b in self.blocks if b.line in lines or any(row.line in lines for row in b.rows))
        return {above for own in {self.section_of[b.index] for b in found} if own for above in own.chain()}

    def status_of(self, section: Section | None) -> Status | None:
        """Whether the nearest heading with a status, such as `Completed` or `Phase 1 ✅`, says done or cancelled."""
        closed = self._closed(section)
        return self._statuses[closed] if closed else None

    def _closed(self, section: Section | None) -> Section | None:
        if section is None or section is self.title_section:
            return None
        if section not in self._statuses:
            self._statuses[section] = self._own_status(section)
        status = self._statuses[section]
        return self._closed(section.parent) if status is None else None if status == "pending" else section

    def _own_status(self, section: Section) -> Status | None:
        name = re.sub(r"(?i)^(?:recently|already) | (?:tasks|work|items|features)$| ?\(.*", "", section.group.name)
        # The tick in `✅ Implementation steps` is only an icon for a list.
        is_icon = (
            MARK.match(section.block.text)
            and not section.group.number
            and self.words.pattern("work", "task_list").search(section.group.name)
        )
        shown = self.statuses.split(section.block.text[bool(is_icon) : 300])[1]
        if status := shown or self.statuses.of_name(name):
            return status
        own = takewhile(
            lambda block: self.section_of[block.index] is section, self.blocks[section.block.index : section.end]
        )
        lines = (
            plain(line).partition(":")
            for b in own
            if b.kind == "paragraph" and not b.parent
            for line in b.text.split("\n")
        )
        return next((self.statuses.read(value.strip()) for label, _, value in lines if fold(label) == "status"), None)

    def inherit_status(self, parsed: ParsedTask, section: Section | None) -> None:
        """An open task follows the heading over it. Its own mark outranks `Done`, but cannot say `Won't do`."""
        closed = self._closed(section) if parsed.task.status == "pending" else None
        if not closed or not (status := self._statuses[closed]):
            return
        stays_open = bool(parsed.marks) and status == "completed"
        parsed.task.status = "pending" if stays_open else status
        if (closed, stays_open) not in self._followed:
            self._followed.add((closed, stays_open))
            under = f'tasks under "{plain(closed.block.text)[:60]}"'
            say = self.problems.warn if parsed.marks and not stays_open else self.problems.note
            say(
                closed.block.line,
                f"the unticked {under} stay open, though the heading says done; tick any that is done"
                if stays_open
                else f"the {under} start {status}, because the heading says so",
            )

    def report_ending(self, parsed: ParsedTask, title: str) -> None:
        """Say how a word such as `shipped` at the end of a title was taken."""
        ending = self.statuses.ending(title)
        if ending and ending.status == parsed.task.status != "pending" and ending.is_status:
            message = f'this task starts {ending.status}, because its title ends in "{ending.word}"'
            self.problems.note(parsed.task.line, message)
        elif ending and not ending.is_status and parsed.task.status == "pending":
            message = f'"{ending.word}" is read as part of the title; if it is the status, put it in brackets'
            self.problems.note(parsed.task.line, message)

    def _bold_tasks(self) -> re.Pattern[str] | None:
        """What a bold line must say to be a task. `Step 2` will do only where no heading has a number."""
        named = re.compile(rf"\W{{0,8}}{self.words.any_of('task')} ?\w{{0,4}}-?\d")
        heading, is_numbered = "", False
        for block in self.blocks:
            if block.level:
                heading = block.text[:300]
                is_numbered |= block.level > 1 and bool(re.search(r"\d", heading))
            if named.match(heading) or (BOX.match(block.text) and not self._purpose(unmarked(heading))):
                return None
        return named if is_numbered else self._step

    def _bold_level(self, block: Block, task: re.Pattern[str] | None) -> int:
        """A bold line serves as a heading if it names a phase, a track or, where nothing else does, a task."""
        if block.kind != "paragraph" or block.parent or not re.fullmatch(r"\*\*[^*\n]{1,200}\*\*:?", block.text):
            return 0
        text = unmarked(block.text)
        kinds = enumerate((self._phase, self._track, task), _BOLD_LEVEL)
        return next((level for level, pattern in kinds if pattern and pattern.match(text)), 0)

    def _title_section(self) -> Section | None:
        tops = [section for section in self.sections if section.level == 1]
        return tops[0] if tops and (len(tops) == 1 or not tops[0].group.word) else None

    def _read_legend(self) -> None:
        for block in self.blocks:
            for row in block.rows if block.rows and len(block.rows[0].cells) in (2, 3) else []:
                if (len(row.cells) > 1 and MARK.fullmatch(plain(row.cells[0]).strip("\ufe0f"))) or (
                    len(row.cells) > 1 and re.fullmatch(r"\[.\]", plain(row.cells[0]))
                ):
                    self.statuses.learn(row.cells[0], row.cells[1])
            section = self.section_of[block.index]
            titled = f"{section.group.name if section else ''} {block.text[:40]}".casefold()
            if block.kind in ("item", "paragraph") and re.search("legend|key|图例|凡例|status", titled):
                for mark, meaning in re.findall(rf"({MARK.pattern})\ufe0f?([^{MARKS}]{{1,40}})", block.text):
                    self.statuses.learn(mark, meaning)
            if self.purpose_of(block) == "legend" or self.words.pattern("legend").search(block.text[:40]):
                for mark, meaning in re.findall(r"(\[.\])([^\[\n]{1,40})", block.text):
                    self.statuses.learn(mark, meaning)

    def name(self) -> str:
        text = title(self.title_section.block.text) if self.title_section else ""
        return re.sub(r"(?i)^(?:\w{1,20} )?(?:plan|tasks|tasklist|roadmap) ?(?::|[-–—] ) ?(?=.)", "", text)

    def summary(self) -> str:
        """The paragraphs under Summary or Overview, or else a `Goal:` line near the top."""
        paragraphs = [block.text for block in self._under("summary") if block.kind == "paragraph"]
        return "\n\n".join(paragraphs) or self._opening_field("summary")

    def tech_stack(self) -> dict[str, str]:
        pairs: list[list[str]] = []
        for block in self._under("tech_stack"):
            pairs += [row.cells for row in block.rows[1:] if len(row.cells) > 1]
            if block.kind in ("item", "paragraph"):
                pairs += [re.split(r"[:：](?!/)|\s[-–—]\s", plain(line), maxsplit=1) for line in block.text.split("\n")]
        stack: dict[str, list[str]] = {}
        for pair in pairs or [[self._opening_field("tech_stack")]]:
            layer, choice = pair[:2] if len(pair) > 1 else ("stack", pair[0])
            if plain(choice):
                stack.setdefault(unmarked(layer).lower() or "stack", []).append(plain(choice))
        return {layer: ", ".join(choices) for layer, choices in stack.items()}

    def _under(self, meaning: str) -> list[Block]:
        """The blocks directly under the first heading of that meaning, if no phase came before a summary."""
        for section in self.sections:
            if section.group.word and meaning == "summary" and section is not self.title_section:
                break
            if self.words.says(meaning, section.group.name):
                blocks = self.blocks[section.block.index + 1 : section.end]
                return [block for block in blocks if self.section_of[block.index] is section]
        return []

    def _opening_field(self, meaning: str) -> str:
        for block in self.blocks:
            if self.section_of[block.index] not in (None, self.title_section):
                break
            for line in block.text.split("\n") if block.kind == "paragraph" else []:
                label, _, value = plain(line).partition(":")
                if self.words.says(meaning, label):
                    return value.strip()
        return ""


def _label(text: str) -> str:
    """The last line of a text, if it is a few words in bold or before a colon."""
    line = text.rpartition("\n")[2].strip()
    if (
        len(line) > 80
        or BOX.match(line)
        or not (line.rstrip("*_").endswith((":", "：")) or line[:2] == line[-2:] == "**")
    ):
        return ""
    words = unmarked(re.sub(r"\([^()]*\)", "", line)).strip(" :：")
    return words if words.count(" ") < 4 else ""
