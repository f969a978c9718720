"""Reads a workbook with calamine, and corrects the cells to match what a spreadsheet would show."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, time, timedelta
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple, Protocol

from ingest.readers.processes.parent import Caps, ChildOutOfMemory, ChildTimedOut, call_in_child
from ingest.readers.reading import UnreadableDocument, encrypted_workbook_error, too_large_error
from ingest.readers.tables.grid import MAX_CELLS, BrokenCell, CellBudget, Merge, Row, clean_text
from ingest.readers.tables.number_formats import GENERAL, NumberFormat, format_date_or_time
from ingest.readers.tables.workbook_base import Sheet

# The memory that a cell takes in calamine, with room for a growing vector and for its text.
_BYTES_PER_CELL = 48
_MAX_SECONDS = 120
_ERRORS = {0x00: "#NULL!", 0x07: "#DIV/0!", 0x0F: "#VALUE!", 0x17: "#REF!", 0x1D: "#NAME?", 0x24: "#NUM!", 0x2A: "#N/A"}


class CellDetail(NamedTuple):
    """A correction to one cell."""

    row: int
    # Counted from 0, whereas rows count from 1.
    column: int
    # The number format to apply to calamine's value, or a value that replaces it.
    shown: NumberFormat | BrokenCell | str


class Details(Protocol):
    """Supplies the information that calamine omits.

    For example, calamine returns a formula error as an empty cell, and the code `00123` as 123.0.
    """

    def for_sheet(self, position: int) -> Iterator[CellDetail | Merge]:
        """Yield the corrections and merged ranges of a sheet. `position` counts all sheets, from 0."""


def formula_error(code: int) -> BrokenCell:
    """Build the cell for an XLS or XLSB error code."""
    return BrokenCell.from_formula_error(_ERRORS.get(code, f"number {code}"))


class CalamineBook:
    """A `Book` that combines calamine's values with the details of the file's format."""

    def __init__(self, format: str, content: bytes, details: Details) -> None:
        self._details = details
        self._raw_sheets = {str(sheet["position"]): sheet for sheet in _run_calamine(format, content)}
        self.sheets = [
            Sheet(raw_sheet["title"], raw_sheet["is_visible"], key) for key, raw_sheet in self._raw_sheets.items()
        ]
        self._corrected: dict[Sheet, list[Merge]] = {}
        self._budget = CellBudget()
        self.currencies: dict[Sheet, set[str]] = defaultdict(set)

    def rows(self, sheet: Sheet, merges: list[Merge]) -> Iterator[Row]:
        raw_sheet = self._raw_sheets[sheet.key]
        if sheet not in self._corrected:
            self._corrected[sheet] = self._correct(raw_sheet, self.currencies[sheet])
        merges += self._corrected[sheet]
        for number in sorted(raw_sheet["rows"]):
            row = Row(number, list(map(_convert_cell, raw_sheet["rows"][number])))
            # calamine pads every row to the widest.
            del row.cells[row.used_width :]
            if row.cells:
                yield row

    def _correct(self, raw_sheet: dict[str, Any], currencies: set[str]) -> list[Merge]:
        """Apply a sheet's details to its cells, add the currencies that they show, and return its merged ranges."""
        merges = [Merge(top + 1, left, bottom + 1, right) for (top, left), (bottom, right) in raw_sheet["merges"]]
        for detail in self._details.for_sheet(raw_sheet["position"]):
            if isinstance(detail, Merge):
                self._budget.spend(len(detail))
                merges.append(detail)
                continue
            if isinstance(detail.shown, NumberFormat):
                currencies.add(detail.shown.currency)
            if detail.row not in raw_sheet["rows"]:
                self._budget.spend_row()
            cells = raw_sheet["rows"].setdefault(detail.row, [])
            self._budget.spend(max(missing := detail.column + 1 - len(cells), 1))
            cells += [""] * missing
            cells[detail.column] = _corrected(cells[detail.column], detail.shown)
        return merges


def _corrected(value: Any, shown: NumberFormat | BrokenCell | str) -> Any:
    if not isinstance(shown, NumberFormat):
        return shown
    if type(value) in (int, float):
        return shown.apply(repr(value))
    if value == "":
        return BrokenCell("its number cannot be read; save the workbook as XLSX")
    if isinstance(value, date | time | timedelta) and not shown.is_date:
        return BrokenCell("its number format can be mistaken for a date format; save the workbook as XLSX")
    return value


def _convert_cell(value: Any) -> Any:
    """Convert a value from calamine to the types that a `Row` holds."""
    if type(value) is str:
        return clean_text(value)
    if type(value) is float:
        return GENERAL.apply(repr(value))
    return format_date_or_time(value) if isinstance(value, date | time | timedelta) else value


def _run_calamine(format: str, content: bytes) -> list[dict[str, Any]]:
    """Read the sheets in a child process.

    The content goes through a temporary file, because calamine explains a failure only for a file with an extension.
    """
    with NamedTemporaryFile(suffix=f".{format}") as file:
        file.write(content)
        file.flush()
        caps = Caps(MAX_CELLS * _BYTES_PER_CELL, _MAX_SECONDS)
        try:
            sheets = call_in_child("ingest.readers.tables.calamine.child:read_sheets", file.name, MAX_CELLS, caps=caps)
        except ChildTimedOut:
            raise UnreadableDocument(f"Reading the workbook took over {_MAX_SECONDS} seconds. Split it.") from None
        except ChildOutOfMemory:
            raise too_large_error() from None
    if sheets is None:
        raise encrypted_workbook_error()
    return sheets
