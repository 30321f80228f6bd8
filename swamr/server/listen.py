"""Binding an address and serving on it."""

import gc
import logging
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from swamr.board.caller import Board
from swamr.errors import SwamrError
from swamr.server.access import Access
from swamr.server.app import create_app


def bind(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, TypeError) as error:
        raise SwamrError(f"cannot listen on {host}:{port}: {error}; choose another --port or --host") from error


def address(listener: socket.socket) -> str:
    """The URL by which this machine reaches a listener."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(listener: socket.socket, board: Board, access: Access, ready: Callable[[], None]) -> None:
    """Serve until SIGINT or SIGTERM. Connections made after `ready` is called are answered."""
    logging.basicConfig(format="%(levelname)s: %(message)s", level=logging.WARNING)
    config = uvicorn.Config(
        create_app(board, access),
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=2,
    )
    # What the imports made lives as long as the process; a collection that searches it stalls every request.
    gc.freeze()
    ready()
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
