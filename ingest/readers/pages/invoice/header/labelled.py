"""Finds values such as dates and numbers in a document, each with the labels that may belong to it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ingest.readers.pages.invoice.vocabulary import Label, read_label
from ingest.readers.pages.layout import Cell, Row, cells_above

# What ends one `label: value` and starts the next, within a cell.
_SEPARATOR = re.compile(r"[|•·●;(]|, | [-\N{EN DASH}] |(?<!\S)[^\s0-9]*[0-9]\S*")
_REMARK = re.compile(r"\([^()]*\)")


@dataclass(frozen=True)
class Sections:
    """A document's rows, and which of them are items. Header fields may stand anywhere else."""

    rows: Sequence[Row]
    item_rows: frozenset[Row]

    @cached_property
    def first_item(self) -> int:
        return min((row.index for row in self.item_rows), default=len(self.rows))

    @cached_property
    def last_item(self) -> int:
        return max((row.index for row in self.item_rows), default=len(self.rows))

    @cached_property
    def _first_item_by_page(self) -> dict[int, int]:
        return {row.page: row.index for row in sorted(self.item_rows, key=lambda row: -row.index)}

    def is_above_items(self, row: Row) -> bool:
        """Return whether a row stands above the first item, or above those of its own page."""
        return row.index < self._first_item_by_page.get(row.page, self.first_item)

    def cells(self, with_items: bool = False) -> Iterator[tuple[Row, Cell]]:
        rows = (row for row in self.rows if with_items or row not in self.item_rows)
        return ((row, cell) for row in rows for cell in row.cells if not cell.is_prose)

    def find(self, pattern: re.Pattern[str], with_items: bool = False) -> Iterator["Labelled"]:
        """Yield each match of the pattern's group `value`."""
        for row, cell in self.cells(with_items):
            for match in pattern.finditer(cell.text):
                yield Labelled(self.rows, row, cell, *match.span("value"))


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

    @property
    def after(self) -> str:
        return self.cell.text[self.end :]

    @cached_property
    def labels(self) -> list[Label]:
        """The label before the value in its own cell. Without one, the labels to the left of the cell and above it."""
        before = _REMARK.sub("", self.before).rstrip(" (-\N{EN DASH}")
        own = read_label(_SEPARATOR.split(before)[-1])
        if own.terms or re.search(r"\w", before):
            return [own]
        return [label for label in (self.label_on_left, self.label_above) if label]

    @cached_property
    def cell_on_left(self) -> Cell | None:
        cells = self.row.cells[: self.row.cells.index(self.cell)]
        return next((cell for cell in reversed(cells) if cell.text != ":"), None)

    @property
    def label_on_left(self) -> Label | None:
        return _as_label(self.cell_on_left) if self.cell_on_left else None

    @property
    def label_above(self) -> Label | None:
        return next((_as_label(cell) for _, cell in cells_above(self.rows, self.row, self.cell, 1.5)), None)


def _as_label(cell: Cell) -> Label | None:
    """Return the cell as a label, unless it holds a value itself."""
    text = _REMARK.sub("", cell.text).strip()
    return None if re.search(r"[0-9]|: *\w", text) else read_label(text)
