"""The linked worktrees in which the first release had agents work. A run that was killed leaves them behind."""

import json
import os
from pathlib import Path

from swamr.files import delete
from swamr.workspace.checkout import read_record
from swamr.workspace.pool import salvage
from swamr.workspace.source import Source
from swamr.workspace.work import RecoveryRecord
from swamr.workspace.workspace import Rules, Workspace


def salvage_and_remove(source: Source, folder: Path, rules: Rules) -> list[str]:
    """Commit the work in the worktrees under `folder`, and remove them. Return the branches of that work."""
    if not folder.exists():
        return []
    registry, branches = source.repository.common_dir / "worktrees", []
    for file in sorted(folder.glob("*.json")):
        fields, path = json.loads(file.read_bytes()), file.with_suffix("")
        git_dir = registry / fields.pop("git_dir_name")
        if path.is_dir() and any(path.iterdir()):
            if git_dir.is_dir():  # The project may have moved since, and the agent may have replaced the link.
                delete(path / ".git")
                (path / ".git").write_bytes(b"gitdir: %s\n" % bytes(git_dir))
                (git_dir / "gitdir").write_bytes(bytes(path / ".git") + b"\n")
            salvage(Workspace(source, path, rules), RecoveryRecord(**fields, patches=str(folder.with_name("patches"))))
            branches.append(fields["branch"])
        file.unlink()
    # By hand, since `git worktree remove` refuses a damaged one, and `prune` would also judge the user's.
    for git_dir in registry.glob("*"):
        if Path(os.path.normpath(git_dir / read_record(git_dir / "gitdir"))).parent.parent == folder:
            delete(git_dir)
    delete(folder)
    return branches
