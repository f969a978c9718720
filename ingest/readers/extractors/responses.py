"""Safe accessors for a response, and the errors that all services share.

Each SDK spells the keys differently, and any part of a response may be null, missing or of the wrong type.
"""

from decimal import Decimal
from typing import Any

from common.values.arithmetic import NUMBER_TYPES
from common.values.codec import as_text, encode, shorten
from ingest.readers.reading import UnreadableDocument

Object = dict[str, Any]


def as_object(value: Any) -> Object:
    """Return an object with its keys in lower case without underscores, and its nulls removed.

    Anything that is not an object gives an empty one.
    """
    if not isinstance(value, dict):
        return {}
    return {key.replace("_", "").lower(): member for key, member in value.items() if member is not None}


def as_objects(value: Any) -> list[Object]:
    """Apply `as_object` to the objects in an array. Anything that is not an array gives an empty list."""
    return [as_object(member) for member in value if isinstance(member, dict)] if isinstance(value, list) else []


def first(holder: Object, *keys: str) -> Any:
    """Return the value of the first of the keys that is present, or None."""
    return next((holder[key] for key in keys if key in holder), None)


def text(value: Any) -> str:
    """Return a string or a number as trimmed text, and anything else as ""."""
    return as_text(value).strip() if isinstance(value, str) or type(value) in NUMBER_TYPES else ""


def number(value: Any) -> Decimal | None:
    """Return a number as a Decimal, and anything else as None."""
    return Decimal(value) if type(value) in NUMBER_TYPES else None


def service_error(service: str, *details: Any) -> UnreadableDocument:
    """Build the error for a file that holds a service's error message instead of a result."""
    cause = shorten(": ".join(filter(None, map(text, details))), 300).removesuffix(".") or "no cause is given"
    return UnreadableDocument(f"This is an error from {service}, not a result: {cause}.")


def incomplete_result_error(service: str, evidence: str) -> UnreadableDocument:
    """Build the error for a file that holds only part of a result."""
    return UnreadableDocument(f"This is only part of a result from {service} ({evidence}), so lines may be missing.")


def refuse_duplicates(parts: list[Object], name: str) -> None:
    """Refuse a result that has one of its parts twice, since its lines would count twice."""
    first_positions: dict[bytes, int] = {}
    for position, part in enumerate(parts, 1):
        if (first_position := first_positions.setdefault(encode(part), position)) != position:
            raise UnreadableDocument(
                f"The result has the same {name} twice, at positions {first_position} and {position}."
            )
