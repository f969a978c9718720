"""Checks that a CSV file's rows fit its header. A separator too many or too few moves cells into other columns."""

import re
from functools import cached_property
from statistics import multimode

from ingest.readers.reading import Notes, UnreadableDocument, UnreadableTable, listed
from ingest.readers.tables.grid import HEAD_ROWS, Grid, Row, kind_of, letters
from ingest.readers.tables.headers import optional_places
from ingest.readers.tables.options import Columns

_LONE_HEADER = re.compile(r"\w[-\w ./()%]*")
# Two cells that were one amount, such as 1,234.50 or 12,50 €.
_SPLIT_AMOUNT = re.compile(r"[^\w,]{0,3}[0-9][0-9.]*,[0-9]{1,3}(?:\.[0-9]+)?[^\w,]{0,3}")


def refuse_prose(header: Row, body: list[Row], has_line_end: bool) -> None:
    """Any text splits into rows and cells. With no columns to look for, it has to look like a table."""
    head, long = [header, *body[:HEAD_ROWS]], [cell for cell in header.cells if len(cell.split()) > 3]
    if len(header.cells) == 1:
        is_table = bool(body and _LONE_HEADER.fullmatch(header.cells[0])) and not long
    elif not body:
        is_table = has_line_end and not long
    else:
        is_table = 2 * sum(len(row.cells) > 1 for row in head) > len(head) and header.filled > 1
    if not is_table or any(cell.endswith((".", "!")) for cell in long):
        raise UnreadableDocument(f"The file is text, but no table: it has the line {listed([','.join(header.cells)])}.")


class WidthCheck:
    """Refuses a row whose figures may have moved, and warns of other rows of an odd width."""

    def __init__(self, grid: Grid, header: Row, body: list[Row], columns: Columns | None, notes: Notes) -> None:
        self._grid, self._header, self._body, self._columns, self._notes = grid, header, body, columns, notes
        self._width, self._named = len(header.cells), header.extent

    def run(self) -> None:
        widths = multimode(len(row.cells) for row in self._body) or [self._width]
        usual = max(self._width, min(widths, key=lambda width: abs(width - self._width)))
        for row in self._body:
            if len(row.cells) > self._named:
                self._check_long(row, usual)
        short = [row for row in self._body if len(row.cells) < self._named]
        self._refuse_if_cut_short(short)
        # A program that leaves out empty last cells does so in every row.
        is_trimmed = len(short) > 1 and all(row.cells[-1] != "" for row in self._body)
        for row in short:
            self._check_short(row, is_trimmed)

    @cached_property
    def _kinds(self) -> list[set[str]]:
        """What each named column holds in the first rows that are as wide as the header."""
        regular = [row for row in self._body if self._named <= len(row.cells) <= self._width][:HEAD_ROWS]
        return [{kind_of(row.cells[index]) for row in regular} for index in range(self._named)]

    @cached_property
    def _optional(self) -> set[int]:
        return optional_places(self._header, self._columns or {})

    def _has_stray_cell(self, row: Row) -> bool:
        """Whether it has a figure in a column that has none, or the other way round."""
        pairs = zip(map(kind_of, row.cells), self._kinds, strict=False)
        return any(kind and usual - {""} and kind not in usual for kind, usual in pairs)

    def _check_long(self, row: Row, usual: int) -> None:
        advice = f"A cell with {self._grid.delimiter!r} in it needs quotes around it."
        if len(row.cells) > self._width and row.extent > self._width:
            raise UnreadableTable(
                f"Row {row.number} has {row.extent} cells, but the header has {self._width}. {advice}"
            )
        if self._named and row.cells[self._named] and self._grid.delimiter == ",":
            pair = ",".join(row.cells[self._named - 1 : self._named + 1])
            if _SPLIT_AMOUNT.fullmatch(pair):
                raise UnreadableTable(
                    f"Row {row.number} has a value in column {letters(self._named)}, which has no header, so {pair!r}"
                    f" may be one amount. {advice} Otherwise give the column a header."
                )
        if len(row.cells) > usual:
            message = f"Row {row.number} has more separators than the header, so cells may have slipped."
            # If the last column is always filled, a separator too many would have pushed its cell out.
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
        count, last = len(row.cells), kind_of(row.cells[-1])
        message = f"Row {row.number} has only {count} of {self._named} cells"
        missing = range(count, self._named)
        fits_later = last in ("number", "date") and any(last in self._kinds[index] for index in missing)
        may_have_moved = fits_later or (row.has_figures and self._has_stray_cell(row))
        if may_have_moved and not is_trimmed and not self._optional.issuperset(missing):
            raise UnreadableTable(
                f"{message}, so its figures may stand in the wrong columns. Add the missing separators or, if rows"
                " may leave out their last cells, give those columns `required: false`."
            )
        self._notes.warn(f"{message}; the last ones are taken as empty.", row=row.number)
