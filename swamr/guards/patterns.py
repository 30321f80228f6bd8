"""The contents of patterns.toml. Each expression is compiled when it is first needed."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def data() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@cache
def pattern(table: str, key: str) -> re.Pattern[str]:
    """Matches where any expression of the list does."""
    return re.compile("|".join(f"(?:{each})" for each in data()[table][key]), re.MULTILINE)


def found(table: str, key: str, text: str) -> bool:
    return bool(pattern(table, key).search(text))
