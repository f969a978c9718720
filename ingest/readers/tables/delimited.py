"""Reads CSV and TSV files, and detects their delimiter."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from common.values.codec import NUL_WARNING
from common.values.limits import MAX_VALUE_BYTES
from ingest.readers.reading import MAX_UNPACKED_BYTES, Notes, UnreadableDocument, too_large_error
from ingest.readers.tables.grid import HEADER_SEARCH_ROWS, ROW_BYTES, Grid, Row
from ingest.readers.tables.headers import count_columns, find_header
from ingest.readers.tables.options import TableOptions
from ingest.readers.text import Decoded

# In a tie the earlier delimiter wins, because it is less likely to occur inside a cell.
_DELIMITERS = "\t;|,"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*(?:\r\n?|\n)', re.IGNORECASE)
# Exports write `="007"` to stop Excel from dropping leading zeros.
_PROTECTED = re.compile(r'="([^"]*)"')
# These take about 900 MB in a run.
_MAX_UNSHARED_CELLS = 5_000_000

csv.field_size_limit(MAX_VALUE_BYTES)


def read_delimited(decoded: Decoded, options: TableOptions, notes: Notes) -> Grid:
    """Split text into a grid. The delimiter comes from the options, from a `sep=` line, or else is detected."""
    text, delimiter = decoded.text.removesuffix("\x1a"), options.delimiter
    if "\0" in text:
        notes.warn(NUL_WARNING)
        text = text.replace("\0", "\ufffd")
    if declared := _SEP_LINE.match(text):
        text, delimiter = text[declared.end() :], delimiter or declared[1].strip('"')
    # A CSV writer doubles the carriage return if its file was opened in text mode on Windows.
    text = text.replace("\r\r\n", "\r\n")
    delimiter = delimiter or _choose_delimiter(text, options)
    return Grid(
        "csv",
        _all_rows(text, delimiter),
        {"delimiter": delimiter, "encoding": decoded.encoding},
        delimiter=delimiter,
        has_line_end=text.endswith(("\n", "\r")),
        encoding_hint=decoded.hint,
    )


def _parse_rows(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    number, has_protected = 0, '="' in text
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    # A file can hold millions of short cells, at over 50 bytes each, so equal ones share one object.
    strip = lru_cache(65_536)(str.strip)
    try:
        for number, raw in enumerate(reader, 1):
            cells = [*map(strip, raw)]
            if strip.cache_info().misses > _MAX_UNSHARED_CELLS:
                raise too_large_error()
            if has_protected:
                cells = [found[1] if (found := _PROTECTED.fullmatch(cell)) else cell for cell in cells]
            if any(cells):
                yield Row(number, cells)
    except csv.Error as error:
        # The csv module has one error type and no codes, so only the text tells the two causes apart.
        is_unclosed = "end of data" in str(error)
        cause = (
            "is never closed, so the file may be cut short" if is_unclosed else "is followed by more text in its cell"
        )
        raise UnreadableDocument(f"Row {number + 1} has a quote that {cause}.") from None


def _all_rows(text: str, delimiter: str) -> list[Row]:
    max_rows = MAX_UNPACKED_BYTES // ROW_BYTES
    try:
        rows = list(islice(_parse_rows(text, delimiter, strict=True), max_rows))
    except UnreadableDocument:
        # Hand-typed files may have spaces after a closing quote. Remove them and stay strict, because a lenient parser
        # would let a stray quote swallow rows.
        tidied = re.sub(rf'" +(?=[{re.escape(delimiter)}\r\n]|$)', '"', text)
        rows = list(islice(_parse_rows(tidied, delimiter, strict=True), max_rows))
    if len(rows) == max_rows:
        raise too_large_error()
    return rows


def _choose_delimiter(text: str, options: TableOptions) -> str:
    sample = text[: 2_000 * (HEADER_SEARCH_ROWS + (options.header_row or 0))]
    return max(_DELIMITERS, key=lambda delimiter: _score_delimiter(sample, delimiter, options))


def _score_delimiter(sample: str, delimiter: str, options: TableOptions) -> tuple[int, ...]:
    """Score a delimiter; the highest score wins.

    The right delimiter finds the configured columns, or else a header of words with rows of the same width below it.
    """
    rows: list[Row] = []
    with suppress(UnreadableDocument):
        rows += islice(_parse_rows(sample, delimiter, strict=False), HEADER_SEARCH_ROWS + (options.header_row or 0))
    if not rows:
        return (-1,)
    header = find_header(rows, options)
    table = [row for row in rows if row.number >= header.number]
    widths = [len(row.cells) for row in table]
    columns = count_columns(header, options.columns) if options.columns and header.number else 0
    if len(header.cells) == 1:
        return columns, not header.has_figures and columns > 0, False, 0
    fitting = sum(width > 1 and row.used_width <= len(header.cells) for row, width in zip(table, widths, strict=True))
    # Rows such as `A;1,50;kg` also split evenly at their decimal commas, but that leaves the real delimiter in every
    # row.
    is_misplit = any(
        all(any(other in cell for cell in row.cells) for row in table)
        for other in _DELIMITERS[: _DELIMITERS.index(delimiter)]
    )
    is_plausible = not header.has_figures and not is_misplit and (len(table) > 1 or len(rows) == 1)
    # A wrong delimiter can find a table of its own in the lines of a quoted cell, but never in the whole file.
    covers_file = len(table) == len(rows) and len(set(widths)) == 1
    return columns, is_plausible, covers_file, max(fitting - 3 * widths.count(1), 1)
