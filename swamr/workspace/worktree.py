"""One attempt's worktree, and turning whatever an agent left there into a commit on the task's branch.

While a worktree may hold work that no commit has, a note beside it says whose work that is. The note is written before
the agent starts and removed after its work is committed, so after a crash it tells work from what set-up and QA left.
"""

import json
import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from swamr.files import write_atomic
from swamr.workspace.checkout import Checkout, read_record
from swamr.workspace.git import GitError, within
from swamr.workspace.messages import work_message
from swamr.workspace.repository import Repository

_MARKER = re.compile(rb"^(<{7,}|>{7,}) ", re.MULTILINE)
_SUBMODULE = "160000"


@dataclass(frozen=True)
class Snapshot:
    """The branch's commit, the files in which it differs from the base, and those that still have conflict markers."""

    head: str
    files: tuple[str, ...]
    unresolved: tuple[str, ...]


@dataclass
class RecoveryRecord:
    """What is needed to commit a worktree. `start` is the commit that the agent was given; it contains `base`."""

    git_dir_name: str
    branch: str
    base: str
    start: str
    conflicts: list[str]
    copied: list[str]
    left_by_setup: dict[str, list[int]] = field(default_factory=dict)


def record_path(worktree: Path) -> Path:
    return worktree.with_name(f"{worktree.name}.json")


