"""Moving a branch forward together with its checkout, so that a stop at any point can be undone.

Git writes a checkout's files one by one, and takes none back when it fails or is killed. So the steps are:

1. Lock the checkout's git folder. Our git processes inherit the lock, so whoever gets it knows that they have ended.
2. Write the journal there: the branch and the two commits.
3. Git locks the branch and HEAD, and then the index.
4. Git removes files, and then writes files, in the order of their names.
5. Git replaces the index.
6. Git moves the branch. Only now has the work landed.
7. Remove the journal.

A journal that is found under the lock is of a move that was cut short. Unless that came to step 6, it is undone and
never finished, since its task may have been skipped meanwhile. The merge queue lands it again if it is still wanted.

8. Remove the lock files that our git left.
9. Tell the files that git wrote from those that the user has changed since, and note the user's.
10. Rename the journal, which works on a full disk. From here on, a file may also be a half-written old one.
11. Remove the files that git wrote.
12. Put back the old entries of the index.
13. Write the old files.
14. Remove the journal.
"""

import fcntl
import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

import psutil

from swamr.errors import SwamrError, listed
from swamr.files import staged
from swamr.workspace.checkout import Checkout, is_file, read_record
from swamr.workspace.git import GitError, is_own_command
from swamr.workspace.half_written import HalfWritten

_JOURNAL, _UNDOING, _EDITED = "swamr-landing", "swamr-undoing", "swamr-edited"
# A process's start is known only to the second, and git may work for a moment before it takes a lock.
_START_SLACK_SECONDS = 5
# What git says when it gives up before it has changed anything.
_REFUSAL = re.compile(
    r"not uptodate\. Cannot merge|would be (overwritten|removed) by|\.lock': File exists|cannot lock ref"
)


class CutShortError(GitError):
    """A move failed after it had begun to write files. The message says what has become of them."""


@dataclass(frozen=True)
class Move:
    branch: str
    old: str
    new: str
    what: str
    """Its name in a message, such as `the landing of A`."""
    writes: Literal["files", "index", "branch"] = "files"
    """The most that it changes. With `branch`, the checkout only keeps the journal."""
    spared: Sequence[str] = ()
    """Paths that the user had already staged just as `new` has them."""
    began_ns: int = field(default_factory=time.time_ns)


