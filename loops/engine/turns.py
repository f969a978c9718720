"""Lets the passes of one run overlap while they wait for other systems.

Their threads take turns, and give the turn up only around a call, when no transaction is open. So they can share one
database connection, and none sees another's work half done.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections

if TYPE_CHECKING:
    from loops.models import Run

Result = TypeVar("Result")

# For one run. Nested Repeats would multiply to thousands.
MAX_THREADS = 64


class Turns:
    """Made by the thread that walks the run, which has the first turn."""

    def __init__(self) -> None:
        self._connection = connections[DEFAULT_DB_ALIAS]
        self._free_threads = MAX_THREADS
        self.turn = threading.Lock()
        self.turn.acquire()

    @staticmethod
    def of(run: "Run") -> "Turns":
        if "turns" not in run.cache:
            run.cache["turns"] = Turns()
        return run.cache["turns"]

    @contextmanager
    def threads(self, wanted: int) -> Iterator[int]:
        granted = min(wanted, self._free_threads)
        self._free_threads -= granted
        self._connection.inc_thread_sharing()
        try:
            yield granted
        finally:
            self._connection.dec_thread_sharing()
            self._free_threads += granted

    def take(self, work: Callable[[], Result]) -> Result:
        connections[DEFAULT_DB_ALIAS] = self._connection
        with self.turn:
            return work()


@contextmanager
def aside(run: "Run") -> Iterator[None]:
    """Lets the run's other passes go on. The code inside must not use the database."""
    turns: Turns | None = run.cache.get("turns")
    if turns:
        turns.turn.release()
    try:
        yield
    finally:
        if turns:
            turns.turn.acquire()
