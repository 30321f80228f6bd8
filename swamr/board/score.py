"""The coordination score, and its history."""

from datetime import datetime
from statistics import fmean

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select

from swamr.board import members, paths, work
from swamr.board.caller import SWAMR, Caller
from swamr.board.models import Score
from swamr.board.schema import posts, scores

HISTORY_LIMIT = 1000

_other = posts.alias("other")
_SAME_KEY = (_other.c.hub_id == posts.c.hub_id) & (_other.c.task_key == posts.c.task_key)
_LOW, _HIGH = paths.inside(f"{paths.FILE}.")
_ON_FILE = (posts.c.task_key >= _LOW) & (posts.c.task_key < _HIGH)
_OWN = posts.c.member_id != SWAMR.member_id


def compute(caller: Caller) -> Score:
    """Work out the score, and add it to the history."""
    hour_ago = caller.board.ago(60)
    agents = [member for member in members.listing(caller) if member.member_type == "agent"]
    active = sum((member.last_seen or "") > hour_ago for member in agents)
    here = posts.c.hub_id == caller.hub
    with caller.reading() as db:
        shipped, unclaimed, wait = _shipped(db, here), _unclaimed(db, here), _mean_wait(db, here)
        editors = select(posts.c.task_key).where(here, _ON_FILE, posts.c.kind == "claim").group_by(posts.c.task_key)
        shared = set(db.scalars(editors.having(func.count(posts.c.member_id.distinct()) > 1)))
    held = work.open_claims(caller)
    with caller.writing() as write:
        score = Score(
            hub_id=caller.hub,
            agents_active=active,
            tasks_claimed=len(held),
            tasks_shipped=shipped,
            avg_time_to_claim=wait,
            file_conflicts=sum(post.task_key in shared for post in held),
            files_with_multi_editors=len(shared),
            unclaimed_tasks=unclaimed,
            coord_score=10 * shipped + 5 * active - 20 * len(shared) - 5 * unclaimed,
            computed_at=write.now,
        )
        write.db.execute(insert(scores).values(hub_id=caller.hub, score=score.model_dump()))
        old = select(scores.c.seq).filter_by(hub_id=caller.hub).order_by(scores.c.seq.desc()).offset(HISTORY_LIMIT)
        write.db.execute(delete(scores).where(scores.c.seq.in_(old)))
    return score


def history(caller: Caller, limit: int) -> list[Score]:
    query = select(scores.c.score).filter_by(hub_id=caller.hub).order_by(scores.c.seq.desc()).limit(limit)
    with caller.reading() as db:
        return [Score(**values) for values in db.scalars(query)]


def _shipped(db: Connection, here: ColumnElement[bool]) -> int:
    """Releasing a file ships nothing, and a plan's task that a member reported also has swamr's post."""
    reported = exists().where(_SAME_KEY, _other.c.kind == "result", _other.c.member_id != SWAMR.member_id)
    results = select(func.count()).where(here, posts.c.kind == "result", posts.c.task_key.is_(None) | ~_ON_FILE)
    return db.scalar(results.where(_OWN | ~reported)) or 0


def _unclaimed(db: Connection, here: ColumnElement[bool]) -> int:
    offered = select(func.count(posts.c.task_key.distinct())).where(here, _OWN, posts.c.kind == "message")
    return db.scalar(offered.where(posts.c.task_key != "", ~exists().where(_SAME_KEY, _other.c.kind == "claim"))) or 0


def _mean_wait(db: Connection, here: ColumnElement[bool]) -> float | None:
    """Seconds from a message with a task key to the next claim of that key, over the newest 100 that have one."""
    later = select(_other.c.created_at).where(_SAME_KEY, _other.c.kind == "claim", _other.c.seq > posts.c.seq)
    claimed = later.order_by(_other.c.seq).limit(1).scalar_subquery()
    pairs = select(posts.c.created_at, claimed).where(here, _OWN, posts.c.kind == "message", claimed.is_not(None))
    waits = [
        (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
        for start, end in db.execute(pairs.order_by(posts.c.seq.desc()).limit(100))
    ]
    return round(fmean(waits), 1) if waits else None
