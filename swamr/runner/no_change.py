"""Saying so when a task passes with no change: its agent may have refused, or have worked in the wrong folder."""

from contextlib import suppress

from swamr.attempt.model import AttemptResult
from swamr.errors import SwamrError, listed
from swamr.runner.context import Context
from swamr.runner.hooks import Running


def explain_no_change(context: Context, attempt: Running, result: AttemptResult) -> None:
    """Add what else has changed meanwhile to the flag, and warn. Only the run's own machine can tell."""
    for flag in result.flags or ():
        if flag.kind == "no_change":
            with suppress(SwamrError, OSError):
                if signs := " and ".join(_changes_elsewhere(context, attempt)):
                    flag.text += f"; meanwhile {signs}, so the agent may have worked in the wrong folder"
            result.warnings.append(f"it {flag.text}")


def _changes_elsewhere(context: Context, attempt: Running) -> list[str]:
    spec, repository, signs = attempt.spec, context.repository, []
    if not (repository and (target := spec.task.target or context.target) and spec.branch):
        return []
    by_others = ("--invert-grep", "--grep=^Swamr-Attempt: ", "--abbrev-commit")
    if commits := repository.git("rev-list", *by_others, f"refs/heads/{target}", f"^{spec.base}", "--").split():
        signs.append(f"{target} moved by commits that swamr did not land ({listed(commits, 3)})")
    ours = tuple(f"{name}/" for name in context.in_repository(context.layout.home))
    paths = {name: repository.root / name for name in repository.uncommitted() if not name.startswith(ours)}
    began = attempt.started.timestamp()
    if written := [name for name, path in paths.items() if path.exists() and path.stat().st_mtime >= began]:
        signs.append(f"{listed(written, 3)} changed in your own checkout")
    return signs
