"""Choosing an executor for a task: the task's own, else those that list its role, else the best score."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from swamr.agents.executor import Executor
from swamr.agents.job import Failure
from swamr.agents.presets import presets
from swamr.agents.registry import preset_executor, unknown_executor
from swamr.config.executors import Strategy
from swamr.errors import SwamrError, did_you_mean
from swamr.names import role_key
from swamr.routing.breaker import Breaker
from swamr.routing.history import AttemptRecord, History
from swamr.routing.scoring import WEIGHTS, Score, lists_role, score
from swamr.routing.traits import Routable, traits

NONE_CONFIGURED = (
    "no executor is configured; pass `--executor claude-code` (or codex, gemini, opencode), "
    "or set `preset` or `command` under [agent] in swamr/config.toml"
)


@dataclass(frozen=True)
class Choice:
    executor: Executor
    reason: str


@dataclass(frozen=True)
class Wait:
    """Why a task cannot start. `busy` ends with an attempt, `cooling` at `until`, and `unavailable` needs a person."""

    kind: Literal["busy", "cooling", "unavailable"]
    reason: str
    until: datetime | None = None


def known_strategy(name: str) -> Strategy:
    if known := next((known for known in WEIGHTS if known == name), None):
        return known
    hint = did_you_mean(name, WEIGHTS) or f"; use one of {', '.join(WEIGHTS)}"
    raise SwamrError(f"there is no strategy {name}{hint}")


class Router:
    """Call `started` for each choice that is acted on, and `finished` when that attempt has been judged."""

    def __init__(
        self, executors: Mapping[str, Executor], history: History, strategy: str, *, check_installed: bool = True
    ) -> None:
        self.executors = dict(executors)
        self.strategy = known_strategy(strategy)
        self.breakers = defaultdict(Breaker, history.breakers())
        self.history = history
        self._check_installed = check_installed
        self._installed: set[str] = set()
        self._failed_here: set[str] = set()

    def choose(self, task: Routable, busy: Mapping[str, int], now: datetime) -> Choice | Wait:
        """`busy` counts each executor's attempts under way. Asking changes nothing."""
        if wait := self.review_obstacle(now):
            return wait
        if task.executor and task.executor != "auto":
            return self._own(task.executor, busy, now)
        routed = [executor for executor in self.executors.values() if executor.routed]
        if not routed:
            return Wait("unavailable", NONE_CONFIGURED)
        waits = {executor.name: wait for executor in routed if (wait := self.obstacle(executor, busy, now))}
        role = role_key(task.agent or "")
        mapped = [executor for executor in routed if lists_role(executor, role)]
        if free := [executor for executor in mapped if executor.name not in waits]:
            return self._best(task, free, f"it lists the role {role}", now)
        for executor in mapped:
            if waits[executor.name].kind == "busy" and self.breakers[executor.name].state == "CLOSED":
                return waits[executor.name]
        if free := [executor for executor in routed if executor.name not in waits]:
            return self._best(task, free, "it is the only executor" + (" available" if waits else ""), now)
        return self._last_resort(task, waits, now)

    @property
    def suspects_an_executor(self) -> bool:
        """Whether one is paused for failing alike on several tasks. Only another task can show that those were why."""
        return any(breaker.cause and breaker.cause.repeated for breaker in self.breakers.values())

    def passed_over(self) -> list[str]:
        """Warnings of the executors that are not installed, which a run would otherwise do without in silence."""
        routed = [executor for executor in self.executors.values() if executor.routed and self._check_installed]
        missing = [reason for executor in routed if (reason := executor.missing())]
        return missing if len(missing) < len(routed) else []

    def obstacle(self, executor: Executor, busy: Mapping[str, int], now: datetime) -> Wait | None:
        """What keeps an executor from taking any task now."""
        name, breaker = executor.name, self.breakers[executor.name]
        if self._check_installed and name not in self._installed:
            if missing := executor.missing():
                return Wait("unavailable", missing)
            self._installed.add(name)
        if breaker.cooling(now) and breaker.cause and breaker.until:
            cause = " ".join(breaker.cause.message.split()).removeprefix(f"{name} ")
            if not breaker.needs_person:
                what = "it" if breaker.cause.repeated else breaker.cause.category.replace("_", " ") + ":"
                reason = f"{name} is paused until {_clock(breaker.until, now)} ({what} {cause[:240]})"
                return Wait("cooling", reason, breaker.until)
            # A new run probes at once: the user may have fixed it.
            if name in self._failed_here:
                return Wait("unavailable", f"{name} cannot work: {cause}", breaker.until)
        running = busy.get(name, 0)
        if breaker.state == "HALF_OPEN" and running:
            return Wait("busy", f"{name} is being probed with one attempt")
        if executor.slots is not None and running >= executor.slots:
            return Wait("busy", f"{name} has no free slot (slots = {executor.slots})")
        return None

    def review_obstacle(self, now: datetime) -> Wait | None:
        """What keeps the reviewer from judging. No work could pass meanwhile, so none is paid for."""
        for executor in self.executors.values():
            if executor.reviews and (wait := self.obstacle(executor, {}, now)):
                cause = self.breakers[executor.name].cause
                if wait.kind == "unavailable" or (cause and cause.fault != "work"):
                    return replace(wait, reason=f"its reviewer {wait.reason}")
        return None

    def score(self, task: Routable, executor: Executor, now: datetime) -> Score:
        wanted, name = traits(task), executor.name
        in_category, recent = self.history.past(name, wanted.category), self.history.past(name)
        return score(executor, wanted, self.breakers[name], in_category, recent, self.strategy, now)

    def started(self, name: str, now: datetime) -> str | None:
        """Admit an attempt, which is the probe if the breaker is open. Return a message if the breaker changed."""
        before = self.breakers[name].model_copy(deep=True)
        self.breakers[name].started()
        return self._save(name, before, now)

    def finished(self, record: AttemptRecord, now: datetime) -> str | None:
        """Learn from an attempt. Return a message if the breaker changed."""
        name, breaker = record.executor, self.breakers[record.executor]
        before = breaker.model_copy(deep=True)
        # A model that one task names wrongly is no reason to keep other tasks away.
        if record.failure and not (record.failure.fault == "setup" and record.task.model):
            self._failed(name, record.failure, record.started, now)
        elif record.failure or record.stored_outcome in ("interrupted", "unprepared"):
            breaker.interrupted(record.started)
        else:
            breaker.succeeded(record.started)
        self.history.add(record)
        return self._save(name, before, now)

    def reviewed(self, name: str, failure: Failure | None, started: datetime, now: datetime) -> str | None:
        """Learn whether the reviewer's provider answered, in an attempt that began at `started`."""
        breaker = self.breakers[name]
        if breaker.opened_at and started >= breaker.opened_at:
            self.started(name, now)
        before = breaker.model_copy(deep=True)
        if failure and failure.fault == "provider":
            self._failed(name, failure, started, now)
        elif failure:
            breaker.interrupted(started)
        else:
            breaker.succeeded(started)
        return self._save(name, before, now)

    def _failed(self, name: str, failure: Failure, started: datetime, now: datetime) -> None:
        self._failed_here.add(name)
        first = self.executors[name].cooldown_seconds if name in self.executors else None
        self.breakers[name].failed(failure, started, now, first)

    def _own(self, name: str, busy: Mapping[str, int], now: datetime) -> Choice | Wait:
        if name not in self.executors:
            if name not in presets():
                return Wait("unavailable", unknown_executor(name, self.executors))
            self.executors[name] = preset_executor(name)
        return self.obstacle(self.executors[name], busy, now) or Choice(self.executors[name], "the task names it")

    def _best(self, task: Routable, free: list[Executor], reason_if_alone: str, now: datetime) -> Choice:
        if len(free) == 1:
            return Choice(free[0], reason_if_alone)
        # An open breaker has no health, so by score alone it would never get the probe that closes it.
        for executor in free:
            if self.breakers[executor.name].state != "CLOSED":
                return Choice(executor, "its breaker is due a probe")
        totals = {executor.name: self.score(task, executor, now).total for executor in free}
        best, second = sorted(free, key=lambda executor: -totals[executor.name])[:2]
        scores = f"{totals[best.name]:.2f} against {totals[second.name]:.2f} for {second.name}"
        return Choice(best, f"it has the best {self.strategy} score, {scores}")

    def _last_resort(self, task: Routable, waits: dict[str, Wait], now: datetime) -> Choice | Wait:
        """Every executor has an obstacle: give the one that ends first."""
        if busy := [wait.reason for wait in waits.values() if wait.kind == "busy"]:
            ends = [wait.until for wait in waits.values() if wait.kind == "cooling" and wait.until]
            return Wait("busy", "; ".join(busy), min(ends, default=None))
        cooling = {name: wait for name, wait in waits.items() if wait.kind == "cooling"}
        # Failed work is a reason to prefer another executor. With no other, a pause would only delay the same result.
        causes = {name: self.breakers[name].cause for name in cooling}
        if able := [self.executors[name] for name, cause in causes.items() if cause and cause.fault == "work"]:
            return self._best(task, able, "no other executor is available, so it is probed early", now)
        if cooling:
            return min(cooling.values(), key=lambda wait: wait.until or now)
        return Wait("unavailable", "; ".join(wait.reason for wait in waits.values()))

    def _save(self, name: str, before: Breaker, now: datetime) -> str | None:
        breaker = self.breakers[name]
        changed = breaker.state != before.state
        if breaker != before:
            self.history.save_breaker(name, breaker, now if changed else None)
        if not changed:
            return None
        if breaker.cooling(now) and breaker.cause and breaker.until:
            cause = breaker.cause
            why = "it" + " ".join(cause.message.split()).removeprefix(name)[:240] if cause.repeated else cause.category
            return f"{name}: breaker OPEN until {_clock(breaker.until, now)} ({why})"
        return f"{name}: breaker {breaker.state}"


def _clock(when: datetime, now: datetime) -> str:
    local = when.astimezone()
    return f"{local:%H:%M:%S %Z}" if local.date() == now.astimezone().date() else f"{local:%a %d %b %H:%M %Z}"
