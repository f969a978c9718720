"""Prunes the entries that exceed a Store's limits on age and on entries per key."""

from collections.abc import Callable
from datetime import timedelta

from django.db.models import Count, Q
from django.utils import timezone

from common.transactions import write_transaction
from stores import queries
from stores.locks import lock_stores
from stores.models import Store

# Each transaction deletes few entries, because commits to the Store wait for it.
_CHUNK = 1_000


def prune_all() -> int:
    """Prune every Store that has a limit, and return how many entries were deleted."""
    limited = Store.objects.filter(Q(max_age_days__isnull=False) | Q(max_entries_per_key__isnull=False))
    return sum(map(prune, limited))


def prune(store: Store) -> int:
    """Prune one Store, and return how many entries were deleted."""
    deleted = 0
    if store.max_age_days:
        deleted += _prune_by_age(store, store.max_age_days)
    if store.max_entries_per_key:
        deleted += _prune_by_count(store, store.max_entries_per_key)
    return deleted


def _prune_by_age(store: Store, days: int) -> int:
    cutoff = timezone.now() - timedelta(days=days)
    return _delete_in_chunks(store, lambda: queries.delete_older_than(store.pk, cutoff, _CHUNK))


def _prune_by_count(store: Store, keep: int) -> int:
    counted = store.entries.filter(reverted=False).values("key").annotate(count=Count("*"))
    over_limit = counted.filter(count__gt=keep).order_by("key").values_list("key", flat=True)
    keys, deleted = [""], 0
    while keys := list(over_limit.filter(key__gt=keys[-1])[:_CHUNK]):
        # The DELETE counts again under the lock, because the newer entries may have been reverted by then.
        deleted += _delete_in_chunks(store, lambda: queries.delete_surplus(store.pk, keys, keep, _CHUNK))
    return deleted


def _delete_in_chunks(store: Store, delete_chunk: Callable[[], int]) -> int:
    """Call `delete_chunk` under the Store's lock, each time in a new transaction, until it deletes nothing."""
    deleted = 0
    while True:
        with write_transaction():
            lock_stores([store.pk])
            count = delete_chunk()
        if not count:
            return deleted
        deleted += count
