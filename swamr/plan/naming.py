"""Giving every phase and every task an id of its own."""

import re
from collections import Counter

from swamr.plan.inline import slug, unmarked
from swamr.plan.model import PlanPhase
from swamr.plan.parsed import Group, ParsedTask, Problems

MAX_ID = 200


def name_phases(parsed_tasks: list[ParsedTask]) -> list[PlanPhase]:
    """Put the drafts in phase order, and give each the id of its phase."""
    groups = {group: at for at, group in enumerate(dict.fromkeys(parsed.phase for parsed in parsed_tasks))}
    parsed_tasks.sort(key=lambda parsed: groups[parsed.phase])
    names = _Names(set())
    phases = {group: PlanPhase(names.take(_group_slug(group)), group.name) for group in groups}
    for parsed in parsed_tasks:
        parsed.task.phase = phases[parsed.phase].id
    return list(phases.values())


def _group_slug(group: Group) -> str:
    has_ascii = re.search(r"[A-Za-z]", group.name)
    return slug(group.name, 6) if has_ascii or not group.number else slug(f"phase {group.number}")


def name_tasks(parsed_tasks: list[ParsedTask], problems: Problems) -> list[ParsedTask]:
    """Qualify numbering that restarts, make the ids that are missing, and report and leave out duplicates."""
    _qualify_restarts([parsed for parsed in parsed_tasks if parsed.task.id])
    names = _Names({parsed.task.id for parsed in parsed_tasks})
    first: dict[str, ParsedTask] = {}
    for parsed in parsed_tasks:
        task = parsed.task
        if not task.id:
            # The title alone makes the id, so that no edit elsewhere changes it.
            made = slug(unmarked(task.description))
            task.id, task.made_id = names.take(f"{task.phase}.{made}" if made in names.taken else made), True
        task.description = task.description or task.id
        task.files, task.criteria = list(dict.fromkeys(task.files)), list(dict.fromkeys(task.criteria))
        if len(task.id) > MAX_ID or not task.id.isprintable():
            problems.error(task.line, f"an id is one line of at most {MAX_ID} printable characters; shorten this one")
        elif (earlier := first.setdefault(task.id, parsed)) is not parsed:
            problems.error(
                task.line, f"duplicate id {task.id}, first used on line {earlier.task.line}; rename one of them"
            )
    return list(first.values())


def _qualify_restarts(parsed_tasks: list[ParsedTask]) -> None:
    counts = Counter(parsed.task.id for parsed in parsed_tasks)
    if len(counts) == len(parsed_tasks):
        return
    for by_phase in (True, False):
        runs: dict[Group | None, list[ParsedTask]] = {}
        for parsed in parsed_tasks:
            runs.setdefault(parsed.phase if by_phase else parsed.section, []).append(parsed)
        repeating = {group: run for group, run in runs.items() if any(counts[parsed.task.id] > 1 for parsed in run)}
        if _restart([[parsed.task.id for parsed in run] for run in repeating.values()]):
            names = _Names(set())
            for group, run in repeating.items():
                prefix = run[0].task.phase if by_phase or group is None else names.take(_group_slug(group))
                for parsed in run:
                    parsed.alias = parsed.task.id
                    parsed.task.id, parsed.section = f"{prefix}.{parsed.task.id}", group
            return


def _restart(runs: list[list[str]]) -> bool:
    """Whether these lists of ids count afresh. One coded id that recurs is a slip, not a restart."""
    if any(len(set(run)) < len(run) for run in runs):
        return False
    starts, openings = Counter(run[0] for run in runs), Counter(tuple(run[:2]) for run in runs if len(run) > 1)
    shared = sum(count for count in starts.values() if count > 1)
    counted = all(run[0][0].isdigit() for run in runs) or max(openings.values(), default=0) > 1
    return counted and 2 * shared > len(runs)


class _Names:
    def __init__(self, taken: set[str]) -> None:
        self.taken = taken
        self._counts: Counter[str] = Counter()

    def take(self, wanted: str) -> str:
        name = wanted
        while name in self.taken:
            self._counts[wanted] += 1
            name = f"{wanted}-{self._counts[wanted] + 1}"
        self.taken.add(name)
        return name
