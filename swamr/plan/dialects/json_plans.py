"""JSON plans: Task Master, beads, Ralph's prd.json, a forge's issues, and a bare array of tasks."""

import json
import re
from bisect import bisect
from typing import Any

from swamr.plan import values
from swamr.plan.dialects.issues import is_issue_list, read_issues
from swamr.plan.dialects.trackers import Issue, hold_back, step_status
from swamr.plan.inline import command
from swamr.plan.limits import MAX_NESTING, MAX_TASKS, Unreadable, within
from swamr.plan.model import PlanTask
from swamr.plan.parsed import DependencyText, Group, Mark, ParsedTask, Problems, Reading
from swamr.plan.red import mark_red
from swamr.plan.words import Words, fold

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+"?)(\s*+:\s*+)?|[{}\[\]]', re.DOTALL)
_SCALAR = re.compile(r'"(?:[^"\\]++|\\.)*+"|true|false')
_SPACE = re.compile(r"\s*")
_TITLES = ("title", "task", "name", "summary", "description", "prompt")
_TEXTS = ("task", "description", "prompt", "details", "design", "steps", "notes")
_DONE_FLAGS = ("passes", "done", "complete", "completed")


class Number(str):
    """A JSON number as it was written, so that the id 2.10 is not 2.1."""


class Record(dict[str, Any]):
    """A JSON object that knows its place in the text."""

    line = 1
    status_at: int | None = None


def is_json(text: str) -> bool:
    """Whether the text is meant as JSON. One under a comment or in a fence is, so the error can name the fix."""
    text = text.strip()
    leading_id = re.match(r"(?://.*+\s++|/\*(?s:.){0,2000}?\*/\s*+)++", text)
    if text.endswith("```") and text.count("```") == 2:
        leading_id = re.match(r"```\w*+\s++", text)
    start = r'\{\s*+["\'“}/]|\[\s*+(?:[{\]]|//|["\d][^\]]*+\]$|\[\s*+[\[{])'
    return bool(re.match(start, text[leading_id.end() if leading_id else 0 :]))


def read_json(text: str, words: Words, problems: Problems) -> Reading:
    text = text.replace("\xa0", " ")
    documents = _parse(text)
    top, reader = documents[0], _Reader(text, words, problems)
    saved = top if isinstance(top, Record) and "query" in top else Record()
    # gh's `--jq '.[]'` prints an issue on each line, and `api --paginate` an array for each page.
    listed = [entry for each in documents for entry in (each if isinstance(each, list) else [each])]
    if is_issue_list(entries := saved.get("issues", listed)):
        return read_issues(entries, saved, problems)
    if len(documents) > 1 or (isinstance(top, Record) and "id" in top and not _task_list(top)):
        return reader.read("beads" if _is_beads(documents) else "array", documents)
    if isinstance(top, list):
        return reader.read("beads" if _is_beads(top) else "array", top)
    if not _task_list(top):
        tags = {name: tag for name, tag in top.items() if isinstance(tag, Record) and _task_list(tag)}
        if not tags:
            return Reading("array", [], "stated")
        chosen = "master" if "master" in tags else next(iter(tags))
        top = tags.pop(chosen)
        if tags:
            problems.warn(top.line, f"only the tag {chosen} is read; to run another, put it in a file of its own")
    key, records = _task_list(top) or ("", [])
    is_master = any(isinstance(r, Record) and ("dependencies" in r or "subtasks" in r) for r in records)
    reading = reader.read("ralph" if key != "tasks" else "taskmaster" if is_master else "array", records)
    about = {**(top["metadata"] if isinstance(top.get("metadata"), dict) else {}), **top}
    reading.name = next(
        (about[k] for k in ("project", "projectName", "name", "title") if isinstance(about.get(k), str)), ""
    )
    reading.description = about["description"] if isinstance(about.get("description"), str) else ""
    return reading


