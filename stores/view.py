"""The Stores as one run sees them between two commits: what it has read, and what it has yet to write."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from django.utils import timezone

from common.values.codec import decode
from stores.buffer import Write
from stores.hidden import NOTHING, Hidden
from stores.questions import Exists, Newest, Question, Statistics, Tally, follow
from stores.reads import WINDOW_TOLERANCE, Reads, Revision, current_revisions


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
        # Writes that reads see as real entries, although they are not in the database: those of a dry run, and those
        # that wait to share a transaction with the next steps.
        self.pretended = HeldWrites()
        self.reads, self.hidden = Reads(), NOTHING
        # The running step has committed already, and is evaluated only to compare its writes.
        self.is_confirming = False
        self.forget_answers()

    def forget_answers(self) -> None:
        self._answers_by_hidden: dict[Hidden, dict[Question, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
        # Of each Store that was read, from just before that.
        self._revisions: dict[int, Revision] = {}
        self._read_whole: set[int] = set()
        self._now = timezone.now()
        self.start_step(self.reads, self.hidden)

    def start_step(self, reads: Reads, hidden: Hidden) -> None:
        """From now on, record each key that is read in `reads`, and leave the `hidden` entries out of all answers."""
        self.reads, self.hidden = reads, hidden
        self._answers = self._answers_by_hidden[hidden]

    @property
    def has_read(self) -> bool:
        return bool(self._revisions)

    def is_current(self, revisions: dict[int, Revision]) -> bool:
        """Whether every answer would be the same at these revisions. It stays so only while the Stores are locked."""
        changed = {store_id for store_id, then in self._revisions.items() if revisions[store_id] != then}
        return changed.isdisjoint(self._read_whole) and all(
            question.ask(list(known), self._now, hidden) == known
            for hidden, answers in self._answers_by_hidden.items()
            for question, known in answers.items()
            if question.store_id in changed
        )

    def _revision(self, store_id: int) -> Revision:
        if store_id not in self._revisions:
            self._revisions |= current_revisions([store_id])
        return self._revisions[store_id]

    def prefetch(self, question: Question, keys: Iterable[str]) -> None:
        if unknown := set(keys).difference(self._answers[question]):
            self._revision(question.store_id)
            self._answers[question].update(question.ask(list(unknown), self._now, self.hidden))

    def rely_on_all(self, store_id: int, is_snapshot: bool) -> None:
        """Record a read of the whole Store. A snapshot must be current at the next commit, and not afterwards."""
        revision = self._revision(store_id)
        self._read_whole.add(store_id)
        if not is_snapshot:
            self.reads.add(store_id, revision, None)

    def _answer(self, question: Question, key: str) -> Any:
        known = self._answers[question]
        if key not in known:
            self.prefetch(question, [key])
        answer = known[key]
        # A key that `ifExists` found free is written in the same commit, so that answer is never needed again.
        if answer is not False:
            self.reads.add(question.store_id, self._revisions[question.store_id], key)
        if question.within_days:
            self.reads.expire_by(self._now + WINDOW_TOLERANCE)
        return answer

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
