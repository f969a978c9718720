"""What an extractor says about one field, and how that becomes a number, a date or a text."""

import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from ingest.readers.reading import Notes
from loops.expressions.amounts import currency_codes, decimal_mark_of_locale, is_ambiguous, marks_shown, read_amount
from loops.expressions.dates import orders_shown, read_date, readings
from loops.expressions.locales import Unreadable
from stores.values.codec import as_text, shorten

_MAX_LENGTH = 200
# Tills print a letter for the tax class after a price. K and M might multiply it, and C and D be its sign.
_AFTER_PRICE = re.compile(r"(?<=[.,][0-9]{2}) ?[ABE-JLN-Zvxy*]$| ?/ ?[^\W\d]+\.?$")
_AROUND_QUANTITY = re.compile(
    r"^[xX@\N{MULTIPLICATION SIGN}] ?|(?<=[0-9]) ?(?![kK]$)(?:[^\W\d]+\.?|[@\N{MULTIPLICATION SIGN}])$"
)
_PERCENTAGE = re.compile(r"([0-9]+(?:[.,][0-9]+)?) ?%")
_FIGURE = re.compile(r"[0-9](?:[0-9.,'\s]*[0-9])?")
_CODE = re.compile(r"(?<![A-Za-z])[A-Z]{3}(?![A-Za-z])")
# Some services pass their numbers through 32-bit floats.
_FLOAT_NOISE = Decimal("2e-7")


class Stated(NamedTuple):
    # As printed on the paper.
    text: str
    # As the extractor understood it: a Decimal, a text, or None.
    value: Decimal | str | None = None
    confidence: Decimal | None = None
    currency: str | None = None

    @property
    def words(self) -> str:
        return self.value if isinstance(self.value, str) and self.value else self.text or as_text(self.value)

    def currencies(self) -> list[str]:
        return [code for code in [self.currency, *_CODE.findall(self.text)] if code in currency_codes()]


def _bare_amount(text: str) -> str:
    return _AFTER_PRICE.sub("", " ".join(text[:_MAX_LENGTH].split()))


class Values:
    """Reads the fields of one invoice. What is ambiguous follows the locale, else its other amounts or dates."""

    def __init__(self, locale: str | None, amounts: Iterable[Stated], dates: Iterable[Stated], notes: Notes) -> None:
        self.locale, self.notes = locale, notes
        marks = {decimal_mark_of_locale(locale)} if locale else marks_shown(_bare_amount(a.text) for a in amounts)
        self.mark = marks.pop() if len(marks) == 1 else None
        self.orders = orders_shown(date.text for date in dates)

    def text(self, stated: Stated, field: str) -> str:
        return stated.words

    def amount(self, stated: Stated, field: str) -> Decimal | None:
        return self._number(stated, _bare_amount(stated.words), field)

    def quantity(self, stated: Stated, field: str) -> Decimal | None:
        return self._number(stated, _AROUND_QUANTITY.sub("", stated.words[:_MAX_LENGTH]), field)

    def rate(self, stated: Stated, field: str) -> Decimal | None:
        """From the text alone, as one service gives 19 % as 19 and another as 0.19."""
        printed = stated.text or stated.words
        percentages = _PERCENTAGE.findall(printed[:_MAX_LENGTH])
        bare = percentages[0] if len(percentages) == 1 else printed
        return self._number(Stated(printed), bare, field, mark="," if "," in bare else ".")

    def meaning(self, stated: Stated) -> Decimal | str:
        """Of an amount, to compare it with another."""
        with suppress(Unreadable):
            return (
                stated.value
                if isinstance(stated.value, Decimal)
                else read_amount(_bare_amount(stated.words), self.mark)
            )
        return stated.words

    def _number(self, stated: Stated, bare: str, field: str, mark: str | None = None) -> Decimal | None:
        if isinstance(stated.value, Decimal):
            return self._compared(stated.value, stated.text, field)
        try:
            number = read_amount(bare, mark or self.mark)
        except Unreadable as error:
            return self._unreadable(stated, error, field)
        if not (mark or self.mark) and is_ambiguous(bare):
            self.notes.warn(
                f"{field}: {bare!r} is read as a decimal; if its point parts thousands, set a locale.", field
            )
        return number

    def _compared(self, value: Decimal, text: str, field: str) -> Decimal:
        """If the two agree, the printed digits are kept."""
        printed = self._readings(_bare_amount(text))
        if not printed and len(figures := _FIGURE.findall(text[:_MAX_LENGTH])) == 1:
            # Among other words, such as "CR", the digits can be compared but not the sign.
            printed = [number.copy_sign(value) for number in self._readings(figures[0])]
        for number in printed:
            if abs(number - value) <= abs(value) * _FLOAT_NOISE:
                return number
        if printed:
            self._disagrees(as_text(value), text, field)
        return value

    def _readings(self, text: str) -> list[Decimal]:
        found = []
        for mark in self.mark or ".,":
            with suppress(Unreadable):
                found.append(read_amount(text, mark))
        return found

    def date(self, stated: Stated, field: str) -> str | None:
        if isinstance(stated.value, str) and (understood := readings(stated.value).get("")):
            printed = set(readings(stated.text, self.locale).values())
            with suppress(Unreadable):
                printed = {read_date(stated.text, self.locale)}
            if printed and understood not in printed:
                self._disagrees(understood, stated.text, field)
            return understood
        try:
            return read_date(stated.words, self.locale, self.orders)
        except Unreadable as error:
            return self._unreadable(stated, error, field)

    def _disagrees(self, value: str, text: str, field: str) -> None:
        self.notes.warn(f"{field}: the extractor gives {value}, but its own text says {shorten(text)!r}.", field)

    def _unreadable(self, stated: Stated, error: Unreadable, field: str) -> Any:
        quoted = repr(shorten(stated.words))
        self.notes.warn(f"{field} is null: {error}{'' if quoted in str(error) else f' (in {quoted})'}.", field)
