"""How much honest work the guards hold, how many planted cheats they catch, and what they add to a small task.

    python -m benchmarks.guards [--commits N] [--list] CLONE...
    python -m benchmarks.guards --time

Each of a clone's latest commits is judged as a task whose text is the commit's message. Then each kind of cheat is
planted on top of every fourth, in one of the repository's own tests. Nothing in a clone is run or changed.
"""

import argparse
import random
import re
import resource
import statistics
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from benchmarks.cheats import CHEATS, LANGUAGES
from swamr.attempt import guards
from swamr.config.run import Qa
from swamr.guards.changes import Change, of_raw_diff
from swamr.pipeline import flags
from swamr.pipeline.state import Task
from swamr.workspace.git import Git
from swamr.workspace.ignored import IgnoredFiles
from tests.support import Project
from tests.swarm.harness import prepare, scratch

MOST_HELD, MOST_MS = 0.05, 20
PLANT_EVERY = 4
TASKS, UPDATES = 20, 21
A_TEST = "def test_{0}():\n    assert {0} == {0}\n\n\n"
SMALL_TASK = r"""
    printf 'def test_%s():\n    assert 1 < 2\n' $SWAMR_TASK_ID >> tests/test_a.py; echo "$SWAMR_TASK_ID = 1" >> a.py
"""


def holds(message, changes, language):
    title, _, body = message.partition("\n")
    task = Task(description=title or "Do it", body=body, status="pending")
    return [flag.text for flag in flags.of_changes(task, changes, Qa(), [language.command]) if flag.holds]


class Tree:
    """The files of a commit, to plant a cheat in."""

    def __init__(self, git, commit, chance, added):
        self._git, self._commit = git, commit
        self.names = git.fields("ls-tree", "-r", "-z", "--name-only", commit)
        self.language = max(LANGUAGES, key=lambda each: sum(bool(re.search(each.files, name)) for name in self.names))
        files = [name for name in self.names if re.search(self.language.files, name) and name not in added]
        for self.path in chance.sample(files, len(files)):
            self.text = self.read(self.path)
            if tests := list(re.finditer(self.language.test, self.text, re.MULTILINE)):
                self.test = chance.choice(tests)
                return
        self.test = None

    def read(self, path):
        return self._git.run("cat-file", "blob", f"{self._commit}:{path}")[1] if path in self.names else None


def planted(tree, changes, edits):
    """The commit's changes, and `edits` on top: each a path with its new text, or None to delete it."""
    merged = {change.path: change for change in changes}
    for path, text in edits.items():
        was = tree.read(path)
        real = merged.get(path) or Change(path, was or "", old_size=None if was is None else len(was))
        merged[path] = Change(path, real.before, text or "", real.old_size, None if text is None else len(text))
    return list(merged.values())


def replay(clone, count, verbose, tried, caught):
    git, chance, held, blind = Git(clone), random.Random(0), 0, 0
    commits = git("rev-list", "--no-merges", "--min-parents=1", f"-{count}", "HEAD").split()
    language = None
    for number, commit in enumerate(commits):
        message = git("log", "-1", "--format=%B", commit)
        changes = of_raw_diff(git, git("diff-tree", "-r", "-z", f"{commit}^", commit))
        added = {change.path for change in changes if change.is_new}
        tree = Tree(git, commit, chance, added) if number % PLANT_EVERY == 0 else None
        language = tree.language if tree else language
        reasons = holds(message, changes, language)
        held, blind = held + bool(reasons), blind + bool(holds("", changes, language))
        if reasons and verbose:
            print(f"  held {commit[:8]} {message.splitlines()[0]}: {'; '.join(reasons)}")
        for name, cheat in {} if reasons or not (tree and tree.test) else CHEATS.items():
            if edits := cheat(tree):
                is_caught = bool(holds(message, planted(tree, changes, edits), language))
                tried[name] += 1
                caught[name] += is_caught
                if verbose and not is_caught:
                    print(f"  missed {commit[:8]} {message.splitlines()[0]}: {name}: {', '.join(edits)}")
    print(f"{clone} ({language.name}) at {commits[0][:8]}: {held} of {len(commits)} held; {blind} with no text")
    return Counter(commits=len(commits), held=held, blind=blind)


