"""Turns a grid into line items, whichever format it came from."""

import re
from statistics import multimode
from typing import Any, NamedTuple

from ingest.readers.reading import (
    MAX_UNPACKED_BYTES,
    Notes,
    Reading,
    UnreadableDocument,
    UnreadableTable,
    too_large_error,
)
from ingest.readers.tables.cells import CellConverter, NumberConventions, mark_rounded_codes
from ingest.readers.tables.footers import refuse_second_table, without_footer
from ingest.readers.tables.grid import CELL_BYTES, ROW_BYTES, BrokenCell, Grid, Row, column_letter
from ingest.readers.tables.headers import (
    ColumnIndexes,
    find_header,
    generated_header,
    header_names,
    map_columns,
    map_headers,
    refuse_data_above_header,
    refuse_data_as_header,
)
from ingest.readers.tables.options import TableOptions
from ingest.readers.tables.totals import without_totals
from ingest.readers.tables.widths import WidthCheck, refuse_prose
from loops.contract.source_rows import pack_rows

# The horizontal rule that database consoles and Markdown draw under the header.
_RULE = re.compile(r":?[-=]{3,}:?")


class Table(NamedTuple):
    """A grid's header and its line-item rows, all padded to the same width."""

    grid: Grid
    header: Row
    body: list[Row]

    @property
    def unnamed(self) -> list[int]:
        """The indexes of the columns that have values, but no header."""
        blank = (index for index, name in enumerate(self.header.cells) if name == "")
        return [index for index in blank if any(row.cells[index] != "" for row in self.body)]

    @property
    def conventions(self) -> NumberConventions:
        # Programs that separate cells with commas write decimal points.
        return NumberConventions(has_decimal_points=self.grid.delimiter == ",", has_exact_numbers=False)


def find_table(grid: Grid, options: TableOptions, notes: Notes) -> Table:
    """Separate the header and the line items from titles, totals and notes. Refuse the file if that is ambiguous."""
    header = _header(grid, options)
    below = [row for row in grid.rows if row.number > header.number]
    if below and all(cell == "" or _RULE.fullmatch(str(cell)) for cell in below[0].cells):
        del below[0]
    body = without_footer(header, below, options.footer_rows, notes)
    if options.header_row is None:
        if grid.delimiter and not (options.columns or options.delimiter):
            refuse_prose(header, body, grid.has_line_end)
        refuse_data_as_header(header, body, options.columns)
        refuse_data_above_header([row for row in grid.rows if row.number < header.number], header, body)
    if options.footer_rows != 0:
        refuse_second_table(header, body, len(below) - len(body))
    body = without_totals(header, body, options.footer_rows, len(below) - len(body), notes)
    if grid.delimiter:
        WidthCheck(grid, header, body, options.columns, notes).run()
    for merge in grid.merges:
        if header.number < merge.top < merge.bottom:
            notes.warn(f"The cells {merge.name} are merged. Only row {merge.top} has their value.", row=merge.top)
    width = max(len(row.cells) for row in [header, *body])
    refuse_if_too_large(len(body), header_names(header), width)
    for row in [header, *body]:
        row.cells.extend([""] * (width - len(row.cells)))
    return Table(grid, header, body)


def _header(grid: Grid, options: TableOptions) -> Row:
    if not grid.rows:
        raise UnreadableDocument("The table is empty.")
    if options.header_row == 0 and grid.delimiter:
        # Use the most common width, so that a row with an extra separator is noticed.
        return generated_header(min(multimode(len(row.cells) for row in grid.rows if row.filled_count > 1) or [1]))
    header = find_header(grid.rows, options)
    if options.header_row and header.number != options.header_row:
        raise UnreadableTable(f"`headerRow` is {options.header_row}, but that row is empty.")
    return header


def read_table(table: Table, options: TableOptions, locale: str | None, notes: Notes) -> Reading:
    """Turn each row into a line item, with the keys and types of `columns` if it is set."""
    grid, header, body = table
    names, unnamed = header_names(header), table.unnamed
    if options.columns:
        indexes = map_columns(names, options.columns, f"in row {header.number}", notes)
        # Unnamed columns before the first header usually hold row numbers. Later ones suggest that cells have shifted.
        for index in filter(lambda index: any(names[:index]), unnamed):
            number = next(row.number for row in body if row.cells[index] != "")
            notes.warn(f"Row {number} has a value in column {column_letter(index)}, which has no header.", row=number)
        items = typed_items(names, indexes, body, options, locale, notes, table.conventions)
    else:
        empty = "" if grid.format in ("csv", "html") else None
        items = _plain_items(map_headers(names, unnamed, notes), body, empty, notes)
    return build_reading(grid.format, items, body, headerRow=header.number, **grid.metadata)


def build_reading(name: str, items: list[Any], rows: list[Row], **metadata: Any) -> Reading:
    """Build the result for a table, with the source row of each line item in its metadata."""
    return Reading(name, {"lineItems": items}, {**metadata, "sourceRows": pack_rows(row.number for row in rows)})


def refuse_if_too_large(rows: int, keys: list[str], width: int) -> None:
    """Refuse a table whose payload would be too large.

    Each line item repeats the keys, so a small file with a long header can make a huge payload.
    """
    if rows * (ROW_BYTES + sum(map(len, keys)) + width * CELL_BYTES) > MAX_UNPACKED_BYTES:
        raise too_large_error()


def typed_items(
    names: list[str],
    indexes: ColumnIndexes,
    body: list[Row],
    options: TableOptions,
    locale: str | None,
    notes: Notes,
    conventions: NumberConventions,
) -> list[dict[str, Any]]:
    """Build line items with the keys and types of `options.columns`, which must be set."""
    assert options.columns
    present = {key: [row.cells[index] for row in body] for key, index in indexes.items() if index is not None}
    cells = CellConverter(present, options.columns, [row.number for row in body], locale, notes, conventions)
    columns = [
        [None] * len(body) if index is None else cells.convert_column(key, names[index])
        for key, index in indexes.items()
    ]
    return [dict(zip(indexes, values, strict=True)) for values in zip(*columns, strict=True)]


def _plain_items(indexes: ColumnIndexes, body: list[Row], empty: str | None, notes: Notes) -> list[dict[str, Any]]:
    """Build line items from unconverted cells. Empty cells become `empty`."""

    def value(row: Row, key: str, cell: Any) -> Any:
        if type(cell) is BrokenCell:
            notes.warn(f"Row {row.number}, column {key!r}: {cell.cause}. The value is null.", key, row.number)
            return None
        return empty if cell == "" else cell

    present = [(key, index) for key, index in indexes.items() if index is not None]
    for _, index in present:
        mark_rounded_codes(body, index)
    return [{key: value(row, key, row.cells[index]) for key, index in present} for row in body]
