"""A thread for work that Ctrl-C must not interrupt.

Python raises KeyboardInterrupt in the main thread only. Raised inside a COMMIT, it would come out as a database error,
and the engine would try the run again.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from django.db import connection

T = TypeVar("T")
_POLL_SECONDS = 0.05


class UninterruptibleWorker:
    """Runs functions in turn on one thread. Unlike a ThreadPoolExecutor, it lets the process exit while one runs."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="uninterruptible-worker", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        self._tasks.put(None)
        if error is not KeyboardInterrupt:
            self._thread.join()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._tasks.put((future, work))
        return future

    def _work(self) -> None:
        while task := self._tasks.get():
            future, work = task
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)
        connection.close()


def wait_for_result(future: Future[T]) -> T:
    """Return the future's result, while staying responsive to Ctrl-C."""
    # A signal that is delivered to another thread does not wake a wait that has no timeout.
    while not future.done():
        wait([future], _POLL_SECONDS)
    return future.result()
