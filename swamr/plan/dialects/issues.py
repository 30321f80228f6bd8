"""A forge's issues, as `gh issue list --json` prints them or as `swamr init --label` saves them.

Anyone can write an issue, so its text gives a task words and dependencies, and nothing else: no field of it is read
as a command, an executor or a model.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from swamr.plan import values
from swamr.plan.limits import MAX_EDGES, MAX_TASKS, within
from swamr.plan.model import PlanTask
from swamr.plan.parsed import DependencyText, Group, ParsedTask, Problems, Reading

# What `gh issue list --json` offers. Any other field, such as `run`, makes a list an ordinary array of tasks.
_GH_FIELDS = {
    *("assignees", "author", "body", "closed", "closedAt", "closedByPullRequestsReferences", "comments", "createdAt"),
    *("id", "isPinned", "labels", "milestone", "number", "projectCards", "projectItems", "reactionGroups", "state"),
    *("stateReason", "title", "updatedAt", "url", "blockedBy", "blocking", "issueType", "parent", "subIssues"),
}
_ADDRESS = re.compile(r"https?://\S+?/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d+)")
_NOT_SAID = re.compile(r"(?ms)^ *(```|~~~).*?(?:^ *\1|\Z)|<!--.*?(?:-->|\Z)|~~[^\n]*?~~|^ *>[^\n]*")
_LEAD = re.compile(
    r"(?i)(?<![\w-])(?P<no>(?:not|no longer|never|\w+n['’]t) (?:\w+ )?)?"
    r"(?:(?P<blocks>blocks|blocking)|blocked[ -](?:by|on)|depend(?:s|ent)?[ -](?:up)?on|requires|"
    r"(?:dependenc(?:y|ies)|blockers?)(?=[*_]*(?::| *$)))\b",
    re.MULTILINE,
)
_REFERENCE = re.compile(
    r"(?i)(?:[\s,;:&+*_`/(]|-\s|\[[ x]\]|\d{1,3}\.\s|and\b|issues?\b|PRs?\b){0,40}+(?:\[[^\]\n]{0,200}\]\()?"
    r"(?:https?://\S{1,200}?/(?P<linked>[\w.-]+/[\w.-]+)/(?:issues|pulls?)/|(?P<named>[\w.-]{1,100}/[\w.-]{1,100})?#|GH-)"
    r"(?P<number>[0-9]{1,9})\b\)?"
    r"(?: *\([^()\n]{0,200}\))?(?:[^\n]{0,300}(?=\n *(?:[-*+]|\d+\.) ))?"
)
_NUMBER = re.compile(r"[0-9]{1,9}")


@dataclass(frozen=True)
class Link:
    kind: Literal["blocked_by", "blocks"]
    number: str
    repository: str
    """Empty for the issue's own."""


def is_issue_list(entries: Any) -> bool:
    def is_issue(entry: Any) -> bool:
        if not (isinstance(entry, dict) and _NUMBER.fullmatch(_number_of(entry))):
            return False
        return entry.keys() <= _GH_FIELDS or bool(_repository_of(entry))

    return isinstance(entries, list) and bool(entries) and all(map(is_issue, entries))


def links_in(body: str, repository: str) -> Iterator[Link]:
    """Each `blocked by #410`, with its other spellings and lists. Code, quotes and struck-out words say nothing."""
    text = _NOT_SAID.sub("|", body.replace("\r\n", "\n").replace("\xa0", " "))
    for lead in _LEAD.finditer(text):
        position, is_listed = lead.end(), False
        while not lead["no"] and (found := _REFERENCE.match(text, position)):
            is_listed |= "\n" in text[position : found.start("number")]
            other = found["linked"] or found["named"] or ""
            other = "" if other.casefold() == repository.casefold() else other
            yield Link("blocks" if lead["blocks"] else "blocked_by", str(int(found["number"])), other)
            # Only an entry of a list may have a title after it.
            position = (
                found.end() if is_listed or text.startswith(("(", " ("), found.end("number")) else found.end("number")
            )
            position += text.startswith(")", position)


