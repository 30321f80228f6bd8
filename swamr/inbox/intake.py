"""The daemon's own part: taking items from the inbox, oldest first, and no faster than there are slots for them."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from swamr.errors import listed
from swamr.inbox import items
from swamr.inbox.folder_sync import FolderSync, dropped
from swamr.inbox.folders import REASON, is_folder, names_in
from swamr.pipeline import archive
from swamr.pipeline.state import HELD, UNDER_WAY, Task
from swamr.pipeline.transaction import Transaction
from swamr.runner.context import Context
from swamr.runner.hooks import RunHook
from swamr.runner.stop import Stop

_NEEDS_SLOT = HELD | {"pending", "failed"}


class Intake(RunHook):
    def __init__(self, context: Context, stop: Stop, folder_sync: FolderSync, settle_seconds: float) -> None:
        self._context, self._stop, self._folder_sync = context, stop, folder_sync
        self._folders, self._settle = folder_sync.folders, settle_seconds
        self.watched = [self._folders.inbox]
        self.expects_work = True
        self._queue: list[str] = []
        """What is left of the last listing, newest first, so that a long queue is not listed again for each item."""
        self._unsettled: dict[str, float] = {}
        """When each item that was still changing is worth another look, on the monotonic clock."""
        self._refused: set[str] = set()
        if not folder_sync.has_agent:
            context.say("No agent is configured, so each item only gets an inventory; pass --executor, or set [agent].")
        if context.in_place:
            context.say(f"warning: with no git repository, items are worked on one at a time, in {context.root}")

    def before_dispatch(self, transaction: Transaction) -> None:
        self.expects_work, self.wake_at = False, None
        state = transaction.state
        room = self._context.slots - sum(t.status in _NEEDS_SLOT and not state.unmet(t) for t in dropped(state))
        if room <= 0 or self._stop.reason:
            return
        for name in self._candidates():
            if self._has_settled(name) and (task := self._take(transaction, name)) and task.status in _NEEDS_SLOT:
                room -= 1
                if not room:
                    return
        if self._unsettled:
            self.wake_at = transaction.now + timedelta(
                seconds=max(0.01, min(self._unsettled.values()) - time.monotonic())
            )

    def close(self, summary: str, *, crashed: bool) -> None:
        if self._unsettled and not (self._stop.reason or crashed):
            self._context.say(
                f"Left in the inbox, as changed within the last {self._settle:g} s: "
                f"{listed(map(items.readable, self._unsettled))}. --ignore-settle takes them at once."
            )

    def _candidates(self) -> Iterator[str]:
        while self._queue:
            yield self._queue.pop()
        self._queue = self._listing()
        while self._queue:
            yield self._queue.pop()

    def _listing(self) -> list[str]:
        if not self._folders.inbox.is_dir():
            self._folders.make()
        names, arrived = set(names_in(self._folders.inbox)), {}
        for name in names:
            if not items.left_alone(name, self._context.config.inbox.ignore_name_suffixes, names):
                with suppress(FileNotFoundError):
                    arrived[name] = (self._folders.inbox / name).lstat().st_ctime_ns
        self._unsettled = {name: due for name, due in self._unsettled.items() if name in arrived}
        self._refused &= names
        return sorted(arrived, key=lambda name: (arrived[name], name), reverse=True)

    def _has_settled(self, name: str) -> bool:
        if not self._settle:
            return True
        if self._unsettled.get(name, 0) > time.monotonic():
            return False
        # The time is asked of the file system, since a file server's clock need not agree with ours.
        self._folders.taking.mkdir(exist_ok=True)
        os.utime(self._folders.taking)
        now = self._folders.taking.stat().st_ctime
        if changed := items.change_since(self._folders.inbox / name, now - self._settle, now):
            self._unsettled[name] = time.monotonic() + min(changed - now, 0) + self._settle
            return False
        self._unsettled.pop(name, None)
        return True

    def _take(self, transaction: Transaction, name: str) -> Task | None:
        returning = self._returning(transaction, name)
        if returning and returning.status in UNDER_WAY:
            return None
        task_id = name if returning else self._free_id(transaction, name)
        try:
            self._folders.take(name, task_id)
        except FileNotFoundError:
            return None
        except OSError as error:
            if name not in self._refused:
                self._refused.add(name)
                self._context.say(
                    f"warning: {items.readable(name)} stays in the inbox: {error.strerror}; swamr must be allowed to "
                    f"write to it, and all of {self._folders.root} must be on one file system"
                )
            return None
        if returning:
            self._take_reason_too(task_id)
        return self._folder_sync.admit(transaction, task_id, name)

    def _returning(self, transaction: Transaction, name: str) -> Task | None:
        """The task whose folder this is. A copy of a folder that is still in its place is a new item."""
        if not is_folder(self._folders.inbox / name):
            return None
        task = transaction.state.tasks.get(name) or archive.find(self._context.layout, name)
        return task if task and task.origin == "drop" and not self._folders.locate(name) else None

    def _take_reason_too(self, task_id: str) -> None:
        """`mv failed/* inbox/` brings it along."""
        with suppress(OSError):
            reason = self._folders.inbox / f"{task_id}{REASON}"
            reason.rename(self._folders.taking / task_id / task_id / reason.name)

    def _free_id(self, transaction: Transaction, name: str) -> str:
        while (task_id := items.new_id(name, transaction.now)) in transaction.state.tasks or self._folders.locate(
            task_id
        ):
            pass
        return task_id
