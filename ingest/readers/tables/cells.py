"""Gives the cells of a table the types that `columns` asks for."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from ingest.readers.reading import Notes, UnreadableCell, listed
from ingest.readers.tables.grid import BrokenCell
from ingest.readers.tables.options import Columns
from loops.expressions.amounts import currency_codes, decimal_mark_of_locale, is_ambiguous, marks_shown, read_amount
from loops.expressions.dates import orders_shown, read_date
from loops.expressions.locales import Ambiguous, Unreadable
from stores.values.arithmetic import NUMBER_TYPES
from stores.values.codec import as_text, describe

# What a spreadsheet makes of a long article number.
_ROUNDED_CODE = re.compile(r"[0-9][.,][0-9]+E\+[0-9]{2}")
_EXACT_DIGITS = 15
# A date that has lost its format. Spreadsheets count from 1900 or from 1904, so it cannot be read.
_DAY_COUNT = re.compile(r"[0-9]{5}")
_CODE = re.compile(r"[A-Z]{3}")
_SIGNS = {"€": "EUR", "£": "GBP"}


def _currencies(text: str) -> list[str]:
    found = {code for sign, code in _SIGNS.items() if sign in text} | (set(_CODE.findall(text)) & currency_codes())
    # The sign may stand for whichever dollar is named.
    if "$" in text and not any(code.endswith("D") for code in found):
        found.add("$")
    return sorted(found)


def _are_plain_text(cells: list[Any]) -> bool:
    """Most columns of text need no look at each cell."""
    if set(map(type, cells)) != {str}:
        return False
    text = "\n".join(cells)
    return "E+" not in text and unicodedata.is_normalized("NFC", text)


class Cells:
    """Works a column at a time, since what is ambiguous in one cell is settled by the others."""

    def __init__(
        self, cells: dict[str, list[Any]], columns: Columns, rows: list[int], locale: str | None, notes: Notes
    ) -> None:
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
                    raise UnreadableCell(f"Row {row}, column {place}: {error}.") from None
                self.notes.warn(f"Row {row}, column {place}: {error}. The value is null.", key, row)
                values.append(None)
        return values

    def _texts(self, key: str) -> set[str]:
        return {cell for cell in self.cells[key] if type(cell) is str and cell}

    def _texts_of_type(self, kind: str) -> Iterator[str]:
        return (text for key in self.cells if self.columns[key].type == kind for text in self._texts(key))

    def _once(self, key: str, place: str) -> Callable[[int, str], None]:
        """Warns of a doubt that holds for a whole column at its first cell."""
        warned = False

        def warn(row: int, message: str) -> None:
            nonlocal warned
            if not warned:
                self.notes.warn(f"Row {row}, column {place}: {message}.", key, row)
            warned = True

        return warn

    def _text(self, key: str, place: str) -> Callable[[Any, int], Any]:
        warn = self._once(key, place)

        def convert(cell: Any, row: int) -> str:
            if isinstance(cell, list | dict):
                raise Unreadable(f"{describe(cell)} is no text")
            text = as_text(cell)
            is_long = type(cell) is int and len(text) > _EXACT_DIGITS and not text[_EXACT_DIGITS:].strip("0")
            if is_long or ("E+" in text and _ROUNDED_CODE.fullmatch(text)):
                warn(row, f"{text!r} looks like a long code whose last digits a spreadsheet has rounded away")
            # macOS writes an accent as a character of its own, which would make another key of the same name.
            return unicodedata.normalize("NFC", text)

        return convert

    @cached_property
    def _marks_of_table(self) -> set[str]:
        return marks_shown(self._texts_of_type("number"))

    def _number(self, key: str, place: str) -> Callable[[Any, int], Any]:
        warn, texts = self._once(key, place), self._texts(key)
        if len(currencies := _currencies("\n".join(texts))) > 1:
            self.notes.warn(f"Column {place} mixes currencies ({listed(currencies)}). Nothing was converted.", key)
        ambiguous = set(filter(is_ambiguous, texts))
        shown = (marks_shown(texts) or self._marks_of_table) if ambiguous else set()
        mark = decimal_mark_of_locale(self.locale) if self.locale else min(shown) if len(shown) == 1 else None

        def convert(cell: Any, row: int) -> Any:
            if type(cell) in NUMBER_TYPES:
                return cell
            if type(cell) is not str:
                raise Unreadable(f"{describe(cell)} is not a number")
            if cell in ambiguous and len(shown) > 1 and not mark:
                raise Ambiguous(f"{cell!r} is ambiguous, as the table has decimal points and commas; set a locale")
            number = read_amount(cell, mark)
            if cell in ambiguous and not mark:
                warn(row, f"{cell!r} and its like are read as decimals; if the point parts thousands, set a locale")
            elif cell in ambiguous and shown and mark not in shown:
                warn(row, f"{cell!r} is read as {number} by the locale, although other cells have another decimal mark")
            return number

        return convert

    @cached_property
    def _orders_of_table(self) -> frozenset[str]:
        return orders_shown(self._texts_of_type("date"))

    def _date(self, key: str, place: str) -> Callable[[Any, int], Any]:
        own = frozenset[str]() if self.locale else orders_shown(self._texts(key))

        def convert(cell: Any, row: int) -> str:
            if _DAY_COUNT.fullmatch(as_text(cell)):
                raise Unreadable(
                    f"{as_text(cell)!r} is not a date; if it is a day's number, format the column as dates"
                )
            with suppress(Ambiguous):
                return read_date(as_text(cell), self.locale, own)
            return read_date(as_text(cell), self.locale, own & self._orders_of_table)

        return convert
