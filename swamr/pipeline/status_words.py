"""The words that people and agents use for a status."""

import re
from typing import cast, get_args

from swamr.errors import SwamrError, did_you_mean
from swamr.pipeline.state import Status

_SYNONYMS = {
    **dict.fromkeys(["done", "complete", "finished", "success"], "completed"),
    **dict.fromkeys(["inprogress", "started", "running", "doing", "wip"], "in_progress"),
    **dict.fromkeys(["fail", "failure", "error"], "failed"),
    **dict.fromkeys(["skip", "cancelled", "canceled"], "skipped"),
    **dict.fromkeys(["todo", "open"], "pending"),
}


def parse_status(word: str) -> Status:
    name = re.sub(r"[\s-]+", "_", word.strip().lower())
    name = _SYNONYMS.get(name, name)
    if name not in get_args(Status):
        known = get_args(Status)
        raise SwamrError(f"there is no status {word!r}" + (did_you_mean(name, known) or f"; use {', '.join(known)}"))
    return cast(Status, name)
