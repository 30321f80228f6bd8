"""Group commit. Most of a small write's cost is its commit, so the writes that arrive during one share the next."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from swamr.board.caller import Caller, Step
from swamr.errors import SwamrError

Result = TypeVar("Result")
Prepare = Callable[[], tuple[Caller, Step[Result]]]
LIMIT = 64


class Batches:
    def __init__(self) -> None:
        self._waiting: list[tuple[Prepare[Any], asyncio.Future[Any]]] = []
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, prepare: Prepare[Result]) -> Result:
        """Run `prepare` outside any transaction and its step inside one, and answer once that is committed."""
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((prepare, answer))
        if not self._draining or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await answer

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:LIMIT], self._waiting[LIMIT:]
            outcomes = await asyncio.to_thread(_apply, [prepare for prepare, _ in batch])
            for (_, answer), outcome in zip(batch, outcomes, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)


def _apply(batch: list[Prepare[Any]]) -> list[object]:
    """Each request's result or error. A refusal is its own; a transaction that fails, fails all who were in it."""
    outcomes: dict[int, object] = {}
    steps: defaultdict[str, dict[int, Step[Any]]] = defaultdict(dict)
    callers = {}
    for number, prepare in enumerate(batch):
        try:
            caller, step = prepare()
            callers[caller.hub], steps[caller.hub][number] = caller, step
        except Exception as error:
            outcomes[number] = error
    for hub, caller in callers.items():
        try:
            with caller.writing() as write:
                for number, step in steps[hub].items():
                    try:
                        outcomes[number] = step(write)
                    except SwamrError as refusal:
                        outcomes[number] = refusal
        except Exception as error:
            outcomes |= dict.fromkeys(steps[hub], error)
    return [outcomes[number] for number in range(len(batch))]
