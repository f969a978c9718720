"""Gives each item the rows without an amount that belong to it, such as the rest of its description."""

import re
from decimal import Decimal
from itertools import pairwise

from ingest.readers.pages.invoice.roles import Role
from ingest.readers.pages.invoice.table.rows import Item, TableRow
from ingest.readers.pages.layout import Row
from loops.invoices.figures import CENT

_UP, _DOWN = -1, 1


def attach_text_rows(items: list[Item], text_rows: dict[int, TableRow]) -> None:
    """Move rows from `text_rows`, which has them by their index, to the items that they stand close to."""
    for item, following in zip(items, [*items[1:], None], strict=False):
        last = item.rows[-1].row
        below = _run(text_rows, last, _DOWN)
        if following and last.index + len(below) + 1 == following.main.row.index:
            below = below[: _count_own_rows(item, below, following)]
        above = _run(text_rows, item.main.row, _UP)
        if _has_description(item.main):
            # Then text above it is an introduction or a section's title, unless it reaches into the item's row.
            overlaps = above and above[0].row.gap_to(item.main.row) < 0
            above = above if overlaps else [each for each in above[:1] if _gives_amount(each, item)]
        between = [text_rows[index] for index in range(item.main.row.index, last.index) if index in text_rows]
        item.other_rows += [text_rows.pop(each.row.index) for each in [*above, *between, *below]]


def _count_own_rows(item: Item, between: list[TableRow], following: Item) -> int:
    """Return how many of the rows between two items belong to the upper one. The widest gap divides them."""
    rows = [item.rows[-1].row, *(each.row for each in between), following.main.row]
    gaps = [upper.gap_to(lower) for upper, lower in pairwise(rows)]
    widest_gap = max(gaps)
    widest = [index for index, gap in enumerate(gaps) if gap >= widest_gap - 0.1]
    if len(widest) == 1:
        return widest[0]
    # Where the rows are evenly spaced, text goes on below its item, unless the next one needs the last row.
    prices_following = _gives_amount(between[-1], following) and not _gives_amount(between[-1], item)
    return widest[-2] if prices_following or not _has_description(following.main) else widest[-1]


def _has_description(row: TableRow) -> bool:
    words = (cell for cell in row.texts if re.search(r"[^\W\d]{4}", cell.text))
    return any(row.heading.column_of(cell.box).role is not Role.UNIT for cell in words)


def _gives_amount(row: TableRow, item: Item) -> bool:
    """Return whether a row such as `6 x 1,50` gives the item's amount."""
    texts = re.findall(r"[0-9]{1,9}(?:[.,][0-9]{1,6})?", row.row.text)[:4]
    numbers = [Decimal(each.replace(",", ".")) for each in texts]
    return any(abs(first * second - abs(item.main.value)) < CENT for first, second in pairwise(numbers))


def _run(text_rows: dict[int, TableRow], start: Row, step: int) -> list[TableRow]:
    """Return the rows of text that follow closely on a row, downwards or upwards."""
    run: list[TableRow] = []
    while row := text_rows.get(start.index + step):
        upper, lower = (start, row.row) if step == _DOWN else (row.row, start)
        if upper.gap_to(lower) > 1:
            break
        run.append(row)
        start = row.row
    return run
