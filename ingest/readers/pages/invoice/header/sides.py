"""Finds out whether a value stands in the seller's block of text or in the buyer's."""

import re
from itertools import islice, pairwise

from ingest.readers.pages.invoice.header.labelled import Labelled
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.pages.layout import Cell, Row, cells_above

SELLER, BUYER = "seller", "buyer"
MAX_BLOCK_ROWS = 12
_ADDRESS_ROWS = 5
# What divides the parts of an address that is written in one line. A comma before `Inc.` does not.
ADDRESS_SEPARATOR = r"[|•·●]|, (?![A-Z][\w.]{1,5}$|Unipessoal)| [-\N{EN DASH}] "
# A name, a street and a town in one line, as above the window of an envelope or in a footer.
SENDER_LINE = re.compile(
    rf"^(?P<value>[^|•·●:]{{3,80}}?) *(?:{ADDRESS_SEPARATOR}).*[0-9].*(?:{ADDRESS_SEPARATOR}).*[0-9]{{2}}"
)
_TAGS = {SELLER: (Tag.SELLER, Tag.FROM), BUYER: (Tag.BUYER, Tag.TO)}
# As in `Customer name` and `Invoice to`.
_HEADING_TAGS = (Tag.NAME, Tag.INVOICE)


def side_of_label(label: Label) -> str | None:
    """Return the party that a label such as `Your VAT id` names."""
    return BUYER if label.has(Tag.BUYER) else SELLER if label.has(Tag.SELLER) else None


def side_of_heading(cell: Cell) -> str | None:
    """Return the party that a heading such as `Bill to` introduces."""
    label = read_label(cell.text.partition(":")[0])
    if label.has(Tag.POSSESSIVE) or len(cell.text) < 2 or cell.text[0].islower() or re.search("[0-9]", label.text):
        return None
    sides = [side for side, tags in _TAGS.items() if label.has(*tags) and label.has_only(*tags, *_HEADING_TAGS)]
    return sides[0] if len(sides) == 1 else None


def side_of_block(value: Labelled, max_gap: float = 2.5) -> str | None:
    """Return the party whose heading stands above a value, or above the label to its left."""
    has_label_on_left = not value.before.strip(" :") and value.label_on_left
    start = value.cell_on_left if has_label_on_left and value.cell_on_left else value.cell
    block = [(value.row, start), *islice(cells_above(value.rows, value.row, start, max_gap), MAX_BLOCK_ROWS)]
    for row, cell in block:
        # A heading may also stand to the left of its block's first line.
        beside = [each for each in row.cells if 0 <= cell.box.left - each.box.right < 4 * cell.box.height]
        side = next(filter(None, map(side_of_heading, [cell, *beside])), None)
        if side := side or _side_under(value.rows[max(0, row.index - 1)], start):
            return side
    # In the window of an envelope, the buyer's name follows the sender's line, and the address takes a few rows.
    for (_, name), (_, above) in pairwise(block[: _ADDRESS_ROWS + 1]):
        if (
            SENDER_LINE.match(above.text)
            and not re.search("[0-9:@]", name.text)
            and not read_label(name.text).has(Tag.INVOICE, Tag.CREDIT_NOTE, Tag.SELLER)
        ):
            return BUYER
    return None


def _side_under(row: Row, cell: Cell) -> str | None:
    """Return the nearer party if the row has the headings of both. They may be centred over their blocks."""
    headings = [(side, each.box) for each in row.cells if (side := side_of_heading(each))]
    if len(headings) != 2 or headings[0][0] == headings[1][0]:
        return None
    (left, left_box), (right, right_box) = headings
    return right if cell.box.center_x > (left_box.right + right_box.left) / 2 else left
