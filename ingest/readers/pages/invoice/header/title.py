"""Finds out from its title what kind of document this is."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ingest.readers.pages.invoice.header.labelled import Sections
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.pages.layout import Cell, Row

# Where a title has several, the first counts: `Pro forma invoice` is no invoice.
KINDS = (Tag.CREDIT_NOTE, Tag.NOT_AN_INVOICE, Tag.INVOICE, Tag.RECEIPT)
# What else a title may say, as in `Supplier credit note for invoice no. 17`.
_TITLE_TAGS = frozenset(
    [*KINDS, Tag.NUMBER, Tag.DOCUMENT, Tag.TAX, Tag.DATE, Tag.PRECEDING, Tag.SELLER, Tag.PRICE, Tag.FILLER]
)
# A title may go on with a number or a remark. One that starts with a number is like `2nd reminder`.
_END_OF_NAME = re.compile(r" [^\s0-9]*[0-9]| [-\N{EN DASH}] |\(")
# Among titles that are alike otherwise. An invoice often refers to a quote, but seldom to a credit note.
_PREFERENCE = (Tag.NOT_AN_INVOICE, Tag.RECEIPT, Tag.INVOICE, Tag.CREDIT_NOTE)


class Title(NamedTuple):
    kind: Tag
    cell: Cell
    label: Label
    # Whether it is rather a field's label, like `Invoice no.`
    is_field_label: bool


def find_titles(sections: Sections) -> list[Title]:
    """Return the texts above the items that name a kind of document. The most prominent is first: the title."""
    return sorted(_possible_titles(sections), key=_prominence, reverse=True)


def _prominence(title: Title) -> tuple[int, ...]:
    # `Refund policy` and `Invoice date` are the title only if there is no better one.
    is_doubtful = title.label.has(Tag.DATE) or (title.kind is Tag.CREDIT_NOTE and title.label.unknown_words > 0)
    return round(title.cell.box.height), not title.is_field_label, not is_doubtful, _PREFERENCE.index(title.kind)


def _possible_titles(sections: Sections) -> Iterator[Title]:
    for row, cell in sections.cells():
        if row.index >= sections.first_item:
            return
        name = _END_OF_NAME.split(cell.text)[0]
        label = read_label(name)
        if label.has(*KINDS) and label.unknown_words < 2 and all(term & _TITLE_TAGS for term in label.terms):
            # A remark without a number is part of the title, as in `Invoice (pro forma)`.
            whole = label if re.search("[0-9]", cell.text) else read_label(cell.text)
            yield Title(next(each for each in KINDS if whole.has(each)), cell, whole, _is_field_label(row, cell, label))


def _is_field_label(row: Row, cell: Cell, label: Label) -> bool:
    is_among_headings = len(row.cells) > 3
    return (
        label.has(Tag.NUMBER, Tag.DATE)
        or ":" in cell.text
        or is_among_headings
        or bool(re.search(".[0-9]", cell.text[1:]))
    )
