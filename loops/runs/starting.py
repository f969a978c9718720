"""Starting a run, and waiting for it."""

import time
from contextlib import suppress
from copy import copy

from django.core.cache import cache
from django.db import DatabaseError, InterfaceError, close_old_connections
from django.db.models import Model
from django.utils import timezone

from common.exceptions import Busy
from common.sql import insertion, together
from common.transactions import write_transaction
from loops.engine import leases, runner, transitions
from loops.models import Run

MAX_QUEUED_RUNS = 100_000
_POLL_SECONDS = 0.05


def refuse_if_queue_is_full() -> None:
    # Counting a long queue is slow, so a process trusts its count for a second.
    queued = Run.objects.filter(status=Run.Status.QUEUED)[MAX_QUEUED_RUNS - 1 :]
    if cache.get_or_set("queue-is-full", lambda: queued.exists(), timeout=1):
        raise Busy("too_many_queued_runs", f"{MAX_QUEUED_RUNS:,} runs are queued already. Try again later.")


def start(run: Run, *with_it: Model, here: bool = False) -> None:
    """Saves a new run, and other new rows with it. With `here` the caller owns it and must call `finish`."""
    others = [insertion([row]) for row in with_it]
    if here:
        run.status, run.attempt, run.started_at = Run.Status.RUNNING, 1, timezone.now()
        together(insertion([run]), *others, leases.first_lease(run.id))
        return
    with write_transaction():
        together(insertion([run]), *others)
        transitions.enqueue(run)


def finish(run: Run, seconds: float) -> Run:
    """Executes a run that this process owns. Returns it as it is when it ends or waits, or after that long."""
    deadline, working = time.monotonic() + seconds, copy(run)
    with suppress(TimeoutError):
        if runner.execute_in_background(working).result(seconds):
            return working
    return watch(run, deadline - time.monotonic())


def see_through(run: Run) -> Run:
    """Executes a run that this process owns, and takes it up again after a lost attempt: there may be no worker."""
    if runner.execute(run):
        return run
    while True:
        close_old_connections()
        with suppress(DatabaseError, InterfaceError):
            run.refresh_from_db()
            if run.status == Run.Status.QUEUED:
                runner.advance(str(run.id))
            elif run.status != Run.Status.RUNNING:
                return run
        time.sleep(_POLL_SECONDS)


def watch(run: Run, seconds: float) -> Run:
    """Waits for a run that somebody else executes. It is durable, so a database that is away is no reason to fail."""
    deadline = time.monotonic() + seconds
    with suppress(DatabaseError, InterfaceError):
        run.refresh_from_db()
        while run.status in (Run.Status.QUEUED, Run.Status.RUNNING) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            run.refresh_from_db()
    return run
