"""The two sides of a state.json that git could not merge, and the driver with which git can."""

import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from swamr.errors import SwamrError
from swamr.files import read_text, write_atomic
from swamr.layout import Layout
from swamr.pipeline.state import State
from swamr.pipeline.validation import MAX_BYTES, NewerStateError, parse_checked

_ATTRIBUTE = "state.json merge=swamr"
# Ours, the base if git's conflictStyle shows it, and theirs.
_MARKED = re.compile(r"(?ms)^<{7} .*?\n(.*?)(?:^\|{7}.*?)?^={7}\r?\n(.*?)^>{7} .*?(?:\n|\Z)")


class Sides(NamedTuple):
    ours: State
    theirs: State
    base: State | None = None


def in_index(path: Path) -> Sides | None:
    """While a merge, a rebase or a `git stash pop` is unresolved, git's index has each version whole."""
    base, ours, theirs = (_git(path.parent, "cat-file", "blob", f":{stage}:./{path.name}") for stage in (1, 2, 3))
    return from_texts(path, base or "", ours, theirs) if ours and theirs else None


def from_texts(path: Path, base: str, ours: str, theirs: str) -> Sides:
    """A base is only a help, and is empty where both sides added the file."""
    sides = Sides(parse_checked(Path(f"{path} (our side)"), ours), parse_checked(Path(f"{path} (their side)"), theirs))
    with suppress(SwamrError):
        return sides._replace(base=parse_checked(path, base))
    return sides


def between_markers(path: Path) -> Sides | None:
    """For a conflict that was staged or committed as it was."""
    try:
        text = read_text(path, MAX_BYTES)
        if text.count("\n<<<<<<< ") == text.count("\n=======") == text.count("\n>>>>>>> ") > 0:
            return from_texts(path, "", _MARKED.sub(r"\1", text), _MARKED.sub(r"\2", text))
    except NewerStateError:
        raise
    except SwamrError:
        pass
    return None


def install_driver(layout: Layout) -> Path:
    """Have git merge every state.json of the project with swamr. Return the file of attributes, to be committed."""
    driver = f"{shlex.quote(sys.executable).replace('%', '%%')} -P -m swamr recover --merge %O %A %B"
    for key, value in {"name": "swamr's state, task by task", "driver": driver}.items():
        if _git(layout.home, "config", "--local", f"merge.swamr.{key}", value) is None:
            raise SwamrError(f"git's config cannot be written from {layout.home}; check that it is in a repository")
    path = layout.home / ".gitattributes"
    lines = read_text(path).splitlines() if path.exists() else []
    if _ATTRIBUTE not in lines:
        write_atomic(path, "".join(f"{line}\n" for line in [*lines, _ATTRIBUTE]).encode())
    return path


def _git(folder: Path, *words: str) -> str | None:
    """A state needs no repository, and no git."""
    with suppress(OSError, subprocess.CalledProcessError):
        done = subprocess.run(["git", *words], cwd=folder, capture_output=True, check=True)
        return done.stdout.decode("utf-8-sig", errors="replace")
    return None
