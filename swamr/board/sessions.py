"""A team member's agent as a process that outlives `swamr team join`: in a tmux session, or else detached."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import BaseModel

from swamr.agents.executor import Executor
from swamr.agents.registry import load_executors
from swamr.board.locations import BoardPaths
from swamr.config import load_config
from swamr.errors import SwamrError
from swamr.files import write_atomic
from swamr.processes import FORGE_TOKEN, end_recorded
from swamr.processes.tree import started_at
from swamr.resources import render

END_SECONDS = 10


class Launch(BaseModel):
    """What a session runs: a command that has the terminal to itself, or else an executor."""

    command: list[str] = []
    executor: Executor | None = None
    trust: bool = False
    root: Path = Path()
    env: dict[str, str] = {}

    @classmethod
    def choose(cls, locations: BoardPaths, command: list[str], executor: str | None, trust: bool) -> "Launch":
        """The command given, else the executor named, else [board] team_command, else the first executor."""
        if command := command or ([] if executor else locations.config.team_command):
            if not shutil.which(locations.layout.root / command[0] if os.sep in command[0] else command[0]):
                raise SwamrError(f"the agent cannot start: {command[0]} was not found; install it, or correct its name")
            return cls(command=command)
        known = load_executors(load_config(locations.layout.config), locations.layout, executor)
        if not (first := next((candidate for candidate in known.values() if candidate.routed), None)):
            raise SwamrError("no agent is configured; give --executor NAME, a command after `--`, or --no-spawn")
        if missing := first.missing():
            raise SwamrError(missing)
        return cls(executor=first, trust=trust)


class _Record(BaseModel):
    pid: int
    started: float
    """With the id, this tells our process from a later one."""
    in_tmux: bool


def _tmux(*arguments: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(["tmux", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)


class Session:
    def __init__(self, locations: BoardPaths, team: str, member: str) -> None:
        self._locations, self._team, self._member = locations, team, member
        self.name = f"swamr-{team}-{member}"
        self.folder = locations.team(team) / "members" / member
        self.log = self.folder / "session.log"
        self._record = self.folder / "session.json"

    def running(self) -> str | None:
        """What the session is called, if it runs. A tmux session of this name counts, whoever started it."""
        if shutil.which("tmux") and not _tmux("has-session", "-t", f"={self.name}").returncode:
            return self.name
        process = self._process()
        return f"{self.name} (process {process.pid})" if process else None

    def _recorded(self) -> _Record | None:
        return _Record.model_validate_json(self._record.read_bytes()) if self._record.exists() else None

    def _process(self) -> psutil.Process | None:
        if record := self._recorded():
            with suppress(psutil.Error):
                process = psutil.Process(record.pid)
                if started_at(process, record.started) and process.status() != psutil.STATUS_ZOMBIE:
                    return process
        return None

    def start(self, launch: Launch) -> str:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        inbox = str(self._locations.inbox(self._team, self._member))
        (self.folder / "prompt.md").write_text(
            render("prompts/teammate.md", team=self._team, name=self._member, inbox=inbox)
        )
        own = {"TEAM": self._team, "AS": self._member, "INBOX": inbox}
        env = {
            **os.environ,
            **self._locations.layout.variables,
            **{f"SWAMR_{name}": value for name, value in own.items()},
        }
        env.pop(FORGE_TOKEN, None)
        # A tmux server that is already running has an environment of its own, and arguments are public. So all goes
        # in a file that only this user can read, which the session removes.
        launch_file = self.folder / "launch.json"
        launch_file.write_text(
            launch.model_copy(update={"root": self._locations.layout.root, "env": env}).model_dump_json()
        )
        command = [sys.executable, "-P", "-m", "swamr.board.teammate", str(launch_file)]
        in_tmux = bool(shutil.which("tmux"))
        try:
            pid = self._in_tmux(command) if in_tmux else self._detached(command)
        except BaseException:
            launch_file.unlink(missing_ok=True)
            raise
        with suppress(psutil.Error):
            record = _Record(pid=pid, started=psutil.Process(pid).create_time(), in_tmux=in_tmux)
            write_atomic(self._record, record.model_dump_json().encode())
        return self.name if in_tmux else f"{self.name} (process {pid})"

    def _in_tmux(self, command: list[str]) -> int:
        done = _tmux("new-session", "-d", "-s", self.name, "-P", "-F", "#{pane_pid}", "--", *command)
        if done.returncode or not done.stdout.strip().isdigit():
            raise SwamrError(f"tmux could not start {self.name}: {done.stderr.strip()}; fix that, or use --no-spawn")
        return int(done.stdout)

    def _detached(self, command: list[str]) -> int:
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            ).pid

    def end(self) -> None:
        """Stop what `start` started, and nothing else."""
        record = self._recorded()
        if process := self._process():
            with suppress(psutil.NoSuchProcess):
                process.terminate()
                # It is not our child, so nothing tells us when it is gone.
                deadline = time.monotonic() + END_SECONDS
                while self._process() and time.monotonic() < deadline:
                    time.sleep(0.02)
                if self._process():
                    process.kill()
        end_recorded(self.folder / "processes")
        # tmux may be set to keep a pane whose program has ended.
        if record and record.in_tmux and shutil.which("tmux"):
            panes = _tmux("list-panes", "-s", "-t", f"={self.name}", "-F", "#{pane_pid}").stdout.split()
            if str(record.pid) in panes:
                _tmux("kill-session", "-t", f"={self.name}")
        self._record.unlink(missing_ok=True)


def stopped_members(locations: BoardPaths, team: str) -> set[str]:
    """The members of a team whose agent was started by swamr and has ended. A hub that is no team has none."""
    records = (locations.layout.local / "teams").glob("*/members/*/session.json")
    started = [path.parent.name for path in records if path.parents[2].name == team]
    return {member for member in started if not Session(locations, team, member)._process()}
