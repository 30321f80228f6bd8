"""Which task comes next, and, when none can, what waits on what."""

from collections.abc import Container, Iterator
from datetime import datetime

from swamr.errors import listed
from swamr.names import role_key
from swamr.pipeline.state import FINISHED, HELD, NEEDS_PERSON, UNDER_WAY, State, Task

_OPEN = HELD | {"pending", "failed"}


def eligible(state: State, now: datetime, holder: str | None = None) -> Iterator[Task]:
    """The tasks that `holder` may work on, in plan order."""
    for task in state.in_order():
        if task.status in _OPEN and not state.is_waiting(task) and task.holder_at(now) in (None, holder):
            yield task


def for_pulling(state: State, now: datetime, holder: str | None, role: str | None) -> Iterator[Task]:
    """What `next` offers: the holder's own tasks, then the others that suit the role."""
    held = (task for task in state.tasks.values() if task.status in HELD)
    own = {task.id: task for task in held if task.lease and task.lease.holder == holder}
    yield from own.values()
    for task in eligible(state, now, holder):
        suits = not role or not task.agent or role_key(task.agent) == role_key(role)
        if suits and not _needs_a_run(state, task) and task.id not in own:
            yield task


def _needs_a_run(state: State, task: Task) -> bool:
    """Dropped items, offered commits and delegated work live in folders and branches that only a run sets up."""
    return task.origin in ("drop", "delegation") or bool(
        task.offered or task.merges or task.recheck or state.children(task)
    )


def waits_for(state: State, task: Task, now: datetime) -> str | None:
    """What keeps an unfinished task from starting, with the command that would help; None if nothing does."""
    if task.blocked_on == "approval" and (pull := task.pull_request):
        if pull.url and pull.attempt == task.last_attempt_id:
            return f"waits for its pull request to be merged{on_top_of(task)}: {pull.url}"
        return f"is ready for its pull request{on_top_of(task)} (`swamr run --pr` pushes it)"
    if task.status == "blocked":
        fix = {
            "approval": f"`swamr diff {task.id}`, then `swamr approve {task.id}`",
            "dependency": f"fix the plan and `swamr sync`, or `swamr retry {task.id}` to go without",
            "held": f"change that there and `swamr sync`; or `swamr retry {task.id}`, or `swamr skip {task.id}`",
            "setup": f"fix that, then `swamr retry {task.id}`",
        }.get(task.blocked_on or "", f"`swamr answer {task.id} TEXT`")
        return f"is blocked{on_top_of(task)}: {headline(task.blocked_reason or 'it waits for a person')} ({fix})"
    if task.status == "escalated":
        fix = f"`swamr show {task.id}`, then `swamr retry {task.id}` or `swamr skip {task.id}`"
        return f"is escalated: {headline(task.qa_feedback or 'no feedback')} ({fix})"
    if task.status == "integrating":
        gates = [base for base in task.stacked_on if base in state.tasks and state.tasks[base].blocked_on == "approval"]
        when = f" once you have approved {listed(gates)}" if gates else ""
        return f"is in the merge queue{on_top_of(task)} (`swamr run` lands it{when})"
    if task.lease and task.holder_at(now):
        fix = " (if that run was killed, `swamr run` resumes it)" if task.in_a_run else ""
        return f"is held by {task.lease.holder}{on_top_of(task)} until {task.lease.expires_at:%H:%M:%S} UTC{fix}"
    if unmet := state.unmet(task):
        return f"waits for {listed(unmet)}"
    return None


def why_stalled(task: Task, now: datetime, *, running: bool) -> str | None:
    """Why nobody is working on a task whose status says that someone is. `running` is whether a run is under way."""
    if task.in_a_run and not running:
        return "its run was cut off"
    return "its lease ran out" if task.lease and not task.in_a_run and not task.holder_at(now) else None


def on_top_of(task: Task) -> str:
    return f" (stacked on {listed(task.stacked_on)})" if task.stacked_on else ""


def blockers(state: State, now: datetime, among: Container[str] | None = None, most: int = 8) -> list[str]:
    """One line for each task at the root of the waiting, those that need a person first, with what waits behind it."""
    unfinished = [task for task in state.in_order() if task.status not in FINISHED]
    roots = [task for task in unfinished if task.status in NEEDS_PERSON | UNDER_WAY or not state.is_waiting(task)]
    roots = [task for task in roots if among is None or task.id in among]
    roots.sort(key=lambda task: task.status not in NEEDS_PERSON)
    lines = []
    for root in roots[:most]:
        ready = "needs `swamr run`" if _needs_a_run(state, root) else f"is ready for {root.agent or 'any agent'}"
        behind = [task.id for task in state.needing(root) if task.status not in FINISHED]
        waiting = f"; waiting for it: {listed(behind)}" if behind else ""
        lines.append(f"{root.id} {waits_for(state, root, now) or ready}{waiting}")
    return lines + ([f"and {len(roots) - most} more; see `swamr status`"] if len(roots) > most else [])


def headline(text: str, width: int = 200) -> str:
    """The first line of a text, cut to fit in a message."""
    line = text.strip().partition("\n")[0].strip()
    return line if len(line) <= width else f"{line[: width - 1]}…"
