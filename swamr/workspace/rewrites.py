"""Whether a commit's work has outlived a rewrite of its branch: a rebase, a squash or an amend.

Only the lines can show that. A squash has no copy of the commit, and the files may have changed again since.
"""

from collections.abc import Collection

from swamr.workspace.git import Git, literal

# Enough to judge by, and few enough for a command line.
_MOST_FILES = 200
_MOST_LATER = 20

_Lines = dict[str, set[str]]
"""For each file of a patch, its added and removed lines with their signs; or, for a binary file, its new hash."""


def work_is_on(git: Git, tip: str, commit: str, files: list[str], later: Collection[str]) -> bool:
    """`tip` does not contain `commit`, which changes `files`. `later` are commits that may have been built on it."""
    paths = ("--", *literal(files[:_MOST_FILES]))

    def lines(*revisions: str, stdin: str = "") -> _Lines:
        return _parse(git("diff-tree", "-p", "-U0", "--full-index", "--no-commit-id", *revisions, *paths, stdin=stdin))

    def shares(head: str) -> dict[str, list[bool]]:
        """For each line of the work up to `head`: whether the tip has it still, or has had it since the rewrite."""
        undone, found = lines(head, tip), {}
        for file, changed in lines(f"{commit}^", head).items():
            work = {line for line in changed if line[0] == "+"} or changed
            found[file] = [line in copied.get(file, ()) or not _undoes(undone.get(file), line) for line in work]
        return found

    others = git("rev-list", "--full-history", "--no-merges", tip, f"^{commit}", *paths)
    copied = lines("--stdin", "--root", stdin=f"{others}\n") if others else {}
    own = shares(commit)
    kept = [is_kept for each in own.values() for is_kept in each]
    if 2 * sum(kept) >= len(kept) and all(file in copied or all(each) for file, each in own.items()):
        return True
    # A squash holds only what the later commits in it have left of this one.
    revisions = "".join(f"{revision}\n" for revision in (*later, f"^{commit}"))
    heads = git("rev-list", "--ignore-missing", "--ancestry-path", "--stdin", *paths, stdin=revisions) if later else ""
    return any(all(map(all, shares(head).values())) for head in heads.split()[:_MOST_LATER])


def _undoes(patch: set[str] | None, line: str) -> bool:
    if patch is None:
        return False
    return line[0] not in "+-" or f"{'-' if line[0] == '+' else '+'}{line[1:]}" in patch


def _parse(patches: str) -> _Lines:
    found: _Lines = {}
    for patch in f"\n{patches}".split("\ndiff --git ")[1:]:
        header, _, hunks = patch.partition("\n@@")
        file, *facts = header.split("\n")
        changed = {line for line in hunks.split("\n") if line.startswith(("+", "-"))}
        whole = {f"={fact.rpartition('..')[2]}" for fact in facts if fact.startswith(("index ", "new mode "))}
        found.setdefault(file, set()).update(changed or whole)
    return found
