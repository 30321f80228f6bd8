"""What can go wrong with a forge, sorted by what mends it."""

from swamr.errors import SwamrError


class ForgeError(SwamrError):
    """The forge refused, and will again until a person changes something. `status` is that of its reply."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class TokenError(ForgeError):
    """Only a new token helps, and so only a new run."""


class UnavailableError(ForgeError):
    """Waiting helps. A rate limit says for how many `seconds`."""

    def __init__(self, message: str, seconds: float | None = None) -> None:
        super().__init__(message)
        self.seconds = seconds