def _task_list(holder: Record) -> tuple[str, list[Any]] | None:
    lists = {fold(key): value for key, value in holder.items() if isinstance(value, list) and value}
    found = next(((key, lists[key]) for key in ("userstories", "stories", "tasks", "features") if key in lists), None)
    return found or _phased_list(lists.get("phases") or lists.get("epics") or lists.get("milestones") or [])


def _phased_list(phases: list[Any]) -> tuple[str, list[Any]] | None:
    """The tasks of a list of phases, each told its phase."""
    key, records = "", []
    for number, phase in enumerate(phases, 1):
        if isinstance(phase, Record) and (found := _task_list(phase)):
            name = phase.get("name") or phase.get("title") or f"Phase {number}"
            key = found[0]
            records += found[1]
            for record in found[1]:
                if isinstance(record, Record):
                    record.setdefault("phase", name)
    return (key, records) if records else None


def _is_beads(records: list[Any]) -> bool:
    return any(isinstance(record, Record) and ("issue_type" in record or "created_at" in record) for record in records)


def _parse(text: str) -> list[Any]:
    """Read one JSON value, or one on each line. Objects close in the same order for the scan and for the decoder."""
    places = iter(_places(text))

    def record(pairs: list[tuple[str, Any]]) -> Record:
        made = Record(pairs)
        made.line, made.status_at = next(places, (1, None))
        return made

    decoder = json.JSONDecoder(
        object_pairs_hook=record, parse_float=Number, parse_int=Number, parse_constant=Number, strict=False
    )
    documents, position = [], len(text) - len(text.lstrip())
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            hint = "look there for a stray comma, a comment, a code fence, curly quotes or a missing bracket"
            raise Unreadable(error.lineno, f"not valid JSON at column {error.colno}: {error.msg}; {hint}") from error
        documents.append(value)
        position = space.end() if (space := _SPACE.match(text, end)) else end
    return documents


def _places(text: str) -> list[tuple[int, int | None]]:
    """For each object, in closing order: its line, and where the value of its done flag or `status` starts."""
    line_starts = [found.end() for found in re.finditer(r"\r\n?|\n", text)]
    places = []
    opened: list[tuple[int, int | None]] = []
    for token in _TOKEN.finditer(text):
        if token[0] in ("{", "["):
            opened.append((bisect(line_starts, token.start()) + 1, None))
            if len(opened) > MAX_NESTING:
                raise Unreadable(opened[-1][0], f"the JSON is nested more than {MAX_NESTING} deep; flatten it")
        elif token[0] in ("}", "]") and opened:
            place = opened.pop()
            places += [place] if token[0] == "}" else []
        elif token[2] and opened:
            key, is_first = token[1].lower().strip('"'), opened[-1][1] is None
            is_flag = key in _DONE_FLAGS and text.startswith(("true", "false"), token.end())
            if key == "passes" or (is_first and is_flag) or (key == "status" and is_first):
                opened[-1] = (opened[-1][0], token.end())
    return places


