"""A task's flags: what the guards find in its work, and the softer signs. Runs and pull mode share these. No I/O."""

import os
import posixpath
from collections.abc import Iterable, Sequence

from swamr.config.run import Qa
from swamr.errors import listed
from swamr.guards import findings
from swamr.guards.changes import Change
from swamr.guards.request import Request
from swamr.pipeline.picking import headline
from swamr.pipeline.state import Flag, FlagKind, Task
from swamr.scopes import covers

_MOST_PATHS = 20
_VERBS: dict[FlagKind, str] = {
    "removed_tests": "removes tests",
    "skipped_tests": "skips tests",
    "check_config": "edits the checks' configuration",
    "protected": "changes protected files",
    "junk": "adds files that rarely belong in git",
    "fewer_assertions": "takes assertions out of tests",
}


def of_changes(
    task: Task, changes: Sequence[Change], qa: Qa, commands: Sequence[str], subfolder: str = "."
) -> list[Flag]:
    """`commands` are all that check the task, and `subfolder` is the project's root in the repository."""
    declared = _from_top(task.files, subfolder)
    # A path in a title is read as one of the Files, but "Make tests/test_a.py pass" does not offer that file up.
    offered = _from_top((path for path in task.files if path not in task.description), subfolder)
    texts = [] if task.added_by else [task.description, task.body, *task.criteria]
    request = Request("\n\n".join([*texts, *(answer.text for answer in task.answers)]), offered if texts else ())
    anywhere = [f"**/{glob}" for glob in qa.protect if "/" not in glob.rstrip("/")]
    found = [*findings.protected(changes, request, [*_from_top(qa.protect, subfolder), *anywhere])]
    if qa.guards:
        found += [*findings.weakened(changes, request, commands), *findings.junk(changes, request)]
    flags = []
    for kind, verb in _VERBS.items():
        for asked in (False, True):
            # A Run command is the user's own, so all that it does was asked for.
            if group := [each for each in found if each.kind == kind and (each.asked or bool(task.run)) == asked]:
                text = f"{verb}{', as the task asks' * asked}: {_places(group)}"
                flags.append(
                    _flag(kind, text, (each.path for each in group), holds=not asked and kind != "fewer_assertions")
                )
    outside = [each.path for each in changes if declared and not any(covers(path, each.path) for path in declared)]
    if outside and qa.guards:
        flags.append(_flag("outside_files", f"changes files that it did not declare: {listed(outside, 4)}", outside))
    return flags


def no_change(words: str) -> Flag:
    said = f'; its agent said: "{headline(" ".join(words.split()), 400)}"' if words.strip() else ""
    return _flag("no_change", f"changed no file{said}", ())


def ignored_files(names: Sequence[str]) -> Flag:
    return _flag("ignored_files", f"made files that git ignores, which do not land: {listed(names, 4)}", names)


def unchecked() -> Flag:
    return _flag("unchecked", "had nothing to check it; set [qa] commands in config.toml, or its Verify", ())


def _flag(kind: FlagKind, text: str, paths: Iterable[str], *, holds: bool = False) -> Flag:
    names = [*map(printable, dict.fromkeys(paths))][:_MOST_PATHS]
    return Flag.model_construct(kind=kind, text=printable(text), paths=names, holds=holds)


def _places(group: Iterable[findings.Finding]) -> str:
    details: dict[str, list[str]] = {}
    for each in group:
        details.setdefault(each.path, []).extend([headline(each.detail, 60)] if each.detail else [])
    return listed((f"{path} ({listed(names, 3)})" if names else path for path, names in details.items()), 5)


def _from_top(paths: Iterable[str], subfolder: str) -> list[str]:
    """A path may be named from the project's root or from the repository's."""
    return [posixpath.normpath(f"{at}/{path.strip().lstrip('/')}") for path in paths for at in {".", subfolder}]


def printable(text: str) -> str:
    return os.fsencode(text).decode(errors="replace").replace("\n", " ")
