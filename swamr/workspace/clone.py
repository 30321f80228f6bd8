"""A private clone: one working tree, with two git folders.

The agent's is `.git` in the tree. swamr's own lies outside the tree, and has only an index and a HEAD: for all else
it points to the user's repository. So swamr checks files out and reads them back with the user's filters and excludes,
and the objects that it makes are in the user's repository at once.
"""

import os
import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from swamr.files import delete, safe_name
from swamr.workspace.agent_git import AgentGit, Position
from swamr.workspace.git import Git, within
from swamr.workspace.source import Source, config_file

GITLINK = "160000"
# A clone has every file, whatever part of them the user has checked out, and an index that can be copied.
_SETTINGS = ("core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false", "core.untrackedCache=false")
# Its HEAD is the only ref that this git writes, and nothing reads it.
_SETTINGS_FOR_HEAD = ("core.logAllRefUpdates=false", "core.fsync=objects")


class Clone:
    def __init__(self, source: Source, path: Path, own_dir: Path) -> None:
        self.source, self.path, self.own_dir = source, path, own_dir
        self.agent_git = AgentGit(path)
        self.index, self._excludes = own_dir / "index", own_dir / "excludes"
        self._may_have_links = True
        self._submodules: dict[str, Clone] = {}

    @cached_property
    def git(self) -> Git:
        """swamr's own git. Its folder is brought up to date on first use, since the repository may have moved."""
        repository, folder = self.source.repository, self.own_dir
        (folder / "reftable").mkdir(parents=True, exist_ok=True)  # Where HEAD goes, in a repository of that format.
        for lock in ("index.lock", "HEAD.lock", "reftable/tables.list.lock"):
            (folder / lock).unlink(missing_ok=True)
        (folder / "HEAD").write_text("ref: refs/swamr/unborn\n")
        (folder / "commondir").write_bytes(bytes(repository.common_dir) + b"\n")
        (folder / "settings").write_bytes(config_file(self.source.settings("system", "global", "local", "worktree")))
        for path in self.source.filter_files:
            delete(folder / path.name)
            (folder / path.name).symlink_to(path)
        if not self._excludes.exists():
            self._excludes.write_bytes(self.source.excludes)
        settings = (*_SETTINGS, *_SETTINGS_FOR_HEAD, f"core.excludesFile={self._excludes}")
        git = replace(repository.git.at(self.path, folder), settings=settings)
        return git.with_env(GIT_CONFIG_GLOBAL=str(folder / "settings"), GIT_CONFIG_NOSYSTEM="1")

    def check_out(self, position: Position, paths: Collection[str] = (), patterns: Sequence[str] = ()) -> None:
        """Hold exactly the commit's files, and of the others only `paths` and what matches the gitignore `patterns`."""
        if self.path.is_symlink():
            self.path.unlink()
        self.path.mkdir(parents=True, exist_ok=True)
        is_used = any(self.path.iterdir())
        # `read-tree --reset -u` does the same, but reads every tree again, also those that the index knows.
        self.git("checkout", "--quiet", "--force", "--detach", position.commit, "--")
        if is_used:
            self.git("clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in [*patterns, *map(pattern_for, paths)]))
        links, self._submodules = self.links(), {}
        for name, commit in links.items():
            if name in paths:
                continue
            if (submodule := self.submodule(name)) and submodule.source.repository.has_commit(commit):
                inner = [path.removeprefix(f"{name}/") for path in paths if within(path, [name])]
                submodule.check_out(Position(commit), inner, patterns)
                self._submodules[name] = submodule
            else:
                delete(self.path / name)
                (self.path / name).mkdir()
        # `git submodule update`, as an install command, keeps the submodules' repositories there.
        self.agent_git.write(self.source, position, self.index, ["modules"] if links.keys() & paths else [])

    def ignore(self, patterns: Sequence[str]) -> None:
        """Have both git folders ignore these, besides what the user ignores."""
        lines = os.fsencode("".join(f"\n{pattern}\n" for pattern in patterns))
        self._set_excludes(self.source.excludes + lines)
        self.agent_git.exclude(lines)

    def adopt_excludes(self) -> None:
        """What the agent has told its git to ignore is no part of its work."""
        if self._excludes.exists() and (lines := self.agent_git.excludes()):
            self._set_excludes(self._excludes.read_bytes() + b"\n" + lines)

    def _set_excludes(self, lines: bytes) -> None:
        if self._excludes.read_bytes() != lines:
            self._excludes.write_bytes(lines)

    def links(self) -> dict[str, str]:
        """The submodules in the index, each with its commit."""
        if not (self._may_have_links or (self.path / ".gitmodules").exists()):
            return {}
        links = links_in(self.git)
        self._may_have_links = bool(links)
        return links

    def submodule(self, name: str) -> "Clone | None":
        source = self.source.submodule(name)
        return Clone(source, self.path / name, self.own_dir / "submodules" / safe_name(name)) if source else None

    def untracked(self) -> set[str]:
        """The outermost paths that are no part of the commit, ignored or not."""
        found = {name.rstrip("/") for name in self.git.fields("ls-files", "-z", "--others", "--directory")}
        for name in self.links():
            if name in self._submodules:
                found |= {f"{name}/{inner}" for inner in self._submodules[name].untracked()}
            elif (self.path / name / ".git").exists():
                found.add(name)
        return found

    @contextmanager
    def scratch(self, *objects: Path, index: Path | None = None) -> Iterator[Git]:
        """Git with a copy of an index, which also reads the `objects` folders, and whose new objects are not kept."""
        git = self.git
        with tempfile.TemporaryDirectory(dir=self.own_dir) as name:
            if index and index.is_file():
                Path(name, "index").write_bytes(index.read_bytes())
                os.utime(Path(name, "index"), ns=(0, index.stat().st_mtime_ns))
            Path(name, "info").mkdir()
            folders = [self.source.objects, *filter(Path.is_dir, objects)]
            Path(name, "info", "alternates").write_bytes(b"".join(bytes(folder) + b"\n" for folder in folders))
            yield git.with_env(GIT_OBJECT_DIRECTORY=name).with_index(Path(name, "index"))


def pattern_for(path: str) -> str:
    """The gitignore pattern that matches this very path."""
    return "/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path)


def links_in(git: Git) -> dict[str, str]:
    entries = git.run("ls-files", "-z", "--stage")[1]
    return {name: commit for commit, name in re.findall(rf"\x00{GITLINK} (\w+) \d\t([^\0]+)", f"\0{entries}")}


def uncommitted(git: Git) -> list[str]:
    """What differs from the index and is not ignored. Unlike `git status`, this starts no git in a submodule."""
    return sorted({*git.fields("ls-files", "-z", "--modified", "--others", "--exclude-standard")})
