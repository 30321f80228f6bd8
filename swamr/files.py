"""Reading what users wrote, and writing and locking so that a kill at any moment leaves a whole file."""

import fcntl
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from swamr.errors import SwamrError

MIB = 1024 * 1024


def read_text(path: Path, limit: int = 8 * MIB) -> str:
    """Return a UTF-8 file's text without its byte order mark. Line ends stay as they were saved."""
    try:
        with path.open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > limit
            data = b"" if too_large else file.read(limit + 1)
    except OSError as error:
        raise SwamrError(f"{path}: {error.strerror}; check the path and its permissions") from error
    if too_large or len(data) > limit:
        raise SwamrError(f"{path}: larger than the limit of {limit / MIB:g} MiB; split it or trim it")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SwamrError(f"{path}:{line}: the file's encoding is not UTF-8; save it as UTF-8") from error


@contextmanager
def staged(path: Path, data: bytes, *, scratch: Path | None = None) -> Iterator[None]:
    """Put `data` on the disk now, and make it the content of `path` when the block ends without an error.

    Callers that hold a lock give a fixed `scratch` name on the same file system, so that kills leave no stray files.
    """
    path = path.resolve()
    scratch = scratch or path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with scratch.open("wb") as file:
            if path.exists():
                os.fchmod(file.fileno(), path.stat().st_mode)
            file.write(data)
            file.flush()
            sync(file.fileno())
        yield
        scratch.replace(path)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


def write_atomic(path: Path, data: bytes) -> None:
    """Replace a file so that a reader, or a power cut, finds either the old content or the new."""
    with staged(path, data):
        pass


def sync(descriptor: int) -> None:
    """Make what was written survive a power cut. On macOS, `fsync` leaves it in the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # Network file systems refuse it.
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Make the renames done in a folder survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)


def delete(path: Path) -> None:
    """Remove a file or a tree, even one with read-only folders, such as Go's module cache. No link is followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    import shutil

    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(0o700)
        for child in path.iterdir():
            delete(child)
        path.rmdir()


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[int]:
    """Hold an exclusive lock, and yield its descriptor. Without `wait`, raise BlockingIOError if it is taken.

    The kernel drops the lock when its holder dies, so none is ever stale. This is `flock` itself because the filelock
    package waits by polling, and importing it takes half of the start-up time that `swamr update` may spend.
    """
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield file.fileno()


def safe_name(text: str) -> str:
    """Spell any id as one path or branch component. An id that had to change gains a checksum, to stay distinct."""
    name = re.sub(r"[^A-Za-z0-9_.-]+|\.{2,}", "-", text)[:80].strip(".-").removesuffix(".lock")
    if name and name == text:
        return name
    return f"{name or 'task'}-{digest(text.encode(errors='replace'))}"


def digest(data: bytes) -> str:
    """A short checksum, to notice change. It is no defence against forgery."""
    return f"{zlib.crc32(data):08x}"
