"""Giving one job to one executor, and learning how it ended."""

import os
import re
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM
from typing import Annotated

from pydantic import AliasChoices, Field, ValidationError

from swamr import processes
from swamr.agents import own_sandbox
from swamr.agents.executor import Executor
from swamr.agents.failures import MESSAGE_LIMIT, by_stderr, last_words, stopped_reply
from swamr.agents.job import Category, Failure, Job, Reply
from swamr.agents.launch import Session, level, prepare
from swamr.agents.moving import session_for
from swamr.agents.stream_input import connected
from swamr.agents.streams import SUMMARY_LIMIT, GaveUp, Transcript
from swamr.config.section import Section
from swamr.errors import SwamrError, listed
from swamr.files import MIB, delete, read_text
from swamr.outcome import total
from swamr.processes import places

USAGE_FILE = "usage.json"

_RESULT_LINE = re.compile(r'^\W*?(\{\s*"status".*\})\W*$', re.MULTILINE)
# How any script can say that its provider, not its work, failed. The numbers are those of sysexits.h.
_EXITS: dict[int, Category] = {os.EX_TEMPFAIL: "rate_limited", os.EX_NOPERM: "permission_denied"}


class Usage(Section, extra="ignore"):
    """The usage.json that a program without structured output may leave in its agent folder."""

    tokens: Annotated[int | None, Field(ge=0, le=10**12, validation_alias=AliasChoices("tokens", "total_tokens"))] = (
        None
    )
    cost: Annotated[float | None, Field(ge=0, validation_alias=AliasChoices("cost_usd", "estimated_cost_usd"))] = None
    session_id: str | None = None


def execute(executor: Executor, job: Job) -> Reply:
    """Run the job to its end. This blocks, may be called from many threads, and reports the program's faults."""
    if job.control.cancel.is_set():
        return Reply(cancelled=True)
    if refusal := _refusal(executor, job):
        return Reply(failure=Failure(category="runtime_error", fault="setup", message=refusal))
    job = replace(job, control=_with_its_settings(executor, job.control))
    try:
        if executor.transport == "acp":
            from swamr.agents.acp.session import run_acp

            job.steering.close()
            reply = run_acp(executor, job)
        else:
            reply = _run_headless(executor, job, session_for(executor, job))
    except (OSError, ValueError) as error:
        message = executor.missing() or f"{executor.name} could not be run: {error}; check its settings"
        return Reply(failure=Failure(category="runtime_error", fault="setup", message=message))
    if executor.known_program and executor.known_program.result_in_reply and not reply.failure:
        _keep_result(reply.summary, job)
    if reply.failure and reply.failure.category == "context_overflow":
        reply.session = None
    if reply.failure and reply.failure.category == "permission_denied":
        login = executor.known_program.login if executor.known_program else "check its login"
        reply.failure.message = f"{reply.failure.message.rstrip('.')}; {login}"
    return reply


def _with_its_settings(executor: Executor, control: processes.Control) -> processes.Control:
    """In a sandbox, a program may write to its own settings, and gets the variables that its table sets."""
    if not control.sandbox:
        return control
    settings = places.expand(executor.known_program.settings if executor.known_program else [], executor.environment())
    return replace(control, sandbox=control.sandbox.with_folders(settings, keep_env=executor.env))


def _refusal(executor: Executor, job: Job) -> str | None:
    known = executor.preset_spec
    if known and executor.transport != "acp" and level(executor, job) not in known.levels:
        return f'{executor.name} skips every approval when headless; pass --trust, or set transport = "acp" for it'
    if known and (model := job.model or executor.model) and model.startswith("-"):
        return f"{model} is not the name of a model; correct `model` in the task or the config"
    if level(executor, job) == "workspace" and (broken := own_sandbox.broken(executor)):
        return broken
    return executor.missing() if executor.bridge else None


def _run_headless(executor: Executor, job: Job, session: Session | None) -> Reply:
    launch = prepare(executor, job, session)
    known, began = executor.known_program, time.time()
    transcript = Transcript(known.output) if known and known.output else None
    (job.agent_dir / USAGE_FILE).unlink(missing_ok=True)
    try:
        read = partial(_read, executor, job, transcript, session) if transcript else None
        with connected(launch, job.steering, read) as (stdin, on_line):
            finished = processes.run(
                launch.command,
                cwd=job.worktree,
                log=job.log,
                env=launch.env,
                stdin=stdin,
                timeout=job.timeout_seconds or executor.timeout_seconds,
                idle_timeout=executor.idle_timeout_seconds,
                on_line=on_line,
                keep_errors=True,
                control=job.control,
            )
    except GaveUp:
        finished = processes.Finished(1, None, "")
    if session and transcript and not finished.stopped and _did_not_resume(transcript):
        with processes.Log(job.log) as log:
            log.write("[swamr] the session could not be resumed; starting a new one\n")
        return _run_headless(executor, job, None)
    if transcript:
        reply = _from_transcript(executor, job, transcript, session)
    else:
        reply = from_usage_file(job.agent_dir, job.worktree)
        reply.summary = finished.tail.strip()[-SUMMARY_LIMIT:]
    if finished.stopped:
        reply = stopped_reply(reply, finished.stopped, executor, job)
        if reply.failure and transcript and not transcript.session:  # It hung while it was starting.
            reply.failure.words = reply.failure.message
        return reply
    if not reply.failure and (finished.exit_code or (transcript and not transcript.finished)):
        reply.failure, reply.if_no_work = _exit_failures(executor, finished, transcript)
    if transcript and not reply.failure and (names := _unwritten(job, transcript.refused_files, began)):
        return _finish_over_acp(executor, job, reply, names)
    return reply


