"""The programs that do tasks, and how work is routed between them."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from swamr.config.run import YEAR
from swamr.config.section import Section

Strategy = Literal["fast", "reliable", "balanced", "explore"]
Tier = Literal["trivial", "simple", "moderate", "complex"]

Output = Literal["claude-code", "codex", "gemini", "opencode", "cursor", "aider"]


class ExecutorConfig(Section):
    preset: str | None = Field(None, description="claude-code, codex, gemini, opencode, cursor, hermes or aider.")
    command: list[str] = Field([], description="Any program and its arguments, run without a shell.")
    bridge: str | None = Field(None, description="A script that is called as `bash BRIDGE PROMPT WORKDIR`.")
    transport: Literal["command", "acp"] = Field("command", description="Run it headless, or speak ACP to it.")
    output: Output | None = Field(
        None, description="For a `command` or a bridge that wraps a known program: the preset whose output it prints."
    )
    program: list[str] = Field([], description="What starts a preset's program, if not its usual name on PATH.")
    args: list[str] = Field([], description="Further arguments for a preset's program.")
    model: str | None = Field(None, description="The model, unless the task names one.")
    permissions: Literal["edit", "workspace"] = Field(
        "workspace", description="What a preset or an ACP agent may do: only edit files, or also run commands."
    )
    resume: bool = Field(True, description="Continue the last attempt's session on a retry, where the program can.")
    mid_turn: bool | None = Field(
        None, description="Give Claude Code a person's words while it works. By default, unless `program` is a wrapper."
    )
    timeout_seconds: float = Field(3600, gt=0, le=YEAR, description="The limit for one attempt.")
    idle_timeout_seconds: float | None = Field(None, gt=0, le=YEAR, description="How long it may print nothing.")
    env: dict[str, str] = Field({}, description="Variables to set.")
    inherit_env: list[str] | None = Field(None, description="Globs: inherit only these, beyond PATH, HOME and such.")
    drop_env: list[str] = Field([], description="Globs: variables not to inherit, such as ANTHROPIC_API_KEY.")
    slots: int | None = Field(None, ge=1, description="The most attempts at once on this executor.")
    routed: bool = Field(True, description="If false, it only gets the tasks that name it.")
    agents: list[str] = Field([], description="The roles whose tasks go to this executor.")
    expertise: list[str] = Field([], description="Keywords of the work that it is good at.")
    best_for: list[str] = Field([], description="Phrases for the work that it is good at.")
    fit: dict[Tier, Annotated[float, Field(ge=0, le=1)]] = Field({}, description="Its starting fit for each tier.")
    cooldown_seconds: float | None = Field(None, gt=0, le=YEAR, description="Its breaker's first cool-down.")
    max_children: int | None = Field(None, ge=0, le=100, description="The most children that its tasks may have.")

    @model_validator(mode="after")
    def _one_way_to_start(self) -> Self:
        ways = [key for key in ("preset", "command", "bridge") if getattr(self, key)]
        if len(ways) > 1:
            raise ValueError(f"has both {ways[0]} and {ways[1]}; keep one (a preset takes `program` and `args`)")
        if (self.command or self.bridge) and (self.program or self.args):
            raise ValueError("`program` and `args` are for presets; put the whole argument list in `command`")
        if self.output and (self.transport == "acp" or not (self.command or self.bridge)):
            raise ValueError("`output` is for a headless `command` or a bridge; remove it")
        if self.bridge and self.transport == "acp":
            raise ValueError("a bridge does not speak ACP; remove `transport`, or use `command`")
        if any(not name or "=" in name for name in self.env):
            raise ValueError('a name in `env` is empty or has an equals sign; write it as NAME = "value"')
        return self


class Routing(Section):
    strategy: Strategy = Field("balanced", description="How the six signals are weighted.")
    registries: list[str] = Field([], description="JSON files that list further executors.")


class Budget(Section):
    dollars: float | None = Field(None, ge=0, description="A run starts no attempt once it has cost this much.")
    tokens: int | None = Field(None, ge=0, description="A run starts no attempt once it has used this many tokens.")
