"""The types, limits and errors that all readers share."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from common.values.codec import shorten
from common.values.limits import MEGABYTE

MAX_UNPACKED_BYTES = 250 * MEGABYTE
MAX_WARNINGS = 100
_MAX_LISTED = 30


class UnreadableDocument(Exception):
    """A document cannot be read. The message names the cause and where in the file it is."""


class UnreadableTable(UnreadableDocument):
    """A table has an error in its rows or cells.

    The file's format was recognised, so Extract leaves the list of accepted formats out of the message.
    """


class Reading(NamedTuple):
    """The result of reading a document: the name of its format, its content, and metadata for the step."""

    format: str
    payload: Any
    metadata: dict[str, Any] = {}


class Note(NamedTuple):
    """A warning, with the field and the row that it concerns, if any."""

    message: str
    field: str | None = None
    row: int | None = None


class Notes:
    """Collects the warnings about one document.

    Only the first MAX_WARNINGS are kept, so that a problem in each of 100,000 rows does not make 100,000 findings.
    """

    def __init__(self) -> None:
        self._kept: list[Note] = []
        self._omitted = 0

    def warn(self, message: str, field: str | None = None, row: int | None = None) -> None:
        if len(self._kept) < MAX_WARNINGS:
            self._kept.append(Note(message, field, row))
        else:
            self._omitted += 1

    def all(self) -> list[Note]:
        """Return the warnings that were kept, followed by one that counts the rest."""
        rest = [Note(f"There are {self._omitted:,} more warnings about this file.")] if self._omitted else []
        return self._kept + rest


def quote_list(names: Iterable[str]) -> str:
    """Format names for a message: quoted, shortened and separated by commas. A long list is cut off."""
    quoted = [repr(shorten(name)) for name in names]
    rest = f" and {len(quoted) - _MAX_LISTED:,} more" if len(quoted) > _MAX_LISTED else ""
    return ", ".join(quoted[:_MAX_LISTED]) + rest


def too_large_error() -> UnreadableDocument:
    return UnreadableDocument(f"Unpacked, the file is larger than {MAX_UNPACKED_BYTES // MEGABYTE} MB. Split it.")


def too_many_elements_error() -> UnreadableDocument:
    return UnreadableDocument(
        f"Unpacked, the file's XML elements would take more than {MAX_UNPACKED_BYTES // MEGABYTE} MB. Split it."
    )


def encrypted_workbook_error() -> UnreadableDocument:
    return UnreadableDocument("The workbook is encrypted. Save it without a password.")


def several_invoices_error(evidence: str) -> UnreadableDocument:
    return UnreadableDocument(f"The file holds several invoices ({evidence}). Upload each one by itself.")
