"""Safe ways into a response, whose keys each SDK spells differently and whose parts may be null or absent."""

from decimal import Decimal
from typing import Any

from common.values.arithmetic import NUMBER_TYPES
from common.values.codec import as_text, encode, shorten
from ingest.readers.reading import UnreadableDocument

Object = dict[str, Any]


def as_object(value: Any) -> Object:
    """With its keys in lower case and without underscores, and without nulls."""
    if not isinstance(value, dict):
        return {}
    return {key.replace("_", "").lower(): member for key, member in value.items() if member is not None}


def as_objects(value: Any) -> list[Object]:
    return [as_object(member) for member in value if isinstance(member, dict)] if isinstance(value, list) else []


def first(holder: Object, *keys: str) -> Any:
    return next((holder[key] for key in keys if key in holder), None)


def text(value: Any) -> str:
    return as_text(value).strip() if isinstance(value, str) or type(value) in NUMBER_TYPES else ""


def number(value: Any) -> Decimal | None:
    return Decimal(value) if type(value) in NUMBER_TYPES else None


def failed(service: str, *details: Any) -> UnreadableDocument:
    cause = shorten(": ".join(filter(None, map(text, details))), 300).removesuffix(".") or "no cause is given"
    return UnreadableDocument(f"The file is an error from {service}, not a result: {cause}.")


def incomplete(service: str, evidence: str) -> UnreadableDocument:
    return UnreadableDocument(
        f"The file is only part of a result from {service} ({evidence}), so lines may be missing."
    )


def refuse_repeats(parts: list[Object], name: str) -> None:
    """Refuse a result that has one of its parts twice, since its lines would count twice."""
    first_places: dict[bytes, int] = {}
    for place, part in enumerate(parts, 1):
        if (first_place := first_places.setdefault(encode(part), place)) != place:
            raise UnreadableDocument(f"The file has the same {name} twice, in places {first_place} and {place}.")
