"""What the merge queue is given from the state, and what its verdicts do to the state."""

from collections.abc import Collection
from dataclasses import dataclass

from swamr.errors import listed
from swamr.landing.elsewhere import plan_trailer
from swamr.landing.queue import Candidate, Verdict
from swamr.landing.reverts import apply_revert
from swamr.pipeline.stacks import red_bases
from swamr.pipeline.state import UNDER_WAY, State, Task
from swamr.pipeline.transaction import Transaction
from swamr.workspace.messages import joined
from swamr.workspace.repository import Repository


@dataclass(frozen=True)
class Judged:
    """A verdict on a landing on `target`, which was at `tip` just afterwards."""

    verdict: Verdict
    target: str
    tip: str | None = None
    landed_since: Collection[str] = ()
    """For a conflict, the attempts that have landed since the candidate's base."""


def queued(state: State) -> list[Task]:
    return [task for task in state.tasks.values() if task.status == "integrating" and task.head and task.history]


def has_changes(task: Task) -> bool:
    """A stacked task with none needs no commit, and is completed when the work under it has landed."""
    # Files are recorded when an attempt ends, so work that is still in QA has none yet.
    return bool(task.output_files) or not task.stacked_on or task.status != "integrating"


def candidate_of(state: State, task: Task) -> Candidate:
    return Candidate(
        task.id,
        task.last_attempt_id,
        task.description,
        joined(task.summaries or [task.summary or ""]),
        task.head or "",
        task.base,
        after=frozenset(base for base in task.stacked_on if base not in state.tasks or has_changes(state.tasks[base])),
        may_be_red=not task.parent and (task.red or bool(red_bases(state, task))),
        checks=tuple(task.deferred_checks),
        phase=state.phase_name(task),
        proposal=task.proposed_message,
        message=task.commit_message,
        closing=state.closing_line(task),
        merges=task.merges,
        plan=plan_trailer(state.plan_id, task),
    )


def awaits_landing(task: Task | None, attempt_id: str) -> bool:
    if task and task.revert and task.revert.id == attempt_id:
        return task.is_being_reverted
    return bool(task and task.status == "integrating" and task.last_attempt_id == attempt_id)


def apply_landing(transaction: Transaction, judged: Judged) -> None:
    verdict, candidate = judged.verdict, judged.verdict.candidate
    task = transaction.state.tasks.get(candidate.task_id)
    if not task:
        return
    if candidate.reverts:
        apply_revert(transaction, verdict, _collided_with(transaction.state, judged))
    elif not awaits_landing(task, candidate.attempt_id):
        if verdict.kind == "landed" and task.status not in UNDER_WAY:
            transaction.landed_late(task, verdict.commit, judged.target, candidate.head)
    elif verdict.kind == "landed":
        transaction.land(task, verdict.commit, judged.target)
    elif verdict.kind == "conflict":
        others = listed(_collided_with(transaction.state, judged))
        by = f" (task {others})" if others else ""
        transaction.send_back(
            task, f"It conflicts with work that landed meanwhile, in: {listed(verdict.files, 50)}{by}"
        )
    elif verdict.kind == "red":
        qa = transaction.config.qa
        fails = "It passed its own checks, but fails" if qa.commands or qa.reviewer or task.verify else "It fails"
        transaction.send_back(task, f"{fails} when merged with what has landed. {verdict.output}")
    elif verdict.kind == "missing":
        transaction.send_back(task, "Its work is not in this clone of the repository. Do it again.")


def _collided_with(state: State, judged: Judged) -> list[str]:
    """The verdict's paths start at the repository's top, and a task's at the project's root, which may lie below."""
    landed = (task for task in state.tasks.values() if task.last_attempt_id in judged.landed_since)
    paths = [f"/{path}" for path in judged.verdict.files]
    return [task.id for task in landed if any(path.endswith(f"/{own}") for own in task.output_files for path in paths)]


def missed_verdicts(state: State, repository: Repository) -> list[Judged]:
    """Git owns what has landed. Find what landed just before a crash, whatever has become of its task since."""
    tasks = [task for task in state.tasks.values() if not task.commit and task.status != "completed"]
    tasks = [task for task in tasks if task.last_attempt and task.last_attempt.outcome == "passed"]
    found = []
    for target in {task.target for task in tasks if task.target}:
        group = [task for task in tasks if task.target == target]
        commits = repository.landed(target, [task.last_attempt_id for task in group])
        for task in group:
            if commit := commits.get(task.last_attempt_id):
                found.append(Judged(Verdict(candidate_of(state, task), "landed", commit), target))
            elif task.status == "integrating" and task.head and not repository.has_commit(task.head):
                found.append(Judged(Verdict(candidate_of(state, task), "missing"), target))
    return found
