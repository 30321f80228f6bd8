"""The commands that only read: status, show and log."""

import sys
import textwrap
from collections import Counter, deque
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from swamr.cli.common import Dir, Json, TaskId, printable, say, show, show_json, up_to_date
from swamr.errors import listed
from swamr.graph import MOST_DIRECT
from swamr.layout import Layout
from swamr.pipeline.activities import spans
from swamr.pipeline.api import Pipeline
from swamr.pipeline.derived import attempts_per_completion
from swamr.pipeline.picking import eligible, headline, on_top_of, waits_for, why_stalled
from swamr.pipeline.plans import own_events
from swamr.pipeline.state import FINISHED, NEEDS_PERSON, UNDER_WAY, Answer, State, Task
from swamr.report.summary import link_to
from swamr.wording import dollars, duration, usage

if TYPE_CHECKING:
    from swamr.runner.alerts import Alert

_MOST = 8
_BAR = 20
_MOST_ARCHIVED = 3


def status(
    run_id: Annotated[str | None, typer.Argument(help="Show a past run; `swamr history` lists them.")] = None,
    as_json: Json = False,
    require_complete: Annotated[
        bool, typer.Option("--require-complete", help="Exit 1 unless every task is completed or skipped.")
    ] = False,
    folder: Dir = None,
) -> None:
    """Show progress by phase, what is under way, what is next, and what waits on what."""
    from swamr.inbox.folders import folder_counts
    from swamr.runner.alerts import alerts
    from swamr.runner.lock import is_running

    pipeline = up_to_date(folder)
    if run_id:
        from swamr.cli.routing import show_run

        show_run(pipeline, run_id, as_json)
        return
    plans = _plans(pipeline.layout)
    if plans and not (pipeline.layout.name or pipeline._exists() or require_complete):
        show_json({"plans": plans}) if as_json else show("\n".join(_plan_lines(plans)))
        return
    state, now = pipeline.state(), pipeline.clock()
    for warning in pipeline.warnings():
        say(f"warning: {warning}")
    folders, running = folder_counts(pipeline), is_running(pipeline.layout)
    found = alerts(pipeline.layout, state, now, running)
    if as_json:
        run = {"running": running, "alerts": [alert.as_json() for alert in found]}
        others = {key: value for key, value in (("folders", folders), ("plans", plans)) if value}
        show_json(overview(state, now) | run | others)
    else:
        show("\n".join(_status_lines(state, now, running, found)))
        if folders:
            show("Drop folder: " + ", ".join(f"{name} {count}" for name, count in folders.items()))
        if plans:
            show("\n".join(["", *_plan_lines(plans)]))
    if require_complete and state.project.status != "completed":
        left = sum(task.status not in FINISHED for task in state.tasks.values())
        say(f"not complete: {left} {'task is' if left == 1 else 'tasks are'} unfinished")
        raise typer.Exit(1)


def _plans(layout: Layout) -> list[dict[str, Any]]:
    if not any(plan.name for plan in layout.plans()):
        return []
    from swamr.runner.plans import list_plans

    return list_plans(layout)


def _plan_lines(plans: list[dict[str, Any]]) -> list[str]:
    old = [plan for plan in plans if plan["archived"] and not plan["current"]][_MOST_ARCHIVED:]
    shown = [plan for plan in plans if plan not in old]
    width, lines = max(len(plan["name"]) for plan in shown), ["Plans (choose one with --plan NAME):"]
    for plan in shown:
        facts = [
            f"{plan['finished']} of {plan['tasks']} finished",
            *(key for key in ("running", "archived") if plan[key]),
        ]
        facts += [f"{plan['needs_person']} waiting for a person"] if plan["needs_person"] else []
        about = f"{headline(plan['title'], 40)}: {', '.join(facts)}"
        about = (
            f"its state cannot be read; see `swamr validate --plan {plan['name']}`"
            if plan["status"] == "unreadable"
            else about
        )
        lines.append(f"{'*' if plan['current'] else ' '} {plan['name']:{width}}  {about}")
    return lines + [f"  and {len(old)} more in swamr/archive/"] * bool(old)


