"""A run's part in the project's board, once it has one: file claims hold tasks back, prompts get a briefing."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

from swamr.attempt.model import AttemptSpec
from swamr.board.locations import BoardPaths
from swamr.errors import SwamrError
from swamr.pipeline.events import Event
from swamr.pipeline.state import State, Task
from swamr.pipeline.transaction import Transaction
from swamr.runner.context import Context
from swamr.runner.hooks import RunHook, Running
from swamr.scopes import overlap

if TYPE_CHECKING:
    from swamr.board.project import ProjectBoard

PAUSE_SECONDS = 30
"""How long a board that failed is left alone. Each try can cost a timeout."""


class BoardHook(RunHook):
    """The board is an aid to a run, so a board that fails only causes a warning."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._locations = BoardPaths(context.layout, context.config.board)
        self._board: ProjectBoard | None = None
        self._claims: dict[str, str] | None = None
        self._poster = ThreadPoolExecutor(1)
        self._posting: Future[None] | None = None
        self._warned: set[str] = set()
        self._paused_until = 0.0

    def before_dispatch(self, transaction: Transaction) -> None:
        self._claims = self.wake_at = None

    def blocked_reason(self, task: Task) -> str | None:
        if task.files and self._claims is None:
            self._claims = {}
            with self._tolerating():
                if board := self._open():
                    self._claims, self.wake_at = board.claimed_files(), board.next_expiry()
        claims = self._claims or {}
        path = overlap(claims, task.files)
        return f"waits for {claims[path]}, who has claimed {path} on the board" if path else None

    def extend_spec(self, spec: AttemptSpec) -> None:
        with self._tolerating():
            if spec.calls_model and (board := self._open()):
                spec.notes += filter(None, [board.briefing_text(spec.task)])

    def after_save(self, state: State, events: Sequence[Event], running: Sequence[Running]) -> None:
        # Posting, and `bd` above all, is slow. One call that has yet to start will cover these events too.
        if events and (not self._posting or self._posting.running() or self._posting.done()):
            with self._tolerating():
                if board := self._open():
                    self._posting = self._poster.submit(self._catch_up, board)

    def close(self, summary: str, *, crashed: bool) -> None:
        self._poster.shutdown()
        if self._board:
            self._board.close()

    def _open(self) -> "ProjectBoard | None":
        if time.monotonic() < self._paused_until:
            return None
        if not self._board and (self._locations.config.mirror_beads or self._locations.has_board()):
            from swamr.board.project import ProjectBoard

            self._board = ProjectBoard(self._context.pipeline)
        return self._board

    def _catch_up(self, board: "ProjectBoard") -> None:
        with self._tolerating():
            for warning in board.catch_up():
                self._warn(warning)

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        try:
            yield
        except (SwamrError, OSError) as error:
            self._paused_until = time.monotonic() + PAUSE_SECONDS
            self._warn(f"the board cannot be used: {error}")

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self._context.say(f"warning: {warning}")
