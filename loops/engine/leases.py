"""Who owns a running run. All times are the database's, so that machines need not agree on theirs."""

from collections.abc import Collection
from uuid import UUID

from django.conf import settings

from common.sql import Statement, query

ATTEMPT_TAG = "lineloop run"


def lease_seconds() -> float:
    """The rest of the recovery time is for noticing the expiry, and for a worker to take the run up."""
    return settings.LINELOOP_RECOVERY_SECONDS * 0.6


def attempt_tag(run_id: UUID, attempt: int) -> str:
    return f"{ATTEMPT_TAG} {run_id} {attempt}"


def claim(run_id: UUID | str) -> int | None:
    """The new attempt's number, or None if the run has an owner or is finished.

    One statement, so that a process cannot freeze half-way with the run's row locked.
    """
    claimed = query(
        """
        WITH claimed AS (
            UPDATE loops_run SET status = 'running', attempt = attempt + 1, started_at = coalesce(started_at, now())
            WHERE id = %s AND status IN ('queued', 'waiting') RETURNING id, attempt
        )
        INSERT INTO loops_lease (run_id, attempt, expires_at)
        SELECT id, attempt, clock_timestamp() + make_interval(secs => %s) FROM claimed RETURNING attempt
        """,
        [run_id, lease_seconds()],
    )
    return claimed[0][0] if claimed else None


def first_lease(run_id: UUID) -> Statement:
    """For a run that is saved as running."""
    values = "%s, 1, clock_timestamp() + make_interval(secs => %s)"
    return Statement(
        f"INSERT INTO loops_lease (run_id, attempt, expires_at) VALUES ({values})", [run_id, lease_seconds()]
    )


def renew(attempts: Collection[tuple[UUID, int]]) -> None:
    """A lease that is locked is being released, and must not hold up the others."""
    query(
        """
        UPDATE loops_lease SET expires_at = clock_timestamp() + make_interval(secs => %s) WHERE run_id IN (
            SELECT run_id FROM loops_lease JOIN unnest(%s::uuid[], %s::int[]) own (run_id, attempt)
            USING (run_id, attempt) FOR UPDATE OF loops_lease SKIP LOCKED
        )
        """,
        [lease_seconds(), [run_id for run_id, _ in attempts], [attempt for _, attempt in attempts]],
    )
