"""Tells an extractor's response from any other JSON."""

import re
from typing import Any

from ingest.readers.extractors import azure, documentai, textract
from ingest.readers.extractors.pages import assemble
from ingest.readers.extractors.shapes import Object, as_object, as_objects, failed, refuse_repeats
from ingest.readers.reading import Notes, Reading


def _spellings(key: str) -> set[str]:
    return {key, key[0].upper() + key[1:], key[0].lower() + key[1:], re.sub(r"(?<=.)([A-Z])", r"_\1", key).lower()}


# One look at its top-level keys is all that plain JSON pays.
_TELLING_KEYS = frozenset().union(
    *map(_spellings, [*textract.KEYS, *documentai.KEYS, *azure.KEYS, "error"]), azure.FIELDS
)


def read_response(value: Any, locale: str | None, notes: Notes) -> Reading | None:
    """`value` is a response, or an array of the responses for one invoice."""
    head = value[0] if isinstance(value, list) and value else value
    if not isinstance(head, dict) or _TELLING_KEYS.isdisjoint(head):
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
        refuse_repeats(responses, "response")
    return Reading(name, assemble(pages, locale, notes))


def _refuse_error(response: Object) -> None:
    """Azure and Google refuse a request in the same form."""
    error = as_object(response.get("error"))
    if response.keys() <= {"error", "status"} and {"code", "message"} <= error.keys():
        raise failed("an extractor", error["code"], error["message"])
