"""swamr's entry among the MCP servers of an agent's config, which is JSON or TOML."""

import json
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swamr.errors import SwamrError
from swamr.onboarding.setup import jsonc
from swamr.onboarding.setup.hosts import Host
from swamr.onboarding.setup.marked import TOML

_NAME = "swamr"


@dataclass(frozen=True)
class Servers:
    """The text of a host's config; empty when there is no file."""

    host: Host
    text: str

    @property
    def entry(self) -> Any:
        servers = self._load(self.text).get(self.host.table, {})
        if not isinstance(servers, dict):
            raise SwamrError(f"{self.host.table} should hold servers by name; fix it, or delete it")
        return servers.get(_NAME)

    def has_own_entry(self, words: list[str]) -> bool:
        """Whether the user wrote or changed the entry. The program's folder and the plan make no difference."""
        ours, found = (
            re.sub(r', "--plan", "[^"]*"', "", _spelled(entry)) for entry in (self.host.entry(words), self.entry)
        )
        return self.entry is not None and found != ours

    def added(self, words: list[str]) -> str:
        entry = self.host.entry(words)
        if self.entry is not None:
            is_outdated = self._program_is_gone or _spelled(self.entry) != _spelled(entry)
            rest = Servers(self.host, self.removed() if is_outdated else self.text)
            return rest.added(words) if rest.entry is None else self.text
        if not self._is_toml:
            if not self.text.strip():
                blank = self.text and f"{self.text}\n"
                return blank + jsonc.fresh(self.host.table, _NAME, entry, self.host.preamble)
            return jsonc.add(self.text, self.host.table, _NAME, entry)
        lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items()]
        text = TOML.with_block(self.text, "\n".join([f"[{self.host.table}.{_NAME}]", *lines]))
        if not self._differs_only_in_entry(text):
            raise SwamrError(
                f"no server can be added, as when {self.host.table} is an inline table; "
                f"write each server as a [{self.host.table}.NAME] table"
            )
        return text

    def removed(self) -> str:
        if self.entry is None:
            return self.text
        if not self._is_toml:
            made = jsonc.fresh(self.host.table, _NAME, self.entry, self.host.preamble)
            if self.text.lstrip().replace("\r\n", "\n") == made:
                return self.text.partition("{")[0].removesuffix("\n")
            return jsonc.remove(self.text, self.host.table, _NAME)
        text = TOML.without(self.text)
        if not self._differs_only_in_entry(text):
            raise SwamrError("other settings stand between swamr's two marks; move them out")
        return text

    @property
    def _program_is_gone(self) -> bool:
        """Whether the entry names swamr by a full path, and swamr has since been moved or installed elsewhere."""
        command = self.entry["command"]
        program = Path(command if isinstance(command, str) else command[0])
        return program.is_absolute() and not program.exists()

    @property
    def _is_toml(self) -> bool:
        return self.host.configs[0].endswith(".toml")

    def _differs_only_in_entry(self, text: str) -> bool:
        try:
            documents = [self._load(self.text), self._load(text)]
        except SwamrError:
            return False
        for document in documents:
            document.setdefault(self.host.table, {}).pop(_NAME, None)
        return documents[0] == documents[1]

    def _load(self, text: str) -> dict[str, Any]:
        if not self._is_toml:
            return jsonc.load(text)
        try:
            return tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise SwamrError(f"not valid TOML: {error}; look for curly quotes or no-break spaces") from error


def _spelled(entry: object) -> str:
    return re.sub(r'"[^"]*/swamr"', '"swamr"', json.dumps(entry, sort_keys=True, default=str))
