"""What a run has spent, and whether it may start more."""

from datetime import datetime, timedelta

from swamr.outcome import total
from swamr.pipeline.state import State
from swamr.runner.context import Context
from swamr.runner.messages import AttemptEnded
from swamr.wording import dollars, duration, usage


class RunBudget:
    def __init__(self, context: Context) -> None:
        self._context = context
        options, budget = context.options, context.config.budget
        self._dollar_limit = budget.dollars if options.budget_dollars is None else options.budget_dollars
        self._token_limit = budget.tokens if options.budget_tokens is None else options.budget_tokens
        now = context.pipeline.clock()
        self.deadline = now + timedelta(seconds=options.max_seconds) if options.max_seconds else None
        self.cost_usd: float | None = None
        self.tokens: int | None = None
        self._unpriced_attempts = self._uncounted_attempts = 0
        self._unpriced: set[str] = set()
        self._attempts, self._seconds, self._setup_seconds = 0, 0.0, 0.0
        self._broken_setups: dict[str, str] = {}

    def add(self, ended: AttemptEnded, now: datetime) -> None:
        result, reply = ended.result, ended.result.reply
        self._attempts += 1
        self._seconds += (now - ended.attempt.started).total_seconds()
        self._setup_seconds += result.setup_seconds
        for warning in result.warnings:
            self._context.say(f"warning: {ended.attempt.spec.task.id}: {warning}")
        if result.kind == "setup" and not reply.failure:
            self._broken_setups[ended.attempt.spec.task.id] = result.message
        else:
            self._broken_setups.clear()
        self.tokens, self.cost_usd = total([self.tokens, reply.tokens]), total([self.cost_usd, reply.cost_usd])
        self._unpriced_attempts += bool(result.unpriced)
        self._uncounted_attempts += result.uncounted
        for name in result.unpriced if result.kind in ("passed", "failed") and self._dollar_limit is not None else ():
            if name not in self._unpriced:
                self._unpriced.add(name)
                self._context.say(f"warning: {name} reports no cost, so the budget cannot see it; use --budget-tokens")

    def in_words(self) -> list[str]:
        return usage(self.tokens, self.cost_usd, self._uncounted_attempts, self._unpriced_attempts)

    def advice(self) -> list[str]:
        """A line for the summary, if `setup` took a third of the attempts' time."""
        spent = self._setup_seconds
        if self._context.config.workspace.install or self._attempts < 2 or spent < max(1, self._seconds / 3):
            return []
        return [
            f"Set-up took {duration(spent)}, {spent / self._seconds:.0%} of the attempts' time. Move the commands that "
            "install dependencies from `setup` to `install` under [workspace], which runs once for each workspace."
        ]

    def reason_to_stop(self, state: State, now: datetime) -> str | None:
        """Why no further attempt may start, if that is so."""
        again = "run again to go on"
        if self.deadline and now >= self.deadline:
            return f"it reached its --max-time of {duration(self._context.options.max_seconds or 0)}; {again}"
        return reason if (reason := self._exhausted(again)) and self._context.unfinished(state) else None

    def _exhausted(self, again: str) -> str | None:
        if self._dollar_limit is not None and (self.cost_usd or 0) >= self._dollar_limit:
            return f"the budget of {dollars(self._dollar_limit)} is spent ({dollars(self.cost_usd or 0)}); {again}"
        if self._token_limit is not None and (self.tokens or 0) >= self._token_limit:
            return f"the budget of {self._token_limit:,} tokens is spent ({self.tokens or 0:,}); {again}"
        if (
            len(self._broken_setups) >= self._context.config.run.max_setup_failures
            and not self._context.options.forever
        ):
            *_, latest = self._broken_setups.values()
            return f"one task after another cannot be set up; fix that, and {again}. {latest}"
        return None
