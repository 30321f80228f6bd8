"""Whole-process `next` and `update`, beside Task Master, Backlog.md and the floor.

The floor is a process that only imports typer and transitions and defines one pydantic model. Every tool gets the
same tasks: layers of 20, each depending on two of the layer before, the first half done, 200 characters of text each.
swamr also has a config.toml to read. Figures are medians of alternating runs. Task Master (1.5 GB) and Backlog.md are
installed with npm in .tools/trackers, and run with an empty environment. Exits 1 if a target is missed.

    python -m benchmarks.pull [--runs N] [--no-peers]
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SWAMR = Path(sys.executable).with_name("swamr")
TRACKERS = Path(__file__).resolve().parent.parent / ".tools" / "trackers"
PEERS = ["task-master-ai@0.43.1", "backlog.md@1.52.0"]
LAYER = 20
MOST_TIMES_FLOOR = {200: 1.15, 2000: 1.3}
MOST_MIB = 80
CHAIN = 20_000
TEXT = "Read the rows, check each against the schema, and report the ones that fail. " * 3
FLOOR = "import typer, transitions, pydantic\nclass Task(pydantic.BaseModel):\n    id: str\n"
CONFIG = '[agent]\npreset = "codex"\n[run]\nconcurrency = 4\n[qa]\ncommands = ["true"]\n'
# A child's peak memory starts at its parent's, so a small process of its own starts each command and reports on it.
METER = """
import os, sys, time
started = time.perf_counter()
quiet = [(os.POSIX_SPAWN_DUP2, 2, 1)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
mib = usage.ru_maxrss / 1024 ** (2 if sys.platform == "darwin" else 1)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, mib)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    cpu: float
    mib: float


