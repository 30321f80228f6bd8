"""Driving the real `swamr` command, real git and scripted agents from a test."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from functools import partial
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent
TOOLS = ROOT / ".tools"
CORPUS = ROOT.parent / "shared" / "corpus"


def table(*rows, columns="ID | Task | Depends On"):
    """A plan of one table, from rows such as `B | Second | A`."""
    rule = " | ".join("---" for _ in columns.split("|"))
    return "# Project Plan: Test\n\n## Phase 1: Build\n\n" + "".join(f"| {row} |\n" for row in (columns, rule, *rows))


def wait_for(condition, seconds=60):
    """Return the first true value of `condition()`. The limit is generous: it only catches a hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.03)
    return value


def require(present, reason):
    """Skip a test whose outside program is missing, unless `make test-all` has promised that it is there."""
    if not present:
        (pytest.fail if os.environ.get("SWAMR_TEST_ALL") else pytest.skip)(f"{reason}; `make test-all` installs it")


class Project:
    PATH = os.pathsep.join(dict.fromkeys([str(BIN), str(Path(shutil.which("git")).parent), "/usr/bin", "/bin"]))
    # A `ForkServer` under pytest. The benchmarks have none, and so measure the executable.
    forks = None

    def __init__(self, path):
        self.path = path
        self.path.mkdir(parents=True, exist_ok=True)
        self._started = []

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def read(self, name):
        return (self.path / name).read_text()

    def swamr(self, *args, code=0, cwd=None, env=None, input="", executable=False, script=None):
        """Run the command, and check its exit code (unless `code` is None) and that it printed no traceback.

        It runs as a fork (see `tests/forking.py`), unless `executable` or `env` asks for an interpreter of its own.
        `script` is a Python file to run in its place, such as one that plants a fault and then calls `main`.
        """
        forks, command, env = self._launch(args, env, executable, script)
        run = forks.run if forks else partial(subprocess.run, capture_output=True, text=True)
        done = run(command, cwd=cwd or self.path, env=env, input=input)
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *args, **options):
        return json.loads(self.swamr(*args, "--json", **options).stdout)

    def start(self, *args, env=None, executable=False, script=None):
        """Start the command in the background. Its stdout and stderr go to the file `process.output`."""
        output = self.path.parent / f"{self.path.name}-output-{len(self._started)}.txt"
        forks, command, env = self._launch(args, env, executable, script)
        start = forks.start if forks else subprocess.Popen
        with output.open("w") as file, Path(os.devnull).open() as nothing:
            process = start(
                command, cwd=self.path, env=env, stdin=nothing, stdout=file, stderr=file, start_new_session=True
            )
        process.output = output
        self._started.append(process)
        return process

    def _launch(self, args, env, executable, script):
        """The fork server, if it is to be used, the command line and the whole environment."""
        command, env = [script or BIN / "swamr", *map(str, args)], {**os.environ, **(env or {})}
        if self.forks and not executable and self.forks.can_run(env):
            return self.forks, command, env
        return None, [sys.executable, "-P", *command] if script else command, env

    def end_processes(self):
        for process in self._started:
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def git(self, *args):
        return subprocess.run(["git", *args], cwd=self.path, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, message="Start"):
        """Commit everything, making the folder a repository first if it is none."""
        if not (self.path / ".git").exists():
            self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def init(self, plan, config="", agent=None):
        """Write a plan and a config and run `init`. `agent` is a shell script; `config` may continue its table."""
        self.write("plan.md", plan)
        self.swamr("init", "plan.md")
        self.configure(config, agent)
        return self

    def configure(self, config="", agent=None):
        head = f"[agent]\ncommand = {json.dumps(['sh', '-c', textwrap.dedent(agent)])}\n" if agent else ""
        self.write("swamr/config.toml", head + textwrap.dedent(config))

    @property
    def state(self):
        return json.loads(self.read("swamr/state.json"))

    def task(self, task_id):
        return self.state["tasks"][task_id]

    def statuses(self):
        return {task_id: task["status"] for task_id, task in self.state["tasks"].items()}
