"""Which landed work a history has taken out again, going by the words that `git revert` puts in its messages."""

import re
from collections.abc import Mapping

from swamr.workspace.git import Git
from swamr.workspace.messages import REVERTS, attempts_in


def last_changes(git: Git, tip: str, landed: Mapping[str, str], since: str) -> dict[str, tuple[str, bool]]:
    """For each attempt that was ever reverted: the last commit to take it out or bring it back, and if it is there.

    `landed` has the attempt of each commit, which a shallow clone may lack. No revert is older than `since`.
    """
    revisions = ("--ignore-missing", tip, f"^{since}", "--")
    if not git("rev-list", "--max-count=1", f"--grep=^{REVERTS}", *revisions):
        return {}
    search = (f"--grep=^{REVERTS}", "--grep=^Swamr-Attempt: ", "--reverse", "--topo-order")
    revisions = ("--ignore-missing", tip, f"^{since}^@", "--")
    entries = git("rev-list", *search, "--no-commit-header", "--format=%x00%H%n%B", *revisions).split("\0")[1:]
    reverting_subjects: dict[str, str] = {}
    effects = {commit: {attempt: True} for commit, attempt in landed.items()}
    last: dict[str, tuple[str, bool]] = {}
    for commit, _, message in (entry.partition("\n") for entry in entries):
        subject = message.partition("\n")[0]
        reverting_subjects[f'Revert "{subject}"'] = commit
        effect = effects.setdefault(commit, dict.fromkeys(attempts_in(message), True))
        for name in re.findall(rf"(?m)^{REVERTS}([0-9a-f]{{7,}})", message):
            undone = effects.get(name) or next((effects[each] for each in effects if each.startswith(name)), {})
            # A rebase of both commits leaves the revert naming a hash that is gone.
            copy = reverting_subjects.get(subject)
            if not undone and copy and git.run("merge-base", "--is-ancestor", name, tip, allow=(0, 1, 128))[0]:
                undone = effects[copy]
            effect |= {attempt: not is_there for attempt, is_there in undone.items()}
        last |= {each: (commit, is_there) for each, is_there in effect.items() if each in last or not is_there}
    return last
