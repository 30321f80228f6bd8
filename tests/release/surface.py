"""Print the public surface of the swamr that this Python has installed, one fact a line.

    CHECKOUT/.venv/bin/python tests/release/surface.py > tests/release/NAME/surface.txt

A line is a path of steps joined by ` | `. A last step `required` marks what a caller must give.
The facts come from running the command wherever that can be done, so that moving a module changes none of them.
"""

import asyncio
import dataclasses
import enum
import inspect
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import typing
from contextlib import chdir, suppress
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import fastapi
import typer
import uvicorn
from command import run_module, swamr
from mcp.server.mcpserver import MCPServer

import swamr as package
from swamr.agents.presets import presets
from swamr.board import client, models

PLAN = "| ID | Task | Depends On |\n|---|---|---|\n| A | First | |\n| B | Second | A |\n"
PLACEHOLDERS = ["task_id", "task_dir", "agent_dir", "worktree", "branch", "prompt", "prompt_file", "model", "message"]
# Notes its variables and its arguments in the file that the first argument names.
PROBE = 'out=$1; shift; { env; printf "argument %.40s\\n" "$@"; } > "$out.tmp"; mv "$out.tmp" "$out"; echo $$ > work'


class CaughtError(BaseException):
    pass


def caught(owner, method, *args):
    """Run the command up to its call of a library's method, and return the arguments of that call."""

    def stop(*given, **named):
        raise CaughtError(*given, *named.values())

    with patch.object(owner, method, stop):
        try:
            swamr(*args)
        except CaughtError as call:
            return call.args
    sys.exit(f"swamr {' '.join(args)} no longer calls {owner.__name__}.{method}; update {__file__}")


def commands(command, words="swamr"):
    at = (f"command {words}",)
    yield at
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    for param in command.params:
        if param in arguments:
            yield from parameter((*at, f"argument {arguments.index(param) + 1}"), param)
            continue
        longest = max(param.opts, key=len)
        yield from parameter((*at, longest), param)
        yield (*at, longest, "takes no value" if param.is_flag or param.count else "takes a value")
        yield from ((*at, longest, f"also {name}") for name in param.opts + param.secondary_opts if name != longest)
    if hasattr(command, "list_commands"):
        for name in command.list_commands(None):
            yield from commands(command.get_command(None, name), f"{words} {name}")


def parameter(at, param):
    yield at
    if param.required:
        yield (*at, "required")
    if param.multiple or param.nargs == -1:
        yield (*at, "may be repeated")
    variables = [param.envvar] if isinstance(param.envvar, str) else param.envvar or []
    yield from ((*at, f"variable {name}") for name in variables)
    yield from ((*at, f"choice {choice}") for choice in choices(param.type_descriptor.annotation))


