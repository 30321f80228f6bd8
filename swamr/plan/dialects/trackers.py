"""What beads and Task Master would not hand out. The references are `bd ready` and `task-master next`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from swamr.graph import ordered
from swamr.plan.limits import MAX_EDGES, within
from swamr.plan.parsed import ParsedTask, Problems
from swamr.plan.words import fold

_PUT_OFF = ("deferred", "onhold")
_TASK_MASTER_HOLDS = (*_PUT_OFF, "blocked", "review")
_BEADS_HOLDS = (*_PUT_OFF, "blocked", "hooked")
_NOT_WORK_TYPES = ("merge-request", "molecule", "message", "agent", "role", "rig", "event")
_NOT_WORK_FLAGS = {"pinned": "pinned", "is_template": "a template", "ephemeral": "ephemeral"}
_FAILURE = re.compile(r"(?i)failed|rejected|wontfix|won't fix|cancell?ed|abandoned|blocked|error|timeout|aborted")


@dataclass
class Issue:
    """A task, with the JSON that it was read from."""

    parsed: ParsedTask
    record: dict[str, Any]
    links: list[tuple[str, str, Any]] = field(default_factory=list)
    """Its links other than `blocks`: the type, the other id, and the link's metadata."""

    @property
    def is_open(self) -> bool:
        return self.parsed.task.status == "pending"

    def said(self, key: str) -> str:
        return _word(self.record, key)


def _word(record: dict[str, Any], key: str) -> str:
    """A short value, safe to quote in a message."""
    value = record.get(key)
    return "".join(filter(str.isprintable, value[:200])).strip() if isinstance(value, str) else ""


def hold_back(dialect: str, issues: list[Issue], problems: Problems) -> None:
    """Mark the tasks that must not start, and add what the tracker makes them wait for."""
    by_id = {issue.parsed.task.id: issue for issue in issues}
    for name, issue in by_id.items():
        named = [other for kind, other, _ in issue.links if kind == "parent-child"]
        for parent in dict.fromkeys([*named, issue.said("parent")] if issue.said("issue_type") else named):
            if parent and parent in by_id:
                by_id[parent].parsed.children.append(name)
    if dialect == "beads":
        _Beads(by_id, problems).read()
        return
    tracker, holds = ("Task Master", _TASK_MASTER_HOLDS) if dialect == "taskmaster" else ("the plan", _PUT_OFF)
    steps = {f"{name}.{step.get('id')}": step for name, issue in by_id.items() for step in _steps(issue)}
    for issue in issues:
        if issue.is_open and fold(issue.said("status")) in holds:
            issue.parsed.task.held = f'it has the status "{issue.said("status")}" in {tracker}'
        if issue.is_open and dialect == "taskmaster":
            _wait_for_steps(issue, by_id, steps, problems)


def step_status(step: dict[str, Any]) -> str:
    """`open`, `done`, or else the status for which a subtask is not to be done."""
    status = fold(_word(step, "status"))
    if status in ("cancelled", "canceled", *_TASK_MASTER_HOLDS):
        return _word(step, "status")
    return "done" if status in ("done", "completed") else "open"


def _steps(issue: Issue) -> Iterator[dict[str, Any]]:
    steps = issue.record.get("subtasks")
    return (step for step in steps if isinstance(step, dict)) if isinstance(steps, list) else iter(())


def _wait_for_steps(issue: Issue, tasks: dict[str, Issue], steps: dict[str, Any], problems: Problems) -> None:
    """A task is done whole, so it waits for each other task that one of its subtasks needs a part of."""
    task = issue.parsed.task
    for step in _steps(issue):
        needs = step.get("dependencies")
        for need in map(str, needs if isinstance(needs, list) and step_status(step) == "open" else ()):
            other = need.partition(".")[0]
            if f"{task.id}.{need}" in steps or other == task.id:
                continue
            if other not in tasks:
                problems.warn(
                    getattr(step, "line", task.line),
                    f"a subtask of {task.id} depends on {need[:80]!r}, which is not in the plan; it is ignored",
                )
            elif need not in steps or step_status(steps[need]) not in ("done", "cancelled", "canceled"):
                issue.parsed.implied.setdefault(other, f"one of its subtasks depends on {need[:80]!r}")


