"""Reading `a.b[0]`, and saying what is there instead when it is missing."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from common.values.codec import as_text, describe, shorten
from loops.expressions.errors import ExpressionError
from stores.questions import MISSING

_KEYS_SHOWN = 30
_INDEX = re.compile(r"0|-?[1-9][0-9]{0,8}")


def keys_of(dotted: str) -> list[str | int]:
    return [int(part) if _INDEX.fullmatch(part) else part for part in dotted.split(".")]


def step(value: Any, key: Any) -> Any:
    """The member, or MISSING."""
    if type(key) is Decimal and key == int(key):
        key = int(key)
    if type(value) is dict and type(key) is str:
        return value.get(key, MISSING)
    if type(value) is list and type(key) is int:
        return value[key] if -len(value) <= key < len(value) else MISSING
    if type(value) is dict and type(key) is int:
        # JSON has only text keys, so `rates[19]` can mean nothing else.
        return value.get(str(key), MISSING)
    if key is None or type(key) in (str, int):
        return MISSING
    raise ExpressionError(f"An index must be text or a whole number, but this is {describe(key)}")


def find(value: Any, keys: Sequence[Any]) -> Any:
    for key in keys:
        value = step(value, key)
    return value


def require(value: Any, keys: Sequence[Any], label: str) -> Any:
    """Like `find`, but a missing member is an error. `label` is how the expression spells the value."""
    for key in keys:
        member = step(value, key)
        longer = _extend(label, key)
        if member is MISSING:
            raise ExpressionError(f"{longer} is missing: {_what_is_there(value, key, label)}")
        value, label = member, longer
    return value


def _extend(label: str, key: Any) -> str:
    if isinstance(key, str):
        return f"{label}.{key}".removeprefix(".") if key.isidentifier() else f"{label}[{shorten(key)!r}]"
    return f"{label}[{as_text(key) or 'null'}]"


def _what_is_there(value: Any, key: Any, label: str) -> str:
    if not label:
        return f"the node {key} was skipped"
    if isinstance(value, dict):
        names = ", ".join(map(shorten, list(value)[:_KEYS_SHOWN])) + (", …" if len(value) > _KEYS_SHOWN else "")
        return f"{label} has the keys {names}" if value else f"{label} has no keys"
    if isinstance(value, list):
        return f"{label} is an array of {len(value)}"
    return f"{label} is {describe(value)}"
