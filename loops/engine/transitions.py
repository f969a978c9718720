"""How a run leaves its owner. The caller holds the run's row, in a transaction."""

from datetime import datetime
from uuid import UUID

from common.sql import prepared
from common.values.codec import encode
from loops.contract.outcome import Error
from loops.engine import queue
from loops.models import Node, Run

ADVANCE_JOB, WAKE_JOB = "advance_run", "wake_run"
# From here on a run may be what kills its workers. Such runs go one at a time, so that it takes no others with it.
_SUSPECT_AFTER_DEATHS = 3


def leave(run: Run, status: str, error: Error | None) -> None:
    """A run that goes on must keep its error, if it has one: see `give_up`."""
    [(finished_at,)] = prepared(
        """
        WITH released AS (DELETE FROM loops_lease WHERE run_id = %(id)s)
        UPDATE loops_run SET status = %(status)s, error = %(error)s, deaths = %(deaths)s,
                             finished_at = CASE WHEN %(ends)s THEN clock_timestamp() END
        WHERE id = %(id)s RETURNING finished_at
        """,
        {
            "id": run.id,
            "status": str(status),
            "error": encode(error).decode(),
            "deaths": run.deaths,
            "ends": status in Run.FINISHED,
        },
    )
    run.status, run.error, run.finished_at = status, error, finished_at
    if run.is_finished and run.parent_id:
        # By a job: locking the parent's row after the child's would deadlock with a cancel.
        wake(run.parent_id)


def give_up(run: Run, error: Error) -> None:
    """Fails a run for a cause that is no step's. Queued with its error, it runs its `catch` branch and nothing else."""
    if run.error is None and Node.objects.filter(version=run.version_id, type="catch").exists():
        leave(run, Run.Status.QUEUED, error)
        enqueue(run)
    else:
        leave(run, Run.Status.FAILED, error)


def enqueue(run: Run) -> None:
    lock = "suspect runs" if run.deaths >= _SUSPECT_AFTER_DEATHS else None
    # A run that was begun goes ahead of the backlog.
    queue.defer(ADVANCE_JOB, priority=1 if run.attempt else 0, lock=lock, run_id=str(run.id))


def wake(run_id: UUID, at: datetime | None = None) -> None:
    """Has a waiting run look again at what it waits for. Waking one too often does no harm."""
    queue.defer(WAKE_JOB, at=at, priority=1, run_id=str(run_id))
