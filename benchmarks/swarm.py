"""swamr beside alluvium 0.2.0, with all of alluvium's polling tuned to zero: one-file tasks on 8 slots.

Both get the same agent, which writes one file and commits it. swamr is timed until it exits; alluvium, which is a
daemon, until its last commit is on main. Figures are medians of alternating runs. alluvium is installed in .tools/.

    python -m benchmarks.swarm [RUNS]
"""

import json
import re
import statistics
import subprocess
import sys
import time
import venv

from tests.support import TOOLS, Project
from tests.swarm.harness import assert_sound, independent, prepare, scratch

SLOTS = 8
ALLUVIUM = TOOLS / "alluvium" / "bin" / "alluvium"
AGENT = 'echo "$0" > "$0.txt" && git add "$0.txt" && git commit -qm "$0"'
COMMAND = json.dumps(["sh", "-c", f'cd "$1" && {AGENT}', "{task_id}", "{worktree}"])


def time_swamr(count, tests):
    config = f"[agent]\ncommand = {COMMAND}\n[integration]\ncommands = {json.dumps(tests)}\n"
    with scratch() as folder:
        project = prepare(Project(folder / "p"), independent(f"T{n}" for n in range(count)), None, config)
        started = time.monotonic()
        project.swamr("run", "--concurrency", SLOTS)
        took = time.monotonic() - started
        assert_sound(project)
    return took


def time_alluvium(count, tests):
    settings = {"command": COMMAND, "max_workers": SLOTS, "run_tests": json.dumps(tests)}
    settings |= dict.fromkeys(["inbox_settle_seconds", "scan_interval_seconds", "integrator_interval_seconds"], 0)
    with scratch() as folder:
        subprocess.run([ALLUVIUM, "init", folder / "a"], check=True, capture_output=True)
        home, repository = Project(folder / "a"), Project(folder / "a" / "repo")
        config = home.read("config.toml")
        for key, value in settings.items():
            config = re.sub(rf"(?m)^{key} = .*", lambda _, line=f"{key} = {value}": line, config)
        home.write("config.toml", config)
        for number in range(count):
            home.write(f"tasks/inbox/t{number}.md", f"Do T{number}\n")
        commits = repository.path / ".git/logs/refs/heads/main"
        goal = len(commits.read_text().splitlines()) + count
        started = time.monotonic()
        command = [ALLUVIUM, "daemon", "--config", home.path / "config.toml"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as daemon:
            try:
                # Reading main's reflog takes no core away from it, as starting git over and over would.
                while len(commits.read_text().splitlines()) < goal:
                    assert daemon.poll() is None and time.monotonic() < started + 300, "alluvium did not finish"
                    time.sleep(0.01)
                took = time.monotonic() - started
            finally:
                daemon.kill()
        assert len(repository.git("ls-tree", "--name-only", "main").split()) > count
    return took


def compare(name, runs, first, second, target):
    ours, theirs = map(statistics.median, zip(*[(first(), second()) for _ in range(runs)], strict=True))
    verdict = "holds" if ours / theirs <= target else "MISSED"
    print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.2f} | {target} | {verdict} |", flush=True)
    return ours / theirs <= target


def main(runs=5):
    if not ALLUVIUM.exists():
        venv.create(ALLUVIUM.parents[1], with_pip=True)
        subprocess.run([ALLUVIUM.with_name("pip"), "install", "--quiet", "alluvium-swarm==0.2.0"], check=True)
    print("| case | swamr | against | ratio | at most | |\n|---|---|---|---|---|---|")
    few, test = (runs + 1) // 2, ["sleep 1"]
    results = [
        compare("40 tasks, against alluvium", runs, lambda: time_swamr(40, []), lambda: time_alluvium(40, []), 0.8),
        compare("with a 1 s test", few, lambda: time_swamr(40, test), lambda: time_alluvium(40, test), 0.12),
        compare("400 tasks, against 40", few, lambda: time_swamr(400, []), lambda: time_swamr(40, []), 12),
    ]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
