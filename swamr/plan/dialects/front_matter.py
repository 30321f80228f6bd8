"""Tasks in YAML front matter: Cursor's `todos`, and the one task of a Backlog.md file."""

import re
from typing import TYPE_CHECKING

from swamr.plan import inline
from swamr.plan.dialects.fields import Field, apply, find_fields
from swamr.plan.dialects.outline import Outline
from swamr.plan.limits import MAX_EDGES, MAX_FRONT_MATTER, MAX_TASKS, within
from swamr.plan.parsed import DependencyText, Mark, ParsedTask, Reading

if TYPE_CHECKING:
    from yaml import Node

_CURSOR = (r"todos:(?! *\[\])",)
_BACKLOG = (r"id: *\W?[A-Za-z]++-\d", "title:", "status:", "(?:assignee|dependencies|created_date):")
_PEOPLE = re.compile(r"(?m)^(?:assignee|reporter):.*+(?:\n *+- .*+)*+")


def read_front_matter(page: Outline) -> Reading | None:
    """The plan, if its front matter holds tasks. Other front matter is never parsed."""
    text = page.document.front_matter
    is_cursor, is_backlog = (all(re.search(f"(?m)^{key}", text) for key in keys) for keys in (_CURSOR, _BACKLOG))
    if not (is_cursor or is_backlog):
        return None
    import yaml

    within(len(text), MAX_FRONT_MATTER, "characters of front matter")
    # Backlog.md accepts `assignee: @name`, which YAML does not. People are not read, and no column may move.
    text = _PEOPLE.sub(lambda people: people[0].replace("@", "_"), text)
    try:
        # Nodes keep their lines, and their values stay text: 2.10 is not 2.1.
        keys = _mapping(yaml.compose(text, yaml.SafeLoader))
    except (yaml.YAMLError, RecursionError) as error:
        place, cause = getattr(error, "problem_mark", None), getattr(error, "problem", "it cannot be parsed")
        page.problems.warn(
            place.line + 1 if place else 1,
            f"the tasks in the front matter are not read, as it is not valid YAML ({cause}); "
            "put quotes around a value that holds a colon or starts with punctuation",
        )
        return None
    return _cursor(page, keys) if is_cursor else _backlog(page, keys)


def _cursor(page: Outline, keys: "dict[str, Node]") -> Reading | None:
    parsed_tasks, edges = [], 0
    # An alias repeats a node at no cost in text.
    nodes = dict.fromkeys(_items(keys.get("todos")))
    within(len(nodes), MAX_TASKS, "tasks")
    for node in nodes:
        todo = _mapping(node)
        within(edges := edges + len(_items(todo.get("dependencies"))), MAX_EDGES, "dependencies")
        if text := _text(todo.get("content") or todo.get("title") or todo.get("id") or node):
            parsed_tasks.append(_task(page, todo, text, node.start_mark.line + 1, "completed"))
        else:
            page.problems.warn(node.start_mark.line + 1, "this todo is not a task, as it has no content; give it one")
    if not parsed_tasks:
        return None
    if box := next((block for block in page.blocks if block.kind == "item" and inline.BOX.match(block.text)), None):
        page.problems.note(box.line, "checkboxes are not tasks in this plan, since its front matter has todos")
    return Reading("cursor", parsed_tasks, "document", _text(keys.get("name")), _text(keys.get("overview")))


def _backlog(page: Outline, keys: "dict[str, Node]") -> Reading | None:
    if not _text(keys.get("id")):
        return None
    title = _text(keys.get("title"))
    parsed = _task(page, keys, title, keys["id"].start_mark.line + 1, "Done")
    parsed.task.body = page.document.source(1, len(page.document.lines))
    apply(page, parsed, Field("priority", "priority", parsed.task.line, _text(keys.get("priority"))), in_cell=False)
    for found in find_fields(page, page.blocks)[0]:
        if found.meaning == "criteria":
            found.items = [re.sub(r"^#\d+ ", "", item) for item in found.items]
            apply(page, parsed, found, in_cell=False)
    return Reading("backlog", [parsed], "stated", inline.title(title))


def _task(page: Outline, keys: "dict[str, Node]", text: str, line: int, done: str) -> ParsedTask:
    parsed = page.parsed(_text(keys.get("id")), line, None)
    title, _, parsed.task.body = text.partition("\n")
    parsed.task.description = inline.title(title)
    for need in _items(keys.get("dependencies")):
        parsed.needs += [DependencyText(_text(need), need.start_mark.line + 1, "id")] if _text(need) else []
    if status := _text(keys.get("status")):
        place = keys["status"].start_mark
        parsed.task.status = page.statuses.read(status) or "pending"
        parsed.marks.append(Mark("yaml", place.line + 1, place.column, status, done))
    return parsed


def _mapping(node: "Node | None") -> "dict[str, Node]":
    return {_text(key): value for key, value in node.value} if node and node.id == "mapping" else {}


def _items(node: "Node | None") -> "list[Node]":
    """The entries of a list. A lone value is a list of one."""
    return [] if not node or node.tag.endswith(":null") else node.value if node.id == "sequence" else [node]


def _text(node: "Node | None") -> str:
    if not node or node.id != "scalar" or node.tag.endswith(":null"):
        return ""
    # An escape in quotes can spell half of a surrogate pair, or a NUL.
    return str(node.value).encode(errors="replace").decode().replace("\0", "\ufffd").strip()
