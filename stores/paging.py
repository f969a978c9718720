"""A Store's entries in pages, as they were at one moment."""

from typing import Any

from common.sql import query
from common.values.codec import decode
from stores.hidden import Hidden

_LIVE_ENTRIES = "FROM stores_entry WHERE store_id = %(store)s AND NOT reverted"


def lay_out(store_id: int, size: int, max_pages: int, hidden: Hidden) -> tuple[int, list[int]]:
    """How many entries there are, and the positions between which their first pages lie."""
    [(count, last, starts)] = query(
        f"""
        SELECT count(*), max(position),
               array_agg(position ORDER BY position) FILTER (WHERE rank %% %(size)s = 0 AND rank / %(size)s <= %(max)s)
        FROM (
            SELECT position, row_number() OVER (ORDER BY position) - 1 AS rank
            {_LIVE_ENTRIES} AND {hidden.sql_condition()}
        ) entry
        """,
        {"store": store_id, "size": size, "max": max_pages} | hidden.parameters(store_id),
    )
    return count, [*starts, last + 1][: max_pages + 1] if count else []


def read_page(store_id: int, start: int, end: int, hidden: Hidden) -> list[dict[str, Any]]:
    rows = query(
        f"""
        SELECT key, value::text {_LIVE_ENTRIES} AND {hidden.sql_condition()}
        AND position >= %(start)s AND position < %(end)s ORDER BY position
        """,
        {"store": store_id, "start": start, "end": end} | hidden.parameters(store_id),
    )
    return [{"key": key, "value": decode(value)} for key, value in rows]
