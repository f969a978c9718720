"""Turns one candidate into a number or a date. Where the extractor contradicts the paper, the paper counts."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from common.values.codec import as_text, shorten
from ingest.readers.extractors.currencies import printed_currency
from ingest.readers.extractors.stated import Stated
from loops.expressions.amounts import (
    ambiguous_amount,
    evident_decimal_marks,
    is_ambiguous,
    read_amount,
    read_local_amount,
)
from loops.expressions.dates import possible_date_orders, read_date, readings
from loops.expressions.locales import Ambiguous, Unreadable

_MAX_LENGTH = 200
# Tills print a letter for the tax class after a price. K and M might multiply it, and C and D be its sign.
_AFTER_PRICE = re.compile(r"(?<=[.,][0-9]{2}) ?[ABE-JLN-Zvxy*]$| ?/ ?[^\W\d]+\.?$")
_AROUND_QUANTITY = re.compile(
    r"^[xX@\N{MULTIPLICATION SIGN}] ?|(?<=[0-9]) ?(?![kK]$)(?:[^\W\d]+\.?|[@\N{MULTIPLICATION SIGN}])$"
)
_PERCENTAGE = re.compile(r"([0-9]+(?:[.,][0-9]+)?) ?%")
_FIGURE = re.compile(r"[0-9](?:[0-9.,'\s]*[0-9])?")
# Beside a figure, these may make it negative.
_CREDIT_MARK = re.compile(
    r"(?<![^\W\d])(?:cr|credit|gutschrift|guthaben|avoir)\b|[-\N{MINUS SIGN}\N{EN DASH}▲△]\W{0,2}[0-9]|[0-9]-(?!\w)"
    r"|^[^0-9]*[(<][^0-9]{0,4}[0-9][0-9.,' ]*[^0-9]{0,4}[)>][^0-9]*$",
    re.IGNORECASE,
)
_SCALED = re.compile(r"[0-9] ?(?:k|tsd|mio|mn|mrd|bn|million|thousand)\b", re.IGNORECASE)
_DATE_AMONG_WORDS = re.compile(r"[^0-9]*([0-9]{1,2}([./-])[0-9]{1,2}\2[0-9]{2,4})[^0-9]*")
# Some services pass their numbers through 32-bit floats.
_FLOAT_NOISE = Decimal("2e-7")


class Value(NamedTuple):
    """What a candidate means: None if it cannot be trusted. The warning follows the field's name."""

    value: Any
    stated: Stated
    warning: str | None = None


