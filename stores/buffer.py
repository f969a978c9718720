"""The writes of a run that are not in the database yet."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

import msgspec

from common.values.paths import find
from stores.questions import Statistics, Tally


class Write(msgspec.Struct, gc=False):
    """An entry that a step wants to add to a Store."""

    store_id: int
    key: str
    value: Any
    item_index: int | None = None
    # The node and path that it comes from, if those are not the committing step's.
    step: tuple[str, str] | None = None


class WriteBuffer:
    """Writes in their order, with savepoints to roll back to.

    A *pending* write may still be dropped, so a read sees it only if it asks to. Any other write is seen like an entry:
    it only waits to share a transaction with the next steps, or belongs to a dry run.
    """

    def __init__(self) -> None:
        self.pending_count = 0
        self._writes: list[tuple[Write, bool]] = []
        # By Store, key and whether pending writes are included. It covers the first `_indexed` writes, and is brought
        # up to date only when a read needs it.
        self._values: dict[tuple[int, str, bool], list[Any]] = defaultdict(list)
        self._indexed = 0
        self._tallies: dict[tuple[Statistics, str, bool, Tally], Tally] = {}

    def add(self, writes: Iterable[Write], pending: bool) -> None:
        for write in writes:
            self._writes.append((write, pending))
            self.pending_count += pending

    def savepoint(self) -> int:
        """Mark the current end of the buffer, for `rollback`."""
        return len(self._writes)

    def rollback(self, savepoint: int) -> list[Write]:
        """Remove and return the writes that were added after the savepoint."""
        for write, pending in self._writes[savepoint : self._indexed]:
            for values in self._lists_of(write, pending):
                values.pop()
            self._tallies.clear()
        self._indexed = min(self._indexed, savepoint)
        removed = self._writes[savepoint:]
        del self._writes[savepoint:]
        self.pending_count -= sum(map(itemgetter(1), removed))
        return list(map(itemgetter(0), removed))

    @property
    def last(self) -> Write | None:
        return self._writes[-1][0] if self._writes else None

    def visible(self) -> list[Write]:
        """List the writes that are not pending."""
        return [write for write, pending in self._writes if not pending]

    def values(self, store_id: int, key: str, include_pending: bool) -> Sequence[Any]:
        """List the values that were written to a key, oldest first."""
        if not include_pending and self.pending_count == len(self._writes):
            return ()
        for write, pending in self._writes[self._indexed :]:
            for values in self._lists_of(write, pending):
                values.append(write.value)
        self._indexed = len(self._writes)
        return self._values.get((store_id, key, include_pending), ())

    def has_pending(self, store_id: int, key: str) -> bool:
        return len(self.values(store_id, key, True)) > len(self.values(store_id, key, False))

    def tally(self, question: Statistics, key: str, include_pending: bool, start: Tally) -> Tally:
        """Add the key's values to `start`. It continues the last such tally, so a running total takes linear time."""
        if not (values := self.values(question.store_id, key, include_pending)):
            return start
        tally = self._tallies.get((question, key, include_pending, start), start)
        for value in values[tally.entries - start.entries :]:
            tally = tally.including(find(value, question.path, text_indexes=True))
        self._tallies[question, key, include_pending, start] = tally
        return tally

    def _lists_of(self, write: Write, pending: bool) -> list[list[Any]]:
        including_pending = self._values[write.store_id, write.key, True]
        return [including_pending] if pending else [including_pending, self._values[write.store_id, write.key, False]]
