"""Gathering the executors that the user has configured, wherever they wrote them down."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import Field, ValidationError

from swamr.agents.executor import Executor
from swamr.agents.presets import presets
from swamr.config import Config, load_toml
from swamr.config.executors import ExecutorConfig, Output
from swamr.config.section import Section
from swamr.errors import SwamrError, did_you_mean, listed
from swamr.files import MIB, read_text
from swamr.layout import Layout

__all__ = ["BUILT_IN", "Executor", "load_executors", "preset_executor", "warnings"]

# These make attempts too, but call no model and are never routed to.
BUILT_IN = {"shell": "a task's own Run command", "branch": "`swamr land`"}
_RESERVED = {**BUILT_IN, "auto": "routing"}
_REGISTRY_SHAPE = '{"executors": [{"id": "NAME", "bridge": "SCRIPT"}]}'


class UserFile(Section):
    """The executors that one user has in every project."""

    executors: dict[str, ExecutorConfig] = Field({}, description="Executors, by name.")
    registries: list[str] = Field([], description="JSON files that list further executors.")


def load_executors(config: Config, layout: Layout, chosen: str | None = None) -> dict[str, Executor]:
    """The project's executors and then the user's; of two with one name, the first.

    `chosen` is a configured name or a preset, and becomes the only executor that routing picks.
    """
    found = _project_executors(config, layout)
    for name, executor in _user_executors().items():
        found.setdefault(name, executor)
    if reviewer := config.qa.reviewer:
        _add_reviewer(found, reviewer, config)
    if chosen is None:
        return found
    if chosen not in found:
        if chosen not in presets():
            raise SwamrError(f"--executor: {unknown_executor(chosen, found)}")
        # An [agent] table that names no program holds the settings for whichever is chosen.
        settings = config.agent if config.agent and not _names_program(config.agent) else ExecutorConfig()
        found[chosen] = _resolve(chosen, settings, layout.root, f"{layout.config}: agent")
    return {name: executor.model_copy(update={"routed": name == chosen}) for name, executor in found.items()}


def preset_executor(name: str) -> Executor:
    """A preset with its defaults, for a task or a reviewer that names one which the config does not have."""
    return _resolve(name, ExecutorConfig(routed=False), Path.cwd(), name)


def unknown_executor(name: str, executors: Mapping[str, Executor]) -> str:
    known = list(dict.fromkeys([*executors, *presets()]))
    return f"no executor is called {name}" + (did_you_mean(name, known) or f"; use one of {listed(known, 20)}")


def warnings(executors: Mapping[str, Executor]) -> list[str]:
    """The warnings to show before any of these starts."""
    found = []
    for executor in executors.values():
        if not (known := executor.preset_spec):
            continue
        environment = executor.environment()
        found += [
            f"{executor.name} inherits {key}, and may bill that key in place of a subscription; set "
            f'drop_env = ["{key}"] for it to prevent that, or list the key in inherit_env to confirm it'
            for key in known.api_keys
            if environment.get(key) and key not in (*executor.env, *(executor.inherit_env or ()))
        ]
        if not known.tested:
            found.append(f"the {executor.preset} preset is untested: it follows that program's documentation")
    return found


def _project_executors(config: Config, layout: Layout) -> dict[str, Executor]:
    found = {}
    if config.agent and _names_program(config.agent):
        name = config.agent.preset or "agent"
        name = "agent" if name in config.executors else name
        if name in config.executors:
            raise SwamrError(f"{layout.config}: [agent] and [executors.agent] would have one name; rename the second")
        found[name] = _resolve(name, config.agent, layout.root, f"{layout.config}: agent")
    for name, table in config.executors.items():
        found[name] = _resolve(name, table, layout.root, f"{layout.config}: executors.{name}")
    return _with_registries(found, config.routing.registries, layout.root, layout.home)


def _user_executors() -> dict[str, Executor]:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "swamr"
    path = folder / "executors.toml"
    if not path.exists():
        return _with_registries({}, [], folder, folder)
    file = load_toml(path, UserFile)
    found = {name: _resolve(name, table, folder, f"{path}: executors.{name}") for name, table in file.executors.items()}
    return _with_registries(found, file.registries, folder, folder)


def _add_reviewer(found: dict[str, Executor], name: str, config: Config) -> None:
    if name not in found:
        if name not in presets():
            raise SwamrError(f"qa.reviewer: {unknown_executor(name, found)}")
        found[name] = preset_executor(name)
    elif (table := config.executors.get(name)) and "routed" not in table.model_fields_set and len(found) > 1:
        # A script that judges diffs cannot be assumed to do tasks as well.
        found[name] = found[name].model_copy(update={"routed": bool(found[name].preset)})
    found[name] = found[name].model_copy(update={"reviews": True})


def _names_program(table: ExecutorConfig) -> bool:
    return bool(table.preset or table.command or table.bridge)


def _resolve(name: str, table: ExecutorConfig, base: Path, where: str) -> Executor:
    """Fill in a table's defaults. A table that is named for a preset need not repeat it."""
    if name in _RESERVED:
        raise SwamrError(f"{where}: the name {name} stands for {_RESERVED[name]}; give this executor another")
    values: dict[str, Any] = {**dict(table), "name": name, "max_children": table.max_children or 0}
    if table.bridge:
        values["bridge"] = str(_anchored(table.bridge, base))
    for key in ("command", "program"):
        if values[key]:
            values[key] = [_program(values[key][0], base), *values[key][1:]]
    if table.command or table.bridge:
        return Executor.model_construct(**values)
    preset = table.preset or name
    if not (known := presets().get(preset)):
        problem = f"there is no preset {preset}" if table.preset else "needs a `preset`, a `command` or a `bridge`"
        hint = did_you_mean(preset, presets()) or f"; the presets are {listed(presets())}"
        raise SwamrError(f"{where}: {problem}{hint}")
    if table.transport == "acp" and not known.acp:
        raise SwamrError(f"{where}: {preset} does not speak ACP; remove `transport`")
    values |= {"preset": preset, "fit": known.fit | table.fit}
    if table.max_children is None:
        values["max_children"] = known.max_children
    return Executor.model_construct(**values)


