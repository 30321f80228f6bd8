"""The files that an agent leaves in a workspace and that no commit takes. The checks must not pass because of them."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from swamr.files import MIB, delete
from swamr.guards.patterns import found
from swamr.workspace.git import within
from swamr.workspace.stamps import Stamp, is_unchanged, stamp_of
from swamr.workspace.workspace import Workspace

_MOST_BYTES = 50 * MIB
_MOST_FILES = 1000


@dataclass
class SetAside:
    """`made` are gone from the workspace. `changed` were there before the agent, and only a reset restores them."""

    made: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    saved: list[str] = field(default_factory=list)
    """The files of `made` that still exist elsewhere."""


class IgnoredFiles:
    """Make this before the agent starts. `keep` paths, and caches that their tools check, are left alone."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        config, installed = workspace.rules.config, workspace.installed_roots
        self._before: dict[str, Stamp] = {}
        if config.setup or config.install or workspace.copied or config.keep:
            for name in self._walk():
                # The workspace itself notices a change to what `install` made.
                watched = not (name.endswith("/") or within(name, installed))
                self._before[name] = stamp_of(f"{workspace.path}/{name}") if watched else []

    def set_aside(self, into: Path) -> SetAside:
        """Call this once the work is committed. Dependencies, and what is past a limit of size, are not saved."""
        tree, result, room = self._workspace.path, SetAside(), _MOST_BYTES
        new = []
        for name in self._walk():
            if name not in self._before:
                new.append(name)
            elif (stamp := self._before[name]) and not is_unchanged(f"{tree}/{name}", stamp):
                result.changed.append(name)
        result.made = sorted(name for name in new if not name.endswith("/"))
        if result.made:
            delete(into)
        for name in result.made:
            if len(result.saved) < _MOST_FILES and not found("junk", "folders", name):
                status = (tree / name).lstat()
                if stat.S_ISREG(status.st_mode) and status.st_size <= room:
                    (into / name).parent.mkdir(parents=True, exist_ok=True)
                    with suppress(PermissionError):
                        shutil.move(tree / name, into / name)
                        result.saved.append(name)
                        room -= status.st_size
        self._remove(new)
        return result

    def _remove(self, names: list[str]) -> None:
        """Each folder comes before what it holds. One that still holds a cache or a `keep` path stays."""
        for name in reversed(names):
            path = self._workspace.path / name
            if name.endswith("/"):
                with suppress(OSError):
                    path.rmdir()
                continue
            try:
                path.unlink(missing_ok=True)
            except PermissionError:  # Go's module cache, for one, has read-only folders.
                path.parent.chmod(0o700)
                path.unlink()

    def _walk(self) -> Iterator[str]:
        """All that is in no commit. A folder's name ends in a slash, and no link is followed."""
        tree, rules = self._workspace.path, self._workspace.rules
        names = [
            name + "/" * ((tree / name).is_dir() and not (tree / name).is_symlink())
            for name in self._workspace.clone.untracked()
        ]
        while names:
            name = names.pop()
            if found("ignored", "caches", name) or rules.is_kept(name):
                continue
            yield name
            if name.endswith("/"):
                with suppress(OSError), os.scandir(f"{tree}/{name}") as entries:
                    names += (name + entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries)
