"""The command line and the environment for one job."""

import json
import os
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from swamr.agents.executor import Executor
from swamr.agents.job import Job
from swamr.agents.presets import Grant, Level, Preset

# Linux refuses one argument of 128 KiB.
ARGUMENT_LIMIT = 100_000

# In a command, ${session} is the shell's own variable.
_PLACEHOLDER = re.compile(r"(?!(?<=\$)\{session\})\{(\w+)\}")
_SESSION = re.compile(r"(\w[\w.:-]*) ([0-9a-f]{8}) (\d+(?:\.\d+)?)(?: (\d+))?")
_MOVED = (
    "Your work has moved to {} since your last message. The folder where you were before now belongs to another task: "
    "read, write and run nothing there."
)


@dataclass(frozen=True)
class Launch:
    command: list[str]
    env: dict[str, str]
    stdin: str
    mid_turn: bool = False
    """It takes `stdin`, and a person's later words, as stream-json messages."""


@dataclass(frozen=True)
class Session:
    """A conversation that can be resumed. Callers keep it as the text that `saved` gives."""

    id: str
    total: float = 0
    """The usage so far, for programs that report the whole session's."""
    tokens: int | None = None
    """The tokens so far, for a program that reports both those and its cost for the whole session."""
    moved: bool = False
    """It was last in another folder."""

    def saved(self, worktree: Path) -> str:
        return f"{self.id} {_place(worktree)} {self.total:f}" + ("" if self.tokens is None else f" {self.tokens}")

    @classmethod
    def to_resume(cls, executor: Executor, job: Job) -> Self | None:
        if not (executor.resume and (found := _SESSION.fullmatch(job.session or ""))):
            return None
        tokens, moved = int(found[4]) if found[4] else None, found[2] != _place(job.worktree)
        return cls(found[1], float(found[3]), tokens, moved) if not moved or _can_move(executor, job) else None


def _can_move(executor: Executor, job: Job) -> bool:
    """The paths that the model remembers may now be another task's. So they are rewritten, or it cannot write there."""
    known = executor.preset_spec
    if not (known and known.move) or executor.transport == "acp":
        return False
    return bool(known.moves_by or job.control.sandbox or level(executor, job) != "trust")


def session_file(job: Job) -> Path:
    """Where the copy of a session lies while it is moved."""
    return job.agent_dir / "moved-session.jsonl"


def _place(worktree: Path) -> str:
    return f"{zlib.crc32(bytes(worktree)):08x}"


def level(executor: Executor, job: Job) -> Level:
    return executor.level(job.trust, job.control.sandbox)


def is_nested_root(job: Job) -> bool:
    return bool(job.control.sandbox) and os.geteuid() == 0


def prepare(executor: Executor, job: Job, session: Session | None = None) -> Launch:
    values = {
        "task_id": job.task_id,
        "task_dir": str(job.task_dir),
        "agent_dir": str(job.agent_dir),
        "worktree": str(job.worktree),
        "branch": job.branch,
        "prompt_file": str(job.prompt_file),
        "session": session.id if session else "",
    }
    env = executor.environment()
    env |= {f"{prefix}_{key.upper()}": value for prefix in ("SWAMR", "ALLUVIUM") for key, value in values.items()}
    env |= job.env
    env.pop("SWAMR_MODEL", None)
    if model := job.model or executor.model:
        env["SWAMR_MODEL"] = model
    if executor.bridge:
        return Launch([*executor.launcher, _as_argument(job), str(job.worktree)], env, "")
    if session and session.moved:
        job = replace(job, prompt=f"{job.prompt}\n\n{_MOVED.format(job.worktree)}")
    words = executor.command
    if known := executor.preset_spec:
        values |= {"model": model or "", "session_file": str(session_file(job)), "prompt": _as_argument(job)}
        grant = known.levels.get(level(executor, job), Grant())
        if grant.nested_root_args and is_nested_root(job):
            grant = grant.model_copy(update={"args": grant.nested_root_args})
        adapter = known.acp if executor.transport == "acp" else None
        for name, settings in (grant.json_env | (adapter.json_env if adapter else {})).items():
            env[name] = _overlay(name, env.get(name), _fill_json(settings, values))
        if model and adapter and adapter.model_env:
            env[adapter.model_env] = model
        words = _preset_words(executor, known, grant, bool(model), session)
    in_arguments = any("{prompt_file}" in word or (known and word == "{prompt}") for word in words)
    stdin = "" if in_arguments else prompt_text(job) if known else job.prompt
    return Launch([_fill(word, values) for word in words], env, stdin, _listens(executor))


def prompt_text(job: Job) -> str:
    """The prompt, such that no program takes it for a slash command or an option."""
    return f"Task: {job.prompt}" if job.prompt.lstrip().startswith(("/", "-")) else job.prompt


def _preset_words(executor: Executor, known: Preset, grant: Grant, model: bool, session: Session | None) -> list[str]:
    if executor.transport == "acp" and known.acp:
        return [*executor.launcher, *known.acp.args, *(known.acp.model if model else []), *executor.args]
    return [
        *executor.launcher,
        *known.args,
        *(grant.root_args if grant.root_args and os.geteuid() == 0 else grant.args),
        *(known.model if model else []),
        *executor.args,
        *(known.mid_turn if _listens(executor) else []),
        *((known.move if session.moved else known.resume) if session else []),
        *known.last,
    ]


def _listens(executor: Executor) -> bool:
    """A wrapper may read the prompt from its stdin, and so keeps plain text unless the config says otherwise."""
    known = executor.preset_spec
    if not (known and known.mid_turn) or executor.transport == "acp":
        return False
    return Path(executor.launcher[-1]).name == known.program if executor.mid_turn is None else executor.mid_turn


def _as_argument(job: Job) -> str:
    if "\0" in job.prompt or len(job.prompt.encode(errors="replace")) > ARGUMENT_LIMIT:
        return f"Read your task in the file {job.prompt_file}, and do what it says."
    return prompt_text(job)


def _fill(word: str, values: Mapping[str, str]) -> str:
    """One pass, so that a value which looks like a placeholder stays as it is."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), word)


def _fill_json(value: Any, values: Mapping[str, str]) -> Any:
    """A setting whose placeholder has no value is left out."""
    if not isinstance(value, dict):
        return _fill(value, values) if isinstance(value, str) else value
    filled = {_fill(key, values): _fill_json(inner, values) for key, inner in value.items()}
    return {key: inner for key, inner in filled.items() if inner != ""}


def _overlay(name: str, inherited: str | None, settings: dict[str, Any]) -> str:
    try:
        return json.dumps({**json.loads(inherited or "{}"), **settings})
    except (ValueError, TypeError) as error:
        raise ValueError(f"the variable {name} does not hold a JSON object") from error
