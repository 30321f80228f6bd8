"""Which tasks start now, on which executor, and why the others do not.

Deciding asks git, the routing history and the board, so it is done without the state's lock. Claiming takes the lock,
and passes over any task that another process has changed in between.
"""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count

from swamr import graph
from swamr.attempt import delegation
from swamr.attempt.model import EXTERNAL_BRANCH, SHELL
from swamr.landing.branches import Branches, Reservation
from swamr.landing.dependencies import Dependencies
from swamr.pipeline.state import HELD, State, Task
from swamr.pipeline.transaction import Transaction
from swamr.routing.router import Router, Wait
from swamr.runner.context import Context
from swamr.runner.hooks import RunHook, Running
from swamr.runner.schedule import file_conflict, ranking
from swamr.runner.specs import base_of

# How long a slot is kept for a more urgent task that a landing is about to release.
_KEEP_SLOT = timedelta(seconds=1)


@dataclass
class Start:
    """A task that is to start, as it was when that was decided."""

    task: Task
    executor: str
    reason: str = ""
    """Why it goes to that executor."""
    why_leaf: str | None = None
    slot: int = 0
    target: str | None = None
    base: str = ""
    reservation: Reservation | None = None
    """None if it goes on from a branch that it has."""


@dataclass
class Decisions:
    """One pass's decisions."""

    starts: list[Start] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each ready task that had a free slot did not start."""
    wake_times: list[datetime] = field(default_factory=list)
    will_clear: bool = False
    """Whether some of those reasons end without a person."""
    breaker_news: list[str] = field(default_factory=list)
    outdated: bool = False
    """Another process changed a task before it could be claimed, so another pass must decide again."""


class Dispatcher:
    def __init__(self, context: Context, router: Router, hooks: Sequence[RunHook]) -> None:
        self._context, self._router, self._hooks = context, router, hooks
        self._began = context.pipeline.clock()
        self.dependencies = Dependencies(context, context.target) if context.target else None

    def decide(self, state: State, now: datetime, running: Collection[Running], landing: Collection[str]) -> Decisions:
        """Choose what starts, and reserve its branches. `landing` are the queued ids that nothing holds up."""
        for line in self.dependencies.news(state) if self.dependencies else ():
            self._context.say(line)
        decisions, free = Decisions(), self._context.slots - len(running)
        if free <= 0:
            return decisions
        under_way = self._under_way(state, now)
        kept = {task.id: _kept_until(task) for task in under_way if task.id in landing}
        imminent = {task_id: until for task_id, until in kept.items() if until and until > now}
        busy = Counter(each.spec.executor for each in running)
        taken = {each.spec.slot for each in running}
        ours = {*(each.spec.task.id for each in running), *landing}
        for task in self._candidates(state, now, decisions, ours, imminent):
            if unmet := state.unmet(task):
                decisions.wake_times += [imminent[need] for need in unmet]
            elif not self._must_wait(state, task, under_way, decisions) and (
                start := self._route(state, task, now, busy, decisions)
            ):
                start.slot = self._slot(task, taken)
                taken.add(start.slot)
                busy[start.executor] += 1
                under_way.append(task)
                decisions.starts.append(start)
            else:
                continue
            if not (free := free - 1):
                break
        if self._context.target and decisions.starts:
            self._reserve_branches(state, decisions.starts, self._context.target)
        return decisions

    def claim(self, transaction: Transaction, start: Start) -> Task | None:
        """Start the task in the state, unless the decision no longer holds."""
        state = transaction.state
        task = state.tasks.get(start.task.id)
        if not task or task != start.task or state.unmet(task):
            return None
        if task.files and file_conflict(task, self._under_way(state, transaction.now)):
            return None
        if task.status in HELD:
            transaction.release(task, f"the lease of {task.lease.holder} ran out" if task.lease else "nobody held it")
        if start.why_leaf:
            transaction.log("leaf", task, f"{task.id} stays a leaf: {start.why_leaf}")
        if start.reservation:
            transaction.assign_branch(task, *start.reservation)
        if start.target:
            transaction.record_base(task, task.base or start.base, start.target)
        transaction.start(task, f"run-{os.urandom(4).hex()}", executor=start.executor, slot=start.slot)
        return task

    def _under_way(self, state: State, now: datetime) -> list[Task]:
        return [
            task
            for task in state.tasks.values()
            if task.status == "integrating" or (task.status in HELD and self._outside_lease(task) > now)
        ]

    def _candidates(
        self, state: State, now: datetime, decisions: Decisions, busy: set[str], imminent: Collection[str]
    ) -> list[Task]:
        """The ready tasks, and those that only wait for an imminent landing, most urgent first."""
        context, found = self._context, []
        for task in context.unfinished(state):
            if task.id in busy or not (context.options.agents or task.offered):
                continue
            if task.status in HELD and (until := self._outside_lease(task)) > now:
                decisions.reasons[task.id] = f"is with {task.lease.holder if task.lease else 'an outside agent'}"
                decisions.wake_times.append(until)
                decisions.will_clear = True
            elif task.status in HELD | {"pending", "failed"} and all(need in imminent for need in state.unmet(task)):
                found.append(task)
        if context.mode == "waves" and found:
            level = graph.levels(state.ordering())
            active = [task for task in state.tasks.values() if task.id in busy]
            able = [task for task in found if not self._lacks_base(state, task)]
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

    def _must_wait(self, state: State, task: Task, under_way: list[Task], decisions: Decisions) -> bool:
        held = next(filter(None, (hook.blocked_reason(task) for hook in self._hooks)), None)
        if reason := held or file_conflict(task, under_way) or self._lacks_base(state, task):
            decisions.reasons[task.id] = reason
            decisions.will_clear |= bool(held)
        return bool(reason)

    def _lacks_base(self, state: State, task: Task) -> str | None:
        if self.dependencies:
            return self.dependencies.missing(state, task)
        return "needs a branch, so it cannot run in place" if task.parent or task.offered else None

    def _route(self, state: State, task: Task, now: datetime, busy: Counter[str], decisions: Decisions) -> Start | None:
        """The task with its executor; or None, with the reason to wait noted in `decisions`."""
        if task.run and not task.offered:
            return Start(task, SHELL)
        router = self._router
        choice = router.review_obstacle(now) if task.offered else router.choose(task, busy, now)
        if not choice:
            return Start(task, EXTERNAL_BRANCH)
        if isinstance(choice, Wait):
            decisions.reasons[task.id] = f"cannot start: {choice.reason}"
            decisions.wake_times += [choice.until] if choice.until else []
            decisions.will_clear |= choice.kind == "cooling"
            return None
        name = choice.executor.name
        decisions.breaker_news += filter(None, [router.started(name, now)])
        allowed = delegation.allowance(task, name, choice.executor.max_children, has_branch=not self._context.in_place)
        why_leaf = None if state.children(task) else allowed.why_not
        return Start(task, name, choice.reason if len(router.executors) > 1 else "", why_leaf)

    def _slot(self, task: Task, taken: set[int]) -> int:
        """An agent's session belongs to a folder, so a retry prefers the slot that it had."""
        last = task.last_attempt.slot if task.last_attempt else None
        if last and last <= self._context.slots and last not in taken:
            return last
        return next(slot for slot in count(1) if slot not in taken)

    def _reserve_branches(self, state: State, starts: list[Start], target: str) -> None:
        for start in starts:
            start.target = state.tasks[start.task.parent].branch or "" if start.task.parent else target
            start.base = base_of(self._context, start.task, start.target)
        branches = Branches(self._context)
        existing = branches.tips(start.task for start in starts)
        new = {start.task.id: start.task.offered or start.base for start in starts if start.task.id not in existing}
        reservations = branches.reserve(state, new)
        for start in starts:
            start.reservation = reservations.get(start.task.id)


def _kept_until(task: Task) -> datetime | None:
    ended = task.last_attempt.ended_at if task.status == "integrating" and task.last_attempt else None
    return ended + _KEEP_SLOT if ended else None
