"""Where the drop folder lies, and the moves within it."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, get_args

from swamr.config import Config
from swamr.errors import SwamrError
from swamr.files import safe_name, sync_folder
from swamr.layout import Layout
from swamr.pipeline.api import Pipeline

FolderName = Literal["running", "needs_revision", "needs_human", "done", "failed", "dead_letter"]
FOLDER_NAMES: tuple[FolderName, ...] = get_args(FolderName)
RESERVED = ".agent"
REASON = ".reason.txt"


@dataclass(frozen=True)
class Folders:
    root: Path

    @classmethod
    def of(cls, layout: Layout, config: Config) -> Self:
        named = config.inbox.tasks_path
        return cls((layout.root / os.path.expanduser(named)).resolve() if named else layout.dir / "tasks")  # noqa: PTH111

    @property
    def inbox(self) -> Path:
        return self.root / "inbox"

    @property
    def taking(self) -> Path:
        return self.root / ".taking"

    @property
    def all(self) -> list[Path]:
        return [self.inbox, self.taking, *(self.root / place for place in FOLDER_NAMES)]

    def make(self) -> None:
        """Create what is missing. The root may hold other things of the user's, so git is told only of ours."""
        try:
            for folder in self.all:
                folder.mkdir(parents=True, exist_ok=True)
            if not (ignore := self.root / ".gitignore").exists():
                ignore.write_text("".join(f"/{path.name}\n" for path in (ignore, *self.all)))
        except OSError as error:
            raise SwamrError(
                f"cannot make {error.filename}: {error.strerror}; fix that, or set tasks_path under [inbox]"
            ) from error

    def locate(self, task_id: str) -> Path | None:
        """A task's folder, wherever it is now. One that lies in the inbox is not ours until it is taken."""
        name = safe_name(task_id)
        for place in FOLDER_NAMES:
            if is_folder(self.root / place / name):
                return self.root / place / name
        wrapper = self.taking / name
        if not (names := names_in(wrapper)):
            return None
        return wrapper / names[0] if len(names) == 1 and is_folder(wrapper / names[0]) else wrapper

    def take(self, name: str, task_id: str) -> None:
        item, wrapper = self.inbox / name, self.taking / task_id
        wrapper.mkdir(parents=True, exist_ok=True)
        try:
            # A folder must be writable to change its parent, and to be given `.agent/`.
            if stat.S_ISDIR(mode := item.lstat().st_mode) and not mode & stat.S_IWUSR:
                item.chmod(mode | stat.S_IWUSR)
            item.rename(wrapper / name)
        except OSError:
            wrapper.rmdir()
            raise
        sync_folder(wrapper)

    def move(self, task_id: str, folder: Path, place: FolderName) -> Path:
        wanted = self.root / place / safe_name(task_id)
        if folder != wanted:
            wanted.parent.mkdir(exist_ok=True)
            folder.rename(wanted)
            if folder.parent.parent == self.taking:
                folder.parent.rmdir()
        return wanted

    def reason(self, task_id: str, place: FolderName) -> Path:
        return self.root / place / f"{safe_name(task_id)}{REASON}"


def folder_counts(pipeline: Pipeline) -> dict[str, int]:
    """How many items each folder holds. Empty without a drop folder, or without a config to say where it is."""
    with suppress(SwamrError):
        if (folders := Folders.of(pipeline.layout, pipeline.config)).taking.is_dir():
            return {
                place: sum(name[0] != "." and not name.endswith(REASON) for name in names_in(folders.root / place))
                for place in ("inbox", *FOLDER_NAMES)
            }
    return {}


def names_in(folder: Path) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.listdir(folder)  # noqa: PTH208 (done/ may hold a year's items, and a Path for each is slow)
    return []


def is_folder(path: Path) -> bool:
    """Never true of a link to one."""
    with suppress(OSError):
        return stat.S_ISDIR(path.lstat().st_mode)
    return False
