"""Looks up a nested part of a JSON value by its path."""

import re
from collections.abc import Iterable
from typing import Any

# The result for a path that leads nowhere. It differs from None, which is JSON's null.
MISSING: Any = object()

_INDEX = re.compile(r"-?[0-9]{1,9}")


def find(value: Any, path: Iterable[str | int | None], *, text_indexes: bool = False) -> Any:
    """Return the part of `value` at `path`, or MISSING.

    A negative index counts from the end of an array. On an object an integer is read as its text, because JSON has
    only text keys. With `text_indexes`, text such as "0" also indexes an array, as in PostgreSQL's `#>` operator.
    """
    for key in path:
        if isinstance(value, dict):
            value = value.get(str(key) if type(key) is int else key, MISSING)
        elif isinstance(value, list):
            index = int(key) if text_indexes and type(key) is str and _INDEX.fullmatch(key) else key
            value = value[index] if type(index) is int and -len(value) <= index < len(value) else MISSING
        else:
            return MISSING
    return value
