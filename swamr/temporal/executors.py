"""Executors on either side. The coordinator knows them by name; a worker's own config says what they run."""

from swamr.agents.presets import presets
from swamr.agents.registry import Executor, load_executors
from swamr.attempt.model import SHELL
from swamr.config import Config
from swamr.config.executors import ExecutorConfig
from swamr.layout import Layout

DEFAULT = "agent"


def named_executors(config: Config, layout: Layout, chosen: str | None) -> dict[str, Executor]:
    """The executors to route between. A table needs no program here; with no table, the workers' own is meant."""
    tables = dict(config.executors)
    default = config.agent.preset or DEFAULT if config.agent and _has_program(config.agent) else None
    if wanted := chosen or (None if default or any(name != config.qa.reviewer for name in tables) else DEFAULT):
        tables |= {} if wanted in (default, *tables) else {wanted: config.agent or ExecutorConfig()}
    if reviewer := config.qa.reviewer:
        tables |= {} if reviewer in (default, *tables) else {reviewer: ExecutorConfig(routed=False)}
    for name, table in tables.items():
        if not _has_program(table) and name not in presets():
            # The command is never run. Whether the executor may delegate is the worker's to say.
            tables[name] = table.model_copy(update={"command": [name], "max_children": table.max_children or 100})
    found = load_executors(config.model_copy(update={"executors": tables}), layout, chosen)
    # No key of this machine reaches a worker, so there is none to warn of.
    return {name: executor.model_copy(update={"inherit_env": []}) for name, executor in found.items()}


def served_executors(config: Config, layout: Layout) -> dict[str, Executor]:
    """A worker's executors. Its `[agent]` also answers to `agent`, whichever preset it is."""
    found = load_executors(config, layout)
    if config.agent and config.agent.preset in found:
        found.setdefault(DEFAULT, found[config.agent.preset])
    return found


def slots_by_queue(executors: dict[str, Executor], slots: int) -> dict[str, int]:
    return {SHELL: slots} | {name: min(slots, executor.slots or slots) for name, executor in executors.items()}


def _has_program(table: ExecutorConfig) -> bool:
    return bool(table.preset or table.command or table.bridge)
