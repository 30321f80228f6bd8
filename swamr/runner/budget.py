"""What a run has spent and learned: its history, its breakers, its budget."""

from swamr.agents.job import Reply
from swamr.attempt.model import EXTERNAL_BRANCH, SHELL, AttemptResult
from swamr.pipeline.state import State
from swamr.pipeline.transaction import Transaction
from swamr.routing.history import AttemptRecord, Unjudged
from swamr.routing.router import Router
from swamr.runner.context import Context
from swamr.runner.hooks import Running


class RunBudget:
    def __init__(self, context: Context, router: Router, run_id: str) -> None:
        self._context, self._router, self.run_id = context, router, run_id
        options, budget = context.options, context.config.budget
        self._dollar_limit = budget.dollars if options.budget_dollars is None else options.budget_dollars
        self._token_limit = budget.tokens if options.budget_tokens is None else options.budget_tokens
        self.cost_usd: float | None = None
        self.tokens: int | None = None
        self._unpriced: set[str] = set()
        self._broken_setups: dict[str, str] = {}
        self._to_land: dict[str, str] = {}
        """The task of each attempt that has passed, until the merge queue has had its say."""

    def add(self, transaction: Transaction, attempt: Running, result: AttemptResult) -> None:
        spec, reply = attempt.spec, result.reply
        if result.kind == "setup" and not reply.failure:
            self._broken_setups[spec.task.id] = result.message
        else:
            self._broken_setups.clear()
        if reply.tokens is not None:
            self.tokens = (self.tokens or 0) + reply.tokens
        if reply.cost_usd is not None:
            self.cost_usd = round((self.cost_usd or 0) + reply.cost_usd, 6)
        if result.kind in ("passed", "failed"):
            self._warn_of_unknown_cost(spec.executor, reply)
        record = AttemptRecord(
            run_id=self.run_id,
            task=spec.task,
            attempt_id=spec.attempt_id,
            executor=spec.executor,
            started=attempt.started,
            ended=transaction.now,
            passed={"passed": True, "failed": False}.get(result.kind),
            unjudged=_why_unjudged(result),
            failure=reply.failure,
            tokens=reply.tokens,
            cost_usd=reply.cost_usd,
            artifacts=result.files,
            summary=result.summary,
            children=len(result.children),
            parent_id=spec.task.parent,
        )
        if news := self._router.finished(record, transaction.now):
            transaction.log("breaker", note=news)
        if (
            spec.qa.reviewer
            and reply.review
            and not reply.review.cancelled
            and (
                news := self._router.reviewed(spec.qa.reviewer, reply.review.failure, attempt.started, transaction.now)
            )
        ):
            transaction.log("breaker", note=news)
        if result.kind == "passed":
            self._to_land[spec.attempt_id] = spec.task.id

    def follow_up(self, state: State) -> None:
        """Take back the pass of each attempt that the merge queue has returned. Call this before anything starts."""
        for attempt_id, task_id in list(self._to_land.items()):
            task = state.tasks.get(task_id)
            if task and task.status in ("failed", "escalated") and task.history[-1].id == attempt_id:
                self._router.history.returned(self.run_id, attempt_id, task_id)
            if not task or task.status not in ("integrating", "blocked"):
                del self._to_land[attempt_id]

    def reason_to_stop(self) -> str | None:
        """Why no further attempt may start, if that is so."""
        again = "run again to go on"
        if self._dollar_limit is not None and (self.cost_usd or 0) >= self._dollar_limit:
            return f"the budget of ${self._dollar_limit:.2f} is spent (${self.cost_usd or 0:.2f}); {again}"
        if self._token_limit is not None and (self.tokens or 0) >= self._token_limit:
            return f"the budget of {self._token_limit:,} tokens is spent ({self.tokens or 0:,}); {again}"
        if (
            len(self._broken_setups) >= self._context.config.run.max_setup_failures
            and not self._context.options.forever
        ):
            *_, latest = self._broken_setups.values()
            return f"one task after another cannot be set up; fix that, and {again}. {latest}"
        return None

    def _warn_of_unknown_cost(self, executor: str, reply: Reply) -> None:
        costs = {executor: reply.cost_usd}
        if reply.review and (reviewer := self._context.config.qa.reviewer):
            # The reply's cost includes the review's, so where the two are equal the executor gave none.
            costs = {executor: None if reply.cost_usd == reply.review.cost_usd else reply.cost_usd}
            costs[reviewer] = reply.review.cost_usd
        for name, cost in costs.items():
            if (
                cost is None
                and self._dollar_limit is not None
                and name not in (SHELL, EXTERNAL_BRANCH, *self._unpriced)
            ):
                self._unpriced.add(name)
                self._context.say(f"warning: {name} reports no cost, so the budget cannot see it; use --budget-tokens")


def _why_unjudged(result: AttemptResult) -> Unjudged:
    if result.kind == "question":
        return "question"
    if result.kind == "interrupted":
        return "interrupted"
    return "unreviewed" if result.reply.review else "unprepared"
