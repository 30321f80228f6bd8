"""Files that agent programs keep in a workspace for themselves, and that are no part of any task's work."""

import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

_AIDER_CACHE = ".aider.tags.cache."


def remove_leftovers(root: Path, new_paths: Iterable[str]) -> list[str]:
    """Delete those among the files that the agent added, and return their paths."""
    found = [path for path in new_paths if _is_leftover(root, path)]
    for path in found:
        (root / path).unlink(missing_ok=True)
    return found


def _is_leftover(root: Path, path: str) -> bool:
    parts = PurePosixPath(path).parts
    if any(part.startswith(_AIDER_CACHE) for part in parts[:-1]):
        return True
    # Claude Code's sandbox mounts over names such as .bashrc and .claude/hooks. For that it makes empty, read-only
    # files, which stay if it is killed. The names change from version to version.
    with suppress(OSError):
        if any(part.startswith(".") for part in parts):
            found = (root / path).lstat()
            return stat.S_ISREG(found.st_mode) and not found.st_size and not found.st_mode & 0o222
    return False
