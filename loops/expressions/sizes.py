"""Enforces the limits on the size and depth of computed values, if possible before they are built."""

from collections.abc import Collection, Iterable
from typing import Any

from common.values.codec import as_text, encode
from common.values.limits import MAX_DEPTH, MAX_VALUE_BYTES, MEGABYTE, is_deeper_than
from loops.expressions.errors import ExpressionError, NullInKey

# A document at the depth limit can still be wrapped in other values.
_MAX_COMPUTED_DEPTH = 2 * MAX_DEPTH


def check_size(size: int) -> None:
    if size > MAX_VALUE_BYTES:
        raise ExpressionError(f"The value would be larger than {MAX_VALUE_BYTES // MEGABYTE} MB")


def measure(members: Iterable[Any], size: int = 0) -> int:
    """Add the approximate size of an array's or object's members to `size`, and return the sum.

    It raises as soon as the limit is passed, because the members may be one huge value repeated many times.
    """
    for member in members:
        kind = type(member)
        if kind is str:
            size += len(member)
        elif kind is dict or kind is list:
            raw = encode(member)
            size += len(raw)
            check_size(size)
            if len(raw) > 2 * _MAX_COMPUTED_DEPTH and is_deeper_than(_MAX_COMPUTED_DEPTH, raw):
                raise ExpressionError(f"The value would be more than {_MAX_COMPUTED_DEPTH} levels deep")
        else:
            size += 2
    check_size(size)
    return size


def join_text(parts: Collection[Any], separator: str = "", *, in_key: bool = False) -> str:
    """Join values as text, within the size limit. With `in_key`, a null part is an error."""
    texts, size = [], len(separator) * (len(parts) - 1)
    for part in parts:
        if part is None and in_key:
            raise NullInKey("A part of the key is null")
        text = as_text(part)
        size += len(text)
        check_size(size)
        texts.append(text)
    return separator.join(texts)
