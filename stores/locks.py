"""The locks that allow only one writer at a time in each Store."""

from collections.abc import Iterable

from stores import queries


def lock_stores(store_ids: Iterable[int]) -> None:
    """Lock the Stores until the caller's `write_transaction` ends. The fixed order prevents deadlocks."""
    if ordered := sorted(set(store_ids)):
        queries.lock_in_order(ordered)
