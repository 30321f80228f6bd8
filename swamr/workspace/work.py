"""Turning whatever an agent left in a workspace into one commit on the task's branch.

The work is the files. While a workspace may hold work that no commit has, a recovery record says whose work that is.
The record is written before the agent starts and removed after its work is committed, so after a crash it tells work
from what set-up and QA left.
"""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePosixPath

from swamr.files import delete, digest, safe_name, write_atomic
from swamr.workspace import submodules
from swamr.workspace.agent_git import AgentGit, Position
from swamr.workspace.agent_history import AgentHistory
from swamr.workspace.checkout import read_record
from swamr.workspace.clone import GITLINK, uncommitted
from swamr.workspace.git import Git, GitError, within
from swamr.workspace.leftovers import remove_leftovers
from swamr.workspace.messages import work_message
from swamr.workspace.stamps import Stamp, is_unchanged, stamp_of
from swamr.workspace.workspace import Workspace

RECORD = "work.json"
_MARKER = re.compile(rb"^(<{7,}|>{7,}) ", re.MULTILINE)


@dataclass(frozen=True)
class Snapshot:
    """The branch's commit, the files in which it differs from the base, and those that still have conflict markers."""

    head: str
    files: tuple[str, ...]
    unresolved: tuple[str, ...]
    in_submodules: dict[str, Path] = field(default_factory=dict)
    """Each submodule with work that cannot land, and the patch that keeps that work."""
    warnings: tuple[str, ...] = ()
    raw_diff: str = ""
    """The same difference as `files`, in git's raw format."""


@dataclass
class RecoveryRecord:
    """What is needed to commit a workspace. `start` is the commit that the agent was given; it contains `base`."""

    branch: str
    base: str
    start: str
    conflicts: list[str]
    copied: list[str]
    patches: str
    """The folder for work that the commit cannot hold."""
    left_by_setup: dict[str, Stamp] = field(default_factory=dict)


