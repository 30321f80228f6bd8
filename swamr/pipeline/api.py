"""The operations on a project. The command line, MCP, HTTP, the board and the runner all come through here."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, get_args

from swamr.config import Config, load_config
from swamr.errors import ConflictError, SwamrError, did_you_mean
from swamr.layout import Layout
from swamr.pipeline import checkout_flags, companions, inside_attempt, notes, picking, updates
from swamr.pipeline.events import Event
from swamr.pipeline.plan_folder import digest_of, plan_files
from swamr.pipeline.results import Brief, Pick, Update
from swamr.pipeline.state import FINISHED, HELD, MAX_TASKS, NEEDS_PERSON, Flag, Phase, State, Task
from swamr.pipeline.status_words import parse_status
from swamr.pipeline.store import Store, utc_now
from swamr.pipeline.transaction import Transaction, check_name
from swamr.pipeline.validation import load_checked

if TYPE_CHECKING:
    from swamr.pipeline.plan_file import Loaded
    from swamr.plan.model import Grain, Order

TEXT_LIMIT = 100_000
_MOST_NOTES = 5


class Pipeline:
    """One project's tasks. Any number of threads and processes may use a project at once.

    `folder` is the project's `swamr/` folder; by default it is found as the command line finds it. `plan` is the
    name of a further plan, as for `--plan`. Bad input raises `SwamrError`, and a task that another holds raises
    `ConflictError`. A refusal changes nothing.
    """

    def __init__(
        self,
        folder: str | Path | Layout | None = None,
        *,
        plan: str | None = None,
        clock: Callable[[], datetime] = utc_now,
    ) -> None:
        self.layout = Layout.find(folder, plan)
        self.clock = clock
        self._store = Store(self.layout, clock)

    @classmethod
    def init(
        cls,
        plan: str | Path | None = None,
        folder: str | Path | Layout | None = None,
        *,
        name: str | None = None,
        order: "Order | None" = None,
        force: bool = False,
        grain: "Grain | None" = None,
    ) -> Self:
        """Make a project in `folder`, by default `swamr/` here, and `load` the plan into it, or add it as `name`."""
        pipeline = cls(Layout.at(folder, name))
        pipeline.load(plan, order=order, force=force, grain=grain)
        return pipeline

    def load(
        self,
        plan: str | Path | None = None,
        *,
        order: "Order | None" = None,
        force: bool = False,
        grain: "Grain | None" = None,
    ) -> "Loaded":
        """Read a plan into the state, and write config.toml if there is none.

        For the same plan this keeps what is done. Another plan archives a finished one, and otherwise needs `force`,
        which keeps a backup. With the `grain` "section", each phase or numbered group is one task.
        """
        from swamr.config import starter
        from swamr.pipeline import plan_file, plan_search

        inside_attempt.refuse(self.layout, "load a plan")
        if grain not in (None, "task", "section"):
            raise SwamrError(f"there is no grain {grain}; use task or section")
        path = plan_search.find_plan(self.layout, Path(plan) if plan else None)
        loaded = plan_file.initialise(self._store, self.config, path, _known_order(order), force=force, grain=grain)
        starter.write_config(self.layout)
        return loaded

    @cached_property
    def config(self) -> Config:
        """config.toml, as it was when first needed."""
        return load_config(self.layout.config)

    def state(self) -> State:
        """The whole record, for reading only."""
        return self._store.read()

    def show(self, task_id: str) -> Task:
        """One task. A finished one from the drop folder is found in the archive."""
        state = self.state()
        if isinstance(task_id, str) and task_id not in state.tasks:
            from swamr.pipeline import archive

            if archived := archive.find(self.layout, task_id):
                return archived
        return state.task(task_id).model_copy(deep=True)

    def events(self, offset: int = 0) -> Iterator[Event]:
        """Every transition so far. To follow them, pass the `offset` of the last one seen."""
        return self._store.events(offset)

    def warnings(self) -> list[str]:
        """What a reader should know: that an older version replaced the state, or that the plan has changed."""
        return list(filter(None, [self._store.stale_warning()])) + self._plan_changed(self.state())

    def next(self, *, claim: bool = False, holder: str | None = None, agent: str | None = None, limit: int = 1) -> Pick:
        """The tasks to do next. With `claim`, picking and leasing are one step, and a holder gets its own again."""
        if limit < 1:
            raise SwamrError(f"the limit must be at least 1, not {limit}")
        limit = min(limit, MAX_TASKS)
        if not claim:
            state, now = self.state(), self.clock()
            return self._pick(
                state, now, list(islice(picking.for_pulling(state, now, holder, agent), limit)), self.warnings()
            )
        checkout = checkout_flags.head_of(self.layout.callers_root())
        with self._edit(holder) as transaction:
            tasks = list(islice(picking.for_pulling(transaction.state, transaction.now, holder, agent), limit))
            for task in tasks:
                updates.claim(transaction, task)
                if not task.in_a_run:
                    transaction.deliver(task, f"to {holder or 'its holder'}, as it claimed the task")
                transaction.record_checkout(task, checkout)
            return self._pick(transaction.state, transaction.now, tasks, self._plan_changed(transaction.state))

    def update(
        self,
        task_id: str,
        status: str,
        *,
        attempts: int | None = None,
        output_files: Sequence[str | Path] = (),
        qa_feedback: str | None = None,
        summary: str | None = None,
        completed_at: datetime | None = None,
        holder: str | None = None,
        force: bool = False,
        cwd: Path | None = None,
        notes: Sequence[str] = (),
    ) -> Update:
        """Move a task to `status`, and record what is given. `completed` first runs QA, in `cwd`.

        `cwd` defaults to the project's root in the current checkout. `force` overrides another's lease and skips QA,
        and is recorded. `notes` are for all later tasks, and are kept only if the work passes.
        """
        report = updates.Report(
            parse_status(status),
            attempts,
            _texts("an output file", output_files),
            _optional_text("the feedback", qa_feedback),
            _optional_text("the summary", summary),
            completed_at,
            force,
            _texts("a note", [note for note in ([notes] if isinstance(notes, str) else notes) if note.strip()]),
        )
        folder = cwd or self.layout.callers_root()
        checkout = checkout_flags.head_of(folder) if report.status == "in_progress" else None
        flags = self._flags(task_id, folder) if report.status == "completed" else None
        with self._edit(holder) as transaction:
            task = transaction.state.task(task_id)
            checks, was_finished = [*self.config.qa.commands, *task.verify], task.status == "completed"
            warnings = updates.apply(transaction, task, report, checked=bool(checks))
            transaction.record_checkout(task, checkout)
            if flags is not None and not (was_finished or task.in_a_run):
                transaction.record_flags(task, flags)
                warnings += [f"{task.id} {flag}" for flag in flags if flag.kind != "unchecked"]
            held_back = report.status in ("verifying", "completed") and task.status == "in_progress"
            update = Update.model_construct(task=task.model_copy(deep=True), ok=not held_back, warnings=warnings)
        if report.status == "completed" and update.task.status == "verifying" and not update.task.in_a_run:
            failure = self._judge(update.task, checks, folder)
            with self._edit(holder) as transaction:
                task, words = updates.conclude(transaction, update.task, report, failure)
                passed = task.status == "completed"
                update = Update.model_construct(task=task.model_copy(deep=True), ok=passed, warnings=warnings + words)
        if update.task.status == "completed":
            if self.config.qa.reviewer and report.status == "completed":
                update.warnings.append(f"no reviewer saw {task_id}; [qa] reviewer judges only the attempts of a run")
            update.warnings += self._write_back_if_asked()
        return update

    def touch(self, task_id: str, holder: str) -> Task:
        """Renew a lease."""
        with self._edit(holder) as transaction:
            task = transaction.state.task(task_id)
            updates.check_holder(transaction, task)
            if task.status not in HELD:
                raise SwamrError(f"{task_id} is {task.status}, so it has no lease; claim it with `swamr next --claim`")
            if task.lease and task.lease.holder != holder:
                raise ConflictError(
                    f"the lease of {task_id} is {task.lease.holder}'s; it has run out, so claim the task"
                )
            updates.claim(transaction, task)
            return task.model_copy(deep=True)

    def add(
        self,
        description: str,
        *,
        id: str | None = None,
        phase: str | None = None,
        agent: str | None = None,
        depends_on: Sequence[str] = (),
        body: str = "",
        criteria: Sequence[str] = (),
        files: Sequence[str] = (),
        size: Literal["XS", "S", "M", "L", "XL"] | None = None,
        priority: int | None = None,
        executor: str | None = None,
        run: str | None = None,
        verify: Sequence[str] = (),
    ) -> Task:
        """Add a task that is not in the plan. `sync` leaves it alone."""
        with self._edit() as transaction:
            free = next(name for number in count(1) if (name := f"added-{number}") not in transaction.state.tasks)
            task = Task(
                id=free if id is None else id.strip(),
                description=_text("the description", description.strip()),
                status="pending",
                origin="added",
                agent=agent and agent.removeprefix("@"),
                depends_on=list(dict.fromkeys(_texts("a dependency", depends_on))),
                body=_optional_text("the body", body) or "",
                criteria=_texts("a criterion", criteria),
                files=_texts("a file", files),
                size=size,
                priority=priority,
                executor=_optional_text("the executor", executor),
                run=_optional_text("the Run command", run),
                verify=_texts("a Verify command", verify),
            )
            transaction.add(task, find_phase(transaction.state, phase) if phase else Phase(id="added", name="Added"))
            return task.model_copy(deep=True)

    def retry(self, task_id: str, *, version: str | None = None) -> Task:
        """Give a failed, escalated or blocked task a new set of `max_attempts` attempts.

        With the task's `version` as someone saw it, this and the next four refuse a task that has changed since.
        """
        return self._move(task_id, Transaction.retry, version)

    def answer(self, task_id: str, text: str, *, version: str | None = None) -> Task:
        """Say something to the agent of any unfinished task. For one that is stuck, this is also a `retry`."""

        def answer(transaction: Transaction, task: Task) -> None:
            # Words for a task that is moving are meant for whichever attempt it has reached.
            if {task.status, (version or "").partition("-")[0]} & (NEEDS_PERSON | FINISHED):
                check_version(task, version)
            transaction.answer(task, _text("the answer", text))

        return self._move(task_id, answer)

    def approve(self, task_id: str, *, version: str | None = None) -> Task:
        """Let a task that waits for approval into the merge queue."""
        return self._move(task_id, Transaction.approve, version, unless="integrating")

    def skip(self, task_id: str, *, version: str | None = None) -> Task:
        """Drop a task. Its dependents go ahead, and the run stops its attempt."""
        return self._move(task_id, Transaction.skip, version, unless="skipped")

    def reopen(self, task_id: str, reason: str | None = None, *, version: str | None = None) -> Task:
        """Make a finished task pending again. The `reason` goes into its next prompt."""
        reason = _optional_text("the reason", reason)
        return self._move(task_id, lambda transaction, task: transaction.reopen(task, reason=reason), version)

    def _request_revert(self, task_id: str, attempt_id: str, commit: str, reason: str | None) -> Task:
        """`swamr.landing.reverts` has found the commit that this attempt landed."""

        def request(transaction: Transaction, task: Task) -> None:
            if (task.status, task.last_attempt_id) != ("completed", attempt_id):
                raise ConflictError(f"{task_id} has just changed, and is {task.status}; look at it again")
            transaction.request_revert(task, commit, _optional_text("the reason", reason))

        return self._move(task_id, request)

    def sync(self, *, dry_run: bool = False, write_back: bool = False, order: "Order | None" = None) -> "Loaded":
        """Merge the edited plan into the state. With `write_back`, also tick what is completed in the plan's file."""
        from swamr.pipeline import plan_file

        if not dry_run:
            inside_attempt.refuse(self.layout, "sync the plan")
        loaded = plan_file.synchronise(self._store, self.config, order=_known_order(order), dry_run=dry_run)
        if (write_back or self.config.plan.write_back) and not dry_run:
            loaded.written_back = plan_file.write_progress(self._store, self.config)
        return loaded

    def validate(self) -> State:
        """Hold state.json to the published schema, check its references and cycles, and check config.toml."""
        load_config(self.layout.config)
        return load_checked(self.layout.state, against_schema=True)

    def recover(self, *, accept: bool = False) -> str:
        """Restore the last good state over a damaged or stale one, or `accept` that. A git conflict is merged."""
        from swamr.pipeline.recovery import recover

        inside_attempt.refuse(self.layout, "recover the state")
        return recover(self._store, self.config, accept=accept)

    @contextmanager
    def _edit(self, holder: str | None = None) -> Iterator[Transaction]:
        """The one way in which the rest of swamr writes the state. Call neither git nor a database in the block."""
        if holder is not None:
            check_name("a holder's name", holder)
        with self._store.edit(self.config, holder) as transaction:
            yield transaction
            inside_attempt.check(self.layout, transaction)

    def _edit_in_memory(self) -> AbstractContextManager[Transaction]:
        return self._store.edit_in_memory(self.config)

    def _exists(self) -> bool:
        return self._store.exists()

    def _load_empty(self, *, force: bool) -> Path | None:
        """As `load`, for a project with no plan. Return the backup of the state that it replaced."""
        from swamr.config import starter
        from swamr.pipeline.plan_file import initialise_empty

        inside_attempt.refuse(self.layout, "start the project anew")
        backup = initialise_empty(self._store, self.config, force=force) if force or not self._exists() else None
        starter.write_config(self.layout)
        return backup

    def _pick(self, state: State, now: datetime, tasks: list[Task], warnings: list[str]) -> Pick:
        if not tasks:
            lines = picking.blockers(state, now)
            reason = "\n".join(["Nothing can start now.", *lines]) if lines else "The plan is finished."
            return Pick.model_construct(tasks=[], reason=reason, finished=not lines, warnings=warnings)
        plan, files = companions.for_caller(self.layout.root, state, self._context_entries(warnings))
        shared = {"plan": plan, "context": files, "notes": notes.latest(state, _MOST_NOTES)}
        return Pick.model_construct(tasks=[Brief.of(state, task, **shared) for task in tasks], warnings=warnings)

    def _context_entries(self, warnings: list[str]) -> list[str]:
        """`[plan] context`. Looking at the next task needs no other setting, and loading the config takes time."""
        try:
            return self.config.plan.context if b"context" in self.layout.config.read_bytes() else []
        except FileNotFoundError:
            return []
        except (SwamrError, OSError) as error:
            warnings.append(str(error))
            return []

    def _move(
        self, task_id: str, move: Callable[[Transaction, Task], None], version: str | None = None, unless: str = ""
    ) -> Task:
        with self._edit() as transaction:
            task = transaction.state.task(task_id)
            check_version(task, version)
            if task.status != unless:
                move(transaction, task)
            return task.model_copy(deep=True)

    def _flags(self, task_id: str, folder: Path) -> list[Flag] | None:
        """What the guards find in the caller's checkout. A run judges its own attempts."""
        with self._edit() as transaction:  # Unlike a reader's, this parse serves the write that follows.
            task = transaction.state.task(task_id)
            if task.in_a_run or task.status == "completed":
                return None
            work = checkout_flags.PulledWork(transaction.state, task, self.layout)
        return work.flags(folder, self.config.qa)

    def _judge(self, task: Task, commands: list[str], cwd: Path) -> str | None:
        from swamr.pipeline.qa import first_failure, in_callers_checkout

        env = {"SWAMR_TASK_ID": task.id, "SWAMR_ATTEMPT": str(task.attempts), **self.layout.variables}
        log = self.layout.log(task.id, task.attempts)
        with in_callers_checkout(self.config.sandbox, self.layout, cwd) as control:
            limit = self.config.qa.timeout_seconds
            return first_failure(commands, cwd=cwd, log=log, timeout=limit, env=os.environ | env, control=control)

    def _write_back_if_asked(self) -> list[str]:
        """The completion is already saved, so a plan that cannot be ticked is only worth a warning."""
        if not self.config.plan.write_back or not self.state().plan:
            return []
        from swamr.pipeline.plan_file import write_progress

        try:
            write_progress(self._store, self.config)
        except (SwamrError, OSError) as error:
            return [f"the plan was not ticked: {error}"]
        return []

    def _plan_changed(self, state: State) -> list[str]:
        path = self.layout.root / state.plan.path if state.plan else None
        if self.layout.is_archived or not state.plan or not path or not (path.is_file() or path.is_dir()):
            return []
        same = digest_of({name: file.read_bytes() for name, file in plan_files(path).items()}) == state.plan.digest
        return [] if same else [f"{state.plan.path} has changed since it was read; `swamr sync` merges the edits"]


