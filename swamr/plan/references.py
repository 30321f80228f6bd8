"""What the words in a dependency column or field refer to: ids, ranges, wildcards, phases, or nothing."""

import re
from dataclasses import dataclass, field

from swamr.plan.dialects.outline import PHASE_NUMBER
from swamr.plan.index import Index
from swamr.plan.inline import BREAK, MARKS, id_prefix, plain
from swamr.plan.limits import MAX_EDGES, within
from swamr.plan.parsed import DependencyText, ParsedTask
from swamr.plan.words import LETTERS, Words, fold

_LETTER = f"[0-9_{LETTERS}]"
_TOKEN = re.compile(rf"{_LETTER}(?:{_LETTER}|[-.](?={_LETTER}))*+(?:[-.]?\*)?")
_TO = r" ?(?:\.{2,3}|…|[-–—~〜～]|to|through|thru|至|到|から) ?"
_REMARK = re.compile(r"[(（]([^()（）]*+)[)）]?")
_PARTS = re.compile(r"[,，、+&\n]|\s(?:and|und|et|y|/)\s|[和与及と]")
_SENTENCES = re.compile(r"。|(?<!\.)\.\s")
_CLAUSES = re.compile(r"[;；]")
_REASON = re.compile(r"(?i)(?:which|whose|because|since|so|as)\s")
# An id further than this from the one before belongs to the reason given for it.
_WORDS_BETWEEN = 6
_DASHES = " -–—―−ー_.[]/∅"


@dataclass
class Referred:
    named: list[str] = field(default_factory=list)
    implied: dict[str, str] = field(default_factory=dict)
    """Tasks that it means without naming them, each with the words that do."""
    missing: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    says_none: bool = False

    @property
    def size(self) -> int:
        return len(self.named) + len(self.implied) + len(self.missing)


