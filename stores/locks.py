"""One writer at a time for each Store.

A frozen process keeps its locks, so every transaction that takes any is named. Recovery finds it by that name.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import transaction

from stores.sql import prepared

WRITER_TAG = "lineloop write"
_STORE_LOCKS = 0x4C4C5354
_is_open = ContextVar("a write transaction is open", default=False)


@contextmanager
def write_transaction(tag: str = WRITER_TAG) -> Iterator[None]:
    """Inside another, such as a step's in which a forward starts its run, it leaves that one's name alone."""
    was_open = _is_open.get()
    _is_open.set(True)
    try:
        with transaction.atomic():
            if not was_open:
                prepared("SELECT set_config('application_name', %s, true)", [tag])
            yield
    finally:
        _is_open.set(was_open)


def lock_stores(store_ids: Iterable[int]) -> None:
    """Held until the transaction ends. The fixed order keeps two writers from waiting for each other."""
    if ordered := sorted(set(store_ids)):
        prepared("SELECT pg_advisory_xact_lock(%s, id) FROM unnest(%s::int[]) id", [_STORE_LOCKS, ordered])
