"""Carrying Git LFS files with their commits. Git leaves that to a pre-push hook, and swamr runs no hook."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from swamr.errors import SwamrError
from swamr.workspace.git import Git, GitError

# Git LFS takes a path only as the URL of a named remote.
_REMOTE = "swamr-transport"
_BATCH = 500


class LargeFiles:
    def __init__(self, git: Git, remote: str) -> None:
        url = f"file://{remote}" if remote.startswith("/") else remote
        self._git = replace(git, settings=(*git.settings, f"remote.{_REMOTE}.url={url}", "lfs.locksVerify=false"))
        self._exchanged: set[str] = set()
        """The objects that both sides are known to have."""

    def push(self, commits: Iterable[str]) -> None:
        """Upload the files of these commits, and none of their history."""
        objects = sorted({each for commit in commits for each in self._new_in(commit)})
        for start in range(0, len(objects), _BATCH):
            self._lfs("push", "--object-id", _REMOTE, *objects[start : start + _BATCH])
        self._exchanged.update(objects)

    def fetch(self, commits: Iterable[str]) -> None:
        for commit in commits:
            if objects := self._new_in(commit):
                self._lfs("fetch", _REMOTE, commit)
                self._exchanged.update(objects)

    @cached_property
    def _is_installed(self) -> bool:
        return bool(self._git.ask("config", "--get", "filter.lfs.clean"))

    def _new_in(self, commit: str) -> set[str]:
        attributes = ":(top,glob)**/.gitattributes"
        if not self._is_installed or self._git.ask("grep", "-q", "-F", "filter=lfs", commit, "--", attributes) is None:
            return set()
        listing = self._lfs("ls-files", "--long", commit)
        return set(re.findall(r"^[0-9a-f]{64}", listing, re.MULTILINE)) - self._exchanged

    def _lfs(self, *args: str) -> str:
        try:
            return self._git("lfs", *args)
        except GitError as error:
            raise SwamrError(f"this repository uses Git LFS, so --remote must store LFS files too. {error}") from error
