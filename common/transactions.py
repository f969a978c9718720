"""Transactions that take locks. A frozen process keeps its locks, so each has a name by which recovery finds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import transaction

from common.sql import prepared

WRITER_TAG = "lineloop write"
_is_open = ContextVar("a write transaction is open", default=False)


@contextmanager
def write_transaction(tag: str = WRITER_TAG) -> Iterator[None]:
    """Open a transaction named `tag`. Inside another one, it keeps that one's name."""
    was_open = _is_open.get()
    _is_open.set(True)
    try:
        with transaction.atomic():
            if not was_open:
                prepared("SELECT set_config('application_name', %s, true)", [tag])
            yield
    finally:
        _is_open.set(was_open)
