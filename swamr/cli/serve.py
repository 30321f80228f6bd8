"""Serving the board and the dashboard."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from swamr.cli.common import Dir, say, show
from swamr.errors import SwamrError

if TYPE_CHECKING:
    import socket

    from swamr.board.locations import BoardPaths
    from swamr.server.access import Access

PORT = 8080


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = PORT,
    host: Annotated[str, typer.Option(help="Any address except loopback needs a join token.")] = "127.0.0.1",
    db: Annotated[str | None, typer.Option(help="A SQLite file or a postgresql:// URL.", show_default=False)] = None,
    git_dir: Annotated[Path | None, typer.Option(help="The folder of the git store.", show_default=False)] = None,
    join_token: Annotated[
        str | None, typer.Option(envvar="SWAMR_JOIN_TOKEN", help="What a newcomer must send to join.")
    ] = None,
    allow_rejoin: Annotated[
        bool, typer.Option("--allow-rejoin", help="Let anyone on this machine take an id that is in use.")
    ] = False,
    folder: Dir = None,
) -> None:
    """Serve the board and the dashboard."""
    from swamr.board.locations import BoardPaths
    from swamr.server.listen import bind

    locations = BoardPaths.find(folder)
    access = _access(locations, host, join_token, allow_rejoin)
    database = db if not db or "://" in db else str(Path(db).expanduser().resolve())
    _serve(locations, bind(host, port), access, database, git_dir and git_dir.resolve())


def _access(locations: "BoardPaths", host: str, join_token: str | None, allow_rejoin: bool) -> "Access":
    import socket

    from swamr.server.access import Access
    from swamr.server.guards import is_loopback

    public = not is_loopback(host)
    join_token = (join_token or "").strip() or None
    if public and not join_token:
        raise SwamrError(f"other machines can reach {host}, so it needs --join-token TOKEN or SWAMR_JOIN_TOKEN")
    if public and allow_rejoin:
        raise SwamrError("--allow-rejoin is for loopback only; elsewhere a member rejoins with its key or the token")
    if join_token and not (join_token.isascii() and join_token.isprintable()):
        raise SwamrError(
            "the join token travels in a header, so it must be printable ASCII; try `openssl rand -hex 16`"
        )
    names = [*locations.config.allowed_hosts, *([host, socket.gethostname()] if public else [])]
    return Access(locations.operator_token(), join_token, allow_rejoin, public, frozenset(map(str.lower, names)))


def _serve(
    locations: "BoardPaths",
    listener: "socket.socket",
    access: "Access",
    database: str | None = None,
    git_dir: Path | None = None,
    browser: bool = False,
) -> None:
    from swamr.board.caller import Board
    from swamr.board.locations import Served
    from swamr.server import listen

    usual, url = locations.database(), listen.address(listener)
    board = Board(locations, database or usual, git_dir)

    def ready() -> None:
        show(f"Board: {url} ({board.backend.name})")
        _offer(url, locations, access.operator_token, browser)
        if database and database != usual and board.pipeline():
            say("note: other commands here use this database only while it is served; [board] database keeps it")

    try:
        with locations.serving(Served(url, database or usual)):
            listen.serve(listener, board, access, ready)
    finally:
        board.close(finish_webhooks=False)


def _offer(url: str, locations: "BoardPaths", token: str, browser: bool) -> None:
    import threading
    import webbrowser
    from urllib.parse import quote

    plan = f"?plan={locations.layout.name}" if locations.layout.name else ""
    link = f"{url}/{plan}#token={quote(token, safe='')}"
    show(f"Dashboard: {link}")
    if browser:
        # Opening may not return until the page has loaded, which needs this thread to serve it.
        threading.Thread(target=webbrowser.open, args=[link]).start()


def ui(
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="By default 8080, or else a free one.")] = None,
    browser: Annotated[bool, typer.Option("--browser/--no-browser", help="Open it, or only print its link.")] = True,
    folder: Dir = None,
) -> None:
    """Open the dashboard. If no server is running, serve it until Ctrl-C."""
    from swamr.board.locations import BoardPaths
    from swamr.pipeline.api import Pipeline
    from swamr.server.listen import bind

    pipeline = Pipeline(folder)
    if pipeline.layout.name or pipeline._exists() or not pipeline.layout.plans():
        pipeline.state()
    locations = BoardPaths(pipeline.layout, pipeline.config.board)
    if port is None and (served := locations.served()):
        _offer(served.url, locations, locations.operator_token(), browser)
        return
    try:
        listener = bind("127.0.0.1", PORT if port is None else port)
    except SwamrError:
        if port is not None:
            raise
        listener = bind("127.0.0.1", 0)
    _serve(locations, listener, _access(locations, "127.0.0.1", None, False), browser=browser)
