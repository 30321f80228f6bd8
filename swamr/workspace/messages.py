"""Commit messages. Their trailers are records that swamr reads back, so no other text may pass for one."""

import json
import re
from collections.abc import Iterable, Sequence

from swamr.config.commits import PLACEHOLDER

SUMMARY_LIMIT = 4000
STACK_TRAILER = "Swamr-Stack: "
REVERTS = "This reverts commit "
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# A terminal's colours, cursor moves, links and titles.
_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()].)")
_ENDS_IN_TRAILERS = re.compile(r"\n\n(?:(?:\w+(?:-\w+)+|Closes|Fixes|Resolves|Refs|Cc): .*\n)+\Z", re.IGNORECASE)


def task_message(template: str | None, task_id: str, title: str, phase: str, summary: str, proposal: str | None) -> str:
    """What a task's commit says, before its trailers. An agent's `proposal` replaces the title and the summary."""
    first, _, body = _unsigned(proposal or "").partition("\n")
    values = {"id": task_id, "title": first or title, "phase": phase}
    template = template or ("{title}" if first else "{id}: {title}")
    before, has_title, after = (
        PLACEHOLDER.sub(lambda name: values[name[1]], part) for part in template.partition("{title}")
    )
    fits = first and has_title and first.startswith(before) and first.endswith(after)
    subject = first if fits else before + has_title + after
    return (
        f"{_prose(one_line(subject))[:200] or task_id}\n\n{_unsigned(body.strip() or summary)[:SUMMARY_LIMIT]}".strip()
    )


def joined(summaries: Sequence[str]) -> str:
    """What was said of each attempt, as paragraphs that share the room."""
    parts = [*dict.fromkeys(filter(None, map(_prose, summaries)))]
    return "\n\n".join(part[: SUMMARY_LIMIT // len(parts)].rstrip() for part in parts)


def squash_message(task_id: str, attempt_id: str, message: str, closing: str = "", plan: str = "") -> str:
    records = [f"Swamr-Task: {one_line(task_id)}", f"Swamr-Attempt: {one_line(attempt_id)}"]
    records += [f"Swamr-Plan: {one_line(plan)}"] if plan else []
    return with_trailers(_prose(message), *filter(None, [closing]), *records)


def with_trailers(message: str, *trailers: str) -> str:
    """Git reads trailers in the last paragraph only, so these join any that end the message."""
    message = f"{message.rstrip()}\n"
    new = (f"{trailer}\n" for trailer in trailers if trailer not in message.split("\n"))
    return message + "\n" * (not _ENDS_IN_TRAILERS.search(message)) + "".join(new)


def without_records(message: str) -> str:
    return re.sub(r"(?m)^Swamr-(Task|Attempt|Plan): .*\n?", "", message).strip()


def revert_message(commit: str, request_id: str, title: str, reason: str) -> str:
    """In git's own form, which forges and changelog tools know. With no task trailer, since it is no task's work."""
    subject = f'Revert "{_prose(one_line(title))[:200]}"'
    parts = [subject, f"{REVERTS}{commit}.", _prose(reason[:SUMMARY_LIMIT]), f"Swamr-Attempt: {request_id}\n"]
    return "\n\n".join(filter(None, parts))


def attempts_in(message: str) -> list[str]:
    return re.findall(r"^Swamr-Attempt: (.+)$", message, re.MULTILINE)


def tasks_in(message: str) -> list[tuple[str, str, str]]:
    """The task, attempt and plan of each landing. A forge's squash joins several, and an older swamr named no plan."""
    found = []
    for part in re.split(r"(?m)^Swamr-Task: ", message)[1:]:
        plan = re.search(r"(?m)^Swamr-Plan: (.+)$", part)
        found += [(part.partition("\n")[0], attempt, plan[1] if plan else "") for attempt in attempts_in(part)[:1]]
    return found


def work_message(text: str, conflicts: list[str]) -> str:
    """The message of a commit on a task's branch. It names the files in conflict, for the next attempt to know."""
    trailer = f"\nSwamr-Conflicts: {json.dumps(conflicts)}\n" if conflicts else ""
    return f"{_prose(text[:SUMMARY_LIMIT]) or 'Work on the task'}\n{trailer}"


def stack_message(task_ids: Iterable[str]) -> str:
    """The message of the commit that holds the unlanded work under a task. All above it is the task's own."""
    return f"Work that has yet to land\n\n{STACK_TRAILER}{one_line(', '.join(task_ids))}\n"


def conflicts_in(message: str) -> list[str]:
    found = re.search(r"^Swamr-Conflicts: (.+)$", message, re.MULTILINE)
    try:
        return [str(path) for path in json.loads(found[1])] if found else []
    except (ValueError, TypeError):
        return []  # Somebody reworded the commit, and so has looked after the branch.


def one_line(text: str) -> str:
    return " ".join(_CONTROL.sub(" ", _ESCAPE.sub("", text)).split())


def _unsigned(text: str) -> str:
    """Only the user signs off on work."""
    return re.sub(r"(?im)^Signed-off-by:.*\n?", "", _prose(text)).strip()


def _prose(text: str) -> str:
    """Defuse our trailers, the mark of a revert, and the lines at which git stops looking for trailers."""
    text = _CONTROL.sub("", _ESCAPE.sub("", text)).strip()
    text = re.sub(r"(?i)(swamr)-(task|attempt|plan|conflicts|stack)(?=\s*:)", r"\1 \2", text)
    return re.sub(rf"(?m)^(?=---|. -+ >8|{REVERTS})", " ", text)
