"""The Stores as one run sees them between two commits: what it has read, and what it has yet to write."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from django.utils import timezone

from stores.questions import Exists, Newest, Question, Statistics, Tally, follow
from stores.sql import prepared
from stores.values.codec import decode
from stores.writes import Write

# A Store's last position and its count. A write raises the first; a revert or a pruning lowers the second.
Revision = tuple[int, int]


class HeldWrites:
    """Writes in their order, indexed by key only once somebody asks."""

    def __init__(self) -> None:
        self.writes: list[Write] = []
        self._by_key: dict[tuple[int, str], list[Any]] = defaultdict(list)
        self._indexed = 0
        self._tallies: dict[tuple[Statistics, str, Tally], Tally] = {}

    def values(self, store_id: int, key: str) -> Sequence[Any]:
        for write in self.writes[self._indexed :]:
            self._by_key[write.store_id, write.key].append(write.value)
        self._indexed = len(self.writes)
        return self._by_key.get((store_id, key), ())

    def tally(self, question: Statistics, key: str, start: Tally) -> Tally:
        """Goes on from the last such tally, so that a running total over many writes stays linear."""
        tally = self._tallies.get((question, key, start), start)
        for value in self.values(question.store_id, key)[tally.entries - start.entries :]:
            tally = tally.including(follow(value, question.path))
        self._tallies[question, key, start] = tally
        return tally

    def take_from(self, mark: int) -> list[Write]:
        """Removes and returns the writes after the first `mark`."""
        taken = self.writes[mark:]
        for write in self.writes[mark : self._indexed]:
            self._by_key[write.store_id, write.key].pop()
            self._tallies.clear()
        self._indexed = min(self._indexed, mark)
        del self.writes[mark:]
        return taken


class StoreView:
    """Each answer is remembered, so that reads repeat, and so that a commit can check that they still hold."""

    def __init__(self) -> None:
        self.held = HeldWrites()
        # What a dry run would have committed by now. Its reads see these as they see real entries.
        self.pretended = HeldWrites()
        self.forget_reads()

    def forget_reads(self) -> None:
        self._answers: dict[Question, dict[str, Any]] = defaultdict(dict)
        # Of each Store that was read, from just before that.
        self._revisions: dict[int, Revision] = {}
        self._read_whole: set[int] = set()
        self._now = timezone.now()

    @property
    def has_read(self) -> bool:
        return bool(self._revisions)

    def is_current(self) -> bool:
        """Whether every answer would be the same now. It stays so only while the Stores are locked."""
        changed = {id for id, now in _revisions_of(list(self._revisions)).items() if now != self._revisions[id]}
        doubtful = [(question, known) for question, known in self._answers.items() if question.store_id in changed]
        return changed.isdisjoint(self._read_whole) and all(
            question.ask(list(known), self._now) == known for question, known in doubtful
        )

    def _note_revision(self, store_id: int) -> None:
        if store_id not in self._revisions:
            self._revisions |= _revisions_of([store_id])

    def prefetch(self, question: Question, keys: Iterable[str]) -> None:
        if unknown := set(keys).difference(self._answers[question]):
            self._note_revision(question.store_id)
            self._answers[question].update(question.ask(list(unknown), self._now))

    def rely_on_all(self, store_id: int) -> None:
        """For a reader of the whole Store."""
        self._note_revision(store_id)
        self._read_whole.add(store_id)

    def _answer(self, question: Question, key: str) -> Any:
        known = self._answers[question]
        if key not in known:
            self.prefetch(question, [key])
        return known[key]

    def _layers(self, include_held: bool) -> list[HeldWrites]:
        return [self.pretended, self.held] if include_held else [self.pretended] if self.pretended.writes else []

    def exists(self, question: Exists, key: str) -> bool:
        return any(layer.values(question.store_id, key) for layer in self._layers(True)) or self._answer(question, key)

    def newest(self, question: Newest, key: str, include_held: bool) -> list[Any]:
        values = list(map(decode, self._answer(question, key)))
        for layer in self._layers(include_held):
            values[:0] = reversed(layer.values(question.store_id, key)[-(question.limit or 0) :])
        return values[: question.limit]

    def tally(self, question: Statistics, key: str, include_held: bool) -> Tally:
        tally = self._answer(question, key)
        for layer in self._layers(include_held):
            tally = layer.tally(question, key, tally)
        return tally


def _revisions_of(store_ids: list[int]) -> dict[int, Revision]:
    rows = prepared("SELECT id, last_position, entry_count FROM stores_store WHERE id = ANY(%s)", [store_ids])
    # The editor tries drafts on Stores that do not exist yet.
    return dict.fromkeys(store_ids, (0, 0)) | {id: (position, count) for id, position, count in rows}
