"""What every run does for the drop folder: it finishes the items already taken, and keeps their folders in sync."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from swamr.agents.registry import Executor
from swamr.attempt.model import AttemptSpec
from swamr.files import safe_name, write_atomic
from swamr.inbox import archiving, items, ledger
from swamr.inbox.folder_state import FolderState, folder_state
from swamr.inbox.folders import FOLDER_NAMES, RESERVED, Folders, is_folder, names_in
from swamr.pipeline import archive
from swamr.pipeline.events import Event
from swamr.pipeline.state import FINISHED, NEEDS_PERSON, Phase, State, Task
from swamr.pipeline.transaction import Transaction
from swamr.runner.context import Context
from swamr.runner.hooks import RunHook, Running

INVENTORY = "swamr-inventory"

_PHASE = Phase(id="inbox", name="Inbox")
_ABOUT_TO_START = ("pending", "failed")


class FolderSync(RunHook):
    def __init__(self, context: Context, *, has_agent: bool) -> None:
        self._context = context
        self.folders = Folders.of(context.layout, context.config)
        self.private = self.folders.all
        self.has_agent = has_agent
        self._recovered = False
        self._shown: dict[str, tuple[str, int]] = {}
        """The status and the attempt that each task's folder was last made to show."""
        self._warned: set[str] = set()

    def before_dispatch(self, transaction: Transaction) -> None:
        if not self._recovered:
            self._recover(transaction)
            self._recovered = True
        tasks = dropped(transaction.state)
        for task in tasks:
            if task.status in _ABOUT_TO_START:
                self._check_item(transaction, task)
            elif task.blocked_on == "setup":
                self._keep_from_resuming(transaction, task)
        finished = [task for task in tasks if task.status in FINISHED and self._is_shown(task)]
        for task in archiving.archive_finished(transaction, finished, self._context.layout, self.folders):
            self._shown.pop(task.id, None)

    def extend_spec(self, spec: AttemptSpec) -> None:
        if spec.task.origin != "drop":
            return
        self._show(spec.task)
        folder = self.folders.locate(spec.task.id) or self.folders.root / "running" / safe_name(spec.task.id)
        _describe_item(spec, folder, folder)

    def after_save(self, state: State, events: Sequence[Event], running: Sequence[Running]) -> None:
        # An attempt that is being stopped keeps its folder until it has ended.
        busy = {each.spec.task.id for each in running}
        changed = {event.task for event in events}
        for task in dropped(state):
            if task.id not in busy and (task.id in changed or not self._is_shown(task)):
                self._show(task)

    def admit(self, transaction: Transaction, task_id: str, name: str) -> Task:
        """Record an item that has been taken. One that is named for its task has been moved back, for a retry."""
        task = transaction.state.tasks.get(task_id)
        if not task:
            earlier = archive.find(self._context.layout, task_id) if name == task_id else None
            task = earlier or Task(id=task_id, description=items.readable(name), status="pending", origin="drop")
            task = task.model_copy(update={"depends_on": [], "inferred": [], "inferred_from": {}})
            transaction.add(task, _PHASE)
        if name == task_id and task.status in FINISHED:
            transaction.reopen(task, "it was moved back into the inbox")
        elif name == task_id and task.status in NEEDS_PERSON:
            transaction.retry(task, "it was moved back into the inbox")
        self._shown.pop(task_id, None)
        if task.status in _ABOUT_TO_START:
            self._check_item(transaction, task)
        return task

    def _recover(self, transaction: Transaction) -> None:
        self.folders.make()
        finished = [task for task in dropped(transaction.state) if task.status in FINISHED]
        for task_id in sorted(names_in(self.folders.taking)):
            if names := names_in(wrapper := self.folders.taking / task_id):
                self.admit(transaction, task_id, names[0])
            elif is_folder(wrapper):
                wrapper.rmdir()
        # Now, and not after the pass, since only then may they be archived, and this pass may be the only one.
        for task in finished:
            if task.status in FINISHED:
                self._show(task)
        # These are from a state that was replaced, or from another program. They may have had their effects.
        for place in ("running", "needs_revision"):
            for name in names_in(self.folders.root / place):
                if name not in transaction.state.tasks and name == safe_name(name) and self.folders.locate(name):
                    transaction.add(task := Task(id=name, description=name, status="pending", origin="drop"), _PHASE)
                    reason = f"its folder was in {place}/, but state.json had no record of it; see what was done"
                    transaction.block(task, "question", reason)

    def _check_item(self, transaction: Transaction, task: Task) -> None:
        """Hold back a task that must not start."""
        folder = self.folders.locate(task.id)
        if not folder:
            transaction.block(
                task, "question", f"its folder is gone; move it into {self.folders.inbox}, or skip the task"
            )
            return
        if reason := ledger.needs_review_reason(task, folder):
            transaction.block_for_review(task, reason)
            return
        if not self._is_already_checked(folder) and (problem := items.make_safe(folder, has_run=bool(task.attempts))):
            transaction.skip(task, feedback=f"The item is unusable: {problem}.")
        elif task.executor in (None, INVENTORY):
            transaction.assign_executor(task, None if self.has_agent else INVENTORY)
        ledger.mark_home(folder)

    def _keep_from_resuming(self, transaction: Transaction, task: Task) -> None:
        """The next run would retry a provider's failure unasked, which it must not do after outside effects."""
        if (folder := self.folders.locate(task.id)) and (reason := ledger.needs_review_reason(task, folder)):
            transaction.block_for_review(task, reason)

    def _is_already_checked(self, folder: Path) -> bool:
        """Whether the folder is where users do not add files, so that it need not be checked again."""
        return folder.parent in (self.folders.root / "running", self.folders.root / "needs_revision")

    def _is_shown(self, task: Task) -> bool:
        return self._shown.get(task.id) == (task.status, task.attempts)

    def _show(self, task: Task) -> None:
        """What cannot be fixed now is tried again in each pass, and is no reason to stop the other tasks."""
        try:
            if folder := self.folders.locate(task.id):
                self._update_folder(task, folder, folder_state(task, self._context.config))
        except OSError as error:
            if task.id not in self._warned:
                self._warned.add(task.id)
                self._context.say(f"warning: the folder of {task.id} cannot be brought up to date: {error}")
        else:
            self._shown[task.id] = task.status, task.attempts
            self._warned.discard(task.id)

    def _update_folder(self, task: Task, folder: Path, wanted: FolderState) -> None:
        """The files come before the move, so that whoever sees a folder arrive finds it complete."""
        if task.attempts:
            agent_dir = folder / RESERVED
            for name in ("outputs", "effects", "scratch", "logs"):
                (agent_dir / name).mkdir(parents=True, exist_ok=True)
            identity = {"task_id": task.id, "original_name": task.description}
            _write(agent_dir / "identity.json", json.dumps(identity, indent=2) + "\n")
            _write(agent_dir / "integration.json", wanted.integration)
            if wanted.revision_request:
                _write(agent_dir / "revision_request.md", wanted.revision_request)
            question = agent_dir / "needs_human.md"
            if wanted.place == "done" or (wanted.place == "needs_human" and not question.exists()):
                _write(question, wanted.reason)
        for place in FOLDER_NAMES:
            _write(self.folders.reason(task.id, place), wanted.reason if place == wanted.place else None)
        self.folders.move(task.id, folder, wanted.place)


