"""The text inside one Markdown block: markup, ids, checkboxes, paths and commands.

Every pattern here is bounded or possessive, so that no line takes more than linear time.
"""

import re
import unicodedata
import zlib
from dataclasses import dataclass

from swamr.plan.words import LETTERS

_LINK = re.compile(r"\[([^\[\]\n]{0,300}+)\]\([^()\s]{0,500}+\)")
_COMMENT = r"<!--[^<>]{0,500}?-->"
_TAG = re.compile(_COMMENT + r"|</?(?:a|b|i|s|u|del|em|strong|code|span|sub|sup)\b[^<>]{0,200}+>")
BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
CODE = re.compile(r"(?<!`)(`{1,3}+)(?!`)(.{1,2000}?)(?<!`)\1(?!`)")
MARKS = "\u2190-\u21ff\u2300-\u23ff\u25a0-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff\ufe0f\u200d"
# Before a task's number, a box may hold a word: `[B] T004`, `[SKIP] 2.1`. `[P]` is a tag.
_WORDED = r"(?![Pp]\])[A-Za-z][A-Za-z/ -]{0,11}+(?=\] {1,3}[*~]{0,4}(?:T-?\d{3}|\d{1,3}\.\d{1,3}[ .*]))"
BOX = re.compile(
    rf"\\?\[(\s{{0,3}}|\s?[xX✓✔✅~/>!?.*ｘ-]\ufe0f?\s?|[{MARKS}]{{1,2}}|{_WORDED})\\?\](?![(\[])(?:\\?\*(?=\s))?\s*"
)

_NUMBER = r"\d{1,9}(?:(?:\.?[a-zA-Z])?\.\d{1,9}){0,6}+(?:\.?[a-zA-Z](?![a-zA-Z])\d{0,3})?"
_CODED = (
    r"[^\W\d_]{1,12}+(?:[-_][A-Za-z]{1,12}+){0,3}[-_.]?\d{1,15}+(?:[a-zA-Z]\d{0,3}+)?"
    r"(?:[-._][A-Za-z]{0,4}\d{1,9}+[a-zA-Z]?){0,5}"
)
_SLUG = r"[A-Za-z][A-Za-z0-9]{0,20}+(?:[-_.][A-Za-z0-9]{1,30}+){1,12}+"
_LEAD = re.compile(
    rf"(?P<open>[*_`~\[(#]{{0,6}})(?P<id>{_CODED}|{_NUMBER}|{_SLUG})(?![-./_]?[0-9{LETTERS}])"
    r"(?P<close>[*_`~\])]{0,6})(?P<stop>\s?[:：.、)](?!\d)|\s{1,3}[-–—|]{1,2}(?=\s)|[–—](?!\w{0,3}\d)|(?=[\s（【]|\[(?:P|US))|$)\s*"
)
_PATH = re.compile(r"[\w@.~\[\]()*{}$+-]{0,100}+(?:/[\w@.\[\]()*{}$+-]{0,100}+){0,20}+")


def plain(text: str) -> str:
    """Drop links, emphasis, strikes and backticks. A lone `*` inside the text stays: it may be a wildcard."""
    text = re.sub(r"\*\*|~~|`|\\(?=[^\w\s])", "", unlinked(text)).strip()
    while len(text) > 2 and text[0] == text[-1] and text[0] in "*_":
        text = text.strip(text[0]).strip()
    return text


def unlinked(text: str) -> str:
    return _TAG.sub("", _LINK.sub(r"\1", text)) if "](" in text or "<" in text else text


def unmarked(text: str) -> str:
    """Plain text without emoji, on one line."""
    return " ".join(re.sub(f"[{MARKS}]", " ", plain(text)).split())


def title(text: str) -> str:
    """A title on one line. Bold, strikes and comments go; code, links and tags stay, since an agent needs them."""
    # A lone `**` before a word is the `**kwargs` kind.
    bold = r"(?<!/)\*\*(?!/)" if text.count("**") > 1 else r"^\*\*|(?<![\s/])\*\*(?![\w/])"
    pieces = text.split("`")
    pieces[::2] = [re.sub(rf"{bold}|~~|{_COMMENT}", "", BREAK.sub(" ", piece)) for piece in pieces[::2]]
    return " ".join("`".join(pieces).split())


def is_struck(text: str) -> bool:
    return text.lstrip("*_ ").startswith(("~~", "<del>", "<s>"))


@dataclass(frozen=True)
class LeadingId:
    """What may be an id at the start of a line, and the text after it."""

    id: str
    rest: str
    set_off: bool
    """Whether punctuation or markup shows that it is not just the first word, as `S3` is in `S3 upload`."""


def leading_id(text: str) -> LeadingId | None:
    text = unlinked(text) if text.lstrip("*~").startswith(("[", "<")) else text
    found = _LEAD.match(text)
    if not found:
        return None
    rest = text[found.end() :]
    if found["open"] and not found["close"]:
        rest = re.sub(r"^[*_`~]{1,4}\s+", "", rest)
    return LeadingId(found["id"], rest, bool(found["close"] or found["stop"]))


def id_prefix(task_id: str) -> str:
    """What the ids of one series share: `t` for T-007, `task` for TASK-login, nothing for 2.10."""
    return re.split(r"[\d_.-]", task_id, maxsplit=1)[0].casefold()


def slug(text: str, words: int = 5) -> str:
    """An ASCII name for a text. Where that loses something, a checksum of the whole text keeps it distinct."""
    folded = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    parts = re.findall(r"[^\W_]+", folded)
    kept = [part[:16] for part in parts if part.isascii()][:words]
    if kept and kept == parts:
        return "-".join(kept)
    checksum = zlib.crc32(" ".join(parts or [folded]).encode(errors="replace"))
    return "-".join([*(kept[: words - 1] or ["task"]), f"{checksum:08x}"[:5]])


def command(value: str) -> str | None:
    """The command in a value that is one code span and nothing else."""
    found = re.fullmatch(r"(`++)(.+)(?<!`)\1", value.strip(), re.DOTALL) if value.count("`") < 200 else None
    return found[2].strip() or None if found and found[1] not in found[2] else None


def paths(text: str, *, listed: bool) -> list[str]:
    """The files that a text names. In a list of files any name will do; in a title it must clearly be a path."""
    spans = [found[2].strip() for found in CODE.finditer(text)] if "`" in text else []
    names = spans if spans and listed else re.split(r"[\s,;，、（）`]+", plain(BREAK.sub(" ", text)))
    alone = listed and (bool(spans) or not re.search(r"[^\s,;]\s+[^\s,;]", text))
    found = []
    for name in names:
        name = re.sub(r":[\d,-]{1,30}$", "", name.rstrip(".:")) if len(name) < 300 else ""
        name = name.strip("()") if name.startswith("(") or "(" not in name else name
        suffixed = re.search(r"[\w*\]]\.[a-z][a-z0-9]{0,7}$", name)
        sure = suffixed and ("/" in name or name in spans[:50]) and not name.startswith("/")
        likely = listed and (suffixed or "/" in name or (alone and re.search(r"\w", name)))
        if (sure or likely) and _PATH.fullmatch(name):
            found.append(name.removeprefix("./"))
    return found
