"""Which tasks start now, on which executor, and why the others do not."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from swamr import graph
from swamr.attempt import delegation
from swamr.attempt.model import EXTERNAL_BRANCH, SHELL, AttemptSpec
from swamr.errors import SwamrError, listed
from swamr.pipeline.picking import blockers
from swamr.pipeline.results import Brief
from swamr.pipeline.state import FINISHED, HELD, State, Task
from swamr.pipeline.transaction import Transaction
from swamr.processes import Control
from swamr.routing.router import Router, Wait
from swamr.runner.context import Context
from swamr.runner.hooks import RunHook, Running
from swamr.runner.schedule import file_conflict, ranking

# How long a slot is kept for a more urgent task that a landing is about to release.
_KEEP_SLOT = timedelta(seconds=1)
_MOST_LINES = 8


@dataclass
class Decisions:
    """One pass's decisions."""

    starts: list[Running] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each ready task that had a free slot did not start."""
    wake_times: list[datetime] = field(default_factory=list)
    will_clear: bool = False
    """Whether some of those reasons end without a person."""


class Dispatcher:
    def __init__(self, context: Context, router: Router, hooks: Sequence[RunHook]) -> None:
        self._context, self._router, self._hooks = context, router, hooks
        self._began = context.pipeline.clock()
        self._on_target: set[str] = set()

    def dispatch(self, transaction: Transaction, running: Collection[Running], landing: Collection[str]) -> Decisions:
        """Start what can start. `landing` are the ids in the merge queue that nothing holds up."""
        state, plan = transaction.state, Decisions()
        free = self._context.slots - len(running)
        if free <= 0:
            return plan
        ours = {each.spec.task.id for each in running}
        under_way = [
            task
            for task in state.tasks.values()
            if task.status == "integrating" or (task.status in HELD and self._outside_lease(task) > transaction.now)
        ]
        kept = {task.id: _kept_until(task) for task in under_way if task.id in landing}
        imminent = {task_id: until for task_id, until in kept.items() if until and until > transaction.now}
        branches: set[str] = set()
        for task in self._candidates(transaction, plan, {*ours, *landing}, imminent):
            if unmet := state.unmet(task):
                plan.wake_times += [imminent[need] for need in unmet]
            elif executor := self._executor(transaction, task, under_way, [*running, *plan.starts], plan):
                plan.starts.append(self._start(transaction, task, *executor, [*running, *plan.starts], branches))
                under_way.append(task)
            else:
                continue
            if not (free := free - 1):
                break
        return plan

    def _candidates(
        self, transaction: Transaction, plan: Decisions, busy: set[str], imminent: Collection[str]
    ) -> list[Task]:
        """The ready tasks, and those that only wait for an imminent landing, most urgent first."""
        state, context = transaction.state, self._context
        found = []
        for task in context.unfinished(state):
            if task.id in busy or not (context.options.agents or task.offered):
                continue
            if task.status in HELD and (until := self._outside_lease(task)) > transaction.now:
                plan.reasons[task.id] = f"is with {task.lease.holder if task.lease else 'an outside agent'}"
                plan.wake_times.append(until)
                plan.will_clear = True
            elif task.status in HELD | {"pending", "failed"} and all(need in imminent for need in state.unmet(task)):
                found.append(task)
        if context.mode == "waves" and found:
            level = graph.levels(state.graph())
            active = [task for task in state.tasks.values() if task.id in busy]
            able = [task for task in found if not self._dependency_not_on_target(state, task)]
            wave = min(level[task.id] for task in [*active, *able] or found)
            found = [task for task in found if level[task.id] <= wave]
        return sorted(found, key=ranking(state, by_path=not context.in_place)) if len(found) > 1 else found

    def _outside_lease(self, task: Task) -> datetime:
        """Until when a task is left to whoever started it. With no holder it is ours, unless it began in this run."""
        if task.lease:
            return task.lease.expires_at
        if task.attempt and task.attempt.started_at > self._began:
            return task.attempt.started_at + timedelta(seconds=self._context.config.run.lease_seconds)
        return self._began

    def _executor(
        self, transaction: Transaction, task: Task, under_way: list[Task], running: list[Running], plan: Decisions
    ) -> tuple[str, str] | None:
        """The executor's name and the reason for it; or None, with the reason to wait noted in `plan`."""
        held = next(filter(None, (hook.blocked_reason(task) for hook in self._hooks)), None)
        if reason := held or file_conflict(task, under_way) or self._dependency_not_on_target(transaction.state, task):
            plan.reasons[task.id] = reason
            plan.will_clear |= bool(held)
            return None
        if task.run and not task.offered:
            return SHELL, ""
        router, busy = self._router, Counter(each.spec.executor for each in running)
        choice = router.review_obstacle(transaction.now) if task.offered else router.choose(task, busy, transaction.now)
        if not choice:
            return EXTERNAL_BRANCH, ""
        if isinstance(choice, Wait):
            plan.reasons[task.id] = f"cannot start: {choice.reason}"
            plan.wake_times += [choice.until] if choice.until else []
            plan.will_clear |= choice.kind == "cooling"
            return None
        name = choice.executor.name
        if news := self._router.started(name, transaction.now):
            transaction.log("breaker", note=news)
        allowed = delegation.allowance(task, name, choice.executor.max_children, has_branch=not self._context.in_place)
        if allowed.why_not and not transaction.state.children(task):
            transaction.log("leaf", task, f"{task.id} stays a leaf: {allowed.why_not}")
        return name, choice.reason if len(self._router.executors) > 1 else ""

    def _dependency_not_on_target(self, state: State, task: Task) -> str | None:
        """Dependents start from landed work, and swamr commits nothing for a task that was completed outside a run."""
        context = self._context
        if not (context.repository and context.target):
            return "needs a branch, so it cannot run in place" if task.parent or task.offered else None
        for need in (state.tasks[need] for need in task.depends_on if need not in self._on_target):
            if need.status == "completed" and not need.commit and need.output_files:
                paths = {str(context.root / name): name for name in need.output_files}
                if absent := [paths[path] for path in context.repository.not_committed_to(context.target, paths)]:
                    return f"waits until what {need.id} made is on {context.target}; commit {listed(absent)}"
                self._on_target.add(need.id)
            elif need.commit and not need.parent and need.history and need.history[-1].started_at < self._began:
                if context.repository.missing_from(context.target, need.commit):
                    elsewhere = f"run with `--onto {need.target}`, " * (need.target != context.target)
                    return (
                        f"needs {need.id}, which landed on {need.target} as {need.commit[:8]} but is not on "
                        f"{context.target}; {elsewhere}merge that commit, or `swamr reopen {need.id}`"
                    )
                self._on_target.add(need.id)
        return None

    def _start(
        self,
        transaction: Transaction,
        task: Task,
        executor: str,
        reason: str,
        running: list[Running],
        branches: set[str],
    ) -> Running:
        if task.status in HELD:
            transaction.release(task, f"the lease of {task.lease.holder} ran out" if task.lease else "nobody held it")
        # An agent's session belongs to a folder, so a retry prefers the slot that it had.
        taken = {each.spec.slot for each in running}
        slots = [each.slot for each in task.history[-1:] if each.slot and each.slot <= self._context.slots]
        slot = next(slot for slot in [*slots, *range(1, len(taken) + 2)] if slot not in taken)
        if self._context.repository and self._context.target:
            if not task.branch:
                branches |= branches or self._context.repository.branches() | _reserved(transaction.state)
                task.branch = self._context.repository.free_branch(task.id, branches)
                task.base = None
                branches.add(task.branch)
            task.target = transaction.state.tasks[task.parent].branch if task.parent else self._context.target
        transaction.start(task, f"run-{os.urandom(4).hex()}", executor=executor, slot=slot)
        started = self.resume(transaction.state, task)
        started.reason = reason
        task.base = task.base or started.spec.base or None
        return started

    def resume(self, state: State, task: Task) -> Running:
        """All that is needed to make the attempt that the state shows under way."""
        context, attempt = self._context, task.history[-1]
        own = [each.session for each in task.history if each.executor == attempt.executor and each.session]
        spec = AttemptSpec(
            attempt_id=attempt.id,
            holder=attempt.holder or "",
            slot=attempt.slot or 1,
            executor=attempt.executor or "",
            task=task.model_copy(deep=True),
            project=state.project.model_copy(),
            dependencies=Brief.of(state, task).dependencies,
            workspace=context.config.workspace,
            qa=context.config.qa,
            session=own[-1] if own else None,
            joining=bool(state.children(task)),
        )
        spec.task.timeout_seconds = task.timeout_seconds or context.options.timeout_seconds
        if context.repository and context.target:
            spec.branch, spec.base = task.branch, context.repository.tip(task.target or context.target) or ""
            if not spec.base:
                raise SwamrError(f"{task.id} is to land on {task.target}, which no longer exists; restore that branch")
            spec.subfolder = context.in_repository(context.root)[0]
            settings = (context.layout.config, context.layout.dir / "executors.json")
            spec.settings_files = [name for path in settings for name in context.in_repository(path)]
            plans = context.in_repository((context.layout.root / state.plan.path).resolve()) if state.plan else []
            spec.plan_file = next(iter(plans), None)
        return Running(spec, attempt.started_at, Control(records=context.layout.processes))


