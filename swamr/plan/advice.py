"""What can be said of a plan that reads well: how wide it is, and where it may go wrong when it runs."""

import shlex
from collections import Counter

from swamr.graph import ancestry, critical_path, graph_of, is_barrier, levels
from swamr.plan.model import Diagnostic, Plan

# The exact width can take quadratic time.
_EXACT_WIDTH = 2_000
_LONG_CHAIN = 5


def width(plan: Plan) -> int:
    """The most tasks that can run at once, of those that are left. In a very large plan, its largest wave."""
    left = _left(plan)
    if len(left) - sum(map(is_barrier, left)) > _EXACT_WIDTH:
        return max(Counter(level for node, level in levels(left).items() if not is_barrier(node)).values())
    tasks = ~sum(1 << at for at, node in enumerate(left) if is_barrier(node))
    choices = [above & tasks for node, _, above in ancestry(left) if not is_barrier(node)]
    return len(choices) - _most_pairs(choices)


def longest_chain(plan: Plan) -> list[str]:
    """The critical path of the tasks that are left. Sizes do not count, so plans with and without them compare."""
    left = _left(plan)
    return critical_path(left, dict.fromkeys(left, 1))


def chain_advice(plan: Plan, name: str) -> str | None:
    """Advice for a plan in which nine tenths of the tasks that are left form one chain."""
    length, left = len(longest_chain(plan)), sum(task.status == "pending" for task in plan.tasks)
    if length < _LONG_CHAIN or 10 * length < 9 * left:
        return None
    return (
        f"This plan is one chain of {length:,} tasks, so agents would work one at a time. "
        f"`swamr plan --from {shlex.quote(name)}` has an agent rewrite it with real dependencies, files and checks."
    )


def _left(plan: Plan) -> dict[str, list[str]]:
    return graph_of((task for task in plan.tasks if task.status == "pending"), plan.barriers)


def _most_pairs(choices: list[int]) -> int:
    """The size of a maximum matching in which each entry takes one of its bits.

    With each task paired to one that it waits for, every pair joins two chains. The fewest chains that cover a graph
    are as many as the most tasks of which none waits for another (Dilworth's theorem).
    """
    holder: dict[int, int] = {}
    held: dict[int, int] = {}
    free = unseen = -1
    for start in range(len(choices)):
        reached_from: dict[int, int] = {}
        queue = [start]
        for entry in queue:
            if options := choices[entry] & free:
                bit = options.bit_length() - 1
                free, unseen = free ^ 1 << bit, -1
                while entry != start:
                    holder[bit], held[entry], bit, entry = entry, bit, held[entry], reached_from[entry]
                holder[bit], held[start] = start, bit
                break
            while options := choices[entry] & unseen:
                bit = options.bit_length() - 1
                unseen ^= 1 << bit
                reached_from[holder[bit]] = entry
                queue.append(holder[bit])
    return len(held)


def lint(plan: Plan, name: str) -> list[Diagnostic]:
    """The warnings of `swamr check`, beyond those that reading gave."""
    found = [*_shared_files(plan), *_early_starters(plan)]
    return [Diagnostic("warning", name, line, message) for line, message in sorted(found)]


def _shared_files(plan: Plan) -> list[tuple[int, str]]:
    """In a valid order, the tasks of one file are all in sequence exactly when each waits for the one before."""
    graph, tasks = _left(plan), {task.id: task for task in plan.tasks}
    position = {node: at for at, node in enumerate(graph)}
    last_user: dict[str, str] = {}
    found = []
    for task_id, _, above in ancestry(graph):
        for path in tasks[task_id].files if task_id in tasks else []:
            other = last_user.get(path)
            if other is not None and not above >> position[other] & 1:
                message = f"{other} and {task_id} can run together and both name {path}; make one depend on the other"
                found.append((tasks[task_id].line, message))
            last_user[path] = task_id
    return found


def _early_starters(plan: Plan) -> list[tuple[int, str]]:
    names = {phase.id: phase.name for phase in plan.phases}
    left = [task for task in plan.tasks if task.status == "pending"]
    return [
        (
            task.line,
            f'{task.id} is in the later phase "{names[task.phase]}" but depends on nothing, so it can start at once; '
            "give it a dependency, or use --order phases",
        )
        for task in left
        if task.phase != left[0].phase and not (task.depends_on or task.after or task.missing or task.held)
    ]
