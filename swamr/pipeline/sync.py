"""Merging a plan into a state, without losing progress. No I/O."""

import re
from collections import Counter
from dataclasses import dataclass, field

from swamr.errors import SwamrError, listed
from swamr.pipeline.matching import Cause, align, title_key
from swamr.pipeline.state import FINISHED, HELD, Phase, State, Task
from swamr.pipeline.transaction import Transaction
from swamr.pipeline.validation import reference_problems
from swamr.plan.grain import has_more_steps
from swamr.plan.model import Plan, PlanTask

# The fields that the plan owns. Everything else on a task is progress, and is the state's.
WORDING = (
    *("description", "agent", "body", "criteria", "files", "size", "priority"),
    *("executor", "model", "run", "verify", "timeout_seconds", "delegation", "red"),
)
# An open checkbox, or a heading without the `Step` before its number.
_STEP = re.compile(r"(?m)^[ \t]*+(?:[-*] \[ \]|#{2,6}(?: [^\W\d]++(?= \d))?) (.*)")


@dataclass
class Difference:
    """What a merge changed, as task ids."""

    added: list[str] = field(default_factory=list)
    changed: dict[str, list[str]] = field(default_factory=dict)
    """Each reworded task, with the names of the fields that differ."""
    renumbered: dict[str, str] = field(default_factory=dict)
    """From the old id to the new one."""
    ticked: list[str] = field(default_factory=list)
    unticked: list[str] = field(default_factory=list)
    reopened: list[str] = field(default_factory=list)
    """The completed sections that have gained steps."""
    skipped: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """Gone from the plan, but kept for the work that was done on them."""
    detached: list[str] = field(default_factory=list)
    """No longer read as tasks, though the user did not remove them. They keep their status."""
    set_aside: list[str] = field(default_factory=list)
    """The same, but never started, and so skipped."""
    credited: list[str] = field(default_factory=list)
    """Newly read as tasks, and completed, since they were steps of one that is."""
    reordered: bool = False
    regrouped: list[str] = field(default_factory=list)
    """The barriers that now have other tasks."""
    held: list[str] = field(default_factory=list)
    freed: list[str] = field(default_factory=list)
    not_applied: dict[str, str] = field(default_factory=dict)
    """Each task that does not follow what the plan says of it, with the reason and what to do."""
    unlanded: dict[str, str] = field(default_factory=dict)
    """Each ticked task whose work has not landed, with the branch that keeps it."""

    def lines(self) -> list[str]:
        groups = {
            "added": self.added,
            "changed": [f"{task_id} ({', '.join(names)})" for task_id, names in self.changed.items()],
            "renumbered": [f"{old} -> {new}" for old, new in self.renumbered.items()],
            "ticked": self.ticked,
            "no longer ticked, but completed until `swamr reopen`": self.unticked,
            "reopened for its new steps": self.reopened,
            "cancelled": self.skipped,
            "held back": self.held,
            "no longer held back": self.freed,
            "removed": self.removed,
            "gone from the plan, but kept for its work": self.kept,
            "no longer read as a task, but kept as it was": self.detached,
            "no longer read as a task, and skipped until `swamr reopen`": self.set_aside,
            "completed already, as steps of such a task": self.credited,
            "other tasks are now waited for in": self.regrouped,
        }
        lines = [f"{label}: {listed(ids, 40)}" for label, ids in groups.items() if ids]
        lines += [f"{task_id} {words}" for task_id, words in self.not_applied.items()]
        lines += [
            f"{task_id} is ticked, but its work has not landed and stays on {branch}; to land it, "
            f"`swamr reopen {task_id}` and `swamr land {task_id}`"
            for task_id, branch in self.unlanded.items()
        ]
        return lines + (["reordered"] if self.reordered else [])


def merge(transaction: Transaction, plan: Plan, cause: Cause = "edit") -> Difference:
    state, difference = transaction.state, Difference()
    plan, difference.renumbered = align(state, plan, cause)
    before = [task.id for task in state.in_order()]
    for planned in plan.tasks:
        task = state.tasks.get(planned.id)
        if task is None:
            state.tasks[planned.id] = _new_task(transaction, planned)
            difference.added.append(planned.id)
        elif task.origin not in ("plan", None) and (task.origin, task.description) != ("added", planned.description):
            raise SwamrError(f"the plan's {task.id} has the id of a task that was added otherwise; give it another id")
        else:
            _reword(transaction, task, planned, difference)
    if cause != "edit":
        _detach_unread(transaction, {planned.id for planned in plan.tasks}, difference)
        _credit_steps(transaction, difference)
    _drop_removed(transaction, {planned.id for planned in plan.tasks}, difference)
    _arrange(state, plan)
    difference.regrouped = [name for name, needs in plan.barriers.items() if state.barriers.get(name, needs) != needs]
    state.barriers = plan.barriers
    state._unfinished.clear()
    if problems := reference_problems(state):
        raise SwamrError("\n".join(["the plan clashes with tasks that are not in it, so nothing changed:", *problems]))
    old = set(before)
    difference.reordered = [id_ for id_ in before if id_ in state.tasks] != [id_ for id_ in state.tasks if id_ in old]
    state.project.name, state.project.description = plan.name, plan.description
    state.project.tech_stack = dict(plan.tech_stack)
    return difference


