"""Requests from inside a sandbox, as files in a folder that both sides can write to.

Files get through where a socket would not: the sandboxes of Claude Code and Codex forbid sockets, and a container may
not share them. The asker writes NAME.request; the server takes it away, and then writes NAME.answer. The
asker holds a lock on its request while it waits, by which the server sees when it has been killed.
"""

import fcntl
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from swamr.errors import SwamrError
from swamr.files import MIB
from swamr.processes.command import Cancel

PICK_UP_SECONDS = 60
_LOOK_SECONDS = 0.05
_AT_ONCE = 16


def ask(folder: Path, request: bytes) -> bytes:
    draft = folder / f"{os.urandom(8).hex()}.draft"
    asked, answered = draft.with_suffix(".request"), draft.with_suffix(".answer")
    deadline = time.monotonic() + PICK_UP_SECONDS
    if len(request) > MIB:
        raise SwamrError("the command is longer than 1 MiB; put long text in a file and name the file")
    try:
        with draft.open("wb") as file:
            file.write(request)
            file.flush()
            _lock(file)
            draft.rename(asked)
            while not answered.exists():
                if not folder.is_dir() or (time.monotonic() > deadline and asked.exists()):
                    raise SwamrError("the run that started this agent does not answer; write result.json and exit")
                time.sleep(_LOOK_SECONDS / 5)
        return answered.read_bytes()
    finally:
        asked.unlink(missing_ok=True)
        answered.unlink(missing_ok=True)


def _lock(file: BinaryIO) -> bool:
    """Take the file's lock, if the file system has locks. Return False if another process holds it."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


@contextmanager
def serving(folder: Path, answer: Callable[[bytes, Cancel], bytes]) -> Iterator[None]:
    """Answer requests until the block ends. The flag that `answer` is given is set then, or when its asker has gone.

    The other side may do anything to the folder, so it is held by a descriptor, and no link in it is followed.
    """
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    closing = threading.Event()
    # A lock may not reach out of a container. An asker whose lock was never seen counts as waiting to the end.
    waiting: dict[BinaryIO, Cancel] = {}
    unwatched = Cancel()

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644, dir_fd=descriptor)

    def reply(name: str, request: bytes, cancel: Cancel) -> None:
        data = answer(request, cancel)
        with open(f"{name}.part", "xb", opener=opener) as file:
            file.write(data)
        os.rename(f"{name}.part", f"{name}.answer", src_dir_fd=descriptor, dst_dir_fd=descriptor)

    def pick_up(name: str) -> None:
        with open(name, "rb", opener=opener) as file:
            os.unlink(name, dir_fd=descriptor)
            request, cancel = file.read(MIB), unwatched
            if not _lock(file):
                cancel = waiting[os.fdopen(os.dup(file.fileno()), "rb")] = Cancel()
        pool.submit(reply, name.removesuffix(".request"), request, cancel)

    def release(file: BinaryIO) -> None:
        waiting.pop(file).set()
        file.close()

    def listen() -> None:
        while not closing.wait(_LOOK_SECONDS):
            for file in [file for file in waiting if _lock(file)]:
                release(file)
            for name in os.listdir(descriptor):  # noqa: PTH208 - a Path takes no descriptor.
                if name.endswith(".request") and len(waiting) < _AT_ONCE:
                    with suppress(OSError):
                        pick_up(name)

    pool, listener = ThreadPoolExecutor(_AT_ONCE), threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        yield
    finally:
        closing.set()
        listener.join()
        unwatched.set()
        for file in list(waiting):
            release(file)
        pool.shutdown(cancel_futures=True)
        os.close(descriptor)
        shutil.rmtree(folder, ignore_errors=True)
