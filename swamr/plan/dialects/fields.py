"""What a task's text says about it: `Label: value` fields, table cells, and notes inside its title."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from swamr.plan import inline, values
from swamr.plan.dialects.outline import Outline
from swamr.plan.inline import BOX, BREAK, MARKS, plain
from swamr.plan.markdown import Block
from swamr.plan.parsed import DependencyText, Mark, ParsedTask
from swamr.plan.words import fold

_FIELD = re.compile(
    rf"[>\s{MARKS}]{{0,8}}+(?P<open>[*_]{{0,3}}+)(?P<label>[^\W\d_][^:：*`\n]{{0,40}}?)"
    r"(?P<close>[*_]{0,3}+) ?[:：](?P<value>.*)"
)
_BOLD_LINE = re.compile(r"\*\*([^*]{1,40})\*\*")
_NEXT_FIELD = re.compile(
    r"\s[|·•]\s(?=[*_]{0,3}[^\W\d_][^:：|]{0,30}[:：])"
    r"|(?<=[^\s*])[ ,;]{1,4}(?=\*\*[^*:：]{1,30}(?:[:：]\*\*|\*\*[:：]))"
)
_STEP = re.compile(r"^\W{0,6}(?:step ?\d|expected\W{0,3}:)", re.IGNORECASE | re.MULTILINE)
_PHRASES_IN_A_TITLE = 50
_VERBS = ("dependson", "dependsupon", "blockedby")
_SHELLS = ("", "sh", "bash", "shell", "zsh")
_TAGS = re.compile(r"(?:[*`]{0,2}(?:\[(?:P|P\?|US ?\d{1,3}|Story ?\d{0,3})\]|\(P\))[*`]{0,2}\s?)+", re.IGNORECASE)
_AGENT = re.compile(
    r"\s?(?:→|->|[—–|(\[]) ?[*_]{0,2}([^\W\d_][\w ]{1,14}?)[*_]{0,2}[:：][*_]{0,2} ?"
    r"`?@?([\w./-]{1,60}(?: [A-Z]\w{1,20}){0,3})`?[)\]]?"
)
_NOT_FIELDS = (None, "id", "task", "title", "phase")


@dataclass
class Field:
    meaning: str
    label: str
    line: int
    value: str
    items: list[str] = field(default_factory=list)
    """The list that follows a label."""
    fence: Block | None = None
    mark: Mark | None = None
    is_sentence: bool = False
    """Whether it was said in passing, with no colon."""
    is_bold: bool = False


def is_none(page: Outline, value: str) -> bool:
    text = plain(value)
    return not text.strip(" -–—―−ー_.[]/∅") or page.words.says("none", text)


def read_title(page: Outline, parsed: ParsedTask, text: str) -> None:
    """Set a task's description, taking out what is said in passing: `[P]`, `→ Agent: x`, `(depends on T1)`."""
    task = parsed.task
    text = " ".join(text.split())
    parsed.parallel = bool(re.search(r"(?i)\[P\]|\(P\)", text))
    text = _take_dependencies(page, parsed, _TAGS.sub(lambda tags: _story(tags[0]), text))

    def take_agent(found: re.Match[str]) -> str:
        if page.words.label(found[1]) != "agent" or text.count("`", 0, found.start()) % 2:
            return found[0]
        task.agent = found[2].rstrip(".")
        return ""

    text = _AGENT.sub(take_agent, text)
    if not task.agent and (tagged := re.search(r"\s[(\[]?@([A-Za-z][\w-]{0,60})[)\]]?$", text)):
        task.agent = tagged[1]
        page.problems.note_once(
            task.line, "an @name at the end of a title is the task's role; in backticks it is only text"
        )
    task.description = inline.title(text).strip(" :：-–—") or inline.title(text)
    task.files = inline.paths(text, listed=False) if "/" in text or "`" in text else []


def _story(tags: str) -> str:
    """A story's tag stays in the title, where it tells the agent which part of the spec to read."""
    return "".join(f"{tag} " for tag in re.findall(r"(?i)\[(?:US|Story)[^\]]*\]", tags))


