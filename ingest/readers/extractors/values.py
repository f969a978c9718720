"""Parses a candidate into a number or a date. If the extractor's value contradicts the printed text, the text wins."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from common.values.codec import as_text, shorten
from ingest.readers.extractors.candidates import Candidate
from ingest.readers.extractors.currencies import printed_currency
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
# Cash registers print a letter for the tax class after a price. K and M are not stripped, because they may be
# multipliers, nor are C and D, which may mean credit and debit.
_AFTER_PRICE = re.compile(r"(?<=[.,][0-9]{2}) ?[ABE-JLN-Zvxy*]$| ?/ ?[^\W\d]+\.?$")
_AROUND_QUANTITY = re.compile(
    r"^[xX@\N{MULTIPLICATION SIGN}] ?|(?<=[0-9]) ?(?![kK]$)(?:[^\W\d]+\.?|[@\N{MULTIPLICATION SIGN}])$"
)
_PERCENTAGE = re.compile(r"([0-9]+(?:[.,][0-9]+)?) ?%")
_DIGIT_GROUP = re.compile(r"[0-9](?:[0-9.,'\s]*[0-9])?")
# Marks next to a number that may make it negative.
_CREDIT_MARK = re.compile(
    r"(?<![^\W\d])(?:cr|credit|gutschrift|guthaben|avoir)\b|[-\N{MINUS SIGN}\N{EN DASH}▲△]\W{0,2}[0-9]|[0-9]-(?!\w)"
    r"|^[^0-9]*[(<][^0-9]{0,4}[0-9][0-9.,' ]*[^0-9]{0,4}[)>][^0-9]*$",
    re.IGNORECASE,
)
_SCALED = re.compile(r"[0-9] ?(?:k|tsd|mio|mn|mrd|bn|million|thousand)\b", re.IGNORECASE)
_DATE_AMONG_WORDS = re.compile(r"[^0-9]*([0-9]{1,2}([./-])[0-9]{1,2}\2[0-9]{2,4})[^0-9]*")
# The relative error to tolerate, because some services pass their numbers through 32-bit floats.
_FLOAT_NOISE = Decimal("2e-7")


class ParsedValue(NamedTuple):
    """The result of parsing a candidate.

    `value` is None if it cannot be trusted. `warning` is the rest of a sentence that starts with the field's name.
    """

    value: Any
    candidate: Candidate
    warning: str | None = None


class ValueParser:
    """Parses the fields of one invoice.

    Ambiguous decimal marks and date orders are resolved from the invoice's other amounts and dates, then the locale.
    """

    def __init__(
        self, locale: str | None, currency: str | None, amounts: Iterable[Candidate], dates: Iterable[str]
    ) -> None:
        self.locale, self.currency = locale, currency
        self.marks = evident_decimal_marks(_bare_amount(amount.text) for amount in amounts)
        self.orders = possible_date_orders(map(_bare_date, dates))

    def amount(self, candidate: Candidate) -> ParsedValue:
        """Parse a sum of money.

        Text such as `1.250` is read as a decimal only if the document or the locale confirms it, whatever the extractor
        says.
        """
        value = self.price(candidate)
        if value.value and value.value % 1 and self._has_unresolved_mark(bare := _bare_amount(candidate.text)):
            return _null(candidate, ambiguous_amount(bare))
        return value

    def price(self, candidate: Candidate) -> ParsedValue:
        """Parse a unit price, which may have any number of decimals. A price in another currency is null."""
        if self.currency and (printed := printed_currency(candidate)) and printed != self.currency:
            return _null(candidate, f"it is in {printed}, but the invoice is in {self.currency}")
        return self._number(candidate, _bare_amount)

    def quantity(self, candidate: Candidate) -> ParsedValue:
        return self._number(candidate, lambda text: _AROUND_QUANTITY.sub("", text[:_MAX_LENGTH]))

    def rate(self, candidate: Candidate) -> ParsedValue:
        """Parse a percentage. Only the printed text is used, because services normalise 19% to either 19 or 0.19."""
        printed = candidate.text or candidate.best_text
        percentages = _PERCENTAGE.findall(printed[:_MAX_LENGTH])
        bare = percentages[0] if len(percentages) == 1 else printed
        try:
            rate = read_amount(bare, "," if "," in bare else ".")
        except Unreadable as error:
            return _null(candidate, error)
        if 0 < rate < 1 and not percentages:
            return _null(candidate, "without a percent sign, it can be a fraction or a percentage")
        return ParsedValue(rate, candidate)

    def date(self, candidate: Candidate) -> ParsedValue:
        normalised = readings(candidate.value).get("") if isinstance(candidate.value, str) else None
        try:
            printed = self._printed_date(_bare_date(candidate.text or candidate.best_text))
        except Unreadable as error:
            return self._check_unclear_date(normalised, candidate, error) if normalised else _null(candidate, error)
        return (
            ParsedValue(printed, candidate)
            if normalised in (None, printed)
            else _corrected(printed, normalised, candidate)
        )

    def _check_unclear_date(self, normalised: str, candidate: Candidate, error: Unreadable) -> ParsedValue:
        """Check the extractor's date against printed text that is ambiguous or cannot be parsed."""
        possible = readings(_bare_date(candidate.text), self.locale)
        allowed = {possible[order] for order in self.orders & possible.keys()} or set(possible.values())
        if not allowed or normalised in allowed:
            return ParsedValue(normalised, candidate)
        # In 03/04/26 the extractor may swap the day and the month, but it can be trusted on which part is the year.
        of_that_year = [day for day in allowed if day[:4] == normalised[:4]]
        return _corrected(of_that_year[0], normalised, candidate) if len(of_that_year) == 1 else _null(candidate, error)

    def _printed_date(self, text: str) -> str:
        # Try the order of the document's own dates first, since a foreign sender does not follow the pipeline's locale.
        with suppress(Unreadable):
            return read_date(text, None, self.orders)
        return read_date(text, self.locale, self.orders)

    def _number(self, candidate: Candidate, strip: Callable[[str], str]) -> ParsedValue:
        if isinstance(candidate.value, Decimal):
            return self._check_number(candidate.value, strip(candidate.text), candidate)
        try:
            return ParsedValue(self._printed_number(strip(candidate.best_text)), candidate)
        except Unreadable as error:
            return _null(candidate, error)

    def _has_unresolved_mark(self, text: str) -> bool:
        """Return whether the text is like `1.250`, and neither the document nor a locale says what its mark means."""
        return is_ambiguous(text) and not self.locale and len(self.marks) != 1

    def _printed_number(self, text: str) -> Decimal:
        if self._has_unresolved_mark(text):
            raise ambiguous_amount(text)
        # As with dates, the document takes precedence over the locale.
        return read_local_amount(text, None if len(self.marks) == 1 else self.locale, self.marks)

    def _check_number(self, value: Decimal, text: str, candidate: Candidate) -> ParsedValue:
        """Check the extractor's number against the printed text. If they agree, keep the printed digits."""
        printed = self._possible_numbers(text)
        if not printed and value > 0 and _CREDIT_MARK.search(text):
            return _null(candidate, f"the extractor gives {value:f}, but the text marks it as a credit")
        if not printed and _SCALED.search(text):
            return _null(candidate, f"the extractor gives {value:f}, but the text counts in thousands or millions")
        if is_among_words := not printed and len(groups := _DIGIT_GROUP.findall(text)) == 1:
            printed = [number.copy_sign(value) for number in self._possible_numbers(groups[0])]
        for number in printed:
            if abs(number - value) <= abs(value) * _FLOAT_NOISE:
                return ParsedValue(number, candidate)
        if not printed:
            return ParsedValue(value, candidate)
        # The extractor may have seen something that the text lacks: a minus next to the field, or cents in small type.
        may_lack_something = value < 0 < printed[0] or _only_mark_differs(value, text)
        if len(printed) > 1 or is_among_words or may_lack_something:
            return _null(candidate, f"the extractor gives {value:f}, but its own text says {shorten(candidate.text)!r}")
        return _corrected(printed[0], value, candidate)

    def _possible_numbers(self, text: str) -> list[Decimal]:
        """List the numbers that the text can mean: one, two if it is ambiguous, or none."""
        try:
            return [self._printed_number(text)]
        except Ambiguous:
            return [read_amount(text, mark) for mark in ".,"]
        except Unreadable:
            return []


