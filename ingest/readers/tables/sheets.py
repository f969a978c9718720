"""The cells of an XLSX workbook, as a spreadsheet shows them.

openpyxl finds the sheets and the number formats. Its reader of cells is several times slower than this one, and like
calamine's it shows a formula that was never calculated as an empty cell.
"""

import re
import warnings
from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser
from zipfile import ZipFile

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import builtin_format_code, is_date_format, is_timedelta_format
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.xml.constants import ARC_STYLE, SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import fromstring

from ingest.readers.reading import MAX_UNPACKED_BYTES, too_large_unpacked
from ingest.readers.tables.grid import BrokenCell, Row
from ingest.readers.tables.table import CELL_BYTES
from stores.values.codec import shorten
from stores.values.limits import MAX_DIGITS

_ROW, _VALUE, _FORMULA, _INLINE, _SHARED, _TEXT, _RUN, _MERGED = (
    f"{{{SHEET_MAIN_NS}}}{name}" for name in ("row", "v", "f", "is", "si", "t", "r", "mergeCell")
)
_LAST_ROW = 1_048_576
_CHUNK_BYTES = 32 * 1024
# A format that pads a number with zeros, as for postcodes and article numbers.
_PADDED = re.compile(r"0[-0 ]*0")
_PLACES = re.compile(r"0\.(0{1,30})(?![0E])")
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F)_")
_UNCALCULATED = BrokenCell("its formula has no result yet; open the workbook in a spreadsheet, and save it")

# It warns of each feature that it would lose on saving.
warnings.filterwarnings("ignore", module="openpyxl")


class Sheet(NamedTuple):
    title: str
    is_visible: bool
    path: str


class Layout:
    """A number format."""

    def __init__(self, code: str) -> None:
        self.is_date, self.is_duration = is_date_format(code), is_timedelta_format(code)
        self.places = len(found[1]) if "%" not in code and (found := _PLACES.search(code)) else 0
        self.padding = found[0] if (found := _PADDED.fullmatch(code.replace("\\", ""))) else ""

    def shown(self, stored: str) -> Any:
        """A spreadsheet shows 15 digits. The rest is what binary fractions leave behind."""
        number = Decimal(stored if stored.lstrip("-").isdecimal() else f"{float(stored):.15g}")
        if not number.is_finite() or abs(number.adjusted()) >= MAX_DIGITS:
            return BrokenCell(f"its number has more than {MAX_DIGITS} digits")
        if number != (whole := int(number)):
            # The zeros that the format shows tell the position 1.10 from 1.1.
            is_short = self.places and self.places > len(f"{number:f}".partition(".")[2])
            return Decimal(f"{number:.{self.places}f}") if is_short else number
        if self.padding and (digits := str(whole).zfill(self.padding.count("0"))).startswith("0"):
            return self.padding.replace("0", "{}").format(*digits)
        return whole


