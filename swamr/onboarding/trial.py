"""Trying a project's install and test commands in a workspace, the way that a run would run them."""

import re
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from swamr.attempt.preparation import Shell
from swamr.config.kinds import Kind
from swamr.pipeline.excerpts import excerpt
from swamr.wording import duration

HOOK = "the pre-commit hook"
_EXCERPT = 700
# Before Python 3.12, unittest passes when it finds nothing.
_NO_TESTS = re.compile(rb"(?m)^(Ran 0 tests|no tests ran) in ")


@dataclass
class Trial:
    """`install` and `qa` gather the commands that passed."""

    shell: Shell
    timeout: float
    say: Callable[[str], None]
    install: list[str] = field(default_factory=list)
    qa: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """The files of the kinds whose tests did not pass, or could not be tried."""

    def run(self, found: list[Kind]) -> None:
        for kind in found:
            self.say(f"Found {kind.file} ({kind.name}).")
            if not shutil.which(kind.program):
                self.say(f"  {kind.program} is not on PATH, so nothing was tried; install it.")
            elif self._all_pass(kind.install):
                self.install += kind.install
                self.keep += kind.keep
                if self._test(kind, covered=found[-1].name == "Make"):
                    continue
            self.unchecked.append(kind.file)

    def run_hook(self, command: str) -> None:
        """With nothing staged, this shows only that the hook can start in a workspace."""
        self.say("Found a pre-commit hook.")
        if not self._passes(command):
            self.unchecked.append(HOOK)

    def _test(self, kind: Kind, *, covered: bool) -> bool:
        if not (kind.qa or covered):
            self.say("  It has no test command.")
        for commands in filter(None, [kind.qa, kind.fallback]):
            if self._all_pass(commands):
                self.qa += commands
                return True
        return covered and not kind.qa

    def _all_pass(self, commands: Sequence[str]) -> bool:
        return all(map(self._passes, commands))

    def _passes(self, command: str) -> bool:
        log = self.shell.log
        self.say(f"  $ {command}")
        began, start = time.monotonic(), log.stat().st_size if log.exists() else 0
        failure = self.shell([command], self.timeout)
        if _found_no_tests(log, start):
            self.say("    found no tests")
            return False
        if failure:
            verdict, *output, full_log = failure.split("\n")
            lines = [f"FAILED: it {verdict.rpartition('` ')[2]}", *excerpt("\n".join(output), _EXCERPT).splitlines()]
            self.say("\n".join(f"    {line}".rstrip() for line in [*lines, full_log]))
            self.failed.append(command)
        else:
            self.say(f"    passed in {duration(time.monotonic() - began)}")
        return not failure


def _found_no_tests(log: Path, start: int) -> bool:
    """A runner that finds nothing says little, so a long output is of one that ran something."""
    with log.open("rb") as file:
        file.seek(start)
        return bool(_NO_TESTS.search(file.read(2000))) and not file.read(1)
