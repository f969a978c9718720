"""Appends entries to Stores, and reverts them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID

from common.values.codec import encode
from stores import queries
from stores.buffer import Write
from stores.locks import lock_stores
from stores.models import Batch

# A long write is split into several statements, so that recovery sees activity and can tell it from a frozen one.
_ROWS_PER_COPY = 5_000


class Origin(NamedTuple):
    """The step that made a write. An import has no origin."""

    run: UUID
    node: str
    path: str


class NewBatch(NamedTuple):
    """The fields of a `Batch` row that has just been inserted."""

    store_id: int
    node: str
    path: str
    first_position: int
    last_position: int


def commit(steps: Iterable[tuple[Origin | None, Sequence[Write]]]) -> list[NewBatch]:
    """Append the writes of these steps in order, and return their batches. The caller holds each Store's lock."""
    by_store: dict[int, dict[Origin | None, list[Write]]] = defaultdict(lambda: defaultdict(list))
    for origin, writes in steps:
        for write in writes:
            by_store[write.store_id][Origin(origin.run, *write.step) if origin and write.step else origin].append(write)
    return [batch for store_id, by_origin in by_store.items() for batch in _append(store_id, by_origin)]


def _append(store_id: int, writes_by_origin: dict[Origin | None, list[Write]]) -> list[NewBatch]:
    """Append writes to one Store, and record a Batch for each origin."""
    # Each origin's positions, counted from the first new one.
    count, ranges = 0, {}
    for origin, writes in writes_by_origin.items():
        ranges[origin] = {"first": count, "last": (count := count + len(writes)) - 1}
    batches: list[dict[str, Any]] = [origin._asdict() | positions for origin, positions in ranges.items() if origin]
    start, now = queries.reserve_positions(store_id, count, batches)
    rows = (
        (store_id, position, write.key, encode(write.value), now, run, write.item_index)
        for origin, writes in writes_by_origin.items()
        for run in [origin and origin.run.bytes]
        for position, write in enumerate(writes, start + ranges[origin]["first"])
    )
    for _ in range(0, count, _ROWS_PER_COPY):
        queries.copy_entries(islice(rows, _ROWS_PER_COPY))
    return [NewBatch(store_id, b["node"], b["path"], start + b["first"], start + b["last"]) for b in batches]


def revert_entries(runs: Sequence[UUID]) -> int:
    """Mark every entry of these runs as reverted, inside the caller's transaction, and return their count."""
    store_ids = set(Batch.objects.filter(run__in=runs).values_list("store_id", flat=True))
    lock_stores(store_ids)
    return sum(queries.revert_entries(store_id, runs) for store_id in store_ids)
