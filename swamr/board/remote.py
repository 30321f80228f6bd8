"""Working through a server on another machine: this user's keys, and the commands that take `--server`."""

import getpass
import hashlib
import os
import socket
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from swamr.board.client import BoardClient
from swamr.board.errors import UnauthorizedError
from swamr.board.models import Registered
from swamr.board.requests import DEFAULT_HUB
from swamr.errors import SwamrError
from swamr.files import locked
from swamr.pipeline.results import Pick, Update
from swamr.pipeline.state import Task


def default_name() -> str:
    return f"{getpass.getuser()}.{socket.gethostname().partition('.')[0]}"


def _key_file(client: BoardClient, member_id: str) -> Path:
    folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "swamr" / "keys"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / hashlib.sha256(repr((client.url, client.hub, member_id)).encode()).hexdigest()[:32]
    path.touch(mode=0o600)
    return path


def _proof(path: Path) -> str:
    return os.environ.get("SWAMR_JOIN_TOKEN") or os.environ.get("SWAMR_KEY") or path.read_text()


def join(client: BoardClient, member_id: str, name: str | None, type: str, webhook_url: str | None) -> Registered:
    """Join with the token, or else with the key that is saved for this name, and save the new key."""
    path = _key_file(client, member_id)
    with locked(path):
        client.key = _proof(path)
        joined = client.join(member_id, name=name, type=type, webhook_url=webhook_url)
        path.write_text(joined.api_key)
    return joined


def connect(url: str, hub: str, member_id: str | None) -> BoardClient:
    """A client with SWAMR_KEY, or else with the name's saved key. A name that has none, or a dead one, joins."""
    client = BoardClient(url, hub, os.environ.get("SWAMR_KEY"))
    if client.key:
        return client
    member_id = member_id or default_name()
    path = _key_file(client, member_id)
    with locked(path):
        client.key = path.read_text()
        try:
            client.ping(member_id)
        except UnauthorizedError:
            client.key = _proof(path)
            path.write_text(client.join(member_id).api_key)
    return client


class Remote:
    """The part of `Pipeline` that an agent needs. The holder is always the member that this was opened as."""

    def __init__(self, url: str, holder: str | None = None) -> None:
        self._client = connect(url, DEFAULT_HUB, holder)

    def next(self, *, claim: bool = False, holder: str | None = None, agent: str | None = None, limit: int = 1) -> Pick:
        return Pick.model_validate(self._client.send("plan/next", claim=claim, agent=agent, limit=limit))

    def update(
        self,
        task_id: str,
        status: str,
        *,
        attempts: int | None = None,
        output_files: Sequence[str] = (),
        qa_feedback: str | None = None,
        summary: str | None = None,
        completed_at: datetime | None = None,
        holder: str | None = None,
        force: bool = False,
        notes: Sequence[str] = (),
    ) -> Update:
        """`completed` waits for QA, which runs in the server's checkout."""
        if force:
            raise SwamrError("--force does not work through a server; run the command on the project's machine")
        answer = self._client.send(
            "plan/update",
            patient=True,
            task_id=task_id,
            status=status,
            attempts=attempts,
            output_files=list(output_files),
            qa_feedback=qa_feedback,
            summary=summary,
            completed_at=completed_at.isoformat() if completed_at else None,
            **({"notes": list(notes)} if notes else {}),  # An older server refuses a field that it does not know.
        )
        return Update.model_validate(answer)

    def answer(self, task_id: str, text: str) -> Task:
        return Task.model_validate(self._client.send("plan/answer", task_id=task_id, text=text))

    def touch(self, task_id: str, holder: str) -> Task:
        return Task.model_validate(self._client.send("plan/touch", task_key=task_id))
