"""Gives the cells of a table the types that `columns` asks for."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from common.values.arithmetic import NUMBER_TYPES
from common.values.codec import as_text, describe
from ingest.readers.reading import Notes, UnreadableTable, listed
from ingest.readers.tables.currencies import foreign_amounts
from ingest.readers.tables.grid import BrokenCell, Row
from ingest.readers.tables.options import Columns
from loops.expressions.amounts import (
    ambiguous_amount,
    evident_decimal_marks,
    is_ambiguous,
    read_amount,
    read_local_amount,
)
from loops.expressions.dates import possible_date_orders, read_date
from loops.expressions.locales import Ambiguous, Unreadable

# What a spreadsheet makes of a code that is too long for its column, such as an EAN. `12E5` may be a code itself.
_ROUNDED_CODE = re.compile(r"[1-9](?:[.,][0-9]+[eE]\+?|E\+)0{0,2}(?:[5-9]|[1-9][0-9])")
# An amount may be written with an exponent on purpose, but from 12 digits on a spreadsheet does it unasked.
_ROUNDED_NUMBER = re.compile(r"[1-9](?:[.,][0-9]+[eE]|E)\+0?(?:1[1-9]|[2-9][0-9])")
_LONG_CODE = re.compile(r"[0-9]{12,}")
_EXPONENT = re.compile(r"[eE][+0-9](?<=[0-9]..)")
_EXACT_DIGITS = 15
# A date that has lost its format. Spreadsheets count from 1900 or from 1904, so it cannot be read.
_DAY_COUNT = re.compile(r"[0-9]{5}")


class Conventions(NamedTuple):
    """What a file's format says about its numbers."""

    # `1.250` is a decimal, unless the locale or the other cells say otherwise.
    has_decimal_points: bool
    # JSON keeps every digit of a number, and a workbook only 15.
    has_exact_numbers: bool


def mark_rounded_codes(rows: list[Row], index: int) -> None:
    """In a column without a type, make a code such as `6.93217E+12` unreadable, unless it is a measurement.

    It is taken for one if other cells are fractions, and none is a long code.
    """
    rounded = [row for row in rows if type(cell := row.cells[index]) is str and _is_rounded_code(cell)]
    others = [text for row in rows if not _is_rounded_code(text := as_text(row.cells[index]))] if rounded else []
    if not evident_decimal_marks(others) or any(map(_LONG_CODE.fullmatch, others)):
        for row in rounded:
            row.cells[index] = BrokenCell(_rounded_away(row.cells[index]))


def _is_rounded_code(text: str) -> bool:
    return bool(_ROUNDED_CODE.fullmatch(text))


def _rounded_away(text: str) -> str:
    return (
        f"{text!r} looks like a long code whose last digits a spreadsheet has rounded away;"
        " have the column saved as text"
    )


def _are_plain_text(cells: list[Any]) -> bool:
    """Most columns of text need no look at each cell."""
    if set(map(type, cells)) != {str}:
        return False
    text = "\n".join(cells)
    return not _EXPONENT.search(text) and unicodedata.is_normalized("NFC", text)


class Cells:
    """Works a column at a time, since what is ambiguous in one cell is settled by the others."""

    def __init__(
        self,
        cells: dict[str, list[Any]],
        columns: Columns,
        rows: list[int],
        locale: str | None,
        notes: Notes,
        conventions: Conventions,
    ) -> None:
        self.conventions = conventions
        self.cells, self.columns, self.rows, self.locale, self.notes = cells, columns, rows, locale, notes

    def typed(self, key: str, header: str) -> list[Any]:
        column = self.columns[key]
        if column.type == "text" and _are_plain_text(self.cells[key]):
            return [cell or None for cell in self.cells[key]]
        place = listed([header]) if header == key else f"{listed([header])} ({key})"
        convert = {"text": self._text, "number": self._number, "date": self._date}[column.type](key, place)
        values, known = [], {"": None}
        for row, cell in zip(self.rows, self.cells[key], strict=True):
            try:
                if type(cell) is BrokenCell:
                    raise Unreadable(cell.cause)
                if type(cell) is not str:
                    values.append(convert(cell, row))
                else:
                    values.append(known[cell] if cell in known else known.setdefault(cell, convert(cell, row)))
            except Unreadable as error:
                if column.on_invalid == "fail":
                    raise UnreadableTable(f"Row {row}, column {place}: {error}.") from None
                self.notes.warn(f"Row {row}, column {place}: {error}. The value is null.", key, row)
                values.append(None)
        return values

    def _texts(self, key: str) -> set[str]:
        return {cell for cell in self.cells[key] if type(cell) is str and cell}

    def _texts_of_type(self, kind: str) -> Iterator[str]:
        return (text for key in self.cells if self.columns[key].type == kind for text in self._texts(key))

    def _text(self, key: str, place: str) -> Callable[[Any, int], Any]:
        def convert(cell: Any, row: int) -> str:
            if isinstance(cell, list | dict):
                raise Unreadable(f"{describe(cell)} is no text")
            text = as_text(cell)
            is_long = type(cell) is int and len(text) > _EXACT_DIGITS and not text[_EXACT_DIGITS:].strip("0")
            if (is_long and not self.conventions.has_exact_numbers) or _is_rounded_code(text):
                raise Unreadable(_rounded_away(text))
            # macOS writes an accent as a character of its own, which would make another key of the same name.
            return unicodedata.normalize("NFC", text)

        return convert

    @cached_property
    def _marks_of_table(self) -> set[str]:
        return evident_decimal_marks(self._texts_of_type("number"))

    def _number(self, key: str, place: str) -> Callable[[Any, int], Any]:
        texts = self._texts(key)
        foreign, ambiguous = foreign_amounts(self.cells[key]), set(filter(is_ambiguous, texts))
        shown = (evident_decimal_marks(texts) or self._marks_of_table) if ambiguous else set()
        has_warned = False

        def convert(cell: Any, row: int) -> Any:
            nonlocal has_warned
            if type(cell) in NUMBER_TYPES:
                return cell
            if type(cell) is not str:
                raise Unreadable(f"{describe(cell)} is not a number")
            if _ROUNDED_NUMBER.fullmatch(cell):
                raise Unreadable(_rounded_away(cell))
            number = read_local_amount(cell, self.locale, shown) if cell in ambiguous else read_amount(cell)
            if cell in foreign:
                raise Unreadable(
                    f"{cell!r} is in another currency than {foreign[cell]!r} above it;"
                    " to keep each amount's currency, read the column with `type: text`"
                )
            if cell in ambiguous and not (self.locale or shown):
                if not self.conventions.has_decimal_points:
                    raise ambiguous_amount(cell)
                if not has_warned:
                    doubt = "and its like are read as decimals; if the point parts thousands, set a locale"
                    self.notes.warn(f"Row {row}, column {place}: {cell!r} {doubt}.", key, row)
                has_warned = True
            return number

        return convert

    @cached_property
    def _orders_of_table(self) -> frozenset[str]:
        return possible_date_orders(self._texts_of_type("date"))

    def _date(self, key: str, place: str) -> Callable[[Any, int], Any]:
        own = frozenset[str]() if self.locale else possible_date_orders(self._texts(key))

        def convert(cell: Any, row: int) -> str:
            if _DAY_COUNT.fullmatch(as_text(cell)):
                raise Unreadable(
                    f"{as_text(cell)!r} is not a date; if it is a day's number, format the column as dates"
                )
            with suppress(Ambiguous):
                return read_date(as_text(cell), self.locale, own)
            return read_date(as_text(cell), self.locale, own & self._orders_of_table)

        return convert
