"""One pull request for each task.

The target is a local copy of the base, which only the forge moves. A task that passes waits as if for approval, so
`review_depth` decides what is built on it, and the merge of its pull request completes it.

A pull request's branch only ever grows. `Remote.shared` is the task's work as last pushed, and whatever the branch
adds to that is people's. That is kept in every push, and is put on the task's own branch before an agent goes on.
"""

from swamr.errors import SwamrError, listed
from swamr.forge import texts
from swamr.forge.errors import ForgeError, TokenError, UnavailableError
from swamr.forge.feedback import Request, taken_keys
from swamr.forge.interface import Forge, Pull
from swamr.forge.publisher import Publisher, new_record
from swamr.forge.remote import Remote
from swamr.landing.verdicts import candidate_of
from swamr.pipeline.picking import headline
from swamr.pipeline.stacks import withdrawn_bases
from swamr.pipeline.state import FINISHED, Feedback, PullRequest, State, Task
from swamr.pipeline.transaction import Transaction
from swamr.report.markdown import plain
from swamr.runner.context import Context
from swamr.wording import counted
from swamr.workspace.messages import conflicts_in, work_message

_CLOSED = "its pull request was closed; reopen that, or answer to have another opened"


class PerTask(Publisher):
    def __init__(self, context: Context, forge: Forge, remote: Remote) -> None:
        integration = context.config.integration.model_copy(update={"require_approval": True})
        run = context.config.run.model_copy(update={"commit_state": False})
        context.config = context.pipeline.config = context.config.model_copy(
            update={"integration": integration, "run": run}
        )
        super().__init__(context, forge, remote)
        self._base = self._target = ""
        self._up_to_date: set[tuple[str, str]] = set()
        """The tasks, each with its last attempt, whose own branch has what people pushed."""

    def prepare(self) -> str:
        if (whole := self._pipeline.state().pull_request) and whole.status in ("draft", "open"):
            raise SwamrError(f'the whole plan has a pull request: {whole}; merge or close it, or set per = "plan"')
        begun = (task.target for task in self._pipeline.state().tasks.values() if _has_open_record(task))
        earlier = next((target.removeprefix("swamr/") for target in begun if target), None)
        self._base = self._choose_base(self._context.options.onto or earlier)
        self._target, tip = f"swamr/{self._base}", self._remote.last_seen(self._base) or ""
        if not self._repository.tip(self._target):
            self._repository.create_branch(self._target, tip)
        where = f"{self._remote.name}/{self._base}"
        self._context.say(f"Each task starts from {where}, and gets a pull request into it.")
        if (own := self._repository.tip(self._base)) and not self._repository.contains(tip, own):
            extra = counted(int(self._repository.git("rev-list", "--count", own, f"^{tip}")), "commit")
            self._context.say(f"warning: agents will not see {extra} of yours that {where} lacks.")
        return self._target

    def before_dispatch(self, transaction: Transaction) -> None:
        for task in transaction.state.tasks.values():
            if task.status == "integrating" and task.output_files and not task.parent:  # From a run without --pr.
                transaction.block(task, "approval", "approval before it lands")
            if task.blocked_on != "approval":
                continue
            if task.target != self._target and task.base:
                transaction.record_base(task, task.base, self._target)
            if not (record := task.pull_request) or (
                record.status == "merged" and record.attempt != task.last_attempt_id
            ):
                transaction.record_pull_request(task, new_record("", self._base))

    def blocked_reason(self, task: Task, *, can_sync: bool) -> str | None:
        return "waits for a look at its pull request" if can_sync and self._needs_sync(task) else None

    def _needs_sync(self, task: Task) -> bool:
        return _has_open_record(task) and (task.id, task.last_attempt_id) not in self._up_to_date

    def is_open(self, state: State) -> bool:
        return False  # Each open one has an unfinished task, and the loop waits for those.

    def conclusion(self, state: State) -> tuple[list[str], bool]:
        lines = [
            f"{task.id} is {task.status} here, but its pull request is still open: {task.pull_request.url}"
            for task in state.tasks.values()
            if task.status in FINISHED and task.pull_request and task.pull_request.status in ("draft", "open")
        ]
        merged = sum(bool(task.commit and task.pull_request) for task in state.tasks.values())
        pulled = f"{counted(merged, 'pull request')} merged; `git pull` brings that work to {self._base}."
        return lines + [pulled] * bool(merged), True

    def sync(self) -> None:
        tasks = self._pipeline.state().tasks.values()
        records = {
            task.id: task.pull_request.model_copy(deep=True)
            for task in sorted(tasks, key=lambda task: len(task.stacked_on))
            if task.pull_request and task.status not in FINISHED
        }
        # The forge is asked before git, so the base that is fetched has every merge that was seen.
        pulls = {task_id: self._look(record) for task_id, record in records.items() if record.branch}
        tips = self._remote.fetch([self._base, *(record.branch for record in records.values() if record.branch)])
        if self._base not in tips:
            raise SwamrError(f"{self._remote.name} no longer has the branch {self._base}; restore it there")
        if (old := self._repository.resolve(f"refs/heads/{self._target}")) != tips[self._base]:
            self._move(self._target, old, tips[self._base])
        refusals = []
        for task_id, record in records.items():
            try:
                self._sync_task(task_id, record, pulls.get(task_id), tips)
            except (UnavailableError, TokenError):
                raise
            except ForgeError as error:
                refusals.append(f"{task_id}: {error}")
        if refusals:
            raise ForgeError("\n".join(refusals))

    def _sync_task(self, task_id: str, record: PullRequest, pull: Pull | None, tips: dict[str, str]) -> None:
        task = self._pipeline.state().task(task_id)
        if pull and pull.status in ("merged", "closed"):
            record, pull = self._ended(task, record, pull, tips), None
        elif pull:
            self._note(task, record, pull)
            if task.blocked_reason == _CLOSED and task.head:
                self._await_approval(task)
        state = self._pipeline.state()
        task = state.task(task_id)
        if task.blocked_on == "approval" and record.status not in ("merged", "closed"):
            self._follow(state, task, record, pull, tips)
        task = self._pipeline.state().task(task_id)
        if task.status in ("pending", "failed") and self._needs_sync(task):
            self._give_agent_peoples_commits(task, record, tips)
            self._up_to_date.add((task.id, task.last_attempt_id))

    def _ended(self, task: Task, record: PullRequest, pull: Pull, tips: dict[str, str]) -> PullRequest:
        """Act on a merge or a closing, and return the record to go on with."""
        if record.status == "merged" and pull.base_branch == self._base:
            return record  # The task has been reopened since.
        if pull.status == "merged" and pull.base_branch == self._base:
            with self._pipeline._edit() as transaction:
                now = transaction.state.task(task.id)
                record.status, record.number, record.url = "merged", pull.number, pull.html_url
                transaction.record_pull_request(now, record)
                if now.status != "completed":
                    commit = pull.merge_commit_sha or tips[self._base]
                    transaction.merged(now, commit, f"pull request #{pull.number} was merged as {commit[:8]}")
            return record
        if pull.status == "merged":
            news = (
                f"Pull request #{pull.number} was merged into {pull.base_branch}, and {self._base} may still lack it."
            )
            self._save(task, record := new_record("", self._base), news)
        elif record.status != "closed":
            with self._pipeline._edit() as transaction:
                now = transaction.state.task(task.id)
                record.status, record.number, record.url = "closed", pull.number, pull.html_url
                transaction.record_pull_request(now, record)
                if now.status not in FINISHED:
                    transaction.block(now, "question", _CLOSED)
        elif task.blocked_on == "approval":
            self._save(task, record := new_record(record.branch, self._base))
        return record

    def _await_approval(self, task: Task) -> None:
        with self._pipeline._edit() as transaction:
            if (now := transaction.state.task(task.id)).blocked_reason == _CLOSED:
                transaction.block(now, "approval", "approval before it lands")

    def _follow(self, state: State, task: Task, record: PullRequest, pull: Pull | None, tips: dict[str, str]) -> None:
        """Push the task's work, open or update its pull request, and act on what that says."""
        if not (base := self._base_of(state, task)) or base not in tips:
            return
        if not record.branch:
            taken = [other.pull_request.branch for other in state.tasks.values() if other.pull_request]
            record.branch = self._free_branch(state.project.name, task.id, taken=taken)
            self._save(task, record)
        is_current = record.attempt == task.last_attempt_id and record.branch in tips and record.base == base
        if not is_current and not self._push(state, task, record, base, tips):
            return
        if pull and pull.base_branch != base:
            pull = self._forge.edit_pull(pull, base=base)
        if not is_current:
            record.attempt, record.base = task.last_attempt_id, base
            record.held_as_draft |= not pull and base != self._base
            self._save(task, record)
        text, pushed = texts.of_task(state, task), tips[record.branch]
        if not pull:
            title = headline(self._message(state, task))
            pull = self._open(task, record, title, text, draft=record.held_as_draft)
        self._describe(record, pull, text)
        if base == self._base:
            self._mark_ready(task, record, pull)
        for feedback in record.feedback:
            if not feedback.answered and feedback.attempt != record.attempt:
                commit = pushed if pushed != feedback.commit else None
                self._answer(task, record, pull, feedback, texts.answer(record, feedback, task, commit))
        requests = self._feedback.reviews(record, pull)
        requests += [] if task.deferred_checks else self._feedback.failed_checks(record, pushed)
        if base == self._base and (conflicts := self._repository.merge(tips[base], pushed)[1]):
            requests += self._conflict(record, f"{pushed} {tips[base]}", base, conflicts)
        self._send_back(task, record, requests, pushed)

    def _base_of(self, state: State, task: Task) -> str | None:
        """The branch that its pull request goes into. There is none while it rests on work that no one branch has."""
        bases = [state.tasks[base] for base in task.stacked_on if base in state.tasks]
        bases = [base for base in bases if base.status not in FINISHED and base.output_files]
        if withdrawn_bases(state, task):
            return None
        if not bases:
            return self._base
        top = max(bases, key=lambda base: len(base.stacked_on))
        is_line = {base.id for base in bases} <= {top.id, *top.stacked_on}
        record = top.pull_request
        return record.branch if is_line and record and record.number and record.attempt == top.last_attempt_id else None

    def _push(self, state: State, task: Task, record: PullRequest, base: str, tips: dict[str, str]) -> bool:
        """Bring the branch up to the task's work on `base`. Return whether there is then a pull request to have."""
        repository, branch, tip, theirs = self._repository, record.branch, tips[base], tips.get(record.branch)
        assert task.base and task.head
        own, conflicts = repository.replay(task.base, task.head, tip)
        if not conflicts and not record.number and own == self._tree(tip):
            self._complete_if_merged(task, base, tip)
            return False
        tree, other = own, base
        if theirs and not conflicts and (ours := self._ours(branch, theirs, tip)):
            (tree, conflicts), other = self._apply(ours, theirs, own), "what people pushed to it"
        if conflicts:
            self._send_back(task, record, self._conflict(record, task.last_attempt_id, other, conflicts), theirs or tip)
            return False
        message = self._message(state, task)
        commit = (
            self._grow(theirs, tip, tree, base, message) if theirs else self._repository.commit(tree, [tip], message)
        )
        shared = commit if tree == own else repository.commit_tree(own, [tip], message)
        if not theirs:
            self._remote.record_shared(branch, shared)
        if commit != theirs:
            self._remote.push(commit, branch)
            self._context.say(f"Pushed {branch} ({commit[:8]}).")
        self._remote.record_shared(branch, shared)
        tips[branch] = commit
        return True

    def _grow(self, top: str, base_tip: str, tree: str, base: str, message: str) -> str:
        """Commits on `top` that end in `tree`. A clean merge of the base is apart, so that the revision can be read."""
        if not self._repository.contains(top, base_tip):
            merged, conflicts = self._repository.merge(top, base_tip)
            if conflicts:
                return self._repository.commit(tree, [top, base_tip], message)
            top = self._repository.commit(merged, [top, base_tip], f"Merge {base}\n")
        return top if tree == self._tree(top) else self._repository.commit(tree, [top], message)

    def _complete_if_merged(self, task: Task, base: str, tip: str) -> None:
        if base == self._base:
            with self._pipeline._edit() as transaction:
                if (now := transaction.state.task(task.id)) == task:
                    transaction.merged(now, tip, f"{base} has its work")

    def _ours(self, branch: str, theirs: str, base_tip: str) -> str | None:
        """What the branch would be without people's changes. A merge of the base, by the forge's button, is none."""
        if not (shared := self._remote.shared(branch)):  # It was pushed from another clone.
            return self._repository.git.ask("merge-base", theirs, base_tip)
        fork = self._repository.git.ask("merge-base", theirs, base_tip)
        if not fork or self._repository.contains(shared, fork):
            return shared
        tree, conflicts = self._repository.merge(shared, fork)
        return shared if conflicts else self._repository.commit_tree(tree, [shared], "The base, merged\n")

    def _apply(self, before: str, after: str, onto: str) -> tuple[str, list[str]]:
        """The difference between two commits, which need not be related, applied to a third commit or a tree."""
        change = self._repository.commit_tree(self._tree(after), [before], "What people pushed\n")
        return self._repository.replay(before, change, onto)

    def _give_agent_peoples_commits(self, task: Task, record: PullRequest, tips: dict[str, str]) -> None:
        repository, theirs = self._repository, tips.get(record.branch)
        if not (theirs and task.branch and (head := repository.tip(task.branch))):
            return
        ours = self._ours(record.branch, theirs, tips.get(record.base, tips[self._base]))
        if not ours or self._tree(ours) == self._tree(theirs):
            return
        tree, conflicts = self._apply(ours, theirs, head)
        conflicts = sorted({*conflicts, *conflicts_in(repository.git("cat-file", "commit", head))})
        commit = repository.commit_tree(tree, [head], work_message("Take in what people pushed", conflicts))
        both = f"update refs/heads/{task.branch} {commit} {head}\n"
        both += f"update {self._remote.shared_ref(record.branch)} {theirs}\n"
        repository.git("update-ref", "-m", "swamr: from the pull request", "--stdin", stdin=both)

    def _conflict(self, record: PullRequest, key: str, other: str, files: list[str]) -> list[Request]:
        text = f"Its pull request conflicts with {other}, in: {listed(files, 50)}"
        request = Request("conflict", [f"conflict {key}"], f"the conflict with {plain(other)}", "", text)
        return [] if request.keys[0] in taken_keys(record) else [request]

    def _send_back(self, task: Task, record: PullRequest, requests: list[Request], commit: str) -> None:
        if not requests:
            return
        redact = self._forge.location.redact
        review = "\n\n".join(redact(request.text) for request in requests if request.kind == "review")
        failure = "\n\n".join(redact(request.text) for request in requests if request.kind != "review")
        limit = next(filter(None, (self._past_limit(record, request) for request in requests)), None)
        with self._pipeline._edit() as transaction:
            now = transaction.state.task(task.id)
            if now.blocked_on != "approval" or now.last_attempt_id != task.last_attempt_id:
                return
            record.feedback += [
                Feedback(
                    kind=each.kind,
                    keys=each.keys,
                    about=each.about,
                    task=task.id,
                    commit=commit,
                    attempt=now.last_attempt_id,
                )
                for each in requests
            ]
            transaction.record_pull_request(now, record)
            transaction.revise(now, review or None, failure or None)
            if limit:
                transaction.block(now, "question", limit)

    def _message(self, state: State, task: Task) -> str:
        return candidate_of(state, task).squash_message(self._repository.commits.subject)

    def _tree(self, commit: str) -> str:
        return self._repository.git("rev-parse", f"{commit}^{{tree}}")


def _has_open_record(task: Task) -> bool:
    return bool(task.pull_request and task.pull_request.status != "merged" and task.status not in FINISHED)
