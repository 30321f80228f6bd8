"""The steps from text to Plan: tell the dialect, read drafts, name them, link them."""

import shlex
from pathlib import PurePath

from swamr.plan.dialects.detect import read_markdown
from swamr.plan.dialects.json_plans import is_json, read_json
from swamr.plan.grain import by_section
from swamr.plan.limits import MAX_BYTES, Unreadable, within
from swamr.plan.model import Grain, Order, Plan, PlanError, PlanPhase
from swamr.plan.naming import name_phases, name_tasks
from swamr.plan.order import Linker
from swamr.plan.parsed import Problems, Reading
from swamr.plan.words import Extension, Words

_NO_TASKS = """no tasks found{seen}. `swamr plan --from {file}` has an agent rewrite it as a plan. \
Or write a checklist, "Task 1" headings, or a table such as
| ID | Task               | Depends On |
|----|--------------------|------------|
| F1 | Create the package | —          |"""


def read_plan(
    text: str, name: str, *, order: Order = "auto", words: Extension | None = None, grain: Grain = "task"
) -> Plan:
    """Read a plan in any dialect, or raise PlanError with all of its problems. `name` is the file's, for messages."""
    problems, vocabulary = Problems(name), Words(words)
    reading, phases = parse_tasks(text, vocabulary, problems)
    try:
        rule = Linker(reading, vocabulary, problems).link(order)
    except Unreadable as error:
        raise _refusal(problems, error) from error
    problems.found.sort(key=lambda problem: problem.line)
    if problems.fatal:
        raise PlanError(problems.found)
    title = reading.name.encode(errors="replace").decode() or PurePath(name).stem
    tasks = [parsed.task for parsed in reading.parsed_tasks]
    description = reading.description.encode(errors="replace").decode()
    plan = Plan(title, reading.dialect, tasks, phases, description, reading.tech_stack, rule, problems.found)
    plan.barriers = reading.barriers
    return by_section(plan, name) if grain == "section" else plan


def parse_tasks(text: str, words: Words, problems: Problems) -> tuple[Reading, list[PlanPhase]]:
    try:
        within(len(text.encode(errors="replace")), MAX_BYTES, "bytes")
        text = " " + text[1:] if text.startswith("\ufeff") and is_json(text[1:]) else text
        reading = (read_json if is_json(text) else read_markdown)(text, words, problems)
    except Unreadable as error:
        raise _refusal(problems, error) from error
    if not reading.parsed_tasks and not problems.fatal:
        problems.error(1, _NO_TASKS.format(seen=reading.seen and f": {reading.seen}", file=shlex.quote(problems.file)))
    phases = name_phases(reading.parsed_tasks)
    reading.parsed_tasks = name_tasks(reading.parsed_tasks, problems)
    return reading, phases


def _refusal(problems: Problems, error: Unreadable) -> PlanError:
    problems.error(error.line, str(error))
    return PlanError(problems.found)
