"""Imports entries into a Store directly, without a run."""

from typing import Any

from common import idempotency
from common.exceptions import Conflict, Fault, Refusal
from common.transactions import write_transaction
from common.values.codec import as_text, describe, fingerprint
from stores.buffer import Write
from stores.keys import InvalidKey, to_key
from stores.locks import lock_stores
from stores.models import Import, Store
from stores.writes import commit

_MAX_FAULTS = 100


def import_entries(store: Store, entries: Any, idempotency_key: str = "", user_id: int | None = None) -> int:
    """Add `[{key, value}, ...]` to a Store, all or none, and return their count.

    A repeated import with the same idempotency key adds nothing, and returns the same count.
    """
    idempotency.check_key(idempotency_key)
    writes = _parse_entries(entries, store)
    # This uses the keys as they were sent, because a saved fingerprint must not depend on how keys are normalized.
    entries_hash = idempotency_key and fingerprint([[as_text(entry["key"]), entry["value"]] for entry in entries])
    with write_transaction():
        lock_stores([store.pk])
        if not idempotency_key or _claim_idempotency_key(store, user_id, idempotency_key, entries_hash):
            commit([(None, writes)])
    return len(writes)


def _claim_idempotency_key(store: Store, user_id: int | None, key: str, entries_hash: str) -> bool:
    """Record the key and return whether it is new. Raise Conflict if it was used for other entries."""
    digests = [idempotency.digest_of(store.pk, user_id, each) for each in idempotency.spellings(key)]
    earlier = Import.objects.filter(digest__in=digests).values_list("fingerprint", flat=True)
    if not earlier:
        digest = idempotency.digest_of(store.pk, user_id, idempotency.unquoted(key))
        Import.objects.create(digest=digest, fingerprint=entries_hash)
    elif entries_hash not in earlier:
        raise Conflict("idempotency_key_reused", "This Idempotency-Key was used for other entries.")
    return not earlier


def _parse_entries(entries: Any, store: Store) -> list[Write]:
    """Convert the entries to writes, or raise a Refusal that lists the invalid ones."""
    if not isinstance(entries, list):
        raise Refusal("invalid_entry", f'Expected an array of {{"key", "value"}}, but got {describe(entries)}.')
    writes: list[Write] = []
    faults: list[Fault] = []
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict) or entry.keys() != {"key", "value"}:
            faults.append({"code": "invalid_entry", "detail": f'Entry {index}: expected exactly "key" and "value".'})
        else:
            try:
                writes.append(Write(store.pk, to_key(entry["key"]), entry["value"]))
            except InvalidKey as error:
                faults.append({"code": "invalid_key", "detail": f"Entry {index}: {error}"})
        if len(faults) == _MAX_FAULTS:
            break
    if faults:
        raise Refusal.of(faults)
    return writes
