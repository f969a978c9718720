"""Finds the figures in a document's cells: amounts, quantities and percentages."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from common.values.arithmetic import round_half_up
from ingest.readers.pages.invoice.currency_marks import CURRENCY_MARK
from ingest.readers.pages.layout import Cell, Row
from ingest.readers.pages.words import Box
from loops.expressions.amounts import evident_decimal_marks, is_ambiguous, read_amount
from loops.expressions.locales import Unreadable

_FIGURE = re.compile(
    rf"""
    (?<![\w/.,'\#-])(?<![0-9]:)
    (?P<opening>\((?:-\)\ ?)?)?
    (?P<sign>^[-+]\ |[-+])?
    (?:(?P<leading_currency>{CURRENCY_MARK})\ ?(?P<inner_sign>-\ ?|\()?)?
    (?P<digits>
        (?>[0-9]{{1,3}}(?:\ [0-9]{{3}}(?![0-9]))+(?:[.,][0-9]+)?|[0-9]*(?:[.,'][0-9]+)+)(?![-:][0-9])
        | (?>[0-9]+)(?![-/:.,][0-9])  # not the start of a date, a time or a code
    )
    (?:[.,]-+)?
    (?P<trailing_sign>-(?!\w))?
    (?:\ ?(?P<percent>%)|\ ?(?P<trailing_currency>{CURRENCY_MARK})(?![0-9]))?
    (?P<closing>\))?
    """,
    re.VERBOSE,
)
_DASHES = str.maketrans(
    dict.fromkeys("\N{MINUS SIGN}\N{HYPHEN}\N{NON-BREAKING HYPHEN}\N{FIGURE DASH}\N{EN DASH}\N{EM DASH}", "-")
    | {"\N{RIGHT SINGLE QUOTATION MARK}": "'"}
)
_SPACED_DATE = re.compile(r"\b[0-9]{1,2}\. [0-9]{1,2}\. [0-9]{4}\b")
# As in `5 pcs 12.00`, where two cells have run together.
_EARLIER_UNIT = re.compile(r"[0-9] ?[^\W\d]{1,5}\.?(?= |$)")
# Longer numbers are codes.
_MAX_DIGITS = 15


@dataclass(frozen=True, eq=False)
class Figure:
    """A number as it is printed."""

    value: Decimal
    text: str
    is_percent: bool
    # The symbol or code beside it, or "".
    currency: str
    # The figure's own words.
    place: Cell
    # The whole cell, and its text on either side of the figure.
    cell: Cell
    before: str
    after: str

    @property
    def box(self) -> Box:
        return self.place.box

    @property
    def decimals(self) -> int:
        return max(0, -int(self.value.as_tuple().exponent))

    @property
    def looks_like_money(self) -> bool:
        return not self.is_percent and (self.decimals >= 2 or bool(self.currency))

    @cached_property
    def stands_alone(self) -> bool:
        """Whether the figure is no part of a sentence or a description. It may have a unit."""
        has_words_before = re.search(r"[^\W\d]{2}", _EARLIER_UNIT.sub("", self.before))
        # `/ 100` belongs to the price before it.
        return not has_words_before and not self.before.endswith("/") and sum(map(str.isalpha, self.after)) <= 10

    @property
    def unrounded(self) -> Decimal:
        """The value for multiplying. A workbook's number counts with all its decimals."""
        return self.value if self.cell.number is None else self.cell.number

    @property
    def other_reading(self) -> Decimal | None:
        """The value with the other decimal mark, if the figure is ambiguous like `1.250`."""
        digits = re.sub(r"[^0-9.,]", "", self.text).strip(".,")
        if self.cell.number is not None or not is_ambiguous(digits):
            return None
        return self.value * 1000 if self.decimals else self.value / 1000


def _find(cell: Cell) -> list[re.Match[str]]:
    if cell.is_prose or cell.number is not None:
        return []
    without_dates = _SPACED_DATE.sub(lambda date: "_" * len(date[0]), cell.text)
    return list(_FIGURE.finditer(without_dates.translate(_DASHES)))


class Figures:
    """The figures of one document. All are read with the decimal mark that most of them show."""

    def __init__(self, rows: Sequence[Row]) -> None:
        matches = {cell: _find(cell) for row in rows for cell in row.cells}
        marks = Counter(
            mark
            for found in matches.values()
            for match in found
            if not match["percent"]
            for mark in evident_decimal_marks([match["digits"]])
        )
        self.decimal_mark = marks.most_common(1)[0][0] if marks else None
        self._by_cell = {cell: list(self._read(cell, found)) for cell, found in matches.items()}

    def in_cell(self, cell: Cell) -> list[Figure]:
        return self._by_cell[cell]

    def in_row(self, row: Row) -> list[Figure]:
        return [figure for cell in row.cells for figure in self._by_cell[cell]]

    def _read(self, cell: Cell, matches: list[re.Match[str]]) -> Iterator[Figure]:
        if (number := cell.number) is not None and abs(number) < 10**_MAX_DIGITS:
            # A formula's result has more decimals than the sheet shows of an amount.
            shown = number if number == round(number, 2) else round_half_up(number, 2)
            yield Figure(shown, f"{shown:f}", False, "", cell, cell, "", "")
        for match in matches:
            if (value := self._value(match)) is not None:
                start, end = match.span()
                currency = match["leading_currency"] or match["trailing_currency"] or ""
                place, before, after = cell.part(start, end), cell.text[:start].strip(), cell.text[end:].strip()
                yield Figure(value, match[0], bool(match["percent"]), currency, place, cell, before, after)

    def _value(self, match: re.Match[str]) -> Decimal | None:
        digits = match["digits"]
        if len(re.sub("[^0-9]", "", digits)) > _MAX_DIGITS:
            return None
        own_mark, other_mark = (",", ".") if "," in digits else (".", ",")
        try:
            # Where nothing shows the decimal mark, there are no cents, and `23.440` is in thousands.
            value = read_amount(digits, own_mark if match["percent"] else self.decimal_mark or other_mark)
        except Unreadable:
            return None
        signs = "".join(match[name] or "" for name in ("opening", "sign", "inner_sign", "trailing_sign"))
        is_in_parentheses = "(" in signs and match["closing"] and not match["percent"]
        return -value if value and ("-" in signs or is_in_parentheses) else value
