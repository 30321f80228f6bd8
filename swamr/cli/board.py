"""The board from a terminal: on the project's machine directly, or anywhere through `--server`."""

import inspect
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from swamr.cli.common import Dir, Json, say, show, show_json
from swamr.errors import SwamrError, listed
from swamr.layout import Layout, name_in_project

if TYPE_CHECKING:
    from pydantic import BaseModel

    from swamr.board.caller import Board
    from swamr.board.client import BoardClient
    from swamr.board.models import Post

app = typer.Typer(help="The board: posts, claims, file locks and briefings.", no_args_is_help=True)

Member = Annotated[str | None, typer.Option("--as", envvar="SWAMR_AS", metavar="NAME", help="The member who acts.")]
Server = Annotated[
    str | None, typer.Option(envvar="SWAMR_SERVER", metavar="URL", help="Work through a `swamr serve` there.")
]
Hub = Annotated[str, typer.Option("--hub", "--team", envvar="SWAMR_TEAM", metavar="NAME", help="The hub or team.")]
Channel = Annotated[str, typer.Option("--channel", "-c", help="Where to post it.")]
Key = Annotated[str, typer.Argument(help="A plan's task id, `file:PATH`, or any other key.", show_default=False)]
Words = Annotated[str, typer.Argument(metavar="[TEXT]", show_default=False)]
Limit = Annotated[int, typer.Option(min=1, metavar="N")]


def open_board(folder: Path | None, *, make: bool = False) -> "Board":
    from swamr.board.caller import Board
    from swamr.board.locations import BoardPaths

    locations = BoardPaths.find(folder)
    if not make and not locations.has_board():
        raise SwamrError("there is no board here yet; `swamr board join` or `swamr team create` makes one")
    return Board(locations)


def _leader(board: "Board", hub: str) -> str | None:
    """In a team, whoever gives no name is its leader, since members take work from nobody else."""
    from swamr.board import teams

    return next((team.leader for team in teams.listing(board) if team.name == hub), None)


@dataclass(frozen=True)
class Where:
    """The options that every command here takes."""

    member: Member = None
    hub: Hub = "default"
    server: Server = None
    as_json: Json = False
    folder: Dir = None

    @contextmanager
    def client(self, *, make: bool = False) -> Iterator["BoardClient"]:
        if self.server:
            from swamr.board.remote import connect

            with connect(self.server, self.hub, self.member) as client:
                yield client
            return
        from swamr.board import beads
        from swamr.server.local import local_client

        with closing(open_board(self.folder, make=make)) as board:
            yield local_client(board, self.hub, self.member or _leader(board, self.hub))
            for warning in beads.mirror(plan) if make and (plan := board.pipeline()) else ():
                say(f"warning: {warning}")

    def tell(self, value: "BaseModel | dict[str, Any]", text: str | Sequence[str]) -> None:
        if self.as_json:
            from pydantic_core import to_jsonable_python

            show_json(to_jsonable_python(value))
        elif text:
            show(text if isinstance(text, str) else "\n".join(text))
        else:
            say("Nothing to show.")


def command(function: Callable[..., None]) -> None:
    """Add a command whose first parameter is a `Where`. Its options follow the command's own."""
    shared = inspect.signature(Where).parameters
    own = list(inspect.signature(function).parameters.values())[1:]

    def call(**values: Any) -> None:
        function(Where(**{name: values.pop(name) for name in shared}), **values)

    call.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    app.command(function.__name__.strip("_").replace("_", "-"), help=function.__doc__)(call)


def _line(post: "Post") -> str:
    tag = " ".join(filter(None, [post.kind if post.kind != "message" else "", post.task_key]))
    text = post.content.replace("\n", "\n    ")
    time = post.created_at[5:16].replace("T", " ")
    return f"{post.post_id[:8]} {time} {post.author}{f' [{tag}]' if tag else ''}: {text}"


@command
def join(
    where: Where,
    name: Annotated[str | None, typer.Option(help="The name to show, if not the id.")] = None,
    kind: Annotated[str, typer.Option("--type", help="agent or human.")] = "agent",
    webhook: Annotated[str | None, typer.Option(metavar="URL", help="A URL to notify of mentions.")] = None,
) -> None:
    """Become a member, or get a new key. --json prints the key."""
    from swamr.board import remote
    from swamr.board.client import BoardClient

    member = where.member or remote.default_name()
    if where.server:
        with BoardClient(where.server, where.hub) as client:
            joined = remote.join(client, member, name, kind, webhook)
    else:
        with where.client(make=True) as client:
            joined = client.join(member, name=name, type=kind, webhook_url=webhook)
    where.tell(joined, f"{member} joined {where.hub}. Give --as {member}, or set SWAMR_AS, from here on.")


