"""The worktrees of a run: one for each slot, wiped and used again from task to task."""

import json
import os
import shutil
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from swamr.errors import SwamrError
from swamr.workspace.checkout import Checkout, read_record
from swamr.workspace.git import GitError, within
from swamr.workspace.messages import conflicts_in, work_message
from swamr.workspace.repository import Repository
from swamr.workspace.worktree import RecoveryRecord, Worktree, record_path

# Anything else that appears in a worktree's git folder (a rebase, a lock, submodules) could reach the next task.
_HARMLESS = {"AUTO_MERGE", "COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "index", "logs", "refs"}


class WorktreePool:
    """Slots may be used from different threads, each by one at a time. `folder` must be ours alone.

    Paths under `private` are never committed. `copy_files` are globs of untracked files that each worktree is given.
    """

    def __init__(
        self, repository: Repository, folder: Path, *, private: Sequence[str] = (), copy_files: Sequence[str] = ()
    ) -> None:
        for pattern in copy_files:
            if not pattern or pattern.startswith(("/", "~")) or ".." in Path(pattern).parts:
                raise SwamrError(f"workspace.copy_files: {pattern!r} is not a path inside {repository.root}")
        self._repository = repository
        self._folder = folder.resolve()
        self.private = [path.rstrip("/") for path in private]
        self._copy_files = copy_files
        self._made: dict[str, tuple[Checkout, set[str]]] = {}
        self._registry = threading.Lock()  # Git trips over a worktree that is half added or half removed.

    def open(self, slot: int, branch: str, base: str, old_base: str | None = None) -> Worktree:
        """Check `branch` out in the slot. A new branch starts at the commit `base`; an old one has it merged in.

        If `base` has lost `old_base`, which the branch was on, only the branch's own work is carried over.
        """
        name = self.slot_path(slot).name
        self._salvage(self._folder / name)
        self._free(branch)
        is_new = self._repository.tip(branch) in (None, base)
        start, conflicts = (base, []) if is_new else self._bring_up_to_date(branch, base, old_base)
        checkout = self._check_out(name, start, "-B", branch)
        record = RecoveryRecord(checkout.git_dir.name, branch, base, start, conflicts, self._copy_into(checkout.path))
        worktree = Worktree(self._repository, checkout, record, self.private)
        worktree.mark_in_progress()
        return worktree

    def slot_path(self, slot: int) -> Path:
        return self._folder / f"slot-{slot}"

    def conflicts_ahead(self, branch: str, base: str, old_base: str | None) -> list[str]:
        """The files that `open` would leave in conflict. No branch moves."""
        return [] if self._repository.tip(branch) in (None, base) else self._bring_up_to_date(branch, base, old_base)[1]

    def integration_worktree(self, commit: str) -> Path:
        """The merge queue's own worktree, holding `commit`, the copied files and nothing else."""
        path = self._check_out("integration", commit, "--detach").path
        self._copy_into(path)
        return path

    def salvage(self) -> list[str]:
        """Commit the work that a crash left in worktrees. Return its branches."""
        return [branch for record in self._folder.glob("*.json") if (branch := self._salvage(record.with_suffix("")))]

    def remove_all(self) -> int:
        """Salvage and remove every worktree of ours, and count them. No attempt may be running."""
        self.salvage()
        registered = {path for path in self._registered().values() if path.parent == self._folder}
        for path in registered | set(self._folder.glob("*")):
            self._remove(path)
        return len(registered)

    def _salvage(self, path: Path) -> str | None:
        if not record_path(path).exists():
            return None
        record = RecoveryRecord(**json.loads(record_path(path).read_bytes()))
        git_dir = self._repository.common_dir / "worktrees" / record.git_dir_name
        if not path.is_dir() or not any(path.iterdir()):
            record_path(path).unlink()
            return None
        try:
            checkout = Checkout(self._repository.git.at(path, git_dir), git_dir)
            (git_dir / "gitdir").write_bytes(os.fsencode(f"{path / '.git'}\n"))  # The project may have moved since.
            with suppress(GitError):
                checkout.git("ls-files", "--unmerged")
                return self._finish(checkout, record)
            # A power cut can tear the index. The files are the work; the index is rebuilt.
            (git_dir / "index").unlink(missing_ok=True)
            checkout.git("read-tree", record.start)
            return self._finish(checkout, record)
        except (GitError, OSError) as error:
            raise SwamrError(
                f"{path} holds work for {record.branch} that cannot be committed ({error}); "
                "fix that, or move the folder away"
            ) from error

    def _finish(self, checkout: Checkout, record: RecoveryRecord) -> str:
        Worktree(self._repository, checkout, record, self.private).close()
        return record.branch

    def _free(self, branch: str) -> None:
        """Git 2.43 and older let `checkout -B` take a branch from under another checkout."""
        if holder := self._repository.checkouts().get(branch):
            if holder.path.parent != self._folder:
                raise SwamrError(f"{branch} is checked out in {holder.path}; switch that checkout to another branch")
            if not self._salvage(holder.path) and holder.path.name not in self._made:
                self._remove(holder.path)

    def _bring_up_to_date(self, branch: str, base: str, old_base: str | None) -> tuple[str, list[str]]:
        """A commit that has both the branch's work and `base`, and its files that are in conflict."""
        repository = self._repository
        head = repository.resolve(f"refs/heads/{branch}")
        conflicts = conflicts_in(repository.git("cat-file", "commit", head))
        if old_base and old_base != base and repository.base_was_rewritten(old_base, head, base):
            (tree, fresh), parents = repository.replay(old_base, head, base), [base]
        elif repository.contains(head, base):
            return head, conflicts
        else:
            (tree, fresh), parents = repository.merge(head, base), [head, base]
        conflicts = sorted(path for path in {*conflicts, *fresh} if not within(path, self.private))
        return repository.commit_tree(tree, parents, work_message("Merge the target", conflicts)), conflicts

    def _check_out(self, name: str, commit: str, *how: str) -> Checkout:
        """Make a worktree hold exactly `commit`. One that cannot be wiped is replaced."""
        if name in self._made:
            checkout, entries = self._made[name]
            with suppress(GitError, OSError):
                intact = read_record(checkout.path / ".git") == f"gitdir: {checkout.git_dir}"
                if intact and {entry.name for entry in checkout.git_dir.iterdir()} <= entries:
                    checkout.git("checkout", "--quiet", "--force", *how, commit, "--")
                    checkout.git("clean", "-ffdxq")
                    return checkout
        checkout = self._add(name, commit)
        checkout.git("checkout", "--quiet", "--force", *how, commit, "--")
        return checkout

    def _add(self, name: str, commit: str) -> Checkout:
        path = self._folder / name
        self._remove(path)
        with self._registry:
            self._repository.git("worktree", "add", "--quiet", "--detach", "--no-checkout", str(path), commit)
        git_dir = (path / read_record(path / ".git").removeprefix("gitdir: ")).resolve()
        checkout = Checkout(self._repository.git.at(path, git_dir), git_dir)
        self._made[name] = checkout, _HARMLESS | {entry.name for entry in git_dir.iterdir()}
        return checkout

    def _remove(self, path: Path) -> None:
        """By hand, since `git worktree remove` refuses a damaged one and `prune` would also judge the user's."""
        self._made.pop(path.name, None)
        with self._registry:
            for git_dir, registered in self._registered().items():
                if registered == path:
                    shutil.rmtree(git_dir)
        _delete(path)

    def _registered(self) -> dict[Path, Path]:
        git_dirs = self._repository.common_dir.glob("worktrees/*")
        return {found: Path(os.path.normpath(found / read_record(found / "gitdir"))).parent for found in git_dirs}

    def _copy_into(self, worktree: Path) -> list[str]:
        if not self._copy_files:
            return []
        globs = [f":(glob){pattern}" for pattern in self._copy_files]
        found = self._repository.git.fields("ls-files", "-z", "--others", "--", *globs)
        names = [name for name in found if (self._repository.root / name).is_file() and not within(name, self.private)]
        names = [name for name in names if not os.path.lexists(worktree / name)]
        for name in names:
            (worktree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self._repository.root / name, worktree / name)
        return names


def _delete(path: Path) -> None:
    """Remove a file or a tree, even one with read-only folders, such as Go's module cache."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(0o700)
        for child in path.iterdir():
            _delete(child)
        path.rmdir()
