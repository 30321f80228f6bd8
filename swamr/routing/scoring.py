"""The six signals that score an executor for a task. Each lies in 0..1, and is 0.5 where there is no data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from swamr.agents.executor import Executor
from swamr.config.executors import Strategy
from swamr.names import role_key
from swamr.routing.breaker import Breaker
from swamr.routing.traits import Traits, stems

SIGNALS = ("capability", "health", "fit", "history", "procedure", "temporal")
WEIGHTS: dict[Strategy, tuple[float, ...]] = {
    "fast": (0.12, 0.20, 0.40, 0.12, 0.08, 0.08),
    "reliable": (0.15, 0.35, 0.12, 0.18, 0.12, 0.08),
    "balanced": (0.25, 0.28, 0.16, 0.15, 0.10, 0.06),
    "explore": (0.35, 0.16, 0.18, 0.16, 0.10, 0.05),
}
# A failure counts as this many passes, which puts the 0.5 of an untried executor level with an 80% pass rate. With
# equal weights, one that passes 60% of tasks would keep them all, and a better one would never be tried.
FAILURE_WEIGHT = 4
OPINION_WEIGHT = 4
SIMILAR_TASKS = 20
HALF_LIFE_HOURS = 6


class Past(NamedTuple):
    """One earlier attempt. `passed` is None if its provider or its set-up failed, so that the work was not judged."""

    passed: bool | None
    ended: datetime
    tier: str
    role: str
    files: frozenset[str]


class Signal(NamedTuple):
    value: float
    why: str


@dataclass(frozen=True)
class Score:
    total: float
    signals: dict[str, Signal]


def score(
    executor: Executor,
    task: Traits,
    breaker: Breaker,
    in_category: Sequence[Past],
    recent: Sequence[Past],
    strategy: Strategy,
    now: datetime,
) -> Score:
    """Both lists of attempts are the executor's own, newest first."""
    signals = (
        _capability(executor, task),
        _health(breaker, now),
        _fit(executor, task, in_category),
        _history(task, in_category),
        _procedure(task, recent),
        _temporal(recent, now),
    )
    total = sum(weight * signal.value for weight, signal in zip(WEIGHTS[strategy], signals, strict=True))
    return Score(total, dict(zip(SIGNALS, signals, strict=True)))


def lists_role(executor: Executor, role: str) -> bool:
    """Task lists also name an executor in the place of a role."""
    return bool(role) and role in map(role_key, (*executor.agents, executor.name))


def _capability(executor: Executor, task: Traits) -> Signal:
    if lists_role(executor, task.role):
        return Signal(1, f"lists the role {task.role}")
    claims = {claim: words for claim in (*executor.expertise, *executor.best_for) if (words := stems(claim))}
    if not claims:
        return Signal(0.5, "declares no expertise")
    words = stems(f"{task.text} {task.category}")
    shares = {claim: len(claimed & words) / len(claimed) for claim, claimed in claims.items() if claimed & words}
    if not shares:
        return Signal(0.4, "none of its expertise matches")
    return Signal(1 - 0.5 * 0.4 ** sum(shares.values()), f"matches {', '.join(shares)}")


def _health(breaker: Breaker, now: datetime) -> Signal:
    base = 1 if breaker.state == "CLOSED" else 0 if breaker.cooling(now) else 0.5
    failures = breaker.in_a_row(now)
    return Signal(max(0, base - 0.3 * failures), f"breaker {breaker.state}, {failures} failed in a row")


def _fit(executor: Executor, task: Traits, in_category: Sequence[Past]) -> Signal:
    """The configured fit is an opinion, worth a few attempts."""
    opinion = executor.fit.get(task.tier, 0.5)
    judged = [past.passed for past in in_category if past.tier == task.tier and past.passed is not None]
    value = _smoothed(((passed, 1) for passed in judged), opinion, OPINION_WEIGHT)
    return Signal(value, f"starts at {opinion:g} for {task.tier} tasks; {_tally(judged)}")


def _history(task: Traits, in_category: Sequence[Past]) -> Signal:
    judged = [past.passed for past in in_category if past.passed is not None]
    return Signal(_smoothed((passed, 1) for passed in judged), f"{task.category}: {_tally(judged)}")


def _procedure(task: Traits, recent: Sequence[Past]) -> Signal:
    folders = _folders(task.files)
    alike = [(past.passed, _likeness(task, folders, past)) for past in recent if past.passed is not None]
    nearest = sorted((pair for pair in alike if pair[1]), key=lambda pair: -pair[1])[:SIMILAR_TASKS]
    return Signal(_smoothed(nearest), f"same role or files: {_tally([passed for passed, _ in nearest])}")


def _likeness(task: Traits, folders: set[str], past: Past) -> float:
    role = 0.5 if task.role and task.role == past.role else 0
    return role + (1 if task.files & past.files else 0.25 if folders and folders & _folders(past.files) else 0)


def _folders(files: Iterable[str]) -> set[str]:
    return {file.rpartition("/")[0] for file in files if "/" in file}


def _temporal(recent: Sequence[Past], now: datetime) -> Signal:
    """Here the provider's failures count too: this is how likely an attempt is to succeed just now."""
    hours = [max(0, (now - past.ended).total_seconds()) / 3600 for past in recent]
    faded = [(bool(past.passed), 0.5 ** (age / HALF_LIFE_HOURS)) for past, age in zip(recent, hours, strict=True)]
    today = [bool(past.passed) for past, age in zip(recent, hours, strict=True) if age < 24]
    return Signal(_smoothed(faded), f"last 24 hours: {_tally(today)}")


def _smoothed(results: Iterable[tuple[bool, float]], prior: float = 0.5, prior_weight: float = 2) -> float:
    good, total = prior * prior_weight, prior_weight
    for passed, weight in results:
        good += weight * passed
        total += weight * (1 if passed else FAILURE_WEIGHT)
    return good / total


def _tally(results: Sequence[bool]) -> str:
    return f"{sum(results)} of {len(results)} passed" if results else "no attempts"
