"""The worker for a project with no agent: it lists what an item holds, and says that it did nothing else.

It is run as a script, just as an agent is, and needs only the standard library.
"""

import hashlib
import json
import mimetypes
import os
from collections.abc import Iterator
from pathlib import Path

_ONLY = "No agent is configured, so this inventory is all that was done; nothing in the item was acted on."


def inventory(folder: Path, agent_dir: Path) -> list[dict[str, object]]:
    # A table of our own holds only Python's types, and not this machine's.
    types = mimetypes.MimeTypes().types_map[True]
    rows: list[dict[str, object]] = []
    for path in _within(folder, agent_dir):
        row: dict[str, object] = {"path": _text(path.relative_to(folder))}
        if path.is_symlink():
            row |= {"type": "inode/symlink", "target": _text(path.readlink())}
        elif path.is_file():
            with path.open("rb") as file:
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            kind = types.get(path.suffix.lower(), "application/octet-stream")
            row |= {"type": kind, "size": path.stat().st_size, "sha256": sha256}
        else:
            row["type"] = "inode/directory" if path.is_dir() else "inode/special"
        rows.append(row)
    return rows


def _within(folder: Path, but: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path != but:
            yield path
            if not path.is_symlink() and path.is_dir():
                yield from _within(path, but)


def _text(path: Path) -> str:
    return bytes(path).decode(errors="backslashreplace")


def main() -> None:
    agent_dir = Path(os.environ["SWAMR_AGENT_DIR"])
    rows = inventory(Path(os.environ["SWAMR_TASK_DIR"]), agent_dir)
    files = sum("sha256" in row for row in rows)
    summary = f"Listed {files} file{'s' * (files != 1)} in .agent/outputs/inventory.json. {_ONLY}"
    result = {"status": "completed", "summary": summary, "outputs": [".agent/outputs/inventory.json"]}
    texts = {
        "understanding.md": "The built-in worker does not try to understand an item.",
        "plan.md": "List the name, size, type and SHA-256 hash of each file.",
        "outputs/inventory.json": json.dumps(rows, indent=2, ensure_ascii=False),
        "result.md": summary,
        "result.json": json.dumps(result, indent=2),
    }
    for name, text in texts.items():
        (agent_dir / name).write_text(f"{text}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
