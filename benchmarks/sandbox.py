"""What the sandbox adds to a command: the same work with it and without it, in alternating runs. It needs bubblewrap.

The home folder is a scratch one that has each of the usual places of keys, since each that exists costs a mount.

    python -m benchmarks.sandbox [RUNS]
"""

import json
import os
import statistics
import sys
import time

from swamr.config.sandbox import SandboxConfig
from swamr.layout import Layout
from swamr.pipeline.qa import first_failure
from swamr.processes import Control, Sandbox, places
from tests.support import Project
from tests.swarm.harness import independent, prepare, scratch

MOST_MS = 50
TASKS, CHECKS = 10, 4


def time_command(folder, enabled):
    """One `true`, with all that a sandbox needs before and after it."""
    sandbox = Sandbox.of(SandboxConfig(enabled=enabled), Layout(folder / "project/swamr"), folder / "project")
    started = time.perf_counter()
    with Control().inside(sandbox, folder / "work") as control:
        assert not first_failure(["true"], cwd=folder / "work", log=folder / "log", timeout=60, control=control)
    return time.perf_counter() - started


def time_run(folder, enabled):
    """A whole run on one slot, divided by the commands that it starts."""
    config = f"[sandbox]\nenabled = {json.dumps(enabled)}\n[qa]\ncommands = {json.dumps(['true'] * CHECKS)}"
    plan = independent(f"T{number}" for number in range(TASKS))
    project = prepare(Project(folder / os.urandom(4).hex()), plan, "touch $SWAMR_TASK_ID", config)
    started = time.perf_counter()
    project.swamr("run", "--concurrency", 1)
    return (time.perf_counter() - started) / (TASKS * (CHECKS + 1))


def compare(name, measure, folder, runs):
    pairs = [(measure(folder, False), measure(folder, True)) for _ in range(runs)]
    without, within = (1000 * statistics.median(times) for times in zip(*pairs, strict=True))
    holds = within - without < MOST_MS
    figures = f"{without:.0f} ms | {within:.0f} ms | {within - without:.0f} ms | {MOST_MS} ms"
    print(f"| {name} | {figures} | {'holds' if holds else 'MISSED'} |", flush=True)
    return holds


def main(runs=5):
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
