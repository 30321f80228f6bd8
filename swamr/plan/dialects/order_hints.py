"""Order that is drawn apart from the tasks: Kiro's `waves`, and Mermaid flowcharts."""

import json
import re
from itertools import pairwise

from swamr.plan import inline
from swamr.plan.dialects.outline import Outline
from swamr.plan.markdown import Block
from swamr.plan.parsed import OrderHint

_NODE = re.compile(r'(?<![\w.])(\w(?:[\w.]|-(?=\w)){0,80}+) ?[\[({]{1,3}+("[^"]{0,300}+"|[^\])}]{0,300}+)[\])}]{1,3}+')
_ARROW = re.compile(r"(?:--|==|-\.) [^>|]{1,80}? (?:--|==|\.-)>|(?:-{2,9}|={2,9}|-\.{1,3}-)>(?: ?\|[^|]{0,200}\|)?")


def read_order_hints(page: Outline) -> list[OrderHint]:
    found = []
    for block in page.blocks:
        if block.kind == "fence" and '"waves"' in block.text:
            found += _waves(page, block)
        elif (
            block.kind == "fence"
            and block.info == "mermaid"
            and re.search(r"(?m)^ *+(?:graph|flowchart)\b", block.text)
        ):
            found.append(_flowchart(page, block))
    return found


def _waves(page: Outline, block: Block) -> list[OrderHint]:
    try:
        # Numbers stay text, as 2.10 is not 2.1.
        waves = json.loads(block.text, parse_float=str, parse_int=str)["waves"]
        members = [[str(task) for task in (wave["tasks"] if isinstance(wave, dict) else wave)] for wave in waves]
    except (ValueError, TypeError, KeyError, RecursionError):
        page.problems.warn(block.line, 'these waves are not understood; write them as {"waves": [{"tasks": ["1.1"]}]}')
        return []
    return [OrderHint("waves", block.line, list(pairwise([[], *filter(None, members)])))]


def _flowchart(page: Outline, block: Block) -> OrderHint:
    """A node stands for the id that its label starts with, or else for its own name."""
    names: dict[str, str] = {}

    def note_label(node: re.Match[str]) -> str:
        label = inline.BREAK.sub(" ", node[2]).replace("\\n", " ").strip('" ')
        word = page.words.pattern("task").match(label)
        found = inline.leading_id(label[word.end() :].lstrip() if word and label[word.end() :][:1] == " " else label)
        if page.group(label).word:
            names[node[1]] = ""
        elif (
            found
            and re.search(r"\d", found.id)
            and (
                word
                or found.set_off
                or not re.search(r"\d", node[1])
                or not found.id.isalnum()
                or inline.id_prefix(found.id) == inline.id_prefix(node[1])
            )
        ):
            names[node[1]] = found.id
        return node[1]

    chains = [_ARROW.split(line) for line in re.split(r"[\n;]", _NODE.sub(note_label, block.text)) if "%%" not in line]
    links = []
    for chain in chains:
        nodes = [[node.partition(":::")[0].strip() for node in side.split("&")] for side in chain]
        sides = [[names.get(node, node) for node in side] for side in nodes]
        links += list(pairwise(sides))
    return OrderHint("Mermaid graph", block.line, links)