def _take_dependencies(page: Outline, parsed: ParsedTask, text: str) -> str:
    """Note each `depends on …` of a sentence, and return the sentence without the brackets that hold nothing else."""
    kept, position = [], 0
    for found in islice(page.words.pattern("depends_on", "blocks").finditer(text), _PHRASES_IN_A_TITLE):
        before = text[max(0, found.start() - 12) : found.start()].rstrip(" *_`")
        bracketed = before.endswith(("(", "（", "[", "【"))
        rest = re.match(
            r"[*_]{0,2} ?([:：])?[*_]{0,2}((?:[^()（）\[\]【】;；。|]|\([^()]{0,80}\)|\[[^\[\]]{0,80}\]){0,600})",
            text[found.end() : found.end() + 1000],
        )
        ends_word = text[found.start() - 1 : found.start()].isalpha()  # in a script with no spaces
        if found.start() < position or ends_word or not rest:
            continue
        if not _introduces(found[0], before, bracketed, bool(rest[1])):
            continue
        dependency_texts = parsed.blocks if page.words.label(found[0]) == "blocks" else parsed.needs
        dependency_texts.append(DependencyText(re.split(r"\.\s|→|\s[—–]\s", rest[2])[0], parsed.task.line, "phrase"))
        end = found.end() + rest.end()
        names_task = re.search(r"\d", rest[2]) or rest[1] or fold(found[0]).startswith("depend")
        if bracketed and names_task and text[end : end + 1] in (")", "）", "]", "】"):
            outside = text[position : found.start()].rstrip(" *_`")[:-1]
            emphasis = outside[len(outside.rstrip("*_")) :]
            wrapped = emphasis if text.startswith(emphasis, end + 1) else ""
            kept.append(outside.removesuffix(wrapped).rstrip())
            position = end + 1 + len(wrapped)
    return "".join(kept) + text[position:]


def _introduces(word: str, before: str, bracketed: bool, colon: bool) -> bool:
    """Whether a word opens a list of dependencies here, as it does not in `Install dependencies: …`."""
    after_stop = before.endswith(tuple(",;.，；。—–-|→·•"))
    if fold(word) in ("after", "needs", "requires", "blocks"):
        return bracketed or (after_stop and colon)
    negated = re.search(r"(?i)(?:not|n't|longer|no)$", before)
    is_verb = fold(word) in _VERBS or (colon and (fold(word) in ("depends", "deps") or not word.isascii()))
    return bracketed or after_stop or (is_verb and not negated)


def split_title(page: Outline, text: str) -> tuple[str, int]:
    """Split an item's first paragraph: its title, and how many lines that takes before a field or a quote."""
    lines = text.split("\n")
    taken = next((at for at, line in enumerate(lines) if at and _ends_title(page, line)), len(lines))
    return " ".join(lines[:taken]), taken


def _ends_title(page: Outline, line: str) -> bool:
    found = _FIELD.match(line)
    return line.lstrip().startswith((">", "</", "<details")) or bool(
        found and (found["open"] or page.words.label(found["label"]))
    )


def read_fields(page: Outline, parsed: ParsedTask, blocks: list[Block]) -> None:
    """Apply the fields among a task's blocks."""
    fields, has_steps = find_fields(page, blocks)
    runs = sum(found.meaning == "run" for found in fields)
    for found in fields:
        # `Run:` among steps tells the agent what to try. Taking it for the task's command would skip the work.
        if found.meaning != "run":
            apply(page, parsed, found, in_cell=False)
        elif runs == 1 and not has_steps:
            _read_run(page, parsed, found, _has_prose(blocks, fields))


def _read_run(page: Outline, parsed: ParsedTask, found: Field, has_prose: bool) -> None:
    """A lone `Run:` does the task if it is bold, or if the task has no other instructions."""
    if has_prose and not found.is_bold:
        if found.fence or inline.command(found.value):
            message = "this command is advice to the agent; write **Run:** if it should do the task in place of one"
            page.problems.note(found.line, message)
        return
    apply(page, parsed, found, in_cell=False)
    if parsed.task.run and (has_prose or not found.is_bold):
        message = 'this command does the task, and no agent is started; if it is only a check, call it "Verify"'
        page.problems.note(found.line, message)


def _has_prose(blocks: list[Block], fields: list[Field]) -> bool:
    known = {
        line for found in fields if found.meaning != "details" for line in (found.line, found.mark and found.mark.line)
    }
    listed = {item for found in fields for item in found.items}
    texts = (block for block in blocks if block.kind in ("paragraph", "item") and _unboxed(block.text) not in listed)
    return any(block.line + at not in known for block in texts for at in range(block.text.count("\n") + 1))


