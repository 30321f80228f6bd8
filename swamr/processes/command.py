"""Running one command to its end."""

import math
import os
import selectors
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from swamr.files import MIB
from swamr.processes.log import TAIL_LIMIT, Log
from swamr.processes.redirect import Redirect
from swamr.processes.sandbox import Sandbox
from swamr.processes.tree import Tree

FORGE_TOKEN = "SWAMR_FORGE_TOKEN"
"""For swamr alone: no command that it starts is given this variable."""
LINE_LIMIT = 16 * MIB
SURVEY_SECONDS = 1.0
_LATE_SECONDS = 0.25

Stopped = Literal["timeout", "idle", "cancelled"]


def inherited_environment() -> dict[str, str]:
    """Our variables, less those by which a git hook that started us would point git at the user's repository."""
    repository = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
    return {name: value for name, value in os.environ.items() if name not in (*repository, FORGE_TOKEN)}


class Cancel:
    """A flag that any thread or signal handler may set, and that a selector can wait for."""

    def __init__(self) -> None:
        self._read, self._write = os.pipe()
        self._set = False

    def set(self) -> None:
        if not self._set:
            self._set = True
            os.write(self._write, b"x")

    def is_set(self) -> bool:
        return self._set

    def fileno(self) -> int:
        return self._read

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        close(self._read)
        close(self._write)


@dataclass(frozen=True)
class Control:
    """How a command's owner confines it, and stops it: now through `cancel`, or after a crash through `records`."""

    cancel: Cancel = field(default_factory=Cancel)
    records: Path | None = None
    sandbox: Sandbox | None = None
    redirect: Redirect | None = None

    def away_from(self, checkout: Path, workspace: Path) -> Self:
        """This control, for commands that must find the project's code in `workspace` and not in `checkout`."""
        return replace(self, redirect=Redirect(checkout.resolve(), workspace.resolve()))

    @contextmanager
    def inside(
        self, sandbox: Sandbox | None, workspace: Path, *folders: Path, handed_back: Sequence[Path] = ()
    ) -> Iterator[Self]:
        """This control, for commands that the sandbox, if there is one, holds to `workspace` and `folders`."""
        if not sandbox:
            yield self
            return
        with sandbox.opened(workspace, *folders, handed_back=handed_back) as opened:
            yield replace(self, sandbox=opened)

    def for_checks(self) -> Self:
        """Only checks lose the network: an agent needs its model, and an install its registry."""
        return replace(self, sandbox=self.sandbox and replace(self.sandbox, network=self.sandbox.config.network))


class Start(NamedTuple):
    """What to give `Popen`, and the tree to add the process to."""

    command: Sequence[str]
    options: dict[str, Any]
    tree: Tree


@contextmanager
def starting(command: Sequence[str], cwd: Path, env: Mapping[str, str], control: Control) -> Iterator[Start]:
    """Every agent and every check starts through here. Leaving the block ends all that the command started."""
    if control.redirect:
        command, env = control.redirect.apply(command, env)
    env = {name: value for name, value in env.items() if name != FORGE_TOKEN}
    if sandbox := control.sandbox:
        command, env = sandbox.wrap(command, cwd, env)
    try:
        with Tree(control.records) as tree:
            env = {**env, "PWD": str(cwd), **tree.mark}
            yield Start(command, {"cwd": cwd, "env": env, "start_new_session": True}, tree)
    finally:
        if sandbox:
            sandbox.remove_links()


class Limits:
    """When a command must be stopped. Time in which we were ourselves stopped, as by Ctrl-Z, does not count."""

    def __init__(self, cancel: Cancel, timeout: float | None, idle_timeout: float | None) -> None:
        self._cancel, self._timeout, self._idle_timeout = cancel, timeout or math.inf, idle_timeout or math.inf
        self._started = self._heard = self._due = time.monotonic()

    def check(self, heard: float) -> tuple[Stopped | None, float]:
        """Why to stop, and else the seconds to wait before asking again. `heard` is when it last printed."""
        now = time.monotonic()
        paused = now - self._due if now - self._due > _LATE_SECONDS else 0
        self._started, self._heard = self._started + paused, max(self._heard + paused, heard)
        limits: dict[Stopped, float] = {
            "cancelled": now if self._cancel.is_set() else math.inf,
            "timeout": self._started + self._timeout,
            "idle": self._heard + self._idle_timeout,
        }
        self._due = min(*limits.values(), now + SURVEY_SECONDS)
        return next((reason for reason, limit in limits.items() if limit <= now), None), self._due - now


