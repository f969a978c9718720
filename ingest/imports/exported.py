"""Reads entries back from a Store's export, which somebody may have edited in a spreadsheet since."""

from collections import Counter
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context
from typing import Any

from common.values.arithmetic import NUMBER_TYPES
from common.values.codec import BadJSON, as_text, describe, parse
from ingest.imports.table import ImportTable, cell_text
from ingest.readers.reading import Notes, UnreadableDocument, quote_list
from loops.expressions.amounts import read_amount
from loops.expressions.locales import Unreadable
from loops.expressions.typed import Kind, kind_for, may_be_number, read_cell, usual_kind
from stores.exports import EXACT, FIELD, KEY, ORIGIN, VALUE, readable

_SPREADSHEET_DIGITS = 15


def exported_entries(table: ImportTable, locale: str | None, notes: Notes) -> list[tuple[str, Any]]:
    """Return each row's key and value.

    The export has a column with each entry's exact JSON. That is the starting point, and any other cell that no longer
    matches it is applied as an edit.
    """
    entries = [_parse_exact_cell(cell, row) for cell, row in zip(table.columns[EXACT], table.rows, strict=True)]
    for header, cells in table.columns.items():
        if header in (EXACT, *ORIGIN):
            continue
        old_values = [_get_part(entry, header) for entry in entries]
        usual = "text" if header == KEY else usual_kind(Counter(map(type, old_values)))
        for entry, old, cell, row in zip(entries, old_values, cells, table.rows, strict=True):
            if _is_unchanged(cell, old):
                continue
            try:
                new = _parse_edited_cell(cell, old, usual, locale)
                _set_part(entry, header, new)
            except (Unreadable, BadJSON) as error:
                raise UnreadableDocument(
                    f"Row {row}, column {quote_list([header])}: {str(error).rstrip('.')}."
                ) from None
            if old is not None:
                notes.warn(
                    f"Row {row}, column {quote_list([header])} was changed from {describe(old)} to {describe(new)}."
                )
    return [(entry[KEY], entry[VALUE]) for entry in entries]


def _parse_exact_cell(cell: Any, row: int) -> dict[str, Any]:
    """Parse the cell that holds an entry's exact JSON. It is empty in a row that somebody added by hand."""
    try:
        entry = parse(as_text(cell).encode()).value if cell != "" else {KEY: None, VALUE: None}
    except BadJSON:
        entry = None
    if not isinstance(entry, dict) or entry.keys() != {KEY, VALUE}:
        raise UnreadableDocument(f"Row {row}, column {EXACT!r}: this is not what the export wrote. Empty the cell.")
    return entry


def _get_part(entry: dict[str, Any], header: str) -> Any:
    """Return the part of the entry that the column shows: its key, its plain value, or one field."""
    is_object = isinstance(entry[VALUE], dict)
    if header in (KEY, VALUE):
        return None if header == VALUE and is_object else entry[header]
    return entry[VALUE].get(header.removeprefix(FIELD)) if is_object else None


def _set_part(entry: dict[str, Any], header: str, new: Any) -> None:
    """Replace the part of the entry that the column shows."""
    if header != KEY and entry[VALUE] is not None and isinstance(entry[VALUE], dict) == (header == VALUE):
        raise Unreadable("a row can have a plain value or fields, but not both")
    if header in (KEY, VALUE):
        entry[header] = new
    else:
        entry[VALUE] = (entry[VALUE] or {}) | {header.removeprefix(FIELD): new}


def _is_unchanged(cell: Any, old: Any) -> bool:
    """Return whether the cell still shows the exported value.

    A spreadsheet drops zeros and rounds long numbers when it saves a file. That does not count as an edit.
    """
    shown, text = as_text(readable(old)), cell_text(cell)
    if text == cell_text(shown) or (isinstance(old, bool) and text.lower() == shown):
        return True
    if not (may_be_number(text) and may_be_number(shown)):
        return False
    # A zero added in front of a code is an edit.
    if type(old) not in NUMBER_TYPES and text.startswith("0") and len(text) > len(shown):
        return False
    # A spreadsheet saves numbers without thousands separators.
    exact, saved = read_amount(shown, "."), read_amount(text, "," if "," in text else ".")
    digits = len(saved.as_tuple().digits) if "E+" in text else _SPREADSHEET_DIGITS
    return saved in (exact, *(Context(digits, rounding).plus(exact) for rounding in (ROUND_HALF_UP, ROUND_DOWN)))


def _parse_edited_cell(cell: Any, old: Any, usual: Kind, locale: str | None) -> Any:
    """Parse an edited cell as the type of its old value, or else as the column's usual type."""
    text = cell_text(cell)
    if isinstance(old, list | dict):
        return parse(text.encode()).value if text else None
    kind = kind_for(old) or usual or ("number" if may_be_number(text) else "text")
    return cell if kind == "number" and type(cell) in NUMBER_TYPES else read_cell(text, kind, locale)
