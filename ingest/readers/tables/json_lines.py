"""Reads JSON Lines: one JSON object per line."""

from typing import Any

from common.values.codec import NUL_WARNING, BadJSON, describe, parse
from ingest.readers.extractors.recognition import read_response
from ingest.readers.reading import Notes, Reading, UnreadableDocument
from ingest.readers.tables.cells import NumberConventions
from ingest.readers.tables.grid import Row, visible_text
from ingest.readers.tables.headers import ColumnIndexes, count_columns, map_columns, missing_columns
from ingest.readers.tables.options import Columns, TableOptions
from ingest.readers.tables.table import build_reading, refuse_if_too_large, typed_items


def is_one_row(content: bytes, value: Any, columns: Columns) -> bool:
    """Return whether a one-line file should be read as a table with one row.

    Such a file is also plain JSON, so it counts as a table only if it has the configured columns.
    """
    if not isinstance(value, dict) or "lineItems" in value or b"\n" in content.strip():
        return False
    return not missing_columns(list(value), columns) and count_columns(Row(1, list(value)), columns) > 0


def read_json_lines(text: str, options: TableOptions, locale: str | None, notes: Notes) -> Reading | None:
    """Read the lines as line items, or as an extractor's responses. Return None if the first line is not valid JSON."""
    objects: list[dict[str, Any]] = []
    rows, had_nul = [], False
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    refuse_if_too_large(text.count("\n"), [], 0)
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            parsed = parse(line.encode())
        except BadJSON as error:
            if not objects:
                return None
            raise UnreadableDocument(str(error).replace("line 1,", f"line {number},")) from None
        if not isinstance(parsed.value, dict):
            raise UnreadableDocument(f"Line {number} is {describe(parsed.value)}, but each line must be a JSON object.")
        objects.append(parsed.value)
        rows.append(Row(number, []))
        had_nul |= parsed.had_nul
    if had_nul:
        notes.warn(NUL_WARNING)
    if response := read_response(objects, locale, notes):
        return response
    return build_reading(
        "jsonl", _convert_objects(objects, rows, options, locale, notes) if options.columns else objects, rows
    )


def _convert_objects(
    objects: list[dict[str, Any]], rows: list[Row], options: TableOptions, locale: str | None, notes: Notes
) -> list[dict[str, Any]]:
    """Convert the objects to line items with the configured columns.

    Each line may spell its keys differently, or omit some.
    """
    assert options.columns
    keys = list(options.columns)
    refuse_if_too_large(len(rows), keys, len(keys))
    optional = {key: column.model_copy(update={"required": False}) for key, column in options.columns.items()}
    names = list(dict.fromkeys(name for each in objects for name in each))
    if missing_columns(names, options.columns):
        map_columns(names, options.columns, "of the lines", notes)
    indexes_by_keys = {}
    for row, each in zip(rows, objects, strict=True):
        if (line_keys := tuple(each)) not in indexes_by_keys:
            indexes_by_keys[line_keys] = map_columns(list(line_keys), optional, f"in line {row.number}", notes)
        values = list(each.values())
        cells = (None if index is None else values[index] for index in indexes_by_keys[line_keys].values())
        row.cells.extend(
            "" if cell is None else visible_text(cell) if isinstance(cell, str) else cell for cell in cells
        )
    indexes: ColumnIndexes = {key: index for index, key in enumerate(keys)}
    conventions = NumberConventions(has_decimal_points=True, has_exact_numbers=True)
    return typed_items(keys, indexes, rows, options, locale, notes, conventions)
