"""Which tasks start now, on which executor, and why the others do not.

Deciding asks git, the routing history and the board, so it is done without the state's lock. Claiming takes the lock,
and passes over any task that another process has changed in between.
"""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import count

from swamr import graph
from swamr.attempt import delegation
from swamr.attempt.model import EXTERNAL_BRANCH, SHELL
from swamr.errors import listed
from swamr.landing.branches import Branches, Reservation
from swamr.landing.dependencies import Dependencies
from swamr.landing.stack_commits import StackCommits
from swamr.pipeline.stacking import Layer, Stacking
from swamr.pipeline.stacks import withdrawn_bases
from swamr.pipeline.state import HELD, State, Task
from swamr.pipeline.transaction import Transaction
from swamr.routing.history import HoldKind
from swamr.routing.router import Choice, Router, Wait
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
    stacked_on: dict[str, str] = field(default_factory=dict)
    """The unlanded tasks that `base` holds, each with its attempt's id."""


@dataclass
class Decisions:
    """One pass's decisions."""

    starts: list[Start] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each ready task that had a free slot did not start."""
    held: dict[str, HoldKind] = field(default_factory=dict)
    """The kinds of those reasons that a person should hear of."""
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
        self._stacks = StackCommits(context.require_repository()) if context.target else None

    def decide(
        self,
        state: State,
        now: datetime,
        running: Collection[Running],
        landing: Collection[str],
        waiting_for_green: Collection[str] = (),
    ) -> Decisions:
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
        ours = {*(each.spec.task.id for each in running), *landing}
        submitted = [Layer(each.spec.task.id, each.spec.base, each.submitted) for each in running if each.submitted]
        submitted = [layer for layer in submitted if layer.task_id in state.tasks]
        stacking = Stacking(state, self._context.config, self._context.target or "", submitted, waiting_for_green)
        for task in self._candidates(state, now, decisions, ours, imminent, stacking):
            if not (choices := stacking.choices(task)):
                if not _is_imminent(state, task, imminent):
                    continue  # The tasks that were chosen before it have used up `max_stacked`.
                decisions.wake_times += [imminent[need] for need in state.unmet(task)]
            elif (stack := self._base(state, task, choices, under_way, decisions)) and (
                start := self._route(state, task, now, busy, decisions)
            ):
                start.base, layers = stack
                start.stacked_on = {each.task_id: state.tasks[each.task_id].last_attempt_id for each in layers}
                stacking.add(task, layers)
                busy[start.executor] += 1
                under_way.append(task)
                decisions.starts.append(start)
            else:
                continue
            if not (free := free - 1):
                break
        self._assign_slots(decisions.starts, {each.spec.slot for each in running})
        if self._context.target and decisions.starts:
            self._reserve_branches(state, decisions.starts)
        return decisions

    def claim(self, transaction: Transaction, start: Start) -> Task | None:
        """Start the task in the state, unless the decision no longer holds."""
        state = transaction.state
        task = state.tasks.get(start.task.id)
        if not task or task != start.task or not start.stacked_on.keys() >= {*state.unmet(task)}:
            return None
        if start.stacked_on and withdrawn_bases(state, task.model_copy(update={"stacked_on": start.stacked_on})):
            return None
        if task.files and _file_conflict(task, self._under_way(state, transaction.now), start.stacked_on):
            return None
        if task.status in HELD:
            transaction.release(task, f"the lease of {task.lease.holder} ran out" if task.lease else "nobody held it")
        if start.why_leaf:
            transaction.log("leaf", task, f"{task.id} stays a leaf: {start.why_leaf}")
        if start.reservation:
            transaction.assign_branch(task, *start.reservation)
        if start.target:
            transaction.record_base(task, task.base or start.base, start.target)
        transaction.start(
            task,
            f"run-{os.urandom(4).hex()}",
            executor=start.executor,
            slot=start.slot,
            stacked_on=start.stacked_on,
            stack=start.base if start.stacked_on else None,
            recheck=task.recheck and start.executor == EXTERNAL_BRANCH and not task.offered,
        )
        return task

    def _under_way(self, state: State, now: datetime) -> list[Task]:
        return [
            task
            for task in state.tasks.values()
            if task.status == "integrating" or (task.status in HELD and self._outside_lease(task) > now)
        ]

    def _candidates(
        self,
        state: State,
        now: datetime,
        decisions: Decisions,
        busy: set[str],
        imminent: Collection[str],
        stacking: Stacking,
    ) -> list[Task]:
        """The ready tasks, and those that only wait for an imminent landing, most urgent first."""
        context, found = self._context, []
        for task in context.unfinished(state):
            if task.id in busy or not (context.options.agents or task.offered or task.recheck):
                continue
            if task.status in HELD and (until := self._outside_lease(task)) > now:
                decisions.reasons[task.id] = f"is with {task.lease.holder if task.lease else 'an outside agent'}"
                decisions.wake_times.append(until)
                decisions.will_clear = True
            elif task.status in HELD | {"pending", "failed"} and (
                stacking.choices(task) or _is_imminent(state, task, imminent)
            ):
                found.append(task)
        if context.mode == "waves" and found:
            level = graph.levels(state.ordering())
            active = [task for task in state.tasks.values() if task.id in busy]
            able = [task for task in found if not self._lacks_base(state, task)]
            wave = min(level[task.id] for task in [*active, *able] or found)
            found = [task for task in found if level[task.id] <= wave]
        ranked = sorted(found, key=ranking(state, by_path=not context.in_place)) if len(found) > 1 else found
        if self._router.suspects_an_executor:
            ranked.sort(key=lambda task: task.attempts)
        # One that was interrupted to be given a person's words keeps its turn, and so its workspace.
        return sorted(ranked, key=lambda task: not any(answer.during for answer in task.unheard))

    def _outside_lease(self, task: Task) -> datetime:
        """Until when a task is left to whoever started it. With no holder it is ours, unless it began in this run."""
        if task.lease:
            return task.lease.expires_at
        if task.attempt and task.attempt.started_at > self._began:
            return task.attempt.started_at + timedelta(seconds=self._context.config.run.lease_seconds)
        return self._began

    def _base(
        self, state: State, task: Task, choices: list[list[Layer]], under_way: list[Task], decisions: Decisions
    ) -> tuple[str, list[Layer]] | None:
        """The commit to start from, and the unlanded work in it; or None, with the reason noted in `decisions`."""
        holder, held = next(((hook, why) for hook in self._hooks if (why := hook.blocked_reason(task))), (None, None))
        decisions.will_clear |= bool(holder and holder.waits_will_clear)
        reason = held or self._lacks_base(state, task)
        if reason and not held and not (self.dependencies and self.dependencies.waits_for_redo(state, task)):
            decisions.held[task.id] = "dependency"
        for layers in () if reason else choices:
            ids = [layer.task_id for layer in layers]
            if reason := _file_conflict(task, under_way, ids):
                continue
            if not (self._stacks and self._context.target):
                return "", []
            built = self._stacks.build(base_of(self._context, task, self._target(state, task)), layers)
            if isinstance(built, str):
                return built, layers
            reason = f"waits for {listed(ids)} to land, since that work conflicts in {listed(built)}"
        decisions.reasons[task.id] = reason or ""
        return None

    def _target(self, state: State, task: Task) -> str:
        return (state.tasks[task.parent].branch if task.parent else self._context.target) or ""

    def _lacks_base(self, state: State, task: Task) -> str | None:
        if self.dependencies:
            return self.dependencies.missing(state, task)
        return "needs a branch, so it cannot run in place" if task.parent or task.offered or task.merges else None

    def _route(self, state: State, task: Task, now: datetime, busy: Counter[str], decisions: Decisions) -> Start | None:
        """The task with its executor; or None, with the reason to wait noted in `decisions`."""
        if task.run and not task.offered:
            return Start(task, SHELL)
        router = self._router
        needs_no_agent = task.offered or (task.recheck and self._context.target)
        choice = router.review_obstacle(now) if needs_no_agent else self._choose(task, busy, now)
        if not choice:
            return Start(task, EXTERNAL_BRANCH, "" if task.offered else "its work is checked again on a new base")
        if isinstance(choice, Wait):
            decisions.reasons[task.id] = f"cannot start: {choice.reason}"
            decisions.wake_times += [choice.until] if choice.until else []
            decisions.will_clear |= choice.kind == "cooling"
            if choice.kind != "busy":
                decisions.held[task.id] = "executor"
            return None
        name = choice.executor.name
        decisions.breaker_news += filter(None, [router.started(name, now)])
        allowed = delegation.allowance(task, name, choice.executor.max_children, has_branch=not self._context.in_place)
        why_leaf = None if state.children(task) else allowed.why_not
        return Start(task, name, choice.reason if len(router.executors) > 1 else "", why_leaf)

    def _assign_slots(self, starts: list[Start], taken: set[int]) -> None:
        """An agent's session belongs to a folder, so retries choose first, each the slot that its session was in."""
        for start in starts:
            last = start.task.last_session(start.executor) or start.task.last_attempt
            if last and last.slot and last.slot <= self._context.slots and last.slot not in taken:
                taken.add(last.slot)
                start.slot = last.slot
        free = (slot for slot in count(1) if slot not in taken)
        for start in starts:
            start.slot = start.slot or next(free)

    def _choose(self, task: Task, busy: Counter[str], now: datetime) -> Choice | Wait:
        """A person's words are for the agent that had the task, if that can take it."""
        last = next((each.executor for each in reversed(task.history) if each.executor != EXTERNAL_BRANCH), None)
        own = self._router.executors.get(last or "")
        if task.unheard and own and own.routed and task.executor in (None, "auto"):
            choice = self._router.choose(task.model_copy(update={"executor": own.name}), busy, now)
            if isinstance(choice, Choice):
                return replace(choice, reason="a person's words are for it")
        return self._router.choose(task, busy, now)

    def _reserve_branches(self, state: State, starts: list[Start]) -> None:
        for start in starts:
            start.target = self._target(state, start.task)
        branches = Branches(self._context)
        existing = branches.tips(start.task for start in starts)
        new = {start.task.id: self._first_commit(start) for start in starts if start.task.id not in existing}
        reservations = branches.reserve(state, new)
        for start in starts:
            start.reservation = reservations.get(start.task.id)

    def _first_commit(self, start: Start) -> str:
        if start.task.merges and not start.task.offered:
            return self._context.require_repository().begin_merge(start.base, start.task.merges)
        return start.task.offered or start.base


def _file_conflict(task: Task, under_way: list[Task], bases: Collection[str]) -> str | None:
    """A task may share files with the work that it is built on, and with queued work that is built on it."""
    return file_conflict(
        task, (other for other in under_way if other.id not in bases and task.id not in other.stacked_on)
    )


def _is_imminent(state: State, task: Task, imminent: Collection[str]) -> bool:
    unmet = state.unmet(task)
    return bool(unmet) and all(need in imminent for need in unmet)


def _kept_until(task: Task) -> datetime | None:
    ended = task.last_attempt.ended_at if task.status == "integrating" and task.last_attempt else None
    return ended + _KEEP_SLOT if ended else None
