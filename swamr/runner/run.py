"""A run from start to end: take the project, put right what a crash left, loop, and tidy up."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from swamr import processes
from swamr.agents.registry import Executor, load_executors, warnings
from swamr.attempt.workdir import AttemptHost
from swamr.errors import SwamrError
from swamr.inbox.folder_sync import folder_syncs
from swamr.landing.lander import Lander, reconcile
from swamr.pipeline.state import FINISHED, NEEDS_PERSON, State, Task
from swamr.pipeline.store import Store
from swamr.routing.history import History
from swamr.routing.router import NONE_CONFIGURED, Router
from swamr.runner.budget import RunBudget
from swamr.runner.builtin_hooks import builtin_hooks
from swamr.runner.context import Context
from swamr.runner.dispatch import Dispatcher, what_waits
from swamr.runner.hooks import AttemptBackend, LocalBackend, RunHook, Running
from swamr.runner.lock import sole_runner
from swamr.runner.loop import Loop
from swamr.runner.mailbox import Mailbox
from swamr.runner.stop import Stop
from swamr.wording import counted, duration
from swamr.workspace.pool import WorktreePool


@dataclass(frozen=True)
class RunResult:
    """How a run ended. `tasks` are those that it was asked to do, and `summary` says what waits on what."""

    run_id: str
    outcome: Literal["completed", "unfinished", "stopped"]
    summary: str
    tasks: dict[str, Task]
    seconds: float
    tokens: int | None
    cost_usd: float | None

    @property
    def ok(self) -> bool:
        return self.outcome == "completed"


class Run:
    """Add `hooks` and `executors`, or set `place`, and then call `execute` once."""

    def __init__(self, context: Context, executors: dict[str, Executor] | None = None) -> None:
        self.context = context
        if executors is None:
            executors = load_executors(context.config, context.layout, context.options.executor)
        self.executors = executors
        self.hooks: list[RunHook] = [*folder_syncs(context, executors), *builtin_hooks(context)]
        self.place: Callable[[AttemptHost], AttemptBackend] = LocalBackend
        self._mailbox = Mailbox()
        self._store = Store(context.layout, context.pipeline.clock)
        self.stop = Stop(context.layout, self._mailbox.send)
        self.has_project = False
        """Until then it may be waiting for a lock, where it does not heed `stop`; and it has nothing to tidy up."""

    def execute(self) -> RunResult:
        context, began = self.context, time.monotonic()
        with sole_runner(context.layout, context.say) as lock_fd, History(context.layout) as history:
            self.has_project = True
            context.take_repository(lock_fd)
            worktrees = self._worktrees()
            router = Router(self.executors, history, context.options.strategy or context.config.routing.strategy)
            trust = context.options.trust
            backend = self.place(
                AttemptHost(context.layout, context.root, router.executors, trust, context.repository, worktrees)
            )
            if backend.remote:
                router = Router(self.executors, history, router.strategy, check_installed=False)
            dispatcher = Dispatcher(context, router, self.hooks)
            resumed = self._recover(worktrees, dispatcher if backend.remote else None)
            self._check_before_starting(self._store.read(), router)
            budget = RunBudget(context, router, history.start_run(self._store.clock()))
            outcome = "failed"
            try:
                reasons = self._work(worktrees, dispatcher, backend, budget, resumed)
                result = self._result(budget, reasons, time.monotonic() - began)
                outcome = result.outcome
            finally:
                history.end_run(budget.run_id, outcome, self._store.clock())
            for hook in self.hooks:
                hook.close(result.summary)
            self._commit_state()
            return result

    @property
    def _expects_work(self) -> bool:
        return self.context.options.forever or any(each.expects_work for each in self.hooks)

    def _worktrees(self) -> WorktreePool | None:
        context = self.context
        if not (context.repository and context.target):
            return None
        return context.worktrees(context.repository, [path for each in self.hooks for path in each.private])

    def _recover(self, worktrees: WorktreePool | None, reattach: Dispatcher | None) -> list[Running]:
        """Processes first, so that nothing writes while we salvage; the state last, so that this can be repeated."""
        context = self.context
        if orphans := processes.end_recorded(context.layout.processes):
            context.say(f"Ended {counted(orphans, 'process')} that an earlier run left behind.")
        if worktrees and context.repository:
            context.repository.clear_stale_locks()
            for branch in worktrees.salvage():
                context.say(f"Kept half-done work on {branch}.")
        resumed = []
        with self._store.edit(context.config) as transaction:
            if context.repository:
                reconcile(transaction, context.repository, context.say)
            for task in list(transaction.state.tasks.values()):
                if task.in_a_run and reattach:
                    resumed.append(reattach.resume(transaction.state, task))
                elif task.in_a_run:
                    transaction.release(task, "its run was cut off")
                elif task.blocked_on == "setup":
                    transaction.resume(task)
        return resumed

    def _check_before_starting(self, state: State, router: Router) -> None:
        context = self.context
        left = [task for task in context.unfinished(state) if context.options.stay or task.status not in NEEDS_PERSON]
        if not left and not self._expects_work:
            return
        self_sufficient = any(task.run or task.executor or task.offered or task.head for task in left)
        has_agent = any(executor.routed for executor in self.executors.values())
        if left and not has_agent and not self_sufficient and not self._expects_work:
            raise SwamrError(NONE_CONFIGURED)
        for warning in [*context.warnings(state), *warnings(self.executors), *router.passed_over()]:
            context.say(f"warning: {warning}")

    def _work(
        self,
        worktrees: WorktreePool | None,
        dispatcher: Dispatcher,
        backend: AttemptBackend,
        budget: RunBudget,
        resumed: Sequence[Running],
    ) -> dict[str, str]:
        context, repository = self.context, self.context.repository
        lander = Lander(context, repository, worktrees, self._mailbox) if repository and worktrees else None
        loop = Loop(
            context,
            store=self._store,
            mailbox=self._mailbox,
            stop=self.stop,
            dispatcher=dispatcher,
            backend=backend,
            lander=lander,
            budget=budget,
            hooks=self.hooks,
        )
        folders = [context.layout.dir, context.layout.local, *(path for c in self.hooks for path in c.watched)]
        try:
            if lander:
                self._refuse_red_target(lander)
            with self._mailbox.watching(folders):
                loop.run(resumed)
        finally:
            if worktrees:
                worktrees.remove_all()
        return loop.reasons

    def _refuse_red_target(self, lander: Lander) -> None:
        context = self.context
        has_work = self._expects_work or context.unfinished(self._store.read())
        reason = (
            f"{context.target} is red before any task: it fails the [integration] commands by itself. "
            "Fix it, or pass --allow-red if the tasks will."
        )
        if has_work and context.options.agents and not context.options.allow_red:
            lander.check_target(lambda failure: self.stop.ask(f"{reason} {failure}"))

    def _result(self, budget: RunBudget, reasons: dict[str, str], seconds: float) -> RunResult:
        state = self._store.read()
        tasks = {task.id: task for task in filter(self.context.wanted(state), state.in_order())}
        done = sum(task.status in FINISHED for task in tasks.values())
        spent = [duration(seconds), *([f"{budget.tokens:,} tokens"] if budget.tokens is not None else [])]
        if budget.cost_usd is not None or budget.tokens is not None:
            spent.append("cost unknown" if budget.cost_usd is None else f"${budget.cost_usd:.2f}")
        lines = [f"{done} of {len(tasks)} tasks are finished ({budget.run_id}: {', '.join(spent)})."]
        outcome: Literal["completed", "unfinished", "stopped"] = "completed"
        if done < len(tasks):
            outcome = "stopped" if self.stop.reason else "unfinished"
            again = "; run again to go on" * self.stop.by_request
            lines += [f"The run ended because {self.stop.reason}{again}"] if self.stop.reason else []
            lines += what_waits(state, tasks, reasons, self._store.clock())
            if not self.stop.reason and any(task.status in NEEDS_PERSON for task in tasks.values()):
                lines.append("Then run again. `swamr run --stay` waits for you, rather than end.")
        return RunResult(budget.run_id, outcome, "\n".join(lines), tasks, seconds, budget.tokens, budget.cost_usd)

    def _commit_state(self) -> None:
        context, repository = self.context, self.context.repository
        if context.config.run.commit_state and repository and context.in_repository(context.layout.state):
            branch = context.target or repository.current_branch()
            try:
                if branch:
                    repository.commit_file(branch, context.layout.state, "Record swamr's progress")
            except SwamrError as error:
                context.say(f"warning: {error}")
