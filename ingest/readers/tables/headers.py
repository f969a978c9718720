"""Finds a table's header below any titles, and says which cell of a row belongs to which key."""

import re
import unicodedata
from collections import Counter
from statistics import multimode
from typing import Any

from common.values.codec import as_text
from ingest.readers.reading import Notes, UnreadableDocument, UnreadableTable, listed
from ingest.readers.tables.grid import HEAD_ROWS, Row, is_figure, kind_of, letters
from ingest.readers.tables.options import Column, Columns, TableOptions
from loops.expressions.typed import may_be_number

# The index of each key's cell, or None for an optional column that the table lacks.
Places = dict[str, int | None]

_DIGITS, _LETTERS = re.compile("[0-9]+"), re.compile(r"[^\W\d]+")
_NO_HEADER_ADVICE = "If the table has no header, set `headerRow: 0`, which names its columns Column A, Column B, ..."


def header_of(rows: list[Row], options: TableOptions) -> Row:
    """Find the header among the rows, none of which is empty. Under `headerRow: 0`, make one up as row 0."""
    if options.header_row == 0:
        return made_up_header(max(len(row.cells) for row in rows))
    return rows[_find_header(rows, options)]


def made_up_header(width: int) -> Row:
    return Row(0, [f"Column {letters(index)}" for index in range(width)])


def refuse_data_as_header(header: Row, body: list[Row], columns: Columns | None) -> None:
    """Refuse a header that was guessed and looks like a line item, which would be lost."""
    if (columns and count_columns(header, columns)) or not (_has_values(header, body) or _resembles(header, body)):
        return
    advice = (
        f"It has none of the columns {listed(columns)}."
        if columns
        else f"If it is the header, set `headerRow: {header.number}`."
    )
    raise UnreadableTable(
        f"Row {header.number} looks like data, not like a header: {listed(filter(None, names_of(header)))}."
        f" {advice} {_NO_HEADER_ADVICE}"
    )


def _has_values(header: Row, body: list[Row]) -> bool:
    """Whether it has a figure, other than a name such as `10+` or `2026-01` above a column of amounts."""
    for index, cell in enumerate(header.cells):
        if is_figure(cell):
            below = [text for row in body[:HEAD_ROWS] if index < len(row.cells) and (text := as_text(row.cells[index]))]
            is_amount = may_be_number(name := as_text(cell)) and not name.endswith("+")
            if is_amount or not below or not all(map(may_be_number, below)):
                return True
    return False


def _resembles(header: Row, body: list[Row]) -> bool:
    """Whether the cells of a column all have the shape of its header."""
    rows = [row.cells for row in body[:HEAD_ROWS] if not row.repeats(header)]
    for index, shape in enumerate(map(_shape, header.cells)):
        is_telling = shape and len(rows) > (0 if "0" in shape else 1)
        if is_telling and all(index < len(row) and _shape(row[index]) == shape for row in rows):
            return True
    return False


def _shape(cell: Any) -> str:
    """Give `A-1` the shape of `B-72`, and `5 kg` that of `12 l`. A leading word stays, as in `Address 1`."""
    shape = _DIGITS.sub("0", as_text(cell))
    return _LETTERS.sub("a", shape) if "0" in shape and not shape[:3].isalpha() else shape


def refuse_data_above_header(titles: list[Row], header: Row, body: list[Row]) -> None:
    """Refuse a title that looks like the line items, as when a sheet was sorted together with its header."""
    patterns = {_pattern(row) for row in body[:HEAD_ROWS] if row.has_figures}
    for title in titles:
        # Two cells are also a label and its value, which an empty row or a colon tells from a line item.
        is_close = title.number == header.number - 1 and not _is_labelled_value(title)
        if (title.filled > 2 or (title.filled == 2 and is_close)) and _pattern(title) in patterns:
            raise UnreadableTable(
                f"Row {title.number} looks like a line item, but stands above the header in row {header.number}."
                f" If it is a title, set `headerRow: {header.number}`. {_NO_HEADER_ADVICE}"
            )


def _pattern(row: Row) -> tuple[tuple[int, str], ...]:
    """List where a row has its numbers and dates."""
    return tuple((index, kind_of(cell)) for index, cell in enumerate(row.cells) if is_figure(cell))


def _find_header(rows: list[Row], options: TableOptions) -> int:
    if options.header_row:
        return next((index for index, row in enumerate(rows) if row.number >= options.header_row), len(rows) - 1)
    head = rows[:HEAD_ROWS]
    if options.columns:
        scores = [count_columns(row, options.columns) for row in head]
        if max(scores):
            return scores.index(max(scores))
    return _guess_header(head)


