"""Finding keys by how they start, without reading their other entries."""

from common.sql import query
from stores.keys import stored_form
from stores.models import Entry, Store

# Each round leaps to the next key in the index, however many entries the last one has.
_NEWEST_OF_KEYS = """
    WITH RECURSIVE found (key) AS (
        SELECT min(key) FROM stores_entry WHERE store_id = %(store)s AND key >= %(start)s AND key > %(after)s
        UNION ALL
        SELECT (SELECT min(key) FROM stores_entry WHERE store_id = %(store)s AND key > found.key)
        FROM found WHERE starts_with(found.key, %(start)s)
    )
    SELECT found.key, position FROM found, LATERAL (
        SELECT position FROM stores_entry
        WHERE store_id = %(store)s AND key BETWEEN found.key AND found.key AND reverted = %(reverted)s
        ORDER BY key DESC, position DESC LIMIT 1
    ) newest WHERE starts_with(found.key, %(start)s) LIMIT %(limit)s
"""


def newest_of_keys(store: Store, start: str, limit: int, after: str = "", reverted: bool = False) -> list[Entry]:
    """The newest entry of each key that starts so, as typed or in another usual case, in the order of the keys."""
    asked = {"store": store.pk, "after": after, "reverted": reverted, "limit": limit}
    spellings = set(map(stored_form, (start, start.upper(), start.lower(), start.title())))
    found = {row for spelling in spellings for row in query(_NEWEST_OF_KEYS, asked | {"start": spelling})}
    positions = [position for _, position in sorted(found)[:limit]]
    return sorted(store.entries.filter(position__in=positions), key=lambda entry: entry.key)
