"""Reaching Temporal, and asking it who is there."""

import asyncio
from datetime import UTC, datetime, timedelta

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from swamr.errors import SwamrError
from swamr.temporal.workflow import queue_of

RPC_TIMEOUT = timedelta(seconds=5)
# A worker's long poll lasts a minute, and Temporal lists one that has died for five.
_SILENT_FOR = timedelta(seconds=75)


async def connect(address: str) -> Client:
    """Namespace, TLS and API key come from Temporal's own settings: TEMPORAL_* variables and temporal.toml."""
    try:
        settings = ClientConfig.load_client_connect_config()
        settings["target_host"] = address
        # The SDK logs each failed poll; we say once that Temporal is down.
        quiet = Runtime(telemetry=TelemetryConfig(logging=None))
        client = await asyncio.wait_for(Client.connect(**settings, runtime=quiet), 20)
        await workers(client, "agent")
    except (RuntimeError, ValueError, TimeoutError, RPCError) as error:
        raise SwamrError(f"cannot use Temporal at {address}: {_cause_and_fix(error)}") from error
    return client


def _cause_and_fix(error: Exception) -> str:
    if "ConnectionRefused" in str(error):
        return "the connection was refused; start it (`temporal server start-dev`), or check the address"
    cause = str(error)[:300].rstrip(".") or "no answer"
    if isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND:
        return f"{cause}; correct TEMPORAL_NAMESPACE, or create it with `temporal operator namespace create`"
    return f"{cause}; check the address, and TEMPORAL_PROFILE, TEMPORAL_TLS and TEMPORAL_API_KEY"


async def workers(client: Client, executor: str) -> list[str]:
    """The workers that have lately asked for this executor's attempts. Each polls for workflows even when full."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue_of(executor)),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    reply = await client.workflow_service.describe_task_queue(request, timeout=RPC_TIMEOUT)
    since = datetime.now(UTC) - _SILENT_FOR
    return sorted(poller.identity for poller in reply.pollers if poller.last_access_time.ToDatetime(UTC) > since)


def no_worker(client: Client, executor: str) -> str:
    return (
        f"no worker serves the executor {executor} in the namespace {client.namespace}; start "
        f"`swamr worker --temporal {client.service_client.config.target_host} …` with a config that has it"
    )
