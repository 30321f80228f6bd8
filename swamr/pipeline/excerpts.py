"""Cutting a command's output short so that the failure is still in it."""

import re

from swamr.pipeline.events import NOTE_LIMIT

# How the usual test runners and compilers begin a line that reports a failure.
_FAILURE = (
    r"(?m)^[… \t]*(not ok\b|(--- )?FAIL(ED|URE|URES)?\b|ERROR\b|error(\[\w+\]|:)|E {3}|Traceback \(|[✖✕✗×●] |panic:"
    r"|=+ (FAILURES|ERRORS) =|failures:|\d+\) |\w*(Assertion|Type|Syntax)Error\b|thread '.*' panicked)"
)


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
