"""Takes runs away from owners that have died or frozen."""

import logging
from uuid import UUID

from common.sql import query
from common.transactions import WRITER_TAG, write_transaction
from loops.contract.outcome import Error, error_of_the_run
from loops.engine import leases, queue, transitions
from loops.models import Event, Run

logger = logging.getLogger(__name__)

MAX_DEATHS = 10
_TERMINATE = "SELECT pg_terminate_backend(pid, 200) FROM pg_stat_activity WHERE datname = current_database() AND"


def sweep() -> None:
    _end_frozen_writers()
    for run_id, attempt in query("SELECT run_id, attempt FROM loops_lease WHERE expires_at < now()"):
        end_transactions(run_id, attempt)
        _take_over(run_id, attempt)
    queue.redeliver_stalled(leases.lease_seconds())


def end_transactions(run_id: UUID, attempt: int) -> None:
    """A frozen process keeps its locks, and inside COPY no time-out of PostgreSQL's ends it."""
    query(f"{_TERMINATE} application_name = %s", [leases.attempt_tag(run_id, attempt)])


def _end_frozen_writers() -> None:
    """Imports, reverts and the like have no lease. They are frozen if their transaction waits that long for them."""
    query(
        f"{_TERMINATE} application_name = %s AND wait_event_type = 'Client'"
        " AND state_change < now() - make_interval(secs => %s)",
        [WRITER_TAG, leases.lease_seconds()],
    )


def _take_over(run_id: UUID, attempt: int) -> None:
    with write_transaction():
        unlocked = Run.objects.select_for_update(skip_locked=True, no_key=True)
        run = unlocked.filter(pk=run_id, attempt=attempt, status=Run.Status.RUNNING).first()
        if run is None:
            return
        run.deaths += 1
        Event.objects.create(run=run, kind=Event.Kind.RECOVERED, note=f"Attempt {attempt} gave no sign of life.")
        if run.deaths < MAX_DEATHS:
            transitions.leave(run, Run.Status.QUEUED, run.error)
            transitions.enqueue(run)
        else:
            transitions.give_up(run, _given_up())
    logger.warning("Run %s lost attempt %s and is now %s", run_id, attempt, run.status)


def _given_up() -> Error:
    message = (
        f"The run lost its worker {MAX_DEATHS} times in a row without making progress."
        " The log may say why; a common cause is too little memory. It can be retried."
    )
    return error_of_the_run("worker_lost", message)
