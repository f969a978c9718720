"""Checks what no sum can show: that the document is a whole invoice, and the scale and the sign of its amounts."""

import re
from collections.abc import Iterator, Sequence

from babel.numbers import get_currency_precision

from common.values.codec import shorten
from ingest.readers.pages.invoice.header.title import Title
from ingest.readers.pages.invoice.proof.calculations import Calculation
from ingest.readers.pages.invoice.proof.doubts import Doubt
from ingest.readers.pages.invoice.vocabulary import Tag, read_label
from ingest.readers.pages.layout import Row

_PAGE_COUNT = re.compile(r"([^\W\d]{3,8})[.:]? ?[0-9]{1,3} ?(?:/|of|von|de|sur|van|di|z|ze) ?([0-9]{1,3})$")


def check_title(title: Title | None, calculation: Calculation) -> Iterator[Doubt]:
    """Doubt a document that is not to be paid, or whose title does not say who owes the total to whom."""
    if title is None:
        return
    quoted = repr(shorten(title.cell.text))
    if title.kind is Tag.NOT_AN_INVOICE:
        yield Doubt("kind", f"The title {quoted} says that this is not an invoice")
    elif read_label(title.cell.text).has(Tag.SELF_BILLED):
        yield Doubt("kind", f"The title {quoted} says that the buyer issued this, so it may be no credit note")
    elif title.label.has(Tag.CORRECTION) and calculation.total > 0:
        yield Doubt("kind", f"The title {quoted} does not say whether the total is credited or charged")


def check_page_count(rows: Sequence[Row], pages: int) -> Iterator[Doubt]:
    for found in (_PAGE_COUNT.search(cell.text[-40:]) for row in rows for cell in row.cells):
        if found and read_label(found[1]).has(Tag.PAGE) and int(found[2]) > pages:
            yield Doubt(None, f"The document says {found[0]!r}, but the file has only {pages} of them")
            return


def check_total_as_printed(calculation: Calculation, currency: str | None, is_credit_note: bool) -> Iterator[Doubt]:
    if not (total := calculation.total_figure):
        return
    # The sums hold just as well if every amount is a thousand times too large or too small.
    places = max(2, get_currency_precision(currency or ""))
    is_in_thousands = total.other_reading is not None and not total.decimals
    if total.value != round(total.value, places) or (is_in_thousands and (places > 2 or not currency)):
        yield Doubt("total", f"It is unclear whether {total.text} has decimals or thousands")
    if total.value * calculation.total < 0 and not is_credit_note:
        yield Doubt("total", f"The total of {total.text} does not have the sign of the lines")
