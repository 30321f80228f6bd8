"""The plan's `next`, `update` and `touch`, with the calling member as the holder."""

from swamr.board import leases
from swamr.board.caller import Seat
from swamr.board.errors import NotFoundError
from swamr.board.requests import DEFAULT_HUB, NextTask, TaskUpdate, Touch
from swamr.pipeline.api import Pipeline
from swamr.pipeline.results import Pick, Update
from swamr.pipeline.state import FINISHED, NEEDS_PERSON, Task
from swamr.pipeline.updates import parse_status
from swamr.server.access import Calling
from swamr.server.board.routing import hub_router

router = hub_router("plan")


def _plan(seat: Seat) -> Pipeline:
    if plan := leases.plan_of(seat):
        return plan
    raise NotFoundError(f"there is no plan here; it is in the hub {DEFAULT_HUB}, on a server started in its project")


def _update(seat: Seat, body: TaskUpdate) -> Update:
    plan, status = _plan(seat), parse_status(body.status)
    # A skipped task satisfies its dependents unchecked, so that is a person's decision.
    if status == "skipped" or (status == "pending" and plan.show(body.task_id).status in FINISHED | NEEDS_PERSON):
        seat.must_lead("skip, retry or reopen a task")
    return plan.update(**dict(body), holder=seat.who.member_id, cwd=seat.board.root)


@router.post("/plan/next")
async def next_task(caller: Calling, body: NextTask) -> Pick:
    return await caller.run(lambda seat: _plan(seat).next(**dict(body), holder=seat.who.member_id))


@router.post("/plan/update")
async def update(caller: Calling, body: TaskUpdate) -> Update:
    """`completed` runs the project's QA in the server's checkout before it answers."""
    return await caller.run_long(_update, body)


@router.post("/plan/touch")
async def touch_task(caller: Calling, body: Touch) -> Task:
    return await caller.run(lambda seat: _plan(seat).touch(body.task_key, seat.who.member_id))
