"""What a run has written so far, by step. A read that is evaluated again must not see the writes that followed it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, Self
from uuid import UUID

from loops.contract.graph import GraphNode
from loops.engine.entry import Entry
from loops.models import Run
from stores.hidden import Hidden, Stretch
from stores.models import Batch

_CACHE_KEY, _OFFSPRING_KEY = "own writes", "offspring"


class Written(NamedTuple):
    """One batch of the run."""

    # From 0, in commit order.
    number: int
    store_id: int
    first: int
    last: int


class OwnWrites:
    """The run's batches. They are loaded once an attempt, when first needed, and commits add theirs."""

    def __init__(self) -> None:
        self._count = 0
        # By node, and by the path of each pass around the batch.
        self._written: dict[tuple[str, str], list[Written]] = defaultdict(list)

    @classmethod
    def of(cls, run: Run) -> Self:
        if _CACHE_KEY not in run.cache:
            run.cache[_CACHE_KEY] = cls()
            if run.committed:
                batches = Batch.objects.filter(run=run.id).order_by("id")
                for batch in batches.values_list("node", "path", "store_id", "first_position", "last_position"):
                    run.cache[_CACHE_KEY]._add(*batch)
        return run.cache[_CACHE_KEY]

    @staticmethod
    def note(run: Run, batches: Iterable[Batch]) -> None:
        """Add batches that were just committed."""
        run.cache.pop(_OFFSPRING_KEY, None)
        if own := run.cache.get(_CACHE_KEY):
            for batch in batches:
                own._add(batch.node, batch.path, batch.store_id, batch.first_position, batch.last_position)

    def _add(self, node: str, path: str, store_id: int, first: int, last: int) -> None:
        indexes = path.split(".") if path else []
        for depth in range(len(indexes) + 1):
            self._written[node, ".".join(indexes[:depth])].append(Written(self._count, store_id, first, last))
        self._count += 1

    def has_written(self, node: GraphNode, path: str) -> bool:
        """Whether the node, or one in its body, has written within the pass at this path."""
        return any((member.name, path) in self._written for member in node.with_body())

    def written_by(self, node: GraphNode, path: str) -> list[Written]:
        """List the batches of the node and its body within the pass at this path, in commit order."""
        return sorted(each for member in node.with_body() for each in self._written.get((member.name, path), ()))


def hide_steps(run: Run, entries: Sequence[Entry], path: str) -> Hidden:
    """Hide what these steps have written, and what the runs that they started have."""
    stretches: list[Stretch] = []
    for entry in entries:
        if entry.node.flow.stores_written:
            spans = stretches_of(OwnWrites.of(run).written_by(entry.node, path))
            # Once a pass has written to a Store, what the other passes add there builds on its write.
            stretches += (span._replace(last=None) if path else span for span in spans)
    starts = [entry.started_at for entry in entries if any(each.action.starts_runs for each in entry.node.with_body())]
    started = _started_since(run, min(starts)) if starts else []
    return Hidden(run.id, tuple(stretches), tuple(started))


def _started_since(run: Run, moment: datetime) -> list[UUID]:
    """List the runs that this one has started from then on, with theirs. They are loaded once between two commits."""
    if _OFFSPRING_KEY not in run.cache:
        run.cache[_OFFSPRING_KEY] = run.offspring()
    return [other.id for other in run.cache[_OFFSPRING_KEY] if other.created_at >= moment]


def stretches_of(batches: Sequence[Written]) -> list[Stretch]:
    """Give the span of these batches in each Store. They must be in commit order."""
    firsts = {batch.store_id: batch.first for batch in reversed(batches)}
    lasts = {batch.store_id: batch.last for batch in batches}
    return [Stretch(store_id, first, lasts[store_id]) for store_id, first in firsts.items()]