class FastForward:
    def __init__(self, checkout: Checkout, common_dir: Path) -> None:
        self._checkout, self._common_dir = checkout, common_dir
        self._journal, self._undoing, self._edited = (checkout.git_dir / name for name in (_JOURNAL, _UNDOING, _EDITED))

    @property
    def unfinished(self) -> bool:
        return self._journal.exists() or self._undoing.exists()

    def make(self, move: Move, along_with: Sequence[str] = ()) -> None:
        """Move the branch, or undo what was begun and raise GitError. `along_with` replaces git's usual step."""
        with self._locked() as checkout:
            self._undo(checkout)
            self._write(self._journal, asdict(move))
            try:
                if move.writes == "branch":
                    checkout.git("update-ref", "-m", "swamr", f"refs/heads/{move.branch}", move.new, move.old)
                else:
                    step = along_with or ("read-tree", "-m", "-u", move.old, move.new)
                    checkout.git.fast_forward_checkout(move.branch, move.old, move.new, along_with=step)
            except GitError as error:
                if _REFUSAL.search(str(error)):
                    self._journal.unlink()
                elif news := self._undo(checkout):
                    raise CutShortError(f"{news}. The cause: {error}") from error
                raise
            self._journal.unlink()

    def undo(self) -> str | None:
        """Undo a move that was cut short, and say what that changed. CutShortError says why it cannot be done yet."""
        if not (self.unfinished or self._edited.exists()):
            return None
        with self._locked() as checkout:
            news = self._undo(checkout)
            if edited := self._read_edited():
                changed, tracked = checkout.status("no"), set(checkout.git.fields("ls-files", "-z"))
                there = {path for path in edited if path not in tracked and is_file(checkout.path / path)}
                self._note_edited({path: what for path, what in edited.items() if path in changed or path in there})
            return news

    def adopt(self, move: Move) -> None:
        """Write the journal for a move that a version without one has left behind."""
        with self._locked():
            if not self.unfinished and read_record(self._branch_lock(move)) == move.new:
                self._write(self._journal, asdict(move))

    def about_edited(self, paths: Sequence[str]) -> str | None:
        """What to tell the user, if some of these files were changed after a move that was cut short."""
        edited = self._read_edited()
        if not (found := [path for path in paths if path in edited]):
            return None
        return (
            f"{listed(found)} in {self._checkout.path} changed after {edited[found[0]]} was cut short, and may hold "
            "half-written work beside your edits; set each aside with `git stash push --all -- FILE`, and take your "
            "edits from there"
        )

    def _undo(self, checkout: Checkout) -> str | None:
        if not self.unfinished:
            return None
        again = self._undoing.exists()
        journal = self._undoing if again else self._journal
        try:
            move = Move(**json.loads(journal.read_bytes()))
        except (ValueError, TypeError) as error:
            raise CutShortError(
                f"a landing in {checkout.path} was cut short, and its journal is damaged; "
                f"look for half-written files with `git status`, restore them, and remove {journal}"
            ) from error
        # The times of files come from a coarser clock than ours. A copy of the journal, though, has a later time.
        move = replace(move, began_ns=min(move.began_ns, journal.stat().st_mtime_ns))
        news = None
        try:
            has_landed = not again and self._has_landed(checkout, move)
            self._clear_locks(checkout, move)
            if move.writes != "branch" and not has_landed:
                news = self._put_back(checkout, move, again)
        except (SwamrError, OSError) as error:
            raise CutShortError(
                f"{move.what} was cut short and cannot be undone yet, so files in {checkout.path} may be missing or "
                f"half written; leave them as they are and fix the cause, and a run or `swamr clean` puts them back. "
                f"The cause: {error}"
            ) from error
        self._journal.unlink(missing_ok=True)
        self._undoing.unlink(missing_ok=True)
        return news

    def _has_landed(self, checkout: Checkout, move: Move) -> bool:
        """The user may have moved the branch since. Git writes the reflog just before it lets go of the lock."""
        if read_record(self._branch_lock(move)) == move.new:
            return False
        git, ref = checkout.git, f"refs/heads/{move.branch}"
        if not git.run("merge-base", "--is-ancestor", move.new, ref, allow=(0, 1, 128))[0]:
            return True
        return move.new in git.run("rev-list", "--walk-reflogs", ref, "--", allow=(0, 128))[1].split()

    def _put_back(self, checkout: Checkout, move: Move, again: bool) -> str | None:
        edited = self._read_edited()
        if checkout.git.ask("cat-file", "-e", move.new) is None:
            # `git gc` has pruned the commit, so any changed file may be a part of it.
            changed = list(checkout.status("all"))
            self._note_edited(edited | dict.fromkeys(changed, move.what))
            return self.about_edited(changed)
        files = HalfWritten(checkout, move.old, move.new, {*move.spared, *edited}, move.began_ns)
        if move.writes == "index":
            files.restore_index()
            return None
        files.sort(undoing=again)
        self._note_edited(edited := edited | dict.fromkeys(files.edited, move.what))
        if files.written and not again:
            self._journal.rename(self._undoing)
        files.restore()
        parts = [f"swamr put back {listed(files.written)} in {checkout.path}"] if files.written else []
        parts += filter(None, [self.about_edited([path for path in edited if edited[path] == move.what])])
        if files.committed and checkout.branch() == move.branch:
            parts.append(f"{move.branch} has since got a {listed(files.committed)} that may be half written; check it")
        return f"{move.what} was cut short: {'; '.join(parts)}" if parts else None

    def _branch_lock(self, move: Move) -> Path:
        return self._common_dir / "refs" / "heads" / f"{move.branch}.lock"

    def _clear_locks(self, checkout: Checkout, move: Move) -> None:
        """The user may have removed our locks, so one goes only if it is newer than the move and can have no owner."""
        names = () if move.writes == "branch" else ("HEAD.lock", "index.lock", "info/sparse-checkout.lock")
        branch_lock = self._branch_lock(move)
        # The branch's lock goes last, as it shows whose the lock of HEAD is.
        locks = [
            *(checkout.git_dir / name for name in names),
            self._common_dir / "reftable/tables.list.lock",
            branch_lock,
        ]
        prepared_at = branch_lock.stat().st_mtime if read_record(branch_lock) == move.new else 0
        for lock in locks:
            with suppress(FileNotFoundError):
                seen = lock.stat()
                if lock == branch_lock and (commit := read_record(lock)):
                    is_ours = commit == move.new
                elif lock.name == "HEAD.lock" and 0 <= seen.st_mtime - prepared_at < 1:  # Git takes the two together.
                    is_ours = True
                else:
                    is_ours = seen.st_mtime_ns >= move.began_ns and not _git_may_hold(checkout, move, seen.st_mtime)
                if is_ours and lock.stat().st_ctime_ns == seen.st_ctime_ns:
                    lock.unlink()

    def _read_edited(self) -> dict[str, str]:
        """Each file that the user changed after a move was cut short, with the name of that move."""
        try:
            return dict(json.loads(self._edited.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}

    def _note_edited(self, edited: dict[str, str]) -> None:
        if not edited:
            self._edited.unlink(missing_ok=True)
        elif edited != self._read_edited():
            self._write(self._edited, edited)

    def _write(self, path: Path, content: object) -> None:
        try:
            with staged(path, json.dumps(content).encode(), scratch=path.with_name("swamr.tmp")):
                pass
        except OSError as error:
            raise GitError(f"cannot write {path}: {error.strerror}") from error

    @contextmanager
    def _locked(self) -> Iterator[Checkout]:
        """The runner's lock would not do, as several projects may land in one checkout."""
        descriptor = os.open(self._checkout.git_dir, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield replace(self._checkout, git=replace(self._checkout.git, checkout_fd=descriptor))
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # Closing alone would leave it with a daemon that a filter started.
            os.close(descriptor)


def _git_may_hold(checkout: Checkout, move: Move, locked_at: float) -> bool:
    """Whether a git of the user's lives that began between the move and a lock. `git commit` closes the lock's file."""
    earliest, latest = move.began_ns / 1e9 - _START_SLACK_SECONDS, locked_at + _START_SLACK_SECONDS
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if (
                process.name() == "git"
                and not is_own_command(process.cmdline())
                and earliest <= process.create_time() <= latest
                and Path(process.cwd()) == checkout.path.resolve()
            ):
                return True
    return False
