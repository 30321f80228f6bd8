"""How an attempt travels: as one commit, under a ref of swamr's own in the git remote.

The commit's parents are the code. Its one file is a tar archive of a message, the task's folder and the log, so no
ignore rule or filter touches them, and no payload in Temporal grows with them.
"""

import io
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from swamr.attempt.model import AttemptSpec
from swamr.config.sandbox import SandboxConfig
from swamr.errors import SwamrError
from swamr.files import MIB
from swamr.temporal.lfs import LargeFiles
from swamr.temporal.transfers import Batched, retried
from swamr.workspace.git import GitError
from swamr.workspace.repository import HASH, Repository

SIZE_LIMIT = 1024 * MIB
# A larger bundle is pushed alone, so that small ones do not wait for it.
_BATCH_LIMIT = 4 * MIB
# Stands for the log in a result's message, since its path differs from machine to machine.
THE_LOG = "\0log\0"


class Assignment(BaseModel):
    spec: AttemptSpec
    head: str | None
    """The task's branch, if earlier attempts made one."""
    private: list[str]


class SandboxedAssignment(BaseModel):
    """It has a shape of its own, since a worker from before the sandbox would pass over a further field."""

    needs_sandbox: SandboxConfig
    assignment: Assignment


class GitTransport:
    """Carries bundles between one repository and the remote. Any thread may call any method."""

    def __init__(self, repository: Repository, remote: str) -> None:
        self._repository = repository
        self._git = repository.git
        # A transfer can hang on the network, and the next runner must not wait for that.
        self._network = replace(repository.git, lock_fd=None)
        self.remote = str(Path(remote).resolve()) if Path(remote).exists() else remote
        self._pushes, self._fetches = Batched(self._push), Batched(self._fetch)
        self.large_files = LargeFiles(self._network, self.remote)

    def check(self) -> None:
        try:
            self._network("ls-remote", "--", self.remote, "HEAD")
        except GitError as error:
            raise SwamrError(f"--remote cannot be read; check the URL and your git credentials. {error}") from error

    def send(self, ref: str, message: BaseModel, parents: Iterable[str | None], files: Mapping[str, Path]) -> str:
        size = sum(path.stat().st_size for path in files.values())
        if size > SIZE_LIMIT:
            raise SwamrError(f"the task's folder is over {SIZE_LIMIT // MIB} MiB, too much to send; trim it")
        with tempfile.NamedTemporaryFile() as file:
            with tarfile.open(fileobj=file, mode="w", dereference=True) as archive:
                data, entry = message.model_dump_json().encode(), tarfile.TarInfo("message.json")
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
                for name, path in files.items():
                    archive.add(path, name, recursive=False)
            file.flush()
            blob = self._git("hash-object", "-w", "--no-filters", "--", file.name)
        tree = self._git("mktree", stdin=f"100644 blob {blob}\tenvelope.tar\n")
        commits = dict.fromkeys(filter(None, parents))
        self.large_files.push(commits)
        commit = self._repository.commit_tree(tree, commits, "A swamr attempt\n")
        refspec = f"+{commit}:{ref}"
        if size > _BATCH_LIMIT:
            retried(partial(self._push, [refspec]))
        else:
            self._pushes(refspec)
        return commit

    def share(self, commit: str, ref: str) -> None:
        """Push code alone, with no bundle around it."""
        self.large_files.push([commit])
        self._pushes(f"+{commit}:{ref}")

    def fetch(self, ref: str, keep_as: str = "") -> None:
        """`keep_as` is a local ref, by which git knows next time what it need not fetch."""
        self._fetches(f"+{ref}:{keep_as}" if keep_as else ref)

    def open(self, commit: str, folders: Mapping[str, Path]) -> bytes:
        """Return the message, and put what lies under each name of `folders` there. It makes no link or device."""
        if not HASH.fullmatch(commit):
            raise SwamrError(f"Temporal gave {commit[:80]!r} for a commit's hash; run one version of swamr everywhere")
        self.large_files.fetch(self._git("rev-parse", f"{commit}^@").split())
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch)
            name = self._git.at(path, self._repository.common_dir)("unpack-file", f"{commit}:envelope.tar")
            message = b""
            with tarfile.open(path / name) as archive:
                for entry in archive:
                    top, *rest = entry.name.split("/")
                    if ".." in rest:
                        continue
                    if entry.isdir() and top in folders:
                        folders[top].joinpath(*rest).mkdir(parents=True, exist_ok=True)
                    if not entry.isfile() or not (source := archive.extractfile(entry)):
                        continue
                    if top == "message.json":
                        message = source.read()
                    elif top in folders:
                        target = folders[top].joinpath(*rest)
                        target.parent.mkdir(parents=True, exist_ok=True)
                        target.unlink(missing_ok=True)
                        with target.open("wb") as copy:
                            shutil.copyfileobj(source, copy)
                        target.chmod(entry.mode & 0o755 | 0o600)
            return message

    def refs(self, prefix: str) -> list[str]:
        lines = retried(partial(self._network, "ls-remote", "--", self.remote, f"{prefix}*")).splitlines()
        return [ref for line in lines if (ref := line.partition("\t")[2]).startswith(prefix)]

    def delete(self, refs: list[str]) -> None:
        for start in range(0, len(refs), 500):
            retried(partial(self._push, [f":{ref}" for ref in refs[start : start + 500]]))

    def _push(self, refspecs: list[str]) -> None:
        plain = ("--quiet", "--no-follow-tags", "--no-signed", "--no-recurse-submodules")
        self._network("push", *plain, "--", self.remote, *refspecs)

    def _fetch(self, refspecs: list[str]) -> None:
        quiet = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-prune", "--no-recurse-submodules", "--refmap=")
        self._network("fetch", *quiet, "--", self.remote, *refspecs)


def files_in(folder: Path) -> dict[str, Path]:
    """A task's folder, as a bundle's names. A link counts only if it leads to a file of the task's own."""
    real = folder.resolve()
    return {
        f"task/{path.relative_to(folder)}": path
        for path in folder.rglob("*")
        if (path.is_file() and path.resolve().is_relative_to(real)) or (path.is_dir() and not path.is_symlink())
    }
