"""How long the server takes over the dashboard's overview, beside reading the state alone, in alternating runs.

Half of the tasks are finished and one in twenty needs a person. Each look follows a change to the state.

    python -m benchmarks.dashboard [TASKS]
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from swamr.pipeline.api import Pipeline
from swamr.server.dashboard.overview import overview
from tests.support import table

MOST_MS = 100
RUNS = 30


def prepare(folder, count):
    ids = [f"FileDiscovery.step{number}" for number in range(count)]
    rows = (f"{name} | Step {at} | {ids[at // 2] if at else '-'}" for at, name in enumerate(ids))
    (folder / "plan.md").write_text(table(*rows))
    pipeline = Pipeline.init(folder / "plan.md", folder / "swamr")
    with pipeline._edit() as transaction:
        for at, name in enumerate(ids[: count // 2 + count // 20]):
            task = transaction.state.task(name)
            transaction.start(task, "agent")
            if at < count // 2:
                transaction.release(task, "it is ticked instead")
                transaction.tick(task)
            else:
                transaction.block(task, "question", "Which database?")
    return pipeline, ids[-1]


def main(count=2000):
    with tempfile.TemporaryDirectory() as folder:
        writer, last = prepare(Path(folder), count)
        server = Pipeline(writer.layout.dir)
        looks = {"reading the state": server.state, "the overview, as JSON": lambda: json.dumps(overview(server))}
        times = {name: [] for name in looks}
        for _ in range(RUNS):
            for name, look in looks.items():
                (writer.reopen if writer.show(last).status == "skipped" else writer.skip)(last)
                began = time.perf_counter()
                look()
                times[name].append(1000 * (time.perf_counter() - began))
    for name, taken in times.items():
        print(f"{name}: median {statistics.median(taken):.0f} ms, worst {max(taken):.0f} ms at {count:,} tasks")
    return statistics.median(taken) > MOST_MS


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
