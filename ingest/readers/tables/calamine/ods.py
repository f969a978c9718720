"""Finds the zero-padded codes, formula errors and merged cells of an ODS workbook, from its cells' displayed text."""

import re
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

from lxml import etree

from ingest.readers.reading import encrypted_workbook_error
from ingest.readers.tables.calamine.book import CellDetail
from ingest.readers.tables.currencies import currency_in
from ingest.readers.tables.grid import CELL_BYTES, UNCALCULATED, BrokenCell, CellBudget, Merge, clean_text
from ingest.readers.tables.number_formats import NumberFormat, get_number_format, normalise_iso_time

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:[0-9]+")
# A code starts with a zero, or has dashes between its parts.
_CODE = re.compile(r"[^\W\d]*0[0-9][0-9 ]*|\w+(?:-[0-9]+)+")
_HOURS = re.compile(r"(-?)PT([0-9]+)H")
_TRAILING_ZEROS = re.compile(r"[.,]([0-9]{1,29}0)[^0-9%]*$")


class OdsDetails:
    """The `Details` of an ODS workbook."""

    def __init__(self, archive: ZipFile) -> None:
        if b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise encrypted_workbook_error()
        self._sheets: list[list[CellDetail | Merge]] = [[]]
        self._budget, number = CellBudget(), 1
        with archive.open("content.xml") as xml:
            tags = (f"{_TABLE}table", f"{_TABLE}table-row")
            for _, element in etree.iterparse(xml, tag=tags, resolve_entities=False, huge_tree=True):
                if element.tag == tags[0]:
                    self._sheets.append([])
                    number = 1
                else:
                    repeats = _count(element, "number-rows-repeated")
                    self._sheets[-1] += self._row_details(element, range(number, number + repeats))
                    number += repeats
                element.clear()

    def for_sheet(self, position: int) -> Iterator[CellDetail | Merge]:
        return iter(self._sheets[position])

    def _row_details(self, row: Any, numbers: range) -> Iterator[CellDetail | Merge]:
        """Yield the details of a row element.

        Identical rows, and identical cells in a row, are stored once with a count.
        """
        columns = range(0)
        for cell in row.iterchildren(f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"):
            columns = range(columns.stop, columns.stop + _count(cell, "number-columns-repeated"))
            down, across = _count(cell, "number-rows-spanned") - 1, _count(cell, "number-columns-spanned") - 1
            if not ((shown := _correction(cell)) or down or across):
                continue
            size = len(CellDetail._fields) + (len(shown) // CELL_BYTES if isinstance(shown, str) else 0)
            self._budget.spend(len(numbers) * len(columns) * size)
            for number, column in ((number, column) for number in numbers for column in columns):
                if shown:
                    yield CellDetail(number, column, shown)
                if down or across:
                    yield Merge(number, column, number + down, column + across)


def _count(element: Any, attribute: str) -> int:
    return max(int(element.get(_TABLE + attribute, 1)), 1)


def _correction(cell: Any) -> NumberFormat | BrokenCell | str | None:
    """Return the cell's correction (see `CellDetail.shown`), or None if calamine's value is right."""
    kind, paragraph = cell.get(f"{_OFFICE}value-type"), cell.find(f"{_TEXT}p")
    has_formula = cell.get(f"{_TABLE}formula") is not None
    if kind == "time" and (duration := cell.get(f"{_OFFICE}time-value", "")):
        return _format_duration(duration)
    if paragraph is None:
        return UNCALCULATED if has_formula and not kind else None
    if not has_formula and not kind:
        # A spreadsheet shows the text of a cell that has no type, but calamine skips it.
        return clean_text("\n".join("".join(each.itertext()) for each in cell.iterfind(f"{_TEXT}p"))) or None
    if not has_formula and kind not in ("float", "currency"):
        return None
    text = "".join(paragraph.itertext()).strip()[:300]
    if has_formula and _ERROR.fullmatch(text):
        return BrokenCell.from_formula_error(text)
    stored = cell.get(f"{_OFFICE}value", "")
    if kind == "float" and _CODE.fullmatch(text) and re.sub("[^0-9]", "", text).lstrip("0") == stored.lstrip("0"):
        return text
    places = "." + "0" * len(zeros[1]) if "." in stored and (zeros := _TRAILING_ZEROS.search(text)) else ""
    currency = currency_in(text) if kind in ("float", "currency") else ""
    return get_number_format(f"0{places}" + (f"[${currency}]" if currency else "")) if places or currency else None


def _format_duration(duration: str) -> str | None:
    """Format a duration that calamine leaves unparsed, or return None.

    ODS stores times as durations. calamine returns those of a day or more, and negative ones, as text such as
    `PT36H00M00S`.
    """
    found = _HOURS.match(duration)
    return (
        found[1] + normalise_iso_time(duration.removeprefix("-"))
        if found and (found[1] or int(found[2]) > 23)
        else None
    )
