"""The raw form of every table: rows of cells, before any row is identified as the header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from common.values.arithmetic import NUMBER_TYPES
from common.values.codec import shorten
from ingest.readers.reading import MAX_UNPACKED_BYTES, too_large_error
from loops.expressions.typed import may_be_number

# How many non-empty rows are searched for the header.
HEADER_SEARCH_ROWS = 100
# The estimated sizes of a row and a cell, without their keys, for checking a table against MAX_UNPACKED_BYTES.
ROW_BYTES, CELL_BYTES = 100, 8
MAX_CELLS = MAX_UNPACKED_BYTES // CELL_BYTES

_FIGURE = re.compile(r"[^\w]{0,3}(?:[A-Z]{3} ?)?[0-9][-0-9.,'/:\s]*(?:[A-Z]{3}|[^\w]{0,3})")
# Distinguishes `2 zł` and `R$ 1,50` from the codes `R2` and `R-2`, which could also be parsed as amounts.
_SPELLED_AS_AMOUNT = re.compile(r"[0-9][ .,€$£]|[ .$][0-9]")
_DATE = re.compile(r"[0-9]{1,4}([-./])[0-9]{1,2}\1[0-9]{1,4}\b")
# Zero-width spaces, soft hyphens and direction marks. The two joiners are kept after letters of scripts whose spelling
# needs them: Persian, Indian scripts and emoji.
_INVISIBLE = re.compile(
    "[\u00ad\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff]|(?<![^\0-\u05ff])[\u200c\u200d]"
)


class Row(NamedTuple):
    """One row of a table."""

    # The row number that a spreadsheet shows, from 1.
    number: int
    # Text is trimmed, and an empty cell is "".
    cells: list[Any]

    @property
    def filled_count(self) -> int:
        """The number of non-empty cells."""
        return len(self.cells) - self.cells.count("")

    @property
    def used_width(self) -> int:
        """The row's width, not counting empty cells at the end."""
        return next((index for index in range(len(self.cells), 0, -1) if self.cells[index - 1] != ""), 0)

    @property
    def first_value(self) -> Any:
        """The first non-empty cell."""
        return self.cells[0] or next((cell for cell in self.cells if cell != ""), "")

    @property
    def has_figures(self) -> bool:
        """Whether any cell looks like a number or a date."""
        return any(map(is_figure, self.cells))

    def repeats(self, other: "Row") -> bool:
        """Return whether both rows have the same cells, ignoring empty ones at the end."""
        return self.cells[0] == other.cells[0] and self.cells[: self.used_width] == other.cells[: other.used_width]


class BrokenCell(NamedTuple):
    """A cell without a usable value, such as a formula that has no result."""

    cause: str

    @classmethod
    def from_formula_error(cls, error: str) -> "BrokenCell":
        return cls(f"its formula gives the error {shorten(error)}")


UNCALCULATED = BrokenCell("its formula has no result yet; recalculate the workbook in a spreadsheet, and save it")


class Merge(NamedTuple):
    """A range of merged cells, with both ends included. Rows count from 1, and columns from 0."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def name(self) -> str:
        return f"{column_letter(self.left)}{self.top}:{column_letter(self.right)}{self.bottom}"


@dataclass(frozen=True)
class Grid:
    """The non-empty rows of a sheet or a text file. CSV, workbooks and HTML tables are all read into a Grid."""

    format: str
    rows: list[Row]
    # For the step's metadata.
    metadata: dict[str, Any]
    merges: Sequence[Merge] = ()
    # For CSV only: the cell separator, and whether the last row ends with a line break.
    delimiter: str = ""
    has_line_end: bool = True
    # See `Decoded.hint`.
    encoding_hint: str = ""
    # For workbooks only: the currency symbols and codes that the formats of its numbers show.
    currencies: Sequence[str] = ()

    def without_invisible_characters(self) -> "Grid":
        """Return a copy without the invisible characters that text copied from a web page often has.

        They would turn the same SKU into a different key.
        """
        rows = []
        for row in self.rows:
            if not "".join([cell for cell in row.cells if type(cell) is str]).isprintable():
                row = Row(row.number, [visible_text(cell) if type(cell) is str else cell for cell in row.cells])
                if not row.filled_count:
                    continue
            rows.append(row)
        return replace(self, rows=rows)


class CellBudget:
    """Counts cells before they are created, and refuses the file past the limit.

    A small file can span or repeat billions of cells.
    """

    def __init__(self) -> None:
        self._left = MAX_CELLS

    def spend(self, cells: int) -> None:
        self._left -= cells
        if self._left < 0:
            raise too_large_error()

    def spend_row(self) -> None:
        self.spend(ROW_BYTES // CELL_BYTES)


def visible_text(text: str) -> str:
    """Remove zero-width characters and surrounding whitespace."""
    return (text if text.isprintable() else _INVISIBLE.sub("", text)).strip()


def clean_text(text: str) -> str:
    """Trim a workbook's text, normalise its line breaks, and replace NUL, which cannot be stored, with U+FFFD."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\N{REPLACEMENT CHARACTER}").strip()


def is_figure(cell: Any) -> bool:
    """Return whether the cell is a figure, which here means anything that looks like a number or a date."""
    if not isinstance(cell, str) or len(cell) >= 40:
        return type(cell) in NUMBER_TYPES
    return bool(_FIGURE.fullmatch(cell) or (_SPELLED_AS_AMOUNT.search(cell) and may_be_number(cell)))


def cell_kind(cell: Any) -> str:
    """Return what a cell looks like: "number", "date", "text", or "" if it is empty."""
    if not is_figure(cell):
        return "" if cell == "" else "text"
    return "date" if isinstance(cell, str) and _DATE.match(cell) else "number"


def column_letter(index: int) -> str:
    """Return a column's name in a spreadsheet: "A" for 0, "AA" for 26."""
    return (column_letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
