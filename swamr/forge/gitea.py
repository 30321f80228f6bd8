"""Gitea, and its fork Forgejo."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from swamr.forge.errors import ForgeError
from swamr.forge.interface import FailedCheck, Forge, Issue, LineComment, Named, Pull, Reply, Review

# A draft is a pull request whose title begins so.
_DRAFT = re.compile(r"(?i)^\s*(?:WIP:|\[WIP\])\s*")


class _Comment(LineComment):
    position: int = 0
    original_position: int = 0


class _Job(Reply):
    id: int
    name: str = ""
    head_sha: str = ""


class Gitea(Forge):
    def open_pull(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        return self.client.call(Pull, "POST", "pulls", head=branch, base=base, title="WIP: " * draft + title, body=body)

    def mark_ready(self, pull: Pull) -> None:
        self.edit_pull(pull, title=_DRAFT.sub("", pull.title))

    def log_of(self, check: FailedCheck, commit: str) -> str:
        """A job of Gitea Actions reports as `WORKFLOW / JOB (EVENT)`, and its link does not have the job's id."""
        page = rf"/{re.escape(self.location.repository)}/actions/runs/\d+/jobs/\d+$"
        if not (found := re.search(page, check.url, re.IGNORECASE)):
            return ""
        try:
            jobs = self.client.each(_Job, "actions/jobs", "jobs", status="failure")
            same = [job.id for job in jobs if job.head_sha == commit and f"/ {job.name} (" in check.name]
        except ForgeError as error:
            if error.status not in (403, 404):
                raise
            # The list is for the owner, and new in Gitea 1.25. A public repository's logs are also on its pages.
            return self.client.tail(f"{self.location.url}{found[0]}/logs")
        return super().log_of(replace(check, job=max(same, default=None)), commit)

    def line_comments(self, pull: Pull, review: Review) -> list[LineComment]:
        comments = list(self.client.each(_Comment, f"pulls/{pull.number}/reviews/{review.id}/comments"))
        for comment in comments:
            comment.line = comment.position or comment.original_position
        return [*comments]

    def can_write(self, review: Review) -> bool:
        """Only a repository's admins may ask about others. For other tokens, two weaker signs are left."""
        try:
            return super().can_write(review)
        except ForgeError as error:
            if error.status != 403:
                raise
        # An organisation's assignees include teams that may only read. A person's repository has no teams.
        return review.official or (not self._has_teams() and review.author in self._assignees())

    def _has_teams(self) -> bool:
        try:
            list(self.client.each(Named, "teams"))
        except ForgeError as error:
            if error.status not in (403, 404, 405):
                raise
            return error.status != 405
        return True

    def _assignees(self) -> set[str]:
        return {user.name for user in self.client.each(Named, "assignees")}

    def issues(self, labels: Sequence[str], milestone: Named | None) -> Iterator[Issue]:
        query = {"labels": ",".join(labels)} if labels else {}
        query |= {"milestones": milestone.name} if milestone and "," not in milestone.name else {}  # It is a list.
        return self.client.each(Issue, "issues", state="all", type="issues", **query)

    def blockers(self, issue: Issue) -> list[Issue]:
        try:
            return list(self.client.each(Issue, f"issues/{issue.number}/dependencies"))
        except ForgeError as error:
            if error.status == 404:  # The repository has dependencies turned off.
                return []
            raise

    def _pulls(self, branch: str, state: str) -> Iterator[Pull]:
        return self.client.each(Pull, "pulls", state=state, sort="recentupdate")
