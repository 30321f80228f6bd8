"""How long `swamr serve` takes to send the dashboard's overview, after a change to the state and with none, in turn.

Half of the tasks are finished and one in twenty needs a person.

    python -m benchmarks.dashboard [TASKS]
"""

import re
import socket
import statistics
import sys
import time

import httpx

from swamr.pipeline.api import Pipeline
from tests.support import Project, table, wait_for
from tests.swarm.harness import scratch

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
    with scratch() as folder:
        project = Project(folder / "p")
        writer, last = prepare(project.path, count)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        server = project.start("serve", "--port", port)
        try:
            token = wait_for(lambda: re.search(r"#token=(\S+)", server.output.read_text()))[1]
            client = httpx.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60)
            times = {"after a change": [], "with no change": []}
            for _ in range(RUNS):
                (writer.reopen if writer.show(last).status == "skipped" else writer.skip)(last)
                for taken in times.values():
                    began = time.perf_counter()
                    client.get(f"http://127.0.0.1:{port}/dashboard/api/overview").raise_for_status()
                    taken.append(1000 * (time.perf_counter() - began))
        finally:
            project.end_processes()
    for name, taken in times.items():
        print(f"{name}: median {statistics.median(taken):.0f} ms at {count:,} tasks")
    return statistics.median(times["after a change"]) > MOST_MS


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
