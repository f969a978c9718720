"""The Idempotency-Key, with which a client can repeat an upload or an import safely."""

import hashlib
import re

from common.exceptions import Refusal

MAX_LENGTH = 255
# A string of RFC 8941, which is how the header's specification writes a key.
_QUOTED = re.compile(r'"((?:[^"\\]|\\["\\])+)"')


def check_key(key: str) -> None:
    """Raise a Refusal if the key is too long or not printable."""
    if len(unquoted(key)) > MAX_LENGTH or not key.isprintable():
        raise Refusal("invalid_request", f"An Idempotency-Key can have up to {MAX_LENGTH} printable characters.")


def unquoted(key: str) -> str:
    """Return the key as it is saved: without its quotes, unless another pair is inside them."""
    quoted = _QUOTED.fullmatch(key)
    bare = re.sub(r"\\(.)", r"\1", quoted[1]) if quoted else key
    return key if _QUOTED.fullmatch(bare) else bare


def spellings(key: str) -> list[str]:
    """List the forms in which the key may have been saved, starting with the one that was sent.

    Earlier releases saved a key as it was sent, and of some keys only a hash is left.
    """
    bare = unquoted(key)
    quoted = '"' + re.sub(r'["\\]', r"\\\g<0>", bare) + '"'
    return [each for each in dict.fromkeys((key, bare, quoted)) if unquoted(each) == bare]


def digest_of(target_id: int, user_id: int | None, key: str) -> str:
    """Hash a key together with its scope: one user, and one pipeline or Store."""
    return hashlib.sha256(f"{target_id} {user_id} {key}".encode()).hexdigest()
