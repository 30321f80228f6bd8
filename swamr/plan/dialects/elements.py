"""GSD's plans, in which each task is a `<task>` or `<feature>` element.

They are not XML, since the code in them is not escaped.
"""

import re
import textwrap

from swamr.plan import inline
from swamr.plan.dialects.fields import Field, apply
from swamr.plan.dialects.outline import Outline
from swamr.plan.limits import MAX_TASKS, within
from swamr.plan.parsed import ParsedTask, Reading

_OPENS = re.compile(r"\s*+<(?:task|feature)(?:\s[^<>]*+)?>")
_TITLES = ("name", "title", "what-built", "decision", "action")
_FIELDS = {"files": "files", "verify": "verify", "done": "criteria", "acceptance_criteria": "criteria"}


def read_elements(page: Outline) -> Reading | None:
    lines = page.document.lines
    starts = [number for number, line in enumerate(lines, 1) if "<" in line and _OPENS.match(line)]
    within(len(starts), MAX_TASKS, "tasks")
    # A sample in a plan of another form is no task. Once a real element has begun, its fences may be unbalanced.
    fences = (block for block in page.blocks if block.kind == "fence") if starts else ()
    fenced = {number for block in fences for number in range(block.line, block.last_line + 1)}
    starts = starts[next((at for at, number in enumerate(starts) if number not in fenced), len(starts)) :]
    parsed_tasks = []
    for first, following in zip(starts, [*starts[1:], len(lines) + 1], strict=False):
        text = re.split("</task>|</feature>", "\n".join(lines[first - 1 : following - 1]), maxsplit=1)[0]
        parsed_tasks.append(_task(page, text, first))
    if not any(parsed.task.description for parsed in parsed_tasks):
        return None
    for parsed in parsed_tasks:
        parsed.task.description = parsed.task.description or "Checkpoint"
    objective = _child("\n".join(lines[: starts[0]]), "objective")
    return Reading("gsd", parsed_tasks, "document", description=objective)


def _task(page: Outline, text: str, line: int) -> ParsedTask:
    opening, _, inside = text.partition(">")
    title = next(filter(None, (_child(inside, name) for name in _TITLES)), "").partition("\n")[0]
    word = page.words.pattern("task").match(title)
    found = inline.leading_id(title[word.end() :].lstrip()) if word else None
    found = found if found and re.search(r"\d", found.id) else None
    parsed = page.parsed(found.id if found else "", line, None)
    parsed.task.description = inline.title(found.rest if found else title)
    parsed.task.body = textwrap.dedent(inside).strip()
    for name, meaning in _FIELDS.items():
        if value := _child(inside, name):
            apply(
                page,
                parsed,
                Field(meaning, name, line, re.sub(r"</?(?:automated|manual)>", "", value).strip()),
                in_cell=False,
            )
    if "checkpoint:" in opening:
        page.problems.note(line, "this checkpoint is meant for a person, but an agent will get it like any other task")
    return parsed


def _child(text: str, name: str) -> str:
    inside, closed, _ = text.partition(f"<{name}>")[2].partition(f"</{name}>")
    return textwrap.dedent(inside).strip() if closed else ""
