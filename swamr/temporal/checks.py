"""What `swamr doctor --temporal` looks at."""

import asyncio

from swamr.config import Config
from swamr.layout import Layout
from swamr.onboarding.checks import Finding
from swamr.temporal import service
from swamr.temporal.executors import named_executors


def check_temporal(address: str, config: Config, layout: Layout, chosen: str | None) -> list[Finding]:
    async def check() -> list[Finding]:
        client = await service.connect(address)
        findings = [Finding("temporal", "ok", f"{address} answers, in the namespace {client.namespace}")]
        for name, executor in named_executors(config, layout, chosen).items():
            if workers := await service.workers(client, name):
                findings.append(Finding(name, "ok", f"served by {', '.join(workers)}"))
            elif executor.routed:
                findings.append(Finding(name, "error", service.no_worker(client, name)))
        return findings

    return asyncio.run(check())
