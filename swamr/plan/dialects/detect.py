"""Which Markdown dialect a page is in, told by its content."""

from swamr.plan.dialects.checkboxes import Checkboxes
from swamr.plan.dialects.headings import Heading, Headings
from swamr.plan.dialects.order_hints import read_sketches
from swamr.plan.dialects.outline import Page
from swamr.plan.dialects.tables import Tables
from swamr.plan.inline import stem
from swamr.plan.limits import MAX_TASKS, within
from swamr.plan.parsed import Draft, Problems, Reading
from swamr.plan.words import Words


def read_markdown(text: str, words: Words, problems: Problems) -> Reading:
    page = Page(text, words, problems)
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
        tables.lend_marks(reading.drafts)
    else:
        reading = Reading(dialect, boxes.read(), "speckit" if dialect == "speckit" else "document")
        boxes.report_unread()
    if dialect != "headings":
        _add_details(reading.drafts, headings, titled, is_table=dialect == "table")
    if dialect in ("table", "headings"):
        boxes.lend_marks(reading.drafts)
    if dialect == "table" or not reading.drafts:
        tables.report_unread(reading.drafts)
    else:
        _report_tables(tables, reading)
    if page.document.unclosed_fence:
        problems.warn(
            page.document.unclosed_fence, "this code fence is never closed, so nothing after it is read; close it"
        )
    reading.name, reading.description, reading.tech_stack = page.name(), page.summary(), page.tech_stack()
    reading.sketches = read_sketches(page) + tables.sketches(unchosen_only=dialect == "table")
    reading.done_mark = next((mark for mark, status in page.statuses.legend.items() if status == "completed"), "")
    return reading


def _dialect(tables: Tables, boxes: Checkboxes, titled: list[Heading]) -> str:
    """Plans mix forms: a summary table, steps as boxes. The tasks are in the form that has the most with ids."""
    with_ids = sum(bool(box.id) for box in boxes.tasks)
    if titled and boxes.dialect != "speckit":
        # Boxes under task headings are steps, unless they carry the ids and the headings only have numbers.
        says_task = titled[0].kind == "task" or bool(stem(titled[0].id))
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


def _add_details(drafts: list[Draft], headings: Headings, titled: list[Heading], *, is_table: bool) -> None:
    """A heading that repeats a task's id adds to that task."""
    by_id: dict[str, Draft | None] = {}
    for draft in drafts:
        by_id[draft.task.id] = None if draft.task.id in by_id else draft
    tasks = {heading.section for heading in titled}
    holders = {draft.section for draft in drafts} | {draft.phase for draft in drafts}
    series = {stem(task_id) for task_id in by_id}
    for heading in headings.all:
        if heading.section.group in holders or not (heading.section in tasks or stem(heading.id)):
            continue
        if known := by_id.get(heading.id):
            headings.add_details(known, heading)
        elif is_table and heading.id not in by_id and heading.section in tasks and stem(heading.id) in series:
            message = f"{heading.id} has a heading but no row, so it is not a task; add it to a task table"
            headings.page.problems.warn(heading.section.block.line, message)


def _report_tables(tables: Tables, reading: Reading) -> None:
    """Warn of a task table in a plan whose tasks are in another form, unless it only sums them up."""
    ids = {draft.task.id for draft in reading.drafts} | {group for draft in reading.drafts for group in draft.parents}
    for table in tables.chosen:
        if table.is_sure and "depends_on" in table.meanings and not tables.ids(table) & ids:
            message = (
                f"this table looks like tasks, but the plan was read as {reading.dialect}; write all tasks in one form"
            )
            tables.page.problems.warn(table.block.line, message)
