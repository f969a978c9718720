"""Checks the signs, the scale and the currency of the amounts. The sums would hold even if all of them were wrong."""

import re
from collections.abc import Iterator

from babel.numbers import get_currency_precision

from ingest.readers.pages.invoice.currency_marks import currency_named_in
from ingest.readers.pages.invoice.figures import Figure
from ingest.readers.pages.invoice.proof.calculations import Calculation
from ingest.readers.pages.invoice.proof.doubts import Doubt, quote
from ingest.readers.pages.invoice.vocabulary import Tag

_CREDIT_MARK = re.compile(r"(?i)cr\b")


def check_scale(calculation: Calculation, currency: str | None) -> Iterator[Doubt]:
    """Doubt amounts that may be a thousand times too large or too small."""
    if total := calculation.total_figure:
        places = max(2, get_currency_precision(currency or ""))
        is_in_thousands = total.other_reading is not None and not total.decimals
        if total.value != round(total.value, places) or (is_in_thousands and (places > 2 or not currency)):
            yield Doubt("total", f"It is unclear whether {total.text} has decimals or thousands")


def check_currencies(calculation: Calculation) -> Iterator[Doubt]:
    marks = {each.currency for each in _amounts(calculation) if each.currency}
    codes = {code for mark in marks if (code := currency_named_in(mark))}
    # A bare `$` goes with the code of any dollar or peso.
    if len(codes) > 1 or ("$" in marks and codes & {"EUR", "GBP", "CHF", "PLN", "CZK"}):
        yield Doubt("currency", f"The amounts are in several currencies: {', '.join(sorted(marks))}")


def check_signs(calculation: Calculation, is_credit_note: bool) -> Iterator[Doubt]:
    if is_credit_note:
        # It may print its amounts with either sign. But if it returns some goods and bills others, the signs count.
        if calculation.total > 0 and _takes_goods_back(calculation):
            yield Doubt("kind", "The credit note bills more than it takes back, so its total may be to pay")
        return
    if marked := next((each for each in _amounts(calculation) if _CREDIT_MARK.match(each.after)), None):
        yield Doubt("kind", f"{marked.text} is marked as a credit, but the document is no credit note")
    for index, line in enumerate(calculation.lines):
        if line.amount > 0 and line.pricing and line.pricing.quantity.value * line.pricing.price.value < 0:
            yield Doubt(
                f"lineItems.{index}.amount", f"In line {index + 1}, the amount lacks the minus of its quantity or price"
            )
    yield from _check_signs_of_totals(calculation)


def _check_signs_of_totals(calculation: Calculation) -> Iterator[Doubt]:
    total = next((each for each in calculation.totals.stated if each.figure is calculation.total_figure), None)
    if total and total.value * calculation.total < 0:
        yield Doubt("total", f"The total of {total.figure.text} does not have the sign of the lines")
    elif total and total.value > 0 and total.label.has(Tag.CREDIT_NOTE):
        yield Doubt("kind", f"{quote(total.label, total.figure)} is a credit, but the document is no credit note")
    elif (due := calculation.payments.amount_due) and calculation.total > 0 and due.value != due.stated.value:
        yield Doubt("amountDue", f"The payments leave {due.value:f}, but the document has {due.stated.figure.text}")


def _takes_goods_back(calculation: Calculation) -> bool:
    return any(line.pricing and line.pricing.quantity.value < 0 and line.amount < 0 for line in calculation.lines)


def _amounts(calculation: Calculation) -> list[Figure]:
    return [*(line.figure for line in calculation.lines), *filter(None, [calculation.total_figure])]
