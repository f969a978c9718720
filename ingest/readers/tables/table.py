"""Makes line items of a grid, whichever format it came from."""

import re
from statistics import multimode
from typing import Any, NamedTuple

from ingest.readers.reading import (
    MAX_UNPACKED_BYTES,
    Notes,
    Reading,
    UnreadableDocument,
    UnreadableTable,
    too_large_unpacked,
)
from ingest.readers.tables.cells import Cells, Conventions, mark_rounded_codes
from ingest.readers.tables.footers import refuse_second_table, without_footer
from ingest.readers.tables.grid import CELL_BYTES, ROW_BYTES, BrokenCell, Grid, Row, letters
from ingest.readers.tables.headers import (
    Places,
    header_of,
    made_up_header,
    names_of,
    place_columns,
    place_headers,
    refuse_data_above_header,
    refuse_data_as_header,
)
from ingest.readers.tables.options import TableOptions
from ingest.readers.tables.totals import without_totals
from ingest.readers.tables.widths import WidthCheck, refuse_prose
from loops.contract.source_rows import pack_rows

# Database consoles and Markdown draw one under the header.
_RULE = re.compile(r":?[-=]{3,}:?")


class Table(NamedTuple):
    """A grid's header and the rows that are line items, all of one width."""

    grid: Grid
    header: Row
    body: list[Row]

    @property
    def unnamed(self) -> list[int]:
        """The indexes of the columns that have values, but no header."""
        blank = (index for index, name in enumerate(self.header.cells) if name == "")
        return [index for index in blank if any(row.cells[index] != "" for row in self.body)]

    @property
    def conventions(self) -> Conventions:
        # Programs that separate cells with commas write decimal points.
        return Conventions(has_decimal_points=self.grid.delimiter == ",", has_exact_numbers=False)


def find_table(grid: Grid, options: TableOptions, notes: Notes) -> Table:
    """Tell the header and the line items from titles, totals and notes. Refuse the file where that is in doubt."""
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
    refuse_if_too_large(len(body), names_of(header), width)
    for row in [header, *body]:
        row.cells.extend([""] * (width - len(row.cells)))
    return Table(grid, header, body)


def _header(grid: Grid, options: TableOptions) -> Row:
    if not grid.rows:
        raise UnreadableDocument("The table is empty.")
    if options.header_row == 0 and grid.delimiter:
        # By the usual width, so that a row with a separator too many stands out.
        return made_up_header(min(multimode(len(row.cells) for row in grid.rows if row.filled > 1) or [1]))
    header = header_of(grid.rows, options)
    if options.header_row and header.number != options.header_row:
        raise UnreadableTable(f"`headerRow` is {options.header_row}, but that row is empty.")
    return header


def read_table(table: Table, options: TableOptions, locale: str | None, notes: Notes) -> Reading:
    """Make a line item of each row, with the keys and types of `columns` if it is set."""
    grid, header, body = table
    names, unnamed = names_of(header), table.unnamed
    if options.columns:
        places = place_columns(names, options.columns, f"in row {header.number}", notes)
        # Before the first header they are mostly row numbers. Further on, cells may have slipped.
        for index in filter(lambda index: any(names[:index]), unnamed):
            number = next(row.number for row in body if row.cells[index] != "")
            notes.warn(f"Row {number} has a value in column {letters(index)}, which has no header.", row=number)
        items = typed_items(names, places, body, options, locale, notes, table.conventions)
    else:
        empty = "" if grid.format in ("csv", "html") else None
        items = _plain_items(place_headers(names, unnamed, notes), body, empty, notes)
    return reading(grid.format, items, body, headerRow=header.number, **grid.metadata)


def reading(name: str, items: list[Any], rows: list[Row], **metadata: Any) -> Reading:
    return Reading(name, {"lineItems": items}, {**metadata, "sourceRows": pack_rows(row.number for row in rows)})


def refuse_if_too_large(rows: int, keys: list[str], width: int) -> None:
    """Each line item repeats the keys, so a small file with a long header can make a huge payload."""
    if rows * (ROW_BYTES + sum(map(len, keys)) + width * CELL_BYTES) > MAX_UNPACKED_BYTES:
        raise too_large_unpacked()


def typed_items(
    names: list[str],
    places: Places,
    body: list[Row],
    options: TableOptions,
    locale: str | None,
    notes: Notes,
    conventions: Conventions,
) -> list[dict[str, Any]]:
    assert options.columns
    present = {key: [row.cells[index] for row in body] for key, index in places.items() if index is not None}
    cells = Cells(present, options.columns, [row.number for row in body], locale, notes, conventions)
    columns = [[None] * len(body) if index is None else cells.typed(key, names[index]) for key, index in places.items()]
    return [dict(zip(places, values, strict=True)) for values in zip(*columns, strict=True)]


def _plain_items(places: Places, body: list[Row], empty: str | None, notes: Notes) -> list[dict[str, Any]]:
    def value(row: Row, key: str, cell: Any) -> Any:
        if type(cell) is BrokenCell:
            notes.warn(f"Row {row.number}, column {key!r}: {cell.cause}. The value is null.", key, row.number)
            return None
        return empty if cell == "" else cell

    indexes = [(key, index) for key, index in places.items() if index is not None]
    for _, index in indexes:
        mark_rounded_codes(body, index)
    return [{key: value(row, key, row.cells[index]) for key, index in indexes} for row in body]
