"""A Markdown text as a flat list of blocks, built from markdown-it's tokens.

The parser is tuned to how plans are typed rather than to how they render: indentation never makes code, only comments
are HTML, and a quote is a paragraph. Lines keep their numbers throughout, so a block can be found again in the file.
"""

import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block, paragraph
from markdown_it.token import Token

from swamr.plan.limits import MAX_CELLS, MAX_LINES, MAX_NESTING, MAX_TASKS, Unreadable, within

LINE_END = re.compile(r"(\r\n|\r|\n)")
_LOOK_ALIKES = {0: "\ufffd", 0xA0: " ", 0x2007: " ", 0x202F: " ", 0x3000: " ", 0x200B: None, 0xFEFF: None}
_FRONT_MATTER = re.compile(
    r"\A(\n*+(---|\+\+\+) *+\n\n*+(?:#.*+\n)?[\w\"-]++ *+[:=].*+\n"
    # Past 300 lines, only what looks like YAML goes on: a plan may also open with a rule.
    r"(?:(?!\2|\.\.\.).*+\n){0,300}+(?:(?:[ \t].*+|- .*+|[\w-]++:.*+|)\n)*+)(?:\2|\.\.\.) *+$",
    re.M,
)
_FENCE = re.compile(r"(`{3,}+(?!.*`)|~{3,}+)(.*)")
_ITEM = re.compile(r"(?:[-*+]|\d{1,9}[.)])[ \t]")
_MISTYPED = re.compile(r"^ *+(```|~~~)(?s:.*?)^ *+\1|^(#{2,6})(?=[^\W\d])|^( *+\d{1,3}\.)\)(?= )", re.M)
_BOLD_BOX = re.compile(r"\A(\*\*)(\[[ xX]\]) ")
_BARE_BOXES = re.compile(r"(?: *+\[[ xX]?\] .++\n?)++")
_NESTED_FENCE_LINES = 300
_WRAPPED_LINES = 20


@dataclass(slots=True)
class Row:
    line: int
    cells: list[str]


@dataclass(slots=True, eq=False)
class Block:
    kind: Literal["heading", "item", "paragraph", "table", "fence"]
    index: int
    line: int
    """Its first line, counted from 1."""
    last_line: int
    parent: "Block | None"
    """The list item that holds it."""
    text: str = ""
    """For an item, its first paragraph."""
    level: int = 0
    info: str = ""
    """A fence's language, or an ordered item's number."""
    end: int = 0
    """The index after the last block that an item holds."""
    rows: list[Row] = field(default_factory=list)


