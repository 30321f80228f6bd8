"""What a holder's claim or report does to a task: who may make it, and which triggers lead to the status it names."""

import re
from datetime import UTC, datetime
from typing import NamedTuple, cast, get_args

from swamr.errors import ConflictError, SwamrError, did_you_mean
from swamr.pipeline.state import FINISHED, HELD, Status, Task
from swamr.pipeline.transaction import Change

_SYNONYMS = {
    **dict.fromkeys(["done", "complete", "finished", "success"], "completed"),
    **dict.fromkeys(["inprogress", "started", "running", "doing", "wip"], "in_progress"),
    **dict.fromkeys(["fail", "failure", "error"], "failed"),
    **dict.fromkeys(["skip", "cancelled", "canceled"], "skipped"),
    **dict.fromkeys(["todo", "open"], "pending"),
}


class Report(NamedTuple):
    """The arguments of one `update`."""

    status: Status
    attempts: int | None
    output_files: list[str]
    qa_feedback: str | None
    summary: str | None
    completed_at: datetime | None
    force: bool


def parse_status(word: str) -> Status:
    name = re.sub(r"[\s-]+", "_", word.strip().lower())
    name = _SYNONYMS.get(name, name)
    if name not in get_args(Status):
        known = get_args(Status)
        raise SwamrError(f"there is no status {word!r}" + (did_you_mean(name, known) or f"; use {', '.join(known)}"))
    return cast(Status, name)


def check_holder(change: Change, task: Task, *, claiming: bool = False) -> None:
    """Refuse a caller while another holds the task, and a report from one whose lease was taken away."""
    caller, holder = change.actor, task.holder_at(change.now)
    if task.lease and holder and holder != caller:
        until = f"{task.lease.expires_at:%Y-%m-%d %H:%M:%S} UTC"
        mend = "take another task with `swamr next --claim`" if caller else "if that is you, say so with --as"
        if task.in_a_run:
            mend = "leave it to that run; if the run was killed, `swamr run` resumes it"
        raise ConflictError(f"{task.id} is held by {holder} until {until}; {mend}")
    own = next((attempt for attempt in reversed(task.history) if caller and attempt.holder == caller), None)
    if own and own.ended_at and (own.executor or (own.revoked and not claiming)):
        raise ConflictError(
            f"{caller} no longer holds {task.id}, which is now {task.status}, so this report is refused; "
            "take a task with `swamr next --claim`"
        )


def claim(change: Change, task: Task) -> None:
    """Make the caller the holder: by renewing, by taking up an attempt that has no holder, or by starting one."""
    caller = change.actor
    if task.status in HELD and task.lease and task.lease.holder != caller:
        ran_out = task.lease.expires_at <= change.now
        change.release(task, f"the lease of {task.lease.holder} {'ran out' if ran_out else 'was overridden'}")
    if task.status not in HELD:
        change.start(task, caller)
    elif caller:
        change.take_up(task, caller)


def apply(change: Change, task: Task, report: Report, *, checked: bool) -> list[str]:
    """Make a report, and return warnings. A completion that QA must judge is left `verifying`, for `conclude`."""
    # Assignments are not validated, so a wrong type from Python could leave a state that does not open.
    if report.attempts is not None and not (type(report.attempts) is int and 0 <= report.attempts <= 1_000_000):
        raise SwamrError(f"attempts must be a count from 0 to 1000000, not {report.attempts!r}")
    if not isinstance(report.completed_at, datetime | None):
        raise SwamrError(f"completed_at must be a datetime, not {report.completed_at!r}")
    if not report.force:
        check_holder(change, task, claiming=report.status == "in_progress")
    _move(change, task, report)
    if report.force and change.events:
        change.log("force", task, f"--force set it to {report.status}")
        if task.history:
            task.history[-1].forced = True
    warnings = []
    if report.status == "completed" and task.status == "verifying":
        if task.in_a_run:
            warnings = [f"{task.id} is submitted; the run will check and land it when you exit"]
        elif report.force or not checked:
            change.accept(task, note="forced past QA" if report.force else "no check is configured")
            warnings = (
                [] if checked else [f"nothing checked {task.id}; set [qa] commands in config.toml, or its Verify"]
            )
    _record(change, task, report)
    return warnings


