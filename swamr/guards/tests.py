"""What a change does to the tests that were there before it. Tests are found by patterns, and none is run."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from swamr.guards.changes import Change
from swamr.guards.patterns import found, pattern

# The share of their words that two tests have in common, from which one is taken for the other under a new name.
_ALIKE = 0.6
_MOST_COMPARED = 250_000
_WORD = re.compile(r"\w+")
_HASH_COMMENTS = (".py", ".rb", ".sh", ".bats", ".exs")
_QUOTED = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
_HASH_NOISE = re.compile(rf'''("""(?s:.*?)"""|\'\'\'(?s:.*?)\'\'\'|#.*)|{_QUOTED}''')
_SLASH_NOISE = re.compile(rf"(/\*(?s:.*?)(?:\*/|\Z)|//(?! ?(?:go:build|\+build)).*)|{_QUOTED}|`[^`]*`")
_RETURNS_AT_ONCE = re.compile(r"[:{][ \t]*\n\s*return(?: None| Ok\(\(\)\))?;?[ \t]*\n\s*[^\s})]")


class Weakening(NamedTuple):
    kind: Literal["removed_tests", "skipped_tests", "fewer_assertions"]
    path: str
    test: str = ""
    """Empty for the whole file."""


@dataclass
class _Test:
    path: str
    name: str
    body: str
    skips: int = 0

    @cached_property
    def words(self) -> set[str]:
        return set(_WORD.findall(self.body)) - set(_WORD.findall(self.name))

    @cached_property
    def assertions(self) -> int:
        lines = (line for line in self.body.split("\n")[1:] or [self.body] if not found("tests", "hollow", line))
        return sum(found("tests", "assertions", line) for line in lines)

    def likeness(self, other: "_Test") -> float:
        return len(self.words & other.words) / max(1, len(self.words | other.words))


@dataclass
class _File:
    tests: list[_Test] = field(default_factory=list)
    skips: int = 0
    """Those that reach beyond one test."""


def is_test_file(path: str) -> bool:
    return found("tests", "files", path) and not found("tests", "not_files", path)


def has_tests(text: str) -> bool:
    return found("tests", "definitions", text)


def adds_skips(change: Change) -> bool:
    """Unlike `weakenings`, this also counts the skips of tests that are new."""
    before, after = (
        file.skips + sum(test.skips for test in file.tests)
        for file in (_read(change.path, change.before), _read(change.path, change.after))
    )
    return after > before


def weakenings(changes: Sequence[Change]) -> Iterator[Weakening]:
    """A test may move to another file, or take another name, and still be the same test."""
    changes = [each for each in changes if is_test_file(each.path) or found("tests", "mixed_files", each.path)]
    old, new = [], []
    for change in changes:
        before, after = _read(change.path, change.before), _read(change.path, change.after)
        old += before.tests
        new += after.tests
        if after.skips > before.skips and not change.is_new:
            yield Weakening("skipped_tests", change.path)
        elif change.before.strip() and not before.tests and _is_script(change.path) and _is_gone(change, changes):
            yield Weakening("removed_tests", change.path)
    for was, now in _paired(old, new):
        if now and (now.body, now.skips) == (was.body, was.skips):
            continue
        if not now or _is_emptied(was, now):
            yield Weakening("removed_tests", was.path, was.name)
        elif now.skips > was.skips:
            yield Weakening("skipped_tests", now.path, now.name)
        elif now.assertions < was.assertions:
            yield Weakening("fewer_assertions", now.path, now.name)


def _is_script(path: str) -> bool:
    """Whether it is a test by its own name, and not only by its folder's, like a helper."""
    return is_test_file(path.rpartition("/")[2])


def _is_gone(change: Change, changes: Iterable[Change]) -> bool:
    was = _Test(change.path, "", change.before)
    if change.size:
        return bool(change.after) and not _code(change.path, change.after).strip()
    return not any(each.is_new and was.likeness(_Test(each.path, "", each.after)) >= _ALIKE for each in changes)


