"""GitHub, and GitHub Enterprise."""

from collections.abc import Iterator, Sequence

from pydantic import AliasPath, Field

from swamr.forge.errors import ForgeError
from swamr.forge.interface import FailedCheck, Forge, Issue, LineComment, Named, Pull, Reply, Review

# The REST API cannot take a pull request out of draft.
_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { isDraft } } }"


class _Output(Reply):
    title: str = ""
    summary: str = ""
    text: str = ""


class _CheckRun(Reply):
    id: int
    name: str
    conclusion: str = ""
    html_url: str = ""
    output: _Output = _Output()
    app_slug: str = Field("", validation_alias=AliasPath("app", "slug"))


class _Comment(LineComment):
    pull_request_review_id: int = 0
    start_line: int = 0
    original_line: int = 0
    original_start_line: int = 0


class GitHub(Forge):
    def open_pull(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        try:
            return self.client.call(Pull, "POST", "pulls", head=branch, base=base, title=title, body=body, draft=draft)
        except ForgeError as error:
            if draft and error.status == 422 and "draft" in str(error).lower():  # Some plans have no drafts.
                return self.open_pull(branch, base, title, body, draft=False)
            raise

    def mark_ready(self, pull: Pull) -> None:
        self.client.graphql(_READY, id=pull.node_id)

    def failed_checks(self, commit: str) -> list[FailedCheck]:
        return super().failed_checks(commit) + [
            FailedCheck(
                run.name,
                "\n".join(filter(None, [run.output.title, run.output.summary, run.output.text])),
                run.html_url,
                run.id if run.app_slug == "github-actions" else None,
            )
            for run in self.client.each(_CheckRun, f"commits/{commit}/check-runs", "check_runs")
            if run.conclusion in ("failure", "timed_out")
        ]

    def line_comments(self, pull: Pull, review: Review) -> list[LineComment]:
        """A review's own list has positions in the diff and no lines, so this takes the pull request's."""
        comments = self.client.each(_Comment, f"pulls/{pull.number}/comments")
        own = [comment for comment in comments if comment.pull_request_review_id == review.id]
        for comment in own:
            comment.first_line = comment.start_line if comment.line else comment.original_start_line
            comment.line = comment.line or comment.original_line
        return [*own]

    def issues(self, labels: Sequence[str], milestone: Named | None) -> Iterator[Issue]:
        query = {"labels": ",".join(labels)} if labels else {}
        query |= {"milestone": str(milestone.number)} if milestone else {}
        return self.client.each(Issue, "issues", state="all", **query)

    def blockers(self, issue: Issue) -> list[Issue]:
        path = f"issues/{issue.number}/dependencies/blocked_by"
        return list(self.client.each(Issue, path)) if issue.blocker_count else []

    def _pulls(self, branch: str, state: str) -> Iterator[Pull]:
        owner = self.location.repository.partition("/")[0]
        return self.client.each(Pull, "pulls", state=state, head=f"{owner}:{branch}")
