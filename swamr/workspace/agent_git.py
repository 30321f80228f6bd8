"""The `.git` that an agent and the checks see in a clone.

It is written afresh for each attempt. Afterwards it is only read as plain files, and git is never started in it, so no
config or hook that an agent leaves there is ever run by swamr.
"""

import os
import re
import shlex
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from swamr.files import delete
from swamr.layout import ORIGIN_FILE
from swamr.workspace.checkout import read_record
from swamr.workspace.repository import HASH
from swamr.workspace.source import Source, config_file

_GLOBAL_CONFIG = "global-config"
_COPIED = ("info/exclude", "info/attributes", "shallow")
_PRE_PUSH = """#!/bin/sh
while read -r _ _ ref _; do
    for protected in {refs}; do
        if [ "$ref" = "$protected" ]; then
            echo "swamr: pushing to $ref is refused; swamr lands your work once it has passed its checks" >&2
            exit 1
        fi
    done
done
"""


@dataclass(frozen=True)
class Position:
    """Where a clone stands. With no `branch`, its HEAD is detached."""

    commit: str
    branch: str | None = None
    target: str | None = None
    base: str | None = None
    """The commit at which the clone sees `target`."""
    shared: bool = False
    """Whether it has the user's own refs and config, as a linked worktree does. That is for the user's own commands."""


class AgentGit:
    def __init__(self, worktree: Path) -> None:
        self._entry = worktree / ".git"

    def write(self, source: Source, position: Position, index: Path, keep: Collection[str] = ()) -> None:
        """Replace all but the entries in `keep`."""
        folder, repository = self._entry, source.repository
        self.remove(keep)
        folder.mkdir(exist_ok=True)
        shutil.copy2(index, folder / "index")  # With its time, by which git tells what may have changed since.
        head = f"ref: refs/heads/{position.branch}" if position.branch else position.commit
        files = {"HEAD": os.fsencode(f"{head}\n"), ORIGIN_FILE: bytes(repository.root)}
        if position.shared:
            files["commondir"] = bytes(repository.common_dir) + b"\n"
        else:
            files |= _private_files(source, position)
            (folder / "refs").mkdir()
        for name, data in files.items():
            if not (path := folder / name).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
        if not position.shared:
            (folder / "hooks" / "pre-push").chmod(0o755)
        elif (repository.common_dir / "reftable").is_dir():  # HEAD is then kept in a table, which only git can write.
            (folder / "reftable").mkdir()
            repository.git.at(folder.parent, folder)("symbolic-ref", "HEAD", head.removeprefix("ref: "))
        for path in source.filter_files:
            (shutil.copytree if path.is_dir() else shutil.copy2)(path, folder / path.name)

    def remove(self, keep: Collection[str] = ()) -> None:
        if keep and self._entry.is_dir() and not self._entry.is_symlink():
            for path in self._entry.iterdir():
                if path.name not in keep or path.is_symlink():
                    delete(path)
        else:
            delete(self._entry)

    def restore_hooks(self) -> None:
        """Set-up may have pointed git to other hooks, as husky does, which would let the target be pushed."""
        config = self._entry / "config"
        if not config.is_symlink() and "hookspath" in read_record(config).casefold():
            with config.open("ab") as file:
                file.write(config_file([("core.hooksPath", ".git/hooks")]))

    def exclude(self, lines: bytes) -> None:
        file = self._entry / "info" / "exclude"
        if lines and self.is_ours and file.resolve() == file:
            file.parent.mkdir(exist_ok=True)
            with file.open("ab") as output:
                output.write(lines)

    def excludes(self) -> bytes:
        file = self._entry / "info" / "exclude"
        return file.read_bytes() if file.is_file() and not file.is_symlink() else b""

    def environment(self) -> dict[str, str]:
        """With this, `git config --global` changes a copy."""
        copy = self._entry / _GLOBAL_CONFIG
        return {"GIT_CONFIG_GLOBAL": str(copy)} if copy.exists() else {}

    @property
    def folder(self) -> Path:
        link = read_record(self._entry)
        return self._entry.parent / link.removeprefix("gitdir: ") if link else self._entry

    @property
    def common(self) -> Path:
        return (self.folder / read_record(self.folder / "commondir")).resolve()

    @property
    def is_ours(self) -> bool:
        """False if the agent has removed it, or replaced it with a repository of its own."""
        return (self.folder / ORIGIN_FILE).is_file() or (self.folder / "commondir").is_file()

    def head_ref(self) -> str:
        """A ref's full name, or a hash if HEAD is detached."""
        return read_record(self.folder / "HEAD").removeprefix("ref: ")

    def resolve(self, ref: str) -> str | None:
        value = ref if HASH.fullmatch(ref) else read_record(self.common / ref) or self._packed().get(ref, "")
        return value if HASH.fullmatch(value) else None

    def remote_tips(self) -> set[str]:
        loose = (str(path.relative_to(self.common)) for path in (self.common / "refs" / "remotes").rglob("*"))
        refs = {*loose, *(ref for ref in self._packed() if ref.startswith("refs/remotes/"))}
        return set(filter(None, map(self.resolve, refs)))

    def has_only_committed(self) -> bool:
        """Whether HEAD has moved by plain commits alone, which spares asking git how it relates to its start."""
        lines = self._reflog("HEAD")
        return bool(lines) and all(line.partition("\t")[2].startswith("commit: ") for line in lines)

    def switched_to(self) -> str | None:
        """The commit to which the agent last checked out or reset, if it made only plain commits from there.

        A commit that HEAD had reached in another way, as by a merge, is the agent's own choice and does not count.
        """
        moves = [(*line.split(" ")[:2], line.partition("\t")[2]) for line in self._reflog("HEAD") if " " in line]
        for old, new, action in reversed(moves):
            if old != new and not action.startswith("commit: "):
                ways = (way for _, reached, way in moves if reached == new)
                jumped = all(way.startswith(("checkout: ", "reset: ")) for way in ways)
                return new if jumped and HASH.fullmatch(new) else None
        return None

    def left_commits(self) -> dict[str, str]:
        """By name, the branches that the agent made or moved, and the detached commits that it moved away from."""
        logs = self.folder / "logs" / "refs" / "heads"  # Only such branches have a reflog.
        names = (str(path.relative_to(logs)) for path in logs.rglob("*") if path.is_file())
        found = {f"branch-{name}": tip for name in names if (tip := self.resolve(f"refs/heads/{name}"))}
        left = re.findall(rf"\tcheckout: moving from ({HASH.pattern}) to ", "\n".join(self._reflog("HEAD")))
        return found | {f"commit-{commit[:12]}": commit for commit in left}

    def worktrees(self) -> list[Path]:
        """The further worktrees that the agent added. Each must link back, so no other folder can be passed off."""
        links = {entry: entry / read_record(entry / "gitdir") for entry in self._entry.glob("worktrees/*")}
        folders = {entry: link.parent.resolve() for entry, link in links.items() if link.is_file()}
        return [folder for entry, folder in folders.items() if AgentGit(folder).folder.resolve() == entry]

    def stashes(self) -> list[str]:
        return [words[1] for line in self._reflog("refs/stash") if HASH.fullmatch((words := [*line.split(), ""])[1])]

    def _reflog(self, ref: str) -> list[str]:
        return [line for line in read_record(self.folder / "logs" / ref).split("\n") if line.strip()]

    def _packed(self) -> dict[str, str]:
        lines = read_record(self.common / "packed-refs").split("\n")
        return {ref: value for value, _, ref in (line.partition(" ") for line in lines)}


