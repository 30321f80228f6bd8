"""The record of runs, attempts and breakers, in SQLite. Routing learns from it; no task's status depends on it."""

import json
import os
import sqlite3
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self, get_args

from swamr.agents.job import Failure
from swamr.errors import SwamrError
from swamr.layout import Layout
from swamr.outcome import Outcome, Step
from swamr.routing.breaker import Breaker
from swamr.routing.scoring import Past
from swamr.routing.traits import Routable, traits

# Routing reads only this many of an executor's attempts, so a choice costs the same after a year as after a day.
WINDOW = 100
# Few enough to follow a test suite as it grows.
_TIMINGS = 20
# In SQL: 1 for an attempt whose work was good, 0 if it failed its checks or the integration tests, and else null.
GOOD = "CASE WHEN outcome = 'passed' THEN 1 WHEN outcome = 'failed' OR failure = 'integration' THEN 0 END"

# One script for each version of the schema. Append; never edit.
_MIGRATIONS = [
    """
    CREATE TABLE IF NOT EXISTS runs (id TEXT PRIMARY KEY, started TEXT NOT NULL, ended TEXT, outcome TEXT);
    CREATE TABLE IF NOT EXISTS attempts (
        seq INTEGER PRIMARY KEY, run TEXT NOT NULL, task TEXT NOT NULL, attempt TEXT NOT NULL, executor TEXT NOT NULL,
        category TEXT NOT NULL, tier TEXT NOT NULL, role TEXT NOT NULL, files TEXT NOT NULL,
        started TEXT NOT NULL, ended TEXT NOT NULL, seconds REAL NOT NULL,
        outcome TEXT NOT NULL, -- AttemptRecord.outcome, or returned
        failure TEXT, tokens INTEGER, cost REAL, artifacts TEXT NOT NULL, summary TEXT NOT NULL,
        children INTEGER NOT NULL,
        joined INTEGER NOT NULL DEFAULT 0, -- for a delegating attempt: its task went on to pass
        parent INTEGER -- for a child's attempt: the attempt that delegated it
    );
    CREATE INDEX IF NOT EXISTS by_executor ON attempts (executor, seq);
    CREATE INDEX IF NOT EXISTS by_category ON attempts (executor, category, seq);
    CREATE INDEX IF NOT EXISTS by_run ON attempts (run);
    CREATE INDEX IF NOT EXISTS delegating ON attempts (task) WHERE children > 0;
    CREATE TABLE IF NOT EXISTS breakers (executor TEXT PRIMARY KEY, breaker TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS breaker_changes (at TEXT NOT NULL, executor TEXT NOT NULL, state TEXT NOT NULL);
    """,
    """
    CREATE TABLE IF NOT EXISTS timings (seq INTEGER PRIMARY KEY, step TEXT NOT NULL, seconds REAL NOT NULL);
    CREATE INDEX IF NOT EXISTS by_step ON timings (step, seq);
    """,
    """
    CREATE TABLE IF NOT EXISTS run_reasons (run TEXT PRIMARY KEY, reason TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS run_holds (run TEXT PRIMARY KEY, holds TEXT NOT NULL);
    """,
]

HoldKind = Literal["landing", "target", "executor", "dependency", "forge"]


class Hold(NamedTuple):
    """Something that holds a run up, and that a person may have to put right."""

    kind: HoldKind
    reason: str
    """Words that follow a task's id; or, with no tasks, a sentence."""
    tasks: list[str]


class LastRun(NamedTuple):
    id: str
    ended: bool
    reason: str | None
    """Why it ended early, as words that follow "because"."""
    holds: list[Hold]


@dataclass(frozen=True, kw_only=True)
class AttemptRecord:
    run_id: str
    task: Routable
    attempt_id: str
    executor: str
    started: datetime
    ended: datetime
    outcome: Outcome
    failure: Failure | None = None
    """The executor's own failure. Failed QA is none: it counts against the history, and not against the breaker."""
    tokens: int | None = None
    cost_usd: float | None = None
    artifacts: Sequence[str] = ()
    summary: str = ""
    children: int = 0
    """How many children it delegated to."""
    parent_id: str | None = None
    reviewed: bool = False
    """Whether a reviewer was asked."""

    @property
    def stored_outcome(self) -> str:
        """The outcome as the table spells it, which keeps failures of the set-up and the reviewer off the executor."""
        if self.failure:
            return "failed" if self.failure.fault == "work" else self.failure.fault
        if self.outcome in ("provider", "setup"):
            return "unreviewed" if self.reviewed else "unprepared"
        return self.outcome


