"""What an agent's own use of git means for its work, beyond the files that it left."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from swamr.workspace.clone import Clone
from swamr.workspace.git import Git, GitError
from swamr.workspace.repository import Repository

_PATCH = ("diff-tree", "--patch", "--binary", "--root", "--no-commit-id")


class AgentHistory:
    """The agent was given `branch` at `start`, which rests on `base`. The user's repository has it at `tip`."""

    def __init__(self, clone: Clone, branch: str, start: str, base: str, tip: str | None) -> None:
        self._clone, self._agent_git, self._start, self._base = clone, clone.agent_git, start, base
        self._head = self._own_tip = start
        self._shared = self._agent_git.common == clone.source.repository.common_dir
        if self._agent_git.is_ours:
            self._own_tip = self._resolve(f"refs/heads/{branch}") or start
            self._head = self._resolve(self._agent_git.head_ref()) or self._own_tip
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

    def restore_left_behind(self, add_all: Callable[[Git], None]) -> list[str]:
        """Merge into the files what the agent moved away from: its own branch, or the base. Return the conflicts.

        Otherwise a `git checkout develop` or a `git reset HEAD~` would read as the undoing of other people's commits.
        """
        on_its_way = self._head == self._start or self._agent_git.has_only_committed()
        if self._head == self._own_tip and on_its_way and not self._moved_meanwhile:
            return []
        with self._reading() as view:
            wanted = dict.fromkeys([self._own_tip, *self._moved_meanwhile, self._base])
            forks = {commit: view.git.run("merge-base", self._head, commit, allow=(0, 1, 128))[1] for commit in wanted}
            if not (lacking := [commit for commit, fork in forks.items() if fork.strip() not in ("", commit)]):
                return []
            add_all(view.git)
            files = merged = view.commit_tree(view.git("write-tree"), [self._head], "The files\n")
            conflicts = []
            for commit in lacking:
                tree, paths = view.merge(merged, commit)
                merged = view.commit_tree(tree, [merged, commit], "Merged\n")
                conflicts += paths
            view.git("read-tree", "-m", "-u", files, merged)
        return conflicts

    def set_aside(self) -> dict[str, str]:
        """Patches, by name, of the work that it left only in its stash or on another branch of the clone."""
        if self._shared or not self._agent_git.is_ours:
            return {}
        branches = self._agent_git.moved_branches()
        branches = {name: tip for name, tip in branches.items() if tip not in (self._head, self._own_tip)}
        if not (stashes := self._agent_git.stashes()) and not branches:
            return {}
        patches = {}
        with self._reading() as view:
            for number, stash in enumerate(stashes):
                with suppress(GitError):
                    untracked = view.git.run(*_PATCH, f"{stash}^3")[1] if view.has_commit(f"{stash}^3") else ""
                    patches[f"stash-{number}"] = view.git.run(*_PATCH, f"{stash}^", stash)[1] + untracked
            for name, tip in branches.items():
                with suppress(GitError):
                    if not self._clone.source.repository.has_commit(tip):
                        fork = view.git("merge-base", tip, self._head, self._own_tip)
                        patches[f"branch-{name}"] = view.git.run(*_PATCH, fork, tip)[1]
        return {name: patch for name, patch in patches.items() if patch}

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
