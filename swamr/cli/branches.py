"""`swamr diff`, `land` and `clean`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from swamr.cli.common import Dir, Holder, TaskId, say, show
from swamr.cli.run import Onto, perform
from swamr.errors import ConflictError
from swamr.pipeline.api import Pipeline
from swamr.pipeline.picking import waits_for
from swamr.pipeline.state import NEEDS_PERSON, Task

if TYPE_CHECKING:
    from swamr.runner.context import Options


def diff(
    task_id: TaskId,
    name_only: Annotated[bool, typer.Option("--name-only", help="List the files.")] = False,
    folder: Dir = None,
) -> None:
    """Print what a task has changed: on its branch, or in the commit that landed it."""
    from swamr.landing.branches import Branches
    from swamr.landing.project import Project

    project = Project(Pipeline(folder))
    task = project.pipeline.show(task_id)
    base, head = Branches(project).diff_range(task)
    repository = project.require_repository()
    text = "".join(f"{name}\n" for name in repository.changed(base, head)) if name_only else repository.diff(base, head)
    if not text:
        say(f"{task_id} has changed nothing.")
    elif sys.stdout.isatty():
        show(text.removesuffix("\n"))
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


def _run_or_wait(pipeline: Pipeline, options: "Options", task: Task) -> str:
    """Let the live run land the submitted commit. If there is none, or it ends first, run and return the summary."""
    from swamr.runner.lock import is_running

    while True:
        try:
            return perform(pipeline, options)[0].summary
        except ConflictError:
            say(f"Waiting for the run that is under way to check and land {task.id}.")
        import watchfiles

        for _ in watchfiles.watch(pipeline.layout.dir, recursive=False, rust_timeout=500, yield_on_timeout=True):
            task = pipeline.show(task.id)
            if task.status in NEEDS_PERSON or not (task.offered or task.status == "integrating"):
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
