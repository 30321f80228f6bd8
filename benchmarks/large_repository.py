"""The CPU that one more task costs in a repository of 50,000 files, and the same for another build of swamr.

Each task commits one file and has one check, and tasks run one at a time. CPU is that of swamr and of every process
that it starts. It is read as one task starts and again 20 tasks later, so it leaves out the slot's first checkout and
its removal. Figures are medians of alternating runs.

    python -m benchmarks.large_repository [OTHER_SWAMR [RUNS]]
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

import psutil

from benchmarks.swarm import COMMAND
from tests.support import Project, table
from tests.swarm.harness import landed, scratch

FOLDERS, FILES_IN_EACH = 500, 100
FIRST, LAST = 3, 23
OURS = Path(sys.executable).with_name("swamr")


def large_project(path):
    project = Project(path)
    files = (f"src/{folder}/{file}.txt" for folder in range(FOLDERS) for file in range(FILES_IN_EACH))
    stream = "commit refs/heads/main\ncommitter Bench <bench@example.invalid> 0 +0000\ndata 0\n"
    stream += "".join(f"M 100644 inline {name}\ndata {len(name)}\n{name}\n" for name in files)
    project.git("init", "-q")
    subprocess.run(["git", "fast-import", "--quiet"], cwd=path, input=stream.encode(), check=True)
    project.git("reset", "-q", "--hard")
    return project


def cpu_for_each_task(swamr, project, start):
    project.git("reset", "-q", "--hard", start)
    project.git("clean", "-ffdxq")
    project.write(
        "plan.md", table(*(f"T{number} | Do it | {f'T{number - 1}' if number else '-'}" for number in range(LAST + 1)))
    )
    subprocess.run([swamr, "init", "plan.md"], cwd=project.path, check=True, capture_output=True)
    project.write("swamr/config.toml", f"[agent]\ncommand = {COMMAND}\n[qa]\ncommands = {json.dumps(['true'])}\n")
    project.commit()
    with subprocess.Popen([swamr, "run"], cwd=project.path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        spent = [sum(psutil.Process(run.pid).cpu_times()[:4]) for line in run.stdout if b" started " in line]
    assert len(landed(project)) == len(spent) == LAST + 1
    return (spent[LAST] - spent[FIRST]) / (LAST - FIRST)


def main(other=None, runs=3):
    builds = {"this build": OURS} | ({other: Path(other).absolute()} if other else {})
    costs = {name: [] for name in builds}
    with scratch() as folder:
        project = large_project(folder / "p")
        start = project.git("rev-parse", "HEAD")
        for _ in range(int(runs)):
            for name, swamr in builds.items():
                costs[name].append(cpu_for_each_task(swamr, project, start))
    medians = {name: statistics.median(each) for name, each in costs.items()}
    print("| build | CPU for each task | runs |\n|---|---|---|")
    for name, median in medians.items():
        print(f"| {name} | {median:.2f} s | {' '.join(f'{cost:.2f}' for cost in costs[name])} |")
    return medians["this build"] <= min(medians.values())


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
