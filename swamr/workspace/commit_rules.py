"""What a repository asks of its commits: signatures, sign-offs, hooks and a form of subject."""

import os
import re
import shlex

from swamr.config.commits import Commits
from swamr.errors import listed
from swamr.workspace.repository import Repository

PRE_COMMIT, PREPARE_MESSAGE, CHECK_MESSAGE = HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
_CONVENTIONAL = re.compile(r"[a-z]+(\([^)\n]*\))?!?: ")
_RECENT = 30


def hook_commands(repository: Repository) -> dict[str, str]:
    """For each hook that is installed, the shell command that runs it in a workspace.

    The hooks are those of the user's checkout, also where they are tracked files, which an agent can edit in its clone.
    """
    # The last value is the one by which swamr keeps hooks out of its own git commands.
    values = repository.git.fields("config", "-z", "--type=path", "--get-all", "core.hooksPath")[:-1]
    folder = repository.root / values[-1] if values else repository.common_dir / "hooks"
    # husky puts a stub for every hook in `.husky/_`, and each runs the script of its name in the folder above.
    scripts = folder.parent if folder.name == "_" else folder
    return {
        name: shlex.join(["git", "-c", f"core.hooksPath={folder}", "hook", "run", name])
        for name in HOOKS
        if (scripts / name).is_file() and os.access(folder / name, os.X_OK)
    }


def signs(repository: Repository) -> bool:
    """Whether `git commit` would sign. The last value is swamr's own."""
    return repository.git("config", "--type=bool", "--get-all", "commit.gpgSign").split()[-2:-1] == ["true"]


def signs_off(repository: Repository) -> bool:
    asked = repository.git.ask("config", "--type=bool", "format.signOff") == "true"
    return asked or _mostly(repository, re.compile(r"(?ms).*^Signed-off-by: "))


def has_subject_rules(repository: Repository) -> bool:
    return CHECK_MESSAGE in hook_commands(repository) or _mostly(repository, _CONVENTIONAL)


def _mostly(repository: Repository, form: re.Pattern[str]) -> bool:
    """Whether most of the latest messages that swamr did not write have this form."""
    theirs = ("--no-merges", "--invert-grep", "--grep=^Swamr-", "--ignore-missing", f"--max-count={_RECENT}")
    messages = repository.git("rev-list", *theirs, "--no-commit-header", "--format=%x00%B", "HEAD", "--").split("\0")[
        1:
    ]
    return 2 * sum(bool(form.match(message)) for message in messages) > len(messages)


def warnings(repository: Repository, commits: Commits) -> list[str]:
    """The repository's rules that swamr would skip. A key that is set to false says that the user means it."""
    found, chosen, hooks = [], commits.model_fields_set, hook_commands(repository)
    if "sign" not in chosen and signs(repository):
        found.append(
            "git signs your commits, but swamr's will be unsigned; set sign = true under [commits], or false to mean it"
        )
    if "hooks" not in chosen and hooks:
        found.append(
            f"swamr will skip the repository's hooks ({listed(hooks)}); "
            "set hooks = true under [commits], or false to mean it"
        )
    if commits.hooks and not hooks:
        found.append(
            "[commits] hooks is on, but no commit hook is installed here; run `pre-commit install` or the like"
        )
    return found
