"""Where each agent looks for a project's instructions, MCP servers and commands, and in what shape."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from swamr.errors import SwamrError, did_you_mean

# `update` runs the project's checks, which can outlast an agent's usual patience with a tool.
_PATIENCE_SECONDS = 1800


@dataclass(frozen=True)
class Command:
    """A file of templates/commands/, in which `$ARGUMENTS` stands for what the user types after it."""

    name: str
    description: str
    prompt: str


@dataclass(frozen=True)
class Host:
    name: str
    instructions: str
    configs: tuple[str, ...]
    """The first of these that exists holds the MCP entry; if none does, the last is made."""
    table: str
    entry: Callable[[list[str]], dict[str, Any]]
    command_path: str
    command_text: Callable[[Command], str]
    afterwards: str
    preamble: dict[str, str] = field(default_factory=dict)
    """Keys that the agent would itself add to a new config, and so dirty the checkout."""


def _markdown(command: Command) -> str:
    return f"---\ndescription: {json.dumps(command.description)}\n---\n\n{command.prompt}"


def _plain(command: Command) -> str:
    return command.prompt.replace("$ARGUMENTS", "(what the user wrote after the command, if anything)")


def _skill(command: Command) -> str:
    return f"---\nname: {command.name}\ndescription: {json.dumps(command.description)}\n---\n\n{_plain(command)}"


def _toml(command: Command) -> str:
    prompt = command.prompt.replace("$ARGUMENTS", "{{args}}").replace("\\", "\\\\").replace('"""', '""\\"')
    return f'description = {json.dumps(command.description, ensure_ascii=False)}\nprompt = """\n{prompt}"""\n'


_HOSTS = (
    Host(
        name="claude",
        instructions="CLAUDE.md",
        configs=(".mcp.json",),
        table="mcpServers",
        entry=lambda words: {"command": words[0], "args": words[1:]},
        command_path=".claude/commands/{}.md",
        command_text=_markdown,
        afterwards="Start `claude` here, accept the swamr server when it asks, and try /swamr-next.",
    ),
    Host(
        name="codex",
        instructions="AGENTS.md",
        configs=(".codex/config.toml",),
        table="mcp_servers",
        entry=lambda words: {
            "command": words[0],
            "args": words[1:],
            "env_vars": ["SWAMR_AS", "SWAMR_DIR", "SWAMR_PLAN"],
            "default_tools_approval_mode": "approve",
            # Codex waits about a second for a server that is not required, and then goes on without its tools.
            "required": True,
            "startup_timeout_sec": 60,
            "tool_timeout_sec": _PATIENCE_SECONDS,
        },
        command_path=".agents/skills/{}/SKILL.md",
        command_text=_skill,
        afterwards="Start `codex` here, trust the folder when it asks, and try $swamr-next.\n"
        "Codex will call swamr's tools without asking, and your checks will run outside its sandbox; "
        "to be asked, delete default_tools_approval_mode from .codex/config.toml.\n"
        "The server is marked as required, so whoever starts Codex with that file needs swamr installed.",
    ),
    Host(
        name="gemini",
        instructions="GEMINI.md",
        configs=(".gemini/settings.json",),
        table="mcpServers",
        entry=lambda words: {"command": words[0], "args": words[1:], "timeout": _PATIENCE_SECONDS * 1000},
        command_path=".gemini/commands/{}.toml",
        command_text=_toml,
        afterwards="Start `gemini` here, trust the folder when it asks, and try /swamr-next.",
    ),
    Host(
        name="cursor",
        instructions="AGENTS.md",
        configs=(".cursor/mcp.json",),
        table="mcpServers",
        # Cursor does not promise to start a server in the project.
        entry=lambda words: {"type": "stdio", "command": words[0], "args": [*words[1:], "--cwd", "${workspaceFolder}"]},
        command_path=".cursor/commands/{}.md",
        command_text=_plain,
        afterwards="Switch the swamr server on in Cursor's MCP settings, and try /swamr-next.",
    ),
    Host(
        name="opencode",
        instructions="AGENTS.md",
        configs=("opencode.jsonc", "opencode.json"),
        table="mcp",
        entry=lambda words: {"type": "local", "command": words, "timeout": _PATIENCE_SECONDS * 1000},
        command_path=".opencode/commands/{}.md",
        command_text=_markdown,
        afterwards="Start `opencode` here, and try /swamr-next.",
        preamble={"$schema": "https://opencode.ai/config.json"},
    ),
)
HOSTS = {host.name: host for host in _HOSTS}


def find_host(name: str) -> Host:
    """An agent by its name here, or by that of its preset or program."""
    word = name.strip().lower()
    word = {"claude-code": "claude", "gemini-cli": "gemini", "cursor-agent": "cursor"}.get(word, word)
    if word not in HOSTS:
        raise SwamrError(
            f"swamr cannot set up {name}{did_you_mean(word, HOSTS) or '.'} It knows {', '.join(HOSTS)}; "
            "give any other agent the text of `swamr instructions`"
        )
    return HOSTS[word]
