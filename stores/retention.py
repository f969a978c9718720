"""Deleting the entries that a Store's limits no longer keep."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from common.sql import query
from common.transactions import write_transaction
from stores.locks import lock_stores
from stores.models import Store

# Each transaction is short, because commits to the Store wait for it.
_CHUNK = 1_000


def prune_all() -> int:
    limited = Store.objects.filter(Q(max_age_days__isnull=False) | Q(max_entries_per_key__isnull=False))
    return sum(map(prune, limited))


def prune(store: Store) -> int:
    deleted = 0
    if store.max_age_days:
        deleted += _prune_by_age(store, store.max_age_days)
    if store.max_entries_per_key:
        deleted += _prune_by_count(store, store.max_entries_per_key)
    return deleted


def _prune_by_age(store: Store, days: int) -> int:
    # Positions are in commit order, so the oldest entries come first.
    oldest = """
        SELECT position FROM (
            SELECT position, created_at FROM stores_entry WHERE store_id = %(id)s ORDER BY position LIMIT %(chunk)s
        ) oldest WHERE created_at < %(cutoff)s
    """
    cutoff, deleted = timezone.now() - timedelta(days=days), 0
    while count := _delete(store, oldest, cutoff=cutoff):
        deleted += count
    return deleted


def _prune_by_count(store: Store, keep: int) -> int:
    crowded = """
        SELECT key FROM stores_entry WHERE store_id = %s AND key > %s AND NOT reverted
        GROUP BY key HAVING count(*) > %s ORDER BY key LIMIT %s
    """
    # Counted again under the lock: a revert may have withdrawn the newer entries since.
    surplus = """
        SELECT position FROM unnest(%(keys)s::text[]) crowded (key), LATERAL (
            SELECT position FROM stores_entry
            WHERE store_id = %(id)s AND key BETWEEN crowded.key AND crowded.key AND NOT reverted
            ORDER BY key DESC, position DESC OFFSET %(keep)s
        ) surplus ORDER BY position LIMIT %(chunk)s
    """
    keys, deleted = [""], 0
    while keys := [key for (key,) in query(crowded, [store.pk, keys[-1], keep, _CHUNK])]:
        while count := _delete(store, surplus, keys=keys, keep=keep):
            deleted += count
    return deleted


def _delete(store: Store, positions: str, **parameters: object) -> int:
    with write_transaction():
        lock_stores([store.pk])
        [(count,)] = query(
            f"""
            WITH deleted AS (
                DELETE FROM stores_entry WHERE store_id = %(id)s AND position = ANY(ARRAY({positions}))
                RETURNING reverted
            )
            UPDATE stores_store SET entry_count = entry_count - (SELECT count(*) FROM deleted WHERE NOT reverted)
            WHERE id = %(id)s RETURNING (SELECT count(*) FROM deleted)
            """,
            {"id": store.pk, "chunk": _CHUNK, **parameters},
        )
    return count
