"""The small values of a task: status, size, priority, agent and time limit."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from swamr.plan.inline import BOX, MARKS, plain, unmarked
from swamr.plan.words import Words

Status = Literal["pending", "completed", "skipped"]
MARK = re.compile(rf"(?![\ufe0f\u200d\u2190-\u21ff])[{MARKS}]")

_STATUSES: dict[str, Status] = {"open": "pending", "cancelled": "skipped", "done": "completed"}
_SIZES = {
    "XS": ("xs", "xsmall", "extrasmall", "tiny", "trivial"),
    "S": ("s", "small", "low", "小"),
    "M": ("m", "medium", "med", "中"),
    "L": ("l", "large", "high", "大"),
    "XL": ("xl", "xxl", "xlarge", "extralarge", "huge"),
}
_PRIORITIES = [
    ("critical", "urgent", "highest"),
    ("high", "must", "高"),
    ("medium", "med", "normal", "should", "中"),
    ("low", "lowest", "could", "低"),
]
# As a status cell these are clear. At the end of a title they are more likely a remark.
_VAGUE = ("x", "y", "yes", "no", "true", "false", "new", "review", "open", "active", "fixed", "skip", "closed", "not")
_PLAIN = ("done", "complete", "completed")
_TAG = re.compile(r"(?:\*\*)?(?:\[([A-Za-z]{4,12})\](?![(\[])|([A-Z]{4,12})(?:\*\*)?:)(?:\*\*)? ++(?=\S)")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Ending:
    word: str
    start: int
    status: Status | None
    is_status: bool


class Statuses:
    """Reads statuses. A word outranks an emoji, and the plan's legend outranks what an emoji usually means."""

    def __init__(self, words: Words) -> None:
        self.words = words
        self.legend: dict[str, Status] = {}

    def read(self, value: str) -> Status | None:
        text = plain(re.sub(r"^~~[^~]++~~(?=\W*+\w)", "", value[:200]))
        if share := re.fullmatch(r"\D{0,12}?(\d{1,3}) ?%\D{0,12}", text):
            return "completed" if share[1] == "100" and self._said(text) != "pending" else "pending"
        return self._said(text)

    def _said(self, text: str) -> Status | None:
        if box := BOX.match(text.removeprefix("- ")):
            return self.of_box(box[1])
        if word := self.word(text):
            return self._meaning(word[0])
        said = {self.legend.get(mark) or self._meaning(mark) for mark in MARK.findall(text)} - {None}
        return said.pop() if len(said) == 1 else self.legend.get(text.casefold())

    def word(self, text: str) -> re.Match[str] | None:
        """The status word that the text starts with, past any emoji, markup or label with a colon."""
        pattern = self.words.pattern(*_STATUSES)
        for before in (r"[\W_]*+", r"[\W_]*+[^\W\d_]{2,12}:"):
            if (skipped := re.match(before, text)) and (found := pattern.match(text, skipped.end())):
                return found
        return None

    def of_box(self, inside: str) -> Status:
        if len(inside) > 2 and inside.isalpha():
            return self._meaning(inside) or "pending"
        if said := self.legend.get(f"[{inside.casefold()}]") if inside.strip(" xX") else None:
            return said
        return "completed" if inside.strip(" \ufe0f") in ("x", "X", "ｘ", "✓", "✔", "✅", "☑") else "pending"

    def of_name(self, name: str) -> Status | None:
        """The status that a whole heading is, such as `Completed`."""
        return None if name.casefold() in _VAGUE else self._meaning(name)

    def learn(self, mark: str, meaning: str) -> None:
        """Take one entry of a legend."""
        if word := self.word(plain(meaning[:200])):
            self.legend.setdefault(plain(mark).strip("\ufe0f").casefold(), self._meaning(word[0]) or "pending")

    def split(self, title: str) -> tuple[str, Status | None]:
        """Take a status off either end of a title: `✅ Parser`, `DONE: Parser`, `Parser (done)`, `Parser — DONE`."""
        status: Status | None = None
        if (ending := self.ending(title)) and ending.is_status:
            title, status = title[: ending.start], ending.status
        elif box := re.search(r" \[([ xX])\]$", title):
            title, status = title[: box.start()], self.of_box(box[1])
        elif (tag := _TAG.match(title)) and (said := self.of_name(tag[1] or tag[2])) in ("completed", "skipped"):
            title, status = title[tag.end() :], said
        ends = re.search(
            rf"^[{MARKS}]{{1,4}}|[{MARKS}]{{1,4}}(?:\W{{0,4}}[^\W\d]{{2,12}}[\W\d]{{0,16}})?$", title.strip()
        )
        if ends and (marked := self.read(ends[0])):
            title, status = title.strip()[: ends.start()] + title.strip()[ends.end() :], status or marked
        return title.strip(), status

    def ending(self, title: str) -> Ending | None:
        """A status word that ends a title, in brackets or after a dash."""
        tail = re.search(r"(?:[(（\[]([^()（）\[\]]{1,40})[)）\]]|\s[-–—]\s([^-–—]{1,30}))[^\w()\[\]]{0,8}$", title)
        word = self.word(tail[1] or tail[2]) if tail else None
        if not tail or not word or word[0].casefold() in _VAGUE or not _stands_alone(word):
            return None
        status = self._meaning(word[0])
        # After a dash, a word may well be the subject: `Order email - Shipped`.
        stands_out = bool(tail[1] or word[0].isupper() or MARK.search(tail[0]) or "**" in tail[0])
        is_status = stands_out or status == "pending" or word[0].casefold() in _PLAIN or not word[0].isascii()
        return Ending(word[0], tail.start(), status, is_status)

    def _meaning(self, word: str) -> Status | None:
        return next((status for meaning, status in _STATUSES.items() if self.words.says(meaning, word)), None)


