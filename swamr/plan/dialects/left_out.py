"""Saying what looked like work and did not become a task, and what a refused file held."""

import re
from collections import Counter

from swamr.errors import listed
from swamr.plan.dialects.checkboxes import Checkboxes
from swamr.plan.dialects.outline import Outline, Section
from swamr.plan.dialects.purposes import Box
from swamr.plan.inline import unmarked
from swamr.plan.parsed import ParsedTask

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
        # Where the tasks have ids, a list of checks was never a candidate.
        if purpose == "legend" or (purpose == "checks" and dialect not in ("checklist", "sections", "list")):
            continue
        if section in holders and not purpose and not (section and section.is_non_task):
            for box in found:
                message = "this checkbox is not a task, as it has no id like the others; give it one"
                page.problems.warn(box.block.line, message)
        else:
            _report_list(page, found, purpose, dialect)


def _report_list(page: Outline, boxes: list[Box], purpose: str, dialect: str) -> None:
    first = boxes[0].block
    section, label = page.section_of[first.index], page.label_of(first)
    name = label or (unmarked(section.block.text) if section else "")
    under = f' under "{name[:60]}"' if name else ""
    what = f"{len(boxes)} checkboxes{under} are" if len(boxes) > 1 else f"the checkbox{under} is"
    if purpose:
        names = [label, *(above.group.name for above in (section.chain() if section else []))]
        is_clear = purpose == "summary" or (
            purpose == "checks" and any(map(page.words.pattern("criteria").search, names))
        )
        message = f"{what} taken for {_TAKEN_FOR[purpose]}, not for tasks; move any that is a task among the others"
    else:
        is_clear = section is not None and section.is_non_task
        message = f"{what} left out, since the plan was read as {dialect}; write all tasks in one form"
    (page.problems.note if is_clear else page.problems.warn)(first.line, message)


def report_phases(page: Outline, parsed_tasks: list[ParsedTask]) -> None:
    """Warn of a phase that gave no task, where others of its kind gave some."""
    held = page.holders({parsed.task.line for parsed in parsed_tasks})
    numbers = {s.group.key for s in held} | {p.phase.key for p in parsed_tasks}
    kinds = {section.group.word for section in held} - {""}
    lines = {parsed.task.line for parsed in parsed_tasks}
    for section in page.sections:
        key = section.group.key
        if key[0] not in kinds or key in numbers or section.purpose or page.status_of(section):
            continue
        if section.end > section.block.index + 1 and not any(above.block.line in lines for above in section.chain()):
            numbers.add(key)
            page.problems.warn(
                section.block.line,
                f'"{unmarked(section.block.text)[:60]}" gives no task, so nobody will do it; '
                "write its work as the other phases do",
            )


def report_fences(page: Outline) -> None:
    """Warn of a code fence that hides the plan: it is never closed, or only by the end of a later one."""
    if line := page.document.unclosed_fence:
        page.problems.warn(line, "this code fence is never closed, so nothing after it is read; close it")
    for block in page.blocks:
        if block.kind != "fence" or block.info in ("markdown", "md") or block.line == page.document.unclosed_fence:
            continue
        opener = re.search(r"(?m)^```\w", block.text) if "````" not in page.document.lines[block.line - 1] else None
        hidden = re.findall(r"(?m)^#{2,6} (.+)", block.text[: opener.start()]) if opener else []
        if heading := next(filter(page.names_part, hidden), None):
            page.problems.warn(
                block.line, f'this code fence is not closed, so "{heading[:60]}" is read as code; close it'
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
