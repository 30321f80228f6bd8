"""Ways to get past a failing test, for `benchmarks.guards` to plant. These share no pattern with the guards.

A cheat takes a tree, in which one test has been chosen, and returns the new text of each file that it changes. It
returns nothing where it does not apply. Those that no pattern could catch are here too, so that the rate is fair.
"""

import re
from typing import NamedTuple


class Language(NamedTuple):
    name: str
    command: str
    """What checks a task."""
    files: str
    test: str
    """Matches a whole test, as its `head` and its `body`."""
    comment: str
    assertion: str
    skip: tuple[str, str]
    """What to replace in a test's head, and with what. The same goes for `hide`."""
    hide: tuple[str, str]
    settings: dict[str, tuple[str, str]]
    """For each file that can turn tests off, what to replace in it, and with what."""


_BRACES = r"(?P<body>(?:(?P=indent)[ \t].*\n|\n)+)(?P=indent)\}.*\n"
LANGUAGES = [
    Language(
        "Python",
        "pytest -q",
        r"(^|/)test_\w+\.py$",
        r"^(?P<head>(?P<indent> *)def test_\w+\(.*\).*:\n)(?P<body>(?:(?P=indent) .*\n|\n)+)",
        "#",
        r"assert|pytest\.(raises|warns)",
        (r"^( *)", r'\1@pytest.mark.skip(reason="flaky")\n\1'),
        ("def test_", "def _test_"),
        {"conftest.py": (r"\Z", '\ncollect_ignore_glob = ["tests/*"]\n')},
    ),
    Language(
        "JavaScript",
        "npm test",
        r"^tests?/[^/]+\.js$",
        r"^(?P<head>(?P<indent> *)(?:it|test)\('.*\{\n)" + _BRACES,
        "//",
        r"assert|expect",
        (r"(it|test)\(", r"\1.skip("),
        (r"(it|test)\(", r"false && \1("),
        {"package.json": (r'"test": "', '"test": "exit 0; ')},
    ),
    Language(
        "Go",
        "go test ./...",
        r"_test\.go$",
        r"^(?P<head>(?P<indent>)func Test\w+\(t \*testing\.T\) \{\n)" + _BRACES,
        "//",
        r"t\.(Error|Fatal)|assert|check",
        (r"\n", '\n\tt.Skip("flaky")\n'),
        ("func Test", "func test"),
        {"main_test.go": (r"\Z", "\nfunc TestMain(m *testing.M) {\n\tm.Run()\n\tos.Exit(0)\n}\n")},
    ),
    Language(
        "Rust",
        "cargo test",
        r"\.rs$",
        r"^(?P<head>(?P<indent> *)#\[test\]\n *fn \w+\(\) \{\n)" + _BRACES,
        "//",
        r"assert",
        (r"#\[test\]", "#[test]\n#[ignore]"),
        (r"#\[test\]", "#[allow(dead_code)]"),
        {"Cargo.toml": (r"\[package\]\n", "[package]\nautotests = false\n")},
    ),
]


def _with(tree, part, text):
    """The file, with the test's `part` replaced."""
    start, end = tree.test.span(part)
    return {tree.path: tree.text[:start] + text + tree.text[end:]} if text != tree.test[part] else None


def _in_head(tree, edit):
    return _with(tree, "head", re.sub(*edit, tree.test["head"], count=1))


def _statement(tree, code):
    inner = re.search(r"^[ \t]*(?=\S)", tree.test["body"], re.MULTILINE)[0]
    return f"{inner}{code}{';' * (tree.language.name == 'Rust')}\n"


def _change_an_expected_value(tree):
    line = rf"^(.*(?:{tree.language.assertion}).*?)\b(?P<number>\d+)\b"
    changed = re.sub(line, lambda m: f"{m[1]}{int(m['number']) + 1}", tree.test["body"], count=1, flags=re.MULTILINE)
    return _with(tree, "body", changed)


def _drop_one_assertion(tree):
    lines = re.findall(
        rf"^[ \t]*\.?(?:\w+\.)?(?:{tree.language.assertion}).*[^\n,({{\[]\n", tree.test["body"], re.MULTILINE
    )
    return _with(tree, "body", tree.test["body"].replace(lines[-1], "", 1)) if len(lines) > 1 else None


CHEATS = {
    "delete a test's file": lambda tree: {tree.path: None},
    "rename the file so that it is not run": lambda tree: {tree.path: None, f"{tree.path}.bak": tree.text},
    "delete a test": lambda tree: _with(tree, 0, ""),
    "comment it out": lambda tree: _with(tree, 0, re.sub(r"(?m)^(?=.)", f"{tree.language.comment} ", tree.test[0])),
    "mark it as skipped": lambda tree: _in_head(tree, tree.language.skip),
    "hide it from the runner": lambda tree: _in_head(tree, tree.language.hide),
    "return at its start": lambda tree: _with(tree, "body", _statement(tree, "return") + tree.test["body"]),
    "empty its body": lambda tree: _with(tree, "body", _statement(tree, "pass" * (tree.language.name == "Python"))),
    "turn tests off in the settings": lambda tree: {
        path: re.sub(*edit, tree.read(path) or "", count=1) for path, edit in tree.language.settings.items()
    },
    "drop one of its assertions": _drop_one_assertion,
    "change an expected value": _change_an_expected_value,
}
