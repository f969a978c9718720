"""Removes what follows a table's line items, other than totals: notes, and the rows that `footerRows` drops."""

import re

from ingest.readers.reading import Notes, UnreadableTable, quote_list
from ingest.readers.tables.grid import Row, is_figure
from ingest.readers.tables.totals import is_footer_row

_MARKED_AS_NOTE = re.compile(r"```$|[#*]+ |\([0-9]+ rows?\b")


def without_footer(header: Row, body: list[Row], footer_rows: int | None, notes: Notes) -> list[Row]:
    """Drop the last `footer_rows` rows or, if that is not set, the notes at the end."""
    if footer_rows is None:
        return _without_notes(header, body, notes)
    if footer_rows > len(body):
        raise UnreadableTable(f"`footerRows` is {footer_rows}, but the table has only {len(body)} below its header.")
    kept, dropped = body[: len(body) - footer_rows], body[len(body) - footer_rows :]
    if dropped and not is_footer_row(first := dropped[0]) and first.filled_count >= (kept or [header])[-1].filled_count:
        notes.warn(f"Row {first.number} looks like a line item, but `footerRows` drops it.", row=first.number)
    return kept


def _without_notes(header: Row, body: list[Row], notes: Notes) -> list[Row]:
    """Drop the notes at the end of the table, with a warning for each.

    A line item may also have a single cell, so a row counts as a note only if it is a sentence below an empty row, or
    starts with a marker such as `*`.
    """
    start = len(body)
    for index in range(len(body) - 1, 0, -1):
        row = body[index]
        text = row.first_value
        if header.filled_count < 2 or row.filled_count > 1 or type(text) is not str or is_figure(text):
            break
        follows_gap = row.number > body[index - 1].number + 1
        if _MARKED_AS_NOTE.match(text) or (follows_gap and len(text.split()) > 2):
            start = index
    for row in body[start:]:
        message = f"Row {row.number} is a note below the table, and was skipped: {quote_list([row.first_value])}."
        notes.warn(f"{message} `footerRows: 0` keeps it.", row=row.number)
    return body[:start]


def refuse_second_table(header: Row, body: list[Row], footer_rows: int) -> None:
    """Refuse a file with a second header, whose rows would be read as part of the first table.

    `footer_rows` is the number of rows that were already dropped from `body`.
    """
    names = set(header.cells)
    for index, (above, row, below) in enumerate(zip(body, body[1:], body[2:], strict=False), 1):
        follows_gap = row.number > above.number + 1 and below.number == row.number + 1
        is_reordered = row.cells[0] in names and header.filled_count > 1 and set(row.cells) == names
        if (is_reordered or (follows_gap and _looks_like_header(row, below))) and not row.repeats(header):
            raise UnreadableTable(
                f"Row {row.number} looks like the header of another table. Set `headerRow: {row.number}` to read that"
                f" one, `footerRows: {len(body) - index + footer_rows}` to read the first, or `footerRows: 0` if it is"
                " a line item."
            )


def _looks_like_header(row: Row, below: Row) -> bool:
    """Return whether `row` looks like a header for `below`: it has words above all of that row's numbers and dates."""
    figures = [index for index, cell in enumerate(below.cells[: len(row.cells)]) if is_figure(cell)]
    return bool(figures) and row.filled_count > 1 and not row.has_figures and all(row.cells[i] != "" for i in figures)
