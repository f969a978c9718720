"""The Idempotency-Key, with which a client can repeat an upload or an import safely."""

import hashlib

from common.exceptions import Refusal

MAX_LENGTH = 255


def check_key(key: str) -> None:
    """Raise a Refusal if the key is too long or not printable."""
    if len(key) > MAX_LENGTH or not key.isprintable():
        raise Refusal("invalid_request", f"An Idempotency-Key can have up to {MAX_LENGTH} printable characters.")


def digest_of(target_id: int, user_id: int | None, key: str) -> str:
    """Hash a key together with its scope: one user, and one pipeline or Store."""
    return hashlib.sha256(f"{target_id} {user_id} {key}".encode()).hexdigest()
