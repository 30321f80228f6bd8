"""A client whose requests go to the board's routes in this process, so that commands need no server."""

import asyncio
import secrets

import httpx

from swamr.board.caller import Board
from swamr.board.client import BoardClient
from swamr.server.access import Access
from swamr.server.app import create_app


class _InProcess(httpx.BaseTransport):
    def __init__(self, board: Board, token: str) -> None:
        self._asgi = httpx.ASGITransport(create_app(board, Access(token), dashboard=False))

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return asyncio.run(self._exchange(request))

    async def _exchange(self, request: httpx.Request) -> httpx.Response:
        response = await self._asgi.handle_async_request(request)
        return httpx.Response(response.status_code, headers=response.headers, content=await response.aread())


def local_client(board: Board, hub: str, member_id: str | None) -> BoardClient:
    """Whoever can open the database is the operator, and may act in any member's name."""
    token = secrets.token_hex(32)
    return BoardClient("http://localhost", hub, token, acting_as=member_id, transport=_InProcess(board, token))
