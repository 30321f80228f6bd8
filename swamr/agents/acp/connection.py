"""Starting an agent that speaks the Agent Client Protocol, and stopping all of its processes afterwards."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import cast

import acp
from acp import schema
from acp.client.connection import ClientSideConnection

from swamr.agents.acp.client import Client
from swamr.agents.launch import Launch
from swamr.files import MIB
from swamr.processes import Control, Tree, starting

EXIT_SECONDS = 3.0

# The SDK logs a traceback for each notification that it does not know, and adapters send several harmless ones.
logging.getLogger("acp").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Connection:
    agent: ClientSideConnection
    process: asyncio.subprocess.Process
    tree: Tree

    async def initialize(self) -> schema.InitializeResponse:
        us = schema.Implementation(name="swamr", version=version("swamr"))
        hello = await self.agent.initialize(acp.PROTOCOL_VERSION, client_info=us)
        if hello.protocol_version != acp.PROTOCOL_VERSION:
            raise ConnectionError(f"it speaks ACP version {hello.protocol_version}, not {acp.PROTOCOL_VERSION}")
        return hello


@asynccontextmanager
async def connect(launch: Launch, cwd: Path, client: Client, control: Control) -> AsyncIterator[Connection]:
    """The SDK's own spawning would drop most of the environment, never read stderr, and leave children running."""

    def hear(_: object) -> None:
        client.heard = time.monotonic()

    async def copy(errors: asyncio.StreamReader) -> None:
        while chunk := await errors.read(MIB):
            hear(chunk)
            client.write(chunk.decode(errors="replace"))

    with starting(launch.command, cwd, launch.env, control) as (command, options, tree):
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe, **options)
        tree.add(process.pid)
        assert process.stdin and process.stderr
        copying = asyncio.create_task(copy(process.stderr))
        agent = acp.connect_to_agent(cast(acp.Client, client), process.stdin, process.stdout, observers=[hear])
        try:
            yield Connection(agent, process, tree)
        finally:
            tree.survey()
            # The end of its input lets it save its session before it is killed.
            process.stdin.close()
            await asyncio.wait([copying], timeout=EXIT_SECONDS)
            await asyncio.to_thread(tree.end)
            with suppress(ConnectionError, TimeoutError):
                await asyncio.wait_for(asyncio.gather(agent.close(), process.wait(), copying), EXIT_SECONDS)
