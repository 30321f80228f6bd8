"""Saying what looked like work and did not become a task, and what a refused file held."""

import re
from collections import Counter
from itertools import groupby

from swamr.errors import listed
from swamr.plan.dialects.checkboxes import Checkboxes
from swamr.plan.dialects.outline import Outline, Section
from swamr.plan.dialects.purposes import Box
from swamr.plan.inline import BOX, unmarked
from swamr.plan.markdown import Block
from swamr.plan.parsed import ParsedTask
from swamr.plan.words import fold

_TAKEN_FOR = {
    "checks": "criteria",
    "later": "ideas for later",
    "recap": "remarks beside the plan's own tasks",
    "summary": "a summary of the phases",
}


def report_boxes(page: Outline, boxes: Checkboxes, parsed_tasks: list[ParsedTask], dialect: str) -> None:
    """Report each list of checkboxes that are neither tasks, nor part of one, nor a repeat of one."""
    lines = {parsed.task.line for parsed in parsed_tasks} | {m.line for p in parsed_tasks for m in p.marks}
    ids = {name for parsed in parsed_tasks for name in (parsed.task.id, parsed.alias, *parsed.parents) if name}
    of_boxes = dialect == boxes.dialect
    holders = {page.section_of[box.block.index] for box in boxes.tasks} if of_boxes else set()
    lists: dict[tuple[Section | None, str], list[Box]] = {}
    for box in boxes.all:
        section = page.section_of[box.block.index]
        in_task = box.parent or (section and any(s.block.line in lines or s in boxes.details for s in section.chain()))
        in_item = box.block.parent and box.block.parent.line in lines
        if not (in_task or in_item or box.block.line in lines or box.id in ids or boxes.is_group(box)):
            lists.setdefault((section, boxes.purposes.of(box)), []).append(box)
    for (section, purpose), found in lists.items():
        if purpose == "legend":
            continue
        if purpose == "checks" and dialect not in ("checklist", "sections", "list"):
            # Where the tasks have ids, there is little doubt about a list of checks.
            message = "checkboxes with no id under a heading about checks, here and below, are not tasks"
            page.problems.note_once(found[0].block.line, message)
        elif section in holders and not purpose and not (section and section.is_non_task):
            for box in found:
                message = "this checkbox is not a task, as it has no id like the others; give it one"
                page.problems.warn(box.block.line, message)
        else:
            _report_list(page, found, purpose, dialect)


def _report_list(page: Outline, boxes: list[Box], purpose: str, dialect: str) -> None:
    first = boxes[0].block
    section, label = page.section_of[first.index], page.label_of(first)
    label = label if label == page.label_of(boxes[-1].block) else ""
    name = label or (unmarked(section.block.text) if section else "")
    under = f' under "{name[:60]}"' if name else ""
    what = f"{len(boxes)} checkboxes{under} are" if len(boxes) > 1 else f"the checkbox{under} is"
    if purpose:
        names = [label, *(above.group.name for above in (section.chain() if section else []))]
        # `Exit criteria` are surely checks, but `Search criteria` may be a feature.
        said = (found[0] for name in names for found in page.words.pattern("criteria").finditer(name))
        is_named = any(word.casefold() != "criteria" or word in names for word in said)
        is_clear = purpose == "summary" or (purpose == "checks" and is_named)
        message = f"{what} taken for {_TAKEN_FOR[purpose]}, not for tasks; move any that is a task among the others"
    else:
        is_clear = section is not None and section.is_non_task
        message = f"{what} left out, since the plan was read as {dialect}; write all tasks in one form"
    (page.problems.note if is_clear else page.problems.warn)(first.line, message)


def empty_phases(page: Outline, lines: set[int], known: set[tuple[str, str]]) -> list[Section]:
    """The open phases that hold none of these lines, where others of their kind do. `known` ones are left out."""
    held = page.holders(lines)
    numbers = {section.group.key for section in held} | known
    kinds = {section.group.word for section in held} - {""}
    found = []
    for section in page.sections:
        key = section.group.key
        if key[0] not in kinds or key in numbers or section.purpose or page.status_of(section):
            continue
        if section.end > section.block.index + 1 and not any(above.block.line in lines for above in section.chain()):
            numbers.add(key)
            found.append(section)
    return found