def _new_task(transaction: Transaction, planned: PlanTask) -> Task:
    task = Task(
        **{name: getattr(planned, name) for name in (*WORDING, "id", "status", "line", "depends_on", "missing")},
        after=planned.after,
        source=planned.source,
        origin="plan",
        marked=planned.status,
        inferred=list(planned.inferred),
        inferred_from=planned.inferred,
        completed_at=transaction.now.replace(microsecond=0) if planned.status == "completed" else None,
    )
    if task.missing and task.status == "pending":
        _block_on_missing(transaction, task)
    _follow_hold(transaction, task, planned, Difference())
    return task


def _block_on_missing(transaction: Transaction, task: Task) -> None:
    transaction.block(task, "dependency", f"it depends on {listed(task.missing)}, which the plan does not have")


def _reword(transaction: Transaction, task: Task, planned: PlanTask, difference: Difference) -> None:
    if task.status == "completed" and has_more_steps(planned, task.body):
        transaction.reopen(task, "its section has new steps")
        difference.reopened.append(task.id)
    children = {child.id: task.inferred_from.get(child.id, "") for child in transaction.state.children(task)}
    wanted = {name: getattr(planned, name) for name in (*WORDING, "missing", "after")}
    wanted["depends_on"] = [*planned.depends_on, *children]
    if changed := [name for name, value in wanted.items() if getattr(task, name) != value]:
        # An order that was inferred shifts as tasks are ticked, and to wait for a finished task is no wait.
        shifted = {*task.depends_on} ^ {*wanted["depends_on"]}
        is_moot = shifted and all(need in task.inferred and _is_finished(transaction.state, need) for need in shifted)
        if changed != ["depends_on"] or not is_moot:
            difference.changed[task.id] = changed
    for name in changed:
        setattr(task, name, wanted[name])
    task.origin, task.line, task.inferred_from = "plan", planned.line, planned.inferred | children
    task.inferred, task.source, task.detached = list(task.inferred_from), planned.source, False
    _follow_mark(transaction, task, planned, difference)
    if "missing" in changed and task.missing and (task.status == "pending" or task.blocked_on == "dependency"):
        _block_on_missing(transaction, task)
    elif task.blocked_on == "dependency" and not task.missing:
        transaction.retry(task, "the plan now has its dependencies")
        task.held = ""
    _follow_hold(transaction, task, planned, difference)


def _is_finished(state: State, task_id: str) -> bool:
    return task_id in state.tasks and state.tasks[task_id].status in FINISHED


def _follow_hold(transaction: Transaction, task: Task, planned: PlanTask, difference: Difference) -> None:
    """Act on a hold only when it changes, so that one left in the tracker does not undo `swamr retry`."""
    has_ended = planned.held_until and planned.held_until <= transaction.now
    held = "" if has_ended or task.status in FINISHED else planned.held
    if held == task.held:
        return
    if held and (task.status in ("pending", "failed") or task.blocked_on == "held"):
        transaction.block(task, "held", held)
        difference.held.append(task.id)
    elif held:
        if task.blocked_on != "dependency":
            difference.not_applied[task.id] = f"is not held back, as it is {task.status} here, though {held}"
        return
    elif task.blocked_on == "held":
        transaction.retry(task, "its tracker no longer holds it back")
        difference.freed.append(task.id)
        if task.missing:
            _block_on_missing(transaction, task)
    task.held, transaction.dirty = held, True


