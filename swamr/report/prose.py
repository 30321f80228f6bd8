"""An agent's Markdown as a tree of a few harmless elements. Pages build those themselves, so no text becomes markup."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

Node = str | dict[str, Any]
"""Text, or a `tag` with its `children`. A link also has an `href`, and a numbered list may have a `start`."""

_MOST_CHARACTERS = 20_000
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\ud800-\udfff]")
_TAGS = {"p", "ul", "ol", "li", "blockquote", "em", "strong", "s", "hr", "table", "thead", "tbody", "tr", "th", "td"}


@lru_cache(maxsize=4096)
def prose(text: str) -> list[Node]:
    from markdown_it.tree import SyntaxTreeNode

    text = _CONTROL.sub("", text)
    if len(text) > _MOST_CHARACTERS:
        return [_element("pre", text)]
    try:
        return _children(SyntaxTreeNode(_parser().parse(text)), 0)
    except RecursionError:  # Emphasis can be nested without end.
        return [_element("pre", text)]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def _children(parent: "SyntaxTreeNode", depth: int) -> list[Node]:
    if depth > 30:
        raise RecursionError
    return [node for child in parent.children for node in _nodes(child, depth + 1)]


def _nodes(node: "SyntaxTreeNode", depth: int) -> list[Node]:
    inside = _children(node, depth)
    match node.type:
        case "text":
            return [node.content]
        case "softbreak" | "hardbreak":
            return [_element("br")]
        case "code_inline":
            return [_element("code", node.content)]
        case "fence" | "code_block":
            return [_element("pre", node.content.removesuffix("\n"))]
        case "heading":
            return [_element("p", _element("strong", *inside))]
        case "link" | "image":  # An image would be fetched unasked, so it is only linked to.
            address = str(node.attrs.get("href") or node.attrs.get("src") or "")
            is_web = re.match(r"(?i)https?://", address)
            return [_element("a", *inside or [address], href=address)] if is_web else [*inside, f" ({address})"]
        case "ordered_list" if "start" in node.attrs:
            return [_element("ol", *inside, start=node.attrs["start"])]
    return [_element(node.tag, *inside)] if node.tag in _TAGS and not node.hidden else inside


def _element(tag: str, *children: Node, **attributes: object) -> Node:
    return {"tag": tag, "children": list(children), **attributes}
