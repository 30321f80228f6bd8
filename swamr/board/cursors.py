"""How far each reader has got in a source: a member's mail, or a project's event log."""

from sqlalchemy import Connection, delete, insert, select

from swamr.board.caller import Transaction
from swamr.board.schema import cursors


def position(db: Connection, hub: str, source: str, reader: str) -> int:
    return db.scalar(select(cursors.c.position).filter_by(hub_id=hub, source=source, reader=reader)) or 0


def move_cursor(write: Transaction, source: str, reader: str, to: int) -> None:
    which = {"hub_id": write.hub, "source": source, "reader": reader}
    write.db.execute(delete(cursors).filter_by(**which))
    write.db.execute(insert(cursors).values(**which, position=to))
