"""`swamr diff`, `land`, `revert` and `clean`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from swamr.cli.common import (
    Dir,
    Holder,
    Json,
    Reason,
    ReasonOption,
    TaskId,
    one_reason,
    printable,
    say,
    show,
    show_json,
    up_to_date,
)
from swamr.cli.run import Onto, perform
from swamr.errors import ConflictError, SwamrError, listed
from swamr.pipeline.api import Pipeline
from swamr.pipeline.picking import headline, waits_for
from swamr.pipeline.state import NEEDS_PERSON, UNDER_WAY, Task

if TYPE_CHECKING:
    from swamr.runner.context import Options


def diff(
    task_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A task's id. By default, all that the plan has landed.")
    ] = None,
    name_only: Annotated[bool, typer.Option("--name-only", help="List the files.")] = False,
    since_review: Annotated[
        bool, typer.Option("--since-review", help="Only what has changed since a person sent the task back.")
    ] = False,
    folder: Dir = None,
) -> None:
    """Print what a task has changed, on its branch or as it landed; or, with no id, each commit that has landed."""
    from swamr.landing.changes import asked_since_review, landed_commits, revision_range, work_range
    from swamr.landing.project import Project
    from swamr.workspace.messages import one_line

    project = Project(Pipeline(folder))
    if task_id is None:
        if since_review:
            raise SwamrError("--since-review is about one task; give its id")
        repository = project.require_repository()
        commits = landed_commits(repository, project.pipeline.state())
        for commit in [commit for commit in commits if not repository.has_commit(f"{commit}^")]:
            say(f"warning: this clone lacks the history of {commits.pop(commit).id}; `git fetch --unshallow` gets it")
        ranges = {
            f"# {one_line(task.id)}: {headline(one_line(task.description))} ({commit[:10]})\n": (f"{commit}^", commit)
            for commit, task in commits.items()
        }
        nothing = "The plan has landed nothing yet."
    else:
        task = project.pipeline.show(task_id)
        ranges = {"": (revision_range if since_review else work_range)(project, task)}
        nothing = f"{task_id} has changed nothing{' since its review' * since_review}."
        if since_review:
            for words in asked_since_review(task):
                say(f"Asked for: {words}")
        elif task.reviewed:
            say(f"It was revised; `swamr diff {task.id} --since-review` prints only what is new.")
    repository = project.require_repository()
    if name_only:
        names = dict.fromkeys(name for each in ranges.values() for name in repository.changed_between(*each))
        text = "".join(f"{name}\n" for name in names)
    else:
        text = "".join(heading + repository.diff_between(*each) for heading, each in ranges.items())
    if not text:
        say(nothing)
    elif sys.stdout.isatty():
        print(printable(text.removesuffix("\n")))
    else:
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))  # With its line ends, for `git apply`.


def land(
    task_id: TaskId,
    branch: Annotated[
        str | None, typer.Option("--branch", metavar="BRANCH", help="The branch or commit. By default, the task's own.")
    ] = None,
    onto: Onto = None,
    holder: Holder = None,
    folder: Dir = None,
) -> None:
    """Land your own branch as a task's work, through its QA and the merge queue. The branch is not changed."""
    from swamr.landing.project import Project
    from swamr.landing.submit import submit_commit
    from swamr.runner.context import Options

    pipeline = Pipeline(folder)
    options = Options(only=[task_id], onto=onto, agents=False, wait=False)
    task = submit_commit(Project(pipeline), task_id, branch, holder, onto)
    summary = "" if task.status == "completed" else _run_or_wait(pipeline, options, task)
    task = pipeline.show(task_id)
    if task.status == "completed":
        show(f"{task.id} has landed on {task.target} as {(task.commit or '')[:8]}.")
        return
    if task.qa_feedback and not task.offered:
        show(f"{task.id} has not landed. {task.qa_feedback}")
    else:
        show(summary or f"{task.id} {waits_for(pipeline.state(), task, pipeline.clock()) or f'is {task.status}'}")
    raise typer.Exit(1)


def revert(
    task_id: TaskId,
    reason: Reason = None,
    reason_option: ReasonOption = None,
    as_json: Json = False,
    folder: Dir = None,
) -> None:
    """Take a landed task out with a new commit, through the merge queue, and reopen it.

    If later work conflicts with that, or the integration tests then fail, nothing changes.
    """
    from swamr.landing.project import Project
    from swamr.landing.reverts import affected, request_revert
    from swamr.runner.context import Options

    pipeline = up_to_date(folder)
    asked = request_revert(Project(pipeline), task_id, one_reason(reason, reason_option))
    _run_or_wait(pipeline, Options.for_revert(asked), asked)
    state = pipeline.state()
    task, dependents = state.task(task_id), affected(state, asked)
    commit = _reverting_commit(pipeline, asked)
    if as_json:
        ids = [each.id for each in dependents]
        show_json({"task": task.model_dump(mode="json"), "reverted_by": commit, "dependents": ids})
    elif commit:
        show(f"{task.id} was reverted on {asked.target} by {commit[:8]}, and is to be done again.")
        groups = {
            "Built on it, and still landed": [each.id for each in dependents if each.status == "completed"],
            "Begun on it, and held until it is done again": [
                each.id for each in dependents if each.status in UNDER_WAY
            ],
            "Waiting for it": [each.id for each in dependents if each.status not in ("completed", *UNDER_WAY)],
        }
        for label, ids in groups.items():
            if ids:
                show(f"{label}: {listed(ids, 20)}")
    else:
        refused = task.revert and task.revert.refused
        show(f"{task.id} was not reverted. {refused or 'The run ended first; the next one does it.'}")
    if not commit:
        raise typer.Exit(1)


def _reverting_commit(pipeline: Pipeline, asked: Task) -> str | None:
    """From git, since a live run may have done the task again already."""
    from swamr.landing.project import Project

    assert asked.revert
    return Project(pipeline).require_repository().landed(asked.target or "", [asked.revert.id]).get(asked.revert.id)


def _run_or_wait(pipeline: Pipeline, options: "Options", task: Task) -> str:
    """Let the live run land the task's commit. If there is none, or it ends first, run and return the summary."""
    from swamr.runner.lock import is_running

    while True:
        try:
            return perform(pipeline, options)[0].summary
        except ConflictError:
            what = "revert" if task.is_being_reverted else "check and land"
            say(f"Waiting for the run that is under way to {what} {task.id}.")
        import watchfiles

        for _ in watchfiles.watch(pipeline.layout.dir, recursive=False, rust_timeout=500, yield_on_timeout=True):
            task = pipeline.show(task.id)
            is_queued = task.offered or task.status == "integrating" or task.is_being_reverted
            if task.status in NEEDS_PERSON or not is_queued:
                return ""
            if not is_running(pipeline.layout):
                break


def clean(
    force: Annotated[bool, typer.Option("--force", help="Remove unlanded branches, and all logs, too.")] = False,
    folder: Dir = None,
) -> None:
    """Remove the workspaces, and the branches and logs of tasks that have landed."""
    from swamr.landing.project import Project
    from swamr.runner import cleanup

    show("\n".join(cleanup.clean(Project(Pipeline(folder)), say, force=force)) or "Nothing to clean.")
