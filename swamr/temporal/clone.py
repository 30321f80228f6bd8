"""A worker's own repository: it receives a bundle, runs the attempt, and sends a bundle back."""

import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from swamr import processes
from swamr.agents.registry import Executor
from swamr.agents.steering import Steering
from swamr.attempt.model import AttemptHost, AttemptResult, Stage
from swamr.attempt.run import run_attempt
from swamr.config.run import Workspace as WorkspaceConfig
from swamr.errors import SwamrError
from swamr.layout import Layout
from swamr.temporal.bundle import THE_LOG, Assignment, GitTransport, SandboxedAssignment, files_in
from swamr.temporal.workflow import Heartbeat, WorkflowInput
from swamr.workspace import linked_worktrees
from swamr.workspace.git import Git, GitError
from swamr.workspace.pool import WorkspacePool
from swamr.workspace.repository import Repository
from swamr.workspace.source import Source
from swamr.workspace.workspace import Rules

_TAIL_BYTES = 8192


class RemoteAttempt:
    """One attempt in progress, as the thread that sends heartbeats sees it."""

    def __init__(self, workflow_input: WorkflowInput, records: Path) -> None:
        self.workflow_input = workflow_input
        self.control = processes.Control(records=records)
        self.stage: Stage = "queued"
        self.log: Path | None = None
        self.submitted = ""
        self.cut_off = False
        """Temporal has given the attempt up, so nobody will read its result."""

    def heartbeat(self) -> Heartbeat:
        try:
            with (self.log or Path(os.devnull)).open("rb") as file:
                start = file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
                tail = file.read(_TAIL_BYTES)
        except FileNotFoundError:
            start, tail = 0, b""
        return Heartbeat(self.stage, start + len(tail), tail.decode("latin-1"), self.submitted)


def check_workdir(workdir: Path) -> None:
    """A worker empties these folders there, which must not be someone else's."""
    if not (workdir / "clone" / ".git").exists():
        for name in ("attempts", "workspaces", "worktrees"):
            if (workdir / name).exists():
                raise SwamrError(f"a worker would empty {workdir / name}; give --workdir a folder of its own")