class _Reader:
    def __init__(self, text: str, words: Words, problems: Problems) -> None:
        self.text, self.words, self.problems = text, words, problems
        self.statuses = values.Statuses(words)
        self.phases: dict[str, Group] = {}
        self.states_dependencies = False
        self.is_sequence = False

    def read(self, dialect: str, entries: list[Any]) -> Reading:
        within(len(entries), MAX_TASKS, "tasks")
        records = [entry for entry in entries if isinstance(entry, Record)]
        for number, entry in enumerate(entries, 1):
            if not isinstance(entry, Record):
                self.problems.error(1, f'entry {number} is not a task; write it as {{"id": "a", "task": "…"}}')
        gone = {_text(r.get("id")) for r in records if r.get("status") == "tombstone"}
        for record in records:
            if record.get("_type", "issue") != "issue":
                self.problems.note(record.line, "this entry is not a task, as its _type is not issue")
        records = [r for r in records if r.get("status") != "tombstone" and r.get("_type", "issue") == "issue"]
        # A list with done flags is written for a loop that takes the first task that is not done.
        has_flags = all(any(isinstance(r.get(flag), bool) for flag in _DONE_FLAGS) for r in records)
        is_loop = dialect == "ralph" or (dialect == "array" and has_flags)
        ranks = [_text(record["priority"]) for record in records if record.get("priority") is not None]
        # Priorities that repeat, or are words, say how much a task matters and not when it comes.
        self.is_sequence = is_loop and len(set(ranks)) == len(ranks) and all(re.fullmatch(r"\d{1,4}", r) for r in ranks)
        if self.is_sequence:
            records.sort(key=lambda r: 10_000 if r.get("priority") is None else int(_text(r["priority"])))
        issues = [self._draft(dialect, record) for record in records]
        for issue in issues:
            issue.parsed.needs = [need for need in issue.parsed.needs if need.text not in gone]
            issue.links = [link for link in issue.links if link[1] not in gone]
        hold_back(dialect, issues, self.problems)
        parsed_tasks = [issue.parsed for issue in issues]
        if all(parsed.phase.number.isdecimal() for parsed in parsed_tasks):
            parsed_tasks.sort(key=lambda parsed: int(parsed.phase.number))
        in_order = (is_loop or dialect == "taskmaster") and not self.states_dependencies
        mark_red(parsed_tasks, self.words)
        return Reading(dialect, parsed_tasks, "document" if in_order else "stated")

    def _draft(self, dialect: str, record: Record) -> Issue:
        named = {fold(key): value for key, value in record.items()}
        task_id = next((_text(named[key]) for key in ("id", "taskid") if key in named), "").strip()
        heading = next((text for key in _TITLES if (text := _text(named.get(key)).strip())), "")
        task = PlanTask(task_id, " ".join(heading.split("\n")[0].split()), "", record.line)
        if not heading:
            self.problems.error(
                record.line, f'{task_id or "this task"} says nothing to do; give it a "task" or a "description"'
            )
        texts = [_text(named.get(key)).strip() for key in _TEXTS] + [_subtasks(named.get("subtasks"))]
        task.body = "\n\n".join(
            dict.fromkeys(text for text in [heading, *texts] if text.split() not in ([], task.description.split()))
        )
        parsed = ParsedTask(task, self._phase(_text(named.get("phase"))))
        issue = Issue(parsed, named | record)
        for key, value in record.items():
            if (
                value is not None
                and fold(key) not in (*_TITLES, *_TEXTS)
                and not (dialect == "beads" and key == "owner")
            ):
                self._apply(issue, dialect, key, value)
        if isinstance(named.get("passes"), bool):
            task.status = "completed" if named["passes"] else "skipped" if task.status == "skipped" else "pending"
        if isinstance(named.get("delegation"), dict):
            task.delegation = _with_numbers(named["delegation"])
        # A closed beads issue also needs a time, and its file is an export that the next `bd` command rewrites.
        if dialect != "beads" and record.status_at and (said := _SCALAR.match(self.text, record.status_at)):
            done = '"done"' if said[0].startswith('"') else "true"
            parsed.marks.append(Mark("json", record.line, record.status_at, said[0], done))
        return issue

    def _phase(self, name: str) -> Group:
        if name not in self.phases:
            numbered = re.fullmatch(r"(?i:phase[ -]?)?([0-9]{1,6})", name)
            self.phases[name] = (
                Group(f"Phase {numbered[1]}", "phase", numbered[1]) if numbered else Group(name or "Tasks")
            )
        return self.phases[name]

    def _apply(self, issue: Issue, dialect: str, key: str, value: Any) -> None:
        parsed, task, text = issue.parsed, issue.parsed.task, _text(value).strip()
        match self.words.label(key):
            case "depends_on":
                self._link(issue, dialect, parsed.needs, value)
            case "blocks":
                self._link(issue, dialect, parsed.blocks, value)
            case "status":
                task.status = self.statuses.read(text) or task.status
            case "red":
                parsed.red = values.yes_or_no(text)
                if parsed.red is None:
                    self.problems.warn(task.line, f"{task.id}: {key} is ignored, as it is neither true nor false")
            case "criteria":
                task.criteria += _lines(value)
            case "files":
                task.files += _lines(value)
            case "run":
                task.run = (command(text) or text or None) if isinstance(value, str) else None
            case "verify" if fold(key) != "verification":
                task.verify += [
                    command(line) or line for line in (_lines(value) if isinstance(value, list) else [text]) if line
                ]
            case "verify":
                task.criteria += _lines(value)
            case meaning:
                self._apply_setting(task, dialect, meaning, key, text)

    def _apply_setting(self, task: PlanTask, dialect: str, meaning: str | None, key: str, text: str) -> None:
        match meaning:
            case "agent":
                task.agent = text.lstrip("@") or task.agent
            case "size":
                task.size = values.size(text)
            case "priority" if not (self.is_sequence and dialect == "ralph"):
                task.priority = values.priority(text)
            case "executor":
                task.executor = text or None
            case "model":
                task.model = text or None
            case "timeout":
                task.timeout_seconds = values.seconds(text)
                if task.timeout_seconds is None:
                    self.problems.error(task.line, f"{task.id}: {key} must be a number of seconds above 0, such as 600")

    def _link(self, issue: Issue, dialect: str, dependency_texts: list[DependencyText], value: Any) -> None:
        self.states_dependencies = True
        parsed, line = issue.parsed, issue.parsed.task.line
        if not isinstance(value, list):
            dependency_texts.append(DependencyText(_text(value), line, "cell"))
            return
        for entry in value:
            kind = entry.get("type", entry.get("dependency_type", "blocks")) if isinstance(entry, dict) else "blocks"
            other = _text(_target(entry) if isinstance(entry, dict) else entry).strip()
            if dialect == "taskmaster" and (step := re.fullmatch(r"(\d+)\.\d+", other)) and "." not in parsed.task.id:
                other = "" if step[1] == parsed.task.id else step[1]
            if kind == "blocks" and other:
                dependency_texts.append(DependencyText(other, line, "id"))
            elif other:
                issue.links.append((_text(kind), other, entry.get("metadata")))


