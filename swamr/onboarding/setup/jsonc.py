"""Adding one server to a JSON file and taking it out, leaving every other character, comments included, in place.

In an object that was there but empty, a new member stands right against the brace. In an object of our making it has a
line of its own. That is how removal knows whether the object should go too.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from swamr.errors import SwamrError
from swamr.onboarding.setup.marked import line_end

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[}}\]])")
_GAP = re.compile(r"[\s,:]*")


@dataclass(frozen=True)
class _Member:
    name: str
    start: int
    value: int
    end: int


def load(text: str) -> dict[str, Any]:
    try:
        document = json.loads(_strict(text)) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise SwamrError(
            f"not valid JSON at line {error.lineno}: {error.msg}; "
            "look there for curly quotes, no-break spaces or a missing comma"
        ) from error
    except (RecursionError, ValueError) as error:
        raise SwamrError("too deeply nested, or a number is too long; trim it") from error
    if not isinstance(document, dict):
        raise SwamrError("does not hold a JSON object; fix it, or move it away")
    return document


def fresh(table: str, name: str, entry: object, preamble: dict[str, str]) -> str:
    """A whole file. The preamble comes last, which sets it apart from a file of the user's that had only that."""
    rest = "".join(f",\n  {json.dumps(key)}: {json.dumps(value)}" for key, value in preamble.items())
    return f'{{\n  "{table}": {{\n    "{name}": {json.dumps(entry)}\n  }}{rest}\n}}\n'


def add(text: str, table: str, name: str, entry: object) -> str:
    strict, line = _strict(text), f'"{name}": {json.dumps(entry)}'
    root = strict.index("{")
    if servers := _find(strict, root, table):
        return _append(text, servers.value, line)
    members = _members(strict, root)
    indent, end = _indent(text, members[0].start) if members else "", line_end(text)
    return _append(text, root, f'"{table}": {{{end}{indent}{indent or "  "}{line}{end}{indent}}}')


def remove(text: str, table: str, name: str) -> str:
    strict = _strict(text)
    servers = _find(strict, strict.index("{"), table)
    entry = servers and _find(strict, servers.value, name)
    if not servers or not entry:
        return text
    alone = not (text[servers.value + 1 : entry.start] + text[entry.end : servers.end - 1]).strip()
    return _cut(text, servers if alone and entry.start > servers.value + 1 else entry)


def _append(text: str, brace: int, member: str) -> str:
    members = _members(_strict(text), brace)
    if not members:
        return text[: brace + 1] + member + text[brace + 1 :]
    last, bare = members[-1], _blank(_COMMENT, text)
    close = bare.index("}", last.end)
    tail = text[last.end : close].rstrip()
    gap = line_end(text) + _indent(text, last.start) if "\n" in text[brace:close] else " "
    added = f"{tail}{gap}{member}," if "," in bare[last.end : close] else f",{tail}{gap}{member}"
    return text[: last.end] + added + text[last.end + len(tail) :]


def _cut(text: str, member: _Member) -> str:
    """Take out a member, the space before it, and one of the commas beside it."""
    bare = _blank(_COMMENT, text)
    before, after = text[: member.start], text[member.end :]
    earlier = len(bare[: member.start].rstrip()) - 1
    later = len(after) - len(bare[member.end :].lstrip())
    if after[later] == ",":
        after = after[:later] + after[later + 1 :]
    elif bare[earlier] == ",":
        before = before[:earlier] + before[earlier + 1 :]
    # What follows on the member's line must not slide up into a comment on the line before.
    slides = text[earlier + 1 : member.start].strip() and not after.startswith(("\n", "\r\n"))
    return (before if slides and "\n" in before[len(before.rstrip()) :] else before.rstrip()) + after


def _find(strict: str, brace: int, name: str) -> _Member | None:
    """Of two members with one name, parsers take the last."""
    return next((member for member in reversed(_members(strict, brace)) if member.name == name), None)


def _members(strict: str, brace: int) -> list[_Member]:
    decode, members = json.JSONDecoder().raw_decode, []
    start = _after_gap(strict, brace + 1)
    while strict[start] != "}":
        name, end = decode(strict, start)
        value = _after_gap(strict, end)
        members.append(_Member(name, start, value, decode(strict, value)[1]))
        start = _after_gap(strict, members[-1].end)
    return members


def _after_gap(strict: str, at: int) -> int:
    gap = _GAP.match(strict, at)
    return gap.end() if gap else at


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip())]


def _strict(text: str) -> str:
    """Plain JSON in which everything has the same offset and line as in `text`."""
    return _blank(_LAST_COMMA, _blank(_COMMENT, text))


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r"[^\n]", " ", found[0]) if found[1] else found[0], text)
