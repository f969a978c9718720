"""Finds an invoice's currency. What the paper prints counts for more than what the extractor made of it."""

import re

from babel.numbers import get_territory_currencies

from ingest.readers.extractors.stated import Page, Stated
from ingest.readers.reading import Notes
from loops.expressions.amounts import currency_codes
from loops.expressions.locales import find_locale

# The symbols that stand for one currency.
_CODE_OF_SYMBOL = {
    "€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₪": "ILS", "₺": "TRY", "₴": "UAH", "₽": "RUB", "₱": "PHP",
    "₫": "VND", "฿": "THB", "zł": "PLN", "Kč": "CZK", "US$": "USD", "C$": "CAD", "CA$": "CAD", "A$": "AUD",
    "AU$": "AUD", "NZ$": "NZD", "HK$": "HKD", "S$": "SGD", "MX$": "MXN", "NT$": "TWD", "R$": "BRL",
}  # fmt: skip
# Those that a few currencies share. Dozens share the `$`.
_CODES_OF_SHARED_SYMBOL = {"¥": ("JPY", "CNY"), "kr": ("DKK", "ISK", "NOK", "SEK")}
_DOLLARS = frozenset(code for symbol, code in _CODE_OF_SYMBOL.items() if "$" in symbol)
_SYMBOL = re.compile(r"[€£₹₩₪₺₴₽₱₫฿¥]|(?<![A-Za-z])(?:[A-Z]{0,2}\$|(?:zł|Kč|kr)(?![A-Za-z]))")
_CODE = re.compile(r"(?<![A-Za-z])[A-Z]{3}(?![A-Za-z])")


def printed_currency(stated: Stated) -> str | None:
    """Give the currency that the text itself names, by its code or by a symbol that only one currency has."""
    return _printed_code(stated) or _CODE_OF_SYMBOL.get(_symbol(stated))


def find_currency(amounts: list[Stated], pages: list[Page], locale: str | None, notes: Notes) -> str | None:
    """Give the invoice's currency, if the response states a code. The most telling of `amounts` comes first."""
    claimed = [code for stated in amounts if (code := _claimed_code(stated))]
    if not claimed:
        return None
    code = claimed[0]
    # A symbol on a lesser amount, such as one line's price, says nothing against the total's own bare `$`.
    marked = next((each for each in amounts if _printed_code(each) or _symbol(each)), Stated(""))
    if printed := printed_currency(marked):
        if printed != code:
            notes.warn(f"currency: the extractor gives {code}, but the text says {printed}, which counts.", "currency")
        return printed
    if doubt := _doubt(code, _symbol(marked), pages, locale):
        notes.warn(f"currency is null: the extractor gives {code}, but {doubt}.", "currency")
        return None
    if len(distinct := sorted(set(claimed))) > 1:
        notes.warn(f"currency is null: the extractor gives several ({', '.join(distinct[:10])}).", "currency")
        return None
    return code


def _symbol(stated: Stated) -> str:
    found = _SYMBOL.search(stated.text) or _SYMBOL.search(stated.symbol)
    return found[0] if found else ""


def _printed_code(stated: Stated) -> str | None:
    return next((code for code in _CODE.findall(stated.text) if code in currency_codes()), None)


def _claimed_code(stated: Stated) -> str | None:
    return stated.currency if stated.currency in currency_codes() else _printed_code(stated)


def _doubt(code: str, symbol: str, pages: list[Page], locale: str | None) -> str | None:
    """Say why a symbol that several currencies share does not bear out the extractor's code, if it does not."""
    if symbol in _CODES_OF_SHARED_SYMBOL:
        return None if code in _CODES_OF_SHARED_SYMBOL[symbol] else f"the text has {symbol!r}"
    if not (symbol and pages[0].guesses_dollars):
        return None
    named = {each for text in {page.text for page in pages} for each in _CODE.findall(text)}
    if code in named:
        return None
    if rivals := sorted(named & _DOLLARS):
        return f"the text has {symbol!r} and names {rivals[0]}"
    if not _is_local(code, locale):
        return f"the text has only {symbol!r}. If that is right, set the locale of its country, such as en_US"
    return None


def _is_local(code: str, locale: str | None) -> bool:
    """Tell whether it is the currency of the locale's country."""
    country = find_locale(locale).territory if locale else None
    return bool(country and code in get_territory_currencies(country))
