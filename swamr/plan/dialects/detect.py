"""Which Markdown dialect a page is in, told by its content."""

from swamr.plan.dialects import left_out
from swamr.plan.dialects.checkboxes import Checkboxes
from swamr.plan.dialects.elements import read_elements
from swamr.plan.dialects.front_matter import read_front_matter
from swamr.plan.dialects.headings import Heading, Headings
from swamr.plan.dialects.order_hints import read_order_hints
from swamr.plan.dialects.outline import Outline, Section
from swamr.plan.dialects.tables import Tables
from swamr.plan.dialects.unmarked import Choice, Unmarked
from swamr.plan.inline import id_prefix
from swamr.plan.limits import MAX_TASKS, within
from swamr.plan.parsed import ParsedTask, Problems, Reading
from swamr.plan.red import mark_red
from swamr.plan.words import Words


def read_markdown(text: str, words: Words, problems: Problems) -> Reading:
    page = Outline(text, words, problems)
    reading = read_front_matter(page) or read_elements(page) or _read_blocks(page)
    reading.name, reading.description = reading.name or page.name(), reading.description or page.summary()
    reading.tech_stack = page.tech_stack()
    mark_red(reading.parsed_tasks, words, page)
    return reading


def _read_blocks(page: Outline) -> Reading:
    tables, boxes, headings = Tables(page), Checkboxes(page), Headings(page)
    titled = headings.tasks(has_boxes=bool(boxes.tasks))
    titled = [] if _only_group_boxes(page, titled, boxes) or _miss_a_phase(page, titled, boxes) else titled
    titled = [] if not boxes.tasks and _miss_most_phases(page, titled) else titled
    if not (tables.chosen or boxes.tasks or titled):
        tables.choose_loosely()
    dialect = _dialect(tables, boxes, titled)
    if dialect == "checklist" and (choice := _choose_unmarked(page, tables, boxes, headings)):
        dialect, titled = "list" if choice.items else "sections", choice.headings
    count = {"table": tables.count, "headings": len(titled), "sections": len(titled)}.get(dialect, len(boxes.tasks))
    within(count, MAX_TASKS, "tasks")
    if dialect == "table":
        reading = Reading(dialect, tables.read(), "stated" if tables.has_dependencies else "document")
    elif dialect in ("headings", "sections"):
        reading = Reading(
            dialect, _read_headings(headings, titled, tables, boxes, is_marked=dialect == "headings"), "document"
        )
    else:
        reading = Reading(dialect, boxes.read(), "speckit" if dialect == "speckit" else "document")
    if dialect not in ("headings", "sections"):
        boxes.details = _add_details(reading.parsed_tasks, headings, titled, is_table=dialect == "table")
    if dialect == "table":
        boxes.lend_marks(reading.parsed_tasks)
    _report(page, reading, tables, boxes)
    reading.order_hints = read_order_hints(page) + tables.order_hints(unchosen_only=dialect == "table")
    reading.done_mark = next((m for m, said in page.statuses.legend.items() if said == "completed" and m[0] != "["), "")
    return reading


def _dialect(tables: Tables, boxes: Checkboxes, titled: list[Heading]) -> str:
    """Plans mix forms: a summary table, steps as boxes. The tasks are in the form that has the most with ids."""
    with_ids = sum(bool(box.id) for box in boxes.tasks)
    if titled and boxes.dialect != "speckit":
        # Boxes under task headings are steps, unless they carry the ids and the headings only have numbers.
        says_task = titled[0].kind == "task" or bool(id_prefix(titled[0].id))
        with_ids = 0 if says_task else with_ids
    is_sure = any(table.is_sure for table in tables.chosen)
    if tables.has_dependencies:
        outnumbers_boxes = tables.count > with_ids or (tables.count == with_ids and boxes.dialect == "checklist")
    else:
        # A `#` column only counts the rows, as a summary's does.
        outnumbers_boxes = tables.count > with_ids and (
            bool(titled) or tables.has_codes or tables.count >= len(boxes.tasks)
        )
    if is_sure and outnumbers_boxes and tables.count >= len(titled):
        return "table"
    if titled and len(titled) >= with_ids:
        return "table" if tables.count > len(titled) and titled[0].kind != "task" else "headings"
    return "table" if tables.count > len(boxes.tasks) else boxes.dialect


def _only_group_boxes(page: Outline, titled: list[Heading], boxes: Checkboxes) -> bool:
    """Whether each task heading holds nothing but checkboxes that carry its number, as `Task 2` over `2.1`."""
    if boxes.dialect not in ("kiro", "openspec"):
        return False
    numbers = {box.block: box.id.partition(".")[0] for box in boxes.all}
    runs = ((h, [b for b in page.blocks[h.section.block.index + 1 : h.section.end] if not b.parent]) for h in titled)
    return all(blocks and all(numbers.get(block) == heading.id for block in blocks) for heading, blocks in runs)


