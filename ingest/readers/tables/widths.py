"""Checks that a CSV file's rows match its header. An extra or missing separator shifts cells into other columns."""

import re
from functools import cached_property
from statistics import multimode

from ingest.readers.reading import Notes, UnreadableDocument, UnreadableTable, quote_list
from ingest.readers.tables.grid import HEADER_SEARCH_ROWS, Grid, Row, cell_kind, column_letter
from ingest.readers.tables.headers import optional_indexes
from ingest.readers.tables.options import Columns

_SINGLE_COLUMN_HEADER = re.compile(r"\w[-\w ./()%]*")
# Two cells that may have been one amount, such as 1,234.50 or 12,50 €.
_SPLIT_AMOUNT = re.compile(r"[^\w,]{0,3}[0-9][0-9.]*,[0-9]{1,3}(?:\.[0-9]+)?[^\w,]{0,3}")


def refuse_prose(header: Row, body: list[Row], has_line_end: bool) -> None:
    """Refuse text that does not look like a table.

    Any text can be split into rows and cells, so this check is needed when there are no configured columns to look for.
    """
    head, long = [header, *body[:HEADER_SEARCH_ROWS]], [cell for cell in header.cells if len(cell.split()) > 3]
    if len(header.cells) == 1:
        is_table = bool(body and _SINGLE_COLUMN_HEADER.fullmatch(header.cells[0])) and not long
    elif not body:
        is_table = has_line_end and not long
    else:
        is_table = 2 * sum(len(row.cells) > 1 for row in head) > len(head) and header.filled_count > 1
    if not is_table or any(cell.endswith((".", "!")) for cell in long):
        line = quote_list([",".join(header.cells)])
        raise UnreadableDocument(f"The file is text, but not a table: it has the line {line}.")


class WidthCheck:
    """Refuses a row whose figures may have shifted, and warns about other rows of an unexpected width."""

    def __init__(self, grid: Grid, header: Row, body: list[Row], columns: Columns | None, notes: Notes) -> None:
        self._grid, self._header, self._body, self._columns, self._notes = grid, header, body, columns, notes
        self._width, self._named_width = len(header.cells), header.used_width

    def run(self) -> None:
        widths = multimode(len(row.cells) for row in self._body) or [self._width]
        usual = max(self._width, min(widths, key=lambda width: abs(width - self._width)))
        for row in self._body:
            if len(row.cells) > self._named_width:
                self._check_long(row, usual)
        short = [row for row in self._body if len(row.cells) < self._named_width]
        self._refuse_if_cut_short(short)
        # A program that omits empty cells at the end of a row does so in every row.
        is_trimmed = len(short) > 1 and all(row.cells[-1] != "" for row in self._body)
        for row in short:
            self._check_short(row, is_trimmed)

    @cached_property
    def _kinds(self) -> list[set[str]]:
        """The kinds of cell in each named column, sampled from the first rows that match the header's width."""
        regular = [row for row in self._body if self._named_width <= len(row.cells) <= self._width][:HEADER_SEARCH_ROWS]
        return [{cell_kind(row.cells[index]) for row in regular} for index in range(self._named_width)]

    @cached_property
    def _optional(self) -> set[int]:
        return optional_indexes(self._header, self._columns or {})

    def _has_stray_cell(self, row: Row) -> bool:
        """Return whether the row has a cell of an unusual kind for its column, such as a number among text."""
        pairs = zip(map(cell_kind, row.cells), self._kinds, strict=False)
        return any(kind and usual - {""} and kind not in usual for kind, usual in pairs)

    def _check_long(self, row: Row, usual: int) -> None:
        advice = f"A cell with {self._grid.delimiter!r} in it needs quotes around it."
        if len(row.cells) > self._width and row.used_width > self._width:
            raise UnreadableTable(
                f"Row {row.number} has {row.used_width} cells, but the header has {self._width}. {advice}"
            )
        if self._named_width and row.cells[self._named_width] and self._grid.delimiter == ",":
            pair = ",".join(row.cells[self._named_width - 1 : self._named_width + 1])
            if _SPLIT_AMOUNT.fullmatch(pair):
                raise UnreadableTable(
                    f"Row {row.number} has a value in column {column_letter(self._named_width)}, which has no header,"
                    f" so {pair!r} may be one amount. {advice} Otherwise give the column a header."
                )
        if len(row.cells) > usual:
            message = f"Row {row.number} has more separators than the header, so cells may have shifted."
            # If the last column is always filled, an extra separator would have pushed its cell beyond the header.
            if not self._kinds or "" in self._kinds[-1] or not self._kinds[-1] or self._has_stray_cell(row):
                raise UnreadableTable(f"{message} {advice}")
            self._notes.warn(message, row=row.number)

    def _refuse_if_cut_short(self, short: list[Row]) -> None:
        is_last_row = bool(short) and short == self._body[-1:] and short[0].number == self._grid.rows[-1].number
        is_remark = is_last_row and len(short[0].cells) == 1 and " " in short[0].cells[0]
        if len(self._body) > 1 and is_last_row and not self._grid.has_line_end and not is_remark:
            row = short[0]
            raise UnreadableTable(
                f"The file seems cut short: row {row.number} ends after {len(row.cells)} of {self._width} cells."
            )

    def _check_short(self, row: Row, is_trimmed: bool) -> None:
        count, last = len(row.cells), cell_kind(row.cells[-1])
        message = f"Row {row.number} has only {count} of {self._named_width} cells"
        missing = range(count, self._named_width)
        fits_later = last in ("number", "date") and any(last in self._kinds[index] for index in missing)
        may_have_moved = fits_later or (row.has_figures and self._has_stray_cell(row))
        if may_have_moved and not is_trimmed and not self._optional.issuperset(missing):
            raise UnreadableTable(
                f"{message}, so its figures may be in the wrong columns. Add the missing separators or, if rows"
                " may leave out their last cells, give those columns `required: false`."
            )
        self._notes.warn(f"{message}; the last ones are read as empty.", row=row.number)
