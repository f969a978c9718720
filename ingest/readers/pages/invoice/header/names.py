"""Finds the names of the seller and the buyer."""

import re
from collections.abc import Iterator
from itertools import islice

from ingest.readers.pages.invoice.header.fields import Fields, Found
from ingest.readers.pages.invoice.header.labelled import Labelled, Sections
from ingest.readers.pages.invoice.header.sides import (
    ADDRESS_SEPARATOR,
    BUYER,
    MAX_BLOCK_ROWS,
    SELLER,
    SENDER_LINE,
    side_of_block,
    side_of_heading,
)
from ingest.readers.pages.invoice.vocabulary import Tag, read_label
from ingest.readers.pages.layout import Cell, Row, cells_below

_PART = re.compile(
    rf"(?:^|{ADDRESS_SEPARATOR}|:) *(?P<value>[^\s|•·●:][^|•·●:]{{0,80}}?)(?= *(?:{ADDRESS_SEPARATOR}|$))"
)


_CONTACT = re.compile(r"(?i)@|www\.|http|\b(?:tel|tél|phone|fon|fax)")


def read_names(sections: Sections, fields: Fields) -> None:
    """Set both names. The tax ids must have been set."""
    labelled: dict[str, list[Found]] = {SELLER: [], BUYER: []}
    for row, cell in sections.cells():
        side = side_of_heading(cell)
        if side and not labelled[side] and (name := _name_after(sections, row, cell)):
            labelled[side].append(Found(name.text, name))
    fields.settle("buyer.name", labelled[BUYER])
    fields.settle("seller.name", labelled[SELLER] or _unlabelled_sellers(sections, fields), warn_if_missing=True)


def _name_after(sections: Sections, row: Row, heading: Cell) -> Cell | None:
    """Return the name that follows a party's heading: after its colon, close beside it, or below it."""
    beside = [each for each in _following(row, heading) if each.box.left - heading.box.right < 4 * heading.box.height]
    candidates = [_after_colon(heading), *beside]
    for index, (lower_row, cell) in enumerate(islice(cells_below(sections.rows, row, heading, 2), 4)):
        # A form has `Name:` before it, and may start with the party's number.
        if read_label(cell.text.partition(":")[0]).has_only(Tag.NAME):
            candidates += [_after_colon(cell), *_following(lower_row, cell)]
        elif any(each.text.startswith(":") for each in _following(lower_row, cell)):
            continue
        elif not index or read_label(" ".join(cell.text.split()[-2:])).has(Tag.LEGAL_FORM):
            candidates.append(cell)
    return next(filter(_may_be_name, candidates), None)


def _following(row: Row, cell: Cell) -> list[Cell]:
    index = row.cells.index(cell)
    return list(row.cells[index + 1 : index + 2])


def _after_colon(cell: Cell) -> Cell:
    return cell.part(len(cell.text.partition(":")[0]) + 1, len(cell.text))


def _may_be_name(cell: Cell) -> bool:
    label = read_label(cell.text)
    is_label = ":" in cell.text or not (label.unknown_words or label.has(Tag.LEGAL_FORM))
    is_other_text = len(cell.words) > 8 or re.search(r"^[\W\d]|[0-9]{3}|@", cell.text)
    return not is_label and not is_other_text


def _unlabelled_sellers(sections: Sections, fields: Fields) -> Iterator[Found]:
    """Yield the companies that stand where only the seller does, from the surest place on."""
    buyer, tax_id = fields.value("buyer.name"), fields.found.get("seller.taxId")
    companies = [each for each in sections.find(_PART) if _is_company(each.text) and each.text != buyer]
    companies = [each for each in companies[:200] if side_of_block(each) != BUYER and not _is_carrier(each)]
    for each in sections.find(SENDER_LINE):
        is_name = (
            each.row.index < sections.first_item and _may_be_name(each.place) and not re.search("[0-9]", each.text)
        )
        if (is_name or _is_company(each.text)) and each.text != buyer and side_of_block(each) != BUYER:
            yield Found(each.text, each.place, 0 if _is_company(each.text) else 2)
    for each in companies:
        if not each.start and each.row.index > sections.last_item and not _is_bank(each.text):
            yield Found(each.text, each.place, 1)
        elif tax_id and any(tax_id.place.words[0] in cell.words for cell in _block_below(each)):
            yield Found(each.text, each.place, 2)
    # The first company may be the buyer, under a letterhead that is a picture. But a buyer's address has no contacts.
    for each in companies[:1]:
        if (buyer and _is_company(buyer)) or any(_CONTACT.search(cell.text) for cell in _block_below(each)):
            yield Found(each.text, each.place, 3)


def _block_below(company: Labelled) -> Iterator[Cell]:
    return (cell for _, cell in islice(cells_below(company.rows, company.row, company.cell, 1.2), MAX_BLOCK_ROWS))


def _is_company(text: str) -> bool:
    words = text.split()
    if not 1 < len(words) <= 8 or not text[0].isupper() or re.search("[0-9]{3}|©", text):
        return False
    ending = read_label(" ".join(words[-3:])).terms
    return bool(ending) and Tag.LEGAL_FORM in ending[-1] and not read_label(words[0]).has(Tag.ACCOUNT)


def _is_carrier(company: Labelled) -> bool:
    return any(label.has(Tag.DELIVERY) for label in company.labels)


def _is_bank(name: str) -> bool:
    return bool(re.search("(?i)ban[kcq]|kasse", name))
