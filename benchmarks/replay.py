"""swamr beside a plain loop (install; then agent, test, commit), on the real commits and tests of any repository.

The range's first-parent commits become a chain of tasks. The agent waits twice as long as the tests take, and then
applies its commit. swamr runs the tests twice for each task, as QA and in the merge queue, and is timed from its start
to its exit. Each side works in a fresh clone, installs again after a commit that changes a manifest or lock file, and
must end with the tree of the range's last commit.

    python -m benchmarks.replay REPOSITORY FIRST..LAST --install COMMAND --test COMMAND [--plans FOLDER ...]

Of the plans, only the graphs are used: all their costs are sleeps, and none of their commands are run.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from swamr import graph
from swamr.plan import PlanError, read_plan
from swamr.wording import counted
from swamr.workspace.workspace import MANIFESTS

SWAMR = Path(sys.executable).with_name("swamr")
FOLDER = ".swamr-replay"
SLOTS = 4
TARGETS = {"default": 1.10, "submitted": 0.85, "faults": 1.00, "graphs": 1.15}


class ReplayError(Exception):
    pass


@dataclass
class Timed:
    seconds: float
    agent_calls: int
    installs: int


def call(command, folder):
    """A shell command gets its own session, as under swamr, since Linux may share the cores out by session."""
    is_shell = isinstance(command, str)
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "errors": "replace"}
    done = subprocess.run(command, shell=is_shell, start_new_session=is_shell, cwd=folder, **streams)
    if done.returncode:
        shown = command if is_shell else shlex.join(map(str, command))
        raise ReplayError(f"`{shown}` exited {done.returncode} in {folder}:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout.strip()


def git(folder, *arguments):
    return call(["git", *arguments], folder)


def seconds(function, *arguments):
    started = time.monotonic()
    function(*arguments)
    return time.monotonic() - started


def padded(command, least_seconds):
    """The command, with a wait beside it. Its time then holds still on a busy machine."""
    return f"sleep {least_seconds} & sh -c {shlex.quote(command)}; code=$?; wait; exit $code"


def new_repository(folder):
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "-b", "main")
    for key, value in {"user.name": "Replay", "user.email": "replay@example.invalid", "commit.gpgsign": "no"}.items():
        git(folder, "config", key, value)
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/exclude").write_text(f"/{FOLDER}/\n")
    return folder


def time_swamr(repository, tasks, *, agent, install, qa, integration, start_after=None):
    """Run a plan to its end. The agent notes its calls, and the install its runs, beside the repository."""
    outside = repository.parent
    calls, installs, plan = outside / "calls", outside / "installs", outside / "plan.json"
    plan.write_text(json.dumps(tasks))
    installs.touch()
    call([SWAMR, "init", plan, "--dir", FOLDER, "--order", "explicit"], repository)
    script = f'calls={shlex.quote(str(calls))}; echo "$SWAMR_TASK_ID" >> "$calls"\n{agent}'
    config = {
        "agent.command": ["sh", "-ec", script],
        "workspace.root": str(outside / "workspaces"),
        "workspace.install": [f"echo >> {shlex.quote(str(installs))}; {install}"],
        "qa.commands": qa,
        "qa.guards": False,  # A real commit may remove a test, and no person is here to approve that.
        "integration.commands": integration,
        "run.concurrency": SLOTS,
        **({"run.start_after": start_after} if start_after else {}),
    }
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in config.items()]
    (repository / FOLDER / "config.toml").write_text("".join(lines))
    took = seconds(call, [SWAMR, "run", "--dir", FOLDER], repository)
    return Timed(took, len(calls.read_text().split()), installs.read_text().count("\n"))


class Chain:
    """A range of commits, replayed in clones under `scratch`."""

    def __init__(self, repository, revisions, install, test, scratch):
        self.source, self.install, self.test, self.scratch = repository.resolve(), install, test, scratch
        self.commits = git(self.source, "rev-list", "--first-parent", "--reverse", revisions, "--").split()
        if ".." not in revisions or not self.commits:
            raise ReplayError(f"{revisions} is not a range with commits in it; give one such as HEAD~20..HEAD")
        self.ids = [f"C{number}" for number in range(1, len(self.commits) + 1)]
        if not (parents := git(self.source, "rev-parse", f"{self.commits[0]}^@").split()):
            raise ReplayError(f"{revisions} reaches the first commit that the repository has; give a shorter range")
        self.base = parents[0]
        manifests = [f":(top,glob)**/{name}" for name in MANIFESTS]
        self.reinstalls = {each for each in self.commits if self._changed(each, *manifests)}
        # This also fills the package manager's cache, so that the side which goes first does not pay for that.
        clone = self._clone("measure")
        call(install, clone)
        call(test, clone)
        self.test_seconds = statistics.median(seconds(call, test, clone) for _ in range(3))
        self.install_seconds = seconds(call, install, self._clone("install"))
        self.tests_in_loop = []

    def time_loop(self):
        clone = self._clone("loop")
        started = time.monotonic()
        call(self.install, clone)
        for commit in self.commits:
            call(self._apply(commit), clone)
            if commit in self.reinstalls:
                call(self.install, clone)
            self.tests_in_loop.append(seconds(call, self.test, clone))
            git(clone, "commit", "-q", "--allow-empty", "--no-verify", "-m", commit)
        took = time.monotonic() - started
        self._check_tree(clone)
        return took

    def time_swamr(self, start_after=None, *, faults=False):
        """With `faults`, every tenth task's first attempt adds a file that only the merge queue objects to."""
        clone = self._clone(f"{start_after or 'default'}{'-faults' * faults}")
        tasks, cases = [], []
        for at, (task_id, commit) in enumerate(zip(self.ids, self.commits, strict=True)):
            title = f"Apply {commit[:10]}"
            tasks.append({"id": task_id, "task": title, "dependsOn": self.ids[at - 1 : at] if at else []})
            script = self._apply(commit)
            if not self._changed(commit):
                script += '; echo \'{"status": "passed", "summary": "Empty."}\' > "$SWAMR_AGENT_DIR/result.json"'
            if faults and at % 10 == 4:
                fault = f"replay-fault-{task_id}"
                script += f'; if [ $(grep -cx {task_id} "$calls") = 1 ]; then echo > {fault}; else rm -f {fault}; fi'
            cases.append(f"{task_id}) {script};;\n")
        timed = time_swamr(
            clone,
            tasks,
            agent=f"case $SWAMR_TASK_ID in\n{''.join(cases)}esac",
            install=self.install,
            qa=[self.test],
            integration=[self.test, *["! ls replay-fault-*"] * faults],
            start_after=start_after,
        )
        self._check_tree(clone)
        if faults and git(clone, "log", "--format=%h", f"{self.base}..main", "--", "replay-fault-*"):
            raise ReplayError(f"a fault landed on main in {clone}")
        return timed

    def _changed(self, commit, *pathspecs):
        return git(self.source, "diff-tree", "-r", "--name-only", f"{commit}^", commit, "--", *pathspecs)

    def _apply(self, commit):
        """Only the paths that the commit changed are touched, so a wrong base cannot give the right tree."""
        return f"sleep {2 * self.test_seconds:.3f}; git update-index -q --refresh; git read-tree -mu {commit}^ {commit}"

    def _clone(self, name):
        clone = new_repository(self.scratch / name / "repository")
        git(clone, "fetch", "-q", "--update-shallow", self.source, f"{self.commits[-1]}:refs/replay/last")
        git(clone, "reset", "-q", "--hard", self.base)
        return clone

    def _check_tree(self, clone):
        if differing := git(clone, "diff-tree", "-r", "--name-only", "main", self.commits[-1]):
            raise ReplayError(f"main in {clone} is not the real tree; these differ:\n{differing}")


