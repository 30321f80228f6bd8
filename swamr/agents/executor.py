"""A configured program that does tasks."""

import os
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from swamr.agents.presets import Grant, Level, Preset, presets
from swamr.config.executors import ExecutorConfig
from swamr.processes import Sandbox, inherited_environment

# What any program needs to start, find its login and reach its provider.
_BASIC_ENV = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_*", "XDG_*", "SWAMR_*"),
    *("*_PROXY", "*_proxy", "SSL_CERT_*", "NODE_EXTRA_CA_CERTS"),
)


class Executor(ExecutorConfig):
    """A table of the config, with its name and its preset's defaults. It is plain data, and can be sent to a worker."""

    name: str
    max_children: int = 0
    reviews: bool = False
    """It is the [qa] reviewer."""

    @property
    def preset_spec(self) -> Preset | None:
        return presets()[self.preset] if self.preset else None

    @property
    def known_program(self) -> Preset | None:
        """The preset of the program that does the work, whether swamr starts that or a user's script does."""
        return presets()[self.output] if self.output else self.preset_spec

    @property
    def launcher(self) -> list[str]:
        """The start of its command line: the program, before any argument that a job adds."""
        if self.bridge:
            return ["bash", self.bridge]
        if not (known := self.preset_spec):
            return self.command
        if self.transport == "acp" and known.acp:
            return [*(self.program or known.acp.command[:1]), *known.acp.command[1:]]
        return self.program or [known.program]

    @property
    def install(self) -> str | None:
        """The shell command that installs or updates a preset's program."""
        if not (known := self.preset_spec):
            return None
        return (self.transport == "acp" and known.acp and known.acp.install) or known.install

    def level(self, trust: bool, sandbox: Sandbox | None) -> Level:
        """swamr's sandbox stands in for the program's own, unless only that one would keep commands off the network."""
        if trust:
            return "trust"
        stands_in = sandbox and sandbox.config.network and not sandbox.config.wrapper
        can = self.permissions == "workspace" and self.preset_spec and "confined" in self.preset_spec.levels
        return "confined" if stands_in and can else self.permissions

    def grant(self, level: Level) -> Grant:
        return self.preset_spec.levels.get(level, Grant()) if self.preset_spec else Grant()

    def limits(self, level: Level) -> list[str]:
        """Sentences on what it will be refused, of the things that a task may call for."""
        grant, found = self.grant(level), []
        if grant.sandbox_denies:
            found.append(f"Commands run in the program's own sandbox, which denies {grant.sandbox_denies}.")
        if grant.headless_limit and self.transport != "acp":
            found.append(grant.headless_limit)
        return found

    def environment(self) -> dict[str, str]:
        """The variables that it starts with, before a job adds its own."""
        inherited = inherited_environment()
        if self.inherit_env is not None or self.drop_env:
            keep = ["*"] if self.inherit_env is None else [*_BASIC_ENV, *self.inherit_env]
            inherited = {
                name: value
                for name, value in inherited.items()
                if _matches(name, keep) and not _matches(name, self.drop_env)
            }
        return {**(self.known_program.env if self.known_program else {}), **inherited, **self.env}

    def missing(self) -> str | None:
        """Say what is not installed, and how to fix that."""
        if self.bridge and not Path(self.bridge).is_file():
            return f"the bridge of {self.name}, {self.bridge}, does not exist; correct its path"
        program = self.launcher[0]
        # A placeholder or a relative path is only resolved in the worktree.
        if "{" in program or (os.sep in program and not Path(program).is_absolute()):
            return None
        if shutil.which(program, path=self.environment().get("PATH")):
            return None
        if Path(program).is_absolute() and Path(program).is_file():
            return f"{self.name} cannot start: {program} is not executable; run `chmod +x` on it"
        if self.install:
            return f"{self.name} is not installed ({program} was not found); run `{self.install}`"
        fix = "give each argument as a string of its own" if " " in program else "install it, or correct `command`"
        return f"{self.name} cannot start: {program} was not found; {fix}"


def _matches(name: str, globs: list[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
