"""Which Markdown dialect a page is in, told by its content."""

from swamr.plan.dialects.checkboxes import Checkboxes
from swamr.plan.dialects.elements import read_elements
from swamr.plan.dialects.front_matter import read_front_matter
from swamr.plan.dialects.headings import Heading, Headings
from swamr.plan.dialects.order_hints import read_order_hints
from swamr.plan.dialects.outline import Outline
from swamr.plan.dialects.tables import Tables
from swamr.plan.inline import id_prefix
from swamr.plan.limits import MAX_TASKS, within
from swamr.plan.parsed import ParsedTask, Problems, Reading
from swamr.plan.words import Words


def read_markdown(text: str, words: Words, problems: Problems) -> Reading:
    page = Outline(text, words, problems)
    reading = read_front_matter(page) or read_elements(page) or _read_blocks(page)
    reading.name, reading.description = reading.name or page.name(), reading.description or page.summary()
    reading.tech_stack = page.tech_stack()
    return reading


def _read_blocks(page: Outline) -> Reading:
    tables, boxes, headings = Tables(page), Checkboxes(page), Headings(page)
    titled = headings.tasks(has_boxes=bool(boxes.all))
    if not (tables.chosen or boxes.tasks or titled):
        tables.choose_loosely()
    dialect = _dialect(tables, boxes, titled)
    within({"table": tables.count, "headings": len(titled)}.get(dialect, len(boxes.tasks)), MAX_TASKS, "tasks")
    if dialect == "table":
        reading = Reading(dialect, tables.read(), "stated" if tables.has_dependencies else "document")
    elif dialect == "headings":
        reading = Reading(dialect, headings.read(titled), "document")
        tables.lend_marks(reading.parsed_tasks)
    else:
        reading = Reading(dialect, boxes.read(), "speckit" if dialect == "speckit" else "document")
        boxes.report_unread()
    if dialect != "headings":
        _add_details(reading.parsed_tasks, headings, titled, is_table=dialect == "table")
    if dialect in ("table", "headings"):
        boxes.lend_marks(reading.parsed_tasks)
    if dialect == "table" or not reading.parsed_tasks:
        tables.report_unread(reading.parsed_tasks)
    else:
        _report_tables(tables, reading)
    if page.document.unclosed_fence:
        page.problems.warn(
            page.document.unclosed_fence, "this code fence is never closed, so nothing after it is read; close it"
        )
    reading.order_hints = read_order_hints(page) + tables.order_hints(unchosen_only=dialect == "table")
    reading.done_mark = next((mark for mark, status in page.statuses.legend.items() if status == "completed"), "")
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
        outnumbers_boxes = tables.count > with_ids and (bool(titled) or 3 * tables.count >= len(boxes.tasks))
    if is_sure and outnumbers_boxes and tables.count >= len(titled):
        return "table"
    if titled and len(titled) >= with_ids:
        return "table" if tables.count > len(titled) and titled[0].kind != "task" else "headings"
    return "table" if tables.count > len(boxes.tasks) else boxes.dialect


def _add_details(parsed_tasks: list[ParsedTask], headings: Headings, titled: list[Heading], *, is_table: bool) -> None:
    """A heading that repeats a task's id adds to that task."""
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
        elif is_table and heading.id not in by_id and heading.section in tasks and id_prefix(heading.id) in series:
            message = f"{heading.id} has a heading but no row, so it is not a task; add it to a task table"
            headings.page.problems.warn(heading.section.block.line, message)


def _report_tables(tables: Tables, reading: Reading) -> None:
    """Warn of a task table in a plan whose tasks are in another form, unless it only sums them up."""
    ids = {parsed.task.id for parsed in reading.parsed_tasks} | {
        group for parsed in reading.parsed_tasks for group in parsed.parents
    }
    for table in tables.chosen:
        if table.is_sure and "depends_on" in table.meanings and not tables.ids(table) & ids:
            message = (
                f"this table looks like tasks, but the plan was read as {reading.dialect}; write all tasks in one form"
            )
            tables.page.problems.warn(table.block.line, message)
