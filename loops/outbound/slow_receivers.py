"""Keeps receivers that do not answer from taking all of a worker's threads."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from loops.engine.queue import THREADS
from loops.models import Delivery

SLOW_SECONDS = 15

# The receivers whose last attempt here took that long.
_slow_receivers: set[str] = set()
_threads_for_the_silent = threading.Semaphore(THREADS["deliveries"] // 2)


class NoThreadToSpare(Exception):
    pass


@contextmanager
def thread_for(delivery: Delivery) -> Iterator[None]:
    # All emails go to one mail server.
    receiver = delivery.target.split("/")[2] if delivery.kind == "callback" else delivery.kind
    was_silent, began = receiver in _slow_receivers, time.monotonic()
    if was_silent and not _threads_for_the_silent.acquire(blocking=False):
        raise NoThreadToSpare
    try:
        yield
    finally:
        (_slow_receivers.add if time.monotonic() - began >= SLOW_SECONDS else _slow_receivers.discard)(receiver)
        if was_silent:
            _threads_for_the_silent.release()
