"""Pointing editable installs at the workspace. The project's own Python, 3.7 or newer, runs this at start-up.

Putting the workspace first on PYTHONPATH would not do: a module that a task deleted would still be found in the
checkout. Python imports `sitecustomize` after the .pth files, so what those added can be exchanged here.
"""
# ruff: noqa: PTH110, PTH120 - importing pathlib would slow every start.

from __future__ import annotations

import json
import os
import sys
from importlib import machinery, util

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The longest folder that holds a path decides, and a virtual environment inside the checkout stays where it is.
_MOVES: dict[str, str] = json.loads(os.environ.get("SWAMR_EDITABLE", "{}"))
_HERE = os.path.dirname(__file__)
_GIVEN = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
for _folder in map(os.path.realpath, [sys.prefix, sys.base_prefix]):
    _MOVES.setdefault(_folder, _folder)


def _moved(path: str) -> str:
    real = os.path.realpath(path)
    old = max((folder for folder in _MOVES if f"{real}/".startswith(f"{folder}/")), key=len, default=None)
    return path if old is None or _MOVES[old] == old else _MOVES[old] + real[len(old) :]


class _MovedFinder:
    """Stands in for an import hook that maps names to the checkout's files."""

    def __init__(self, finder: Any) -> None:
        self._finder = finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._finder, name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = self._finder.find_spec(name, path, target)
        if not (spec and spec.has_location) or _moved(spec.origin) == spec.origin:
            return spec
        origin = _moved(spec.origin)
        return util.spec_from_file_location(name, origin) if os.path.exists(origin) else None


def _move_hook(finder: Any) -> Any:
    kind = finder if isinstance(finder, type) else type(finder)
    if "editable" not in kind.__module__:
        return finder
    # setuptools keeps the folders of namespace packages apart from its finder.
    for folders in getattr(sys.modules.get(kind.__module__), "NAMESPACES", {}).values():
        folders[:] = map(_moved, folders)
    return _MovedFinder(finder)


def _run_the_usual_one() -> None:
    spec = machinery.PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != _HERE])
    if spec and spec.loader:
        sys.modules[__name__] = module = util.module_from_spec(spec)
        spec.loader.exec_module(module)


sys.path[:] = [entry if entry in _GIVEN else _moved(entry) for entry in sys.path]
sys.meta_path[:] = map(_move_hook, sys.meta_path)
_run_the_usual_one()
