"""Which unlanded work a task may start on. No I/O."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from swamr.config import Config
from swamr.pipeline.stacks import can_stack, failed_its_checks, red_bases, section_of, withdrawn_bases
from swamr.pipeline.state import FINISHED, State, Task


class Layer(NamedTuple):
    """One task's own changes."""

    task_id: str
    base: str
    head: str


class Stacking:
    """The rules for one pass of the scheduler.

    `submitted` is the work that is in QA now. `waiting_for_green` are the queued tasks that only more work can land.
    """

    def __init__(
        self,
        state: State,
        config: Config,
        target: str,
        submitted: Collection[Layer] = (),
        waiting_for_green: Collection[str] = (),
    ) -> None:
        self._state, self._config, self._waiting_for_green = state, config, waiting_for_green
        queued = (task for task in state.tasks.values() if task.is_queued)
        layers = [Layer(task.id, task.base, task.head) for task in queued if task.base and task.head]
        if config.run.start_after == "submitted":
            # Only its QA shows which checks a red task leaves failing, and what is built on it must be told those.
            in_qa = {task.id for task in state.tasks.values() if task.status == "verifying" and not task.red}
            layers += [layer for layer in submitted if layer.task_id in in_qa]
        tasks = {layer: state.tasks[layer.task_id] for layer in layers}
        self._layers = {
            task.id: layer
            for layer, task in tasks.items()
            if task.target == target and not task.parent and not withdrawn_bases(state, task)
        }
        self._load = Counter(base for task in state.tasks.values() for base in task.stacked_on)
        self._sections: dict[str, set[str]] = {}

    def choices(self, task: Task) -> list[list[Layer]]:
        """The stacks that the task could start on, best first, each from the bottom up. With none, it must wait."""
        unmet = self._state.unmet(task)
        if not (self._layers and can_stack(task)):
            return [] if unmet else [[]]
        if not all(need in self._layers for need in unmet) or self._awaits_verdict(task):
            return []
        further = self._further(task)
        stacks = [self._closure(ids) for ids in ([[*unmet, *further], unmet] if further else [unmet])]
        return [[self._layers[base.id] for base in stack] for stack in stacks if not self._objection(task, stack)]

    def why_not(self, task: Task) -> str | None:
        """If all that the task waits for has finished work, what keeps it from starting on that."""
        unmet = self._state.unmet(task)
        if not (unmet and all(need in self._layers for need in unmet)):
            return None
        return self._objection(task, self._closure(unmet)) if can_stack(task) else "it starts only on landed work"

    def add(self, task: Task, stack: Collection[Layer]) -> None:
        self._load.update(layer.task_id for layer in stack if layer.task_id not in task.stacked_on)

    def _closure(self, ids: list[str]) -> list[Task]:
        tasks = self._state.tasks
        found = [
            tasks[each] for each in dict.fromkeys(each for base in ids for each in (*tasks[base].stacked_on, base))
        ]
        return sorted(found, key=lambda base: len(base.stacked_on))

    def _further(self, task: Task) -> list[str]:
        """Tests that were written first for it; and, once the queue has sent it back, all that waits for it there."""
        others = [self._state.tasks[base] for base in self._layers if task.id not in self._state.tasks[base].stacked_on]
        tests = [base.id for base in others if base.red and not task.red and task.id in self._section(base)]
        waiting = [base for base in others if task.rounds and base.id in self._waiting_for_green]
        return tests + [
            base.id for base in waiting if not any(self._refusal(task, each) for each in self._closure([base.id]))
        ]

    def _awaits_verdict(self, task: Task) -> bool:
        """Its checks may have failed through a fault of what it was built on, which the queue is about to show."""
        bases = (self._state.tasks[base] for base in task.stacked_on)
        return failed_its_checks(task) and not all(
            self._needs_more_work(base) or self._is_unreviewed(base) for base in bases
        )

    def _objection(self, task: Task, stack: list[Task]) -> str | None:
        if self._review_depth(stack) > (most := self._config.run.review_depth):
            return f"[run] review_depth = {most} lets no more be built on work that waits for approval"
        return next(filter(None, (self._refusal(task, base) for base in stack)), None)

    def _refusal(self, task: Task, base: Task) -> str | None:
        run = self._config.run
        if base.id not in self._layers:
            return f"the work of {base.id} is not ready to be built on"
        if base.red and task.id not in self._section(base):
            return f"the tests that {base.id} wrote first must pass and land before it starts"
        if self._needs_more_work(base) or self._is_unreviewed(base):
            return None
        if run.start_after == "landed":
            return '[run] start_after is "landed"'
        if self._load[base.id] - (base.id in task.stacked_on) >= run.max_stacked:
            return f"[run] max_stacked = {run.max_stacked} lets no more be built on {base.id}"
        return None

    def _needs_more_work(self, base: Task) -> bool:
        """Such work lands only together with what is built on it, so no limit may keep that from being built."""
        return base.id in self._waiting_for_green or base.red or bool(red_bases(self._state, base))

    def _is_unreviewed(self, base: Task) -> bool:
        """It, or work under it, waits for a person. `review_depth` is the limit for what is built on that."""
        return any(self._state.tasks[each].blocked_on == "approval" for each in (base.id, *base.stacked_on))

    def _review_depth(self, stack: list[Task]) -> int:
        """How far a task on this stack would be above the lowest work that a person has yet to approve."""
        depth: dict[str, int] = {}
        for base in stack:
            below = max((depth.get(each, 0) for each in base.stacked_on), default=0)
            awaits = base.status != "integrating" and self._config.integration.require_approval
            depth[base.id] = below + 1 if below else int(awaits or base.blocked_on == "approval")
        return max(depth.values(), default=0)

    def _section(self, red: Task) -> set[str]:
        """Only these build on failing tests: the tasks that are to make them pass, and what those depend on."""
        if red.id not in self._sections:
            tasks = [task for task in section_of(self._state, red) if task.status not in FINISHED]
            ids = self._sections[red.id] = {task.id for task in tasks}
            for task in tasks:  # The list grows by what each one needs in turn.
                needs = [need for need in self._state.unmet(task) if need not in ids]
                ids.update(needs)
                tasks += (self._state.tasks[need] for need in needs)
        return self._sections[red.id]
