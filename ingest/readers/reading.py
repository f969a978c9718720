"""What every reader is given, and what it hands back."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from common.values.codec import shorten
from common.values.limits import MEGABYTE

MAX_UNPACKED_BYTES = 250 * MEGABYTE
MAX_WARNINGS = 100
_MAX_LISTED = 30


class UnreadableDocument(Exception):
    """Its message names the cause and the place."""


class UnreadableTable(UnreadableDocument):
    """A fault in a table's rows or cells. The file is of a known format, so the list of formats would only mislead."""


class Reading(NamedTuple):
    format: str
    payload: Any
    metadata: dict[str, Any] = {}


class Note(NamedTuple):
    message: str
    field: str | None = None
    row: int | None = None


class Notes:
    """The warnings of one reading. A fault in each of 100,000 rows must not make 100,000 findings."""

    def __init__(self) -> None:
        self._kept: list[Note] = []
        self._left_out = 0

    def warn(self, message: str, field: str | None = None, row: int | None = None) -> None:
        if len(self._kept) < MAX_WARNINGS:
            self._kept.append(Note(message, field, row))
        else:
            self._left_out += 1

    def all(self) -> list[Note]:
        rest = [Note(f"There are {self._left_out:,} more warnings about this file.")] if self._left_out else []
        return self._kept + rest


def listed(names: Iterable[str]) -> str:
    quoted = [repr(shorten(name)) for name in names]
    rest = f" and {len(quoted) - _MAX_LISTED:,} more" if len(quoted) > _MAX_LISTED else ""
    return ", ".join(quoted[:_MAX_LISTED]) + rest


def too_large_unpacked() -> UnreadableDocument:
    return UnreadableDocument(f"Unpacked, the file is larger than {MAX_UNPACKED_BYTES // MEGABYTE} MB. Split it.")


def too_many_elements() -> UnreadableDocument:
    return UnreadableDocument(
        f"Unpacked, the file's XML elements would take more than {MAX_UNPACKED_BYTES // MEGABYTE} MB. Split it."
    )


def encrypted_workbook() -> UnreadableDocument:
    return UnreadableDocument("The workbook is encrypted. Save it without a password.")


def several_invoices(evidence: str) -> UnreadableDocument:
    return UnreadableDocument(f"The file holds several invoices ({evidence}). Upload each one by itself.")
