"""Finding tasks by the many ways in which a plan refers to them."""

import re
from bisect import bisect_left, bisect_right
from functools import cached_property

from swamr.plan.inline import id_prefix, unmarked
from swamr.plan.parsed import Group, ParsedTask
from swamr.plan.words import fold

_NUMBERED = re.compile(r"(.*?)(\d{1,9})([a-z]?)")


def _loosely(task_id: str) -> str:
    """One spelling for T-007, t7 and T_07. Mermaid cannot put a dot in a name, so 1_2 is 1.2."""
    return ".".join(part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+", task_id.casefold()))


def _wholes(task_id: str) -> list[str]:
    """The ids that a task answers to with others: 2a is part of 2, T1.2 of T1, and T3-T5 stands for T4."""
    if span := re.fullmatch(r"([A-Z]{1,4}-?)(\d{1,9})-\1(\d{1,9})", task_id):
        return [f"{span[1]}{number:0{len(span[2])}}" for number in range(int(span[2]), int(span[3]) + 1)[:50]]
    part = re.fullmatch(r"(.{0,200}\d)(?:[a-z]|\.\d{1,9})", task_id)
    return [part[1]] if part else []


class Index:
    def __init__(self, parsed_tasks: list[ParsedTask]) -> None:
        self.parsed_tasks = parsed_tasks
        self.ids = [parsed.task.id for parsed in parsed_tasks]
        self.position = {task_id: at for at, task_id in enumerate(self.ids)}
        self.id_prefixes = {
            id_prefix(parsed.alias or parsed.task.id)
            for parsed in parsed_tasks
            if parsed.alias or not parsed.task.made_id
        }
        self.members: dict[Group, list[str]] = {}
        self.groups: dict[str, list[str]] = {}
        self._local: dict[tuple[Group | None, str], str] = {}
        for parsed in parsed_tasks:
            self.members.setdefault(parsed.phase, []).append(parsed.task.id)
            for parent in parsed.parents:
                self.groups.setdefault(parent, []).append(parsed.task.id)
            if parsed.alias:
                self._local.setdefault((parsed.section, _loosely(parsed.alias)), parsed.task.id)
        parents = set(self.groups)
        for parsed in parsed_tasks:
            for name in _wholes(parsed.task.id):
                if name not in parents and name not in self.position and not parsed.task.made_id:
                    self.groups.setdefault(name, []).append(parsed.task.id)

    def find(self, word: str, near: ParsedTask | None = None) -> str | None:
        """The task that a word names. `near` is the task that says it, whose own heading and series come first."""
        if word in self.position:
            return word
        if not word or len(word) > 200:
            return None
        loose = _loosely(word)
        spellings = [loose]
        if re.match(r"(?:t|task)\.\d", loose):
            spellings.append(loose.partition(".")[2])
        if near and word[0].isdigit() and word not in self.groups and id_prefix(near.task.id):
            spellings.append(_loosely(re.split(r"\d", near.alias or near.task.id)[0] + word))
        for spelling in spellings:
            if found := (near and self._local.get((near.section, spelling))) or self._spellings.get(spelling):
                return found
        return self._numbers.get(loose) if word not in self.groups else None

    @cached_property
    def _spellings(self) -> dict[str, str | None]:
        pairs = [(_loosely(task_id), task_id) for task_id in self.ids]
        for parsed in self.parsed_tasks:
            if parsed.alias:
                pairs += [
                    (_loosely(name), parsed.task.id) for name in (parsed.alias, f"{parsed.phase.number}.{parsed.alias}")
                ]
        return _unique(pairs)

    @cached_property
    def _numbers(self) -> dict[str, str | None]:
        """`41` for AB-41."""
        tails = [
            (re.fullmatch(r"\D++([\d.]++[a-z]?)", d.task.id), d.task.id)
            for d in self.parsed_tasks
            if not d.task.made_id
        ]
        return _unique([(_loosely(tail[1]), task_id) for tail, task_id in tails if tail])

    @cached_property
    def titles(self) -> dict[str, str | None]:
        return _unique(
            [(fold(unmarked(parsed.task.description[:200])), parsed.task.id) for parsed in self.parsed_tasks]
        )

    def between(self, first: str, last: str) -> list[str]:
        """A range: by number within one series, else as the tasks stand in the plan."""
        low, high = _NUMBERED.fullmatch(first), _NUMBERED.fullmatch(last)
        if low and high and low[1] == high[1]:
            series = self._series[low[1]]
            ends = sorted([(int(low[2]), low[3], first), (int(high[2]), high[3], last)])
            return [entry[2] for entry in series[bisect_left(series, ends[0]) : bisect_right(series, ends[1])]]
        start, stop = sorted((self.position[first], self.position[last]))
        return self.ids[start : stop + 1]

    @cached_property
    def _series(self) -> dict[str, list[tuple[int, str, str]]]:
        series: dict[str, list[tuple[int, str, str]]] = {}
        for task_id in self.ids:
            if found := _NUMBERED.fullmatch(task_id):
                series.setdefault(found[1], []).append((int(found[2]), found[3], task_id))
        return {prefix: sorted(entries) for prefix, entries in series.items()}

    def starting(self, prefix: str) -> list[str]:
        """A wildcard. Where there is a B1, `B*` leaves out BE1; `1*` always leaves out 10.1."""
        prefix = prefix.casefold()
        names = self._sorted
        found = names[bisect_left(names, (prefix, "")) : bisect_left(names, (prefix + "\U0010ffff", ""))]
        runs_on = str.isalpha if prefix[-1].isalpha() else str.isdigit if prefix.isdigit() else str.isspace
        series = [entry for entry in found if not runs_on(entry[0][len(prefix) :][:1])]
        return sorted((task_id for _, task_id in series or found), key=self.position.__getitem__)

    @cached_property
    def _sorted(self) -> list[tuple[str, str]]:
        return sorted((task_id.casefold(), task_id) for task_id in self.ids)

    @cached_property
    def whole_phases(self) -> dict[str, str]:
        """The tasks that are phases, by word and number."""
        tasks = ((parsed.stands_for, parsed.task.id) for parsed in self.parsed_tasks)
        return {f"{group.word} {group.number.casefold()}": task_id for group, task_id in tasks if group}

    @cached_property
    def phases(self) -> dict[str, list[Group]]:
        """Phases by name, by number and by word and number. Phase 3 is also its parts, 3.1 and 3.2."""
        found: dict[str, list[Group]] = {}
        for group in self.members:
            numbers = {group.number.casefold(), group.number.casefold().partition(".")[0]} - {""}
            for key in {fold(group.name), *(f"{word} {n}" for n in numbers for word in (group.word, ""))}:
                found.setdefault(key, []).append(group)
        return found


def _unique(pairs: list[tuple[str, str]]) -> dict[str, str | None]:
    """A mapping in which a key with two values has none."""
    found: dict[str, str | None] = {}
    for key, value in pairs:
        found[key] = value if found.get(key, value) == value else None
    return found
