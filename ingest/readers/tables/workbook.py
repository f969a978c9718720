"""XLSX workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, time
from decimal import Decimal
from itertools import islice
from typing import Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries

from ingest.readers.reading import MAX_UNPACKED_BYTES, Notes, Reading, UnreadableDocument, listed, too_large_unpacked
from ingest.readers.tables.archive import CheckedArchive
from ingest.readers.tables.grid import HEAD_ROWS, BrokenCell, Row
from ingest.readers.tables.headers import find_header, missing_columns, names_of
from ingest.readers.tables.options import TableOptions
from ingest.readers.tables.table import CELL_BYTES, read_table, split
from stores.values.codec import shorten
from stores.values.limits import MAX_DIGITS

_LAST_ROW = 1_048_576
# A format that pads a number with zeros, as for postcodes and article numbers.
_PADDED = re.compile(r"0[-0 ]*0")
_PLACES = re.compile(r"0\.(0{1,30})(?![0E])")
# The library gives no access to these two while it streams, and shows both as empty cells.
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+[0-9]+)"(?![^<>]*t="str")[^<>]*>\s*<f[^<>]*(?:/>|>[^<>]*</f>)\s*(?:<v ?/>|<v></v>)?\s*</c>'
)
_MERGED = re.compile(rb'<mergeCell ref="([A-Z]+[0-9]+:[A-Z]+[0-9]+)"')

# It warns of each feature that it would lose on saving.
warnings.filterwarnings("ignore", module="openpyxl")


def read_workbook(content: bytes, options: TableOptions, locale: str | None, notes: Notes) -> Reading:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _inspect(archive)
            with closing(_load(content)) as book:
                sheet = _named_sheet(book, options.sheet) if options.sheet else _likely_sheet(book, options, notes)
                xml = archive.read(sheet._worksheet_path)
                rows = list(_rows(sheet, [found.decode() for found in _UNCALCULATED.findall(xml)]))
                merged = [(found.decode(), range_boundaries(found.decode())) for found in _MERGED.findall(xml)]
    except UnreadableDocument:
        raise
    except Exception as error:  # A damaged workbook can make the parser raise anything.
        raise UnreadableDocument(f"The workbook is cut short or damaged: {shorten(str(error), 200)}.") from None
    header, body = split(rows, options, notes)
    for name, (_, top, _, bottom) in merged:
        if top and bottom and header.number < top < bottom:
            notes.warn(f"The cells {name} are merged. Only row {top} has their value.", row=top)
    return read_table("xlsx", header, body, options, locale, notes, sheet=sheet.title)


def _inspect(archive: zipfile.ZipFile) -> None:
    """No member gives more bytes than it declares, so the sizes can be trusted."""
    members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise too_large_unpacked()
    if any(member.flag_bits & 1 for member in members):
        raise UnreadableDocument("The file is an encrypted ZIP archive.")
    if not any(re.fullmatch(r"xl/workbook.*\.xml", member.filename) for member in members):
        raise UnreadableDocument(
            f"The file is a ZIP archive, but no XLSX workbook: it holds {listed(archive.namelist()[:5])}."
        )


def _load(content: bytes) -> Any:
    reader = ExcelReader(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    reader.archive = CheckedArchive(io.BytesIO(content))
    reader.read()
    return reader.wb


def _named_sheet(book: Any, wanted: str | int) -> Any:
    for sheet in book.worksheets:
        if sheet.title.strip().casefold() == str(wanted).strip().casefold():
            return sheet
    visible = _visible(book)
    if isinstance(wanted, int) and wanted <= len(visible):
        return visible[wanted - 1]
    raise UnreadableDocument(f"The workbook has no sheet {wanted!r}. Its sheets are {listed(book.sheetnames)}.")


def _visible(book: Any) -> list[Any]:
    return [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]


def _likely_sheet(book: Any, options: TableOptions, notes: Notes) -> Any:
    """The first visible one that has the columns or, without `columns`, a table."""
    heads = {sheet: head for sheet in _visible(book) if (head := list(islice(_rows(sheet, []), HEAD_ROWS)))}
    if not heads:
        raise UnreadableDocument(
            f"The workbook has no visible sheet with data. Its sheets are {listed(book.sheetnames)}."
        )
    if columns := options.columns:
        names = {sheet: names_of(head[find_header(head, options)]) for sheet, head in heads.items()}
        fitting = [sheet for sheet in heads if not missing_columns(names[sheet], columns)]
        others = fitting
    else:
        fitting = [sheet for sheet, head in heads.items() if sum(row.filled > 1 for row in head) > 1]
        others = list(heads)
    chosen = (fitting or list(heads))[0]
    if unread := [sheet.title for sheet in others if sheet is not chosen]:
        notes.warn(f"Only the sheet {chosen.title!r} was read, and not {listed(unread)}. `sheet` chooses one.")
    return chosen


def _rows(sheet: Any, uncalculated: list[str]) -> Iterator[Row]:
    formulas: dict[int, list[int]] = {}
    for left, top, _, _ in map(range_boundaries, uncalculated):
        formulas.setdefault(top or 0, []).append((left or 1) - 1)
    # Many programs state a wrong size for a sheet, and whatever lies outside it would be dropped.
    sheet.reset_dimensions()
    size = 0
    for number, raw in enumerate(sheet.iter_rows(), 1):
        if (size := size + CELL_BYTES * len(raw)) > MAX_UNPACKED_BYTES or number > _LAST_ROW:
            raise too_large_unpacked()
        cells = ["" if cell.value is None else _value(cell) for cell in raw]
        for index in formulas.get(number, ()):
            cells[index] = BrokenCell("its formula has no result yet; open the workbook in a spreadsheet, and save it")
        while cells and cells[-1] == "":
            cells.pop()
        if cells:
            yield Row(number, cells)


def _value(cell: Any) -> Any:
    value = cell.value
    if cell.data_type == "e":
        return BrokenCell(f"its formula gives the error {shorten(str(value))}")
    if isinstance(value, str):
        return value.replace("_x000D_", "").strip()
    if isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _number(value: float, layout: str) -> Any:
    """A spreadsheet shows 15 digits. The rest is what binary fractions leave behind."""
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    if not number.is_finite() or abs(number.adjusted()) >= MAX_DIGITS:
        return BrokenCell(f"its number has more than {MAX_DIGITS} digits")
    if number != int(number):
        # The zeros that the format shows tell the position 1.10 from 1.1.
        places = len(found[1]) if "%" not in layout and (found := _PLACES.search(layout)) else 0
        return Decimal(f"{number:.{places}f}") if places > len(f"{number:f}".partition(".")[2]) else number
    layout = layout.replace("\\", "")
    digits = str(int(number)).zfill(layout.count("0"))
    if digits.startswith("0") and _PADDED.fullmatch(layout) and len(digits) == layout.count("0"):
        return layout.replace("0", "{}").format(*digits)
    return int(number)
