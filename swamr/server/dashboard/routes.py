"""The dashboard's routes. They serve its own page only, so they stay out of the board's OpenAPI document.

A task's id is any text, so it travels in the query or the body, and never in a path.
"""

import secrets
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel
from pydantic_core import to_json
from sse_starlette import EventSourceResponse

from swamr.board.project import ProjectBoard
from swamr.config import load_config
from swamr.errors import ConflictError, SwamrError, UnknownTaskError
from swamr.pipeline.api import Pipeline, check_version
from swamr.pipeline.state import NEEDS_PERSON, Task
from swamr.routing.statistics import executor_overview
from swamr.runner.lock import end_orphans
from swamr.server.dashboard import details
from swamr.server.dashboard.changes import changes
from swamr.server.dashboard.files import changed_files
from swamr.server.dashboard.overview import overview
from swamr.server.dashboard.reverts import Reverts
from swamr.server.dashboard.review import Reviews
from swamr.server.dashboard.timeline import timeline

POSTS = 200

_STATIC = Path(__file__).parent / "static"
# Named here because a machine's own table may give a module a type that browsers refuse to run.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    # With Trusted Types required and no policy allowed, the browser refuses to turn any string into markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class Action(BaseModel):
    action: Literal["answer", "approve", "retry", "skip", "reopen", "revert"]
    task: str
    text: str = ""
    version: str | None = None
    """The task's version as the person saw it, so that a stale page cannot act on what it never showed."""
    attempts: int | None = None
    """A weaker check of the same kind."""


class _Route(APIRoute):
    """Adds the security headers, and turns a refusal into a message that the page can show."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                response = await handle(request)
            except SwamrError as error:
                code = 404 if isinstance(error, UnknownTaskError) else 409 if isinstance(error, ConflictError) else 400
                response = JSONResponse({"detail": str(error).encode(errors="replace").decode()}, code)
            except OSError as error:
                response = JSONResponse({"detail": f"{error}; check the disk's free space and the permissions"}, 503)
            response.headers.update(_HEADERS)
            return response

        return guarded


def dashboard_router(pipeline: Pipeline, token: str) -> APIRouter:
    """The page at `/`, which holds no data and is open to all, and `/dashboard/api`, which needs `token`."""
    router = APIRouter(route_class=_Route, include_in_schema=False)
    files = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _TYPES}

    @router.get("/")
    def page() -> Response:
        return static("index.html")

    @router.get("/dashboard/static/{name:path}")
    def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404, "the dashboard has no such file")
        return FileResponse(files[name], media_type=_TYPES[files[name].suffix])

    async def authorise(authorization: Annotated[str, Header()] = "") -> None:
        if not secrets.compare_digest(authorization.encode("latin-1"), f"Bearer {token}".encode()):
            advice = "the dashboard needs the operator's token; open the link that `swamr ui` prints"
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})

    router.include_router(_api(pipeline), prefix="/dashboard/api", dependencies=[Depends(authorise)])
    return router


def _views(choose: Callable[..., Pipeline]) -> APIRouter:
    """The routes that read a plan and its tasks."""
    api, reviews = APIRouter(route_class=_Route), Reviews()
    Chosen = Annotated[Pipeline, Depends(choose)]

    @api.get("/overview")
    def get_overview(pipeline: Chosen) -> Response:
        return Response(to_json(overview(pipeline)), media_type="application/json")

    @api.get("/task")
    def get_task(pipeline: Chosen, task: str) -> Response:
        return JSONResponse(details.task(pipeline, task))

    @api.get("/review")
    def get_review(pipeline: Chosen) -> Response:
        return JSONResponse(reviews.of(pipeline))

    @api.get("/timeline")
    def get_timeline(pipeline: Chosen, period: str = "") -> Response:
        return JSONResponse(timeline(pipeline, period))

    @api.get("/files")
    def get_files(pipeline: Chosen, task: str, since_review: bool = False, path: str | None = None) -> Response:
        return JSONResponse(changed_files(pipeline, task, since_review=since_review, path=path))

    @api.get("/log")
    def get_log(
        pipeline: Chosen, task: str, attempt: Annotated[int, Query(ge=0)], offset: Annotated[int, Query(ge=0)] = 0
    ) -> Response:
        return JSONResponse(details.log(pipeline, task, attempt, offset))

    @api.get("/diff")
    def get_diff(pipeline: Chosen, task: str) -> Response:
        return JSONResponse(details.diff(pipeline, task))

    return api


def _api(served: Pipeline) -> APIRouter:
    layout = served.layout
    board = cache(lambda: ProjectBoard(served))
    opened = cache(lambda plan: served if plan == layout else Pipeline(plan, clock=served.clock))
    reverts = Reverts()

    def choose(plan: str = "") -> Pipeline:
        """With no name, the default plan, or else the first that the project has."""
        known = layout.plans()
        chosen = layout.of_plan(plan) if plan or not known else known[0]
        return opened(chosen) if chosen in known else Pipeline(chosen)

    Chosen = Annotated[Pipeline, Depends(choose)]

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        yield
        reverts.close()
        if board.cache_info().currsize:
            board().close()

    api = APIRouter(route_class=_Route, lifespan=lifespan)

    api.include_router(_views(choose))

    @api.get("/executors")
    def get_executors() -> Response:
        return JSONResponse(executor_overview(layout, load_config(layout.config)))

    @api.get("/board")
    def get_board() -> Response:
        return JSONResponse(board().overview(POSTS))

    @api.get("/changes")
    def get_changes(pipeline: Chosen) -> Response:
        return EventSourceResponse(changes(pipeline), sep="\n")

    @api.post("/actions")
    def post_action(pipeline: Chosen, action: Action) -> Response:
        return JSONResponse({"status": _act(pipeline, reverts, action).status})

    return api


def _act(pipeline: Pipeline, reverts: Reverts, action: Action) -> Task:
    """What the person typed goes with the action, or the action is refused."""
    task, text, version = pipeline.show(action.task), action.text, action.version
    steers = action.action == "answer" and task.status not in NEEDS_PERSON
    if action.attempts not in (None, task.attempts) and not steers:
        raise ConflictError(f"{task.id} has had another attempt since this page showed it; look again first")
    if action.action == "answer" or (action.action == "retry" and text.strip()):
        return pipeline.answer(task.id, text, version=version)
    if action.action == "reopen":
        return pipeline.reopen(task.id, text, version=version)
    if action.action == "revert":
        check_version(task, version)
        return reverts.start(pipeline, task.id, text)
    if text.strip():
        raise SwamrError(f"no agent would read your words after {action.action}; send them, or delete them first")
    moves = {"approve": pipeline.approve, "retry": pipeline.retry, "skip": pipeline.skip}
    moved = moves[action.action](task.id, version=version)
    if task.in_a_run:
        end_orphans(pipeline.layout)
    return moved
