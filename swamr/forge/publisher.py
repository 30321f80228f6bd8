"""What one pull request for the plan and one for each task have in common.

`sync` compares the state, the repository and the forge, and does what is missing. It keeps nothing that it needs from
one call to the next, so after a kill, an outage or a refusal it is simply called again. The order of its steps:

1. A pull request's branch and random mark are saved before the branch is pushed.
2. It is opened with the mark in its text, and then its number is saved. Without a number, it is first looked for.
3. Feedback is saved as taken in the same write that makes it work for an agent.
4. An answer is posted with a mark, and then saved as posted. Before posting, the comments are searched for the mark.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import suppress
from itertools import count

from swamr.config.commits import DEFAULT_PREFIX
from swamr.errors import SwamrError
from swamr.forge import texts
from swamr.forge.errors import ForgeError, UnavailableError
from swamr.forge.feedback import FeedbackReader, Request
from swamr.forge.interface import Forge, Pull
from swamr.forge.remote import Remote
from swamr.pipeline.api import Pipeline
from swamr.pipeline.state import Feedback, PullRequest, State, Task
from swamr.pipeline.transaction import Transaction
from swamr.runner.context import Context
from swamr.workspace.fast_forward import Move

_NEWS = {"draft": "is a draft", "open": "is open", "merged": "was merged", "closed": "was closed"}
_PLURALS = {"checks": "rounds of failed checks", "review": "reviews", "conflict": "conflicts"}


class Publisher(ABC):
    """`sync` runs in a thread, and changes the state as another process would."""

    def __init__(self, context: Context, forge: Forge, remote: Remote) -> None:
        self._context, self._forge, self._remote = context, forge, remote
        self._repository, self._settings = context.require_repository(), context.config.forge
        self._pipeline = Pipeline(context.layout, clock=context.pipeline.clock)
        self._pipeline.config = context.config
        self._feedback = FeedbackReader(forge, context.say)
        self.reason_to_stop: str | None = None

    @abstractmethod
    def prepare(self) -> str:
        """Make the local branch that tasks start from, and return it. This works while the forge is out of reach."""

    @abstractmethod
    def sync(self) -> None: ...

    @abstractmethod
    def is_open(self, state: State) -> bool:
        """Whether there is a pull request for `--stay` to wait for."""

    @abstractmethod
    def conclusion(self, state: State) -> tuple[list[str], bool]: ...

    def before_dispatch(self, transaction: Transaction) -> None:  # noqa: B027
        """In the loop's thread, under the lock."""

    @abstractmethod
    def blocked_reason(self, task: Task, *, can_sync: bool) -> str | None:
        """Why a ready task must wait. `can_sync` is false while the forge is out of reach."""

    def _choose_base(self, named: str | None) -> str:
        current, base = self._repository.current_branch(), named or self._settings.base
        wanted = base or current
        try:
            if wanted and self._remote.fetch([wanted]):
                return wanted
            if not base and self._remote.fetch([default := self._forge.default_branch()]):
                return default
        except ForgeError as error:
            if wanted and self._remote.last_seen(wanted):
                return wanted
            raise SwamrError(f"{error}\nswamr has never seen the branch to merge into, so it cannot begin") from error
        raise SwamrError(
            f"{self._remote.name} has no branch {wanted or ''} for a pull request to be merged into; "
            "push it, or name another as base under [forge]"
        )

    def _free_branch(self, *names: str, taken: Collection[str] = ()) -> str:
        """A name that no branch has here or, as far as can be seen, there."""
        prefix = self._context.config.commits.branch_prefix
        prefix = "swamr/" if prefix == DEFAULT_PREFIX else prefix
        stem = prefix + "-".join(re.sub(r"[\W_]+", "-", name.casefold())[:40].strip("-") or "plan" for name in names)
        used = {*taken, *self._repository.branches()}
        stem = stem.replace("/", "-") if prefix.partition("/")[0] in used else stem
        with suppress(ForgeError):  # The first `sync` reports it.
            used |= self._remote.branches(f"{stem}*").keys()
        return next(name for n in count(1) if (name := stem if n == 1 else f"{stem}-{n}") not in used)

    def _move(self, branch: str, old: str, new: str) -> None:
        """This fails if a task has landed since `old` was read."""
        move = Move(branch, old, new, f"the update of {branch} from {self._remote.name}")
        try:
            self._repository.fast_forward(self._repository.checkouts().get(branch), move)
        except SwamrError as error:
            if self._repository.tip(branch) != old:
                raise UnavailableError(f"{branch} moved as it was being updated", 0) from error
            raise

    def _save(self, task: Task | None, record: PullRequest, news: str | None = None) -> None:
        with self._pipeline._edit() as transaction:
            transaction.record_pull_request(task and transaction.state.task(task.id), record, news)

    def _look(self, record: PullRequest) -> Pull | None:
        if record.number:
            return self._forge.pull(record.number)
        return self._forge.find_pull(record.branch, record.mark) if self._remote.shared(record.branch) else None

    def _note(self, task: Task | None, record: PullRequest, pull: Pull, news: str | None = None) -> None:
        """Have the record, and the state, follow the forge."""
        seen = pull.status, pull.number, pull.html_url, pull.base_branch
        if seen != (record.status, record.number, record.url, record.base):
            if pull.status != record.status:
                news = f"Pull request #{pull.number} {news or _NEWS[pull.status]}: {pull.html_url}"
            record.status, record.number, record.url, record.base = seen
            self._save(task, record, news)

    def _open(self, task: Task | None, record: PullRequest, title: str, text: str, *, draft: bool) -> Pull:
        body = texts.body_with("", record, text)
        pull = self._forge.open_pull(record.branch, record.base, title, body, draft=draft)
        self._note(task, record, pull, "was opened" + " as a draft" * pull.draft)
        return pull

    def _describe(self, record: PullRequest, pull: Pull, text: str) -> None:
        old = pull.body.replace("\r\n", "\n")
        if (body := texts.body_with(old, record, text)) != old:
            self._forge.edit_pull(pull, body=body)

    def _mark_ready(self, task: Task | None, record: PullRequest, pull: Pull) -> None:
        """Only once: if a person makes it a draft again, it stays one."""
        if record.held_as_draft:
            if pull.draft:
                self._forge.mark_ready(pull)
            record.held_as_draft, record.status = False, "open"
            self._save(task, record, f"Pull request #{pull.number} is ready for review: {pull.html_url}" * pull.draft)

    def _past_limit(self, record: PullRequest, request: Request) -> str | None:
        """Why a person must allow this work, if one must."""
        done = sum(feedback.kind == request.kind for feedback in record.feedback)
        if done < self._settings.max_rounds:
            return None
        return f"the pull request has had {done} {_PLURALS[request.kind]}, which is [forge] max_rounds"

    def _answer(self, owner: Task | None, record: PullRequest, pull: Pull, feedback: Feedback, text: str) -> None:
        mark = texts.answer_mark(record, feedback)
        if not any(comment.body.startswith(mark) for comment in self._forge.comments(pull)):
            self._forge.comment(pull, self._forge.location.redact(text))
        feedback.answered = True
        self._save(owner, record, f"Answered on pull request #{pull.number} for {feedback.task}.")


def new_record(branch: str, base: str) -> PullRequest:
    return PullRequest(branch=branch, base=base, mark=os.urandom(6).hex())
