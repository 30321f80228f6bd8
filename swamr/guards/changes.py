"""The files that a piece of work changes, with their texts before and after, read from git."""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from swamr.files import MIB
from swamr.guards.patterns import found

_MOST_FOR_A_FILE = 2 * MIB
_MOST_IN_ALL = 32 * MIB


class RunGit(Protocol):
    def __call__(self, *args: str, stdin: str = "") -> str: ...


@dataclass(frozen=True)
class Change:
    """A size is None where there is no such file. A text is empty then, and for a binary or very large file."""

    path: str
    before: str = ""
    after: str = ""
    old_size: int | None = None
    size: int | None = None
    is_link: bool = False
    """It is now a symbolic link, to `after`. Only commits are read for these."""

    @property
    def is_new(self) -> bool:
        return self.old_size is None


def of_raw_diff(git: RunGit, raw: str) -> list[Change]:
    """`raw` is in git's raw format, with `-z` and no renames."""
    entries, links = _entries(raw), set(re.findall(r":\d+ 120000 \w+ \w+ \w\0([^\0]+)", raw))
    sizes, texts = _blobs(git, entries, lambda pair: pair)
    return [
        Change(path, texts.get(old, ""), texts.get(new, ""), sizes.get(old), sizes.get(new), path in links)
        for path, (old, new) in entries.items()
    ]


def in_folder(git: RunGit, top: Path, base: str, wanted: Callable[[str], bool]) -> list[Change]:
    """From a commit to the files of the checkout at `top`, for the `wanted` paths."""
    entries = _entries(git("diff-index", "-z", "--no-renames", "--ignore-submodules", base, "--"))
    others = git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]
    entries = {path: pair for path, pair in (dict.fromkeys(others, ("", "")) | entries).items() if wanted(path)}
    statuses = {}
    for path in entries:
        with suppress(OSError):
            status = (top / path).lstat()
            if not stat.S_ISDIR(status.st_mode):
                statuses[path] = status
    sizes, texts = _blobs(git, entries, lambda pair: pair[:1])
    files = [(path, path, status.st_size) for path, status in statuses.items() if stat.S_ISREG(status.st_mode)]
    written = {}
    for path in _worth_reading(files):
        with suppress(OSError):
            written[path] = _text((top / path).read_bytes())
    changes = [
        Change(
            path,
            texts.get(old, ""),
            written.get(path, ""),
            sizes.get(old),
            getattr(statuses.get(path), "st_size", None),
        )
        for path, (old, _) in entries.items()
    ]
    # Git also lists a file that was only touched.
    return [each for each in changes if (each.before, each.old_size) != (each.after, each.size) or not each.after]


def _entries(raw: str) -> dict[str, tuple[str, str]]:
    """Each path of git's raw format, with its old and new object. An absent one is empty."""
    fields = raw.split("\0")[:-1]
    objects = ([name if name.strip("0") else "" for name in facts.split()[2:4]] for facts in fields[::2])
    return {path: (old, new) for path, (old, new) in zip(fields[1::2], objects, strict=True)}


def _blobs(
    git: RunGit, entries: dict[str, tuple[str, str]], sides: Callable[[tuple[str, str]], Iterable[str]]
) -> tuple[dict[str, int], dict[str, str]]:
    """The objects' sizes, and the texts of those that are worth reading."""
    named = [(path, name) for path, pair in entries.items() for name in sides(pair) if name]
    if not named:
        return {}, {}
    answers = git("cat-file", "--batch-check", stdin="".join(f"{name}\n" for _, name in named)).splitlines()
    sizes = {words[0]: int(words[2]) if words[1] == "blob" else 0 for words in map(str.split, answers)}
    wanted = _worth_reading((path, name, sizes[name]) for path, name in named)
    output = os.fsencode(git("cat-file", "--batch", stdin="".join(f"{name}\n" for name in wanted))) if wanted else b""
    texts, place = {}, 0
    for name in wanted:
        start = output.index(b"\n", place) + 1
        texts[name], place = _text(output[start : start + sizes[name]]), start + sizes[name] + 1
    return sizes, texts


def _worth_reading(files: Iterable[tuple[str, str, int]]) -> Collection[str]:
    """Of each path, key and size, the keys. Tests come first, and then the smallest files, up to a limit."""
    small = [each for each in files if 0 < each[2] <= _MOST_FOR_A_FILE and not found("junk", "folders", each[0])]
    if sum(size for _, _, size in small) > _MOST_IN_ALL:
        small.sort(key=lambda each: (not found("tests", "files", each[0]), each[2]))
    total = 0
    return dict.fromkeys(key for _, key, size in small if (total := total + size) <= _MOST_IN_ALL)


def _text(data: bytes) -> str:
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        data = data.decode("utf-16", errors="replace").encode()
    return "" if b"\0" in data else data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")
