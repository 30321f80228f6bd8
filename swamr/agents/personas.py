"""Finding the project's own description of a role."""

import re
from pathlib import Path

from swamr.files import MIB, read_text
from swamr.names import role_key

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n.*?^---[ \t]*$", re.DOTALL | re.MULTILINE)


def persona(root: Path, swamr_dir: Path, role: str | None) -> str | None:
    """The text of the role's file, without its front matter. The role is compared with names, never used as a path.

    Collections prefix their files with a division, as in `engineering-backend-architect.md`, so a file whose name ends
    with the role serves if it is the only such file and none has the exact name.
    """
    if not (key := role_key(role or "")):
        return None
    folders = (swamr_dir / "agents", root / ".claude" / "agents", root / ".cursor" / "rules")
    found = [[path for path in sorted(folder.rglob("*.md*")) if _is_persona(path)] for folder in folders]
    exact = [path for paths in found for path in paths if role_key(path.stem) == key]
    prefixed = [[path for path in paths if role_key(path.stem).endswith(f"-{key}")] for paths in found]
    for path in (*exact, *(paths[0] for paths in prefixed if len(paths) == 1 and "-" in key)):
        text = "\n".join(read_text(path, MIB).splitlines())
        if text := _FRONT_MATTER.sub("", text).strip():
            return text
    return None


def _is_persona(path: Path) -> bool:
    return path.suffix in (".md", ".mdc") and path.is_file()
