"""Requests from inside a sandbox, as files in a folder that both sides can write to.

Files get through where a socket would not: the sandboxes of Claude Code and Codex forbid sockets, and a container may
not share them. The asker writes NAME.request; the server takes it away, and then writes NAME.answer.
"""

import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from swamr.errors import SwamrError
from swamr.files import MIB, write_atomic
from swamr.processes.command import Cancel

PICK_UP_SECONDS = 60
_LOOK_SECONDS = 0.05
_AT_ONCE = 4


def ask(folder: Path, request: bytes) -> bytes:
    asked = folder / f"{os.urandom(8).hex()}.request"
    answered, deadline = asked.with_suffix(".answer"), time.monotonic() + PICK_UP_SECONDS
    if len(request) > MIB:
        raise SwamrError("the command is longer than 1 MiB; put long text in a file and name the file")
    write_atomic(asked, request)
    try:
        while not answered.exists():
            if time.monotonic() > deadline and asked.exists():
                raise SwamrError("the run that started this agent does not answer; write result.json and exit")
            time.sleep(_LOOK_SECONDS / 5)
        return answered.read_bytes()
    finally:
        asked.unlink(missing_ok=True)
        answered.unlink(missing_ok=True)


@contextmanager
def serving(folder: Path, answer: Callable[[bytes, Cancel], bytes]) -> Iterator[None]:
    """Answer requests until the block ends, which sets the flag that `answer` is given.

    The other side may do anything to the folder, so it is held by a descriptor, and no link in it is followed.
    """
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    closing, cancel = threading.Event(), Cancel()

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644, dir_fd=descriptor)

    def reply(name: str, request: bytes) -> None:
        data = answer(request, cancel)
        with open(f"{name}.part", "xb", opener=opener) as file:
            file.write(data)
        os.rename(f"{name}.part", f"{name}.answer", src_dir_fd=descriptor, dst_dir_fd=descriptor)

    def listen() -> None:
        while not closing.wait(_LOOK_SECONDS):
            for name in os.listdir(descriptor):  # noqa: PTH208 - a Path takes no descriptor.
                if name.endswith(".request"):
                    with suppress(OSError), open(name, "rb", opener=opener) as file:
                        os.unlink(name, dir_fd=descriptor)
                        pool.submit(reply, name.removesuffix(".request"), file.read(MIB))

    pool, listener = ThreadPoolExecutor(_AT_ONCE), threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        yield
    finally:
        closing.set()
        listener.join()
        cancel.set()
        pool.shutdown(cancel_futures=True)
        os.close(descriptor)
        shutil.rmtree(folder, ignore_errors=True)
