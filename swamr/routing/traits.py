"""What routing needs to know of a task: its kind of work, its size, its role and its files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from swamr.config.executors import Tier
from swamr.names import role_key

TEXT_LIMIT = 4000

_TIERS: dict[str, Tier] = {"XS": "trivial", "S": "simple", "M": "moderate", "L": "complex", "XL": "complex"}
_CATEGORIES = {
    "testing": r"test(s|ing|er)?|e2e|coverage|qa|pytest|fixtures?",
    "debugging": r"fix(es)?|bugs?|debug\w*|crash\w*|regression|repair",
    "documentation": r"docs?|document(ation)?|readme|changelog|tutorial|guide|writer",
    "refactoring": r"refactor\w*|rename|extract|simplify|restructure|clean ?up",
    "security": r"security|vulnerabilit\w+|auth(entication|orization)?|oauth|encrypt\w*|xss|csrf",
    "review": r"review\w*|audit|research\w*|investigate|analy[sz]\w+|evaluate",
    "infrastructure": r"deploy\w*|docker\w*|ci|devops|kubernetes|terraform|infra\w*|release",
    "data": r"database|schema|migrations?|sql|etl|quer(y|ies)",
    "frontend": r"front-?end|ui|ux|css|pages?|components?|react|layout|screens?",
    "backend": r"back-?end|api|endpoints?|server|routes?|services?",
}
_CATEGORY = re.compile("|".join(rf"\b(?P<{name}>{words})\b" for name, words in _CATEGORIES.items()), re.IGNORECASE)
_FILLER = frozenset({"and", "the", "for", "with", "from", "into", "that", "this", "task", "work"})


class Routable(Protocol):
    """The parts of a task that routing reads."""

    @property
    def id(self) -> str: ...
    @property
    def description(self) -> str: ...
    @property
    def body(self) -> str: ...
    @property
    def agent(self) -> str | None: ...
    @property
    def executor(self) -> str | None: ...
    @property
    def model(self) -> str | None: ...
    @property
    def size(self) -> str | None: ...
    @property
    def files(self) -> Sequence[str]: ...


@dataclass(frozen=True)
class Traits:
    category: str
    tier: Tier
    role: str
    files: frozenset[str]
    text: str


def traits(task: Routable) -> Traits:
    """The first keyword decides the category: in the title, else in the role, else in the body."""
    text = f"{task.description[:TEXT_LIMIT]}\n{task.agent or ''}\n{task.body[:TEXT_LIMIT]}"
    found = _CATEGORY.search(text)
    category = (found and found.lastgroup) or "general"
    tier = _TIERS.get(task.size or "") or _estimated_tier(text, len(task.files))
    return Traits(category, tier, role_key(task.agent or ""), frozenset(task.files[:50]), text)


def stems(text: str) -> set[str]:
    """The words of a text, cut short so that `debug` meets `debugging`."""
    words = (word for word in re.findall(r"[^\W_]{2,}", text.casefold()) if word not in _FILLER)
    return {re.sub(r"(?<=\w{3})(ing|ed|s)$", "", word)[:5] for word in words}


def _estimated_tier(text: str, files: int) -> Tier:
    weight = len(text) / 300 + files
    return "trivial" if weight < 0.15 else "simple" if weight < 2.5 else "moderate" if weight < 6 else "complex"
