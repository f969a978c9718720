"""What workbooks of every format share: which sheet is read, and what its merged cells show."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

from ingest.readers.reading import Notes, UnreadableDocument, UnreadableTable, listed
from ingest.readers.tables.grid import HEAD_ROWS, BrokenCell, CellBudget, Grid, Merge, Row
from ingest.readers.tables.headers import header_of, missing_columns, names_of
from ingest.readers.tables.options import TableOptions


class Sheet(NamedTuple):
    title: str
    is_visible: bool
    # By which its book finds it.
    key: str


class Book(Protocol):
    @property
    def sheets(self) -> Sequence[Sheet]: ...

    def rows(self, sheet: Sheet, merges: list[Merge]) -> Iterator[Row]:
        """Yield the rows that are not empty, in order. By the last, the merged ranges have been added to `merges`."""


def read_book(format: str, book: Book, options: TableOptions, notes: Notes) -> Grid:
    """Read the sheet that the options name, or else the only one that fits them."""
    sheet = _named_sheet(book, options.sheet) if options.sheet else _likely_sheet(book, options, notes)
    merges: list[Merge] = []
    rows = list(book.rows(sheet, merges))
    return Grid(format, _without_covered_cells(rows, merges), {"sheet": sheet.title}, merges)


def _without_covered_cells(rows: list[Row], merges: list[Merge]) -> list[Row]:
    """A merged range shows its first cell. The others may still hold values, which nobody can see."""
    numbers, budget = [row.number for row in rows], CellBudget()
    for merge in merges:
        for row in rows[bisect_left(numbers, merge.top) : bisect_right(numbers, merge.bottom)]:
            start, end = merge.left + (row.number == merge.top), min(merge.right + 1, len(row.cells))
            budget.spend(max(end - start, 1))
            row.cells[start:end] = [""] * (end - start)
    return [row for row in rows if row.filled] if merges else rows


def _named_sheet(book: Book, wanted: str | int) -> Sheet:
    for sheet in book.sheets:
        if sheet.title.strip().casefold() == str(wanted).strip().casefold():
            return sheet
    visible = _visible(book)
    if isinstance(wanted, int) and wanted <= len(visible):
        return visible[wanted - 1]
    raise UnreadableTable(f"The workbook has no sheet {wanted!r}. Its sheets are {_titles(book)}.")


def _titles(book: Book) -> str:
    return listed(sheet.title for sheet in book.sheets) or "missing"


def _visible(book: Book) -> list[Sheet]:
    return [sheet for sheet in book.sheets if sheet.is_visible]


def _likely_sheet(book: Book, options: TableOptions, notes: Notes) -> Sheet:
    """Find the visible sheet that has the columns or, without `columns`, the first that has a table."""
    heads = {sheet: head for sheet in _visible(book) if (head := list(islice(book.rows(sheet, []), HEAD_ROWS)))}
    if not heads:
        raise UnreadableDocument(f"The workbook has no visible sheet with data. Its sheets are {_titles(book)}.")
    headers = {sheet: header_of(head, options) for sheet, head in heads.items()}
    if columns := options.columns:
        fitting = [sheet for sheet in heads if not missing_columns(names_of(headers[sheet]), columns)]
        # An empty form is no rival.
        rivals = fitting = [sheet for sheet in fitting if heads[sheet][-1] is not headers[sheet]] or fitting[:1]
    else:
        fitting = [sheet for sheet, head in heads.items() if sum(map(_has_several_values, head)) > 1]
        rivals = [sheet for sheet in fitting if headers[sheet].repeats(headers[fitting[0]])]
    if len(rivals) > 1:
        raise UnreadableTable(
            f"The sheets {listed(sheet.title for sheet in rivals)} have the same columns, and only one can be read."
            " Set `sheet` to say which."
        )
    chosen = (fitting or list(heads))[0]
    if not columns and (unread := [sheet.title for sheet in heads if sheet is not chosen]):
        notes.warn(f"Only the sheet {chosen.title!r} was read, and not {listed(unread)}. `sheet` chooses one.")
    return chosen


def _has_several_values(row: Row) -> bool:
    return row.filled - sum(type(cell) is BrokenCell for cell in row.cells) > 1
