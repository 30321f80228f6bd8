"""The coordinator's side: each attempt is a workflow, named after the attempt, so a restart finds it again."""

import asyncio
import os
import shutil
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import ValidationError
from temporalio.client import WorkflowHandle
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from swamr.agents.steering import Steering
from swamr.attempt import result_file
from swamr.attempt.model import EXTERNAL_BRANCH, SHELL, AttemptHost, AttemptResult, AttemptSpec, Stage
from swamr.errors import SwamrError
from swamr.files import write_atomic
from swamr.inbox import ledger
from swamr.pipeline.events import Event
from swamr.pipeline.state import State
from swamr.processes import Control
from swamr.runner.context import Context
from swamr.runner.hooks import LocalBackend, Running
from swamr.temporal import service
from swamr.temporal.bundle import THE_LOG, Assignment, GitTransport, SandboxedAssignment, files_in
from swamr.temporal.service import RPC_TIMEOUT
from swamr.temporal.workflow import AttemptWorkflow, Heartbeat, WorkflowInput, queue_of
from swamr.workspace.repository import HASH

T = TypeVar("T")
Handle = WorkflowHandle[Any, str]

# How long a cancelled attempt has to send its half-done work back.
_CANCEL_SECONDS = 20
# Refs linger this long, so that the remote still has a recent base and the next push is small.
_SWEEP_SECONDS = 30
_LOOKS_A_SECOND = 50
# A workflow starts, and its first task is scheduled, started and completed. Only then is there an activity.
_EVENTS_BEFORE_ACTIVITY = 4


class _LostError(Exception):
    """The attempt has ended without a result from its worker."""


