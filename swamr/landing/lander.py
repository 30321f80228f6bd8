"""Feeding the merge queue from the state, in a thread, so that attempts go on while integration tests run."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from swamr.errors import SwamrError
from swamr.landing.queue import Candidate, MergeQueue, Verdict
from swamr.pipeline.qa import first_failure
from swamr.pipeline.state import State, Task
from swamr.pipeline.transaction import Transaction
from swamr.processes import Control
from swamr.runner.context import Context
from swamr.runner.mailbox import Mailbox
from swamr.runner.results import apply_landing, awaits_landing
from swamr.workspace.pool import WorktreePool
from swamr.workspace.repository import Repository

_LOOK_AGAIN_SECONDS = 2.0
_SWEEP_AT = 50
_PACK_SECONDS = 600


class _WithdrawnError(Exception):
    """The batch is no longer wanted as it is."""


class Lander:
    def __init__(self, context: Context, repository: Repository, worktrees: WorktreePool, mailbox: Mailbox) -> None:
        self._context, self._repository, self._mailbox = context, repository, mailbox
        self._queue = MergeQueue(
            repository, worktrees, check=self._check if context.config.integration.commands else None
        )
        # Parts of a task need not pass the integration tests; the parent's joined work must.
        self._into_parents = MergeQueue(repository, worktrees)
        self._control = Control(records=context.layout.processes)
        self._stalled: dict[str, tuple[Verdict, str | None, float]] = {}
        self._pack_at = time.monotonic()
        self._batch: dict[str, Candidate] = {}
        """The candidates, by task id, that have no verdict yet."""
        self.busy = self.checking_target = False

    def check_target(self, if_red: Callable[[str], None]) -> None:
        """Begin to test the target by itself. `checking_target` is true until `if_red` has had any failure."""

        def vet() -> None:
            with suppress(_WithdrawnError):
                if failure := self._queue.check_target(self._context.target or ""):
                    if_red(failure)
            self._mailbox.send(self._finish_batch)

        if self._context.config.integration.commands:
            self.busy = self.checking_target = True
            self._mailbox.spawn(vet)

    def moving(self, state: State) -> set[str]:
        """The ids of the tasks whose verdict is on its way."""
        return {*self._batch, *(task.id for task in _waiting(state) if task.history[-1].id not in self._stalled)}

    def start_batch(self, state: State, *, last_chance: bool) -> None:
        """Land all that waits as one batch, unless one is under way. `last_chance` looks at obstructed ones at once."""
        if self.busy:
            if not all(awaits_landing(state.tasks.get(id_), each.attempt_id) for id_, each in self._batch.items()):
                self.cancel()
            return
        waiting = _waiting(state)
        attempts = {task.history[-1].id for task in waiting}
        self._stalled = {attempt: stall for attempt, stall in self._stalled.items() if attempt in attempts}
        due = sorted(
            (task for task in waiting if self._is_due(task, last_chance)), key=lambda t: t.history[-1].started_at
        )
        if not due:
            return
        # Tasks that cannot fix a red target one by one may do so together.
        due = [*filter(self._waits_for_green, waiting), *due]
        target = self._target(due[-1])
        queue = self._into_parents if due[-1].parent else self._queue
        self._batch = {task.id: _candidate(task) for task in due if self._target(task) == target}
        self._control = Control(records=self._context.layout.processes)
        candidates, self.busy = list(self._batch.values()), True
        self._mailbox.spawn(lambda: self._land(queue, target, candidates))

    def cancel(self) -> None:
        self._control.cancel.set()

    def reasons(self) -> dict[str, str]:
        """Why tasks sit in the queue."""
        red = "cannot land, as the target fails the integration commands by itself; fix that first. "
        return {
            verdict.candidate.task_id: (red if verdict.kind == "target_red" else "cannot land yet: ") + verdict.output
            for verdict, _, _ in self._stalled.values()
        }

    def delete_landed_branches(self, transaction: Transaction, *, now: bool) -> None:
        """Remove the branches of completed tasks. Many at once cost no more than one."""
        done = [task for task in transaction.state.tasks.values() if task.head and task.status == "completed"]
        if done and (now or len(done) >= _SWEEP_AT):
            try:
                self._repository.delete_branches({task.branch: task.head for task in done if task.branch and task.head})
            except SwamrError as error:
                self._context.say(f"warning: {error}; `swamr clean` removes the branches that have landed")
            for task in done:
                task.head = None
            transaction.dirty = True

    def _target(self, task: Task) -> str:
        asked = None if task.parent else self._context.options.onto
        return asked or task.target or self._context.target or ""

    def _is_due(self, task: Task, last_chance: bool) -> bool:
        if task.history[-1].id not in self._stalled:
            return True
        verdict, tip, when = self._stalled[task.history[-1].id]
        if self._repository.tip(self._target(task)) != tip:
            return True
        return verdict.kind == "obstructed" and time.monotonic() - when > (0.5 if last_chance else _LOOK_AGAIN_SECONDS)

    def _waits_for_green(self, task: Task) -> bool:
        stall = self._stalled.get(task.history[-1].id)
        return bool(stall and stall[0].kind == "target_red")

    def _land(self, queue: MergeQueue, target: str, candidates: list[Candidate]) -> None:
        """In the thread. Everything that it learns is handed to the loop."""
        try:
            for verdict in queue.land(target, candidates):
                self._hand_over(verdict, target)
        except _WithdrawnError:
            pass
        except (SwamrError, OSError) as error:
            # A missing branch or a full disk is for the user to fix, and no reason to stop the agents.
            reason = str(error)
            self._mailbox.send(lambda _: self._stall_batch(target, reason))
        if time.monotonic() >= self._pack_at:
            self._repository.pack()
            self._pack_at = time.monotonic() + _PACK_SECONDS
        self._mailbox.send(self._finish_batch)

    def _stall_batch(self, target: str, reason: str) -> None:
        for candidate in self._batch.values():
            verdict = Verdict(candidate, "obstructed", output=reason)
            self._stalled[candidate.attempt_id] = verdict, self._repository.tip(target), time.monotonic()

    def _finish_batch(self, _: Transaction) -> None:
        self._batch, self.busy, self.checking_target = {}, False, False

    def _hand_over(self, verdict: Verdict, target: str) -> None:
        tip = self._repository.tip(target)

        def settle(transaction: Transaction) -> None:
            self._stalled.pop(verdict.candidate.attempt_id, None)
            if verdict.kind in ("obstructed", "target_red"):
                self._stalled[verdict.candidate.attempt_id] = verdict, tip, time.monotonic()
            self._batch.pop(verdict.candidate.task_id, None)
            apply_landing(transaction, verdict, target)

        self._mailbox.send(settle)

    def _check(self, worktree: Path) -> str | None:
        context, control = self._context, self._control
        folder = worktree / context.in_repository(context.root)[0]
        folder.mkdir(parents=True, exist_ok=True)
        env = {**os.environ, "SWAMR_DIR": str(context.layout.dir), "SWAMR_SLOT": "0", "SWAMR_WORKTREE": str(folder)}
        log = context.layout.local / "integration" / f"{time.time_ns()}.log"
        failure = None
        for settings, commands in (
            (context.config.workspace, context.config.workspace.setup),
            (context.config.integration, context.config.integration.commands),
        ):
            limit = settings.timeout_seconds
            failure = failure or first_failure(commands, cwd=folder, log=log, timeout=limit, env=env, control=control)
        if not failure or control.cancel.is_set():
            log.unlink(missing_ok=True)
        if control.cancel.is_set():
            raise _WithdrawnError
        return failure


def reconcile(transaction: Transaction, repository: Repository, say: Callable[[str], None]) -> None:
    """Git owns what has landed. Record what landed just before a crash, whatever has become of its task since."""
    tasks = [task for task in transaction.state.tasks.values() if task.target and task.history and not task.commit]
    tasks = [task for task in tasks if task.history[-1].outcome == "passed" and task.status != "completed"]
    for target in {task.target for task in tasks if task.target}:
        commits = repository.landed(target, [task.history[-1].id for task in tasks if task.target == target])
        for task in tasks:
            if commit := commits.get(task.history[-1].id):
                apply_landing(transaction, Verdict(_candidate(task), "landed", commit), target)
                say(f"{task.id} had already landed on {target} as {commit[:8]}.")
    for task in _waiting(transaction.state):
        if task.head and not repository.has_commit(task.head):
            transaction.send_back(task, "Its work is not in this clone of the repository. Do it again.")


def _waiting(state: State) -> list[Task]:
    return [task for task in state.tasks.values() if task.status == "integrating" and task.head and task.history]


def _candidate(task: Task) -> Candidate:
    return Candidate(task.id, task.history[-1].id, task.description, task.summary or "", task.head or "", task.base)
