"""A list of the project's plans, for `status` and the dashboard."""

from functools import lru_cache
from typing import Any

from swamr.errors import SwamrError
from swamr.layout import DEFAULT_PLAN, Layout
from swamr.pipeline.state import FINISHED, NEEDS_PERSON
from swamr.pipeline.validation import load_checked
from swamr.runner.lock import is_running


def list_plans(current: Layout) -> list[dict[str, Any]]:
    return [
        {
            "name": plan.name or DEFAULT_PLAN,
            "current": plan == current,
            "archived": plan.is_archived,
            "running": is_running(plan),
            **_progress(plan, plan.state.stat().st_ctime_ns),
        }
        for plan in current.plans()
    ]


@lru_cache(256)
def _progress(plan: Layout, changed_at: int) -> dict[str, Any]:
    """A state that cannot be read does not keep the others from being listed."""
    try:
        state = load_checked(plan.state)
    except SwamrError:
        return {"title": "", "status": "unreadable", "finished": 0, "tasks": 0, "needs_person": 0}
    statuses = [task.status for task in state.tasks.values()]
    return {
        "title": state.project.name,
        "status": state.project.status,
        "finished": sum(status in FINISHED for status in statuses),
        "tasks": len(statuses),
        "needs_person": sum(status in NEEDS_PERSON for status in statuses),
    }
