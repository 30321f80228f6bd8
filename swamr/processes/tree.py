"""Knowing every process that a command started, so that all of them, and no others, can be killed.

A process group is not enough: agents start their tools in groups of their own. A process belongs to a tree if it
inherited the tree's mark in its environment, or its parent or its session leader is a member. Members are recorded by
id and start time, so an id that the system has given to another process is never signalled.
"""

import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

GRACE_SECONDS = 5.0
_CLOCK_SLACK = 2.0
_GONE = (psutil.Error, ProcessLookupError, PermissionError)


def started_at(process: psutil.Process, recorded: float) -> bool:
    """A start time shifts when the clock is corrected. No id comes round again within so short a time."""
    return abs(process.create_time() - recorded) <= _CLOCK_SLACK


class Tree:
    """Start the command in a new session with `mark` in its environment, then `add` it. Leaving the block kills it all.

    With `records`, the tree is also written down there, for `end_recorded` to use if this process is killed.
    """

    def __init__(self, records: Path | None = None, name: str | None = None) -> None:
        self._name = name or f"SWAMR_TREE_{os.urandom(8).hex().upper()}"
        self._record = records / self._name if records else None
        self._members: dict[int, float] = {}
        self._strangers: set[int] = set()
        self._ended = False

    @property
    def mark(self) -> dict[str, str]:
        return {self._name: "1"}

    def __enter__(self) -> Self:
        self._strangers = set(psutil.pids())
        if self._record:
            self._record.parent.mkdir(parents=True, exist_ok=True)
            self._record.touch()
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def add(self, pid: int) -> None:
        with suppress(*_GONE):
            self._members[pid] = psutil.Process(pid).create_time()
            if self._record:
                with self._record.open("a") as file:
                    file.write(json.dumps([pid, self._members[pid]]) + "\n")

    def survey(self) -> list[psutil.Process]:
        """Record and return the living members. Calling this now and then catches those that later hide."""
        pids = set(psutil.pids())
        self._strangers &= pids
        others = {}
        for pid in pids - self._strangers - {os.getpid()}:
            with suppress(*_GONE):
                process = psutil.Process(pid)
                if pid in self._members and not started_at(process, self._members[pid]):
                    del self._members[pid]
                if process.status() != psutil.STATUS_ZOMBIE:
                    others[pid] = process
        while joined := [pid for pid in others.keys() - self._members.keys() if self._belongs(others[pid], others)]:
            for pid in joined:
                self.add(pid)
                self._members.setdefault(pid, others[pid].create_time())
        return [process for pid, process in others.items() if pid in self._members]

    def _belongs(self, process: psutil.Process, living: dict[int, psutil.Process]) -> bool:
        with suppress(*_GONE):
            # The kernel reuses no id while a session has it, but a dead leader's id is only trusted by the process
            # that watched it die: after a crash, the id may have led a stranger's session since.
            leader = os.getsid(process.pid)
            in_session = leader in self._members and (leader in living or bool(self._strangers))
            return in_session or process.ppid() in self._members or self._name in process.environ()
        return False

    def end(self) -> int:
        """Ask every member to stop, kill those that outlast the grace period, and return how many there were."""
        if self._ended:
            return 0
        living = self.survey()
        count = len(living)
        _send(living, signal.SIGTERM)
        deadline, pause = time.monotonic() + GRACE_SECONDS, 0.001
        # These are not our children, so nothing tells us when they are gone. A sandbox's first process goes at once.
        while living and time.monotonic() < deadline + GRACE_SECONDS:
            time.sleep(pause)
            pause = min(2 * pause, 0.02)
            living = self.survey()
            if time.monotonic() > deadline:
                _send(living, signal.SIGKILL)
        if self._record:
            self._record.unlink(missing_ok=True)
        self._ended = True
        return count


def _send(processes: list[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(*_GONE):
            process.send_signal(number)


def end_recorded(records: Path) -> int:
    """Kill the processes of every tree written down in `records`, and return how many were still running."""
    count = 0
    for record in records.glob("SWAMR_TREE_*"):
        tree = Tree(records, record.name)
        whole_lines = record.read_text(errors="replace").split("\n")[:-1]
        tree._members = dict(json.loads(line) for line in whole_lines if line.startswith("[") and line.endswith("]"))
        count += tree.end()
    return count
