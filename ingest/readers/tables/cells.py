"""Converts a table's cells to the types that the `columns` setting asks for."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from common.values.arithmetic import NUMBER_TYPES
from common.values.codec import as_text, describe
from ingest.readers.reading import Notes, UnreadableTable, quote_list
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

# How a spreadsheet shows a code that is too long for its column, such as an EAN. `12E5` does not match, because it may
# be a real code.
_ROUNDED_CODE = re.compile(r"[1-9](?:[.,][0-9]+[eE]\+?|E\+)0{0,2}(?:[5-9]|[1-9][0-9])")
# An amount may have an exponent on purpose, but from 12 digits on a spreadsheet adds one by itself.
_ROUNDED_NUMBER = re.compile(r"[1-9](?:[.,][0-9]+[eE]|E)\+0?(?:1[1-9]|[2-9][0-9])")
_LONG_CODE = re.compile(r"[0-9]{12,}")
_EXPONENT = re.compile(r"[eE][+0-9](?<=[0-9]..)")
_EXACT_DIGITS = 15
# A date serial number that has lost its format. It cannot be read, because spreadsheets count from either 1900 or 1904.
_DATE_SERIAL = re.compile(r"[0-9]{5}")


class NumberConventions(NamedTuple):
    """What a file's format implies about its numbers."""

    # Whether `1.250` is a decimal, unless the locale or the other cells say otherwise.
    has_decimal_points: bool
    # Whether numbers keep all their digits. JSON does, but a workbook keeps only 15.
    has_exact_numbers: bool


def mark_rounded_codes(rows: list[Row], index: int) -> None:
    """Replace rounded codes such as `6.93217E+12` with broken cells, in a column that has no configured type.

    They are left alone if they look like measurements: other cells have decimals, and none is a long code.
    """
    rounded = [row for row in rows if type(cell := row.cells[index]) is str and _is_rounded_code(cell)]
    others = [text for row in rows if not _is_rounded_code(text := as_text(row.cells[index]))] if rounded else []
    if not evident_decimal_marks(others) or any(map(_LONG_CODE.fullmatch, others)):
        for row in rounded:
            row.cells[index] = BrokenCell(_rounded_code_message(row.cells[index]))


def _is_rounded_code(text: str) -> bool:
    return bool(_ROUNDED_CODE.fullmatch(text))


def _rounded_code_message(text: str) -> str:
    return (
        f"{text!r} looks like a long code whose last digits a spreadsheet has rounded away;"
        " have the column saved as text"
    )


def _are_plain_text(cells: list[Any]) -> bool:
    """Return whether the cells are all strings that need no conversion. This is the fast path for most text columns."""
    if set(map(type, cells)) != {str}:
        return False
    text = "\n".join(cells)
    return not _EXPONENT.search(text) and unicodedata.is_normalized("NFC", text)