def _miss_a_phase(page: Outline, titled: list[Heading], boxes: Checkboxes) -> bool:
    """Headings with only a number are not the tasks where some phase has checkboxes and no such heading."""
    if not titled or any(heading.kind != "id" or id_prefix(heading.id) for heading in titled):
        return False
    with_headings = page.holders({heading.section.block.line for heading in titled})
    numbers = {section.group.key for section in with_headings}
    with_boxes = page.holders({box.block.line for box in boxes.tasks})
    missed = (s for s in with_boxes if s.group.word and s.group.key not in numbers)
    return any(missed) and any(heading.section in with_boxes for heading in titled)


def _miss_most_phases(page: Outline, titled: list[Heading]) -> bool:
    """Where only the first of several phases is spelled out in steps, it is the phases that are the tasks."""
    if not titled or any(heading.kind == "task" or id_prefix(heading.id) for heading in titled):
        return False
    lines = {heading.section.block.line for heading in titled}
    with_steps = {section.group.key for section in page.holders(lines) if page.is_part(section) and section.group.word}
    return 0 < len(with_steps) < len(left_out.empty_phases(page, lines, set()))


def _choose_unmarked(page: Outline, tables: Tables, boxes: Checkboxes, headings: Headings) -> Choice | None:
    """Settle a plan that has no ids: None leaves it a checklist."""
    if boxes.tasks:
        # GSD's roadmap lists its phases as checkboxes, and gives each phase its dependencies under a heading.
        phases = Unmarked(page, headings).phases() if boxes.purposes.of_phases else []
        if phases and phases[0].kind == "phase" and any("depends_on" in headings.fields(phase) for phase in phases):
            return Choice("headings", phases)
        boxes.complete_phases()
        boxes.purposes.report_doubts(boxes.tasks)
        return None
    if tables.has_unknown_links():
        return None
    unmarked = Unmarked(page, headings)
    choice = unmarked.of_work()
    if not choice:
        boxes.take_all()
        choice = None if boxes.tasks else unmarked.of_to_do_list()
    if choice:
        unmarked.report(choice)
        boxes.take_items(choice.items)
    return choice


def _read_headings(
    headings: Headings, titled: list[Heading], tables: Tables, boxes: Checkboxes, *, is_marked: bool
) -> list[ParsedTask]:
    parsed_tasks = headings.read(titled)
    if not is_marked:
        boxes.lend_to_phases(parsed_tasks)
        if len({parsed.task.id for parsed in parsed_tasks}) < len(parsed_tasks):
            for parsed in parsed_tasks:
                parsed.alias, parsed.task.id = parsed.task.id, ""
    tables.lend_marks(parsed_tasks)
    if is_marked:
        boxes.lend_marks(parsed_tasks)
    sections = {heading.section.block.line: heading.section for heading in titled}
    for parsed in parsed_tasks:
        if section := sections.get(parsed.task.line):
            headings.page.inherit_status(parsed, section.parent)
    return parsed_tasks


def _report(page: Outline, reading: Reading, tables: Tables, boxes: Checkboxes) -> None:
    parsed_tasks = reading.parsed_tasks
    if reading.dialect in ("table", "sections", "list") or not parsed_tasks:
        tables.report_unread(parsed_tasks)
    tables.report_left_out(parsed_tasks, reading.dialect)
    left_out.report_boxes(page, boxes, parsed_tasks, reading.dialect)
    left_out.report_phases(page, parsed_tasks)
    left_out.report_later_phases(page, parsed_tasks)
    left_out.report_headings(page, parsed_tasks)
    if reading.dialect == boxes.dialect:
        left_out.report_items(page, boxes, parsed_tasks)
    left_out.report_lists(page, parsed_tasks)
    reading.seen = "" if parsed_tasks else left_out.seen(page)
    left_out.report_fences(page)


def _add_details(
    parsed_tasks: list[ParsedTask], headings: Headings, titled: list[Heading], *, is_table: bool
) -> set[Section]:
    """A heading that repeats a task's id adds to that task. Return those that did."""
    used = set()
    by_id: dict[str, ParsedTask | None] = {}
    for parsed in parsed_tasks:
        by_id[parsed.task.id] = None if parsed.task.id in by_id else parsed
    tasks = {heading.section for heading in titled}
    holders = {parsed.section for parsed in parsed_tasks} | {parsed.phase for parsed in parsed_tasks}
    series = {id_prefix(task_id) for task_id in by_id}
    for heading in headings.all:
        if heading.section.group in holders or not (heading.section in tasks or id_prefix(heading.id)):
            continue
        if known := by_id.get(heading.id):
            headings.add_details(known, heading)
            used.add(heading.section)
        elif is_table and heading.id not in by_id and heading.section in tasks and id_prefix(heading.id) in series:
            message = f"{heading.id} has a heading but no row, so it is not a task; add it to a task table"
            headings.page.problems.warn(heading.section.block.line, message)
    return used