@command
def read(where: Where, channel: Annotated[str, typer.Argument()] = "general", limit: Limit = 10) -> None:
    """Read a channel's newest posts. The plan's transitions are in `plan`."""
    with where.client() as client:
        posts = client.read(channel, limit)
    where.tell({"posts": posts}, [_line(post) for post in reversed(posts)])


@command
def post(
    where: Where,
    channel: str,
    text: str,
    kind: Annotated[str, typer.Option(help="message, hypothesis, review, question, escalation…")] = "message",
    task_key: Annotated[str | None, typer.Option(metavar="KEY", help="The task that it is about.")] = None,
) -> None:
    """Post to a channel. @NAME mentions a member."""
    with where.client(make=True) as client:
        made = client.post(channel, text, kind=kind, task_key=task_key)
    where.tell(made, f"Posted {made.post_id} to #{made.channel}.")


@command
def reply(where: Where, post_id: str, text: Words = "") -> None:
    """Reply to a post, by the id that `read` shows, or, with no text, read its replies."""
    with where.client() as client:
        replies = [client.reply(post_id, text)] if text else client.replies(post_id)
    where.tell({"replies": replies}, [f"{reply.member_name}: {reply.content}" for reply in replies])


def _named(where: Where) -> Where:
    """Two callers with no name would be one holder, and would not keep each other out."""
    if not where.member and not where.server:
        raise SwamrError("say who holds the claim, with --as NAME or SWAMR_AS")
    return where


@command
def claim(where: Where, key: Key, text: Words = "", channel: Channel = "general") -> None:
    """Claim a task. Exit 5 if another has it, or if it cannot start yet."""
    with _named(where).client(make=True) as client:
        where.tell(client.claim(channel, key, text), f"Claimed {key}.")


def _from_root(path: str, folder: Path | None) -> str:
    """Make a path relative to the project's root, if it is absolute or exists only from a subfolder."""
    layout = Layout.find_or_new(folder)
    here = Path(os.path.normpath(Path.cwd() / path))
    local = Path(path).is_absolute() or (os.path.lexists(here) and not os.path.lexists(layout.root / path))
    name = name_in_project(here, layout.root) if local and layout.dir.is_dir() else None
    return str(name or path)


@command
def claim_file(where: Where, path: str, text: Words = "", channel: Channel = "general") -> None:
    """Claim a file or a folder, by its path from the project's root. Exit 5 if another has it."""
    path = _from_root(path, where.folder)
    with _named(where).client(make=True) as client:
        done = f"Claimed {path}. To release it: swamr board report {shlex.quote(f'file:{path}')} done"
        where.tell(client.claim_file(channel, path, text), done)


@command
def assign(
    where: Where,
    key: Key,
    assignee: str,
    text: Words = "",
    take_over: Annotated[bool, typer.Option("--take-over", help="Take it from its holder.")] = False,
    channel: Channel = "general",
) -> None:
    """Claim a task in a member's name, and mail it to them."""
    with where.client(make=True) as client:
        where.tell(client.assign(channel, key, assignee, text, take_over=take_over), f"Assigned {key} to {assignee}.")


@command
def touch(where: Where, key: Key) -> None:
    """Renew your claim."""
    with _named(where).client() as client:
        client.touch(key)
    where.tell({"touched": True, "task_key": key}, f"Renewed {key}.")


@command
def report(
    where: Where,
    key: Key,
    status: Literal["done", "failed", "blocked"],
    text: Words = "",
    file: Annotated[list[str] | None, typer.Option(metavar="PATH", help="A file that changed; repeatable.")] = None,
    channel: Channel = "general",
) -> None:
    """Report a result and release your claim. For a plan's task, `done` runs QA first, and exits 1 if that fails."""
    with _named(where).client(make=True) as client:
        where.tell(client.report(channel, key, status, text, file or ()), f"Reported {key} as {status}.")


@command
def claims(where: Where, mine: Annotated[bool, typer.Option("--mine", help="Only those of --as.")] = False) -> None:
    """List the open claims: on tasks, on files and on the plan."""
    with (_named(where) if mine else where).client() as client:
        # To a server, `unknown` means whoever holds the key.
        held = client.mine(where.member or "unknown").claims if mine else client.claims()
    where.tell(
        {"claims": held},
        [f"{post.task_key}: {post.member_name}: {' '.join(post.content.split())[:100]}" for post in held],
    )


