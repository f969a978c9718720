"""Determines an invoice's currency. The printed text takes precedence over the extractor's interpretation."""

import re

from babel.numbers import get_territory_currencies

from ingest.readers.extractors.candidates import Candidate, Page
from ingest.readers.reading import Notes
from loops.expressions.amounts import currency_codes
from loops.expressions.locales import find_locale

# Symbols that belong to exactly one currency.
CODE_OF_SYMBOL = {
    "€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₪": "ILS", "₺": "TRY", "₴": "UAH", "₽": "RUB", "₱": "PHP",
    "₫": "VND", "฿": "THB", "zł": "PLN", "Kč": "CZK", "US$": "USD", "C$": "CAD", "CA$": "CAD", "A$": "AUD",
    "AU$": "AUD", "NZ$": "NZD", "HK$": "HKD", "S$": "SGD", "MX$": "MXN", "NT$": "TWD", "R$": "BRL",
}  # fmt: skip
# Symbols that a few currencies share. `$` is not listed, because dozens share it.
CODES_OF_SHARED_SYMBOL = {"¥": ("JPY", "CNY"), "kr": ("DKK", "ISK", "NOK", "SEK")}
_DOLLARS = frozenset(code for symbol, code in CODE_OF_SYMBOL.items() if "$" in symbol)
_SYMBOL = re.compile(r"[€£₹₩₪₺₴₽₱₫฿¥]|(?<![A-Za-z])(?:[A-Z]{0,2}\$|(?:zł|Kč|kr)(?![A-Za-z]))")
_CODE = re.compile(r"(?<![A-Za-z])[A-Z]{3}(?![A-Za-z])")


def printed_currency(candidate: Candidate) -> str | None:
    """Return the currency that the printed text names, by its code or by a symbol that only one currency has."""
    return _printed_code(candidate) or CODE_OF_SYMBOL.get(_symbol(candidate))


def find_currency(amounts: list[Candidate], pages: list[Page], locale: str | None, notes: Notes) -> str | None:
    """Return the invoice's currency, or None if the response states no code or the text casts doubt on it.

    `amounts` must be ordered with the most reliable first.
    """
    claimed = [code for candidate in amounts if (code := _claimed_code(candidate))]
    if not claimed:
        return None
    code = claimed[0]
    # Only the first amount with a code or symbol counts: one on a line's price does not override a bare `$` on the
    # total.
    marked = next((each for each in amounts if _printed_code(each) or _symbol(each)), Candidate(""))
    if printed := printed_currency(marked):
        if printed != code:
            notes.warn(f"currency: the extractor gives {code}, but the text says {printed}, which is used.", "currency")
        return printed
    if reason := _reason_to_doubt(code, _symbol(marked), pages, locale):
        notes.warn(f"currency is null: the extractor gives {code}, but {reason}.", "currency")
        return None
    if len(distinct := sorted(set(claimed))) > 1:
        notes.warn(f"currency is null: the extractor gives several ({', '.join(distinct[:10])}).", "currency")
        return None
    return code


def _symbol(candidate: Candidate) -> str:
    found = _SYMBOL.search(candidate.text) or _SYMBOL.search(candidate.symbol)
    return found[0] if found else ""


def _printed_code(candidate: Candidate) -> str | None:
    return next((code for code in _CODE.findall(candidate.text) if code in currency_codes()), None)


def _claimed_code(candidate: Candidate) -> str | None:
    return candidate.currency if candidate.currency in currency_codes() else _printed_code(candidate)


def _reason_to_doubt(code: str, symbol: str, pages: list[Page], locale: str | None) -> str | None:
    """Explain why an ambiguous symbol does not confirm the extractor's code. Return None if nothing is in doubt."""
    if symbol in CODES_OF_SHARED_SYMBOL:
        return None if code in CODES_OF_SHARED_SYMBOL[symbol] else f"the text has {symbol!r}"
    if not (symbol and pages[0].assumes_us_dollars):
        return None
    named = {each for text in {page.text for page in pages} for each in _CODE.findall(text)}
    if code in named:
        return None
    if other_dollars := sorted(named & _DOLLARS):
        return f"the text has {symbol!r} and names {other_dollars[0]}"
    if not _is_currency_of_locale(code, locale):
        return f"the text has only {symbol!r}. If that is right, set the locale of its country, such as en_US"
    return None


def _is_currency_of_locale(code: str, locale: str | None) -> bool:
    """Return whether the code is a currency of the locale's country."""
    country = find_locale(locale).territory if locale else None
    return bool(country and code in get_territory_currencies(country))
