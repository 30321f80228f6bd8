"""A checkout that git left between two commits: which of its files are git's, and putting those back.

A file is git's only if all that it holds is in one of the commits: it is the new file, its beginning, or missing.
Anything else is the user's, and is never touched.
"""

import hashlib
import os
import stat
from collections.abc import Collection
from contextlib import suppress
from typing import Literal, NamedTuple

from swamr.workspace.checkout import Checkout, folders_of, is_file
from swamr.workspace.git import GitError

_LINK, _SUBMODULE, _EXECUTABLE = "120000", "160000", "100755"
_BLOCK = 512
_MOST_FAILURES = 10

_Found = Literal["untouched", "old", "new", "part", "missing", "edited"]


class _Entry(NamedTuple):
    mode: str
    blob: str


class _Change(NamedTuple):
    old: _Entry | None
    new: _Entry | None


class HalfWritten:
    """The paths in `spared` are known to be the user's. So is a file that is older than `began_ns`."""

    def __init__(self, checkout: Checkout, old: str, new: str, spared: Collection[str], began_ns: int) -> None:
        self._git, self._root, self._began_ns = checkout.git, checkout.path, began_ns
        changes, since = self._diff(old, new), self._diff(old, "HEAD")
        self._changes = {path: change for path, change in changes.items() if path not in since and path not in spared}
        self._no_blob = "0" * len(old)
        self._has_modes = self._git.ask("config", "--bool", "core.fileMode") != "false"
        self._is_sparse = self._git.ask("config", "--bool", "core.sparseCheckout") == "true"
        self._read_index()
        self._found: dict[str, _Found] = {}
        self.committed = [path for path in changes if path in since and since[path].new != changes[path].new]
        """The paths that the user has committed since, as neither commit has them."""
        self.written: list[str] = []
        """The paths at which git has written or removed a file."""
        self.edited: list[str] = []
        """The paths that the user has changed since."""

    def sort(self, *, undoing: bool) -> None:
        """Fill `written` and `edited`. With `undoing`, an earlier `restore` was cut short too."""
        self._found = {path: self._look(path, change, undoing) for path, change in self._changes.items()}
        unreached = set() if undoing else self._unreached()
        for path, change in self._changes.items():
            found, staged = self._found[path], self._index.get(path)
            # Git replaces the index only when every file is whole.
            was_whole = change.new and staged == change.new and not undoing
            is_damaged = found in ("part", "missing")
            if staged not in change or found == "edited" or (is_damaged and (was_whole or path in unreached)):
                self.edited.append(path)
            elif found == "new" or is_damaged:
                self.written.append(path)
        # Where a file and a folder trade places, what the user has put in one keeps the other from coming back.
        removed = {path for path in self.written if self._found[path] != "missing"}
        blocked = {path for path in self.written if self._changes[path].old and self._is_blocked(path, removed)}
        self.written = [path for path in self.written if path not in blocked]
        self.edited += sorted(blocked)

    def restore(self) -> None:
        """Removing comes first, which makes room on a full disk. The attributes go last, as `sort` needs them."""
        for path in sorted(self.written, key=lambda path: path.endswith(".gitattributes")):
            if self._found[path] != "missing":
                (self._root / path).unlink(missing_ok=True)
        for path, change in reversed(self._changes.items()):
            if change.new and not (change.old and change.old.mode == _SUBMODULE) and self._has_folders(path):
                for folder in (path, *(() if change.old else folders_of(path))):
                    with suppress(OSError):
                        (self._root / folder).rmdir()
        self.restore_index()
        if self._is_sparse and self._changes:
            self._git("sparse-checkout", "reapply")
            self._read_index()
        wanted = [path for path in self.written if self._changes[path].old and path not in self._outside]
        try:
            self._check_out(wanted)
        except GitError:  # Git stops at a filter that fails, though it could write the other files.
            self._check_out_singly(wanted)
        with suppress(GitError):  # It only spares the next git a look at the files, and needs room on the disk.
            self._git("update-index", "-q", "--refresh")

    def restore_index(self) -> None:
        lines = sorted(  # Removals come first, to make way for a file or folder of the same name.
            f"{' '.join(change.old or ('0', self._no_blob))}\t{path}\0"
            for path, change in self._changes.items()
            if self._index.get(path) == change.new and not (change.new and self._found.get(path) == "untouched")
        )
        if lines:
            self._git("update-index", "-z", "--index-info", stdin="".join(lines))

    def _diff(self, old: str, new: str) -> dict[str, _Change]:
        fields, changes = self._git.fields("diff-tree", "-r", "-z", old, new, "--"), {}
        for facts, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _ = facts.removeprefix(":").split()
            sides = _Entry(old_mode, old_blob), _Entry(new_mode, new_blob)
            changes[path] = _Change(*(side if int(side.mode) else None for side in sides))
        return changes

    def _read_index(self) -> None:
        self._index: dict[str, _Entry] = {}
        self._outside: set[str] = set()
        """The paths that a sparse checkout leaves out."""
        for line in self._git.fields("ls-files", "-z", "-t", "--stage"):
            facts, _, path = line.partition("\t")
            if path in self._changes:
                tag, mode, blob, stage = facts.split()
                self._index[path] = _Entry(mode if stage == "0" else "in conflict", blob)
                self._outside |= {path} if tag == "S" and self._is_sparse else set()

    def _look(self, path: str, change: _Change, undoing: bool) -> _Found:
        file = self._root / path
        status = file.lstat() if self._has_folders(path) and os.path.lexists(file) else None
        if not status or stat.S_ISDIR(status.st_mode):
            if path in self._outside or (status and any(side and side.mode == _SUBMODULE for side in change)):
                is_gone = change.old and change.old.mode != _SUBMODULE and path not in self._outside
                return "missing" if is_gone else "old"
            was_written = change.new and self._index.get(path) == change.new and not undoing
            return "missing" if change.old or was_written else "old"
        if status.st_ctime_ns < self._began_ns:
            return "untouched"
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return "edited"
        old, new = (side if side and self._has_mode(status.st_mode, side) else None for side in change)
        data = os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
        for hash_of in (self._raw_hash, self._cleaned_hash):
            blob = hash_of(path, data)
            if old and blob == old.blob:
                return "old"
            if new and blob == new.blob:
                return "new"
        # A write ends at the edge of a block. A person who deletes a file's last lines also leaves its beginning.
        if not file.is_symlink() and (len(data) % _BLOCK == 0 or not data.endswith(b"\n")):
            sides = (new, old) if undoing else (new,)
            if any(side and self._begins(path, side, data) for side in sides):
                return "part"
        return "new" if new and self._smudged(path, new) == data else "edited"

    def _has_mode(self, mode: int, entry: _Entry) -> bool:
        if stat.S_ISLNK(mode) or entry.mode == _SUBMODULE:
            return entry.mode == _LINK
        return not self._has_modes or bool(mode & stat.S_IXUSR) == (entry.mode == _EXECUTABLE)

    def _raw_hash(self, path: str, data: bytes) -> str:
        algorithm = "sha1" if len(self._no_blob) == 40 else "sha256"
        return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest()

    def _cleaned_hash(self, path: str, data: bytes) -> str:
        """Nothing if a filter refuses the file, as it may a half-written one."""
        command = ("hash-object", "--stdin", f"--path={path}")
        return self._git.run(*command, stdin=os.fsdecode(data), allow=(0, 128))[1].strip()

    def _smudged(self, path: str, entry: _Entry) -> bytes | None:
        """What git writes for a blob, unless a filter fails."""
        code, text = self._git.run("cat-file", "--filters", f"--path={path}", entry.blob, allow=(0, 128))
        return None if code else os.fsencode(text)

    def _begins(self, path: str, entry: _Entry, data: bytes) -> bool:
        return not data or (self._smudged(path, entry) or b"").startswith(data)

    def _unreached(self) -> set[str]:
        """The files that git was to write after one that it has not come to."""
        to_write = [path for path, change in self._changes.items() if change.new]
        stop = len(to_write)
        for place, path in reversed(list(enumerate(to_write))):
            if self._found[path] == "new":
                break
            if self._found[path] == "untouched" and self._changes[path].old:
                stop = place
        return set(to_write[stop:])

    def _has_folders(self, path: str) -> bool:
        """Whether the path leads through no symbolic link, and so lies where git means it to."""
        return not any((self._root / folder).is_symlink() for folder in folders_of(path))

    def _is_blocked(self, path: str, removed: Collection[str]) -> bool:
        for folder in reversed(folders_of(path)):
            if is_file(self._root / folder):
                return folder not in removed
        inside = () if is_file(self._root / path) else (self._root / path).rglob("*")
        return any(is_file(file) and str(file.relative_to(self._root)) not in removed for file in inside)

    def _check_out(self, paths: list[str]) -> None:
        """Without `--force`, git overwrites nothing that the user has saved in the last moment."""
        if paths:
            names = "".join(f"{path}\0" for path in paths)
            self._git("checkout-index", "--ignore-skip-worktree-bits", "-z", "--stdin", stdin=names)

    def _check_out_singly(self, paths: list[str]) -> None:
        failures = []
        for path in paths:
            try:
                if not os.path.lexists(self._root / path) or self._look(path, self._changes[path], True) != "old":
                    self._check_out([path])
            except GitError as error:
                failures.append(error)
                if len(failures) == _MOST_FAILURES:
                    break
        if failures:
            raise failures[0]