def _stands_alone(word: re.Match[str]) -> bool:
    """Whether a status word is all that is said. One in capitals may have a note after it: `DONE - see the log`."""
    rest = word.string[word.end() :]
    return not re.search(r"[^\W\d]", rest) or (word[0].isupper() and bool(re.match(r"[:,;]| [-–—] ", rest)))


def _folded(value: str) -> str:
    return unmarked(unicodedata.normalize("NFKC", value[:80])).casefold()


def size(value: str) -> str | None:
    words = re.findall(r"[^\W\d_]+|\d", _folded(value))
    spellings = ("".join(words[:2]), "".join(words[:1]))
    return next((size for said in spellings for size, names in _SIZES.items() if said in names), None)


def priority(value: str) -> int | None:
    found = re.match(r"\W*(?:p?([0-9]{1,4})\b|([^\W\d_]+))", _folded(value))
    if found and found[1]:
        return int(found[1])
    return next((rank for rank, names in enumerate(_PRIORITIES) if found and found[2] in names), None)


def agent(value: str) -> str | None:
    """The first role that a value names."""
    text = unmarked(value[:200])
    tagged = re.match(r"@([\w./:-]*\w)", text)
    return tagged[1] if tagged else re.split(r"\s?[,(（]|\s[+&]\s", text)[0].strip(" .*_") or None


def yes_or_no(value: str) -> bool | None:
    found = re.match(
        r"(?:(yes|y|true|x|✓|✔|✅|是|はい)|no|n|false|否|いいえ)\ufe0f?(?:$|[.,;]| [-–—(])", _folded(plain(value[:80]))
    )
    return bool(found[1]) if found else None


def seconds(value: str) -> float | None:
    """The length of "90", "1.5 hours" or "1h30m"."""
    number, text = r"(\d{1,9}(?:\.\d{1,9})?)", _folded(value)
    part = rf"{number} ?(s(?:ec|econd)?|m(?:in|inute)?|h(?:r|our)?|d(?:ay)?)s? ?"
    if re.fullmatch(number, text):
        return float(text) or None
    if not re.fullmatch(rf"(?:{part}){{1,4}}", text) or "ms" in text:
        return None
    return sum(float(count) * _SECONDS[unit[0]] for count, unit in re.findall(part, text)) or None
