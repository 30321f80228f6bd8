"""What has been done inside a submodule. Only a move to a commit that its remote has can land with a task."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from swamr.workspace import set_aside
from swamr.workspace.agent_git import AgentGit
from swamr.workspace.clone import Clone, links_in, uncommitted
from swamr.workspace.git import Git


@dataclass(frozen=True)
class SubmoduleWork:
    """`commit` is what the superproject may record, and `patch` is all that differs from that."""

    commit: str | None
    patch: str = ""
    aside: dict[str, str] = field(default_factory=dict)
    """Patches, by name, of what was left in its stash or on its other branches."""


def uncommitted_in(clone: Clone, name: str) -> list[str]:
    with _reading(clone, clone.path / name) as git:
        inner = [path for link in links_in(git) for path in uncommitted_in(clone, f"{name}/{link}")]
        return [*(f"{name}/{path}" for path in uncommitted(git)), *inner]


def work_in(
    clone: Clone, name: str, recorded: str | None, not_work: Collection[str], prefix: str = ""
) -> SubmoduleWork:
    """`name` and the paths in `not_work` are relative to the clone. `prefix` goes before the paths in the patch."""
    folder = clone.path / name
    if not folder.is_dir() or not any(folder.iterdir()):
        return SubmoduleWork(recorded)
    agent_git = AgentGit(folder)
    head, source = agent_git.resolve(agent_git.head_ref()), clone.source.submodule(name)
    with _reading(clone, folder) as git:
        commit = recorded
        if head and head != recorded and _is_published(git, head, [*agent_git.remote_tips(), recorded]):
            commit = head
            if source and not source.repository.has_commit(head):
                # The merge queue and later tasks check it out from the user's repository, which has yet to fetch it.
                known = "".join(f"^{tip}\n" for tip in source.refs().values() if not tip.startswith("ref: "))
                git(
                    "pack-objects", "--quiet", "--revs", str(source.objects / "pack" / "pack"), stdin=f"{head}\n{known}"
                )
        links = links_in(git)
        edited = [path for path in uncommitted(git) if f"{name}/{path}" not in not_work]
        git("update-index", "--add", "--remove", "-z", "--stdin", stdin="".join(f"{path}\0" for path in edited))
        has_base = commit and not git.run("cat-file", "-e", commit, allow=(0, 1, 128))[0]
        base = commit if commit and has_base else git("mktree")
        prefixes = (f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
        patch = git.run("diff-index", "--cached", "--patch", "--binary", *prefixes, base, "--")[1]
    aside = set_aside.patches(clone.submodule(name) or clone, agent_git, [head]) if head else {}
    aside = {f"{name}-{key}": text for key, text in aside.items()}
    for link, at in links.items():
        inner = work_in(clone, f"{name}/{link}", at, not_work, f"{prefix}{link}/")
        patch, aside = patch + inner.patch, aside | inner.aside
    return SubmoduleWork(commit, patch, aside)


def _is_published(git: Git, head: str, tips: list[str | None]) -> bool:
    revisions = "".join(f"^{tip}\n" for tip in tips if tip)
    return not git("rev-list", "--max-count=1", "--ignore-missing", "--stdin", stdin=f"{head}\n{revisions}")


@contextmanager
def _reading(clone: Clone, folder: Path) -> Iterator[Git]:
    """The submodule's files, index and objects, without its config, which an agent can write."""
    agent_git = AgentGit(folder)
    reader = clone.submodule(str(folder.relative_to(clone.path))) or clone
    with reader.scratch(agent_git.common / "objects", index=agent_git.folder / "index") as git:
        yield git.at(folder, reader.own_dir)
