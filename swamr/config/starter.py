"""A project's first config.toml. Its first line holds a checksum, by which swamr knows that nobody has edited it."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from swamr.config.kinds import Kind, kinds
from swamr.files import write_atomic
from swamr.layout import Layout
from swamr.resources import render

Settings = Mapping[str, Any]
"""Values by their dotted keys, such as `qa.commands`."""

_STAMP = "## `swamr init --auto-config` replaces this file only if you have not edited it. Checksum: {}\n"
# The first release wrote no such line. This is the checksum of its file, less the lines that vary with the project.
_UNSTAMPED = "08655ce69841"
_VARYING = re.compile(r"(?m)^(## Found |## No known |# commands = |# setup = ).*\n")


def write_config(layout: Layout) -> None:
    """Write config.toml unless there is one. All of it is commented out, so nothing runs that nobody chose."""
    if not (layout.config.exists() or layout.config.is_symlink()):
        write_atomic(layout.config, config_text(kinds(layout.root), {}).encode())


def config_text(found: list[Kind], chosen: Settings) -> str:
    """What is `chosen` is in force. The other keys are comments, with the commands of `found` as suggestions."""
    suggested_qa = [command for kind in found for command in kind.qa] or ["make test"]
    suggested = {
        "qa.commands": suggested_qa,
        "integration.commands": suggested_qa,
        "workspace.install": [command for kind in found for command in kind.install],
    }

    def table(name: str) -> str:
        return "# " * (not any(key.startswith(f"{name}.") for key in chosen)) + f"[{name}]"

    def key(name: str, example: object = None) -> str:
        value = _toml(chosen.get(name, suggested.get(name, example)))
        return "# " * (name not in chosen) + f"{name.partition('.')[2]} = {value}"

    left_out = [command for command in suggested_qa if found and command not in chosen.get("qa.commands", [command])]
    text = render("config.toml", found=found, left_out=left_out, table=table, key=key, quoted=_toml)
    text = text.encode(errors="replace").decode()
    return _STAMP.format(_checksum(text)) + text


def is_edited(path: Path) -> bool:
    """Line ends do not count, since git may change them."""
    if path.is_symlink() or not path.is_file():
        return path.is_symlink() or path.exists()
    text = path.read_text(encoding="utf-8", errors="replace")
    rest = text.partition("\n")[2]
    return text != _STAMP.format(_checksum(rest)) + rest and _checksum(_VARYING.sub("", text)) != _UNSTAMPED


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