def _read(executor: Executor, job: Job, transcript: Transcript, resumed: Session | None, line: str) -> str:
    before = transcript.session, transcript.tokens, transcript.cost_usd
    text = transcript.read(line)
    if (transcript.session, transcript.tokens, transcript.cost_usd) != before:
        job.on_progress(_from_transcript(executor, job, transcript, resumed))
    return text


def _unwritten(job: Job, refused: list[str], began: float) -> list[str]:
    """A program that was refused a file may write it in another way, or report success without it."""
    paths = {name: job.worktree / name for name in refused}
    return [name for name, path in paths.items() if not path.exists() or path.stat().st_mtime < began]


def _finish_over_acp(executor: Executor, job: Job, first: Reply, names: list[str]) -> Reply:
    """Gemini CLI wants each change of a build file confirmed. Only over ACP is there anyone to ask."""
    if not executor.preset or executor.program or executor.args:  # Those may not work with its ACP server.
        message = f"The file tools were refused {listed(names)}. Write such a file with a shell command."
        return first.model_copy(update={"failure": Failure(category="mutation_failed", message=message)})
    from swamr.agents.acp.session import run_acp

    with processes.Log(job.log) as log:
        log.write(f"[swamr] writing {listed(names)} needs a confirmation, so the session goes on over ACP\n")
    for stale in ("result.json", "needs_human.md"):
        delete(job.agent_dir / stale)
    prompt = (
        f"{job.prompt}\n\nYou were refused {listed(names)}. That is now allowed: finish the task, and report again."
    )
    reply = run_acp(
        executor.model_copy(update={"transport": "acp"}), replace(job, prompt=prompt, session=first.session)
    )
    reply.tokens = total([first.tokens, reply.tokens])
    return reply


def _keep_result(answer: str, job: Job) -> None:
    if lines := _RESULT_LINE.findall(answer):
        with suppress(OSError), (job.agent_dir / "result.json").open("x", encoding="utf-8", errors="replace") as file:
            file.write(lines[-1])


def _did_not_resume(transcript: Transcript) -> bool:
    return not transcript.tokens and (
        transcript.failure.category == "unknown" if transcript.failure else not transcript.session
    )


def _from_transcript(executor: Executor, job: Job, transcript: Transcript, resumed: Session | None) -> Reply:
    reply = Reply(
        failure=transcript.failure,
        summary=transcript.summary.strip(),
        tokens=transcript.tokens,
        cost_usd=transcript.cost_usd,
    )
    if reply.failure and reply.failure.category == "rate_limited":
        reply.failure.retry_at = transcript.resets_at or reply.failure.retry_at
    so_far = earlier = resumed.total if resumed and resumed.id == transcript.session else 0
    figure = executor.known_program.cumulative if executor.known_program else None
    if figure and (reported := getattr(reply, figure)):
        so_far = reported
        setattr(reply, figure, type(reported)(reported - earlier) if reported >= earlier else reported)
    tokens = resumed.tokens if resumed and resumed.id == transcript.session else 0
    if transcript.session_tokens and tokens is not None:
        reply.tokens = max(reply.tokens or 0, transcript.session_tokens - tokens)
    if transcript.session:
        tokens = transcript.session_tokens or (None if tokens is None else tokens + (reply.tokens or 0))
        reply.session = Session(transcript.session, so_far, tokens).saved(job.worktree)
    return reply


def from_usage_file(agent_dir: Path, worktree: Path) -> Reply:
    """Usage that cannot be read is unknown, which is no reason to fail the work."""
    with suppress(SwamrError, ValidationError):
        if (agent_dir / USAGE_FILE).is_file():
            usage = Usage.model_validate_json(read_text(agent_dir / USAGE_FILE, MIB))
            session = Session(usage.session_id).saved(worktree) if usage.session_id else None
            return Reply(tokens=usage.tokens, cost_usd=usage.cost, session=session)
    return Reply()


def _exit_failures(
    executor: Executor, finished: processes.Finished, transcript: Transcript | None
) -> tuple[Failure, Failure | None]:
    """The failure of a program that gave no structured error, and what that is if it has also done no work."""
    code, known = finished.exit_code, executor.known_program
    # A shell that wraps the agent reports its death as 128 plus the signal's number.
    killed_by = -code if code < 0 else code - 128 if code - 128 in (SIGHUP, SIGINT, SIGKILL, SIGTERM) else None
    how = f"was killed by signal {killed_by}" if killed_by else f"exited with code {code}"
    tail = finished.tail.strip()[-MESSAGE_LIMIT:]
    message = f"{executor.name} {how}{'' if code else ' before it had finished'}" + (f": {tail}" if tail else "")
    if category := ((known.exits if known else {}) | ({} if executor.preset else _EXITS)).get(code):
        return Failure(category=category, fault="provider", message=message), None
    words = last_words(finished.errors) or last_words(finished.tail)
    failure = Failure(category="runtime_error", message=message, cut_off=bool(killed_by), words=words)
    if transcript and not (transcript.session or transcript.tokens):
        # An agent that never opened a session has refused its flags or its settings.
        failure.fault = "setup"
        if executor.output and not code:
            failure.message += f"; it printed no events of {executor.output}, so check its flags, or remove `output`"
    if killed_by or not code:
        return failure, None
    if known:
        return by_stderr(failure, last_words(finished.errors, lines=3)), None
    # Any other command's stderr may be that of the tests that it ran, and those speak of connections and timeouts.
    suspected = by_stderr(failure, last_words(finished.errors))
    return failure, suspected if suspected.category in ("rate_limited", "permission_denied") else None
