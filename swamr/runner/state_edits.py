"""Noticing that state.json was edited, and not written by swamr, while a run's agents were at work."""

from collections.abc import Collection

from swamr.errors import listed
from swamr.pipeline.edits import undo_edits
from swamr.pipeline.state import State
from swamr.pipeline.transaction import Transaction
from swamr.runner.context import Context


class StateEdits:
    """Every change that swamr makes to a status has an event, so a change that has none is an edit."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._known: State | None = None
        self._offset = 0

    def look(self, transaction: Transaction, held: Collection[str]) -> None:
        """Call this under the lock, before any other change. The store keeps one object until the file is replaced."""
        context = self._context
        if held and self._known and transaction.state is not self._known:
            events = list(context.pipeline.events(self._offset))
            if edited := undo_edits(transaction, self._known, events, held):
                context.say(
                    f"warning: {listed(edited)} was edited in state.json while the agent of {listed(held, 4)} was at "
                    "work, and the edit is undone. If it was yours, use `swamr skip`, `approve` or `update --force`."
                )
        self._known = transaction.state
        self._offset = context.layout.events.stat().st_size if context.layout.events.exists() else 0
