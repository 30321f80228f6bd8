"""Sorting an agent's error by category and fault, and reading when its limit resets.

Only a program's structured error, or the end of its stderr, comes here, and never its ordinary output: a task about a
package named `ratelimit` is not a rate limit. Wording that no pattern knows is caught by `swamr.routing.repeats`.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

from swamr.agents.executor import Executor
from swamr.agents.job import Category, Failure, Job, Reply

MESSAGE_LIMIT = 2000
LONGEST_RESET = timedelta(days=32)

Fault = Literal["work", "provider", "setup"]

# The first row whose pattern or HTTP status matches decides. An empty account is often reported as a 429.
_RULES: list[tuple[Category, Fault, tuple[int, ...], str]] = [
    (
        "permission_denied",
        "provider",
        (402,),
        r"insufficient.quota|credit balance|billing.(error|details)|out of credits|spend cap|usage.not.included"
        r"|with your chatgpt plan|(organization|account) (has been|is) (disabled|deactivated|suspended)"
        r"|organization (has disabled|does not have access)",
    ),
    (
        "context_overflow",
        "work",
        (413,),
        r"prompt is too long|context.?(length|window|overflow|limit)|input token count|maximum length",
    ),
    (
        "rate_limited",
        "provider",
        (429,),
        r"rate.?limit|usage.?limit|hit your [\w -]{0,30}limit|limit reached|quota|resource.exhausted"
        r"|too many requests|out of (extra )?usage|regain access",
    ),
    (
        "permission_denied",
        "provider",
        (401, 403),
        r"not logged in|/login|authenticat|unauthori[sz]ed|api.key|providerauth|missing environment variable"
        r"|(access|refresh|oauth) token|(log|sign) ?in again|(session|login|token) (has )?(expired|been revoked)",
    ),
    (
        "runtime_error",
        "setup",
        (404,),
        r"model.?not.?found|issue with the selected model|unknown model|unexpected server error",
    ),
    ("timeout", "provider", (408, 504), r"timed out|etimedout"),
    (
        "runtime_error",
        "provider",
        (500, 502, 503, 529),
        r"overloaded|at capacity|high demand|server.error|connect|network|fetch failed|econn|enotfound|unavailable",
    ),
]
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_WORD = re.compile(r"[^\W\d_]{2}")
_FRAME = re.compile(r"\s*(at \S.*:\d+\)?( \{)?$|Node\.js v\d)")
_STATUS = re.compile(r"(?:status|code|error)\W{1,4}([45]\d\d)\b", re.IGNORECASE)
_EPOCH = re.compile(r"(?:\||resets_?at\W{1,4})(\d{10})\b", re.IGNORECASE)
_DELAY = re.compile(
    r"(?:again|retry|resets?)[ -](?:in|after):? ((?:[\d.]+ ?(?:ms|[dhms])[a-z]*(?:,| and)? ?)+)", re.IGNORECASE
)
_CLOCK = re.compile(
    r"(?:resets?(?: at)?|again at) "
    r"(?:(?P<weekday>mon|tue|wed|thu|fri|sat|sun)[a-z]*,?(?: at)? )?"
    r"(?:(?P<month>[a-z]{3})[a-z]* (?P<day>\d{1,2})(?:st|nd|rd|th)?,?(?: \d{4},?)?(?: at)? )?"
    r"(?P<hour>\d{1,2})(?::(?P<minute>\d\d))?\s?(?P<half>[ap])m(?: \((?P<zone>[\w/+-]+)\))?",
    re.IGNORECASE,
)
_DATE = re.compile(r"(?:access|again|resets?) (?:on|at) (\d{4}-\d\d-\d\d)(?:(?: at |[ T])(\d\d:\d\d))?", re.IGNORECASE)
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}


def classify(message: str, status: object = None, now: datetime | None = None) -> Failure:
    """Make a failure of an error's message and, where the program gives one, its HTTP status."""
    message = message.strip()[:MESSAGE_LIMIT]
    if not isinstance(status, int) and (found := _STATUS.search(message)):
        status = int(found[1])
    # Whatever an outage's message mentions, it is no reason to stop waiting for the provider.
    outage = isinstance(status, int) and status >= 500
    for category, fault, statuses, pattern in _RULES:
        if outage and category == "permission_denied":
            continue
        if status in statuses or re.search(pattern, message, re.IGNORECASE):
            reset = reset_time(message, now or datetime.now(UTC)) if category == "rate_limited" else None
            return Failure(category=category, fault=fault, message=message, retry_at=reset, words=message)
    return Failure(category="unknown", message=message, words=message)


