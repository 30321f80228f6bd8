"""What a holder's claim or report does to a task: who may make it, and which triggers lead to the status it names."""

from datetime import UTC, datetime
from typing import NamedTuple

from swamr.config.run import Qa
from swamr.errors import ConflictError, SwamrError
from swamr.pipeline.notes import bounded
from swamr.pipeline.state import FINISHED, HELD, Check, Status, Task
from swamr.pipeline.transaction import Transaction


class Report(NamedTuple):
    """The arguments of one `update`."""

    status: Status
    attempts: int | None
    output_files: list[str]
    qa_feedback: str | None
    summary: str | None
    completed_at: datetime | None
    force: bool
    notes: list[str]


def check_holder(transaction: Transaction, task: Task, *, claiming: bool = False) -> None:
    """Refuse a caller while another holds the task, and a report from one whose lease was taken away."""
    caller, holder = transaction.actor, task.holder_at(transaction.now)
    if task.lease and holder and holder != caller:
        until = f"{task.lease.expires_at:%Y-%m-%d %H:%M:%S} UTC"
        fix = "take another task with `swamr next --claim`" if caller else "if that is you, say so with --as"
        if task.in_a_run:
            fix = "leave it to that run; if the run was killed, `swamr run` resumes it"
        raise ConflictError(f"{task.id} is held by {holder} until {until}; {fix}")
    own = next((attempt for attempt in reversed(task.history) if caller and attempt.holder == caller), None)
    if own and own.ended_at and (own.executor or (own.revoked and not claiming)):
        raise ConflictError(
            f"{caller} no longer holds {task.id}, which is now {task.status}, so this report is refused; "
            "take a task with `swamr next --claim`"
        )


def claim(transaction: Transaction, task: Task) -> None:
    """Make the caller the holder: by renewing, by taking up an attempt that has no holder, or by starting one."""
    caller = transaction.actor
    if task.status in HELD and task.lease and task.lease.holder != caller:
        ran_out = task.lease.expires_at <= transaction.now
        transaction.release(task, f"the lease of {task.lease.holder} {'ran out' if ran_out else 'was overridden'}")
    if task.status not in HELD:
        transaction.start(task, caller)
    elif caller:
        transaction.adopt_attempt(task, caller)


def apply(transaction: Transaction, task: Task, report: Report, *, checked: bool) -> list[str]:
    """Make a report, and return warnings. A completion that QA must judge is left `verifying`, for `conclude`."""
    # Assignments are not validated, so a wrong type from Python could leave a state that does not open.
    if report.attempts is not None and not (type(report.attempts) is int and 0 <= report.attempts <= 1_000_000):
        raise SwamrError(f"attempts must be a count from 0 to 1000000, not {report.attempts!r}")
    if not isinstance(report.completed_at, datetime | None):
        raise SwamrError(f"completed_at must be a datetime, not {report.completed_at!r}")
    if not report.force:
        check_holder(transaction, task, claiming=report.status == "in_progress")
    if task.unheard and report.status in ("verifying", "completed") and not (report.force or task.in_a_run):
        return hold_back(transaction, task)
    had_words = task.status in HELD and task.unheard
    _move(transaction, task, report)
    if had_words and not report.force:
        transaction.heed(task)
    if report.force and transaction.events:
        transaction.log("force", task, f"--force set it to {report.status}")
        if task.last_attempt:
            task.last_attempt.forced = True
    warnings = words_for_holder(task) if task.status in HELD and not task.in_a_run else []
    if report.status == "completed" and task.status == "verifying":
        if task.in_a_run:
            warnings = [f"{task.id} is submitted; the run will check and land it when you exit"]
        elif report.force or not checked:
            transaction.accept(task, note="forced past QA" if report.force else "no check is configured")
            warnings = (
                [] if checked else [f"nothing checked {task.id}; set [qa] commands in config.toml, or its Verify"]
            )
    _record(transaction, task, report)
    return warnings


def words_for_holder(task: Task) -> list[str]:
    return [f"A person says: {answer.text}" for answer in task.unheard]


def hold_back(transaction: Transaction, task: Task) -> list[str]:
    """In place of a completion, give the holder the words that it has not had. The task stays with it."""
    _start(transaction, task)
    words = words_for_holder(task)
    transaction.deliver(task, f"to {transaction.actor or 'its holder'}, as it reported")
    return words


