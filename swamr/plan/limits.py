"""How large a plan may be."""

MAX_BYTES = 16 * 1024 * 1024
MAX_TASKS = 50_000
MAX_EDGES = 500_000
MAX_LINES = 500_000
MAX_CELLS = 1_000_000
MAX_NESTING = 30
MAX_FRONT_MATTER = 1_000_000


class Unreadable(Exception):
    """Reading cannot go on: a limit was passed, or the syntax is broken."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def within(count: int, limit: int, what: str, line: int = 1) -> None:
    if count > limit:
        raise Unreadable(line, f"the plan is over the limit of {limit:,} {what}; split it into smaller plans")
