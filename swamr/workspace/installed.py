"""The files that `install` made in a workspace, so that each task finds them as `install` left them."""

import json
import os
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from swamr.files import delete, write_atomic

# Python writes these on first use, and checks each against its source.
_CACHE = "__pycache__"

Stamp = list[int]


@dataclass(frozen=True)
class Installed:
    inputs: str
    """A digest of the commands and the files that they read."""
    roots: list[str]
    stamps: dict[str, Stamp]

    @classmethod
    def survey(cls, tree: Path, inputs: str, roots: Collection[str], is_kept: Callable[[str], bool]) -> "Installed":
        return cls(inputs, sorted(roots), dict(_walk(tree, roots, is_kept)))

    @classmethod
    def load(cls, path: Path) -> "Installed | None":
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads(path.read_bytes()))
        return None

    def save(self, path: Path) -> None:
        write_atomic(path, json.dumps(vars(self)).encode())

    def is_intact(self, tree: Path, is_kept: Callable[[str], bool], *, remove_additions: bool = False) -> bool:
        """Whether no installed file has been changed or removed. Files that were added do not count."""
        unchanged = 0
        for name, stamp in _walk(tree, self.roots, is_kept):
            if name in self.stamps:
                unchanged += stamp == self.stamps[name]
            elif remove_additions:
                delete(tree / name)
        return unchanged == len(self.stamps)


def _walk(tree: Path, roots: Collection[str], is_kept: Callable[[str], bool]) -> Iterator[tuple[str, Stamp]]:
    """A folder is listed after it is yielded, so the caller may remove it. `keep` paths may change freely."""
    # A task may have put a link in place of a folder above a root, and what lies behind that link is not ours.
    names = [root for root in roots if (tree / root).parent.resolve() == (tree / root).parent]
    while names:
        name = names.pop()
        path = f"{tree}/{name}"
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            found = os.lstat(path)
            if not stat.S_ISDIR(found.st_mode):
                # A virtual environment breaks when the interpreter that it links to is removed.
                dangling = stat.S_ISLNK(found.st_mode) and not os.path.exists(path)  # noqa: PTH110
                if not is_kept(name):
                    yield name, [found.st_size, found.st_mtime_ns, found.st_mode, int(dangling)]
            elif not (name.endswith(_CACHE) or is_kept(f"{name}/")):
                yield name, []
                names += (f"{name}/{entry}" for entry in os.listdir(path))  # noqa: PTH208 (a Path for each is slow)
