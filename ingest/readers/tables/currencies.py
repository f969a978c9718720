"""Finds the amounts in a column whose currency differs from that of the amounts above them."""

import re
from functools import lru_cache
from typing import Any

from loops.expressions.amounts import currency_codes

_WORD = re.compile(r"[^-+()0-9.,'\s]+")
# The currencies that each symbol or local name can mean.
_CODES_BY_SYMBOL = {
    "€": "EUR", "EURO": "EUR", "EUROS": "EUR", "£": "GBP EGP", "¥": "JPY CNY", "円": "JPY", "元": "CNY TWD",
    "₹": "INR", "₽": "RUB", "₩": "KRW", "₺": "TRY", "₪": "ILS", "₴": "UAH", "ZŁ": "PLN", "KČ": "CZK", "FT": "HUF",
    "KR": "SEK NOK DKK ISK", "FR": "CHF XAF XOF XPF", "SFR": "CHF", "US$": "USD", "C$": "CAD NIO", "CA$": "CAD",
    "A$": "AUD", "AU$": "AUD", "NZ$": "NZD", "HK$": "HKD", "S$": "SGD", "R$": "BRL", "MX$": "MXN",
}  # fmt: skip
_PESOS = ("MXN", "ARS", "CLP", "COP", "UYU", "DOP", "BRL")


def foreign_amounts(cells: list[Any]) -> dict[str, str]:
    """Map each amount in a conflicting currency to an earlier amount that it conflicts with.

    Symbols can be ambiguous, so `$1` and `2 CAD` do not conflict.
    """
    foreign: dict[str, str] = {}
    possible, example = currency_codes(), ""
    for cell in dict.fromkeys(cell for cell in cells if type(cell) is str):
        # A cell with only letters is not an amount.
        for word in _WORD.findall(cell) if not cell.isalpha() else ():
            if not (codes := _possible_codes(word)):
                continue
            if possible.isdisjoint(codes):
                foreign[cell] = example
            elif not possible <= codes:
                possible, example = possible & codes, cell
    return foreign


def currency_in(text: str) -> str:
    """Return the first currency symbol or code in the text, or ""."""
    return next((word for word in _WORD.findall(text) if _possible_codes(word)), "")


@lru_cache(maxsize=256)
def _possible_codes(word: str) -> frozenset[str]:
    if word == "$":
        return frozenset(code for code in currency_codes() if code.endswith("D") or code in _PESOS)
    return frozenset(_CODES_BY_SYMBOL.get(word.upper(), word.upper()).split()) & currency_codes()
