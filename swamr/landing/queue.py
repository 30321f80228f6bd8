"""The merge queue: the only way by which work reaches the target branch.

Waiting tasks are stacked on the target's tip, one squash commit each, without a checkout. The top is tested; if it is
red, bisection finds a green commit with a red one right above it. The target then moves to the green commit in one
step, and only if it is still where the stack began. So its tip is always a commit that was tested as it stands, and a
crash at any point leaves either a move that `FastForward` undoes or a landing that the `Swamr-Attempt` trailer proves.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from swamr.errors import SwamrError, listed
from swamr.workspace.fast_forward import CutShortError, FastForward, Move
from swamr.workspace.git import GitError
from swamr.workspace.messages import one_line, revert_message, squash_message, task_message
from swamr.workspace.pool import WorkspacePool
from swamr.workspace.repository import Repository

# An editor's `git status` holds the index for a moment, and gives no sign when it lets go.
_PAUSES = (0.0, 0.05, 0.2, 0.5)


WAITS_FOR_GREEN = ("target_red", "tests_red")

Check = Callable[[Path, Mapping[str, str]], str | None]
"""Judges a folder, also by further commands that each have a task's id, and returns the output of a failure."""


@dataclass(frozen=True)
class Candidate:
    task_id: str
    attempt_id: str
    title: str
    summary: str
    head: str
    base: str | None = None
    """The commit that the work is based on: the target's, or one with the unlanded work under it."""
    after: frozenset[str] = frozenset()
    """The tasks that must land before it. They come before it in the batch."""
    may_be_red: bool = False
    """It has tests that were written first, or is built on such, so a failure is not yet its fault."""
    checks: tuple[str, ...] = ()
    """Further commands that must pass before it lands."""
    reverts: bool = False
    """`head` has landed, and is to be taken out. `attempt_id` is then the request's id, and `summary` the reason."""
    phase: str = ""
    proposal: str | None = None
    """The message that its agent proposed."""
    message: str | None = None
    """The message that the repository's hooks passed, which lands as it is."""
    closing: str = ""
    """The line by which its commit closes an issue."""
    merges: str | None = None
    """A commit that the work has merged. It becomes the second parent of the commit that lands."""
    plan: str = ""
    """The trailer by which other clones know the task."""

    def squash_message(self, template: str | None) -> str:
        words = self.title, self.phase, self.summary, self.proposal
        message = self.message or task_message(template, self.task_id, *words)
        return squash_message(self.task_id, self.attempt_id, message, self.closing, self.plan)


@dataclass(frozen=True)
class Verdict:
    """`conflict`, `red` and `missing` are for the task to fix. `obstructed` is for the user.

    With `target_red` and `tests_red`, the task waits for more work: on the target, or on tests that were written first.
    """

    candidate: Candidate
    kind: Literal["landed", "conflict", "red", "missing", "obstructed", "target_red", "tests_red"]
    commit: str = ""
    files: tuple[str, ...] = ()
    output: str = ""
    cut_short: bool = False
    """Git failed while it was writing the user's files, as it may well again."""


@dataclass(frozen=True)
class TargetTest:
    """A test of the target by itself. It `is_outage` if the same commit has passed before, and now fails."""

    commit: str
    failure: str | None
    is_outage: bool


@dataclass(frozen=True)
class _Squash:
    candidate: Candidate
    commit: str
    tree: str


