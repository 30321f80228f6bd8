"""The plan's file: reading it into the state, and writing progress back to it."""

import codecs
import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from swamr.config import Config
from swamr.errors import SwamrError
from swamr.files import MIB, read_text, write_atomic
from swamr.layout import Layout
from swamr.pipeline.matching import Cause, is_same_plan, is_same_text, pair
from swamr.pipeline.plan_folder import digest_of, plan_files
from swamr.pipeline.state import Source, State, Task
from swamr.pipeline.store import Store
from swamr.pipeline.sync import Difference, merge
from swamr.pipeline.transaction import Transaction
from swamr.plan import MAX_BYTES, read_plan, write_back
from swamr.plan.backlog import read_backlog
from swamr.plan.grain import has_more_steps, tick_the_rest
from swamr.plan.model import Grain, Order, Plan

# Raised in each release whose reader may see other tasks in the same text.
READER = 2


@dataclass
class Loaded:
    """What reading a plan into the state did. `difference` is None when the state is new."""

    plan: Plan
    difference: Difference | None
    backup: Path | None = None
    written_back: list[str] = field(default_factory=list)
    """The tasks that were ticked in the plan's file."""
    archived: Layout | None = None
    """Where the finished plan that this one follows is kept."""


class DifferentPlanError(SwamrError):
    pass


def read_texts(path: Path) -> dict[str, str]:
    """The text of each of a plan's files."""
    texts, size = {}, 0
    for name, file in plan_files(path).items():
        texts[name] = read_text(file, MAX_BYTES)
        if (size := size + len(texts[name])) > MAX_BYTES:
            raise SwamrError(f"{path}: its files are over the limit of {MAX_BYTES // MIB} MiB in all; archive some")
    return texts


def parse(path: Path, texts: dict[str, str], config: Config, order: Order = "auto", grain: Grain = "task") -> Plan:
    if "" in texts:
        return read_plan(texts[""], str(path), order=order, words=config.plan.words, grain=grain)
    if grain == "section":
        raise SwamrError(f"{path} is a Backlog.md folder, which has no sections; leave out --grain section")
    return read_backlog(texts, str(path), order=order, words=config.plan.words)


def read_file(path: Path, config: Config, order: Order = "auto", grain: Grain = "task") -> tuple[Plan, str]:
    """Return the plan in a file or a Backlog.md folder, and the digest by which later edits are noticed."""
    texts = read_texts(path)
    return parse(path, texts, config, order, grain), _digest(texts)


def _digest(texts: dict[str, str]) -> str:
    return digest_of({name: text.encode() for name, text in texts.items()})


def initialise(
    store: Store, config: Config, path: Path, order: Order | None, *, force: bool, grain: Grain | None = None
) -> Loaded:
    """Make the state from a plan, or merge the plan into the state that it made before. A finished one is archived."""
    _check_name(store.layout)
    replaces = store.exists() and not force
    if replaces and not _follows(store.read(), store.layout, config, path):
        return synchronise(store, config, path, order, grain=_kept_grain(store.read(), path, grain))
    plan, mark = read_file(path, config, order or "auto", grain or "task")

    def fill(transaction: Transaction) -> None:
        merge(transaction, plan)
        transaction.state.plan = _source(store.layout, path, plan, mark, order or "auto", grain or "task")
        transaction.log("init", note=f"{len(plan.tasks)} tasks from {path}")

    if replaces:
        with store.succeed(config) as (transaction, kept):
            fill(transaction)
        return Loaded(plan, None, archived=kept)
    with store.create(config, replace=force) as (transaction, backup):
        store.layout.record_root()
        fill(transaction)
    return Loaded(plan, None, backup)


def _check_name(layout: Layout) -> None:
    for other in layout.plans() if layout.name else ():
        if other.name != layout.name and other.name.casefold() == layout.name.casefold():
            raise SwamrError(f"there is already a plan {other.name}, and many disks ignore case; choose another name")


def _follows(state: State, layout: Layout, config: Config, path: Path) -> bool:
    """Whether the state's plan is finished, and this is another."""
    if state.project.status != "completed" or not state.tasks or _is_in_review(state):
        return False
    texts = read_texts(path)
    plan = parse(path, texts, config, "explicit", state.plan.grain if state.plan and "" in texts else "task")
    try:
        _cause(state, plan, os.path.relpath(path.resolve(), layout.root), texts)
    except DifferentPlanError:
        return True
    return False


