"""Turns the words that a person has picked on a page into the text for a field."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from django.utils.formats import date_format

from common.values.codec import shorten
from ingest.readers.extractors.candidates import Candidate
from ingest.readers.extractors.currencies import printed_currency
from ingest.readers.pages.words import Word
from loops.expressions.amounts import evident_decimal_marks, is_ambiguous, read_amount, read_local_amount
from loops.expressions.dates import possible_date_orders, read_date, readings
from loops.expressions.locales import Unreadable
from loops.expressions.typed import Kind, may_be_number, spell_number

_LABEL = re.compile(r"^[^0-9]*[^\W\d]\.?: ?")
# A percent sign, a price's base, a tax class or a unit. Other letters stay, because "12 M" and "12 CR" are not 12.
_AFTER_NUMBER = re.compile(
    r" ?(?:%|/ ?[^\W\d]+\.?|(?<=[0-9 ])(?:[AB*x\N{MULTIPLICATION SIGN}]|(?i:stk?|pcs?|ks|szt|uds?|pz|kg|std|h)\.?))$"
)
_WITH_CENTS = re.compile(r"[^0-9]*[0-9.,']+[.,][0-9]{2}[^0-9.]*")


class Choice(NamedTuple):
    """One thing that the words can mean."""

    # What goes into the field, as if it were typed.
    text: str
    kind: Kind
    # What the choice is called, if there are several.
    label: str = ""


def join_words(words: Iterable[Word]) -> str:
    """Join words line by line, each line from left to right."""
    lines: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.box.center_y):
        if not lines or word.box.center_y > lines[-1][0].box.bottom:
            lines.append([])
        lines[-1].append(word)
    return " ".join(word.text for line in lines for word in sorted(line, key=lambda word: word.box.left))


def choices_for(text: str, field_type: str, locale: str | None, page: Sequence[Word]) -> list[Choice]:
    """List what the text can mean in a field of this type. Raises Unreadable if it does not fit the field.

    Text that is ambiguous by itself has one meaning only if there is a locale, and the page does not contradict it.
    """
    text = text.rstrip(",;:") or text
    match field_type:
        case "number":
            return _numbers(text, locale, page)
        case "date":
            return _dates(text, locale, page)
        case "currency":
            if code := printed_currency(Candidate(text)):
                return [Choice(code, "text")]
            raise Unreadable(f"{shorten(text)!r} does not name one currency. Type its code, such as EUR")
        case "boolean":
            raise Unreadable("This field takes true or false")
        case "" if may_be_number(text):
            numbers = [each._replace(label=f"The number {each.label}") for each in _numbers(text, locale, page)]
            return [*numbers, Choice(text, "text", f"The text {text}")]
    return [Choice(text, "text")]


def _numbers(text: str, locale: str | None, page: Sequence[Word]) -> list[Choice]:
    bare = _AFTER_NUMBER.sub("", _LABEL.sub("", text))
    numbers = sorted({read_amount(bare, mark) for mark in ".,"}, key=abs, reverse=True)
    if locale and is_ambiguous(bare):
        marks = evident_decimal_marks(word.text for word in page if _WITH_CENTS.fullmatch(word.text))
        with suppress(Unreadable):
            numbers = [read_local_amount(bare, locale, marks)]
    return [Choice(spell_number(number, locale), "number", _describe(number, len(numbers) > 1)) for number in numbers]


def _describe(number: Decimal, has_rival: bool) -> str:
    if not has_rival:
        return f"{number:f}"
    return f"{number:f} (with decimals)" if "." in f"{number:f}" else f"{number:f} (whole)"


def _dates(text: str, locale: str | None, page: Sequence[Word]) -> list[Choice]:
    bare = _LABEL.sub("", text).strip("()")
    found = readings(bare, locale)
    if not found:
        raise Unreadable(f"{shorten(text)!r} is not a date with a day, a month and a year")
    days = sorted(set(found.values()))
    if locale and len(days) > 1:
        orders = possible_date_orders(word.text.rstrip(",;:") for word in page)
        with suppress(Unreadable):
            if (day := read_date(bare, locale)) in {found[order] for order in orders & found.keys()}:
                days = [day]
    return [Choice(day, "text", date_format(date.fromisoformat(day), "j F Y")) for day in days]