def find_fields(page: Outline, blocks: list[Block]) -> tuple[list[Field], bool]:
    """The fields among some blocks, and whether there are steps besides."""
    fields: list[Field] = []
    has_steps, at = False, 0
    while at < len(blocks):
        block = blocks[at]
        at += 1
        if block.kind == "item" and BOX.match(block.text):
            has_steps, at = True, at + block.end - block.index - 1
            continue
        found = list(_fields_of(page, block))
        fields += found
        if found and not found[-1].value:
            at = _take_value(page, found[-1], block, blocks, at)
        is_step = _STEP.search(block.text)
        has_steps |= bool(is_step) or (not found and block.kind in ("item", "fence") and not _FIELD.match(block.text))
    return fields, has_steps


def _fields_of(page: Outline, block: Block) -> Iterator[Field]:
    if block.kind == "table":
        for row in block.rows:
            if len(row.cells) == 2 and (meaning := page.words.label(plain(row.cells[0]))) not in _NOT_FIELDS:
                mark = Mark("cell", row.line, 1, row.cells[1])
                yield Field(meaning or "", row.cells[0], row.line, row.cells[1] or "-", mark=mark, is_bold=True)
    elif block.kind != "fence" and (
        block.parent or block.kind == "item" or page.document.lines[block.line - 1][:4].strip()
    ):
        last: Field | None = None
        for number, line in enumerate(block.text.split("\n"), block.line):
            found = [_field(page, piece.strip(), number, block.kind == "heading") for piece in _pieces(line)]
            found = found if any(found) else [_sentence(page, line, number)]
            if last and not any(found) and not _FIELD.match(line) and _continues(last):
                last.value = f"{last.value} {line.strip()}".strip()
            else:
                last = found[-1]
                yield from filter(None, found)


def _pieces(line: str) -> list[str]:
    """Split a line between its fields, but not inside code."""
    masked = inline.CODE.sub(lambda code: "x" * len(code[0]), line) if "`" in line else line
    cuts = [0, *(edge for found in _NEXT_FIELD.finditer(masked) for edge in found.span()), len(line)]
    return [line[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True)]


def _sentence(page: Outline, line: str, number: int) -> Field | None:
    """A sentence that starts `Depends on Task 2`, with no colon."""
    for sentence in re.split(r"\.\s|。", line[:2000]):
        text = sentence.lstrip("> \t*_(（")
        found = page.words.pattern("depends_on").match(text)
        if found and (fold(found[0]) in _VERBS or not found[0].isascii()) and re.search(r"\d", text):
            value = re.split(r"[;；]", text[found.end() :])[0].strip(" *_.")
            return Field("depends_on", found[0], number, value, is_sentence=True)
    return None


def _continues(last: Field) -> bool:
    """Whether the next line is more of a field's value, rather than prose that follows it."""
    wraps = last.meaning == "criteria" or last.value.endswith((",", "，", "、", " and"))
    return not last.value or (wraps and len(last.value) < 2000)


def _field(page: Outline, text: str, line: int, is_heading: bool) -> Field | None:
    if found := _FIELD.match(text):
        label, value = found["label"], found["value"].strip()
        if found["open"] and not found["close"]:
            closed_early = value.startswith(found["open"])
            value = (value.removeprefix(found["open"]) if closed_early else value.removesuffix(found["open"])).strip()
    elif is_heading or _BOLD_LINE.fullmatch(text):
        label, value = inline.unmarked(text), ""
    else:
        return None
    meaning = page.words.label(label)
    if fold(label) in ("id", "taskid") and not is_heading:
        return Field("id", label, line, value) if value else None
    if meaning in _NOT_FIELDS or (meaning == "status" and page.words.says("done", label) and len(value) > 12):
        return None
    if meaning == "red" and values.yes_or_no(value) is None:  # `RED: write the test` is a step.
        return None
    is_bold = text.lstrip("> ").startswith(("**", "__"))
    return Field(meaning or "", label, line, value, mark=Mark("field", line, text=value), is_bold=is_bold)