def read_issues(entries: list[Any], saved: dict[str, Any], problems: Problems) -> Reading:
    """`saved` is what `init --label` keeps beside the issues: a name, and how the blockers outside them stand."""
    within(len(entries), MAX_TASKS, "tasks")
    issues = sorted((entry for entry in entries if not entry.get("pull_request")), key=lambda e: int(_number_of(e)))
    phase, numbers = Group("Issues"), {*map(_number_of, issues)}
    outside = {str(other.get("number")): _state(other) for other in _objects(saved.get("blockers"))}
    parsed_tasks, edges = [], 0
    for issue in issues:
        parsed_tasks.append(parsed := ParsedTask(task := _task(issue, problems), phase))
        for link in dict.fromkeys(_links(issue)):
            within(edges := edges + 1, MAX_EDGES, "dependencies")
            name = f"{link.repository}#{link.number}"
            if not link.repository and link.number in numbers:
                needs = parsed.blocks if link.kind == "blocks" else parsed.needs
                needs += [DependencyText(link.number, task.line, "id")] * (link.number != task.id)
            elif link.kind == "blocks" or task.status != "pending":
                continue
            elif link.repository or link.number not in outside:
                why = "is not in this list, and so is taken to be closed"
                problems.warn(task.line, f"#{task.id} is blocked by {name}, which {why}")
            elif outside[link.number] == "pending":
                task.held = f"it is blocked by {name}, which is open and not in the plan"
    if issues and not any("body" in issue for issue in issues):
        problems.warn(1, "the issues have no text, and so no dependencies; add body to `gh issue list --json`")
    repository = next(filter(None, map(_repository_of, issues)), "")
    name = _text(saved.get("name")) or (repository and f"Issues of {repository}")
    return Reading("issues", parsed_tasks, "stated", name=name)


def _task(issue: Any, problems: Problems) -> PlanTask:
    number, title = _number_of(issue), " ".join(_text(issue.get("title")).split())
    if not title:
        problems.error(issue.line, f"#{number} has no title; add title to `gh issue list --json`")
    labels = (_text(label.get("name")) for label in _objects(issue.get("labels")))
    ranks = (re.fullmatch(r"(?i)(?:prio(?:rity)?\W+|(?=p\d$))(.+)", label) for label in labels)
    priority = min((rank for found in ranks if found and (rank := values.priority(found[1])) is not None), default=None)
    body = _text(issue.get("body")).replace("\r\n", "\n").strip()
    return PlanTask(number, title, "", issue.line, status=_state(issue), body=body, priority=priority)


def _links(issue: dict[str, Any]) -> Iterator[Link]:
    own = _repository_of(issue)
    yield from links_in(_text(issue.get("body")), own)
    for other in _objects(issue.get("blockedBy")):
        if _NUMBER.fullmatch(number := str(other.get("number"))):
            yield Link("blocked_by", number, _repository_of(other) * (_repository_of(other) != own))


def _state(issue: dict[str, Any]) -> Literal["pending", "completed", "skipped"]:
    if _text(issue.get("state")).lower() != "closed" and issue.get("closed") is not True:
        return "pending"
    reason = _text(issue.get("stateReason") or issue.get("state_reason")).lower()
    return "skipped" if reason in ("not_planned", "duplicate") else "completed"


def _repository_of(issue: dict[str, Any]) -> str:
    return found[1] if (found := _address_of(issue)) else ""


def _number_of(issue: dict[str, Any]) -> str:
    """Without `number`, the address gives it, unless this may be a plain task that links to an issue."""
    found = _address_of(issue) if "number" not in issue and issue.keys() <= _GH_FIELDS - {"id"} else None
    return found[2] if found else str(issue.get("number"))


def _address_of(issue: dict[str, Any]) -> re.Match[str] | None:
    return _ADDRESS.fullmatch(_text(issue.get("html_url") or issue.get("url"))[:500])


def _objects(value: Any) -> list[dict[str, Any]]:
    """gh prints some lists inside an object, as GraphQL has them."""
    entries = value.get("nodes") if isinstance(value, dict) else value
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _text(value: Any) -> str:
    return value.encode(errors="replace").decode().replace("\0", "\ufffd") if isinstance(value, str) else ""