def _anchored(path: str, base: Path) -> Path:
    return base / os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises for an unknown user)


def _program(program: str, base: Path) -> str:
    """Find `./agent.sh` where the config is: a worktree may lack that file, and an agent may have changed it."""
    path = _anchored(program, base)
    return str(path) if os.sep in program and path.is_file() else program


def _with_registries(found: dict[str, Executor], named: list[str], base: Path, folder: Path) -> dict[str, Executor]:
    paths = [_anchored(path, base) for path in named]
    if (folder / "executors.json").exists():
        paths.append(folder / "executors.json")
    for path in paths:
        for name, executor in _read_registry(path, base).items():
            found.setdefault(name, executor)
    return found


def _read_registry(path: Path, base: Path) -> dict[str, Executor]:
    try:
        document = json.loads(read_text(path, MIB))
    except json.JSONDecodeError as error:
        raise SwamrError(
            f"{path}:{error.lineno}: not valid JSON: {error.msg}; look for a comment, a last comma or curly quotes"
        ) from error
    except (RecursionError, ValueError) as error:
        raise SwamrError(f"{path}: too deeply nested, or a number is too long; write {_REGISTRY_SHAPE}") from error
    entries = document.get("executors") if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise SwamrError(f"{path}: has no list of executors; write {_REGISTRY_SHAPE}")
    found = {}
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict) or not isinstance(name := entry.get("id"), str) or not name.strip():
            raise SwamrError(f"{path}: executor {number} has no id; write {_REGISTRY_SHAPE}")
        if (name := name.strip()) in found:
            raise SwamrError(f"{path}: two executors have the id {name}; rename or remove one")
        found[name] = _registry_entry(name, entry, path, base)
    return found


def _registry_entry(name: str, entry: dict[str, Any], path: Path, base: Path) -> Executor:
    """Other tools share these files, so keys that mean nothing here are ignored."""
    renamed = {"bestFor": "best_for", "maxChildren": "max_children", "timeoutSeconds": "timeout_seconds"}
    values = {renamed.get(key, key): value for key, value in entry.items() if value is not None}
    if values.get("output") not in get_args(Output):
        values.pop("output", None)
    if values.get("bridge"):
        values.pop("transport", None)
    try:
        table = ExecutorConfig.model_validate({key: values[key] for key in values.keys() & ExecutorConfig.model_fields})
    except ValidationError as error:
        problems = (" ".join([*map(str, item["loc"]), item["msg"]]) for item in error.errors())
        raise SwamrError(f"{path}: {name}: {'; '.join(problems)}") from error
    beside = not table.bridge or _anchored(table.bridge, path.parent).exists()
    executor = _resolve(name, table, path.parent if beside else base, f"{path}: {name}")
    if table.bridge and (known := presets().get(name)):
        # A bridge to a known agent is routed as that agent is.
        children = known.max_children if table.max_children is None else table.max_children
        return executor.model_copy(update={"fit": known.fit | table.fit, "max_children": children})
    return executor