def _private_files(source: Source, position: Position) -> dict[str, bytes]:
    repository, refs = source.repository, dict(source.refs())
    for branch, commit in ((position.target, position.base), (position.branch, position.commit)):
        refs |= {f"refs/heads/{branch}": commit} if branch and commit else {}
    protected = {f"refs/heads/{name}" for name in (position.target, repository.current_branch()) if name}
    identity = [(key, value) for key, value in source.settings("global") if key.startswith("user.")]
    own = [("core.repositoryformatversion", "1"), ("core.logallrefupdates", "true"), ("gc.auto", "0")]
    files = {
        "config": config_file([*identity, *source.settings("local", "worktree"), *own, ("maintenance.auto", "false")]),
        _GLOBAL_CONFIG: config_file(source.settings("global")),
        "objects/info/alternates": bytes(source.objects) + b"\n",
        "hooks/pre-push": os.fsencode(_PRE_PUSH.format(refs=shlex.join(sorted(protected)))),
        "packed-refs": os.fsencode("".join(f"{to} {ref}\n" for ref, to in refs.items() if HASH.fullmatch(to))),
    }
    files |= {ref: os.fsencode(f"{to}\n") for ref, to in refs.items() if to.startswith("ref: ")}
    return files | {name: path.read_bytes() for name in _COPIED if (path := repository.common_dir / name).is_file()}
