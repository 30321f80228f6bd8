"""Telling whether a file has changed. `git stash` and `npm install` write files again just as they were."""

import os
import stat
import zlib
from contextlib import suppress

from swamr.files import MIB

_LARGEST_READ = MIB

Stamp = list[int]
"""A file's size, time and mode, and then a checksum if it is small. What does not exist has an empty stamp."""


def stamp_of(path: str) -> Stamp:
    found = _status(path)
    return [*found, *_checksum(path, found)]


def is_unchanged(path: str, stamp: Stamp) -> bool:
    found = _status(path)
    if found == stamp[:3]:
        return True
    if not (found and stamp[3:]) or found[0] != stamp[0] or (found[2] ^ stamp[2]) & stat.S_IXUSR:
        return False
    return _checksum(path, found) == stamp[3:]


def _status(path: str) -> list[int]:
    with suppress(OSError):
        found = os.lstat(path)
        # A virtual environment breaks when the interpreter that it links to is removed.
        dangling = stat.S_ISLNK(found.st_mode) and not os.path.exists(path)  # noqa: PTH110
        return [-1 if dangling else found.st_size, found.st_mtime_ns, found.st_mode]
    return []


def _checksum(path: str, status: list[int]) -> list[int]:
    with suppress(OSError):
        if status and stat.S_ISLNK(status[2]):
            return [zlib.crc32(os.fsencode(os.readlink(path)))]  # noqa: PTH115
        if status and stat.S_ISREG(status[2]) and status[0] <= _LARGEST_READ:
            with open(path, "rb") as file:  # noqa: PTH123 (a Path for each is slow)
                return [zlib.crc32(file.read())]
    return []
