"""One executor's circuit breaker. It does no I/O, and is told the time."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel
from transitions import Machine

from swamr.agents.job import Category, Failure

State = Literal["CLOSED", "OPEN", "HALF_OPEN"]

LONGEST_COOLDOWN = 300.0
# Otherwise one failure could keep an executor from ever being given the task that would clear it.
FORGIVEN_AFTER = timedelta(hours=1)
# Nobody knows whether waiting fixes an error that no pattern knows, so a run does not wait for ever.
MOST_PROBES = 5
# Category -> the failures in a row that open the breaker, and the first cool-down in seconds.
POLICY: dict[Category, tuple[int, float]] = {
    "rate_limited": (1, 60),
    "permission_denied": (1, 300),
    "timeout": (2, 30),
    "context_overflow": (2, 30),
    "mutation_failed": (3, 15),
    "syntax_error": (3, 15),
    "runtime_error": (3, 15),
    "unknown": (3, 30),
}
_TRANSITIONS: list[list[str]] = [
    ["trip", "CLOSED", "OPEN"],
    ["trip", "HALF_OPEN", "OPEN"],
    ["probe", "OPEN", "HALF_OPEN"],
    ["recover", "HALF_OPEN", "CLOSED"],
    ["abandon", "HALF_OPEN", "OPEN"],
]


class Breaker(BaseModel, defer_build=True):
    state: State = "CLOSED"
    failures: dict[Category, int] = {}
    """The failures since the last success."""
    failed_at: datetime | None = None
    cause: Failure | None = None
    opened_at: datetime | None = None
    until: datetime | None = None
    cooldown: float = 0
    failed_probes: int = 0

    @property
    def needs_person(self) -> bool:
        """Waiting fixes neither a login nor a set-up."""
        if not (cause := self.cause):
            return False
        hopeless = cause.repeated and self.failed_probes >= MOST_PROBES
        return hopeless or cause.category == "permission_denied" or cause.fault == "setup"

    def cooling(self, now: datetime) -> bool:
        return self.state == "OPEN" and self.until is not None and now < self.until

    def in_a_row(self, now: datetime) -> int:
        forgiven = self.state == "CLOSED" and self.failed_at and now - self.failed_at > FORGIVEN_AFTER
        return 0 if forgiven else sum(self.failures.values())

    def started(self) -> None:
        if self.state == "OPEN":
            self._fire("probe")

    def succeeded(self, started: datetime) -> None:
        if self._is_probe(started):
            self._fire("recover")
        if self.state == "CLOSED":
            self.failures, self.cooldown, self.failed_probes = {}, 0, 0
            self.failed_at = self.cause = self.opened_at = self.until = None

    def interrupted(self, started: datetime) -> None:
        if self._is_probe(started):
            self._fire("abandon")

    def failed(self, failure: Failure, started: datetime, now: datetime, first_cooldown: float | None = None) -> None:
        threshold, first = POLICY[failure.category]
        first = first_cooldown or first
        if self.state != "CLOSED" and not self._is_probe(started):
            # It was under way when the breaker opened: the same outage, but perhaps with better news of its end.
            if failure.retry_at and self.until and failure.retry_at > self.until:
                self.cause, self.until = failure, failure.retry_at
            elif failure.repeated and self.cause and self.cause.fault == "work":
                self.cause = failure
            return
        if not self.in_a_row(now):
            self.failures = {}
        self.failures[failure.category] = self.failures.get(failure.category, 0) + 1
        self.failed_at = now
        if self.state == "CLOSED" and self.failures[failure.category] < threshold and not failure.repeated:
            return
        self.failed_probes = self.failed_probes + 1 if self.cause and self.cause.repeated else 0
        self.cooldown = max(first, min(2 * self.cooldown, LONGEST_COOLDOWN))
        stated = failure.retry_at if failure.retry_at and failure.retry_at > now else None
        self.cause, self.opened_at, self.until = failure, now, stated or now + timedelta(seconds=self.cooldown)
        self._fire("trip")

    def _is_probe(self, started: datetime) -> bool:
        """Nothing else starts once the breaker has opened."""
        return self.state == "HALF_OPEN" and (self.opened_at is None or started >= self.opened_at)

    def _fire(self, trigger: str) -> None:
        states = ["CLOSED", "OPEN", "HALF_OPEN"]
        machine = Machine(states=states, transitions=_TRANSITIONS, initial=self.state, auto_transitions=False)
        machine.dispatch(trigger)
        self.state = machine.state
