"""Writes values as CSV and XLSX. Text never becomes a formula, and a number keeps its digits."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cache
from typing import IO, Any

from common.values.arithmetic import NUMBER_TYPES
from common.values.codec import as_text

Rows = Iterable[Sequence[Any]]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_CHUNK_CHARACTERS = 64 * 1024
# The limits of a workbook. Its numbers are binary floats.
_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS, _MAX_DIGITS = 1_048_576, 16_384, 32_767, 15


class DoesNotFit(ValueError):
    """The data exceeds the limits of a workbook, which would silently truncate it."""


def csv_cell(value: Any) -> str:
    """Format a value for CSV. Null is empty, an array or object is JSON, and text like a formula is escaped."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else as_text(value)


def csv_chunks(rows: Rows) -> Iterator[bytes]:
    """Yield a CSV file in chunks, in constant memory.

    It starts with a byte order mark, without which Excel would not read it as UTF-8.
    """
    buffer = io.StringIO()
    buffer.write("\ufeff")
    # In locales that separate cells by semicolons, an unquoted one would start a new cell, which could be a formula.
    plain, quoted = csv.writer(buffer), csv.writer(buffer, quoting=csv.QUOTE_ALL)
    for row in rows:
        cells = [csv_cell(value) for value in row]
        (quoted if any(";" in cell or "\t" in cell for cell in cells) else plain).writerow(cells)
        if buffer.tell() >= _CHUNK_CHARACTERS:
            yield buffer.getvalue().encode()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue().encode()


def workbook(rows: Rows) -> bytes:
    """Build an XLSX file in memory."""
    file = io.BytesIO()
    write_workbook(rows, file, in_memory=True)
    return file.getvalue()


def write_workbook(rows: Rows, file: IO[bytes], in_memory: bool = False) -> None:
    """Write an XLSX file with one sheet. A number with more digits than a spreadsheet keeps is written as text."""
    from xlsxwriter import Workbook

    with Workbook(file, {"in_memory": in_memory, "constant_memory": not in_memory}) as book:
        sheet = book.add_worksheet()
        decimal_format = cache(lambda places: book.add_format({"num_format": f"0.{'0' * places}".rstrip(".")}))
        for row, values in enumerate(rows):
            if row >= _MAX_ROWS or len(values) > _MAX_COLUMNS:
                raise DoesNotFit(f"A workbook holds {_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} columns at most.")
            for column, value in enumerate(values):
                if isinstance(value, bool):
                    sheet.write_boolean(row, column, value)
                elif type(value) in NUMBER_TYPES and _fits_a_float(text := as_text(value)):
                    sheet.write_number(row, column, Decimal(text), decimal_format(len(text.partition(".")[2])))
                elif value is not None:
                    _write_text(sheet, row, column, as_text(value))


def _fits_a_float(number: str) -> bool:
    return len(number.lstrip("-0").replace(".", "")) <= _MAX_DIGITS


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > _MAX_CHARACTERS:
        from xlsxwriter.utility import xl_rowcol_to_cell

        cell = xl_rowcol_to_cell(row, column)
        raise DoesNotFit(f"The cell {cell} has {len(text):,} characters, and a workbook holds {_MAX_CHARACTERS:,}.")
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter mistakes such text for its own markup, and would write it unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
