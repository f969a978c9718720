"""Lets each process run one OCR at a time, without its other runs waiting behind the scans."""

import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ingest.readers.processes.parent import CHECK_SECONDS
from loops.engine.fairness import GiveWay

_turn = threading.Lock()
# Of a worker's four threads for runs, one may run OCR and one may wait for it.
_threads = threading.Semaphore(2)
# The other scans go back to the queue, which hands out the jobs with this lock one at a time.
_QUEUE_LOCK = f"scans {uuid.uuid4()}"


@contextmanager
def turn_at_ocr(check: Callable[[], None], can_give_way: bool) -> Iterator[None]:
    """Wait until no other thread runs OCR, calling `check` twice a second. Raise GiveWay if too many would wait."""
    is_counted = _threads.acquire(blocking=False)
    if can_give_way and not is_counted:
        raise GiveWay(_QUEUE_LOCK)
    try:
        while not _turn.acquire(timeout=CHECK_SECONDS):
            check()
        try:
            yield
        finally:
            _turn.release()
    finally:
        if is_counted:
            _threads.release()
