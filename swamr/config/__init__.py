"""config.toml: its models, and reading it with errors that name the key."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from swamr.config.board import BoardConfig
from swamr.config.commits import Commits
from swamr.config.executors import Budget, ExecutorConfig, Routing
from swamr.config.forge import ForgeConfig
from swamr.config.inbox import Inbox
from swamr.config.plan import PlanConfig
from swamr.config.run import Integration, Qa, Run, Workspace
from swamr.config.sandbox import SandboxConfig
from swamr.config.section import Section
from swamr.errors import SwamrError, did_you_mean
from swamr.files import MIB, read_text

Model = TypeVar("Model", bound=BaseModel)


class Config(Section):
    """A swamr project's config.toml."""

    agent: ExecutorConfig | None = Field(None, description="The default executor: a preset, or any command.")
    executors: dict[str, ExecutorConfig] = Field({}, description="Further executors, by name, for routing.")
    run: Run = Run.model_construct()
    workspace: Workspace = Workspace.model_construct()
    sandbox: SandboxConfig = SandboxConfig.model_construct()
    qa: Qa = Qa.model_construct()
    integration: Integration = Integration.model_construct()
    commits: Commits = Commits.model_construct()
    forge: ForgeConfig = ForgeConfig.model_construct()
    routing: Routing = Routing.model_construct()
    budget: Budget = Budget.model_construct()
    plan: PlanConfig = PlanConfig.model_construct()
    inbox: Inbox = Inbox.model_construct()
    board: BoardConfig = BoardConfig.model_construct()


def load_config(path: Path) -> Config:
    """Read a config file; one that does not exist means the defaults."""
    return load_toml(path, Config) if path.exists() else Config.model_construct()


def load_toml(path: Path, model: type[Model]) -> Model:
    """Read a TOML file into a model whose keys all have defaults, and report all of its mistakes at once."""
    text = read_text(path, MIB)
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise SwamrError(f"{path}: not valid TOML: {error}{_syntax_hint(text, str(error))}") from error
    except RecursionError as error:
        raise SwamrError(f"{path}: lists or tables are nested too deeply; no key needs more than three") from error
    # Building validators is a large part of `swamr next`, so a sound file gets them only for the tables that it has.
    with suppress(ValidationError, KeyError):
        types = {name: TypeAdapter[Any](model.model_fields[name].rebuild_annotation()) for name in document}
        return model.model_construct(**{name: types[name].validate_python(document[name]) for name in document})
    try:
        return model.model_validate(document)
    except ValidationError as error:
        schema = model.model_json_schema()
        lines = [f"{path}: {_explain(schema, item['loc'], item['type'], item['msg'])}" for item in error.errors()]
        raise SwamrError("\n".join(lines)) from error


def _syntax_hint(text: str, message: str) -> str:
    """Quote the line that the parser stopped at, to show what an editor hides, and name the usual mistakes."""
    place = re.search(r"at line (\d+)", message)
    if not place:
        return "; look for a missing quote or bracket"
    line = text.split("\n")[int(place[1]) - 1].removesuffix("\r")
    slips = {
        "\r": "save the file with LF or CRLF line ends",
        "^```": "remove the Markdown fence",
        "[“”‘’]": "replace the curly quotes with straight ones",
        r"[^\S \t]": "retype the no-break space",
        r"^\s*[\w-]+\s*:": "write key = value, with no colon",
        r"\\": "text with a backslash goes in 'single quotes'",
    }
    fix = next(
        (fix for slip, fix in slips.items() if re.search(slip, line)), "text needs quotes, and a key may appear once"
    )
    return f": {line[:80]!r}; {fix}"


def _explain(schema: dict[str, Any], place: tuple[int | str, ...], kind: str, message: str) -> str:
    key = ".".join(map(str, place))
    if kind == "list_type":
        return f'{key} must be a list; write it in brackets, as {place[-1]} = ["…", "…"]'
    if kind == "model_type":
        return f"{key} must be a table; write a line [{key}], with its keys below it"
    if kind != "extra_forbidden":
        return f"{key}: {message.removeprefix('Value error, ')}"
    name, known = str(place[-1]), _keys(schema, place[:-1])
    homes = [f"[{table}]" for table in schema["properties"] if name in _keys(schema, (table,))]
    # `command` under [qa] is a typo for `commands`, although [agent] has such a key.
    if homes and not any(other.startswith(name) or name.startswith(other) for other in known):
        return f"unknown key {key}; it belongs under {' or '.join(homes)}"
    return f"unknown key {key}" + (did_you_mean(name, known) or f"; the keys there are {', '.join(known)}")


def _keys(schema: dict[str, Any], place: tuple[int | str, ...]) -> list[str]:
    """The keys that the table at `place` accepts."""
    node = schema
    for step in place:
        node = node.get("properties", {}).get(step) or node.get("additionalProperties") or node.get("items") or {}
        node = node.get("anyOf", [node])[0]
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
    return list(node.get("properties", {}))
