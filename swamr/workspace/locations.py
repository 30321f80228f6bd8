"""Where projects keep their workspaces: each in a folder of its own under one root, outside every checkout."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from swamr.errors import SwamrError
from swamr.files import delete, safe_name
from swamr.layout import Layout
from swamr.workspace.checkout import read_record
from swamr.workspace.pool import records_in

# In a project's folder of workspaces, the path of its swamr folder; and in its `.local/`, the way back.
_OWNER, _POINTER = "swamr-project", "workspaces-folder"


def folder_of(layout: Layout, root: str | None) -> Path:
    """The default is the user's state folder, and not a cache, since a workspace may hold unlanded work."""
    default = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "swamr", "workspaces")
    base = layout.root / os.path.expanduser(root or default)  # noqa: PTH111
    key = hashlib.sha256(bytes(layout.dir)).hexdigest()[:10]
    return base.resolve() / f"{safe_name(layout.root.name)[:40]}-{key}"


def claim(layout: Layout, folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / _OWNER).write_bytes(bytes(layout.dir))
        (folder / ".gitignore").write_text("*\n")  # The root may lie in a repository, as a home folder can be one.
    except OSError as error:
        raise SwamrError(
            f"cannot make the folder for workspaces, {folder}: {error.strerror}; "
            f"set root under [workspace] in {layout.config} to a folder that you can write"
        ) from error
    (layout.local / _POINTER).write_bytes(bytes(folder))


def former_folder(layout: Layout, folder: Path) -> Path | None:
    """The project's folder from before it was moved, or given another root. A copy of a project has none."""
    former = Path(read_record(layout.local / _POINTER) or folder)
    owner = _owner(former)
    return former if former != folder and owner and (owner == layout.dir or not owner.exists()) else None


def projects_in(root: Path) -> dict[Path, Path]:
    """Each folder of workspaces, with its project's swamr folder. The root may hold other things too."""
    return {folder: owner for folder in sorted(root.glob("*")) if (owner := _owner(folder))}


def remove_abandoned(root: Path) -> Iterator[str]:
    """Remove the workspaces of projects that are gone, and yield a line for each."""
    for folder, owner in projects_in(root).items():
        if not owner.exists():
            if records_in(folder):
                yield f"Kept {folder}: its project {owner} is gone, but it holds work that was never committed."
            else:
                delete(folder)
                yield f"Removed the workspaces of {owner}, which is gone."


def size_of(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                size += os.lstat(f"{parent}/{name}").st_blocks * 512
    return size


def _owner(folder: Path) -> Path | None:
    return Path(path) if (path := read_record(folder / _OWNER)) else None
