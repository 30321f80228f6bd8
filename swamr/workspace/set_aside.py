"""Work that an agent left in git but not among its files: in the stash, on other branches, in further worktrees."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from swamr.workspace.agent_git import AgentGit
from swamr.workspace.clone import Clone, uncommitted
from swamr.workspace.git import Git, GitError

_PATCH = ("--patch", "--binary")


def patches(clone: Clone, agent_git: AgentGit, taken: list[str]) -> dict[str, str]:
    """That work, by name. The commits in `taken` are accounted for, and so is all that the user's repository has."""
    tips = {name: tip for name, tip in agent_git.left_commits().items() if tip not in taken}
    stashes = agent_git.stashes()
    found: dict[str, str] = {}
    if tips or stashes:
        with clone.scratch(agent_git.common / "objects") as git:
            found |= dict(_of_stashes(git, stashes))
            for name, tip in tips.items():
                with suppress(GitError):
                    if not (clone.source.repository.has_commit(tip) or tip in agent_git.remote_tips()):
                        found[name] = git.run("diff-tree", *_PATCH, git("merge-base", tip, *taken), tip)[1]
    for folder in agent_git.worktrees():
        found[f"worktree-{folder.name}"] = _of_worktree(clone, folder, taken)
    return {name: patch for name, patch in found.items() if patch}


def _of_stashes(git: Git, stashes: list[str]) -> Iterator[tuple[str, str]]:
    for number, stash in enumerate(stashes):
        # A stash has a third parent only if it holds untracked files.
        sides = ((f"{stash}^", stash), ("--root", "--no-commit-id", f"{stash}^3"))
        yield f"stash-{number}", "".join(git.run("diff-tree", *_PATCH, *side, allow=(0, 128))[1] for side in sides)


def _of_worktree(clone: Clone, folder: Path, taken: list[str]) -> str:
    agent_git = AgentGit(folder)
    head = agent_git.resolve(agent_git.head_ref()) or taken[0]
    with clone.scratch(agent_git.common / "objects", index=agent_git.folder / "index") as scratch:
        git = scratch.at(folder, clone.own_dir)
        git("update-index", "--add", "--remove", "-z", "--stdin", stdin="".join(f"{p}\0" for p in uncommitted(git)))
        base = head if clone.source.repository.has_commit(head) else git.ask("merge-base", head, *taken) or head
        return git.run("diff-index", "--cached", *_PATCH, base, "--")[1]
