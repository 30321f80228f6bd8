"""What the drop folder shows of a task: its folder, the reason beside it, and whether it has landed. No I/O."""

import json
from typing import NamedTuple

from swamr.config import Config
from swamr.inbox.folders import FolderName
from swamr.pipeline.state import HELD, Task


class FolderState(NamedTuple):
    place: FolderName
    reason: str | None
    integration: str | None
    """The text of `integration.json`, once there is something to say."""
    revision_request: str | None


def folder_state(task: Task, config: Config) -> FolderState:
    place, reason = _place(task, config)
    request = None
    if task.rounds and task.qa_feedback:
        request = (
            f"# Revision request\n\nThe work on {task.branch} could not land (round {task.rounds}). "
            f"Fix it on that branch.\n\n{task.qa_feedback}\n"
        )
    return FolderState(place, reason and f"{reason}\n\n{_next_step(task)}\n", _integration(task, place), request)


def _place(task: Task, config: Config) -> tuple[FolderName, str | None]:
    feedback = task.qa_feedback or "No feedback was given."
    match task.status:
        case "integrating" | "completed":
            return "done", None
        case "blocked":
            return "needs_human", f"It waits for a person: {task.blocked_reason or 'no reason was given'}"
        case "skipped":
            return "dead_letter", f"It was skipped. {task.qa_feedback or ''}".strip()
        case "escalated" if task.rounds > config.integration.max_revision_rounds:
            return "needs_human", f"It came back from the merge queue too often (max_revision_rounds). {feedback}"
        case "escalated":
            failures = task.attempts - sum(attempt.outcome != "failed" for attempt in task.history)
            if failures >= config.inbox.dead_letter_after * config.run.max_attempts:
                return "dead_letter", f"It has failed again and again, {failures} times in all. {feedback}"
            return "failed", f"It reached max_attempts. {feedback}"
    return "needs_revision" if task.rounds and task.status not in HELD else "running", None


def _next_step(task: Task) -> str:
    if task.blocked_on == "approval":
        return f"`swamr diff {task.id}` shows the work, and `swamr approve {task.id}` lets it land."
    return "To try again, add or fix what is needed in the folder, and move it back into inbox/."


def _integration(task: Task, place: FolderName) -> str | None:
    changed = bool(task.commit or (task.branch and task.output_files))
    if task.status == "completed":
        status, changed = "merged" if task.commit else "noop", bool(task.commit)
    elif task.status == "integrating":
        status = "pending"
    elif place in ("running", "needs_revision"):
        if not task.rounds:
            return None
        status = "needs_revision"
    elif task.attempts:
        status = "blocked" if changed else "noop"
    else:
        return None
    facts = {"status": status, "has_repo_changes": changed, "branch": task.branch, "commit": task.commit}
    return json.dumps({**facts, "revision_round": task.rounds}, indent=2) + "\n"
