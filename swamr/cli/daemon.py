"""`swamr daemon` and `swamr drop`."""

import json
import math
import os
import sys
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from swamr.cli.common import Dir, say, show
from swamr.cli.run import AllowRed, Concurrency, ExecutorName, Onto, Remote, Temporal, Trust, finish, perform
from swamr.errors import SwamrError
from swamr.files import MIB
from swamr.pipeline.api import Pipeline
from swamr.resources import render

if TYPE_CHECKING:
    from swamr.inbox.folders import Folders

_STDIN_LIMIT = 256 * MIB
_NOT_PASSED_ON = ("--systemd", "--dir")
# After the grace period, agents are killed and their work is committed.
_WINDING_UP_SECONDS = 60


def daemon(
    once: Annotated[bool, typer.Option("--once", help="Do what is there now, and exit.")] = False,
    ignore_settle: Annotated[
        bool, typer.Option("--ignore-settle", help="Take items at once, even if they have just changed.")
    ] = False,
    concurrency: Concurrency = None,
    executor: ExecutorName = None,
    onto: Onto = None,
    allow_red: AllowRed = False,
    trust: Trust = False,
    temporal: Temporal = None,
    remote: Remote = None,
    systemd: Annotated[
        bool, typer.Option("--systemd", help="Print a systemd user unit for this command, and start nothing.")
    ] = False,
    folder: Dir = None,
) -> None:
    """Watch swamr/tasks/inbox/, and run each item put there as a task. The plan's tasks run too."""
    from swamr.runner.context import Options

    pipeline = _project(folder)
    if systemd:
        show(_unit(pipeline).rstrip())
        return
    inbox, settings = _folders(pipeline).inbox, pipeline.config.inbox
    options = Options(
        concurrency=concurrency,
        executor=executor,
        trust=trust,
        onto=onto,
        allow_red=allow_red,
        forever=not once,
        inbox_settle_seconds=0 if ignore_settle else settings.inbox_settle_seconds,
        temporal=temporal,
        remote=remote,
    )
    if not once:
        say(f"Watching {inbox}")
    result, stop = perform(pipeline, options, grace=settings.grace_seconds)
    if once:
        finish(result)
        return
    # A daemon has not failed if tasks are unfinished, only if it had to stop by itself.
    show(f"The daemon stopped because {stop.reason}")
    if not stop.by_request:
        raise typer.Exit(1)


def _named(path: str) -> Path:
    """An empty name, as from an unset shell variable, would be read as the current folder."""
    if not path:
        raise SwamrError("a path to drop is empty; name a file or a folder, or write . for this one")
    return Path(path)


def drop(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            parser=_named,
            help="Files or folders to copy, an item each; - reads stdin.",
            show_default=False,
        ),
    ] = None,
    message: Annotated[
        str | None, typer.Option("--message", "-m", metavar="TEXT", help="A request; with paths, all are one item.")
    ] = None,
    folder: Dir = None,
) -> None:
    """Put a file, a folder or a message into the inbox, for `swamr daemon` to work on."""
    from swamr.inbox import items, publishing
    from swamr.runner.lock import is_running

    pipeline = _project(folder)
    sources = [path for path in paths or () if str(path) != "-"]
    files = {"input.txt": _stdin()} if len(sources) < len(paths or ()) else {}
    if message is not None:
        if not message.strip():
            raise SwamrError("the message is empty; say what is to be done")
        files["request.md"] = os.fsencode(message.removesuffix("\n") + "\n")
    if not sources and not files:
        raise SwamrError("there is nothing to drop; name a file or a folder, or give a message with -m")
    inbox, ignored = _folders(pipeline).inbox, pipeline.config.inbox.ignore_name_suffixes
    for source in sources:
        publishing.check(source, inbox)
    if files:
        name = items.name_for_text(message or "input")
        show(str(publishing.publish(inbox, name, sources, files, ignored)))
    else:
        for source in sources:
            show(str(publishing.publish(inbox, publishing.name_of(source), [source], {}, ignored)))
    if not is_running(pipeline.layout):
        say("No daemon is running; `swamr daemon` takes it from there.")


def _project(folder: Path | None) -> Pipeline:
    try:
        pipeline = Pipeline(folder)
    except SwamrError as error:
        raise SwamrError(f"{error}; `swamr init --inbox` makes one that needs no plan") from error
    pipeline.state()
    return pipeline


def _folders(pipeline: Pipeline) -> "Folders":
    from swamr.inbox.folders import Folders

    folders = Folders.of(pipeline.layout, pipeline.config)
    folders.make()
    return folders


def _stdin() -> bytes:
    data = sys.stdin.buffer.read(_STDIN_LIMIT + 1)
    if not 0 < len(data) <= _STDIN_LIMIT:
        raise SwamrError(f"stdin must hold 1 byte to {_STDIN_LIMIT // MIB} MiB; for more, save a file and drop that")
    return data


def _unit(pipeline: Pipeline) -> str:
    """The daemon's flags are passed on as they were typed, except that the project's folder is made absolute."""
    typed = sys.argv[sys.argv.index("daemon") + 1 :]
    flags = [word for last, word in pairwise(["", *typed]) if last != "--dir" and not word.startswith(_NOT_PASSED_ON)]
    words = [sys.executable, "-P", "-m", "swamr", "daemon", *flags, "--dir", str(pipeline.layout.home)]
    words += ["--plan", pipeline.layout.name] if pipeline.layout.name else []
    return render(
        "systemd/swamr.service",
        command=" ".join(_quoted(word).replace("$", "$$") for word in words),
        path=_quoted(f"PATH={os.environ.get('PATH', os.defpath)}"),
        stop_seconds=math.ceil(pipeline.config.inbox.grace_seconds) + _WINDING_UP_SECONDS,
    )


def _quoted(word: str) -> str:
    """systemd reads the escapes that JSON writes, and gives a meaning to the percent sign."""
    return json.dumps(word, ensure_ascii=False).replace("%", "%%")
