"""Reads a file into columns, for an import into a Store."""

import re
from typing import Any, NamedTuple

from common.values.codec import as_text
from ingest.models import Document
from ingest.readers.reading import Notes, UnreadableDocument, listed
from ingest.readers.recognition import open_document
from ingest.readers.tables.cells import Conventions
from ingest.readers.tables.grid import HEAD_ROWS, BrokenCell, Grid
from ingest.readers.tables.headers import names_of, place_headers
from ingest.readers.tables.options import TableOptions
from ingest.readers.tables.table import find_table
from stores.exports import EXACT, KEY

_GUARDED_FORMULA = re.compile(r"^'(?=[-=+@])")


class Table(NamedTuple):
    # The cells under each header. An empty one is "".
    columns: dict[str, list[Any]]
    # Their numbers, as a spreadsheet shows them.
    rows: list[int]
    conventions: Conventions

    def header(self, name: str) -> str:
        for header in self.columns:
            if header.casefold() == name.strip().casefold():
                return header
        raise UnreadableDocument(
            f"There is no column {listed([name.strip()])}. The headers are {listed(self.columns)}."
        )

    def likely_key(self) -> str:
        return next((header for header in self.columns if header.casefold() == KEY), next(iter(self.columns)))


def read_import_table(content: bytes, options: TableOptions, locale: str | None, notes: Notes) -> Table:
    grid = open_document(content, Document(content=content).json, options, locale, notes)
    if not isinstance(grid, Grid):
        raise UnreadableDocument("The file is no table. Import a CSV file, a workbook or an HTML table.")
    if header := next((row for row in grid.rows[:HEAD_ROWS] if KEY in row.cells and EXACT in row.cells), None):
        # An export comes back as it left, even with a key called "Total" or with invisible characters.
        options = options.model_copy(update={"header_row": header.number, "footer_rows": options.footer_rows or 0})
    else:
        grid = grid.without_invisible_characters()
    found = find_table(grid, options, notes)
    if not found.body:
        raise UnreadableDocument("The table has no rows below its header.")
    places = place_headers(names_of(found.header), found.unnamed, notes)
    columns = {name: [row.cells[index] for row in found.body] for name, index in places.items() if index is not None}
    rows = [row.number for row in found.body]
    for name, cells in columns.items():
        for row, cell in zip(rows, cells, strict=True):
            if type(cell) is BrokenCell:
                raise UnreadableDocument(f"Row {row}, column {listed([name])}: {cell.cause}.")
    return Table(columns, rows, found.conventions)


def cell_text(cell: Any) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return _GUARDED_FORMULA.sub("", as_text(cell))