class Worktree:
    def __init__(
        self, repository: Repository, checkout: Checkout, record: RecoveryRecord, private: Sequence[str]
    ) -> None:
        self.path = checkout.path
        self.conflicts = tuple(record.conflicts)
        self._repository = repository
        self._checkout = checkout
        self._git = checkout.git
        self._record = record
        self._private = private

    def mark_in_progress(self) -> None:
        """From now until `commit`, what changes here is work that a crash must not lose."""
        write_atomic(record_path(self.path), json.dumps(asdict(self._record)).encode())

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """Run set-up commands in this block. What they leave is not committed, unless the agent then changes it."""
        record_path(self.path).unlink(missing_ok=True)
        try:
            yield
        finally:
            self._record.left_by_setup = {path.rstrip("/"): self._stamp(path) for path in self._checkout.status("all")}
            self.mark_in_progress()

    def commit(self, message: str) -> Snapshot:
        """Put everything that the agent left on the task's branch. None of the agent's processes may be running."""
        self._repair()
        suspects = {*self._record.conflicts}
        kept = self._repository.tip(self._record.branch)
        on_branch = self._checkout.branch() == self._record.branch
        merging = bool((self._checkout.git_dir / "AUTO_MERGE").exists() or self._checkout.busy())
        if merging or not on_branch:
            suspects.update(self._git.fields("diff-files", "-z", "--name-only", "--diff-filter=U"))
        if not (on_branch and kept):
            head = self._commit_elsewhere(message, kept or self._record.start, suspects)
        elif kept == self._record.start:
            self._stage()
            head = self._commit_index(message, suspects)
        else:
            # An agent that commits has usually committed everything, and asking is cheaper than trying.
            if merging or suspects or self._checkout.status("normal"):
                self._stage()
                kept = self._commit_index(message, suspects)
            head = self._rejoin(kept, [self._record.base], suspects)
        changes = self._changes(head)
        if self._unstage_non_work(changes):
            head = self._commit_index(message, suspects)
            changes = self._changes(head)
        record_path(self.path).unlink(missing_ok=True)
        return Snapshot(head, tuple(changes), tuple(self._marked(suspects & changes.keys())))

    def close(self) -> None:
        """Free the branch. Work that was never committed is committed first; what came after a commit is not."""
        if record_path(self.path).exists():
            self.commit("Keep the work of an interrupted attempt")
        head = self._checkout.git_dir / "HEAD"
        if read_record(head) == f"ref: refs/heads/{self._record.branch}":
            head.write_text(f"{self._repository.tip(self._record.branch) or self._record.start}\n")
        elif self._checkout.branch():
            self._git("update-ref", "--no-deref", "HEAD", self._record.start)
        for rebase in self._checkout.git_dir.glob("rebase-*/head-name"):
            rebase.unlink()

    def _repair(self) -> None:
        """Undo what would stop git: the locks of an agent that was killed, or a `.git` that it removed or replaced."""
        git_dir, link = self._checkout.git_dir, self.path / ".git"
        branch_lock = self._repository.common_dir / f"refs/heads/{self._record.branch}.lock"
        for lock in (git_dir / "index.lock", git_dir / "HEAD.lock", branch_lock):
            if lock.exists():
                lock.unlink()
        if not self.path.is_dir():
            self.path.mkdir()
            self._git("reset", "--quiet", "--hard")
        if read_record(link) != f"gitdir: {git_dir}":
            _remove_git_entry(self.path)
            link.write_bytes(os.fsencode(f"gitdir: {git_dir}\n"))

    def _stage(self) -> None:
        try:
            self._git("add", "--all", "--sparse")
        except GitError:
            # Git cannot add a nested repository that has no commit, such as `cargo new` leaves.
            nested = [
                path for path in self._git.fields("ls-files", "-z", "-o", "--exclude-standard") if path[-1] == "/"
            ]
            if not nested:
                raise
            for path in nested:
                _remove_git_entry(self.path / path)
            self._stage()

    def _commit_index(self, message: str, suspects: Collection[str]) -> str:
        options = ["--quiet", "--untracked-files=no", "--cleanup=verbatim", "--file=-"]
        options += ["--allow-empty"] if suspects else []
        code, said = self._git.run(
            "commit", *options, stdin=work_message(message, self._marked(suspects)), allow=(0, 1)
        )
        if code and not said:  # With nothing to commit, git prints the status; with a fault, only an error.
            raise GitError(f"git could not commit in {self.path}; check the disk, and the repository with `git fsck`")
        return self._repository.tip(self._record.branch) or self._record.start

    def _commit_elsewhere(self, message: str, kept: str, suspects: set[str]) -> str:
        """The agent has left its branch, perhaps for one of the user's, which must not move."""
        self._stage()
        parent = self._git.ask("rev-parse", "--verify", "--quiet", "HEAD") or kept
        text = work_message(message, self._marked(suspects))
        head = self._repository.commit_tree(self._git("write-tree"), [parent], text)
        return self._rejoin(head, [kept, self._record.base], suspects)

    def _rejoin(self, head: str, needed: Sequence[str], suspects: set[str]) -> str:
        """Put the branch at `head`, merged with any `needed` commit that the agent's own use of git left behind."""
        for commit in needed:
            if not self._adopt(head, commit):
                tree, conflicts = self._repository.merge(head, commit)
                suspects.update(conflicts)
                text = work_message("Rejoin the task's branch", sorted(suspects))
                head = self._repository.commit_tree(tree, [head, commit], text)
        if self._checkout.branch() != self._record.branch or self._repository.tip(self._record.branch) != head:
            self._git("checkout", "--quiet", "--force", "-B", self._record.branch, head, "--")
        return head

    def _adopt(self, head: str, commit: str) -> bool:
        """Make what `head` adds to `commit` survive a power cut, and return whether it contains that commit.

        The agent's own git leaves new objects unsynced, and a landed commit will rest on them.
        """
        names = self._git("rev-list", "--objects", "--no-object-names", "--boundary", head, f"^{commit}", "--").split()
        for name in names:
            with (
                suppress(FileNotFoundError),
                (self._repository.common_dir / "objects" / name[:2] / name[2:]).open() as file,
            ):
                os.fsync(file.fileno())
        return head == commit or f"-{commit}" in names

    def _changes(self, head: str) -> dict[str, str]:
        """Each path that differs from the base, with its modes before and after."""
        fields = self._git.fields("diff-tree", "-r", "-z", self._record.base, head, "--")
        return {path: facts[1:14] for facts, path in zip(fields[::2], fields[1::2], strict=True)}

    def _unstage_non_work(self, changes: dict[str, str]) -> bool:
        """Take out of the index what is not the task's work. Return whether there was any."""
        record = self._record
        setup_artifacts = {path for path, stamp in record.left_by_setup.items() if stamp == self._stamp(path)}
        links = [
            path for path, modes in changes.items() if modes == f"000000 {_SUBMODULE}" and path not in setup_artifacts
        ]
        declared = read_record(self.path / ".gitmodules") if links else ""
        nested = [path for path in links if f"path = {path}\n" not in f"{declared}\n"]
        if nested:
            # A link to a repository that exists only here would land as an empty folder. Its files are the work.
            self._git("update-index", "--force-remove", "--", *nested)
            for path in nested:
                _remove_git_entry(self.path / path)
            self._stage()
        copied = set(record.copied)
        never = {path for path in changes if path in copied or within(path, self._private)}
        for commit, paths in ((record.start, setup_artifacts), (record.base, never)):
            if paths:
                self._reset(paths, commit)
        return bool(nested or setup_artifacts or never)

    def _reset(self, paths: set[str], commit: str) -> None:
        """As `git reset`, whose time grows with the square of the number of paths; set-up can leave 100,000."""
        fields = self._git.fields("diff-index", "--cached", "-z", commit, "--")
        before = {path: facts[1:].split() for facts, path in zip(fields[::2], fields[1::2], strict=True)}
        entries = (f"{facts[0]} {facts[2]}\t{path}\0" for path, facts in before.items() if path in paths)
        self._git("update-index", "-z", "--index-info", stdin="".join(entries))

    def _marked(self, paths: Collection[str]) -> list[str]:
        return sorted(p for p in paths if (self.path / p).is_file() and _MARKER.search((self.path / p).read_bytes()))

    def _stamp(self, path: str) -> list[int]:
        try:
            found = (self.path / path).lstat()
        except OSError:
            return []
        return [found.st_size, found.st_mtime_ns, found.st_mode]


def _remove_git_entry(folder: Path) -> None:
    entry = folder / ".git"
    if entry.is_dir() and not entry.is_symlink():
        shutil.rmtree(entry)
    else:
        entry.unlink(missing_ok=True)