@command
def expire(where: Where, minutes: Annotated[float | None, typer.Option(min=0, help="The age.")] = None) -> None:
    """Release the claims that have not been renewed for some minutes."""
    with where.client() as client:
        keys = client.expire(minutes)
    where.tell({"expired": keys}, f"Expired {listed(keys, 50) or 'nothing'}.")


@command
def members(where: Where) -> None:
    """List the members, as alive, dying or dead."""
    with where.client() as client:
        health = client.liveness()
    groups = {"alive": health.alive, "dying": health.dying, "dead": health.dead}
    lines = [f"{one.member_id} ({one.member_type}): {word}" for word, group in groups.items() for one in group]
    where.tell(health, [*lines, *([health.recommendation] if health.orphaned_claims else [])])


@command
def remove(where: Where, name: str) -> None:
    """Remove a member, with its key and its claims."""
    with where.client() as client:
        client.remove(name)
    where.tell({"deleted": name}, f"Removed {name}.")


@command
def channels(where: Where) -> None:
    """List the channels."""
    with where.client() as client:
        names = client.channels()
    where.tell({"channels": names}, names)


@command
def summary(where: Where, limit: Limit = 10) -> None:
    """Show the newest posts of all channels, and the open claims."""
    with where.client() as client:
        text = client.summary(limit)
    where.tell({"summary": text}, text)


@command
def briefing(
    where: Where, task: Annotated[str, typer.Argument(help="Its words and paths.")], limit: Limit = 15
) -> None:
    """Find the posts relevant to a task."""
    with where.client() as client:
        found = client.briefing(task, limit)
    lines = [
        f"{one.score:5.2f} #{one.channel} {one.member_name}: {' '.join(one.content.split())}" for one in found.posts
    ]
    where.tell(found, lines)


@command
def suggest(where: Where) -> None:
    """Say what could be done next."""
    with where.client() as client:
        found = client.suggest()
    where.tell(found, [f"{one.reason}. {one.suggestion}" for one in found.suggestions])


@command
def score(where: Where, history: Annotated[bool, typer.Option("--history", help="Show past scores.")] = False) -> None:
    """Calculate the coordination score."""
    with where.client() as client:
        scores = client.scores() if history else [client.score()]
    lines = [
        f"{one.computed_at[:19]} score {one.coord_score}: {one.tasks_shipped} shipped, {one.agents_active} active,"
        f" {one.files_with_multi_editors} shared files, {one.unclaimed_tasks} unclaimed"
        for one in scores
    ]
    where.tell({"scores": scores} if history else scores[0], lines)


@app.command()
def sync(folder: Dir = None) -> None:
    """Post the plan's new status changes, and send pending updates to beads. Exit 1 if `bd` fails."""
    from swamr.board.project import ProjectBoard
    from swamr.pipeline.api import Pipeline

    with closing(ProjectBoard(Pipeline(folder))) as board:
        warnings = board.catch_up()
    for warning in warnings:
        say(f"error: {warning}")
    if warnings:
        raise typer.Exit(1)
    show("The board is up to date with the plan.")


@app.command()
def copy(
    to: Annotated[str, typer.Argument(metavar="URL", help="An empty database, as postgresql://…")],
    source: Annotated[Path | None, typer.Option("--from", help="A SQLite board, if not the project's.")] = None,
    folder: Dir = None,
) -> None:
    """Copy a SQLite board to PostgreSQL. Keys stay valid. Stop its server first, or later writes stay behind."""
    from swamr.board.backend import open_backend
    from swamr.board.copy import copy_board
    from swamr.board.locations import BoardPaths

    path = source or Path(BoardPaths.find(folder).database())
    if not path.is_file():
        raise SwamrError("there is no SQLite board to copy; name its file with --from")
    if "://" not in to:
        raise SwamrError(f"{to} is not a database's URL; write it as postgresql://USER@HOST:PORT/NAME")
    with closing(open_backend(str(path))) as old, closing(open_backend(to)) as new:
        counts = copy_board(old, new)
    show(f"Copied {counts['hubs']} hubs, {counts['members']} members and {counts['posts']} posts to {new.name}.")
    show("Serve it with `swamr serve --db URL`. The git store stays where it is.")