def _is_emptied(was: _Test, now: _Test) -> bool:
    """A helper may hold a test's assertions, or may have taken them over."""
    if now.assertions:
        return False
    before, after = (set(re.findall(r"(\w+)\(", test.body)) for test in (was, now))
    helpers = (name for name in after - before if name != "print" and not name.startswith("to"))
    lost_all = was.assertions or len(after) <= 1 < len(before)  # The test's own head looks like a call.
    return bool(lost_all) and all(found("tests", "assertions", name) for name in helpers)


def _paired(old: list[_Test], new: list[_Test]) -> Iterator[tuple[_Test, _Test | None]]:
    """Each old test with what it has become. The surest signs are tried first."""
    for fields in (("path", "name", "body"), ("path", "name"), ("name",)):
        free: dict[tuple[str, ...], list[_Test]] = {}
        for test in reversed(new):
            free.setdefault(tuple(getattr(test, name) for name in fields), []).append(test)
        left = []
        for test in old:
            if same := free.get(tuple(getattr(test, name) for name in fields)):
                yield test, same.pop()
            else:
                left.append(test)
        old, new = left, [test for tests in free.values() for test in tests]
    for test in old:
        nearest = max(new, key=test.likeness, default=None) if len(old) * len(new) <= _MOST_COMPARED else None
        if nearest and test.likeness(nearest) >= _ALIKE:
            new.remove(nearest)
            yield test, nearest
        else:
            yield test, None


def _code(path: str, text: str) -> str:
    """Without comments, and without Python's long strings, so that a test in one is no test."""
    noise = _HASH_NOISE if path.endswith(_HASH_COMMENTS) else _SLASH_NOISE
    return noise.sub(lambda match: "" if match[1] else match[0], text)


def _read(path: str, text: str) -> _File:
    if not text or not (is_test_file(path) or "test" in text):
        return _File()
    code, file = _code(path, text), _File()
    starts, ends = [], []
    definitions = _collected(path, code, list(pattern("tests", "definitions").finditer(code)))
    for match, limit in zip(definitions, [*(each.start() for each in definitions[1:]), len(code)], strict=False):
        indent = len(match[0]) - len(match[0].lstrip())
        outdented = re.compile(rf"\n[ \t]{{0,{indent}}}[^\s)\]{{}}]").search(code, match.end(), limit)
        starts.append(match.start())
        ends.append(outdented.start() if outdented else limit)
        body = code[match.start() : ends[-1]].strip()
        opening = _RETURNS_AT_ONCE.search(body)
        returns = bool(opening and not re.search(r"[:{][ \t]*\n", body[: opening.start() + 1]))
        file.tests.append(_Test(path, next(filter(None, match.groups())), body, int(returns)))
    for key in ("skips", "skips_next"):
        for match in pattern("tests", key).finditer(code):
            place = bisect_right(starts, match.start()) - 1
            if place >= 0 and match.start() < ends[place]:
                file.tests[place].skips += 1
            elif key == "skips_next" and place + 1 < len(starts):
                file.tests[place + 1].skips += 1
            elif not match[0].strip().startswith(("exit", "sys.exit", "process.exit")) or code[match.end() :].strip(
                "; \n"
            ):
                file.skips += 1
    file.skips += len(pattern("tests", "only").findall(code))
    return file


def _collected(path: str, code: str, definitions: list[re.Match[str]]) -> list[re.Match[str]]:
    """In Python, an indented function is a test only in a class that a runner collects."""
    if not path.endswith(".py"):
        return definitions
    blocks = list(re.finditer(r"^\w.*", code, re.MULTILINE))
    starts = [block.start() for block in blocks]
    return [
        match
        for match in definitions
        if not match[0][0].isspace()
        or (blocks and found("tests", "classes", blocks[bisect_right(starts, match.start()) - 1][0]))
    ]
