"""What a command in the sandbox may reach, and the command line that holds it to that.

A project has one `Sandbox`, in which nothing of the project is writable. `opened` gives it a workspace and a temporary
folder for one piece of work, and a `Control` carries it to `starting`.
"""

import errno
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from swamr.config.sandbox import SandboxConfig
from swamr.errors import SwamrError
from swamr.layout import Layout
from swamr.processes import launchers, places
from swamr.processes.launchers import Access, Rules

_READ_ONLY = re.compile(r"read-only file ?system|\bEROFS\b", re.IGNORECASE)
_OFFLINE = re.compile(
    r"name resolution|resolve host|network is unreachable|connection refused|EAI_AGAIN|ENETUNREACH|ECONNREFUSED",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Sandbox:
    config: SandboxConfig
    root: Path
    """What the config's relative paths start from."""
    read_only: tuple[Path, ...] = ()
    """These stay so even inside a writable folder."""
    hidden: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    workspace: Path | None = None
    temporary: Path | None = None
    handed_back: tuple[Path, ...] = ()
    """Writable folders whose files swamr itself opens by name, parents first."""
    keep_env: tuple[str, ...] = ()
    network: bool = True

    @classmethod
    def of(cls, config: SandboxConfig, layout: Layout, *checkout: Path, root: Path | None = None) -> Self | None:
        """A project's sandbox, if it is enabled. `checkout` are further paths to keep, beyond the root's checkout."""
        if not config.enabled:
            return None
        board = layout.shared / "board"
        if layout.shared.is_dir():
            # Only what exists can be hidden, and a server may write its token there while a command runs.
            board.mkdir(mode=0o700, exist_ok=True)
        own = places.expand(["$XDG_STATE_HOME/swamr", "$XDG_CONFIG_HOME/swamr"], os.environ)
        root = root or layout.root
        top = next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), root)
        return cls(
            config,
            root,
            read_only=(layout.home, layout.config, root, top, top / ".git", *checkout, *own),
            hidden=(board, layout.shared / "teams", *places.expand(places.KEYS, os.environ)),
            keep_env=tuple(config.keep_env),
        )

    @property
    def program(self) -> str:
        return next(iter(self.config.wrapper), "sandbox-exec" if sys.platform == "darwin" else "bwrap")

    @contextmanager
    def opened(self, workspace: Path, *folders: Path, handed_back: Sequence[Path] = ()) -> Iterator[Self]:
        """For commands that may write to `workspace` and `folders`, and that share a temporary folder."""
        if Path.home().resolve().is_relative_to(workspace.resolve()):
            raise SwamrError(f"the sandbox cannot protect the home folder, as the work is in {workspace}; move it")
        with tempfile.TemporaryDirectory(prefix="swamr-sandbox-", ignore_cleanup_errors=True) as scratch:
            temporary = Path(scratch, "tmp").resolve()
            temporary.mkdir(mode=0o700)
            Path(scratch, "folder").mkdir(mode=0o700)
            Path(scratch, "file").touch(mode=0o600)
            opened = replace(
                self.with_folders([*places.caches(os.environ), *map(self._named, self.config.writable), *folders]),
                workspace=workspace,
                temporary=temporary,
                handed_back=tuple(handed_back),
            )
            opened.remove_links()
            yield opened

    def with_folders(self, paths: Iterable[Path], keep_env: Iterable[str] = ()) -> Self:
        """With more that is writable. What is missing is made a folder, unless it is a .json file."""
        paths = list(paths)
        for path in paths:
            # One that cannot be made here could not be made by the command either.
            with suppress(OSError):
                if path.suffix != ".json":
                    path.mkdir(parents=True, exist_ok=True)
        return replace(self, writable=(*self.writable, *paths), keep_env=(*self.keep_env, *keep_env))

    def wrap(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
        """The command line and the environment that run `command` inside."""
        assert self.workspace and self.temporary, "the sandbox has not been opened"
        launcher = self._launcher()
        rules = self._rules(self.workspace, Path(launcher))
        env = {name: value for name, value in env.items() if self.passes(name)}
        env |= {"SWAMR_SANDBOX": "1", "TMPDIR": str(self.temporary)}
        if self.config.wrapper:
            words = [word.replace("{worktree}", str(self.workspace)) for word in self.config.wrapper[1:]]
            return [launcher, *words, *command], env | self._told_to_wrapper(rules, self.temporary)
        # The launcher would start, and its failure to find the program would pass for the program's own.
        if not shutil.which(cwd / command[0] if os.sep in command[0] else command[0], path=env.get("PATH")):
            raise FileNotFoundError(errno.ENOENT, "No such program", command[0])
        if sys.platform == "darwin":
            return [launcher, *launchers.seatbelt(rules, self.temporary, network=self.network), *command], env
        named = [*command, *os.get_exec_path(env), sys.prefix, __file__, env.get("HOME", "")]
        needed = [*rules, *(Path(name).resolve() for name in named if name.startswith("/") and os.path.exists(name))]  # noqa: PTH110
        words = launchers.bubblewrap(rules, self.temporary, self.temporary.parent, needed, network=self.network)
        return [launcher, *words, *command], env | {"TMPDIR": str(launchers.TMP)}

    def explain(self, output: str) -> str:
        """Lines for the log of a failed command, if its output suggests that the sandbox stood in its way."""
        notes = []
        if _READ_ONLY.search(output):
            notes.append("the sandbox keeps most paths read-only; a person can open one with [sandbox] writable")
        if not self.network and _OFFLINE.search(output):
            notes.append("with [sandbox] network = false, checks reach no other host and no server outside the sandbox")
        return "".join(f"[swamr] {note}\n" for note in notes)

    def remove_links(self) -> None:
        """swamr is outside the sandbox, so a link in place of a log or a result would lead it anywhere."""
        try:
            for folder in filter(Path.is_dir, self.handed_back):
                for path in folder.iterdir():
                    if path.is_symlink() or not (path.is_file() or path.is_dir()):
                        path.unlink()
        except PermissionError as error:
            raise SwamrError(f"{error.filename} was closed to swamr in the sandbox; delete its folder") from error

    def _rules(self, workspace: Path, launcher: Path) -> Rules:
        """Of two rules for one path, the later wins. So the config can open a usual place of keys, or hide a cache."""
        groups: list[tuple[Access, Iterable[Path]]] = [
            ("read", [*self.read_only, workspace.parent, launcher]),
            ("none", self.hidden),
            ("write", [*self.writable, workspace]),
            ("none", map(self._named, self.config.hidden)),
        ]
        rules = {
            path.resolve(): access
            for access, paths in groups
            for path in paths
            if os.path.exists(path)  # noqa: PTH110 - Path.exists raises for a folder that we may not enter.
        }
        rules.pop(Path(os.devnull), None)  # A variable names it to turn a cache or a file of keys off.
        return dict(sorted(rules.items(), key=lambda rule: rule[0].parts))

    def _launcher(self) -> str:
        """It runs outside, so it is never looked for in the workspace."""
        program = self.program
        if found := shutil.which(self._named(program) if os.sep in program else program):
            return str(Path(found).absolute())
        fix = "correct [sandbox] wrapper" if self.config.wrapper else "run `sudo apt install bubblewrap` or the like"
        raise SwamrError(f"the sandbox cannot start: {program} was not found; {fix}")

    def _told_to_wrapper(self, rules: Rules, temporary: Path) -> dict[str, str]:
        everything: Rules = {**rules, temporary: "write"}
        told = {
            f"SWAMR_SANDBOX_{name}": "\n".join(str(path) for path in everything if everything[path] == access)
            for name, access in (("WRITABLE", "write"), ("READ_ONLY", "read"), ("HIDDEN", "none"))
        }
        return told | {"SWAMR_SANDBOX_NETWORK": str(int(self.network))}

    def passes(self, variable: str) -> bool:
        is_key = any(fnmatchcase(variable, glob) for glob in places.KEY_VARIABLES)
        return not is_key or any(fnmatchcase(variable, glob) for glob in self.keep_env)

    def _named(self, path: str) -> Path:
        return self.root / os.path.expanduser(path)  # noqa: PTH111 - Path.expanduser raises for an unknown user.