class MergeQueue:
    """For one thread at a time. Unless it `has_tests`, `check` is only for candidates' further commands."""

    def __init__(
        self,
        repository: Repository,
        workspaces: WorkspacePool,
        *,
        check: Check | None = None,
        has_tests: bool = True,
        retries: int = 0,
    ) -> None:
        self._repository = repository
        self._workspaces = workspaces
        self._check, self._has_tests = check, has_tests and bool(check)
        self._retries = retries
        self.flakes: list[str] = []
        """The output of each failure that did not recur. The caller takes these, and `target_test`, away."""
        self.target_test: TargetTest | None = None
        self.passed: set[str] = set()
        """The commits that have passed the tests."""
        self._green: set[tuple[str, ...]] = set()
        self._no_fix: set[tuple[str, str]] = set()
        self._histories: dict[str, tuple[str, dict[str, str]]] = {}
        self._lineage: tuple[str, set[str]] = "", set()
        """A target's tip, and the earlier tips that we moved it on from."""
        self._edits: dict[str, str] = {}
        """The user's uncommitted files near those that are landing, as they were last seen."""

    def check_target(self, target: str) -> str | None:
        """The output of the check, if the target fails it by itself."""
        return self._test_target(self._tip(target))

    def _test_target(self, tip: str, *, retry: bool = True) -> str | None:
        """An earlier pass is not trusted here, since what the tests need may have gone down since."""
        has_passed, tree = tip in self.passed, self._repository.git("rev-parse", f"{tip}^{{tree}}")
        self._green = {known for known in self._green if known[0] != tree}
        failure = self._test(tip, tree, retry=retry and not has_passed)
        self.target_test = TargetTest(tip, failure, has_passed and failure is not None)
        return failure

    def land(
        self, target: str, candidates: Sequence[Candidate], hold: Callable[[str], str | None] = lambda task_id: None
    ) -> Iterator[Verdict]:
        """Yield one verdict for each candidate, as soon as it is known. `landed` is yielded after the fact.

        There is none for a candidate whose base was sent back or is obstructed.

        `hold` says why a task must not land on the target as it now is. It is asked again whenever that has moved.
        """
        waiting = {candidate.task_id: candidate for candidate in candidates}
        while waiting:
            refused: dict[str, Verdict] = {}
            for verdict in self._round(target, _next_group(list(waiting.values())), hold):
                del waiting[verdict.candidate.task_id]
                refused |= {} if verdict.kind == "landed" else {verdict.candidate.task_id: verdict}
                yield verdict
            for candidate in list(waiting.values()) if refused else ():
                if base := next((refused[each] for each in candidate.after if each in refused), None):
                    del waiting[candidate.task_id]
                    if base.kind in WAITS_FOR_GREEN:
                        yield Verdict(candidate, base.kind, output=base.output)

    def _round(self, target: str, waiting: list[Candidate], hold: Callable[[str], str | None]) -> Iterator[Verdict]:
        """Settle at least one candidate, unless the user moves the target meanwhile."""
        tip = self._tip(target)
        history = self._history(target, tip)
        if repeats := [candidate for candidate in waiting if one_line(candidate.attempt_id) in history]:
            yield from (Verdict(repeat, "landed", history[one_line(repeat.attempt_id)]) for repeat in repeats)
            return
        if held := [Verdict(each, "obstructed", output=f"it {why}") for each in waiting if (why := hold(each.task_id))]:
            yield from held
            return
        stack, conflicts = self._stack(tip, waiting)
        if not stack:
            yield from conflicts
            return
        changes = self._changes(stack)
        if obstructed := self._obstructed(target, stack, changes):
            yield from obstructed
            return
        # Work that waits for more work will not get out of the way, so a conflict with it is final.
        final = [verdict for verdict in conflicts if verdict.candidate.after or verdict.candidate.may_be_red]
        expects_red = stack[0].candidate.may_be_red or any(known == tip for known, _ in self._no_fix)
        if (failure := self._test_stack(stack, retry=not expects_red)) is None:
            yield from self._advance(target, tip, stack, changes)
        elif stack[0].candidate.may_be_red:
            yield from (Verdict(squash.candidate, "tests_red", output=failure) for squash in stack)
            yield from final
        elif (own_failure := self._test_target(tip, retry=not expects_red)) is not None and tip in self.passed:
            yield from (Verdict(squash.candidate, "target_red", output=own_failure) for squash in stack)
        elif own_failure is not None:
            yield from (verdicts := self._fix_red_target(target, tip, stack, own_failure))
            yield from final if verdicts and verdicts[0].kind == "target_red" else ()
        else:
            green, failure = self._bisect(stack, failure)
            if green:
                yield from self._advance(target, tip, stack[:green], changes)
            if self._tip(target) == (stack[green - 1].commit if green else tip):
                yield Verdict(stack[green].candidate, "red", output=failure)

    def _fix_red_target(self, target: str, tip: str, stack: list[_Squash], failure: str) -> list[Verdict]:
        """The target is red, and so is the whole stack. One task may still fix it, with only the work under it."""
        for candidate in (squash.candidate for squash in stack):
            if (tip, candidate.attempt_id) not in self._no_fix:
                under = [squash.candidate for squash in stack if squash.candidate.task_id in candidate.after]
                alone, _ = self._stack(tip, [*under, candidate])
                if 0 < len(alone) < len(stack) and self._test_stack(alone, retry=False) is None:
                    return self._advance(target, tip, alone, self._changes(alone))
                self._no_fix.add((tip, candidate.attempt_id))
        if self._tip(target) != tip:
            return []
        return [Verdict(squash.candidate, "target_red", output=failure) for squash in stack]

    def _tip(self, target: str) -> str:
        if tip := self._repository.tip(target):
            return tip
        raise SwamrError(f"the target branch {target} does not exist; create it, or name another with --onto")

    def _history(self, target: str, tip: str) -> dict[str, str]:
        """The attempts on the target. It is read again only when someone else has moved the target."""
        if target not in self._histories or self._histories[target][0] != tip:
            self._histories[target] = tip, self._repository.landings(tip)
        return self._histories[target][1]

    def _stack(self, tip: str, waiting: list[Candidate]) -> tuple[list[_Squash], list[Verdict]]:
        """The squash commits, and the conflicts. A conflict with a lower task counts only once that has landed."""
        stack: list[_Squash] = []
        conflicts = []
        left_out = {candidate.task_id for candidate in waiting}
        for candidate in waiting:
            if not left_out.isdisjoint(candidate.after):
                continue
            top = stack[-1].commit if stack else tip
            tree, files = self._merge(tip, top, candidate)
            if not files:
                parents = [top, *filter(None, [candidate.merges])]
                commit = self._repository.commit(tree, parents, self._message(candidate))
                stack.append(_Squash(candidate, commit, tree))
                left_out.remove(candidate.task_id)
            else:
                conflicts.append(Verdict(candidate, "conflict", files=tuple(files)))
                if not stack:
                    break
        return stack, conflicts

    def _message(self, candidate: Candidate) -> str:
        if candidate.reverts:
            subject = self._repository.git("rev-list", "-1", "--no-commit-header", "--format=%s", candidate.head, "--")
            return revert_message(candidate.head, candidate.attempt_id, subject, candidate.summary)
        return candidate.squash_message(self._repository.commits.subject)

    def _merge(self, tip: str, top: str, candidate: Candidate) -> tuple[str, list[str]]:
        """A plain merge would bring back, under the task's name, any commit that the user has dropped meanwhile."""
        base, head = candidate.base, candidate.head
        if candidate.reverts:
            undone = self._repository.commit_tree(f"{head}^^{{tree}}", [head], "Undo\n")
            return self._repository.replay(head, undone, top)
        if base and base not in self._known_ancestors(tip) and self._repository.base_was_rewritten(base, head, tip):
            return self._repository.replay(base, head, top)
        return self._repository.merge(top, head)

    def _known_ancestors(self, tip: str) -> set[str]:
        """Commits that `tip` is known to contain. While only we move the target, that spares asking git."""
        if self._lineage[0] != tip:
            self._lineage = tip, {tip}
        return self._lineage[1]

    def _changes(self, stack: list[_Squash]) -> dict[str, dict[str, str]]:
        """For each commit, git's letter for each path that it changes."""
        changes: dict[str, dict[str, str]] = {squash.commit: {} for squash in stack}
        commits = "".join(f"{commit}\n" for commit in changes)
        options = ("--stdin", "-r", "-z", "--name-status", "--diff-merges=first-parent")
        fields = iter(self._repository.git.fields("diff-tree", *options, stdin=commits))
        for word in fields:
            if word in changes:
                current = changes[word]
            else:
                current[next(fields)] = word
        return changes

    def _obstructed(self, target: str, stack: list[_Squash], changes: dict[str, dict[str, str]]) -> list[Verdict]:
        checkout = self._repository.checkouts().get(target)
        if not checkout:
            return []
        if busy := checkout.busy():
            return [Verdict(squash.candidate, "obstructed", output=busy) for squash in stack]
        fast_forward = FastForward(checkout, self._repository.common_dir)
        try:
            fast_forward.undo()
        except CutShortError as error:
            return [Verdict(squash.candidate, "obstructed", output=str(error)) for squash in stack]
        self._edits = checkout.edits_near({path for squash in stack for path in changes[squash.commit]})
        verdicts = []
        for squash in stack:
            if files := checkout.in_the_way(squash.commit, changes[squash.commit], self._edits):
                reason = fast_forward.about_edited(files) or (
                    f"uncommitted files in {checkout.path} are in the way: {listed(files)}; commit or move them"
                )
                verdicts.append(Verdict(squash.candidate, "obstructed", files=tuple(files), output=reason))
        return verdicts

    def _test_stack(self, stack: list[_Squash], *, retry: bool = True) -> str | None:
        further = {command: each.candidate.task_id for each in reversed(stack) for command in each.candidate.checks}
        return self._test(stack[-1].commit, stack[-1].tree, further, retry=retry)

    def _test(self, commit: str, tree: str, further: Mapping[str, str] | None = None, *, retry: bool) -> str | None:
        further = further or {}
        if not (self._check and (self._has_tests or further)):
            return None
        if (tree, *further) not in self._green:
            failures: list[str] = []
            while (failure := self._check(self._workspaces.for_integration(commit).path, further)) is not None:
                if len(failures) >= self._retries * retry:
                    return failure
                failures.append(failure)
            self.flakes += failures[:1]
            self._green |= {(tree,), (tree, *further)}
        self.passed.add(commit)
        return None

    def _bisect(self, stack: list[_Squash], failure: str) -> tuple[int, str]:
        """Given a green target and a red top, return how many commits may land, and the output of the next."""
        green, red = 0, len(stack)
        while red - green > 1:
            middle = (green + red) // 2
            if (output := self._test_stack(stack[:middle])) is None:
                green = middle
            else:
                red, failure = middle, output
        return green, failure

    def _advance(
        self, target: str, tip: str, stack: list[_Squash], changes: dict[str, dict[str, str]]
    ) -> list[Verdict]:
        """Move the target to the top of the stack. No verdicts means that it had moved, and the round is void."""
        top, commits = stack[-1].commit, [squash.commit for squash in stack]
        self._repository.parents.update(zip(commits, [tip, *commits], strict=False))
        what = f"the landing of {listed(squash.candidate.task_id for squash in stack)}"
        for pause in _PAUSES:
            time.sleep(pause)
            if self._tip(target) != tip:
                return []
            # Tests take time, in which the user may have begun to edit.
            if (self._has_tests or pause or any(each.candidate.checks for each in stack)) and (
                obstructed := self._obstructed(target, stack, changes)
            ):
                return obstructed
            spared = [path for path in self._edits if any(path in changes[commit] for commit in commits)]
            try:
                self._move(Move(target, tip, top, what, spared=spared), refresh=bool(pause))
            except CutShortError as error:
                return [Verdict(each.candidate, "obstructed", output=str(error), cut_short=True) for each in stack]
            except GitError as error:
                refusal = str(error)
                continue
            history = self._history(target, tip)
            history.update({one_line(squash.candidate.attempt_id): squash.commit for squash in stack})
            self._histories[target] = top, history
            self._lineage = top, self._known_ancestors(tip)
            self._lineage[1].add(top)
            return [Verdict(each.candidate, "landed", each.commit, tuple(changes[each.commit])) for each in stack]
        return [Verdict(squash.candidate, "obstructed", output=refusal) for squash in stack]

    def _move(self, move: Move, *, refresh: bool) -> None:
        checkout = self._repository.checkouts().get(move.branch)
        if checkout and refresh:  # Git takes a file that was saved unchanged for an edited one, until it looks again.
            checkout.git.ask("update-index", "--refresh")
        self._repository.fast_forward(checkout, move)


def _next_group(waiting: list[Candidate]) -> list[Candidate]:
    """Those that must be green go first, so that failing tests which were written first are never blamed on them.

    Of the others, those that are built on one another can only land together, and are tested apart from the rest.
    """
    if ordinary := [candidate for candidate in waiting if not candidate.may_be_red]:
        return ordinary
    ids, size = {waiting[0].task_id}, 0
    while len(ids) > size:
        size = len(ids)
        for candidate in waiting:
            if candidate.task_id in ids or not ids.isdisjoint(candidate.after):
                ids |= {candidate.task_id, *candidate.after}
    return [candidate for candidate in waiting if candidate.task_id in ids]
