"""Finds a table's header below any title rows, and maps each key to its column."""

import re
import unicodedata
from collections import Counter
from statistics import multimode
from typing import Any

from common.values.codec import as_text
from ingest.readers.reading import Notes, UnreadableDocument, UnreadableTable, quote_list
from ingest.readers.tables.grid import HEADER_SEARCH_ROWS, Row, cell_kind, column_letter, is_figure
from ingest.readers.tables.options import Column, Columns, TableOptions
from loops.expressions.typed import may_be_number

# Maps each key to the index of its column, or to None for an optional column that the table lacks.
ColumnIndexes = dict[str, int | None]

_DIGITS, _LETTERS = re.compile("[0-9]+"), re.compile(r"[^\W\d]+")
_NO_HEADER_ADVICE = "If the table has no header, set `headerRow: 0`, which names its columns Column A, Column B, ..."


def find_header(rows: list[Row], options: TableOptions) -> Row:
    """Find the header among non-empty rows. With `headerRow: 0`, generate one as row 0."""
    if options.header_row == 0:
        return generated_header(max(len(row.cells) for row in rows))
    return rows[_header_index(rows, options)]


def generated_header(width: int) -> Row:
    """Build the header "Column A", "Column B", ... for a table that has none."""
    return Row(0, [f"Column {column_letter(index)}" for index in range(width)])


def refuse_data_as_header(header: Row, body: list[Row], columns: Columns | None) -> None:
    """Refuse a guessed header that looks like a line item, because that item would be lost."""
    if (columns and count_columns(header, columns)) or not (
        _has_data_values(header, body) or _resembles_body(header, body)
    ):
        return
    advice = (
        f"It has none of the columns {quote_list(columns)}."
        if columns
        else f"If it is the header, set `headerRow: {header.number}`."
    )
    raise UnreadableTable(
        f"Row {header.number} looks like data, not like a header: {quote_list(filter(None, header_names(header)))}."
        f" {advice} {_NO_HEADER_ADVICE}"
    )


def _has_data_values(header: Row, body: list[Row]) -> bool:
    """Return whether the header has a figure, other than a label such as `10+` or `2026-01` above amounts."""
    for index, cell in enumerate(header.cells):
        if is_figure(cell):
            below = [
                text
                for row in body[:HEADER_SEARCH_ROWS]
                if index < len(row.cells) and (text := as_text(row.cells[index]))
            ]
            is_amount = may_be_number(name := as_text(cell)) and not name.endswith("+")
            if is_amount or not below or not all(map(may_be_number, below)):
                return True
    return False


def _resembles_body(header: Row, body: list[Row]) -> bool:
    """Return whether, in some column, all cells have the same shape as the header cell."""
    rows = [row.cells for row in body[:HEADER_SEARCH_ROWS] if not row.repeats(header)]
    for index, shape in enumerate(map(_shape, header.cells)):
        is_conclusive = shape and len(rows) > (0 if "0" in shape else 1)
        if is_conclusive and all(index < len(row) and _shape(row[index]) == shape for row in rows):
            return True
    return False


def _shape(cell: Any) -> str:
    """Reduce a cell to its pattern of letters and digits, so that `A-1` matches `B-72`, and `5 kg` matches `12 l`.

    A cell that starts with a word, such as `Address 1`, keeps its letters.
    """
    shape = _DIGITS.sub("0", as_text(cell))
    return _LETTERS.sub("a", shape) if "0" in shape and not shape[:3].isalpha() else shape


def refuse_data_above_header(titles: list[Row], header: Row, body: list[Row]) -> None:
    """Refuse a title that looks like the line items, as when a sheet was sorted together with its header."""
    patterns = {_figure_pattern(row) for row in body[:HEADER_SEARCH_ROWS] if row.has_figures}
    for title in titles:
        # A row of two cells may be a label and its value. It is, if it has a colon or is set apart from the header.
        is_close = title.number == header.number - 1 and not _is_labelled_value(title)
        if (title.filled_count > 2 or (title.filled_count == 2 and is_close)) and _figure_pattern(title) in patterns:
            raise UnreadableTable(
                f"Row {title.number} looks like a line item, but is above the header in row {header.number}."
                f" If it is a title, set `headerRow: {header.number}`. {_NO_HEADER_ADVICE}"
            )


def _figure_pattern(row: Row) -> tuple[tuple[int, str], ...]:
    """List the positions and kinds of a row's numbers and dates."""
    return tuple((index, cell_kind(cell)) for index, cell in enumerate(row.cells) if is_figure(cell))


def _header_index(rows: list[Row], options: TableOptions) -> int:
    """Return the header's index: the configured row, the row with the most configured columns, or a guess."""
    if options.header_row:
        return next((index for index, row in enumerate(rows) if row.number >= options.header_row), len(rows) - 1)
    first_rows = rows[:HEADER_SEARCH_ROWS]
    if options.columns:
        scores = [count_columns(row, options.columns) for row in first_rows]
        if max(scores):
            return scores.index(max(scores))
    return _guess_header(first_rows)


