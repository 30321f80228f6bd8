"""The HTTP application: the board's routes, the dashboard, and how refusals are answered."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect

from swamr.board import beads, event_posts
from swamr.board.caller import Board
from swamr.board.errors import STATUSES, kind_of
from swamr.board.models import ClaimedError, ClaimResult
from swamr.errors import SwamrError
from swamr.pipeline.api import Pipeline
from swamr.server.access import Access
from swamr.server.batches import Batches
from swamr.server.board import claims, git, members, plan, posts, views
from swamr.server.guards import Guards

THREADS = 32
FOLLOW_SECONDS = 1
RETRY_SECONDS = 60

_log = logging.getLogger("swamr.board")


def create_app(board: Board, access: Access, *, dashboard: bool = True) -> FastAPI:
    # The usual /docs page runs a script from another site, which could then read the operator's token.
    app = FastAPI(title="swamr board", version=version("swamr"), docs_url=None, redoc_url=None, lifespan=_lifespan)
    app.state.board, app.state.access, app.state.batches = board, access, Batches()
    app.add_middleware(Guards, access)
    app.exception_handler(SwamrError)(_refused)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(OSError)(_unavailable)
    app.exception_handler(ClientDisconnect)(_gone)
    if dashboard:
        from swamr.server.dashboard import dashboard_router

        pipeline = board.pipeline() or Pipeline(board.locations.layout)
        app.include_router(dashboard_router(pipeline, access.operator_token), include_in_schema=False)
    for routes in (claims, posts, members, views, plan, git):
        app.include_router(routes.router)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS, "board"))
    follower = asyncio.create_task(_follow(app.state.board))
    yield
    follower.cancel()


async def _follow(board: Board) -> None:
    """Keep up with the plan while nobody asks. Other processes write the log, and a look at it is one `stat`."""
    clock = asyncio.get_running_loop().time
    mirrored, due = -1, 0.0
    while True:
        try:
            await asyncio.to_thread(event_posts.catch_up, board)
            if (board.events_seen != mirrored or clock() > due) and (pipeline := board.pipeline()):
                mirrored, due = board.events_seen, clock() + RETRY_SECONDS
                for warning in await asyncio.to_thread(beads.mirror, pipeline):
                    _log.warning("%s", warning)
        except (SwamrError, OSError) as error:
            _log.warning("%s", error)
            await asyncio.sleep(RETRY_SECONDS)
        await asyncio.sleep(FOLLOW_SECONDS)


def _answer(status: int, detail: object, headers: dict[str, str] | None = None) -> Response:
    # Escaped to ASCII, since a refusal may quote text that is not valid Unicode.
    return Response(json.dumps({"detail": detail}), status, headers, "application/json")


async def _refused(_: Request, error: SwamrError) -> Response:
    if isinstance(error, ClaimedError):
        result = ClaimResult(claimed=False, conflict=True, existing_claim=error.existing, message=str(error))
        return _answer(409, result.model_dump())
    kind = kind_of(error)
    challenge = {"WWW-Authenticate": "Bearer"} if STATUSES[kind] == 401 else {}
    return _answer(STATUSES[kind], str(error), {"Swamr-Error": kind.__name__, **challenge})


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    problems = []
    for item in error.errors()[:20]:
        given, message = item.get("input"), item["msg"]
        if item["type"] == "string_pattern_mismatch":
            message = "must have no control characters; a name also no / and no leading @"
        elif isinstance(given, bytes):
            message = "send a JSON object, with `Content-Type: application/json`"
        shown = given[:200] if isinstance(given, str) else None
        problems.append({"type": item["type"], "loc": item["loc"], "msg": message, "input": shown})
    return _answer(422, problems)


async def _unavailable(_: Request, error: OSError) -> Response:
    _log.error("%s", error)
    return _answer(503, f"the server's machine failed: {error.strerror}; its operator must fix that")


async def _gone(_: Request, __: ClientDisconnect) -> Response:
    return _answer(400, "the body was cut short")
