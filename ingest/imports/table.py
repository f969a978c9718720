"""Reads a file into columns, for an import into a Store."""

import re
from typing import Any, NamedTuple

from common.values.codec import as_text
from ingest.models import Document
from ingest.readers.reading import Notes, UnreadableDocument, quote_list
from ingest.readers.recognition import open_document
from ingest.readers.tables.cells import NumberConventions
from ingest.readers.tables.grid import HEADER_SEARCH_ROWS, BrokenCell, Grid, Row
from ingest.readers.tables.headers import header_names, map_headers
from ingest.readers.tables.options import TableOptions
from ingest.readers.tables.table import find_table
from stores.exports import EXACT, KEY

_GUARDED_FORMULA = re.compile(r"^'(?=[-=+@])")


class ImportTable(NamedTuple):
    """The cells of a file to import, by column."""

    # The cells under each header. An empty cell is "".
    columns: dict[str, list[Any]]
    # The row number of each cell, as a spreadsheet shows it.
    rows: list[int]
    conventions: NumberConventions
    # Whether it is the export of a Store, and still has the column with each entry's JSON.
    is_export: bool

    def find_header(self, name: str) -> str:
        """Return the header that matches a name typed by the user, ignoring case."""
        for header in self.columns:
            if header.casefold() == name.strip().casefold():
                return header
        raise UnreadableDocument(
            f"There is no column {quote_list([name.strip()])}. The headers are {quote_list(self.columns)}."
        )

    def default_key_column(self) -> str:
        """Return the header "key" if there is one, or else the first header."""
        return next((header for header in self.columns if header.casefold() == KEY), next(iter(self.columns)))


def read_import_table(content: bytes, options: TableOptions, locale: str | None, notes: Notes) -> ImportTable:
    """Find the table in a file. Raises UnreadableDocument if there is none, or if a cell has no usable value."""
    grid = open_document(content, Document(content=content).json, options, locale, notes)
    if not isinstance(grid, Grid):
        raise UnreadableDocument("The file is not a table. Import a CSV file, a workbook or an HTML table.")
    if header := _export_header(grid):
        # Read an export exactly as it was written, even if a key is called "Total" or has invisible characters.
        options = options.model_copy(update={"header_row": header.number, "footer_rows": options.footer_rows or 0})
    else:
        grid = grid.without_invisible_characters()
    found = find_table(grid, options, notes)
    if not found.body:
        raise UnreadableDocument("The table has no rows below its header.")
    indexes = map_headers(header_names(found.header), found.unnamed, notes)
    columns = {name: [row.cells[index] for row in found.body] for name, index in indexes.items() if index is not None}
    rows = [row.number for row in found.body]
    for name, cells in columns.items():
        for row, cell in zip(rows, cells, strict=True):
            if type(cell) is BrokenCell:
                raise UnreadableDocument(f"Row {row}, column {quote_list([name])}: {cell.cause}.")
    return ImportTable(columns, rows, found.conventions, is_export=header is not None)


def _export_header(grid: Grid) -> Row | None:
    """Find the header row of an export. Its column "key" may have been renamed or deleted."""
    header = next((row for row in grid.rows[:HEADER_SEARCH_ROWS] if EXACT in row.cells), None)
    if header is None or KEY in header.cells:
        return header
    has_entries = any(as_text(cell).startswith(f'{{"{KEY}":') for row in grid.rows for cell in row.cells)
    return header if has_entries else None


def cell_text(cell: Any) -> str:
    """Return a cell as text, without the leading apostrophe that stops a spreadsheet from reading it as a formula."""
    return _GUARDED_FORMULA.sub("", as_text(cell))
