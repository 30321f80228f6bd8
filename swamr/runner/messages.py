"""What other threads tell the loop."""

from dataclasses import dataclass

from swamr.attempt.model import AttemptResult
from swamr.landing.lander import BatchFinished
from swamr.landing.verdicts import Judged
from swamr.runner.hooks import Running


@dataclass(frozen=True)
class ChecksStarted:
    attempt: Running


@dataclass(frozen=True)
class AttemptEnded:
    attempt: Running
    result: AttemptResult


Message = ChecksStarted | AttemptEnded | Judged | BatchFinished