def _follow_mark(transaction: Transaction, task: Task, planned: PlanTask, difference: Difference) -> None:
    """Act on a mark only when it changes, so that a box left ticked does not undo `swamr reopen`."""
    is_cancelled = planned.status == "skipped" != task.marked
    if task.status in HELD or (task.status == "integrating" and not is_cancelled):
        task.marked = "pending" if task.marked == "removed" else task.marked
        if is_cancelled:
            difference.not_applied[task.id] = _still_running(task, "cancelled in")
        elif planned.status == "completed" != task.marked:
            difference.not_applied[task.id] = f"is ticked in the plan, but is {task.status} here, and carries on"
        return
    if planned.status == task.marked:
        return
    if is_cancelled and task.status == "completed":
        difference.not_applied[task.id] = "is cancelled in the plan, but was already completed, and its work stays"
    if task.status == "skipped" and task.marked in ("removed", "skipped") and planned.status != "skipped":
        transaction.reopen(task, "back in the plan")
        difference.added.append(task.id)
    if (task.marked, planned.status, task.status) == ("completed", "pending", "completed"):
        difference.unticked.append(task.id)
    task.marked = planned.status
    if task.status not in FINISHED and planned.status == "completed":
        transaction.tick(task)
        difference.ticked.append(task.id)
        if task.branch and task.output_files:
            difference.unlanded[task.id] = task.branch
    elif task.status not in FINISHED and planned.status == "skipped":
        transaction.skip(task, "cancelled in the plan")
        difference.skipped.append(task.id)


def _still_running(task: Task, edit: str) -> str:
    return f"is {edit} the plan, but is {task.status}, so it carries on and may land; `swamr skip {task.id}` stops it"


def _is_untouched(task: Task) -> bool:
    return not task.attempts and task.status in ("pending", "blocked") and not (task.answers or task.qa_feedback)


def _detach_unread(transaction: Transaction, planned: set[str], difference: Difference) -> None:
    """Keep every task that other rules saw. Those not started are skipped, as the new tasks hold the same work."""
    for task in transaction.state.tasks.values():
        if task.origin == "plan" and task.id not in planned and task.marked != "removed":
            task.detached, task.marked = True, "removed"
            (difference.set_aside if _is_untouched(task) else difference.detached).append(task.id)
            if _is_untouched(task):
                transaction.skip(task, "no longer read as a task")


def _credit_steps(transaction: Transaction, difference: Difference) -> None:
    """A new task that was a checkbox or a heading in a task which an agent has completed was done with it."""
    tasks = transaction.state.tasks
    wholes = [tasks[name] for name in difference.detached if tasks[name].status == "completed" and tasks[name].attempts]
    steps = [(whole.id, title_key(line)) for whole in wholes for line in _STEP.findall(whole.body)]
    counts = Counter(title_key(tasks[name].description) for name in difference.added)
    holders = {step: whole for whole, step in steps}
    for task in (tasks[name] for name in difference.added if _is_untouched(tasks[name])):
        key = title_key(task.description)
        # A title that recurs, such as "Write tests", may be another section's.
        if whole := holders.get(title_key(f"{task.id} {task.description}")) or (counts[key] == 1 and holders.get(key)):
            transaction.tick(task, f"done as a step of {whole}")
            difference.credited.append(task.id)


def _drop_removed(transaction: Transaction, planned: set[str], difference: Difference) -> None:
    tasks = transaction.state.tasks
    for task in [task for task in tasks.values() if task.origin == "plan" and task.id not in planned]:
        if task.detached:
            continue
        if _is_untouched(task):
            del tasks[task.id]
            difference.removed.append(task.id)
            continue
        if task.marked != "removed":
            task.marked = "removed"
            difference.kept.append(task.id)
        if task.status in HELD:
            difference.not_applied[task.id] = _still_running(task, "removed from")
        elif task.status not in FINISHED:
            transaction.skip(task, "removed from the plan")
            difference.skipped.append(task.id)
    for task in tasks.values():
        if task.id not in planned:
            task.depends_on = [need for need in task.depends_on if need in tasks]
            task.inferred, task.after = [need for need in task.inferred if need in tasks], {}
            task.inferred_from = {need: why for need, why in task.inferred_from.items() if need in tasks}


def _arrange(state: State, plan: Plan) -> None:
    """Take the plan's phases and order. Tasks that it does not have stay in their phases, after its own."""
    planned = {task.id for task in plan.tasks}
    old = {phase.id: phase for phase in state.phases}
    phases = {
        phase.id: old.get(phase.id, Phase(id=phase.id)).model_copy(update={"name": phase.name, "tasks": []})
        for phase in plan.phases
    }
    for task in plan.tasks:
        phases[task.phase].tasks.append(task.id)
    for phase in state.phases:
        if others := [task_id for task_id in phase.tasks if task_id in state.tasks and task_id not in planned]:
            phases.setdefault(phase.id, phase.model_copy(update={"tasks": []})).tasks.extend(others)
    state.phases = [phase for phase in phases.values() if phase.tasks]
    state.tasks = {task.id: task for task in state.in_order()}