class Book:
    def __init__(self, archive: ZipFile) -> None:
        reader: Any = ExcelReader(archive.fp, keep_links=False)  # type: ignore[arg-type]
        reader.archive = self._archive = archive
        reader.read_manifest()
        reader.read_workbook()
        self.sheets = [
            Sheet(sheet.name, sheet.state == "visible", part.target)
            for sheet, part in reader.parser.find_sheets()
            if part.target in reader.valid_files and "chartsheet" not in part.Type
        ]
        self._epoch = reader.wb.epoch
        self._layouts = _layouts(archive.read(ARC_STYLE)) if ARC_STYLE in reader.valid_files else []
        self._layouts = self._layouts or [Layout("General")]
        shared = reader.package.find(SHARED_STRINGS)
        self._texts = (
            [_text(each) for each in self._stream(shared.PartName[1:], _SHARED, TreeBuilder())] if shared else []
        )
        self._size = 0

    def rows(self, sheet: Sheet, merged: list[str]) -> Iterator[Row]:
        """Those that are not empty. The sheet's merged ranges, which follow its rows, are added to `merged`."""
        number = 0
        for row in self._stream(sheet.path, _ROW, rest := TreeBuilder()):
            above, number = number, int(float(row.get("r", number + 1)))
            if number <= above:
                raise ValueError(f"row {number} follows row {above}")
            cells = self._cells(row)
            self._size += CELL_BYTES * len(cells)
            if self._size > MAX_UNPACKED_BYTES or number > _LAST_ROW:
                raise too_large_unpacked()
            if cells:
                yield Row(number, cells)
        merged += (each.attrib["ref"] for each in rest.close().iter(_MERGED))

    def _stream(self, path: str, tag: str, tree: TreeBuilder) -> Iterator[Element]:
        """Takes these elements out of the tree as they are finished. `iterparse` would stop at every element."""
        top, parser = tree.start("top", {}), XMLParser(target=tree)
        with self._archive.open(path) as xml:
            while chunk := xml.read(_CHUNK_BYTES):
                parser.feed(chunk)
                # Shared strings are children of the root, and rows are those of its latest child.
                for parent in (each for root in top for each in (root, *root[-1:])):
                    if len(parent) and parent[-1].tag == tag:
                        finished, parent[:] = parent[:-1], parent[-1:]
                        yield from (each for each in finished if each.tag == tag)
        parser.close()
        yield from top.iter(tag)

    def _cells(self, row: Element) -> list[Any]:
        cells: list[Any] = []
        column = 0
        for cell in row:
            name = cell.get("r")
            column = column_index_from_string(name.rstrip("0123456789")) if name else column + 1
            if (value := self._value(cell)) != "":
                if column > len(cells):
                    cells += [""] * (column - len(cells))
                cells[column - 1] = value
        return cells

    def _value(self, cell: Element) -> Any:
        kind, stored = cell.get("t", "n"), cell.findtext(_VALUE)
        if kind == "inlineStr":
            return "" if (inline := cell.find(_INLINE)) is None else _text(inline)
        if not stored:
            is_calculated = cell.find(_FORMULA) is None or (kind == "str" and stored is not None)
            return "" if is_calculated else _UNCALCULATED
        match kind:
            case "n":
                layout = self._layouts[int(cell.get("s") or 0)]
                return (
                    _moment(float(stored), self._epoch, layout.is_duration) if layout.is_date else layout.shown(stored)
                )
            case "s":
                return self._texts[int(stored)]
            case "b":
                return bool(int(stored))
            case "d":
                return _iso(from_ISO8601(stored))
            case "e":
                return BrokenCell(f"its formula gives the error {shorten(stored)}")
        return _tidy(stored)


@lru_cache(4096)
def _moment(days: float, epoch: datetime, is_duration: bool) -> Any:
    try:
        return _iso(from_excel(days, epoch, is_duration))
    except (OverflowError, ValueError):
        return BrokenCell(f"it is formatted as a date, but {days:.15g} is none")


def _layouts(xml: bytes) -> list[Layout]:
    """By the index of a cell's style."""
    styles = fromstring(xml)
    custom = {each.get("numFmtId"): each.get("formatCode") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    ids = [each.get("numFmtId", "0") for each in styles.iterfind("{*}cellXfs/{*}xf")]
    layouts = {id: Layout(custom.get(id) or builtin_format_code(int(id)) or "General") for id in set(ids)}
    return [layouts[id] for id in ids]


def _text(string: Element) -> str:
    """It is plain, or in runs of different looks. Its other children tell how it is pronounced."""
    runs = string.findall(_RUN)
    return _tidy(string.findtext(_TEXT, "") + ("".join(run.findtext(_TEXT, "") for run in runs) if runs else ""))


def _tidy(text: str) -> str:
    return (_ESCAPE.sub(_unescaped, text) if "_x" in text else text).strip()


def _unescaped(escape: re.Match[str]) -> str:
    """A line break in a cell is a line feed alone, and no text can hold NUL."""
    return {"000D": "", "0000": "\N{REPLACEMENT CHARACTER}"}.get(escape[1], chr(int(escape[1], 16)))


def _iso(moment: Any) -> str:
    if isinstance(moment, datetime) and moment.time() == time():
        moment = moment.date()
    return moment.isoformat() if isinstance(moment, date | time) else str(moment)
