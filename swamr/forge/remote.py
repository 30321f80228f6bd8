"""Fetching from and pushing to the forge with git. Nothing here can force a push.

What is fetched goes under `refs/swamr/`, so the user's `origin/main` stays where they last saw it.
"""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, urlsplit

from swamr import processes
from swamr.forge.errors import ForgeError, TokenError, UnavailableError
from swamr.forge.location import Location
from swamr.pipeline.picking import headline
from swamr.workspace.repository import Repository

_SILENT_SECONDS = 120
_PASSWORD = "SWAMR_GIT_PASSWORD"
_HELPER = f'!f() {{ printf "username=x-access-token\\npassword=%s\\n" "${_PASSWORD}"; }}; f'
_REFUSED = re.compile(
    r"remote rejected|denied|returned error: 40[34]|not found|Host key verification|could not read Username", re.I
)


class Remote:
    def __init__(self, repository: Repository, name: str, location: Location, control: processes.Control) -> None:
        self.name, self._repository, self._location, self._control = name, repository, location, control
        site = urlsplit(location.url)
        # The empty value drops the user's helpers for this host, which would otherwise be asked to store the token.
        key = f"credential.{site.scheme}://{site.netloc}.helper"
        self._git = replace(repository.git, settings=(f"{key}=", f"{key}={_HELPER}"))

    def branches(self, *patterns: str) -> dict[str, str]:
        """The commit of each branch there that matches."""
        refs = self._list([f"refs/heads/{pattern}" for pattern in patterns])
        return {ref.removeprefix("refs/heads/"): commit for ref, commit in refs.items()}

    def fetch(self, branches: Collection[str]) -> dict[str, str]:
        """Fetch those of the branches that exist, and return the commit of each."""
        refs = self._fetch([f"refs/heads/{branch}" for branch in branches])
        return {ref.removeprefix("refs/heads/"): commit for ref, commit in refs.items()}

    def fetch_pull(self, number: int) -> str | None:
        """A pull request's last commit. This ref outlives the branch, and does not follow it after the merge."""
        return next(iter(self._fetch([f"refs/pull/{number}/head"]).values()), None)

    def last_seen(self, branch: str) -> str | None:
        """The branch's commit at our last fetch, or else at the user's."""
        return self._read(_copy_of(f"refs/heads/{branch}")) or self._read(f"refs/remotes/{self.name}/{branch}")

    def push(self, commit: str, branch: str) -> None:
        if any(self._repository.common_dir.glob("lfs/objects/*")):  # Its pre-push hook is off, like all hooks.
            self._run("lfs", "push", self.name, commit)
        options = ("--progress", "--no-follow-tags", "--recurse-submodules=no")
        self._run("push", *options, "--", self.name, f"{commit}:refs/heads/{branch}")

    def shared(self, branch: str) -> str | None:
        """The commit at which our work and the remote branch last agreed. What the branch adds to it is others'."""
        return self._read(self.shared_ref(branch))

    def record_shared(self, branch: str, commit: str) -> None:
        self._repository.git("update-ref", self.shared_ref(branch), commit)

    def shared_ref(self, branch: str) -> str:
        return f"refs/swamr/shared/{quote(branch, safe='')}"

    def _list(self, patterns: list[str]) -> dict[str, str]:
        lines = self._run("ls-remote", "--", self.name, *patterns)
        return {ref: commit for commit, _, ref in (line.strip().partition("\t") for line in lines)}

    def _fetch(self, refs: list[str]) -> dict[str, str]:
        there = {ref: commit for ref, commit in self._list(refs).items() if ref in refs}
        listing = self._repository.git("for-each-ref", "--format=%(refname) %(objectname)", "refs/swamr/fetched")
        here = dict(line.split(" ") for line in listing.split("\n") if line)
        if new := [ref for ref, commit in there.items() if here.get(_copy_of(ref)) != commit]:
            options = ("--progress", "--no-tags", "--no-prune", "--no-write-fetch-head", "--refmap=")
            self._run("fetch", *options, "--", self.name, *(f"+{ref}:{_copy_of(ref)}" for ref in new))
        return there | {ref: self._repository.resolve(_copy_of(ref)) for ref in new}

    def _read(self, ref: str) -> str | None:
        return self._repository.git.ask("rev-parse", "--verify", "--quiet", ref)

    def _run(self, *args: str) -> list[str]:
        """Unlike swamr's other git commands, these may hang, and are safe to kill."""
        lines: list[str] = []

        def keep(line: str) -> str:
            lines.append(line)
            return ""

        done = processes.run(
            self._git.command(*args),
            cwd=self._git.cwd,
            log=Path(os.devnull),
            env={**self._git.env, _PASSWORD: self._location.token},
            idle_timeout=_SILENT_SECONDS,
            on_line=keep,
            keep_errors=True,
            control=self._control,
        )
        if not done.ok:
            raise self._failure(args[0], self._location.redact(done.errors))
        return lines

    def _failure(self, verb: str, errors: str) -> ForgeError:
        telling = re.findall(r"(?m)^ *(?:fatal|error|remote: error|ssh|!|\S+: Permission)\b.*|^ ! .*", errors)
        said = headline(" ".join(" ".join(telling or [errors or "it gave no answer"]).split()), 400)
        if "Authentication failed" in errors:
            name = self._location.token_name
            return TokenError(f"{self._location.host} rejects the token for git; put a new one in {name}")
        if "[rejected]" in errors:
            return UnavailableError(f"someone pushed to {self.name} a moment before swamr did", 0)
        kind = ForgeError if _REFUSED.search(errors) else UnavailableError
        return kind(f"git {verb} failed for {self.name}: {said}")


def _copy_of(ref: str) -> str:
    """One flat name, so that a branch `a` never stands in the way of a later `a/b`."""
    return f"refs/swamr/fetched/{quote(ref.removeprefix('refs/'), safe='')}"