class Work:
    def __init__(self, workspace: Workspace, record: RecoveryRecord) -> None:
        self.workspace, self.path, self.conflicts = workspace, workspace.path, tuple(record.conflicts)
        self._repository = workspace.clone.source.repository
        self._record, self._record_file = record, workspace.own_dir / RECORD
        self._warnings: list[str] = []
        self._added: list[str] = []
        """The latest changes that are new files."""
        self._raw_diff = ""

    @property
    def _git(self) -> Git:
        return self.workspace.clone.git

    def mark_in_progress(self) -> None:
        """From now until `commit`, what changes here is work that a crash must not lose."""
        write_atomic(self._record_file, json.dumps(asdict(self._record)).encode())

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """Run set-up commands in this block. What they leave is not committed, unless the agent then changes it."""
        self._record_file.unlink(missing_ok=True)
        yield
        clone = self.workspace.clone
        inner = [path for name in self._present(clone.links()) for path in submodules.uncommitted_in(clone, name)]
        left = (path.rstrip("/") for path in uncommitted(self._git) + inner)
        self._record.left_by_setup = {path: stamp_of(f"{self.path}/{path}") for path in left}
        clone.agent_git.restore_hooks()
        self.mark_in_progress()

    def commit(self, message: str) -> Snapshot:
        """Put everything that the agent left on the task's branch. None of the agent's processes may be running."""
        record, repository = self._record, self._repository
        if self.path.is_symlink() or not self.path.is_dir():
            self.path.unlink(missing_ok=True)
            self.path.mkdir()
            self._git("read-tree", "--reset", "-u", record.start)
        tip = repository.tip(record.branch)
        history = AgentHistory(self.workspace.clone, record.branch, record.start, record.base, tip)
        self._set_aside(history.set_aside())
        self._remove_worktrees()
        self.workspace.clone.adopt_excludes()
        history.restore_sparse()
        staged = history.staged()
        suspects = {*record.conflicts, *staged["U"], *history.restore_left_behind(self._add_all)}
        changes, in_submodules = self._stage(added=staged["A"], removed=staged["D"])
        self._remove_inner_repositories(changes)
        if history.left_out:
            self._warnings.append(
                f"its agent switched to {history.left_out[:12]}, which is not on the task's branch; "
                "only what it changed from there is taken as its work"
            )
        head = parent = tip if tip and repository.contains(tip, record.start) else record.start
        if changes or suspects or parent != record.base:
            text = work_message(message, self._marked(suspects))
            head = repository.commit_tree(self._git("write-tree"), [parent], text)
        if head != tip:
            with suppress(FileNotFoundError, NotADirectoryError):  # With a reftable, refs/heads is a file.
                (repository.common_dir / f"refs/heads/{record.branch}.lock").unlink()
            repository.git("update-ref", "-m", "swamr: work", f"refs/heads/{record.branch}", head, tip or "")
        self._record_file.unlink(missing_ok=True)
        unresolved = tuple(self._marked(suspects & changes.keys()))
        return Snapshot(head, tuple(changes), unresolved, in_submodules, tuple(self._warnings), self._raw_diff)

    def amend(self, snapshot: Snapshot, message: str) -> Snapshot:
        """Add to the branch what a hook has changed since `commit`."""
        git, repository = self._git, self._repository
        changes, _ = self._stage(added=[], removed=[])
        if (tree := git("write-tree")) == git("rev-parse", f"{snapshot.head}^{{tree}}"):
            return snapshot
        head = repository.commit_tree(tree, [snapshot.head], work_message(message, []))
        repository.git("update-ref", "-m", "swamr: work", f"refs/heads/{self._record.branch}", head, snapshot.head)
        return replace(snapshot, head=head, files=tuple(changes), warnings=(), raw_diff=self._raw_diff)

    def is_as_given(self, head: str) -> bool:
        """Whether a commit has the very files that the agent began with."""
        return self._repository.git.ask("diff-tree", "--quiet", self._record.start, head, "--") is not None

    def show_commit(self, head: str) -> None:
        """Have git in the workspace show the work as committed, which is how the checks expect to find it."""
        self.workspace.position = replace(self.workspace.position, commit=head)
        self._show(self.workspace.position)

    def show_staged(self) -> None:
        """Have it show all of the work as about to be committed, which is how hooks expect to find it."""
        self._show(replace(self.workspace.position, commit=self._record.base, shared=False))

    def _show(self, position: Position) -> None:
        clone = self.workspace.clone
        keep = ("config", "modules", "lfs") if clone.agent_git.is_ours else ()
        clone.agent_git.write(clone.source, position, clone.index, keep)

    def close(self) -> None:
        """Commit work that was never committed. What came after a commit is left out."""
        if self._record_file.exists():
            self.commit("Keep the work of an interrupted attempt")
        if self.workspace.position.shared:  # Later tasks must see the tags that it made.
            self.workspace.clone.source.forget_refs()

    def _set_aside(self, patches: dict[str, str]) -> None:
        if kept := [str(self._keep(name, patch)) for name, patch in patches.items()]:
            self._warnings.append(f"work that its agent left outside its files will not land; see {', '.join(kept)}")

    def _remove_worktrees(self) -> None:
        """One inside the clone would land as a copy of the project, and one beside it would hinder the next task."""
        for folder in self.workspace.clone.agent_git.worktrees():
            if folder.is_relative_to(self.path) or folder.parent == self.path.parent:
                delete(folder)

    def _remove_inner_repositories(self, changes: dict[str, str]) -> None:
        """Neither `git add` nor `git clean` notices a `git init` in a tracked folder, and it must not stay."""
        folders = {folder for path in changes for folder in PurePosixPath(path).parents}
        for folder in {*folders, PurePosixPath(self.workspace.rules.subfolder)} - {PurePosixPath()}:
            place = self.path / folder
            if os.path.lexists(place / ".git") and place.resolve() == place and changes.get(str(folder)) != GITLINK:
                AgentGit(place).remove()

    def _stage(self, added: list[str], removed: list[str]) -> tuple[dict[str, str], dict[str, Path]]:
        """Make the index hold the work. Return the changes, and the submodules whose work is set aside."""
        record = self._record
        # The agent's own index counts only for ignored files, which it may have made git track or forget.
        self._update_index("--force-remove", [path for path in removed if os.path.lexists(self.path / path)])
        setup_artifacts = {p for p, stamp in record.left_by_setup.items() if is_unchanged(f"{self.path}/{p}", stamp)}
        links = self._present(self.workspace.clone.links())
        self._add_all(self._git)
        changes = self._changes()
        while nested := [path for path in _new_links(changes, links) if self._is_nested(path, setup_artifacts)]:
            # A link to a repository that exists only here would land as an empty folder. Its files are the work.
            self._update_index("--force-remove", nested)
            for path in nested:
                AgentGit(self.path / path).remove()
            self._add_all(self._git)
            changes = self._changes()
        forced = [path for path in added if path not in changes and (self.path / path).is_file()]
        self._update_index("--add", forced)
        declared = dict.fromkeys(path for path in _new_links(changes, links) if path not in setup_artifacts)
        in_submodules = self._stage_submodules({**links, **declared}, setup_artifacts)
        copied = set(record.copied)
        never = {path for path in (*changes, *forced) if path in copied or within(path, self.workspace.rules.private)}
        never |= set(remove_leftovers(self.path, self._added))
        self._reset(setup_artifacts, record.start)
        self._reset(never, record.base)
        amended = forced or links or declared or setup_artifacts or never
        return self._changes() if amended else changes, in_submodules

    def _add_all(self, git: Git) -> None:
        """Submodules are left out, since git would start in each, with the config that an agent could write there."""
        links = self._present(self.workspace.clone.links())
        try:
            git("add", "--all", "--", ".", *(f":(exclude,literal){name}" for name in links))
        except GitError:
            # Git cannot add a nested repository that has no commit, such as `cargo new` leaves.
            nested = [path for path in git.fields("ls-files", "-z", "-o", "--exclude-standard") if path[-1] == "/"]
            if not nested:
                raise
            for path in nested:
                AgentGit(self.path / path).remove()
            self._add_all(git)

    def _is_nested(self, path: str, setup_artifacts: Collection[str]) -> bool:
        return path not in setup_artifacts and f"path = {path}\n" not in f"{read_record(self.path / '.gitmodules')}\n"

    def _stage_submodules(self, links: dict[str, str | None], not_work: Collection[str]) -> dict[str, Path]:
        set_aside = {}
        for name, recorded in links.items():
            work = submodules.work_in(self.workspace.clone, name, recorded, not_work)
            self._set_aside(work.aside)
            if work.patch:
                set_aside[name] = self._keep(f"submodule-{name}", work.patch)
            if not work.commit:
                self._update_index("--force-remove", [name])
            elif work.commit != recorded:
                self._git("update-index", "--add", "--cacheinfo", GITLINK, work.commit, name)
        return set_aside

    def _present(self, links: dict[str, str]) -> dict[str, str]:
        folders = {name: self.path / name for name in links}
        return {name: links[name] for name, folder in folders.items() if folder.is_dir() and not folder.is_symlink()}

    def _keep(self, name: str, patch: str) -> Path:
        data = os.fsencode(patch)
        path = Path(self._record.patches, f"{safe_name(name.replace('/', '-'))}-{digest(data)}.patch")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(path, data)
        return path

    def _update_index(self, option: str, paths: Collection[str]) -> None:
        if paths:
            self._git("update-index", option, "-z", "--stdin", stdin="".join(f"{path}\0" for path in paths))

    def _changes(self) -> dict[str, str]:
        """Each path in which the index differs from the base, with its new mode."""
        self._raw_diff = self._git("diff-index", "--cached", "--ignore-submodules=none", "-z", self._record.base, "--")
        fields = self._raw_diff.split("\0")[:-1]
        entries = {path: facts.split() for facts, path in zip(fields[::2], fields[1::2], strict=True)}
        self._added = [path for path, facts in entries.items() if facts[-1] == "A"]
        return {path: facts[1] for path, facts in entries.items()}

    def _reset(self, paths: set[str], commit: str) -> None:
        """As `git reset`, whose time grows with the square of the number of paths; set-up can leave 100,000."""
        if not paths:
            return
        fields = self._git.fields("diff-index", "--cached", "-z", commit, "--")
        before = {path: facts[1:].split() for facts, path in zip(fields[::2], fields[1::2], strict=True)}
        entries = (f"{facts[0]} {facts[2]}\t{path}\0" for path, facts in before.items() if path in paths)
        self._git("update-index", "-z", "--index-info", stdin="".join(entries))

    def _marked(self, paths: Collection[str]) -> list[str]:
        return sorted(p for p in paths if (self.path / p).is_file() and _MARKER.search((self.path / p).read_bytes()))


def _new_links(changes: dict[str, str], known: Collection[str]) -> list[str]:
    return [path for path, mode in changes.items() if mode == GITLINK and path not in known]
