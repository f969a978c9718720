"""Finds the names of the seller and the buyer."""

import re
from collections.abc import Iterator
from itertools import islice

from ingest.readers.pages.invoice.header.fields import Fields, Found
from ingest.readers.pages.invoice.header.labelled import Labelled, Sections
from ingest.readers.pages.invoice.header.sides import BUYER, MAX_BLOCK_ROWS, SELLER, side_of_block, side_of_heading
from ingest.readers.pages.invoice.vocabulary import Tag, read_label
from ingest.readers.pages.layout import Cell, Row, cells_below

# What divides the parts of an address that is written in one line. A comma before `Inc.` does not.
_SEPARATOR = r"[|•·●]|, (?![A-Z]\w{1,3}\.?$)| [-\N{EN DASH}] "
_PART = re.compile(rf"(?:^|{_SEPARATOR}|:) *(?P<value>[^\s|•·●:][^|•·●:]{{0,80}}?)(?= *(?:{_SEPARATOR}|$))")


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
        if read_label(cell.text.partition(":")[0]).has_only(Tag.DESCRIPTION):
            candidates += [_after_colon(cell), *_following(lower_row, cell)]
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
    is_label = ":" in cell.text or (label.is_understood and not label.has(Tag.LEGAL_FORM))
    return bool(re.match(r"[^\W\d]", cell.text)) and not is_label and not re.search("[0-9]{3}|@", cell.text)


def _unlabelled_sellers(sections: Sections, fields: Fields) -> Iterator[Found]:
    """Yield the companies that stand where only the seller does, from the surest place on."""
    buyer, tax_id = fields.value("buyer.name"), fields.found.get("seller.taxId")
    companies = [each for each in sections.find(_PART) if _is_company(each.text) and each.text != buyer]
    companies = [each for each in companies[:200] if side_of_block(each) != BUYER]
    for each in companies:
        if not each.start and len(re.findall(_SEPARATOR, each.cell.text)) > 1:
            yield Found(each.text, each.place, 0)  # The sender's line above the address, or a footer.
        elif not each.start and each.row.index > sections.last_item and not _is_bank(each.text):
            yield Found(each.text, each.place, 1)
        elif tax_id and _stands_above(each, tax_id.place):
            yield Found(each.text, each.place, 2)
    # The first company may be the buyer, under a letterhead that is a picture. It is not if the buyer is labelled.
    if companies and (buyer or companies[0].row.index < 2):
        yield Found(companies[0].text, companies[0].place, 3)


def _stands_above(company: Labelled, place: Cell) -> bool:
    block = islice(cells_below(company.rows, company.row, company.cell, 1), MAX_BLOCK_ROWS)
    return any(place.words[0] in cell.words for _, cell in block)


def _is_company(text: str) -> bool:
    words = text.split()
    if not 1 < len(words) <= 8 or not text[0].isupper() or re.search("[0-9]{3}|©", text):
        return False
    ending = read_label(" ".join(words[-3:])).terms
    return bool(ending) and Tag.LEGAL_FORM in ending[-1] and not read_label(words[0]).has(Tag.ACCOUNT)


def _is_bank(name: str) -> bool:
    return bool(re.search("(?i)ban[kcq]|kasse", name))
