"""What an agent's own use of git means for its work, beyond the files that it left."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from swamr.workspace import set_aside
from swamr.workspace.clone import Clone
from swamr.workspace.git import Git, GitError
from swamr.workspace.repository import Repository


class AgentHistory:
    """The agent was given `branch` at `start`, which rests on `base`. The user's repository has it at `tip`."""

    def __init__(self, clone: Clone, branch: str, start: str, base: str, tip: str | None) -> None:
        self._clone, self._agent_git, self._start, self._base = clone, clone.agent_git, start, base
        self._head = self._own_tip = start
        self._shared = self._agent_git.common == clone.source.repository.common_dir
        if self._agent_git.is_ours:
            self._own_tip = self._resolve(f"refs/heads/{branch}") or start
            self._head = self._resolve(self._agent_git.head_ref()) or self._own_tip
        self.left_out: str | None = None
        """Someone else's commit on which the agent built, and whose changes are not taken as its work."""
        self._moved_meanwhile = [tip] if tip and tip != start and not self._shared else []

    def staged(self) -> dict[str, list[str]]:
        """The paths in which its index differs from `start`, under git's letters: A added, D deleted, U in conflict."""
        found, index = defaultdict(list), self._agent_git.folder / "index"
        if self._agent_git.is_ours and index.is_file() and not _same_file(index, self._clone.index):
            with suppress(GitError):  # A kill can tear an index, and the files are the work in any case.
                options = ("--cached", "-z", "--name-status", "--diff-filter=ADU", self._start, "--")
                fields = self._clone.git.with_index(index).fields("diff-index", *options)
                for letter, path in zip(fields[::2], fields[1::2], strict=True):
                    found[letter].append(path)
        return found

    def restore_sparse(self) -> None:
        """Files that the agent's `git sparse-checkout` hid have not been deleted."""
        folder = self._agent_git.folder
        if (folder / "info" / "sparse-checkout").is_file():
            with self._clone.scratch(self._agent_git.common / "objects", index=folder / "index") as git:
                self._restore(git, [entry[2:] for entry in git.fields("ls-files", "-z", "-t") if entry[0] == "S"])

    def restore_left_behind(self, add_all: Callable[[Git], None]) -> list[str]:
        """Put the files back on what the agent moved away from: its own branch, or the base. Return the conflicts.

        Otherwise a `git checkout develop` or a `git reset HEAD~` would read as the undoing of other people's commits,
        and what `develop` adds would read as the agent's work.
        """
        on_its_way = self._head == self._start or self._agent_git.has_only_committed()
        if self._head == self._own_tip and on_its_way and not self._moved_meanwhile:
            return []
        with self._reading() as view:
            wanted = dict.fromkeys([self._own_tip, *self._moved_meanwhile, self._base])
            forks = {commit: view.git.run("merge-base", self._head, commit, allow=(0, 1, 128)) for commit in wanted}
            lacking = [commit for commit, (_, fork) in forks.items() if fork.strip() not in ("", commit)]
            self.left_out = self._foreign_start(view)
            if not self.left_out and forks[self._own_tip][0] == 1:
                self._restore_after_orphan()
            if not (lacking or self.left_out):
                return []
            add_all(view.git)
            files = merged = view.commit_tree(view.git("write-tree"), [self._head], "The files\n")
            conflicts: list[str] = []
            if self.left_out:
                onto = self._start if view.contains(self._own_tip, self.left_out) else self._own_tip
                tree, conflicts = view.replay(self.left_out, files, onto)
                merged, lacking = view.commit_tree(tree, [onto], "Carried over\n"), self._moved_meanwhile
            for commit in lacking:
                tree, paths = view.merge(merged, commit)
                merged = view.commit_tree(tree, [merged, commit], "Merged\n")
                conflicts += paths
            view.git("read-tree", "-m", "-u", files, merged)
        return conflicts

    def set_aside(self) -> dict[str, str]:
        """Patches, by name, of the work that is not among the files."""
        if self._shared or not self._agent_git.is_ours:
            return {}
        return set_aside.patches(self._clone, self._agent_git, [self._head, self._own_tip])

    def _foreign_start(self, view: Repository) -> str | None:
        """The user's own Run command means what it does."""
        commit = None if self._shared else self._agent_git.switched_to()
        if not commit or not view.has_commit(commit) or view.contains(self._start, commit):
            return None
        is_foreign = self._clone.source.repository.has_commit(commit) or commit in self._agent_git.remote_tips()
        return commit if is_foreign else None

    def _restore_after_orphan(self) -> None:
        """`git switch --orphan` empties the folder, which does not mean that the project is to be deleted."""
        with self._clone.scratch(self._agent_git.common / "objects") as git:
            git("read-tree", self._own_tip)
            self._restore(git, git.fields("ls-files", "-z"))

    def _restore(self, git: Git, paths: list[str]) -> None:
        missing = "".join(f"{path}\0" for path in paths if not os.path.lexists(self._clone.path / path))
        git("checkout-index", "--ignore-skip-worktree-bits", "-z", "--stdin", stdin=missing)

    def _resolve(self, ref: str) -> str | None:
        if self._shared and ref.startswith("refs/heads/"):
            return self._clone.source.repository.tip(ref.removeprefix("refs/heads/"))
        return self._agent_git.resolve(ref)

    @contextmanager
    def _reading(self) -> Iterator[Repository]:
        clone = self._clone
        with clone.scratch(self._agent_git.common / "objects", index=clone.index) as git:
            yield Repository(git, clone.path, clone.own_dir, clone.source.repository.common_dir)


def _same_file(copy: Path, original: Path) -> bool:
    return (copy.stat().st_mtime_ns, copy.stat().st_size) == (original.stat().st_mtime_ns, original.stat().st_size)
