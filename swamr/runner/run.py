"""A run from start to end: take the project, repair what a crash left, loop, and tidy up."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Literal

from swamr import processes
from swamr.agents.registry import Executor, warnings
from swamr.attempt.model import AttemptHost
from swamr.errors import SwamrError
from swamr.landing.branches import Branches
from swamr.landing.lander import Lander
from swamr.landing.reverts import notice_reverts
from swamr.landing.target_health import TargetHealth
from swamr.landing.verdicts import Judged, apply_landing, missed_verdicts
from swamr.pipeline.state import FINISHED, NEEDS_PERSON, State, Task
from swamr.routing.history import History
from swamr.routing.router import NONE_CONFIGURED, Router
from swamr.runner.budget import RunBudget
from swamr.runner.context import Context
from swamr.runner.cut_off import count_usage
from swamr.runner.dispatch import Dispatcher
from swamr.runner.heartbeat import last_alive
from swamr.runner.hooks import LocalBackend, RunHook, Running
from swamr.runner.lock import sole_runner
from swamr.runner.loop import Loop
from swamr.runner.mailbox import Mailbox
from swamr.runner.recorder import HistoryRecorder
from swamr.runner.specs import attempt_of
from swamr.runner.stop import Stop
from swamr.runner.waiting import what_waits
from swamr.runner.warm_up import WarmUp
from swamr.wording import counted, duration
from swamr.workspace import locations
from swamr.workspace.pool import WorkspacePool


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


@dataclass
class Run:
    """`swamr.wiring.build_run` makes one. Call `execute` once."""

    context: Context
    executors: dict[str, Executor]
    hooks: list[RunHook]
    make_backend: Callable[[AttemptHost], LocalBackend]
    mailbox: Mailbox
    stop: Stop
    has_project: bool = False
    """Until then it may be waiting for a lock, where it ignores `stop`; and it has nothing to tidy up."""
    budget: RunBudget = field(init=False)
    _loop: Loop | None = None

    def __post_init__(self) -> None:
        self.budget = RunBudget(self.context)

    def activities(self) -> list[str]:
        """What it is doing besides attempts. Any thread may ask."""
        if not self._loop:
            return ["looking at the repository, and at what an earlier run left"]
        found = [*(hook.activity() for hook in self.hooks), self._loop.activity()]
        return [*filter(None, found), *(["starting nothing more"] if self.stop.reason else [])]

    def execute(self) -> RunResult:
        with sole_runner(self.context.layout, self.context.say) as lock_fd:
            self.has_project = True
            try:
                result = self._run(lock_fd)
            except BaseException as error:
                self._close_hooks(f"The run ended with an error: {str(error) or type(error).__name__}", crashed=True)
                raise
            self._close_hooks(result.summary, crashed=False)
            self._commit_state()
            return result

    def _run(self, lock_fd: int) -> RunResult:
        context, options, clock, began = (
            self.context,
            self.context.options,
            self.context.pipeline.clock,
            time.monotonic(),
        )
        context.take_repository(lock_fd)
        for hook in self.hooks:
            hook.begin()
        workspaces = (
            context.workspaces([path for hook in self.hooks for path in hook.private]) if context.target else None
        )
        with History(context.layout) as history:
            strategy = options.strategy or context.config.routing.strategy
            router = Router(self.executors, history, strategy, check_installed=not options.temporal)
            host = AttemptHost(
                context.layout,
                context.root,
                router.executors,
                options.trust,
                context.repository,
                workspaces,
                context.sandbox,
            )
            backend = self.make_backend(host)
            self.hooks.insert(0, backend)
            dispatcher = Dispatcher(context, router, self.hooks)
            resumed = self._recover(workspaces, history, reattach=backend.remote)
            context.check_sandbox()
            self._check_before_starting(context.pipeline.state(), router)
            run_id = history.start_run(clock())
            try:
                recorder = HistoryRecorder(router, run_id)
                self._warm_up(workspaces, recorder, local=not backend.remote)
                loop = self._loop = Loop(
                    context,
                    mailbox=self.mailbox,
                    stop=self.stop,
                    dispatcher=dispatcher,
                    backend=backend,
                    lander=self._lander(workspaces, dispatcher, recorder),
                    budget=self.budget,
                    recorder=recorder,
                    hooks=self.hooks,
                )
                self._run_loop(loop, resumed, workspaces)
                if context.repository and context.repository.has_unfinished_move():
                    self._undo_unfinished_moves()
                result = self._result(run_id, self.budget, loop, time.monotonic() - began)
            except BaseException as error:
                history.end_run(run_id, "failed", clock(), f"of an error: {str(error) or type(error).__name__}")
                raise
            history.end_run(run_id, result.outcome, clock(), None if result.ok else self.stop.reason)
        return result

    def _close_hooks(self, summary: str, *, crashed: bool) -> None:
        """In order, and each whether or not an earlier one raised."""
        with ExitStack() as stack:
            for hook in reversed(self.hooks):
                stack.callback(hook.close, summary, crashed=crashed)

    @property
    def _expects_work(self) -> bool:
        return self.context.options.forever or any(hook.expects_work for hook in self.hooks)

    def _recover(self, workspaces: WorkspacePool | None, history: History, *, reattach: bool) -> list[Running]:
        """Processes first, so that nothing writes while we salvage; the state last, so that this can be repeated."""
        context, repository = self.context, self.context.repository
        if orphans := processes.end_recorded(context.layout.processes):
            context.say(f"Stopped {counted(orphans, 'process')} that an earlier run left behind.")
        self._undo_unfinished_moves()
        if workspaces and repository:
            repository.clear_stale_locks()
            for branch in context.salvage(workspaces):
                context.say(f"Kept half-done work on {branch}.")
        count_usage(context, history, reattach=reattach)
        missed = missed_verdicts(context.pipeline.state(), repository) if repository else []
        self._repair_state(missed, reattach=reattach)
        for judged in missed:
            if commit := judged.verdict.commit:
                context.say(
                    f"{judged.verdict.candidate.task_id} had already landed on {judged.target} as {commit[:8]}."
                )
        for line in notice_reverts(context.pipeline, context):
            context.say(line)
        state = context.pipeline.state()
        if workspaces:
            Branches(context).delete_unused(state)
        return [attempt_of(context, state, task) for task in state.tasks.values() if task.in_a_run]

    def _repair_state(self, missed: Sequence[Judged], *, reattach: bool) -> None:
        alive = last_alive(self.context.layout)
        with self.context.pipeline._edit() as transaction:
            for task in transaction.state.tasks.values():
                if not (reattach and task.in_a_run):  # Else a worker has gone on with it.
                    transaction.record_downtime(task, alive)
            for judged in missed:
                apply_landing(transaction, judged)
            for task in list(transaction.state.tasks.values()):
                if task.in_a_run and not reattach:
                    transaction.release(task, "its run was cut off")
                elif task.blocked_on == "setup":
                    transaction.resume(task)

    def _undo_unfinished_moves(self) -> None:
        for line in self.context.repository.undo_unfinished_moves() if self.context.repository else ():
            self.context.say(line)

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

    def _warm_up(self, workspaces: WorkspacePool | None, recorder: HistoryRecorder, *, local: bool) -> None:
        if workspaces:
            locations.claim(self.context.layout, workspaces.folder)
            self.hooks.append(warm_up := WarmUp(self.context, workspaces, recorder))
            warm_up.start(local=local)

    def _lander(
        self, workspaces: WorkspacePool | None, dispatcher: Dispatcher, recorder: HistoryRecorder
    ) -> Lander | None:
        """The merge queue. Unless a red target is allowed, it begins by testing the target alone."""
        context, options, mailbox = self.context, self.context.options, self.mailbox
        if not (workspaces and context.target and dispatcher.dependencies):
            return None
        redirect, seconds = bool(options.onto or options.pr), context.config.integration.outage_seconds * options.wait
        patience = None if options.stay or options.forever else seconds
        lander = Lander(
            context,
            workspaces,
            context.target,
            dependencies=dispatcher.dependencies,
            health=TargetHealth(context, context.target, patience=patience, say=context.say, give_up=self.stop.ask),
            redirect=redirect,
            say=context.say,
            spawn=mailbox.spawn,
            send=mailbox.send,
            note_timings=recorder.note_timings,
        )
        has_work = self._expects_work or context.unfinished(context.pipeline.state())
        if has_work and options.agents and not options.allow_red:
            lander.check_target()
        return lander

    def _run_loop(self, loop: Loop, resumed: Sequence[Running], workspaces: WorkspacePool | None) -> None:
        layout = self.context.layout
        try:
            with self.mailbox.watching(
                [*{layout.dir, layout.local, layout.shared}, *(path for h in self.hooks for path in h.watched)]
            ):
                loop.run(resumed)
        finally:
            for hook in self.hooks:
                hook.cancel()
            if workspaces:
                workspaces.close()

    def _result(self, run_id: str, budget: RunBudget, loop: Loop, seconds: float) -> RunResult:
        state = self.context.pipeline.state()
        tasks = {task.id: task for task in filter(self.context.wanted(state), state.in_order())}
        done = sum(task.status in FINISHED for task in tasks.values())
        spent = [duration(seconds), *budget.in_words()]
        lines = [f"{done} of {len(tasks)} tasks are finished ({run_id}: {', '.join(spent)})."]
        outcome: Literal["completed", "unfinished", "stopped"] = "completed"
        if done < len(tasks):
            outcome = "stopped" if self.stop.reason else "unfinished"
            again = "; run again to go on" * self.stop.by_request
            lines += [f"The run ended because {self.stop.reason}{again}"] if self.stop.reason else []
            lines += what_waits(state, tasks, loop.reasons, self.context.pipeline.clock())
            if not self.stop.reason and any(task.status in NEEDS_PERSON for task in tasks.values()):
                pr = " --pr" * self.context.options.pr
                lines.append(f"Then run again. `swamr run{pr} --stay` waits for you instead of exiting.")
        if loop.flakes:
            lines.append(
                f"{counted(loop.flakes, 'flaky failure')} passed when run again; `swamr log` has them as flake."
            )
        for more, is_done in (hook.conclusion() for hook in self.hooks):
            lines += more
            outcome = outcome if is_done or outcome != "completed" else "unfinished"
        loop.record_holds()
        return RunResult(
            run_id, outcome, "\n".join(lines + budget.advice()), tasks, seconds, budget.tokens, budget.cost_usd
        )

    def _commit_state(self) -> None:
        """The plan that this one followed goes with it, or other clones would find that one simply gone."""
        context, repository, layout = self.context, self.context.repository, self.context.layout
        if not (context.config.run.commit_state and repository and context.in_repository(layout.state)):
            return
        if not (branch := context.target or repository.current_branch()):
            return
        try:
            previous = context.pipeline.state().previous
            if previous and (archived := layout.of_plan(previous)).is_archived:
                repository.commit_file(branch, archived.state, "Archive swamr's finished plan")
            if repository.commit_file(branch, layout.state, "Record swamr's progress"):
                for hook in self.hooks:
                    hook.after_commit()
        except SwamrError as error:
            context.say(f"warning: {error}")