@dataclass(frozen=True)
class Finished:
    exit_code: int
    stopped: Stopped | None
    tail: str
    errors: str = ""
    """The end of stderr alone, if that was asked for."""

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and self.stopped is None


def run(
    command: Sequence[str],
    *,
    cwd: Path,
    log: Path,
    env: Mapping[str, str] | None = None,
    stdin: str | int = "",
    timeout: float | None = None,
    idle_timeout: float | None = None,
    on_line: Callable[[str], str] | None = None,
    keep_errors: bool = False,
    control: Control | None = None,
) -> Finished:
    """Run `command` without a shell, append its output to `log`, and kill every process that it started.

    `env` is the whole environment; by default, ours. `on_line` gets each line of stdout and returns the text to log
    in its place; what it raises stops the command and propagates. OSError means that the command could not start.
    `stdin` is the whole input, or a descriptor to read it from.
    """
    control, errors = control or Control(), bytearray()

    def log_errors(chunk: bytes) -> None:
        output.write(chunk)
        errors[:] = (errors + chunk)[-TAIL_LIMIT:]

    with (
        Log(log) as output,
        starting(command, cwd, os.environ if env is None else env, control) as (command, options, tree),
        tempfile.TemporaryFile() as source,
    ):
        # A file, unlike a pipe, never blocks us on a program that does not read its input.
        source.write(stdin.encode(errors="replace") if isinstance(stdin, str) else b"")
        source.seek(0)
        with subprocess.Popen(
            command,
            stdin=source if isinstance(stdin, str) else stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if on_line or keep_errors else subprocess.STDOUT,
            **options,
        ) as process:
            try:
                tree.add(process.pid)
                sink = _by_line(on_line, output) if on_line else output.write
                pipes = ((process.stdout, sink), (process.stderr, log_errors))
                sinks = {pipe.fileno(): write for pipe, write in pipes if pipe}
                stopped = _watch(process, tree, sinks, control.cancel, timeout, idle_timeout)
            finally:
                tree.end()
            for descriptor, write in sinks.items():
                _drain(descriptor, write)
        if process.returncode and control.sandbox and (notes := control.sandbox.explain(output.tail)):
            output.write(notes if output.tail.endswith("\n") else f"\n{notes}")
        return Finished(process.returncode, stopped, output.tail, errors.decode(errors="replace"))


def _watch(
    process: "subprocess.Popen[bytes]",
    tree: Tree,
    sinks: Mapping[int, Callable[[bytes], None]],
    cancel: Cancel,
    timeout: float | None,
    idle_timeout: float | None,
) -> Stopped | None:
    """Copy output until the command exits or must be stopped. The pipes may outlive it, so their end is no sign."""
    exited = Cancel()

    def wait() -> None:
        process.wait()
        exited.set()

    threading.Thread(target=wait, daemon=True).start()
    heard = surveyed = time.monotonic()
    limits = Limits(cancel, timeout, idle_timeout)
    with selectors.DefaultSelector() as selector:
        for source in (*sinks, exited.fileno(), cancel.fileno()):
            selector.register(source, selectors.EVENT_READ)
        while not exited.is_set():
            reason, seconds = limits.check(heard)
            if reason:
                return reason
            if (now := time.monotonic()) >= surveyed + SURVEY_SECONDS:
                tree.survey()
                surveyed = now
            for key, _ in selector.select(seconds):
                if key.fd in sinks and (chunk := os.read(key.fd, MIB)):
                    sinks[key.fd](chunk)
                    heard = time.monotonic()
                else:
                    selector.unregister(key.fd)
    return None


def _drain(descriptor: int, write: Callable[[bytes], None]) -> None:
    """Pass on what a pipe still holds, which is at most one read's worth, and then its end."""
    os.set_blocking(descriptor, False)
    with suppress(BlockingIOError):
        write(os.read(descriptor, MIB))
    write(b"")


def _by_line(on_line: Callable[[str], str], output: Log) -> Callable[[bytes], None]:
    partial = bytearray()

    def write(chunk: bytes) -> None:
        partial.extend(chunk)
        cut = partial.rfind(b"\n", len(partial) - len(chunk)) + 1
        if not chunk or len(partial) > LINE_LIMIT:
            cut = len(partial)
        if cut:
            lines = partial[:cut].removesuffix(b"\n").split(b"\n")
            del partial[:cut]
            output.write("".join(on_line(line.decode(errors="replace")) for line in lines))

    return write
