"""A kind of project, and reading the files that show which kind a folder is."""

import json
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from swamr.files import MIB


class Kind(NamedTuple):
    file: str
    """The file that identifies it."""
    name: str
    program: str
    """What must be on PATH."""
    qa: list[str]
    install: list[str]
    fallback: tuple[str, ...] = ()
    """The QA to try if `qa` fails."""
    keep: tuple[str, ...] = ()
    prefix: str = ""
    """What runs a further command, such as `make test`, in its environment."""


def text(path: Path) -> str:
    """A file that is missing or broken shows nothing. Its own tool says what is wrong with it."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(MIB).decode("utf-8-sig", errors="replace")
    return ""


def table(path: Path, *keys: str) -> dict[str, Any]:
    """The table under these keys of a JSON or TOML file, or an empty one."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        found: Any = json.loads(text(path)) if path.suffix == ".json" else tomllib.loads(text(path))
        for key in keys:
            found = found[key]
        return found if isinstance(found, dict) else {}
    return {}