def last_words(output: str, lines: int = 1) -> str:
    """The last lines of a program's output that say anything. The frames of a stack trace do not."""
    said = [line for line in _COLOUR.sub("", output).splitlines() if _WORD.search(line) and not _FRAME.match(line)]
    return "\n".join(said[-lines:]).strip()[-MESSAGE_LIMIT:]


def by_stderr(failure: Failure, words: str) -> Failure:
    """A failure that came with no structured error, as the provider's if its last words on stderr say so."""
    found = classify(words)
    if found.fault != "provider":
        return failure
    return failure.model_copy(update=found.model_dump(include={"category", "fault", "retry_at"}))


def stopped_reply(reply: Reply, why: Literal["timeout", "idle", "cancelled"], executor: Executor, job: Job) -> Reply:
    """Mark the reply of a program that swamr stopped. What it had used until then still counts."""
    if why == "cancelled":
        return reply.model_copy(update={"cancelled": True, "failure": None})
    if why == "idle":
        message = f"timed out: it printed nothing for {executor.idle_timeout_seconds:g} s (idle_timeout_seconds)"
    else:
        message = f"timed out after {job.timeout_seconds or executor.timeout_seconds:g} s (timeout_seconds)"
    failure = Failure(category="timeout", message=f"{executor.name} {message}", cut_off=True)
    return reply.model_copy(update={"failure": failure})


def reset_time(message: str, now: datetime) -> datetime | None:
    """The time in `resets 8pm (Europe/Oslo)`, `try again in 2 hours 5 minutes` and their like, if it is plausible."""
    with suppress(ValueError, KeyError, OverflowError, OSError):
        if found := _EPOCH.search(message):
            reset = datetime.fromtimestamp(int(found[1]), UTC)
        elif found := _DELAY.search(message):
            parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|[dhms])", found[1].lower())
            reset = now + timedelta(seconds=sum(float(number) * _SECONDS[unit] for number, unit in parts))
        elif found := _DATE.search(message):
            reset = datetime.fromisoformat(f"{found[1]}T{found[2] or '00:00'}:59Z")
        elif found := _CLOCK.search(message):
            reset = _next_time(found, now)
        else:
            return None
        return reset.astimezone(UTC) if now < reset <= now + LONGEST_RESET else None
    return None


def _next_time(clock: re.Match[str], now: datetime) -> datetime:
    zone: tzinfo | None = ZoneInfo(clock["zone"]) if clock["zone"] else None
    hour = int(clock["hour"]) % 12 + (12 if clock["half"].lower() == "p" else 0)
    # The seconds are not shown, so the limit may hold until the end of that minute.
    reset = now.astimezone(zone).replace(hour=hour, minute=int(clock["minute"] or 0), second=59, microsecond=0)
    if clock["weekday"] and not clock["month"]:
        reset += timedelta(days=(_WEEKDAYS.index(clock["weekday"].lower()) - reset.weekday()) % 7)
        return reset if reset > now else reset + timedelta(days=7)
    if not clock["month"]:
        return reset if reset > now else reset + timedelta(days=1)
    month = _MONTHS.index(clock["month"].lower()) + 1
    return reset.replace(year=reset.year + (month < reset.month), month=month, day=int(clock["day"]))