def conclude(transaction: Transaction, submitted: Task, report: Report, failure: str | None) -> tuple[Task, list[str]]:
    """Record QA's verdict, unless the attempt that it judged has ended meanwhile. Return any words for the holder."""
    task = transaction.state.task(submitted.id)
    same_attempt = task.last_attempt_id == submitted.last_attempt_id
    if same_attempt and task.status == "completed":
        return task, []
    if not same_attempt or task.status != "verifying":
        raise ConflictError(f"{task.id} became {task.status} while its QA ran, so this report is refused")
    if failure:
        transaction.fail(task, failure)
        transaction.heed(task)
    elif task.unheard:
        return task, hold_back(transaction, task)
    else:
        transaction.accept(task, checks=kinds_of_check(task, transaction.config.qa))
        _record(transaction, task, report)
    return task, []


def _record(transaction: Transaction, task: Task, report: Report) -> None:
    given: dict[str, object] = {
        "attempts": report.attempts,
        "output_files": list(dict.fromkeys(task.output_files + report.output_files)),
        "qa_feedback": report.qa_feedback,
        "summary": report.summary,
    }
    if report.completed_at and task.status == "completed":
        moment = report.completed_at
        given["completed_at"] = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    if report.notes and task.status == "completed" and not report.force:
        given["agent_notes"] = bounded(report.notes)
    if report.status == "blocked" and task.blocked_on == "question":
        given["blocked_reason"] = report.qa_feedback
    changed = [name for name, value in given.items() if value is not None and getattr(task, name) != value]
    for name in changed:
        setattr(task, name, given[name])
    task.excused = min(task.excused, task.attempts)
    if changed and task.status == report.status and not transaction.events:
        transaction.log("update", task, ", ".join(changed))
    transaction.dirty |= bool(changed)


def _move(transaction: Transaction, task: Task, report: Report) -> None:
    """Fire the triggers that lead to the status. For `completed` that stops at `verifying`: QA comes next."""
    status, note = report.status, report.qa_feedback or report.summary
    if status == "in_progress":
        _start(transaction, task)
    elif status == task.status or (status, task.status) == ("failed", "escalated"):
        return
    elif status in ("verifying", "completed"):
        _submit(transaction, task, overriding=report.force and status == "completed")
    elif status in ("failed", "escalated"):
        _fail(transaction, task, report, note)
    elif status == "pending":
        _back_to_pending(transaction, task, note)
    elif status == "blocked":
        transaction.block(task, "question", note or "its agent needs a person, and did not say for what")
    elif status == "skipped":
        transaction.skip(task, note)
    else:
        raise SwamrError(f"only a branch can be integrating; use `swamr land {task.id} --branch BRANCH`")


def _start(transaction: Transaction, task: Task) -> None:
    """Going back to work withdraws what was submitted, unless a run is to judge that."""
    claim(transaction, task)
    if task.status == "verifying":
        if not task.in_a_run:
            transaction.release(task, "withdrawn from QA")
        transaction.start(task, transaction.actor)


def _submit(transaction: Transaction, task: Task, *, overriding: bool) -> None:
    """Forcing a held task through ends its holder's attempt and counts no other, unless a run would judge that one."""
    if not (overriding and task.status in HELD and not task.in_a_run):
        claim(transaction, task)
    if task.status == "in_progress":
        transaction.submit(task)


def _fail(transaction: Transaction, task: Task, report: Report, note: str | None) -> None:
    if task.status == "failed":
        transaction.escalate(task)
        return
    if task.status == "pending":
        transaction.start(task, transaction.actor)
    _record(transaction, task, report)  # First, since the count of attempts decides whether it is escalated.
    transaction.fail(task, note, final=report.status == "escalated")


def _back_to_pending(transaction: Transaction, task: Task, note: str | None) -> None:
    if task.status in HELD:
        transaction.release(task, note or "given up")
    elif task.status in FINISHED:
        transaction.reopen(task, note)
    else:
        transaction.retry(task, note)


def kinds_of_check(task: Task, qa: Qa, *, reviewed: bool = False) -> list[Check]:
    """What the task's work has passed, once it has passed QA."""
    present: dict[Check, object] = {"qa": qa.commands, "verify": task.verify, "reviewer": reviewed}
    return [kind for kind, is_there in present.items() if is_there]