class Document:
    def __init__(self, text: str) -> None:
        text = unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n").translate(_LOOK_ALIKES))
        _refuse_early(text)
        found = _FRONT_MATTER.match(text)
        self.front_matter = found[1] if found else ""
        """The lines up to the closing `---`. In `lines` they are blank."""
        text = textwrap.dedent("\n" * found[0].count("\n") + text[found.end() :] if found else text)
        self.lines = text.split("\n")
        self.blocks: list[Block] = []
        self.unclosed_fence: int | None = None
        tokens: list[Token] = []
        _parser().block.parse(_MISTYPED.sub(_mended, text), _parser(), {}, tokens)
        self._gather(iter(tokens))

    def source(self, first: int, last: int) -> str:
        """The lines from `first` to `last`, without the indentation that they share or a rule at their end."""
        lines = self.lines[first - 1 : last]
        while lines and lines[-1].strip() in ("", "---", "***", "___"):
            lines.pop()
        return textwrap.dedent("\n".join(re.sub(r"^[ \t]+", lambda s: s[0].expandtabs(4), x) for x in lines)).strip(
            "\n"
        )

    def _gather(self, tokens: Iterator[Token]) -> None:
        items: list[Block] = []
        for token in tokens:
            if token.type == "list_item_close":
                items.pop().end = len(self.blocks)
            elif token.map and token.type in (
                "list_item_open",
                "heading_open",
                "paragraph_open",
                "table_open",
                "fence",
            ):
                at = len(self.blocks)
                parent = items[-1] if items else None
                block = Block("item", at, token.map[0] + 1, token.map[1], parent, info=token.info, end=at + 1)
                if token.type == "list_item_open":
                    items.append(block)
                else:
                    self._fill(block, token, tokens)
                if block.kind == "paragraph" and parent and parent.line == block.line:
                    parent.text = _BOLD_BOX.sub(r"\2 \1", block.text)
                elif block.kind == "paragraph" and not parent and _BARE_BOXES.fullmatch(block.text):
                    for number, line in enumerate(block.text.split("\n"), block.line):
                        at = len(self.blocks)
                        self.blocks.append(Block("item", at, number, number, None, line.strip(), end=at + 1))
                else:
                    self.blocks.append(block)

    def _fill(self, block: Block, token: Token, tokens: Iterator[Token]) -> None:
        if token.type == "table_open":
            block.kind, block.rows = "table", self._rows(tokens)
        elif token.type == "fence":
            block.kind, block.text = "fence", token.content
            if token.meta["unclosed"]:
                self.unclosed_fence = block.line
        else:
            block.kind, block.text = "paragraph", next(tokens).content
            if token.type == "heading_open" and self._is_heading(block, token):
                block.kind, block.level = "heading", int(token.tag[1])
            elif rows := self._loose_rows(block):
                block.kind, block.rows = "table", rows

    def _is_heading(self, block: Block, token: Token) -> bool:
        if token.markup == "-" and (
            "\n" in block.text or block.text.startswith(("*", "|")) or block.text.endswith(".")
        ):
            return False  # a rule typed straight under a paragraph
        return not self.lines[block.line - 1].startswith(("    ", "\t")) and block.parent is None

    def _rows(self, tokens: Iterator[Token]) -> list[Row]:
        rows: list[Row] = []
        for token in tokens:
            if token.type == "tr_open" and token.map:
                rows.append(Row(token.map[0] + 1, []))
            elif token.type == "inline":
                rows[-1].cells.append(token.content)
            elif token.type == "table_close":
                break
        for row in rows[1:]:
            # Markdown cuts a cell at a bare pipe even inside code, and drops the cells that this pushes off the end.
            if self.lines[row.line - 1].count("|") > len(row.cells) + 1 or any(c.count("`") % 2 for c in row.cells):
                cells = self._cells(row.line)
                row.cells = cells if len(cells) >= len(row.cells) else row.cells
        return rows

    def _loose_rows(self, block: Block) -> list[Row]:
        """The rows of a table that Markdown takes for a paragraph: its rule is wrong, or a blank line cut it in two."""
        lines = enumerate(block.text.split("\n"), block.line)
        piped = [(number, line) for number, line in lines if line.lstrip().startswith("|") and line.count("|") > 2]
        if not piped or (block.parent and block.parent.line == block.line):
            return []
        return [Row(number, self._cells(number)) for number, line in piped if line.strip("|:-–— \t")]

    def _cells(self, number: int) -> list[str]:
        line = self.lines[number - 1]
        return [line[start:end].strip().replace("\\|", "|") for start, end in cell_spans(line)]


def _mended(found: re.Match[str]) -> str:
    """Make `##Tasks` a heading and `1.) Dig` an item. Fenced code is matched only to be passed over."""
    return found[0] if found[1] else f"{found[2] or found[3]} "


def _refuse_early(text: str) -> None:
    """Apply the limits that can be seen without parsing, which takes seconds at these sizes."""
    within(text.count("\n"), MAX_LINES, "lines")
    within(text.count("|"), MAX_CELLS, "table cells")
    if text.count("\n") < MAX_TASKS:
        return
    rows: Counter[str] = Counter()
    for table in re.finditer(r"(?m)^(\|.*+)\n(?:\|.*+\n)++", text + "\n"):
        rows[table[1]] += table[0].count("\n") - 2
    # Under task headings, boxes are only steps. A numbered box with no dot may be a group.
    headings = len(re.findall(r"(?mi)^#{1,6} \W{0,4}(?:task |T-?)\d", text))
    boxes = len(re.findall(r"(?m)^[-*+] \[.\] (?!\d++\.? )", text))
    within(max(0, *rows.values(), headings or boxes), MAX_TASKS, "tasks")


