"""An MCP server with which an agent that may run no command can still read its workspace.

Codex reads files only through its shell. It passes on the variables that name the folders.
"""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from swamr.errors import SwamrError
from swamr.files import read_text

MOST_LINES = 1000
_LINE_LIMIT = 2000
_UNLISTED = {".git", "node_modules", ".venv", "__pycache__"}


def _inside(path: str | Path) -> Path:
    resolved = Path(os.environ["SWAMR_WORKTREE"], path).resolve()
    if not any(
        resolved.is_relative_to(Path(os.environ[name]).resolve()) for name in ("SWAMR_WORKTREE", "SWAMR_TASK_DIR")
    ):
        raise ToolError(f"{path} is outside the workspace")
    if not (resolved.is_file() or resolved.is_dir()):
        raise ToolError(f"there is no file or folder {path}")
    return resolved


def _files(folder: str) -> Iterator[str]:
    root = _inside(".")
    for parent, folders, names in os.walk(_inside(folder)):
        folders[:] = sorted(set(folders) - _UNLISTED)
        yield from (os.path.relpath(Path(parent, name), root) for name in sorted(names))


def _page(lines: Iterator[str], advice: str) -> str:
    shown = [line[:_LINE_LIMIT] for line in islice(lines, MOST_LINES)]
    return "\n".join([*shown, *([f"[there is more; {advice}]"] if next(lines, None) is not None else [])])


def list_files(folder: str = ".") -> str:
    """List the files in a folder of the workspace, at any depth."""
    return _page(_files(folder), "list a folder further down")


def read_file(path: str, first_line: int = 1) -> str:
    """Read a text file."""
    try:
        lines = read_text(_inside(path)).splitlines()[max(first_line, 1) - 1 :]
    except SwamrError as error:
        raise ToolError(str(error)) from error
    return _page(iter(lines), f"go on with first_line {max(first_line, 1) + MOST_LINES}")


def search(text: str, folder: str = ".") -> str:
    """Find the lines that contain this very text, in the files under a folder."""

    def matches() -> Iterator[str]:
        for name in _files(folder):
            try:
                lines = read_text(_inside(name)).splitlines()
            except (SwamrError, ToolError):  # It is not text, or is a link that leads outside.
                continue
            yield from (f"{name}:{number}: {line}" for number, line in enumerate(lines, 1) if text in line)

    return _page(matches(), "search for more of the text, or in a folder further down")


if __name__ == "__main__":
    server = MCPServer("files")
    for tool in (list_files, read_file, search):
        server.tool(annotations=ToolAnnotations(read_only_hint=True))(tool)
    server.run()
