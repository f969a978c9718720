"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from common.values.codec import NUL_WARNING
from common.values.limits import MAX_VALUE_BYTES
from ingest.readers.reading import MAX_UNPACKED_BYTES, Notes, UnreadableDocument, too_large_unpacked
from ingest.readers.tables.grid import HEAD_ROWS, ROW_BYTES, Grid, Row
from ingest.readers.tables.headers import count_columns, header_of
from ingest.readers.tables.options import TableOptions
from ingest.readers.text import Decoded

# Of equally good ones the first wins: it is the least likely to stand inside a cell.
_DELIMITERS = "\t;|,"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*(?:\r\n?|\n)', re.IGNORECASE)
# How a code keeps its leading zeros on the way into Excel.
_PROTECTED = re.compile(r'="([^"]*)"')

csv.field_size_limit(MAX_VALUE_BYTES)


def read_delimited(decoded: Decoded, options: TableOptions, notes: Notes) -> Grid:
    text, delimiter = decoded.text.removesuffix("\x1a"), options.delimiter
    if "\0" in text:
        notes.warn(NUL_WARNING)
        text = text.replace("\0", "\ufffd")
    if declared := _SEP_LINE.match(text):
        text, delimiter = text[declared.end() :], delimiter or declared[1].strip('"')
    # Written twice over, as a text-mode file on Windows does it.
    text = text.replace("\r\r\n", "\r\n")
    delimiter = delimiter or _choose_delimiter(text, options)
    return Grid(
        "csv",
        _all_rows(text, delimiter),
        {"delimiter": delimiter, "encoding": decoded.encoding},
        delimiter=delimiter,
        has_line_end=text.endswith(("\n", "\r")),
        encoding_doubt=decoded.doubt,
    )


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    number, has_protected = 0, '="' in text
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for number, raw in enumerate(reader, 1):
            cells = [cell.strip() for cell in raw]
            if has_protected:
                cells = [found[1] if (found := _PROTECTED.fullmatch(cell)) else cell for cell in cells]
            if any(cells):
                yield Row(number, cells)
    except csv.Error as error:
        # The csv module has one error type and no codes, so only the text tells the two causes apart.
        is_open = "end of data" in str(error)
        cause = "is never closed, so the file may be cut short" if is_open else "is followed by more text in its cell"
        raise UnreadableDocument(f"Row {number + 1} has a quote that {cause}.") from None


def _all_rows(text: str, delimiter: str) -> list[Row]:
    most = MAX_UNPACKED_BYTES // ROW_BYTES
    try:
        rows = list(islice(_rows(text, delimiter, strict=True), most))
    except UnreadableDocument:
        # Typed files have spaces after a closing quote. A lenient parser would also let a stray quote swallow rows.
        tidied = re.sub(rf'" +(?=[{re.escape(delimiter)}\r\n]|$)', '"', text)
        rows = list(islice(_rows(tidied, delimiter, strict=True), most))
    if len(rows) == most:
        raise too_large_unpacked()
    return rows


def _choose_delimiter(text: str, options: TableOptions) -> str:
    sample = text[: 2_000 * (HEAD_ROWS + (options.header_row or 0))]
    return max(_DELIMITERS, key=lambda delimiter: _fitness(sample, delimiter, options))


def _fitness(sample: str, delimiter: str, options: TableOptions) -> tuple[int, ...]:
    """The right delimiter finds the columns, or else a header of words with rows of its width below."""
    rows: list[Row] = []
    with suppress(UnreadableDocument):
        rows += islice(_rows(sample, delimiter, strict=False), HEAD_ROWS + (options.header_row or 0))
    if not rows:
        return (-1,)
    header = header_of(rows, options)
    table = [row for row in rows if row.number >= header.number]
    widths = [len(row.cells) for row in table]
    columns = count_columns(header, options.columns) if options.columns and header.number else 0
    if len(header.cells) == 1:
        return columns, not header.has_figures and columns > 0, 0
    fitting = sum(width > 1 and row.extent <= len(header.cells) for row, width in zip(table, widths, strict=True))
    # Rows such as `A;1,50;kg` split evenly at their decimal commas too, but leave the true delimiter in every row.
    is_misplit = any(
        all(any(other in cell for cell in row.cells) for row in table)
        for other in _DELIMITERS[: _DELIMITERS.index(delimiter)]
    )
    is_plausible = not header.has_figures and not is_misplit and (len(table) > 1 or len(rows) == 1)
    return columns, is_plausible, max(fitting - 3 * widths.count(1), 1)
