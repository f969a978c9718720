"""Adding entries, and withdrawing them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID

from django.db import connection
from django.db.models import F, Sum

from common.faults import fault_point
from common.sql import insertion, prepared, query
from common.values.codec import encode
from stores.buffer import Write
from stores.locks import lock_stores
from stores.models import Batch

# A long write shows signs of life between its statements, so recovery can tell it from a frozen one.
_ROWS_PER_COPY = 5_000
_BATCHES_PER_INSERT = 500


class Origin(NamedTuple):
    run: UUID
    node: str
    path: str


def commit(steps: Iterable[tuple[Origin | None, Sequence[Write]]]) -> list[Batch]:
    """Adds the writes of these steps, in order, and returns their batches. The caller holds the lock of each Store."""
    by_store: dict[int, dict[Origin | None, list[Write]]] = defaultdict(lambda: defaultdict(list))
    for origin, writes in steps:
        for write in writes:
            by_store[write.store_id][Origin(origin.run, *write.step) if origin and write.step else origin].append(write)
    return [batch for store_id, batches in by_store.items() for batch in _append(store_id, batches)]


def _append(store_id: int, batches: dict[Origin | None, list[Write]]) -> list[Batch]:
    count = sum(map(len, batches.values()))
    [(position, now)] = prepared(
        "UPDATE stores_store SET entry_count = entry_count + %(count)s, last_position = last_position + %(count)s"
        " WHERE id = %(id)s RETURNING last_position - %(count)s + 1, timestamptz_send(clock_timestamp())",
        {"count": count, "id": store_id},
    )
    records, runs = [], []
    first = position
    for origin, writes in batches.items():
        runs.append((origin and origin.run.bytes, first, writes))
        if origin:
            last = first + len(writes) - 1
            records.append(Batch(store_id=store_id, first_position=first, last_position=last, **origin._asdict()))
        first += len(writes)
    for start in range(0, len(records), _BATCHES_PER_INSERT):
        prepared(*insertion(records[start : start + _BATCHES_PER_INSERT]))
    rows = (
        (store_id, position, write.key, encode(write.value), now, run, write.item_index)
        for run, start, writes in runs
        for position, write in enumerate(writes, start)
    )
    for _ in range(0, count, _ROWS_PER_COPY):
        _copy(islice(rows, _ROWS_PER_COPY))
    return records


def _copy(rows: Iterable[tuple[Any, ...]]) -> None:
    statement = "COPY stores_entry (store_id, position, key, value, created_at, run, item_index) FROM STDIN BINARY"
    with connection.wrap_database_errors, connection.cursor() as cursor, cursor.copy(statement) as copy:
        # The value, the time and the run are in their binary forms already; that of `json` is its text.
        copy.set_types(["int8", "int8", "text", "bytea", "bytea", "bytea", "int4"])
        for row in rows:
            copy.write_row(row)
        fault_point("inside_copy")


def steps_that_wrote(run: UUID) -> set[tuple[str, str]]:
    """By node and path."""
    return set(Batch.objects.filter(run=run).values_list("node", "path"))


def count_written(run: UUID, nodes: Sequence[str]) -> int:
    size = F("last_position") - F("first_position") + 1
    return Batch.objects.filter(run=run, node__in=nodes).aggregate(count=Sum(size, default=0))["count"]


def withdraw(runs: Sequence[UUID]) -> int:
    """Marks every entry of these runs as reverted, inside the caller's transaction."""
    store_ids = set(Batch.objects.filter(run__in=runs).values_list("store_id", flat=True))
    lock_stores(store_ids)
    return sum(_withdraw_from(store_id, runs) for store_id in store_ids)


def _withdraw_from(store_id: int, runs: Sequence[UUID]) -> int:
    [(count,)] = query(
        """
        WITH withdrawn AS (
            UPDATE stores_entry entry SET reverted = true FROM stores_batch batch
            WHERE batch.run = ANY(%(runs)s) AND batch.store_id = %(id)s AND entry.store_id = %(id)s
              AND entry.position BETWEEN batch.first_position AND batch.last_position AND NOT entry.reverted
            RETURNING 1
        )
        UPDATE stores_store SET entry_count = entry_count - (SELECT count(*) FROM withdrawn)
        WHERE id = %(id)s RETURNING (SELECT count(*) FROM withdrawn)
        """,
        {"runs": list(runs), "id": store_id},
    )
    return count