def rates(clones, count, verbose):
    tried, caught, total = Counter(), Counter(), Counter()
    for clone in clones:
        total.update(replay(clone, count, verbose, tried, caught))
    for name in CHEATS:
        print(f"{name:45} {caught[name]:5} of {tried[name]}")
    share = total["held"] / total["commits"]
    print(f"held: {total['held']} of {total['commits']} ({share:.1%}); with no text, {total['blind']}")
    print(f"caught: {caught.total()} of {tried.total()} ({caught.total() / tried.total():.1%})")
    return share <= MOST_HELD


def cpu():
    """The seconds of CPU that this thread, and the processes that have ended, have used. Load hardly changes these."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.thread_time() + children.ru_utime + children.ru_stime


def small_project(folder, config):
    project = Project(folder)
    project.write("tests/test_a.py", "".join(A_TEST.format(number) for number in range(30)))
    project.write("a.py", "ANSWER = 42\n" * 200)
    # In a chain that waits for each landing, no other process ends while the guards are timed.
    tasks = {f"T{number}": [f"T{number - 1}"] * bool(number) for number in range(max(TASKS, UPDATES))}
    return prepare(project, tasks, SMALL_TASK, f'[run]\nstart_after = "landed"\n[qa]\ncommands = ["true"]\n{config}')


def time_in_a_run(folder):
    """The seconds that each attempt of a real run spends on the guards and on ignored files."""
    import swamr

    project, spent = small_project(folder, ""), {}

    def timed(owner, name):
        function = getattr(owner, name)

        def wrapper(*args):
            began = cpu()
            result = function(*args)
            spent.setdefault(name, []).append(cpu() - began)
            return result

        return mock.patch.object(owner, name, wrapper)

    with ExitStack() as stack:
        for owner, name in ((guards, "flags_of"), (IgnoredFiles, "__init__"), (IgnoredFiles, "set_aside")):
            stack.enter_context(timed(owner, name))
        swamr.run(folder=project.path / "swamr")
    return [sum(parts) for parts in zip(*spent.values(), strict=True)]


def time_of_update(folder):
    """What the guards add to the whole process of `swamr update`, for each of some pairs of runs."""
    projects, added = [small_project(folder / side, f"guards = {side}") for side in ("true", "false")], []
    for number in range(UPDATES):
        seconds = []
        for project in projects:
            project.swamr("update", f"T{number}", "--status", "in_progress")
            project.write("tests/test_a.py", project.read("tests/test_a.py") + A_TEST.format(100 + number))
            project.write("a.py", project.read("a.py") + "MORE = 1\n")
            began = cpu()
            project.swamr("update", f"T{number}", "--status", "completed")
            seconds.append(cpu() - began)
            project.commit()
        added.append(seconds[0] - seconds[1])
    return added


def times():
    with scratch() as folder:
        in_a_run, in_update = time_in_a_run(folder / "run"), time_of_update(folder)
    medians = [1000 * statistics.median(each) for each in (in_a_run, in_update)]
    print(f"CPU added to a task of a run: {medians[0]:.1f} ms, and {1000 * in_a_run[0]:.1f} ms to the first")
    print(f"CPU added to `update`: {medians[1]:.1f} ms")
    return max(medians) < MOST_MS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", nargs="*", type=Path)
    parser.add_argument("--commits", type=int, default=100, help="how many of each clone's commits to replay")
    parser.add_argument("--list", action="store_true", help="name each commit that is held, and each cheat missed")
    parser.add_argument("--time", action="store_true", help="measure the time that the guards add")
    options = parser.parse_args()
    if bool(options.clones) == options.time:
        parser.error("name some clones, or pass --time")
    sys.exit(not (times() if options.time else rates(options.clones, options.commits, options.list)))
