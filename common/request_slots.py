"""Limits how many requests a web process works on at once, and so its memory and its database connections.

The server has many more threads than slots. A request that only waits gives its slot up, so it holds up no other.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from queue import LifoQueue

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper

SLOT_COUNT = 8

# A slot is a connection, or None before its first use. Last in, first out: a quiet process opens only one.
_free: LifoQueue[BaseDatabaseWrapper | None] = LifoQueue()
for _ in range(SLOT_COUNT):
    _free.put(None)


class _ThisThread(threading.local):
    has_slot = False


_this_thread = _ThisThread()


@contextmanager
def request_slot() -> Iterator[None]:
    """Wait for a free slot, and use its connection as this thread's until the block ends."""
    _take()
    try:
        yield
    finally:
        _give_back()


@contextmanager
def without_request_slot() -> Iterator[None]:
    """Give up this thread's slot, if it has one, for a wait. The block must not use the database."""
    if not _this_thread.has_slot:
        yield
        return
    assert not connections[DEFAULT_DB_ALIAS].in_atomic_block, "Another request would join this one's transaction."
    _give_back()
    try:
        yield
    finally:
        _take()


def _take() -> None:
    connection = _free.get()
    if connection is None:
        connection = connections.create_connection(DEFAULT_DB_ALIAS)
        connection.inc_thread_sharing()
    connections[DEFAULT_DB_ALIAS], _this_thread.has_slot = connection, True


def _give_back() -> None:
    _free.put(connections[DEFAULT_DB_ALIAS])
    del connections[DEFAULT_DB_ALIAS]
    _this_thread.has_slot = False
