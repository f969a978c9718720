"""This app's raw SQL."""

from uuid import UUID

from common import idempotency
from common.sql import query


def find_idempotency_key(pipeline_id: int, user_id: int | None, key: str, dry_run: bool) -> tuple[UUID, bool] | None:
    """Return the id of the run that has used this key, and whether that run is reverted.

    It is one statement, because retention may replace a run with its spent key at any moment.
    """
    found = query(
        f"""
        SELECT id, reverted_at IS NOT NULL FROM loops_run
        WHERE pipeline_id = %(pipeline)s AND user_id {"= %(user)s" if user_id else "IS NULL"}
        AND idempotency_key = %(key)s AND idempotency_key <> '' AND dry_run = %(dry)s
        UNION ALL SELECT run, run_was_reverted FROM ingest_spentkey WHERE digest = %(digest)s AND NOT %(dry)s
        """,
        {"pipeline": pipeline_id, "user": user_id, "key": key, "dry": dry_run}
        | {"digest": idempotency.digest_of(pipeline_id, user_id, key)},
    )
    return found[0] if found else None
