"""The logic that all workbook formats share: choosing the sheet to read, and handling merged cells."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

from ingest.readers.reading import Notes, UnreadableDocument, UnreadableTable, quote_list
from ingest.readers.tables.grid import HEADER_SEARCH_ROWS, BrokenCell, CellBudget, Grid, Merge, Row
from ingest.readers.tables.headers import find_header, header_names, missing_columns
from ingest.readers.tables.options import TableOptions


class Sheet(NamedTuple):
    """A sheet's identity, without its cells."""

    title: str
    is_visible: bool
    # Whatever the `Book` needs to find the sheet again, such as a path or an index.
    key: str


class Book(Protocol):
    """The interface that the reader of each workbook format implements."""

    @property
    def sheets(self) -> Sequence[Sheet]: ...

    @property
    def currencies(self) -> Mapping[Sheet, set[str]]:
        """For each sheet, the `NumberFormat.currency` of the numbers that have been read from it."""

    def rows(self, sheet: Sheet, merges: list[Merge]) -> Iterator[Row]:
        """Yield the non-empty rows in order. Once they are exhausted, `merges` holds the sheet's merged ranges."""


def read_book(format: str, book: Book, options: TableOptions, notes: Notes) -> Grid:
    """Read the sheet that the options name, or else the only one that fits them."""
    sheet = _named_sheet(book, options.sheet) if options.sheet else _guess_sheet(book, options, notes)
    merges: list[Merge] = []
    rows = list(book.rows(sheet, merges))
    currencies = sorted(filter(None, book.currencies[sheet]))
    return Grid(format, _without_covered_cells(rows, merges), {"sheet": sheet.title}, merges, currencies=currencies)


def _without_covered_cells(rows: list[Row], merges: list[Merge]) -> list[Row]:
    """Clear the cells that a merged range hides. It shows only its first cell, but the others may still hold values."""
    numbers, budget = [row.number for row in rows], CellBudget()
    for merge in merges:
        for row in rows[bisect_left(numbers, merge.top) : bisect_right(numbers, merge.bottom)]:
            start, end = merge.left + (row.number == merge.top), min(merge.right + 1, len(row.cells))
            budget.spend(max(end - start, 1))
            row.cells[start:end] = [""] * (end - start)
    return [row for row in rows if row.filled_count] if merges else rows


def _named_sheet(book: Book, wanted: str | int) -> Sheet:
    """Find a sheet by its title, or else by its number among the visible sheets."""
    for sheet in book.sheets:
        if sheet.title.strip().casefold() == str(wanted).strip().casefold():
            return sheet
    visible = _visible(book)
    if isinstance(wanted, int) and wanted <= len(visible):
        return visible[wanted - 1]
    raise UnreadableTable(f"The workbook has no sheet {wanted!r}. Its sheets are {_titles(book)}.")


def _titles(book: Book) -> str:
    return quote_list(sheet.title for sheet in book.sheets) or "missing"


def _visible(book: Book) -> list[Sheet]:
    return [sheet for sheet in book.sheets if sheet.is_visible]


def _guess_sheet(book: Book, options: TableOptions, notes: Notes) -> Sheet:
    """Find the visible sheet that has the columns or, without `columns`, the first that has a table."""
    first_rows = {
        sheet: rows for sheet in _visible(book) if (rows := list(islice(book.rows(sheet, []), HEADER_SEARCH_ROWS)))
    }
    if not first_rows:
        raise UnreadableDocument(f"The workbook has no visible sheet with data. Its sheets are {_titles(book)}.")
    headers = {sheet: find_header(rows, options) for sheet, rows in first_rows.items()}
    if columns := options.columns:
        matching = [sheet for sheet in first_rows if not missing_columns(header_names(headers[sheet]), columns)]
        # A sheet with a header but no rows does not compete with the others.
        with_rows = [sheet for sheet in matching if first_rows[sheet][-1] is not headers[sheet]]
        competing = matching = with_rows or matching[:1]
    else:
        matching = [sheet for sheet, rows in first_rows.items() if sum(map(_has_several_values, rows)) > 1]
        competing = [sheet for sheet in matching if headers[sheet].repeats(headers[matching[0]])]
    if len(competing) > 1:
        raise UnreadableTable(
            f"The sheets {quote_list(sheet.title for sheet in competing)} have the same columns,"
            " and only one can be read. Set `sheet` to say which."
        )
    chosen = (matching or list(first_rows))[0]
    if not columns and (unread := [sheet.title for sheet in first_rows if sheet is not chosen]):
        notes.warn(f"Only the sheet {chosen.title!r} was read, and not {quote_list(unread)}. `sheet` chooses one.")
    return chosen


def _has_several_values(row: Row) -> bool:
    return row.filled_count - sum(type(cell) is BrokenCell for cell in row.cells) > 1