class TemporalBackend(LocalBackend):
    """Makes attempts on workers. As a hook, it removes their refs once the state has their results."""

    remote = True

    def __init__(self, context: Context, address: str, remote: str, host: AttemptHost) -> None:
        super().__init__(host)
        if not (context.repository and host.workspaces):
            raise SwamrError("--temporal needs a git repository, and no --in-place: code travels by the git remote")
        self._context, self._address, self._private = context, address, list(host.workspaces.rules.private)
        self._repository, self._transport = context.repository, GitTransport(context.repository, remote)
        self._transport.check()
        self._prefix = f"refs/swamr/{_project_key(context.layout.local / 'remote-key')}/"
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._client = self._call(service.connect(address))
        self._alive: set[str] = set()
        self._sweeper, self._sweep_due = ThreadPoolExecutor(1), float("inf")
        self._unserved: set[str] = set()
        self._submitted: dict[str, str] = {}
        self._down = False

    def attempt(
        self, spec: AttemptSpec, control: Control, on_stage: Callable[[Stage], None], steering: Steering
    ) -> AttemptResult:
        if not _goes_to_worker(spec):
            return super().attempt(spec, control, on_stage, steering)

        def pass_on(stage: Stage) -> None:
            if stage in ("working", "checking") and spec.calls_model:
                steering.for_prompt()
            on_stage(stage)

        try:
            on_stage("queued")
            if not (commit := self._call(self._run_workflow(spec, control, pass_on))):
                return AttemptResult(kind="interrupted", message="interrupted")
            result = self._fetch_result(spec, commit)
            if spec.calls_model and result.kind not in ("setup", "interrupted"):
                steering.for_prompt()  # A quick attempt ends between two heartbeats.
            return result
        except _LostError as error:
            unknown = [spec.executor] if spec.calls_model else []
            message = f"its worker was lost ({error})"
            return AttemptResult(kind="interrupted", message=message, unpriced=unknown, uncounted=bool(unknown))
        except (SwamrError, OSError, RPCError, ValidationError) as error:
            return AttemptResult(kind="setup", message=str(error))
        finally:
            self._submitted.pop(spec.attempt_id, None)

    def submitted(self, spec: AttemptSpec) -> str | None:
        return self._submitted.get(spec.attempt_id) if _goes_to_worker(spec) else super().submitted(spec)

    async def _run_workflow(self, spec: AttemptSpec, control: Control, on_stage: Callable[[Stage], None]) -> str | None:
        """The commit that holds the result, or None if the attempt was cancelled without one."""
        handle: Handle = self._client.get_workflow_handle(f"swamr-{spec.attempt_id}", result_type=str)
        result = asyncio.create_task(self._start_and_wait(handle, spec))
        watcher = asyncio.create_task(self._watch(handle, spec, on_stage))
        flag = asyncio.Event()
        cancelled = asyncio.create_task(flag.wait())
        self._loop.add_reader(control.cancel, flag.set)
        try:
            await asyncio.wait([result, cancelled], return_when=asyncio.FIRST_COMPLETED)
            self._loop.remove_reader(control.cancel)
            if not result.done():
                await self._cancel(handle, spec, result)
            return result.result() if result.done() and not result.cancelled() else None
        finally:
            for task in (result, watcher, cancelled):
                task.cancel()

    async def _start_and_wait(self, handle: Handle, spec: AttemptSpec) -> str:
        workflow_input: WorkflowInput | None = None
        while True:
            try:
                if not await _exists(handle):
                    workflow_input = workflow_input or await asyncio.to_thread(self._send, spec)
                    if spec.task.origin == "drop":
                        ledger.mark_away(self._task_dir(spec))
                    with suppress(WorkflowAlreadyStartedError):
                        await self._client.start_workflow(
                            AttemptWorkflow.run,
                            workflow_input,
                            id=handle.id,
                            task_queue=queue_of(_served_as(spec)),
                            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                            rpc_timeout=RPC_TIMEOUT,
                        )
                return await self._outcome(handle)
            except RPCError as error:
                if error.status in (RPCStatusCode.INVALID_ARGUMENT, RPCStatusCode.PERMISSION_DENIED):
                    raise
                self._note_reach(error)
                await asyncio.sleep(1)

    async def _outcome(self, handle: Handle) -> str:
        """Wait for the activity, not the workflow: that needs a worker to end it, and the last one may have left."""
        async for event in handle.fetch_history_events(wait_new_event=True):
            if event.HasField("activity_task_completed_event_attributes"):
                payloads = event.activity_task_completed_event_attributes.result.payloads
                return str((await self._client.data_converter.decode(payloads))[0])
            if event.HasField("activity_task_failed_event_attributes"):
                cause = event.activity_task_failed_event_attributes.failure.message
                raise SwamrError(f"Its worker could not make the attempt: {cause}")
            if event.HasField("activity_task_timed_out_event_attributes"):
                raise _LostError("it sent no heartbeat for run.worker_timeout_seconds")
        raise _LostError("its workflow was terminated")

    async def _cancel(self, handle: Handle, spec: AttemptSpec, result: "asyncio.Task[str]") -> None:
        """Let a worker that has the attempt send back what it has done. Then make sure that none takes it up."""
        with suppress(RPCError):
            seen = await handle.describe(rpc_timeout=RPC_TIMEOUT)
            pending = seen.raw_description.pending_activities
            begun = (
                pending[0].HasField("last_started_time") if pending else seen.history_length > _EVENTS_BEFORE_ACTIVITY
            )
            if begun:
                await handle.cancel(rpc_timeout=RPC_TIMEOUT)
                await asyncio.wait([result], timeout=_CANCEL_SECONDS)
            if not result.done():
                result.cancel()
                await handle.terminate(reason="cancelled by swamr", rpc_timeout=RPC_TIMEOUT)
                if not begun:
                    ledger.mark_home(self._task_dir(spec))

    async def _watch(self, handle: Handle, spec: AttemptSpec, on_stage: Callable[[Stage], None]) -> None:
        """Pass on the heartbeats. Temporal keeps only the latest, and tells nobody of a new one, so this must ask."""
        log, seen, unclaimed = self._context.layout.log(spec.task.id, spec.task.attempts), Heartbeat("queued"), 0
        while True:
            await asyncio.sleep(max(1, len(self._alive) / _LOOKS_A_SECOND))
            try:
                pending = (await handle.describe(rpc_timeout=RPC_TIMEOUT)).raw_description.pending_activities
                self._note_reach(None)
                if pending and (details := pending[0].heartbeat_details.payloads):
                    (heartbeat,) = await self._client.data_converter.decode(details, [Heartbeat])
                    _append(log, heartbeat)
                    if heartbeat.submitted != seen.submitted:
                        await self._fetch_submitted(spec, heartbeat.submitted)
                    if (heartbeat.stage, heartbeat.submitted) != (seen.stage, seen.submitted):
                        on_stage(cast(Stage, heartbeat.stage))
                    seen = heartbeat
                    self._unserved.discard(_served_as(spec))
                elif (unclaimed := unclaimed + 1) % 3 == 0 and _served_as(spec) not in self._unserved:
                    await self._note_workers(_served_as(spec))
            except RPCError as error:
                self._note_reach(error)

    async def _fetch_submitted(self, spec: AttemptSpec, commit: str) -> None:
        try:
            await asyncio.to_thread(self._transport.fetch, f"{self._prefix}{spec.attempt_id}/submitted")
            is_hash = bool(HASH.fullmatch(commit))
            is_here = is_hash and await asyncio.to_thread(self._repository.has_commit, commit)
            await asyncio.to_thread(self._transport.large_files.fetch, [commit] if is_here else [])
        except SwamrError as error:
            self._context.say(f"warning: later tasks must wait for the QA of {spec.task.id}: {error}")
        else:
            self._submitted |= {spec.attempt_id: commit} if is_here else {}

    async def _note_workers(self, executor: str) -> None:
        if not await service.workers(self._client, executor) and executor not in self._unserved:
            self._unserved.add(executor)
            self._context.say(f"Waiting: {service.no_worker(self._client, executor)}")

    def _note_reach(self, error: RPCError | None) -> None:
        down = error is not None and error.status != RPCStatusCode.NOT_FOUND
        if down != self._down:
            self._down = down
            news = f"Waiting: Temporal at {self._address} does not answer ({error}); the run goes on when it does"
            self._context.say(news if down else "Temporal answers again.")

    def _send(self, spec: AttemptSpec) -> WorkflowInput:
        folder = self._task_dir(spec)
        if spec.task.attempts == 1:
            shutil.rmtree(self._context.layout.task_dir(spec.task.id), ignore_errors=True)
        if not spec.task.recheck:
            result_file.clear(folder / ".agent")
        head = self._repository.tip(spec.branch or "")
        # A plan's task has only its logs beside `.agent/`, and the worker needs none of them.
        files = {name: path for name, path in files_in(folder).items() if spec.task_dir or "/.agent/" in name}
        ref = f"{self._prefix}{spec.attempt_id}"
        assignment = Assignment(spec=spec, head=head, private=self._private)
        sandbox = self._context.config.sandbox
        message = SandboxedAssignment(needs_sandbox=sandbox, assignment=assignment) if sandbox.enabled else assignment
        commit = self._transport.send(f"{ref}/in", message, [spec.base, head], files)
        run = self._context.config.run
        submitted_ref = f"{ref}/submitted" if run.start_after == "submitted" else ""
        return WorkflowInput(f"{ref}/in", commit, f"{ref}/out", run.worker_timeout_seconds, submitted_ref)

    def _fetch_result(self, spec: AttemptSpec, commit: str) -> AttemptResult:
        """Only the commit that the workflow returned is opened, whatever a worker that was cut off pushes later."""
        log = self._context.layout.log(spec.task.id, spec.task.attempts)
        self._transport.fetch(f"{self._prefix}{spec.attempt_id}/out")
        message = self._transport.open(commit, {"task": self._task_dir(spec), "log": log})
        ledger.mark_home(self._task_dir(spec))
        result = AttemptResult.model_validate_json(message)
        if (failure := result.reply.failure) and "cut_off" not in failure.model_fields_set:
            failure.cut_off = True  # An older worker does not say, and only the other guess could repeat an effect.
        if result.head:
            self._repository.git("update-ref", "-m", "swamr", f"refs/heads/{spec.branch}", f"{commit}^")
        result.message = result.message.replace(THE_LOG, str(log))
        return result

    def _task_dir(self, spec: AttemptSpec) -> Path:
        return Path(spec.task_dir or self._context.layout.task_dir(spec.task.id))

    def _call(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def extend_spec(self, spec: AttemptSpec) -> None:
        self._alive.add(spec.attempt_id)

    def after_save(self, state: State, events: Sequence[Event], running: Sequence[Running]) -> None:
        if settled := self._alive - {each.spec.attempt_id for each in running}:
            self._alive -= settled
            self._sweep_due = min(self._sweep_due, time.monotonic() + _SWEEP_SECONDS)
        if time.monotonic() > self._sweep_due:
            self._sweep_due = float("inf")
            self._sweeper.submit(self._sweep)

    def close(self, summary: str, *, crashed: bool) -> None:
        if not crashed:  # Else attempts may still be under way, for the next run to re-attach to.
            self._sweeper.submit(self._sweep)
        self._sweeper.shutdown()

    def _sweep(self) -> None:
        try:
            refs = self._transport.refs(self._prefix)
            self._transport.delete([ref for ref in refs if ref.split("/")[-2] not in self._alive])
        except SwamrError as error:
            self._context.say(f"warning: the next run will remove swamr's refs from the remote: {error}")


def _goes_to_worker(spec: AttemptSpec) -> bool:
    return spec.executor != EXTERNAL_BRANCH or spec.task.recheck


def _served_as(spec: AttemptSpec) -> str:
    """Checking work again needs no agent, so any worker may do it."""
    return SHELL if spec.task.recheck else spec.executor


async def _exists(handle: Handle) -> bool:
    try:
        await handle.describe(rpc_timeout=RPC_TIMEOUT)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return False
    return True


def _append(log: Path, heartbeat: Heartbeat) -> None:
    """Keep our copy of the log as long as the worker's, so that `logs --follow` stays in step. Gaps are blank."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as file:
        if (new := heartbeat.size - file.tell()) > 0:
            file.write(heartbeat.tail.encode("latin-1")[-new:].rjust(new, b"\0"))


def _project_key(path: Path) -> str:
    """Projects may share a remote, and each deletes refs only under its own key."""
    if not path.exists():
        write_atomic(path, os.urandom(6).hex().encode())
    return path.read_text()
