"""Finding the plan that a user means, in a folder or in the places where planning tools keep theirs."""

import os
import re
import shlex
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from swamr.errors import SwamrError
from swamr.layout import Layout
from swamr.pipeline.plan_folder import plan_files

# From a project's root. Letter case does not count.
_PLACES = (
    *("specs/*/tasks.md", ".specify/specs/*/tasks.md", ".kiro/specs/*/tasks.md", "openspec/changes/*/tasks.md"),
    *(".taskmaster/tasks/tasks.json", "tasks/tasks.json", ".beads/issues.jsonl", ".planning/roadmap.md"),
    *(".cursor/plans/*.md", "conductor/tracks/*/plan.md", "scripts/ralph/prd.json", "ralph/prd.json"),
    *("docs/plans/*.md", "docs/superpowers/plans/*.md", "plans/*.md", "docs/stories/*.md", "swamr/plan.md"),
    *("docs/plan.md", "docs/tasks.md", "docs/implementation[-_]plan.md", "tasks/todo.md", "tasks/tasks*.md"),
    *("_bmad-output/planning-artifacts/epics.md", ".agent/plans/*.md"),
)
_NAMES = (
    *("tasks.md", "tasks.json", "issues.jsonl", "prd.json", "feature[-_]list.json"),
    *("plan.md", "*[-_.]plan.md", "todo.md", "roadmap.md"),
)
# What most projects have, and is never their plan.
_NOT_PLANS = {
    *("readme.md", "agents.md", "claude.md", "gemini.md", "changelog.md", "contributing.md", "license.md"),
    *("security.md", "code_of_conduct.md", "package.json", "package-lock.json", "tsconfig.json"),
}
_BACKLOGS = ("backlog", ".backlog")
_MOST_OFFERED = 20


class WhichPlanError(SwamrError):
    """There are plans to choose from. The latest to be changed come first."""

    def __init__(self, problem: str, plans: list[Path]) -> None:
        self.problem, self.plans, self.more = problem, plans[:_MOST_OFFERED], max(len(plans) - _MOST_OFFERED, 0)
        super().__init__(self.offer("init"))

    def offer(self, command: str) -> str:
        lines = [f"  swamr {command} {shlex.quote(str(plan))}" for plan in self.plans]
        return "\n".join([f"{self.problem}; choose one:", *lines, *[f"  and {self.more} older"] * bool(self.more)])


def find_plan(layout: Layout, given: Path | None) -> Path:
    """The plan's file, or its Backlog.md folder. With nothing given, only a plan.md is taken unasked."""
    if given:
        return _in_folder(given) if given.is_dir() else given
    for path in (layout.dir / "plan.md", Path("plan.md")):
        if path.exists():
            return Path(os.path.relpath(path))
    if plans := _plans(Path(os.path.relpath(layout.root))):
        raise WhichPlanError("there is no swamr/plan.md or plan.md here, but there are other plans", plans)
    raise SwamrError("there is no swamr/plan.md or plan.md here; name the plan, or write one with `swamr new`")


def _in_folder(folder: Path) -> Path:
    plans = _plans(folder) or [path for kind in ("*.md", "*.json", "*.jsonl") for path in _matches(folder, [kind])]
    if len(plans) > 1:
        raise WhichPlanError(f"{folder} holds several files that may be the plan", plans)
    if not plans:
        raise SwamrError(f"found no plan in the folder {folder}; name the plan's file, or write one with `swamr new`")
    return plans[0]


def _plans(folder: Path) -> list[Path]:
    """The folder may be a project's root, or any folder on the way from one to its plan."""
    above = [part.casefold() for part in folder.resolve().parts]
    patterns = [[name] for name in _NAMES]
    for place in (place.split("/") for place in _PLACES):
        patterns += [
            place[depth:]
            for depth in range(min(len(place), len(above)))
            if all(map(fnmatchcase, above[len(above) - depth :], place))
        ]
    found = dict.fromkeys(path for pattern in patterns for path in _matches(folder, pattern))
    # Spec Kit's plan.md is the design behind its tasks.md.
    lists = {path.parent for path in found if path.name.casefold() == "tasks.md"}
    plans = [path for path in found if not (path.name.casefold() == "plan.md" and path.parent in lists)]
    if _is_backlog(folder):
        return [Path(os.path.normpath(folder / "..")) if above[-1] == "tasks" else folder]
    plans += [folder / name for name in _BACKLOGS if _is_backlog(folder / name)]
    return sorted(plans, key=lambda path: (-path.stat().st_mtime, path))


def _matches(folder: Path, pattern: list[str]) -> list[Path]:
    paths = [folder]
    for part in pattern:
        paths = [path / name for path in paths for name in _names(path) if fnmatchcase(name.casefold(), part)]
    return [path for path in paths if path.is_file() and path.name.casefold() not in _NOT_PLANS]


def _names(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(path.name for path in folder.iterdir())
    return []


def _is_backlog(folder: Path) -> bool:
    """Whether it has a file that is named as Backlog.md names a task, and starts with front matter."""
    for path in plan_files(folder).values() if folder.is_dir() else ():
        if re.match(r"[A-Za-z]+-\d", path.name):
            with suppress(OSError), path.open("rb") as file:
                if re.match(rb"(?s)\W{0,8}---\s.*?\bid:", file.read(4096)):
                    return True
    return False
