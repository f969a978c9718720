"""Checks what no sum can show: that the document is a whole invoice, and who owes the total to whom."""

import re
from collections.abc import Iterator, Sequence

from common.values.codec import shorten
from ingest.readers.pages.invoice.header.title import Title
from ingest.readers.pages.invoice.proof.calculations import Calculation
from ingest.readers.pages.invoice.proof.doubts import Doubt
from ingest.readers.pages.invoice.roles import Role
from ingest.readers.pages.invoice.vocabulary import Tag, read_label
from ingest.readers.pages.layout import Row

# The last number of `Page 1 of 2`, or of `Continued on page 2`.
_PAGE_NUMBER = re.compile(
    r"([^\W\d]{3,8})[.:]? ?(?:[0-9]{1,3} ?(?:/|of|von|de|sur|van|di|z|ze) ?)?([0-9]{1,3})(?![0-9.,/-])"
)
_AMOUNT = re.compile(r"[0-9][.,][0-9]{2}\b")


def check_title(titles: Sequence[Title], calculation: Calculation) -> Iterator[Doubt]:
    """Doubt a document that is not to be paid, or whose titles leave it open whether it charges or credits."""
    if not titles:
        return
    title, quoted = titles[0], repr(shorten(titles[0].cell.text))
    credit_notes = [each for each in titles if each.kind is Tag.CREDIT_NOTE and each.label.is_understood]
    is_unclear = title.label.has(Tag.CORRECTION) or (title.kind is Tag.CREDIT_NOTE and title.label.unknown_words > 0)
    if title.kind is Tag.NOT_AN_INVOICE:
        yield Doubt("kind", f"The title {quoted} says that this is not an invoice")
    elif read_label(title.cell.text).has(Tag.SELF_BILLED):
        yield Doubt("kind", f"The title {quoted} says that the buyer issued this, so it may be no credit note")
    elif is_unclear and calculation.total > 0:
        yield Doubt("kind", f"The title {quoted} does not say whether the total is credited or charged")
    elif title.kind is not Tag.CREDIT_NOTE and credit_notes and calculation.total > 0:
        yield Doubt("kind", f"The title is {quoted}, but {shorten(credit_notes[0].cell.text)!r} suggests a credit note")


def check_page_count(rows: Sequence[Row], pages: int) -> Iterator[Doubt]:
    for cell in (cell for row in rows for cell in row.cells if not cell.is_prose):
        for found in _PAGE_NUMBER.finditer(cell.text):
            # A page of the company register, or of the terms of sale, is named without a count.
            is_of_this_document = re.search("[0-9]\\D+[0-9]", found[0]) or read_label(cell.text).has(Tag.CARRIED)
            if read_label(found[1]).has(Tag.PAGE) and is_of_this_document and int(found[2]) > pages:
                yield Doubt(None, f"The document says {found[0]!r}, but the file has only {pages} of them")
                return


def check_remarks(rows: Sequence[Row], calculation: Calculation) -> Iterator[Doubt]:
    """Doubt an invoice that deducts a payment only in a sentence, which would then be paid twice."""
    if calculation.totals.with_role(Role.PAID):
        return
    for cell in (cell for row in rows for cell in row.cells if len(cell.words) > 5 and _AMOUNT.search(cell.text)):
        label = read_label(cell.text)
        if label.starts_with(Tag.AFTER) and label.has(Tag.PAID) and not label.has(Tag.ASIDE, Tag.DISCOUNT):
            yield Doubt("prepaid", f"A sentence seems to deduct a payment: {shorten(cell.text)!r}")
