"""How an attempt ended, and what it used. The result file, the attempt, the scheduler and routing share these."""

from collections.abc import Iterable
from typing import Literal, TypeVar

Outcome = Literal["passed", "failed", "question", "delegated", "provider", "setup", "interrupted"]
"""Only `failed` counts towards `max_attempts`. `provider` and `setup` are failures that are not the work's."""

Step = Literal["install", "setup", "agent", "qa", "integration"]
"""What is timed, for forecasts."""

Amount = TypeVar("Amount", int, float)


def total(amounts: Iterable[Amount | None]) -> Amount | None:
    """The sum of the known token counts or costs. It is unknown, and not zero, if none of them is known."""
    known = [amount for amount in amounts if amount is not None]
    return round(sum(known[1:], known[0]), 6) if known else None
