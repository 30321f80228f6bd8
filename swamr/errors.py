"""Errors, sorted by whose fault they are. The class decides the exit code; the message names the cause and the fix."""

from collections.abc import Iterable


class SwamrError(Exception):
    """Bad input: usage, plan, config, state, an unknown id, or a move that the lifecycle forbids."""

    exit_code = 2


class UnknownTaskError(SwamrError):
    """No task has that id."""


class ConflictError(SwamrError):
    """Another holder has the task, or another runner has the project."""

    exit_code = 5


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return `; did you mean X?` for the nearest known word, or nothing when none is near."""
    from difflib import get_close_matches

    folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold()[:200], folded, n=1, cutoff=0.5)
    return f"; did you mean {folded[nearest[0]]}?" if nearest else ""


def listed(names: Iterable[str], most: int = 8) -> str:
    """Join names for a message, cutting a long list short."""
    names = names if isinstance(names, list) else list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
