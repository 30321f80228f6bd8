"""What a clone takes over from the user's repository: its settings, its refs, and its submodules."""

import os
import re
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from swamr.config.commits import DEFAULT_PREFIX
from swamr.workspace.repository import Repository

# These describe the user's own git folder and checkout, and would be wrong in a clone.
_NOT_INHERITED = re.compile(
    r"core\.(bare|worktree|repositoryformatversion|sparsecheckout\w*|hookspath|fsmonitor|splitindex|logallrefupdates)"
    r"|extensions\.(?!objectformat|partialclone).*|(hook|include|includeif|maintenance)\..*|index\.sparse|lfs\.storage"
)
_NEVER_COPIED = {"annex", "config", "hooks", "index", "info", "lfs", "logs", "modules", "objects", "refs", "worktrees"}
# Tasks that start together share one listing of the refs.
_REFS_SECONDS = 5.0

Setting = tuple[str, str]


class Source:
    """The settings are read once, with their includes resolved, since a conditional one would not match a clone."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.objects = repository.common_dir / "objects"
        self._refs: tuple[float, dict[str, str]] | None = None
        self._submodules: dict[str, Source] = {}

    def settings(self, *scopes: str) -> list[Setting]:
        """The settings of these scopes, which are `system`, `global`, `local` and `worktree`."""
        return [(key, value) for scope, key, value in self._settings if scope in scopes]

    @cached_property
    def _settings(self) -> list[tuple[str, str, str]]:
        fields, found = self.repository.git.fields("config", "--list", "-z", "--show-scope"), []
        for scope, entry in zip(fields[::2], fields[1::2], strict=True):
            key, has_value, value = entry.partition("\n")
            if key == "core.hookspath" and scope in ("system", "global"):
                found.append(("worktree", key, ".git/hooks"))
            elif re.fullmatch(r"remote\..+\.(push)?url", key) and value.startswith(("./", "../")):
                found.append((scope, key, os.path.normpath(self.repository.root / value)))
            elif not _NOT_INHERITED.fullmatch(key):
                found.append((scope, key, value if has_value else "true"))
        return found

    @cached_property
    def filter_files(self) -> list[Path]:
        """The entries of the git folder that a filter's command names, such as the one with git-crypt's keys."""
        commands = " ".join(value for _, key, value in self._settings if key.startswith("filter."))
        folders = dict.fromkeys([self.repository.common_dir, self.repository.git_dir]) if commands else ()
        entries = {path.name: path for folder in folders for path in folder.iterdir()}
        return [path for name, path in entries.items() if name in commands and name not in _NEVER_COPIED]

    @cached_property
    def excludes(self) -> bytes:
        """The patterns that the user ignores in every repository."""
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", "ignore")
        name = {key: value for _, key, value in self._settings}.get("core.excludesfile", usual)
        with suppress(OSError):
            return (self.repository.root / os.path.expanduser(name)).read_bytes()  # noqa: PTH111
        return b""

    def forget_refs(self) -> None:
        self._refs = None

    def refs(self) -> dict[str, str]:
        """Branches, tags and remote branches, each with its hash or with `ref: ` and the ref that it stands for.

        Tasks' branches are left out: once they are deleted, `git gc` may remove what they pointed to.
        """
        if not self._refs or time.monotonic() > self._refs[0] + _REFS_SECONDS:
            line = "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)"
            lines = self.repository.git("for-each-ref", line, "refs/heads", "refs/tags", "refs/remotes").split("\n")
            ours = tuple(f"refs/heads/{prefix}" for prefix in (DEFAULT_PREFIX, self.repository.commits.branch_prefix))
            pairs = (line.split(" ", 1) for line in lines if line and not line.startswith(ours))
            self._refs = time.monotonic(), dict(pairs)
        return self._refs[1]

    def submodule(self, name: str) -> "Source | None":
        """The user's repository of a submodule, if they have it checked out."""
        folder = self.repository.root / name
        if name not in self._submodules and (folder / ".git").exists():
            found = Repository.discover(folder, lock_fd=self.repository.git.lock_fd)
            if found and found.root == folder:
                self._submodules[name] = Source(found)
        return self._submodules.get(name)


def config_file(settings: list[Setting]) -> bytes:
    """Settings in git's own syntax. Writing them with `git config` would take a process for each."""
    lines = []
    for key, value in settings:
        (section, _, subsection), name = key.rpartition(".")[0].partition("."), key.rpartition(".")[2]
        lines.append(f"[{section} {_quoted(subsection)}]" if subsection else f"[{section}]")
        lines.append(f"\t{name} = {_quoted(value)}")
    return os.fsencode("".join(f"{line}\n" for line in lines))


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
