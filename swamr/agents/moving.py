"""Taking a conversation along to another workspace, for the programs that file their sessions by folder.

The copy names the new folder wherever the old one stood, so the model finds no path there that is now another task's.
"""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from swamr import processes
from swamr.agents.executor import Executor
from swamr.agents.job import Job
from swamr.agents.launch import Session, prepare, session_file
from swamr.errors import SwamrError
from swamr.files import MIB, read_text, write_atomic

_SIZE_LIMIT = 256 * MIB
_SECONDS = 120
_OPENCODE_ID = re.compile(r'"((?:ses|msg|prt)_\w{20})\w{6}"')


def session_for(executor: Executor, job: Job) -> Session | None:
    """The conversation that the job goes on with, ready to be resumed in its worktree."""
    session = Session.to_resume(executor, job)
    way = executor.preset_spec.moves_by if executor.preset_spec else None
    if not (session and session.moved and way):
        return session
    with suppress(SwamrError, OSError, ValueError, KeyError, TypeError):
        return _WAYS[way](executor, job, session)
    with processes.Log(job.log) as log:
        log.write("[swamr] the session could not be moved to this workspace; starting a new one\n")
    return None


def _copy_gemini_file(executor: Executor, job: Job, session: Session) -> Session:
    """`--session-file` then starts a session with that history."""
    env = executor.environment()
    projects = Path(env.get("GEMINI_CLI_HOME") or env["HOME"], ".gemini").resolve() / "tmp"
    # An agent can write there, and a link must not make us read what a sandbox hides from it.
    found = (path for path in projects.glob(f"*/chats/session-*-{session.id[:8]}.jsonl") if path.resolve() == path)
    path = max(found, key=lambda path: path.stat().st_size)
    _write_copy(job, read_text(path, _SIZE_LIMIT), read_text(path.parent.with_name(".project_root"), MIB).strip())
    return session


def _import_into_opencode(executor: Executor, job: Job, session: Session) -> Session:
    """`--session` and `--fork` both stay in the old folder, but a copy that is imported belongs to the present one."""
    path = session_file(job)
    path.unlink(missing_ok=True)
    # It exits before a long export has gone through a pipe.
    _run(executor, job, ["sh", "-c", 'exec "$@" > "$0"', str(path), *executor.launcher, "export", session.id])
    exported = read_text(path, _SIZE_LIMIT)
    # An import passes over the ids that it knows. They sort by their start, so only their ends change.
    copy = _OPENCODE_ID.sub(rf'"\g<1>{os.urandom(3).hex()}"', exported)
    about = json.loads(copy)["info"]
    _write_copy(job, copy, about["directory"])
    _run(executor, job, [*executor.launcher, "import", str(path)])
    return replace(session, id=about["id"])


def _write_copy(job: Job, history: str, old_folder: str) -> None:
    if not Path(old_folder).is_absolute():
        raise ValueError(f"{old_folder} is not a folder's path")
    old, new = (json.dumps(folder, ensure_ascii=False)[1:-1] for folder in (old_folder, str(job.worktree)))
    write_atomic(session_file(job), re.sub(rf"{re.escape(old)}(?![\w-])", lambda _: new, history).encode())


def _run(executor: Executor, job: Job, command: list[str]) -> None:
    env = prepare(executor, job).env
    if not processes.run(command, cwd=job.worktree, log=job.log, env=env, timeout=_SECONDS, control=job.control).ok:
        raise SwamrError(f"{command[0]} failed")


_WAYS: dict[str, Callable[[Executor, Job, Session], Session]] = {
    "gemini-file": _copy_gemini_file,
    "opencode-import": _import_into_opencode,
}
