"""Finds a document's currency."""

import re
from collections.abc import Iterable

from babel.numbers import get_territory_currencies

from ingest.readers.extractors.currencies import CODES_OF_SHARED_SYMBOL
from ingest.readers.pages.invoice.figures import CURRENCY_MARK, Figure, currency_named_in
from ingest.readers.pages.invoice.header.fields import Fields, Found
from ingest.readers.pages.invoice.header.labelled import Sections
from ingest.readers.pages.invoice.vocabulary import Tag
from loops.expressions.amounts import currency_codes
from loops.expressions.locales import find_locale

_MARK = re.compile(f"(?P<value>{CURRENCY_MARK})")
_CODE = re.compile(r"\b(?P<value>[A-Z]{3})\b")
_DOLLARS = ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN", "ARS", "CLP", "COP")


def read_currency(sections: Sections, amounts: Iterable[Figure], fields: Fields, locale: str | None) -> None:
    """Set `currency` from the first of the amounts that names one, or else from a label or the rest of the page."""
    marked = next((each for each in amounts if each.currency), None)
    if marked and (code := currency_named_in(marked.currency)):
        fields.settle("currency", [Found(code, marked.place)])
        return
    codes = (each for each in sections.find(_CODE) if each.text in currency_codes())
    candidates = [
        Found(each.text, each.place) for each in codes if any(label.has(Tag.CURRENCY) for label in each.labels)
    ]
    marks = sections.find(_MARK, with_items=True)
    candidates += [Found(code, each.place, 1) for each in marks if (code := currency_named_in(each.text))]
    if marked:
        # The amounts have a symbol that several currencies share. The locale's country may have one of them.
        symbol, country = marked.currency.strip("."), find_locale(locale).territory if locale else None
        candidates += [Found(code, marked.place, 2) for code in (get_territory_currencies(country) if country else ())]
        possible = _DOLLARS if "$" in symbol else CODES_OF_SHARED_SYMBOL.get(symbol, currency_codes())
        if not (candidates := [each for each in candidates if each.value in possible]):
            fields.leave_null("currency", f"the page has only {symbol!r}. Set the locale of its country, such as en_US")
            return
    fields.settle("currency", candidates, warn_if_missing=True)