def _target(link: dict[str, Any]) -> Any:
    """The task that a link names. One that names none is passed on whole, to be reported as missing."""
    named = {fold(key): value for key, value in link.items()}
    return next((named[key] for key in ("dependsonid", "id", "taskid", "task") if key in named), link)


def _text(value: Any) -> str:
    """Any JSON value as text that can be saved: a lone surrogate cannot."""
    if isinstance(value, list):
        return "\n".join(f"- {_text(entry)}" for entry in value)
    if isinstance(value, dict):
        return "; ".join(f"{_text(key)}: {_text(entry)}" for key, entry in value.items())
    return "" if value is None else str(value).encode(errors="replace").decode().replace("\0", "\ufffd")


def _lines(value: Any) -> list[str]:
    entries = [_text(entry) for entry in value] if isinstance(value, list) else _text(value).split("\n")
    return [re.sub(r"^[-*] (?:\[.\] )?", "", entry.strip()) for entry in entries if entry.strip()]


def _subtasks(subtasks: Any) -> str:
    steps, left_out = [], []
    for step in subtasks if isinstance(subtasks, list) else []:
        step = step if isinstance(step, dict) else {"title": step}
        if (status := step_status(step)) not in ("open", "done"):
            left_out.append(f"- {_text(step.get('title'))} ({status})")
            continue
        steps.append(f"- [{'x' if status == 'done' else ' '}] {_text(step.get('title'))}")
        for key in ("description", "details", "testStrategy"):
            steps += [f"  {line}" for line in _text(step.get(key)).split("\n") if line]
    lists = {"Steps:": steps, "Do not do these steps:": left_out}
    return "\n\n".join("\n".join([label, *lines]) for label, lines in lists.items() if lines)


def _with_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {_text(key): _with_numbers(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_with_numbers(entry) for entry in value]
    if isinstance(value, Number) and re.fullmatch(r"-?\d{1,15}(\.\d{1,15})?", value):
        return json.loads(value)
    return _text(value) if isinstance(value, str) else value
