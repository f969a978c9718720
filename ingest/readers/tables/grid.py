"""Rows of cells, before any of them is known to be the header."""

import re
from typing import Any, NamedTuple

from stores.values.arithmetic import NUMBER_TYPES

# How far down a header is looked for, in rows that are not empty.
HEAD_ROWS = 100

_FIGURE = re.compile(r"[^\w]{0,3}(?:[A-Z]{3} ?)?[0-9][-0-9.,'/:\s]*(?:[A-Z]{3}|[^\w]{0,3})")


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
    def has_figures(self) -> bool:
        return any(map(is_figure, self.cells))


class BrokenCell(NamedTuple):
    """A formula without a result."""

    cause: str


def is_figure(cell: Any) -> bool:
    """It looks like a number or a date."""
    return type(cell) in NUMBER_TYPES or (isinstance(cell, str) and len(cell) < 40 and bool(_FIGURE.fullmatch(cell)))


def letters(index: int) -> str:
    """A column as a spreadsheet names it."""
    return (letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