def row(name, timed, against, target=None):
    ratio = timed.seconds / against
    verdict = f"{target:.2f} | {'holds' if ratio <= target else 'MISSED'}" if target else " | "
    counts = f"{timed.agent_calls} | {timed.installs}"
    print(f"| {name} | {timed.seconds:.1f} s | {against:.1f} s | {counts} | {ratio:.3f} | {verdict} |", flush=True)
    return not target or ratio <= target


def run_chain(chain, cases, side_by_side):
    print("\n| case | swamr | against | agent calls | installs | ratio | at most | |\n" + "|---" * 8 + "|", flush=True)
    results, plain = [], [case for case in ("default", "submitted", "landed") if case in cases]
    with ThreadPoolExecutor(6 if side_by_side else 1) as pool:
        loop = pool.submit(chain.time_loop) if plain else None
        runs = {case: pool.submit(chain.time_swamr, None if case == "default" else case) for case in plain}
        faulty = [pool.submit(chain.time_swamr, each, faults=True) for each in ("landed", None) if "faults" in cases]
        for case, run in runs.items():
            results.append(row(f"{case}, against the loop", run.result(), loop.result(), TARGETS.get(case)))
    if faulty:
        landed, stacked = (run.result() for run in faulty)
        results.append(row('faults, against "landed"', stacked, landed.seconds, TARGETS["faults"]))
        extra = [each.agent_calls - len(chain.ids) for each in (stacked, landed)]
        print(
            f'\n{counted(len(chain.ids[4::10]), "fault")}. Extra agent calls: {extra[0]} stacked, {extra[1]} "landed".'
        )
    if chain.tests_in_loop:
        print(f"\nIn the loop, the tests took {statistics.mean(chain.tests_in_loop):.2f} s on average.")
    return all(results)


