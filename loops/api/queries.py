"""The raw SQL of this package."""

from common.sql import columns, instance, prepared
from loops.models import Pipeline


def find_published_pipeline(slug: str) -> Pipeline | None:
    """Return the pipeline with this slug, if it has a current version.

    Every upload needs this, and the ORM takes about seven times as long.
    """
    statement = f"SELECT {columns(Pipeline)} FROM loops_pipeline WHERE slug = %s AND current_id IS NOT NULL"
    rows = prepared(statement, [slug])
    return instance(Pipeline, rows[0]) if rows else None