def _guess_header(head: list[Row]) -> int:
    """The first row that is as wide as the table. In doubt an earlier one, so that no data passes for a title."""
    several = [row for row in head if row.filled > 1] or head
    extent, filled = max(multimode(row.extent for row in several)), max(multimode(row.filled for row in several))
    wide = [index for index, row in enumerate(head) if row.extent >= extent and row.filled * 2 > filled]
    wide = [index for index in wide if not _is_labelled_value(head[index])] or wide
    found = wide[0] if wide else head.index(several[0])
    # A title with a comma in it is as wide as a table of two columns.
    for index in wide[1:4]:
        is_apart = head[index].number > head[index - 1].number + 1 and _adjoin(head, index + 1)
        if is_apart and head[index].filled == 2 and _heads_figures(head, index) and not _heads_figures(head, found):
            return index
    if _heads_figures(head, found):
        return found
    # The header may be narrower than its rows: a column has no name, or the rows have stray separators.
    above = [index for index in range(found) if head[index].filled > 1 and not head[index].has_figures]
    above = [index for index in above if not as_text(head[index].cells[0]).endswith(":")]
    narrow = [index for index in above if _adjoin(head, index + 1) or head[index].filled > 2]
    return narrow[-1] if narrow else found


def _is_labelled_value(row: Row) -> bool:
    """Such as "Supplier:" and its name, which are as wide as a table of two columns."""
    return [as_text(cell).endswith(":") for cell in row.cells if cell != ""] == [True, False]


def _adjoin(head: list[Row], index: int) -> bool:
    return index < len(head) and head[index].number == head[index - 1].number + 1


def _heads_figures(head: list[Row], index: int) -> bool:
    return not head[index].has_figures and index + 1 < len(head) and head[index + 1].has_figures


def _fold(header: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", header).casefold())) or header.strip()


def names_of(row: Row) -> list[str]:
    return [as_text(cell) for cell in row.cells]


def count_columns(row: Row, columns: Columns) -> int:
    headers = {_fold(name) for name in names_of(row) if name}
    return sum(not headers.isdisjoint(map(_fold, [key, *column.headers])) for key, column in columns.items())


def missing_columns(names: list[str], columns: Columns) -> list[str]:
    return [key for key, column in columns.items() if column.required and not _matches(names, [key, *column.headers])]


def optional_places(header: Row, columns: Columns) -> set[int]:
    """Find the indexes of the columns that are not required."""
    names = names_of(header)
    optional = [[key, *column.headers] for key, column in columns.items() if not column.required]
    return {index for wanted in optional for index in _matches(names, wanted)}


def place_columns(names: list[str], columns: Columns, where: str, notes: Notes) -> Places:
    missing = missing_columns(names, columns)
    places = {} if missing else {key: _place(names, key, column, notes) for key, column in columns.items()}
    if all(index is None for index in places.values()):
        wanted = " and ".join(" or ".join(map(repr, [key, *columns[key].headers])) for key in missing or columns)
        lack = f"columns {wanted} are" if len(missing or columns) > 1 else f"column {wanted} is"
        raise UnreadableDocument(f"The {lack} missing. The headers {where} are {listed(filter(None, names))}.")
    return places


def _matches(names: list[str], wanted: list[str]) -> list[int]:
    """Punctuation decides only between headers that differ in nothing else, as "Tax %" and "Tax $" do."""
    folded, exact = set(map(_fold, wanted)), {name.casefold() for name in wanted}
    found = [index for index, name in enumerate(names) if name and _fold(name) in folded]
    if len({_fold(names[index]) for index in found}) == 1:
        return [index for index in found if names[index].casefold() in exact] or found
    return found


def _place(names: list[str], key: str, column: Column, notes: Notes) -> int | None:
    own = _matches(names, [key])
    found = _matches(names, column.headers) or own
    if len(found) > 1:
        rivals = " and ".join(f"{listed([names[index]])} (column {letters(index)})" for index in found[:5])
        raise UnreadableDocument(f"Several headers match the column {key!r}: {rivals}. Rename or remove all but one.")
    if own and found != own:
        notes.warn(f"{key} is read from {listed([names[found[0]]])}, and not from {listed([names[own[0]]])}.", key)
    return found[0] if found else None


def place_headers(names: list[str], unnamed: list[int], notes: Notes) -> Places:
    """Without `columns`, every column with a header or a value gets a key of its own."""
    places: Places = {}
    taken, uses, has_values = set(names), Counter[str](), set(unnamed)
    for index, name in enumerate(names):
        if not name and index not in has_values:
            continue
        key = base = name or f"Column {letters(index)}"
        while key in places or (key != name and key in taken):
            uses[base] += 1
            key = f"{base} ({uses[base] + 1})"
        if key != name:
            cause = f"repeats the header {listed([name])}" if name else "has no header"
            notes.warn(f"Column {letters(index)} {cause}, so its key is {listed([key])}.", key)
        places[key] = index
    return places
