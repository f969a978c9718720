"""Validates and normalizes the keys of Store entries."""

import unicodedata
from typing import Any

from common.values.arithmetic import NUMBER_TYPES
from common.values.codec import as_text, describe

MAX_KEY_LENGTH = 500


class InvalidKey(ValueError):
    """A value cannot be used as a key."""


def to_key(value: Any) -> str:
    """Turn text or a number into a key. It is in Unicode NFC, so "é" is one key however it was encoded."""
    if type(value) is not str:
        if type(value) not in NUMBER_TYPES:
            raise InvalidKey(f"A key must be text or a number, but this is {describe(value)}.")
        value = as_text(value)
    value = unicodedata.normalize("NFC", value)
    if not 0 < len(value) <= MAX_KEY_LENGTH:
        raise InvalidKey(f"A key must have 1 to {MAX_KEY_LENGTH} characters, but this has {len(value)}.")
    return value


def stored_form(key: str) -> str:
    """Normalize a key that is searched for in the way that `to_key` normalizes new keys: to Unicode NFC.

    An entry from before that rule keeps its spelling if the normal form would be too long for a key.
    """
    normalized = unicodedata.normalize("NFC", key)
    return normalized if len(normalized) <= MAX_KEY_LENGTH else key
