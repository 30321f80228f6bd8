"""A Backlog.md folder as one plan, with a task for each file."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath

from swamr.plan.limits import MAX_TASKS, Unreadable, within
from swamr.plan.model import Diagnostic, Order, Plan, PlanError, PlanPhase
from swamr.plan.order import Linker
from swamr.plan.parsed import Group, ParsedTask, Problems, Reading
from swamr.plan.reader import parse_tasks
from swamr.plan.words import Extension, Words, fold

_HOLDS = ("draft", "blocked", "deferred", "onhold")
_PARENT = re.compile(r"""(?m)^parent(?:_task_id)?: *["']?([\w.-]+)""")
_TASK_FILE = re.compile(r"[A-Za-z]+-\d")


def read_backlog(files: Mapping[str, str], name: str, *, order: Order = "auto", words: Extension | None = None) -> Plan:
    """Read the texts of a folder's files, given by their paths in it. `name` is the folder's, for messages."""
    vocabulary, found = Words(words), list[Diagnostic]()
    phase, by_id = Group("Tasks"), dict[str, ParsedTask]()
    for file, text in files.items():
        problems = Problems(str(PurePath(name, file)), found)
        if parsed := _read_file(text, vocabulary, problems):
            task = parsed.task
            task.source, task.phase, parsed.phase, parsed.section = file, "tasks", phase, None
            if (first := by_id.setdefault(task.id.casefold(), parsed)) is not parsed:
                problems.error(task.line, f"duplicate id {task.id}, first used in {first.task.source}; change one")
    parsed_tasks = sorted(by_id.values(), key=lambda parsed: _number(parsed.task.id))
    if not parsed_tasks and not found:
        found.append(Diagnostic("error", name, 1, "no tasks found; add one with `backlog task create`"))
    _relate(parsed_tasks, files)
    reading = Reading("backlog", parsed_tasks, "stated")
    rule = _link(reading, files, vocabulary, order, Problems(name, found))
    if any(problem.severity == "error" for problem in found):
        raise PlanError(found)
    tasks = [parsed.task for parsed in parsed_tasks]
    phases = [PlanPhase("tasks", phase.name)]
    return Plan("Backlog", "backlog", tasks, phases, order_rule=rule, diagnostics=found, barriers=reading.barriers)


def _read_file(text: str, words: Words, problems: Problems) -> ParsedTask | None:
    """A file that is named as a task and cannot be read is an error, as `sync` would take its task for removed."""
    own = Problems(problems.file)
    try:
        reading = parse_tasks(text, words, own)[0]
    except PlanError:
        reading = None
    if reading and reading.dialect == "backlog" and not own.fatal:
        problems.found += own.found
        parsed = reading.parsed_tasks[0]
        status = parsed.marks[0].text if parsed.marks else ""
        if parsed.task.status == "pending" and fold(status) in _HOLDS:
            parsed.task.held = f'it has the status "{status}" in Backlog.md'
        return parsed
    if _TASK_FILE.match(PurePath(problems.file).name):
        problems.found += [problem for problem in own.found if "YAML" in problem.message]
        problems.error(1, "this is no Backlog.md task; give it front matter with id, title, status and dependencies")
    else:
        problems.note(1, "this file is left out, as it has no task in its front matter")
    return None


def _number(task_id: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d{1,9}", task_id))


def _relate(parsed_tasks: list[ParsedTask], files: Mapping[str, str]) -> None:
    """A parent waits for its subtasks. A task is known by its number, as links outlive a change of the prefix."""
    ids = {parsed.task.id.casefold(): parsed for parsed in parsed_tasks}
    numbers = {_number(parsed.task.id): parsed for parsed in parsed_tasks}

    def find(name: str) -> ParsedTask | None:
        is_default = re.fullmatch(r"(?i:task-)?[\d.]+", name)
        return ids.get(name.casefold()) or (numbers.get(_number(name)) if is_default else None)

    for parsed in parsed_tasks:
        parsed.needs = [replace(need, text=to.task.id) if (to := find(need.text)) else need for need in parsed.needs]
        named = _PARENT.search(files[parsed.task.source].replace("\r", "\n").lstrip().partition("\n---")[0])
        if named and (parent := find(named[1])):
            parent.children.append(parsed.task.id)


def _link(reading: Reading, files: Mapping[str, str], words: Words, order: Order, problems: Problems) -> str:
    """The linker knows one file, so it gets lines that are counted through all of them."""
    starts, lines, linking = [0], [], Problems(problems.file)
    for parsed in reading.parsed_tasks:
        lines.append(parsed.task.line)
        parsed.task.line += starts[-1]
        parsed.needs = [replace(need, line=need.line + starts[-1]) for need in parsed.needs]
        starts.append(starts[-1] + len(files[parsed.task.source]) + 1)
    try:
        within(len(lines), MAX_TASKS, "tasks")
        rule = Linker(reading, words, linking).link(order)
    except Unreadable as error:
        raise PlanError([Diagnostic("error", problems.file, 1, str(error))]) from error
    for problem in linking.found:
        at = bisect_left(starts, problem.line) - 1
        file = PurePath(problems.file, reading.parsed_tasks[at].task.source)
        problems.found.append(replace(problem, file=str(file), line=problem.line - starts[at]))
    for parsed, line in zip(reading.parsed_tasks, lines, strict=True):
        parsed.task.line = line
    return rule
