"""How `swamr init` grows with the plan: the whole process, for 200 and for 2,000 tasks, in three dialects.

python -m benchmarks.init_scaling [RUNS [OTHER]]

OTHER is the `swamr` program of another version, to compare with at 2,000 tasks.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SWAMR = Path(sys.executable).with_name("swamr")
SMALL, LARGE = 200, 2_000
RATIO_TARGET, MEMORY_TARGET, OTHER_TARGET = 10, 200, 1.25


def table(n, needs):
    head = "\n| ID | Task | Agent | Size | Depends On | Criteria |\n|-|-|-|-|-|-|\n" if n % 50 == 0 else ""
    return f"{head}| T{n:04} | Build part {n} | @developer | M | {needs or '—'} | Part {n} has tests |\n"


def speckit(n, needs):
    stated = f" (depends on {needs})" if needs and n % 5 == 0 else ""
    return f"- [ ] T{n:04} {'[P] ' if n % 4 else ''}Build part {n} in src/part_{n}.py{stated}\n"


def headings(n, needs):
    return (
        f"### T{n:04} - Build part {n}\n\n**Depends on:** {needs or 'None'}\n\n"
        f"**Files:**\n- Create: `src/part_{n}.py`\n\n"
        "- [ ] Write the test\n- [ ] Make it pass\n\n"
    )


def plan(dialect, tasks):
    chance = random.Random(1)
    parts = ["# Project Plan: Scale\n"]
    for n in range(tasks):
        needs = ", ".join(f"T{need:04}" for need in chance.sample(range(max(0, n - 40), n), min(n, 2)))
        parts += [f"\n## Phase {n // 50 + 1}\n\n" if n % 50 == 0 else "", dialect(n, needs)]
    return "".join(parts)


def wide_phases(tasks):
    """Ten phases, each of tasks that can all run at once."""
    heads = {n: f"\n## Phase {10 * n // tasks + 1}\n\n" for n in range(0, tasks, tasks // 10)}
    return "".join(f"{heads.get(n, '')}- [ ] T{n:04} [P] Build part {n}\n" for n in range(tasks))


def init(text, tasks, program=SWAMR):
    """Seconds of CPU, peak MiB, and the bytes of the state."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plan.md").write_text(text)
        process = subprocess.Popen([program, "init", "plan.md"], cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        state = Path(folder, "swamr", "state.json").read_bytes()
        assert b'"tasks_total": %d,' % tasks in state
    memory = usage.ru_maxrss / (1024 * 1024 if sys.platform == "darwin" else 1024)
    return usage.ru_utime + usage.ru_stime, memory, len(state)


def main(runs="5", other=None):
    cases = [(SMALL, SWAMR), (LARGE, SWAMR), *([(LARGE, Path(other).absolute())] if other else [])]
    print(f"| dialect | {SMALL} tasks | {LARGE:,} tasks | ratio | peak memory | the other |\n|---|---|---|---|---|---|")
    met = True
    for dialect in (table, speckit, headings):
        rounds = [[init(plan(dialect, tasks), tasks, program) for tasks, program in cases] for _ in range(int(runs))]
        small, large, *theirs = (statistics.median(each[0] for each in side) for side in zip(*rounds, strict=True))
        memory = max(each[1][1] for each in rounds)
        cells = [f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.1f}", f"{memory:.0f} MiB"]
        print(f"| {dialect.__name__} | {' | '.join(cells)} | {f'{theirs[0]:.2f} s' if theirs else ''} |")
        met &= large / small <= RATIO_TARGET and memory < MEMORY_TARGET
        met &= all(large <= OTHER_TARGET * each for each in theirs)
    for tasks in (SMALL, LARGE):
        print(f"\nthe state of {tasks:,} tasks in ten wide phases: {init(wide_phases(tasks), tasks)[2]:,} bytes")
    targets = f"a ratio of at most {RATIO_TARGET}, under {MEMORY_TARGET} MiB, at most {OTHER_TARGET} times the other"
    print(f"\ntargets: {targets}: {'met' if met else 'missed'}")
    return met


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
