"""Finds out from its title what kind of document this is."""

import re
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from ingest.readers.pages.invoice.header.labelled import Sections
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.pages.layout import Cell

# Where a title has several, the first counts: `Pro forma invoice` is no invoice.
KINDS = (Tag.CREDIT_NOTE, Tag.NOT_AN_INVOICE, Tag.INVOICE, Tag.RECEIPT)
_TITLE_TAGS = (*KINDS, Tag.NUMBER, Tag.DOCUMENT, Tag.TAX, Tag.DATE)
# A title may go on with a number or a remark.
_END_OF_NAME = re.compile(r"(?<!\S)[^\s0-9]*[0-9]| [-\N{EN DASH}] |\(")


class Title(NamedTuple):
    kind: Tag
    cell: Cell
    label: Label
    # Whether it is rather a field's label, like `Invoice no.`
    is_label: bool


def find_title(sections: Sections) -> Title | None:
    """Return the largest text above the items that names a kind of document."""
    titles = list(_possible_titles(sections))
    # Some programs keep the title `Invoice` above `Credit note no. 17`.
    credit_notes = [each for each in titles if each.kind is Tag.CREDIT_NOTE]
    return max(credit_notes or titles, key=_prominence, default=None)


def _prominence(title: Title) -> tuple[int, bool, bool]:
    return round(title.cell.box.height), not title.is_label, title.kind is Tag.INVOICE


def _possible_titles(sections: Sections) -> Iterator[Title]:
    usual_height = median(row.box.height for row in sections.rows) if sections.rows else 0
    for row, cell in sections.cells():
        if row.index >= sections.first_item:
            return
        name = _END_OF_NAME.split(cell.text)[0]
        label = read_label(name)
        kind = next((each for each in KINDS if label.has(each)), None)
        if not kind or label.unknown_words > 1 or not label._replace(unknown_words=0).has_only(*_TITLE_TAGS):
            continue
        is_label = label.has(Tag.NUMBER, Tag.DATE) or name.rstrip().endswith(":") or name != cell.text
        # An invoice often refers to a quote or a delivery note, but not in large letters.
        is_small_label = is_label and cell.box.height < 1.3 * usual_height
        if kind is Tag.NOT_AN_INVOICE and (label.unknown_words or is_small_label):
            continue
        # So may a label such as `Offset credit note no.`
        if not (kind is Tag.CREDIT_NOTE and label.unknown_words and is_small_label):
            yield Title(kind, cell, label, is_label)
