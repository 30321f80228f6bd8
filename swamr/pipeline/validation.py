"""Reading a state.json that swamr may not have written: each fault is reported with its place."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from swamr.errors import SwamrError, did_you_mean
from swamr.files import MIB, read_text
from swamr.graph import cycles, is_barrier
from swamr.pipeline.state import MAX_TASKS, SCHEMA_VERSION, State
from swamr.resources import SCHEMAS

MAX_BYTES = 128 * MIB
_MOST_SHOWN = 20
_CONFLICT = "it holds the markers of a merge conflict"
# Each guess compares a name with every id.
_MOST_GUESSED = 3


class NewerStateError(SwamrError):
    """Not damage: nothing, `recover` and `init --force` included, may replace such a file."""


class DamagedStateError(SwamrError):
    def __init__(self, path: Path, problems: list[str]) -> None:
        more = [f"and {len(problems) - _MOST_SHOWN} more"] if len(problems) > _MOST_SHOWN else []
        lines = [f"{path}: {problem}" for problem in problems[:_MOST_SHOWN] + more]
        fix = "Fix the file, or restore the last good one with `swamr recover`."
        fix = "`swamr recover` merges the two sides, task by task." if _CONFLICT in problems[0] else fix
        super().__init__("\n".join([*lines, fix]))


def load_checked(path: Path, *, against_schema: bool = False) -> State:
    """Parse a state, and check its references and cycles. `against_schema` first holds it to the published schema."""
    return parse_checked(path, read_text(path, MAX_BYTES), against_schema=against_schema)


def parse_checked(path: Path, text: str, *, against_schema: bool = False) -> State:
    document = _document(path, text)
    if against_schema and (problems := _schema_problems(document)):
        raise DamagedStateError(path, problems)
    try:
        state = State.model_validate_json(text)
    except ValidationError as error:
        raise DamagedStateError(path, [f"{_place(item['loc'])}: {item['msg']}" for item in error.errors()]) from error
    for task_id, task in state.tasks.items():
        task.id = task_id
    problems = reference_problems(state)
    if against_schema and state.current_task is not None and state.current_task not in state.tasks:
        problems.append(f"current_task: there is no task {state.current_task}; set it to null")
    if problems:
        raise DamagedStateError(path, problems)
    return state


def refuse_newer(path: Path) -> None:
    """Raise NewerStateError for a file from a newer swamr. Any other file passes, however damaged."""
    try:
        _document(path, read_text(path, MAX_BYTES))
    except SwamrError as error:
        if isinstance(error, NewerStateError):
            raise


def reference_problems(state: State) -> list[str]:
    references = [(f"tasks.{task.id}.depends_on", need) for task in state.tasks.values() for need in task.depends_on]
    references += [(f"barriers.{name}", need) for name, needs in state.barriers.items() for need in needs]
    members = [(f"phases.{phase.id}.tasks", member) for phase in state.phases for member in phase.tasks]
    unknown = [(place, name) for place, name in references + members if name not in state.tasks]
    problems = [
        f"{place}: there is no task {name}{did_you_mean(name, state.tasks) if index < _MOST_GUESSED else ''}"
        for index, (place, name) in enumerate(unknown)
    ]
    repeated = [name for name, count in Counter(name for _, name in members).items() if count > 1]
    problems += [f"phases: {name} is listed more than once" for name in repeated]
    absent = [(task.id, name) for task in state.tasks.values() for name in task.after if name not in state.barriers]
    if absent:
        return problems + [f"tasks.{task_id}.after: there is no barrier {name}" for task_id, name in absent]
    for cycle in cycles(state.ordering(state.tasks.values())):
        ids = [node for node in cycle[:-1] if not is_barrier(node)]
        problems.append(f"tasks.{ids[0]}.depends_on: a cycle: {' -> '.join([*ids, ids[0]])}")
    return problems


def _document(path: Path, text: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(merged := dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise DamagedStateError(path, [f"the key {key} appears twice in one object, so one would be lost"])
        return merged

    try:
        document = json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise DamagedStateError(path, [f"{place}: not JSON: {_cause(error)}"]) from error
    except (RecursionError, ValueError) as error:
        raise DamagedStateError(path, ["it is nested too deeply, or holds a number that is too long"]) from error
    if not isinstance(document, dict):
        raise DamagedStateError(path, ['top level: it must be an object with "tasks"; a list of tasks is for `init`'])
    version, tasks = document.get("schema_version"), document.get("tasks")
    if isinstance(version, int) and version > SCHEMA_VERSION:
        raise NewerStateError(
            f"{path}: schema_version {version} is from a newer swamr, and this one reads {SCHEMA_VERSION}; upgrade it"
        )
    if isinstance(tasks, dict) and len(tasks) > MAX_TASKS:
        raise DamagedStateError(path, [f"tasks: {len(tasks)} is over the limit of {MAX_TASKS}; split the project"])
    return document


def _cause(error: json.JSONDecodeError) -> str:
    """Name the usual mistakes of a hand edit, where the parser says only what it expected."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if "\n<<<<<<< " in f"\n{error.doc}":
        return _CONFLICT
    if not rest.strip():
        return "the file ends too soon" if before else "the file is empty"
    if before.endswith(",") and rest[0] in "]}":
        return f"a comma before {rest[0]}; remove it"
    if rest.startswith("```"):
        return "a Markdown fence; remove it"
    if rest.startswith(("//", "/*", "#")):
        return "a comment; remove it"
    if rest[0] in "'“”‘’":
        return f'the quote {rest[0]}; use a straight "'
    if rest[0].isspace() and not rest[0].isascii():
        return "a no-break or other special space; retype it"
    return f"{error.msg}, at {rest[:20].splitlines()[0]!r}"


def _schema_problems(document: Any) -> list[str]:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    validator = Draft202012Validator(json.loads((SCHEMAS / "state.schema.json").read_bytes()))
    errors = (best_match([error]) for error in validator.iter_errors(document))
    return [f"{_place(error.absolute_path)}: {error.message[:300]}" for error in errors]


def _place(steps: Iterable[int | str]) -> str:
    return ".".join(map(str, steps)) or "top level"