def choices(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return typing.get_args(annotation)
    if isinstance(annotation, enum.EnumType):
        return [member.value for member in annotation]
    return [choice for inner in typing.get_args(annotation) for choice in choices(inner)]


def keys(at, schema, root, within=()):
    """The keys, types and listed values that a JSON Schema allows."""
    yield at
    if (reference := schema.get("$ref")) and reference not in within:
        target = root
        for step in reference.split("/")[1:]:
            target = target[step]
        yield from keys(at, target, root, (*within, reference))
    for option in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        yield from keys(at, option, root, within)
    if "type" in schema:
        yield (*at, f"type {schema['type']}")
    values = [schema["const"]] if "const" in schema else schema.get("enum", ())
    yield from ((*at, f"value {value}") for value in values)
    for name, inner in schema.get("properties", {}).items():
        yield from keys((*at, name), inner, root, within)
    yield from ((*at, name, "required") for name in schema.get("required", ()))
    for inner in (schema.get("items"), schema.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from keys((*at, "*"), inner, root, within)


def files():
    for name, model in (("state.json", package.State), ("config.toml", type(package.Pipeline().config))):
        schema = model.model_json_schema()
        yield from keys((f"file {name}",), schema, schema)


def routes():
    # The dashboard's routes are left out of the server's own description.
    def listed(method):
        return lambda *args, **options: method(*args, **{**options, "include_in_schema": True})

    methods = {name: listed(getattr(fastapi.APIRouter, name)) for name in ("__init__", "include_router")}
    with patch.multiple(fastapi.APIRouter, **methods):
        given = caught(uvicorn.Config, "__init__", "serve", "--port", "0")
    app = next(value for value in given if isinstance(value, fastapi.FastAPI))
    root = app.openapi()
    yield (f"route GET {app.openapi_url}",)
    for path, operations in root["paths"].items():
        for method, operation in operations.items():
            at = (f"route {method.upper()} {path}",)
            yield at
            for param in operation.get("parameters", ()):
                name = f"{param['in']} {param['name']}"
                yield from keys((*at, name), param["schema"], root)
                if param.get("required"):
                    yield (*at, name, "required")
            body = operation.get("requestBody", {})
            for content in body.get("content", {}).values():
                yield from keys((*at, "body"), content.get("schema", {}), root)
            if body.get("required"):
                yield (*at, "body", "required")


def tools():
    server = caught(MCPServer, "run", "mcp")[0]
    for tool in asyncio.run(server.list_tools()):
        yield from keys((f"mcp tool {tool.name}",), tool.input_schema, tool.input_schema)


def python():
    public = {f"swamr.{name}": getattr(package, name) for name in package.__all__}
    for module in (client, models):
        for name, value in vars(module).items():
            if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__:
                public[f"{module.__name__}.{name}"] = value
    names = {value: name for name, value in public.items()}
    for name, value in public.items():
        at = (f"python {name}",)
        yield at
        if inspect.isclass(value):
            yield from members(at, value, names)
        else:
            yield from call(at, value, names)
    with client.BoardClient("http://board.invalid") as board:
        for instance in (package.Pipeline(), board):
            yield from ((f"python {names[type(instance)]}", f".{name}") for name in vars(instance) if name[0] != "_")


def is_ours(kind):
    return inspect.isclass(kind) and kind.__module__.startswith("swamr.")


def own_attributes(kind):
    found = {name: value for base in reversed(kind.__mro__) if is_ours(base) for name, value in vars(base).items()}
    hidden = ("_", "model_")
    return {name: found[name] for name in found if not name.startswith(hidden) or name in ("__enter__", "__exit__")}


def members(at, kind, names):
    yield from ((*at, f"is a {names.get(base, base.__name__)}") for base in kind.__mro__[1:] if is_known(base, names))
    with suppress(ValueError):  # An exception that has no constructor of its own has no signature.
        yield from arguments((*at, "()"), kind)
    yield from fields(at, kind, names, (kind,))
    for name in own_attributes(kind):
        yield (*at, f".{name}")
        if inspect.isroutine(method := getattr(kind, name)) and not isinstance(method, cached_property):
            yield from call((*at, f".{name}"), method, names)


def is_known(base, names):
    return base in names or base is Exception or base.__name__ == "BaseModel"


def arguments(at, function):
    yield at
    given = [param for param in inspect.signature(function).parameters.values() if param.name != "self"]
    for position, param in enumerate(given, 1):
        if param.kind in (param.VAR_POSITIONAL, param.VAR_KEYWORD):
            yield (*at, "*args" if param.kind is param.VAR_POSITIONAL else "**kwargs")
            continue
        yield (*at, param.name)
        if param.kind is not param.KEYWORD_ONLY:
            yield (*at, param.name, f"position {position}")
        if param.kind is not param.POSITIONAL_ONLY:
            yield (*at, param.name, "by keyword")
        if param.default is param.empty:
            yield (*at, param.name, "required")


def call(at, function, names):
    yield from arguments((*at, "()"), function)
    yield from returned((*at, "result"), inspect.signature(function).return_annotation, names, (), function)


def fields(at, kind, names, within):
    if hasattr(kind, "model_fields"):
        found = {name: field.annotation for name, field in kind.model_fields.items()}
    elif dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"):
        found = typing.get_type_hints(kind)
    else:
        found = {}
    for name, value in own_attributes(kind).items():
        if isinstance(value, property | cached_property):
            found[name] = None
    for name, annotation in found.items():
        if not name.startswith("_"):
            yield (*at, f".{name}")
            yield from returned((*at, f".{name}"), annotation, names, within, kind)
    yield from ((*at, f".{name}", f"position {n}") for n, name in enumerate(getattr(kind, "_fields", ()), 1))


def returned(at, annotation, names, within, owner):
    """A type that cannot be imported is listed under the way to reach it, since its name is free to change."""
    if isinstance(annotation, str):
        # Such a name may be imported only for the type checker, so its owner's module is just the first guess.
        modules = [owner.__module__, *sorted(name for name in sys.modules if name.startswith("swamr."))]
        annotation = next(filter(None, (vars(sys.modules[name]).get(annotation) for name in modules)), None)
    for inner in typing.get_args(annotation):
        yield from returned(at, inner, names, within, owner)
    if is_ours(annotation) and annotation in names:
        yield (*at, f"holds {names[annotation]}")
    elif is_ours(annotation) and annotation not in within:
        yield from fields(at, annotation, names, (*within, annotation))


def exit_codes():
    Path("swamr/config.toml").write_text('[qa]\ncommands = ["exit 1"]\n[agent]\ncommand = ["sh", "-c", "exit 1"]\n')
    steps = [
        ("a task is claimed", "next --claim --as ann"),
        ("nothing can start now", "next --claim --as bob"),
        ("another holder has the task", "update A --status completed --as bob"),
        ("QA fails", "update A --status completed --as ann"),
        ("the plan is not complete", "status --require-complete"),
        ("a report on unfinished work", "report"),
        ("an unknown task", "show Z"),
        ("an unknown flag", "status --no-such-flag"),
        ("a plan that is missing", "check missing.md"),
        ("a file that is no state", "validate plan.md"),
        ("a dependency is unfinished", "update B --status completed"),
        ("a key is claimed", "board claim key Mine --as ann"),
        ("another member has the key", "board claim key Mine --as bob"),
        ("an unknown team", "team join nowhere --as ann --no-spawn"),
        ("a team is made", "team create small --max-members 1"),
        ("a member joins", "team join small --as ann --no-spawn"),
        ("the team is full", "team join small --as bob --no-spawn"),
        ("no mail comes", "mail --team small --as ann --wait --timeout 0.01"),
        ("a run ends unfinished", "run --in-place --no-wait"),
        ("a task is skipped", "skip A"),
        ("the last task is skipped", "skip B"),
        ("the plan is finished", "next"),
        ("the plan is complete", "status --require-complete"),
    ]
    for situation, line in steps:
        yield (f"exit code of swamr {line}", situation, str(run_module("swamr", *line.split())[0]))


def variables(notes):
    """What swamr gives to each kind of program that it starts. No template can be supplied, so there are no others."""

    def probe(name):
        return ["sh", str(notes / "probe.sh"), str(notes / name)]

    def whole(name):
        return [*probe(name), *(part for word in PLACEHOLDERS for part in (word, f"{{{word}}}"))]

    def shell(name):
        return json.dumps([" ".join(probe(name))])

    (notes / "probe.sh").write_text(PROBE)
    config = Path("swamr/config.toml")
    config.write_text(f"[qa]\ncommands = {shell('check-of-update')}\n")
    swamr("update", "A", "--status", "completed")
    config.write_text(
        f"[agent]\ncommand = {json.dumps(whole('agent'))}\nmodel = 'some-model'\n"
        f"[run]\nnotify = {json.dumps(whole('notify'))}\n[workspace]\nsetup = {shell('setup-in-slot-$SWAMR_SLOT')}\n"
        f"[qa]\ncommands = {shell('check-of-run')}\n[integration]\ncommands = {shell('integration')}\n"
    )
    swamr("team", "create", "docs")
    swamr("team", "join", "docs", "--as", "ann", "--", *whole("teammate"))
    deadline = time.monotonic() + 60
    while not (notes / "teammate").exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    swamr("team", "shutdown", "docs")
    subprocess.run("git init -q && git add plan.md work && git commit -qm Start", shell=True, check=True)
    swamr("run", "--no-wait")
    for note in notes.iterdir():
        lines = note.read_text().splitlines()
        for name in (line.partition("=")[0] for line in lines if line.startswith(("SWAMR_", "ALLUVIUM_"))):
            if not name.startswith("SWAMR_TREE_"):
                yield (f"given to {note.name}", f"variable {name}")
        for word in PLACEHOLDERS:
            if f"argument {word}" in lines and f"argument {{{word}}}" not in lines:
                yield (f"given to {note.name}", f"placeholder {{{word}}}")


def teammate():
    """A session that an older swamr has prepared is started with this module and this file."""
    Path("prompt.md").write_text("Join in.")
    launch = {"command": ["sh", "-c", ": > started"], "executor": None, "trust": False, "root": ".", "env": {}}
    Path("launch.json").write_text(json.dumps({**launch, "env": dict(os.environ)}))
    with suppress(ImportError):
        run_module("swamr.board.teammate", Path("launch.json").resolve())
    if Path("started").exists():
        yield ("module python -m swamr.board.teammate LAUNCH_FILE",)


def new_project(folder):
    folder.mkdir()
    os.chdir(folder)
    Path("plan.md").write_text(PLAN)
    swamr("init", "plan.md")


def isolate(top):
    """Leave out this machine's settings and keys, its agents, and tmux."""
    (top / "bin").mkdir()
    for program in ("git", "sh", "env", "mv"):
        (top / "bin" / program).symlink_to(shutil.which(program))
    (top / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n")
    os.environ.clear()
    os.environ.update(PATH=str(top / "bin"), HOME=str(top), GIT_CONFIG_NOSYSTEM="1")


def facts(top):
    isolate(top)
    new_project(top / "first")
    yield from commands(typer.main.get_command(caught(typer.Typer, "__call__", "--version")[0]))
    yield from ((f"preset {name}",) for name in presets())
    for section in (files, python, routes, tools, exit_codes):
        yield from section()
    new_project(top / "second")
    (top / "notes").mkdir()
    yield from variables(top / "notes")
    yield from teammate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        listing = {" | ".join(fact) for fact in facts(Path(scratch).resolve())}
    print(*sorted(listing), sep="\n")
