"""Finds the items of a document that has no headings, such as a till receipt."""

from collections.abc import Sequence

from ingest.readers.pages.invoice.figures import Figure, Figures
from ingest.readers.pages.invoice.roles import ROLES_OF_TOTALS, Role, role_in_totals
from ingest.readers.pages.invoice.table.headings import Column, Heading
from ingest.readers.pages.invoice.vocabulary import read_label
from ingest.readers.pages.layout import Row
from ingest.readers.pages.words import Box

_MAX_TOTALS_TRIED = 20


def imply_heading(rows: Sequence[Row], figures: Figures) -> Heading | None:
    """Make up a heading: the amounts are the figures that stand in line above the first total."""
    ends: list[tuple[Row, Figure]] = []
    totals_left = _MAX_TOTALS_TRIED
    for row in rows:
        # A tax letter may follow the amount.
        money = [each for each in figures.in_row(row) if each.looks_like_money and len(each.after) < 4]
        if not money or not totals_left:
            continue
        label, box = read_label(row.text), money[-1].box
        if role_in_totals(label) not in ROLES_OF_TOTALS or label.unknown_words > 1:
            ends.append((row, money[-1]))
        elif above := [(each, end) for each, end in ends if abs(end.box.right - box.right) < 3 * box.height]:
            return _heading_above(rows, above)
        else:
            totals_left -= 1
    return None


def _heading_above(rows: Sequence[Row], items: list[tuple[Row, Figure]]) -> Heading:
    first_row, first_amount = items[0]
    amounts = Box.around(amount.box for _, amount in items)
    texts = amounts._replace(left=min(row.box.left for row, _ in items), right=amounts.left - first_amount.box.height)
    columns = [Column(read_label(""), Role.DESCRIPTION, texts), Column(read_label(""), Role.TOTAL, amounts)]
    # The table starts one row early, since the first item's description may stand above its amount.
    return Heading(columns, [rows[first_row.index - 2]] if first_row.index > 1 else [], max_gap=0.5)
