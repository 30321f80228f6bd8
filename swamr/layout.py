"""Where a project keeps its files, and how a command finds them."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from swamr.errors import SwamrError
from swamr.files import digest, safe_name

ORIGIN_FILE = "swamr-origin"
"""In the `.git` of a private clone, the path of the checkout that it was made from."""
DEFAULT_PLAN = "default"
PLANS, ARCHIVE = "plans", "archive"

ATTEMPT_IN = "SWAMR_ATTEMPT_IN"
"""In an agent's environment, the folder of the project whose run started it."""


@dataclass(frozen=True)
class Layout:
    """The paths of one of a project's plans. `dir` (absolute) has its state, and for the default plan is `swamr/`."""

    dir: Path
    name: str = ""
    """Of a further plan, whose `dir` is `swamr/plans/NAME` or `swamr/archive/NAME`."""

    @classmethod
    def at(cls, folder: "str | Path | Layout | None" = None, plan: str | None = None) -> "Layout":
        """Where `init` makes a project: the named folder, else SWAMR_DIR, else `swamr/` here."""
        if isinstance(folder, Layout):
            return folder.of_plan(plan) if plan else folder
        return cls._of_folder(Path(folder or os.environ.get("SWAMR_DIR") or "swamr").resolve(), plan)

    @classmethod
    def find_or_new(cls, folder: str | Path | None = None) -> "Layout":
        """The project if there is one, else where `init` would make it."""
        try:
            return cls.find(folder)
        except SwamrError:
            return cls.at(folder)

    @classmethod
    def find(cls, folder: "str | Path | Layout | None" = None, plan: str | None = None) -> "Layout":
        """Find an existing project, from the named folder or from the current directory."""
        if folder or os.environ.get("SWAMR_DIR"):
            named = cls.at(folder, plan)
            inner = named.home / "swamr"
            return cls._of_folder(inner, plan) if not _has_state(named.home) and _has_state(inner) else named
        here = Path.cwd()
        above = [here, *here.parents]
        # A worktree has a stale copy of a tracked state.json, so a live project comes first, wherever it is.
        for place in [*above, *_same_places_in_main_worktree(above)]:
            if (place / "swamr" / ".local").is_dir():
                return cls._of_folder(place / "swamr", plan)
        for place in above:
            if _has_state(place / "swamr"):
                return cls._of_folder(place / "swamr", plan)
            if (place / "state.json").is_file():
                return cls._of_folder(place, plan)
        raise SwamrError("no swamr project here or above; run `swamr init PLAN`, or name its folder with --dir")

    @classmethod
    def _of_folder(cls, folder: Path, plan: str | None) -> "Layout":
        """The plan that is named, else SWAMR_PLAN, else the one whose folder this is."""
        is_further = folder.parent.name in (PLANS, ARCHIVE) and folder.parent.parent.name == "swamr"
        layout = cls(folder, folder.name if is_further and not (folder / "config.toml").exists() else "")
        return layout.of_plan(name) if (name := plan or os.environ.get("SWAMR_PLAN")) else layout

    def of_plan(self, name: str) -> "Layout":
        """Another plan of the same project, which need not exist yet."""
        if (name := name.strip()).lower() in (DEFAULT_PLAN, ""):
            return Layout(self.home)
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
            raise SwamrError(
                f"{name[:80]!r} cannot be a plan's name, which is up to 64 letters, digits, dots, hyphens and "
                "underscores; `swamr status` lists the plans, and `swamr init FILE --name NAME` adds one"
            )
        active, archived = (Layout(self.home / place / name, name) for place in (PLANS, ARCHIVE))
        return archived if archived.state.exists() and not active.state.exists() else active

    def plans(self) -> list["Layout"]:
        """All of the project's: the default one, the named ones, and then the archived ones, latest first."""
        active, archived = (sorted(self.home.glob(f"{place}/*/state.json")) for place in (PLANS, ARCHIVE))
        further = [Layout(path.parent, path.parent.name) for path in (*active, *reversed(archived))]
        return [plan for plan in (Layout(self.home), *further) if plan.state.is_file()]

    @property
    def home(self) -> Path:
        """The project's `swamr/` folder, which has what its plans share."""
        return self.dir.parent.parent if self.name else self.dir

    @property
    def is_archived(self) -> bool:
        return bool(self.name) and self.dir.parent.name == ARCHIVE

    @property
    def variables(self) -> dict[str, str]:
        """What leads a command that swamr starts back to this plan."""
        return {"SWAMR_DIR": str(self.home), "SWAMR_PLAN": self.name or DEFAULT_PLAN}

    @property
    def in_checkout(self) -> str:
        """The plan's folder, as every clone of the repository names it."""
        return str(self.dir.relative_to(git_top(self.dir) or self.home.parent))

    @property
    def records(self) -> list[Path]:
        """What swamr itself writes, for any of the plans. It is never a part of a task's work."""
        plans = dict.fromkeys([self, Layout(self.home), *(plan for plan in self.plans() if not plan.is_archived)])
        paths = [path for plan in plans for path in (plan.state, plan.local, plan.dir / "tasks")]
        return paths + [plan.dir for plan in self.plans() if plan.is_archived]

    @property
    def root(self) -> Path:
        """Where the work is done: the folder that holds `swamr/`, unless `init` noted another."""
        note = self.shared / "root"
        return (self.home / os.fsdecode(note.read_bytes())).resolve() if note.exists() else self.home.parent

    def record_root(self) -> None:
        """A folder that is not called `swamr` may lie anywhere, so the project is where `init` was called."""
        is_settled = self.name and _has_state(self.home)
        if self.home.name != "swamr" and Path.cwd() not in (self.home, self.home.parent) and not is_settled:
            (self.shared / "root").write_bytes(os.fsencode(os.path.relpath(Path.cwd(), self.home)))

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
        return self.home / "config.toml"

    @property
    def local(self) -> Path:
        """What belongs to this machine alone, and is ignored by git."""
        return self.dir / ".local"

    @property
    def shared(self) -> Path:
        """The `local` folder that all plans have in common: it has the board and the executors' history."""
        return self.home / ".local"

    @property
    def last_good(self) -> Path:
        """A copy of the last state that swamr wrote here."""
        return self.local / "last-good-state.json"

    @property
    def events(self) -> Path:
        return self.local / "events.jsonl"

    @property
    def processes(self) -> Path:
        """The records of running commands, by which the next run kills the orphans of a killed one."""
        return self.local / "processes"

    @property
    def heartbeat(self) -> Path:
        """Its time of change is a run's last pass. It has a folder to itself, so that it wakes no watcher."""
        return self.local / "run" / "heartbeat"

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
        for ignore in (folder / ".gitignore" for folder in {self.shared, self.local}):
            if not ignore.exists() or not ignore.stat().st_size:
                ignore.parent.mkdir(parents=True, exist_ok=True)
                ignore.write_text("*\n")


def name_in_project(path: Path, root: Path) -> Path | None:
    """An absolute path as the project names it, whichever of the repository's worktrees it lies in."""
    candidates = [path]
    with suppress(OSError, ValueError):
        candidates[:0] = _same_places_in_main_worktree([path, *path.parents])[:1]
    return next((place.relative_to(root) for place in candidates if place.is_relative_to(root)), None)


def _has_state(home: Path) -> bool:
    return (home / "state.json").is_file() or any(home.glob(f"{PLANS}/*/state.json"))


def git_top(folder: Path) -> Path | None:
    tops = (
        place for place in (folder, *folder.parents) if (place / ".git").is_file() or (place / ".git/HEAD").exists()
    )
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
