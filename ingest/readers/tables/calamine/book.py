"""A workbook as calamine reads it, corrected to what a spreadsheet shows."""

import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from datetime import date, time, timedelta
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple, Protocol

from ingest.readers.reading import UnreadableDocument, encrypted_workbook, too_large_unpacked
from ingest.readers.tables.books import Sheet
from ingest.readers.tables.calamine import child
from ingest.readers.tables.grid import MAX_CELLS, BrokenCell, CellBudget, Merge, Row, tidy_text
from ingest.readers.tables.layouts import GENERAL, Layout, moment_text

_MAX_SECONDS = 120
_ERRORS = {0x00: "#NULL!", 0x07: "#DIV/0!", 0x0F: "#VALUE!", 0x17: "#REF!", 0x1D: "#NAME?", 0x24: "#NUM!", 0x2A: "#N/A"}


class CellDetail(NamedTuple):
    row: int
    # From 0.
    column: int
    # The format of its number, or else what stands in place of calamine's value.
    shown: Layout | BrokenCell | str


class Details(Protocol):
    """What calamine leaves out. It gives a formula's error as an empty cell, and the code `00123` as 123.0."""

    def of_sheet(self, position: int) -> Iterator[CellDetail | Merge]:
        """Yield the details of the sheet at this position among all sheets, from 0."""


def formula_error(code: int) -> BrokenCell:
    """Build the cell for an error's code in XLS or XLSB."""
    return BrokenCell.of_error(_ERRORS.get(code, f"number {code}"))


class CalamineBook:
    def __init__(self, format: str, content: bytes, details: Details) -> None:
        self._details = details
        self._found = {str(sheet["position"]): sheet for sheet in _run_calamine(format, content)}
        self.sheets = [Sheet(found["title"], found["is_visible"], key) for key, found in self._found.items()]
        self._corrected: dict[Sheet, list[Merge]] = {}
        self._budget = CellBudget()

    def rows(self, sheet: Sheet, merges: list[Merge]) -> Iterator[Row]:
        found = self._found[sheet.key]
        if sheet not in self._corrected:
            self._corrected[sheet] = self._correct(found)
        merges += self._corrected[sheet]
        for number in sorted(found["rows"]):
            row = Row(number, list(map(_cell, found["rows"][number])))
            # calamine pads every row to the widest.
            del row.cells[row.extent :]
            if row.cells:
                yield row

    def _correct(self, found: dict[str, Any]) -> list[Merge]:
        """Apply a sheet's details to its cells, and give its merged ranges."""
        merges = [Merge(top + 1, left, bottom + 1, right) for (top, left), (bottom, right) in found["merges"]]
        for detail in self._details.of_sheet(found["position"]):
            if isinstance(detail, Merge):
                self._budget.spend(len(detail))
                merges.append(detail)
                continue
            if detail.row not in found["rows"]:
                self._budget.spend_row()
            cells = found["rows"].setdefault(detail.row, [])
            self._budget.spend(max(missing := detail.column + 1 - len(cells), 1))
            cells += [""] * missing
            cells[detail.column] = _corrected(cells[detail.column], detail.shown)
        return merges


def _corrected(value: Any, shown: Layout | BrokenCell | str) -> Any:
    if not isinstance(shown, Layout):
        return shown
    if type(value) in (int, float):
        return shown.shown(repr(value))
    if value == "":
        return BrokenCell("its number cannot be read; save the workbook as XLSX")
    if isinstance(value, date | time | timedelta) and not shown.is_date:
        return BrokenCell("its number format can be taken for a date's; save the workbook as XLSX")
    return value


def _cell(value: Any) -> Any:
    if type(value) is str:
        return tidy_text(value)
    if type(value) is float:
        return GENERAL.shown(repr(value))
    return moment_text(value) if isinstance(value, date | time | timedelta) else value


def _run_calamine(format: str, content: bytes) -> list[dict[str, Any]]:
    """Read the sheets in a child process. Only for a file with an extension does calamine say why it fails."""
    with NamedTemporaryFile(suffix=f".{format}") as file:
        file.write(content)
        file.flush()
        # -P keeps the script's folder off the import path.
        command = [sys.executable, "-P", child.__file__, file.name, str(MAX_CELLS)]
        try:
            done = subprocess.run(command, capture_output=True, timeout=_MAX_SECONDS, check=False)
        except subprocess.TimeoutExpired:
            raise UnreadableDocument(f"Reading the workbook took over {_MAX_SECONDS} seconds. Split it.") from None
    if done.returncode == 0:
        return pickle.loads(done.stdout)
    # Rust aborts the process when it cannot allocate memory.
    if done.returncode in (child.EXIT_TOO_LARGE, -signal.SIGABRT):
        raise too_large_unpacked()
    if done.returncode == child.EXIT_ENCRYPTED:
        raise encrypted_workbook()
    last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise ValueError(last_line or f"its reader ended with status {done.returncode}")