def preview_spec(context: Context, spec: AttemptSpec) -> None:
    """As `FolderSync.extend_spec`, but the item's folder stays where it is."""
    if spec.task.origin == "drop":
        folders = Folders.of(context.layout, context.config)
        running = folders.root / "running" / safe_name(spec.task.id)
        _describe_item(spec, folders.locate(spec.task.id) or running, running)


def _describe_item(spec: AttemptSpec, folder: Path, while_running: Path) -> None:
    spec.template, spec.task_dir = "prompts/drop.md", str(while_running)
    spec.notes += ledger.reminder(folder)


def is_in_use(context: Context) -> bool:
    """Whether the project has a drop folder or has had one."""
    return Folders.of(context.layout, context.config).taking.is_dir() or bool(dropped(context.pipeline.state()))


def inventory_executor() -> dict[str, Executor]:
    """The executor for a project with no agent. Only dropped items are given to it."""
    command = [sys.executable, "-I", str(Path(__file__).with_name("inventory.py"))]
    return {INVENTORY: Executor(name=INVENTORY, command=command, routed=False)}


def dropped(state: State) -> list[Task]:
    return [task for task in state.tasks.values() if task.origin == "drop"]


def _write(path: Path, text: str | None) -> None:
    """Make a file hold the text, or with None not exist."""
    if text is None:
        path.unlink(missing_ok=True)
    elif not path.is_file() or path.read_bytes() != text.encode():
        path.parent.mkdir(exist_ok=True)
        write_atomic(path, text.encode())