def _take_value(page: Outline, found: Field, label: Block, blocks: list[Block], at: int) -> int:
    """Give a bare label the list, the fence or (under a heading) the paragraph that follows it."""
    parent = label if label.kind == "item" else label.parent
    following = blocks[at] if at < len(blocks) and blocks[at].parent is parent else None
    if following is None or found.meaning == "details":
        return at
    if following.kind == "fence":
        found.fence = following
        return at + 1
    if following.kind == "paragraph" and not _FIELD.match(following.text):
        found.value = following.text
        found.mark = Mark("field", following.line, text=following.text)
        return at + 1
    while at < len(blocks) and blocks[at].kind == "item" and blocks[at].parent is parent:
        item = blocks[at]
        is_box = bool(BOX.match(item.text))
        is_step = (is_box and found.meaning not in ("criteria", "verify")) or _STEP.match(_unboxed(item.text))
        is_field = label.kind != "item" and item.text.startswith("**") and any(_fields_of(page, item))
        if is_field or (is_step and (found.items or found.meaning != "depends_on")):
            break
        inside = blocks[at : at + item.end - item.index]
        found.items += [_unboxed(block.text) for block in inside if block.kind == "item"]
        at += len(inside)
    return at


def _unboxed(text: str) -> str:
    box = BOX.match(text)
    return " ".join(text[box.end() if box else 0 :].split())


def apply(page: Outline, parsed: ParsedTask, found: Field, *, in_cell: bool) -> bool:
    """Put a field's value into the task. False means that it had no place there, and is only text."""
    task, meaning = parsed.task, found.meaning
    texts = found.items or [found.value]
    if meaning in ("depends_on", "blocks"):
        dependency_texts = parsed.needs if meaning == "depends_on" else parsed.blocks
        dependency_texts += [
            DependencyText(text, found.line, "cell" if in_cell else "phrase" if found.is_sentence else "field")
            for text in texts
            if text or in_cell
        ]
    elif meaning == "status":
        _apply_status(page, parsed, found)
    elif meaning == "red":
        parsed.red = values.yes_or_no(found.value)
        return parsed.red is not None or is_none(page, found.value)
    elif not found.fence and all(is_none(page, text) for text in texts):
        pass
    elif meaning in ("run", "verify"):
        _apply_command(parsed, found)
    elif meaning == "criteria":
        prefix = f"{plain(found.label)}: " if fold(found.label) in ("requirements", "validates") else ""
        task.criteria += [prefix + part.strip() for text in texts for part in BREAK.split(text) if part.strip()]
    elif meaning == "files":
        named = [path for text in texts for path in inline.paths(text, listed=True)]
        task.files += named
        return bool(named)
    else:
        return _apply_setting(page, parsed, found, in_cell)
    return True


def _apply_status(page: Outline, parsed: ParsedTask, found: Field) -> None:
    """The first status of a task counts. A later one belongs to a sample or to a step."""
    if found.mark and not parsed.marks:
        parsed.marks.append(found.mark)
        parsed.task.status = page.statuses.read(found.value) or parsed.task.status


def _apply_command(parsed: ParsedTask, found: Field) -> None:
    texts = found.items or [found.value]
    if found.fence:
        script = found.fence.text.strip()
        command = script if found.fence.info in _SHELLS and not script.startswith("$ ") else None
        texts = [script]
    else:
        command = inline.command(texts[0]) if len(texts) == 1 else None
    if not command:
        parsed.task.criteria += filter(None, texts)
    elif found.meaning == "run":
        parsed.task.run = command
    else:
        parsed.task.verify.append(command)


def _apply_setting(page: Outline, parsed: ParsedTask, found: Field, in_cell: bool) -> bool:
    task, value = parsed.task, found.value
    match found.meaning:
        case "agent":
            task.agent = values.agent(value) or task.agent
        case "size":
            task.size = task.size or values.size(value)
            return values.size(value) is not None
        case "priority":
            task.priority = values.priority(value)
            return task.priority is not None
        case "id" if not in_cell:
            parsed.alias = parsed.alias or plain(value)[:200]
        case "executor":
            task.executor = plain(value).lstrip("@")
        case "model" if in_cell or re.fullmatch(r"[a-z][\w.:/-]*", plain(value)):
            task.model = plain(value)
        case "timeout":
            task.timeout_seconds = values.seconds(value)
            if task.timeout_seconds is None and in_cell:
                page.problems.warn(found.line, f"{task.id}'s timeout is not a time; write it as 90s, 15m or 2h")
            return task.timeout_seconds is not None
        case _:
            return False
    return True
