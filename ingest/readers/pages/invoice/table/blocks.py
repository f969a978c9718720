"""Finds items that are blocks of labels and values, as viewers of electronic invoices print them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from ingest.readers.pages.invoice.figures import Figure, Figures
from ingest.readers.pages.invoice.roles import SUM_ROLES, Role
from ingest.readers.pages.invoice.table.headings import Column, Heading
from ingest.readers.pages.invoice.table.rows import Item, TableRow
from ingest.readers.pages.layout import Cell, Row

_MAX_BLOCK_ROWS = 15


def find_blocks(rows: Sequence[Row], figures: Figures) -> list[Item]:
    """Return an item for each block that has a labelled quantity, then a price, and then an amount."""
    items = []
    block: list[TableRow] = []
    for row in rows:
        pairs = dict(_labelled_values(row, figures))
        if not pairs:
            continue
        roles = {column.role for column in pairs}
        if Role.QUANTITY in roles:
            block = [each for each in block[-3:] if each.heading.with_role(Role.DESCRIPTION, Role.SKU)]
        numbers = {column: value for column, value in pairs.items() if isinstance(value, Figure)}
        values = [cell for cell in row.cells if any(cell.box == column.box for column in pairs)]
        heading = Heading(list(pairs))
        block = [each for each in block if row.index - each.row.index < _MAX_BLOCK_ROWS]
        block.append(TableRow(row, heading, numbers, values))
        if _has(block[-1:], *SUM_ROLES) and _has(block, Role.QUANTITY) and _has(block, Role.PRICE):
            items.append(Item(block[-1], other_rows=block[:-1]))
            block = []
    return items


def _has(block: list[TableRow], *roles: Role) -> bool:
    return any(row.with_role(*roles) for row in block)


def _labelled_values(row: Row, figures: Figures) -> Iterator[tuple[Column, Figure | Cell]]:
    """Yield each value that follows a label, with that label as if it were the heading of the value's column."""
    for label, value in pairwise(row.cells):
        column = Column.of(label.text, value.box)
        if column.label.is_understood and not figures.in_cell(label):
            yield column, next((each for each in figures.in_cell(value) if each.stands_alone), value)
