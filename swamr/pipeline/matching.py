"""Which task of the state each task of an edited plan is. No I/O.

An id usually decides it. But people renumber tasks to make room for one, and a task with no id is known only by its
title, which they reword. Progress must follow the work, and never pass to other work that took its number.
"""

import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Literal

from swamr.errors import SwamrError
from swamr.pipeline.state import FINISHED, UNDER_WAY, State, Task
from swamr.plan.model import Plan, PlanTask

# How many of the unmatched old tasks near a new one are compared with it.
_NEIGHBOURS = 8
# How many titles are looked for in a text.
_SAMPLE = 100

Cause = Literal["edit", "reader", "both"]
"""Why a plan differs from the state: its text was edited, the same text is read by other rules, or both."""


def is_same_text(state: State, text: str) -> bool:
    """Whether most of the state's tasks are still written in the text, as tasks or not."""
    old = [task for task in _from_plan(state) if task.marked != "removed"]
    sample, words = old[:: len(old) // _SAMPLE + 1], title_key(text)
    return 2 * sum(" ".join(_words(task.description)[:5]) in words for task in sample) > len(sample)


def title_key(text: str) -> str:
    """The words of a title, without case, markup and punctuation."""
    return " ".join(_words(text))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def is_same_plan(state: State, plan: Plan, path: str) -> bool:
    """Whether this is an edit of the state's plan. Ids such as T001 recur from plan to plan, so they prove little."""
    old = [task for task in _from_plan(state) if task.marked != "removed"]
    wordings = {task.description for task in plan.tasks}
    pairs = [(state.tasks[old_id], planned) for planned, old_id in pair(state, plan)]
    survivors = {task.id for task in old if task.description in wordings}
    survivors |= {
        task.id
        for task, new in pairs
        if task.id not in survivors and likeness(task.description, new.description) >= 0.7
    }
    same_file, same_name = bool(state.plan and state.plan.path == path), state.project.name == plan.name
    if same_file and same_name and _are_issues(state, plan):
        return True
    if same_file and same_name:
        fewer = min(len(old), len(plan.tasks))
        return len(survivors) * 4 >= fewer or (fewer < 4 and bool(pairs))
    return not old or ((same_file or same_name) and len(survivors) * 2 >= len(old))


def pair(state: State, plan: Plan, cause: Cause = "edit") -> list[tuple[PlanTask, str]]:
    """Each planned task that the state already has, with its id there. The most certain match is tried first."""
    old = {task.id: task for task in _from_plan(state)}
    if _are_issues(state, plan):  # Two issues may have one title, and to mix them up would close the wrong one.
        return [(planned, planned.id) for planned in plan.tasks if planned.id in old]
    new = {task.id: task for task in plan.tasks}
    phase_of = {task_id: phase.id for phase in state.phases for task_id in phase.tasks}
    found: dict[str, str] = {}

    def match(old_key: Callable[[Task], Hashable], new_key: Callable[[PlanTask], Hashable]) -> None:
        waiting: dict[Hashable, list[str]] = {}
        for task in reversed(old.values()):
            waiting.setdefault(old_key(task), []).append(task.id)
        for planned in list(new.values()):
            if same := waiting.get(new_key(planned)):
                found[new.pop(planned.id).id] = old.pop(same.pop()).id

    match(lambda t: (t.id, t.description), lambda p: None if p.made_id else (p.id, p.description))
    match(lambda t: (phase_of.get(t.id), t.description), lambda p: (p.phase, p.description))
    # An id that is gone for good, with a title that recurs in another phase, may be other work: "Write tests".
    match(lambda t: t.description if t.marked != "removed" else None, lambda p: p.description)
    if cause == "reader":
        match(lambda t: (t.source, t.line, t.marked == "removed"), lambda p: (p.source, p.line, False))
    if cause != "edit":
        match(lambda t: None if t.marked == "removed" else _gist(t.description), lambda p: _gist(p.description))
    # Other rules can give an old id to quite another part of the text, so there the titles must agree too.
    keeps_ids = cause == "edit" or (cause == "both" and state.plan and state.plan.dialect == plan.dialect)
    match(
        lambda t: t.id if t.id in new and ((keeps_ids and not t.detached) or _is_retitled(t, new[t.id])) else None,
        lambda p: p.id,
    )
    if cause != "reader":
        found |= _reworded(state, plan, found, old)
    return [(planned, found[planned.id]) for planned in plan.tasks if planned.id in found]


def _are_issues(state: State, plan: Plan) -> bool:
    return bool(state.plan and state.plan.dialect == plan.dialect == "issues")


def _from_plan(state: State) -> list[Task]:
    return [task for task in state.in_order() if task.origin in ("plan", None)]


def _reworded(state: State, plan: Plan, found: dict[str, str], unmatched: dict[str, Task]) -> dict[str, str]:
    """Match a task with no id to a similar one in the same position: after the same known task."""
    gaps: dict[str | None, list[Task]] = {}
    anchor: str | None = None
    for task in _from_plan(state):
        if task.id not in unmatched:
            anchor = task.id
        elif task.marked != "removed":
            gaps.setdefault(anchor, []).append(task)
    reworded, anchor = {}, None
    for planned in plan.tasks:
        anchor = found.get(planned.id, anchor)
        near = gaps.get(anchor, [])[:_NEIGHBOURS] if planned.made_id and planned.id not in found else []
        if alike := [task for task in near if _is_rewording(task, planned)]:
            best = max(alike, key=lambda task: likeness(task.description, planned.description))
            reworded[planned.id] = best.id
            del gaps[anchor][near.index(best)]
    return reworded


def _is_rewording(task: Task, planned: PlanTask) -> bool:
    """To pass for finished work takes more: "Test the books" must not inherit the tick of "Test the authors"."""
    before, after = (set(re.findall(r"\w+", text.casefold())) for text in (task.description, planned.description))
    ratio = likeness(task.description, planned.description)
    if task.status not in FINISHED or planned.status != "pending":
        return ratio >= 0.6 or before <= after
    same_numbers = re.findall(r"\d+", task.description) == re.findall(r"\d+", planned.description)
    return task.marked == "pending" and (before <= after or after <= before or (ratio >= 0.9 and same_numbers))


def _gist(title: str) -> str:
    """A title without what one reader keeps and another takes off: `Phase 2: Store - on disk` is `Store`."""
    title = re.sub(r"^(?:[^\W\d]+ ?)?\d[\w.-]*[:.)] ", "", title)
    return title_key(re.split(r" [-–—]+ ", title)[0]) or title


def _is_retitled(task: Task, planned: PlanTask) -> bool:
    before, after = set(_words(task.description)), set(_words(planned.description))
    return before <= after or after <= before


def likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one[:150].casefold(), other[:150].casefold()).ratio()