class References:
    def __init__(self, index: Index, words: Words) -> None:
        self.index, self.words = index, words
        self._spent = 0
        self._none = re.compile(rf"{words.any_of('none')}(?![-.]?{_LETTER})|[-–—]{{1,2}} ?[(（]")
        self._filler = re.compile(
            rf"(?:[\s#\[\"'*_:{MARKS}-]|(?i:all|of|the|both|on|after|and)\s|{words.any_of('task', 'step')}(?![-_.]))*+"
        )
        self._task_word = re.compile(rf"(?:{words.any_of('task', 'step')} ?|#)$")
        self._phase = re.compile(
            rf"({words.any_of('phase')})s? ?({PHASE_NUMBER})(?![A-Za-z0-9])(?:{_TO}(?:\w{{2,12}} )?(\d{{1,3}})\b)?"
        )

    def read(self, dependency_text: DependencyText, parsed: ParsedTask | None) -> Referred:
        found = Referred()
        text = dependency_text.text
        if dependency_text.kind != "id" and text not in self.index.position:
            text = plain(BREAK.sub("\n", text)).replace("\u2011", "-").replace("\u2212", "-")
        if text in self.index.position:
            found.named.append(text)
        elif dependency_text.kind == "id":
            known = self.index.find(text, parsed) if text.isalnum() or "-" in text else None
            (found.named if known else found.missing).append(known or text)
        elif not text.strip(_DASHES) or self._none.match(text.lstrip("(_*")):
            found.says_none = not dependency_text.is_casual or self.words.says("none", text)
        else:
            for sentence in _SENTENCES.split(text):
                if not (found.size and self._is_comment(sentence)):
                    for clause in _CLAUSES.split(sentence):
                        self._read_clause(clause, dependency_text, parsed, found)
        return found

    def _is_comment(self, sentence: str) -> bool:
        """Whether a sentence after the list only talks about tasks: `Task 4 builds on this`."""
        rest = self.words.pattern("task", "step", "phase").sub("", _REMARK.sub("", sentence))
        adds = re.match(r"(?i)\s*+(?:also|and|plus)\b", sentence) or self.words.pattern("depends_on").match(sentence)
        return not adds and len(re.findall(r"\b[^\W\d]{2,}+\b(?![-.]\w)", rest)) > 1

    def _read_clause(
        self, clause: str, dependency_text: DependencyText, parsed: ParsedTask | None, found: Referred
    ) -> None:
        """Read a list. What stands in brackets is a remark, unless the words outside name nothing: `Schema (T2)`."""
        before = len(found.named)
        phase_word = ""
        remarks = iter(_REMARK.findall(clause))
        for number, part in enumerate(_PARTS.split(_REMARK.sub("\0", clause.replace("\0", "")))):
            inside = [next(remarks, "") for _ in range(part.count("\0"))]
            part = part.replace("\0", " ").strip()
            if part in self.index.position:
                found.named.append(part)
                continue
            if found.size and _REASON.match(part):
                continue
            unrelated = self.words.pattern("unrelated").search(part)
            if unrelated:
                part = (
                    re.sub(r"(?i)\b(?:can|may|runs?|in|but|does)\b.*", "", part[: unrelated.start()])
                    if unrelated[0].isascii()
                    else ""
                )
            part = f"{phase_word} {part}" if phase_word and re.match(r"\d{1,3}(?![.\d])", part) else part
            phase = self._phase.match(part, self._start(part))
            phase_word = phase[1] if phase else ""
            understood = not part.strip(_DASHES) or self._read_part(part, dependency_text, parsed, found)
            if dependency_text.is_casual and not understood and not number:
                return
            if not understood or not part.strip(_DASHES) or phase:
                understood |= self._read_remarks(inside, parsed, found)
            if (
                not understood
                and not dependency_text.is_casual
                and (len(found.named) == before or dependency_text.kind == "cell")
            ):
                self._note_unknown(part, dependency_text, found)
            if unrelated:
                return

    def _start(self, part: str) -> int:
        filler = self._filler.match(part)
        return filler.end() if filler else 0

    def _read_remarks(self, remarks: list[str], parsed: ParsedTask | None, found: Referred) -> bool:
        before = found.size
        for remark in remarks:
            if not self.words.pattern("unrelated").search(remark):
                self._read_clause(remark, DependencyText(remark, 0, "remark"), parsed, found)
        return found.size > before

    def _note_unknown(self, part: str, dependency_text: DependencyText, found: Referred) -> None:
        is_one_word = dependency_text.kind == "cell" and _TOKEN.fullmatch(part)
        (found.missing if is_one_word else found.unread).append(part[:80])

    def _read_part(
        self, part: str, dependency_text: DependencyText, parsed: ParsedTask | None, found: Referred
    ) -> bool:
        start = self._start(part)
        if phase := self._phase.match(part, start):
            return self._read_phase(phase, part, parsed, found)
        if self._read_ids(part, start, dependency_text, parsed, found):
            return True
        key = fold(re.sub(r"(?i) (?:phase|tasks|complete|completed|done)$", "", part[start : start + 200]))
        if (title := self.index.titles.get(fold(part[:200]))) and not (parsed and title == parsed.task.id):
            found.named.append(title)
        elif key in self.index.phases:
            self._imply([m for group in self.index.phases[key] for m in self.index.members[group]], part, found)
        else:
            return parsed is not None and self._read_previous(part, dependency_text, parsed, found)
        return True

    def _read_phase(self, phase: re.Match[str], part: str, parsed: ParsedTask | None, found: Referred) -> bool:
        word, first, last = fold(phase[1]), phase[2].casefold(), phase[3]
        numbers = list(map(str, range(int(first), int(last) + 1))) if last and first.isdecimal() else [first]
        names = (f"{word.removesuffix('s')} {number}" for number in numbers)
        if tasks := list(filter(None, map(self.index.whole_phases.get, names))):
            found.named += [task for task in tasks if not parsed or task != parsed.task.id]
            return True
        phases = self.index.phases
        groups = [group for n in numbers for group in phases.get(f"{word} {n}") or phases.get(f" {n}", [])]
        rest = part[phase.end() :].lstrip(" :/")
        if groups and (word_first := self.words.pattern("task", "step").match(rest)):
            token = _TOKEN.search(rest, word_first.end())
            if token and (task := self.index.find(f"{first}.{token[0]}") or self.index.find(token[0], parsed)):
                found.named.append(task)
                return True
        members = [member for group in groups for member in self.index.members[group]]
        members = members or self.index.starting(f"{first}.")
        self._imply(members, part, found)
        return bool(members)

    def _read_previous(self, part: str, dependency_text: DependencyText, parsed: ParsedTask, found: Referred) -> bool:
        index, at = self.index, self.index.position[parsed.task.id]
        phase_start = index.position[index.members[parsed.phase][0]]
        of_phases = bool(self.words.pattern("phase").search(part))
        every = self.words.pattern("all_previous").match(part)
        if every and (not dependency_text.is_casual or " " in every[0]):
            self._imply(index.ids[: phase_start if of_phases else at], part, found)
        elif self.words.pattern("previous").match(part.removeprefix("the ")):
            earlier = index.members[index.parsed_tasks[phase_start - 1].phase] if phase_start else []
            self._imply(earlier if of_phases else index.ids[max(at - 1, 0) : at], part, found)
        else:
            return False
        found.says_none = True
        return True

    def _imply(self, ids: list[str], words: str, found: Referred) -> None:
        self._spend(len(ids))
        found.implied |= dict.fromkeys(ids, f'the plan says "{words[:60]}"')

    def _spend(self, edges: int) -> None:
        self._spent += edges
        within(self._spent, MAX_EDGES, "dependencies")

    def _read_ids(
        self, part: str, start: int, dependency_text: DependencyText, parsed: ParsedTask | None, found: Referred
    ) -> bool:
        """Take the ids of one list entry. A bare number counts only where an id is expected: not in `Python 3`."""
        before, expected = found.size, start
        previous: tuple[str, int] | None = None
        for token in _TOKEN.finditer(part, start):
            word, gap = token[0], part[previous[1] : token.start()] if previous else ""
            leads = not part[expected : token.start()].strip(" /#[]\"'→>") if token.start() - expected < 9 else False
            announced = leads or bool(self._task_word.search(part[max(0, token.start() - 12) : token.start()]))
            spans = len(gap) < 24 and re.fullmatch(rf"{_TO}(?:[^\W\d]+ )?", gap)
            if previous and spans and self._read_range(previous[0], word, parsed, found):
                previous, expected = None, token.end()
                continue
            if not announced and dependency_text.kind == "remark" and found.size == before:
                break
            if found.size > before and part.count(" ", expected, token.start()) > _WORDS_BETWEEN and "/" not in gap:
                break
            may_be_id = announced or (not word[0].isdigit() and re.search(r"[\d*-]", word))
            if may_be_id and self._read_word(word, dependency_text, parsed, found, announced=announced):
                previous, expected = (word, token.end()), token.end()
        return found.size > before

    def _read_word(
        self, word: str, dependency_text: DependencyText, parsed: ParsedTask | None, found: Referred, *, announced: bool
    ) -> bool:
        index = self.index
        own = parsed.task.id if parsed else None
        if task := index.find(word, parsed):
            found.named += [task] if task != own else []
        elif word in index.groups:
            self._imply(index.groups[word], word, found)
        elif wildcard := re.fullmatch(r"(.+)\*|(.+\.)[xX]", word):
            matches = index.starting(wildcard[1] or wildcard[2])
            self._spend(len(matches))
            found.named += [task for task in matches if task != own]
            found.missing += [] if matches else [word]
        elif any(
            self._read_range(word[:at], word[at + 1 :], parsed, found) for at, c in enumerate(word[:100]) if c == "-"
        ):
            pass
        elif word.isdecimal() and f" {word}" in index.phases and "" in index.id_prefixes:
            self._imply([m for group in index.phases[f" {word}"] for m in index.members[group]], word, found)
        elif self._is_like_an_id(word, dependency_text) and (announced or id_prefix(word) in index.id_prefixes):
            found.missing.append(word[:80])
        else:
            return False
        return True

    def _is_like_an_id(self, word: str, dependency_text: DependencyText) -> bool:
        has_digit = bool(re.search(r"\d", word))
        if id_prefix(word) in self.index.id_prefixes and (has_digit or "-" in word):
            return True
        return dependency_text.kind == "cell" and has_digit and not word[0].isdigit()

    def _read_range(self, first: str, last: str, parsed: ParsedTask | None, found: Referred) -> bool:
        """`T3-T6`, or with a short end, `A-001〜009` and `2.1-4`."""
        index = self.index
        low = index.find(first, parsed) or next(iter(index.groups.get(first, [])), None)
        if not low or not re.search(r"\d|^[A-Z]$", last):
            return False
        prefix = re.sub(r"\d{1,9}[a-z]?$", "", first)
        spelled = prefix + last if re.fullmatch(r"\d{1,9}[a-z]?", last) else last
        high = index.find(spelled, parsed) or next(reversed(index.groups.get(spelled, [])), None)
        if not high and id_prefix(spelled) != id_prefix(first):
            return False
        ids = index.between(low, high) if high else [low]
        self._spend(len(ids))
        found.named += [task for task in ids if not parsed or task != parsed.task.id]
        found.missing += [] if high else [spelled]
        return True