class CellConverter:
    """Converts cells one column at a time, because the other cells of a column resolve an ambiguous one.

    `cells` and `columns` have the same keys. `rows` holds the row number of each cell, for messages.
    """

    def __init__(
        self,
        cells: dict[str, list[Any]],
        columns: Columns,
        rows: list[int],
        locale: str | None,
        notes: Notes,
        conventions: NumberConventions,
    ) -> None:
        self.conventions = conventions
        self.cells, self.columns, self.rows, self.locale, self.notes = cells, columns, rows, locale, notes

    def convert_column(self, key: str, header: str) -> list[Any]:
        """Return the column's converted values. An unreadable cell raises, or is None with a warning, as configured."""
        column = self.columns[key]
        if column.type == "text" and _are_plain_text(self.cells[key]):
            return [cell or None for cell in self.cells[key]]
        label = quote_list([header]) if header == key else f"{quote_list([header])} ({key})"
        convert = {"text": self._text_converter, "number": self._number_converter, "date": self._date_converter}[
            column.type
        ](key, label)
        values, cache = [], {"": None}
        for row, cell in zip(self.rows, self.cells[key], strict=True):
            try:
                if type(cell) is BrokenCell:
                    raise Unreadable(cell.cause)
                if type(cell) is not str:
                    values.append(convert(cell, row))
                else:
                    values.append(cache[cell] if cell in cache else cache.setdefault(cell, convert(cell, row)))
            except Unreadable as error:
                if column.on_invalid == "fail":
                    raise UnreadableTable(f"Row {row}, column {label}: {error}.") from None
                self.notes.warn(f"Row {row}, column {label}: {error}. The value is null.", key, row)
                values.append(None)
        return values

    def _texts(self, key: str) -> set[str]:
        return {cell for cell in self.cells[key] if type(cell) is str and cell}

    def _texts_of_type(self, kind: str) -> Iterator[str]:
        return (text for key in self.cells if self.columns[key].type == kind for text in self._texts(key))

    def _text_converter(self, key: str, label: str) -> Callable[[Any, int], Any]:
        def convert(cell: Any, row: int) -> str:
            if isinstance(cell, list | dict):
                raise Unreadable(f"{describe(cell)} is not text")
            text = as_text(cell)
            is_long = type(cell) is int and len(text) > _EXACT_DIGITS and not text[_EXACT_DIGITS:].strip("0")
            if (is_long and not self.conventions.has_exact_numbers) or _is_rounded_code(text):
                raise Unreadable(_rounded_code_message(text))
            # macOS writes an accent as a separate character, which would turn the same name into a different key.
            return unicodedata.normalize("NFC", text)

        return convert

    @cached_property
    def _table_marks(self) -> set[str]:
        """The decimal marks that the table's number columns use unambiguously."""
        return evident_decimal_marks(self._texts_of_type("number"))

    def _number_converter(self, key: str, label: str) -> Callable[[Any, int], Any]:
        texts = self._texts(key)
        foreign, ambiguous = foreign_amounts(self.cells[key]), set(filter(is_ambiguous, texts))
        marks = (evident_decimal_marks(texts) or self._table_marks) if ambiguous else set()
        has_warned = False

        def convert(cell: Any, row: int) -> Any:
            nonlocal has_warned
            if type(cell) in NUMBER_TYPES:
                return cell
            if type(cell) is not str:
                raise Unreadable(f"{describe(cell)} is not a number")
            if _ROUNDED_NUMBER.fullmatch(cell):
                raise Unreadable(_rounded_code_message(cell))
            number = read_local_amount(cell, self.locale, marks) if cell in ambiguous else read_amount(cell)
            if cell in foreign:
                raise Unreadable(
                    f"{cell!r} is in a different currency from {foreign[cell]!r} above it;"
                    " to keep each amount's currency, read the column with `type: text`"
                )
            if cell in ambiguous and not (self.locale or marks):
                if not self.conventions.has_decimal_points:
                    raise ambiguous_amount(cell)
                if not has_warned:
                    advice = "and similar cells are read as decimals; if the point separates thousands, set a locale"
                    self.notes.warn(f"Row {row}, column {label}: {cell!r} {advice}.", key, row)
                has_warned = True
            return number

        return convert

    @cached_property
    def _table_orders(self) -> frozenset[str]:
        """The orders of day, month and year that the table's date columns allow."""
        return possible_date_orders(self._texts_of_type("date"))

    def _date_converter(self, key: str, label: str) -> Callable[[Any, int], Any]:
        column_orders = frozenset[str]() if self.locale else possible_date_orders(self._texts(key))

        def convert(cell: Any, row: int) -> str:
            if _DATE_SERIAL.fullmatch(as_text(cell)):
                raise Unreadable(
                    f"{as_text(cell)!r} is not a date; if it is a date's serial number, format the column as dates"
                )
            with suppress(Ambiguous):
                return read_date(as_text(cell), self.locale, column_orders)
            return read_date(as_text(cell), self.locale, column_orders & self._table_orders)

        return convert
