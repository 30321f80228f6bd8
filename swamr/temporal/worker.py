"""A worker: it polls one task queue for each of its executors, and heartbeats while an attempt runs in a thread."""

import asyncio
import logging
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

from pydantic import ValidationError
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from swamr.agents.registry import warnings
from swamr.config import Config, load_toml
from swamr.errors import ConflictError, SwamrError
from swamr.layout import Layout
from swamr.processes import Sandbox, probe
from swamr.runner.lock import is_running, sole_runner
from swamr.temporal import service
from swamr.temporal.clone import Clone, RemoteAttempt, check_workdir
from swamr.temporal.executors import served_executors, slots_by_queue
from swamr.temporal.workflow import ACTIVITY, AttemptWorkflow, WorkflowInput, queue_of

_HEARTBEAT = timedelta(seconds=1)


def work(
    *, address: str, remote: str, config_file: Path, workdir: Path, slots: int, trust: bool, say: Callable[[str], None]
) -> None:
    """Serve until SIGTERM or Ctrl-C. The first lets running attempts finish; Ctrl-C, or a second, interrupts them."""
    config_file = config_file.resolve()
    config = load_toml(config_file, Config)
    executors = served_executors(config, Layout(config_file.parent / "swamr"))
    for name, executor in executors.items():
        if missing := executor.missing():
            raise SwamrError(f"{config_file}: {missing}, or take {name} out of this worker's config")
    for warning in warnings(executors):
        say(f"warning: {warning}")
    # The SDK logs a stack trace for each failed activity. The coordinator gets the cause, and so does `say`.
    logging.getLogger("temporalio").addHandler(logging.NullHandler())
    layout = Layout(workdir.resolve())
    check_workdir(layout.dir)
    if is_running(layout, patient=True):
        raise ConflictError(f"another worker has {layout.dir}; give each its own --workdir, or one more --slots")
    with sole_runner(layout, say) as lock_fd:
        sandbox = Sandbox.of(config.sandbox, layout, config_file, root=config_file.parent)
        for warning in probe(sandbox) if sandbox else config.sandbox.warnings():
            say(f"warning: {warning}")
        clone = Clone(layout, lock_fd, remote, executors, trust, say, sandbox)
        clone.tidy()
        try:
            asyncio.run(_Slots(clone, slots, say).serve(address, slots_by_queue(executors, slots)))
        finally:
            clone.tidy()


class _Slots:
    def __init__(self, clone: Clone, count: int, say: Callable[[str], None]) -> None:
        self._clone, self._count, self._say = clone, count, say
        self._threads = ThreadPoolExecutor(count)
        self._free: asyncio.LifoQueue[int] = asyncio.LifoQueue()
        for slot in range(count, 0, -1):
            self._free.put_nowait(slot)
        self._attempts: set[RemoteAttempt] = set()
        self._leaving = asyncio.Event()
        self._interrupted = False

    async def serve(self, address: str, queues: dict[str, int]) -> None:
        client = await service.connect(address)
        workers = [
            Worker(
                client,
                task_queue=queue_of(name),
                workflows=[AttemptWorkflow],
                activities=[self.attempt],
                max_concurrent_activities=limit,
                # With no cache, no workflow waits for the worker that last saw it, which may be dead.
                max_cached_workflows=0,
                disable_eager_activity_execution=True,
                max_heartbeat_throttle_interval=_HEARTBEAT,
                graceful_shutdown_timeout=timedelta(days=30),
                build_id="swamr",
            )
            for name, limit in queues.items()
        ]
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Under nohup, carry on.
                loop.add_signal_handler(number, self._leave, number)
        self._say(f"Serving {', '.join(queues)} for {address}, namespace {client.namespace}, with {self._count} slots.")
        polling = [asyncio.create_task(worker.run()) for worker in workers]
        await asyncio.wait([*polling, asyncio.create_task(self._leaving.wait())], return_when=asyncio.FIRST_COMPLETED)
        await asyncio.gather(*(worker.shutdown() for worker in workers))
        try:
            await asyncio.gather(*polling)
        except RuntimeError as error:
            raise SwamrError(f"Temporal at {address} refused this worker: {error.__cause__ or error}") from error

    def _leave(self, number: int) -> None:
        if number != signal.SIGTERM or self._leaving.is_set():
            self._interrupted = True
            for remote_attempt in self._attempts:
                remote_attempt.control.cancel.set()
        elif self._attempts:
            self._say(f"Finishing {len(self._attempts)} attempts; Ctrl-C or another SIGTERM interrupts them.")
        self._leaving.set()

    @activity.defn(name=ACTIVITY)
    async def attempt(self, workflow_input: WorkflowInput) -> str:
        remote_attempt = RemoteAttempt(workflow_input, self._clone.layout.processes)
        self._attempts.add(remote_attempt)
        if self._interrupted:
            remote_attempt.control.cancel.set()
        work = asyncio.create_task(self._in_a_slot(remote_attempt))
        try:
            while not work.done():
                activity.heartbeat(remote_attempt.heartbeat())
                try:
                    await asyncio.wait([work], timeout=_HEARTBEAT.total_seconds())
                except asyncio.CancelledError:
                    # The attempt ends its processes and commits its work, which is sent back if anyone still wants it.
                    details = activity.cancellation_details()
                    remote_attempt.cut_off = bool(details and (details.not_found or details.timed_out))
                    remote_attempt.control.cancel.set()
            return work.result()
        except (SwamrError, OSError, ValidationError) as error:
            self._say(f"warning: {error}")
            raise ApplicationError(str(error)[:2000], non_retryable=True) from error
        finally:
            self._attempts.discard(remote_attempt)

    async def _in_a_slot(self, remote_attempt: RemoteAttempt) -> str:
        """The queues share the slots, so an attempt that one of them took may have to wait here."""
        slot = await self._free.get()
        try:
            return await asyncio.wrap_future(self._threads.submit(self._clone.run_attempt, remote_attempt, slot))
        finally:
            self._free.put_nowait(slot)