def _is_in_review(state: State) -> bool:
    """An archived plan is never run, so nothing would answer its pull request."""
    return bool(state.pull_request and state.pull_request.status in ("draft", "open"))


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
    texts = read_texts(path)
    plan = parse(path, texts, config, order, grain)
    source = _source(store.layout, path, plan, _digest(texts), order, grain)
    if dry_run:
        trial = Transaction(store.read().model_copy(deep=True), store.clock(), config)
        return Loaded(plan, _merge_edit(trial, plan, source, texts))
    with store.edit(config) as transaction:
        return Loaded(plan, _merge_edit(transaction, plan, source, texts))


def _merge_edit(transaction: Transaction, plan: Plan, source: Source, texts: dict[str, str]) -> Difference:
    state = transaction.state
    difference = merge(transaction, plan, _cause(state, plan, source.path, texts))
    if difference.lines() or state.plan != source:
        state.plan = source
        transaction.log("sync", note="; ".join(difference.lines()))
    return difference


def _cause(state: State, plan: Plan, path: str, texts: dict[str, str]) -> Cause:
    """Why the plan may differ from the state. If it is a different plan altogether, it is refused."""
    known = state.plan
    if known and known.digest == _digest(texts):
        return "reader"
    if known and known.path == path and known.reader != READER and is_same_text(state, "\n".join(texts.values())):
        return "both"
    if is_same_plan(state, plan, path):
        return "edit"
    init = f"swamr init {shlex.quote(path)}"
    fix = f"`{init} --name NAME` adds it beside that; `{init} --force` starts over with it, and keeps a backup"
    fix = f"`{init}` archives that, and begins it" if state.project.status == "completed" else fix
    if _is_in_review(state):
        fix = (
            f"its pull request is open until `swamr run --pr` has seen it end. `{init} --name NAME` adds this beside it"
        )
    raise DifferentPlanError(f"{path} is a different plan from the one in state.json ({state.project.name}); {fix}")


def write_progress(store: Store, config: Config) -> list[str]:
    """Tick the completed tasks in the plan's files, and return the ids of those that were not ticked before."""
    path = plan_path(store.layout, store.read())
    with store.edit(config) as transaction:
        state, texts = transaction.state, read_texts(path)
        grain = state.plan.grain if state.plan else "task"
        plan = parse(path, texts, config, "explicit", grain)
        done = _unticked(state, plan, _cause(state, plan, state.plan.path if state.plan else "", texts))
        ids: dict[str, list[str]] = {}
        for task in (task for task in plan.tasks if task.id in done):
            steps = [step for step in task.steps if step.status == "pending"] if grain == "section" else [task]
            ids.setdefault(task.source, []).extend(step.id for step in steps)
        ticked = texts | {
            name: write_back(texts[name], str(path / name), ids[name], words=config.plan.words) for name in ids
        }
        if grain == "section" and ids:
            ticked[""] = tick_the_rest(ticked[""], plan, done)
        if ticked == texts:
            return []
        shown = [
            (done[planned.id], planned)
            for planned in parse(path, {name: ticked[name] for name in ids}, config, "explicit", grain).tasks
            if planned.id in done and planned.status == "completed"
        ]
        for name, file in plan_files(path).items():
            if name in ids:
                bom = codecs.BOM_UTF8 if file.read_bytes().startswith(codecs.BOM_UTF8) else b""
                write_atomic(file, bom + ticked[name].encode())
        for finished, planned in shown:
            finished.marked, finished.body = "completed", planned.body
        if state.plan and state.plan.digest == _digest(texts):
            state.plan.digest = _digest(ticked)
        transaction.dirty = True
    return [finished.id for finished, _ in shown]


def _unticked(state: State, plan: Plan, cause: Cause) -> dict[str, Task]:
    """The completed tasks that the file shows as open, by their ids there. The file may have changed since `sync`."""
    return {
        planned.id: task
        for planned, task_id in pair(state, plan, cause)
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
        path=os.path.relpath(path.resolve(), layout.root),
        digest=mark,
        dialect=plan.dialect,
        order=order,
        grain=grain,
        reader=READER,
    )