def report_phases(page: Outline, parsed_tasks: list[ParsedTask]) -> None:
    """Warn of a phase that gave no task, where others of its kind gave some. It may be a heading or a list item."""
    lines = {parsed.task.line for parsed in parsed_tasks}
    empty = [section.block for section in empty_phases(page, lines, {parsed.phase.key for parsed in parsed_tasks})]
    items = [b for b in page.blocks if b.kind == "item" and page.may_be_work(b) and page.names_phase(b.text)]
    held = {item for item in items if not lines.isdisjoint(range(item.line, item.last_line + 1))}
    sections = {page.section_of[item.index] for item in held if item.line not in lines}
    empty += [item for item in items if item not in held and page.section_of[item.index] in sections]
    for block in empty:
        _warn_of_no_task(page, block, "write its work as the other phases do")
    _report_repeated_phases(page, lines)


def _report_repeated_phases(page: Outline, lines: set[int]) -> None:
    """A heading with another phase's number mostly says more of that phase, but it may start a count afresh."""
    held = page.holders(lines)
    names: dict[tuple[int, str, str], set[str]] = {}
    for section in (section for section in held if section.group.word):
        names.setdefault((section.level, *section.group.key), set()).add(fold(section.group.name))
    for section in page.sections:
        known = names.get((section.level, *section.group.key))
        if not known or fold(section.group.name) in known:
            continue
        has_boxes = any(BOX.match(block.text) for block in page.blocks[section.block.index : section.end])
        if not has_boxes and (section.purpose == "later" or _may_be_open_work(page, section)):
            page.problems.note(
                section.block.line,
                f'"{unmarked(section.block.text)[:60]}" repeats the number of a phase and gives no task; '
                "if it is work, write it as the other phases are written",
            )


def report_headings(page: Outline, parsed_tasks: list[ParsedTask]) -> None:
    """Warn of a numbered heading that gave no task, where those beside it are tasks or mostly hold some."""
    lines, ids = {parsed.task.line for parsed in parsed_tasks}, {parsed.task.id for parsed in parsed_tasks}
    numbered = re.compile(rf"(?:\[.\] )?(?:{page.words.any_of('task', 'step')} ?#?)?(\d(?:\w|\.\d)*+)")
    series: dict[tuple[Section | None, int], dict[Section, str]] = {}
    for section in page.sections:
        if found := numbered.match(unmarked(section.block.text[:300])):
            series.setdefault((section.parent, section.level), {})[section] = found[1]
    held = page.holders(lines) if series else set()
    for members in series.values():
        empty = [section for section in members if section not in held and _may_be_open_work(page, section)]
        is_work = len(empty) <= len(held.intersection(members)) or any(s.block.line in lines for s in members)
        for section in (section for section in empty if is_work and members[section] not in ids):
            _warn_of_no_task(page, section.block, "give it one id, or write its work as the others are written")


def _may_be_open_work(page: Outline, section: Section) -> bool:
    return not (section.purpose or section.is_non_task or page.describes(section) or page.status_of(section))


def _warn_of_no_task(page: Outline, block: Block, advice: str) -> None:
    name = unmarked(block.text.partition("\n")[0])[:60]
    page.problems.warn(block.line, f'"{name}" gives no task, so nobody will do it; {advice}')


def report_items(page: Outline, boxes: Checkboxes, parsed_tasks: list[ParsedTask]) -> None:
    """Report the work that a checklist passes over: bullets among its checkboxes, and open steps of a ticked task."""
    tasks = {box.block for box in boxes.tasks if box.inside is not None}
    outer = [block for block in page.blocks if not block.parent]
    lists = (list(run) for is_list, run in groupby(outer, lambda block: block.kind == "item") if is_list)
    among = [item for items in lists if not tasks.isdisjoint(items) for item in items]
    bullets = [
        b.line for b in among if page.may_be_work(b) and not (b.info or b.end > b.index + 1 or BOX.match(b.text))
    ]
    if bullets:
        message = f"a plain bullet among the checkboxes is not a task ({_lines(bullets)}); give it a box if it is work"
        page.problems.note(bullets[0], message)
    done = {parsed.task.line for parsed in parsed_tasks if parsed.task.status == "completed"}
    steps = (box for box in boxes.all if box.parent and box.block not in tasks and not boxes.is_group(box))
    open_in = {
        box.parent.block.line for box in steps if box.parent and page.statuses.of_box(box.inside or "") == "pending"
    }
    if ticked := sorted(open_in & done):
        message = f"a ticked task is completed though it has open steps ({_lines(ticked)}); untick it if they are due"
        page.problems.note(ticked[0], message)


def _lines(lines: list[int]) -> str:
    more = f" and {len(lines) - 8} more" if len(lines) > 8 else ""
    return f"line{'s' if len(lines) > 1 else ''} {', '.join(map(str, lines[:8]))}{more}"


