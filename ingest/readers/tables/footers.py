"""Removes what stands below a table's line items, other than totals: notes, and the rows that `footerRows` names."""

import re

from ingest.readers.reading import Notes, UnreadableTable, listed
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
    if dropped and not is_footer_row(first := dropped[0]) and first.filled >= (kept or [header])[-1].filled:
        notes.warn(f"Row {first.number} looks like a line item, but `footerRows` drops it.", row=first.number)
    return kept


def _without_notes(header: Row, body: list[Row], notes: Notes) -> list[Row]:
    """A line item may have one cell too, so a note takes a sentence below an empty row, or the mark of a note."""
    start = len(body)
    for index in range(len(body) - 1, 0, -1):
        row = body[index]
        text = row.first
        if header.filled < 2 or row.filled > 1 or type(text) is not str or is_figure(text):
            break
        is_apart = row.number > body[index - 1].number + 1
        if _MARKED_AS_NOTE.match(text) or (is_apart and len(text.split()) > 2):
            start = index
    for row in body[start:]:
        message = f"Row {row.number} is a note below the table, and was passed over: {listed([row.first])}."
        notes.warn(f"{message} `footerRows: 0` keeps it.", row=row.number)
    return body[:start]


def refuse_second_table(header: Row, body: list[Row], footer_rows: int) -> None:
    """Refuse a second header, whose rows would be read under the first. `footer_rows` have been dropped already."""
    names = set(header.cells)
    for index, (above, row, below) in enumerate(zip(body, body[1:], body[2:], strict=False), 1):
        is_apart = row.number > above.number + 1 and below.number == row.number + 1
        is_reordered = row.cells[0] in names and header.filled > 1 and set(row.cells) == names
        if (is_reordered or (is_apart and _heads(row, below))) and not row.repeats(header):
            raise UnreadableTable(
                f"Row {row.number} looks like the header of another table. Set `headerRow: {row.number}` to read that"
                f" one, `footerRows: {len(body) - index + footer_rows}` to read the first, or `footerRows: 0` if it is"
                " a line item."
            )


def _heads(row: Row, below: Row) -> bool:
    figures = [index for index, cell in enumerate(below.cells[: len(row.cells)]) if is_figure(cell)]
    return bool(figures) and row.filled > 1 and not row.has_figures and all(row.cells[i] != "" for i in figures)