class ValueReader:
    """Reads the fields of one invoice. What is ambiguous follows its other amounts or dates, and the locale."""

    def __init__(
        self, locale: str | None, currency: str | None, amounts: Iterable[Stated], dates: Iterable[str]
    ) -> None:
        self.locale, self.currency = locale, currency
        self.marks = evident_decimal_marks(_bare_amount(amount.text) for amount in amounts)
        self.orders = possible_date_orders(map(_bare_date, dates))

    def amount(self, stated: Stated) -> Value:
        """Read a sum of money, which has three decimals only if something other than the extractor says so."""
        value = self.price(stated)
        if value.value and value.value % 1 and self._is_undecided(bare := _bare_amount(stated.text)):
            return _null(stated, ambiguous_amount(bare))
        return value

    def price(self, stated: Stated) -> Value:
        if self.currency and (printed := printed_currency(stated)) and printed != self.currency:
            return _null(stated, f"it is in {printed}, but the invoice is in {self.currency}")
        return self._number(stated, _bare_amount)

    def quantity(self, stated: Stated) -> Value:
        return self._number(stated, lambda text: _AROUND_QUANTITY.sub("", text[:_MAX_LENGTH]))

    def rate(self, stated: Stated) -> Value:
        """Read a percentage from the text alone, as one service gives 19 % as 19 and another as 0.19."""
        printed = stated.text or stated.words
        percentages = _PERCENTAGE.findall(printed[:_MAX_LENGTH])
        bare = percentages[0] if len(percentages) == 1 else printed
        try:
            rate = read_amount(bare, "," if "," in bare else ".")
        except Unreadable as error:
            return _null(stated, error)
        if 0 < rate < 1 and not percentages:
            return _null(stated, "without a percent sign, it can be a fraction or a percentage")
        return Value(rate, stated)

    def date(self, stated: Stated) -> Value:
        understood = readings(stated.value).get("") if isinstance(stated.value, str) else None
        try:
            printed = self._printed_date(_bare_date(stated.text or stated.words))
        except Unreadable as error:
            return self._open_date(understood, stated, error) if understood else _null(stated, error)
        return Value(printed, stated) if understood in (None, printed) else _corrected(printed, understood, stated)

    def _open_date(self, understood: str, stated: Stated, error: Unreadable) -> Value:
        """Check the extractor's date against a text that has several readings, or none."""
        possible = readings(_bare_date(stated.text), self.locale)
        allowed = {possible[order] for order in self.orders & possible.keys()} or set(possible.values())
        if not allowed or understood in allowed:
            return Value(understood, stated)
        # In 03/04/26 the extractor may swap the day and the month, but it tells which part is the year.
        of_that_year = [day for day in allowed if day[:4] == understood[:4]]
        return _corrected(of_that_year[0], understood, stated) if len(of_that_year) == 1 else _null(stated, error)

    def _printed_date(self, text: str) -> str:
        # The document's own dates come first, since a sender abroad does not follow the pipeline's locale.
        with suppress(Unreadable):
            return read_date(text, None, self.orders)
        return read_date(text, self.locale, self.orders)

    def _number(self, stated: Stated, strip: Callable[[str], str]) -> Value:
        if isinstance(stated.value, Decimal):
            return self._compare(stated.value, strip(stated.text), stated)
        try:
            return Value(self._printed_number(strip(stated.words)), stated)
        except Unreadable as error:
            return _null(stated, error)

    def _is_undecided(self, text: str) -> bool:
        """Tell whether the text is like `1.250`, and neither the document nor a locale says what its mark means."""
        return is_ambiguous(text) and not self.locale and len(self.marks) != 1

    def _printed_number(self, text: str) -> Decimal:
        if self._is_undecided(text):
            raise ambiguous_amount(text)
        # As with dates, the document comes before the locale.
        return read_local_amount(text, None if len(self.marks) == 1 else self.locale, self.marks)

    def _compare(self, value: Decimal, text: str, stated: Stated) -> Value:
        """Check the extractor's number against its text. If the two agree, the printed digits are kept."""
        printed = self._possible_numbers(text)
        if not printed and value > 0 and _CREDIT_MARK.search(text):
            return _null(stated, f"the extractor gives {value:f}, but the text marks it as a credit")
        if not printed and _SCALED.search(text):
            return _null(stated, f"the extractor gives {value:f}, but the text counts in thousands or millions")
        if is_among_words := not printed and len(figures := _FIGURE.findall(text)) == 1:
            printed = [number.copy_sign(value) for number in self._possible_numbers(figures[0])]
        for number in printed:
            if abs(number - value) <= abs(value) * _FLOAT_NOISE:
                return Value(number, stated)
        if not printed:
            return Value(value, stated)
        # The extractor may have seen what the text lacks: a minus beside the field, or cents set in small type.
        may_lack_something = value < 0 < printed[0] or _only_mark_differs(value, text)
        if len(printed) > 1 or is_among_words or may_lack_something:
            return _null(stated, f"the extractor gives {value:f}, but its own text says {shorten(stated.text)!r}")
        return _corrected(printed[0], value, stated)

    def _possible_numbers(self, text: str) -> list[Decimal]:
        try:
            return [self._printed_number(text)]
        except Ambiguous:
            return [read_amount(text, mark) for mark in ".,"]
        except Unreadable:
            return []


def _bare_amount(text: str) -> str:
    return _AFTER_PRICE.sub("", " ".join(text[:_MAX_LENGTH].split()))


def _bare_date(text: str) -> str:
    """Drop the words around a date of digits, as in `Date: 03/04/2026`."""
    found = _DATE_AMONG_WORDS.fullmatch(text[:_MAX_LENGTH])
    return found[1] if found else text


def _only_mark_differs(value: Decimal, text: str) -> bool:
    """Tell whether the text has the value's digits without any mark, as `1450` has those of 14.5."""
    return not re.search("[.,]", text) and re.sub("[^0-9]", "", text).strip("0") == re.sub(
        "[^0-9]", "", f"{value:f}"
    ).strip("0")


def _corrected(printed: Any, understood: Any, stated: Stated) -> Value:
    warning = f": the extractor gives {as_text(understood)}, but its own text says {shorten(stated.text)!r}"
    return Value(printed, stated, f"{warning}, so it is {as_text(printed)}.")


def _null(stated: Stated, cause: Exception | str) -> Value:
    quoted = repr(shorten(stated.text or stated.words))
    return Value(None, stated, f" is null: {cause}{'' if quoted in str(cause) else f' (in {quoted})'}.")