def _bare_amount(text: str) -> str:
    """Drop what follows an amount, such as a tax class or `/kg`."""
    return _AFTER_PRICE.sub("", " ".join(text[:_MAX_LENGTH].split()))


def _bare_date(text: str) -> str:
    """Drop the words around a date of digits, as in `Date: 03/04/2026`."""
    found = _DATE_AMONG_WORDS.fullmatch(text[:_MAX_LENGTH])
    return found[1] if found else text


def _only_mark_differs(value: Decimal, text: str) -> bool:
    """Return whether the text has the value's digits but no decimal mark, as `1450` does for 14.5."""
    return not re.search("[.,]", text) and re.sub("[^0-9]", "", text).strip("0") == re.sub(
        "[^0-9]", "", f"{value:f}"
    ).strip("0")


def _corrected(printed: Any, normalised: Any, candidate: Candidate) -> ParsedValue:
    """Build a result that uses the printed value, with a warning that the extractor's differs."""
    warning = f": the extractor gives {as_text(normalised)}, but its own text says {shorten(candidate.text)!r}"
    return ParsedValue(printed, candidate, f"{warning}, so it is {as_text(printed)}.")


def _null(candidate: Candidate, cause: Exception | str) -> ParsedValue:
    """Build a null result, with a warning that gives the cause and quotes the text."""
    quoted = repr(shorten(candidate.text or candidate.best_text))
    return ParsedValue(None, candidate, f" is null: {cause}{'' if quoted in str(cause) else f' (in {quoted})'}.")
