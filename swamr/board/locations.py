"""Where a project keeps its board. Nothing here loads a database."""

import fcntl
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from swamr.config import load_config
from swamr.config.board import BoardConfig
from swamr.files import locked, write_atomic
from swamr.layout import Layout


@dataclass(frozen=True)
class Served:
    """What a running `swamr serve` tells the other commands on its machine."""

    url: str
    database: str


@dataclass(frozen=True)
class BoardPaths:
    layout: Layout
    config: BoardConfig

    @classmethod
    def find(cls, folder: Path | None = None) -> "BoardPaths":
        """The project's board paths. A board needs no plan, so where there is no project it is `swamr/` here."""
        layout = Layout.find_or_new(folder)
        return cls(layout, load_config(layout.config).board)

    @property
    def folder(self) -> Path:
        return self.layout.shared / "board"

    @property
    def releases(self) -> Path:
        """A file that is rewritten whenever a file claim ends, for a waiting runner to watch."""
        return self.layout.shared / "file-claims-released"

    def team(self, name: str) -> Path:
        return self.layout.shared / "teams" / name

    def inbox(self, team: str, member: str) -> Path:
        return self.team(team) / "inbox" / f"{member}.jsonl"

    def make(self) -> None:
        Layout(self.layout.home).make_local()
        self.folder.mkdir(mode=0o700, exist_ok=True)

    def database(self) -> str:
        """In a server, its own. Otherwise SWAMR_DB, the config's, that of a server running here, or the default."""
        named = os.environ.get("SWAMR_DB") or self.config.database
        if served := _read_live(self._own_record) or (None if named else self.served()):
            return served.database
        if not named:
            return str(self.folder / "board.db")
        return named if "://" in named else str(self.layout.root / Path(named).expanduser())

    def has_board(self) -> bool:
        database = self.database()
        return "://" in database or Path(database).exists()

    def operator_token(self) -> str:
        """SWAMR_OPERATOR_TOKEN, else one that is made once and kept where only this user can read it."""
        if token := os.environ.get("SWAMR_OPERATOR_TOKEN", "").strip():
            return token
        self.make()
        path = self.folder / "operator-token"
        with locked(path):
            path.chmod(0o600)
            if not path.read_text().strip():
                path.write_text(secrets.token_hex(32))
            return path.read_text().strip()

    @contextmanager
    def serving(self, served: Served) -> Iterator[None]:
        """Keep a record of this server. It counts only while its lock is held, so a kill leaves none that misleads."""
        self.make()
        record = self._own_record
        write_atomic(record, json.dumps(asdict(served)).encode())
        try:
            with locked(record):
                yield
        finally:
            record.unlink(missing_ok=True)

    def served(self) -> Served | None:
        return next(filter(None, map(_read_live, sorted(self.folder.glob("server-*.json")))), None)

    @property
    def _own_record(self) -> Path:
        return self.folder / f"server-{os.getpid()}.json"


def _read_live(record: Path) -> Served | None:
    with suppress(FileNotFoundError), record.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return Served(**json.load(file))
    return None