def graphs_in(folders):
    """Each plan's tasks, ticked or not, with what they wait for."""
    graphs = {}
    for path in sorted(path for folder in folders for path in folder.rglob("*") if path.is_file()):
        try:
            plan = read_plan(path.read_text(errors="replace"), str(path))
        except PlanError:
            print(f"{path} is left out, as swamr cannot read it as a plan", file=sys.stderr)
            continue
        ids = {task.id: f"T{number}" for number, task in enumerate(plan.tasks, 1)}
        needs = {t.id: [*t.depends_on, *(n for name in t.after for n in plan.barriers[name])] for t in plan.tasks}
        graphs[path] = {ids[task]: sorted({ids[need] for need in needs[task]}) for task in needs}
    if not graphs:
        raise ReplayError(f"there is no plan in {', '.join(map(str, folders))}")
    return graphs


def bound_in_tasks(needs):
    return max(len(needs) / SLOTS, *graph.remaining(needs, dict.fromkeys(needs, 1)).values())


def time_graph(needs, folder, test_seconds, install_seconds):
    repository = new_repository(folder / "repository")
    git(repository, "commit", "-q", "--allow-empty", "-m", "Start")
    (folder / "needs").mkdir()
    for task in needs:
        (folder / "needs" / task).write_text(" ".join(needs[task]))
    timed = time_swamr(
        repository,
        [{"id": task, "task": f"Do {task}", "dependsOn": needs[task]} for task in needs],
        agent=f'cat /dev/null $(cat "${{calls%/*}}/needs/$SWAMR_TASK_ID"); sleep {2 * test_seconds:.3f}; '
        'echo > "$SWAMR_TASK_ID"',
        install=f"sleep {install_seconds:.3f}",
        qa=[f"sleep {test_seconds:.3f}"],
        integration=[f"sleep {test_seconds:.3f}"],
    )
    if set(git(repository, "ls-tree", "--name-only", "main").split()) != set(needs):
        raise ReplayError(f"main in {repository} does not have one file for each task")
    return timed.seconds


