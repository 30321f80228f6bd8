"""Looking at a checkout, which may be the user's, without changing it."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from swamr.workspace.git import Git, literal

_MOST_PATHS = 200
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def read_record(path: Path) -> str:
    """One of git's one-line files, or nothing if it is not there."""
    try:
        return os.fsdecode(path.read_bytes()).removesuffix("\n")
    except OSError:
        return ""


@dataclass(frozen=True)
class Checkout:
    git: Git
    git_dir: Path

    @property
    def path(self) -> Path:
        return self.git.cwd

    def branch(self) -> str | None:
        head = read_record(self.git_dir / "HEAD").removeprefix("ref: ")
        if head == "refs/heads/.invalid":  # The file is a placeholder in a repository that keeps a reftable.
            head = self.git.ask("symbolic-ref", "-q", "HEAD") or ""
        return head.removeprefix("refs/heads/") if head.startswith("refs/heads/") else None

    def rebasing(self) -> str | None:
        """The branch that a rebase under way will move when it ends."""
        names = (read_record(self.git_dir / folder / "head-name") for folder in ("rebase-merge", "rebase-apply"))
        return next((name.removeprefix("refs/heads/") for name in names if name), None)

    def busy(self) -> str | None:
        """Why the branch must not move now, if an operation is half done."""
        present = {entry.name for entry in os.scandir(self.git_dir)}
        operation = next((operation for name, operation in _OPERATIONS.items() if name in present), None)
        return operation and f"a {operation} is in progress in {self.path}; finish or abort it"

    def status(self, untracked: str, paths: Collection[str] = ()) -> dict[str, str]:
        """Each uncommitted path, with git's two letters for its state in the index and in the working tree."""
        options = ("--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty", f"--untracked-files={untracked}")
        return {entry[3:]: entry[:2] for entry in self.git.fields("status", *options, "--", *literal(paths))}

    def edits_near(self, paths: Collection[str]) -> dict[str, str]:
        """The `status` of the tracked files that could be in the way of `paths`. It spares a look at all the others."""
        files_above = {folder for path in paths for folder in folders_of(path) if not (self.path / folder).is_dir()}
        return self.status("no", {*paths, *files_above} if len(paths) <= _MOST_PATHS else ())

    def in_the_way(self, commit: str, changes: Mapping[str, str], edits: Mapping[str, str]) -> list[str]:
        """The user's files that moving to `commit` would overwrite. `changes` has A, D or M for each path it changes.

        `edits` is the `status` of tracked files. Others are looked up one by one, since git overwrites ignored files.
        """
        folders = {folder for path in changes for folder in folders_of(path)}
        blocking = {path for path in edits if path in changes or path in folders or changes.keys() & folders_of(path)}
        if staged := {path for path in blocking if edits[path][1] == " "}:
            # What is staged just as the commit has it loses nothing.
            blocking -= staged - set(self.git.fields("diff-index", "--cached", "-z", "--name-only", commit, "--"))
        for path in (path for path, change in changes.items() if change == "A" and path not in edits):
            for place in (path, *folders_of(path)):
                found = self.path / place
                if is_file(found):
                    blocking |= set() if changes.get(place) == "D" or place in edits else {place}
                elif place == path and found.is_dir():
                    blocking |= set(self.git.fields("ls-files", "-z", "--others", "--", *literal([path])))
        return sorted(blocking)


def is_file(path: Path) -> bool:
    """As git sees it, for which a symbolic link is a file."""
    return path.is_symlink() or path.is_file()


def folders_of(path: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(path).parents[:-1]]