def conclude(change: Change, submitted: Task, report: Report, failure: str | None) -> Task:
    """Record QA's verdict, unless the attempt that it judged has ended meanwhile."""
    task = change.state.task(submitted.id)
    same_attempt = [attempt.id for attempt in task.history[-1:]] == [attempt.id for attempt in submitted.history[-1:]]
    if same_attempt and task.status == "completed":
        return task
    if not same_attempt or task.status != "verifying":
        raise ConflictError(f"{task.id} became {task.status} while its QA ran, so this report is refused")
    if failure:
        change.fail(task, failure)
    else:
        change.accept(task)
        _record(change, task, report)
    return task


def _record(change: Change, task: Task, report: Report) -> None:
    given: dict[str, object] = {
        "attempts": report.attempts,
        "output_files": list(dict.fromkeys(task.output_files + report.output_files)),
        "qa_feedback": report.qa_feedback,
        "summary": report.summary,
    }
    if report.completed_at and task.status == "completed":
        moment = report.completed_at
        given["completed_at"] = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    if report.status == "blocked" and task.blocked_on == "question":
        given["blocked_reason"] = report.qa_feedback
    changed = [name for name, value in given.items() if value is not None and getattr(task, name) != value]
    for name in changed:
        setattr(task, name, given[name])
    task.excused = min(task.excused, task.attempts)
    if changed and task.status == report.status and not change.events:
        change.log("update", task, ", ".join(changed))
    change.dirty |= bool(changed)


def _move(change: Change, task: Task, report: Report) -> None:
    """Fire the triggers that lead to the status. For `completed` that stops at `verifying`: QA comes next."""
    status, note = report.status, report.qa_feedback or report.summary
    if status == "in_progress":
        _start(change, task)
    elif status == task.status or (status, task.status) == ("failed", "escalated"):
        return
    elif status in ("verifying", "completed"):
        _submit(change, task, overriding=report.force and status == "completed")
    elif status in ("failed", "escalated"):
        _fail(change, task, report, note)
    elif status == "pending":
        _back_to_pending(change, task, note)
    elif status == "blocked":
        change.block(task, "question", note or "its agent needs a person, and did not say for what")
    elif status == "skipped":
        change.skip(task, note)
    else:
        raise SwamrError(f"only a branch can be integrating; use `swamr land {task.id} --branch BRANCH`")


def _start(change: Change, task: Task) -> None:
    """Going back to work withdraws what was submitted, unless a run is to judge that."""
    claim(change, task)
    if task.status == "verifying":
        if not task.in_a_run:
            change.release(task, "withdrawn from QA")
        change.start(task, change.actor)


def _submit(change: Change, task: Task, *, overriding: bool) -> None:
    """Forcing a held task through ends its holder's attempt and counts no other, unless a run would judge that one."""
    if not (overriding and task.status in HELD and not task.in_a_run):
        claim(change, task)
    if task.status == "in_progress":
        change.submit(task)


def _fail(change: Change, task: Task, report: Report, note: str | None) -> None:
    if task.status == "failed":
        change.escalate(task)
        return
    if task.status == "pending":
        change.start(task, change.actor)
    _record(change, task, report)  # First, since the count of attempts settles whether tries remain.
    change.fail(task, note, final=report.status == "escalated")


def _back_to_pending(change: Change, task: Task, note: str | None) -> None:
    if task.status in HELD:
        change.release(task, note or "given up")
    elif task.status in FINISHED:
        change.reopen(task, note)
    else:
        change.retry(task, note)
