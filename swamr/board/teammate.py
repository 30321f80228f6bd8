"""The program that a team session runs. It starts the agent, and on exit kills every process that the agent started."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from swamr.agents.execute import execute
from swamr.agents.executor import Executor
from swamr.agents.job import Job
from swamr.board.sessions import Launch
from swamr.processes import Control, Tree

WEEK = 7 * 24 * 3600
_TERMINAL = ("TERM", "TMUX", "TMUX_PANE")
_OWN_VARIABLES = ("SWAMR_TEAM", "SWAMR_AS", "SWAMR_INBOX", "SWAMR_DIR", "SWAMR_PLAN")


def main(launch_file: Path) -> None:
    launch = Launch.model_validate_json(launch_file.read_bytes())
    launch_file.unlink()
    terminal = {name: os.environ[name] for name in _TERMINAL if name in os.environ}
    os.environ.clear()
    os.environ.update(launch.env | terminal)
    folder = launch_file.parent
    try:
        failure = _run_executor(launch.executor, launch, folder) if launch.executor else _run_command(launch, folder)
    except OSError as error:
        failure = str(error)
    if failure:
        text = f"My agent stopped: {failure}".replace("\0", "")
        subprocess.run([sys.executable, "-P", "-m", "swamr", "mail", "--to", "leader", "--msg", text])


def _run_command(launch: Launch, folder: Path) -> str | None:
    prompt = folder / "prompt.md"
    filled = {"{prompt}": prompt.read_text(), "{prompt_file}": str(prompt)}
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit())
    # Ctrl-C in the session is for the agent.
    signal.signal(signal.SIGINT, lambda *_: None)
    with Tree(folder / "processes") as tree:
        env = {**os.environ, **tree.mark, "SWAMR_PROMPT_FILE": str(prompt), "PWD": str(launch.root)}
        agent = subprocess.Popen([filled.get(word, word) for word in launch.command], cwd=launch.root, env=env)
        tree.add(agent.pid)
        code = agent.wait()
    return f"{launch.command[0]} ended with status {code}" if code else None


def _run_executor(executor: Executor, launch: Launch, folder: Path) -> str | None:
    control = Control(records=folder / "processes")
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: control.cancel.set())
    prompt, log = folder / "prompt.md", folder / "session.log"
    (folder / ".agent").mkdir(exist_ok=True)
    log.touch()
    job = Job(
        task_id=folder.name,
        prompt=prompt.read_text(),
        prompt_file=prompt,
        worktree=launch.root,
        task_dir=folder,
        agent_dir=folder / ".agent",
        log=log,
        env={name: value for name, value in os.environ.items() if name in _OWN_VARIABLES},
        timeout_seconds=WEEK,
        trust=launch.trust,
        control=control,
    )
    # An executor writes to its log, so that is what a person who attaches should see.
    viewer = subprocess.Popen(["tail", "-f", str(log)]) if sys.stdout.isatty() else None
    try:
        reply = execute(executor, job)
    finally:
        if viewer:
            viewer.terminate()
    return f"{reply.failure.message}\nIts log is {log}" if reply.failure and not reply.cancelled else None


if __name__ == "__main__":
    main(Path(sys.argv[1]))
