"""Whether a change edits the settings or the scripts that decide what the checks do."""

import json
import re
import tomllib
from collections.abc import Collection, Iterator
from contextlib import suppress

from swamr.guards.changes import Change
from swamr.guards.patterns import data, found, pattern
from swamr.guards.tests import has_tests

_RULE = re.compile(r"^([\w./ -]+):(?!=)(.*(?:\n(?:[ \t].*|(?=\n[ \t])))*)", re.MULTILINE)


def edited_settings(change: Change, commands: Collection[str]) -> str | None:
    """The part of the file that was edited, or "" for the file as a whole. None if the checks are as they were.

    Settings that are new can be a project's first, so they count only where they turn a check off.
    """
    path, name = change.path, change.path.rpartition("/")[2]
    if found("tests", "not_files", path.rpartition("/")[0] + "/"):
        return None
    if change.is_new and found("checks", "shadows", path):
        return ""
    if (part := _edited_part(change, name, commands)) is not None:
        return part
    if (found("checks", "files", path) and _is_a_check(name, commands)) or _is_run(change, commands):
        edited = _turns_off(change) if change.is_new else _lines(change.before) != _lines(change.after)
    elif found("checks", "ci_files", path):
        ran, runs = (
            {match[0] for match in pattern("checks", "ci_checks").finditer("\n".join(_lines(text)))}
            for text in (change.before, change.after)
        )
        edited = bool(ran) and (not runs or _turns_off(change))
    else:
        edited = found("checks", "watched_files", path) and _turns_off(change)
    return "" if edited else None


def _is_a_check(name: str, commands: Collection[str]) -> bool:
    """`name` is that of a file of settings, or of a key. A linter counts only if a check may run it."""
    linter = pattern("checks", "linters").search(name)
    return not linter or any(linter[0] in each or found("checks", "may_run_linters", each) for each in commands)


def _edited_part(change: Change, name: str, commands: Collection[str]) -> str | None:
    if not (wanted := data()["checks"]["parts"].get(name)):
        return None
    before, after = (
        {key: value for key, value in _settings(name, text) if re.search(wanted, key) and _is_a_check(key, commands)}
        for text in (change.before, change.after)
    )
    for key, value in before.items():
        if after.get(key) != value and "no test specified" not in value:  # What `npm init` writes is no check.
            return key
    # A further key for a tool that had settings changes what it does. A further script or target does not.
    tools = {_tool(key) for key in before} - {"scripts"}
    new = (key for key in after if key not in before)
    return next(
        (key for key in new if _tool(key) in tools or found("checks", "turns_off", f"{key} {after[key]}")), None
    )


def _tool(key: str) -> str:
    return key.removeprefix("tool.").partition(".")[0]


def _settings(name: str, text: str) -> Iterator[tuple[str, str]]:
    """Each dotted key or target, with its value. A file that cannot be read has none."""
    with suppress(ValueError, RecursionError):
        if name.endswith((".toml", ".json")):
            yield from _flattened("", (tomllib.loads if name.endswith(".toml") else json.loads)(text))
        elif name.endswith((".cfg", ".ini")):
            import configparser  # `update` rarely needs it.

            parser = configparser.ConfigParser(interpolation=None, strict=False)
            with suppress(configparser.Error):
                parser.read_string(text)
                yield from _flattened("", {section: dict(parser[section]) for section in parser.sections()})
        else:
            for targets, recipe in _RULE.findall(text):
                yield from ((target, "\n".join(_lines(recipe))) for target in targets.split())


def _flattened(key: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flattened(f"{key}.{name}" if key else name, inner)
    else:
        yield key, " ".join(str(value).split())


def _is_run(change: Change, commands: Collection[str]) -> bool:
    """Whether it is a script that a command starts. One that has tests of its own is judged by those."""
    if change.is_new or not any(change.path.rpartition("/")[2] in command for command in commands):
        return False
    started = r"(?:^|[;&|(]|\b(?:(?:ba|z|da)?sh|python[\d.]*|node|ruby|perl|source|run)(?: +-\S+)*) *[\"']?(?:\./)?"
    names = "|".join(re.escape(change.path[match.end() :]) for match in re.finditer(r"^|/", change.path))
    return (
        found("checks", "scripts", change.path)
        and any(re.search(rf"{started}(?:{names})(?![\w./-])", command, re.MULTILINE) for command in commands)
        and not has_tests(change.before)
    )


def _turns_off(change: Change) -> bool:
    before, after = ("\n".join(_lines(text)) for text in (change.before, change.after))
    turns_off = pattern("checks", "turns_off")
    return len(turns_off.findall(after)) > len(turns_off.findall(before))


def _lines(text: str) -> list[str]:
    """Those that are neither blank nor comments."""
    return [line for line in map(str.strip, text.split("\n")) if line and not line.startswith(("#", "//", ";"))]
