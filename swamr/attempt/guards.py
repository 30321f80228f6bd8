"""What a task's work may not do, whatever its checks say. Each guard returns feedback for the agent, or None.

Most of these rules have no exception. What is flagged goes back once, and after that a person may approve it.
"""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from swamr.attempt.model import AttemptSpec
from swamr.errors import listed
from swamr.guards import changes
from swamr.guards.patterns import pattern
from swamr.guards.tests import adds_skips
from swamr.pipeline import flags
from swamr.pipeline.state import Flag
from swamr.scopes import covers
from swamr.workspace.git import literal
from swamr.workspace.ignored import SetAside
from swamr.workspace.repository import Repository
from swamr.workspace.work import Snapshot

_TEST_FILE = re.compile(r"test|spec", re.IGNORECASE)


def conflicts(spec: AttemptSpec, given: Sequence[str], unresolved: Sequence[str]) -> str | None:
    """`given` are the files that were in conflict when the attempt began. No agent resolves an offered branch's."""
    if spec.task.recheck and given:
        return f"The work that it was built on has changed since, and conflicts with it in: {listed(given, 50)}"
    if spec.task.offered and given:
        return f"The branch conflicts with {spec.task.target} in {listed(given)}. Merge that into it."
    return f"Conflict markers remain in {listed(unresolved)}. Resolve them." if unresolved else None


def submodules(snapshot: Snapshot) -> str | None:
    if not snapshot.in_submodules:
        return None
    return (
        f"The work changes the inside of the submodule {listed(snapshot.in_submodules)}, and cannot land: a task can "
        "only move a submodule to a commit that the submodule's remote has. That part of the work is kept in "
        f"{listed(map(str, snapshot.in_submodules.values()))}. Do the task without it, or ask a person to publish it."
    )


def config(spec: AttemptSpec, changed: Sequence[str]) -> str | None:
    settings = [path for path in changed if path in spec.settings_files]
    return _undo(spec, f"{listed(settings)}, swamr's config, which no task may do") if settings else None


def plan_commands(spec: AttemptSpec, repository: Repository, snapshot: Snapshot) -> str | None:
    if spec.plan_file not in snapshot.files:
        return None
    before, after = (_commands(spec, repository.read(commit, spec.plan_file)) for commit in (spec.base, snapshot.head))
    if isinstance(after, str):
        return _undo(spec, f"{spec.plan_file} so that swamr cannot read it ({after})")
    same = after == (set() if isinstance(before, str) else before)
    return None if same else _undo(spec, f"the commands in {spec.plan_file}, which no task may do")


def tests_written_first(spec: AttemptSpec, repository: Repository, snapshot: Snapshot) -> str | None:
    """Tests that may fail for now must stay able to: nobody skips them, and later tasks leave their files alone.

    Even an added line can disarm a test, so only a task that names the file may add to it.
    """
    if not (spec.task.red or spec.red_tests):
        return None
    theirs = {posixpath.normpath(f"{spec.subfolder}/{path}") for path in spec.red_tests}
    for change in changes.of_raw_diff(repository.git, snapshot.raw_diff):
        if not _TEST_FILE.search(path := change.path):
            continue
        if adds_skips(change):
            return _undo(spec, f"{path} so that tests are skipped, or expected to fail. They must fail until they pass")
        if path not in theirs or spec.task.red:
            continue
        patch = repository.git("diff-tree", "-p", "-U0", spec.base, snapshot.head, "--", *literal([path]))
        lines = patch.partition("\n@@")[2].split("\n")
        name = posixpath.basename(path)
        is_named = name in spec.task.description or name in map(posixpath.basename, spec.task.files)
        if any(line.startswith("-" if is_named else ("-", "+")) and line[1:].strip() for line in lines):
            return _undo(spec, f"{path}, whose tests were written first. Make them pass as they are, or ask a person")
    return None


def scope(spec: AttemptSpec, files: Sequence[str]) -> str | None:
    allowed = spec.task.scope
    outside = [path for path in files if spec.task.parent and not any(covers(each, path) for each in allowed)]
    return _undo(spec, f"{listed(outside)}, outside its scope ({listed(allowed) or 'none'})") if outside else None


