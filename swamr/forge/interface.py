"""All that swamr asks of a forge. What GitHub and Gitea do alike is done here. There is no way to merge."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal
from urllib.parse import quote

from pydantic import AliasChoices, AliasPath, BaseModel, Field, model_validator

from swamr.forge.client import Client
from swamr.forge.errors import ForgeError
from swamr.forge.location import Location

_RECENTLY_CLOSED = 50


def _at(*path: str, default: Any = "") -> Any:
    return Field(default, validation_alias=AliasPath(*path))


class Reply(BaseModel):
    """A forge's object, of which a null is as good as missing."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        return {key: value for key, value in fields.items() if value is not None} if type(fields) is dict else fields


class Pull(Reply):
    number: int
    node_id: str = ""
    html_url: str
    state: str
    title: str = ""
    body: str = ""
    draft: bool = False
    merged_at: str = ""
    merge_commit_sha: str = ""
    branch: str = _at("head", "ref")
    commit: str = _at("head", "sha")
    source: str = _at("head", "repo", "full_name")
    base_branch: str = _at("base", "ref")
    destination: str = _at("base", "repo", "full_name")

    @property
    def status(self) -> Literal["draft", "open", "merged", "closed"]:
        if self.state == "open":
            return "draft" if self.draft else "open"
        return "merged" if self.merged_at else "closed"


class Review(Reply):
    id: int
    author: str = _at("user", "login")
    state: str
    body: str = ""
    html_url: str = ""
    dismissed: bool = False
    official: bool = False

    @property
    def asks_for_work(self) -> bool:
        """An approval does not, and neither does a review that is unsent or was dismissed."""
        return not self.dismissed and self.state in ("CHANGES_REQUESTED", "COMMENTED", "REQUEST_CHANGES", "COMMENT")


class LineComment(Reply):
    author: str = _at("user", "login")
    path: str
    first_line: int = 0
    line: int = 0
    body: str = ""
    diff_hunk: str = ""


class Comment(Reply):
    body: str = ""


class Named(Reply):
    name: str = Field(validation_alias=AliasChoices("name", "login", "title"))
    number: int = Field(0, validation_alias=AliasChoices("number", "id"))


class Issue(Reply):
    number: int
    title: str
    body: str = ""
    state: str
    state_reason: str = ""
    html_url: str = ""
    labels: list[Named] = []
    milestone: Named | None = None
    pull_request: dict[str, Any] | None = None
    blocker_count: int = _at("issue_dependencies_summary", "total_blocked_by", default=0)


@dataclass(frozen=True)
class FailedCheck:
    name: str
    summary: str
    url: str
    job: int | None = None
    """The forge's own CI job, if that is known."""


class _Repository(Reply):
    default_branch: str


class _Status(Reply):
    context: str = ""
    state: str = Field(validation_alias=AliasChoices("state", "status"))
    description: str = ""
    target_url: str = ""


class _Permission(Reply):
    permission: str


class Forge(ABC):
    def __init__(self, location: Location) -> None:
        self.location, self.client = location, Client(location)

    def default_branch(self) -> str:
        return self.client.call(_Repository, "GET", "").default_branch

    def pull(self, number: int) -> Pull:
        return self.client.call(Pull, "GET", f"pulls/{number}")

    def find_pull(self, branch: str, mark: str) -> Pull | None:
        """The open pull request of one of the repository's own branches, or a closed one whose text has `mark`."""
        for pull in self._pulls(branch, "open"):
            if pull.branch == branch and pull.source == pull.destination:
                return pull
        closed = islice(self._pulls(branch, "closed"), _RECENTLY_CLOSED)
        return next((pull for pull in closed if mark in pull.body and pull.source == pull.destination), None)

    def edit_pull(self, pull: Pull, **fields: str) -> Pull:
        """Change its `body` or its `base`."""
        return self.client.call(Pull, "PATCH", f"pulls/{pull.number}", **fields)

    def failed_checks(self, commit: str) -> list[FailedCheck]:
        statuses = self.client.each(_Status, f"commits/{commit}/status", "statuses")
        failed = (status for status in statuses if status.state in ("failure", "error"))
        return [FailedCheck(status.context, status.description, status.target_url) for status in failed]

    def log_of(self, check: FailedCheck, commit: str) -> str:
        """The end of its log, if the forge keeps that. A link to another CI service is never followed."""
        return self.client.tail(f"actions/jobs/{check.job}/logs") if check.job else ""

    def reviews(self, pull: Pull) -> list[Review]:
        return list(self.client.each(Review, f"pulls/{pull.number}/reviews"))

    def can_write(self, review: Review) -> bool:
        """Whether its author has write access."""
        try:
            found = self.client.call(_Permission, "GET", f"collaborators/{quote(review.author, safe='')}/permission")
        except ForgeError as error:
            if error.status == 404:
                return False
            raise
        return found.permission in ("write", "admin", "owner")

    def comments(self, pull: Pull) -> list[Comment]:
        return list(self.client.each(Comment, f"issues/{pull.number}/comments"))

    def comment(self, pull: Pull, text: str) -> None:
        self.client.call(Comment, "POST", f"issues/{pull.number}/comments", body=text)

    def issue(self, number: int) -> Issue:
        return self.client.call(Issue, "GET", f"issues/{number}")

    def milestones(self) -> list[Named]:
        return list(self.client.each(Named, "milestones", state="all"))

    @abstractmethod
    def open_pull(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull: ...

    @abstractmethod
    def mark_ready(self, pull: Pull) -> None: ...

    @abstractmethod
    def line_comments(self, pull: Pull, review: Review) -> list[LineComment]: ...

    @abstractmethod
    def issues(self, labels: Sequence[str], milestone: Named | None) -> Iterator[Issue]:
        """At least the open and closed issues that have all of the labels, in the milestone."""

    @abstractmethod
    def blockers(self, issue: Issue) -> list[Issue]:
        """The issues that the forge itself records as blocking this one."""

    @abstractmethod
    def _pulls(self, branch: str, state: str) -> Iterator[Pull]:
        """At least the branch's pull requests, newest first."""
