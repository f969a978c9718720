"""Lets the passes of one run overlap while they wait for other systems.

Their threads take turns, and give the turn up only around a call, when no transaction is open. So they can share one
database connection, and none sees another's work half done.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.db import DEFAULT_DB_ALIAS, connections

from loops.contract.context import RunContext, per_attempt

Result = TypeVar("Result")

# The limit for one run. Without it, nested Repeats could start thousands.
MAX_THREADS = 64


class Turns:
    """The lock that a run's threads take turns with. The thread that creates it has the first turn."""

    def __init__(self) -> None:
        self._connection = connections[DEFAULT_DB_ALIAS]
        self._free_threads = MAX_THREADS
        self.lock = threading.Lock()
        self.lock.acquire()

    @contextmanager
    def reserve_threads(self, wanted: int) -> Iterator[int]:
        """Yield how many of the wanted threads may be started."""
        granted = min(wanted, self._free_threads)
        self._free_threads -= granted
        self._connection.inc_thread_sharing()
        try:
            yield granted
        finally:
            self._connection.dec_thread_sharing()
            self._free_threads += granted

    def take_turn(self, work: Callable[[], Result]) -> Result:
        """Do the work in another thread, once it is that thread's turn."""
        connections[DEFAULT_DB_ALIAS] = self._connection
        with self.lock:
            return work()


@per_attempt
def turns_of(context: RunContext) -> Turns:
    return Turns()


@contextmanager
def release_run_lock(context: RunContext) -> Iterator[None]:
    """Let the run's other passes go on. The code inside must not use the database."""
    lock = turns_of(context).lock
    lock.release()
    try:
        yield
    finally:
        lock.acquire()
