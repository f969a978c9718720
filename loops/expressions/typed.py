"""Parses what a person has typed into a table cell. An ambiguous number is refused, never guessed."""

import re
from collections import Counter
from decimal import Decimal
from typing import Any, Literal

from common.values.arithmetic import Number
from loops.expressions.amounts import decimal_mark_of_locale, group_marks_of_locale, read_amount
from loops.expressions.locales import Ambiguous, Unreadable, country_mistaken_for_locale

# The type of a cell. It is empty if unknown.
Kind = Literal["number", "text", "boolean", ""]

_KINDS: dict[type, Kind] = {int: "number", Decimal: "number", str: "text", bool: "boolean"}
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


def usual_kind(types: Counter[type]) -> Kind:
    """Return the most common kind in a column, given how often each Python type occurs in it."""
    kinds: Counter[Kind] = Counter()
    for each in types.keys() & _KINDS:
        kinds[_KINDS[each]] += types[each]
    return max(sorted(kinds), key=kinds.__getitem__, default="")


def kind_for(value: Any, usual: Kind = "") -> Kind:
    """Return a cell's kind: that of its value or, if it is empty, the usual kind of its column.

    Text in a column of numbers has no kind, since it may be meant as either.
    """
    own = _KINDS.get(type(value), usual)
    return "" if (own, usual) == ("text", "number") else own


def read_cell(text: str, kind: Kind, locale: str | None) -> Any:
    """Parse typed text as a value of this kind, or raise Unreadable."""
    if "\0" in text:
        raise Unreadable("Text cannot contain the character NUL")
    if kind == "text":
        return text
    if not (word := text.strip()):
        return None
    if kind == "number":
        return _read_number(word, locale)
    if kind == "boolean":
        if word.lower() not in _BOOLEANS:
            raise Unreadable("Type true or false")
        return _BOOLEANS[word.lower()]
    if word.lower() in ("true", "false") or may_be_number(word):
        raise Unreadable("This can be meant as text or not. Choose its type in the bar below")
    return text


def spell_number(number: Decimal, locale: str | None) -> str:
    """Write a number so that `read_cell` reads it back: with a point, unless the locale makes that ambiguous."""
    try:
        _read_number(f"{number:f}", locale)
    except Ambiguous:
        return f"{number:f}".replace(".", ",")
    return f"{number:f}"


def may_be_number(word: str) -> bool:
    try:
        read_amount(word, ".")
    except Unreadable:
        return False
    return True


def _read_number(word: str, locale: str | None) -> Number:
    """Parse a typed number.

    The table shows decimal points in every locale, so `1.234` is ambiguous in a locale with a decimal comma.
    """
    mark, uses_comma = None, False
    if locale and not country_mistaken_for_locale(locale):
        mark = decimal_mark_of_locale(locale)
        uses_comma = mark == "," or "," in group_marks_of_locale(locale)
    with_point, with_comma = read_amount(word, "."), read_amount(word, ",")
    if with_point != with_comma and (not uses_comma if "," in word else mark == ","):
        decimal, whole = sorted((with_point, with_comma), key=abs)
        spelled = str(decimal).replace(".", mark or ".")
        raise Ambiguous(
            f"{word} can be read in two ways. Type {whole} for the whole number, or {spelled} for the decimal"
        )
    number = with_comma if mark == "," else with_point
    return int(number) if re.fullmatch("-?[0-9]+", str(number)) else number
