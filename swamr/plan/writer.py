"""Showing progress in the user's own file: a box is ticked or a status replaced, and no other character changes."""

import re
from collections import Counter
from collections.abc import Collection

from swamr.plan.inline import BOX
from swamr.plan.markdown import LINE_END, cell_spans
from swamr.plan.model import PlanError
from swamr.plan.parsed import Mark, Problems, Reading
from swamr.plan.reader import parse_tasks
from swamr.plan.values import MARK, Statuses
from swamr.plan.words import Extension, Words


def write_back(text: str, name: str, completed: Collection[str], *, words: Extension | None = None) -> str:
    """Return the text with the completed tasks marked as done. A task with no box and no status stays as it is."""
    problems, vocabulary = Problems(name), Words(words)
    reading, _ = parse_tasks(text, vocabulary, problems)
    if problems.fatal:
        raise PlanError(problems.found)
    wanted = set(completed)
    marks = [m for d in reading.parsed_tasks if d.task.id in wanted and d.task.status != "completed" for m in d.marks]
    writer = _Writer(reading, Statuses(vocabulary), text)
    if marks and marks[0].kind == "json":
        return writer.mark_values(text, marks)
    pieces = LINE_END.split(text)
    for mark in sorted(marks, key=lambda mark: -mark.column):
        at = 2 * (mark.line - 1)
        pieces[at] = writer.mark_line(pieces[at], mark)
    return "".join(pieces)


class _Writer:
    """Writes "done" the way that the plan already does."""

    def __init__(self, reading: Reading, statuses: Statuses, text: str) -> None:
        self.statuses = statuses
        shown = [
            mark.text for parsed in reading.parsed_tasks if parsed.task.status == "completed" for mark in parsed.marks
        ]
        done = [value for value in shown if statuses.read(value) == "completed"]
        self.word = _usual([word[0] for value in done if (word := statuses.word(value))])
        self.emoji = reading.done_mark or _usual([mark for value in done for mark in MARK.findall(value)]) or "✅"
        self.tick = "X" if text.count("[X]") > text.count("[x]") else "x"

    def mark_values(self, text: str, marks: list[Mark]) -> str:
        pieces, position = [], 0
        for mark in sorted(marks, key=lambda mark: mark.column):
            done = f'"{self.word}"' if mark.done != "true" and self.word not in ("", "true") else mark.done
            pieces += [text[position : mark.column], done]
            position = mark.column + len(mark.text)
        return "".join(pieces) + text[position:]

    def mark_line(self, line: str, mark: Mark) -> str:
        if mark.kind == "box":
            return self._tick(line)
        if mark.kind == "yaml":
            value = r"\s+".join(map(re.escape, mark.text[:200].split()))
            return line[: mark.column] + re.sub(value, mark.done, line[mark.column :], count=1)
        start, end = self._cell(line, mark) if mark.kind == "cell" else self._field(line, mark)
        return line[:start] + self._done(line[start:end]) + line[end:] if start >= 0 else line

    def _tick(self, text: str) -> str:
        box = BOX.search(text)
        if not box or self.statuses.of_box(box[1]) == "completed":
            return text
        return text[: box.start(1)] + self.tick + text[box.end(1) :]

    def _cell(self, line: str, mark: Mark) -> tuple[int, int]:
        for keep_code in (True, False):
            for start, end in cell_spans(line, keep_code=keep_code)[mark.column : mark.column + 1]:
                cell = line[start:end]
                if _alike(cell, mark.text):
                    start += len(cell) - len(cell.lstrip()) if cell.strip() else min(len(cell), 1)
                    return start, start + len(cell.strip())
        return -1, -1

    def _field(self, line: str, mark: Mark) -> tuple[int, int]:
        pattern = r"\s+".join(map(re.escape, mark.text[:200].split()))
        label = self.statuses.words.pattern("status").search(line)
        found = re.compile(pattern).search(line, label.end() if label and not line.startswith(mark.text) else 0)
        return found.span() if found and pattern else (-1, -1)

    def _done(self, value: str) -> str:
        """Swap the word and the emoji of a status, and keep its markup and its notes."""
        if BOX.match(value.removeprefix("- ")):
            return self._tick(value)
        word = self.statuses.word(value)
        spelled = self.word or ("done" if not word or word[0].islower() else "DONE" if word[0].isupper() else "Done")
        changed = value[: word.start()] + spelled + value[word.end() :] if word else value
        changed = re.sub(rf"{MARK.pattern}\ufe0f?", self.emoji, changed, count=1)
        if word or (MARK.search(value) and not re.search(r"\w", value)):
            return changed
        note = f" ({value})" if re.search(r"\w", value) else ""
        return (self.word or (self.emoji if MARK.search(value) else "done")) + note


def _alike(cell: str, text: str) -> bool:
    return re.findall(r"[!-\[\]-~]+", cell) == re.findall(r"[!-\[\]-~]+", text) or not text.isascii()


def _usual(values: list[str]) -> str:
    return Counter(values).most_common(1)[0][0] if values else ""
