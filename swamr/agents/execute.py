"""Giving one job to one executor, and learning how it ended."""

import os
from contextlib import suppress
from dataclasses import replace
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM
from typing import Annotated

from pydantic import AliasChoices, Field, ValidationError

from swamr import processes
from swamr.agents.executor import Executor
from swamr.agents.failures import MESSAGE_LIMIT, stopped_reply
from swamr.agents.job import Category, Failure, Job, Reply
from swamr.agents.launch import Session, level, prepare
from swamr.agents.streams import SUMMARY_LIMIT, GaveUp, Transcript
from swamr.config.section import Section
from swamr.errors import SwamrError
from swamr.files import MIB, read_text
from swamr.processes import places

# How any script can say that its provider, not its work, failed. The numbers are those of sysexits.h.
_EXITS: dict[int, Category] = {os.EX_TEMPFAIL: "rate_limited", os.EX_NOPERM: "permission_denied"}


class _Usage(Section, extra="ignore"):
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

            reply = run_acp(executor, job)
        else:
            reply = _run_headless(executor, job, Session.to_resume(executor, job))
    except (OSError, ValueError) as error:
        message = executor.missing() or f"{executor.name} could not be run: {error}; check its settings"
        return Reply(failure=Failure(category="runtime_error", fault="setup", message=message))
    if reply.failure and reply.failure.category == "context_overflow":
        reply.session = None
    if reply.failure and reply.failure.category == "permission_denied":
        login = executor.preset_spec.login if executor.preset_spec else "check its login"
        reply.failure.message = f"{reply.failure.message.rstrip('.')}; {login}"
    return reply


def _with_its_settings(executor: Executor, control: processes.Control) -> processes.Control:
    """In a sandbox, a program may write to its own settings, and gets the variables that its table sets."""
    if not control.sandbox:
        return control
    settings = places.expand(executor.preset_spec.settings if executor.preset_spec else [], executor.environment())
    return replace(control, sandbox=control.sandbox.with_folders(settings, keep_env=executor.env))


def _refusal(executor: Executor, job: Job) -> str | None:
    known = executor.preset_spec
    if known and executor.transport != "acp" and level(executor, job) not in known.levels:
        return f'{executor.name} skips every approval when headless; pass --trust, or set transport = "acp" for it'
    if known and (model := job.model or executor.model) and model.startswith("-"):
        return f"{model} is not the name of a model; correct `model` in the task or the config"
    return executor.missing() if executor.bridge else None


def _run_headless(executor: Executor, job: Job, session: Session | None) -> Reply:
    launch = prepare(executor, job, session)
    transcript = (
        Transcript(executor.preset_spec.output) if executor.preset_spec and executor.preset_spec.output else None
    )
    (job.agent_dir / "usage.json").unlink(missing_ok=True)
    try:
        finished = processes.run(
            launch.command,
            cwd=job.worktree,
            log=job.log,
            env=launch.env,
            stdin=launch.stdin,
            timeout=job.timeout_seconds or executor.timeout_seconds,
            idle_timeout=executor.idle_timeout_seconds,
            on_line=transcript.read if transcript else None,
            control=job.control,
        )
    except GaveUp:
        finished = processes.Finished(1, None, "")
    if session and transcript and not finished.stopped and _did_not_resume(transcript):
        with processes.Log(job.log) as log:
            log.write("[swamr] the session could not be resumed; starting a new one\n")
        return _run_headless(executor, job, None)
    reply = _from_transcript(executor, job, transcript, session) if transcript else _from_files(job, finished)
    if finished.stopped:
        return stopped_reply(reply, finished.stopped, executor, job)
    if not reply.failure and (finished.exit_code or (transcript and not transcript.finished)):
        reply.failure = _exit_failure(executor, finished, began=not transcript or bool(transcript.session))
    return reply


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
    total = earlier = resumed.total if resumed and resumed.id == transcript.session else 0
    figure = executor.preset_spec.cumulative if executor.preset_spec else None
    if figure and (reported := getattr(reply, figure)):
        total = reported
        setattr(reply, figure, type(reported)(reported - earlier) if reported >= earlier else reported)
    if transcript.session:
        reply.session = Session(transcript.session, total).saved(job)
    return reply


def _from_files(job: Job, finished: processes.Finished) -> Reply:
    reply = Reply(summary=finished.tail.strip()[-SUMMARY_LIMIT:])
    if (path := job.agent_dir / "usage.json").is_file():
        # Usage that cannot be read is unknown, which is no reason to fail the work.
        with suppress(SwamrError, ValidationError):
            usage = _Usage.model_validate_json(read_text(path, MIB))
            reply.tokens, reply.cost_usd = usage.tokens, usage.cost
            reply.session = Session(usage.session_id).saved(job) if usage.session_id else None
    return reply


def _exit_failure(executor: Executor, finished: processes.Finished, began: bool) -> Failure:
    code = finished.exit_code
    # A shell that wraps the agent reports its death as 128 plus the signal's number.
    killed_by = -code if code < 0 else code - 128 if code - 128 in (SIGHUP, SIGINT, SIGKILL, SIGTERM) else None
    how = f"was killed by signal {killed_by}" if killed_by else f"exited with code {code}"
    tail = finished.tail.strip()[-MESSAGE_LIMIT:]
    message = f"{executor.name} {how}{'' if code else ' before it had finished'}" + (f": {tail}" if tail else "")
    if category := (executor.preset_spec.exits if executor.preset_spec else _EXITS).get(code):
        return Failure(category=category, fault="provider", message=message)
    # An agent that never opened a session has refused its flags or its settings.
    return Failure(
        category="runtime_error", fault="work" if began else "setup", message=message, cut_off=bool(killed_by)
    )
