"""Where a project keeps its files, and how a command finds them."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from swamr.errors import SwamrError
from swamr.files import digest, safe_name

ORIGIN_FILE = "swamr-origin"
"""In the `.git` of a private clone, the path of the checkout that it was made from."""

ATTEMPT_IN = "SWAMR_ATTEMPT_IN"
"""In an agent's environment, the folder of the project whose run started it."""


@dataclass(frozen=True)
class Layout:
    """The paths under one project's `swamr/` folder, which is `dir` (absolute)."""

    dir: Path

    @classmethod
    def at(cls, folder: str | Path | None = None) -> "Layout":
        """Where `init` makes a project: the named folder, else SWAMR_DIR, else `swamr/` here."""
        return cls(Path(folder or os.environ.get("SWAMR_DIR") or "swamr").resolve())

    @classmethod
    def find_or_new(cls, folder: str | Path | None = None) -> "Layout":
        """The project if there is one, else where `init` would make it."""
        try:
            return cls.find(folder)
        except SwamrError:
            return cls.at(folder)

    @classmethod
    def find(cls, folder: str | Path | None = None) -> "Layout":
        """Find an existing project, from the named folder or from the current directory."""
        if folder or os.environ.get("SWAMR_DIR"):
            named = cls.at(folder)
            inner = cls(named.dir / "swamr")
            return inner if not named.state.exists() and inner.state.exists() else named
        here = Path.cwd()
        above = [here, *here.parents]
        # A worktree has a stale copy of a tracked state.json, so a live project comes first, wherever it is.
        for place in [*above, *_same_places_in_main_worktree(above)]:
            if (place / "swamr" / ".local").is_dir():
                return cls(place / "swamr")
        for place in above:
            for candidate in (place / "swamr", place):
                if (candidate / "state.json").is_file():
                    return cls(candidate)
        raise SwamrError("no swamr project here or above; run `swamr init PLAN`, or name its folder with --dir")

    @property
    def root(self) -> Path:
        """Where the work is done: the folder that holds `swamr/`, unless `init` noted another."""
        note = self.local / "root"
        return (self.dir / os.fsdecode(note.read_bytes())).resolve() if note.exists() else self.dir.parent

    def record_root(self) -> None:
        """A folder that is not called `swamr` may lie anywhere, so the project is where `init` was called."""
        if self.dir.name != "swamr" and Path.cwd() not in (self.dir, self.dir.parent):
            (self.local / "root").write_bytes(os.fsencode(os.path.relpath(Path.cwd(), self.dir)))

    def callers_root(self) -> Path:
        """The project's root in the current directory's checkout, which may be another worktree or clone."""
        here, root = Path.cwd(), self.root
        top, own_top = git_top(here), git_top(root)
        if top and own_top and top != own_top and (top / root.relative_to(own_top)).is_dir():
            return top / root.relative_to(own_top)
        return root if here.is_relative_to(root) and top == own_top else here

    def from_root(self, name: str) -> str:
        """Make a path relative to the root, if it names a file only from the current directory."""
        path, base = Path(os.path.normpath(Path.cwd() / name)), self.callers_root()
        if self.root.is_relative_to(base):
            base = self.root
        if not name or not os.path.lexists(path) or not path.is_relative_to(base):
            return name
        inside = path.relative_to(base)
        return name if self.root / name == self.root / inside else str(inside)

    @property
    def state(self) -> Path:
        return self.dir / "state.json"

    @property
    def config(self) -> Path:
        return self.dir / "config.toml"

    @property
    def local(self) -> Path:
        """What belongs to this machine alone, and is ignored by git."""
        return self.dir / ".local"

    @property
    def events(self) -> Path:
        return self.local / "events.jsonl"

    @property
    def processes(self) -> Path:
        """The records of running commands, by which the next run kills the orphans of a killed one."""
        return self.local / "processes"

    @property
    def spending(self) -> Path:
        """What each running attempt has used so far, under its id."""
        return self.local / "spending"

    @property
    def stop_request(self) -> Path:
        """The file by which `swamr stop` reaches the runner."""
        return self.local / "stop"

    def task_dir(self, task_id: str) -> Path:
        """A task's own folder: its prompt, its logs, and the `.agent/` folder for results."""
        name = safe_name(task_id)
        plain, marked = (self.local / "tasks" / each for each in (name, f"{name}-{digest(name.encode())}"))
        # On a disk that ignores case, the ids `a` and `A` would share a folder. The first to make it keeps it.
        is_blind = name != name.swapcase() and plain.with_name(name.swapcase()).exists() and plain.exists()
        is_taken = is_blind and plain not in plain.parent.iterdir()
        return marked if is_taken or marked.exists() else plain

    def log(self, task_id: str, attempt: int) -> Path:
        """What the set-up, the agent and QA printed during one attempt."""
        return self.task_dir(task_id) / f"attempt-{attempt}.log"

    def keep_git_out_of_tasks(self) -> None:
        """Git's search for a repository ends at this file, even where GIT_CEILING_DIRECTORIES has been lost."""
        (self.local / "tasks").mkdir(parents=True, exist_ok=True)
        (self.local / "tasks" / ".git").write_text("gitdir: a-task-folder-is-outside-git\n")

    def make_local(self) -> None:
        """Create `.local/`. It ignores itself, so the user's .gitignore is never touched."""
        ignore = self.local / ".gitignore"
        if not ignore.exists() or not ignore.stat().st_size:
            self.local.mkdir(parents=True, exist_ok=True)
            ignore.write_text("*\n")


def name_in_project(path: Path, root: Path) -> Path | None:
    """An absolute path as the project names it, whichever of the repository's worktrees it lies in."""
    candidates = [path]
    with suppress(OSError, ValueError):
        candidates[:0] = _same_places_in_main_worktree([path, *path.parents])[:1]
    return next((place.relative_to(root) for place in candidates if place.is_relative_to(root)), None)


def git_top(folder: Path) -> Path | None:
    tops = (place for place in (folder, *folder.parents) if (place / ".git").exists())
    return next((top for top in tops if not top.match(".local/tasks")), None)


def _same_places_in_main_worktree(above: list[Path]) -> list[Path]:
    """In a linked worktree or a private clone, the main checkout's counterparts of the folders from here to the top."""
    top = git_top(above[0])
    if top is None or not (main := main_checkout(top)):
        return []
    return [main / place.relative_to(top) for place in above[: above.index(top) + 1]]


def main_checkout(top: Path) -> Path | None:
    entry = top / ".git"
    if (entry / ORIGIN_FILE).is_file():
        return Path(os.fsdecode((entry / ORIGIN_FILE).read_bytes()))
    if not entry.is_file():
        return None
    private = top / os.fsdecode(entry.read_bytes()).removeprefix("gitdir:").strip()
    if not (private / "commondir").is_file():
        return None
    return (private / os.fsdecode((private / "commondir").read_bytes()).strip()).resolve().parent
