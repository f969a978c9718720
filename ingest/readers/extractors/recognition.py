"""Recognises an extractor's response among other JSON, and calls the reader for its service."""

import re
from typing import Any

from ingest.readers.extractors import azure, documentai, textract
from ingest.readers.extractors.assembly import assemble
from ingest.readers.extractors.responses import Object, as_object, as_objects, refuse_duplicates, service_error
from ingest.readers.reading import Notes, Reading


def _spellings(key: str) -> set[str]:
    """Return a key as the various SDKs spell it: camelCase, PascalCase and snake_case."""
    return {key, key[0].upper() + key[1:], key[0].lower() + key[1:], re.sub(r"(?<=.)([A-Z])", r"_\1", key).lower()}


# Every response has one of these top-level keys, so plain JSON is ruled out by a single cheap check.
_RESPONSE_KEYS = frozenset().union(
    *map(_spellings, [*textract.TOP_LEVEL_KEYS, *documentai.TOP_LEVEL_KEYS, *azure.TOP_LEVEL_KEYS, "error"]),
    azure.FIELD_NAMES,
)


def read_response(value: Any, locale: str | None, notes: Notes) -> Reading | None:
    """Read a response, or an array of the responses for one invoice. Return None for any other JSON."""
    head = value[0] if isinstance(value, list) and value else value
    if not isinstance(head, dict) or _RESPONSE_KEYS.isdisjoint(head):
        return None
    _refuse_error(as_object(value))
    responses = as_objects(value) or [as_object(value)]
    if pages := textract.read(responses):
        name = "textract"
    elif pages := azure.read(responses, value):
        name = "azure"
    elif pages := documentai.read(responses):
        name = "documentai"
    else:
        return None
    if len(responses) > 1:
        refuse_duplicates(responses, "response")
    return Reading(name, assemble(pages, locale, notes))


def _refuse_error(response: Object) -> None:
    """Refuse an error response from Azure or Google, which use the same form."""
    error = as_object(response.get("error"))
    if response.keys() <= {"error", "status"} and {"code", "message"} <= error.keys():
        raise service_error("an extractor", error["code"], error["message"])
