"""Reads XML Spreadsheet 2003, which many ERP systems save with the extension `.xls`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from common.values.codec import shorten
from ingest.readers.reading import Notes, UnreadableDocument
from ingest.readers.tables.grid import UNCALCULATED, BrokenCell, CellBudget, Grid, Merge, Row, clean_text
from ingest.readers.tables.number_formats import GENERAL, NumberFormat, get_number_format, normalise_iso_time
from ingest.readers.tables.options import TableOptions
from ingest.readers.tables.workbook_base import Sheet, read_book

_NAMESPACE = "{urn:schemas-microsoft-com:office:spreadsheet}"
# Formats that are given by name instead of by a format string. The date formats matter only for cells that are stored
# as numbers.
_NAMED_FORMATS = {
    **dict.fromkeys(["Fixed", "Standard", "Currency", "Euro Currency"], "0.00"),
    **dict.fromkeys(["General Number", "Percent", "Scientific", "Yes/No", "True/False", "On/Off"], "General"),
    **dict.fromkeys(["General Date", "Long Date", "Medium Date", "Short Date"], "yyyy-mm-dd"),
    **dict.fromkeys(["Long Time", "Medium Time", "Short Time"], "hh:mm"),
}
# The placeholder date that Excel gives to a time without a date.
_PLACEHOLDER_DATE = "1899-12-31T"
_MAX_COLUMNS = 16_384


def read_xml_2003(root: Any, options: TableOptions, notes: Notes) -> Grid:
    return read_book("xml2003", _Book(root), options, notes)


class _Book:
    """A `Book` over the parsed XML tree."""

    def __init__(self, root: Any) -> None:
        self._elements = root.findall("{*}Worksheet")
        self.sheets = [
            Sheet(_attribute(sheet, "Name") or "", _is_visible(sheet), str(index))
            for index, sheet in enumerate(self._elements)
        ]
        self._number_formats: dict[str | None, NumberFormat] = {}
        for style in root.iterfind("{*}Styles/{*}Style"):
            own = style.find("{*}NumberFormat")
            code = _attribute(own, "Format") if own is not None else None
            inherited = self._number_formats.get(_attribute(style, "Parent") or "", GENERAL)
            self._number_formats[_attribute(style, "ID") or ""] = (
                get_number_format(_NAMED_FORMATS.get(code, code)) if code else inherited
            )
        self._budget = CellBudget()
        self.currencies: dict[Sheet, set[str]] = defaultdict(set)

    def rows(self, sheet: Sheet, merges: list[Merge]) -> Iterator[Row]:
        element, number = self._elements[int(sheet.key)], 0
        try:
            styles = self._column_styles(element)
            for row in element.iterfind("{*}Table/{*}Row"):
                number = _position(row, number)
                if cells := self._cells(row, number, styles, merges, self.currencies[sheet]):
                    yield Row(number, cells)
                number += _count(row, "Span")
        except ValueError as error:
            cause = shorten(str(error), 200)
            raise UnreadableDocument(f"The sheet {sheet.title!r} is damaged near row {number}: {cause}.") from None

    def _column_styles(self, sheet: Any) -> dict[int, str | None]:
        styles: dict[int, str | None] = {}
        last = 0
        for column in sheet.iterfind("{*}Table/{*}Column"):
            first = _position(column, last)
            last = first + _count(column, "Span")
            numbers = range(first, min(last, _MAX_COLUMNS) + 1)
            self._budget.spend(len(numbers))
            styles |= dict.fromkeys(numbers, _attribute(column, "StyleID"))
        return styles

    def _cells(
        self, row: Any, number: int, styles: dict[int, str | None], merges: list[Merge], currencies: set[str]
    ) -> list[Any]:
        cells: list[Any] = []
        column = 0
        for cell in row.iterfind("{*}Cell"):
            column = _position(cell, column)
            style = _attribute(cell, "StyleID") or _attribute(row, "StyleID") or styles.get(column)
            number_format = self._number_formats.get(style, GENERAL)
            if (value := _value(cell, number_format)) != "":
                currencies.add("" if isinstance(value, str) else number_format.currency)
                self._budget.spend(column - len(cells))
                cells += [*[""] * (column - 1 - len(cells)), value]
            down, across = _count(cell, "MergeDown"), _count(cell, "MergeAcross")
            if down or across:
                merges.append(Merge(number, column - 1, number + down, column - 1 + across))
            column += across
        return cells


def _is_visible(sheet: Any) -> bool:
    return "Hidden" not in sheet.findtext("{*}WorksheetOptions/{*}Visible", "")


def _value(cell: Any, number_format: NumberFormat) -> Any:
    # Look only at direct children, because a comment has its own Data element.
    data = cell.find("{*}Data")
    kind, text = (None, "") if data is None else (_attribute(data, "Type"), clean_text("".join(data.itertext())))
    if not text:
        return UNCALCULATED if _attribute(cell, "Formula") and kind != "String" else ""
    try:
        match kind:
            case "Number":
                return number_format.apply(text)
            case "DateTime":
                return normalise_iso_time(text.removeprefix(_PLACEHOLDER_DATE))
            case "Boolean":
                return bool(int(text))
            case "Error":
                return BrokenCell.from_formula_error(text)
    except (ValueError, ArithmeticError):
        return BrokenCell(f"{shorten(text)!r} is stored as a {kind}, but is not one")
    return text


def _attribute(element: Any, name: str) -> str | None:
    """Read an attribute, which some programs write without its prefix."""
    return element.get(_NAMESPACE + name) or element.get(name)


def _count(element: Any, name: str) -> int:
    return max(int(_attribute(element, name) or 0), 0)


def _position(element: Any, previous: int) -> int:
    """Return the number of a row or a column.

    It has an `Index` only if it does not directly follow the previous one.
    """
    position = int(_attribute(element, "Index") or previous + 1)
    if position <= previous:
        raise ValueError(f"the index {position} follows {previous}")
    return position
