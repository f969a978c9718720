"""Finds values such as dates and numbers in a document, each with the labels that may belong to it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ingest.readers.pages.invoice.vocabulary import Label, read_label
from ingest.readers.pages.layout import Cell, Row, cells_above

# What ends one `label: value` and starts the next, within a cell.
_SEPARATOR = re.compile(r"[|•·●;(]|, | [-\N{EN DASH}] |\S*[0-9]\S*")


@dataclass(frozen=True, eq=False)
class Labelled:
    """A piece of a cell's text."""

    rows: Sequence[Row]
    row: Row
    cell: Cell
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.cell.text[self.start : self.end]

    @property
    def place(self) -> Cell:
        return self.cell.part(self.start, self.end)

    @property
    def before(self) -> str:
        return self.cell.text[: self.start]

    @cached_property
    def labels(self) -> list[Label]:
        """The label before the value in its own cell. Without one, the labels to the left of the cell and above it."""
        own = read_label(_SEPARATOR.split(self.before.rstrip(" (-\N{EN DASH}"))[-1])
        if own.terms or own.unknown_words or re.search(r"\w", self.before):
            return [own]
        return [label for label in (self.label_on_left, self.label_above) if label]

    @property
    def label_on_left(self) -> Label | None:
        cells = [cell for cell in self.row.cells if cell.box.right <= self.cell.box.left and cell.text != ":"]
        return _as_label(cells[-1]) if cells else None

    @property
    def label_above(self) -> Label | None:
        return next((_as_label(cell) for _, cell in cells_above(self.rows, self.row, self.cell, 1.5)), None)


def _as_label(cell: Cell) -> Label | None:
    """Return the cell as a label, unless it holds a value itself."""
    return None if re.search(r"[0-9]|: *\w", cell.text) else read_label(cell.text)


def find_values(rows: Sequence[Row], pattern: re.Pattern[str], skipped: set[Row]) -> Iterator[Labelled]:
    """Yield each match of the pattern's group `value`, outside the skipped rows."""
    for row in rows:
        for cell in () if row in skipped else row.cells:
            for match in pattern.finditer(cell.text):
                yield Labelled(rows, row, cell, *match.span("value"))
