"""The daemon: how soon an item starts, what idling costs, and whether it slows or swells with use.

One daemon does all the items, each of which changes the repository and lands. It is given 200 at a time.

    python -m benchmarks.drop [ITEMS]
"""

import contextlib
import io
import os
import statistics
import sys
import time

import psutil

from tests.inbox.harness import Box
from tests.support import Project, wait_for
from tests.swarm.harness import scratch

BLOCK = 200
SAMPLES = 30
IDLE_SECONDS = 30
# The tree stays at 200 files, so that what is measured is swamr's growth and not the checkout's.
AGENT = ': > "$SWAMR_AGENT_DIR/started"; echo "$SWAMR_TASK_ID" > "$(cat "$SWAMR_TASK_DIR"/job*).txt"'


@contextlib.contextmanager
def serving():
    with scratch() as folder:
        box = Box(Project(folder / "p"))
        for number in range(BLOCK):
            box.project.write(f"{number}.txt", "")
        with contextlib.redirect_stdout(io.StringIO()):
            box.set_up(AGENT)
        daemon = box.project.start("daemon")
        try:
            block(box, 1)
            yield box, psutil.Process(daemon.pid)
        finally:
            box.project.end_processes()


def block(box, size):
    """Drop items, and return the seconds for each until all have landed."""
    goal, began = len(os.listdir(box.tasks / "done")) + size, time.monotonic()  # noqa: PTH208
    for number in range(size):
        box.put(f"job{number}", str(number))
    while any(box.inbox.iterdir()):
        time.sleep(0.1)
    wait_for(lambda: len(box.held("done")) == goal and set(box.project.statuses().values()) == {"completed"})
    return (time.monotonic() - began) / size


def start_delays(box):
    delays = []
    for _ in range(SAMPLES):
        time.sleep(0.3)
        before, published = set(box.held("done")), time.time()
        block(box, 1)
        (folder,) = set(box.held("done")) - before
        delays.append((folder / ".agent" / "started").stat().st_mtime - published)
    return delays


def idle_share(process):
    time.sleep(2)
    before = sum(process.cpu_times()[:4])
    time.sleep(IDLE_SECONDS)
    return (sum(process.cpu_times()[:4]) - before) / IDLE_SECONDS


def report(what, figure, holds):
    print(f"{what}: {figure} ({'holds' if holds else 'MISSED'})", flush=True)
    return holds


def main(items=2000):
    with serving() as (box, process):
        blocks = []
        while len(blocks) * BLOCK < items:
            blocks.append((block(box, BLOCK), process.memory_info().rss / 2**20))
            state = (box.project.path / "swamr" / "state.json").stat().st_size // 1024
            each, memory = blocks[-1]
            print(f"{len(blocks) * BLOCK}: {each * 1000:.0f} ms, {memory:.0f} MiB, state {state} KiB", file=sys.stderr)
        delays, idle = start_delays(box), idle_share(process)
        assert len(set(box.landed())) == len(box.landed()) == len(box.held("done"))
        assert box.project.git("branch", "--list", "task/*") == ""
    (first_time, first_memory), (last_time, last_memory) = blocks[0], blocks[-1]
    held = [
        report(
            "From publishing to the agent's start, within 0.5 s",
            f"median {statistics.median(delays):.3f} s, worst of {SAMPLES} {max(delays):.3f} s",
            max(delays) < 0.5,
        ),
        report("Idle, under 1% of a core", f"{idle:.2%}", idle < 0.01),
        report(
            f"Time for each item after {items}, within 1.5 times the first {BLOCK}'s",
            f"{last_time * 1000:.0f} ms against {first_time * 1000:.0f} ms, {last_time / first_time:.2f} times",
            last_time <= 1.5 * first_time,
        ),
        report(
            "Memory, likewise",
            f"{last_memory:.0f} MiB against {first_memory:.0f} MiB, {last_memory / first_memory:.2f} times",
            last_memory <= 1.5 * first_memory,
        ),
    ]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
