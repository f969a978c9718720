"""Makes line items of a grid, whichever format it came from."""

from typing import Any

from ingest.readers.reading import MAX_UNPACKED_BYTES, Notes, Reading, UnreadableDocument, too_large_unpacked
from ingest.readers.tables.cells import Cells
from ingest.readers.tables.grid import BrokenCell, Row, letters
from ingest.readers.tables.headers import Places, find_header, names_of, place_columns, place_headers
from ingest.readers.tables.options import TableOptions
from ingest.readers.tables.totals import line_rows
from loops.engine.origins import pack_rows

# What a row and a cell count for, besides the keys, when a table is held against the unpacked size.
ROW_BYTES, CELL_BYTES = 100, 8


def split(rows: list[Row], options: TableOptions, notes: Notes) -> tuple[Row, list[Row]]:
    """The header, and the rows that are line items."""
    if not rows:
        raise UnreadableDocument("The table is empty.")
    index = find_header(rows, options)
    header = rows[index]
    if options.header_row and header.number != options.header_row:
        raise UnreadableDocument(f"`headerRow` is {options.header_row}, but that row is empty.")
    for title in [] if options.header_row else rows[:index]:
        if title.filled > 2 and title.filled >= header.filled and title.has_figures:
            message = f"Row {title.number} looks like data, but stands above the header, and was passed over."
            notes.warn(message, row=title.number)
    if not (options.columns or options.header_row) and header.has_figures:
        message = (
            f"Row {header.number} is taken as the header, although it has figures. Set `headerRow` if that is wrong."
        )
        notes.warn(message, row=header.number)
    return header, line_rows(header, rows[index + 1 :], notes)


def read_table(
    name: str, header: Row, body: list[Row], options: TableOptions, locale: str | None, notes: Notes, **metadata: Any
) -> Reading:
    width = max(len(row.cells) for row in [header, *body])
    refuse_if_too_large(len(body), names_of(header), width)
    for row in [header, *body]:
        row.cells.extend([""] * (width - len(row.cells)))
    names = names_of(header)
    unnamed = [index for index in range(width) if not names[index] and any(row.cells[index] != "" for row in body)]
    if options.columns:
        places = place_columns(names, options.columns, f"in row {header.number}", notes)
        # Before the first header they are mostly row numbers. Further on, cells may have slipped.
        for index in filter(lambda index: any(names[:index]), unnamed):
            number = next(row.number for row in body if row.cells[index] != "")
            notes.warn(f"Row {number} has a value in column {letters(index)}, which has no header.", row=number)
        items = typed_items(names, places, body, options, locale, notes)
    else:
        items = _plain_items(place_headers(names, unnamed, notes), body, "" if name == "csv" else None, notes)
    return reading(name, items, body, headerRow=header.number, **metadata)


def reading(name: str, items: list[Any], rows: list[Row], **metadata: Any) -> Reading:
    return Reading(name, {"lineItems": items}, {**metadata, "sourceRows": pack_rows(row.number for row in rows)})


def refuse_if_too_large(rows: int, keys: list[str], width: int) -> None:
    """Each line item repeats the keys, so a small file with a long header can make a huge payload."""
    if rows * (ROW_BYTES + sum(map(len, keys)) + width * CELL_BYTES) > MAX_UNPACKED_BYTES:
        raise too_large_unpacked()


def typed_items(
    names: list[str], places: Places, body: list[Row], options: TableOptions, locale: str | None, notes: Notes
) -> list[dict[str, Any]]:
    assert options.columns
    present = {key: [row.cells[index] for row in body] for key, index in places.items() if index is not None}
    cells = Cells(present, options.columns, [row.number for row in body], locale, notes)
    columns = [[None] * len(body) if index is None else cells.typed(key, names[index]) for key, index in places.items()]
    return [dict(zip(places, values, strict=True)) for values in zip(*columns, strict=True)]


def _plain_items(places: Places, body: list[Row], empty: str | None, notes: Notes) -> list[dict[str, Any]]:
    def value(row: Row, key: str, cell: Any) -> Any:
        if type(cell) is BrokenCell:
            notes.warn(f"Row {row.number}, column {key!r}: {cell.cause}. The value is null.", key, row.number)
            return None
        return empty if cell == "" else cell

    indexes = [(key, index) for key, index in places.items() if index is not None]
    return [{key: value(row, key, row.cells[index]) for key, index in indexes} for row in body]
