"""Merging two versions of one plan's state, task by task. No I/O.

The wording, ids and order come from one side: the one that has read an edited plan. Each task's progress comes whole
from the side that has got further with it, and the other side's attempts, cost and answers are added to that.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from swamr.errors import SwamrError
from swamr.outcome import total
from swamr.pipeline.matching import free_id, likeness
from swamr.pipeline.state import FINISHED, Phase, PullRequest, State, Task
from swamr.pipeline.sync import WORDING
from swamr.pipeline.transaction import HISTORY_LIMIT
from swamr.pipeline.validation import reference_problems

_FROM_PLAN = {*WORDING, "id", "origin", "line", "source", "detached", "missing", "parent", "scope"}
_FROM_PLAN |= {"depends_on", "inferred", "inferred_from", "after"}
_STAGE = {"unopened": 0, "draft": 1, "open": 2, "closed": 3, "merged": 4}
_NEVER = datetime.min.replace(tzinfo=UTC)


@dataclass
class Merged:
    state: State
    notes: list[str] = field(default_factory=list)
    """What a person must know: nothing is dropped without a word."""


def merge_states(ours: State, theirs: State, base: State | None = None) -> Merged:
    """Where the two are level, `ours` holds. So with no `base`, merging an older version of it changes nothing."""
    if not ours.is_same_plan(theirs):
        if newer := base and _successor(ours, theirs, base):
            other = theirs if newer is ours else ours
            note = f"One side has gone on from the plan {other.project.name} to {newer.project.name}, which is kept."
            merged = Merged(newer.model_copy(deep=True), [note])
        elif _share_most_tasks(ours, theirs) and not base:
            merged = _merge(ours, theirs, None)  # Each clone ran `init` itself, on its own version of the plan.
        else:
            raise SwamrError(
                f"the two sides are different plans, {ours.project.name} and {theirs.project.name}. Keep one with "
                "`git checkout --ours` or `--theirs`, `git add` it, and run `swamr recover --accept`; "
                "`swamr init PLAN --name NAME` adds the other beside it"
            )
    else:
        merged = _merge(ours, theirs, base if base and base.is_same_plan(ours) else None)
    merged.state.revision = max(ours.revision, theirs.revision)
    if problems := reference_problems(merged.state):
        raise SwamrError("\n".join(["the two sides order their tasks in ways that clash:", *problems]))
    return merged


def _successor(ours: State, theirs: State, base: State) -> State | None:
    return theirs if ours.is_same_plan(base) else ours if theirs.is_same_plan(base) else None


def _share_most_tasks(ours: State, theirs: State) -> bool:
    one, other = ({(task.id, task.description) for task in state.tasks.values()} for state in (ours, theirs))
    same_file = ours.plan and theirs.plan and ours.plan.path == theirs.plan.path
    return bool(same_file) and 2 * len(one & other) > min(len(one), len(other))


def _merge(ours: State, theirs: State, base: State | None) -> Merged:
    theirs_leads = bool(base and ours.plan == base.plan != theirs.plan)
    lead, other = (theirs, ours) if theirs_leads else (ours, theirs)
    merged, other = Merged(lead.model_copy(deep=True)), other.model_copy(deep=True)
    state, ids = merged.state, _pair(other, lead, base)
    before = {task_id: base.tasks[old] for task_id, old in _pair(other, base, base).items()} if base else {}
    _add_missing(merged, other, ids, before if base else None)
    _merge_pull_requests(merged, other, base, ids)
    for task in other.tasks.values():
        task.stacked_on = {ids[under]: attempt for under, attempt in task.stacked_on.items() if under in ids}
        if (own := state.tasks.get(ids.get(task.id, ""))) and own.id in lead.tasks:
            first, second = (task, own) if theirs_leads else (own, task)
            winner = _further(first, second, before.get(task.id))
            progress = _progress(_with_attempts_of(winner, second if winner is first else first, merged, own.id))
            state.tasks[own.id] = own.model_copy(update=progress)
    state._unfinished.clear()
    return merged


def _merge_pull_requests(merged: Merged, other: State, base: State | None, ids: dict[str, str]) -> None:
    """A plan follows one pull request. Feedback that either side has taken must not become a task again."""
    own, theirs, before = merged.state.pull_request, other.pull_request, base and base.pull_request
    if not theirs or (own and theirs == before):
        return
    for feedback in theirs.feedback:
        feedback.task = ids.get(feedback.task, feedback.task)
    if not own or own == before:
        merged.state.pull_request = theirs
    elif own.mark == theirs.mark:
        kept, left = (theirs, own) if _STAGE[theirs.status] > _STAGE[own.status] else (own, theirs)
        known = {tuple(feedback.keys): feedback for feedback in kept.feedback}
        for feedback in left.feedback:
            known.setdefault(tuple(feedback.keys), feedback).answered |= feedback.answered
        kept.feedback, merged.state.pull_request = list(known.values()), kept
    else:
        left, kept = sorted((theirs, own), key=lambda pull: (not _has_ended(pull), pull.number or 0))
        merged.state.pull_request = kept
        if not _has_ended(left):
            merged.notes.append(
                f"Each side has a pull request. The plan follows the one on {kept.branch}, "
                f"and no longer the one on {left.branch}: {left.url or left}"
            )


def _has_ended(pull: PullRequest) -> bool:
    return pull.status in ("closed", "merged")


def _pair(side: State, lead: State, base: State | None) -> dict[str, str]:
    """Each task of `side` that `lead` has too, with its id there. A `sync` may have renumbered or reworded it."""
    left, right, found = dict(side.tasks), dict(lead.tasks), {}

    def match(key: Callable[[Task], Hashable], fits: Callable[[Task, Task], bool] = lambda one, other: True) -> None:
        keys = {task.id: key(task) for task in left.values()}
        counts = Counter([*keys.values(), *map(key, right.values())])
        others = {key(task): task for task in right.values()}
        for task_id, each in keys.items():
            if each and counts[each] == 2 and each in others and fits(left[task_id], others[each]):
                found[left.pop(task_id).id] = right.pop(others[each].id).id

    match(lambda task: (task.history and task.history[0].id) or None)
    match(lambda task: (task.id, task.description))
    match(lambda task: task.origin in ("plan", None) and task.description)
    match(
        lambda task: task.origin in ("plan", None) and task.id,
        lambda one, other: one.id in base.tasks if base else likeness(one.description, other.description) >= 0.7,
    )
    return found


def _add_missing(merged: Merged, other: State, ids: dict[str, str], before: dict[str, Task] | None) -> None:
    """Bring in the tasks that only the other side has, unless this side has removed them, and add them to `ids`."""
    state, added = merged.state, []
    taken = {*state.tasks}
    for task in other.in_order():
        if task.id not in ids and _is_worth_keeping(task, before):
            ids[task.id] = free_id(task.id, taken)
            added.append(task)
            if ids[task.id] != task.id:
                merged.notes.append(
                    f"Each side has its own {task.id}; {task.description[:60]!r} is now {ids[task.id]}."
                )
    phases = {task_id: phase for phase in other.phases for task_id in phase.tasks}
    for task in added:
        needs = [ids[need] for need in other.needs(task) if need in ids]
        reasons = {ids[need]: why for need, why in task.inferred_from.items() if need in ids}
        stack = {ids[under]: attempt for under, attempt in task.stacked_on.items() if under in ids}
        links = {"depends_on": needs, "inferred": list(reasons), "inferred_from": reasons, "stacked_on": stack}
        new = task.model_copy(update={**links, "id": ids[task.id], "after": {}, "parent": ids.get(task.parent or "")})
        state.tasks[new.id] = new
        if phase := phases.get(task.id):
            if not (known := next((each for each in state.phases if each.id == phase.id), None)):
                state.phases.append(known := Phase(id=phase.id, name=phase.name))
            known.tasks.append(new.id)
    for child in (state.tasks[ids[task.id]] for task in added):
        if child.parent and child.id not in (parent := state.tasks[child.parent]).depends_on:
            parent.depends_on.append(child.id)
            parent.inferred.append(child.id)
            parent.inferred_from[child.id] = "it delegated that task"


def _is_worth_keeping(task: Task, before: dict[str, Task] | None) -> bool:
    if before and task.id in before:
        return _progress(task) != _progress(before[task.id])
    if task.origin in ("plan", None):  # If the plan still has it, `sync` brings it back.
        return bool(task.attempts or task.answers or task.status == "completed")
    return before is not None or not (task.origin == "drop" and task.status in FINISHED)  # Those go to an archive.


def _progress(task: Task) -> dict[str, Any]:
    return {name: value for name, value in task if name not in _FROM_PLAN}


def _further(ours: Task, theirs: Task, before: Task | None) -> Task:
    if before and _progress(before) in (_progress(ours), _progress(theirs)):
        return ours if _progress(before) == _progress(theirs) else theirs
    reopened = max(ours.reopened_at or _NEVER, theirs.reopened_at or _NEVER)

    def rank(task: Task) -> tuple[object, ...]:
        last, is_done = task.last_attempt, task.status == "completed"
        return (
            max(task.reopened_at or _NEVER, task.completed_at or _NEVER) >= reopened,
            is_done,
            is_done and bool(task.commit),
            task.status == "skipped",
            is_done and not (last and last.elsewhere),
            (last.ended_at or last.started_at) if last else _NEVER,
            task.excused,
        )

    return max(ours, theirs, key=rank)


def _with_attempts_of(winner: Task, loser: Task, merged: Merged, task_id: str) -> Task:
    task, known = winner.model_copy(deep=True), {attempt.id for attempt in winner.history}
    oldest = winner.history[0].started_at if len(winner.history) >= HISTORY_LIMIT else _NEVER
    extra = [each.model_copy() for each in loser.history if each.id not in known and each.started_at > oldest]
    for attempt in extra:
        attempt.ended_at, attempt.outcome = attempt.ended_at or attempt.started_at, attempt.outcome or "released"
        attempt.session = None
    if task.history:  # Its own last attempt stays the last, since that names its commit.
        earlier = sorted([*task.history[:-1], *extra], key=lambda attempt: attempt.started_at)
        task.history = [*earlier, task.history[-1]][-HISTORY_LIMIT:]
    else:
        task.history = extra
    task.attempts, task.excused = task.attempts + len(extra), task.excused + len(extra)
    task.tokens = total([task.tokens, *(attempt.tokens for attempt in extra)])
    task.cost_usd = total([task.cost_usd, *(attempt.cost_usd for attempt in extra)])
    said = {(answer.question, answer.text) for answer in task.answers}
    answers = [answer for answer in loser.answers if (answer.question, answer.text) not in said]
    task.answers += answers
    task.reopened_at = max(filter(None, [task.reopened_at, loser.reopened_at]), default=None)
    if task.status == "completed" and any(answer.waiting for answer in answers):
        merged.notes.append(f"{task_id} was completed without the words given to it on one side; see `swamr show`.")
    if extra and task.status == loser.status == "completed" and task.commit and loser.commit:
        merged.notes.append(
            f"Both sides landed {task_id}, as {task.commit[:8]} and {loser.commit[:8]}. It now names the first; "
            "if the work is there twice, revert the second."
        )
    elif extra and loser.branch and loser.status != "completed":
        merged.notes.append(f"{task_id} is {task.status}; the other side's unlanded work stays on its {loser.branch}.")
    return task
