"""Comparing the paths, folders and globs that tasks declare."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_WILD = re.compile(r"[*?\[]")


def covers(scope: str, path: str) -> bool:
    """Whether a file is the scope, lies under it, or matches it as a glob from the project's root."""
    scope, path = _normal(scope), _normal(path)
    if scope in (".", path) or path.startswith(f"{scope}/"):
        return True
    if not _WILD.search(scope):
        return False
    return _matches(scope.split("/"), path.split("/"))


def _matches(glob: list[str], names: list[str]) -> bool:
    """As .gitignore reads a pattern. `update` comes here, and may not spend the time to import pathspec."""
    if not (glob and names):
        return not glob
    if glob[0] == "**":
        return any(_matches(glob[1:], names[skipped:]) for skipped in range(len(names)))
    return fnmatchcase(names[0], glob[0].replace("[^", "[!")) and _matches(glob[1:], names[1:])


def overlap(ours: Iterable[str], theirs: Iterable[str]) -> str | None:
    """One of `ours` that may share a file with one of `theirs`. Where two globs leave doubt, they overlap."""
    theirs = list(theirs)
    return next((one for one in ours if any(_may_meet(_normal(one), _normal(other)) for other in theirs)), None)


def _may_meet(one: str, other: str) -> bool:
    if covers(one, other) or covers(other, one):
        return True
    if not _WILD.search(one):
        one, other = other, one
    if not _WILD.search(one):
        return False
    start, *_, end = re.split(r"\[[^]]*\]?|[*?]", one)
    if not _WILD.search(other):
        # A name with no extension may be a folder, in which the glob could match something.
        below = "/" in one.removeprefix(start) or "**" in one
        folder = not posixpath.splitext(other)[1]
        return start.startswith(f"{other}/") or (below and folder and other.startswith(start))
    other_start, *_, other_end = re.split(r"\[[^]]*\]?|[*?]", other)
    starts_agree = start.startswith(other_start) or other_start.startswith(start)
    extensions = "." in end and "." in other_end
    return starts_agree and (not extensions or end.endswith(other_end) or other_end.endswith(end))


def _normal(path: str) -> str:
    return posixpath.normpath(path.strip().replace("\\", "/")).lstrip("/") or "."
