"""What swamr asks of a repository as a whole: its branches, its commits, and what has landed."""

import os
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import psutil

from swamr.config.commits import Commits
from swamr.errors import SwamrError, did_you_mean
from swamr.workspace.checkout import Checkout, read_record
from swamr.workspace.fast_forward import FastForward, Move
from swamr.workspace.git import Git, GitError, literal, within
from swamr.workspace.messages import STACK_TRAILER, attempts_in, one_line, tasks_in, with_trailers, work_message
from swamr.workspace.rewrites import work_is_on

OLDEST_GIT = (2, 38)  # The first with `merge-tree --write-tree`.
_SIGNING_SECONDS = 60
HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class Landing(NamedTuple):
    """What a commit's message says of one piece of work in it. A rebase changes `committed`, and not `authored`."""

    commit: str
    authored: datetime
    committed: datetime
    subject: str
    task_id: str
    attempt_id: str
    plan: str


class Repository:
    """Paths are relative to `root`. Branches go by their short names. Any thread may call any method."""

    def __init__(self, git: Git, root: Path, git_dir: Path, common_dir: Path) -> None:
        self.root = root
        self.git_dir, self.common_dir = git_dir, common_dir
        self.git = git.at(root, git_dir)
        self._own = Checkout(self.git, git_dir)
        self.commits = Commits.model_construct()
        """The rules that `commit` follows."""
        self.parents: dict[str, str] = {}
        """The parent of each commit that the merge queue lands, by which its moves are told from the user's."""

    @classmethod
    def discover(cls, path: Path, *, lock_fd: int | None = None) -> "Repository | None":
        """The repository that `path` lies in, if any. Every git process that it starts inherits `lock_fd`."""
        path = path.resolve()
        if not _is_in_repository(path):
            return None
        git = Git(path, lock_fd)
        root, git_dir, common_dir = git("rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir").split("\n")
        return cls(git, Path(root), (path / git_dir).resolve(), (path / common_dir).resolve())

    def check(self) -> None:
        """Refuse a repository in which no work could land."""
        version = self.git("version")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
            raise SwamrError(f"{version} is too old for the merge queue; install git 2.38 or newer")
        branch = self.current_branch()
        if branch and not self.tip(branch):
            raise SwamrError(
                f"{self.root} has no commit on {branch} yet, and tasks start from one; "
                "run `git add -A && git commit --allow-empty -m Start`"
            )
        try:
            self.git("var", "GIT_AUTHOR_IDENT")
            self.git("var", "GIT_COMMITTER_IDENT")
        except GitError as error:
            raise SwamrError(
                "git has no identity to commit with; run `git config user.name NAME` and `git config user.email EMAIL`"
            ) from error

    def current_branch(self) -> str | None:
        return self._own.branch()

    def tip(self, branch: str) -> str | None:
        # Asked several times for each task, so a branch that has a file of its own is read without starting git.
        if ".." not in branch and HASH.fullmatch(loose := read_record(self.common_dir / f"refs/heads/{branch}")):
            return loose
        code, output = self.git.run("show-ref", "--verify", "--hash", f"refs/heads/{branch}", allow=(0, 1, 128))
        return None if code else output.strip()

    def resolve(self, revision: str) -> str:
        """The commit that a user's text names."""
        asked = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        code, output = self.git.run(*asked, allow=(0, 1, 128))
        if code or not HASH.fullmatch(output.strip()):
            raise SwamrError(f"git has no branch or commit called {revision}{did_you_mean(revision, self.branches())}")
        return output.strip()

    def has_commit(self, commit: str) -> bool:
        return not self.git.run("cat-file", "-e", "--end-of-options", f"{commit}^{{commit}}", allow=(0, 1, 128))[0]

    def absent(self, commits: Collection[str]) -> set[str]:
        """Those of `commits` that the repository does not have."""
        revisions = "".join(f"{commit}\n" for commit in commits)
        return {*commits} - {*self.git("rev-list", "--no-walk", "--ignore-missing", "--stdin", stdin=revisions).split()}

    def create_branch(self, name: str, start: str = "HEAD") -> None:
        """Start a target branch."""
        if self.has_commit(name):
            raise SwamrError(f"{name} is not a local branch; make one from it with `git branch NAME {name}`")
        self.git("branch", "--end-of-options", name, start)

    def branches(self) -> set[str]:
        return set(self.tips())

    def tips(self) -> dict[str, str]:
        """Each branch, with its commit."""
        lines = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").split("\n")
        return dict(line.split(" ") for line in lines if line)

    def create_branches(self, commits: Mapping[str, str], reason: str) -> None:
        """Create all of these branches or, if any exists, none. `reason` is the first entry in each one's reflog."""
        commands = "".join(f"create refs/heads/{branch} {commit}\n" for branch, commit in commits.items())
        self.git("update-ref", "--create-reflog", "-m", reason, "--stdin", stdin=commands)

    def reflogs(self, branches: Collection[str]) -> dict[str, list[str]]:
        """The messages in each branch's reflog, oldest first."""
        found: dict[str, list[str]] = {branch: [] for branch in branches}
        options = ("--walk-reflogs", "--no-show-signature", "--ignore-missing", "-z", "--format=%gD %gs", "--stdin")
        refs = "".join(f"refs/heads/{branch}\n" for branch in branches)
        for entry in reversed(self.git.fields("log", *options, stdin=refs) if refs else []):
            selector, _, message = entry.partition("} ")
            found[selector.removeprefix("refs/heads/").partition("@{")[0]].append(message)
        return found

    def uncommitted(self) -> list[str]:
        """The user's changed and untracked files. A wholly untracked folder is one entry, ending in a slash."""
        return list(self._own.status("normal"))

    def not_committed_to(self, branch: str, paths: Iterable[str]) -> list[str]:
        """Those of `paths` that differ between the working tree and `branch`. Ignored and outside files never do."""
        names = {path: os.path.relpath(self.root / path, self.root) for path in paths if path and "\0" not in path}
        names = {path: name for path, name in names.items() if not within(name, [".."])}
        if not names:
            return []
        with self._index_of(f"refs/heads/{branch}") as git:
            differing = git.fields("ls-files", "-z", "-mo", "--exclude-standard", "--", *literal(names.values()))
        return [path for path, name in names.items() if any(name == "." or within(file, [name]) for file in differing)]

    def landed(self, target: str, attempt_ids: Iterable[str], since: str | None = None) -> dict[str, str]:
        """The commit of each of these attempts that is on `target`. `since` is a commit older than all of them."""
        tip = self.tip(target)
        found = self.landings(tip, since) if tip else {}
        return {attempt: found[one_line(attempt)] for attempt in attempt_ids if one_line(attempt) in found}

    def landings(self, tip: str, since: str | None = None) -> dict[str, str]:
        """Every attempt in the history of a commit, with the commit that landed it."""
        search = ("--ignore-missing", "--grep=^Swamr-Attempt: ", "--no-commit-header", "--format=%x00%H%n%B")
        entries = self.git("rev-list", *search, tip, *([f"^{since}"] if since else []), "--").split("\0")
        return {attempt: entry.partition("\n")[0] for entry in entries for attempt in attempts_in(entry)}

    def task_landings(self, tip: str) -> list[Landing]:
        """The work in the history of a commit, latest first."""
        search = ("--topo-order", "--grep=^Swamr-Task: ", "--no-commit-header", "--format=%x00%H %at %ct %s%n%B")
        found = []
        for entry in self.git("rev-list", *search, tip, "--").split("\0")[1:]:
            if head := re.match(r"(\w+) (\d{1,11}) (\d{1,11}) (.*)", entry):
                authored, committed = (datetime.fromtimestamp(int(each), UTC) for each in head.group(2, 3))
                found += [Landing(head[1], authored, committed, head[4], *names) for names in tasks_in(entry)]
        return found

    def only_landed_between(self, before: str | None, tip: str | None) -> bool:
        """Whether our own merge queue made every move of a branch from one tip to the other. Git is not asked."""
        while tip != before and tip in self.parents:
            tip = self.parents[tip or ""]
        return tip == before

    def lacks(self, tip: str, commits: Collection[str], later: Collection[str] = ()) -> set[str]:
        """The landed commits whose work `tip` lacks. `later` are commits that a squash may have joined them with."""
        with suppress(GitError):  # The user's `git gc` may prune one of them meanwhile. It is then left out.
            return self._lacks(tip, commits, later)
        return self._lacks(tip, commits, later)

    def _lacks(self, tip: str, commits: Collection[str], later: Collection[str]) -> set[str]:
        outside, lacking = self.outside(tip, commits), set()
        copies = self.landings(tip) if outside else {}
        for commit in outside:
            files = self._files_of(commit)
            copy = next(filter(None, map(copies.get, attempts_in(self.git("cat-file", "commit", commit)))), None)
            # An amend keeps the message even when it takes the work out.
            if copy and {*files} & {*self._files_of(copy)}:
                continue
            if files and not work_is_on(self.git, tip, commit, files, later):
                lacking.add(commit)
        return lacking

    def _files_of(self, commit: str) -> list[str]:
        return self.git.fields("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", "--root", commit, "--")

    def depth(self, commit: str) -> int:
        """How many commits lead up to this one."""
        return int(self.git("rev-list", "--count", "--ignore-missing", commit, "--"))

    def changed(self, base: str, head: str) -> list[str]:
        """The files that `head` has changed since it parted from `base`. A renamed file is there under both names."""
        return self.changed_between(self.fork(base, head), head)

    def changed_between(self, old: str, new: str) -> list[str]:
        return self.git.fields("diff-tree", "-r", "-z", "--name-only", old, new, "--")

    def diff(self, base: str, head: str) -> str:
        return self.diff_between(self.fork(base, head), head)

    def diff_between(self, old: str, new: str) -> str:
        """Each is a commit or a tree."""
        patch = self.git.run("diff-tree", "-p", "-M", old, new, "--")[1]
        return os.fsencode(patch).decode(errors="replace")

    def fork(self, base: str, head: str) -> str:
        if fork := self.git.ask("merge-base", "--end-of-options", base, head):
            return fork
        raise SwamrError(f"{head} shares no history with {base}; start the branch from the target")

    def contains(self, head: str, commit: str) -> bool:
        return head == commit or self.git.ask("merge-base", "--is-ancestor", commit, head) is not None

    def still_contains(self, head: str, commit: str) -> bool:
        """As `contains`, of a commit that `git gc` may prune at any moment."""
        return not self.git.run("merge-base", "--is-ancestor", "--end-of-options", commit, head, allow=(0, 1, 128))[0]

    def outside(self, tip: str, commits: Collection[str]) -> set[str]:
        """Those of `commits` that `tip` does not contain."""
        revisions = "".join(f"{revision}\n" for revision in (*commits, f"^{tip}"))
        return {*commits} & {*self.git("rev-list", "--ignore-missing", "--stdin", stdin=revisions).split()}

    def has_own_work(self, tip: str, others: Iterable[str]) -> bool:
        """Whether `tip` contains a commit that none of `others` does. Merges and empty commits do not count."""
        revisions = "".join([f"{tip}\n", *(f"^{other}\n" for other in others)])
        return bool(self.git("rev-list", "--no-merges", "--full-history", "-n1", "--stdin", "--", ".", stdin=revisions))

    def base_was_rewritten(self, base: str | None, head: str, tip: str) -> bool:
        """Whether `head` rests on `base`, and `tip` no longer does: after a reset, an amend or a change of target."""
        return bool(base and not self.still_contains(tip, base) and self.still_contains(head, base))

    def stack_under(self, head: str, tip: str) -> str | None:
        """The commit of unlanded work that `head` was built on. The branch itself says, so a kill cannot mislead."""
        search = ("--max-count=1", "--topo-order", "--ignore-missing", f"--grep=^{STACK_TRAILER}")
        return self.git("rev-list", *search, head, f"^{tip}", "--") or None

    def replay(self, base: str, head: str, tip: str) -> tuple[str, list[str]]:
        """As `merge`, of only what `head` adds to `base`. Git 2.38 takes no merge base, so `tip` gets that parent."""
        was, now, tree = self.git("rev-parse", *(f"{each}^{{tree}}" for each in (base, tip, head))).split()
        if was == now:  # As it is along a chain, where the work under `head` lands just as it was.
            return tree, []
        return self.merge(self.commit_tree(now, [base], "The target\n"), head)

    def read(self, commit: str, path: str) -> str | None:
        code, text = self.git.run("cat-file", "blob", f"{commit}:{path}", allow=(0, 128))
        return None if code else os.fsencode(text).decode("utf-8-sig", errors="replace")

    def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """Merge two commits without a checkout. Return the tree, and its files that are in conflict."""
        options = ("--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories")
        code, output = self.git.run("merge-tree", *options, ours, theirs, allow=(0, 1))
        if code and not output:
            raise GitError(f"git cannot merge {theirs} into {ours}; check the repository with `git fsck`")
        tree, *conflicts = output.split("\0")[:-1]
        return tree, conflicts

    def begin_merge(self, ours: str, theirs: str) -> str:
        """A merge commit that keeps its conflict markers, and names those files for an attempt to resolve."""
        tree, conflicts = self.merge(ours, theirs)
        return self.commit_tree(tree, [ours, theirs], work_message("Merge, with the conflicts unresolved", conflicts))

    def commit(self, tree: str, parents: Iterable[str], message: str) -> str:
        """Make a commit that people will see. Every such commit is made here, and so is signed and signed off."""
        make = self._signed if self.commits.sign else self.commit_tree
        return make(tree, parents, self.signed_off(message) if self.commits.signoff else message)

    def commit_tree(self, tree: str, parents: Iterable[str], message: str) -> str:
        """Make a commit for swamr's own use."""
        return self.git("commit-tree", tree, *_as_parents(parents), stdin=message)

    def signed_off(self, message: str) -> str:
        return with_trailers(message, f"Signed-off-by: {self.git('var', 'GIT_COMMITTER_IDENT').rsplit(' ', 2)[0]}")

    def check_signer(self) -> None:
        """Sign a commit that nothing refers to."""
        self._signed(self.git("mktree"), [], "Try the signer\n")

    def _signed(self, tree: str, parents: Iterable[str], message: str) -> str:
        """Git has no terminal here. With GPG_TTY, gpg's agent would still put a prompt on the user's."""
        env = {name: value for name, value in self.git.env.items() if name != "GPG_TTY"}
        git = replace(self.git, env=env, timeout=_SIGNING_SECONDS)
        try:
            return git("commit-tree", "-S", tree, *_as_parents(parents), stdin=message)
        except GitError as error:
            raise GitError(
                f"git cannot sign a commit without a terminal ({one_line(str(error))}); check user.signingKey, and "
                "unlock the key with `ssh-add` or in gpg-agent; or set sign = false under [commits]"
            ) from error

    def checkouts(self) -> dict[str, Checkout]:
        """Each branch that is checked out or being rebased, with where."""
        return {branch: place for place in self._all_checkouts() if (branch := place.branch() or place.rebasing())}

    def _all_checkouts(self) -> list[Checkout]:
        everywhere = [self._own] if self._own.git_dir == self.common_dir else [self._main(), self._own]
        for git_dir in self.common_dir.glob("worktrees/*"):
            link = git_dir / read_record(git_dir / "gitdir")
            if link.is_file():
                everywhere.append(Checkout(self.git.at(link.parent, git_dir), git_dir))
        return list({place.git_dir: place for place in everywhere if place}.values())

    def _main(self) -> Checkout | None:
        path, *facts = self.git("worktree", "list", "--porcelain", "-z").partition("\0\0")[0].split("\0")
        git = self.git.at(Path(path.removeprefix("worktree ")), self.common_dir)
        return None if "bare" in facts else Checkout(git, self.common_dir)

    def delete_branches(self, heads: Mapping[str, str]) -> list[str]:
        """Delete each branch that is still at the given commit and is checked out nowhere. Return those deleted."""
        if not heads:
            return []
        tips, in_use = self.tips(), self.checkouts()
        doomed = [branch for branch, head in heads.items() if tips.get(branch) == head and branch not in in_use]
        if doomed:
            self.git("update-ref", "--stdin", stdin="".join(f"delete refs/heads/{b} {heads[b]}\n" for b in doomed))
        return doomed

    def commit_file(self, branch: str, path: str | Path, message: str) -> str | None:
        """Commit one file of the working tree to `branch`, and nothing else. Return the commit, if it had changed."""
        while True:
            old = self.resolve(f"refs/heads/{branch}")
            try:
                return self._commit_file_on(old, branch, os.path.relpath(self.root / path, self.root), message)
            except GitError:
                if self.tip(branch) == old:  # Otherwise another plan has just landed work.
                    raise

    def _commit_file_on(self, old: str, branch: str, name: str, message: str) -> str | None:
        entry = ("update-index", "--add", "--cacheinfo", "100644", self.git("hash-object", "-w", "--", name), name)
        with self._index_of(old) as git:
            git(*entry)
            tree = git("write-tree")
        if tree == self.git("rev-parse", f"{old}^{{tree}}"):
            return None
        new = self.commit(tree, [old], f"{message}\n")
        checkout = self.checkouts().get(branch)
        if checkout and (busy := checkout.busy()):
            raise SwamrError(f"{name} was not committed: {busy}")
        move = Move(branch, old, new, f"the recording of {name}")
        if checkout and checkout.git_dir == self._own.git_dir:
            FastForward(checkout, self.common_dir).make(replace(move, writes="index"), entry)
        else:
            self.fast_forward(checkout, move)
        return new

    def with_file_of(self, commit: str, name: str, tree: str) -> str:
        """The tree, with one file as the commit has it."""
        with self._index_of(tree) as git:
            git("update-index", "--add", "--cacheinfo", "100644", self.git("rev-parse", f"{commit}:{name}"), name)
            return git("write-tree")

    def fast_forward(self, checkout: Checkout | None, move: Move) -> None:
        """Move a branch, along with the checkout that has it, if any."""
        FastForward(checkout or self._own, self.common_dir).make(move if checkout else replace(move, writes="branch"))

    def has_unfinished_move(self) -> bool:
        return any(FastForward(place, self.common_dir).unfinished for place in self._all_checkouts())

    def undo_unfinished_moves(self, *, warn: bool = True) -> list[str]:
        """Undo the landings that were cut short, in any checkout. Say what was done and, with `warn`, what was not."""
        self._adopt_landings()
        lines = []
        for place in self._all_checkouts():
            try:
                news = FastForward(place, self.common_dir).undo()
            except GitError as error:
                lines += [f"warning: {error}"] * warn
            else:
                lines += [f"{news[0].upper()}{news[1:]}."] if news else []
        return lines

    def _adopt_landings(self) -> None:
        """The released version kept no journal, but a landing's lock on its branch names the commit."""
        heads = self.common_dir / "refs" / "heads"
        for lock in heads.rglob("*.lock"):
            branch, new = str(lock.relative_to(heads)).removesuffix(".lock"), read_record(lock)
            with suppress(FileNotFoundError, GitError):
                if self._is_landing(new) and (old := self.tip(branch)):
                    checkout, began_ns = self.checkouts().get(branch), lock.stat().st_mtime_ns
                    move = Move(branch, old, new, "a landing", "files" if checkout else "branch", (), began_ns)
                    FastForward(checkout or self._own, self.common_dir).adopt(move)

    @contextmanager
    def _index_of(self, commit: str) -> Iterator[Git]:
        with tempfile.TemporaryDirectory() as scratch:
            git = self.git.with_index(Path(scratch, "index"))
            git("read-tree", commit)
            yield git

    def pack(self) -> None:
        """Let git pack its objects if the user's settings say that it is time, as their own commits would.

        Git does that in the background, so it is not given `lock_fd`. If it fails, nothing is the worse.
        """
        with suppress(GitError):
            replace(self.git, lock_fd=None)("gc", "--auto", "--quiet")

    def clear_stale_locks(self) -> None:
        """Remove the lock files that are older than the system's start, since their git cannot be alive."""
        heads = self.common_dir / "refs" / "heads"
        folders = {self.common_dir, *(place.git_dir for place in self._all_checkouts())}
        for lock in [*heads.rglob("*.lock"), *(lock for folder in folders for lock in folder.glob("*.lock"))]:
            with suppress(FileNotFoundError):
                if lock.stat().st_mtime < psutil.boot_time():
                    lock.unlink()

    def _is_landing(self, commit: str) -> bool:
        return bool(
            HASH.fullmatch(commit) and attempts_in(self.git.run("cat-file", "commit", commit, allow=(0, 128))[1])
        )


def _as_parents(commits: Iterable[str]) -> list[str]:
    return [word for commit in commits for word in ("-p", commit)]


def _is_in_repository(path: Path) -> bool:
    """Search upwards as git does. Git has one exit code for finding no repository and for refusing the one it found."""
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    for folder in (path, *path.parents):
        if (folder / ".git").is_file() or (folder / ".git" / "HEAD").exists():
            return True
        if folder.is_mount() or str(folder.parent) in ceilings:
            break
    return False
