"""Finds the amounts of a column that are in another currency than those above them."""

import re
from functools import lru_cache
from typing import Any

from loops.expressions.amounts import currency_codes

_WORD = re.compile(r"[^-+()0-9.,'\s]+")
# The currencies that a sign or a local name can stand for.
_MEANINGS = {
    "€": "EUR", "EURO": "EUR", "EUROS": "EUR", "£": "GBP EGP", "¥": "JPY CNY", "円": "JPY", "元": "CNY TWD",
    "₹": "INR", "₽": "RUB", "₩": "KRW", "₺": "TRY", "₪": "ILS", "₴": "UAH", "ZŁ": "PLN", "KČ": "CZK", "FT": "HUF",
    "KR": "SEK NOK DKK ISK", "FR": "CHF XAF XOF XPF", "SFR": "CHF", "US$": "USD", "C$": "CAD NIO", "CA$": "CAD",
    "A$": "AUD", "AU$": "AUD", "NZ$": "NZD", "HK$": "HKD", "S$": "SGD", "R$": "BRL", "MX$": "MXN",
}  # fmt: skip
_PESOS = ("MXN", "ARS", "CLP", "COP", "UYU", "DOP", "BRL")


def foreign_amounts(cells: list[Any]) -> dict[str, str]:
    """Map each such amount to an earlier one that it contradicts. `$1` and `2 CAD` may be in one currency."""
    foreign: dict[str, str] = {}
    possible, example = currency_codes(), ""
    for cell in dict.fromkeys(cell for cell in cells if type(cell) is str):
        # A word without a figure is no amount.
        for word in _WORD.findall(cell) if not cell.isalpha() else ():
            if not (meanings := _meanings(word)):
                continue
            if possible.isdisjoint(meanings):
                foreign[cell] = example
            elif not possible <= meanings:
                possible, example = possible & meanings, cell
    return foreign


@lru_cache(maxsize=256)
def _meanings(word: str) -> frozenset[str]:
    if word == "$":
        return frozenset(code for code in currency_codes() if code.endswith("D") or code in _PESOS)
    return frozenset(_MEANINGS.get(word.upper(), word.upper()).split()) & currency_codes()