def align(state: State, plan: Plan, cause: Cause) -> tuple[Plan, dict[str, str]]:
    """Make both sides use one id for one task. Return the plan with them, and the state's changes of id.

    An id that the plan spells is taken by the state. One that swamr made stays as the state has it. So does
    that of a task with work under way, if it is not the user who changed it.
    """
    pairs = pair(state, plan, cause)
    kept = {planned.id: old_id for planned, old_id in pairs if planned.made_id}
    spelled = {planned.id for planned in plan.tasks if not planned.made_id}
    kept = {new_id: old_id for new_id, old_id in kept.items() if old_id not in spelled}
    taken = {*state.tasks, *(planned.id for planned in plan.tasks)}
    for planned in plan.tasks:
        if planned.made_id and planned.id not in kept and planned.id in state.tasks:
            kept[planned.id] = free_id(planned.id, taken)
    fixed = {task.id for task in _from_plan(state) if _is_busy(task) and (cause != "edit" or task.detached)}
    paired = {planned.id: old_id for planned, old_id in pairs}
    for planned in plan.tasks if fixed else ():
        was = paired.get(planned.id, "")
        if was in fixed or (planned.id in fixed and planned.id not in kept):
            kept[planned.id] = was if was in fixed or (was and was not in spelled) else free_id(planned.id, taken)
    wanted = {kept.get(planned.id, planned.id) for planned in plan.tasks}
    moves = {old_id: kept.get(planned.id, planned.id) for planned, old_id in pairs}
    for task_id in wanted & {task.id for task in _from_plan(state)} - moves.keys():
        moves[task_id] = free_id(f"{task_id}-old", taken)
    moves = {old_id: new_id for old_id, new_id in moves.items() if old_id != new_id}
    _renumber(state, moves)
    if not kept:
        return plan, moves
    barriers = {name: [kept.get(need, need) for need in needs] for name, needs in plan.barriers.items()}
    return replace(plan, tasks=[_with_ids(planned, kept) for planned in plan.tasks], barriers=barriers), moves


def free_id(wanted: str, taken: set[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    taken.add(name)
    return name


def _with_ids(planned: PlanTask, ids: dict[str, str]) -> PlanTask:
    return replace(
        planned,
        id=ids.get(planned.id, planned.id),
        depends_on=[ids.get(need, need) for need in planned.depends_on],
        inferred={ids.get(need, need): why for need, why in planned.inferred.items()},
    )


def _is_busy(task: Task) -> bool:
    """Its holder will report under its present id, and its branch is named for that."""
    return task.status in UNDER_WAY or bool(task.branch and task.status not in FINISHED)


def _renumber(state: State, moves: dict[str, str]) -> None:
    for old_id, new_id in moves.items():
        task = state.tasks[old_id]
        if _is_busy(task):
            raise SwamrError(
                f"the plan renumbers {old_id}, which has work under way, so nothing changed; "
                "give it its id back, or sync again when it has finished"
            )
        if new_id in state.tasks and new_id not in moves:
            raise SwamrError(f"the plan's {new_id} has the id of a task that was added otherwise; give it another id")
    for task in state.tasks.values() if moves else []:
        task.id = moves.get(task.id, task.id)
        task.parent = task.parent and moves.get(task.parent, task.parent)
        task.depends_on = [moves.get(need, need) for need in task.depends_on]
        task.inferred = [moves.get(need, need) for need in task.inferred]
        task.stacked_on = {moves.get(base, base): attempt for base, attempt in task.stacked_on.items()}
        task.inferred_from = {moves.get(need, need): why for need, why in task.inferred_from.items()}
    state.tasks = {task.id: task for task in state.tasks.values()}
    state.barriers = {name: [moves.get(need, need) for need in needs] for name, needs in state.barriers.items()}
    for phase in state.phases:
        phase.tasks = [moves.get(task_id, task_id) for task_id in phase.tasks]