def check_version(task: Task, version: str | None) -> None:
    if version not in (None, task.version):
        raise ConflictError(f"{task.id} has changed since you saw it, and is now {task.status}; look at it again")


def find_phase(state: State, name: str) -> Phase:
    """A phase by its id, its name or its number."""
    for number, phase in enumerate(state.phases, 1):
        if name.casefold() in (phase.id.casefold(), phase.name.casefold(), str(number)):
            return phase
    ids = [phase.id for phase in state.phases]
    raise SwamrError(f"there is no phase {name}" + (did_you_mean(name, ids) or "; `swamr status` lists the phases"))


def _known_order(order: "Order | None") -> "Order | None":
    from swamr.plan.model import Order

    if order and order not in get_args(Order):
        raise SwamrError(f"there is no order {order}; use {', '.join(get_args(Order))}")
    return order


def _text(what: str, text: str) -> str:
    if not text.strip() or len(text) > TEXT_LIMIT:
        raise SwamrError(f"{what} must have 1 to {TEXT_LIMIT} characters; put longer text in a file and name the file")
    return text.encode(errors="replace").decode().replace("\0", "")


def _optional_text(what: str, text: str | None) -> str | None:
    """Scripts pass an empty variable for an option that they have no value for."""
    return _text(what, text) if text and text.strip() else None


def _texts(what: str, texts: Sequence[str | Path]) -> list[str]:
    """A string is a sequence of strings too, and whoever passes one means it whole."""
    return [_text(what, str(text)) for text in ([texts] if isinstance(texts, str | Path) else texts)]
