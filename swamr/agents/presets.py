"""The agents that swamr knows how to drive. The facts are in presets.toml."""

import sys
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, field_validator

from swamr.agents.job import Category
from swamr.config.executors import Tier

Level = Literal["edit", "workspace", "confined", "trust"]
"""`confined` is `workspace` with the program's own sandbox off, because swamr's stands in for it."""


class Grant(BaseModel, extra="forbid", defer_build=True):
    """What gives a program one level of permission."""

    args: list[str] = []
    root_args: list[str] | None = None
    """In place of `args` for the root user, where the program refuses those."""
    nested_root_args: list[str] | None = None
    """In place of `args` for the root user in swamr's sandbox."""
    json_env: dict[str, dict[str, Any]] = {}
    """Variables that hold JSON settings. These keys are laid over the user's own."""
    sandbox_denies: str = ""
    """What the program's own sandbox keeps commands from doing, as words for the prompt and for `doctor`."""
    headless_limit: str = ""
    """A sentence on what else the program is refused, unless it speaks ACP."""

    @field_validator("args")
    @classmethod
    def _locate_swamr(cls, args: list[str]) -> list[str]:
        return [word.replace("{python}", sys.executable).replace("{here}", str(Path(__file__).parent)) for word in args]


class Adapter(BaseModel, extra="forbid", defer_build=True):
    """How a preset is reached over ACP."""

    command: list[str] = []
    args: list[str] = []
    install: str | None = None
    tested: str | None = None
    modes: dict[Level, list[str]] = {}
    """The session modes for each level, best first. Old and new adapters name them differently."""
    sandboxed: bool = False
    """It runs commands in a sandbox unasked, so a request to run one is a request to leave the sandbox."""
    hides_errors: bool = False
    """It gives an API error as the text of an ordinary turn, one with no usage."""
    meta: dict[Level, dict[str, Any]] = {}
    """Its own extensions to the request that opens a session."""
    nested_root_meta: dict[Level, dict[str, Any]] = {}
    """In place of `meta` for the root user in swamr's sandbox."""
    auth: dict[str, str] = {}
    """The method to authenticate with when a variable is set and the agent says that it needs a login."""
    model: list[str] = []
    model_env: str | None = None
    json_env: dict[str, dict[str, Any]] = {}
    chooses_model: bool = False
    """The settings above choose the model at start-up; no request does."""


class Preset(BaseModel, extra="forbid", defer_build=True):
    program: str
    install: str
    login: str
    tested: str | None = None
    """The version that the test suite runs. Without one, the preset follows the program's documentation alone."""
    api_keys: list[str] = []
    """Variables that make it bill an API account in place of a subscription."""
    output: Literal["claude", "codex", "gemini", "opencode", "cursor", "aider"] | None = None
    cumulative: Literal["tokens", "cost_usd"] | None = None
    """The figure that it reports for the whole session, earlier attempts included."""
    args: list[str]
    levels: dict[Level, Grant]
    model: list[str]
    resume: list[str] = []
    move: list[str] = []
    """In place of `resume` for a session that began in another folder. Without these, such a one is not resumed."""
    moves_by: Literal["gemini-file", "opencode-import"] | None = None
    """What must be done first, in moving.py."""
    mid_turn: list[str] = []
    """What makes it read stream-json messages from stdin while it works."""
    last: list[str] = []
    env: dict[str, str] = {}
    exits: dict[int, Category] = {}
    """Exit codes that mean a provider's failure."""
    settings: list[str] = []
    """Where it keeps its settings, login and sessions. In swamr's sandbox it may write there."""
    linux_sandbox: dict[str, str] = {}
    """The programs that its sandbox needs on Linux, each with its package."""
    result_in_reply: bool = False
    """It cannot write outside its workspace, so it gives its result as the last line of its answer."""
    fit: dict[Tier, float] = {}
    max_children: int = 0
    acp: Adapter | None = None


@cache
def presets() -> dict[str, Preset]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Preset.model_validate(table) for name, table in tables.items()}
