"""Turning the project's event log into posts. The cursor moves in the transaction that posts, so each shows once."""

import hashlib
from itertools import islice
from pathlib import Path

from sqlalchemy import update

from swamr.board.caller import SWAMR, Board, Caller, Transaction
from swamr.board.cursors import move_cursor, position
from swamr.board.posts import draft, store
from swamr.board.requests import DEFAULT_HUB
from swamr.board.schema import posts
from swamr.pipeline.events import Event
from swamr.pipeline.state import HELD, Task

CHANNEL = "plan"
BATCH = 500

_SOURCE = "@events"
_KINDS = {"completed": "result", "failed": "failed", "escalated": "escalation", "blocked": "question"}
_ENDINGS = {"completed": "done", "integrating": "done", "failed": "failed", "escalated": "failed", "blocked": "blocked"}


def catch_up(board: Board) -> None:
    """Post the transitions that the board has not seen. With none, this costs one `stat`."""
    log = board.locations.layout.events
    size = log.stat().st_size if log.exists() else 0
    if size == board.events_seen or not (pipeline := board.pipeline()):
        return
    reader = _identity(log)
    while True:
        with Caller(board, DEFAULT_HUB, SWAMR).writing() as write:
            offset = position(write.db, write.hub, _SOURCE, reader)
            events = list(islice(pipeline.events(offset), BATCH))
            if not events:
                break
            tasks = pipeline.state().tasks
            for event in events:
                if event.source and (task := tasks.get(event.task or "")):
                    _post(write, event, task, pipeline.layout.name)
            move_cursor(write, _SOURCE, reader, events[-1].offset)
    board.events_seen = offset


def _identity(log: Path) -> str:
    """Tell one log from another: a database may outlive a checkout, or serve two."""
    if not log.exists():
        return ""
    with log.open("rb") as file:
        return hashlib.sha256(file.readline()).hexdigest()[:16]


def _post(write: Transaction, event: Event, task: Task, plan: str) -> None:
    status = event.status or ""
    if status not in HELD:
        opened = update(posts).filter_by(hub_id=write.hub, task_key=task.id, status="open")
        write.db.execute(opened.values(status=_ENDINGS.get(status, "stale")))
    by = f" ({event.holder})" if event.holder else ""
    name = f"{task.id} of the plan {plan}" if plan else task.id
    lines = [f"{name} is {status}{by}: {task.description[:500]}", event.note]
    metadata: dict[str, object] = {"event": event.event, "at": event.at, "holder": event.holder}
    if status == "completed":
        lines.insert(1, (task.summary or "")[:2000])
        metadata["affected_files"] = [path[:500] for path in task.output_files[:100]]
    content = "\n".join(filter(None, lines)).replace("\0", "").encode(errors="replace").decode()
    kind = "claim" if event.event == "start" else _KINDS.get(status, "message")
    store(write, draft(write, SWAMR, CHANNEL, kind, content, task_key=task.id, status=status, metadata=metadata))
