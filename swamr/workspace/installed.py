"""The files that `install` made in a workspace, so that each task finds them as `install` left them."""

import json
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from swamr.files import delete, write_atomic
from swamr.workspace.stamps import Stamp, is_unchanged, stamp_of

# Python writes these on first use, and checks each against its source.
_CACHE = "__pycache__"


@dataclass(frozen=True)
class Installed:
    inputs: str
    """A digest of the commands and the files that they read."""
    roots: list[str]
    stamps: dict[str, Stamp]
    """Of each file. A folder is listed with a slash at its end, and has no stamp."""

    @classmethod
    def survey(cls, tree: Path, inputs: str, roots: Collection[str], is_kept: Callable[[str], bool]) -> "Installed":
        names = _walk(tree, roots, is_kept)
        return cls(
            inputs, sorted(roots), {name: [] if name[-1] == "/" else stamp_of(f"{tree}/{name}") for name in names}
        )

    @classmethod
    def load(cls, path: Path) -> "Installed | None":
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads(path.read_bytes()))
        return None

    def save(self, path: Path) -> None:
        write_atomic(path, json.dumps(vars(self)).encode())

    def folders(self) -> list[str]:
        """The roots that are folders with something in them."""
        parents = {name.rstrip("/").rpartition("/")[0] for name in self.stamps}
        return [root for root in self.roots if root in parents]

    def damaged(self, tree: Path, is_kept: Callable[[str], bool], *, remove_additions: bool = False) -> str | None:
        """An installed file that has been changed or removed, if there is one. Files that were added do not count."""
        missing = set(self.stamps)
        for name in _walk(tree, self.roots, is_kept):
            if name not in self.stamps:
                if remove_additions:
                    delete(tree / name)
            elif name[-1] == "/" or is_unchanged(f"{tree}/{name}", self.stamps[name]):
                missing.remove(name)
        return min(missing, default=None)


def _walk(tree: Path, roots: Collection[str], is_kept: Callable[[str], bool]) -> Iterator[str]:
    """A folder is listed after it is yielded, so the caller may remove it. `keep` paths may change freely."""
    # A task may have put a link in place of a folder above a root, and what lies behind that link is not ours.
    paths = [tree / root for root in roots if (tree / root).parent.resolve() == (tree / root).parent]
    entries: list[tuple[str, Path | os.DirEntry[str]]] = [(str(p.relative_to(tree)), p) for p in paths]
    while entries:
        name, entry = entries.pop()
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            if entry.is_symlink() or not entry.is_dir():
                if not is_kept(name):
                    yield name
            elif not (name.endswith(_CACHE) or is_kept(f"{name}/")):
                yield f"{name}/"
                entries += ((f"{name}/{inner.name}", inner) for inner in os.scandir(entry))
