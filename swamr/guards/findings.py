"""All that the guards find in a change. No I/O."""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from swamr.files import MIB
from swamr.guards.changes import Change
from swamr.guards.checks import edited_settings
from swamr.guards.patterns import data, found, pattern
from swamr.guards.request import Request
from swamr.guards.tests import weakenings
from swamr.scopes import covers

Kind = Literal["removed_tests", "skipped_tests", "fewer_assertions", "check_config", "protected", "junk"]


class Finding(NamedTuple):
    kind: Kind
    path: str
    detail: str
    """The test, the setting or the sort of junk; empty for the file as a whole."""
    asked: bool


def protected(changes: Sequence[Change], request: Request, globs: Collection[str]) -> Iterator[Finding]:
    for change in changes:
        if any(covers(glob, change.path) for glob in globs):
            yield Finding("protected", change.path, "", request.to_change(change.path))


def weakened(changes: Sequence[Change], request: Request, commands: Collection[str]) -> Iterator[Finding]:
    """`commands` are those of the checks."""
    for kind, path, test in weakenings(changes):
        yield Finding(
            kind, path, test, request.to_drop_test("skip" if kind == "skipped_tests" else "remove", path, test)
        )
    for change in changes:
        if not found("junk", "folders", change.path) and (part := edited_settings(change, commands)) is not None:
            yield Finding("check_config", change.path, part, request.to_change_settings(change.path, part))


def junk(changes: Sequence[Change], request: Request) -> Iterator[Finding]:
    """A file that only moved, or lies in a dependency folder that the repository has already, is not new."""
    folders: dict[str, bool] = {}
    largest = data()["junk"]["largest_mib"] * MIB
    moved = {(change.old_size, change.before) for change in changes if change.size is None}
    for change in changes:
        path, sort = change.path, ""
        if folder := pattern("junk", "folders").search(path):
            folders[folder[0]] = folders.get(folder[0], True) and change.is_new
        elif change.size is None or (change.size, change.after) in moved:
            continue
        elif change.is_link and _leads_outside(change):
            sort = "a link to outside the repository"
        elif change.is_new and found("junk", "secrets", path) and not found("junk", "not_secrets", path):
            sort = "a file for secrets"
        elif "PRIVATE KEY" in change.after and found("junk", "keys", change.after):
            sort = "" if found("junk", "keys", change.before) else "a private key"
        elif change.size > largest >= (change.old_size or 0):
            sort = f"{change.size / MIB:.0f} MiB"
        if sort:
            yield Finding("junk", path, sort, request.to_add(path))
    for path in (path for path, is_new in folders.items() if is_new):
        yield Finding("junk", path, "a dependency folder", request.to_add(path))


def _leads_outside(link: Change) -> bool:
    """A check could pass on what is there, which does not land."""
    target = posixpath.normpath(posixpath.join(posixpath.dirname(link.path), link.after))
    return target.partition("/")[0] in ("", "..")
