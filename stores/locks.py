"""One writer at a time for each Store."""

from collections.abc import Iterable

from common.sql import prepared

_STORE_LOCKS = 0x4C4C5354


def lock_stores(store_ids: Iterable[int]) -> None:
    """Lock the Stores until the caller's `write_transaction` ends. The fixed order prevents deadlocks."""
    if ordered := sorted(set(store_ids)):
        prepared("SELECT pg_advisory_xact_lock(%s, id) FROM unnest(%s::int[]) id", [_STORE_LOCKS, ordered])
