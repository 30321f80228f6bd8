"""Routing against round-robin and against always choosing the best, on simulated executors.

The router, its history and its breakers are the real ones. Each executor's true pass rate in each category is drawn
from a seeded generator and hidden from the router. They carry the fits of real presets, which have nothing to do with
those rates, so the router must also unlearn a wrong opinion.

    python -m benchmarks.routing [WORLDS]
"""

import random
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from swamr.agents.registry import preset_executor
from swamr.layout import Layout
from swamr.pipeline.state import Task
from swamr.routing.history import AttemptRecord, History
from swamr.routing.router import Router
from swamr.routing.scoring import WEIGHTS

NAMES = ("claude-code", "codex", "gemini")
KINDS = {
    "Write tests for": "tests",
    "Fix the bug in": "core",
    "Document": "docs",
    "Refactor": "lib",
}
TASKS = 200


def simulate(seed, strategy="balanced", tasks=2 * TASKS):
    """Yield, for each task, the chance of a first-try pass under routing, round-robin and the best choice."""
    chance = random.Random(seed)
    rates = {}
    for kind in KINDS:
        drawn = [chance.uniform(0.85, 0.95), chance.uniform(0.5, 0.7), chance.uniform(0.3, 0.5)]
        rates[kind] = dict(zip(chance.sample(NAMES, len(NAMES)), drawn, strict=True))
    executors = {name: preset_executor(name).model_copy(update={"routed": True}) for name in NAMES}
    now = datetime(2030, 1, 1, tzinfo=UTC)
    with tempfile.TemporaryDirectory() as scratch, History(Layout(Path(scratch))) as history:
        router = Router(executors, history, strategy, check_installed=False)
        for number in range(tasks):
            kind = chance.choice(list(KINDS))
            task = Task(
                id=f"T{number}",
                description=f"{kind} part {number}",
                status="pending",
                size=chance.choice(["XS", "S", "M", "L"]),
                files=[f"{KINDS[kind]}/part{chance.randrange(30)}.py"],
            )
            name = router.choose(task, {}, now).executor.name
            started, now = now, now + timedelta(minutes=3)
            passed = chance.random() < rates[kind][name]
            record = AttemptRecord(
                run_id="run",
                task=task,
                attempt_id=task.id,
                executor=name,
                started=started,
                ended=now,
                outcome="passed" if passed else "failed",
            )
            router.finished(record, now)
            yield rates[kind][name], rates[kind][NAMES[number % len(NAMES)]], max(rates[kind].values())


def shares(chances):
    """Routing's and round-robin's pass rates, as shares of the best choice's."""
    routed, in_turn, best = map(sum, zip(*chances, strict=True))
    return routed / best, in_turn / best


def cost_of_a_choice():
    stamps = [time.process_time() for _ in simulate(0, tasks=5000)]
    return (stamps[1000] - stamps[500]) * 2, (stamps[-1] - stamps[-501]) * 2


def main():
    worlds = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    print(f"First-try pass rate as a share of always choosing the best; mean (worst) of {worlds} seeded worlds")
    print(f"{'':12}{'tasks 1-200':>16}{'tasks 201-400':>18}")
    for strategy in WEIGHTS:
        runs = [list(simulate(seed, strategy)) for seed in range(worlds)]
        halves = [[shares(run[:TASKS]) for run in runs], [shares(run[TASKS:]) for run in runs]]
        for label, column in [(strategy, 0), ("round-robin", 1)][: 2 if strategy == "explore" else 1]:
            figures = [[pair[column] for pair in half] for half in halves]
            print(f"{label:12}" + "".join(f"{statistics.mean(half):>10.1%} ({min(half):.1%})" for half in figures))
    print("CPU to choose and record: {:.1f} ms after 500 attempts, {:.1f} ms after 4,500".format(*cost_of_a_choice()))


if __name__ == "__main__":
    main()
