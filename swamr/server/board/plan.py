"""The plan's `next`, `update`, `touch` and `answer`, with the calling member as the holder."""

from swamr.board import leases
from swamr.board.caller import Caller
from swamr.board.errors import NotFoundError
from swamr.board.requests import DEFAULT_HUB, NextTask, TaskAnswer, TaskUpdate, Touch
from swamr.pipeline.api import Pipeline
from swamr.pipeline.results import Pick, Update
from swamr.pipeline.state import FINISHED, NEEDS_PERSON, Task
from swamr.pipeline.status_words import parse_status
from swamr.server.access import Authenticated
from swamr.server.board.routing import hub_router

router = hub_router("plan")


def _plan(caller: Caller) -> Pipeline:
    if plan := leases.plan_of(caller):
        return plan
    raise NotFoundError(f"there is no plan here; it is in the hub {DEFAULT_HUB}, on a server started in its project")


def _update(caller: Caller, body: TaskUpdate) -> Update:
    plan, status = _plan(caller), parse_status(body.status)
    # A skipped task satisfies its dependents unchecked, so that is a person's decision.
    if status == "skipped" or (status == "pending" and plan.show(body.task_id).status in FINISHED | NEEDS_PERSON):
        caller.must_lead("skip, retry or reopen a task")
    return plan.update(**dict(body), holder=caller.identity.member_id, cwd=caller.board.root)


def _answer(caller: Caller, body: TaskAnswer) -> Task:
    caller.must_lead("answer or steer a task")
    return _plan(caller).answer(body.task_id, body.text)


@router.post("/plan/next")
async def next_task(context: Authenticated, body: NextTask) -> Pick:
    return await context.run(lambda caller: _plan(caller).next(**dict(body), holder=caller.identity.member_id))


@router.post("/plan/update")
async def update(context: Authenticated, body: TaskUpdate) -> Update:
    """`completed` runs the project's QA in the server's checkout before it answers."""
    return await context.run_long(_update, body)


@router.post("/plan/answer")
async def answer_task(context: Authenticated, body: TaskAnswer) -> Task:
    """Say something to the agent of any unfinished task. It counts as a person's word, so only a leader may."""
    return await context.run(lambda caller: _answer(caller, body))


@router.post("/plan/touch")
async def touch_task(context: Authenticated, body: Touch) -> Task:
    return await context.run(lambda caller: _plan(caller).touch(body.task_key, caller.identity.member_id))
