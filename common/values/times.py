"""The time format of the API and of exports."""

from datetime import UTC, datetime


def timestamp(moment: datetime | None) -> str | None:
    """Format a time as ISO 8601 in UTC, with microseconds."""
    return None if moment is None else moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
