"""Messages from one member to another, each reader's cursor, and the inbox files of teams."""

import json
import logging
import mmap
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, func, insert, select

from swamr.board import members
from swamr.board.caller import Board, Caller, Identity, Transaction
from swamr.board.cursors import move_cursor, position
from swamr.board.models import Message
from swamr.board.requests import NewMail
from swamr.board.schema import hubs, mail
from swamr.errors import SwamrError
from swamr.files import locked

PAGE = 200

_log = logging.getLogger("swamr.board")


def send(caller: Caller, request: NewMail) -> list[Message]:
    with caller.writing() as write:
        return deliver(write, caller.identity, request)


def deliver(write: Transaction, sender: Identity, request: NewMail) -> list[Message]:
    hub = write.db.execute(select(hubs).where(hubs.c.hub_id == write.hub)).first()
    if hub is None:
        raise SwamrError(f"nobody has joined {write.hub}, so there is nobody to write to; see `swamr team list`")
    everyone = [member.member_id for member in members.roster(write.db, write.hub)]
    if request.to in everyone:
        recipients = [request.to]
    elif request.to == "all":
        recipients = [member_id for member_id in everyone if member_id != sender.member_id]
    else:
        name = hub.leader if request.to == "leader" and hub.leader else request.to
        recipients = [members.named(write.db, write.hub, name).member_id]
    sent = []
    for recipient in recipients:
        values = request.model_dump(exclude={"to"}) | {"sender": sender.member_id, "recipient": recipient}
        added = insert(mail).values(**values, hub_id=write.hub, created_at=write.now).returning(mail)
        sent.append(Message(**write.db.execute(added).mappings().one()))
        if hub.max_members is not None:
            write.afterwards.append(partial(refresh_inbox, write.board, write.hub, recipient))
    return sent


def _after(db: Connection, hub: str, recipient: str, message_id: int) -> list[Message]:
    query = select(mail).where(mail.c.hub_id == hub, mail.c.recipient == recipient, mail.c.message_id > message_id)
    return [Message(**row) for row in db.execute(query.order_by(mail.c.message_id).limit(PAGE)).mappings()]


def unread(caller: Caller, reader: str, after: int | None = None) -> list[Message]:
    """The caller's oldest messages past the reader's cursor. Only `mark_read` moves it, so a lost answer loses none."""
    with caller.reading() as db:
        start = position(db, caller.hub, caller.identity.member_id, reader) if after is None else after
        found = _after(db, caller.hub, caller.identity.member_id, start)
    if found and _is_team(caller):
        refresh_inbox(caller.board, caller.hub, caller.identity.member_id)
    return found


def _is_team(caller: Caller) -> bool:
    with caller.reading() as db:
        return db.scalar(select(hubs.c.max_members).where(hubs.c.hub_id == caller.hub)) is not None


def mark_read(caller: Caller, reader: str, message_id: int) -> int:
    """Move a cursor forwards, but never past the mail that there is, and return its position."""
    box = caller.identity.member_id
    with caller.writing() as write:
        last = select(func.max(mail.c.message_id)).where(mail.c.hub_id == caller.hub, mail.c.recipient == box)
        reached = max(position(write.db, caller.hub, box, reader), min(message_id, write.db.scalar(last) or 0))
        move_cursor(write, box, reader, reached)
    return reached


def count_unread(db: Connection, hub: str, member_id: str) -> int:
    theirs = (mail.c.hub_id == hub) & (mail.c.recipient == member_id)
    return db.scalar(select(func.count()).where(theirs, mail.c.message_id > position(db, hub, member_id, ""))) or 0


def refresh_inbox(board: Board, team: str, member_id: str) -> None:
    """Append what a member's inbox file lacks. The database is the record, so the next call fixes a missed one."""
    path = board.locations.inbox(team, member_id)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with locked(path), path.open("ab") as file, board.backend.reading() as db:
            whole, newest = _last_message(path)
            file.truncate(whole)
            # The file may be from before a change of database, and then its ids say nothing of this one's.
            last = newest.message_id if newest and newest in _after(db, team, member_id, newest.message_id - 1) else 0
            while page := _after(db, team, member_id, last):
                file.write(b"".join(json.dumps(message.model_dump()).encode() + b"\n" for message in page))
                last = page[-1].message_id
    except OSError as error:
        _log.warning("%s: %s; the mail is kept, and `swamr mail` reads it", path, error.strerror)


def _last_message(path: Path) -> tuple[int, Message | None]:
    """Where the file's last whole message ends, and that message. What follows was torn by a kill, or is not ours."""
    if not path.stat().st_size:
        return 0, None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = data.rfind(b"\n")
        while end >= 0:
            start = data.rfind(b"\n", 0, end)
            try:
                return end + 1, Message.model_validate_json(data[start + 1 : end])
            except ValueError:
                end = start
    return 0, None
