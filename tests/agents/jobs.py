"""Making executors, jobs, tasks and attempts for tests."""

import json
import sys
import textwrap
from datetime import UTC, datetime, timedelta

from swamr.agents.job import Job
from swamr.agents.registry import load_executors
from swamr.config import load_config
from swamr.layout import Layout
from swamr.pipeline.state import Task
from swamr.routing.history import AttemptRecord

NOON = datetime(2030, 6, 1, 12, tzinfo=UTC)


def at(seconds):
    return NOON + timedelta(seconds=seconds)


def configured(folder, text, chosen=None):
    """The executors of a project in `folder` whose config.toml is `text`."""
    layout = Layout(folder / "swamr")
    layout.dir.mkdir(parents=True, exist_ok=True)
    layout.config.write_text(textwrap.dedent(text))
    return load_executors(load_config(layout.config), layout, chosen)


def agent(folder, settings):
    return next(iter(configured(folder, f"[agent]\n{settings}").values()))


def script(folder, shell, settings=""):
    return agent(folder, f"command = {json.dumps(['sh', '-c', shell])}\n{settings}")


def replaying(folder, preset, events, settings="", code=0):
    """A preset whose program notes its arguments in `argv.json`, prints `events` and exits with `code`."""
    lines = "".join((event if isinstance(event, str) else json.dumps(event)) + "\n" for event in events)
    source = f"import json, sys; json.dump(sys.argv[1:], open('argv.json', 'w')); print({lines!r}); sys.exit({code})"
    return agent(folder, f'preset = "{preset}"\nprogram = {json.dumps([sys.executable, "-c", source])}\n{settings}')


def job(folder, prompt="Do it.", task_id="T1", **fields):
    worktree, task_dir = folder / "work tree", folder / "task"
    worktree.mkdir(exist_ok=True)
    (task_dir / ".agent").mkdir(parents=True, exist_ok=True)
    (task_dir / "prompt.md").write_text(prompt)
    paths = (task_dir / "prompt.md", worktree, task_dir, task_dir / ".agent", task_dir / "log")
    return Job(task_id, prompt, *paths, **fields)


def task(description="Make it", **fields):
    return Task(**{"id": "T1", "description": description, "status": "pending", **fields})


def attempt(executor, passed=None, of=None, started=NOON, run_id="run", seconds=1, **fields):
    ended = started + timedelta(seconds=seconds)
    return AttemptRecord(
        run_id=run_id,
        task=of or task(),
        attempt_id="a",
        executor=executor,
        started=started,
        ended=ended,
        outcome="delegated"
        if fields.get("children")
        else {True: "passed", False: "failed", None: "interrupted"}[passed],
        **fields,
    )
