"""What the sandbox adds to a command: the same work with it and without it, in alternating runs. It needs bubblewrap.

The home folder is a scratch one that has each of the usual places of keys, since each that exists costs a mount.

    python -m benchmarks.sandbox [RUNS]
"""

import ctypes
import json
import os
import resource
import statistics
import sys
import time
from contextlib import suppress

from swamr.config.sandbox import SandboxConfig
from swamr.layout import Layout
from swamr.pipeline.qa import first_failure
from swamr.processes import Control, Sandbox, places
from tests.support import Project
from tests.swarm.harness import independent, prepare, scratch

MOST_MS = 50
TASKS, CHECKS = 10, 4
PR_SET_CHILD_SUBREAPER = 36


def clocks():
    """The time, and the CPU that we and our descendants have used. bubblewrap leaves its child to us to wait for."""
    now = time.perf_counter()
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return now, time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def since(started, commands=1):
    return [(now - then) / commands for now, then in zip(clocks(), started, strict=True)]


def time_command(folder, enabled):
    """One `true`, with all that a sandbox needs before and after it."""
    sandbox = Sandbox.of(SandboxConfig(enabled=enabled), Layout(folder / "project/swamr"), folder / "project")
    started = clocks()
    with Control().inside(sandbox, folder / "work") as control:
        assert not first_failure(["true"], cwd=folder / "work", log=folder / "log", timeout=60, control=control)
    return since(started)


def time_run(folder, enabled):
    """A whole run on one slot, divided by the commands that it starts."""
    config = f"[sandbox]\nenabled = {json.dumps(enabled)}\n[qa]\ncommands = {json.dumps(['true'] * CHECKS)}"
    plan = independent(f"T{number}" for number in range(TASKS))
    project = prepare(Project(folder / os.urandom(4).hex()), plan, "touch $SWAMR_TASK_ID", config)
    started = clocks()
    project.swamr("run", "--concurrency", 1)
    return since(started, TASKS * (CHECKS + 1))


def compare(name, measure, folder, runs):
    pairs = [(measure(folder, False), measure(folder, True)) for _ in range(runs)]
    results = []
    for clock, unit in enumerate(("time", "CPU")):
        without, within = (1000 * statistics.median(pair[side][clock] for pair in pairs) for side in (0, 1))
        results.append(within - without < MOST_MS)
        figures = f"{without:.0f} ms | {within:.0f} ms | {within - without:.0f} ms | {MOST_MS} ms"
        print(f"| {name}, {unit} | {figures} | {'holds' if results[-1] else 'MISSED'} |", flush=True)
    return all(results)


def main(runs=5):
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with scratch() as folder:
        for path in (folder / "work", folder / "project/swamr", *places.expand(places.KEYS, os.environ)):
            if path.is_relative_to(folder):
                path.mkdir(parents=True, exist_ok=True)
        print("| case | without | with | added | under | |\n|---|---|---|---|---|---|")
        results = [
            compare("one command", time_command, folder, 20 * runs),
            compare(f"each command of a run of {TASKS} tasks", time_run, folder, runs),
        ]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
