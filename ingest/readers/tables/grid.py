"""Rows of cells, before any of them is known to be the header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from common.values.arithmetic import NUMBER_TYPES
from common.values.codec import shorten
from ingest.readers.reading import MAX_UNPACKED_BYTES, too_large_unpacked
from loops.expressions.typed import may_be_number

# How far down a header is looked for, in rows that are not empty.
HEAD_ROWS = 100
# What a row and a cell count for, besides the keys, when a table is held against the unpacked size.
ROW_BYTES, CELL_BYTES = 100, 8
MAX_CELLS = MAX_UNPACKED_BYTES // CELL_BYTES

_FIGURE = re.compile(r"[^\w]{0,3}(?:[A-Z]{3} ?)?[0-9][-0-9.,'/:\s]*(?:[A-Z]{3}|[^\w]{0,3})")
# Tells `2 zł` and `R$ 1,50` from the codes `R2` and `R-2`, which could be read as amounts too.
_SPELLED_AS_AMOUNT = re.compile(r"[0-9][ .,€$£]|[ .$][0-9]")
_DATE = re.compile(r"[0-9]{1,4}([-./])[0-9]{1,2}\1[0-9]{1,4}\b")
# Zero-width spaces, soft hyphens and marks of direction. The two joiners stay between letters outside ASCII, because
# they are part of the spelling of Persian, Indian scripts and emoji.
_INVISIBLE = re.compile(
    "[\u00ad\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff]|(?<![^\0-\u05ff])[\u200c\u200d]"
)


class Row(NamedTuple):
    # As a spreadsheet shows it.
    number: int
    # Text is trimmed, and an empty cell is "".
    cells: list[Any]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def extent(self) -> int:
        """Up to its last cell that is filled."""
        return next((index for index in range(len(self.cells), 0, -1) if self.cells[index - 1] != ""), 0)

    @property
    def first(self) -> Any:
        """Its first cell that is filled."""
        return self.cells[0] or next((cell for cell in self.cells if cell != ""), "")

    @property
    def has_figures(self) -> bool:
        return any(map(is_figure, self.cells))

    def repeats(self, other: "Row") -> bool:
        """Whether it has the same cells, apart from empty ones at the end."""
        return self.cells[0] == other.cells[0] and self.cells[: self.extent] == other.cells[: other.extent]


class BrokenCell(NamedTuple):
    """A cell without a usable value, such as a formula that has no result."""

    cause: str

    @classmethod
    def of_error(cls, error: str) -> "BrokenCell":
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
        return f"{letters(self.left)}{self.top}:{letters(self.right)}{self.bottom}"


@dataclass(frozen=True)
class Grid:
    """The rows of a sheet or a text file that are not empty. Every format of table is read into one of these."""

    format: str
    rows: list[Row]
    # For the step's metadata.
    metadata: dict[str, Any]
    merges: Sequence[Merge] = ()
    # Only of a CSV file: what separates its cells, and whether its last row ends with a line break.
    delimiter: str = ""
    has_line_end: bool = True
    encoding_doubt: str = ""

    def without_invisible_characters(self) -> "Grid":
        """Drop what copying from a web page leaves in a cell, where it would make another key of the same SKU."""
        rows = []
        for row in self.rows:
            if not "".join([cell for cell in row.cells if type(cell) is str]).isprintable():
                row = Row(row.number, [visible_text(cell) if type(cell) is str else cell for cell in row.cells])
                if not row.filled:
                    continue
            rows.append(row)
        return replace(self, rows=rows)


class CellBudget:
    """Counts cells before they are made, because a small file can span or repeat billions."""

    def __init__(self) -> None:
        self._left = MAX_CELLS

    def spend(self, cells: int) -> None:
        self._left -= cells
        if self._left < 0:
            raise too_large_unpacked()

    def spend_row(self) -> None:
        self.spend(ROW_BYTES // CELL_BYTES)


def visible_text(text: str) -> str:
    """Drop the characters that have no width, and the spaces around the rest."""
    return (text if text.isprintable() else _INVISIBLE.sub("", text)).strip()


def tidy_text(text: str) -> str:
    """Trim a workbook's text. A line break becomes a line feed alone, and NUL, which no text can hold, U+FFFD."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\N{REPLACEMENT CHARACTER}").strip()


def is_figure(cell: Any) -> bool:
    """It looks like a number or a date."""
    if not isinstance(cell, str) or len(cell) >= 40:
        return type(cell) in NUMBER_TYPES
    return bool(_FIGURE.fullmatch(cell) or (_SPELLED_AS_AMOUNT.search(cell) and may_be_number(cell)))


def kind_of(cell: Any) -> str:
    """Say what a cell looks like: "number", "date", "text", or "" if it is empty."""
    if not is_figure(cell):
        return "" if cell == "" else "text"
    return "date" if isinstance(cell, str) and _DATE.match(cell) else "number"


def letters(index: int) -> str:
    """A column as a spreadsheet names it."""
    return (letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
