"""Groups the words of a document into rows and cells, by their positions alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import groupby, pairwise

from ingest.readers.pages.words import Box, Page, Word

_MAX_CELL_LENGTH = 400


@dataclass(frozen=True, eq=False)
class Cell:
    """Words that follow each other with ordinary spaces: a table's cell, a label, or a line of a paragraph."""

    words: Sequence[Word]
    # From 1.
    page: int
    # The value of a workbook's cell that holds a number.
    number: Decimal | None = None

    @cached_property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def is_prose(self) -> bool:
        """Whether the cell is longer than any line of a page, like the terms of sale in a sheet."""
        return len(self.text) > _MAX_CELL_LENGTH

    @cached_property
    def box(self) -> Box:
        return Box.around(word.box for word in self.words)

    def part(self, start: int, end: int) -> "Cell":
        """Return the words that have a character in `text[start:end]`."""
        words, offset = [], 0
        for word in self.words:
            if offset < end and offset + len(word.text) > start:
                words.append(word)
            offset += len(word.text) + 1
        return Cell(words, self.page)


@dataclass(frozen=True, eq=False)
class Row:
    """The cells that stand side by side, from left to right."""

    cells: Sequence[Cell]
    page: int
    # The row's position among all rows of the document.
    index: int

    @cached_property
    def text(self) -> str:
        return " ".join(cell.text for cell in self.cells)

    @cached_property
    def box(self) -> Box:
        return Box.around(cell.box for cell in self.cells)

    def gap_to(self, lower: "Row") -> float:
        """Return the space down to a later row, in lines of text. It is infinite if that is on another page."""
        if lower.page != self.page:
            return float("inf")
        return (lower.box.top - self.box.bottom) / min(self.box.height, lower.box.height)


def find_rows(pages: Iterable[Page]) -> list[Row]:
    """Return the rows of all pages, in reading order."""
    rows: list[Row] = []
    for number, page in enumerate(pages, 1):
        for words in _side_by_side(word for word in page.words if word.box.height > 0):
            words = _without_letter_spacing(sorted(words, key=lambda word: word.box.left))
            cells = [Cell(each, number) for each in _split_at_gaps(words, 0.8 if page.is_scanned else 0.5)]
            rows.append(Row(cells, number, len(rows)))
    return rows


def cells_above(rows: Sequence[Row], row: Row, cell: Cell, max_gap: float) -> Iterator[tuple[Row, Cell]]:
    """Yield the cells of a block of text upwards from `cell`, until more than `max_gap` lines are empty."""
    return _stacked_cells(rows, range(row.index - 1, -1, -1), cell, max_gap)


def cells_below(rows: Sequence[Row], row: Row, cell: Cell, max_gap: float) -> Iterator[tuple[Row, Cell]]:
    """Yield the cells of a block of text downwards from `cell`, until more than `max_gap` lines are empty."""
    return _stacked_cells(rows, range(row.index + 1, len(rows)), cell, max_gap)


def _stacked_cells(rows: Sequence[Row], indexes: range, start: Cell, max_gap: float) -> Iterator[tuple[Row, Cell]]:
    last = start.box
    for row in (rows[index] for index in indexes):
        if row.page != start.page or _vertical_gap(row.box, last) > max_gap * start.box.height:
            return
        cell = max(row.cells, key=lambda each: each.box.horizontal_overlap(start.box))
        if cell.box.horizontal_overlap(start.box) > 0:
            yield row, cell
            last = cell.box


def _vertical_gap(one: Box, other: Box) -> float:
    return max(one.top, other.top) - min(one.bottom, other.bottom)


def _side_by_side(words: Iterable[Word]) -> Iterator[list[Word]]:
    row: list[Word] = []
    for word in sorted(words, key=lambda each: each.box.center_y):
        if row:
            first, last = row[0].box, row[-1].box
            height = min(word.box.height, max(first.height, last.height))
            # Words of different fonts, and those of a scan, are not exactly level.
            if word.box.center_y - last.center_y > 0.35 * height or word.box.center_y - first.center_y > 0.6 * height:
                yield row
                row = []
        row.append(word)
    if row:
        yield row


def _split_at_gaps(words: list[Word], widest_space: float) -> Iterator[list[Word]]:
    """Split a row where a gap is wider than a space, which is given as a share of the text's height."""
    cell = [words[0]]
    for previous, word in pairwise(words):
        gap, height = word.box.left - previous.box.right, min(previous.box.height, word.box.height)
        # In a typewriter font, a space is exactly as wide as each letter.
        is_one_letter_wide = any(abs(each.box.width / len(each.text) - gap) < gap / 25 for each in (previous, word))
        if gap > widest_space * height and not (is_one_letter_wide and gap < height):
            yield cell
            cell = []
        cell.append(word)
    yield cell


def _without_letter_spacing(words: list[Word]) -> list[Word]:
    """Join a title that is spelled out as `I N V O I C E`."""
    joined: list[Word] = []
    for are_letters, group in groupby(words, key=lambda word: len(word.text) == 1 and word.text.isalpha()):
        run = list(group)
        if are_letters and len(run) > 3 and all(b.box.left - a.box.right < 2 * a.box.height for a, b in pairwise(run)):
            texts, boxes, shown = zip(*run, strict=True)
            run = [Word("".join(texts), Box.around(boxes), Box.around(shown))]
        joined += run
    return joined
