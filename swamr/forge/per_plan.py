"""One pull request for the plan. Tasks land on its branch, and what it asks for becomes further tasks."""

import os
import shlex
import time
from itertools import count
from pathlib import Path

from swamr.errors import SwamrError, listed
from swamr.forge import texts
from swamr.forge.feedback import Request, taken_keys
from swamr.forge.interface import Forge, Pull
from swamr.forge.publisher import Publisher, new_record
from swamr.forge.remote import Remote
from swamr.landing.branches import Branches
from swamr.pipeline.picking import headline
from swamr.pipeline.recovery import take_progress
from swamr.pipeline.state import FINISHED, UNDER_WAY, Feedback, FeedbackKind, Phase, PullRequest, State, Task
from swamr.pipeline.validation import parse_checked
from swamr.report.markdown import plain
from swamr.runner.context import Context
from swamr.wording import counted

_PHASE = Phase(id="pull-request", name="From the pull request")
_IDS: dict[FeedbackKind, str] = {"checks": "ci", "review": "review", "conflict": "conflict"}


class PerPlan(Publisher):
    _described_at = float("-inf")

    def __init__(self, context: Context, forge: Forge, remote: Remote) -> None:
        super().__init__(context, forge, remote)
        self._taken: dict[str, str] = {}
        """Each remote branch's state.json as it was last merged in. This only saves parsing it again."""
        self._done_on: dict[str, set[str]] = {}
        """The titles of the tasks that are completed on a remote branch that conflicts with ours."""

    def prepare(self) -> str:
        record, onto = self._pipeline.state().pull_request, self._context.options.onto
        earlier = record and self._repository.tip(record.branch)
        if record and onto not in (None, record.branch) and record.status in ("draft", "open"):
            raise SwamrError(f"the plan's pull request is on {record.branch}: {record}; leave out --onto, or close it")
        if not record or onto not in (None, record.branch):
            base = self._choose_base(record.base if record else None)
            record = new_record(onto or self._free_branch(self._pipeline.state().project.name), base)
            if (
                record.branch == base
                or self._repository.git.ask("check-ref-format", f"refs/heads/{record.branch}") is None
            ):
                raise SwamrError(f"with --pr, --onto names the pull request's own branch, which cannot be {onto}")
            self._save(None, record)
        if not self._repository.tip(record.branch):
            self._repository.create_branch(record.branch, earlier or self._start(record))
        self._context.say(f"Tasks land on {record.branch}, for a pull request into {record.base}.")
        return record.branch

    def _start(self, record: PullRequest) -> str:
        """Agents should have both what the user has committed and what the team has. The next `sync` adds the rest."""
        if record.number and (pushed := self._remote.fetch([record.branch]).get(record.branch)):
            return pushed
        base, own = self._remote.last_seen(record.base), self._repository.resolve("HEAD")
        if self._settings.base:
            own = self._repository.tip(record.base) or base or own
        if base and self._repository.contains(base, own):
            return base
        if base and (extra := self._repository.git("rev-list", "--count", own, f"^{base}")):
            where = f"{self._remote.name}/{record.base}"
            self._context.say(
                f"warning: the pull request will have {counted(int(extra), 'commit')} of yours that {where} lacks."
            )
        return own

    def is_open(self, state: State) -> bool:
        return bool(state.pull_request and state.pull_request.status in ("draft", "open"))

    def conclusion(self, state: State) -> tuple[list[str], bool]:
        record = state.pull_request
        assert record
        if record.status == "merged":
            advice = f"`git pull` brings its work to {record.base}."
            if (
                name := self._committed_state
            ):  # The checkout has it as an uncommitted change, and git would refuse to pull.
                path = shlex.quote(os.path.relpath(self._context.layout.state))
                undo = "git restore" if self._repository.read("HEAD", name) else "rm"
                advice = (
                    f"`{undo} {path} && git pull` brings its work to {record.base}. "
                    "Then run `swamr recover`, which merges that file with swamr's own copy."
                )
            return [f"The pull request was merged: {record.url}", advice], True
        if record.status == "closed":
            advice = "Reopen it and run again, or open another with `swamr run --pr --onto NEW-BRANCH`."
            return [f"The pull request was closed: {record.url}", f"The work stays on {record.branch}. {advice}"], False
        if not record.number and not self._has_news(self._tip(record), self._remote.last_seen(record.base)):
            return [f"No pull request was opened, as {record.branch} adds nothing to {record.base}."], True
        if self._tip(record) != self._remote.shared(record.branch) or not record.number:
            return [
                f"Pull request: {record}",
                f"{record.branch} has work that is not pushed; run again with --pr.",
            ], False
        advice = "`swamr run --pr` again takes up its checks and reviews, and `--stay` does so until it is merged."
        return [f"Pull request: {record}", advice], True

    def sync(self) -> None:
        record = self._pipeline.state().pull_request
        assert record
        record = record.model_copy(deep=True)
        if pull := self._look(record):
            self._note(None, record, pull)
        if pull and pull.status == "closed":
            self.reason_to_stop = "its pull request was closed"
            return
        if pull and pull.status == "merged":
            if not (successor := self._after_merge(record, pull)):
                return
            record, pull = successor, None
        tips = self._remote.fetch([record.branch, record.base])
        if not (base := tips.get(record.base)):
            raise SwamrError(f"{self._remote.name} no longer has the branch {record.base}; restore it there")
        theirs, shared = tips.get(record.branch), self._remote.shared(record.branch)
        if theirs and theirs != shared and (not shared or self._repository.contains(theirs, shared)):
            self._take_progress(record, record.branch, theirs)
        self._take_progress(record, record.base, base)
        # The state is read before the branch, so every task that it shows as landed is in what is pushed.
        state = self._pipeline.state()
        if pushed := self._exchange(record, theirs, base):
            self._publish(state, record, pull, pushed, base)

    @property
    def _committed_state(self) -> str | None:
        """The repository's name for state.json, if runs commit it."""
        names = self._context.in_repository(self._context.layout.state)
        return names[0] if names and self._context.config.run.commit_state else None

    def _take_progress(self, record: PullRequest, source: str, tip: str) -> None:
        """Another clone brings its state.json to `source`. That is no conflict for an agent.

        Its tasks count as done only once the branch has their work, which may take a `conflict` task first.
        """
        repository, ours, name = self._repository, self._tip(record), self._committed_state
        if not (name and (fork := repository.git.ask("merge-base", ours, tip))):
            return
        text = repository.read(tip, name)
        if not text or text == self._taken.get(source):
            return
        try:
            theirs = parse_checked(Path(f"{source}:{name}"), text)
        except SwamrError as error:
            self._context.say(f"warning: the progress on {source} is left out: {error}")
            theirs = None
        if text != repository.read(fork, name):
            if theirs and theirs.is_same_plan(self._pipeline.state()):
                self._done_on[source] = {
                    task.description for task in theirs.tasks.values() if task.status == "completed"
                }
            tree, conflicts = repository.merge(ours, tip)
            if set(conflicts) - {name}:
                return
            tree = repository.with_file_of(tip, name, tree)
            joined = tip if fork == ours else repository.commit(tree, [ours, tip], f"Merge {source}\n")
            self._move(record.branch, ours, joined)
        note = f"Took in the progress on {source}"
        if changed := theirs and take_progress(self._pipeline._store, self._context.config, theirs, note):
            self._context.say(f"{note}: {listed(changed, 20)}.")
        if changed or self._tip(record) != ours:
            repository.commit_file(record.branch, name, "Record swamr's progress")
        self._taken[source], self._done_on[source] = text, set()

    def blocked_reason(self, task: Task, *, can_sync: bool) -> str | None:
        is_done = task.origin != "forge" and any(task.description in titles for titles in [*self._done_on.values()])
        return (
            "was done in another clone, and waits for the conflict with that work to be resolved" if is_done else None
        )

    def _publish(self, state: State, record: PullRequest, pull: Pull | None, pushed: str, base: str) -> None:
        if not pull:
            if self._has_news(pushed, base):
                if not record.held_as_draft:
                    record.held_as_draft = True
                    self._save(None, record)
                title, text = headline(state.project.name) or "Plan", texts.of_plan(state, self._pipeline.clock())
                found = self._forge.find_pull(record.branch, record.mark)
                pull = found or self._open(None, record, title, text, draft=True)
                self._note(None, record, pull)
            if not pull or not self.is_open(self._pipeline.state()):
                return
        for feedback in record.feedback:
            task = state.tasks.get(feedback.task)
            if task and task.status in FINISHED and not feedback.answered:
                self._answer(None, record, pull, feedback, texts.answer(record, feedback, task, task.commit))
        requests = self._feedback.reviews(record, pull)
        if not _is_being_fixed(state, record, "checks") and self._tip(record) == pushed:
            requests += self._feedback.failed_checks(record, pushed)
        for request in requests:
            self._add_task(record, request, pushed)
        if conflicts := [name for name in self._repository.merge(pushed, base)[1] if name != self._committed_state]:
            self._add_merge(record, base, conflicts, f"the conflict with {record.base}")
        if state.tasks.keys() == self._pipeline.state().tasks.keys():  # Else there is another `sync` to come.
            self._show_progress(state, record, pull)

    def _show_progress(self, state: State, record: PullRequest, pull: Pull) -> None:
        """Forges limit writes more tightly than reads, so a busy run edits the text only once for each poll."""
        is_busy = any(task.status in UNDER_WAY for task in state.tasks.values())
        if not is_busy or time.monotonic() >= self._described_at + self._settings.poll_seconds:
            unlinked = state.model_copy(update={"pull_request": None})
            self._describe(record, pull, texts.of_plan(unlinked, self._pipeline.clock()))
            self._described_at = time.monotonic()
        if all(task.status in FINISHED for task in state.tasks.values()):
            self._mark_ready(None, record, pull)

    def _exchange(self, record: PullRequest, theirs: str | None, base: str) -> str | None:
        """Take in what others have pushed, and push ours. Return the commit that both sides then have."""
        ours, shared = self._tip(record), self._remote.shared(record.branch)
        if theirs and not self._repository.contains(ours, theirs):
            if not (joined := self._join(record, ours, theirs, shared)):
                return None
            self._move(record.branch, ours, joined)
            self._context.say(f"Took in what others pushed to {record.branch}.")
            ours = joined
        elif theirs and shared and theirs != shared and self._repository.contains(shared, theirs):
            # Someone has taken commits off the branch. To push now would put them back.
            if not (joined := self._rebase(ours, shared, theirs)):
                raise SwamrError(
                    f"someone removed commits from {record.branch} that later tasks are built on; "
                    f"rebase it here onto {theirs[:10]}, or push it yourself to restore them"
                )
            self._move(record.branch, ours, joined)
            ours = joined
        if theirs and theirs != shared:
            self._remote.record_shared(record.branch, theirs)
        if ours != theirs:
            if not (record.number or self._has_news(ours, base)):
                return None
            self._remote.push(ours, record.branch)
            self._remote.record_shared(record.branch, ours)
            self._context.say(f"Pushed {record.branch} ({ours[:8]}).")
        return ours

    def _join(self, record: PullRequest, ours: str, theirs: str, shared: str | None) -> str | None:
        """A commit with the work of both. If they conflict there is none, and a task is added that makes it."""
        repository = self._repository
        if repository.contains(theirs, ours):
            return theirs
        was_rewritten = shared and not repository.contains(theirs, shared)
        if shared and was_rewritten and (rebased := self._rebase(ours, shared, theirs)):
            return rebased
        tree, conflicts = repository.merge(ours, theirs)
        if conflicts:
            self._add_merge(record, theirs, conflicts, f"the conflict with what was pushed to {record.branch}")
            return None
        return self._repository.commit(tree, [ours, theirs], f"Merge what was pushed to {record.branch}\n")

    def _rebase(self, ours: str, shared: str, onto: str) -> str | None:
        """Repeat our unpushed commits on a branch that someone has rewritten, unless they conflict."""
        git = self._repository.git
        for commit in git("rev-list", "--reverse", "--first-parent", ours, f"^{shared}", f"^{onto}").split():
            parent, *merged = git("rev-parse", f"{commit}^@").split()
            tree, conflicts = self._repository.replay(parent, commit, onto)
            if conflicts:
                return None
            onto = self._repository.commit(
                tree, [onto, *merged], git("cat-file", "commit", commit).partition("\n\n")[2] + "\n"
            )
        return onto

    def _after_merge(self, record: PullRequest, pull: Pull) -> PullRequest | None:
        """The record of a further pull request, if the merged one did not have all of the plan."""
        merged = self._remote.fetch_pull(pull.number) or pull.commit
        with self._pipeline._edit() as transaction:
            for task in (transaction.state.tasks.get(each.task) for each in record.feedback):
                if task and task.status not in FINISHED:
                    transaction.skip(task, "the pull request was merged first")
            is_finished = all(task.status in FINISHED for task in transaction.state.tasks.values())
        ours = self._tip(record)
        if is_finished and (self._is_within(ours, merged) or not self._has_news(ours, merged)):
            return None
        base = self._remote.fetch([record.base]).get(record.base)
        if base and not self._repository.contains(ours, base):
            # After a squash, a plain merge would take the merged work for new.
            fork = self._repository.git.ask("merge-base", ours, merged) or merged
            tree, conflicts = self._repository.replay(fork, ours, base)
            if not conflicts:
                self._move(record.branch, ours, self._repository.commit(tree, [ours, base], f"Merge {record.base}\n"))
        successor = new_record(record.branch, record.base)
        self._save(None, successor, f"The work that #{pull.number} did not have will get a pull request of its own.")
        return successor

    def _is_within(self, ours: str, merged: str) -> bool:
        """Whether each task that landed on the branch was merged, though someone may have rebased it first."""
        return self._repository.landings(ours).keys() <= self._repository.landings(merged).keys()

    def _add_merge(self, record: PullRequest, commit: str, conflicts: list[str], about: str) -> None:
        key = f"merge {commit}"
        if key in taken_keys(record) or _is_being_fixed(self._pipeline.state(), record, "conflict"):
            return
        if self._repository.contains(self._tip(record), commit):
            return
        text = (
            f"Commit {commit[:10]} is being merged into this branch, with conflicts in: {listed(conflicts, 50)}. "
            "Resolve each conflict, keeping what both sides meant, and make no other change. A file that one side "
            "deleted has no markers: keep it or delete it, and say which."
        )
        inside = f"{self._context.in_repository(self._context.root)[0]}/".removeprefix("./")
        files = [path.removeprefix(inside) for path in conflicts[:200]]
        request = Request("conflict", [key], plain(about, 300), f"Resolve {about}", text, files, commit)
        self._add_task(record, request, self._tip(record))

    def _add_task(self, record: PullRequest, request: Request, commit: str) -> None:
        with self._pipeline._edit() as transaction:
            names = (f"{_IDS[request.kind]}-{number}" for number in count(1))
            task = Task(
                id=next(name for name in names if name not in transaction.state.tasks),
                description=request.title,
                status="pending",
                origin="forge",
                added_by="CI" if request.kind == "checks" else None,
                priority=1,
                body=self._forge.location.redact(request.text),
                files=request.files,
                merges=request.merges,
            )
            transaction.add(task, _PHASE)
            if reason := self._past_limit(record, request):
                transaction.block(task, "question", reason)
            record.feedback.append(
                Feedback(kind=request.kind, keys=request.keys, about=request.about, task=task.id, commit=commit)
            )
            transaction.record_pull_request(None, record)

    def _has_news(self, commit: str, base: str | None) -> bool:
        return not (base and Branches(self._context).adds_nothing(commit, base))

    def _tip(self, record: PullRequest) -> str:
        return self._repository.resolve(f"refs/heads/{record.branch}")


def _is_being_fixed(state: State, record: PullRequest, kind: FeedbackKind) -> bool:
    tasks = (state.tasks.get(each.task) for each in record.feedback if each.kind == kind)
    return any(task and task.status not in FINISHED for task in tasks)