def run_graphs(graphs, scratch, test_seconds, install_seconds, at_once):
    """A loop of sleeps takes their sum, so that is computed. Runs that go side by side can only slow each other."""
    bounds = {path: 3 * test_seconds * bound_in_tasks(needs) for path, needs in graphs.items()}
    loops = {path: install_seconds + 3 * test_seconds * len(needs) for path, needs in graphs.items()}
    with ThreadPoolExecutor(at_once) as pool:
        runs = {}
        for number, path in enumerate(sorted(graphs, key=bounds.get, reverse=True)):
            folder = scratch / f"graph-{number}"
            runs[path] = pool.submit(time_graph, graphs[path], folder, test_seconds, install_seconds)
            # Started together, they would time each other's imports.
            time.sleep(min(test_seconds, 1) if number < at_once else 0)
        took = {path: runs[path].result() for path in graphs}
    print("\n| plan | tasks | loop | bound | swamr | speed-up | over the bound |\n" + "|---" * 7 + "|")
    lines = [(path.name, len(graphs[path]), loops[path], bounds[path], took[path]) for path in graphs]
    lines.append(("all", *map(sum, list(zip(*lines, strict=True))[1:])))
    for name, tasks, loop, bound, ours in lines:
        times = " | ".join(f"{each:.1f} s" for each in (loop, bound, ours))
        print(f"| {name} | {tasks} | {times} | {loop / ours:.2f} | {ours / bound:.3f} |")
    ratios, target = [took[path] / bounds[path] for path in graphs], TARGETS["graphs"]
    speed_ups = [loops[path] / took[path] for path in graphs]
    holds = sum(took.values()) / sum(bounds.values()) <= target
    print(
        f"\nSpeed-up: median {statistics.median(speed_ups):.2f}, from {min(speed_ups):.2f} to {max(speed_ups):.2f}."
        f"\nOver the bound: median {statistics.median(ratios):.3f}, worst {max(ratios):.3f}; "
        f"{sum(ratio <= target for ratio in ratios)} of {counted(len(ratios), 'plan')} within {target}. "
        f"For all together, that target {'holds' if holds else 'is MISSED'}."
    )
    return holds


def parse(arguments):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("range", help="such as HEAD~20..HEAD; the tests must pass at its start and at every commit")
    parser.add_argument("--install", required=True, help="a shell command")
    parser.add_argument("--test", required=True, help="a shell command")
    parser.add_argument("--plans", type=Path, nargs="+", default=[], metavar="FOLDER", help="for the case `graphs`")
    parser.add_argument("--cases", nargs="+", choices=[*TARGETS, "landed"], help="by default, all but `landed`")
    parser.add_argument(
        "--pad", type=float, nargs=2, metavar=("TEST", "INSTALL"), help="make each take at least so many seconds"
    )
    parser.add_argument("--at-once", type=int, default=8, metavar="N", help="how many graphs run side by side")
    parser.add_argument(
        "--side-by-side",
        action="store_true",
        help="run the chain's cases at once, so that a busy machine slows all alike",
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder, and leave it there")
    options = parser.parse_args(arguments)
    options.cases = set(options.cases or [case for case in TARGETS if case != "graphs" or options.plans])
    if missing := [path for path in (options.repository, *options.plans) if not path.is_dir()]:
        parser.error(f"{missing[0]} is not a folder")
    if "graphs" in options.cases and not options.plans:
        parser.error("the case `graphs` needs --plans")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists; give --keep a new folder")
    if options.pad:
        if not all(0 <= each < 86400 for each in options.pad):
            parser.error("--pad takes two numbers of seconds, each under a day")
        options.test, options.install = map(padded, (options.test, options.install), options.pad)
    if options.at_once < 1:
        parser.error("--at-once must be 1 or more")
    return options


def main(arguments):
    """The exit code is 1 if a target is missed, and 2 if the replay itself fails."""
    options = parse(arguments)
    with tempfile.TemporaryDirectory(prefix="swamr-replay-") as temporary:
        scratch = (options.keep or Path(temporary)).resolve()
        try:
            graphs = graphs_in(options.plans) if "graphs" in options.cases else {}
            chain = Chain(options.repository, options.range, options.install, options.test, scratch)
            print(
                f"{counted(len(chain.ids), 'commit')}, {len(chain.reinstalls)} with a new manifest. "
                f"The install takes {chain.install_seconds:.2f} s, "
                f"the tests {chain.test_seconds:.2f} s and the agent {2 * chain.test_seconds:.2f} s."
            )
            holds = run_chain(chain, options.cases, options.side_by_side) if options.cases - {"graphs"} else True
            if graphs:
                holds &= run_graphs(graphs, scratch, chain.test_seconds, chain.install_seconds, options.at_once)
        except ReplayError as error:
            print(error, file=sys.stderr)
            return 2
    print(f"\nThe load over the last five minutes was {os.getloadavg()[1]:.1f}, on {os.cpu_count()} cores.")
    return int(not holds)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
