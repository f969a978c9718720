"""Keeps slow or unresponsive receivers from occupying all of a worker's delivery threads."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from loops.engine.queue import THREADS
from loops.models import Delivery

SLOW_SECONDS = 15

# The receivers whose last attempt in this process took at least SLOW_SECONDS.
_slow_receivers: set[str] = set()
_threads_for_slow_receivers = threading.Semaphore(THREADS["deliveries"] // 2)


class NoThreadAvailable(Exception):
    """All the threads that slow receivers may use are busy."""


@contextmanager
def reserve_thread(delivery: Delivery) -> Iterator[None]:
    """Time an attempt. If its receiver was slow last time, take one of the limited threads or raise."""
    # All emails go to one mail server.
    receiver = delivery.target.split("/")[2] if delivery.kind == "callback" else delivery.kind
    was_slow, began = receiver in _slow_receivers, time.monotonic()
    if was_slow and not _threads_for_slow_receivers.acquire(blocking=False):
        raise NoThreadAvailable
    try:
        yield
    finally:
        (_slow_receivers.add if time.monotonic() - began >= SLOW_SECONDS else _slow_receivers.discard)(receiver)
        if was_slow:
            _threads_for_slow_receivers.release()
