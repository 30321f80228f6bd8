"""One job as one turn of an ACP session. Importing the SDK is slow, so only executors that use it import this."""

import asyncio
import json
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from acp import RequestError, schema
from pydantic import ValidationError

from swamr.agents.acp.client import Client, Policy
from swamr.agents.acp.connection import Connection, connect
from swamr.agents.executor import Executor
from swamr.agents.failures import MESSAGE_LIMIT, classify, stopped_reply
from swamr.agents.job import Failure, Job, Reply
from swamr.agents.launch import Launch, Session, is_nested_root, level, prepare, prompt_text
from swamr.agents.presets import Adapter
from swamr.errors import SwamrError, did_you_mean
from swamr.processes import Log
from swamr.processes.command import SURVEY_SECONDS, Limits, Stopped

CANCEL_SECONDS = 5.0
HANDSHAKE_SECONDS = 90.0
AUTH_REQUIRED = -32000

Opened = schema.NewSessionResponse | schema.LoadSessionResponse


def run_acp(executor: Executor, job: Job) -> Reply:
    with Log(job.log) as log:
        return asyncio.run(_Turn(executor, job, log).run())


def handshake(executor: Executor) -> tuple[str, str]:
    """Start the agent, and return the name and version that it gives. No session is opened and no model is called."""

    async def greet(folder: Path, log: Log) -> schema.InitializeResponse:
        job = Job("doctor", "", folder / "prompt.md", folder, folder, folder, folder / "log")
        client = Client(log, Policy("edit", [folder], False))
        async with connect(prepare(executor, job), folder, client, job.control) as connection:
            return await asyncio.wait_for(connection.initialize(), HANDSHAKE_SECONDS)

    with tempfile.TemporaryDirectory() as scratch, Log(Path(scratch, "log")) as log:
        try:
            about = asyncio.run(greet(Path(scratch), log)).agent_info
        except (OSError, RequestError, ValueError) as error:
            raise SwamrError(f"{str(error) or 'no answer'} {log.tail.strip()[-300:]}".strip()) from error
    return (about.name, about.version) if about else (executor.name, "")


