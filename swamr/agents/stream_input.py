"""Claude Code's stream-json input: the prompt, and then a person's words, as JSON Lines on a pipe that stays open.

The program repeats each message on stdout when it takes it in, which is the proof of delivery. It does not exit before
the pipe is closed, and finishes any message that it has by then.
"""

import json
import os
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Self

from swamr.agents.launch import Launch
from swamr.agents.steering import Steering

# A wrapper that reads all of its input before it starts the program would wait for ever.
SILENCE_SECONDS = 20.0


Reader = Callable[[str], str]


@contextmanager
def connected(launch: Launch, steering: Steering, on_line: Reader | None) -> Iterator[tuple[str | int, Reader | None]]:
    """The stdin and the reader of lines for any headless program."""
    if launch.mid_turn and on_line:
        with _StreamInput(launch.stdin, steering, on_line) as stream:
            yield stream.descriptor, stream.read
    else:
        steering.close()
        yield launch.stdin, on_line


class _StreamInput:
    """A context manager. Give the program `descriptor` as its stdin, and pass each line of its output to `read`."""

    def __init__(self, prompt: str, steering: Steering, on_line: Reader) -> None:
        self._prompt, self._steering, self._on_line = prompt, steering, on_line
        self._lines: SimpleQueue[bytes | None] = SimpleQueue()
        self._sent: dict[str, tuple[int, str]] = {}
        self._silence = threading.Timer(SILENCE_SECONDS, self._end)

    def __enter__(self) -> Self:
        self.descriptor, writing = os.pipe()
        threading.Thread(target=self._write, args=[writing], daemon=True).start()
        self._put(self._prompt)
        self._steering.listen(self._send)
        self._silence.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._silence.cancel()
        self._steering.listen(None)
        self._lines.put(None)
        os.close(self.descriptor)

    def read(self, line: str) -> str:
        """Return what to log for the line."""
        self._silence.cancel()
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case {"type": "result"}:
                    self._end()
                case {"isReplay": True, "uuid": str(key)} if key in self._sent:
                    number, text = self._sent.pop(key)
                    self._steering.acknowledge(number)
                    return f"[swamr] delivered in mid-turn: {text}\n"
        return self._on_line(line)

    def _send(self, number: int, text: str) -> None:
        key = str(uuid.uuid4())
        self._sent[key] = number, text
        # The first line also keeps the words from being taken for a slash command.
        self._put(f"The person in charge says this. Where it differs from your task, it holds:\n{text}", uuid=key)

    def _put(self, text: str, **fields: str) -> None:
        message = {"role": "user", "content": text.encode(errors="replace").decode()}
        self._lines.put(json.dumps({"type": "user", "message": message, **fields}).encode() + b"\n")

    def _end(self) -> None:
        self._steering.close()
        self._lines.put(None)

    def _write(self, descriptor: int) -> None:
        """In a thread of its own, since the pipe may be full."""
        with suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
            for line in iter(self._lines.get, None):
                pipe.write(line)
                pipe.flush()
