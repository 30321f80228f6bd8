"""Tasks that are built on work which has not landed: keeping their records true as that work lands or fails. No I/O."""

from swamr.errors import listed
from swamr.pipeline.state import FINISHED, HELD, State, Task
from swamr.pipeline.transaction import Transaction


def can_stack(task: Task) -> bool:
    """A Run command or a dropped item may have effects outside git. The others have branches of another origin."""
    return not (task.run or task.origin == "drop" or task.offered or task.merges or task.parent or task.delegation)


def withdrawn_bases(state: State, task: Task) -> list[str]:
    """The tasks under this one whose work, as this one has it, is not going to land."""
    return [base for base, attempt in task.stacked_on.items() if not _holds(state.tasks.get(base), attempt)]


def _holds(base: Task | None, attempt_id: str) -> bool:
    if not base or base.last_attempt_id != attempt_id:
        return False
    if base.status == "completed":
        return bool(base.commit or not base.output_files)  # Else it was ticked, and its branch will not land.
    return base.is_queued or base.status == "verifying"


def update_stacks(transaction: Transaction) -> None:
    """Forget the bases that have landed, and take back the finished work that rests on one that will not."""
    state = transaction.state
    # A task has all the bases that its bases have, so this order puts them first.
    for task in sorted((task for task in state.tasks.values() if task.stacked_on), key=lambda t: len(t.stacked_on)):
        if not (withdrawn := withdrawn_bases(state, task)):
            left = {base: at for base, at in task.stacked_on.items() if state.tasks[base].status not in FINISHED}
            transaction.record_stack(task, left)
            if task.status == "integrating" and not (left or task.output_files):
                transaction.land(task, None, task.target)
        elif task.is_queued or failed_its_checks(task):
            transaction.restack(
                task, f"the work of {listed(withdrawn)}, which it was built on, is not landing as it was"
            )
        elif task.status not in HELD:
            transaction.record_stack(task, {})


def failed_its_checks(task: Task) -> bool:
    """On top of unlanded work, that may be the fault of that work."""
    return task.status in ("failed", "escalated") and bool(task.last_attempt and task.last_attempt.failed_checks)


def section_of(state: State, red: Task) -> list[Task]:
    """The tasks that are to make its tests pass: the rest of its phase and, if that is all tests, the next."""
    found: list[Task] = []
    reached = False
    for phase in state.phases:
        if reached or (reached := red.id in phase.tasks):
            rest = phase.tasks[phase.tasks.index(red.id) + 1 :] if red.id in phase.tasks else phase.tasks
            found += (state.tasks[task_id] for task_id in rest)
            if not all(task.red for task in found):
                break
    return found


def red_bases(state: State, task: Task) -> list[Task]:
    """The unlanded tasks under this one that wrote tests first."""
    return [base for base in map(state.tasks.get, task.stacked_on) if base and base.red]


def last_of_ended_section(state: State, red: Task) -> Task | None:
    """If no further task can join the red task's work in the merge queue, the last one that has."""
    section = section_of(state, red)
    after_landing: set[str] = set()
    for task in section:
        if task.status in FINISHED or task.status == "integrating":
            continue
        unmet = state.unmet(task)
        if not (unmet and (not can_stack(task) or after_landing.intersection(unmet))):
            return None
        after_landing.add(task.id)
    return [task for task in (red, *section) if task.status == "integrating"][-1]