class _Turn:
    def __init__(self, executor: Executor, job: Job, log: Log) -> None:
        self.executor, self.job, self.log = executor, job, log
        self.adapter = (executor.preset_spec and executor.preset_spec.acp) or Adapter()
        self.level = level(executor, job)
        self.launch: Launch = prepare(executor, job, Session.to_resume(executor, job))
        self.client = Client(log, Policy(self.level, [job.worktree, job.agent_dir], self.adapter.sandboxed))
        self.session: Session | None = None
        self.greeted = False
        self.reply = Reply()

    async def run(self) -> Reply:
        async with connect(self.launch, self.job.worktree, self.client, self.job.control) as connection:
            talk = asyncio.create_task(self._talk(connection))
            stopped = await self._watch(talk, connection)
            if stopped and self.session:
                self.client.stopping = True
                with suppress(ConnectionError, TimeoutError):
                    await asyncio.wait_for(connection.agent.cancel(self.session.id), CANCEL_SECONDS)
                    await asyncio.wait([talk], timeout=CANCEL_SECONDS)
            talk.cancel()
            error = (await asyncio.gather(talk, return_exceptions=True))[0]
        self._settle(error)
        return stopped_reply(self.reply, stopped, self.executor, self.job) if stopped else self.reply

    async def _watch(self, talk: asyncio.Task[None], connection: Connection) -> Stopped | None:
        """Wait until the turn is over, the agent has died, or it must be stopped."""
        loop, cancel, wake = asyncio.get_running_loop(), self.job.control.cancel, asyncio.Event()
        loop.add_reader(cancel.fileno(), wake.set)
        talk.add_done_callback(lambda _: wake.set())
        timeout = self.job.timeout_seconds or self.executor.timeout_seconds
        limits = Limits(cancel, timeout, self.executor.idle_timeout_seconds)
        try:
            while not talk.done():
                (reason, seconds), now = limits.check(self.client.heard), time.monotonic()
                if reason:
                    return reason
                # Its children may keep the pipes open after it has died.
                if connection.process.returncode is not None and now > self.client.heard + SURVEY_SECONDS:
                    break
                connection.tree.survey()
                with suppress(TimeoutError):
                    await asyncio.wait_for(wake.wait(), seconds)
            return None
        finally:
            loop.remove_reader(cancel.fileno())

    async def _talk(self, connection: Connection) -> None:
        hello = await asyncio.wait_for(connection.initialize(), HANDSHAKE_SECONDS)
        self.greeted = True
        try:
            session, opened = await self._open(connection, hello)
        except RequestError as error:
            method = next((method for name, method in self.adapter.auth.items() if self.launch.env.get(name)), None)
            if error.code != AUTH_REQUIRED or not method:
                raise
            await connection.agent.authenticate(method)
            session, opened = await self._open(connection, hello)
        await self._set_mode(connection, session, opened)
        await self._set_model(connection, session, opened)
        self.session, self.client.listening = session, True
        self.client.on_cost = self._record
        self._record(None)
        answer = await connection.agent.prompt(
            session.id, [schema.TextContentBlock(type="text", text=prompt_text(self.job))]
        )
        self.reply.tokens = answer.usage.total_tokens if answer.usage else None
        self.reply.failure = self._judge(answer)

    async def _open(self, connection: Connection, hello: schema.InitializeResponse) -> tuple[Session, Opened]:
        can = hello.agent_capabilities or schema.AgentCapabilities()
        takes_folders = can.session_capabilities and can.session_capabilities.additional_directories
        folders = [str(self.job.agent_dir)] if takes_folders else None
        metas = self.adapter.meta | (self.adapter.nested_root_meta if is_nested_root(self.job) else {})
        cwd, meta = str(self.job.worktree), metas.get(self.level, {})
        if can.load_session and (earlier := Session.to_resume(self.executor, self.job)):
            try:
                return earlier, await connection.agent.load_session(
                    cwd, earlier.id, additional_directories=folders, **meta
                )
            except RequestError:
                self.client.write("[swamr] the session could not be resumed; starting a new one\n")
        opened = await connection.agent.new_session(cwd, additional_directories=folders, **meta)
        return Session(opened.session_id), opened

    async def _set_mode(self, connection: Connection, session: Session, opened: Opened) -> None:
        """The mode that an agent starts in may grant more than the policy does, or never ask us at all."""
        if not (wanted := self.adapter.modes.get(self.level)):
            return
        offered = [mode.id for mode in opened.modes.available_modes] if opened.modes else []
        if not (mode := next((mode for mode in wanted if mode in offered), None)):
            raise SwamrError(f"it has no mode {wanted[0]}; update it with `{self.executor.install}`")
        await connection.agent.set_session_mode(session.id, mode)

    async def _set_model(self, connection: Connection, session: Session, opened: Opened) -> None:
        model = self.job.model or self.executor.model
        if not model or self.adapter.chooses_model:
            return
        option = next((option for option in opened.config_options or [] if option.category == "model"), None)
        if not isinstance(option, schema.SessionConfigOptionSelect):
            raise SwamrError("it offers no choice of model over ACP; remove `model`, and set it in its own settings")
        try:
            if option.current_value != model:
                await connection.agent.set_config_option(option.id, session.id, model)
        except RequestError as error:
            offered = [
                choice.value for choice in option.options if isinstance(choice, schema.SessionConfigSelectOption)
            ]
            raise SwamrError(f"it has no model {model}{did_you_mean(model, offered) or '; correct `model`'}") from error

    def _judge(self, answer: schema.PromptResponse) -> Failure | None:
        if self.client.broken or (self.adapter.hides_errors and not answer.usage and answer.stop_reason == "end_turn"):
            failure = classify(self.client.text.strip().rpartition("\n\n")[2] or "it reported an error")
            if self.client.broken or failure.category != "unknown":
                return failure
        if answer.stop_reason == "end_turn":
            return None
        if answer.stop_reason == "cancelled" and self.client.refused:
            return Failure(category="mutation_failed", message=f"it stopped when it was refused: {self.client.refused}")
        message = f"{self.executor.name} stopped early: {answer.stop_reason}"
        return Failure(
            category="context_overflow" if answer.stop_reason == "max_tokens" else "unknown", message=message
        )

    def _settle(self, error: BaseException | None) -> None:
        self.client.write("\n")
        self.reply.summary = self.client.text.strip()
        if error:
            self.reply.failure = self._failure(error)
        self._record(self.client.cost_usd)

    def _record(self, total: float | None) -> None:
        """Put the session in the reply, and this call's share of its cost: ACP reports the whole session's."""
        if self.session:
            earlier = self.session.total
            if total:
                self.reply.cost_usd = total - earlier if total >= earlier else total
            self.reply.session = Session(self.session.id, total or earlier).saved(self.job.worktree)
            self.job.on_progress(self.reply)

    def _failure(self, error: BaseException) -> Failure:
        if isinstance(error, RequestError):
            detail = f" {json.dumps(error.data, ensure_ascii=False)}" if error.data else ""
            self.client.write(f"error: {error}{detail}\n")
            status = 401 if error.code == AUTH_REQUIRED else error.code if error.code > 0 else None
            failure = classify(f"{error}{detail}", status)
            refused_to_begin = failure.category == "unknown" and not self.session
            return failure.model_copy(update={"fault": "setup"}) if refused_to_begin else failure
        if isinstance(error, SwamrError):
            return Failure(category="runtime_error", fault="setup", message=f"{self.executor.name}: {error}")
        if not isinstance(error, OSError | ValidationError | asyncio.CancelledError):
            raise error
        what = "broke off the conversation" if self.greeted else "did not complete the ACP handshake"
        detail = " ".join(filter(None, [str(error), self.log.tail.strip()]))[-MESSAGE_LIMIT:]
        message = f"{self.executor.name} {what}: {detail or 'no answer'}"
        return Failure(
            category="runtime_error", fault="work" if self.session else "setup", message=message, cut_off=self.greeted
        )
