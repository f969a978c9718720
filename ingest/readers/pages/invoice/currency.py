"""Finds a document's currency."""

import re
from collections.abc import Sequence

from babel.numbers import get_territory_currencies

from ingest.readers.extractors.currencies import CODE_OF_SYMBOL, CODES_OF_SHARED_SYMBOL
from ingest.readers.pages.invoice.fields import Fields, Found
from ingest.readers.pages.invoice.figures import CURRENCY_MARK, Figure
from ingest.readers.pages.invoice.labelled import find_values
from ingest.readers.pages.invoice.vocabulary import Tag
from ingest.readers.pages.layout import Row
from loops.expressions.amounts import currency_codes
from loops.expressions.locales import find_locale

_MARK = re.compile(f"(?P<value>{CURRENCY_MARK})")
_CODE = re.compile(r"\b(?P<value>[A-Z]{3})\b")
_CODE_OF_NAME = {"euro": "EUR", "euros": "EUR", "zl": "PLN", "kc": "CZK", "ft": "HUF", "rm": "MYR", "lei": "RON"}
_DOLLARS = ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN", "ARS", "CLP", "COP")


def code_of(mark: str) -> str | None:
    """Return the code of the one currency that a symbol or name stands for."""
    return mark if mark in currency_codes() else CODE_OF_SYMBOL.get(mark) or _CODE_OF_NAME.get(mark.lower())


def read_currency(rows: Sequence[Row], amounts: Sequence[Figure], fields: Fields, locale: str | None) -> None:
    """Set `currency` from the first of the amounts that names one, or else from a label or the rest of the page."""
    marked = next((each for each in amounts if each.currency), None)
    if marked and (code := code_of(marked.currency)):
        fields.settle("currency", [Found(code, marked.place)])
        return
    labelled = [
        each for each in find_values(rows, _CODE, set()) if any(label.has(Tag.CURRENCY) for label in each.labels)
    ]
    candidates = [Found(each.text, each.place) for each in labelled if each.text in currency_codes()]
    candidates += [
        Found(code, each.place, 1) for each in find_values(rows, _MARK, set()) if (code := code_of(each.text))
    ]
    if marked:
        # The symbol is one that several currencies share.
        possible = (
            _DOLLARS
            if "$" in marked.currency
            else CODES_OF_SHARED_SYMBOL.get(marked.currency.strip("."), currency_codes())
        )
        country = find_locale(locale).territory if locale else None
        candidates += [Found(code, marked.place, 2) for code in (get_territory_currencies(country) if country else ())]
        if not (candidates := [each for each in candidates if each.value in possible]):
            fields.leave_null(
                "currency", f"the page has only {marked.currency!r}. Set the locale of its country, such as en_US"
            )
            return
    fields.settle("currency", candidates, warn_if_missing=True)