class Clone:
    """The caller holds the lock on `layout`, and gives each slot to one thread at a time."""

    def __init__(
        self,
        layout: Layout,
        lock_fd: int,
        remote: str,
        executors: dict[str, Executor],
        trust: bool,
        say: Callable[[str], None],
        sandbox: processes.Sandbox | None = None,
    ) -> None:
        self._sandbox = sandbox
        self.layout, self._executors, self._trust, self._say = layout, executors, trust, say
        folder = layout.dir / "clone"
        folder.mkdir(exist_ok=True)
        git = Git(folder, lock_fd)
        git("init", "--quiet")
        try:
            git("var", "GIT_COMMITTER_IDENT")
        except GitError:
            # Only work in progress has this name. What lands is committed by the coordinator.
            git("config", "user.name", "swamr worker")
            git("config", "user.email", "worker@swamr.invalid")
        self._repository = Repository(git, folder, folder / ".git", folder / ".git")
        self._transport = GitTransport(self._repository, remote)
        self._transport.check()
        self._source = Source(self._repository)

    def tidy(self) -> None:
        """Stop what a killed worker left running. Work that never went back stays on its branch in the clone."""
        if orphans := processes.end_recorded(self.layout.processes):
            self._say(f"Stopped {orphans} processes that an earlier worker left behind.")
        self._repository.clear_stale_locks()
        rules = Rules(WorkspaceConfig())
        branches = linked_worktrees.salvage_and_remove(self._source, self.layout.dir / "worktrees", rules)
        for branch in branches + self._workspaces(rules).salvage():
            self._say(f"Kept half-done work on {branch} in {self._repository.root}.")
        shutil.rmtree(self.layout.dir / "attempts", ignore_errors=True)

    def run_attempt(self, remote_attempt: RemoteAttempt, slot: int) -> str:
        """Return the commit of the bundle that was sent back."""
        workflow_input, repository = remote_attempt.workflow_input, self._repository
        layout = Layout(self.layout.dir / "attempts" / os.urandom(8).hex())
        task_dir = layout.dir / "task"
        try:
            self._fetch(workflow_input, slot)
            message = self._transport.open(workflow_input.inbound_commit, {"task": task_dir})
            assignment, sandbox = self._read(message)
            # The branch is the attempt's own, since one that was cut off may still be running here.
            branch = f"{assignment.spec.branch}-{layout.dir.name[:8]}"
            spec = assignment.spec.model_copy(update={"slot": slot, "branch": branch, "task_dir": str(task_dir)})
            came = {name: _stamp(path) for name, path in files_in(task_dir).items()}
            if assignment.head:
                repository.git("update-ref", f"refs/heads/{branch}", assignment.head)
            remote_attempt.log = layout.log(spec.task.id, spec.task.attempts)
            self._say(f"{spec.task.id} started ({spec.executor}, attempt {spec.task.attempts}, slot {slot})")
            rules = Rules(spec.workspace, tuple(assignment.private), spec.subfolder)
            host = AttemptHost(
                layout,
                repository.root,
                self._executors,
                self._trust,
                repository,
                self._workspaces(rules),
                sandbox,
            )
            with ThreadPoolExecutor(1) as beside_qa:

                def on_stage(stage: Stage) -> None:
                    remote_attempt.stage = stage
                    if stage == "checking" and workflow_input.submitted_ref:
                        beside_qa.submit(self._submit, remote_attempt, branch)

                result = run_attempt(spec, host, remote_attempt.control, on_stage, Steering(spec.task.answers))
            if remote_attempt.cut_off:
                raise SwamrError(f"{spec.task.id} was cut off; its work stays on {branch} in {repository.root}")
            files = {name: path for name, path in files_in(task_dir).items() if came.get(name) != _stamp(path)}
            commit = self._send_back(workflow_input, result, branch, files, remote_attempt.log)
            self._say(f"{spec.task.id} {result.kind}")
            return commit
        finally:
            shutil.rmtree(layout.dir, ignore_errors=True)

    def _read(self, message: bytes) -> tuple[Assignment, processes.Sandbox | None]:
        """The sandbox is this worker's own. A coordinator can insist on it and tighten it, but never loosen it."""
        order: Assignment | SandboxedAssignment = TypeAdapter(Assignment | SandboxedAssignment).validate_json(message)
        if isinstance(order, Assignment):
            return order, self._sandbox
        if not self._sandbox:
            raise SwamrError(
                "the run asks for a sandbox, and this worker has none; set [sandbox] enabled = true in its --config"
            )
        own, asked = self._sandbox.config, order.needs_sandbox
        stricter = {"network": own.network and asked.network, "hidden": [*own.hidden, *asked.hidden]}
        return order.assignment, replace(self._sandbox, config=own.model_copy(update=stricter))

    def _submit(self, remote_attempt: RemoteAttempt, branch: str) -> None:
        try:
            head = self._repository.resolve(f"refs/heads/{branch}")
            self._transport.share(head, remote_attempt.workflow_input.submitted_ref)
            remote_attempt.submitted = head
        except SwamrError as error:
            self._say(f"warning: later tasks must wait for the QA of {branch}, which could not be pushed: {error}")

    def _fetch(self, workflow_input: WorkflowInput, slot: int) -> None:
        try:
            self._transport.fetch(workflow_input.inbound_ref, keep_as=f"refs/swamr/slot-{slot}")
        except GitError as error:
            raise SwamrError(f"check that worker and coordinator have the same --remote. {error}") from error

    def _workspaces(self, rules: Rules) -> WorkspacePool:
        """They stay from attempt to attempt, and from one start of the worker to the next."""
        return WorkspacePool(self._source, self.layout.dir / "workspaces", rules)

    def _send_back(
        self, workflow_input: WorkflowInput, result: AttemptResult, branch: str, files: dict[str, Path], log: Path
    ) -> str:
        result.head = result.head or self._repository.tip(branch)
        result.message = result.message.replace(str(log), THE_LOG)
        commit = self._transport.send(
            workflow_input.outbound_ref, result, [result.head], files | ({"log": log} if log.exists() else {})
        )
        self._repository.git("update-ref", "-d", f"refs/heads/{branch}")
        return commit


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size