def overview(state: State, now: datetime) -> dict[str, Any]:
    tasks = state.in_order()
    return {
        **state.model_dump(mode="json", include={"project", "phases", "current_task", "metrics"}),
        **({"pull_request": link.model_dump()} if (link := link_to(state.pull_request)) else {}),
        "counts": Counter(task.status for task in tasks),
        "under_way": [task.id for task in tasks if task.status in UNDER_WAY],
        "ready": [task.id for task in eligible(state, now) if task.status not in UNDER_WAY],
        "needs_person": [task.id for task in tasks if task.status in NEEDS_PERSON],
        "stacked_on": {task.id: list(task.stacked_on) for task in tasks if task.stacked_on},
        "flags": {task.id: [flag.model_dump() for flag in task.flags] for task in tasks if task.flags},
        "waiting": {
            task.id: unmet[: len(task.depends_on) + MOST_DIRECT]
            for task in tasks
            if task.status not in FINISHED and (unmet := state.unmet(task))
        },
    }


def _status_lines(state: State, now: datetime, running: bool, alerts: "list[Alert]") -> list[str]:
    tasks = state.in_order()
    finished = sum(task.status in FINISHED for task in tasks)
    lines = [
        f"{state.project.name or 'Project'}: {state.project.status}, {finished} of {len(tasks)} tasks finished",
        *([f"Pull request: {state.pull_request}"] if state.pull_request else []),
        "",
    ]
    width = min(40, max((len(phase.name or phase.id) for phase in state.phases), default=0))
    for phase in state.phases:
        done = sum(state.tasks[task_id].status in FINISHED for task_id in phase.tasks)
        bar = ("█" * (_BAR * done // max(1, len(phase.tasks)))).ljust(_BAR, "░")
        lines.append(f"  {headline(phase.name or phase.id, 40):{width}}  {bar} {done}/{len(phase.tasks)}")
    stuck = [task for task in tasks if task.status in NEEDS_PERSON]
    waiting = [task for task in tasks if task.status in ("pending", "failed") and state.is_waiting(task)]
    stalled = {task.id: why for task in tasks if (why := why_stalled(task, now, running=running))}
    for alert in alerts:
        if alert.kind != "idle" or alert.tasks:  # That tasks are ready is said below.
            lines += ["", f"{alert.title}:", textwrap.indent(f"{alert.cause.strip()}\n{alert.next_step}", "  ")]
    groups = {
        "Needs a person": [f"{task.id} {waits_for(state, task, now)}" for task in stuck],
        "Under way": [_under_way(task) for task in tasks if task.status in UNDER_WAY and task.id not in stalled],
        "Stalled": [f"{_under_way(state.tasks[task_id])}: {why}" for task_id, why in stalled.items()],
        "Next": [_title(task) for task in eligible(state, now) if task.status not in UNDER_WAY],
        "Waiting": [f"{task.id} {waits_for(state, task, now)}" for task in waiting],
        "Flags": _flags(tasks),
    }
    for label, rows in groups.items():
        if rows:
            most = _MOST if label in ("Next", "Waiting") else 4 * _MOST
            more = [f"and {len(rows) - most} more"] if len(rows) > most else []
            lines += ["", f"{label}:", *(f"  {row}" for row in rows[:most] + more)]
    return [*lines, "", totals(state)]


def _flags(tasks: list[Task]) -> list[str]:
    """Tasks with the same flag share a line."""
    flagged: dict[str, list[str]] = {}
    for task in tasks:
        for flag in task.flags:
            flagged.setdefault(headline(str(flag)), []).append(task.id)
    return [f"{listed(ids, 4)} {text}" for text, ids in flagged.items()]


def _title(task: Task) -> str:
    return f"{task.id}  {headline(task.description, 70)}" + (" (failed before)" if task.status == "failed" else "")


def _under_way(task: Task) -> str:
    holder = f", {task.lease.holder}" if task.lease else ""
    return f"{_title(task)} ({task.status}, attempt {task.attempts}{holder}){on_top_of(task)}"


def totals(state: State) -> str:
    metrics, each = state.metrics, attempts_per_completion(state)
    parts = [f"Attempts: {metrics.total_attempts}"]
    parts += [f"{each:g} for each completed task"] if each else []
    parts += usage(metrics.tokens, metrics.cost_usd, metrics.uncounted_attempts, metrics.unpriced_attempts)
    return ", ".join(parts)


def show_task(
    task_id: TaskId,
    prompt: Annotated[bool, typer.Option("--prompt", help="Print the prompt that a run would give its agent.")] = False,
    as_json: Json = False,
    folder: Dir = None,
) -> None:
    """Show everything about one task, including its attempts."""
    pipeline = up_to_date(folder)
    if prompt:
        _show_prompt(pipeline, task_id, as_json)
        return
    task = pipeline.show(task_id)
    if as_json:
        show_json({"task": task.model_dump(mode="json")})
        return
    waiting = None if task.status in FINISHED else waits_for(pipeline.state(), task, pipeline.clock())
    log = pipeline.layout.log(task.id, task.attempts)
    fields = {
        "Status": (task.status + (f"; it {waiting}" if waiting else "")).removeprefix("blocked; it is "),
        "Role": task.agent,
        "Size": task.size,
        "Executor": task.executor,
        "Depends on": ", ".join(need + " (inferred)" * (need in task.inferred) for need in task.depends_on),
        "After": "\n".join(pipeline.state().waits_at(task)),
        "Files": ", ".join(task.files),
        "Criteria": "\n".join(task.criteria),
        "Run": task.run,
        "Verify": "\n".join(task.verify),
        "Question": task.blocked_reason if task.blocked_on == "question" else None,
        "Answers": "\n".join(answer.text + _delivery(answer) for answer in task.answers),
        "Attempts": "\n".join(_attempts(pipeline, task)) or str(task.attempts),
        "Summary": task.summary,
        "Flags": "\n".join(map(str, task.flags)),
        "Notes": "\n".join(task.agent_notes),
        "Output files": ", ".join(task.output_files),
        "Branch": task.branch,
        "Commit": task.commit,
        "Revert": task.revert,
        "Pull request": task.pull_request,
        "Completed": task.completed_at and f"{task.completed_at:%Y-%m-%d %H:%M:%S %Z}",
        "QA feedback": task.qa_feedback,
        "Log": log if log.exists() else None,
    }
    show(f"{task.id}: {task.description}")
    for label, value in fields.items():
        if value:
            show(f"  {label + ':':14}" + str(value).replace("\n", "\n" + " " * 16))
    if task.body:
        print(printable(f"\n{task.body}"))


def _show_prompt(pipeline: Pipeline, task_id: str, as_json: bool) -> None:
    """Only a terminal is spared the control characters that an agent would get."""
    from swamr.runner.context import Context, Options
    from swamr.wiring import prompt_of

    text = prompt_of(Context(pipeline, Options(), say), task_id).encode(errors="replace")
    if as_json:
        show_json({"id": task_id, "prompt": text.decode()})
    elif sys.stdout.isatty():
        print(printable(text.decode().removesuffix("\n")))
    else:
        sys.stdout.buffer.write(text)


def _delivery(answer: Answer) -> str:
    if answer.delivered_at:
        return f" (delivered {answer.delivered_at:%Y-%m-%d %H:%M:%S %Z})"
    return " (not delivered yet)" if answer.waiting else ""


def _attempts(pipeline: Pipeline, task: Task) -> list[str]:
    from swamr.report.times import worked
    from swamr.runner.heartbeat import last_alive

    lines, found = [], list(spans(task, pipeline.clock(), last_alive(pipeline.layout)))
    for attempt in task.history:
        took = duration(worked(span for span in found if span.attempt is attempt) or 0) if attempt.ended_at else None
        cost = None if attempt.cost_usd is None else dollars(attempt.cost_usd)
        tokens = None if attempt.tokens is None else f"{attempt.tokens:,} tokens"
        facts = [attempt.outcome or "under way", attempt.executor or attempt.holder, took, tokens, cost]
        facts += ["forced" if attempt.forced else None, attempt.note and headline(attempt.note, 80)]
        lines.append(f"{attempt.number}. {', '.join(filter(None, facts))}")
    return lines


def log(
    task_id: Annotated[str | None, typer.Argument(metavar="ID", help="Only this task's events.")] = None,
    last: Annotated[
        int | None, typer.Option("--last", "-n", min=1, max=10**9, metavar="N", help="Only the last N.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
    folder: Dir = None,
) -> None:
    """List the tasks' status changes, oldest first: who did what, and when.

    For what an agent and its checks printed, use `swamr logs ID`.
    """
    pipeline = Pipeline(folder)
    if not pipeline.layout.events.exists():
        pipeline.state()  # A plan that does not exist is an error, and not an empty log.
    own = own_events(pipeline.layout, pipeline.events(), "init" if task_id else "archive")
    events = deque((event for event in own if task_id in (None, event.task)), last)
    if task_id and not events:
        pipeline.show(task_id)
    for event in events:
        if as_json:
            show_json({key: value for key, value in event._asdict().items() if key != "offset"})
        else:
            move = f"{event.source} -> {event.status}" if event.source else None
            by = event.holder and f"by {event.holder}"
            words = [event.at, event.task, event.event, move, by, event.note and f"({headline(event.note, 100)})"]
            show(" ".join(filter(None, words)))
