"""Searches a Store's keys by prefix, without reading every entry of each key."""

from stores import queries
from stores.keys import stored_form
from stores.models import Entry, Store


def search_keys(store: Store, prefix: str, limit: int, after: str = "", reverted: bool = False) -> list[Entry]:
    """Return the newest entry of each key that starts with `prefix`, ordered by key.

    The prefix is tried as typed, and in upper, lower and title case.
    """
    spellings = set(map(stored_form, (prefix, prefix.upper(), prefix.lower(), prefix.title())))
    found = {
        row
        for spelling in spellings
        for row in queries.newest_positions_by_prefix(store.pk, spelling, after, reverted, limit)
    }
    positions = [position for _, position in sorted(found)[:limit]]
    return sorted(store.entries.filter(position__in=positions), key=lambda entry: entry.key)
