"""Finds the tax ids of the seller and the buyer."""

import re
from collections.abc import Iterator
from itertools import islice

from stdnum.eu import vat

from ingest.readers.pages.invoice.header.fields import Fields, Found
from ingest.readers.pages.invoice.header.labelled import Labelled, Sections
from ingest.readers.pages.invoice.header.sides import BUYER, MAX_BLOCK_ROWS, SELLER, side_of_block, side_of_label
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.pages.layout import cells_above

_COUNTRY = "(?:AT|BE|BG|CHE|CY|CZ|DE|DK|EE|EL|ES|EU|FI|FR|GB|HR|HU|IE|IT|LT|LU|LV|MT|NL|NO|PL|PT|RO|SE|SI|SK|XI)"
_TAX_ID = re.compile(
    rf"""
    (?<![0-9A-Z/-])
    (?P<value>
        (?:{_COUNTRY}[ -]?)?
        (?:[A-Z]{{1,4}}-?(?=[0-9]{{2}})|U\ )?
        [0-9][0-9A-Z]*(?:[./-][0-9A-Z]+|\ [0-9]+[A-Z]?[0-9]*(?![\w,])|\ B[0-9]{{2}})*
    )
    """,
    re.VERBOSE,
)
_VAT_ID = re.compile(rf"(?!EUR){_COUNTRY}[ -]?[0-9A-Z]{{0,2}}[0-9 .-]{{7,}}")
# The ranks of a VAT id by where it stands, and what a national number adds to them.
_MARKED, _IN_LETTERHEAD, _ELSEWHERE, _NATIONAL = range(4)
_CENTS = re.compile(r"[.,][0-9]{2}(?![0-9.])")


def read_tax_ids(sections: Sections, fields: Fields) -> None:
    found = list(_tax_ids(sections))
    buyers = [each for side, each in found if side == BUYER]
    of_buyer = {_compact(each.value) for each in buyers}
    # An invoice must state the seller's id. So one that nothing marks as the buyer's is it, unless there are several.
    sellers = [each for side, each in found if side == SELLER or (not side and _compact(each.value) not in of_buyer)]
    fields.settle("buyer.taxId", buyers)
    fields.settle("seller.taxId", sellers)


def _tax_ids(sections: Sections) -> Iterator[tuple[str | None, Found]]:
    """Yield each tax id with whose it is, if the page says so. A VAT id ranks before a national number."""
    for value in sections.find(_TAX_ID):
        is_amount = _CENTS.search(value.cell.text[max(0, value.end - 3) : value.end + 3])
        if is_amount or not 7 <= len(_compact(value.text)) <= 20 or not (label := _label_of(value)):
            continue
        # Below the items, only the seller prints its particulars without a heading.
        side = (
            side_of_label(label) or side_of_block(value) or (SELLER if value.row.index > sections.last_item else None)
        )
        place = _MARKED if side else _IN_LETTERHEAD if _is_in_letterhead(value) else _ELSEWHERE
        rank = place if _VAT_ID.match(value.text) else place + _NATIONAL
        yield side, Found(value.text, value.place, rank)


def _label_of(value: Labelled) -> Label | None:
    """Return the label that makes the value a tax id. A VAT id needs none if it is valid, or under a party."""
    if any(label.has(Tag.ACCOUNT) for label in value.labels[:1]):
        return None
    is_vat_id = _VAT_ID.match(value.text)
    for label in value.labels:
        if label.has(Tag.TAX_ID) or (label.has(Tag.TAX) and (is_vat_id or label.has(Tag.NUMBER))):
            return label
    return (
        read_label(value.before)
        if is_vat_id and (value.text.startswith("CHE") or vat.is_valid(value.text) or side_of_block(value, max_gap=1))
        else None
    )


def _is_in_letterhead(value: Labelled) -> bool:
    """Return whether the value is in a block of text that starts at the top of the first page."""
    above = islice(cells_above(value.rows, value.row, value.cell, 1), MAX_BLOCK_ROWS)
    return min([value.row.index, *(row.index for row, _ in above)]) < 4


def _compact(text: str) -> str:
    return re.sub(r"\W", "", text)
