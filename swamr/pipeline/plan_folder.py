"""The files of a plan: one, or a Backlog.md folder's. `next` looks for edits in them, so this imports little."""

import codecs
import os
from collections.abc import Mapping
from pathlib import Path

from swamr.files import digest

# Drafts and the archive are not part of the plan.
_TASK_FOLDERS = ("tasks", "completed")


def plan_files(plan: Path) -> dict[str, Path]:
    """Each file by its path in the plan's folder. A plan that is one file has the empty path."""
    if not plan.is_dir():
        return {"": plan}
    folders = [plan / name for name in _TASK_FOLDERS] if (plan / "tasks").is_dir() else [plan]
    paths = sorted(path for folder in folders for path in folder.glob("[!.]*.[mM][dD]") if path.is_file())
    return {os.fsencode(path.relative_to(plan)).decode(errors="replace"): path for path in paths}


def digest_of(contents: Mapping[str, bytes]) -> str:
    return digest(b"".join(name.encode() + data.removeprefix(codecs.BOM_UTF8) for name, data in contents.items()))
