"""A change, file by file."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from swamr.guards.patterns import found
from swamr.workspace.git import Git

_COUNTS = ("diff-tree", "-r", "-M", "-z", "--numstat")


@dataclass(frozen=True)
class FileChange:
    path: str
    renamed_from: str | None
    added: int
    removed: int
    binary: bool
    generated: bool = False
    patch: str = ""


def files_between(git: Git, old: str, new: str) -> list[FileChange]:
    """Each file that differs between two commits or trees, with its part of the patch."""
    files = _parse(git, git.fields(*_COUNTS, old, new, "--")).get("", [])
    patch = _text(git.run("diff-tree", "-p", "-M", old, new, "--")[1])
    # A file that becomes a link has two parts, under the same heading.
    parts = groupby(re.split(r"(?m)^(?=diff --git )", patch)[1:], lambda part: part.partition("\n")[0])
    return [replace(file, patch="".join(texts)) for file, (_, texts) in zip(files, parts, strict=False)]


def files_of(git: Git, commits: Collection[str]) -> dict[str, list[FileChange]]:
    """What each commit changes, with no patches. One that a shallow clone lacks, or ends at, is left out."""
    if not commits:
        return {}
    listing = ("rev-list", "--no-walk", "--ignore-missing", "--min-parents=1", "--stdin")
    known = git.run(*listing, stdin="".join(f"{commit}\n" for commit in commits))[1]
    return _parse(git, git.fields(*_COUNTS, "--always", "--diff-merges=first-parent", "--stdin", stdin=known))


def _parse(git: Git, output: list[str]) -> dict[str, list[FileChange]]:
    by_commit: dict[str, list[FileChange]] = {}
    fields, commit = iter(output), ""
    for field in fields:
        if "\t" not in field:
            by_commit[commit := field] = []
            continue
        added, removed, path = field.split("\t", 2)
        before, path = (None, path) if path else (_text(next(fields)), next(fields))
        counts = (0, 0) if added == "-" else (int(added), int(removed))
        by_commit.setdefault(commit, []).append(FileChange(path, before, *counts, binary=added == "-"))
    generated = {*_generated(git, {file.path for files in by_commit.values() for file in files})}
    return {
        commit: [replace(file, path=_text(file.path), generated=file.path in generated) for file in files]
        for commit, files in by_commit.items()
    }


def _generated(git: Git, paths: Collection[str]) -> Iterator[str]:
    """By the attribute that forges go by, as the user's checkout sets it, or else by name."""
    asked = "".join(f"{path}\0" for path in paths)
    fields = git.fields("check-attr", "-z", "--stdin", "linguist-generated", stdin=asked) if paths else []
    for path, value in zip(fields[::3], fields[2::3], strict=True):
        if value in ("set", "true") or (value == "unspecified" and found("generated", "paths", path)):
            yield path


def _text(output: str) -> str:
    return os.fsencode(output).decode(errors="replace")