def _guess_header(first_rows: list[Row]) -> int:
    """Return the index of the first row that is as wide as the table.

    In doubt, prefer an earlier row, so that no data is mistaken for a title.
    """
    multi_cell = [row for row in first_rows if row.filled_count > 1] or first_rows
    extent, filled = (
        max(multimode(row.used_width for row in multi_cell)),
        max(multimode(row.filled_count for row in multi_cell)),
    )
    wide = [index for index, row in enumerate(first_rows) if row.used_width >= extent and row.filled_count * 2 > filled]
    wide = [index for index in wide if not _is_labelled_value(first_rows[index])] or wide
    found = wide[0] if wide else first_rows.index(multi_cell[0])
    # A title with a comma in it is as wide as a table of two columns.
    for index in wide[1:4]:
        follows_gap = first_rows[index].number > first_rows[index - 1].number + 1 and _follows_directly(
            first_rows, index + 1
        )
        if (
            follows_gap
            and first_rows[index].filled_count == 2
            and _is_above_figures(first_rows, index)
            and not _is_above_figures(first_rows, found)
        ):
            return index
    if _is_above_figures(first_rows, found):
        return found
    # The header may be narrower than its rows: a column has no name, or the rows have stray separators.
    above = [
        index for index in range(found) if first_rows[index].filled_count > 1 and not first_rows[index].has_figures
    ]
    above = [index for index in above if not as_text(first_rows[index].cells[0]).endswith(":")]
    narrow = [
        index for index in above if _follows_directly(first_rows, index + 1) or first_rows[index].filled_count > 2
    ]
    return narrow[-1] if narrow else found


def _is_labelled_value(row: Row) -> bool:
    """Return whether the row is a label and its value, such as "Supplier:" and a name."""
    return [as_text(cell).endswith(":") for cell in row.cells if cell != ""] == [True, False]


def _follows_directly(first_rows: list[Row], index: int) -> bool:
    """Return whether the row at `index` follows the previous one with no empty row between them."""
    return index < len(first_rows) and first_rows[index].number == first_rows[index - 1].number + 1


def _is_above_figures(first_rows: list[Row], index: int) -> bool:
    """Return whether the row at `index` has no figures, and the next row has some."""
    return not first_rows[index].has_figures and index + 1 < len(first_rows) and first_rows[index + 1].has_figures


def _normalise(header: str) -> str:
    """Normalise a header for comparison, ignoring case, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", header).casefold())) or header.strip()


def header_names(row: Row) -> list[str]:
    return [as_text(cell) for cell in row.cells]


def count_columns(row: Row, columns: Columns) -> int:
    """Count the configured columns whose header appears in the row."""
    headers = {_normalise(name) for name in header_names(row) if name}
    return sum(not headers.isdisjoint(map(_normalise, [key, *column.headers])) for key, column in columns.items())


def missing_columns(names: list[str], columns: Columns) -> list[str]:
    """List the keys of the required columns that match none of the header names."""
    return [
        key
        for key, column in columns.items()
        if column.required and not _matching_indexes(names, [key, *column.headers])
    ]


def optional_indexes(header: Row, columns: Columns) -> set[int]:
    """Find the indexes of the columns that are not required."""
    names = header_names(header)
    optional = [[key, *column.headers] for key, column in columns.items() if not column.required]
    return {index for wanted in optional for index in _matching_indexes(names, wanted)}


def map_columns(names: list[str], columns: Columns, where: str, notes: Notes) -> ColumnIndexes:
    """Find each configured column among the header names. `where` describes the header's location in messages."""
    missing = missing_columns(names, columns)
    indexes = {} if missing else {key: _find_column(names, key, column, notes) for key, column in columns.items()}
    if all(index is None for index in indexes.values()):
        wanted = " and ".join(" or ".join(map(repr, [key, *columns[key].headers])) for key in missing or columns)
        subject = f"columns {wanted} are" if len(missing or columns) > 1 else f"column {wanted} is"
        raise UnreadableDocument(f"The {subject} missing. The headers {where} are {quote_list(filter(None, names))}.")
    return indexes


def _matching_indexes(names: list[str], wanted: list[str]) -> list[int]:
    """List the indexes of the headers that match any of the wanted names.

    Punctuation matters only between headers that differ in nothing else, such as "Tax %" and "Tax $".
    """
    normalised, exact = set(map(_normalise, wanted)), {name.casefold() for name in wanted}
    found = [index for index, name in enumerate(names) if name and _normalise(name) in normalised]
    if len({_normalise(names[index]) for index in found}) == 1:
        return [index for index in found if names[index].casefold() in exact] or found
    return found


def _find_column(names: list[str], key: str, column: Column, notes: Notes) -> int | None:
    """Find one column's index. The headers in its `from` setting take precedence over its key."""
    own = _matching_indexes(names, [key])
    found = _matching_indexes(names, column.headers) or own
    if len(found) > 1:
        duplicates = " and ".join(
            f"{quote_list([names[index]])} (column {column_letter(index)})" for index in found[:5]
        )
        raise UnreadableDocument(
            f"Several headers match the column {key!r}: {duplicates}. Rename or remove all but one."
        )
    if own and found != own:
        notes.warn(
            f"{key} is read from {quote_list([names[found[0]]])}, and not from {quote_list([names[own[0]]])}.", key
        )
    return found[0] if found else None


def map_headers(names: list[str], unnamed: list[int], notes: Notes) -> ColumnIndexes:
    """Give a unique key to every column that has a header or a value. This is used when `columns` is not set."""
    indexes: ColumnIndexes = {}
    taken, uses, has_values = set(names), Counter[str](), set(unnamed)
    for index, name in enumerate(names):
        if not name and index not in has_values:
            continue
        key = base = name or f"Column {column_letter(index)}"
        while key in indexes or (key != name and key in taken):
            uses[base] += 1
            key = f"{base} ({uses[base] + 1})"
        if key != name:
            cause = f"repeats the header {quote_list([name])}" if name else "has no header"
            notes.warn(f"Column {column_letter(index)} {cause}, so its key is {quote_list([key])}.", key)
        indexes[key] = index
    return indexes
