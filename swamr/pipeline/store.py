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
from swamr.errors import SwamrError, did_you_mean, listed
from swamr.files import MIB, digest, locked, staged, write_atomic
from swamr.layout import DEFAULT_PLAN, PLANS, Layout
from swamr.pipeline import events
from swamr.pipeline.derived import derive
from swamr.pipeline.state import State
from swamr.pipeline.transaction import Transaction
from swamr.pipeline.validation import MAX_BYTES, load_checked, refuse_newer


def utc_now() -> datetime:
    return datetime.now(UTC)


class Store:
    def __init__(self, layout: Layout, clock: Callable[[], datetime] = utc_now) -> None:
        self.layout = layout
        self.clock = clock
        self.last_good = layout.last_good
        self._adopted = layout.local / "adopted"
        # Parsing is most of the cost of a step, so the last result is kept with its bytes. Writers change theirs in
        # place, which is why readers have another.
        self._for_readers: tuple[bytes, State] | None = None
        self._for_writers: tuple[bytes, State] | None = None

    def exists(self) -> bool:
        return self.layout.state.exists() or self.last_good.exists()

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
                    self._back_up(self.last_good)
                    write_atomic(self._adopted, digest(data).encode())
                data = self._write(transaction)
            self._for_writers = (data, state)

    @contextmanager
    def edit_in_memory(self, config: Config) -> Iterator[Transaction]:
        """As `edit`, where nothing can be written. Only this store's readers see the change, until the file changes."""
        data = self._bytes()
        transaction = Transaction(self._parse(data), self.clock(), config)
        yield transaction
        derive(transaction.state, transaction.now)
        self._for_readers = (data, transaction.state)

    @contextmanager
    def create(self, config: Config, *, replace: bool) -> Iterator[tuple[Transaction, Path | None]]:
        """Start from a state with no tasks. What is replaced is kept as a backup, whose path is yielded too."""
        with self._lock():
            if self.exists() and not replace:
                raise SwamrError(f"{self.layout.state} appeared meanwhile; repeat the command")
            if self.layout.state.exists():
                refuse_newer(self.layout.state)
            # Starting over is another plan, even from the same text, so that what has landed is done again.
            state = State(tasks={}, plan_id=os.urandom(6).hex() if replace else "")
            transaction = Transaction(state, self.clock(), config)
            yield transaction, self._back_up(self.layout.state if self.layout.state.exists() else self.last_good)
            self._write(transaction)

    @contextmanager
    def succeed(self, config: Config) -> Iterator[tuple[Transaction, Layout]]:
        """As `create`, after a finished plan. Once the block has ended, that is archived in the place yielded."""
        from swamr.pipeline import plans

        with self._lock():
            old = self.read()
            if warning := self.stale_warning():
                raise SwamrError(warning)
            if old.project.status != "completed":
                raise SwamrError(f"{self.layout.state} changed meanwhile; repeat the command")
            kept = plans.place_in_archive(self.layout, old)
            transaction = Transaction(State(tasks={}, previous=kept.name), self.clock(), config)
            transaction.log("archive", note=f"{old.project.name} is kept as {kept.name}")
            yield transaction, kept
            plans.archive(self.layout, old, self.events(0), kept)
            self._write(transaction)

    @contextmanager
    def replacing(self, config: Config) -> Iterator[Callable[[State, str, Path], Path | None]]:
        """Hold the lock, for `recover`. What is yielded writes a state with a note, and backs up the file named."""

        def replace(state: State, note: str, discarded: Path) -> Path | None:
            backup, transaction = self._back_up(discarded), Transaction(state, self.clock(), config)
            transaction.log("recover", note=note)
            self._write(transaction)
            return backup

        if not self.exists():
            raise self._missing()
        with self._lock():
            yield replace

    def stale_warning(self) -> str | None:
        """The message that a writer would stop with, for readers to pass on as a warning."""
        # The copy is read first: a write in between can then only put the state ahead of it.
        kept = _revision(self.last_good)
        return self._stale_warning(self.read(), self._bytes()) if self.read().revision < kept else None

    def events(self, offset: int) -> Iterator[events.Event]:
        return events.read(self.layout.events, offset, max(_revision(self.layout.state), _revision(self.last_good)))

    def _stale_warning(self, state: State, data: bytes) -> str | None:
        kept = _revision(self.last_good)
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
        if (layout := self.layout).is_archived:
            raise SwamrError(
                f"the plan {layout.name} is archived, and can only be read; to work on it again, "
                f"move {layout.dir} into {layout.home / PLANS}"
            )
        self.layout.make_local()
        with locked(self.layout.local / "state.lock"):
            yield

    def _missing(self) -> SwamrError:
        name, others = self.layout.name, [plan.name or DEFAULT_PLAN for plan in self.layout.plans()]
        if (name or others) and not self.last_good.exists():
            choose = f"; choose {'' if len(others) == 1 else 'one of '}{listed(others, 10)} with --plan" * bool(others)
            hint = (name and did_you_mean(name, others)) or choose or "; add it with `swamr init FILE --name NAME`"
            return SwamrError(f"this project has no {f'plan named {name}' if name else 'default plan'}{hint}")
        restore = "`swamr recover` restores it, and `swamr init PLAN --force` starts over"
        fix = restore if self.last_good.exists() else "run `swamr init PLAN` first"
        return SwamrError(f"{self.layout.state} does not exist; {fix}")

    def _bytes(self) -> bytes:
        if not self.layout.state.exists():
            raise self._missing()
        return _read(self.layout.state)

    def _parse(self, data: bytes) -> State:
        if data == _read(self.last_good):
            with suppress(ValidationError):
                return State.model_validate_json(data)
        state = load_checked(self.layout.state)
        derive(state, self.clock())
        return state

    def _write(self, transaction: Transaction) -> bytes:
        state, local = transaction.state, self.layout.local
        if not state.plan_id:
            from swamr.pipeline.plans import identify

            state.plan_id = identify(self.layout, state)
        elif state.previous and f'"{state.plan_id}"'.encode() not in _read(self.last_good, 200):
            self._follow_archiving(transaction)
        state.revision = max(state.revision, _revision(self.layout.state), _revision(self.last_good)) + 1
        state.project.started_at = state.project.started_at or transaction.now.replace(microsecond=0)
        derive(state, transaction.now)
        data = serialise(state)
        try:
            with (
                staged(self.last_good, data, scratch=local / "copy.tmp"),
                staged(self.layout.state, data, scratch=local / "state.tmp"),
            ):
                events.append(self.layout.events, transaction.events, state.revision)
        except OSError as error:
            # Still an OSError, so that callers can tell the machine's fault from bad input.
            if _revision(self.layout.state) == state.revision:
                raise
            raise OSError(error.errno, f"{error.strerror}, so nothing was changed", self.layout.state) from error
        return data

    def _follow_archiving(self, transaction: Transaction) -> None:
        """Another clone has archived the plan and begun the next. The logs here are still those of the old one."""
        from swamr.pipeline.plans import move_logs

        with suppress(SwamrError):
            old, kept = load_checked(self.last_good), self.layout.of_plan(transaction.state.previous)
            if kept.is_archived and load_checked(kept.state).is_same_plan(old):
                move_logs(self.layout, old, self.events(0), kept)
            own, transaction.events = transaction.events, []
            transaction.log("archive", note=f"{old.project.name} is kept as {kept.name}")
            transaction.log("init", note="another clone began this plan")
            transaction.events += own

    def _back_up(self, path: Path) -> Path | None:
        if not path.exists():
            return None
        data = path.read_bytes()
        backup = self.layout.local / "backups" / f"state-{self.clock():%Y%m%dT%H%M%SZ}-{digest(data)}.json"
        backup.parent.mkdir(exist_ok=True)
        write_atomic(backup, data)
        return backup


def serialise(state: State) -> bytes:
    try:
        data = State.__pydantic_serializer__.to_json(state, indent=2) + b"\n"
    except PydanticSerializationError as error:
        raise SwamrError("some of the text given is not valid Unicode, so nothing was changed; retype it") from error
    if len(data) > MAX_BYTES:
        raise SwamrError(f"state.json would pass its limit of {MAX_BYTES // MIB} MiB; split the plan")
    return data


def _read(path: Path, limit: int = MAX_BYTES) -> bytes:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return file.read(min(os.fstat(file.fileno()).st_size, limit + 1))
    return b""


def _revision(path: Path) -> int:
    """The revision of a file that swamr wrote, where it is the second key; otherwise 0."""
    found = re.search(rb'"revision": (\d{1,18})', _read(path, 100))
    return int(found[1]) if found else 0