class History:
    """The file is made by the first write. Until then, every query finds nothing."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._path = layout.shared / "history.db"
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def start_run(self, now: datetime) -> str:
        run_id = f"run-{now.astimezone(UTC):%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"
        self._write("INSERT INTO runs (id, started) VALUES (?, ?)", run_id, _stamp(now))
        return run_id

    def end_run(self, run_id: str, outcome: str, now: datetime, reason: str | None = None) -> None:
        if reason:
            self._write("INSERT OR REPLACE INTO run_reasons VALUES (?, ?)", run_id, reason)
        self._write("UPDATE runs SET ended = ?, outcome = ? WHERE id = ?", _stamp(now), outcome, run_id)

    def save_holds(self, run_id: str, holds: list[Hold]) -> None:
        self._write("INSERT OR REPLACE INTO run_holds VALUES (?, ?)", run_id, json.dumps(holds))

    def latest(self) -> LastRun | None:
        for run_id, ended, reason, holds in self.query(
            "SELECT id, ended, reason, holds FROM runs LEFT JOIN run_reasons ON run_reasons.run = id "
            "LEFT JOIN run_holds ON run_holds.run = id ORDER BY runs.rowid DESC LIMIT 1"
        ):
            return LastRun(run_id, bool(ended), reason, [Hold(*hold) for hold in json.loads(holds or "[]")])
        return None

    def add(self, record: AttemptRecord) -> None:
        task = traits(record.task)
        row = {
            "run": record.run_id,
            "task": record.task.id,
            "attempt": record.attempt_id,
            "executor": record.executor,
            "category": task.category,
            "tier": task.tier,
            "role": task.role,
            "files": json.dumps(sorted(task.files or record.artifacts[:50])),
            "started": _stamp(record.started),
            "ended": _stamp(record.ended),
            "seconds": (record.ended - record.started).total_seconds(),
            "outcome": record.stored_outcome,
            "failure": record.failure.category if record.failure else None,
            "tokens": record.tokens,
            "cost": record.cost_usd,
            "artifacts": json.dumps(list(record.artifacts)),
            "summary": record.summary[:500],
            "children": record.children,
            "parent": self._delegating(record.parent_id) if record.parent_id else None,
        }
        self._write(f"INSERT INTO attempts ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values())
        if record.stored_outcome == "passed" and (delegating := self._delegating(record.task.id)):
            self._write("UPDATE attempts SET joined = 1 WHERE seq = ?", delegating)

    def returned(self, attempt_id: str, task_id: str, *, failed_integration: bool = False) -> None:
        """It passed QA, but did not land. A conflict is another task's doing as much as its own, and so no failure."""
        self._write(
            "UPDATE attempts SET outcome = 'returned', failure = ? WHERE attempt = ? AND outcome = 'passed'",
            "integration" if failed_integration else None,
            attempt_id,
        )
        self._write("UPDATE attempts SET joined = 0 WHERE seq = ?", self._delegating(task_id))

    def excused(self, run_id: str, attempt_id: str) -> None:
        """Its failure has turned out to be the executor's."""
        self._write("UPDATE attempts SET outcome = 'provider' WHERE run = ? AND attempt = ?", run_id, attempt_id)

    def _delegating(self, task_id: str) -> int | None:
        seq: int | None = self.query("SELECT max(seq) FROM attempts WHERE task = ? AND children > 0", task_id)[0][0]
        return seq

    def past(self, executor: str, category: str | None = None) -> list[Past]:
        """The executor's latest attempts that say something of it, newest first."""
        rows = self.query(
            f"SELECT {GOOD} AS good, ended, tier, role, files FROM attempts WHERE executor = ? "
            f"{'AND category = ?' if category else ''} AND (good NOT NULL OR outcome IN ('provider', 'setup')) "
            f"ORDER BY seq DESC LIMIT {WINDOW}",
            *([executor, category] if category else [executor]),
        )
        return [
            Past(
                None if good is None else bool(good),
                datetime.fromisoformat(ended),
                tier,
                role,
                frozenset(json.loads(files)),
            )
            for good, ended, tier, role, files in rows
        ]

    def add_timing(self, step: Step, seconds: float) -> None:
        """An agent's time is for one unit of size."""
        self._write("INSERT INTO timings (step, seconds) VALUES (?, ?)", step, seconds)

    def timings(self) -> dict[Step, float]:
        """The mean of the latest times of each step that has any."""
        latest = f"SELECT avg(seconds) FROM (SELECT * FROM timings WHERE step = ? ORDER BY seq DESC LIMIT {_TIMINGS})"
        return {step: rows[0][0] for step in get_args(Step) if (rows := self.query(latest, step)) and rows[0][0]}

    def breakers(self) -> dict[str, Breaker]:
        return {name: Breaker.model_validate_json(text) for name, text in self.query("SELECT * FROM breakers")}

    def save_breaker(self, executor: str, breaker: Breaker, changed_at: datetime | None) -> None:
        self._write("INSERT OR REPLACE INTO breakers VALUES (?, ?)", executor, breaker.model_dump_json())
        if changed_at:
            self._write("INSERT INTO breaker_changes VALUES (?, ?, ?)", _stamp(changed_at), executor, breaker.state)

    def forget_breakers(self, executor: str | None = None) -> None:
        self.query("DELETE FROM breakers WHERE executor = coalesce(?, executor)", executor)

    def query(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        if not self._connection and not self._path.exists():
            return []
        return self._write(sql, *values)

    def _write(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        # A file name that is not UTF-8 reaches Python as lone surrogates, which SQLite refuses.
        clean = [value.encode(errors="replace").decode() if isinstance(value, str) else value for value in values]
        try:
            with self._lock:
                self._connection = self._connection or self._connect()
                return self._connection.execute(sql, clean).fetchall()
        except sqlite3.OperationalError as error:
            raise SwamrError(f"{self._path}: {error}; check the disk's free space and the permissions") from error
        except sqlite3.DatabaseError as error:
            raise SwamrError(f"{self._path}: {error}; delete it, which loses only the routing history") from error

    def _connect(self) -> sqlite3.Connection:
        if not self._path.exists():
            self._layout.make_local()
        connection = sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        # With a write-ahead log, a commit needs no fsync: a power cut may lose the last rows, but damages nothing.
        connection.execute("PRAGMA synchronous = NORMAL")
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(_MIGRATIONS):
            connection.close()
            raise SwamrError(f"{self._path}: written by a newer swamr; upgrade swamr, or delete the file")
        for number, script in enumerate(_MIGRATIONS[version:], version + 1):
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT")
        return connection


def _stamp(moment: datetime) -> str:
    """Of one width and one zone, so that text order is time order."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")
