"""The counters of /metrics: what the runs on record add up to, plus a Tally of the deleted ones.

Nothing is counted as runs go by, so no process has figures of its own, and a commit pays nothing for them.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from common.sql import query

# Tallies refer to these by position.
BUCKET_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3_600, 86_400)
SENT, NOT_SENT = "sent", "not sent"

_BOUNDS = [timedelta(seconds=each) for each in BUCKET_SECONDS]
# Each part only grows. A retry takes a run's failure back, but leaves an event that counts in its place; and only a
# completed run has a duration that is final.
_COUNTED = """
    SELECT pipeline_id, status AS outcome, count(*), coalesce(sum(finished_at - started_at), '0') AS duration,
           coalesce(width_bucket(finished_at - started_at, %(bounds)s::interval[]), 0) AS bucket
    FROM loops_run run WHERE status = 'completed' AND NOT dry_run AND {runs} GROUP BY 1, 2, 5
    UNION ALL
    SELECT pipeline_id, status, count(*), '0', 0
    FROM loops_run run WHERE status IN ('failed', 'cancelled') AND NOT dry_run AND {runs} GROUP BY 1, 2
    UNION ALL
    SELECT pipeline_id, 'failed', count(*), '0', 0 FROM loops_event JOIN loops_run run ON run.id = run_id
    WHERE kind = 'retried' AND NOT dry_run AND {runs} GROUP BY 1
    UNION ALL
    SELECT pipeline_id, CASE WHEN attempt.error = '' THEN %(sent)s ELSE %(not_sent)s END, count(*), '0', 0
    FROM loops_deliveryattempt attempt JOIN loops_delivery delivery ON delivery.id = delivery_id
    JOIN loops_run run ON run.id = run_id WHERE {runs} GROUP BY 1, 2
"""
_PARAMETERS = {"bounds": _BOUNDS, "sent": SENT, "not_sent": NOT_SENT}


class Total(NamedTuple):
    pipeline_id: int
    outcome: str
    bucket: int
    times: int
    duration: timedelta


def totals() -> list[Total]:
    """One statement, so that a run which is being deleted counts exactly once."""
    rows = query(
        f"""
        SELECT pipeline_id, outcome, bucket, sum(count)::bigint, sum(duration) FROM (
            {_COUNTED.format(runs="true")}
            UNION ALL SELECT pipeline_id, outcome, count, duration, bucket FROM lineloop_tally
        ) counted GROUP BY 1, 2, 3
        """,
        _PARAMETERS,
    )
    return list(map(Total._make, rows))


def keep_count_of(run_ids: Sequence[UUID]) -> None:
    """Called in the transaction that deletes these runs."""
    query(
        f"""
        INSERT INTO lineloop_tally AS tally (pipeline_id, outcome, bucket, count, duration)
        SELECT pipeline_id, outcome, bucket, sum(count), sum(duration)
        FROM ({_COUNTED.format(runs="run.id = ANY(%(ids)s)")}) counted GROUP BY 1, 2, 3
        ON CONFLICT (pipeline_id, outcome, bucket)
        DO UPDATE SET count = tally.count + excluded.count, duration = tally.duration + excluded.duration
        """,
        _PARAMETERS | {"ids": list(run_ids)},
    )
