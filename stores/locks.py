"""One writer at a time for each Store.

A frozen process keeps its locks, so every transaction that takes any is named. Recovery finds it by that name.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.db import transaction

from stores.sql import prepared

WRITER_TAG = "lineloop write"
_STORE_LOCKS = 0x4C4C5354


@contextmanager
def write_transaction(tag: str = WRITER_TAG) -> Iterator[None]:
    with transaction.atomic():
        prepared("SELECT set_config('application_name', %s, true)", [tag])
        yield


def lock_stores(store_ids: Iterable[int]) -> None:
    """Held until the transaction ends. The fixed order keeps two writers from waiting for each other."""
    if ordered := sorted(set(store_ids)):
        prepared("SELECT pg_advisory_xact_lock(%s, id) FROM unnest(%s::int[]) id", [_STORE_LOCKS, ordered])
