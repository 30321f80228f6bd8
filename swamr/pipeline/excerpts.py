"""Cutting a command's output short so that the failure is still in it."""

import re
from functools import lru_cache
from typing import NamedTuple

from swamr.pipeline.events import NOTE_LIMIT

# How the usual test runners and compilers begin a line that reports a failure.
_FAILURE = (
    r"(?m)^[… \t]*(not ok\b|(--- )?FAIL(ED|URE|URES)?\b|ERROR\b|error(\[\w+\]|:)|E {3}|Traceback \(|[✖✕✗×●] |panic:"
    r"|=+ (FAILURES|ERRORS) =|failures:|\d+\) |\w*(Assertion|Type|Syntax)Error\b|thread '.*' panicked)"
)
# A line that says what the error is. A runner may print a page of source between its heading and this.
_ERROR = r"(?m)^[… \t]*(E {3}|[\w.]*(Error|Exception)\b( \[\w+\])?(:|$)|error(\[\w+\])?:|panic:|\S+: (fatal )?error\b)"
_CONTEXT = 2


class Opened(NamedTuple):
    """Feedback in parts, for a view that folds `earlier` away."""

    verdict: str
    earlier: list[str]
    context: list[str]
    error: str
    rest: list[str]


@lru_cache(maxsize=4096)
def opened_at_error(feedback: str) -> Opened:
    """With no line that looks like an error, `error` is empty and the last lines are the ones to show."""
    verdict, _, output = excerpt(feedback, len(feedback)).partition("\n")
    output = re.sub(r"(^|\n)Full log: .*\Z", "", output).strip("\n")
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n")] if output else []
    found = re.search(_ERROR, output) or re.search(_FAILURE, output)
    at = output.count("\n", 0, found.start()) if found else len(lines)
    start = max(0, at - (_CONTEXT if found else 3 * _CONTEXT))
    return Opened(verdict, lines[:start], lines[start:at], lines[at] if found else "", lines[at + 1 :])


def excerpt(output: str, limit: int) -> str:
    """The end of the output; and if its first failure comes before that, the start of that failure too."""
    output = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\x00", "", output).strip()
    if len(output) <= limit:
        return output
    found = re.search(_FAILURE, output)
    if not found or found.start() > len(output) - limit:
        return f"…{output[1 - limit :]}"
    end = limit // 3
    return f"…{output[found.start() :][: limit - end - 4]}\n…\n{output[-end:]}"


def brief(feedback: str) -> str:
    """Feedback as short as a note: its first line, which is the verdict, and the failure."""
    if len(feedback) <= NOTE_LIMIT:
        return feedback
    verdict, _, output = feedback.partition("\n")
    if not output:
        return verdict[:NOTE_LIMIT]
    verdict = verdict[: NOTE_LIMIT // 3]
    return f"{verdict}\n{excerpt(output, NOTE_LIMIT - len(verdict) - 1)}"
