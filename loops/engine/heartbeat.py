"""A thread in every process that executes runs. It renews their leases, and recovers the runs of dead processes.

It has a connection of its own and waits for no lock, so it works on while the process's runs are blocked.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import connection

from loops.engine import queries, recovery
from loops.models import Run

logger = logging.getLogger(__name__)


def tick_seconds() -> float:
    return queries.lease_seconds() / 6


class LeaseHeartbeat:
    def __init__(self) -> None:
        self._attempts: set[tuple[UUID, int]] = set()
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._stopping = threading.Event()

    def start(self) -> None:
        with self._starting:
            if self._thread is None:
                self._stopping.clear()
                self._thread = threading.Thread(target=self._work, name="heartbeat", daemon=True)
                self._thread.start()

    def stop(self) -> None:
        with self._starting:
            if self._thread:
                self._stopping.set()
                self._thread.join()
                self._thread = None

    @contextmanager
    def renewing(self, run: Run) -> Iterator[None]:
        """Renew the lease of this attempt until the block ends."""
        self.start()
        self._attempts.add((run.id, run.attempt))
        try:
            yield
        finally:
            self._attempts.discard((run.id, run.attempt))

    def _work(self) -> None:
        is_failing = False
        while not self._stopping.wait(tick_seconds()):
            try:
                if attempts := self._attempts.copy():
                    queries.renew_leases(attempts)
                recovery.sweep()
                is_failing = False
            except Exception as error:
                if not is_failing:
                    logger.warning("Cannot renew leases or recover runs, and will keep trying: %s", error)
                is_failing = True
                connection.close()
        connection.close()


heartbeat = LeaseHeartbeat()
