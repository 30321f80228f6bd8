"""Working out every change that a set-up or a removal needs, before any of them is made."""

import codecs
import difflib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from swamr.errors import SwamrError
from swamr.files import MIB, read_text, write_atomic
from swamr.onboarding.setup.hosts import HOSTS, Command, Host
from swamr.onboarding.setup.marked import MARKDOWN, TOML
from swamr.onboarding.setup.servers import Servers
from swamr.resources import TEMPLATES

# Some agents read one of these only while the other is absent, so making the other must not hide it.
_HIDDEN_BY = {"CLAUDE.md": "AGENTS.md", "AGENTS.md": "CLAUDE.md"}


@dataclass
class Edit:
    """One file's change. An empty text stands for no file, or an empty one."""

    name: str
    path: Path
    before: str
    after: str
    shared: bool
    """Whether the file may hold the user's content too."""

    @property
    def verb(self) -> str:
        if not self.path.exists():
            return "create"
        return "change" if self.after or self.before.startswith(("\n", "\r\n")) else "delete"

    def diff(self) -> list[str]:
        lines = difflib.unified_diff(self.before.splitlines(), self.after.splitlines(), lineterm="", n=2)
        return list(lines)[2:]


class Setup:
    """The edits under `root` for some agents. `server` is the command line of the MCP server."""

    def __init__(self, root: Path, server: list[str], instructions: str) -> None:
        self._root, self._server, self._instructions = root, server, instructions
        self._files: dict[Path, Edit] = {}
        self.notes: list[str] = []

    @property
    def edits(self) -> list[Edit]:
        return [edit for edit in self._files.values() if edit.before != edit.after]

    def add(self, hosts: Sequence[Host]) -> None:
        for host in hosts:
            self._add_instructions(host.instructions)
            self._change_servers(host, lambda servers: servers.added(self._server))
            for command in _commands():
                self._change_command(host.command_path.format(command.name), host.command_text(command))

    def remove(self, hosts: Sequence[Host]) -> None:
        for host in hosts:
            path = (self._root / host.instructions).resolve()
            sharing = [
                other.name
                for other in HOSTS.values()
                if other not in hosts and (self._root / other.instructions).resolve() == path and self._is_set_up(other)
            ]
            if sharing:
                self.notes.append(f"{host.instructions} keeps swamr's block, for {' and '.join(sharing)}")
            else:
                self._change(host.instructions, MARKDOWN.without)
            self._change_servers(host, Servers.removed)
            for command in _commands():
                self._change_command(host.command_path.format(command.name), "")

    def apply(self) -> None:
        for edit in self.edits:
            if _read(edit.path) != edit.before:
                raise SwamrError(f"{edit.name} has changed meanwhile, so nothing was written; repeat the command")
        for edit in self.edits:
            if edit.verb != "delete" or (self._root / edit.name).is_symlink():
                marked = edit.path.exists() and edit.path.read_bytes().startswith(codecs.BOM_UTF8)
                # A blank first line shows that the file was there before, though empty, so that removal keeps it.
                blank = "\n" if edit.shared and edit.verb == "change" and not edit.before else ""
                edit.path.parent.mkdir(parents=True, exist_ok=True)
                write_atomic(edit.path, codecs.BOM_UTF8 * marked + (blank + edit.after).encode())
                continue
            edit.path.unlink()
            with suppress(OSError):
                for folder in Path(edit.name).parents[:-1]:
                    (self._root / folder).rmdir()

    def _add_instructions(self, name: str) -> None:
        other = _HIDDEN_BY.get(name)
        hides = other and not self._has_users_text(name) and self._has_users_text(other)
        body = f"Also read and follow @{other}\n\n{self._instructions}" if hides else self._instructions
        self._change(name, lambda text: MARKDOWN.with_block(text, body))

    def _has_users_text(self, name: str) -> bool:
        with suppress(SwamrError):
            return bool(MARKDOWN.without(_read(self._root / name)).strip())
        return True

    def _change_servers(self, host: Host, change: Callable[[Servers], str]) -> None:
        name = next((name for name in host.configs if (self._root / name).exists()), host.configs[-1])

        def unless_own(text: str) -> str:
            servers = Servers(host, text)
            if not servers.has_own_entry(self._server):
                return change(servers)
            self.notes.append(f"{name} has a swamr entry that you wrote or changed; it stays as it is")
            return text

        self._change(name, unless_own)

    def _change_command(self, name: str, content: str) -> None:
        marks = TOML if name.endswith(".toml") else MARKDOWN

        def unless_own(text: str) -> str:
            if text and not marks.is_sealed(text):
                self.notes.append(f"{name} is a file that you wrote or changed; it stays as it is")
                return text
            wanted = content and marks.sealed(content)
            return text if text.replace("\r\n", "\n") == wanted else wanted

        self._change(name, unless_own, shared=False)

    def _is_set_up(self, host: Host) -> bool:
        return any((self._root / host.command_path.format(command.name)).exists() for command in _commands())

    def _change(self, name: str, change: Callable[[str], str], *, shared: bool = True) -> None:
        # One file often has several names: CLAUDE.md may be a link to AGENTS.md.
        path = (self._root / name).resolve()
        if not path.is_relative_to(self._root):
            self.notes.append(f"{name} leads out of the project, to {path}; it stays as it is")
            return
        if path not in self._files:
            text = _read(path)
            self._files[path] = Edit(name, path, text, text, shared)
        try:
            self._files[path].after = change(self._files[path].after)
        except SwamrError as error:
            raise SwamrError(f"{name}: {error}. Nothing was changed") from error


def _read(path: Path) -> str:
    return read_text(path, MIB) if path.exists() else ""


def _commands() -> Iterator[Command]:
    for path in sorted((TEMPLATES / "commands").glob("*.md")):
        head, _, prompt = read_text(path).removeprefix("---\n").partition("\n---\n")
        fields = dict(line.split(": ", 1) for line in head.splitlines())
        yield Command(path.stem, fields["description"], prompt.lstrip("\n"))
