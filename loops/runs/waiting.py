"""Waits for a run on behalf of a request, which must be answered in time however long the run takes."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Self

from django.db import DatabaseError, InterfaceError, close_old_connections
from django.db.models import Model

from common.request_slots import without_request_slot
from loops.engine import runner
from loops.engine.one_commit import run_in_one_commit
from loops.models import Run
from loops.runs.starting import claim_new_run, enqueue_run

# The threads in which a web process executes the runs that its requests wait for.
THREAD_COUNT = 8
# In a burst of short runs a thread soon becomes free, and waiting for it costs less than the queue.
_RESERVE_SECONDS = 0.5
# A run in one commit uses the request's own thread, and nothing interrupts the reading of its document.
_MAX_ONE_COMMIT_BYTES = 256 * 1024
_MIN_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.02, 0.5

_threads = ThreadPoolExecutor(THREAD_COUNT, "run")
_free_threads = threading.Semaphore(THREAD_COUNT)


class Waiter:
    """One request's wait for a run. As a context manager, it frees a thread that was reserved but not used."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._has_thread = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._release()

    def reserve_thread(self) -> bool:
        """Return True if the caller is to claim its run for this process, and False if it is to queue the run."""
        self._has_thread = bool(self._seconds) and _free_threads.acquire(timeout=_RESERVE_SECONDS)
        return self._has_thread

    def start(self, run: Run, document: Model, size: int) -> Run:
        """Save a new run with its document of so many bytes, in the quickest way that is open. Return the run."""
        if self._seconds and size <= _MAX_ONE_COMMIT_BYTES and (finished := run_in_one_commit(run, document)):
            return finished
        # In the queue, workers and metrics see a run that finds no free thread.
        (claim_new_run if self.reserve_thread() else enqueue_run)(run, document)
        return run

    def wait_for(self, run: Run, is_own: bool = True) -> Run:
        """Return the run once it ends or waits, or as it is at the deadline. Another request's run is not `is_own`."""
        if not self._seconds or run.saved_steps:
            return run
        if is_own and self._has_thread:
            working = copy(run)
            if self._execute(partial(runner.execute, working)):
                return working
        self._release()
        # Many requests can wait at once, so they must not each keep a parsed document.
        run.loaded_document = None
        return wait_for_run(run, self._seconds_left, partial(self._take_from_queue, run) if is_own else _sleep)

    def _take_from_queue(self, run: Run, seconds: float) -> None:
        """Pause. If a thread becomes free meanwhile and no worker has the run yet, execute it here."""
        if run.status != Run.Status.QUEUED or run.lost_attempts:
            _sleep(seconds)
            return
        with without_request_slot():
            self._has_thread = _free_threads.acquire(timeout=seconds)
        if self._has_thread:
            self._execute(partial(runner.advance, str(run.id)))

    def _execute(self, work: Callable[[], bool]) -> bool:
        """Hand the work to the reserved thread. Return its result, or False at the deadline."""
        result = _threads.submit(_work_in_thread, work)
        self._has_thread = False
        with without_request_slot(), suppress(TimeoutError):
            return result.result(self._seconds_left)
        return False

    def _release(self) -> None:
        if self._has_thread:
            self._has_thread = False
            _free_threads.release()

    @property
    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()


def _work_in_thread(work: Callable[[], bool]) -> bool:
    try:
        close_old_connections()
        return work()
    finally:
        _free_threads.release()


def _sleep(seconds: float) -> None:
    with without_request_slot():
        time.sleep(seconds)


def wait_for_run(run: Run, seconds: float, pause: Callable[[float], None] = _sleep) -> Run:
    """Wait for a run that another thread or process executes. If the database is down, return it as last seen."""
    start = time.monotonic()
    with suppress(DatabaseError, InterfaceError):
        run.refresh_from_db()
        while run.status in (Run.Status.QUEUED, Run.Status.RUNNING) and (waited := time.monotonic() - start) < seconds:
            # Asking less often as time passes adds a tenth to the wait at most.
            pause(min(max(waited / 10, _MIN_PAUSE_SECONDS), _MAX_PAUSE_SECONDS))
            run.refresh_from_db()
    return run
