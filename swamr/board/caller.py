"""An open board, the member who calls on it, and one transaction. The rules are functions of these."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection, select

from swamr.board.backend import open_backend
from swamr.board.errors import ForbiddenError
from swamr.board.locations import BoardPaths
from swamr.board.schema import hubs
from swamr.board.webhooks import Webhooks
from swamr.pipeline.api import Pipeline


class Identity(NamedTuple):
    member_id: str
    member_name: str
    member_type: str


# No member's id may begin with @.
OPERATOR = Identity("@operator", "operator", "human")
SWAMR = Identity("@swamr", "swamr", "system")


def stamp(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="microseconds")


class Board:
    """Safe to share between threads. Any number of processes may have the same database open."""

    def __init__(self, locations: BoardPaths, database: str | None = None, git_dir: Path | None = None) -> None:
        locations.make()
        self.locations = locations
        self.root = locations.layout.root
        self.backend = open_backend(database or locations.database())
        self.git_dir = git_dir or locations.folder / "git"
        self.webhooks = Webhooks(locations.config.webhook_hosts)
        self.clock: Callable[[], datetime] = lambda: datetime.now(UTC)
        self.events_seen = 0
        """The size of the event log when this process last caught up with it."""
        self._pipeline: Pipeline | None = None

    def pipeline(self) -> Pipeline | None:
        """The project's tasks, once it has any."""
        if self._pipeline is None and self.locations.layout.state.exists():
            self._pipeline = Pipeline(self.locations.layout, clock=lambda: self.clock())
        return self._pipeline

    def ago(self, minutes: float) -> str:
        return stamp(self.clock() - timedelta(minutes=minutes))

    def close(self, *, finish_webhooks: bool = True) -> None:
        self.webhooks.close(finish=finish_webhooks)
        self.backend.close()


@dataclass(frozen=True)
class Caller:
    """Who is asking, and in which hub. Every query is confined to `hub`."""

    board: Board
    hub: str
    identity: Identity
    operator: bool = False

    def reading(self) -> AbstractContextManager[Connection]:
        return self.board.backend.reading()

    @contextmanager
    def writing(self) -> Iterator["Transaction"]:
        with self.board.backend.writing(self.hub) as db:
            write = Transaction(self.board, self.hub, db)
            yield write
        for action in write.afterwards:
            action()

    def must_lead(self, action: str) -> None:
        if self.operator:
            return
        with self.reading() as db:
            leader = db.scalar(select(hubs.c.leader).where(hubs.c.hub_id == self.hub))
        if leader != self.identity.member_id:
            raise ForbiddenError(f"only the hub's leader ({leader}) or the operator may {action}")


@dataclass(frozen=True)
class Transaction:
    """A transaction that has the hub to itself. What leaves the database waits in `afterwards` for the commit."""

    board: Board
    hub: str
    db: Connection
    afterwards: list[Callable[[], object]] = field(default_factory=list)

    @property
    def now(self) -> str:
        """Read afresh each time, so that the posts of one write differ in time, and a replay can go on from any."""
        return stamp(self.board.clock())


Result = TypeVar("Result")
Step = Callable[[Transaction], Result]
"""A write that may share its transaction. So if it refuses, it does that before it writes anything of its own."""
