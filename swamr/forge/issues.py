"""Fetching a forge's issues as the text of a plan, which `plan/dialects/issues.py` reads."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from swamr.errors import SwamrError, did_you_mean
from swamr.files import read_text, write_atomic
from swamr.forge.connect import connect
from swamr.forge.errors import ForgeError
from swamr.forge.interface import Forge, Issue, Named
from swamr.landing.project import Project
from swamr.pipeline.api import Pipeline
from swamr.pipeline.plan_file import plan_path
from swamr.plan import MAX_BYTES
from swamr.plan.dialects.issues import links_in

_MOST_OUTSIDE = 200


class Query(BaseModel):
    labels: list[str] = []
    milestone: str | None = None

    def __str__(self) -> str:
        labels = f"labelled {' and '.join(self.labels)} " * bool(self.labels)
        return (labels + f"in the milestone {self.milestone}" * bool(self.milestone)).strip()


class _Saved(BaseModel):
    query: Query


@contextmanager
def fetched(pipeline: Pipeline, query: Query, path: Path, *, keep: bool = True) -> Iterator[None]:
    """For the block, `path` has the issues as they are now. If the block fails, the file is put back as it was."""
    known = pipeline.state().tasks if pipeline.layout.state.exists() and _query_in(path) == query else {}
    text, old = _fetch(pipeline, query, known), path.read_bytes() if path.exists() else None
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(path, text.encode())
    is_kept = False
    try:
        yield
        is_kept = keep
    finally:
        if not is_kept and old is None:
            path.unlink()
        elif not is_kept and old is not None:
            write_atomic(path, old)


@contextmanager
def refreshed(pipeline: Pipeline, *, keep: bool) -> Iterator[None]:
    """Ask the forge again, if the plan came from there and not from gh."""
    path = plan_path(pipeline.layout, pipeline.state())
    with fetched(pipeline, query, path, keep=keep) if (query := _query_in(path)) else nullcontext():
        yield


def _query_in(path: Path) -> Query | None:
    with suppress(ValidationError):
        return _Saved.model_validate_json(read_text(path, MAX_BYTES)).query if path.exists() else None
    return None


def _fetch(pipeline: Pipeline, query: Query, known: Collection[str]) -> str:
    """The open issues that match, and the closed ones that are `known` to the plan already."""
    forge = connect(Project(pipeline))
    with forge.client.connection():
        wanted = {label.casefold() for label in query.labels}
        milestone = _milestone(forge, query.milestone)
        # An issue that is opened meanwhile pushes another onto a second page.
        listed = {issue.number: issue for issue in forge.issues(query.labels, milestone)}
        issues = [
            issue
            for issue in listed.values()
            # Gitea passes over a label or a milestone that it does not find, and so lists every issue.
            if wanted <= {label.name.casefold() for label in issue.labels}
            and milestone in (None, issue.milestone)
            and issue.pull_request is None
            and (issue.state == "open" or str(issue.number) in known)
        ]
        if not issues:
            raise SwamrError(f"{forge.location.repository} has no open issue {query}; check the spelling")
        blockers = {issue.number: forge.blockers(issue) for issue in issues}
        outside = _outside(forge, issues, blockers)
    entries = [
        _entry(issue, "title", "body")
        | {
            "labels": [{"name": label.name} for label in issue.labels],
            "blockedBy": [_entry(other) for other in blockers[issue.number]],
        }
        for issue in sorted(issues, key=lambda issue: issue.number)
    ]
    saved: dict[str, object] = {"name": f"Issues {query}", "query": query.model_dump(), "issues": entries}
    saved["blockers"] = [_entry(other) for other in outside]
    return json.dumps(saved, indent=2).replace(forge.location.token, "[token]") + "\n"


def _milestone(forge: Forge, name: str | None) -> Named | None:
    if name is None:
        return None
    milestones = forge.milestones()
    if found := next((each for each in milestones if each.name.casefold() == name.strip().casefold()), None):
        return found
    fix = did_you_mean(name, [each.name for each in milestones]) or "; give its title as the forge shows it"
    raise SwamrError(f"{forge.location.repository} has no milestone {name}{fix}")


def _outside(forge: Forge, issues: list[Issue], blockers: dict[int, list[Issue]]) -> list[Issue]:
    """The repository's other issues and pull requests that block these."""
    repository = forge.location.repository
    links = (link for issue in issues if issue.state == "open" for link in links_in(issue.body, repository))
    numbers = {int(link.number) for link in links if link.kind == "blocked_by" and not link.repository}
    numbers |= {other.number for others in blockers.values() for other in others}
    if len(numbers := numbers - {issue.number for issue in issues}) > _MOST_OUTSIDE:
        raise SwamrError(f"these issues are blocked by more than {_MOST_OUTSIDE} others, which is swamr's limit")
    found = []
    for number in sorted(numbers):
        try:
            # An issue that was moved to another repository answers with its number there.
            found.append(forge.issue(number).model_copy(update={"number": number}))
        except ForgeError as error:
            if error.status not in (404, 410):  # The reader warns of a number that it is told nothing about.
                raise
    return found


def _entry(issue: Issue, *fields: str) -> dict[str, Any]:
    return issue.model_dump(include={"number", "state", "state_reason", "html_url", *fields}, exclude_defaults=True)
