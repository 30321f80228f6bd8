"""Whether a task's own words, or its Files, ask for what a guard has found. In doubt they do not."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from swamr.guards.patterns import data, found
from swamr.scopes import covers

_COMMON = {"test", "tests", "spec", "with", "when", "then", "that", "from", "should", "does", "main", "index", "unit"}
# How many words may stand between a verb and "tests".
_REACH = 4


def _words(key: str) -> str:
    return f"(?:{'|'.join(data()['words'][key])})"


@dataclass(frozen=True)
class Request:
    """`files` are paths, folders and globs from the repository's root."""

    text: str
    files: Sequence[str] = ()

    def to_drop_test(self, verbs: str, path: str, test: str) -> bool:
        """`verbs` is "remove" or "skip". Asking to remove a feature asks to remove the tests that are named for it."""
        if path in self.files:
            return True
        named_for = {word for word in _parts(f"{test} {_name(path).partition('.')[0]}") if len(word) > 3} - _COMMON
        for clause, rest in self._after(verbs):
            near = rest.split()[: _REACH + 1]
            which = {word for word in _parts(" ".join(near)) if len(word) > 3}
            if _mentions(clause, _name(path)) or (test and _mentions(clause, test)) or named_for & which:
                return True
            names_another = re.search(r"\w[_/.]test|test[_/]\w|tests/\w", rest)
            if self._covers(path) or any(_mentions(clause, folder) for folder in _folders(path) if "/" in folder[:-1]):
                return True
            tests = re.search(rf"\b{_words('tests')}\b(?![ /]*(pass|green))", rest)
            # "Remove an option in the tests" is about the option.
            is_object = tests and not re.search(rf"\b{_words('places')}\b", rest[: tests.start()])
            if not names_another and tests and is_object and tests.start() <= len(" ".join(near)):
                return True
        return False

    def to_change_settings(self, path: str, part: str) -> bool:
        tools = re.findall(data()["checks"]["tools"][0], f"{path} {part}".lower())
        named = _words("settings") + f"|{_words('ci')}" * found("checks", "ci_files", path)
        if re.search("lint|check", f"{path} {part}") or found("checks", "linters", f"{path} {part}"):
            named += f"|{_words('linter_settings')}"
        return self.to_change(path) or any(
            any(_mentions(clause, tool) for tool in tools) or re.search(named, clause)
            for clause, _ in self._after("change")
            if not re.search(r"\b(pass(es|ing)?|green|errors?|warnings?|failures?|tests? (for|with|using))\b", clause)
        )

    def to_change(self, path: str) -> bool:
        names = [_name(path), *_folders(path)]
        return self._covers(path) or any(
            _mentions(clause, name) for clause, _ in self._after("change") for name in names
        )

    def to_add(self, path: str) -> bool:
        """Only the very file, or the very folder, will do."""
        clauses = (rest for clause, rest in self._after("add") if "ignore" not in clause)
        near = (" ".join(rest.split()[:_REACH]) for rest in clauses)
        declared = path.rstrip("/") in (each.rstrip("/*") for each in self.files)
        return declared or any(_mentions(re.split(r"\b(?:from|for|of)\b", words)[0], _name(path)) for words in near)

    def _covers(self, path: str) -> bool:
        return any(each.strip("./*") and covers(each, path) for each in self.files)

    def _after(self, verbs: str) -> Iterator[tuple[str, str]]:
        """Each clause that has one of the verbs and does not forbid it, and what follows the verb there."""
        for clause in self._clauses:
            for verb in re.finditer(rf"(?<![\w./-]){_words(verbs)}[a-z]*(?![\w/]|\.\w)", clause):
                if not re.search(rf"\b{_words('negations')}\b", clause[: verb.start()]):
                    allowed = re.split(rf"\b{_words('negations')}\b", clause[verb.end() :])[0]
                    yield clause[: verb.end()] + allowed, allowed

    @cached_property
    def _clauses(self) -> list[str]:
        sentences = re.split(r"[.!?;](?:\s+|$)|\n\s*\n|\n\s*(?:[-*]|\d+\.) |\bbut\b", self.text.lower())
        return [re.split(rf"\b{_words('goals')}\b", " ".join(each.split())[:1000])[0] for each in sentences]


def _name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _folders(path: str) -> list[str]:
    return [path[: match.end()] for match in re.finditer("/", path)]


def _mentions(clause: str, name: str) -> bool:
    return name.lower() in clause and bool(re.search(rf"(?<![\w.-]){re.escape(name.lower())}(?![\w-]|\.\w)", clause))


def _parts(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
