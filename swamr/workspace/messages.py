"""Commit messages. Their trailers are records that swamr reads back, so no other text may pass for one."""

import json
import re
from collections.abc import Iterable

SUMMARY_LIMIT = 4000
STACK_TRAILER = "Swamr-Stack: "
REVERTS = "This reverts commit "
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def squash_message(task_id: str, attempt_id: str, title: str, summary: str) -> str:
    subject = _prose(one_line(f"{task_id}: {title}"))[:200]
    trailers = f"Swamr-Task: {one_line(task_id)}\nSwamr-Attempt: {one_line(attempt_id)}\n"
    return "\n\n".join(filter(None, [subject, _prose(summary[:SUMMARY_LIMIT]), trailers]))


def revert_message(commit: str, request_id: str, title: str, reason: str) -> str:
    """In git's own form, which forges and changelog tools know. With no task trailer, since it is no task's work."""
    subject = f'Revert "{_prose(one_line(title))[:200]}"'
    parts = [subject, f"{REVERTS}{commit}.", _prose(reason[:SUMMARY_LIMIT]), f"Swamr-Attempt: {request_id}\n"]
    return "\n\n".join(filter(None, parts))


def attempts_in(message: str) -> list[str]:
    return re.findall(r"^Swamr-Attempt: (.+)$", message, re.MULTILINE)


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
    return " ".join(_CONTROL.sub(" ", text).split())


def _prose(text: str) -> str:
    """Defuse our trailers, the mark of a revert, and the lines at which git stops looking for trailers."""
    text = re.sub(r"(?i)(swamr)-(task|attempt|conflicts|stack)(?=\s*:)", r"\1 \2", _CONTROL.sub("", text).strip())
    return re.sub(rf"(?m)^(?=---|. -+ >8|{REVERTS})", " ", text)
