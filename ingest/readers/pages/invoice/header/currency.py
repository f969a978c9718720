"""Finds a document's currency."""

import re
from collections.abc import Iterator, Sequence

from babel.numbers import get_territory_currencies

from ingest.readers.extractors.currencies import CODES_OF_SHARED_SYMBOL
from ingest.readers.pages.invoice.currency_marks import CURRENCY_MARK, currency_named_in
from ingest.readers.pages.invoice.figures import Figure
from ingest.readers.pages.invoice.header.fields import Fields, Found
from ingest.readers.pages.invoice.header.labelled import Sections
from ingest.readers.pages.invoice.vocabulary import Tag, read_label
from loops.expressions.amounts import currency_codes
from loops.expressions.locales import find_locale

_MARK = re.compile(f"(?P<value>{CURRENCY_MARK})")
_CODE = re.compile(r"\b(?P<value>[A-Z]{3})\b")
_DOLLARS = ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN", "ARS", "CLP", "COP")


def read_currency(
    sections: Sections, amounts: Sequence[tuple[Figure, str]], fields: Fields, locale: str | None
) -> None:
    """Set `currency` from what stands beside the amounts, or else from a label. Remarks may name other currencies.

    `amounts` has each figure with its label, and the total first.
    """
    for figure, label in amounts:
        if code := currency_named_in(f"{figure.currency} {figure.after[:4]} {label}"):
            fields.settle("currency", [Found(code, figure.place)])
            return
    candidates = list(_named_elsewhere(sections, amounts[0][0].text if amounts else ""))
    if marked := next((figure for figure, _ in amounts if figure.currency), None):
        # The amounts have a symbol that several currencies share. The locale's country may have one of them.
        symbol, country = marked.currency.strip("."), find_locale(locale).territory if locale else None
        candidates += [Found(code, marked.place, 2) for code in (get_territory_currencies(country) if country else ())]
        possible = _DOLLARS if "$" in symbol else CODES_OF_SHARED_SYMBOL.get(symbol, currency_codes())
        if not (candidates := [each for each in candidates if each.value in possible]):
            fields.leave_null("currency", f"the page has only {symbol!r}. Set the locale of its country, such as en_US")
            return
    fields.settle("currency", candidates, warn_if_missing=True)


def _named_elsewhere(sections: Sections, total: str) -> Iterator[Found]:
    """Yield the currency after a label, and then those in a heading, beside a price, or beside the total anywhere."""
    for each in sections.find(_CODE):
        if each.text in currency_codes() and any(label.has(Tag.CURRENCY) for label in each.labels):
            yield Found(each.text, each.place)
    total = re.sub(r"^\D+|\D+$", "", total)
    for each in sections.find(_MARK, with_items=True):
        label = read_label(each.cell.text)
        is_beside_total = total and (each.before.rstrip().endswith(total) or each.after.lstrip().startswith(total))
        is_of_amounts = (
            is_beside_total
            or read_label(each.before[-20:]).has(Tag.CURRENCY)
            or not (label.unknown_words or label.has(Tag.ASIDE, Tag.ACCOUNT))
        )
        if is_of_amounts and (code := currency_named_in(each.text)):
            yield Found(code, each.place, 1)
