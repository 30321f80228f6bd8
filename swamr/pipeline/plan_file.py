"""The plan's file: reading it into the state, and writing progress back to it."""

import codecs
import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from swamr.config import Config
from swamr.errors import SwamrError
from swamr.files import digest, read_text, write_atomic
from swamr.layout import Layout
from swamr.pipeline.matching import is_same_plan, pair
from swamr.pipeline.state import Source, State, Task
from swamr.pipeline.store import Store
from swamr.pipeline.sync import Difference, merge
from swamr.pipeline.transaction import Transaction
from swamr.plan import MAX_BYTES, read_plan, write_back
from swamr.plan.grain import has_more_steps, tick_the_rest
from swamr.plan.model import Grain, Order, Plan


@dataclass
class Loaded:
    """What reading a plan into the state did. `difference` is None when the state is new."""

    plan: Plan
    difference: Difference | None
    backup: Path | None = None
    written_back: list[str] = field(default_factory=list)
    """The tasks that were ticked in the plan's file."""


def default_plan(layout: Layout) -> Path:
    for path in (layout.dir / "plan.md", Path("plan.md")):
        if path.exists():
            return Path(os.path.relpath(path))
    raise SwamrError("there is no swamr/plan.md or plan.md here; name the plan, or write one with `swamr new`")


def read_file(path: Path, config: Config, order: Order = "auto", grain: Grain = "task") -> tuple[Plan, str]:
    """Return the plan in a file, and the digest by which later edits are noticed."""
    text = read_text(path, MAX_BYTES)
    return read_plan(text, str(path), order=order, words=config.plan.words, grain=grain), digest(text.encode())


def initialise(
    store: Store, config: Config, path: Path, order: Order | None, *, force: bool, grain: Grain | None = None
) -> Loaded:
    """Make the state from a plan, or merge the plan into the state that it made before."""
    if store.exists() and not force:
        return synchronise(store, config, path, order, grain=_kept_grain(store.read(), path, grain))
    plan, mark = read_file(path, config, order or "auto", grain or "task")
    with store.create(config, replace=force) as (transaction, backup):
        store.layout.record_root()
        merge(transaction, plan)
        transaction.state.plan = _source(store.layout, path, plan, mark, order or "auto", grain or "task")
        transaction.log("init", note=f"{len(plan.tasks)} tasks from {path}")
    return Loaded(plan, None, backup)


def _kept_grain(state: State, path: Path, grain: Grain | None) -> Grain | None:
    """Progress belongs to tasks, so it cannot pass to those of another grain."""
    if state.plan and grain and grain != state.plan.grain:
        raise SwamrError(
            f"state.json was made with --grain {state.plan.grain}; to change that, tick what is done with "
            f"`swamr sync --write-back`, then start afresh with "
            f"`swamr init {shlex.quote(str(path))} --grain {grain} --force`"
        )
    return grain


def initialise_empty(store: Store, config: Config, *, force: bool) -> Path | None:
    """Make a state with no plan, for a drop folder. Return the backup of the one that it replaced."""
    with store.create(config, replace=force) as (transaction, backup):
        store.layout.record_root()
        transaction.state.project.name = os.fsencode(store.layout.root.name).decode(errors="replace")
        transaction.log("init", note="a drop folder, with no plan")
    return backup


def synchronise(
    store: Store,
    config: Config,
    path: Path | None = None,
    order: Order | None = None,
    *,
    dry_run: bool = False,
    grain: Grain | None = None,
) -> Loaded:
    known = store.read().plan
    path = path or plan_path(store.layout, store.read())
    order = order or (known.order if known else "auto")
    grain = grain or (known.grain if known else "task")
    plan, mark = read_file(path, config, order, grain)
    source = _source(store.layout, path, plan, mark, order, grain)
    if dry_run:
        return Loaded(
            plan, _merge_edit(Transaction(store.read().model_copy(deep=True), store.clock(), config), plan, source)
        )
    with store.edit(config) as transaction:
        return Loaded(plan, _merge_edit(transaction, plan, source))


def _merge_edit(transaction: Transaction, plan: Plan, source: Source) -> Difference:
    state = transaction.state
    _require_same_plan(state, plan, source.path)
    difference = merge(transaction, plan)
    if difference.lines() or state.plan != source:
        state.plan = source
        transaction.log("sync", note="; ".join(difference.lines()))
    return difference


def _require_same_plan(state: State, plan: Plan, path: str) -> None:
    if not is_same_plan(state, plan, path):
        raise SwamrError(
            f"{path} is a different plan from the one in state.json ({state.project.name}); "
            f"`swamr init {shlex.quote(path)} --force` starts over with it, and keeps a backup"
        )


def write_progress(store: Store, config: Config) -> list[str]:
    """Tick the completed tasks in the plan's file, and return the ids of those that were not ticked before."""
    path, words = plan_path(store.layout, store.read()), config.plan.words
    with store.edit(config) as transaction:
        state, text = transaction.state, read_text(path, MAX_BYTES)
        grain = state.plan.grain if state.plan else "task"
        plan = read_plan(text, str(path), order="explicit", words=words, grain=grain)
        done = _unticked(state, plan)
        steps = [step for task in plan.tasks if task.id in done for step in task.steps if step.status == "pending"]
        ids = [step.id for step in steps] if grain == "section" else list(done)
        ticked = write_back(text, str(path), ids, words=words) if ids else text
        ticked = tick_the_rest(ticked, plan, done) if steps else ticked
        if ticked == text:
            return []
        shown = [
            (done[planned.id], planned)
            for planned in read_plan(ticked, str(path), order="explicit", words=words, grain=grain).tasks
            if planned.id in done and planned.status == "completed"
        ]
        bom = codecs.BOM_UTF8 if path.read_bytes().startswith(codecs.BOM_UTF8) else b""
        write_atomic(path, bom + ticked.encode())
        for task, planned in shown:
            task.marked, task.body = "completed", planned.body
        if state.plan and state.plan.digest == digest(text.encode()):
            state.plan.digest = digest(ticked.encode())
        transaction.dirty = True
    return [task.id for task, _ in shown]


def _unticked(state: State, plan: Plan) -> dict[str, Task]:
    """The completed tasks that the file shows as open, by their ids there. The file may have changed since `sync`."""
    _require_same_plan(state, plan, state.plan.path if state.plan else "")
    return {
        planned.id: task
        for planned, task_id in pair(state, plan)
        if (task := state.tasks[task_id]).status == "completed"
        and planned.status != "completed"
        and planned.description == task.description
        and not has_more_steps(planned, task.body)
    }


def plan_path(layout: Layout, state: State) -> Path:
    """The file that the state was made from, as the caller would type it."""
    source = state.plan
    if source is None:
        raise SwamrError("state.json was not made from a plan; name one with `swamr init PLAN`")
    return Path(os.path.relpath(layout.root / source.path))


def _source(layout: Layout, path: Path, plan: Plan, mark: str, order: Order, grain: Grain) -> Source:
    return Source(
        path=os.path.relpath(path.resolve(), layout.root), digest=mark, dialect=plan.dialect, order=order, grain=grain
    )
