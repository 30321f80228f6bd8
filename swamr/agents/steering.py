"""What a person says to a task while its attempt is under way, on its way from the loop to the agent.

Words that come before the prompt is written go into it. Later ones go to a program that listens in mid-turn. For any
others `tell` is false, and the loop interrupts the attempt, so that the next one has them in its prompt.
"""

import threading
from collections.abc import Callable, Sequence

from swamr.pipeline.state import Answer


class Steering:
    """A task's answers only grow, so a count says which of them the agent has. Any thread may call any method."""

    def __init__(self, answers: Sequence[Answer] = (), wake: Callable[[], None] = lambda: None) -> None:
        """`answers` are those that the attempt began with. `wake` is called when the loop has something to do."""
        self._lock, self._answers, self._wake = threading.Lock(), list(answers), wake
        self._sent = len(answers)
        self._send: Callable[[int, str], None] | None = None
        self._closed = False
        self.prompted = 0
        """How many answers were in the prompt."""
        self.heard = 0
        """How many the agent has taken in, if it took any in mid-turn."""

    def tell(self, answers: Sequence[Answer]) -> bool:
        """Take all of the task's answers. False means that some cannot reach this attempt's agent."""
        with self._lock:
            if not self._closed:
                self._answers += [answer.model_copy() for answer in answers[len(self._answers) :]]
                self._pass_on()
            return not self._closed or len(answers) <= self._sent

    def for_prompt(self) -> list[Answer]:
        with self._lock:
            self.prompted = self._sent = len(self._answers)
            answers = list(self._answers)
        if any(answer.waiting for answer in answers):
            self._wake()
        return answers

    def listen(self, send: Callable[[int, str], None] | None) -> None:
        """`send` gets each further answer, after its number, and must not block. What an earlier one lost is resent."""
        with self._lock:
            self._send = send
            if send:
                self._sent, self._closed = max(self.prompted, self.heard), False
                self._pass_on()

    def acknowledge(self, number: int) -> None:
        self.heard = max(self.heard, number)
        self._wake()

    def close(self) -> None:
        """The agent takes no further words."""
        with self._lock:
            self._closed, self._send = True, None
            left_over = len(self._answers) > self._sent
        if left_over:
            self._wake()

    def known(self) -> list[Answer]:
        """The answers that the agent has had."""
        return self._answers[: max(self.prompted, self.heard)]

    def _pass_on(self) -> None:
        while self._send and self._sent < len(self._answers):
            self._sent += 1
            self._send(self._sent, self._answers[self._sent - 1].text)
