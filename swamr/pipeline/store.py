"""state.json on the disk: lock, read, change, write.

A write goes in this order, and a kill between any two steps leaves a state that opens:

1. The new state and its copy are written under scratch names, and the events are appended. A full disk stops it here.
2. state.json is replaced. This is the moment at which the change happens.
3. The copy in `.local/` is replaced. A state that is ahead of its copy is normal; one that is behind is stale.

Readers take no lock. A file that equals the copy is swamr's own, and is spared the checks that a person's edit gets.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from swamr.config import Config
from swamr.errors import SwamrError
from swamr.files import MIB, digest, locked, staged, write_atomic
from swamr.layout import Layout
from swamr.pipeline import events
from swamr.pipeline.derived import derive
from swamr.pipeline.state import State
from swamr.pipeline.transaction import Transaction
from swamr.pipeline.validation import MAX_BYTES, NewerStateError, load_checked, refuse_newer


def utc_now() -> datetime:
    return datetime.now(UTC)


class Store:
    def __init__(self, layout: Layout, clock: Callable[[], datetime] = utc_now) -> None:
        self.layout = layout
        self.clock = clock
        self._copy = layout.local / "last-good-state.json"
        self._adopted = layout.local / "adopted"
        # Parsing is most of the cost of a step, so the last result is kept with its bytes. Writers change theirs in
        # place, which is why readers have another.
        self._for_readers: tuple[bytes, State] | None = None
        self._for_writers: tuple[bytes, State] | None = None

    def exists(self) -> bool:
        return self.layout.state.exists() or self._copy.exists()

    def read(self) -> State:
        """The state as it stands. Callers share the result, and must not change it."""
        data, cached = self._bytes(), self._for_readers
        if not cached or cached[0] != data:
            cached = self._for_readers = (data, self._parse(data))
        return cached[1]

    @contextmanager
    def edit(self, config: Config, actor: str | None = None) -> Iterator[Transaction]:
        """Change the state under the lock. If the block raises, or changes nothing, nothing is written."""
        if not self.layout.state.exists():
            raise self._missing()
        if not self.layout.local.exists():
            self.read()  # Some other program's state.json must not gain a `.local/`.
        with self._lock():
            data, cached, self._for_writers = self._bytes(), self._for_writers, None
            state = cached[1] if cached and cached[0] == data else self._parse(data)
            if warning := self._stale_warning(state, data):
                raise SwamrError(warning)
            transaction = Transaction(state, self.clock(), config, actor)
            yield transaction
            if transaction.dirty:
                if not state.revision:
                    self._back_up(self._copy)
                    write_atomic(self._adopted, digest(data).encode())
                data = self._write(transaction)
            self._for_writers = (data, state)

    @contextmanager
    def create(self, config: Config, *, replace: bool) -> Iterator[tuple[Transaction, Path | None]]:
        """Start from a state with no tasks. What is replaced is kept as a backup, whose path is yielded too."""
        with self._lock():
            if self.exists() and not replace:
                raise SwamrError(f"{self.layout.state} appeared meanwhile; repeat the command")
            if self.layout.state.exists():
                refuse_newer(self.layout.state)
            transaction = Transaction(State(tasks={}), self.clock(), config)
            yield transaction, self._back_up(self.layout.state if self.layout.state.exists() else self._copy)
            self._write(transaction)

    def recover(self, config: Config, *, accept: bool) -> str:
        """Restore the copy, or accept the file as it is. The other version is kept as a backup."""
        if not self.exists():
            raise self._missing()
        with self._lock():
            try:
                state = load_checked(self.layout.state)
                if not self._stale_warning(state, self._bytes()):
                    return f"Nothing to recover: {self.layout.state} is sound and up to date."
            except SwamrError as error:
                if accept or isinstance(error, NewerStateError):
                    raise
            if not accept:
                if not self._copy.exists():
                    raise SwamrError(f"there is no copy of {self.layout.state} here; fix it, or restore it from git")
                state = load_checked(self._copy)
            backup = self._back_up(self._copy if accept else self.layout.state)
            done = f"{'Accepted' if accept else 'Restored'} revision {state.revision}"
            transaction = Transaction(state, self.clock(), config)
            transaction.log("recover", note=done)
            self._write(transaction)
            return f"{done}." + (f" The other is kept as {backup}." if backup else "")

    def stale_warning(self) -> str | None:
        """The message that a writer would stop with, for readers to pass on as a warning."""
        # The copy is read first: a write in between can then only put the state ahead of it.
        kept = _revision(self._copy)
        return self._stale_warning(self.read(), self._bytes()) if self.read().revision < kept else None

    def events(self, offset: int) -> Iterator[events.Event]:
        return events.read(self.layout.events, offset, max(_revision(self.layout.state), _revision(self._copy)))

    def _stale_warning(self, state: State, data: bytes) -> str | None:
        kept = _revision(self._copy)
        # A file with no revision was written by hand. It is old only if it is the very one that swamr started from.
        by_hand = "revision" not in state.model_fields_set
        if state.revision >= kept or (by_hand and _read(self._adopted) != digest(data).encode()):
            return None
        return (
            f"{self.layout.state} went back from revision {kept} to {state.revision}, as after git stash, reset or a "
            "change of branch; `swamr recover` restores the newer one, and `swamr recover --accept` keeps this one"
        )

    @contextmanager
    def _lock(self) -> Iterator[None]:
        self.layout.make_local()
        with locked(self.layout.local / "state.lock"):
            yield

    def _missing(self) -> SwamrError:
        restore = "`swamr recover` restores it, and `swamr init PLAN --force` starts over"
        fix = restore if self._copy.exists() else "run `swamr init PLAN` first"
        return SwamrError(f"{self.layout.state} does not exist; {fix}")

    def _bytes(self) -> bytes:
        if not self.layout.state.exists():
            raise self._missing()
        return _read(self.layout.state)

    def _parse(self, data: bytes) -> State:
        if data == _read(self._copy):
            with suppress(ValidationError):
                return State.model_validate_json(data)
        state = load_checked(self.layout.state)
        derive(state, self.clock())
        return state

    def _write(self, transaction: Transaction) -> bytes:
        state, local = transaction.state, self.layout.local
        state.revision = max(state.revision, _revision(self.layout.state), _revision(self._copy)) + 1
        state.project.started_at = state.project.started_at or transaction.now.replace(microsecond=0)
        derive(state, transaction.now)
        try:
            data = State.__pydantic_serializer__.to_json(state, indent=2) + b"\n"
        except PydanticSerializationError as error:
            raise SwamrError(
                "some of the text given is not valid Unicode, so nothing was changed; retype it"
            ) from error
        if len(data) > MAX_BYTES:
            raise SwamrError(f"state.json would pass its limit of {MAX_BYTES // MIB} MiB; split the plan")
        try:
            with (
                staged(self._copy, data, scratch=local / "copy.tmp"),
                staged(self.layout.state, data, scratch=local / "state.tmp"),
            ):
                events.append(self.layout.events, transaction.events, state.revision)
        except OSError as error:
            # Still an OSError, so that callers can tell the machine's fault from bad input.
            if _revision(self.layout.state) == state.revision:
                raise
            raise OSError(error.errno, f"{error.strerror}, so nothing was changed", self.layout.state) from error
        return data

    def _back_up(self, path: Path) -> Path | None:
        if not path.exists():
            return None
        data = path.read_bytes()
        backup = self.layout.local / "backups" / f"state-{self.clock():%Y%m%dT%H%M%SZ}-{digest(data)}.json"
        backup.parent.mkdir(exist_ok=True)
        write_atomic(backup, data)
        return backup


def _read(path: Path, limit: int = MAX_BYTES) -> bytes:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return file.read(min(os.fstat(file.fileno()).st_size, limit + 1))
    return b""


def _revision(path: Path) -> int:
    """The revision of a file that swamr wrote, where it is the second key; otherwise 0."""
    found = re.search(rb'"revision": (\d{1,18})', _read(path, 100))
    return int(found[1]) if found else 0