def tasks(count):
    """Each task's number, the numbers that it depends on, and whether it is done."""
    for index in range(count):
        before = index - index % LAYER - LAYER
        needs = [before + (index + step) % LAYER + 1 for step in (0, 1)] if before >= 0 else []
        yield index + 1, needs, index < count // 2


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def measure(folder, command, expected=""):
    """Run a command that must succeed and print `expected`."""
    path = f"{Path(shutil.which('node') or '/usr/bin/node').parent}:/usr/bin:/bin"
    env = {"PATH": path, "HOME": str(folder), "TASKMASTER_SKIP_AUTO_UPDATE": "1"}
    meter = [sys.executable, "-IS", "-c", METER, *map(str, command)]
    done = subprocess.run(meter, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0 and expected in done.stderr, f"{command}\n{done.stderr}"
    return Cost(*map(float, done.stdout.split()))


def swamr_plan(folder, rows):
    lines = ["| ID | Task | Details | Depends On | Status |", "|---|---|---|---|---|"]
    for number, needs, done in rows:
        after = ", ".join(f"T{need}" for need in needs) or "—"
        lines.append(f"| T{number} | Step {number} | {TEXT[:200]} | {after} | {'done' if done else 'todo'} |")
    write(folder / "plan.md", "\n".join(lines))
    write(folder / "swamr/config.toml", CONFIG)
    return measure(folder, [SWAMR, "init"])


def swamr(folder, count):
    swamr_plan(folder, tasks(count))
    return [SWAMR, "next"], lambda number: [SWAMR, "update", f"T{number}", "--status", "in_progress"]


def task_master(folder, count):
    entries = [
        {"id": number, "title": f"Step {number}", "description": TEXT[:200], "status": "done" if done else "pending"}
        | {"priority": "medium", "dependencies": needs, "subtasks": []}
        for number, needs, done in tasks(count)
    ]
    write(folder / ".taskmaster/tasks/tasks.json", json.dumps({"master": {"tasks": entries}}, indent=2))
    write(folder / ".taskmaster/config.json", json.dumps({"global": {"anonymousTelemetry": False}}))
    program = TRACKERS / "node_modules/.bin/task-master"
    return [program, "next"], lambda number: [program, "set-status", f"--id={number}", "--status=in-progress"]


def backlog(folder, count):
    settings = 'project_name: "Bench"\nstatuses: ["To Do", "In Progress", "Done"]\n'
    write(folder / "backlog/config.yml", f"{settings}remote_operations: false\ncheck_active_branches: false\n")
    for number, needs, done in tasks(count):
        head = f"id: TASK-{number}\ntitle: Step {number}\nstatus: {'Done' if done else 'To Do'}\n"
        head += f"dependencies: {json.dumps([f'TASK-{need}' for need in needs])}\n"
        write(folder / f"backlog/tasks/task-{number} - Step-{number}.md", f"---\n{head}---\n\n{TEXT[:200]}\n")
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    program = TRACKERS / "node_modules/.bin/backlog"
    ready = [program, "task", "list", "--ready", "-s", "To Do", "--limit", "1", "--plain"]
    return ready, lambda number: [program, "task", "edit", number, "-s", "In Progress"]


def compare(scratch, count, runs, tools):
    """The median cost of each tool's commands. Every update starts another task, and the first round only warms up."""
    commands = {name: prepare(scratch / f"{name}-{count}", count) for name, prepare in tools.items()}
    costs = {}
    for turn in range(runs + 1):
        costs.setdefault("floor", []).append(measure(scratch, [sys.executable, "-c", FLOOR]))
        for name, (pick, update) in commands.items():
            folder = scratch / f"{name}-{count}"
            costs.setdefault(f"{name} next", []).append(measure(folder, pick, "Step"))
            costs.setdefault(f"{name} update", []).append(measure(folder, update(count // 2 + 1 + turn)))
    return {name: Cost(*map(statistics.median, zip(*all[1:], strict=True))) for name, all in costs.items()}


def misses(count, costs):
    for command in ("next", "update"):
        own = costs[f"swamr {command}"]
        if own.seconds > MOST_TIMES_FLOOR[count] * costs["floor"].seconds:
            yield f"{command} at {count} tasks takes more than {MOST_TIMES_FLOOR[count]} times the floor"
        if own.mib >= MOST_MIB:
            yield f"{command} at {count} tasks needs {MOST_MIB} MiB or more"
        if any(name.endswith(command) and cost.seconds < own.seconds for name, cost in costs.items()):
            yield f"a peer's {command} is faster at {count} tasks"


def print_chain(folder):
    rows = ((number, [number - 1] * (number > 1), False) for number in range(1, CHAIN + 1))
    costs = {"init": swamr_plan(folder, rows), "next": measure(folder, [SWAMR, "next"], "T1:")}
    costs["update"] = measure(folder, [SWAMR, "update", "T1", "--status", "in_progress"])
    print(f"\nA chain of {CHAIN} tasks")
    for name, cost in costs.items():
        print(f"  swamr {name:14}{cost.seconds:8.3f} s{cost.mib:6.0f} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=9, choices=range(1, LAYER), metavar=f"1..{LAYER - 1}")
    parser.add_argument("--no-peers", action="store_true", help="compare with the floor only")
    options = parser.parse_args()
    tools = {"swamr": swamr}
    if not options.no_peers:
        tools |= {"Task Master": task_master, "Backlog.md": backlog}
        if not (TRACKERS / "node_modules/.bin/task-master").exists():
            flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock"]
            subprocess.run(["npm", "install", "--prefix", TRACKERS, *flags, *PEERS], check=True)
    missed = []
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        for count in MOST_TIMES_FLOOR:
            costs = compare(Path(scratch), count, options.runs, tools)
            floor = costs["floor"]
            print(f"\n{f'{count} tasks':22}{'wall':>10}{'x floor':>9}{'CPU':>10}{'x floor':>9}{'peak':>10}")
            for name, cost in costs.items():
                wall = f"{cost.seconds:8.3f} s{cost.seconds / floor.seconds:9.2f}"
                print(f"  {name:20}{wall}{cost.cpu:8.3f} s{cost.cpu / floor.cpu:9.2f}{cost.mib:6.0f} MiB", flush=True)
            missed += misses(count, costs)
        print_chain(Path(scratch) / "chain")
    print(f"\n{options.runs} runs each, in {time.monotonic() - started:.0f} s")
    print("\n".join(f"MISSED: {miss}" for miss in missed) or "Every target holds.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