def what_waits(state: State, asked: Collection[str], reasons: dict[str, str], now: datetime) -> list[str]:
    """Why the tasks that a run was `asked` to do are unfinished. `reasons` are those that only the run knows."""
    reasons = dict(reasons)
    for task in (state.tasks[task_id] for task_id in asked):
        if task.status not in FINISHED and (others := [need for need in state.unmet(task) if need not in asked]):
            reasons[task.id] = f"waits for {listed(others)}, which this run was not asked to do"
    told = tuple(f"{task_id} " for task_id in state.tasks if task_id in reasons or task_id not in asked)
    lines = [line for line in blockers(state, now, most=len(state.tasks)) if not line.startswith(told)]
    more = [f"and {len(lines) - _MOST_LINES} more; see `swamr status`"] if lines[_MOST_LINES:] else []
    return explain(reasons) + lines[:_MOST_LINES] + more


def explain(reasons: dict[str, str]) -> list[str]:
    """One line for each distinct reason, led by the first task that it holds up."""
    holding: dict[str, list[str]] = {}
    for task_id, reason in reasons.items():
        holding.setdefault(reason, []).append(task_id)
    return [f"{ids[0]}{f' (and {len(ids) - 1} more)' if ids[1:] else ''} {reason}" for reason, ids in holding.items()]


def _kept_until(task: Task) -> datetime | None:
    ended = task.history[-1].ended_at if task.status == "integrating" and task.history else None
    return ended + _KEEP_SLOT if ended else None


def _reserved(state: State) -> set[str]:
    return {task.branch for task in state.tasks.values() if task.branch and task.status not in FINISHED}