def report_later_phases(page: Outline, parsed_tasks: list[ParsedTask]) -> None:
    """A numbered phase is work even if it is called `Future ideas`, which its author may not expect."""
    later = [s for s in page.sections if s.group.word and page.words.pattern("later").search(s.group.name)]
    held = page.holders({p.task.line for p in parsed_tasks if p.task.status == "pending"}) if later else set()
    for section in (section for section in later if section in held):
        page.problems.warn(
            section.block.line,
            f'"{unmarked(section.block.text)[:60]}" sounds like later work, but as a phase it will be done; '
            'to hold it back, end its heading with "(skipped)"',
        )


def report_lists(page: Outline, parsed_tasks: list[ParsedTask]) -> None:
    """Report a plain list under a heading such as `Remaining` or `Up next` that gave no task."""
    opening = re.compile(rf"{page.words.any_of('ahead')}(?!\.\w)")  # Not Next.js.
    ahead = [s for s in page.sections if s is not page.title_section and opening.match(s.group.name)]
    if not ahead or not parsed_tasks:
        return
    lines = {parsed.task.line for parsed in parsed_tasks}
    held, is_finished = page.holders(lines), all(parsed.task.status != "pending" for parsed in parsed_tasks)
    for section in ahead:
        if section in held or any(above.block.line in lines or page.is_part(above) for above in section.chain()):
            continue
        held.update(page.section_of[at] or section for at in range(section.block.index, section.end))
        items = [block for block in page.blocks[section.block.index : section.end] if page.may_be_work(block)]
        if items and not any(BOX.match(item.text) for item in items):
            # Beside open tasks, "Next steps" mostly says where to begin with them.
            is_recap = page.words.pattern("recap").match(section.group.name) and not is_finished
            (page.problems.note if is_recap else page.problems.warn)(
                items[0].line,
                f'the list under "{unmarked(section.block.text)[:60]}" gives no task, so nobody will do it; '
                "if it is work, write it as the other tasks are written",
            )


def report_fences(page: Outline) -> None:
    """Warn of a code fence that hides the plan: it is never closed, or only by the end of a later one."""
    if line := page.document.unclosed_fence:
        page.problems.warn(line, "this code fence is never closed, so nothing after it is read; close it")
    phases = {(section.level, *section.group.key) for section in page.sections if section.group.word}
    kinds = {phase[:2] for phase in phases}

    def is_missing_phase(marks: str, text: str) -> bool:
        phase = (len(marks), *page.group(text).key)
        return phase[:2] in kinds and phase not in phases

    for block in page.blocks:
        if block.kind != "fence" or block.info in ("markdown", "md") or block.line == page.document.unclosed_fence:
            continue
        opener = re.search(r"(?m)^```\w", block.text) if "````" not in page.document.lines[block.line - 1] else None
        hidden = re.findall(r"(?m)^#{2,6} (.+)", block.text[: opener.start()]) if opener else []
        # The end of one fence is taken for the start of another where the fences before it do not pair up.
        inside = re.findall(r"(?m)^(#{1,6}) (.+)", block.text) if kinds and not block.info else []
        if heading := next(filter(page.names_part, hidden), None):
            page.problems.warn(
                block.line, f'this code fence is not closed, so "{heading[:60]}" is read as code; close it'
            )
        elif heading := next((text for marks, text in inside if is_missing_phase(marks, text)), None):
            page.problems.warn(
                block.line, f'"{heading[:60]}" is inside this code fence, so it is not read; pair up the fences'
            )


def seen(page: Outline) -> str:
    """What a file with no tasks does hold."""
    counts = Counter(block.kind for block in page.blocks)
    names = {
        "heading": "heading",
        "paragraph": "paragraph",
        "item": "list item",
        "table": "table",
        "fence": "code block",
    }
    examples = {
        "heading": [f'"{unmarked(s.block.text)[:40]}"' for s in page.sections[:3]],
        "table": [
            f'columns "{unmarked(" | ".join(b.rows[0].cells))[:60]}" on line {b.line}' for b in page.blocks if b.rows
        ][:2],
        "fence": [
            f"the one on line {block.line} holds checkboxes, which do not count there"
            for block in page.blocks
            if block.kind == "fence" and re.search(r"(?m)^ *+[-*] \[[ xX]\] ", block.text)
        ][:1],
    }
    parts = []
    for kind, count in counts.items():
        more = ", ..." if kind == "heading" and count > 3 else ""
        shown = f" ({', '.join(examples[kind])}{more})" if examples.get(kind) else ""
        parts.append(f"{count} {names[kind]}{'s' if count > 1 else ''}{shown}")
    return f"the file has {listed(parts)}" if parts else "the file has no text"
