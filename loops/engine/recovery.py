"""Takes runs away from owners that have died or frozen."""

import logging
from uuid import UUID

from django.db.models.functions import Now

from common.transactions import WRITER_TAG, write_transaction
from loops.contract.outcome import make_error
from loops.engine import fence, queries, queue, transitions
from loops.models import Event, Lease, Run

logger = logging.getLogger(__name__)

MAX_LOST_ATTEMPTS = 10


def sweep() -> None:
    """Recover every run, job and transaction whose process has been silent for the length of a lease."""
    # Imports, reverts and the like have no lease, but hold locks too.
    queries.terminate_idle_transactions(WRITER_TAG, queries.lease_seconds())
    for run_id, attempt in Lease.objects.filter(expires_at__lt=Now()).values_list("run", "attempt"):
        end_transactions(run_id, attempt)
        _take_over(run_id, attempt)
    queue.redeliver_stalled(queries.lease_seconds())


def end_transactions(run_id: UUID, attempt: int) -> None:
    """End an attempt's open transaction, because a frozen process would keep its locks."""
    queries.terminate_transactions(fence.attempt_tag(run_id, attempt))


def _take_over(run_id: UUID, attempt: int) -> None:
    with write_transaction():
        unlocked = Run.objects.select_for_update(skip_locked=True, no_key=True)
        run = unlocked.filter(pk=run_id, attempt=attempt, status=Run.Status.RUNNING).first()
        if run is None:
            return
        run.lost_attempts += 1
        Event.objects.create(run=run, kind=Event.Kind.RECOVERED, note=f"Attempt {attempt} stopped responding.")
        if run.lost_attempts < MAX_LOST_ATTEMPTS:
            transitions.release(run, Run.Status.QUEUED, run.error)
            transitions.enqueue(run)
        else:
            message = (
                f"The run lost its worker {MAX_LOST_ATTEMPTS} times in a row without making progress."
                " The log may say why; a common cause is too little memory. It can be retried."
            )
            transitions.give_up(run, make_error("worker_lost", message))
    logger.warning("Run %s lost attempt %s and is now %s", run_id, attempt, run.status)
