"""The files that belong with a plan, such as its specification. `next` names them, so this imports little."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from swamr.pipeline.state import State

_MOST_NAMED = 30
# Beside a tasks.md. Spec Kit, Kiro and OpenSpec each use some of these names.
_BESIDE = (
    *("proposal.md", "spec.md", "requirements.md", "bugfix.md", "plan.md", "design.md"),
    *("data-model.md", "research.md", "quickstart.md", "contracts"),
)
# Further up: for a plan that lies under a folder of this name, these paths from the folder that holds that one.
_ABOVE = {
    "specs": (".specify/memory/constitution.md", "memory/constitution.md"),
    ".kiro": (".kiro/steering",),
    "openspec": ("openspec/project.md",),
    ".taskmaster": (".taskmaster/docs",),
    ".planning": (".planning/PROJECT.md", ".planning/REQUIREMENTS.md"),
    "_bmad-output": ("_bmad-output/planning-artifacts/prd.md", "_bmad-output/planning-artifacts/architecture.md"),
}


def plan_of(root: Path, state: State) -> Path | None:
    return Path(os.path.normpath(root / state.plan.path)) if state.plan else None


def companions(root: Path, plan: Path | None, configured: Sequence[str]) -> list[Path]:
    """The files and folders that exist: those that the plan's tool keeps with it, then `[plan] context`."""
    found = [
        *(_conventional(root, plan) if plan else []),
        *(path for each in configured for path in _matches(root, each)),
    ]
    return [path for path in dict.fromkeys(found) if path != plan and is_reachable(root, path)]


def referred_to(root: Path, plan: Path, names: Sequence[str]) -> list[Path]:
    """The files that a plan names, from its own folder or from the root. None is hidden, or outside both."""
    found = []
    for name in names[:_MOST_NAMED]:
        places = {Path(os.path.normpath(folder / name.lstrip("/"))): None for folder in (plan.parent, root)}
        found += [path for path in places if path != plan and _is_document(path, root, plan.parent)][:1]
    return list(dict.fromkeys(found))


def _is_document(path: Path, *folders: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    real = path.resolve()
    return real.suffix == ".md" and not real.name.startswith(".") and any(map(real.is_relative_to, folders))


def for_caller(root: Path, state: State, configured: Sequence[str]) -> tuple[str | None, list[str]]:
    """The plan and its files, by paths that work from where the caller stands, which may be another checkout."""
    plan, at_root = plan_of(root, state), Path.cwd() == root

    def spelled(path: Path) -> str:
        name = path.relative_to(root) if at_root and path.is_relative_to(root) else path
        return os.fsencode(name).decode(errors="replace") + "/" * os.path.isdir(path)  # noqa: PTH112

    return spelled(plan) if plan else None, [spelled(path) for path in companions(root, plan, configured)[:_MOST_NAMED]]


def problems(root: Path, configured: Sequence[str]) -> list[str]:
    """The entries of `[plan] context` that give an agent nothing."""
    found = []
    for entry in configured:
        paths = _matches(root, entry)
        if not any(map(os.path.exists, paths)):
            found.append(f"[plan] context: there is no {entry}; correct the path, which starts at {root}")
        found += [
            f"[plan] context: {os.path.relpath(path, root)} is a link out of the project; name {path.resolve()} itself"
            for path in paths
            if os.path.exists(path) and not is_reachable(root, path)  # noqa: PTH110
        ]
    return found


def is_reachable(root: Path, path: Path) -> bool:
    """A task's branch can plant a link in the project, so one that leads out of it is not followed."""
    # Unlike Path.exists, os.path.exists does not raise for a name that is too long or a folder that is closed.
    return os.path.exists(path) and (not path.is_relative_to(root) or path.resolve().is_relative_to(root))  # noqa: PTH110


def _conventional(root: Path, plan: Path) -> Iterator[Path]:
    if plan.name.casefold() == "tasks.md":
        yield from (plan.parent / name for name in _BESIDE)
        if (plan.parent / "proposal.md").exists():
            yield plan.parent / "specs"
    if (plan / "tasks").is_dir():  # A Backlog.md folder.
        yield from (plan / "docs", plan / "decisions")
    for folder in plan.parents:
        if folder == root:
            break
        yield from (folder.parent / name for name in _ABOVE.get(folder.name, ()))


def _matches(root: Path, entry: str) -> list[Path]:
    pattern = os.path.expanduser(entry)  # noqa: PTH111
    literal = os.path.lexists(root / pattern)
    names = [pattern] if literal else sorted(glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
    return [Path(os.path.normpath(root / name)) for name in names if name]
