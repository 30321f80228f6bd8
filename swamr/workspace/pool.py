"""The workspaces of a project: one for each slot and one for the merge queue, each used again from task to task."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from swamr.errors import SwamrError
from swamr.files import delete
from swamr.workspace.agent_git import Position
from swamr.workspace.git import GitError, within
from swamr.workspace.messages import conflicts_in, work_message
from swamr.workspace.source import Source
from swamr.workspace.work import RECORD, RecoveryRecord, Work
from swamr.workspace.workspace import OWN_SUFFIX, Rules, Workspace

INTEGRATION = 0
"""The slot of the merge queue's workspace, which no agent is ever given."""


class WorkspacePool:
    """Slots may be used from different threads, each by one at a time. `folder` must be ours alone."""

    def __init__(self, source: Source, folder: Path, rules: Rules) -> None:
        for pattern in rules.config.copy_files:
            if not pattern or pattern.startswith(("/", "~")) or ".." in Path(pattern).parts:
                raise SwamrError(f"workspace.copy_files: {pattern!r} is not a path inside {source.repository.root}")
        self.source, self.folder, self.rules = source, folder, rules
        self._repository = source.repository
        self._workspaces: dict[Path, Workspace] = {}
        self._warming: dict[int, threading.Thread] = {}

    def slot_path(self, slot: int) -> Path:
        return self.folder / ("integration" if slot == INTEGRATION else f"slot-{slot}")

    def workspace(self, slot: int) -> Workspace:
        return self._at(self.slot_path(slot))

    def open(
        self,
        slot: int,
        branch: str,
        base: str,
        *,
        patches: Path,
        old_base: str | None = None,
        target: str | None = None,
        shared: bool = False,
    ) -> Work:
        """Check `branch` out in the slot. A new branch starts at the commit `base`; an old one has it merged in.

        If `base` has lost `old_base`, which the branch was on, only the branch's own work is carried over.
        """
        workspace = self._take(slot)
        if holder := self._repository.checkouts().get(branch):
            raise SwamrError(f"{branch} is checked out in {holder.path}; switch that checkout to another branch")
        tip = self._repository.tip(branch)
        start, conflicts = (base, []) if tip in (None, base) else self._bring_up_to_date(branch, base, old_base)
        if start != tip:
            self._repository.git("update-ref", "-m", "swamr: start", f"refs/heads/{branch}", start, tip or "")
        workspace.reset(Position(start, branch, target, base, shared))
        work = Work(workspace, RecoveryRecord(branch, base, start, conflicts, workspace.copied, str(patches)))
        work.mark_in_progress()
        return work

    def conflicts_ahead(self, branch: str, base: str, old_base: str | None) -> list[str]:
        """The files that `open` would leave in conflict. No branch moves."""
        return [] if self._repository.tip(branch) in (None, base) else self._bring_up_to_date(branch, base, old_base)[1]

    def for_integration(self, commit: str) -> Workspace:
        workspace = self._take(INTEGRATION)
        workspace.reset(Position(commit))
        return workspace

    def warm(self, slot: int, commit: str, install: Callable[[Workspace], object]) -> None:
        """In a thread, give the slot to `install` at this commit. The slot's next use waits for that."""

        def warm() -> None:
            # The first use of the slot meets the same fault, and reports it.
            with suppress(SwamrError, OSError):
                self.workspace(slot).reset(Position(commit))
                install(self.workspace(slot))

        self._warming[slot] = threading.Thread(target=warm, daemon=True)
        self._warming[slot].start()

    def salvage(self) -> list[str]:
        """Commit the work that a crash left in workspaces. Return its branches."""
        return [self._salvage(record.parent.with_suffix("")) for record in records_in(self.folder)]

    def close(self) -> None:
        """At the end of a run, only workspaces that are worth keeping warm stay."""
        for thread in self._warming.values():
            thread.join()
        if self.rules.stays_warm:
            self.salvage()
        else:
            self.remove_all()

    def remove_all(self) -> int:
        """Salvage and remove every workspace, and count them. No attempt may be running."""
        self.salvage()
        count = len(list(self.folder.glob(f"*{OWN_SUFFIX}")))
        delete(self.folder)
        self._workspaces.clear()
        return count

    def _at(self, path: Path) -> Workspace:
        if path not in self._workspaces:
            self._workspaces[path] = Workspace(self.source, path, self.rules)
        return self._workspaces[path]

    def _take(self, slot: int) -> Workspace:
        if slot in self._warming:
            self._warming[slot].join()
        workspace = self.workspace(slot)
        if (workspace.own_dir / RECORD).exists():
            self._salvage(workspace.path)
        return workspace

    def _salvage(self, path: Path) -> str:
        workspace = self._at(path)
        record = RecoveryRecord(**json.loads((workspace.own_dir / RECORD).read_bytes()))
        salvage(workspace, record)
        return record.branch

    def _bring_up_to_date(self, branch: str, base: str, old_base: str | None) -> tuple[str, list[str]]:
        """A commit that has both the branch's work and `base`, and its files that are in conflict."""
        repository = self._repository
        head = repository.resolve(f"refs/heads/{branch}")
        conflicts = conflicts_in(repository.git("cat-file", "commit", head))
        if stack := repository.stack_under(head, base):
            (tree, fresh), parents = repository.replay(stack, head, base), [base]
        elif old_base and old_base != base and repository.base_was_rewritten(old_base, head, base):
            (tree, fresh), parents = repository.replay(old_base, head, base), [base]
        elif repository.contains(head, base):
            return head, conflicts
        else:
            (tree, fresh), parents = repository.merge(head, base), [head, base]
        conflicts = sorted(path for path in {*conflicts, *fresh} if not within(path, self.rules.private))
        return repository.commit_tree(tree, parents, work_message("Merge the target", conflicts)), conflicts


def records_in(folder: Path) -> list[Path]:
    """The recovery records of the workspaces that hold work which no commit has."""
    return sorted(folder.glob(f"*{OWN_SUFFIX}/{RECORD}"))


def salvage(workspace: Workspace, record: RecoveryRecord) -> None:
    try:
        if workspace.path.is_dir() and any(workspace.path.iterdir()):
            # A power cut can tear the index. The files are the work, and the index is made anew.
            workspace.clone.index.unlink(missing_ok=True)
            workspace.clone.git("read-tree", record.start)
            Work(workspace, record).commit("Keep the work of an interrupted attempt")
        (workspace.own_dir / RECORD).unlink(missing_ok=True)
    except (GitError, OSError) as error:
        raise SwamrError(
            f"{workspace.path} holds work for {record.branch} that cannot be committed ({error}); "
            "fix that, or move the folder away"
        ) from error