def cell_spans(line: str, *, keep_code: bool = True) -> list[tuple[int, int]]:
    """Where the cells of a table row start and end."""
    pattern = r"\\\||`[^`]{0,2000}+`|\|" if keep_code else r"\\\||\|"
    pipes = [found.start() for found in re.finditer(pattern, line) if found[0] == "|"]
    spans = [(left + 1, right) for left, right in pairwise([-1, *pipes, len(line)])]
    outer = {0, len(spans) - 1}
    return [span for at, span in enumerate(spans) if at not in outer or line[span[0] : span[1]].strip()]


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 4 * MAX_NESTING}).enable("table")
    parser.disable(["code", "blockquote", "reference"])
    interrupts = ["paragraph", "blockquote", "list"]
    parser.block.ruler.before("table", "limits", _limits)
    parser.block.ruler.at("fence", _fence, {"alt": interrupts})
    parser.block.ruler.before("list", "next_item", _next_item, {"alt": ["paragraph"]})
    parser.block.ruler.at("paragraph", _paragraph)
    parser.block.ruler.at("html_block", _comment, {"alt": interrupts[:2]})
    return parser


def _limits(state: StateBlock, line: int, _end: int, _silent: bool) -> bool:
    """Refuse what markdown-it would cut off in silence, or fill the memory with."""
    if state.level > 2 * MAX_NESTING:
        raise Unreadable(line + 1, f"lists are nested more than {MAX_NESTING} deep; flatten them")
    within(len(state.tokens) // 4, MAX_CELLS, "blocks and table cells", line + 1)
    return False


def _text(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def _next_item(state: StateBlock, line: int, _end: int, silent: bool) -> bool:
    """End an item at the next one, where CommonMark joins the two because the whole list is indented."""
    return silent and state.sCount[line] < state.blkIndent and bool(_ITEM.match(_text(state, line)))


def _paragraph(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """End an item's text at a nested item, however deeply that is indented."""
    last = state.lineMax
    for below in range(line + 1, min(end, line + _WRAPPED_LINES) if state.blkIndent else 0):
        if state.isEmpty(below) or _ITEM.match(_text(state, below)):
            state.lineMax = below if state.sCount[below] > state.blkIndent + 3 else last
            break
    paragraph(state, line, end, silent)
    state.lineMax = last
    return True


def _comment(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    return state.src.startswith("<!--", state.bMarks[line] + state.tShift[line]) and html_block(
        state, line, end, silent
    )


def _fence(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """CommonMark's fence, except that a `markdown` sample may hold fences of the same length, as its author meant."""
    opener = _FENCE.match(_text(state, line))
    if not opener or silent:
        return bool(opener)
    info = opener[2].strip().casefold()
    stop, closed = _fence_end(state, line, end, opener[1], nested=False)
    if closed and info in ("markdown", "md"):
        outer, balanced = _fence_end(state, line, min(end, stop + _NESTED_FENCE_LINES), opener[1], nested=True)
        stop = outer if balanced else stop
    state.line = stop + closed
    token = state.push("fence", "code", 0)
    token.info, token.map, token.meta = info, [line, state.line], {"unclosed": not closed and stop >= end}
    token.content = state.getLines(line + 1, stop, state.sCount[line], False)
    return True


def _fence_end(state: StateBlock, start: int, end: int, marker: str, *, nested: bool) -> tuple[int, bool]:
    depth = 1
    for line in range(start + 1, end):
        if state.sCount[line] < state.blkIndent and not state.isEmpty(line):
            return line, False
        begins = state.bMarks[line] + state.tShift[line]
        if state.src.startswith(marker, begins) and state.sCount[line] < state.sCount[start] + 4:
            depth += int(nested) if _text(state, line).lstrip(marker[0]).strip() else -1
            if not depth:
                return line, True
    return end, False
