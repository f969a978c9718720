"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from statistics import multimode

from ingest.readers.reading import MAX_UNPACKED_BYTES, Notes, Reading, UnreadableDocument, listed, too_large_unpacked
from ingest.readers.tables.grid import HEAD_ROWS, Row
from ingest.readers.tables.headers import count_columns, find_header
from ingest.readers.tables.options import TableOptions
from ingest.readers.tables.table import ROW_BYTES, read_table, split
from ingest.readers.text import Decoded, decode
from stores.values.codec import NUL_WARNING
from stores.values.limits import MAX_VALUE_BYTES

# Of equally good ones the first wins: it is the least likely to stand inside a cell.
_DELIMITERS = "\t;|,"
# A few accented letters cannot tell cp1250 from cp1252, so the locale has to.
_CODE_PAGES = {language: ["cp1250"] for language in ("pl", "cs", "sk", "hu", "sl", "hr", "ro")}
_USUAL_CODE_PAGES = ["cp1252", "mac-roman", "cp1251", "cp932"]
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*(?:\r\n?|\n)', re.IGNORECASE)
# How a code keeps its leading zeros on the way into Excel.
_PROTECTED = re.compile(r'="([^"]*)"')
_LONE_HEADER = re.compile(r"\w[-\w ./()%]*")

csv.field_size_limit(MAX_VALUE_BYTES)


def decode_table(content: bytes, options: TableOptions, locale: str | None, notes: Notes) -> Decoded:
    language = re.split("[-_]", locale or "")[0]
    return decode(content, notes, options.encoding, _CODE_PAGES.get(language, _USUAL_CODE_PAGES))


def read_delimited(decoded: Decoded, options: TableOptions, locale: str | None, notes: Notes) -> Reading:
    text, delimiter = decoded.text.removesuffix("\x1a"), options.delimiter
    if "\0" in text:
        notes.warn(NUL_WARNING)
        text = text.replace("\0", "\ufffd")
    if declared := _SEP_LINE.match(text):
        text, delimiter = text[declared.end() :], delimiter or declared[1].strip('"')
    # Written twice over, as a text-mode file on Windows does it.
    text = text.replace("\r\r\n", "\r\n")
    delimiter = delimiter or _choose_delimiter(text, options)
    header, body = split(_all_rows(text, delimiter), options, notes)
    has_line_end = text.endswith(("\n", "\r"))
    if not (options.columns or options.delimiter or options.header_row):
        _refuse_prose(header, body, has_line_end)
    _check_widths(header, body, delimiter, has_line_end, notes)
    return read_table("csv", header, body, options, locale, notes, delimiter=delimiter, encoding=decoded.encoding)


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
    table = rows[find_header(rows, options) :]
    header, widths = table[0], [len(row.cells) for row in table]
    columns = count_columns(header, options.columns) if options.columns else 0
    if len(header.cells) == 1:
        return columns, not header.has_figures and columns > 0, 0
    fitting = sum(width > 1 and row.extent <= len(header.cells) for row, width in zip(table, widths, strict=True))
    is_plausible = not header.has_figures and (len(table) > 1 or len(rows) == 1)
    return columns, is_plausible, max(fitting - 3 * widths.count(1), 1)


def _refuse_prose(header: Row, body: list[Row], has_line_end: bool) -> None:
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


def _check_widths(header: Row, body: list[Row], delimiter: str, has_line_end: bool, notes: Notes) -> None:
    """A separator too many or too few moves every cell after it into the wrong column."""
    width, named = len(header.cells), header.extent
    usual = min(multimode(len(row.cells) for row in body) or [width], key=lambda each: abs(each - width))
    short = [row for row in body if len(row.cells) < named]
    for row in body:
        if len(row.cells) > width and row.extent > width:
            raise UnreadableDocument(
                f"Row {row.number} has {row.extent} cells, but the header has {width}."
                f" A cell with {delimiter!r} in it needs quotes around it."
            )
        if len(row.cells) > max(width, usual):
            notes.warn(
                f"Row {row.number} has more separators than the header, so cells may have slipped.", row=row.number
            )
    is_remark = bool(short) and len(short[0].cells) == 1 and " " in short[0].cells[0]
    if len(body) > 1 and short == body[-1:] and not has_line_end and not is_remark:
        raise UnreadableDocument(
            f"The file seems cut short: row {short[0].number} ends after {len(short[0].cells)} of {width} cells."
        )
    for row in short:
        message = f"Row {row.number} has only {len(row.cells)} of {named} cells; the last ones are taken as empty."
        notes.warn(message, row=row.number)