def flags_of(spec: AttemptSpec, repository: Repository, snapshot: Snapshot, ignored: SetAside) -> list[Flag]:
    """`spec.base` has the work that the task is stacked on, so only the task's own changes are judged."""
    # Checks that pass without the ignored files show that those were not needed.
    unproven = (
        [flags.ignored_files(ignored.saved)] if ignored.saved and not (spec.qa.commands or spec.task.verify) else []
    )
    if not (snapshot.files and (spec.qa.guards or spec.qa.protect)):
        return unproven
    own = changes.of_raw_diff(repository.git, snapshot.raw_diff)
    commands = [*spec.qa.commands, *spec.task.verify, *spec.later_checks, *["pre-commit"] * spec.commits.hooks]
    return flags.of_changes(spec.task, own, spec.qa, commands, spec.subfolder) + unproven


def ignored_files(ignored: SetAside, saved_in: Path) -> str:
    """What to add to the feedback of checks that failed without the agent's ignored files."""
    folders = {name: match[0] for name in ignored.made if (match := pattern("junk", "folders").search(name))}
    own = sorted((name for name in [*ignored.made, *ignored.changed] if name not in folders), key=len)
    lines = []
    if own:
        saved = f" The new ones are saved in {saved_in}." * bool(ignored.saved)
        lines.append(
            f"Git ignores these files of the work, so they cannot land, and the checks ran without them: "
            f"{listed(own, 10)}.{saved} If the work needs one, move it or change .gitignore."
        )
    if folders:
        lines.append(
            f"What the work put in {listed(dict.fromkeys(folders.values()))} cannot land, so the checks ran without "
            "it. Declare each dependency in the project's manifest. If nothing installs those, ask a person to set "
            "[workspace] install in swamr's config."
        )
    return "".join(f"\n{flags.printable(line)}" for line in lines)


def held(spec: AttemptSpec, found: Sequence[Flag]) -> str | None:
    """Work that no agent has just done has nobody to go back to, and waits for approval at once."""
    reasons = "; it ".join(flag.text for flag in found if flag.holds)
    if not reasons or spec.task.warned or spec.task.recheck or not spec.calls_model:
        return None
    return (
        f"The work {reasons}.\nThe task does not ask for that, so undo it; `git show {spec.base[:12]}:PATH` prints a "
        "file as it was. If the task cannot be done without it, keep it and say why in your summary: the work will "
        "then wait for a person's approval."
    )


def soft_flags(spec: AttemptSpec, files: Sequence[str] | None, words: str) -> list[Flag]:
    """Of work that has passed. A dropped item or a Run command often has its effect elsewhere than in files."""
    task = spec.task
    idle = files == [] and spec.calls_model and task.origin != "drop"
    judges = [spec.qa.commands, task.verify, spec.qa.reviewer and not task.run, files and spec.later_checks]
    is_checked = any(judges) or task.parent or task.origin == "drop"
    return [flags.no_change(words)] * idle + [flags.unchecked()] * (not is_checked)


def _undo(spec: AttemptSpec, what: str) -> str:
    return f"The work changes {what}. Undo that; `git show {spec.base[:12]}:PATH` prints a file as it was."


def _commands(spec: AttemptSpec, text: str | None) -> set[tuple[str, str | None, tuple[str, ...]]] | str:
    """The commands of a plan's tasks and of their steps, as `sync` would read them; or why it could not."""
    from swamr.plan import PlanError, read_plan

    if text is None:
        return set()
    try:
        plan = read_plan(text, spec.plan_file or "", order="explicit", words=spec.plan_words, grain=spec.plan_grain)
    except PlanError as error:
        return next(str(each) for each in error.diagnostics if each.severity == "error").partition("\n")[0]
    tasks = [each for task in plan.tasks for each in (task, *task.steps)]
    return {(task.id, task.run, tuple(task.verify)) for task in tasks if task.run or task.verify}