class _Beads:
    def __init__(self, issues: dict[str, Issue], problems: Problems) -> None:
        self.issues, self.problems = issues, problems
        self.parents: dict[str, list[str]] = {name: [] for name in self.issues}
        for name, issue in self.issues.items():
            for child in issue.parsed.children:
                self.parents[child].append(name)
        self.blockers = {need.text for issue in issues.values() if issue.is_open for need in issue.parsed.needs}
        self.spent = 0

    def read(self) -> None:
        for issue in self.issues.values():
            if issue.is_open:
                self._follow_links(issue)
        binding = {name: self._hold(issue) for name, issue in self.issues.items() if issue.is_open}
        for name in ordered(self.parents):
            for parent in self.parents[name]:
                if self.issues[name].is_open and self.issues[parent].is_open:
                    binding[name] = (
                        self._inherit(self.issues[name], self.issues[parent], binding[parent]) or binding[name]
                    )

    def _follow_links(self, issue: Issue) -> None:
        task, implied = issue.parsed.task, issue.parsed.implied
        for kind, name, metadata in issue.links:
            other = self.issues.get(name)
            if kind == "conditional-blocks" and other:
                implied[name] = "it runs only if that task fails"
                if other.is_open or not _FAILURE.search(other.said("close_reason")):
                    task.held = f"it runs only if {name} is closed as a failure in beads"
            elif kind == "waits-for" and other:
                children = [child for child in other.parsed.children if child != task.id]
                self._spend(len(children))
                if "any-children" not in str(metadata) or all(self.issues[child].is_open for child in children):
                    implied |= dict.fromkeys(children, f"it waits for the children of {name}")
            elif kind in ("conditional-blocks", "waits-for"):
                task.held = f"it has a {kind} link to {name[:80]}, which the plan does not have"

    def _hold(self, issue: Issue) -> bool:
        """Hold the issue back or leave it out, as its own fields say. Return whether that binds its children too."""
        task, status, kind = issue.parsed.task, issue.said("status"), issue.said("issue_type")
        flags = [word for flag, word in _NOT_WORK_FLAGS.items() if issue.record.get(flag) in (True, "1")]
        what = (
            "pinned" if status == "pinned" else f"of the type {kind}" if kind in _NOT_WORK_TYPES else ", ".join(flags)
        )
        if what and (status == "pinned" or task.id not in self.blockers):
            task.status, task.held = "skipped", ""
            self.problems.note(task.line, f"{task.id} is skipped: it is {what}, which beads does not count as work")
            return False
        if task.held:
            return True
        # Any list with a `created_at` passes for beads, and has its own words for an open task.
        if fold(status) in _BEADS_HOLDS or (kind and fold(status) not in ("open", "")):
            task.held = f'it has the status "{status}" in beads'
        elif what or kind == "gate":
            task.held = f"it is {what or 'a gate'} in beads, and is closed there rather than done by an agent"
        elif until := issue.said("defer_until"):
            task.held, task.held_until = f"it is deferred until {until} in beads", _moment(until)
            return True
        return fold(status) in (*_PUT_OFF, "blocked")

    def _inherit(self, child: Issue, parent: Issue, is_bound: bool) -> bool:
        """A child waits for what its parent waits for. Return whether it is now held as its parent is."""
        above, task = parent.parsed.task, child.parsed.task
        needs = [*(need.text for need in parent.parsed.needs), *parent.parsed.implied]
        self._spend(len(needs))
        for need in needs:
            if need in self.issues and not self._is_under(need, above.id):
                child.parsed.implied.setdefault(need, f"its parent {above.id} waits for it")
        ends_sooner = task.held_until and (not above.held_until or task.held_until < above.held_until)
        if is_bound and (not task.held or ends_sooner):
            cause = (
                above.held
                if above.held.startswith("it is under")
                else f"it is under {above.id}, which {above.held[3:]}"
            )
            task.held, task.held_until = cause, above.held_until
        return is_bound

    def _is_under(self, name: str, ancestor: str) -> bool:
        line, seen = [name], {name}
        for each in line:
            line += [parent for parent in self.parents[each] if parent not in seen]
            seen.update(self.parents[each])
        self._spend(len(line) // 8)
        return ancestor in seen

    def _spend(self, edges: int) -> None:
        self.spent += edges
        within(self.spent, MAX_EDGES, "dependencies")


def _moment(text: str) -> datetime | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None
