"""Lays a sheet out like a page, so that the same reader can read it: each cell is a cell, and each row a line."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from common.values.arithmetic import NUMBER_TYPES
from common.values.codec import as_text
from ingest.readers.pages.invoice.vocabulary import Tag, read_label
from ingest.readers.pages.layout import Cell, Row
from ingest.readers.pages.words import Box, Word
from ingest.readers.tables.grid import BrokenCell, Grid, column_letter

# Columns are so far apart that a figure never counts as standing under the next column's heading.
_COLUMN_WIDTH, _CELL_WIDTH, _CELL_HEIGHT = 20, 10, 0.9
_FOOTER_GAP = 10
_MAX_SHARE = Decimal("0.3")


def rows_of_sheet(grid: Grid) -> list[Row]:
    rows: list[Row] = []
    # The last text in each column, which may be its heading.
    above: dict[int, str] = {}
    for row in grid.rows:
        filled = [(column, value) for column, value in enumerate(row.cells) if value != ""]
        cells = []
        for index, (column, value) in enumerate(filled):
            left = filled[index - 1][1] if index and isinstance(filled[index - 1][1], str) else ""
            if _is_percentage(value, left, above.get(column, ""), is_last=index == len(filled) - 1):
                value = f"{(value * 100).normalize():f}%"
            elif isinstance(value, str):
                above[column] = value
            cells.append(_cell(value, row.number, column))
        rows.append(Row(cells, 1, len(rows)))
    if rows and grid.currencies:
        # A number's cell has no currency in its text, so those of the formats stand in a row of their own.
        number = grid.rows[-1].number + _FOOTER_GAP
        rows.append(Row([_cell(text, number, column) for column, text in enumerate(grid.currencies)], 1, len(rows)))
    return rows


def describe_broken_cells(grid: Grid) -> Iterator[str]:
    for row in grid.rows:
        for column, value in enumerate(row.cells):
            if isinstance(value, BrokenCell):
                yield f"Cell {column_letter(column)}{row.number} cannot be read: {value.cause}"


def _is_percentage(value: Any, left: str, above: str, is_last: bool) -> bool:
    """Return whether a number is a share, as its label or heading tells. A workbook stores 19% as 0.19."""
    if not isinstance(value, Decimal) or not 0 < value <= _MAX_SHARE:
        return False
    # At the end of a row, a small number under `VAT` or beside it is rather the tax itself.
    names = (Tag.PERCENT,) if is_last else (Tag.PERCENT, Tag.TAX, Tag.DISCOUNT)
    labels = (read_label(text) for text in (left, above) if not any(map(str.isdigit, text)))
    return any(
        (label.has(*names) or (label.has(Tag.TAX) and label.has(Tag.RATE))) and not label.has(Tag.AMOUNT, Tag.TOTAL)
        for label in labels
    )


def _cell(value: Any, row: int, column: int) -> Cell:
    left = column * _COLUMN_WIDTH
    box = Box(left, row, left + _CELL_WIDTH, row + _CELL_HEIGHT)
    texts = ["?"] if isinstance(value, BrokenCell) else as_text(value).split() or ["?"]
    number = Decimal(value) if type(value) in NUMBER_TYPES else None
    return Cell([Word(text, box, box) for text in texts], 1, number)
